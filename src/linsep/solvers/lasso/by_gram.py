"""Proximal Newton on the working set's Hessian (Lee, Sun and Saunders, 2014).

It needs only sums over blocks, so it suits any source, and it needs few passes.
"""

from dataclasses import dataclass, replace

import numpy as np

from linsep.base.errors import InputError
from linsep.data.designs import Array
from linsep.objective.objective import Local, Objective
from linsep.objective.penalty import Penalty
from linsep.solvers.auto import draw_pilot
from linsep.solvers.lasso.hessians import partial_hessian
from linsep.solvers.lasso.quadratic import minimise_quadratic
from linsep.solvers.lasso.working_set import WorkingSet, choose_working_set
from linsep.solvers.solution import Solution, Status, Step, record

MOST_COEFFICIENTS = 6000
# A Hessian of more multiplications than this is kept for as long as it gives good steps.
DEAR_HESSIAN = 2e8


class TooManyCoefficients(InputError):
    """The working set's Hessian would be too large."""


@dataclass(frozen=True)
class _Hessian:
    """The loss's Hessian for some parameters, which are given as sorted flat positions."""

    keys: Array
    matrix: Array

    def part(self, keys: Array) -> Array | None:
        if not np.isin(keys, self.keys).all():
            return None
        places = np.searchsorted(self.keys, keys)
        return self.matrix[np.ix_(places, places)]


class GramNewton:
    """Solves for one penalty after another, keeping what the last solve learned."""

    def __init__(self, objective: Objective) -> None:
        self.source, self.loss = objective.source, objective.loss
        self._unpenalised = replace(objective, penalty=Penalty.none(self.source.n_columns))
        self._evaluate = self._unpenalised.evaluate
        self._n_parameters = (self.source.n_columns + 1) * self.loss.n_scores
        self._hessian: _Hessian | None = None
        self._last: tuple[Array, Local] | None = None

    def solve(self, penalty: Penalty, start: Array, tol: float, max_iter: int) -> Solution:
        if self._last and np.array_equal(start[1:], self._last[0][1:]):
            point = self._last[1]  # one tiny step from `start`, and already evaluated
        elif start[1:].any():
            point = self._evaluate(start)
        else:
            point = self._evaluate(self._solve_sample(penalty, start, max_iter))
        # Whoever asks for eight digits of the objective wants accurate coefficients too.
        goal = max(tol / 1000, 1e-16) if tol <= 1e-8 else tol
        history: list[Step] = []
        room = min(self.source.n_rows // 4, 400)
        last_gap, is_cautious = np.inf, False
        while len(history) < max_iter:
            value = point.value + _cost(penalty, point.parameters)
            working = choose_working_set(point.parameters, point.gradient, penalty.l1, room)
            keys = self._keys(working)
            step = self._kept_step(point, penalty, keys)
            # A kept Hessian serves for as long as each step is far smaller than the last.
            is_fresh = step is None or step[1] > 0.03 * min(last_gap, 0.3) * value
            if step is None or is_fresh:
                step = self._step(point, penalty, keys, self._new_hessian(point, keys, is_cautious))
            target, gain = step
            gap = abs(gain) / value
            record(history, value, gap)
            is_trusted = is_fresh or last_gap < np.inf or gap <= goal / 1000
            if working.is_complete and is_trusted and not is_cautious and gap <= goal:
                self._last = (target, point)
                return Solution(target, Status.CONVERGED, history)
            better, length = self._search_line(point, penalty, target, value, gain)
            if length == 0 and is_cautious:
                status = Status.CONVERGED if working.is_complete and gap <= tol else Status.STALLED
                return Solution(point.parameters, status, history)
            if length < 1 or is_cautious:
                self._hessian = None
            point, last_gap, is_cautious = better, gap, length < 1
        return Solution(point.parameters, Status.OUT_OF_ITERATIONS, history)

    def _solve_sample(self, penalty: Penalty, start: Array, max_iter: int) -> Array:
        """On tall data, get a start and a first Hessian from a fraction of the rows."""
        pilot = draw_pilot(self.source, seed=0)
        if pilot is None or not pilot.census.totals.all():
            return start
        inner = GramNewton(replace(self._unpenalised, source=pilot))
        solution = inner.solve(penalty, start, 1e-4, max_iter)
        if solution.status is not Status.CONVERGED:
            return start
        self._hessian = inner._hessian
        return solution.parameters

    def _keys(self, working: WorkingSet) -> Array:
        """Return the positions of the working set and the intercepts in `parameters.T.ravel()`."""
        if len(working.columns) > MOST_COEFFICIENTS:
            raise TooManyCoefficients(
                f"An L1 fit with over {MOST_COEFFICIENTS // 2:,} non-zero coefficients needs all "
                "rows in memory. Use a smaller C, the L2 penalty, or more memory."
            )
        height = self.source.n_columns + 1
        intercepts = height * np.arange(self.loss.n_scores * self._unpenalised.fit_intercept)
        return np.sort(np.concatenate([intercepts, height * working.scores + working.columns + 1]))

    def _kept_step(self, point: Local, penalty: Penalty, keys: Array) -> tuple[Array, float] | None:
        n_rows = self.source.n_rows
        width = min(len(keys), self.source.census.n_values / n_rows * self.loss.n_scores + 1)
        is_dear = n_rows * width**2 > DEAR_HESSIAN
        kept = self._hessian.part(keys) if self._hessian and is_dear else None
        return None if kept is None else self._step(point, penalty, keys, kept)

    def _new_hessian(self, point: Local, keys: Array, is_cautious: bool) -> Array:
        # With many rows and few parameters take them all, and the Hessian outlives the working set.
        takes_all = self.source.n_rows >= 2000 and self._n_parameters <= 300
        wanted = np.arange(self._n_parameters) if takes_all else keys
        self._hessian = None  # frees its memory first
        matrix = self.source.sum_over(
            partial_hessian, self.loss, point.parameters, wanted, is_cautious
        )
        self._hessian = _Hessian(wanted, matrix)
        places = np.searchsorted(wanted, keys)
        return matrix[np.ix_(places, places)]

    def _step(
        self, point: Local, penalty: Penalty, keys: Array, hessian: Array
    ) -> tuple[Array, float]:
        """Return the minimum of the quadratic model plus the penalty, and the gain it promises."""
        scores, rows = np.divmod(keys, len(point.parameters))
        l1, l2 = (np.where(rows > 0, part[rows - 1], 0.0) for part in (penalty.l1, penalty.l2))
        x = point.parameters[rows, scores]
        slope = point.gradient[rows, scores] + l2 * x
        target = point.parameters.copy()
        hessian.flat[:: len(keys) + 1] += l2
        target[rows, scores], gain = minimise_quadratic(hessian, slope, x, l1)
        return target, gain

    def _search_line(
        self, point: Local, penalty: Penalty, target: Array, value: float, gain: float
    ) -> tuple[Local, float]:
        """Return the first acceptable point towards the target, and how far along it lies."""
        length = 1.0 if gain < value else value / gain  # the objective cannot fall below 0
        while True:
            trial = self._evaluate(target + (1 - length) * (point.parameters - target))
            rounding = 1e-14 * value * (length == 1)
            drop = value - trial.value - _cost(penalty, trial.parameters)
            if drop + rounding > 0.01 * length * max(gain, 0):
                return trial, length
            length /= 4
            if not length * gain > 1e-15 * value:
                return point, 0.0


def _cost(penalty: Penalty, parameters: Array) -> float:
    return penalty.lasso_value(parameters[1:]) + penalty.ridge_value(parameters[1:])
