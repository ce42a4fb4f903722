"""Factorising a sparse positive definite matrix whose leading blocks are diagonal.

Each such block is eliminated in turn, and what is left is dense. The inverse is computed only where
the matrix has an entry (Takahashi, Fagan and Chen, 1973).
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from linsep.base.arrays import Array
from linsep.base.slices import narrow_slices
from linsep.linalg.cholesky import Cholesky, invert_lower

# A matrix is stored dense if it has so few cells in all, or for each entry.
_FEW_CELLS, _CELLS_PER_ENTRY = 2**17, 8


class Symmetric(NamedTuple):
    """A diagonal, and the entries above it."""

    diagonal: Array
    rows: Array
    columns: Array
    values: Array

    @staticmethod
    def of(matrix: Any) -> "Symmetric":
        from scipy.sparse import triu

        upper = triu(matrix, 1, "coo")
        return Symmetric(matrix.diagonal(), upper.row, upper.col, upper.data)

    def whole(self) -> Any:
        size, places = len(self.diagonal), np.arange(len(self.diagonal))
        return _matrix(
            np.concatenate([self.diagonal, self.values, self.values]),
            np.concatenate([places, self.rows, self.columns]),
            np.concatenate([places, self.columns, self.rows]),
            (size, size),
        )


class Elimination:
    """`sizes` are those of the leading blocks, each diagonal once those before it are gone."""

    def __init__(self, matrix: Symmetric, sizes: Sequence[int]) -> None:
        self.matrix, self.size = matrix, sizes[0]
        size, (diagonal, rows, columns, values) = self.size, matrix
        self.pivots, self.is_beside = diagonal[:size], rows < size
        beside, below = self.is_beside, ~self.is_beside
        self.places = places = rows[beside], columns[beside] - size
        shape = size, len(diagonal) - size
        self.multipliers = values[beside] / self.pivots[places[0]]
        self.scaled = _matrix(self.multipliers, *places, shape)
        self.rest = Symmetric(
            diagonal[size:], rows[below] - size, columns[below] - size, values[below]
        )
        schur = self.rest.whole() - _matrix(values[beside], *places, shape).T @ self.scaled
        self.inner = Elimination(Symmetric.of(schur), sizes[1:]) if sizes[1:] else _Dense(schur)
        self.log_det: float = float(np.log(self.pivots).sum()) + self.inner.log_det

    def solve(self, vector: Array) -> Array:
        first = vector[: self.size]
        rest = self.inner.solve(vector[self.size :] - self.scaled.T @ first)
        return np.concatenate([first / self.pivots - self.scaled @ rest, rest])

    def selected_inverse(self) -> Symmetric:
        """Return the inverse at the places of the matrix's own entries."""
        inner, (rows, columns) = self.inner.inverse(), self.places
        beside = np.empty(len(rows))
        width = inner.shape[1] if isinstance(inner, np.ndarray) else np.diff(inner.indptr).max()
        for some in narrow_slices(self.size, max(width, 1)):
            at = np.flatnonzero((rows >= some.start) & (rows < some.stop))
            beside[at] = -_at(self.scaled[some] @ inner, rows[at] - some.start, columns[at])
        values = np.empty(len(self.is_beside))
        values[self.is_beside] = beside
        values[~self.is_beside] = _at(inner, self.rest.rows, self.rest.columns)
        first = 1 / self.pivots - np.bincount(rows, beside * self.multipliers, self.size)
        return self.matrix._replace(diagonal=np.r_[first, inner.diagonal()], values=values)

    def inverse(self) -> Any:
        return self.selected_inverse().whole()


class _Dense:
    def __init__(self, matrix: Any) -> None:
        self.factor = Cholesky(matrix if isinstance(matrix, np.ndarray) else matrix.toarray())
        self.solve, self.log_det = self.factor.solve, self.factor.log_det

    def inverse(self) -> Array:
        root = invert_lower(self.factor.lower)
        return root.T @ root


def _matrix(values: Array, rows: Array, columns: Array, shape: tuple[int, int]) -> Any:
    if shape[0] * shape[1] > max(_FEW_CELLS, _CELLS_PER_ENTRY * len(values)):
        from scipy.sparse import csr_array

        return csr_array((values, (rows, columns)), shape)
    dense = np.zeros(shape)
    dense[rows, columns] = values
    return dense


def _at(matrix: Any, rows: Array, columns: Array) -> Array:
    return np.ravel(matrix[rows, columns]) if len(rows) else np.empty(0)
