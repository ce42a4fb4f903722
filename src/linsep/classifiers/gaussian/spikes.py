"""Columns that nearly always have one value in some class: rare levels, flags and amounts.

A Gaussian fits them badly. Their tiny variance makes any other value all but impossible, so that
one rare level would decide the class. They get variances that keep their evidence in proportion.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from linsep.base.arrays import Array, ratio
from linsep.base.notices import Column, Notice, listed
from linsep.classifiers.column_groups import ColumnGroup, columns_of
from linsep.classifiers.gaussian.covariance import ClassCovariance, FullCovariance, principal_axes
from linsep.classifiers.gaussian.gaussians import Gaussians
from linsep.moments.by_class import ColumnMoments
from linsep.moments.weights import count_cases
from linsep.sources.source import Block, Source, add_up, narrow_chunks

# A column has a spike in a class if fewer than this share of its rows leave the commonest value.
_SPIKE = 0.1
# It is rare if, in all classes together, fewer than this share do.
_RARE = 0.05
# The textbook's log odds for a level may exceed those of its smoothed counts by this much.
_SLACK = 1.0
# In a class where it has a spike, a number keeps at least this share of its variance elsewhere.
_LEAST_VARIANCE = 0.1
_SAMPLED_ROWS = 31  # of each class in a block
_ROUNDING = 1e-12  # of shares that sum to 1


@dataclass(frozen=True)
class _Spikes:
    """The classes share one variance of each `shared` column, and `added` is added to it.

    No class's own variance is below `least`.
    """

    shared: Array
    added: Array
    least: Array


def regularised(
    gaussians: Gaussians, source: Source, groups: Sequence[ColumnGroup]
) -> tuple[Gaussians, list[Notice]]:
    """Steady the covariance that the classes share, or each class's own."""
    if not groups:
        return gaussians, []
    count, variances = gaussians.count, np.array([c.variances for c in gaussians.covariances])
    pooled = count @ np.broadcast_to(variances, gaussians.mean.shape) / count.sum()
    spikes = _among_all(source, groups, count, gaussians.mean, pooled)
    is_pooled = len(variances) == 1
    changed = spikes.added > 0 if is_pooled else spikes.shared | (variances < spikes.least).any(0)
    if not changed.any():
        return gaussians, []
    notices = _notices(changed, pooled, source.names)
    if is_pooled:
        return replace(
            gaussians, covariances=[gaussians.shared().blended(1, spikes.added)]
        ), notices
    raised = np.maximum(spikes.least - variances, 0)
    own = [c.blended(1, extra) for c, extra in zip(gaussians.covariances, raised, strict=True)]
    if spikes.shared.any():
        common = replace(gaussians, covariances=own).shared().blended(1, spikes.added)
        own = (
            _partly_pooled(own, common, spikes.shared) if gaussians.is_full else [common] * len(own)
        )
    return replace(gaussians, covariances=own), notices


def floored_variances(
    variance: Array, moments: ColumnMoments, source: Source, numeric: Array
) -> tuple[Array, list[Notice]]:
    """The same for naive Bayes, whose `moments` and `variance` are of the `numeric` columns."""
    pooled, mean = np.zeros(source.n_columns), np.zeros((source.n_classes, source.n_columns))
    pooled[numeric] = ratio(moments.within_squares, moments.count.sum(axis=0))
    mean[:, numeric] = np.where(moments.count > 0, moments.mean, moments.overall.mean)
    spikes = _among_numbers(source, numeric, moments.count.max(axis=1), mean, pooled)
    steady = np.maximum(variance, spikes.least[numeric])
    steady = np.where(spikes.shared[numeric], (pooled + spikes.added)[numeric], steady)
    changed = np.zeros(source.n_columns, bool)
    changed[numeric] = (steady != variance).any(axis=0)
    return steady, _notices(changed, pooled, source.names)


def _among_all(
    source: Source, groups: Sequence[ColumnGroup], count: Array, mean: Array, variance: Array
) -> _Spikes:
    """`count` holds each class's weight, `mean` its means, and `variance` the pooled variances."""
    numeric = np.flatnonzero(columns_of("numeric", groups))
    spikes = _among_numbers(source, numeric, count, mean, variance)
    seen, one_case = count > 0, cache(partial(_one_case, source))
    for kind, start, stop in groups:
        if kind == "categorical" and stop > start:
            levels = mean[seen, start:stop]
            levels = np.column_stack([levels, 1 - levels.sum(axis=1)]).clip(0, 1)
            if _has_rare_value(levels).any():
                lacking = _lacking_variance(levels, count[seen] / count.sum(), one_case())
                spikes.shared[start:stop] = True
                # The reference level has no column, so the others share what it lacks.
                spikes.added[start:stop] = lacking[:-1] + lacking[-1] / (stop - start)
    return spikes


