"""What a solver returns."""

from dataclasses import dataclass, field, replace
from enum import Enum
from typing import NamedTuple

from linsep.base.progress import report_progress
from linsep.data.designs import Array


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

    def after(self, earlier: list[Step]) -> "Solution":
        """Put the iterations of a solver that handed over before this one's."""
        later = [step._replace(iteration=len(earlier) + step.iteration) for step in self.history]
        return replace(self, history=earlier + later)


def record(history: list[Step], objective: float, gap: float) -> None:
    history.append(Step(len(history) + 1, float(objective), float(gap)))
    report_progress(f"iteration {len(history)}: objective {objective:.8g}, gap {gap:.1e}")
