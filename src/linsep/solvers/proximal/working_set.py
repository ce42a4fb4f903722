"""Which coefficients are worth moving.

A coefficient may stay at 0 as long as its gradient is no larger than its L1 penalty. Those that
are not 0, or that come close to breaking this condition, make up the working set.
"""

from typing import NamedTuple

import numpy as np

from linsep.base.arrays import Array
from linsep.objective.penalties import Separable
from linsep.solvers import constants as const


class WorkingSet(NamedTuple):
    """Coefficients by column and score, sorted by score, and whether no violator is left out."""

    columns: Array
    scores: Array
    is_complete: bool

    @property
    def cells(self) -> tuple[Array, Array]:
        """The index of these coefficients in an array of parameters."""
        return self.columns + 1, self.scores

    def starts(self, n_scores: int) -> Array:
        """Where each score's coefficients begin, and where the last one's end."""
        return np.searchsorted(self.scores, np.arange(n_scores + 1))


def choose_working_set(
    parameters: Array,
    gradient: Array,
    separable: Separable,
    room: int,
    previous: WorkingSet | None = None,
) -> WorkingSet:
    """Take the coefficients in use and the worst violators: up to twice as many, or `room`."""
    coef, l1 = parameters[1:].T, separable.l1
    steepness = separable.entry_gradient(gradient[1:]).T
    scores, columns = np.divmod(
        np.flatnonzero((steepness > const.NEAR_MISS * l1) | (coef != 0)), len(l1)
    )
    is_kept = (coef[scores, columns] != 0) | (l1[columns] == 0)
    size = max(2 * int(is_kept.sum()), room, const.LEAST_ROOM)
    if previous and not previous.is_complete:  # the worst violators may all repeat each other
        size = max(size, min(len(previous.columns) * 3 // 2, 2 * size))
    if len(columns) <= size:
        return WorkingSet(columns, scores, True)
    excess = np.full(len(columns), np.inf)
    np.divide(steepness[scores, columns], l1[columns], out=excess, where=~is_kept)
    order = np.argpartition(-excess, size)
    chosen = np.sort(order[:size])
    return WorkingSet(columns[chosen], scores[chosen], bool(excess[order[size]] <= 1))


def is_optimal_outside(working: WorkingSet, gradient: Array, separable: Separable) -> bool:
    """Say whether every coefficient outside the working set may stay at 0."""
    violates = separable.entry_gradient(gradient[1:]) > separable.l1[:, np.newaxis]
    violates[working.columns, working.scores] = False
    return not violates.any()
