"""Checks of an estimator's parameters, whose errors name the parameter and what it may be."""

from numbers import Integral, Real
from typing import Any

import numpy as np

from linsep.base.errors import InputError


def number(
    estimator: Any,
    name: str,
    least: float = 0.0,
    most: float = np.inf,
    *,
    strict: bool = False,
    whole: bool = False,
    or_else: tuple[str | None, ...] = (),
) -> Any:
    """Return the parameter, if it is a finite number in the range or one of `or_else`."""
    value = getattr(estimator, name)
    if (value is None or isinstance(value, str)) and value in or_else:
        return value
    if isinstance(value, Integral if whole else Real) and np.isfinite(size := float(value)):
        is_inside = least < size < most if strict else least <= size <= most
        if is_inside:
            return int(size) if whole else size
    lower = f"above {least:g}" if strict else f"of at least {least:g}"
    upper = "" if most == np.inf else f" and {'below' if strict else 'at most'} {most:g}"
    others = "".join(f", or {other!r}" for other in or_else)
    kind = "a whole number" if whole else "a number"
    raise InputError(f"{name} must be {kind} {lower}{upper}{others}, not {value!r}.")


def choice(estimator: Any, name: str, *options: str | None) -> Any:
    value = getattr(estimator, name)
    if (value is None or isinstance(value, str)) and value in options:
        return value
    raise InputError(f"{name} must be {' or '.join(map(repr, options))}, not {value!r}.")


def is_unset(value: Any) -> bool:
    """scikit-learn's `get_params` gives this word for a parameter that has a successor."""
    return value is None or (isinstance(value, str) and value == "deprecated")
