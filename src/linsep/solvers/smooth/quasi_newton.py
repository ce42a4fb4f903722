"""L-BFGS around a preconditioner (Nocedal and Wright, chapter 7).

Gradients are exact, so the answer is; the preconditioner only decides how soon it comes.
"""

from collections import deque

import numpy as np

from linsep.base.arrays import Array
from linsep.objective.objective import Local, Objective
from linsep.solvers import constants as const
from linsep.solvers.line_search import backtrack, last_step
from linsep.solvers.masking import MaskingCheck
from linsep.solvers.options import Options
from linsep.solvers.smooth.preconditioner_schedule import PreconditionerSchedule
from linsep.solvers.smooth.preconditioners import Preconditioner, Solve
from linsep.solvers.solution import Solution, Stagnation, Status, Step, record

# A step s, the change y in the gradient across it, and their inner product.
Pair = tuple[Array, Array, float]


def quasi_newton(
    objective: Objective,
    start: Array,
    options: Options,
    preconditioner: Preconditioner | None = None,
) -> Solution:
    """Minimise, renewing the preconditioner whenever a new one would save time."""
    history: list[Step] = []
    schedule = PreconditionerSchedule(objective, options.seed, preconditioner)
    masking = MaskingCheck(objective.source, objective.family, options.subsample)
    here = objective.evaluate(start)
    preconditioner = preconditioner or schedule.next_after(0)[1](here)
    memory = const.MEMORY if start.size < const.MANY_PARAMETERS else const.SHORT_MEMORY
    pairs: deque[Pair] = deque(maxlen=memory)
    decrements: list[float] = []  # since the preconditioner was renewed
    stagnation, n_restarts, needs_exact, has_overshot = Stagnation(), 0, False, False
    for iteration in range(options.max_iter):
        cost, make = schedule.next_after(iteration)
        # A preconditioner ages quickly at first, and slowly once the parameters have settled.
        has_aged = len(decrements) >= max(cost, iteration / 3, 2)
        goal = _goal(options, preconditioner) * here.value / preconditioner.safety
        is_outdated = (
            options.subsample and schedule.is_quick(cost) and _has_lagged(decrements, goal)
        )
        if needs_exact or is_outdated or (has_aged and _renewal_pays(decrements, goal, cost)):
            preconditioner, decrements = make(here), []
            pairs.clear()
        is_full = preconditioner.is_full
        # A Hessian that is new has the right scale already.
        rescales = not is_full or len(pairs) >= 3
        step = -apply_inverse(preconditioner.solve, pairs, here.gradient, rescales)
        decrements.append(max(-float(np.vdot(here.gradient, step)) / 2, const.TINY))
        tol = _goal(options, preconditioner)
        is_newton = is_full and needs_exact
        # Iterations grow as the root of the condition number, so many show a poor preconditioner.
        safety = 1.0 if is_newton else max(preconditioner.safety, (iteration / 10) ** 2)
        excess = min(safety * decrements[-1], _duality_gap(objective, here))
        estimate = excess / max(here.value, const.TINY)
        suboptimality = masking.reviewed(estimate, here, objective.penalty, tol)
        record(history, here.value, suboptimality)
        if suboptimality <= tol or objective.has_vanished(here.value):
            parameters = here.parameters
            if is_full:
                parameters = last_step(objective, here, step, has_overshot)
            return Solution(parameters, Status.CONVERGED, history)
        there, length = backtrack(objective, here, step)
        is_stuck = length == 0 or stagnation.has_set_in(here.value, decrements[-1], here.gradient)
        if is_stuck:
            if is_newton or suboptimality <= const.LEAST_GAP or n_restarts == const.MOST_RESTARTS:
                return masking.stopped(Status.STALLED, here, objective.penalty, history)
            stagnation, n_restarts = Stagnation(), n_restarts + 1
        # Extreme values change the curvature too fast for a sample, or an old preconditioner.
        needs_exact = is_stuck or suboptimality > estimate or is_newton
        if needs_exact and not schedule.is_exact:
            schedule.make_exact()
            stagnation = Stagnation()
        has_overshot |= length < 1
        remember(pairs, there.parameters - here.parameters, there.gradient - here.gradient)
        here = there
    return masking.stopped(Status.OUT_OF_ITERATIONS, here, objective.penalty, history)


def _goal(options: Options, preconditioner: Preconditioner) -> float:
    """On tall data, a sample's full Hessian is close enough to make the last step Newton's."""
    is_newton = preconditioner.is_full and options.subsample is not None
    return options.goal_before_newton_step if is_newton else options.goal


def remember(pairs: deque[Pair], s: Array, y: Array) -> bool:
    """Keep a pair, if it shows positive curvature, and say whether it did."""
    if (product := float(np.vdot(s, y))) > 0:
        pairs.append((s, y, product))
    return product > 0


def apply_inverse(solve: Solve, pairs: deque[Pair], gradient: Array, rescales: bool) -> Array:
    """The two-loop recursion (algorithm 7.4), which may scale the preconditioner as in (7.20)."""
    rest, alphas = gradient.copy(), []
    for s, y, product in reversed(pairs):
        alphas.append(np.vdot(s, rest) / product)
        rest -= alphas[-1] * y
    step = solve(rest)
    if pairs and rescales:
        _, y, product = pairs[-1]
        step *= product / np.vdot(y, solve(y))
    for (s, y, product), alpha in zip(pairs, reversed(alphas), strict=True):
        step += (alpha - np.vdot(y, step) / product) * s
    return step


def _has_lagged(decrements: list[float], goal: float) -> bool:
    """Whether a full Hessian's last step gained far less than Newton's, with several to go."""
    if len(decrements) < 2 or decrements[-1] < goal / const.QUADRATIC_RATE**3:
        return False
    return decrements[-1] > const.QUADRATIC_RATE * decrements[-2]


def _renewal_pays(decrements: list[float], goal: float, cost: float) -> bool:
    """Whether, at the recent rate, far more iterations remain than a new preconditioner costs."""
    span = max(len(decrements) // 2, 1)
    digits_per_iteration = np.log10(decrements[-1 - span] / decrements[-1]) / span
    digits_to_go = np.log10(decrements[-1] / max(goal, const.TINY))
    is_slow = digits_per_iteration < const.FAST_DIGITS
    return is_slow and digits_to_go > digits_per_iteration * (2 * cost + 2)


def _duality_gap(objective: Objective, here: Local) -> float:
    """A bound on the excess when every feature has an L2 penalty, and the intercept has settled."""
    if not objective.penalty.is_full_ridge:
        return np.inf
    l2 = objective.penalty.ridge.diagonal
    features = np.einsum("jk,jk,j->", here.gradient[1:], here.gradient[1:], 1 / l2) / 2
    intercept = np.square(here.gradient[0]) / np.maximum(here.curvature, const.TINY)
    return float(features + const.SAFETY_INTERCEPT * intercept.sum())
