"""Coordinate descent on a quadratic model plus an elastic-net penalty.

Coordinates are visited in random order: a fixed one crawls when all columns share a direction
(Lee and Wright, 2019).
"""

from typing import Any

import numpy as np

from linsep.base.arrays import Array
from linsep.base.compiled import kernel

# Stepping a little past each coordinate's minimum speeds up correlated problems. Any factor
# below 2 still descends.
_OVERSHOOT = 1.3
_MOST_VISITS = 8  # to one coordinate in one sweep


@kernel
def _shrunk(value: float, slope: float, curvature: float, l1: float) -> float:
    step = _OVERSHOOT / curvature
    moved = value - step * slope
    return moved - max(-step * l1, min(step * l1, moved))


@kernel
def _uniform(state: Array) -> float:
    """Draw from [0, 1) with Knuth's linear congruential generator."""
    state[0] = state[0] * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return (state[0] >> np.uint64(11)) * 2.0**-53


@kernel
def _draw_order(frequency: Array, first: int, last: int, state: Array, order: Array) -> int:
    """Shuffle about `frequency[c]` copies of each coordinate c into `order`, and count them."""
    count = 0
    for c in range(first, last):
        for _ in range(int(min(frequency[c] + _uniform(state), _MOST_VISITS))):
            other = int(_uniform(state) * (count + 1))
            order[count] = order[other]
            order[other] = c
            count += 1
    return count


@kernel
def descend_gram(hessian: Array, slope: Array, x: Array, l1: Array, n_sweeps: int) -> None:
    """Improve `x` and keep its `slope` current, for a Hessian with a unit diagonal."""
    size = len(x)
    state, order, once = np.ones(1, np.uint64), np.empty(size, np.int64), np.ones(size)
    for _ in range(n_sweeps):
        for visit in range(_draw_order(once, 0, size, state, order)):
            c = order[visit]
            moved = _shrunk(x[c], slope[c], 1.0, l1[c])
            change, x[c] = moved - x[c], moved
            if change != 0:
                for j in range(size):
                    slope[j] += change * hessian[c, j]


@kernel
def _row(rows: Any, entry: Any, start: Any) -> Any:
    """Return the row of a stored value. Dense columns have no `rows`: they store every one."""
    if rows is None:
        return entry - start
    return np.uint64(rows[entry])


@kernel
def add_columns(
    values: Array, rows: Any, spans: Array, scores: Array, coef: Array, out: Array
) -> None:
    """Add `coef[c]` times the column stored at `spans[c]` to `out[scores[c]]`."""
    for c in range(len(coef)):
        scale, start, total = coef[c], spans[c, 0], out[scores[c]]
        if scale != 0:
            for entry in range(start, spans[c, 1]):
                total[_row(rows, entry, start)] += scale * values[entry]


@kernel
def column_sizes(values: Array, rows: Any, spans: Array, scores: Array, slopes: Array) -> Array:
    """Return, for each column, Σ slope x, Σ |slope x|, and Σ |slope| where x is not 0."""
    sums = np.empty((3, len(spans)))
    for c in range(len(spans)):
        start, slope = spans[c, 0], slopes[scores[c]]
        gradient = size = mass = 0.0
        for entry in range(start, spans[c, 1]):
            own, value = slope[_row(rows, entry, start)], values[entry]
            gradient += own * value
            size += abs(own * value)
            mass += abs(own) if value != 0 else 0.0
        sums[0, c], sums[1, c], sums[2, c] = gradient, size, mass
    return sums


@kernel
def _measure(values: Array, rows: Any, span: Array, slope: Array, curvature: Array) -> Any:
    gradient = first = second = 0.0
    start = span[0]
    for entry in range(start, span[1]):
        i, value = _row(rows, entry, start), values[entry]
        gradient += value * slope[i]
        first += value * curvature[i]
        second += value * value * curvature[i]
    return gradient, first, second


@kernel
def _dot(values: Array, rows: Any, start: Any, stop: Any, push: Array) -> float:
    total = 0.0
    for entry in range(start, stop):
        total += values[entry] * push[_row(rows, entry, start)]
    return total


@kernel
def _add(
    values: Array, rows: Any, start: Any, stop: Any, scale: float, curvature: Array, push: Array
) -> None:
    for entry in range(start, stop):
        i = _row(rows, entry, start)
        push[i] += scale * values[entry] * curvature[i]


