"""The means and standard deviations of a source's columns."""

from dataclasses import dataclass

import numpy as np

from linsep.base.arrays import Array
from linsep.designs import Categorical, Dense, placed_parts
from linsep.sources.source import Block, MemorySource, Source, narrow_chunks

# Products of raw values lose about (mean / std)² of their precision.
_FAR_FROM_ZERO = 100.0
_SUBSAMPLE_ROWS = 128
_MANY_COLUMNS = 30_000


@dataclass(frozen=True)
class Scaling:
    """Weighted means, and summed squared deviations from them. Two merge with `+`."""

    total: float
    mean: Array
    scatter: Array

    @property
    def std(self) -> Array:
        """Standard deviations with the divisor n; exactly 0 for a constant column."""
        std = np.sqrt(self.scatter / (self.total or 1))
        return np.where(std > 4 * np.finfo(float).eps * np.abs(self.mean), std, 0.0)

    @property
    def safe_centre(self) -> Array:
        """What to subtract to keep products accurate: 0 for most columns, and all sparse ones."""
        return np.where(np.abs(self.mean) > _FAR_FROM_ZERO * self.std, self.mean, 0.0)

    def __add__(self, other: "Scaling") -> "Scaling":
        total = self.total + other.total
        share = other.total / (total or 1)
        delta = other.mean - self.mean
        between = np.square(delta) * (self.total * share)
        return Scaling(total, self.mean + share * delta, self.scatter + other.scatter + between)


def column_scaling(source: Source) -> Scaling:
    return source.sum_over(block_scaling)


def rough_centre(source: Source) -> Array:
    """Estimate the safe centre from a few rows of each block."""
    if isinstance(source, MemorySource) and _is_spread_out(source):
        return np.zeros(source.n_columns)
    is_sparse = source.totals.n_values < source.n_rows * source.n_columns / 2
    if isinstance(source, MemorySource) and source.n_columns > _MANY_COLUMNS and is_sparse:
        # A column that needs a centre is 0 in no row, which a few rows rule out in most text.
        some = _subsample(next(source.blocks()))
        if np.bincount(some.design.to_sparse().indices).max(initial=0) < some.n_rows:
            return np.zeros(source.n_columns)
    return source.sum_over(_subsample_scaling).safe_centre


def _is_spread_out(source: MemorySource) -> bool:
    """Whether the quartiles of nine rows show that no column of a small array is far from 0."""
    block = next(source.blocks())
    if block.n_rows < source.n_rows or block.weight is not None or type(block.design) is not Dense:
        return False
    rows = np.sort(block.design.take_rows(slice(0, None, block.n_rows // 9 | 1)).to_dense(), 0)
    low, high = rows[len(rows) // 4], rows[-1 - len(rows) // 4]
    return bool((abs(low) <= _FAR_FROM_ZERO / 4 * (high - low)).all())


def robust_scaling(source: Source, is_centred: bool) -> tuple[Array, Array]:
    """Return each column's centre and typical distance from it, whatever its few huge values.

    They are the median of some rows, and the geometric mean of all the distances other than 0.
    """
    centre = np.zeros(source.n_columns)
    if is_centred:
        centre = np.median(source.sum_over(_block_median), axis=0)
    logs, counts = source.sum_over(_log_distances, centre)
    return centre, np.exp(logs / np.maximum(counts, 1))


def _block_median(block: Block) -> list[Array]:
    some = _subsample(block)
    return [np.median(some.design.to_dense(), axis=0)] if some.n_rows else []


def _log_distances(block: Block, centre: Array) -> tuple[Array, Array]:
    logs, counts = np.zeros((2, len(centre)))
    for chunk in narrow_chunks(block, len(centre)):
        for part, span in placed_parts(chunk.design):
            if not isinstance(part, Categorical):  # whose distances are 1
                distances = np.abs(part.to_dense() - centre[span])[chunk.weights > 0]
                logs[span] += np.log(np.where(distances > 0, distances, 1)).sum(axis=0)
                counts[span] += np.count_nonzero(distances, axis=0)
    return logs, counts


def _subsample_scaling(block: Block) -> Scaling:
    some = _subsample(block)
    scaling = block_scaling(some)
    for part, span in placed_parts(some.design):
        if isinstance(part, Dense) and some.n_rows > 2:
            # One huge value would hide that the others lie close together, far from 0.
            three = part.take_rows(slice(0, None, (some.n_rows - 1) // 2)).to_dense()
            reach = _FAR_FROM_ZERO * (abs(three[0] - three[1]) + abs(three[0] - three[2]))
            columns = np.flatnonzero(reach < abs(three[0]))
            if columns.size:
                variance = scaling.scatter[span][columns] / scaling.total
                columns = columns[(reach[columns] > 0) & (np.square(reach[columns]) < variance)]
            if columns.size:
                values = part.take_columns(columns).to_dense()
                scaling.mean[span][columns] = median = np.median(values, axis=0)
                deviation = np.median(np.abs(values - median), axis=0)
                scaling.scatter[span][columns] = scaling.total * np.square(deviation)
    return scaling


def _subsample(block: Block) -> Block:
    if block.weight is None:
        return block.take(slice(0, None, block.n_rows // _SUBSAMPLE_ROWS | 1))
    counted = np.flatnonzero(block.weight)
    return block.take(counted[:: len(counted) // _SUBSAMPLE_ROWS | 1])


def block_scaling(block: Block) -> Scaling:
    weight = block.weights
    total = float(weight.sum())
    design, centre = block.design, np.zeros(block.design.shape[1])
    for _ in range(2):
        sums = design.rmatvec(weight)
        squares, mean = sums.copy(), sums / (total or 1)
        for part, span in placed_parts(design):
            if not isinstance(part, Categorical):  # whose indicators are their own squares
                squares[span] = part.squares(weight)
        scatter = np.maximum(squares - total * np.square(mean), 0)
        scaling = Scaling(total, centre + mean, scatter)
        centre = scaling.safe_centre
        if not centre.any():
            break
        design = block.design.centred(centre)  # the subtraction above lost digits: do it again
    return scaling
