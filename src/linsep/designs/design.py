"""What every storage of rows offers."""

from abc import ABC, abstractmethod
from typing import Any, TypeAlias

import numpy as np

from linsep.base.arrays import Array

Rows: TypeAlias = slice | Array


class Design(ABC):
    """A matrix X of features, without a column for the intercept. Products are float64."""

    shape: tuple[int, int]

    @property
    @abstractmethod
    def n_values(self) -> int:
        """How many numbers are stored: the cost of one product."""

    @abstractmethod
    def matvec(self, coef: Array) -> Array:
        """Return X @ coef as a new array, for a vector or a matrix."""

    @abstractmethod
    def rmatvec(self, values: Array) -> Array:
        """Return X.T @ values, for a vector or a matrix."""

    @abstractmethod
    def gram(self, weight: Array | None = None) -> Array:
        """Return X.T @ diag(weight) @ X as a dense matrix, for weights that are not negative."""

    @abstractmethod
    def squares(self, weight: Array) -> Array:
        """Return (X ** 2).T @ weight, for a vector or a matrix: the diagonal of `gram`."""

    @abstractmethod
    def take_rows(self, rows: Rows) -> "Design":
        """Return a view of a slice of rows, or a copy of the rows at some positions."""

    @abstractmethod
    def take_columns(self, columns: Array) -> "Design":
        """Return a copy of the columns at some positions, given in increasing order."""

    @abstractmethod
    def to_dense(self) -> Array:
        """Return X as a float64 array. It may be the caller's own, so never write to it."""

    @abstractmethod
    def to_sparse(self) -> Any:
        """Return X as a CSR array without duplicates. Never write to it, or sort it."""

    @abstractmethod
    def centred(self, centre: Array) -> "Design":
        """Return X - centre. A sparse column with a centre other than 0 is filled in."""

    @abstractmethod
    def for_kernels(self) -> Any:
        """Return the rows in a layout that `linsep.designs.row_kernels` reads. It may be a copy."""

    def first_non_finite(self) -> tuple[int, int] | None:
        """Return the row and column of the first NaN or infinity, if there is one."""
        with np.errstate(invalid="ignore"):
            rows = np.flatnonzero(np.isnan(self.matvec(np.zeros(self.shape[1]))))
        if rows.size == 0:
            return None
        row = self.take_rows(rows[:1]).to_dense()[0]
        return int(rows[0]), int(np.flatnonzero(~np.isfinite(row))[0])


def read_only(array: Array) -> Array:
    """Numba compiles separately for writable arrays, so kernels get none."""
    view = array.view(np.ndarray)
    view.flags.writeable = False
    return view
