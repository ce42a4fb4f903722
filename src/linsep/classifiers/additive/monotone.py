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
from linsep.base.notices import Notice
from linsep.classifiers.additive.evidence import Mode, spans_of
from linsep.classifiers.additive.grid import Axes, Grid
from linsep.classifiers.additive.laplace import Laplace
from linsep.model.recipe.local_bases import Hats
from linsep.objective.objective import Local, Objective
from linsep.solvers.line_search import Trial, search_line
from linsep.solvers.solution import Solution, Status, record

# Cutting planes close in slowly, so a breach of this much in log odds is left for `repair`,
_NEGLIGIBLE = 1e-3
# and steps end once they gain this little log density, and leave a column so little breach in all.
_SMALL_GAIN, _SMALL_BREACH = 0.05, 0.05
# Constraints that contradict the data may need thousands of cuts, at a cost of their square.
_CUTTING_ROUNDS, _MOST_STEPS, _MOST_CUTS = 4, 25, 2500
_SWEPT_VALUES, _SWEEPS = 5e7, (20, 1000)
# The curvature is measured again after so many steps, since the constraints may move the mode far.
_FRESH_AFTER = (1, 4)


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

    def breach(self, parameters: Array) -> float:
        """Return the most by which a score falls, in all, along a column where it must not."""
        changes = (self._least_changes(c, parameters) @ parameters[:, 0] for c in self._curves)
        return max((-float(each[each < 0].sum()) for each in changes), default=0.0)

    def repair(self, parameters: Array, at_knots: list[Array]) -> None:
        """Remove the last small breaches, by tilting the curves' values where they occur."""
        for curve in self._curves:
            breach = np.maximum(-self._least_changes(curve, parameters) @ parameters[:, 0], 0)
            rise, (axis,) = np.append(0, np.cumsum(breach)), self._grid.terms[curve.term]
            rise -= np.average(rise, weights=self._grid.axes[axis].shares[:-1])
            values = curve.sign * at_knots[curve.term][:-1, 0] + rise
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
    """Take quasi-Newton steps, each to the minimum of a quadratic model within the cuts so far."""
    objective, here, laplace = mode.objective, mode.here, mode.laplace
    cuts, history = _Cuts(laplace, constraints.broken(here.parameters)), list(mode.solution.history)
    status = Status.STALLED if len(cuts.rows) else mode.solution.status
    for iteration in range(min(max_iter, _MOST_STEPS) if len(cuts.rows) else 0):
        if iteration in _FRESH_AFTER:
            laplace = Laplace(objective, here.parameters, laplace.draw)
            cuts = _Cuts(laplace, cuts.rows, cuts.multipliers)
        free = here.parameters - laplace.solve(here.gradient)
        for _ in range(_CUTTING_ROUNDS):
            target = cuts.nearest(free)
            if not cuts.renew(constraints.broken(target)):
                break
        step = target - here.parameters
        gain = abs(float(np.vdot(here.gradient - cuts.dual_gradient, step))) / 2
        here = _damped(objective, here, step, cuts.dual_gradient)
        record(history, here.value, gain / here.value)
        if gain <= _SMALL_GAIN and constraints.breach(here.parameters) < _SMALL_BREACH:
            status = Status.CONVERGED
            break
        if len(cuts.rows) > _MOST_CUTS:
            break
    here = here._replace(parameters=constraints.clipped(here.parameters))
    solution = Solution(here.parameters, status, history)
    return replace(mode, here=here, laplace=laplace, solution=solution)


def shortfall_notice() -> Notice:
    message = (
        "The fit stopped short of the best model that is monotone, though its own is. The data may "
        "contradict monotone; check the signs, or ask for fewer interactions."
    )
    return Notice("convergence", (), message)


def _damped(objective: Objective, here: Local, step: Array, dual_gradient: Array) -> Local:
    """Search along a step on the Lagrangian, which falls even where the objective has to rise."""

    def trial(length: float, there: Local) -> Trial[Local]:
        along = float(np.vdot(dual_gradient, step))
        slope = float(np.vdot(there.gradient, step)) - along
        return Trial(length, there.value + (abs(along) - length * along), slope, there)

    def at(length: float) -> Trial[Local]:
        return trial(length, objective.evaluate(here.parameters + length * step))

    return search_line(at, trial(0.0, here), may_stretch=False).point


class _Cuts:
    """Constraints cᵀ parameters ≥ 0, and the dual of a projection on them in Laplace's metric."""

    def __init__(self, laplace: Laplace, rows: Array, multipliers: Array | None = None) -> None:
        self._laplace, self.rows = laplace, rows
        self._moves = laplace.solve_each(rows) if len(rows) else rows
        self._gram = rows @ self._moves.T
        self.multipliers = np.zeros(len(rows)) if multipliers is None else multipliers

    @property
    def dual_gradient(self) -> Array:
        """The part of the objective's gradient that the constraints balance."""
        return (self.multipliers @ self.rows)[:, np.newaxis]

    def nearest(self, free: Array) -> Array:
        """Return about the nearest point within the cuts, by Hildreth's coordinate ascent."""
        from linsep.solvers.proximal.kernels import descend_gram

        unit = np.sqrt(self._gram.diagonal())
        slope = (self.rows @ free[:, 0] + self._gram @ self.multipliers) / unit
        scaled, box = self.multipliers * unit, np.repeat([[0], [np.inf]], len(unit), axis=1)
        n_sweeps = int(np.clip(_SWEPT_VALUES / max(self._gram.size, 1), *_SWEEPS))
        descend_gram(self._gram / unit / unit[:, None], slope, scaled, box[0], box, n_sweeps)
        self.multipliers = scaled / unit
        return free + (self.multipliers @ self._moves)[:, np.newaxis]

    def renew(self, new: Array) -> bool:
        """Replace the cuts that do not bind by new ones, if there are any."""
        if len(new):
            binds, moves = np.flatnonzero(self.multipliers), self._laplace.solve_each(new)
            self.rows = np.vstack([self.rows[binds], new])
            self._moves = np.vstack([self._moves[binds], moves])
            across = self.rows @ moves.T
            kept = self._gram[np.ix_(binds, binds)]
            self._gram = np.block([[kept, across[: len(binds)]], [across.T]])
            self.multipliers = np.append(self.multipliers[binds], np.zeros(len(new)))
        return bool(len(new))
