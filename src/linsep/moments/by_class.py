"""Each class's count, mean and scatter, from one pass over the rows.

Scatter is kept about the class means, and two sets of moments merge with `+` (Chan, Golub and
LeVeque, 1979). So blocks, files and calls of `partial_fit` all give the moments of the whole.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from linsep.base.arrays import Array, ratio
from linsep.base.errors import NotFiniteError
from linsep.base.slices import CACHED_VALUES
from linsep.designs import Dense, Sparse
from linsep.moments.scaling import Scaling, block_scaling
from linsep.sources.source import Block, add_up, class_totals

# Loading a kernel takes longer than NumPy needs for fewer dense values, or sparse entries.
_VALUES_WORTH_A_KERNEL = 2**21
_ENTRIES_WORTH_A_KERNEL = 2**17
_PROBED_ROWS = 32

# `Moments.overall` reports NaN and infinity, which spares a pass to look for them.
_quietly = np.errstate(invalid="ignore", over="ignore")


@dataclass(frozen=True)
class Moments(ABC):
    """`count` holds each class's summed weight, and `mean` a row for each class."""

    count: Array
    mean: Array
    scatter: Array

    @_quietly
    def __add__(self, other: Self) -> Self:
        count = self.count + other.count
        share = _as_column(ratio(other.count, count))
        delta = other.mean - self.mean
        scatter = self.scatter + other.scatter
        self._add_scatter(scatter, delta * np.sqrt(_as_column(self.count) * share))
        return replace(self, count=count, mean=self.mean + share * delta, scatter=scatter)

    @cached_property
    @_quietly
    def overall(self) -> Scaling:
        """The columns' means and standard deviations, whatever the class."""
        count = _as_column(self.count)
        total = count.sum(axis=0)
        # Measured from one class, so that a constant column's mean is that constant.
        origin = np.take_along_axis(self.mean, count.argmax(axis=0)[np.newaxis], axis=0)[0]
        mean = origin + ratio((count * (self.mean - origin)).sum(axis=0), total)
        scatter = self.within_squares + (count * np.square(self.mean - mean)).sum(axis=0)
        if not np.isfinite(scatter.sum()):
            raise NotFiniteError
        largest = float(total.max())  # missing values make a column's total smaller
        return Scaling(largest, mean, scatter * ratio(largest, total))

    @property
    @abstractmethod
    def within_squares(self) -> Array:
        """Each column's summed squared deviations from the class means."""

    @staticmethod
    @abstractmethod
    def _add_scatter(scatter: Array, deviation: Array) -> None:
        """Add the scatter of one more deviation in each class."""


class PooledMoments(Moments):
    """`scatter` is S_W, the sum over classes of Σ (x - m_k)(x - m_k)ᵀ."""

    @property
    def within_squares(self) -> Array:
        return np.maximum(self.scatter.diagonal(), 0)

    @staticmethod
    def _add_scatter(scatter: Array, deviation: Array) -> None:
        scatter += deviation.T @ deviation


class ClassMoments(Moments):
    """`scatter` holds a matrix for each class."""

    @property
    def within_squares(self) -> Array:
        return np.maximum(np.einsum("kjj->j", self.scatter), 0)

    @staticmethod
    def _add_scatter(scatter: Array, deviation: Array) -> None:
        for matrix, row in zip(scatter, deviation, strict=True):
            matrix += np.outer(row, row)


class ColumnMoments(Moments):
    """`scatter` holds only each class's diagonal. Missing values give each column a `count`."""

    @property
    def variance(self) -> Array:
        """Each column's variance in each class; exactly 0 where the column is constant."""
        variance = ratio(self.scatter, self.count)
        return np.square(Scaling(1.0, self.mean, variance).std)

    @property
    def within_squares(self) -> Array:
        return self.scatter.sum(axis=0)

    @staticmethod
    def _add_scatter(scatter: Array, deviation: Array) -> None:
        scatter += np.square(deviation)


