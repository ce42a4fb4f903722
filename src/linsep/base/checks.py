"""Checks of options, for every interface. An error names the option and says what it may be."""

import math
import re
from collections.abc import Iterable
from numbers import Integral, Real
from typing import Any

from linsep.base.errors import InputError
from linsep.base.notices import listed

_SIZE = re.compile(r"\s*(\d+\.?\d*)\s*(?:([kmgt])(i?))?b?\s*", re.IGNORECASE)


def check_number(
    value: Any,
    name: str,
    least: float = 0.0,
    most: float = math.inf,
    *,
    strict: bool = False,
    whole: bool = False,
    or_else: tuple[str | float | None, ...] = (),
) -> Any:
    """Return the value, if it is a finite number in the range or one of `or_else`."""
    if _is_among(value, or_else):
        return value
    if isinstance(value, Integral if whole else Real) and _is_finite(value):
        size = float(value)
        is_inside = least < size < most if strict else least <= size <= most
        if is_inside:
            return int(value) if isinstance(value, Integral) and whole else size
    span = f"above {least:,.12g}" if strict else f"from {least:,.12g}"
    if most < math.inf:
        span += f" and below {most:,.12g}" if strict else f" to {most:,.12g}"
    others = "".join(f", or {other!r}" for other in or_else)
    kind = "a whole number" if whole else "a number"
    raise InputError(f"{name} must be {kind} {span}{others}, not {value!r:.80}.")


def check_size(value: Any, name: str, least: int, example: str) -> int:
    """Read a number of bytes, or a size such as "1GB" or "512MiB"."""
    size = float(value) if isinstance(value, Real) and _is_finite(value) else 0
    if isinstance(value, str) and (match := _SIZE.fullmatch(value)):
        power = " kmgt".index((match[2] or " ").lower())
        size = float(match[1]) * (1024 if match[3] else 1000) ** power
    if not least <= size < math.inf:
        raise InputError(f"{name} is {value!r}; give a size with its unit, such as {example!r}.")
    return int(size)


def check_choice(value: Any, name: str, options: Iterable[str | None]) -> Any:
    if _is_among(value, options := tuple(options)):
        return value
    raise InputError(f"{name} is {value!r}; choose from {listed(options, len(options))}.")


def one_or_more(names: str | Iterable[str]) -> list[str]:
    """Read an option that takes a name, or a list of names."""
    return list(dict.fromkeys([names] if isinstance(names, str) else names))


def number(holder: Any, name: str, *bounds: float, **kind: Any) -> Any:
    """Check a number that an estimator, a spec or the settings hold."""
    return check_number(getattr(holder, name), name, *bounds, **kind)


def choice(holder: Any, name: str, *options: str | None) -> Any:
    """Check a word that an estimator, a spec or the settings hold."""
    return check_choice(getattr(holder, name), name, options)


def _is_finite(value: Any) -> bool:
    """`math.isfinite` fails on an integer that is too large for a float."""
    return bool(abs(value) < (2**1023 if isinstance(value, int) else math.inf))


def _is_among(value: Any, options: tuple[Any, ...]) -> bool:
    """`in` alone would compare an array element by element."""
    return (value is None or isinstance(value, str | float)) and value in options
