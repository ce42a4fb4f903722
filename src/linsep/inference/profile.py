"""Intervals and tests from the shape of the likelihood, not just its curvature at the top."""

import numpy as np

from linsep.base.arrays import Array
from linsep.base.progress import listening, report_progress
from linsep.inference.distributions import interval_quantile
from linsep.linalg.roots import bracketed_newton
from linsep.model.estimates import Profile
from linsep.solvers.smooth.fisher_scoring import (
    Likelihood,
    LocalLikelihood,
    cheapest_shift,
    maximise,
)
from linsep.solvers.solution import Status


class Maximum:
    """A likelihood, the contrasts that maximise it, and its state there.

    Constrained fits of Firth's likelihood keep the penalty of the full model, as in R's `logistf`.
    """

    def __init__(self, likelihood: Likelihood, contrasts: Array) -> None:
        self.likelihood, self.contrasts, self.top = likelihood, contrasts, likelihood(contrasts)

    def profile(self, chosen: Array, level: float, with_tests: bool) -> Profile:
        """Profile each contrast in a mask."""
        quantile = interval_quantile(level)
        low, high, z = np.full((3, *chosen.shape), np.nan)
        for count, place in enumerate(np.flatnonzero(chosen), 1):
            report_progress(f"profiling coefficient {count} of {chosen.sum()}")
            fixed = (np.arange(chosen.size) == place).reshape(chosen.shape)
            low[fixed], high[fixed] = self._limit(fixed, -quantile), self._limit(fixed, quantile)
            if with_tests:
                z[fixed] = np.sign(self.contrasts[fixed]) * np.sqrt(self.likelihood_ratio(fixed))
        return Profile(level, low, high, z if with_tests else None)

    def likelihood_ratio(self, fixed: Array) -> float:
        """Return twice the log-likelihood that is lost by holding some contrasts at 0."""
        shift = cheapest_shift(self.top.covariance, fixed, -self.contrasts[fixed])
        starts = self.contrasts + shift, self.contrasts * ~fixed
        return self._refit(max(starts, key=lambda one: self.likelihood(one).log_lik), fixed)[0]

    def _limit(self, fixed: Array, quantile: float) -> float:
        """Find where the root of the deviance's rise reaches the quantile, by Newton's method.

        That root is nearly linear in the coefficient: exactly so if Wald's interval is right.
        """
        estimate, goal = self.contrasts[fixed][0], abs(quantile)
        std_error = np.sqrt(self.top.covariance.variances()[fixed][0]) * np.sign(quantile)
        tangent = cheapest_shift(self.top.covariance, fixed, np.array([std_error]))
        parameters, reached = self.contrasts, 0.0

        def step_at(distance: float) -> float:
            """Distances are in standard errors, and one step at most doubles them."""
            nonlocal parameters, reached, tangent
            increase, moved, local = self._refit(parameters + (distance - reached) * tangent, fixed)
            if np.isnan(increase):
                return np.nan
            if abs(distance - reached) > 0.01:
                tangent = (moved - parameters) / (distance - reached)
            parameters, reached, root = moved, distance, np.sqrt(increase)
            rise = -local.gradient[fixed][0] * std_error
            step = (goal - root) * root / rise if rise > 0 else np.copysign(distance, goal - root)
            return min(step, distance)

        distance, converged = bracketed_newton(step_at, goal, atol=1e-5)
        return float(estimate + distance * std_error) if converged else np.nan

    def _refit(self, start: Array, fixed: Array) -> tuple[float, Array, LocalLikelihood]:
        """Return the increase in deviance, the constrained maximum, and the state there."""
        with listening(lambda message: None):
            solution, local = maximise(self.likelihood, start, fixed=fixed, tol=1e-13)
        increase = 2 * (self.top.log_lik - local.log_lik)
        # Firth's likelihood may have a higher maximum elsewhere; that is no sign of "no effect".
        is_sound = solution.status is Status.CONVERGED and increase > -1e-3
        return max(increase, 0.0) if is_sound else np.nan, solution.parameters, local
