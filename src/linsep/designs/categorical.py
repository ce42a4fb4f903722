"""Indicator columns, stored as one code to a row."""

from functools import cached_property
from typing import Any

import numpy as np

from linsep.base.arrays import Array
from linsep.designs.design import Rows
from linsep.designs.sparse import SparseLike


class Categorical(SparseLike):
    """Row i has a 1 in column `codes[i]`, or nothing if its code is -1 (a reference level)."""

    def __init__(self, codes: Array, n_columns: int) -> None:
        self.codes = codes
        self.shape = (len(codes), n_columns)

    @cached_property
    def _slots(self) -> Array:
        """Codes counted from 0, in the type that NumPy indexes with."""
        return np.add(self.codes, 1, dtype=np.intp)

    @property
    def n_values(self) -> int:
        return self.shape[0]

    def matvec(self, coef: Array) -> Array:
        padded = np.concatenate([np.zeros((1, *coef.shape[1:])), coef])
        return padded.take(self._slots, axis=0, mode="clip")

    def rmatvec(self, values: Array) -> Array:
        if values.ndim == 1:
            return np.bincount(self._slots, values, self.shape[1] + 1)[1:].astype(float, copy=False)
        result = np.empty((self.shape[1], values.shape[1]))
        for k, column in enumerate(values.T):
            result[:, k] = self.rmatvec(column)
        return result

    def gram(self, weight: Array | None = None) -> Array:
        return np.diag(self.rmatvec(np.ones(self.shape[0]) if weight is None else weight))

    def cross_table(self, other: "Categorical", weight: Array) -> Array:
        """Return X.T @ diag(weight) @ other: the summed weight of each pair of levels."""
        height, width = self.shape[1] + 1, other.shape[1] + 1
        cells = np.bincount(self._slots * width + other._slots, weight, height * width)
        return cells.reshape(height, width)[1:, 1:]

    def squares(self, weight: Array) -> Array:
        return self.rmatvec(weight)

    def take_rows(self, rows: Rows) -> "Categorical":
        return Categorical(self.codes[rows], self.shape[1])

    def take_columns(self, columns: Array) -> "Categorical":
        new_code = np.full(self.shape[1] + 1, -1, np.int32)
        new_code[columns] = np.arange(len(columns))
        return Categorical(new_code[self.codes], len(columns))

    def to_dense(self) -> Array:
        return (self.codes[:, np.newaxis] == np.arange(self.shape[1])).astype(np.float64)

    def to_sparse(self) -> Any:
        from scipy.sparse import csr_array

        present = self.codes >= 0
        columns = self.codes[present].astype(np.int32, copy=False)
        pointers = np.zeros(len(present) + 1, np.int32)
        np.cumsum(present, out=pointers[1:])
        return csr_array((np.ones(len(columns)), columns, pointers), self.shape)
