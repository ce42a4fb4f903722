"""The tail of the standard normal distribution, in NumPy alone and to about 14 digits.

SciPy has it too, but takes longer to import than a small fit takes, and cannot be exported to SQL.
"""

import math
from functools import cache
from typing import Any

import numpy as np

from linsep.base.arrays import Array

ROOT_TWO_PI = math.sqrt(2 * math.pi)
# With t = SHIFT / (SHIFT + x), Mills' ratio over t is nearly a polynomial for all x from 0 to
# infinity (Schonfelder, 1978). At this degree, its error is that of rounding.
SHIFT, _DEGREE = 5.0, 22
_FARTHEST = 1e150  # whose square is still finite


def mills_ratio(x: Array) -> Array:
    """Return Φ(-x) / φ(x), for x ≥ 0."""
    t = SHIFT / (SHIFT + x)
    u, (highest, *lower) = 2 * t - 1, mills_polynomial()
    result = np.full_like(t, highest)
    for coefficient in lower:
        result *= u
        result += coefficient
    return result * t


def log_density(x: Array) -> Array:
    return -np.square(x) / 2 - math.log(ROOT_TWO_PI)


def distance(scores: Array) -> Array:
    """Return the absolute values, capped so that the functions here stay finite."""
    return np.minimum(np.abs(scores), _FARTHEST)


@cache
def mills_polynomial() -> tuple[float, ...]:
    """Return the coefficients of the powers of 2 t - 1, the highest first."""
    from numpy.polynomial.chebyshev import cheb2poly, chebinterpolate

    def over_t(u: Any) -> Any:
        return np.array([_exact_mills_ratio(SHIFT / t - SHIFT) / t for t in (u + 1) / 2])

    return tuple(cheb2poly(chebinterpolate(over_t, _DEGREE))[::-1].tolist())


def _exact_mills_ratio(x: float) -> float:
    if x < 3:
        return math.erfc(x / math.sqrt(2)) / 2 * ROOT_TWO_PI * math.exp(x * x / 2)
    fraction = x  # Laplace's continued fraction, which from 3 on needs fewer than 100 terms
    for k in range(100, 0, -1):
        fraction = x + k / fraction
    return 1 / fraction
