"""With an L2 penalty, the best coefficients are a combination of the rows (PRML 6.1).

So few rows of many columns can give way to any matrix L with the same inner products,
L Lᵀ = X diag(1 / l2) Xᵀ, which is square.
"""

from dataclasses import replace

import numpy as np

from linsep.base.arrays import Array
from linsep.designs import Dense
from linsep.linalg.cholesky import Cholesky
from linsep.objective.objective import Objective
from linsep.objective.penalty import Penalty
from linsep.solvers.smooth.preconditioners import centre_over_classes
from linsep.solvers.solution import Solution, Step
from linsep.sources.source import Block, MemorySource

# This outweighs the products' rounding errors, so the square problem's minimum is a lower bound.
_ALLOWANCE = 1e-13


class RowSpace:
    """`objective` is the square problem."""

    def __init__(self, wide: Objective, n_threads: int) -> None:
        block = wide.source.whole("Working among the rows")
        self._wide, self._design, self._spread = wide, block.design, 1 / wide.penalty.l2
        products = _inner_products(block, self._spread, n_threads)
        # `Cholesky` would give a row of zeros the length 1.
        np.fill_diagonal(products, np.maximum(products.diagonal() * (1 + _ALLOWANCE), 1e-100))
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

    def widened(self, square: Solution) -> Solution:
        """Return the wide problem's solution. Its last step holds that problem's value and gap."""
        shares = self._shares(self._lower @ square.parameters[1:])
        coef = self._design.rmatvec(shares) * self._spread[:, np.newaxis]
        parameters = centre_over_classes(np.vstack([square.parameters[0], coef]))
        *earlier, last = square.history
        excess = last.gap * last.objective
        # The allowance is a tiny column for each row, which serves repeated rows whose labels
        # differ. The wide minimum lies higher by at least the penalty on those columns.
        spare = self.objective.penalty.ridge_value(square.parameters[1:])
        spare -= self._wide.penalty.ridge_value(coef)
        rise = max(np.sqrt(max(spare, 0)) - np.sqrt(max(excess, 0)), 0) ** 2
        # A huge column can drown the others in the inner products, and then a gap remains.
        value = self._wide.evaluate(parameters).value
        gap = float(excess + max(value - last.objective - rise, 0)) / value
        history = [*earlier, Step(last.iteration, value, gap)]
        return replace(square, parameters=parameters, history=history)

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
