"""Rows in a NumPy array."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from linsep.base.arrays import Array
from linsep.designs.design import Design, Rows, read_only

# Conversion and centring happen a chunk at a time, while the chunk is in the cache.
_CHUNK_VALUES = 2**16
# In column order, NumPy scales columns twice as fast if they are too long for it to buffer.
_LONG_COLUMN, _FEW_COLUMNS = 4100, 128
# BLAS skips its packing for a product of so few multiplications, which a thin one never repays.
_UNPACKED_PRODUCT, _THIN, _FEW_ROWS = 2**19, 16, 32


class Dense(Design):
    """An array of any order and numeric type, minus an optional centre. It is never copied."""

    def __init__(self, values: Array, centre: Array | None = None) -> None:
        self.values = values
        self.centre = centre
        self.shape = values.shape

    @property
    def n_values(self) -> int:
        return self.values.size

    def matvec(self, coef: Array) -> Array:
        if step := self._thin_rows(coef):
            result, coef = np.empty((self.shape[0], coef.shape[1])), np.ascontiguousarray(coef)
            for stack, out in zip(_stacks(self.values, step), _stacks(result, step), strict=True):
                np.matmul(stack, coef, out=out)
            return np.asfortranarray(result)
        if self._suits_blas():
            return (coef.T @ self.values.T).T  # in column order, which losses sum fastest
        result = np.empty((self.shape[0], *coef.shape[1:]))
        for rows, chunk in self.chunks():
            np.matmul(chunk, coef, out=result[rows])
        return result

    def rmatvec(self, values: Array) -> Array:
        if step := self._thin_rows(values):
            pairs = zip(_stacks(values, step), _stacks(self.values, step), strict=True)
            return np.add(*((left.mT @ rows).sum(axis=0) for left, rows in pairs)).T
        if self._suits_blas():
            return (values.T @ self.values).T
        result = np.zeros((self.shape[1], *values.shape[1:]))
        for rows, chunk in self.chunks():
            result += chunk.T @ values[rows]
        return result

    def gram(self, weight: Array | None = None) -> Array:
        if weight is None and self._suits_blas():
            return self.values.T @ self.values
        n_columns = self.shape[1]
        result = np.zeros((n_columns, n_columns))
        # Many rows to a chunk, or adding up the results would cost as much as making them.
        min_rows = min(4 * n_columns, 2048)
        if self.values.strides[0] < self.values.strides[1] and n_columns <= _FEW_COLUMNS:
            min_rows = _LONG_COLUMN
        for rows, chunk in self.chunks(min_rows):
            if weight is not None:
                chunk = chunk * np.sqrt(weight[rows])[:, np.newaxis]
            result += chunk.T @ chunk  # BLAS does half the work when both sides are one array
        return result

    def squares(self, weight: Array) -> Array:
        result = np.zeros((self.shape[1], *weight.shape[1:]))
        for rows, chunk in self.chunks():
            result += np.square(chunk).T @ weight[rows]
        return result

    def take_rows(self, rows: Rows) -> "Dense":
        if isinstance(rows, slice):
            return Dense(self.values[rows], self.centre)
        return Dense(_gather(self.values, rows, 0), self.centre)

    def take_columns(self, columns: Array) -> "Dense":
        centre = None if self.centre is None else self.centre[columns]
        return Dense(_gather(self.values, columns, 1), centre)

    def centred(self, centre: Array) -> "Dense":
        if not centre.any():
            return self
        return Dense(self.values, centre if self.centre is None else self.centre + centre)

    def to_dense(self) -> Array:
        return self._exact(self.values)

    def to_sparse(self) -> Any:
        from scipy.sparse import csr_array

        return csr_array(self.to_dense())

    def for_kernels(self) -> Any:
        from linsep.designs.row_kernels import DenseRows

        dtype = np.float32 if self.values.dtype == np.float32 else np.float64
        centre = np.zeros(self.shape[1]) if self.centre is None else self.centre
        return DenseRows(read_only(np.ascontiguousarray(self.values, dtype)), read_only(centre))

    def chunks(self, min_rows: int = 64) -> Iterator[tuple[slice, Array]]:
        """Yield slices of rows with their values, centred and in float64. Never write to them."""
        step = max(_CHUNK_VALUES // max(self.shape[1], 1), min_rows)
        for start in range(0, self.shape[0], step):
            rows = slice(start, start + step)
            yield rows, self._exact(self.values[rows])

    def _exact(self, values: Array) -> Array:
        if self.centre is None:
            return values.astype(np.float64, copy=False)
        return values - self.centre

    def _thin_rows(self, other: Array) -> int:
        """How many rows to multiply at a time by a matrix of a few columns, or 0 for all."""
        if other.ndim == 1 or not 1 < other.shape[1] <= _THIN or self.shape[1] < _FEW_COLUMNS:
            return 0
        step = min(_UNPACKED_PRODUCT // other.shape[1], _CHUNK_VALUES) // self.shape[1] // 8 * 8
        is_plain = self._suits_blas() and self.values.flags.c_contiguous
        return step if is_plain and _FEW_ROWS <= step <= self.shape[0] else 0

    def _suits_blas(self) -> bool:
        values = self.values
        return self.centre is None and values.dtype == np.float64 and 8 in values.strides


def _stacks(matrix: Array, step: int) -> tuple[Array, Array]:
    """Return views of the rows in stacks of `step`, and of those left over in one stack."""
    n_stacked = len(matrix) // step * step
    return matrix[:n_stacked].reshape(-1, step, matrix.shape[1]), matrix[np.newaxis, n_stacked:]


def _gather(values: Array, positions: Array, axis: int) -> Array:
    """`take` is the quickest, but first copies an array that is not in C order."""
    if values.flags.c_contiguous and positions.dtype != bool:
        return values.take(positions, axis)
    return values[:, positions] if axis else values[positions]
