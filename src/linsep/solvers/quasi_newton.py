"""L-BFGS around a stand-in for the Hessian (Nocedal and Wright, chapter 7).

Gradients are exact, so the answer is; the stand-in only decides how soon it comes.
"""

from collections import deque
from typing import Protocol

import numpy as np

from linsep.data.designs import Array
from linsep.objective.objective import Local, Objective
from linsep.solvers.curvature import Curvature, FullCurvature
from linsep.solvers.curvature_supply import CurvatureSupply
from linsep.solvers.line_search import backtrack
from linsep.solvers.solution import Solution, Status, Step, record

# A step, the change in the gradient across it, and their inner product.
Pair = tuple[Array, Array, float]


class Preconditioner(Protocol):
    def solve(self, gradient: Array) -> Array: ...


def quasi_newton(
    objective: Objective,
    start: Array,
    *,
    tol: float,
    max_iter: int,
    seed: int,
    curvature: Curvature | None = None,
) -> Solution:
    """Minimise, renewing the stand-in whenever slow progress has cost more than a new one."""
    history: list[Step] = []
    supply = CurvatureSupply(objective, seed)
    here = objective.evaluate(start)
    curvature = curvature or supply.offer(0)[1](here)
    pairs: deque[Pair] = deque(maxlen=20 if start.size < 100_000 else 7)
    decrements: list[float] = []  # since the stand-in was renewed
    for iteration in range(max_iter):
        price, make = supply.offer(iteration)
        # A stand-in ages quickly at first, and slowly once the parameters have settled.
        has_aged = len(decrements) >= max(price, iteration / 3, 2)
        if has_aged and _renewal_pays(decrements, tol * here.value / curvature.doubt, price):
            curvature, decrements = make(here), []
            pairs.clear()
        step = -apply_inverse(curvature, pairs, here.gradient)
        decrements.append(max(-float(np.vdot(here.gradient, step)) / 2, 1e-300))
        # Slow progress shows a poor stand-in: iterations grow as the root of the condition number.
        doubt = max(curvature.doubt, (iteration / 10) ** 2)
        excess = min(doubt * decrements[-1], _duality_gap(objective, here))
        record(history, here.value, excess / max(here.value, 1e-300))
        if history[-1].gap <= tol or objective.has_vanished(here.value):
            is_trusted = isinstance(curvature, FullCurvature)
            return Solution(here.parameters + is_trusted * step, Status.CONVERGED, history)
        there = backtrack(objective, here, step)
        if there is None:
            return Solution(here.parameters, Status.STALLED, history)
        moved, turned = there.parameters - here.parameters, there.gradient - here.gradient
        if (product := float(np.vdot(moved, turned))) > 0:
            pairs.append((moved, turned, product))
        here = there
    return Solution(here.parameters, Status.OUT_OF_ITERATIONS, history)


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
