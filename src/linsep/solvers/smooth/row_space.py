"""With an L2 penalty, the best coefficients are a combination of the rows (PRML 6.1).

So few rows of many columns can give way to any matrix L with the same inner products,
L Lᵀ = X diag(1 / l2) Xᵀ, which is square.
"""

from dataclasses import replace

import numpy as np

from linsep.base.arrays import Array
from linsep.designs import Dense, Design, Sparse
from linsep.linalg.cholesky import Cholesky
from linsep.objective.objective import Objective
from linsep.objective.penalties import Penalty
from linsep.solvers.solution import Solution, Step
from linsep.sources.source import Block, MemorySource

# This outweighs the products' rounding errors, so the square problem's minimum is a lower bound.
_JITTER = 1e-13


class RowSpace:
    """`objective` is the square problem."""

    def __init__(self, wide: Objective, n_threads: int) -> None:
        block = wide.source.whole("Working among the rows")
        self._wide, self._design = wide, block.design
        self._variance = 1 / wide.penalty.ridge.diagonal  # the prior's
        products = _inner_products(block, self._variance, n_threads)
        # `Cholesky` would give a row of zeros the length 1.
        np.fill_diagonal(products, np.maximum(products.diagonal() * (1 + _JITTER), 1e-100))
        self._products = Cholesky(products)
        self._lower = self._products.lower
        square = replace(block, design=Dense(self._lower))
        self.objective = replace(
            wide,
            source=MemorySource(square, wide.source.classes, n_jobs=n_threads),
            penalty=Penalty.of(np.zeros(block.n_rows), np.ones(block.n_rows)),
        )

    def narrowed(self, parameters: Array) -> Array:
        """Return the square problem's parameters that give the same scores."""
        dual_coef = self._dual_coef(self._design.matvec(parameters[1:]))
        return np.vstack([parameters[0], self._lower.T @ dual_coef])

    def widened(self, square: Solution) -> Solution:
        """Return the wide problem's solution, whose last step is measured on that problem."""
        dual_coef = self._dual_coef(self._lower @ square.parameters[1:])
        coef = self._design.rmatvec(dual_coef) * self._variance[:, np.newaxis]
        parameters = self._wide.family.gauge(np.vstack([square.parameters[0], coef]))
        *earlier, last = square.history
        excess = last.gap * last.objective
        # The jitter is a tiny column for each row, which serves repeated rows whose labels
        # differ. The wide minimum lies higher by at least the penalty on those columns.
        spare = self.objective.penalty.ridge.value(square.parameters[1:])
        spare -= self._wide.penalty.ridge.value(coef)
        rise = max(np.sqrt(max(spare, 0)) - np.sqrt(max(excess, 0)), 0) ** 2
        # A huge column can drown the others in the inner products, and then an excess remains.
        value = self._wide.evaluate(parameters).value
        suboptimality = float(excess + max(value - last.objective - rise, 0)) / value
        history = [*earlier, Step(last.iteration, value, suboptimality)]
        return replace(square, parameters=parameters, history=history)

    def _dual_coef(self, scores: Array) -> Array:
        """How much of each row is in the coefficients that give these scores."""
        return np.column_stack([self._products.solve(column) for column in scores.T])


def _inner_products(block: Block, variance: Array, n_threads: int) -> Array:
    design = block.design
    values = design.values if isinstance(design, Dense) and design.centre is None else None
    transposed: Design
    if 4 * design.n_values < design.shape[0] * design.shape[1]:
        transposed = Sparse(design.to_sparse().T.tocsr())
    else:
        transposed = Dense((design.to_dense() if values is None else values).T)
    is_even = variance.min() == variance.max()
    columns = Block(transposed, np.zeros(len(variance), np.intp), None if is_even else variance)
    pieces = MemorySource(columns.split_into(n_threads), (), n_jobs=n_threads)
    return pieces.sum_over(_gram) * (variance[0] if is_even else 1)


def _gram(block: Block) -> Array:
    return block.design.gram(block.weight)
