"""The loops of the softmax's dual solver. `softmax.py` has the mathematics.

Under a weak penalty, a row's own class has a share too near 1 for float32. So its residual and its
changes are taken from the other classes', with which they sum to 0.
"""

from typing import Any, NamedTuple

import numpy as np
from numba.extending import register_jitable

from linsep.base.arrays import Array
from linsep.base.compiled import OPTIONS, kernel, prefetch
from linsep.solvers import constants as const
from linsep.solvers.dual.lanes import NARROW, WIDE, add_narrow, add_wide, exp, log
from linsep.solvers.dual.packed import GROUP, PackedRows

_f = np.float32
_0, _1, _2, _3 = (np.uint64(number) for number in range(4))
LEAST_SHARE = _f(1e-18)  # keeps logarithms finite, and products clear of slow subnormal numbers
_RESOLUTION = _f(1e-7)  # of a share near 1

_inlined = register_jitable(forceinline=True, **OPTIONS, _nrt=False)


class Duals(NamedTuple):
    """For each row. `gain` is twice what its last visit raised the dual by, over its weight."""

    shares: Array
    label: Array  # the first, if a row's copies have several
    weight: Array
    offset: Array  # with no rows, if there is none
    gain: Array
    curvature: Array  # of its loss


@_inlined
def _add_scores(
    values: Array, slots: Array, start: int, end: int, coef: Array, scores: Array
) -> None:
    width = np.int64(len(scores))
    for first in range(start, end, GROUP):
        e = np.uint64(first)
        a, b = np.int64(slots[e]) * width, np.int64(slots[e + _1]) * width
        c, d = np.int64(slots[e + _2]) * width, np.int64(slots[e + _3]) * width
        scales = values[e], values[e + _1], values[e + _2], values[e + _3]
        if width == NARROW:
            add_narrow(scores, 0, coef, (a, b, c, d), scales)
        elif width < WIDE:
            for k in range(0, width, NARROW):
                add_narrow(scores, k, coef, (a + k, b + k, c + k, d + k), scales)
        else:
            for k in range(0, width, WIDE):
                add_wide(scores, k, coef, (a + k, b + k, c + k, d + k), scales)


@_inlined
def _add_outer(
    values: Array, slots: Array, start: int, end: int, change: Array, coef: Array
) -> None:
    width = np.int64(len(change))
    for entry in range(start, end):
        place, scale = np.int64(slots[np.uint64(entry)]) * width, (values[np.uint64(entry)],)
        if width == NARROW:
            add_narrow(coef, place, change, (0,), scale)
        elif width < WIDE:
            for k in range(0, width, NARROW):
                add_narrow(coef, place + k, change, (k,), scale)
        else:
            for k in range(0, width, WIDE):
                add_wide(coef, place + k, change, (k,), scale)


@_inlined
def _score_row(rows: PackedRows, i: int, first_slots: Array, coef: Array, scores: Array) -> None:
    _add_scores(rows.dense[i], first_slots, 0, len(first_slots), coef, scores)
    _add_scores(rows.values, rows.slots, rows.starts[i], rows.ends[i], coef, scores)


@_inlined
def _add_row(rows: PackedRows, i: int, first_slots: Array, change: Array, coef: Array) -> None:
    _add_outer(rows.dense[i], first_slots, 0, len(first_slots), change, coef)
    _add_outer(rows.values, rows.slots, rows.starts[i], rows.ends[i], change, coef)


@kernel
def add_scores(rows: PackedRows, first: int, first_slots: Array, coef: Array, out: Array) -> None:
    """Add to `out` the scores of as many rows from the `first` on, without their lone columns."""
    for n in range(len(out)):
        _score_row(rows, first + n, first_slots, coef, out[n])


@kernel
def add_rows(rows: PackedRows, first: int, first_slots: Array, changes: Array, out: Array) -> None:
    """Add to `out` the outer product of each of `changes` and a row, from the `first` on."""
    for n in range(len(changes)):
        _add_row(rows, first + n, first_slots, changes[n], out)


