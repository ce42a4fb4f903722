"""A second opinion on convergence, which huge values cannot mislead.

A row with a huge value has most of its column's curvature for as long as it has any loss. Newton's
steps, and the decrement with them, are then tiny, although that curvature is about to vanish: the
row masks what the others have to gain. The gradient still shows it. At the minimum, a column's
terms cancel, so its gradient is small beside the sum of their sizes.
"""

from itertools import pairwise
from typing import Any

import numpy as np

from linsep.base.arrays import Array
from linsep.designs import Categorical, Dense, Design, Sparse, parts_of
from linsep.designs.sparse import wrap
from linsep.objective.families import Family
from linsep.objective.hessian import block_scores
from linsep.objective.objective import Local
from linsep.objective.penalty import Penalty
from linsep.solvers.solution import LEAST_GAP, Solution, Status, Step
from linsep.sources.source import Block, Source

# Most fits are cleared by this many rows, which spares a pass over all of them.
_GLIMPSED_ROWS = 256
# A glimpse is this rough. A huge value masks by a far larger factor.
_GLIMPSE_SLACK = 10.0
_FADING_RATE = 0.3  # a little below 1 / e
# Only a fit with a smaller goal than the first waits for fading rows, and only down to the second.
_STRICT, _FADED = 1e-8, 1e-20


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
        """Return the share of the objective that one coefficient could gain, if above `tol`, or 0.

        `here` includes the L2 penalty, and its value the L1 penalty too.
        """
        allowed = max(tol, LEAST_GAP) * here.value
        excess = violation(here.gradient[1:], here.parameters[1:], penalty.l1[:, np.newaxis])
        # Most columns have too small a gradient to gain that much against their penalty alone.
        is_open = np.square(excess) > 2 * allowed * penalty.l2[:, np.newaxis]
        if not is_open.any():
            return 0.0
        columns = np.flatnonzero(is_open.any(axis=1))
        l1, l2 = penalty.l1[columns, np.newaxis], penalty.l2[columns, np.newaxis]
        excess, arguments = excess[columns], (self._family, here.parameters, columns)
        stride = self._sample.n_rows // _GLIMPSED_ROWS | 1
        if stride > 1 and not self.has_failed:
            size, mass = self._sample.sum_over(_sizes, *arguments, stride)
            curvature = robust_curvature(size, mass, l1)
            # A column that the glimpse has missed is taken to be as flat as any that it has not.
            curvature[mass == 0] = curvature.min() if mass.any() else 0.0
            if largest_gain(excess, curvature + l2) <= _GLIMPSE_SLACK * allowed:
                return 0.0
        size, mass = self._source.sum_over(_sizes, *arguments, 1)
        gain = largest_gain(excess, robust_curvature(size, mass, l1) + l2)
        self.has_failed |= gain > allowed
        return gain / here.value if gain > allowed else 0.0


def is_fading(history: list[Step], tol: float) -> bool:
    """Whether exact Newton steps shrink the gap by just a factor of e, as some rows' loss fades.

    Those rows may mask a combination of columns. A penalty ends the fading, so a strict fit waits.
    """
    if len(history) < 3 or tol > _STRICT or history[-1].gap < _FADED:
        return False
    return all(b.gap > _FADING_RATE * a.gap for a, b in pairwise(history[-3:]))


def violation(gradient: Array, coef: Array, l1: Array) -> Array:
    """Return how far each coefficient is from its optimality condition."""
    if not l1.any():
        return gradient
    at_zero = np.maximum(np.abs(gradient) - l1, 0)
    return np.where(coef == 0, at_zero, gradient + l1 * np.sign(coef))


def robust_curvature(size: Array, mass: Array, l1: Array) -> Array:
    """Return the curvature that a column would have if all its values had their mean size.

    `size` is Σ |slope x|, and `mass` is Σ |slope| over the rows where x is not 0.
    """
    return np.divide(np.square(size + l1), mass, out=np.full(size.shape, np.inf), where=mass > 0)


def largest_gain(violation: Array, curvature: Array) -> float:
    return float((np.square(violation) / np.maximum(curvature, 1e-300)).max(initial=0)) / 2


def _sizes(
    block: Block, family: Family, parameters: Array, columns: Array, stride: int
) -> tuple[Array, Array]:
    some = block if stride == 1 else block.take(slice(0, None, stride))
    slopes = np.abs(family.terms(block_scores(some, parameters), some.label).slope)
    slopes *= (some.weights * (block.n_rows / max(some.n_rows, 1)))[:, np.newaxis]
    are_few = 4 * len(columns) < some.design.shape[1]
    parts = parts_of(some.design.take_columns(columns) if are_few else some.design)
    sizes, masses = map(np.concatenate, zip(*(_part_sizes(p, slopes) for p in parts), strict=True))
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
