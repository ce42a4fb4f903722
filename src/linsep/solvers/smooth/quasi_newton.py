"""L-BFGS around a stand-in for the Hessian (Nocedal and Wright, chapter 7).

Gradients are exact, so the answer is; the stand-in only decides how soon it comes.
"""

from collections import deque
from typing import Protocol

import numpy as np

from linsep.base.arrays import Array
from linsep.objective.objective import Local, Objective
from linsep.solvers.line_search import backtrack, last_step
from linsep.solvers.masking import MaskingCheck
from linsep.solvers.options import Options
from linsep.solvers.smooth.preconditioner_schedule import CurvatureSupply
from linsep.solvers.smooth.preconditioners import Curvature, FullCurvature
from linsep.solvers.solution import LEAST_GAP, Solution, Stagnation, Status, Step, record

# A step, the change in the gradient across it, and their inner product.
Pair = tuple[Array, Array, float]

# A fit that is stuck gets a new stand-in so many times.
_MOST_RESTARTS = 3


class Preconditioner(Protocol):
    def solve(self, gradient: Array) -> Array: ...


def quasi_newton(
    objective: Objective, start: Array, options: Options, curvature: Curvature | None = None
) -> Solution:
    """Minimise, renewing the stand-in whenever slow progress has cost more than a new one."""
    history: list[Step] = []
    supply = CurvatureSupply(objective, options.seed)
    masking = MaskingCheck(objective.source, objective.family, options.pilot)
    here = objective.evaluate(start)
    curvature = curvature or supply.offer(0)[1](here)
    pairs: deque[Pair] = deque(maxlen=20 if start.size < 100_000 else 7)
    decrements: list[float] = []  # since the stand-in was renewed
    stagnation, n_restarts, is_misled, has_overshot = Stagnation(), 0, False, False
    for iteration in range(options.max_iter):
        price, make = supply.offer(iteration)
        # A stand-in ages quickly at first, and slowly once the parameters have settled.
        has_aged = len(decrements) >= max(price, iteration / 3, 2)
        goal = options.goal * here.value / curvature.doubt
        if is_misled or (has_aged and _renewal_pays(decrements, goal, price)):
            curvature, decrements = make(here), []
            pairs.clear()
        step = -apply_inverse(curvature, pairs, here.gradient)
        decrements.append(max(-float(np.vdot(here.gradient, step)) / 2, 1e-300))
        is_full = isinstance(curvature, FullCurvature)
        tol = options.goal_before_newton_step if is_full and options.pilot else options.goal
        is_newton = is_full and is_misled
        # Slow progress shows a poor stand-in: iterations grow as the root of the condition number.
        doubt = 1.0 if is_newton else max(curvature.doubt, (iteration / 10) ** 2)
        excess = min(doubt * decrements[-1], _duality_gap(objective, here))
        estimate = excess / max(here.value, 1e-300)
        gap = masking.reviewed(estimate, here, objective.penalty, tol)
        record(history, here.value, gap)
        if gap <= tol or objective.has_vanished(here.value):
            parameters = here.parameters
            if is_full:
                parameters = last_step(objective, here, step, has_overshot)
            return Solution(parameters, Status.CONVERGED, history)
        there, length = backtrack(objective, here, step)
        is_stuck = length == 0 or stagnation.has_set_in(here.value, decrements[-1], here.gradient)
        if is_stuck:
            if is_newton or gap <= LEAST_GAP or n_restarts == _MOST_RESTARTS:
                return masking.stopped(Status.STALLED, here, objective.penalty, history)
            stagnation, n_restarts = Stagnation(), n_restarts + 1
        # Extreme values make the curvature change too fast for a sample, or for an old stand-in.
        is_misled = is_stuck or gap > estimate or is_newton
        if is_misled and not supply.is_exact:
            supply.make_exact()
            stagnation = Stagnation()
        has_overshot |= length < 1
        moved, turned = there.parameters - here.parameters, there.gradient - here.gradient
        if (product := float(np.vdot(moved, turned))) > 0:
            pairs.append((moved, turned, product))
        here = there
    return masking.stopped(Status.OUT_OF_ITERATIONS, here, objective.penalty, history)


def apply_inverse(curvature: Preconditioner, pairs: deque[Pair], gradient: Array) -> Array:
    """The two-loop recursion."""
    rest, shares = gradient.copy(), []
    for moved, turned, product in reversed(pairs):
        shares.append(np.vdot(moved, rest) / product)
        rest -= shares[-1] * turned
    step = curvature.solve(rest)
    if pairs and not (isinstance(curvature, FullCurvature) and len(pairs) < 3):
        _, turned, product = pairs[-1]
        step *= product / np.vdot(turned, curvature.solve(turned))
    for (moved, turned, product), share in zip(pairs, reversed(shares), strict=True):
        step += (share - np.vdot(turned, step) / product) * moved
    return step


def _renewal_pays(decrements: list[float], goal: float, cost: float) -> bool:
    """Whether, at the recent pace, far more iterations remain than a new stand-in costs."""
    span = max(len(decrements) // 2, 1)
    digits_per_iteration = np.log10(decrements[-1 - span] / decrements[-1]) / span
    digits_to_go = np.log10(decrements[-1] / max(goal, 1e-300))
    return digits_per_iteration < 1.3 and digits_to_go > digits_per_iteration * (2 * cost + 2)


def _duality_gap(objective: Objective, here: Local) -> float:
    """A bound on the excess when every feature has an L2 penalty, and the intercept has settled."""
    l2 = objective.penalty.l2
    if not l2.all():
        return np.inf
    features = np.einsum("jk,jk,j->", here.gradient[1:], here.gradient[1:], 1 / l2) / 2
    intercept = np.square(here.gradient[0]) / np.maximum(here.curvature, 1e-300)
    return float(features + 1000 * intercept.sum())