def _one_case(source: Source) -> float:
    """Return the share of one case in the smallest class, by which counts are smoothed."""
    cases = count_cases(source).cases
    return float(1 / cases[cases > 0].min())


def _among_numbers(
    source: Source, numeric: Array, count: Array, mean: Array, variance: Array
) -> _Spikes:
    """The rows are read again only if some column seems to have a spike."""
    shared, added, least = np.zeros(len(variance), bool), *np.zeros((2, len(variance)))
    columns, commonest = _suspects(source, numeric)
    if not columns.size:
        return _Spikes(shared, added, least)
    seen = count > 0
    shares, mean = count[seen] / count.sum(), mean[seen]
    counts = source.sum_over(_count_values, columns, commonest)
    mean, within = mean[:, columns], variance[columns]
    overall = within + shares @ np.square(mean - shares @ mean)
    low, high = np.min(counts.lowest, axis=0), np.max(counts.highest, axis=0)
    known, leaving = counts.known[seen], counts.leaving[seen]
    has_spike = (leaving < _SPIKE * known).any(axis=0) & (high > low)

    # A flag is an indicator of its higher value, and a rare amount one of leaving the commonest.
    is_flag = has_spike & _are_two_valued(counts, low, high)
    rate = ratio(leaving.sum(axis=0), known.sum(axis=0))
    is_rare = has_spike & ~is_flag & (rate < _RARE)
    if (is_flag | is_rare).any():
        chance = np.where(is_flag, ratio(mean - low, high - low).clip(0, 1), ratio(leaving, known))
        squared_jump = np.where(is_flag, np.square(high - low), ratio(within, rate))
        lacking = squared_jump * _lacking_variance(chance, shares, _one_case(source))
        below_floor = _LEAST_VARIANCE * overall - within
        added[columns] = np.select([is_flag, is_rare], [lacking, np.maximum(lacking, below_floor)])
    # Only a class in which the column usually varies has a variance of its own to tell it by.
    usually_varies = (leaving > known / 2).any(axis=0)
    shared[columns] = is_flag | is_rare | (has_spike & ~usually_varies)
    keeps_own = has_spike & ~shared[columns]
    least[columns] = keeps_own * _LEAST_VARIANCE * np.maximum(overall, ratio(within, rate))
    return _Spikes(shared, added, least)


def _notices(changed: Array, variance: Array, names: Sequence[Column]) -> list[Notice]:
    """`changed` marks the columns whose variances are not the textbook's pooled `variance`."""
    notices = []
    decides = changed & (variance == 0)
    if columns := tuple(names[j] for j in np.flatnonzero(decides).tolist()):
        message = (
            f"Columns {listed(columns)} differ between classes, but do not vary within them. "
            "Check for a leaked label."
        )
        notices.append(Notice("singular-scatter", columns, message))
    if columns := tuple(names[j] for j in np.flatnonzero(changed & ~decides).tolist()):
        message = (
            f"Columns {listed(columns)} nearly always have one value in some class, and a Gaussian "
            "would rule that class out on any other. So their variances were pooled or raised. "
            "penalty='none' turns this off."
        )
        notices.append(Notice("shrinkage", columns, message))
    return notices


def _has_rare_value(chance: Array) -> Array:
    """Mark the indicators that vary, but in some class nearly never or nearly always hold."""
    overall = chance.mean(axis=0)
    varies = np.minimum(overall, 1 - overall) > _ROUNDING
    return varies & (np.minimum(chance, 1 - chance) < _SPIKE).any(axis=0)


def _lacking_variance(chance: Array, shares: Array, one_case: float) -> Array:
    """Return what an indicator's pooled variance lacks to give the log odds that its counts do.

    A Gaussian's log odds are the difference of the means over the variance.
    """
    low, high = chance.min(axis=0), chance.max(axis=0)
    odds_ratio = (high + one_case) / (low + one_case) * (1 - low + one_case) / (1 - high + one_case)
    wanted = (high - low) / (np.log(odds_ratio) + _SLACK)
    return np.where(
        _has_rare_value(chance), np.maximum(wanted - shares @ (chance * (1 - chance)), 0), 0
    )


