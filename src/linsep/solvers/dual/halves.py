"""Two threads for coordinate ascent, with results that repeat exactly.

Each thread visits its own rows, and adds every step twice to its own copy of the parameters, as if
the other were stepping alike. The mean of the two copies then holds each step once. This is CoCoA+
(Ma and others, 2015) with steps of full length, which still raise the dual for up to two copies.
"""

from collections.abc import Callable

import numpy as np

from linsep.base.arrays import Array
from linsep.base.compiled import kernel
from linsep.base.threads import parallel_map
from linsep.solvers import constants as const


class Halves:
    """Keeps `parameters` up to date. Too few values, or one thread, leave the rows unsplit."""

    def __init__(self, parameters: Array, n_values: int, n_threads: int) -> None:
        is_split = n_threads > 1 and n_values > const.MERGES * (len(parameters) + const.MERGE_COST)
        self._copies = [parameters, np.empty_like(parameters)] if is_split else [parameters]

    def sum_over(self, visit: Callable[[Array, Array, float], float], order: Array) -> float:
        """Add up `visit(some of the rows, a copy of the parameters, the number of copies)`."""
        if len(self._copies) == 1:
            return visit(order, self._copies[0], 1.0)
        first, second = self._copies
        second[:] = first
        total = 0.0
        for rows in np.array_split(order, const.MERGES):
            tasks = zip(np.array_split(rows, 2), self._copies, strict=True)
            total += sum(parallel_map(lambda task: visit(task[0], task[1], 2.0), tasks, 2))
            _average(first.ravel(), second.ravel())
        return total


@kernel
def _average(first: Array, second: Array) -> None:
    for j in range(len(first)):
        first[j] = second[j] = (first[j] + second[j]) / 2
