"""Minimising an objective whose penalty has kinks, by proximal Newton steps on a working set.

Under a lasso most coefficients stay at 0, so each step moves only a few of them. Every fit ends
with a check of all the others, which makes the working set a matter of speed alone.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from linsep.base.arrays import Array
from linsep.objective.objective import Objective
from linsep.objective.penalties import Penalty
from linsep.solvers import constants as const
from linsep.solvers.options import Options
from linsep.solvers.proximal.by_gram import GramNewton, TooManyCoefficients
from linsep.solvers.solution import Solution, Status
from linsep.sources.source import MemorySource

if TYPE_CHECKING:
    from linsep.solvers.proximal.by_columns import ColumnNewton

BY_GRAM, BY_COLUMNS = "proximal-newton", "coordinate-descent"


class ProximalPath:
    """Minimises an objective, with its penalty divided by one value of C after another.

    Coordinate descent hands over to the working set's Hessian if the columns prove too correlated,
    and the Hessian hands over to coordinate descent if it grows too large.
    """

    def __init__(self, objective: Objective, options: Options, by_columns: bool) -> None:
        self.objective, self.options = objective, options.with_goal(objective)
        self._by_gram = GramNewton(objective)
        self._by_columns: ColumnNewton | None = None
        if by_columns:
            self._use_columns()

    def solve(self, Cs: Sequence[float], start: Array | None) -> Iterator[Solution]:
        """Yield the solution for each C, starting each from the one before."""
        start = self.objective.neutral() if start is None else start
        start, position = self.objective.nearest_allowed(start), 0
        while position < len(Cs):
            for solution in self._stretch(Cs[position:], start):
                yield _gauged(solution, self.objective)
                start, position = solution.parameters, position + 1

    def _stretch(self, Cs: Sequence[float], start: Array) -> Iterator[Solution]:
        """Solve for the first values of C, for as long as the present method suits them."""
        penalty_at = self.objective.penalty.divided
        if self._by_columns is None:
            try:
                yield self._by_gram.solve(penalty_at(Cs[0]), start, self.options).by(BY_GRAM)
                return
            except TooManyCoefficients:
                if not self._use_columns():
                    raise
        assert self._by_columns
        solutions = self._by_columns.path(map(penalty_at, Cs), start)
        for C, found in zip(Cs, solutions, strict=True):
            solution = found.by(BY_COLUMNS)
            if solution.status is Status.STALLED:
                self._by_columns = None
                yield self._continue_by_gram(penalty_at(C), solution)
                return
            yield solution

    def _use_columns(self) -> bool:
        source = self.objective.source
        if isinstance(source, MemorySource) and self.objective.family.is_rowwise:
            from linsep.solvers.proximal.by_columns import ColumnNewton

            self._by_columns = ColumnNewton(
                self.objective, self.options, source.n_threads, self._patience
            )
        return self._by_columns is not None

    def _patience(self, size: int) -> float:
        """Return the cost of finishing by Hessians, in values that a sweep visits meanwhile."""
        if size > const.MOST_COEFFICIENTS / 2:
            return np.inf
        n_values = self.objective.source.totals.n_values
        as_dense = self.objective.source.n_rows * size**2 / const.PRODUCTS_PER_VISIT
        hessian = min(as_dense, self._by_gram.hessian_cost(size))
        return 6 * (hessian + 3 * size**3 / const.PRODUCTS_PER_VISIT + 2 * n_values + 2e6)

    def _continue_by_gram(self, penalty: Penalty, begun: Solution) -> Solution:
        if len(begun.history) >= self.options.max_iter:
            return begun
        try:
            rest = self._by_gram.solve(penalty, begun.parameters, self.options.after(begun))
        except TooManyCoefficients:
            return begun
        return rest.by(BY_GRAM).after(begun)


def _gauged(solution: Solution, objective: Objective) -> Solution:
    """A softmax fixes unpenalised terms only up to a constant: make them sum to 0 over classes."""
    if not objective.family.is_shift_invariant:
        return solution
    parameters, penalty = solution.parameters.copy(), objective.penalty
    is_free = np.append(True, (penalty.separable.l1 == 0) & (penalty.ridge.diagonal == 0))
    parameters[is_free] = objective.family.gauge(parameters[is_free])
    return replace(solution, parameters=parameters)