@kernel
def _allot_visits(recent_gain: Array, cost: Array, frequency: Array) -> None:
    """Favour coordinates that gained most for their cost (Glasmachers and Dogan, 2013).

    A sweep's expected cost stays that of one visit to each.
    """
    floor = budget = spent = 0.0
    for c in range(len(cost)):
        floor += 0.02 * recent_gain[c] / len(cost)
    for c in range(len(cost)):
        frequency[c] = np.sqrt((recent_gain[c] + floor + 1e-300) / cost[c])
        budget += cost[c]
        spent += frequency[c] * cost[c]
    for c in range(len(cost)):
        frequency[c] *= budget / spent


@kernel
def descend_columns(
    values: Array,
    rows: Any,
    spans: Array,
    starts: Array,
    l1: Array,
    l2: Array,
    slope: Array,
    curvature: Array,
    coupling: Array,
    fit_intercept: bool,
    coef: Array,
    intercept: Array,
    move: Array,
    negligible: float,
    small_gain: float,
    state: Array,
) -> tuple[float, int]:
    """Minimise the model of the loss around the present scores. Return the gain and the sweeps.

    Coordinate c is the column stored at `spans[c]`; those of score k begin at `starts[k]`. Arrays
    over rows have one line to a score. A row's Hessian has `curvature` on its diagonal and
    `-coupling[k] * coupling[l]` elsewhere. `coef` and `intercept` are updated in place, and `move`
    (zeros) receives the change in the scores.

    Sweeps end once they add little to the total gain. But a total below `negligible` would end the
    fit, so it is believed only once a sweep gains less than `small_gain`.
    """
    n_scores, n_rows = slope.shape
    size = len(coef)
    gradient, mean, bend = np.empty(size), np.zeros(size), np.empty(size)
    cost, frequency, recent_gain = np.empty(size), np.ones(size), np.zeros(size)
    order = np.empty(_MOST_VISITS * size, np.int64)
    push = np.empty(n_rows)  # how the move has changed the slope of the score in hand
    coupled = np.zeros(n_rows)  # the sum over scores of coupling * move

    total_gain, n_sweeps = 0.0, 0
    while True:
        gain = 0.0
        for k in range(n_scores):
            bends = curvature[k]
            mass = intercept_slope = 0.0
            for i in range(n_rows):
                coupled[i] -= coupling[k, i] * move[k, i]
                push[i] = bends[i] * move[k, i] - coupling[k, i] * coupled[i]
                mass += bends[i]
                intercept_slope += slope[k, i] + push[i]
            # The intercept follows every step, which amounts to centring the columns. Its
            # `shift` reaches `push` only at the end, so that sparse steps stay sparse.
            shift = -intercept_slope / mass if fit_intercept else 0.0
            gain += shift * shift * mass / 2

            for visit in range(_draw_order(frequency, starts[k], starts[k + 1], state, order)):
                c = order[visit]
                start, stop = spans[c, 0], spans[c, 1]
                if n_sweeps == 0:
                    gradient[c], first, second = _measure(values, rows, spans[c], slope[k], bends)
                    mean[c] = first / mass if fit_intercept else 0.0
                    bend[c] = max(second - first * mean[c], 1e-10 * second, 1e-300) + l2[c]
                    cost[c] = (stop - start) + 15.0
                pull = gradient[c] + _dot(values, rows, start, stop, push)
                pull += shift * mean[c] * mass + l2[c] * coef[c]
                moved = _shrunk(coef[c], pull, bend[c], l1[c])
                change = moved - coef[c]
                gained = l1[c] * (abs(coef[c]) - abs(moved)) - change * (
                    pull + change * bend[c] / 2
                )
                if change != 0:
                    _add(values, rows, start, stop, change, bends, push)
                    coef[c] = moved
                    shift -= change * mean[c]
                gain += gained
                recent_gain[c] = (recent_gain[c] + max(gained, 0.0)) / 2

            intercept[k] += shift
            for i in range(n_rows):
                move[k, i] = shift + (push[i] + coupling[k, i] * coupled[i]) / bends[i]
                coupled[i] += coupling[k, i] * move[k, i]

        total_gain += gain
        n_sweeps += 1
        enough = small_gain if total_gain <= negligible else 0.03 * total_gain
        if not gain > enough or n_sweeps == 200:
            return total_gain, n_sweeps
        _allot_visits(recent_gain, cost, frequency)