@_quietly
def pooled_moments(block: Block, n_classes: int) -> PooledMoments:
    """Use the rows where they lie, unless a column is so far from 0 that digits would cancel."""
    probe = block.take(np.arange(0, block.n_rows, block.n_rows // _PROBED_ROWS + 1))
    centre = steady_centre(block_scaling(probe))
    moments = _moments_about(centre, block, n_classes)
    overall = moments.overall
    if steady_centre(replace(overall, mean=overall.mean - centre))[overall.std > 0].any():
        return _moments_about(steady_centre(overall), block, n_classes)  # the probe was unlucky
    return moments


def class_moments(block: Block, n_classes: int) -> ClassMoments:
    n_columns = block.design.shape[1]
    mean, scatter = np.zeros((n_classes, n_columns)), np.zeros((n_classes, n_columns, n_columns))
    for k, pieces in _rows_by_class(block, most_rows=2048):
        moments = add_up(pooled_moments(block_of_one_class(block, rows), 1) for rows in pieces)
        mean[k], scatter[k] = moments.mean[0], moments.scatter
    return ClassMoments(class_totals(block, n_classes), mean, scatter)


@_quietly
def column_moments(block: Block, n_classes: int) -> ColumnMoments:
    design, count = block.design, class_totals(block, n_classes)[:, np.newaxis]
    if is_worth_a_kernel(block):
        if isinstance(design, Dense):
            return ColumnMoments(count, *_running_moments(block, design.values, n_classes))
        if isinstance(design, Sparse) and (moments := _sparse_moments(block, count)):
            return moments
    mean, scatter = np.zeros((2, n_classes, design.shape[1]))
    for k, pieces in _rows_by_class(block, most_rows=64):
        scaling = add_up(block_scaling(block.take(rows)) for rows in pieces)
        mean[k], scatter[k] = scaling.mean, scaling.scatter
    return ColumnMoments(count, mean, scatter)


def column_moments_skipping_nan(block: Block, n_classes: int) -> ColumnMoments:
    """Leave out each NaN, from its own column alone."""
    if block.design.first_non_finite() is None:
        return column_moments(block, n_classes)
    count, mean, scatter = np.zeros((3, n_classes, block.design.shape[1]))
    for j, values in enumerate(block.design.to_dense().T):
        known = replace(block, design=Dense(values[:, np.newaxis])).take(~np.isnan(values))
        column = column_moments(known, n_classes)
        count[:, [j]], mean[:, [j]], scatter[:, [j]] = column.count, column.mean, column.scatter
    return ColumnMoments(count, mean, scatter)


def class_sums(block: Block, n_classes: int) -> Array:
    """Return the weighted sum of each class's rows."""
    design = block.design
    if is_worth_a_kernel(block) and (n_classes > 16 or isinstance(design, Sparse)):
        from linsep.moments.kernels import add_to_class

        sums = np.zeros((n_classes, design.shape[1]))
        add_to_class(*kernel_arguments(block), sums)
        return sums
    n_values = block.n_rows * n_classes + (design.n_values if isinstance(design, Dense) else 0)
    pieces = block.split_into(-(-n_values // max(CACHED_VALUES, 16 * n_classes * design.shape[1])))
    return add_up(_one_hot_product(piece, n_classes) for piece in pieces)


def is_worth_a_kernel(block: Block) -> bool:
    """Judge by this block and those before it, since narrow blocks are small however many come."""
    values_per_row = block.design.n_values / max(block.n_rows, 1)
    least = _ENTRIES_WORTH_A_KERNEL if isinstance(block.design, Sparse) else _VALUES_WORTH_A_KERNEL
    return (block.start + block.n_rows) * values_per_row >= least


def steady_centre(scaling: Scaling) -> Array:
    """What to subtract so that products lose two digits at most. Sparse columns need nothing."""
    return np.where(np.abs(scaling.mean) > 10 * scaling.std, scaling.mean, 0.0)


def block_of_one_class(block: Block, rows: Array) -> Block:
    return replace(block.take(rows), label=np.zeros(len(rows), np.intp))


def _running_moments(block: Block, values: Array, n_classes: int) -> tuple[Array, Array]:
    from linsep.moments.kernels import update_moments

    count, (mean, scatter) = np.zeros(n_classes), np.zeros((2, n_classes, values.shape[1]))
    needs_converting = not (values.flags.c_contiguous and values.dtype in (np.float32, np.float64))
    for piece in block.split(CACHED_VALUES) if needs_converting else [block]:
        update_moments(*kernel_arguments(piece), count, mean, scatter)
    return mean, scatter


def _sparse_moments(block: Block, count: Array) -> ColumnMoments | None:
    """Work from sums of squares. Return None if that cancels digits, as only a full column can."""
    from linsep.moments.kernels import add_powers

    powers = np.zeros((len(count), block.design.shape[1], 2))
    add_powers(*kernel_arguments(block), powers)
    sums, squares = powers[..., 0], powers[..., 1]
    mean = ratio(sums, count)
    scatter = squares - sums * mean
    return None if (scatter < 1e-4 * squares).any() else ColumnMoments(count, mean, scatter)


def _one_hot_product(block: Block, n_classes: int) -> Array:
    one_hot = np.zeros((n_classes, block.n_rows))
    one_hot[block.label, np.arange(block.n_rows)] = block.weights
    if isinstance(block.design, Dense):
        return one_hot @ block.design.to_dense()  # BLAS is quicker this way round
    return np.ascontiguousarray(block.design.rmatvec(one_hot.T).T)


def _moments_about(centre: Array, block: Block, n_classes: int) -> PooledMoments:
    block = replace(block, design=block.design.centred(centre))
    count = class_totals(block, n_classes)
    sums = class_sums(block, n_classes)
    mean = ratio(sums, count[:, np.newaxis])
    scatter = block.design.gram(block.weight)
    scatter -= sums.T @ mean
    return PooledMoments(count, np.where(count[:, np.newaxis] > 0, mean + centre, 0), scatter)


def _rows_by_class(block: Block, most_rows: int) -> list[tuple[int, list[Array]]]:
    """List each class's rows of positive weight, in pieces that are small enough to copy."""
    if block.n_rows == 0:
        return []
    n_columns = block.design.shape[1]
    values_per_row = block.design.n_values / block.n_rows + 1
    size = max(most_rows, int(max(2 * CACHED_VALUES, 16 * n_columns) / values_per_row))
    rows = np.flatnonzero(block.weights)
    rows = rows[np.argsort(block.label[rows], kind="stable")]
    groups = np.split(rows, np.cumsum(np.bincount(block.label[rows]))[:-1])
    return [(k, np.array_split(g, -(-len(g) // size))) for k, g in enumerate(groups) if len(g)]


def kernel_arguments(block: Block) -> tuple[object, Array, Array]:
    label, weight = np.array(block.label, np.intp), np.array(block.weights, np.float64)
    return block.design.for_kernels(), label, weight


def _as_column(count: Array) -> Array:
    return count.reshape(len(count), -1)
