"""The compiled loop of the online learners: score a row, and step against the loss's slope.

Coefficients are one flat array. For dense rows each score's are together, and for sparse rows
each column's, so that a row touches as little memory as it can.
"""

from typing import Any, NamedTuple

import numpy as np

from linsep.base.arrays import Array
from linsep.base.compiled import kernel, prefetch
from linsep.designs.row_kernels import (
    DenseRows,
    SparseRows,
    add_row,
    per_layout,
    prefetch_row,
    row_dot,
    row_square,
)
from linsep.objective.row_losses import inlined, row_slopes
from linsep.solvers.constants import LEAST_SHRINK, STEPS_AT_ONE_RATE


class Examples(NamedTuple):
    rows: Any
    label: Array
    weight: Array  # this and the offset have no rows if none was given
    offset: Array


class State(NamedTuple):
    """What the loop reads and changes. An array that is not needed is empty."""

    coef: Array
    intercept: Array
    mean_coef: Array
    mean_intercept: Array
    gain: Array  # each column's multiple of the rate
    l2: Array  # per coefficient, times its gain
    l1: Array
    l1_paid: Array
    clock: Array  # the number of steps, and the sum of their rates


class StepSettings(NamedTuple):
    """Step t, counted from 0, has the rate `rate * (1 + t / delay) ** -power`."""

    loss: int  # the value of the family's `row_loss`
    batch_size: int
    rate: float
    delay: float
    power: float
    intercept_gain: float
    decay: float  # an L2 penalty that all coefficients share
    largest_move: float  # of a row's own score, per unit of slope; 0 for no limit
    lazy_steps: int  # between lazy updates
    average_from: float
    average_power: float
    pause_after_update: bool
    rows_ahead: int  # how early a row is fetched from memory


def _dense_scores(rows: DenseRows, i: int, coef: Array, scores: Array) -> None:
    """Five scores share each load of the row."""
    width, last = rows.values.shape[1], len(scores) - 1
    for k in range(0, len(scores), 5):
        k1, k2, k3, k4 = min(k + 1, last), min(k + 2, last), min(k + 3, last), min(k + 4, last)
        w0, w1, w2 = coef[k * width :], coef[k1 * width :], coef[k2 * width :]
        w3, w4 = coef[k3 * width :], coef[k4 * width :]
        s0 = s1 = s2 = s3 = s4 = 0.0
        for j in range(width):
            x = rows.values[i, j] - rows.centre[j]
            s0 += x * w0[j]
            s1 += x * w1[j]
            s2 += x * w2[j]
            s3 += x * w3[j]
            s4 += x * w4[j]
        scores[k], scores[k1], scores[k2], scores[k3], scores[k4] = s0, s1, s2, s3, s4


def _sparse_scores(rows: SparseRows, i: int, coef: Array, scores: Array) -> None:
    n_scores = len(scores)
    for k in range(n_scores):
        scores[k] = 0.0
    for entry in range(rows.starts[i], rows.starts[i + 1]):
        value, own = rows.values[entry], coef[np.int64(rows.columns[entry]) * n_scores :]
        for k in range(n_scores):
            scores[k] += value * own[k]


def _dense_move(rows: DenseRows, i: int, steps: Array, gain: Array, coef: Array) -> None:
    width = rows.values.shape[1]
    for k in range(len(steps)):
        step, own = steps[k], coef[k * width :]
        if step != 0 and len(gain) == 0:
            add_row(rows, i, step, own)
        elif step != 0:
            for j in range(width):
                own[j] += step * gain[j] * (rows.values[i, j] - rows.centre[j])


def _sparse_move(rows: SparseRows, i: int, steps: Array, gain: Array, coef: Array) -> None:
    n_scores, step = len(steps), steps[0]
    if n_scores == 1 and len(gain) == 0:
        add_row(rows, i, step, coef)
        return
    if n_scores == 1:
        for entry in range(rows.starts[i], rows.starts[i + 1]):
            coef[rows.columns[entry]] += step * gain[rows.columns[entry]] * rows.values[entry]
        return
    for entry in range(rows.starts[i], rows.starts[i + 1]):
        value = rows.values[entry] * (gain[rows.columns[entry]] if len(gain) else 1.0)
        own = coef[np.int64(rows.columns[entry]) * n_scores :]
        for k in range(n_scores):
            own[k] += steps[k] * value


def _dense_norm(rows: DenseRows, i: int, gain: Array) -> float:
    total = 0.0
    for j in range(rows.values.shape[1]):
        total += gain[j] * (rows.values[i, j] - rows.centre[j]) ** 2
    return total


def _sparse_norm(rows: SparseRows, i: int, gain: Array) -> float:
    entry, total = np.int64(rows.starts[i]), 0.0
    while entry < np.int64(rows.starts[i + 1]):  # a `for` would be compiled to slow gathers
        total += gain[rows.columns[entry]] * rows.values[entry] ** 2
        prefetch(rows.values, entry)
        entry += 1
    return total


