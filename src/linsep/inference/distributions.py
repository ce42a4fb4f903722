"""Normal and chi-squared tails. Importing SciPy for them would cost more than a small fit."""

import math
from statistics import NormalDist

import numpy as np

from linsep.base.errors import InputError


def normal_quantile(level: float) -> float:
    """Return the number of standard errors on each side of an interval of this level."""
    if not 0 < level < 1:
        raise InputError(f"level must lie between 0 and 1, as 0.95 does, not {level!r}.")
    return -NormalDist().inv_cdf((1 - level) / 2)


def two_sided_p(z: np.ndarray) -> np.ndarray:
    p, known = np.full(z.shape, np.nan), ~np.isnan(z)
    p[known] = [math.erfc(abs(value) / math.sqrt(2)) for value in z[known].tolist()]
    return p


def chi_squared_p(statistic: float, df: int) -> float:
    """Return the upper tail, by the finite series that holds for whole degrees of freedom."""
    if statistic <= 0:
        return 1.0
    half = statistic / 2
    powers = (df / 2 - step for step in range(1, df // 2 + 1))
    series = sum(math.exp(k * math.log(half) - half - math.lgamma(k + 1)) for k in powers)
    return min(1.0, series + (math.erfc(math.sqrt(half)) if df % 2 else 0.0))
