"""With an L2 penalty, the best coefficients are a combination of the rows (PRML 6.1).

So few rows of many columns can give way to any matrix L with the same inner products,
L Lᵀ = X diag(1 / l2) Xᵀ, which is square.
"""

from dataclasses import replace

import numpy as np

from linsep.data.designs import Array, Dense
from linsep.data.sources import Block, MemorySource
from linsep.objective.cholesky import Cholesky
from linsep.objective.objective import Objective
from linsep.objective.penalty import Penalty

# This outweighs the products' rounding errors, so the square problem's minimum is a lower bound.
_ALLOWANCE = 1e-13


class RowSpace:
    """`objective` is the square problem."""

    def __init__(self, wide: Objective, n_threads: int) -> None:
        block = wide.source.whole("Working among the rows")
        self._design, self._spread = block.design, 1 / wide.penalty.l2
        products = _inner_products(block, self._spread, n_threads)
        products.ravel()[:: block.n_rows + 1] *= 1 + _ALLOWANCE
        self._products = Cholesky(products)
        self._lower = self._products.lower
        square = replace(block, design=Dense(self._lower))
        self.objective = replace(
            wide,
            source=MemorySource(square, wide.source.classes, n_jobs=n_threads),
            penalty=Penalty(np.zeros(block.n_rows), np.ones(block.n_rows)),
        )

    def narrowed(self, parameters: Array) -> Array:
        """Return the square problem's parameters that give the same scores."""
        shares = self._shares(self._design.matvec(parameters[1:]))
        return np.vstack([parameters[0], self._lower.T @ shares])

    def widened(self, parameters: Array) -> Array:
        shares = self._shares(self._lower @ parameters[1:])
        coef = self._design.rmatvec(shares) * self._spread[:, np.newaxis]
        return np.vstack([parameters[0], coef])

    def _shares(self, scores: Array) -> Array:
        """How much of each row is in the coefficients that give these scores."""
        return np.column_stack([self._products.solve(column) for column in scores.T])


def _inner_products(block: Block, spread: Array, n_threads: int) -> Array:
    design = block.design
    values = design.values if isinstance(design, Dense) and design.centre is None else None
    transposed = Dense((design.to_dense() if values is None else values).T)
    is_even = spread.min() == spread.max()
    columns = Block(transposed, np.zeros(len(spread), np.intp), None if is_even else spread)
    pieces = MemorySource(columns.split_into(n_threads), (), n_jobs=n_threads)
    return pieces.sum_over(_gram) * (spread[0] if is_even else 1)


def _gram(block: Block) -> Array:
    return block.design.gram(block.weight)
