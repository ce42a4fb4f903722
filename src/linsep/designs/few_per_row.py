"""Sparse rows that all hold the same few entries, as those of hat functions do."""

from typing import Any

import numpy as np

from linsep.base.arrays import Array
from linsep.designs.design import Design, Rows
from linsep.designs.sparse import Sparse, SparseLike


class FewPerRow(SparseLike):
    """Row i has `values[i, j]` in column `columns[i, j]`. Only a value of 0 may repeat a column."""

    def __init__(self, columns: Array, values: Array, n_columns: int) -> None:
        self.columns, self.values = columns, values
        self.shape = (len(columns), n_columns)

    @property
    def n_values(self) -> int:
        return self.values.size

    def matvec(self, coef: Array) -> Array:
        result = np.zeros((self.shape[0], *coef.shape[1:]))
        for columns, values in zip(self.columns.T, self.values.T, strict=True):
            result += (coef.take(columns, axis=0).T * values).T
        return result

    def rmatvec(self, values: Array) -> Array:
        if values.ndim > 1:
            return self.to_sparse().T @ values
        products = (self.values * values[:, np.newaxis]).ravel()
        return np.bincount(self.columns.ravel(), products, self.shape[1]).astype(float, copy=False)

    def gram(self, weight: Array | None = None) -> Array:
        return Sparse(self.to_sparse()).gram(weight)

    def squares(self, weight: Array) -> Array:
        return FewPerRow(self.columns, np.square(self.values), self.shape[1]).rmatvec(weight)

    def take_rows(self, rows: Rows) -> "FewPerRow":
        return FewPerRow(self.columns[rows], self.values[rows], self.shape[1])

    def take_columns(self, columns: Array) -> Design:
        return Sparse(self.to_sparse()[:, columns])

    def to_dense(self) -> Array:
        dense, rows = np.zeros(self.shape), np.arange(self.shape[0])
        for columns, values in zip(self.columns.T, self.values.T, strict=True):
            dense[rows, columns] += values
        return dense

    def to_sparse(self) -> Any:
        from scipy.sparse import csr_array

        present = self.values != 0
        pointers = np.r_[0, present.sum(axis=1).cumsum()]
        return csr_array((self.values[present], self.columns[present], pointers), self.shape)

    def crossed(self, slow: "FewPerRow") -> "FewPerRow":
        """Every product of one of these columns with one of `slow`'s, ours varying fastest."""
        shape = self.shape[0], self.columns.shape[1] * slow.columns.shape[1]
        columns = slow.columns[:, :, np.newaxis] * self.shape[1] + self.columns[:, np.newaxis]
        values = slow.values[:, :, np.newaxis] * self.values[:, np.newaxis]
        n_columns = self.shape[1] * slow.shape[1]
        return FewPerRow(columns.reshape(shape), values.reshape(shape), n_columns)
