"""Shortening a step until it lowers the objective (Nocedal and Wright, chapter 3)."""

import numpy as np

from linsep.data.designs import Array
from linsep.objective.objective import Local, Objective

_SUFFICIENT_DECREASE = 1e-4
_ROUNDING = 1e-12
_MAX_TRIALS = 40


def backtrack(
    objective: Objective, here: Local, step: Array, with_hessian: bool = False
) -> Local | None:
    """Return the first acceptable point along the step, or None if there is none."""
    slope, length = float(np.vdot(here.gradient, step)), 1.0
    for _ in range(_MAX_TRIALS):
        there = objective.evaluate(here.parameters + length * step, with_hessian)
        change = there.value - here.value
        if abs(change) < _ROUNDING * here.value:
            if length < 0.01:
                return None
            # The values differ by noise, but the slopes still show a quadratic's change.
            change = length * (slope + float(np.vdot(there.gradient, step))) / 2
        if change <= _SUFFICIENT_DECREASE * length * slope:
            return there
        parabola_minimum = -slope * length / (2 * (change - slope * length))
        length *= min(max(parabola_minimum, 0.02), 0.5)
    return None
