"""Dual coordinate ascent for L2-penalised fits with many columns (Yu, Huang and Lin, 2011).

Each row n holds a distribution q_n over the classes, and w = Σ_n weight_n (t_n - q_n) x_n / l2.
At the optimum, q_n is the model's own prediction. Visiting a row moves q_n towards that
prediction as far as raises the dual, and Σ_n weight_n KL(q_n ‖ prediction) is the duality gap.
"""

from typing import Any

import numpy as np
from numba.extending import register_jitable

from linsep.base.arrays import Array
from linsep.base.compiled import OPTIONS, kernel, prefetch
from linsep.base.errors import NotFiniteError
from linsep.designs.design import read_only
from linsep.designs.row_kernels import (
    add_outer,
    add_row,
    prefetch_row,
    row_dot,
    row_dots,
    row_square,
)
from linsep.model.links import LOGIT
from linsep.objective.hessian import block_scores
from linsep.objective.objective import Objective
from linsep.solvers.dual.columns import DualColumns
from linsep.solvers.solution import Solution, Status, Step, record
from linsep.sources.source import Block

# Hand over to another solver if more epochs than this seem to be left.
_PATIENCE = 150


def dual_ascent(objective: Objective, *, tol: float, max_iter: int, seed: int) -> Solution:
    block = objective.source.whole("Dual coordinate ascent")
    columns = DualColumns(block, objective.penalty.l2, objective.fit_intercept)
    rows, l2, tied, hold = columns.design.for_kernels(), columns.l2, columns.tied, columns.hold
    n_classes, n_scores = objective.source.n_classes, objective.family.n_scores
    belief = np.eye(n_classes)[block.label]
    offset = np.zeros((block.n_rows, n_scores))
    if block.offset is not None:
        offset += block.offset.reshape(block.n_rows, -1)
    pull, counted = block.weights / l2, np.flatnonzero(block.weights)
    lengths = np.full(block.n_rows, -1.0)  # squared; measured on the first visit
    parameters = np.zeros((columns.design.shape[1] + 1, n_scores))
    parameters[0] = objective.neutral()[0]
    anchor = parameters[tied]
    label = read_only(np.ascontiguousarray(block.label, np.intp))
    rng = np.random.default_rng(seed)
    history: list[Step] = []
    status = Status.OUT_OF_ITERATIONS
    for _ in range(max_iter):
        state = pull, offset, lengths, columns.bias, belief, parameters
        loss, gap = _epoch(rows, label, rng.permutation(counted), *state)
        if not np.isfinite(loss + gap):
            raise NotFiniteError
        drift, anchor = parameters[tied] - anchor, parameters[tied]
        ridge = (_square(parameters[1:]) - _square(anchor[1:], hold[1:])) / 2
        from_intercept = _square(drift[0]) / columns.bias if columns.bias else 0.0
        # The shared axes add to the duality gap. The intercept has no penalty to bound its part.
        unsettled = _square(hold[1:] * drift[1:], 0.5 / columns.kept) + 10 * from_intercept
        # The gap summed on the way lags the truth by about an epoch.
        value, gap = l2 * (loss + ridge), (gap + unsettled) / (loss + ridge)
        rate = min(gap / history[-1].gap, 1) if history else 1.0
        if gap * rate <= tol:
            trial = columns.to_given(parameters)
            loss, gap = objective.source.sum_over(_loss_and_gap, trial, belief)
            value = loss + l2 * ridge
            gap = (gap + l2 * unsettled) / value
        record(history, value, max(gap, 1e-300))
        if gap <= tol:
            status = Status.CONVERGED
            break
        if len(history) > 5 and gap * (gap / history[-4].gap) ** (_PATIENCE / 3) > tol:
            status = Status.STALLED
            break
        parameters[tied] += hold * drift
    parameters[tied] = anchor
    return Solution(columns.to_given(parameters), status, history)


def _square(values: Array, weight: Array | None = None) -> float:
    return float(np.vdot(values, values if weight is None else weight * values))


