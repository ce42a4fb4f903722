"""Proximal Newton on the working set's Hessian (Lee, Sun and Saunders, 2014).

It needs only sums over blocks, so it suits any source, and it needs few passes.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from linsep.base.arrays import Array
from linsep.base.errors import InputError
from linsep.objective.objective import Local, Objective
from linsep.objective.penalty import Penalty
from linsep.solvers.costs import DEAR_HESSIAN
from linsep.solvers.line_search import Trial, along, is_rash, lasso_slope, search_line
from linsep.solvers.masking import MaskingCheck, is_fading
from linsep.solvers.options import Options
from linsep.solvers.pilot import draw_pilot
from linsep.solvers.proximal.hessians import partial_hessian
from linsep.solvers.proximal.quadratic import minimise_quadratic
from linsep.solvers.proximal.working_set import WorkingSet, choose_working_set
from linsep.solvers.solution import Solution, Stagnation, Status, Step, judged, record

MOST_COEFFICIENTS = 6000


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
        self.source, self.family = objective.source, objective.family
        self._unpenalised = replace(objective, penalty=Penalty.none(self.source.n_columns))
        self._evaluate = self._unpenalised.evaluate
        self._n_parameters = (self.source.n_columns + 1) * self.family.n_scores
        self._masking = MaskingCheck(self.source, self.family)
        self._hessian: _Hessian | None = None
        self._last: tuple[Array, Local] | None = None

    def solve(self, penalty: Penalty, start: Array, options: Options) -> Solution:
        if self._last and np.array_equal(start[1:], self._last[0][1:]):
            point = self._last[1]  # one tiny step from `start`, and already evaluated
        elif start[1:].any():
            point = self._evaluate(start)
        else:
            point = self._evaluate(self._solve_sample(penalty, start, options))
        goal = max(options.goal_before_newton_step, 1e-16)
        history: list[Step] = []
        room = min(self.source.n_rows // 4, 400)
        last_gap, is_cautious, has_overshot = np.inf, False, False
        stagnation, status = Stagnation(), Status.OUT_OF_ITERATIONS
        while len(history) < options.max_iter:
            point = point._replace(parameters=penalty.least_over_classes(point.parameters))
            here = _penalised(point, penalty)
            working = choose_working_set(point.parameters, point.gradient, penalty.l1, room)
            keys = self._keys(working)
            step_by = partial(self._step, point, penalty, keys, goal * here.value)
            kept = self._kept_hessian(keys)
            step = None if kept is None else step_by(kept)
            # A kept Hessian serves for as long as each step is far smaller than the last.
            is_fresh = step is None or step[1] > 0.03 * min(last_gap, 0.3) * here.value
            if step is None or is_fresh:
                step = step_by(self._new_hessian(point, keys, is_cautious))
            target, gain = step
            gap = self._masking.reviewed(abs(gain) / here.value, here, penalty, goal)
            record(history, here.value, gap)
            is_trusted = is_fresh or last_gap < np.inf or gap <= goal / 1000
            is_settled = working.is_complete and not is_cautious and not is_fading(history, goal)
            if is_settled and is_trusted and gap <= goal:
                if has_overshot or is_rash(here, target - point.parameters, penalty):
                    point = self._search_line(point, penalty, target)[0]
                    target = point.parameters
                self._last = (target, point)
                return Solution(target, Status.CONVERGED, history)
            better, length = self._search_line(point, penalty, target)
            if (length == 0 and is_cautious) or stagnation.has_set_in(
                here.value, abs(gain), here.gradient
            ):
                status = Status.STALLED
                break
            if length < 1 or is_cautious or self._masking.has_failed:
                self._hessian = None
            point, last_gap, is_cautious = better, gap, length < 1
            has_overshot |= is_cautious
        solution = self._masking.stopped(status, _penalised(point, penalty), penalty, history)
        return judged(solution, options.tol) if working.is_complete else solution

    def hessian_cost(self, size: int) -> float:
        """Count the multiplications that form the Hessian of so many coefficients."""
        n_rows = self.source.n_rows
        width = min(size, self.source.census.n_values / n_rows * self.family.n_scores + 1)
        return n_rows * width**2

    def _solve_sample(self, penalty: Penalty, start: Array, options: Options) -> Array:
        """On tall data, get a start and a first Hessian from a fraction of the rows."""
        if (pilot := options.pilot) is None:
            return start
        self._masking = MaskingCheck(self.source, self.family, pilot)
        inner = GramNewton(replace(self._unpenalised, source=pilot))
        rough = replace(options, tol=1e-4, goal=1e-4, pilot=draw_pilot(pilot, options.seed))
        solution = inner.solve(penalty, start, rough)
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
        intercepts = height * np.arange(self.family.n_scores * self._unpenalised.fit_intercept)
        return np.sort(np.concatenate([intercepts, height * working.scores + working.columns + 1]))

    def _kept_hessian(self, keys: Array) -> Array | None:
        is_dear = self.hessian_cost(len(keys)) > DEAR_HESSIAN
        return self._hessian.part(keys) if self._hessian and is_dear else None

    def _new_hessian(self, point: Local, keys: Array, is_cautious: bool) -> Array:
        # With many rows and few parameters take them all, and the Hessian outlives the working set.
        takes_all = self.source.n_rows >= 2000 and self._n_parameters <= 300
        wanted = np.arange(self._n_parameters) if takes_all else keys
        self._hessian = None  # frees its memory first
        matrix = self.source.sum_over(
            partial_hessian, self.family, point.parameters, wanted, is_cautious
        )
        self._hessian = _Hessian(wanted, matrix)
        places = np.searchsorted(wanted, keys)
        return matrix[np.ix_(places, places)]

    def _step(
        self, point: Local, penalty: Penalty, keys: Array, negligible: float, hessian: Array
    ) -> tuple[Array, float]:
        """Return the minimum of the quadratic model plus the penalty, and the gain it promises."""
        scores, rows = np.divmod(keys, len(point.parameters))
        l1, l2 = (np.where(rows > 0, part[rows - 1], 0.0) for part in (penalty.l1, penalty.l2))
        x = point.parameters[rows, scores]
        slope = point.gradient[rows, scores] + l2 * x
        target = point.parameters.copy()
        hessian.flat[:: len(keys) + 1] += l2
        target[rows, scores], gain = minimise_quadratic(hessian, slope, x, l1, negligible)
        return target, gain

    def _search_line(self, point: Local, penalty: Penalty, target: Array) -> tuple[Local, float]:
        """Return an acceptable point towards the target, and how far along it lies."""
        step, l1 = target - point.parameters, penalty.l1[:, np.newaxis]

        def trial(length: float, there: Local) -> Trial[Local]:
            whole = _penalised(there, penalty)
            slope = np.vdot(whole.gradient, step)
            slope += lasso_slope(l1, there.parameters[1:], step[1:], length)
            return Trial(length, whole.value, float(slope), there)

        def at(length: float) -> Trial[Local]:
            return trial(length, self._evaluate(along(point.parameters, target, length)))

        found = search_line(at, trial(0.0, point))
        has_moved = not np.array_equal(found.point.parameters, point.parameters)
        return found.point, found.length if has_moved else 0.0


def _penalised(point: Local, penalty: Penalty) -> Local:
    """Add the whole penalty to the value, and its smooth part to the gradient."""
    gradient = point.gradient.copy()
    gradient[1:] += penalty.ridge_gradient(point.parameters[1:])
    return point._replace(value=point.value + _cost(penalty, point.parameters), gradient=gradient)


def _cost(penalty: Penalty, parameters: Array) -> float:
    return penalty.lasso_value(parameters[1:]) + penalty.ridge_value(parameters[1:])
