"""Finding how far to go along a step (Nocedal and Wright, chapter 3)."""

from collections.abc import Callable
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from linsep.base.arrays import Array
from linsep.objective.objective import Local, Objective
from linsep.objective.penalty import Penalty

Point = TypeVar("Point")

# Wolfe's conditions: the shares of the first slope that a step must gain, and may leave.
SUFFICIENT_DECREASE = 1e-4
_SUFFICIENT_FLATTENING = 0.9
# Values that differ by less than this share differ by rounding errors.
_ROUNDING = 1e-12
# A step that is too long is cut to between these shares of its length.
_DEEPEST_CUT, _SHALLOWEST_CUT = 0.02, 0.5
# A whole step that leaves this share of the slope is stretched: rounding has hidden how flat it is.
_STRAIGHT, _STRETCH = 0.99, 10.0
_MAX_TRIALS = 100
# Shares of a coefficient, and of its penalty's slope, that mark a step as rash.
_MARKED_SHRINKAGE = 0.1
_LITTLE_SLOPE, _NEXT_TO_NO_SLOPE = 0.5, 1e-3


class Trial(NamedTuple, Generic[Point]):
    """The objective and its slope at some length along a step."""

    length: float
    value: float
    slope: float
    point: Point


def search_line(at: Callable[[float], Trial[Point]], start: Trial[Point]) -> Trial[Point]:
    """Return an acceptable trial on a convex objective, or `start` if there is none.

    A step that is cut short must also flatten the slope. A row with a huge value makes a kink, and
    only a step that ends on it lets the next one see that row's curvature.
    """
    if abs(start.slope) < _ROUNDING**2 * start.value:
        # Even the slopes are noise, but beside a value like 1e38 such steps still lead somewhere.
        trial = at(1.0)
        if trial.value < (1 + _ROUNDING) * start.value:
            return trial
    if not start.slope < 0:
        return start
    best, short, long = start, start, None
    # The objective cannot fall below 0, so a step that promises far more is far too long.
    length = min(1.0, start.value / _DEEPEST_CUT / -start.slope)
    for _ in range(_MAX_TRIALS):
        trial = at(length)
        change, left = trial.value - start.value, trial.slope / start.slope
        if abs(change) < _ROUNDING * start.value:
            # The values differ by noise, but the slopes still show a quadratic's change.
            change = length * (start.slope + trial.slope) / 2
        if is_lower := change <= SUFFICIENT_DECREASE * length * start.slope:
            if left < _STRAIGHT if long is None else abs(left) <= _SUFFICIENT_FLATTENING:
                return trial
            best = trial
        if is_lower and left > 0:
            short = trial
        else:
            long = trial

        if long is None:
            length *= _STRETCH
            continue
        if best is start:
            parabola = -start.slope * length / (2 * (change - start.slope * length) or np.inf)
            length *= min(max(parabola, _DEEPEST_CUT), _SHALLOWEST_CUT)
        else:
            length = _between(short, long)
        if not short.length < length < long.length:
            break
    return best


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
    has_moved = (found.point.parameters != here.parameters).any()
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
    # A coefficient near 0 may have little slope by chance, so it must have next to none.
    is_large = np.abs(step[1:]) > _MARKED_SHRINKAGE * np.abs(coef).max()
    most = np.where(is_large, _LITTLE_SLOPE, _NEXT_TO_NO_SLOPE) * of_penalty
    return bool((shrinks & (np.abs(of_loss) < most)).any())
