"""Newton's method, which for logistic regression is IRLS (PRML 4.3.3)."""

import numpy as np

from linsep.data.designs import Array
from linsep.objective.objective import Objective
from linsep.solvers.curvature import FullCurvature
from linsep.solvers.line_search import backtrack
from linsep.solvers.solution import Solution, Status, Step, record


def newton(objective: Objective, start: Array, *, tol: float, max_iter: int) -> Solution:
    """Repeat w ← w - H⁻¹∇E, shortening any step that would overshoot."""
    history: list[Step] = []
    here = objective.evaluate(start, with_hessian=True)
    for _ in range(max_iter):
        assert here.hessian is not None
        step = -FullCurvature(here.hessian, objective.shape).solve(here.gradient)
        decrement = -float(np.vdot(here.gradient, step)) / 2
        gap = decrement / max(here.value, 1e-300)
        record(history, here.value, gap)
        if gap <= tol or objective.has_vanished(here.value):
            return Solution(here.parameters + step, Status.CONVERGED, history)
        there = backtrack(objective, here, step, with_hessian=True)
        if there is None:
            return Solution(here.parameters, Status.STALLED, history)
        here = there
    return Solution(here.parameters, Status.OUT_OF_ITERATIONS, history)