row_scores = per_layout(_dense_scores, _sparse_scores)
move_along_row = per_layout(_dense_move, _sparse_move)
row_norm = per_layout(_dense_norm, _sparse_norm)


@inlined
def _is_zero(values: Array) -> bool:
    for value in values:  # noqa: SIM110  (Numba compiles no generator here)
        if value != 0:
            return False
    return True


@inlined
def lazy_update(
    state: State, plan: StepSettings, shrink: float, n_steps: int, rates: float
) -> None:
    """Apply the penalties and averaging of the last `n_steps` steps, whose rates sum to `rates`.

    They touch every coefficient, so putting them off keeps a step as cheap as its row is short.
    """
    coef, l2, l1, paid, mean = state.coef, state.l2, state.l1, state.l1_paid, state.mean_coef
    if shrink != 1:
        for j in range(len(coef)):
            coef[j] *= shrink
    for j in range(len(l2)):
        coef[j] /= 1 + rates * l2[j]
    # The cumulative L1 penalty of Tsuruoka, Tsujii and Ananiadou (2009): it holds zeros at zero.
    for j in range(len(l1)):
        before, due = coef[j], state.clock[1] * l1[j]
        if before > 0:
            coef[j] = max(before - (due + paid[j]), 0.0)
        elif before < 0:
            coef[j] = min(before + (due - paid[j]), 0.0)
        paid[j] += coef[j] - before
    if len(mean):
        age = max(state.clock[0] - plan.average_from, 1.0)
        share = 1 - (max(age - n_steps, 0.0) / age) ** (plan.average_power + 1)
        for j in range(len(mean)):
            mean[j] += share * (coef[j] - mean[j])
        for k in range(len(state.intercept)):
            state.mean_intercept[k] += share * (state.intercept[k] - state.mean_intercept[k])


@inlined
def visit_rows(
    examples: Examples, order: Array, state: State, plan: StepSettings, slopes: Array
) -> tuple[int, float, int]:
    """θ ← θ - η g for each batch of `order`, where g is the batch's mean gradient.

    Return how many rows were visited, their summed loss, and how many of them caused an update.
    """
    rows, label, weight, offset = examples
    coef, intercept, gain, clock = state.coef, state.intercept, state.gain, state.clock
    n_scores, n_visited, loss, n_updates = len(intercept), 0, 0.0, 0
    shrink, n_pending, rates = 1.0, 0, 0.0  # the true coefficients are `shrink * coef`
    rate, is_done = plan.rate, False
    while not is_done:
        size = min(plan.batch_size, len(order) - n_visited)
        for b in range(size):
            if plan.rows_ahead and n_visited + b + plan.rows_ahead < len(order):
                ahead = order[n_visited + b + plan.rows_ahead]
                prefetch_row(rows, ahead)
                prefetch(label, ahead)
                prefetch(weight, ahead if len(weight) else 0)
            i, scores = order[n_visited + b], slopes[b]
            if n_scores == 1:
                scores[0] = row_dot(rows, i, coef)
            else:
                row_scores(rows, i, coef, scores)
            for k in range(n_scores):
                scores[k] = shrink * scores[k] + intercept[k] + (offset[i, k] if len(offset) else 0)
            loss += row_slopes(plan.loss, scores, label[i]) * (weight[i] if len(weight) else 1.0)

        # A power is slow, and only the textbook's schedules need it at every step.
        if plan.power and (n_pending % STEPS_AT_ONE_RATE == 0 or not plan.largest_move):
            rate = plan.rate * (1 + clock[0] / plan.delay) ** -plan.power
        shrink *= max(1 - rate * plan.decay, LEAST_SHRINK**3)
        for b in range(size):
            i, steps = order[n_visited + b], slopes[b]
            if _is_zero(steps):
                continue
            n_updates += 1
            length = rate * (weight[i] if len(weight) else 1.0) / size
            if plan.largest_move:
                norm = row_norm(rows, i, gain) if len(gain) else row_square(rows, i)
                length = min(length, plan.largest_move / (norm + plan.intercept_gain + 1e-300))
            for k in range(n_scores):
                intercept[k] -= length * plan.intercept_gain * steps[k]
                steps[k] *= -length / shrink
            move_along_row(rows, i, steps, gain, coef)

        n_visited, n_pending, rates = n_visited + size, n_pending + 1, rates + rate
        clock[0] += 1
        clock[1] += rate
        is_done = n_visited == len(order) or (plan.pause_after_update and n_updates > 0)
        if is_done or n_pending == plan.lazy_steps or shrink < LEAST_SHRINK:
            lazy_update(state, plan, shrink, n_pending, rates)
            shrink, n_pending, rates = 1.0, 0, 0.0
    return n_visited, loss, n_updates


@kernel
def visit_rows_compiled(
    examples: Examples, order: Array, state: State, plan: StepSettings, slopes: Array
) -> tuple[int, float, int]:
    return visit_rows(examples, order, state, plan, slopes)
