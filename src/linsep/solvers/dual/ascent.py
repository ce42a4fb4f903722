"""Dual coordinate ascent for two classes and a ridge on many columns (Yu, Huang and Lin, 2011).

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
from linsep.designs.row_kernels import add_row, row_dot_ahead, row_square
from linsep.model.links import LOGIT
from linsep.objective.hessian import block_scores
from linsep.objective.objective import Objective
from linsep.solvers import constants as const
from linsep.solvers.dual.columns import DualColumns
from linsep.solvers.dual.halves import Halves
from linsep.solvers.solution import Solution, Status, Step, record
from linsep.sources.source import Block


def dual_ascent(objective: Objective, *, tol: float, max_iter: int, seed: int) -> Solution:
    block = objective.source.whole("Dual coordinate ascent")
    columns = DualColumns(block, objective.penalty.ridge.diagonal, objective.fit_intercept)
    rows, l2 = columns.design.for_kernels(), columns.l2
    anchored, proximal = columns.anchored, columns.proximal
    dual = np.eye(2)[block.label]
    offset = np.zeros(block.n_rows)
    if block.offset is not None:
        offset += block.offset.ravel()
    weight, counted = block.weights / l2, np.flatnonzero(block.weights)
    squared_norms = np.full(block.n_rows, -1.0)  # measured on the first visit
    row_gaps, negligible = np.zeros(block.n_rows), 0.0
    parameters = np.zeros((columns.design.shape[1] + 1, 1))
    parameters[0] = objective.neutral()[0]
    anchor = parameters[anchored]
    label = read_only(np.ascontiguousarray(block.label, np.intp))
    state = weight, offset, squared_norms, columns.bias, dual, row_gaps

    def visit(order: Array, own: Array, n_copies: float) -> float:
        return _visit(rows, label, order, *state, own[:, 0], n_copies, negligible)

    halves = Halves(parameters, columns.design.n_values, objective.source.n_threads)
    rng = np.random.default_rng(seed)
    history: list[Step] = []
    status = Status.OUT_OF_ITERATIONS
    for _ in range(max_iter):
        loss, gap = halves.sum_over(visit, rng.permutation(counted)), float(row_gaps.sum())
        if not np.isfinite(loss + gap):
            raise NotFiniteError
        typical = max(gap, 0.0) / len(counted)
        negligible = const.DUAL_NEGLIGIBLE * typical
        visit(revisits(row_gaps, typical), parameters, 1.0)
        drift, anchor = parameters[anchored] - anchor, parameters[anchored]
        ridge = (_square(parameters[1:]) - _square(anchor[1:], proximal[1:])) / 2
        # The extra penalty on the shared columns has not yet vanished, and adds to the gap.
        remainder = columns.remaining_gap(drift)
        # The gap summed on the way lags the truth by about an epoch.
        value, gap = l2 * (loss + ridge), (gap + remainder) / (loss + ridge)
        rate = min(gap / history[-1].gap, 1) if history else 1.0
        if gap * rate <= tol:
            trial = columns.to_given(parameters)
            loss, gap = objective.source.sum_over(_loss_and_gap, trial, dual)
            value = loss + l2 * ridge
            gap = (gap + l2 * remainder) / value
        record(history, value, max(gap, 1e-300))
        if gap <= tol:
            status = Status.CONVERGED
            break
        if _is_too_slow(history, tol):
            status = Status.STALLED
            break
        parameters[anchored] += proximal * drift
    parameters[anchored] = anchor
    return Solution(columns.to_given(parameters), status, history)


def revisits(row_gaps: Array, typical: float) -> Array:
    """List rows to visit again. Near copies undo each other, and soon hold most of the gap."""
    return np.tile(np.flatnonzero(row_gaps > const.DUAL_OUTLYING * typical), const.DUAL_REVISITS)


def _is_too_slow(history: list[Step], tol: float) -> bool:
    """Whether, at the rate of the last three epochs, too many are left."""
    if len(history) <= const.DUAL_FIRST_EPOCHS:
        return False
    rate = (history[-1].gap / history[-4].gap) ** (1 / 3)
    return history[-1].gap * rate**const.DUAL_MOST_EPOCHS > tol


def _square(values: Array, weight: Array | None = None) -> float:
    return float(np.vdot(values, values if weight is None else weight * values))


def _loss_and_gap(block: Block, parameters: Array, dual: Array) -> tuple[Any, Any]:
    log_proba = LOGIT.log_proba(block_scores(block, parameters))
    own = dual[block.start : block.start + block.n_rows]
    divergence = (own * (np.log(np.maximum(own, 1e-300)) - log_proba)).sum(axis=1)
    losses = -log_proba[np.arange(block.n_rows), block.label]
    return block.weights @ losses, block.weights @ divergence


@register_jitable(forceinline=True, **OPTIONS)
def _step_length(dual: Array, change: Array, log_proba: Array, quadratic: float) -> float:
    """Maximise entropy(dual + s change) + s change·log_proba - quadratic s² / 2 over s in [0, 1].

    Newton's method starts from 1, where the logarithms cancel, and keeps within a bracket.
    """
    curvature = 1e-300
    for k in range(len(dual)):
        curvature += change[k] ** 2 / max(dual[k] + change[k], 1e-300)
    length, low, high = min(1 / (1 + quadratic / curvature), const.DUAL_LONGEST_START), 0.0, 1.0
    for _ in range(const.DUAL_NEWTON_STEPS):
        slope, curvature = -quadratic * length, quadratic + 1e-300
        for k in range(len(dual)):
            new = max(dual[k] + length * change[k], 1e-300)
            curvature += change[k] ** 2 / new
            slope += change[k] * (log_proba[k] - np.log(new))
        low, high = (length, high) if slope > 0 else (low, length)
        step = slope / curvature
        if not low <= length + step <= high:
            step = (low + high) / 2 - length
        length += step
        if not abs(step) > const.DUAL_STEP_TOL * length:
            break
    return length


@kernel
def _visit(
    rows: Any,
    label: Array,
    order: Array,
    weight: Array,
    offset: Array,
    squared_norms: Array,
    bias: float,
    dual: Array,
    row_gaps: Array,
    parameters: Array,
    n_copies: float,
    negligible: float,
) -> float:
    """Note each row's gap, and step unless it is `negligible`. Return the loss met on the way.

    Both are divided by l2. For `n_copies`, see `Halves`.
    """
    coef = parameters[1:]
    log_proba, change = np.zeros(2), np.zeros(2)
    total_loss = 0.0
    for position, i in enumerate(order):
        following = order[min(position + 1, len(order) - 1)]
        prefetch(dual, 2 * following)
        prefetch(row_gaps, following)
        score = parameters[0] + offset[i] + row_dot_ahead(rows, i, coef, following)
        odds, likelier = np.exp(-abs(score)), int(score > 0)
        rare, normaliser = odds / (1 + odds), np.log(1 + odds)
        log_proba[likelier], log_proba[1 - likelier] = -normaliser, -normaliser - abs(score)
        shift, variance = rare - dual[i, 1 - likelier], rare * (1 - rare)
        change[likelier], change[1 - likelier] = -shift, shift
        total_loss -= weight[i] * log_proba[label[i]]

        # Near the prediction, the entropy is as good as quadratic, which spares the logarithms.
        is_near = abs(shift) < const.DUAL_NEAR * rare
        divergence = shift * shift / (2 * variance) if is_near else 0.0
        for k in range(0 if is_near else 2):
            if dual[i, k] > 0:
                divergence += dual[i, k] * (np.log(dual[i, k]) - log_proba[k])
        row_gaps[i] = weight[i] * divergence
        if 0 < row_gaps[i] < negligible:
            continue

        if squared_norms[i] < 0:
            squared_norms[i] = row_square(rows, i)
        stiffness = weight[i] * (squared_norms[i] + bias)
        if is_near:
            length = 1 / (1 + stiffness * variance)
        else:
            length = _step_length(dual[i], change, log_proba, stiffness * shift * shift)
        for k in range(2):
            dual[i, k] = max(dual[i, k] + length * change[k], 0.0)
        step = -n_copies * length * weight[i] * change[1]
        parameters[0] += bias * step
        add_row(rows, i, step, coef)
    return total_loss
