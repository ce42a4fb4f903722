"""Finding how far to go along a step (Nocedal and Wright, chapter 3)."""

from collections.abc import Callable
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from linsep.base.arrays import Array
from linsep.objective.objective import Local, Objective
from linsep.objective.penalties import Penalty
from linsep.solvers import constants as const

Point = TypeVar("Point")


class Trial(NamedTuple, Generic[Point]):
    """The objective and its slope at some length along a step."""

    length: float
    value: float
    slope: float
    point: Point


def search_line(
    at: Callable[[float], Trial[Point]], start: Trial[Point], may_stretch: bool = True
) -> Trial[Point]:
    """Return an acceptable trial on a convex objective, or `start` if there is none.

    A step that is cut short must also flatten the slope. A row with a huge value makes a kink, and
    only a step that ends on it lets the next one see that row's curvature.
    """
    if abs(start.slope) < const.ROUNDING**2 * start.value:
        # Even the slopes are noise, but beside a value like 1e38 such steps still lead somewhere.
        trial = at(1.0)
        if trial.value < (1 + const.ROUNDING) * start.value:
            return trial
    if not start.slope < 0:
        return start
    best, short, long = start, start, None
    # The objective cannot fall below 0, so a step that promises far more is far too long.
    length = min(1.0, start.value / const.DEEPEST_CUT / -start.slope)
    for _ in range(const.MAX_TRIALS):
        trial = at(length)
        change, slope_left = trial.value - start.value, trial.slope / start.slope
        if abs(change) < const.ROUNDING * start.value:
            # The values differ by noise, but the slopes still show a quadratic's change.
            change = length * (start.slope + trial.slope) / 2
        if is_lower := change <= const.SUFFICIENT_DECREASE * length * start.slope:
            if long is None and (slope_left < const.STRAIGHT or not may_stretch):
                return trial
            if long is not None and abs(slope_left) <= const.SUFFICIENT_FLATTENING:
                return trial
            best = trial
        if is_lower and slope_left > 0:
            short = trial
        else:
            long = trial

        if long is None:  # rounding has hidden how flat the objective is
            length *= const.STRETCH
            continue
        if best is start:
            parabola = -start.slope * length / (2 * (change - start.slope * length) or np.inf)
            length *= min(max(parabola, const.DEEPEST_CUT), const.SHALLOWEST_CUT)
        else:
            length = _between(short, long)
        if not short.length < length < long.length:
            break
    return best


def _between(short: Trial[Point], long: Trial[Point]) -> float:
    """Return where the two tangents meet, which is at the kink if there is one."""
    width = long.length - short.length
    rise = long.value - short.value - short.slope * width
    meeting = long.length - rise / max(long.slope - short.slope, const.TINY)
    return meeting if short.length < meeting < long.length else short.length + width / 2


def backtrack(
    objective: Objective,
    here: Local,
    step: Array,
    with_hessian: bool = False,
    target: Array | None = None,
) -> tuple[Local, float]:
    """Return an acceptable point along the step, and its length: 0 if there is none.

    A penalty with kinks needs the step's end as `target`, so that it ends exactly on them.
    """
    separable = objective.penalty.separable

    def trial(length: float, there: Local) -> Trial[Local]:
        slope = float(np.vdot(there.gradient, step))
        if not objective.penalty.is_smooth:
            slope += separable.slope_along(there.parameters[1:], step[1:], is_leaving=length == 0)
        return Trial(length, there.value, slope, there)

    def at(length: float) -> Trial[Local]:
        point = target if length == 1 and target is not None else here.parameters + length * step
        return trial(length, objective.evaluate(point, with_hessian))

    found = search_line(at, trial(0.0, here), may_stretch=not separable.is_bounded)
    has_moved = (found.point.parameters != here.parameters).any()
    return found.point, found.length if has_moved else 0.0


def last_step(objective: Objective, here: Local, step: Array, has_overshot: bool) -> Array:
    """Take one more step for its digits. It is checked, by a pass, only if it could do harm."""
    if has_overshot or is_unsafe(here, step, objective.penalty):
        return backtrack(objective, here, step)[0].parameters
    return here.parameters + step


def is_unsafe(here: Local, step: Array, penalty: Penalty) -> bool:
    """Whether the step shrinks a coefficient for its penalty's sake alone.

    That column's rows are so well fitted that they have no slope, and no curvature to warn of
    what the step would cost them.
    """
    coef = here.parameters[1:]
    shrinks = step[1:] * coef < -const.MARKED_SHRINKAGE * coef * coef
    if not shrinks.any():
        return False
    ridge = penalty.ridge.gradient(coef)
    of_loss, of_penalty = (
        here.gradient[1:] - ridge,
        np.abs(ridge) + penalty.separable.l1[:, np.newaxis],
    )
    # A coefficient near 0 may have little slope by chance, so it must have next to none.
    is_large = np.abs(step[1:]) > const.MARKED_SHRINKAGE * np.abs(coef).max()
    most = np.where(is_large, const.LITTLE_SLOPE, const.NEXT_TO_NO_SLOPE) * of_penalty
    return bool((shrinks & (np.abs(of_loss) < most)).any())
