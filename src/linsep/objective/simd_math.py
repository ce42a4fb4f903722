"""`exp` and `log1p` for kernels, as polynomials: a loop that calls the C library cannot use SIMD.

Each is accurate to a few units in the last place, on the range that the logistic loss needs.
"""

from math import factorial
from typing import Any

import numpy as np
from numba.extending import overload

from linsep.objective import logistic_terms

_INLINED: Any = {
    "jit_options": {"fastmath": {"contract"}, "forceinline": True, "error_model": "numpy"}
}

_LOG_2_HIGH, _LOG_2_LOW = 6.93147180369123816490e-01, 1.90821492927058770002e-10
_EXP_SERIES = np.array([1 / factorial(power) for power in range(13, -1, -1)])
_ARTANH_SERIES = np.array([1 / power for power in range(33, 0, -2)])


@overload(logistic_terms.exp_of_negative, strict=False, **_INLINED)
def _exp_of_negative(x: Any) -> Any:
    def evaluate(x: float) -> float:
        bounded = x if x > -708.0 else -708.0
        twos = np.rint(bounded * (1 / _LOG_2_HIGH))
        rest = bounded - twos * _LOG_2_HIGH - twos * _LOG_2_LOW
        series = 0.0
        for k in range(len(_EXP_SERIES)):
            series = series * rest + _EXP_SERIES[k]
        power_of_two = np.int64((np.int64(np.int32(twos)) + 1023) << 52).view(np.float64)
        return series * power_of_two if x > -708.0 else 0.0

    return evaluate


@overload(logistic_terms.log1p_of_fraction, strict=False, **_INLINED)
def _log1p_of_fraction(x: Any) -> Any:
    def evaluate(x: float) -> float:
        ratio = x / (2 + x)  # log(1 + x) = 2 artanh(ratio)
        series = 0.0
        for k in range(len(_ARTANH_SERIES)):
            series = series * (ratio * ratio) + _ARTANH_SERIES[k]
        return 2 * ratio * series

    return evaluate