@_inlined
def _solve_row(scores: Array, old: Array, own: int, a: Any, is_class: Array, work: Array) -> Any:
    """Put in `work[0]` the shares q for which log q + a (q - old) = scores + a constant.

    Newton's method works on log q. A rising share is kept below what the linear term alone would
    allow, since from there on the exponential would overshoot. Return the first step's gain.
    """
    new, residual, damping = work[0], work[1], work[2]
    for k in range(len(new)):
        new[k] = old[k]
    gain, reach, own_score = _f(0), _f(1) / max(a, LEAST_SHARE), scores[own]
    for n_steps in range(const.SOFTMAX_NEWTON_STEPS):
        total = moment = _f(0)
        for k in range(len(new)):
            residual[k] = scores[k] - log(new[k]) - a * (new[k] - old[k])
            damping[k] = _f(1) / (_f(1) + a * new[k])
            response = new[k] * damping[k] * is_class[k]
            total += response
            moment += response * residual[k]
        constant = moment / total
        total = error = moved = gained = _f(0)
        for k in range(len(new)):
            excess = residual[k] - constant
            step = excess * damping[k]
            share = min(new[k] * exp(step), new[k] + max(excess, _f(0)) * reach)
            share = max(share * is_class[k], LEAST_SHARE)
            error += abs(share - new[k] * (_f(1) + step))
            moved += abs(share - old[k])
            gained += (share - new[k]) * excess
            total += share
            new[k] = share
        rounding = _f(0)
        for k in range(len(new)):
            new[k] *= _f(1) / total
            rounding += new[k] - old[k]
        scores[own] = own_score + a * rounding
        if n_steps == 0:
            gain = gained
        if not error > _f(const.SOFTMAX_STEP_TOL) * moved + _RESOLUTION:
            break
    return gain


@kernel
def visit_rows(
    rows: PackedRows,
    order: Array,
    first_slots: Array,
    is_class: Array,
    duals: Duals,
    overrelaxation: Any,
    work: Array,
    coef: Array,
) -> None:
    """`work` has room for four numbers to a class."""
    new, change, scores = work[0], work[1], work[3]
    for position, i in enumerate(order):
        following = order[min(position + 1, len(order) - 1)]
        for entry in range(rows.starts[following], rows.ends[following], WIDE):
            prefetch(rows.values, entry)
            prefetch(rows.slots, entry)
        for k in range(0, len(new), WIDE):
            prefetch(duals.shares, following * len(new) + k)

        old, own, weight = duals.shares[i], duals.label[i], duals.weight[i]
        a, lone = weight * rows.square[i], weight * rows.lone[i]
        others = _f(0)
        for k in range(len(new)):
            scores[k] = -lone * old[k]
            others += old[k] if k != own else _f(0)
        scores[own] = lone * others
        if len(duals.offset):
            for k in range(duals.offset.shape[1]):
                scores[k] += duals.offset[i, k]
        _score_row(rows, i, first_slots, coef, scores)
        duals.gain[i] = _solve_row(scores, old, own, a, is_class, work)

        # Only shares that other rows push back on, where a q is large, gain from overshooting.
        total = square = rounding = _f(0)
        for k in range(len(new)):
            beyond = overrelaxation * (new[k] - old[k]) * a * new[k] / (_f(1) + a * new[k])
            new[k] = max(new[k] + beyond, _f(const.SOFTMAX_DEEPEST_CUT) * new[k])
            total += new[k]
        for k in range(len(new)):
            share = new[k] * (_f(1) / total)
            change[k], old[k] = weight * (old[k] - share), share
            square += share * share
            rounding += change[k]
        change[own] -= rounding
        duals.curvature[i] = max(_f(1) - square, _f(0)) / _f(2)
        _add_row(rows, i, first_slots, change, coef)
