"""The posterior's mode among the models whose score only rises, or only falls, with some columns.

Between two neighbouring knots of such a column, the score changes by its curve's change plus its
pairs'. Each pair's change depends on one other column, and is least at one of that column's
knots. So one linear constraint for each step between knots covers every possible row, and the
constraints are found as they are broken (Kelley's cutting planes).
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from linsep.base.arrays import Array
from linsep.classifiers.additive.evidence import Mode, spans_of
from linsep.classifiers.additive.grid import Axes, Grid
from linsep.classifiers.additive.laplace import Laplace
from linsep.model.recipe.local_bases import Hats
from linsep.objective.objective import Local
from linsep.objective.penalties.bounds import Bounds
from linsep.solvers.line_search import Trial, search_line
from linsep.solvers.proximal.quadratic import minimise_quadratic
from linsep.solvers.solution import Solution, Status, Step, record

_NEGLIGIBLE = 1e-7  # a breach in log odds that is left for `repair`
_MOST_CUTTING_ROUNDS = 50
# The curvature is measured again after so many steps, since the constraints may move the mode far.
_FRESH_AFTER = (1, 4)
# Steps converge only linearly, so they end once the next would gain this little log density.
_SMALL_GAIN = 1e-3


@dataclass(frozen=True)
class Monotone:
    """The score times `sign` must not fall along the curve `term` of the grid."""

    term: int
    sign: int
    pairs: dict[int, int]  # the terms that share its column, and which of their axes that is


class Constraints:
    """`slopes` gives the sign that some plain parameters, by their row, must keep."""

    def __init__(
        self, grid: Grid, mode: Mode, curves: Sequence[Monotone], slopes: Mapping[int, int]
    ) -> None:
        self._grid, self._curves, self._slopes = grid, curves, slopes
        self._spans, self._size = spans_of(mode.groups), len(mode.parameters)
        self._deviations = np.sqrt(mode.laplace.independent[:, 0])

    def broken(self, parameters: Array) -> Array:
        """Return a row c for each constraint cᵀ parameters ≥ 0 that does not hold."""
        rows = [np.empty((0, self._size))]
        for row, sign in self._slopes.items():
            if sign * parameters[row, 0] < -_NEGLIGIBLE * self._deviations[row]:
                rows.append(sign * np.eye(1, self._size, row))
        for curve in self._curves:
            least = self._least_changes(curve, parameters)
            rows.append(least[least @ parameters[:, 0] < -_NEGLIGIBLE])
        return np.vstack(rows)

    def repair(self, parameters: Array, at_knots: list[Array]) -> None:
        """Remove from the curves' values the breaches that rounding has left."""
        for curve in self._curves:
            breach = np.maximum(-self._least_changes(curve, parameters) @ parameters[:, 0], 0)
            values = curve.sign * at_knots[curve.term][:-1, 0] + np.r_[0, np.cumsum(breach)]
            if not curve.pairs:
                values = np.maximum.accumulate(values)
            at_knots[curve.term][:-1, 0] = curve.sign * values

    def clipped(self, parameters: Array) -> Array:
        parameters = parameters.copy()
        for row, sign in self._slopes.items():
            parameters[row] = sign * np.maximum(sign * parameters[row], 0)
        return parameters

    def _least_changes(self, curve: Monotone, parameters: Array) -> Array:
        """For each step between knots, the signed change in the score where that is least."""
        grid, main = self._grid, self._grid.terms[curve.term]
        changes = curve.sign * np.diff(grid.functions(main)[0][:, :-1]).T
        rows = np.zeros((len(changes), self._size))
        rows[:, self._spans[curve.term]] = changes
        for term, side in curve.pairs.items():
            span = self._spans[term]
            rows[:, span] = list(self._of_pair(curve, grid.terms[term], side, parameters[span]))
        return rows

    def _of_pair(self, curve: Monotone, pair: Axes, side: int, coef: Array) -> Iterator[Array]:
        grid, functions = self._grid, self._grid.functions(pair)
        fine, coarse = grid.axes[grid.terms[curve.term][0]], grid.axes[pair[side]]
        own = functions[side][:, :-1].T
        if coarse is not fine and isinstance(fine.factor, Hats):
            own = coarse.factor.design(np.array(fine.factor.knots)).matvec(functions[side].T)
        other, table = functions[1 - side], coef.reshape(len(functions[1]), len(functions[0]))
        changes = curve.sign * np.diff(own, axis=0)
        worst = np.argmin(changes @ (table if side else table.T) @ other, axis=1)
        for change, there in zip(changes, other.T[worst], strict=True):
            yield (np.outer(change, there) if side else np.outer(there, change)).ravel()


def constrained_mode(mode: Mode, constraints: Constraints, max_iter: int) -> Mode:
    """Take quasi-Newton steps, each to the minimum of a quadratic model within the constraints."""
    if not len(cuts := constraints.broken(mode.parameters)):
        return mode
    objective, here, laplace = mode.objective, mode.here, mode.laplace
    history: list[Step] = []
    status = Status.OUT_OF_ITERATIONS
    for iteration in range(max_iter):
        if iteration in _FRESH_AFTER:
            laplace = Laplace(objective, here.parameters, laplace.draw)
        target, cuts = _quadratic_minimum(here, laplace, constraints, cuts)
        if iteration == 0:  # all later points lie between two that keep the constraints
            here = objective.evaluate(target)
            continue
        step = target - here.parameters

        def at(length: float, start: Array = here.parameters, step: Array = step) -> Trial[Local]:
            there = objective.evaluate(start + length * step)
            return Trial(length, there.value, float(np.vdot(there.gradient, step)), there)

        slope = float(np.vdot(here.gradient, step))
        record(history, here.value, max(-slope / 2, 0) / here.value)
        if -slope / 2 <= _SMALL_GAIN:
            status = Status.CONVERGED
            break
        here = search_line(at, Trial(0.0, here.value, slope, here), may_stretch=False).point
    here = here._replace(parameters=constraints.clipped(here.parameters))
    solution = Solution(here.parameters, status, history or mode.solution.history)
    return replace(mode, here=here, laplace=laplace, solution=solution)


def _quadratic_minimum(
    here: Local, laplace: Laplace, constraints: Constraints, cuts: Array
) -> tuple[Array, Array]:
    """Solve the dual, which bounds a multiplier for each cut. Return also the cuts that bind."""
    free = here.parameters - laplace.solve(here.gradient)
    moves, multipliers = laplace.solve_each(cuts), np.zeros(len(cuts))
    for _ in range(_MOST_CUTTING_ROUNDS):
        box = np.repeat([[0], [np.inf]], len(cuts), axis=1)
        hessian = cuts @ moves.T
        slope = cuts @ free[:, 0] + hessian @ multipliers
        multipliers, _ = minimise_quadratic(hessian, slope, multipliers, Bounds(box[0], box))
        target = free + (multipliers @ moves)[:, np.newaxis]
        binds = multipliers > 0
        if not len(new := constraints.broken(target)):
            break
        cuts, moves = (
            np.vstack([cuts[binds], new]),
            np.vstack([moves[binds], laplace.solve_each(new)]),
        )
        multipliers = np.append(multipliers[binds], np.zeros(len(new)))
    return target, cuts[multipliers > 0]
