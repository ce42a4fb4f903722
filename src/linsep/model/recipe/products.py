"""The design of one term, in the storage that suits it."""

from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np

from linsep.base.arrays import Array
from linsep.designs import Categorical, Dense, Design, Rows, Sparse
from linsep.designs.few_per_row import FewPerRow
from linsep.designs.sparse import SparseLike

# An interaction with levels that has more columns than this is stored sparse.
WIDEST_DENSE = 24


class Averaged(SparseLike):
    """Indicators whose `unknown` rows hold each level's share, stored once for all such rows."""

    def __init__(self, known: Categorical, unknown: Array, shares: Array) -> None:
        self.known, self.unknown, self.shares = known, unknown, shares
        self.shape = known.shape

    @property
    def n_values(self) -> int:
        return self.known.n_values

    def matvec(self, coef: Array) -> Array:
        result = self.known.matvec(coef)
        result[self.unknown] = self.shares @ coef
        return result

    def rmatvec(self, values: Array) -> Array:
        total = values[self.unknown].sum(axis=0)
        return self.known.rmatvec(values) + np.multiply.outer(self.shares, total)

    def gram(self, weight: Array | None = None) -> Array:
        total = self.unknown.sum() if weight is None else weight[self.unknown].sum()
        return self.known.gram(weight) + total * np.outer(self.shares, self.shares)

    def squares(self, weight: Array) -> Array:
        return Averaged(self.known, self.unknown, self.shares**2).rmatvec(weight)

    def take_rows(self, rows: Rows) -> "Averaged":
        return Averaged(self.known.take_rows(rows), self.unknown[rows], self.shares)

    def take_columns(self, columns: Array) -> "Averaged":
        return Averaged(self.known.take_columns(columns), self.unknown, self.shares[columns])

    def to_dense(self) -> Array:
        return np.where(self.unknown[:, None], self.shares, self.known.to_dense())

    def to_sparse(self) -> Any:
        from scipy.sparse import csr_array

        unknown = csr_array(self.unknown[:, None].astype(float))
        return self.known.to_sparse() + unknown @ csr_array(self.shares[None])


def indicators(codes: Array, first: int, shares: Array, *, average: bool) -> Design:
    """One column for each level from `first` on. Negative codes get the average, or nothing."""
    shifted, n_columns = codes - first if first else codes, len(shares) - first
    if codes.min(initial=0) >= 0:
        return Categorical(shifted, n_columns)
    known = Categorical(np.maximum(shifted, -1), n_columns)
    return Averaged(known, codes < 0, shares[first:]) if average else known


def row_products(factors: Sequence[Design]) -> Design:
    """Every product of one column from each factor, the first factor varying fastest."""
    if len(factors) == 1:
        return factors[0]
    levels = [factor for factor in factors if isinstance(factor, Categorical)]
    if len(levels) == len(factors):
        return reduce(_crossed_levels, levels)
    if all(isinstance(factor, Categorical | FewPerRow) for factor in factors):
        return reduce(FewPerRow.crossed, map(_few_per_row, factors))
    narrow = np.prod([factor.shape[1] for factor in factors]) <= WIDEST_DENSE
    if narrow or all(isinstance(factor, Dense) for factor in factors):
        return Dense(reduce(_dense_products, [factor.to_dense() for factor in factors]))
    return Sparse(reduce(_sparse_products, [factor.to_sparse() for factor in factors]))


def _crossed_levels(fast: Categorical, slow: Categorical) -> Categorical:
    codes = np.where(
        np.minimum(fast.codes, slow.codes) < 0, -1, slow.codes * fast.shape[1] + fast.codes
    )
    return Categorical(codes, fast.shape[1] * slow.shape[1])


def _few_per_row(factor: Any) -> FewPerRow:
    if isinstance(factor, FewPerRow):
        return factor
    codes = factor.codes[:, np.newaxis]
    return FewPerRow(np.maximum(codes, 0), (codes >= 0).astype(float), factor.shape[1])


def _dense_products(fast: Array, slow: Array) -> Array:
    return (slow[:, :, None] * fast[:, None, :]).reshape(len(fast), fast.shape[1] * slow.shape[1])


def _sparse_products(fast: Any, slow: Any) -> Any:
    from scipy.sparse import csr_array

    n_fast, n_slow = np.diff(fast.indptr), np.diff(slow.indptr)
    pointers = np.r_[0, np.cumsum(n_fast.astype(np.int64) * n_slow)]
    row = np.repeat(np.arange(len(n_fast)), np.diff(pointers))
    in_slow, in_fast = np.divmod(np.arange(pointers[-1]) - pointers[row], n_fast[row])
    at_fast, at_slow = fast.indptr[row] + in_fast, slow.indptr[row] + in_slow
    columns = slow.indices[at_slow] * fast.shape[1] + fast.indices[at_fast]
    shape = (len(n_fast), fast.shape[1] * slow.shape[1])
    return csr_array((fast.data[at_fast] * slow.data[at_slow], columns, pointers), shape)


def filled(numbers: Array, fill: float | Array) -> Array:
    missing = np.isnan(numbers)
    return np.where(missing, fill, numbers) if missing.any() else numbers
