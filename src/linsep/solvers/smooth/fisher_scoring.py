"""Fisher scoring with L-BFGS corrections, for likelihoods with some parameters held fixed."""

from collections import deque
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from linsep.base.arrays import Array
from linsep.base.blas import serial_blas
from linsep.model.covariance import Covariance
from linsep.solvers import constants as const
from linsep.solvers.smooth.quasi_newton import Pair, apply_inverse, remember
from linsep.solvers.solution import Solution, Status, Step, record


class LocalLikelihood(NamedTuple):
    """A log-likelihood, its gradient, and a guess at the inverse of its curvature."""

    log_lik: float
    gradient: Array
    covariance: Covariance


Likelihood = Callable[[Array], LocalLikelihood]

_MEMORY, _MOST_CUTS = 50, 40
# Squared distances from the maximum, in standard errors, within which rounding errors may hide a
# gain in the likelihood, and may make up its gradient.
_NOISY_VALUE, _NOISY_GRADIENT = 1e-6, 1e-12


@serial_blas()
def maximise(
    likelihood: Likelihood,
    start: Array,
    *,
    fixed: Array | None = None,
    tol: float,
    max_iter: int = 500,
) -> tuple[Solution, LocalLikelihood]:
    """Climb until the squared distance to the maximum, in standard errors, is below `tol`.

    Parameters in the mask `fixed` keep their starting values.
    """
    parameters, here = start, likelihood(start)
    memory: deque[Pair] = deque(maxlen=_MEMORY)
    history: list[Step] = []
    status, last_decrement = Status.OUT_OF_ITERATIONS, np.inf
    for _ in range(max_iter):
        solve = partial(_constrained_step, here.covariance, fixed)
        step = apply_inverse(solve, memory, here.gradient, rescales=True)
        if memory and not np.vdot(step, here.gradient) > 0:  # rounding has spoilt the corrections
            memory.clear()
            step = solve(here.gradient)
        decrement = abs(float(np.vdot(step, here.gradient)))
        record(history, -here.log_lik, decrement / 2 / max(abs(here.log_lik), 1))
        # Once rounding errors make up the gradient, it stops shrinking.
        if decrement <= tol or last_decrement <= decrement < _NOISY_GRADIENT:
            parameters, status = parameters + step, Status.CONVERGED
            break
        # Firth's likelihood is not concave, as `search_line` assumes, so steps are only shortened.
        noise = const.LEAST_GAP * abs(here.log_lik)
        if decrement < _NOISY_VALUE:
            noise = max(noise, _NOISY_VALUE)
        for _ in range(_MOST_CUTS):
            there, promise = likelihood(parameters + step), abs(np.vdot(step, here.gradient))
            if there.log_lik - here.log_lik >= const.SUFFICIENT_DECREASE * promise - noise:
                break
            step = step / 3
        else:
            status = Status.STALLED
            break
        if not remember(memory, step, here.gradient - there.gradient):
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


def _constrained_step(covariance: Covariance, fixed: Array | None, gradient: Array) -> Array:
    """Apply the inverse curvature among the parameters that are not fixed."""
    if fixed is None:
        return covariance.times(gradient)
    step = covariance.times(np.where(fixed, 0, gradient))
    return step - cheapest_shift(covariance, fixed, step[fixed])
