"""What a caller asks of a solver, and the one rule for accuracy."""

import math
from dataclasses import dataclass, replace

from linsep.objective.objective import Objective
from linsep.solvers import constants as const
from linsep.solvers.solution import Solution
from linsep.sources.source import Source


@dataclass(frozen=True)
class Options:
    """A fit has converged once its relative gap is at most `tol`. Solvers aim at `goal`."""

    tol: float = const.DEFAULT_TOL
    max_iter: int = const.MAX_ITER
    seed: int = 0
    subsample: Source | None = None  # from `draw_subsample`
    is_path: bool = False  # many values of C will follow
    goal: float = math.nan  # set by `with_goal`
    certified_tol: float = 0.0  # takes the place of `tol`, for a solver that proves its gap

    def with_goal(self, objective: Objective) -> "Options":
        """Aim at `tol`, or at `tol ** 2.5` if it is strict and the data not large.

        Coefficients have half the objective's digits. Those that people read, because they are few
        or come with standard errors, are refined on larger data than the others.
        """
        if not math.isnan(self.goal):
            return self
        source, (size, n_scores) = objective.source, objective.shape
        is_read = size * n_scores <= const.FEW_PARAMETERS or not objective.penalty.strength
        limit = const.REFINED_VALUES_IF_READ if is_read else const.REFINED_VALUES
        is_refined = self.tol <= const.DEFAULT_TOL and source.totals.n_values * n_scores <= limit
        return self.aiming_at(self.tol**2.5 if is_refined else self.tol)

    def aiming_at(self, goal: float) -> "Options":
        return replace(self, goal=max(goal, const.LEAST_GOAL))

    @property
    def goal_before_newton_step(self) -> float:
        """The gap from which a last step with the Hessian all but reaches the goal."""
        return max(self.goal, min(self.tol, self.goal**0.6))

    def after(self, begun: Solution) -> "Options":
        """Leave a second solver the iterations that the first has not used."""
        return replace(self, max_iter=self.max_iter - len(begun.history))
