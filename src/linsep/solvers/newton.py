"""Newton's method, which for logistic regression is IRLS (PRML 4.3.3)."""

import numpy as np

from linsep.data.designs import Array
from linsep.objective.objective import Objective
from linsep.solvers.curvature import FullCurvature
from linsep.solvers.line_search import backtrack, last_step
from linsep.solvers.masking import MaskingCheck, is_fading
from linsep.solvers.solution import Solution, Stagnation, Status, Step, record

# A gap that falls to this share of itself in one step shows quadratic convergence.
_QUICK_FALL = 0.05


def newton(objective: Objective, start: Array, *, tol: float, max_iter: int) -> Solution:
    """Repeat w ← w - H⁻¹∇E, shortening any step that would overshoot."""
    history: list[Step] = []
    masking, stagnation = MaskingCheck(objective.source, objective.loss), Stagnation()
    here, has_overshot = objective.evaluate(start, with_hessian=True), False
    for _ in range(max_iter):
        if here.hessian is not None:
            curvature = FullCurvature(here.hessian, objective.shape)
        step = -curvature.solve(here.gradient)
        decrement = -float(np.vdot(here.gradient, step)) / 2
        gap = masking.reviewed(decrement / max(here.value, 1e-300), here, objective.penalty, tol)
        record(history, here.value, gap)
        is_done = gap <= tol and not (is_fading(history, tol) and objective.penalty.l2.all())
        if is_done or objective.has_vanished(here.value):
            parameters = last_step(objective, here, step, has_overshot)
            return Solution(parameters, Status.CONVERGED, history)
        there, length = backtrack(objective, here, step, with_hessian=not _is_last(history, tol))
        if length == 0 or stagnation.has_set_in(here.value, decrement, here.gradient):
            return masking.stopped(Status.STALLED, here, objective.penalty, history)
        here, has_overshot = there, has_overshot or length < 1
    return masking.stopped(Status.OUT_OF_ITERATIONS, here, objective.penalty, history)


def _is_last(history: list[Step], tol: float) -> bool:
    """Whether the next iteration will be the last, and precise enough on the present Hessian."""
    gap = history[-1].gap
    return len(history) > 1 and gap < _QUICK_FALL * history[-2].gap and gap < tol ** (2 / 3)
