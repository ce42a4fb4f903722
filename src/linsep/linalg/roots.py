"""Newton's method for one number that is not negative, kept within a bracket."""

import math
from collections.abc import Callable
from typing import NamedTuple

_MAX_ITER = 100


class Root(NamedTuple):
    value: float
    converged: bool


def bracketed_newton(
    step_at: Callable[[float], float], start: float, *, rtol: float = 0.0, atol: float = 0.0
) -> Root:
    """Follow `step_at(x)`, Newton's step towards the root, and bisect if it leaves the bracket.

    A step of NaN says that x is out of reach, so x moves halfway back to the last point.
    """
    x, last, low, high = start, 0.0, 0.0, math.inf
    for _ in range(_MAX_ITER):
        step = step_at(x)
        if math.isnan(step):
            x = (last + x) / 2
            continue
        if abs(step) <= atol + rtol * x:
            return Root(x + step, True)
        low, high = (x, high) if step > 0 else (low, x)
        if high == 0:
            return Root(0.0, True)
        last, x = x, x + step if low < x + step < high else (low + high) / 2
    return Root(x, False)
