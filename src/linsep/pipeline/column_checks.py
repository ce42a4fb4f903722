"""Columns that make a fit mislead: copies of the label, codes taken as numbers, matched sets."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from linsep.base.arrays import Array
from linsep.base.notices import Notice, listed
from linsep.designs import Categorical, Dense, placed_parts
from linsep.model.recipe.columns import Numeric
from linsep.model.recipe.recipe import Recipe
from linsep.model.recipe.terms import Indicators, Values
from linsep.sources.sampling import spaced
from linsep.sources.source import Block, Source

# So many rows of each block clear most columns, without a pass over all.
_SPACED_ROWS = 128
# With fewer rows in all, or in the second largest class, a perfect column may be luck.
_FEWEST_ROWS, _FEWEST_OF_A_CLASS = 20, 5
# Levels of fewer rows than this have one outcome each by chance.
_FEWEST_OF_A_LEVEL = 5
# Codes recur, are of several kinds, lie far apart and are seldom round.
_ROWS_FOR_CODES, _ROWS_OF_A_CODE, _FEWEST_CODES, _GAP_OF_CODES = 2000, 10, 5, 100
# Matched sets are many and small.
_FEWEST_SETS, _LARGEST_SET = 10, 10


@dataclass(frozen=True)
class Extent:
    """The least and the greatest of some values. Those of two blocks add."""

    low: Array
    high: Array

    def __add__(self, other: "Extent") -> "Extent":
        return Extent(np.minimum(self.low, other.low), np.maximum(self.high, other.high))


def plain_numbers(recipe: Recipe) -> dict[str, int]:
    """Return the design column of each numeric column that is a term as it stands."""
    return {
        term.label: span.start
        for term, span in zip(recipe.terms, recipe.spans, strict=True)
        if term.factors == (Values((term.label,), (term.label,)),)
    }


def give_away_notices(source: Source, recipe: Recipe) -> list[Notice]:
    """Name the columns from which alone every training label follows."""
    sizes = np.sort(source.totals.by_class) * source.n_rows / source.totals.by_class.sum()
    if source.n_rows < _FEWEST_ROWS or sizes[-2] < _FEWEST_OF_A_CLASS:
        return []
    names = {
        column: term.variables[0]
        for term, span in zip(recipe.terms, recipe.spans, strict=True)
        if len(term.variables) == 1 and term.whole is None
        for column in ([span.start] if isinstance(term.factors[0], Indicators) else _each(span))
        if span.stop > span.start
    }
    suspects = np.array(sorted(names), np.intp)
    for rows, n_spaced in (source.sample or source, _SPACED_ROWS), (source, source.n_rows):
        if len(suspects):
            found = rows.sum_over(_describe, suspects, source.n_classes, n_spaced)
            suspects = _perfect(found, source.n_rows)
    if not (columns := tuple(dict.fromkeys(names[column] for column in suspects.tolist()))):
        return []
    message = (
        f"Every training label follows from {listed(columns)} alone. If that will not be known "
        "when you predict, as a copy of the outcome is not, leave it out with ignore."
    )
    return [Notice("leak", columns, message)]


def _each(span: slice) -> range:
    return range(span.start, span.stop)


@dataclass(frozen=True)
class _Description:
    """The extent of some numeric `columns` in each class, and of the labels in each level."""

    columns: Array
    numbers: Extent
    levels: dict[int, Extent]

    def __add__(self, other: "_Description") -> "_Description":
        levels = {start: extent + other.levels[start] for start, extent in self.levels.items()}
        return _Description(self.columns, self.numbers + other.numbers, levels)


def _describe(block: Block, suspects: Array, n_classes: int, n_spaced: int) -> _Description:
    block = spaced(block, n_spaced)
    has_weight, is_dense, levels = block.weights > 0, np.zeros(len(suspects), bool), {}
    label = block.label[has_weight]
    for part, span in placed_parts(block.design):
        if isinstance(part, Dense):
            is_dense |= (suspects >= span.start) & (suspects < span.stop)
        elif isinstance(part, Categorical) and span.start in suspects:
            levels[span.start] = _extent_by(part.codes[has_weight] + 1, label, part.shape[1] + 1)
    values = np.empty((len(label), 0))
    if is_dense.any():
        values = block.design.take_columns(suspects[is_dense]).to_dense()[has_weight]
    return _Description(suspects[is_dense], _extent_by(label, values, n_classes), levels)


def _extent_by(group: Array, values: Array, n_groups: int) -> Extent:
    shape = (n_groups, *values.shape[1:])
    extent = Extent(np.full(shape, np.inf), np.full(shape, -np.inf))
    if len(group):
        order = np.argsort(group, kind="stable")
        present, starts = np.unique(group[order], return_index=True)
        extent.low[present] = np.minimum.reduceat(values[order], starts)
        extent.high[present] = np.maximum.reduceat(values[order], starts)
    return extent


def _perfect(found: _Description, n_rows: int) -> Array:
    """Return the columns whose classes do not overlap, or whose levels have one class each."""
    order = np.argsort(found.numbers.low, axis=0)
    low, high = (np.take_along_axis(ends, order, 0) for ends in vars(found.numbers).values())
    by_level = [
        start
        for start, extent in found.levels.items()
        if (extent.low >= extent.high).all() and _FEWEST_OF_A_LEVEL * len(extent.low) <= n_rows
    ]
    by_number = found.columns[(high[:-1] < low[1:]).all(axis=0)]
    return np.sort(np.r_[by_number, by_level]).astype(np.intp)


def code_notices(source: Source, recipe: Recipe, summaries: dict[str, Any]) -> list[Notice]:
    """Name the columns of whole numbers that look like codes, and were given a slope."""
    places = {
        name: place
        for name, place in plain_numbers(recipe).items()
        if type(recipe.column(name)) is Numeric
        and summaries[name].high - summaries[name].low >= _FEWEST_CODES * _GAP_OF_CODES
        and summaries[name].high % 1 == 0
    }
    if not places:
        return []
    votes = (source.sample or source).sum_over(_vote_on_codes, np.array([*places.values()]))
    return [
        Notice(
            "codes",
            (name,),
            f"{name!r} was fitted as a number, though its few, scattered values look like codes. "
            "If they are, name it in categorical.",
        )
        for name, vote in zip(places, votes, strict=True)
        if vote > 0
    ]


def _vote_on_codes(block: Block, columns: Array) -> Array:
    rows = spaced(block, _ROWS_FOR_CODES).design.take_columns(columns).to_dense()
    return np.array([len(rows) if _are_codes(values) else -len(rows) for values in rows.T])


def _are_codes(values: Array) -> bool:
    distinct, counts = np.unique(values[values == np.rint(values)], return_counts=True)
    return bool(
        _FEWEST_CODES <= len(distinct) <= counts.sum() / _ROWS_OF_A_CODE
        and np.median(np.diff(distinct)) >= _GAP_OF_CODES
        and np.mean(distinct % 5 == 0) < 0.5
        and counts.max() < len(values) / 2  # unlike an amount that is mostly 0
    )


def matched_set_notices(recipe: Recipe, n_cases: float) -> list[Notice]:
    """A coefficient for each small set biases all the others (Breslow and Day, 1980, 7.1)."""
    return [
        Notice(
            "small-levels",
            term.variables,
            f"{term.label} has {len(factor.levels):,} levels of {n_cases / len(factor.levels):.1f} "
            "rows on average. A coefficient for each pushes the other odds ratios away from 1: "
            "those of matched pairs are squared. Matched sets need conditional logistic "
            f"regression: write strata({term.variables[0]}) in the formula.",
        )
        for term in recipe.terms
        if len(term.factors) == 1
        and len(recipe.terms) > 1
        and isinstance(factor := term.factors[0], Indicators)
        and len(factor.levels) >= max(_FEWEST_SETS, n_cases / _LARGEST_SET)
    ]
