"""Tails of the normal and chi-squared distributions, or with `df` those of t and F.

Only the last two need SciPy, which takes longer to import than a small fit takes.
"""

import math
from statistics import NormalDist
from typing import Any

import numpy as np

from linsep.base.errors import InputError


def interval_quantile(level: float, df: Any = None) -> Any:
    """Return the number of standard errors on each side of an interval of this level."""
    if not 0 < level < 1:
        raise InputError(f"level must lie between 0 and 1, as 0.95 does, not {level!r}.")
    if df is not None:
        from scipy.special import stdtrit

        return -stdtrit(df, (1 - level) / 2)
    return -NormalDist().inv_cdf((1 - level) / 2)


def two_sided_p(z: np.ndarray, df: Any = None) -> np.ndarray:
    if df is not None:
        from scipy.special import stdtr

        return 2 * stdtr(df, -np.abs(z))
    p, known = np.full(z.shape, np.nan), ~np.isnan(z)
    p[known] = [math.erfc(abs(value) / math.sqrt(2)) for value in z[known].tolist()]
    return p


def wald_p(statistic: float, n_tested: int, df: int | None) -> float:
    """Return the p-value of Wald's statistic for several coefficients.

    With `df`, its covariance is itself estimated from few clusters, and the statistic is
    Hotelling's: the adjusted Wald test of Korn and Graubard (1990).
    """
    if math.isnan(statistic):
        return math.nan
    if df is None:
        return chi_squared_p(statistic, n_tested)
    if (left := df - n_tested + 1) < 1:
        return math.nan
    from scipy.special import fdtrc

    return float(fdtrc(n_tested, left, statistic * left / (df * n_tested)))


def chi_squared_p(statistic: float, df: int) -> float:
    """Return the upper tail, by the finite series that holds for whole degrees of freedom."""
    if not 0 < statistic < math.inf:
        return math.nan if math.isnan(statistic) else float(statistic <= 0)
    half = statistic / 2
    powers = (df / 2 - step for step in range(1, df // 2 + 1))
    series = sum(math.exp(k * math.log(half) - half - math.lgamma(k + 1)) for k in powers)
    return min(1.0, series + (math.erfc(math.sqrt(half)) if df % 2 else 0.0))
