"""Columns that make a fit mislead: copies of the label, codes taken as numbers, matched sets."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from linsep.base.arrays import Array, concatenate_each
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
_ROWS_OF_A_CODE, _FEWEST_CODES, _GAP_OF_CODES = 10, 5, 100
_VALUES_FOR_CODES, _ROWS_FOR_CODES = 50_000, (2000, 10_000)  # in the sample that shows them
# Or they lie side by side, and with so many rows each, their outcomes differ far beyond chance,
_ROWS_TO_COMPARE, _CLEAR_DEVIATIONS, _CLEAR_CHI_SQUARE = 4, 6, 30
# and neither a slope nor likeness among neighbours explains this share of that.
_JUMPING_SHARE = 0.5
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


def leak_notices(source: Source, recipe: Recipe) -> list[Notice]:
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


def code_notices(
    source: Source, recipe: Recipe, summaries: dict[str, Any], *, is_grouped: bool = False
) -> list[Notice]:
    """Name the columns of whole numbers that look or act like codes, and were given a slope.

    Where rows come in groups, the outcome jumps with any column that is constant within them.
    """
    places = {
        name: place
        for name, place in plain_numbers(recipe).items()
        if type(recipe.column(name)) is Numeric
        and not summaries[name].two_valued
        and summaries[name].low % 1 == summaries[name].high % 1 == 0
    }
    if not places:
        return []
    rows = source.sample or source
    n_wanted = np.clip(_VALUES_FOR_CODES // len(places), *_ROWS_FOR_CODES)
    stride = max(rows.n_rows // n_wanted, 1)
    some = rows.sum_over(_spaced_numbers, np.array([*places.values()]), stride)
    numbers, label = concatenate_each(some)
    can_jump, notices = label.ndim == 1 and not is_grouped, []
    for name, values in zip(places, numbers.T, strict=True):
        is_whole = values == np.rint(values)
        if not is_whole.all() and np.ptp(values[~is_whole]):  # not just the mean, where missing
            continue
        distinct, which, counts = np.unique(
            values[is_whole], return_inverse=True, return_counts=True
        )
        if 2 * np.count_nonzero(distinct % 5 == 0) >= len(distinct):  # round amounts
            continue
        if _are_scattered(distinct, counts):
            sign = "its few, scattered values look like codes"
        elif can_jump and _outcome_jumps(distinct, which, counts, label[is_whole]):
            sign = "the outcome jumps from each of its values to the next, as it does with codes"
        else:
            continue
        message = (
            f"{name!r} was fitted as a number, though {sign}. If they are, name it in categorical."
        )
        notices.append(Notice("codes", (name,), message))
    return notices


def _spaced_numbers(block: Block, columns: Array, stride: int) -> list[tuple[Array, Array]]:
    rows = np.arange(-block.start % stride, block.n_rows, stride)
    rows = rows[block.weights[rows] > 0]
    some = block if len(rows) == block.n_rows else block.take(rows)
    return [(some.design.take_columns(columns).to_dense(), some.label)]


def _outcome_jumps(distinct: Array, which: Array, counts: Array, label: Array) -> bool:
    """Whether the commonest class's share differs among the values, in no smooth way."""
    if not 3 <= len(distinct) <= len(label) / _ROWS_TO_COMPARE:
        return False
    is_commonest = label == np.bincount(label).argmax()
    share = is_commonest.mean()
    if share == 1:
        return False
    # In units of one row's deviation, so that chance adds about 1 to each square below.
    excess = (np.bincount(which, is_commonest) / counts - share) / np.sqrt(share * (1 - share))
    df, centred = len(distinct) - 1, distinct - counts @ distinct / len(label)
    spread = counts @ np.square(excess) - df
    sloped = (counts * centred @ excess) ** 2 / (counts @ np.square(centred))
    if spread - sloped < max(_CLEAR_DEVIATIONS * np.sqrt(2 * df), _CLEAR_CHI_SQUARE):
        return False
    # Von Neumann's ratio: neighbours differ as much as any two values do, unless there is a curve.
    steps = np.square(np.diff(excess)) @ (1 / (1 / counts[1:] + 1 / counts[:-1])) - df
    return bool(min(steps, spread - sloped) > _JUMPING_SHARE * spread)


def _are_scattered(distinct: Array, counts: Array) -> bool:
    return bool(
        _FEWEST_CODES <= len(distinct) <= counts.sum() / _ROWS_OF_A_CODE
        and np.median(np.diff(distinct)) >= _GAP_OF_CODES
        and counts.max() < counts.sum() / 2  # unlike an amount that is mostly 0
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
