"""Proximal Newton on the working set's Hessian (Lee, Sun and Saunders, 2014).

It needs only sums over blocks, so it suits any source, and it needs few passes.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from linsep.base.arrays import Array
from linsep.base.errors import InputError
from linsep.objective.objective import Local, Objective
from linsep.objective.penalties import Penalty
from linsep.solvers import constants as const
from linsep.solvers.line_search import backtrack, is_unsafe
from linsep.solvers.masking import MaskingCheck, is_fading
from linsep.solvers.options import Options
from linsep.solvers.proximal.hessians import partial_hessian
from linsep.solvers.proximal.quadratic import minimise_quadratic
from linsep.solvers.proximal.working_set import WorkingSet, choose_working_set
from linsep.solvers.solution import Solution, Stagnation, Status, Step, judged, record
from linsep.solvers.subsample import draw_subsample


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
        self._objective = objective
        self._n_parameters = (self.source.n_columns + 1) * self.family.n_scores
        self._masking = MaskingCheck(self.source, self.family)
        self._hessian: _Hessian | None = None
        self._last: tuple[Array, Local, Penalty] | None = None

    def solve(self, penalty: Penalty, start: Array, options: Options) -> Solution:
        objective = replace(self._objective, penalty=penalty)
        if self._last and np.array_equal(start[1:], self._last[0][1:]):
            _, here, earlier = self._last  # one tiny step from `start`, and already evaluated
            here = here.repenalised(earlier, penalty)
        else:
            is_warm = start[1:].any()
            here = objective.evaluate(
                start if is_warm else self._fit_subsample(penalty, start, options)
            )
        goal = max(options.goal_before_newton_step, const.LEAST_PROXIMAL_GOAL)
        history: list[Step] = []
        room = min(self.source.n_rows // 4, const.HESSIAN_ROOM)
        previous, is_cautious, has_overshot = np.inf, False, False
        stagnation, status = Stagnation(), Status.OUT_OF_ITERATIONS
        while len(history) < options.max_iter:
            if self.family.is_shift_invariant:
                least = penalty.least_over_classes(here.parameters)
                here = here.repenalised(penalty, penalty, least)
            working = choose_working_set(here.parameters, here.gradient, penalty.separable, room)
            keys = self._keys(working)
            step_by = partial(_step, here, penalty, keys, goal * here.value)
            kept = self._kept_hessian(keys)
            step = None if kept is None else step_by(kept)
            # A kept Hessian serves for as long as each step is far smaller than the last.
            enough = const.KEPT_HESSIAN_RATE * min(previous, 0.3) * here.value
            is_fresh = step is None or step[1] > enough
            if step is None or is_fresh:
                step = step_by(self._new_hessian(here, keys, is_cautious))
            target, gain = step
            suboptimality = self._masking.reviewed(abs(gain) / here.value, here, penalty, goal)
            record(history, here.value, suboptimality)
            is_trusted = is_fresh or previous < np.inf or suboptimality <= goal / 1000
            is_settled = working.is_complete and not is_cautious and not is_fading(history, goal)
            move = target - here.parameters
            is_done = is_settled and is_trusted and suboptimality <= goal
            if is_done or objective.has_vanished(here.value):
                if has_overshot or is_unsafe(here, move, penalty):
                    here = backtrack(objective, here, move, target=target)[0]
                    target = here.parameters
                self._last = (target, here, penalty)
                return Solution(target, Status.CONVERGED, history)
            better, length = backtrack(objective, here, move, target=target)
            is_stuck = length == 0 and is_cautious
            if is_stuck or stagnation.has_set_in(here.value, abs(gain), here.gradient):
                status = Status.STALLED
                break
            if length < 1 or is_cautious or self._masking.has_failed:
                self._hessian = None
            here, previous, is_cautious = better, suboptimality, length < 1
            has_overshot |= is_cautious
        solution = self._masking.stopped(status, here, penalty, history)
        return judged(solution, options.tol) if working.is_complete else solution

    def hessian_cost(self, size: int) -> float:
        """Count the multiplications that form the Hessian of so many coefficients."""
        n_rows = self.source.n_rows
        width = min(size, self.source.totals.n_values / n_rows * self.family.n_scores + 1)
        return n_rows * width**2

    def _fit_subsample(self, penalty: Penalty, start: Array, options: Options) -> Array:
        """On tall data, get a start and a first Hessian from a fraction of the rows."""
        if (subsample := options.subsample) is None:
            return start
        self._masking = MaskingCheck(self.source, self.family, subsample)
        inner = GramNewton(replace(self._objective, source=subsample))
        tol, smaller = const.SUBSAMPLE_PROXIMAL_TOL, draw_subsample(subsample, options.seed)
        rough = replace(options, tol=tol, goal=tol, subsample=smaller)
        solution = inner.solve(penalty, start, rough)
        if solution.status is not Status.CONVERGED:
            return start
        self._hessian = inner._hessian
        return solution.parameters

    def _keys(self, working: WorkingSet) -> Array:
        """Return the positions of the working set and the intercepts in `parameters.T.ravel()`."""
        if len(working.columns) > const.MOST_COEFFICIENTS:
            raise TooManyCoefficients(
                f"A fit with {self._objective.penalty.description} and over "
                f"{const.MOST_COEFFICIENTS // 2:,} non-zero coefficients needs all rows in memory. "
                "Use a smaller C, the L2 penalty alone, or more memory."
            )
        height = self.source.n_columns + 1
        intercepts = height * np.arange(
            self.family.n_scores if self._objective.fit_intercept else 0
        )
        return np.sort(np.concatenate([intercepts, height * working.scores + working.columns + 1]))

    def _kept_hessian(self, keys: Array) -> Array | None:
        is_costly = self.hessian_cost(len(keys)) > const.COSTLY_HESSIAN
        return self._hessian.part(keys) if self._hessian and is_costly else None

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
    here: Local, penalty: Penalty, keys: Array, negligible: float, hessian: Array
) -> tuple[Array, float]:
    """Return the minimum of the quadratic model plus the penalty, and the gain it promises."""
    scores, rows = np.divmod(keys, len(here.parameters))
    cells, own, target = (rows, scores), penalty.take(rows - 1), here.parameters.copy()
    hessian.flat[:: len(keys) + 1] += own.ridge.diagonal
    target[cells], gain = minimise_quadratic(
        hessian, here.gradient[cells], target[cells], own.separable, negligible
    )
    return target, gain
