"""Fisher scoring with L-BFGS corrections, for likelihoods with some parameters held fixed."""

from collections import deque
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from linsep.base.arrays import Array
from linsep.base.blas import serial_blas
from linsep.model.covariance import Covariance
from linsep.solvers.smooth.quasi_newton import Pair, apply_inverse
from linsep.solvers.solution import LEAST_GAP, Solution, Status, Step, record


class LocalLikelihood(NamedTuple):
    """A log-likelihood, its gradient, and a guess at the inverse of its curvature."""

    log_lik: float
    gradient: Array
    covariance: Covariance


Likelihood = Callable[[Array], LocalLikelihood]


@serial_blas()
def maximise(
    likelihood: Likelihood,
    start: Array,
    *,
    fixed: Array | None = None,
    tol: float,
    max_iter: int = 500,
) -> tuple[Solution, LocalLikelihood]:
    """Climb until the squared distance to the top, in standard errors, is below `tol`.

    Parameters in the mask `fixed` keep their starting values.
    """
    parameters, here = start, likelihood(start)
    memory: deque[Pair] = deque(maxlen=50)
    history: list[Step] = []
    status, last_decrement = Status.OUT_OF_ITERATIONS, np.inf
    for _ in range(max_iter):
        step = apply_inverse(_Constrained(here.covariance, fixed), memory, here.gradient)
        if memory and not np.vdot(step, here.gradient) > 0:  # rounding has spoilt the corrections
            memory.clear()
            step = _Constrained(here.covariance, fixed).solve(here.gradient)
        decrement = abs(float(np.vdot(step, here.gradient)))
        record(history, -here.log_lik, decrement / 2 / max(abs(here.log_lik), 1))
        # Once rounding errors make up the gradient, it stops shrinking.
        if decrement <= tol or last_decrement <= decrement < 1e-12:
            parameters, status = parameters + step, Status.CONVERGED
            break
        noise = max(1e-6 if decrement < 1e-6 else 0.0, LEAST_GAP * abs(here.log_lik))
        for _ in range(40):
            there = likelihood(parameters + step)
            if there.log_lik - here.log_lik >= 1e-4 * abs(np.vdot(step, here.gradient)) - noise:
                break
            step = step / 3
        else:
            status = Status.STALLED
            break
        change = here.gradient - there.gradient
        if (product := float(np.vdot(step, change))) > 0:
            memory.append((step, change, product))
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


class _Constrained(NamedTuple):
    """The inverse curvature among the parameters that are not fixed."""

    covariance: Covariance
    fixed: Array | None

    def solve(self, gradient: Array) -> Array:
        if self.fixed is None:
            return self.covariance.times(gradient)
        step = self.covariance.times(gradient * ~self.fixed)
        return step - cheapest_shift(self.covariance, self.fixed, step[self.fixed])
