"""Fisher scoring with L-BFGS corrections, for likelihoods with some parameters held fixed."""

from collections import deque
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from linsep.data.designs import Array
from linsep.objective.covariance import Covariance
from linsep.solvers.solution import Solution, Status, Step, record


class Slope(NamedTuple):
    """A log-likelihood, its gradient, and a guess at the inverse of its curvature."""

    log_lik: float
    gradient: Array
    covariance: Covariance


Likelihood = Callable[[Array], Slope]


def maximise(
    likelihood: Likelihood,
    start: Array,
    *,
    fixed: Array | None = None,
    tol: float = 1e-20,
    max_iter: int = 500,
) -> tuple[Solution, Slope]:
    """Climb until the squared distance to the top, in standard errors, is below `tol`.

    Parameters in the mask `fixed` keep their starting values.
    """
    parameters, here = start, likelihood(start)
    memory: deque[tuple[Array, Array]] = deque(maxlen=20)
    history: list[Step] = []
    status, last_decrement = Status.OUT_OF_ITERATIONS, np.inf
    for _ in range(max_iter):
        step = _direction(here, memory, fixed)
        decrement = float(np.vdot(step, here.gradient))
        record(history, -here.log_lik, decrement / 2 / max(abs(here.log_lik), 1))
        # Once rounding errors make up the gradient, it stops shrinking.
        if decrement <= tol or last_decrement <= decrement < 1e-12:
            status = Status.CONVERGED
            break
        noise = 1e-6 if decrement < 1e-6 else 0.0
        for _ in range(40):
            there = likelihood(parameters + step)
            if there.log_lik - here.log_lik >= 1e-4 * np.vdot(step, here.gradient) - noise:
                break
            step = step / 3
        else:
            status = Status.STALLED
            break
        change = here.gradient - there.gradient
        if np.vdot(step, change) > 0:
            memory.append((step, change))
        else:  # Firth's likelihood is not concave everywhere
            memory.clear()
        parameters, here, last_decrement = parameters + step, there, decrement
    return Solution(parameters, status, history), here


def cheapest_shift(covariance: Covariance, fixed: Array, amounts: Array) -> Array:
    """Move the fixed parameters by these amounts, and the rest so as to lose least likelihood."""
    force = np.zeros(fixed.shape)
    force[fixed] = covariance.solve(fixed, amounts)
    shift = covariance.times(force)
    shift[fixed] = amounts
    return shift


def _direction(here: Slope, memory: deque[tuple[Array, Array]], fixed: Array | None) -> Array:
    """The two-loop recursion (Nocedal and Wright, algorithm 7.4)."""
    residual, shares = here.gradient, []
    for step, change in reversed(memory):
        shares.append(np.vdot(step, residual) / np.vdot(step, change))
        residual = residual - shares[-1] * change
    if fixed is None:
        direction = here.covariance.times(residual)
    else:
        direction = here.covariance.times(residual * ~fixed)
        direction -= cheapest_shift(here.covariance, fixed, direction[fixed])
    for (step, change), share in zip(memory, reversed(shares), strict=True):
        direction += (share - np.vdot(change, direction) / np.vdot(step, change)) * step
    return direction
