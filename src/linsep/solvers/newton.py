"""Newton's method, which for logistic regression is IRLS (PRML 4.3.3)."""

import numpy as np

from linsep.data.designs import Array
from linsep.objective.objective import Objective
from linsep.solvers.curvature import FullCurvature
from linsep.solvers.line_search import backtrack, last_step
from linsep.solvers.masking import MaskingCheck
from linsep.solvers.solution import Solution, Stagnation, Status, Step, record


def newton(objective: Objective, start: Array, *, tol: float, max_iter: int) -> Solution:
    """Repeat w ← w - H⁻¹∇E, shortening any step that would overshoot."""
    history: list[Step] = []
    masking, stagnation = MaskingCheck(objective.source, objective.loss), Stagnation()
    here, has_overshot = objective.evaluate(start, with_hessian=True), False
    for _ in range(max_iter):
        assert here.hessian is not None
        step = -FullCurvature(here.hessian, objective.shape).solve(here.gradient)
        decrement = -float(np.vdot(here.gradient, step)) / 2
        gap = masking.reviewed(decrement / max(here.value, 1e-300), here, objective.penalty, tol)
        record(history, here.value, gap)
        if gap <= tol or objective.has_vanished(here.value):
            parameters = last_step(objective, here, step, has_overshot)
            return Solution(parameters, Status.CONVERGED, history)
        there, length = backtrack(objective, here, step, with_hessian=True)
        if length == 0 or stagnation.has_set_in(here.value, decrement):
            return masking.stopped(Status.STALLED, here, objective.penalty, history)
        here, has_overshot = there, has_overshot or length < 1
    return masking.stopped(Status.OUT_OF_ITERATIONS, here, objective.penalty, history)
