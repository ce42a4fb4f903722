"""The loops of `labels.py`. A feature's weights for all labels lie side by side, in float32."""

from typing import Any

import numpy as np
from numba.extending import register_jitable

from linsep.base.arrays import Array
from linsep.base.compiled import OPTIONS, kernel, prefetch
from linsep.solvers.constants import LABEL_NEWTON_STEPS, LABEL_STEP_TOL, LABELS_AT_ONCE
from linsep.solvers.dual.lanes import adder

_ZERO, _HALF, _ONE, _TWO = np.array([0, 0.5, 1, 2], np.float32)
LEAST_LOG_ODDS = np.float32(-60)
_LOG2_E = np.float32(1 / np.log(2))
_POWER_SERIES = (np.log(2) ** np.arange(7) / [1, 1, 2, 6, 24, 120, 720])[::-1].astype(np.float32)
_ARTANH_SERIES = (1 / np.arange(13, 0, -2)).astype(np.float32)


_add_lanes = adder(LABELS_AT_ONCE)


@register_jitable(forceinline=True, **OPTIONS)
def _add_scaled(out: Array, i: int, scale: Any, values: Array, j: int) -> None:
    """out[i] += scale * values[j], as one vector. A loop this short takes four times as long."""
    _add_lanes(out, np.intp(i) * LABELS_AT_ONCE, values, (np.intp(j) * LABELS_AT_ONCE,), (scale,))


@register_jitable(forceinline=True, **OPTIONS)
def _exp_of_negative(x: Any) -> Any:
    """A polynomial of single precision, since a loop that calls the C library cannot use SIMD."""
    twos = (x if x > LEAST_LOG_ODDS else LEAST_LOG_ODDS) * _LOG2_E
    whole, series = np.rint(twos), _ZERO
    for k in range(len(_POWER_SERIES)):
        series = series * (twos - whole) + _POWER_SERIES[k]
    return series * np.int32((np.int32(whole) + 127) << 23).view(np.float32)


@register_jitable(forceinline=True, **OPTIONS)
def _sigmoid(x: Any) -> Any:
    odds = _exp_of_negative(-abs(x))
    return (_ONE if x > 0 else odds) / (_ONE + odds)


@register_jitable(forceinline=True, **OPTIONS)
def _softplus(x: Any) -> Any:
    odds = _exp_of_negative(-abs(x))
    ratio, series = odds / (_TWO + odds), _ZERO  # log(1 + odds) = 2 artanh(ratio)
    for k in range(len(_ARTANH_SERIES)):
        series = series * (ratio * ratio) + _ARTANH_SERIES[k]
    return max(x, _ZERO) + _TWO * ratio * series


@register_jitable(forceinline=True, **OPTIONS)
def _score_row(rows: Any, i: int, parameters: Array, out: Array) -> None:
    """Put a row's scores in the first row of `out`."""
    for k in range(LABELS_AT_ONCE):
        out[0, k] = parameters[0, k]
    for entry in range(rows.starts[i], rows.starts[i + 1]):
        _add_scaled(out, 0, np.float32(rows.values[entry]), parameters, rows.columns[entry] + 1)


@kernel
def losses_and_gaps(rows: Any, order: Array, signs: Array, dual: Array, parameters: Array) -> Array:
    """Return each row's loss, and the divergence of its multipliers from its chances of a miss."""
    found, scores = np.empty((2, len(order))), np.empty((1, LABELS_AT_ONCE), np.float32)
    for place, i in enumerate(order):
        _score_row(rows, i, parameters, scores)
        losses = gaps = _ZERO
        for k in range(LABELS_AT_ONCE):
            sign, z = np.float32(signs[i, k]), dual[i, k]
            margin = sign * scores[0, k]
            loss = _softplus(-margin)
            losses += abs(sign) * loss
            gaps += abs(sign) * (loss - _softplus(z) + _sigmoid(z) * (z + margin))
        found[0, place], found[1, place] = losses, gaps
    return found


@kernel
def add_rows(rows: Any, weight: Array, factors: Array, out: Array) -> None:
    """Add Xᵀ diag(weight) factors to the rows of `out` after the first."""
    for i in range(len(weight)):
        for entry in range(rows.starts[i], rows.starts[i + 1]):
            value = np.float32(weight[i] * rows.values[entry])
            _add_scaled(out, rows.columns[entry] + 1, value, factors, i)


@kernel
def squared_norms(rows: Any) -> Array:
    norms = np.zeros(len(rows.starts) - 1)
    for i in range(len(norms)):
        for entry in range(rows.starts[i], rows.starts[i + 1]):
            norms[i] += rows.values[entry] ** 2
    return norms


@kernel
def visit_rows(
    rows: Any,
    order: Array,
    signs: Array,
    weight: Array,
    norms: Array,
    bias: float,
    dual: Array,
    parameters: Array,
) -> None:
    """Give each row's labels, in turn, the best multipliers.

    `dual` holds their log odds z, which solve z + q σ(z) = q σ(old z) - margin, with q the row's
    weight times its squared norm. Mirrored so that z ≤ 0, the left side is convex, and Newton's
    method cannot fail.
    """
    work = np.empty((5, LABELS_AT_ONCE), np.float32)
    score, old, goal, mirror, z = 0, 1, 2, 3, 4  # the rows of `work`
    for position, i in enumerate(order):
        following = order[min(position + 1, len(order) - 1)]
        for entry in range(rows.starts[following], rows.starts[following + 1], np.uint64(8)):
            prefetch(rows.values, entry)
            prefetch(rows.columns, entry)
        prefetch(dual, following * LABELS_AT_ONCE)
        prefetch(dual, (following + 1) * LABELS_AT_ONCE - 1)
        _score_row(rows, i, parameters, work)

        own, q = np.float32(weight[i]), np.float32(weight[i] * (norms[i] + bias))
        for k in range(LABELS_AT_ONCE):
            work[old, k] = _sigmoid(dual[i, k])
            right = q * work[old, k] - np.float32(signs[i, k]) * work[score, k]
            is_mirrored = right > q * _HALF
            work[goal, k] = q - right if is_mirrored else right
            work[mirror, k] = -_ONE if is_mirrored else _ONE
            work[z, k] = min(work[mirror, k] * dual[i, k], work[goal, k], _ZERO)
        for _ in range(LABEL_NEWTON_STEPS):
            moved = _ZERO
            for k in range(LABELS_AT_ONCE):
                odds = _exp_of_negative(work[z, k])
                total, curved = _ONE + odds, q * odds
                excess = (work[z, k] - work[goal, k]) * total + curved
                step = excess * total / (total * total + curved)
                work[z, k] = min(work[z, k] - step, work[goal, k], _ZERO)
                moved += step * step
            if not moved > LABEL_STEP_TOL:
                break
        for k in range(LABELS_AT_ONCE):
            dual[i, k] = work[mirror, k] * work[z, k]
            work[score, k] = own * np.float32(signs[i, k]) * (_sigmoid(dual[i, k]) - work[old, k])

        _add_scaled(parameters, 0, np.float32(bias), work, score)
        for entry in range(rows.starts[i], rows.starts[i + 1]):
            value = np.float32(rows.values[entry])
            _add_scaled(parameters, rows.columns[entry] + 1, value, work, score)
