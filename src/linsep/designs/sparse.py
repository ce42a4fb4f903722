"""Rows in compressed sparse row form."""

from functools import cached_property
from typing import Any

import numpy as np

from linsep.base.arrays import Array
from linsep.designs.design import Design, Rows, read_only

# SciPy multiplies fewer pairs of entries than this before a kernel could load.
_PAIRS_WORTH_A_KERNEL = 2_000_000
_SQUARED_AT_ONCE = 2**19


class SparseLike(Design):
    """A storage that is centred, and handed to kernels, as a CSR matrix."""

    def centred(self, centre: Array) -> Design:
        if not centre.any():
            return self
        from scipy.sparse import csr_array

        ones = csr_array(np.ones((self.shape[0], 1)))
        return Sparse(self.to_sparse() - ones @ csr_array(centre[np.newaxis]))

    def for_kernels(self) -> Any:
        return Sparse(self.to_sparse()).for_kernels()


class Sparse(SparseLike):
    """A float64 CSR matrix without duplicate entries; a row's entries may be in any order.

    `as_design` makes one from any SciPy matrix.
    """

    def __init__(self, matrix: Any) -> None:
        self.matrix = matrix
        self.shape = matrix.shape

    @property
    def n_values(self) -> int:
        return int(self.matrix.indptr[-1])

    def matvec(self, coef: Array) -> Array:
        return self.matrix @ coef

    def rmatvec(self, values: Array) -> Array:
        return self._transposed(self.matrix.data) @ values

    def gram(self, weight: Array | None = None) -> Array:
        weight = np.ones(self.shape[0]) if weight is None else weight
        if self.n_values**2 >= _PAIRS_WORTH_A_KERNEL * max(self.shape[0], 1):
            from linsep.designs.sparse_kernels import half_gram

            half = half_gram(self.for_kernels(), read_only(np.ravel(weight)), self.shape[1])
            return half + half.T
        data = self.matrix.data * np.repeat(weight, np.diff(self.matrix.indptr))
        return (self._transposed(data).tocsr() @ self.matrix).toarray()

    def squares(self, weight: Array) -> Array:
        # A few rows at a time, since their squares are a copy.
        n_pieces = self.n_values // max(_SQUARED_AT_ONCE, weight[:1].size * self.shape[1]) + 1
        step = self.shape[0] // n_pieces + 1
        result = np.zeros((self.shape[1], *weight.shape[1:]))
        for start in range(0, self.shape[0], step):
            piece = self.take_rows(slice(start, start + step))
            result += piece._transposed(np.square(piece.matrix.data)) @ weight[start : start + step]
        return result

    def take_rows(self, rows: Rows) -> "Sparse":
        matrix = self.matrix
        if not isinstance(rows, slice) or rows.step not in (None, 1):
            return Sparse(matrix[rows])
        start, stop, _ = rows.indices(self.shape[0])
        pointers = matrix.indptr[start : max(start, stop) + 1]
        entries = slice(pointers[0], pointers[-1])
        shape = (len(pointers) - 1, self.shape[1])
        return Sparse(
            wrap(
                "csr", matrix.data[entries], matrix.indices[entries], pointers - pointers[0], shape
            )
        )

    def take_columns(self, columns: Array) -> "Sparse":
        return Sparse(self.matrix[:, columns])

    def to_dense(self) -> Array:
        return self.matrix.toarray()

    def to_sparse(self) -> Any:
        return self.matrix

    def for_kernels(self) -> Any:
        return self._rows

    @cached_property
    def _rows(self) -> Any:
        from linsep.designs.row_kernels import SparseRows

        # Unsigned indices spare Numba a test for negative ones at every access.
        matrix = self.matrix
        return SparseRows(
            read_only(matrix.data),
            read_only(matrix.indices.astype(np.int32, copy=False).view(np.uint32)),
            read_only(matrix.indptr.astype(np.uint64)),
        )

    def _transposed(self, data: Array) -> Any:
        return wrap("csc", data, self.matrix.indices, self.matrix.indptr, self.shape[::-1])


def wrap(form: str, data: Array, indices: Array, indptr: Array, shape: tuple[int, int]) -> Any:
    """Make a SciPy array around these arrays. Its constructor would copy views of larger ones."""
    from scipy.sparse import csc_array, csr_array

    matrix = (csr_array if form == "csr" else csc_array)(shape)
    matrix.data, matrix.indices, matrix.indptr = data, indices, indptr
    return matrix