def _partly_pooled(
    own: Sequence[ClassCovariance], pooled: ClassCovariance, shared: Array
) -> list[ClassCovariance]:
    """Leave each class only its covariance of what the shared columns leave unexplained."""
    if shared.all():
        return [pooled] * len(own)
    matrix, rest = pooled.to_matrix(), np.ix_(~shared, ~shared)
    # Uncorrelated combinations of the other columns, of variance 1.
    correlations, factor = FullCovariance(matrix[rest]).standardised(
        np.sqrt(matrix[rest].diagonal())
    )
    sizes, axes, _ = principal_axes(correlations)
    residuals = np.zeros((len(matrix), len(sizes)))
    residuals[~shared] = factor[:, np.newaxis] * axes / np.sqrt(sizes)
    among = FullCovariance(matrix[np.ix_(shared, shared)])
    residuals[shared] = -among.solve(matrix[shared] @ residuals, np.sqrt(among.variances)).solution
    # What is nearly determined by rare levels, as a distance is by an airport, has their spikes.
    unexplained, turn = np.linalg.eigh(residuals.T @ matrix @ residuals)
    is_kept = unexplained > _LEAST_VARIANCE
    residuals = residuals @ turn[:, is_kept]
    loadings = matrix @ residuals / unexplained[is_kept]
    differences = (residuals.T @ (c.to_matrix() - matrix) @ residuals for c in own)
    return [FullCovariance(matrix + loadings @ each @ loadings.T) for each in differences]


def _suspects(source: Source, numeric: Array) -> tuple[Array, Array]:
    """Return the columns that are mostly at their median in some class, and those medians."""
    if not numeric.size:
        return numeric, np.empty(0)
    samples = (source.sample or source).sum_over(_sample_by_class, source.n_classes, numeric)
    medians, is_suspect = np.zeros((source.n_classes, len(numeric))), np.zeros(len(numeric), bool)
    for k in range(source.n_classes):
        values = np.sort(np.vstack([sample[k] for sample in samples]), axis=0)  # NaNs go last
        if len(values):
            n_known = np.count_nonzero(~np.isnan(values), axis=0)
            medians[k] = values[n_known // 2, np.arange(len(numeric))]
            is_suspect |= 2 * (values == medians[k]).sum(axis=0) > n_known
    return numeric[is_suspect], medians[:, is_suspect]


def _sample_by_class(block: Block, n_classes: int, numeric: Array) -> list[list[Array]]:
    members = (np.flatnonzero((block.label == k) & (block.weights > 0)) for k in range(n_classes))
    some = (block.design.take_rows(rows[:: len(rows) // _SAMPLED_ROWS | 1]) for rows in members)
    return [[design.take_columns(numeric).to_dense() for design in some]]


class _ValueCounts(NamedTuple):
    """By class and column: the weight of the rows with a value, and of those off the commonest."""

    known: Array
    leaving: Array
    lowest: list[Array]  # by block and column
    highest: list[Array]
    n_between: Array  # the rows strictly between their block's lowest and highest values


def _count_values(block: Block, columns: Array, commonest: Array) -> _ValueCounts:
    return add_up(
        _count_in_chunk(rows, columns, commonest) for rows in narrow_chunks(block, len(columns))
    )


def _count_in_chunk(block: Block, columns: Array, commonest: Array) -> _ValueCounts:
    values = block.design.take_columns(columns).to_dense()
    values = np.where((block.weights > 0)[:, np.newaxis], values, np.nan)
    members = (block.label == np.arange(len(commonest))[:, np.newaxis]) * block.weights
    is_known = ~np.isnan(values)
    low = np.fmin.reduce(values, axis=0, initial=np.inf)
    high = np.fmax.reduce(values, axis=0, initial=-np.inf)
    leaves = is_known & (values != commonest[block.label])
    n_between = np.count_nonzero((low < values) & (values < high), axis=0)
    return _ValueCounts(members @ is_known, members @ leaves, [low], [high], n_between)


def _are_two_valued(counts: _ValueCounts, low: Array, high: Array) -> Array:
    ends = np.array(counts.lowest + counts.highest)
    return (counts.n_between == 0) & ~((low < ends) & (ends < high)).any(axis=0)
