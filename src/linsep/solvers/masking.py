"""A second test of convergence, which huge values cannot mislead.

A row with a huge value has most of its column's curvature for as long as it has any loss. Newton's
steps, and the decrement with them, are then tiny, although that curvature is about to vanish: the
row masks what the others have to gain. The gradient still shows it. At the minimum, a column's
terms cancel, so its gradient is small beside the sum of their sizes.
"""

from itertools import pairwise
from typing import Any

import numpy as np

from linsep.base.arrays import Array, concatenate_each
from linsep.designs import Categorical, Dense, Design, Sparse, parts_of
from linsep.designs.sparse import wrap
from linsep.objective.families import Family
from linsep.objective.objective import Local
from linsep.objective.penalties import Penalty
from linsep.solvers import constants as const
from linsep.solvers.solution import Solution, Status, Step
from linsep.sources.source import Block, Source


class MaskingCheck:
    """`sample` is a weighted sample of the source that is quicker to read."""

    def __init__(self, source: Source, family: Family, sample: Source | None = None) -> None:
        self._source, self._family, self._sample = source, family, sample or source
        self.has_failed = False

    def reviewed(self, gap: float, here: Local, penalty: Penalty, tol: float) -> float:
        """Return a solver's estimate of its gap, or a larger one if that would end the fit."""
        return gap if gap > tol else max(gap, self._hidden_gap(here, penalty, tol))

    def stopped(
        self, status: Status, here: Local, penalty: Penalty, history: list[Step]
    ) -> Solution:
        """End short of the goal. The last gap may yet be judged enough, so review it."""
        gap = history[-1].gap
        last = history[-1]._replace(gap=self.reviewed(gap, here, penalty, gap))
        return Solution(here.parameters, status, [*history[:-1], last])

    def _hidden_gap(self, here: Local, penalty: Penalty, tol: float) -> float:
        """Return the objective's share that one coefficient could gain, if above `tol`, or 0."""
        allowed = max(tol, const.LEAST_GAP) * here.value
        excess, l2 = here.gradient[1:], penalty.ridge.diagonal[:, np.newaxis]
        if not penalty.is_smooth:
            excess = penalty.separable.violation(excess, here.parameters[1:])
        # Most columns have too small a gradient to gain that much against their penalty alone.
        is_open = np.square(excess) > 2 * allowed * l2
        if not is_open.any():
            return 0.0
        columns = np.flatnonzero(is_open.any(axis=1))
        l1, l2 = penalty.separable.l1[columns, np.newaxis], l2[columns]
        excess, arguments = excess[columns], (self._family, here.parameters, columns)
        stride = self._sample.n_rows // const.SCREENING_ROWS | 1
        if stride > 1 and not self.has_failed:  # a subsample clears most fits, and spares a pass
            size, mass = self._sample.sum_over(_sizes, *arguments, stride)
            curvature = robust_curvature(size, mass, l1)
            # A column that the subsample has missed is taken to be as flat as any that it has not.
            curvature[mass == 0] = curvature.min() if mass.any() else 0.0
            if largest_gain(excess, curvature + l2) <= const.SCREENING_SLACK * allowed:
                return 0.0
        size, mass = self._source.sum_over(_sizes, *arguments, 1)
        gain = largest_gain(excess, robust_curvature(size, mass, l1) + l2)
        self.has_failed |= gain > allowed
        return gain / here.value if gain > allowed else 0.0


def is_fading(history: list[Step], tol: float) -> bool:
    """Whether exact Newton steps shrink the gap by just a factor of e, as some rows' loss fades.

    Those rows may mask a combination of columns. A penalty ends the fading, so a strict fit waits.
    """
    if len(history) < 3 or tol > const.DEFAULT_TOL or history[-1].gap < const.FADED_GAP:
        return False
    return all(b.gap > const.FADING_RATE * a.gap for a, b in pairwise(history[-3:]))


def robust_curvature(size: Array, mass: Array, l1: Array) -> Array:
    """Return the curvature that a column would have if all its values had their mean size.

    `size` is Σ |slope x|, and `mass` is Σ |slope| over the rows where x is not 0.
    """
    return np.divide(np.square(size + l1), mass, out=np.full(size.shape, np.inf), where=mass > 0)


def largest_gain(violation: Array, curvature: Array) -> float:
    return float((np.square(violation) / np.maximum(curvature, const.TINY)).max(initial=0)) / 2


def _sizes(
    block: Block, family: Family, parameters: Array, columns: Array, stride: int
) -> tuple[Array, Array]:
    some = block if stride == 1 or family.couples_rows else block.take(slice(0, None, stride))
    slopes = np.abs(family.row_terms(some, parameters)[1].slope)
    slopes *= (some.weights * (block.n_rows / max(some.n_rows, 1)))[:, np.newaxis]
    are_few = 4 * len(columns) < some.design.shape[1]
    parts = parts_of(some.design.take_columns(columns) if are_few else some.design)
    sizes, masses = concatenate_each(_part_sizes(part, slopes) for part in parts)
    return (sizes, masses) if are_few else (sizes[columns], masses[columns])


def _part_sizes(part: Design, slopes: Array) -> Any:
    if isinstance(part, Categorical):
        return (part.rmatvec(slopes),) * 2
    if isinstance(part, Dense):
        sums = np.zeros((2, part.shape[1], slopes.shape[1]))
        for rows, chunk in part.chunks():
            sums[0] += np.abs(chunk).T @ slopes[rows]
            sums[1] += (chunk != 0).T @ slopes[rows]
        return sums
    matrix = part.to_sparse()
    return [
        Sparse(wrap("csr", values, matrix.indices, matrix.indptr, matrix.shape)).rmatvec(slopes)
        for values in (np.abs(matrix.data), (matrix.data != 0).astype(float))
    ]
