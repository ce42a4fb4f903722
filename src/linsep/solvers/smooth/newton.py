"""Newton's method, which for logistic regression is IRLS (PRML 4.3.3)."""

import numpy as np

from linsep.base.arrays import Array
from linsep.objective.objective import Objective
from linsep.solvers import constants as const
from linsep.solvers.line_search import backtrack, last_step
from linsep.solvers.masking import MaskingCheck, is_fading
from linsep.solvers.options import Options
from linsep.solvers.smooth.preconditioners import full_hessian
from linsep.solvers.solution import Solution, Stagnation, Status, Step, record


def newton(objective: Objective, start: Array, options: Options) -> Solution:
    """Repeat w ← w - H⁻¹∇E, shortening any step that would overshoot."""
    tol = options.goal_before_newton_step
    history: list[Step] = []
    diagonals: list[Array] = []
    masking, stagnation = MaskingCheck(objective.source, objective.family), Stagnation()
    here, has_overshot = objective.evaluate(start, with_hessian=True), False
    for _ in range(options.max_iter):
        if here.hessian is not None:
            solve = full_hessian(here.hessian, objective.family).solve
            diagonals.append(here.hessian.diagonal().copy())
        step = -solve(here.gradient)
        decrement = -float(np.vdot(here.gradient, step)) / 2
        gap = decrement / max(here.value, const.TINY)
        if gap <= tol and (has_overshot or not _is_steady(diagonals)):
            gap = masking.reviewed(gap, here, objective.penalty, tol)
        record(history, here.value, gap)
        is_done = gap <= tol and not (is_fading(history, tol) and objective.penalty.is_full_ridge)
        if is_done or objective.has_vanished(here.value):
            parameters = last_step(objective, here, step, has_overshot)
            return Solution(parameters, Status.CONVERGED, history)
        there, length = backtrack(objective, here, step, with_hessian=not _is_last(history, tol))
        if length == 0 or stagnation.has_set_in(here.value, decrement, here.gradient):
            return masking.stopped(Status.STALLED, here, objective.penalty, history)
        here, has_overshot = there, has_overshot or length < 1
    return masking.stopped(Status.OUT_OF_ITERATIONS, here, objective.penalty, history)


def _is_steady(diagonals: list[Array]) -> bool:
    """Whether a short fit's curvature has settled. A masking row's would fall by e at each step."""
    return 1 < len(diagonals) <= const.SHORT_FIT and bool((diagonals[-1] > diagonals[-2] / 2).all())


def _is_last(history: list[Step], tol: float) -> bool:
    """Whether the next iteration will be the last, and precise enough on the present Hessian."""
    gap = history[-1].gap
    return (
        len(history) > 1 and gap < const.QUADRATIC_RATE * history[-2].gap and gap < tol ** (2 / 3)
    )
