"""A second opinion on convergence, which huge values cannot mislead.

A row with a huge value has most of its column's curvature for as long as it has any loss. Newton's
steps, and the decrement with them, are then tiny, although that curvature is about to vanish: the
row masks what the others have to gain. The gradient still shows it. At the minimum, a column's
terms cancel, so its gradient is small beside the sum of their sizes.
"""

from typing import Any

import numpy as np

from linsep.data.designs import Array, Categorical, Dense, Design, Sparse, parts_of
from linsep.data.designs.sparse import wrap
from linsep.data.sources import Block, Source
from linsep.objective.hessian import block_scores
from linsep.objective.losses import Loss
from linsep.objective.objective import Local
from linsep.objective.penalty import Penalty
from linsep.solvers.solution import LEAST_GAP, Solution, Status, Step

# Most fits are cleared by this many rows, which spares a pass over all of them.
_GLIMPSED_ROWS = 256


class MaskingCheck:
    """`sample` is a weighted sample of the source that is quicker to read."""

    def __init__(self, source: Source, loss: Loss, sample: Source | None = None) -> None:
        self._source, self._loss, self._sample = source, loss, sample or source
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
        l1, l2 = penalty.l1[:, np.newaxis], penalty.l2[:, np.newaxis]
        excess = violation(here.gradient[1:], here.parameters[1:], l1)
        if (np.square(excess) <= 2 * allowed * l2).all():  # the penalty's curvature suffices
            return 0.0
        stride = self._sample.n_rows // _GLIMPSED_ROWS | 1
        if stride > 1 and not self.has_failed:
            sums = self._sample.sum_over(_sizes, self._loss, here.parameters, stride)
            curvature = robust_curvature(*sums, l1)
            # A column that the glimpse has missed is taken to be as flat as any that it has not.
            is_seen = sums[1] > 0
            curvature[~is_seen] = curvature[is_seen].min() if is_seen.any() else 0.0
            if (np.square(excess) <= 2 * allowed * (curvature + l2)).all():
                return 0.0
        sums = self._source.sum_over(_sizes, self._loss, here.parameters, 1)
        gain = largest_gain(excess, robust_curvature(*sums, l1) + l2)
        self.has_failed |= gain > allowed
        return gain / here.value if gain > allowed else 0.0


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


def _sizes(block: Block, loss: Loss, parameters: Array, stride: int) -> tuple[Array, Array]:
    some = block if stride == 1 else block.take(slice(0, None, stride))
    slopes = np.abs(loss.terms(block_scores(some, parameters), some.label).slope)
    slopes *= (some.weights * (block.n_rows / max(some.n_rows, 1)))[:, np.newaxis]
    sizes, masses = zip(*(_part_sizes(part, slopes) for part in parts_of(some.design)), strict=True)
    return np.concatenate(sizes), np.concatenate(masses)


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
