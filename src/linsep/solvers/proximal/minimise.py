"""Minimising an objective with an L1 penalty, by proximal Newton steps on a working set.

Most coefficients are 0 and stay there, so each step moves only a few of them. Every fit ends with
a check of all the others, which makes the working set a matter of speed alone.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from linsep.base.arrays import Array
from linsep.objective.objective import Objective
from linsep.objective.penalty import Penalty
from linsep.solvers.proximal.by_gram import MOST_COEFFICIENTS, GramNewton, TooManyCoefficients
from linsep.solvers.smooth.preconditioners import centre_over_classes
from linsep.solvers.solution import Solution, Status
from linsep.sources.source import MemorySource

if TYPE_CHECKING:
    from linsep.solvers.proximal.by_columns import ColumnNewton

# With fewer columns or cells, a fit in NumPy takes far less time than loading the kernels.
_WIDE = 200
_MANY_CELLS = 50_000
# Up to this many multiplications, a last step on the exact Hessian costs next to nothing.
_CHEAP_HESSIAN = 2e8
# BLAS multiplies about so many times while a loop over stored values visits one.
_PRODUCTS_PER_VISIT = 20


def minimise_l1(
    objective: Objective, start: Array | None, *, tol: float, max_iter: int
) -> Solution:
    start = objective.neutral() if start is None else start
    return L1Solver(objective, tol=tol, max_iter=max_iter).solve(start)


class L1Solver:
    """Minimises an objective, with its penalty divided by one value of C after another.

    Wide data in memory goes to coordinate descent. All other data goes to the working set's
    Hessian, as does wide data once its columns prove too correlated for coordinate descent.
    """

    def __init__(self, objective: Objective, *, tol: float, max_iter: int) -> None:
        self.objective, self.tol, self.max_iter = objective, tol, max_iter
        self._by_gram = GramNewton(objective)
        self._by_columns: ColumnNewton | None = None
        source = objective.source
        # Dense and tall, the columns in use could be as large as the data.
        is_tall = source.n_columns <= min(2000, np.sqrt(source.census.n_values / 4))
        is_small = source.n_columns < _WIDE or source.n_rows * source.n_columns < _MANY_CELLS
        if not (is_small or is_tall):
            self._use_columns()

    def solve(self, start: Array) -> Solution:
        solution = next(self.path([1.0], start))
        n_used = int(np.count_nonzero(solution.parameters))
        is_cheap = self._newton_cost(n_used) <= _CHEAP_HESSIAN
        if self._by_columns and self.tol <= 1e-8 and is_cheap:
            return self._continue_by_gram(self.objective.penalty, solution)
        return solution

    def path(self, Cs: Sequence[float], start: Array) -> Iterator[Solution]:
        """Yield the solution for each C, starting each from the one before."""
        position = 0
        while position < len(Cs):
            for solution in self._stretch(Cs[position:], start):
                yield _centred(solution, self.objective.penalty)
                start, position = solution.parameters, position + 1

    def _penalty(self, C: float) -> Penalty:
        whole = self.objective.penalty
        return whole if C == 1 else Penalty(whole.l1 / C, whole.l2 / C)

    def _stretch(self, Cs: Sequence[float], start: Array) -> Iterator[Solution]:
        """Solve for the first values of C, for as long as the present method suits them."""
        if self._by_columns is None:
            try:
                yield self._by_gram.solve(self._penalty(Cs[0]), start, self.tol, self.max_iter)
                return
            except TooManyCoefficients:
                if not self._use_columns():
                    raise
        assert self._by_columns
        penalties = map(self._penalty, Cs)
        solutions = self._by_columns.path(penalties, start, self.tol, self.max_iter, self._patience)
        for C, solution in zip(Cs, solutions, strict=True):
            if solution.status is Status.STALLED:
                self._by_columns = None
                yield self._continue_by_gram(self._penalty(C), solution)
                return
            yield solution

    def _use_columns(self) -> bool:
        source = self.objective.source
        if isinstance(source, MemorySource):
            from linsep.solvers.proximal.by_columns import ColumnNewton

            self._by_columns = ColumnNewton(self.objective, source.n_threads)
        return self._by_columns is not None

    def _patience(self, size: int) -> float:
        """Return the cost of finishing by Hessians, in values that a sweep visits meanwhile."""
        if size > MOST_COEFFICIENTS / 2:
            return np.inf
        n_values = self.objective.source.census.n_values
        return 6 * (self._newton_cost(size, 3) / _PRODUCTS_PER_VISIT + 2 * n_values + 2e6)

    def _newton_cost(self, size: int, n_solves: int = 1) -> float:
        """Return the cost of a Hessian and of solving with it, in multiplications by BLAS."""
        as_dense = self.objective.source.n_rows * size**2
        as_sparse = _PRODUCTS_PER_VISIT * self._by_gram.hessian_cost(size)
        return min(as_dense, as_sparse) + n_solves * size**3

    def _continue_by_gram(self, penalty: Penalty, begun: Solution) -> Solution:
        done = len(begun.history)
        if done >= self.max_iter:
            return begun
        try:
            rest = self._by_gram.solve(penalty, begun.parameters, self.tol, self.max_iter - done)
        except TooManyCoefficients:
            return begun
        return _centred(rest.after(begun.history), penalty)


def _centred(solution: Solution, penalty: Penalty) -> Solution:
    """A softmax fixes unpenalised terms only up to a constant: make them sum to 0 over classes."""
    if solution.parameters.shape[1] == 1:
        return solution
    parameters = solution.parameters.copy()
    is_free = np.append(True, (penalty.l1 == 0) & (penalty.l2 == 0))
    parameters[is_free] = centre_over_classes(parameters[is_free])
    return replace(solution, parameters=parameters)
