"""Coordinate descent on a quadratic model plus an elastic-net penalty, within any bounds.

Coordinates are visited in random order: a fixed one crawls when all columns share a direction
(Lee and Wright, 2019).
"""

from typing import Any

import numpy as np

from linsep.base.arrays import Array
from linsep.base.compiled import kernel
from linsep.solvers import constants as const


@kernel
def _moved(value: float, slope: float, step: float, l1: Array, bounds: Any, c: int) -> float:
    """Return coordinate c after a proximal step of this length."""
    moved = value - step * slope
    moved -= max(-step * l1[c], min(step * l1[c], moved))
    if bounds is None:
        return moved
    return max(bounds[0, c], min(bounds[1, c], moved))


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
        for _ in range(int(min(frequency[c] + _uniform(state), const.MOST_VISITS))):
            other = int(_uniform(state) * (count + 1))
            order[count] = order[other]
            order[other] = c
            count += 1
    return count


@kernel
def descend_gram(
    hessian: Array, slope: Array, x: Array, l1: Array, bounds: Any, n_sweeps: int
) -> None:
    """Improve `x` and keep its `slope` current, for a Hessian with a unit diagonal."""
    size = len(x)
    state, order, once = np.ones(1, np.uint64), np.empty(size, np.int64), np.ones(size)
    for _ in range(n_sweeps):
        for visit in range(_draw_order(once, 0, size, state, order)):
            c = order[visit]
            moved = _moved(x[c], slope[c], const.OVERRELAXATION, l1, bounds, c)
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
def _dot(values: Array, rows: Any, start: Any, stop: Any, drift: Array) -> float:
    total = 0.0
    for entry in range(start, stop):
        total += values[entry] * drift[_row(rows, entry, start)]
    return total


@kernel
def _add(
    values: Array, rows: Any, start: Any, stop: Any, scale: float, curvature: Array, drift: Array
) -> None:
    for entry in range(start, stop):
        i = _row(rows, entry, start)
        drift[i] += scale * values[entry] * curvature[i]


@kernel
def _allot_visits(recent_gain: Array, cost: Array, power: float, frequency: Array) -> None:
    """Favour coordinates that gained most for their cost (Glasmachers and Dogan, 2013).

    A sweep's expected cost stays that of one visit to each.
    """
    floor = budget = spent = 0.0
    for c in range(len(cost)):
        floor += 0.02 * recent_gain[c] / len(cost)
    for c in range(len(cost)):
        frequency[c] = ((recent_gain[c] + floor + const.TINY) / cost[c]) ** power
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
    bounds: Any,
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
    gradient, mean, diagonal = np.empty(size), np.zeros(size), np.empty(size)
    cost, frequency, recent_gain = np.empty(size), np.ones(size), np.zeros(size)
    order = np.empty(const.MOST_VISITS * size, np.int64)
    drift = np.empty(n_rows)  # how the move has changed the slope of the score in hand
    coupled = np.zeros(n_rows)  # the sum over scores of coupling * move
    overrelaxation = const.DENSE_OVERRELAXATION if rows is None else const.OVERRELAXATION
    power = const.DENSE_VISIT_POWER if rows is None else const.VISIT_POWER

    total_gain, n_sweeps = 0.0, 0
    while True:
        gain = 0.0
        for k in range(n_scores):
            weight = curvature[k]
            mass = intercept_slope = 0.0
            for i in range(n_rows):
                coupled[i] -= coupling[k, i] * move[k, i]
                drift[i] = weight[i] * move[k, i] - coupling[k, i] * coupled[i]
                mass += weight[i]
                intercept_slope += slope[k, i] + drift[i]
            # The intercept follows every step, which amounts to centring the columns. Its
            # `shift` reaches `drift` only at the end, so that sparse steps stay sparse.
            shift = -intercept_slope / mass if fit_intercept else 0.0
            gain += shift * shift * mass / 2

            for visit in range(_draw_order(frequency, starts[k], starts[k + 1], state, order)):
                c = order[visit]
                start, stop = spans[c, 0], spans[c, 1]
                if n_sweeps == 0:
                    gradient[c], first, second = _measure(values, rows, spans[c], slope[k], weight)
                    mean[c] = first / mass if fit_intercept else 0.0
                    diagonal[c] = max(second - first * mean[c], 1e-10 * second, const.TINY) + l2[c]
                    cost[c] = (stop - start) + 15.0
                partial = gradient[c] + _dot(values, rows, start, stop, drift)
                partial += shift * mean[c] * mass + l2[c] * coef[c]
                moved = _moved(coef[c], partial, overrelaxation / diagonal[c], l1, bounds, c)
                change = moved - coef[c]
                gained = l1[c] * (abs(coef[c]) - abs(moved))
                gained -= change * (partial + change * diagonal[c] / 2)
                if change != 0:
                    _add(values, rows, start, stop, change, weight, drift)
                    coef[c] = moved
                    shift -= change * mean[c]
                gain += gained
                recent_gain[c] = (recent_gain[c] + max(gained, 0.0)) / 2

            intercept[k] += shift
            for i in range(n_rows):
                move[k, i] = shift + (drift[i] + coupling[k, i] * coupled[i]) / weight[i]
                coupled[i] += coupling[k, i] * move[k, i]

        total_gain += gain
        n_sweeps += 1
        enough = small_gain if total_gain <= negligible else const.LAST_SWEEP_SHARE * total_gain
        if not gain > enough or n_sweeps == const.MOST_SWEEPS:
            return total_gain, n_sweeps
        _allot_visits(recent_gain, cost, power, frequency)
