"""Shortening a step until it lowers the objective (Nocedal and Wright, chapter 3)."""

from collections.abc import Callable
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from linsep.data.designs import Array
from linsep.objective.objective import Local, Objective
from linsep.objective.penalty import Penalty

Point = TypeVar("Point")

# Wolfe's conditions: the shares of the first slope that a step must gain, and may leave.
_SUFFICIENT_DECREASE = 1e-4
_SUFFICIENT_FLATTENING = 0.9
# Values that differ by less than this share differ by rounding errors.
_ROUNDING = 1e-12
# A step that is too long is cut to between these shares of its length.
_DEEPEST_CUT, _SHALLOWEST_CUT = 0.02, 0.5
_MAX_TRIALS = 100
_MARKED_SHRINKAGE = 0.01


class Trial(NamedTuple, Generic[Point]):
    """The objective and its slope at some length along a step."""

    length: float
    value: float
    slope: float
    point: Point


def search_line(at: Callable[[float], Trial[Point]], start: Trial[Point]) -> Trial[Point]:
    """Return an acceptable trial on a convex objective, or `start` if there is none.

    A step that is cut short must also flatten the slope. Otherwise it would stop before a row
    with a huge value turns against it, and the next step would know nothing of that row.
    """
    if not start.slope < 0:
        return start
    short, long = start, None
    # The objective cannot fall below 0, so a step that promises far more is far too long.
    length = min(1.0, start.value / _DEEPEST_CUT / -start.slope)
    for _ in range(_MAX_TRIALS):
        trial = at(length)
        change = trial.value - start.value
        if abs(change) < _ROUNDING * start.value:
            # The values differ by noise, but the slopes still show a quadratic's change.
            change = length * (start.slope + trial.slope) / 2
        if not change <= _SUFFICIENT_DECREASE * length * start.slope:
            long = trial
        elif long is None or trial.slope >= _SUFFICIENT_FLATTENING * start.slope:
            return trial
        else:
            short = trial
        if short is start:
            parabola = -start.slope * length / (2 * (change - start.slope * length) or np.inf)
            length *= min(max(parabola, _DEEPEST_CUT), _SHALLOWEST_CUT)
        else:
            length = _between(short, long)
        if not short.length < length < long.length:
            break
    return short


def _between(short: Trial[Point], long: Trial[Point]) -> float:
    """Return where the two tangents meet, which is at the kink if there is one."""
    width = long.length - short.length
    rise = long.value - short.value - short.slope * width
    meeting = long.length - rise / max(long.slope - short.slope, 1e-300)
    return meeting if short.length < meeting < long.length else short.length + width / 2


def along(start: Array, target: Array, length: float) -> Array:
    """Return the point at this share of the way. At the end, the target's zeros are exact."""
    if length in (0, 1):
        return target if length else start
    return start + length * (target - start)


def lasso_slope(l1: Array, coef: Array, step: Array, length: float) -> float:
    """Return the L1 penalty's slope on leaving the start, or on arriving anywhere else."""
    at_zero = np.sign(step) if length == 0 else -np.sign(step)
    return float(np.vdot(l1 * step, np.where(coef == 0, at_zero, np.sign(coef))))


def backtrack(
    objective: Objective, here: Local, step: Array, with_hessian: bool = False
) -> tuple[Local, float]:
    """Return an acceptable point along the step, and its length: 0 if there is none."""

    def at(length: float) -> Trial[Local]:
        there = objective.evaluate(here.parameters + length * step, with_hessian)
        return Trial(length, there.value, float(np.vdot(there.gradient, step)), there)

    found = search_line(at, Trial(0.0, here.value, float(np.vdot(here.gradient, step)), here))
    has_moved = not np.array_equal(found.point.parameters, here.parameters)
    return found.point, found.length if has_moved else 0.0


def last_step(objective: Objective, here: Local, step: Array, has_overshot: bool) -> Array:
    """Take one more step for its digits. It is checked, by a pass, only if it could do harm."""
    if has_overshot or is_rash(here, step, objective.penalty):
        return backtrack(objective, here, step)[0].parameters
    return here.parameters + step


def is_rash(here: Local, step: Array, penalty: Penalty) -> bool:
    """Whether the step shrinks a coefficient for its penalty's sake alone.

    That column's rows are so well fitted that they have no slope, and no curvature to warn of
    what the step would cost them.
    """
    coef = here.parameters[1:]
    shrinks = step[1:] * coef < -_MARKED_SHRINKAGE * coef * coef
    if not shrinks.any():
        return False
    ridge = penalty.ridge_gradient(coef)
    of_loss, of_penalty = here.gradient[1:] - ridge, np.abs(ridge) + penalty.l1[:, np.newaxis]
    return bool((shrinks & (2 * np.abs(of_loss) < of_penalty)).any())