def _loss_and_gap(block: Block, parameters: Array, belief: Array) -> tuple[Any, Any]:
    log_proba = LOGIT.log_proba(block_scores(block, parameters))
    own = belief[block.start : block.start + block.n_rows]
    divergence = (own * (np.log(np.maximum(own, 1e-300)) - log_proba)).sum(axis=1)
    losses = -log_proba[np.arange(block.n_rows), block.label]
    return block.weights @ losses, block.weights @ divergence


@register_jitable(forceinline=True, **OPTIONS)
def _best_share(belief: Array, change: Array, log_proba: Array, stiffness: float) -> float:
    """Maximise entropy(belief + s change) + s change·log_proba - stiffness s² / 2 over s in [0, 1].

    Newton's method starts from 1, where the logarithms cancel, and keeps within a bracket.
    """
    bend, is_near = 1e-300, True
    for k in range(len(belief)):
        proba = max(belief[k] + change[k], 1e-300)
        bend += change[k] ** 2 / proba
        is_near &= abs(change[k]) < 0.2 * proba
    share, low, high = 1 / (1 + stiffness / bend), 0.0, 1.0
    if is_near:
        return share
    share = min(share, 0.99)
    for _ in range(30):
        slope, bend = -stiffness * share, stiffness + 1e-300
        for k in range(len(belief)):
            moved = max(belief[k] + share * change[k], 1e-300)
            bend += change[k] ** 2 / moved
            slope += change[k] * (log_proba[k] - np.log(moved))
        low, high = (share, high) if slope > 0 else (low, share)
        step = slope / bend
        if not low <= share + step <= high:
            step = (low + high) / 2 - share
        share += step
        if not abs(step) > 0.1 * share:
            break
    return share


@kernel
def _epoch(
    rows: Any,
    label: Array,
    order: Array,
    pull: Array,
    offset: Array,
    lengths: Array,
    bias: float,
    belief: Array,
    parameters: Array,
) -> tuple[float, float]:
    """Visit each row. Return the loss and the gap met on the way, both divided by l2."""
    n_classes, n_scores = belief.shape[1], parameters.shape[1]
    coef, flat_coef = parameters[1:], parameters[1:].ravel()
    # Of two classes, the first keeps the score 0.
    first = n_classes - n_scores
    score, change = np.zeros(n_classes), np.zeros(n_classes)
    total_loss = total_gap = 0.0
    for position, i in enumerate(order):
        if lengths[i] < 0:
            lengths[i] = row_square(rows, i)
        score[0] = 0.0
        for k in range(n_scores):
            score[first + k] = parameters[0, k] + offset[i, k]
        if n_scores == 1:
            score[1] += row_dot(rows, i, flat_coef)
        else:
            row_dots(rows, i, coef, score)
        following = order[min(position + 1, len(order) - 1)]
        prefetch_row(rows, following)
        prefetch(belief, following * n_classes)

        top, total = -np.inf, 0.0
        for k in range(n_classes):
            top = max(top, score[k])
        for k in range(n_classes):
            change[k] = np.exp(score[k] - top)
            total += change[k]
        normaliser, distance, divergence = top + np.log(total), 0.0, 0.0
        for k in range(n_classes):
            score[k] -= normaliser
            change[k] = change[k] / total - belief[i, k]
            distance += change[k] ** 2 if k >= first else 0.0
            if belief[i, k] > 0:
                divergence += belief[i, k] * (np.log(belief[i, k]) - score[k])
        total_loss -= pull[i] * score[label[i]]
        total_gap += pull[i] * divergence

        stiffness = pull[i] * (lengths[i] + bias) * distance
        share = _best_share(belief[i], change, score, stiffness)
        for k in range(n_classes):
            belief[i, k] = max(belief[i, k] + share * change[k], 0.0)
            change[k] *= -share * pull[i]
        for k in range(n_scores):
            parameters[0, k] += bias * change[first + k]
        if n_scores == 1:
            add_row(rows, i, change[1], flat_coef)
        else:
            add_outer(rows, i, change, coef)
    return total_loss, total_gap
