"""What a solver returns."""

import math
from dataclasses import dataclass, field, replace
from enum import Enum
from typing import NamedTuple

from linsep.base.arrays import Array
from linsep.base.progress import report_progress
from linsep.solvers import constants as const


class Status(Enum):
    CONVERGED = "converged"
    OUT_OF_ITERATIONS = "out of iterations"
    STALLED = "stalled"  # no step lowers the objective, though the tolerance is not met


class Step(NamedTuple):
    """One iteration: the summed loss plus the penalty, and its relative distance from the minimum.

    The distance is estimated from the Newton decrement or the duality gap.
    """

    iteration: int
    objective: float
    gap: float


@dataclass(frozen=True)
class Solution:
    parameters: Array
    status: Status
    history: list[Step] = field(default_factory=list)
    solvers: tuple[str, ...] = ()  # those that took part, in order

    def by(self, solver: str) -> "Solution":
        """Name the solver that began this solution."""
        is_named = self.solvers[:1] == (solver,)
        return self if is_named else replace(self, solvers=(solver, *self.solvers))

    def after(self, begun: "Solution") -> "Solution":
        """Put the iterations of a solver that handed over before this one's."""
        done = len(begun.history)
        later = [step._replace(iteration=done + step.iteration) for step in self.history]
        return replace(self, history=begun.history + later, solvers=begun.solvers + self.solvers)


class Stagnation:
    """Notices when rounding errors are all that moves a solver."""

    def __init__(self) -> None:
        self._value = self._decrement = self._steepest = math.inf
        self._n_idle = 0

    def has_set_in(self, value: float, decrement: float, gradient: Array) -> bool:
        self._n_idle += 1
        if value < (1 - const.LEAST_GAP) * self._value or decrement < self._decrement / 2:
            self._value, self._decrement, self._n_idle = min(value, self._value), decrement, 0
            self._steepest = math.inf
        # Beside a value like 1e38, only the gradient is precise enough to show progress.
        elif (steepest := float(abs(gradient).max())) < self._steepest / 2:
            self._steepest, self._n_idle = steepest, 0
        return self._n_idle >= const.MOST_IDLE_ITERATIONS


def judged(solution: Solution, tol: float) -> Solution:
    """A solver that fell short of its own, stricter goal may have met the caller's tolerance."""
    if solution.status is not Status.CONVERGED and solution.history[-1].gap <= tol:
        return replace(solution, status=Status.CONVERGED)
    return solution


def record(history: list[Step], objective: float, gap: float) -> None:
    history.append(Step(len(history) + 1, float(objective), float(gap)))
    report_progress(f"iteration {len(history)}: objective {objective:.8g}, gap {gap:.1e}")
