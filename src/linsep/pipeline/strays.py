"""Stray values, such as a mistyped 99999 among numbers near 1.

One of them sets its column's standard deviation and outweighs all other rows in the loss, so that
the column is lost to the model. So a fit for prediction caps them, unless it is given its terms or
its penalty. A code that many rows share, such as -999 for "unknown", may say something of the
outcome, so it also gets a term.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from linsep.base.arrays import Array
from linsep.base.notices import Notice
from linsep.features.table_summary import TableSummary
from linsep.model.recipe.columns import Numeric
from linsep.model.recipe.expressions import call
from linsep.model.recipe.recipe import Recipe
from linsep.model.recipe.terms import Term, Values
from linsep.pipeline.column_checks import Extent, plain_numbers
from linsep.present.text import counted, number
from linsep.sources.sampling import preview
from linsep.sources.source import Block, Source

# A stray lies this many times the range of all other values from their mean.
_FAR = 10
# Strays are at most one value in so many, and never more than so many. More are the data's own,
# unless they are all one code.
_RARITY, _MOST_STRAYS = 100, 20
# Values within this share of the farthest one's distance are tried as the others.
_NEAR = 0.2
_SPACED_ROWS = 256


@dataclass(frozen=True)
class Cap:
    """The range and the mean of a column without its strays. `code` is their value, if many
    share one."""

    low: float
    high: float
    mean: float
    n_strays: int
    code: float | None = None


def find_strays(source: Source, recipe: Recipe, table: TableSummary) -> dict[str, Cap]:
    places = plain_numbers(recipe)
    most = min(max(table.n_rows // _RARITY, 1), _MOST_STRAYS) * source.n_rows // table.n_rows
    summaries = {name: vars(table.summaries[name]) for name in places}
    suspects = {
        name: Cap(summary["low"], summary["high"], float(summary["mean"]), 0)
        for name, summary in summaries.items()
        if not summary["two_valued"]
    }
    if not suspects:
        return {}
    rows = preview(source, _SPACED_ROWS)
    suspects = _centred_between_ends(rows, recipe, places, suspects)
    if source.n_rows > _SPACED_ROWS:  # a few rows clear most columns, without a pass over all
        nearer = _without_farthest(rows, recipe, places, suspects, most)
        suspects = {name: suspects[name] for name in nearer}

    caps: dict[str, Cap] = {}
    while suspects:  # a huge stray hides a large one
        nearer = _without_farthest(source, recipe, places, suspects, most)
        few = {name: cap for name, cap in nearer.items() if cap.low < cap.high}
        for name, cap in few.items():
            if _FAR * (cap.high - cap.low) < _reach(suspects[name]):
                caps[name] = cap
        suspects = few
    return caps


def _centred_between_ends(
    rows: Source, recipe: Recipe, places: dict[str, int], known: dict[str, Cap]
) -> dict[str, Cap]:
    """A common code draws the mean away from all other values, so move it back among them."""
    columns = np.array([places[name] for name in known])
    ends = np.array([(cap.low, cap.high) for cap in known.values()]).T
    inner = rows.sum_over(_extent_between, columns, *ends, _fills(recipe, known))
    return {
        name: replace(cap, mean=min(max(cap.mean, low), high)) if low <= high else cap
        for (name, cap), low, high in zip(known.items(), inner.low, inner.high, strict=True)
    }


def _extent_between(block: Block, columns: Array, low: Array, high: Array, fill: Array) -> Extent:
    values, is_known = _values_of(block, columns, fill)
    return _extent(values, is_known & (values != low) & (values != high))


def _fills(recipe: Recipe, names: Iterable[str]) -> Array:
    return np.array([recipe.column(name).fill for name in names])


def _values_of(block: Block, columns: Array, fill: Array) -> tuple[Array, Array]:
    """Also mark the known ones: the mean that fills in the others is drawn out by the strays."""
    values = block.design.take_columns(columns).to_dense()
    return values, (values != fill) & ~np.isnan(values)


def _reach(cap: Cap) -> float:
    return max(cap.high - cap.mean, cap.mean - cap.low)


def _without_farthest(
    source: Source, recipe: Recipe, places: dict[str, int], known: dict[str, Cap], most: int
) -> dict[str, Cap]:
    """Leave out the columns whose far values are more than `most`, and not all one code."""
    columns = np.array([places[name] for name in known])
    centre = np.array([cap.mean for cap in known.values()])
    radius = _NEAR * np.array([_reach(cap) for cap in known.values()])
    fill = _fills(recipe, known)
    near, far, total, n_near, n_far = source.sum_over(_near_values, columns, centre, radius, fill)
    mean = total / np.maximum(n_near, 1)
    caps = {}
    for i, name in enumerate(known):
        cap = Cap(float(near.low[i]), float(near.high[i]), float(mean[i]), int(n_far[i]))
        if cap.n_strays <= most:
            caps[name] = cap
        elif far.low[i] == far.high[i]:
            caps[name] = replace(cap, code=float(far.low[i]))
    return caps


def _near_values(
    block: Block, columns: Array, centre: Array, radius: Array, fill: Array
) -> tuple[Extent, Extent, Array, Array, Array]:
    values, is_known = _values_of(block, columns, fill)
    is_within = np.abs(values - centre) <= radius
    is_near, is_far = is_known & is_within, is_known & ~is_within
    near, far = _extent(values, is_near), _extent(values, is_far)
    total = values.sum(axis=0, where=is_near)
    return near, far, total, is_near.sum(axis=0), is_far.sum(axis=0)


def _extent(values: Array, is_chosen: Array) -> Extent:
    low = values.min(axis=0, where=is_chosen, initial=np.inf)
    return Extent(low, values.max(axis=0, where=is_chosen, initial=-np.inf))


def capped(recipe: Recipe, caps: dict[str, Cap]) -> Recipe:
    """Return the recipe with each of these columns held within its range, in prediction too."""
    columns = (
        replace(column, fill=caps[column.name].mean)
        if isinstance(column, Numeric) and column.name in caps
        else column
        for column in recipe.columns
    )
    terms = []
    for term in recipe.terms:
        if cap := caps.get(term.label):
            within = call("min", call("max", term.label, cap.low), cap.high)
            term = replace(term, factors=(Values((term.label,), (within,)),))
        terms.append(term)
        if cap and cap.code is not None:
            edge = cap.high if cap.code > cap.high else cap.low
            terms.append(_code_term(term.label, cap.code, edge))
    return replace(recipe, columns=tuple(columns), terms=tuple(terms))


def _code_term(name: str, code: float, edge: float) -> Term:
    """Return a term that is 0 up to the `edge` of the other values, and 1 at the code."""
    label, way = f"{name}={code:.15g}", call("/", call("-", name, edge), code - edge)
    return Term(label, (Values((label,), (call("min", call("max", way, 0.0), 1.0),)),))


def stray_notice(name: str, cap: Cap) -> Notice:
    own = "" if cap.code is None else f", with a term of its own for {cap.code:.15g}"
    message = (
        f"{name!r} has {counted(cap.n_strays, 'value')} far from all others, so the model holds "
        f"that column between {number(cap.low)} and {number(cap.high)}{own}. If such a value "
        "stands for a missing value, name it in na_values."
    )
    return Notice("stray-values", (name,), message)
