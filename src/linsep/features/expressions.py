"""Arithmetic on numeric columns, held as data so that a saved model evaluates no code."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

OPERATORS: dict[str, Callable[..., Any]] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "^": np.power,
    "neg": np.negative,
}
FUNCTIONS: dict[str, Callable[..., Any]] = {
    "log": np.log,
    "log2": np.log2,
    "log10": np.log10,
    "log1p": np.log1p,
    "exp": np.exp,
    "sqrt": np.sqrt,
    "abs": np.abs,
    "sin": np.sin,
    "cos": np.cos,
    "max": np.maximum,
    "min": np.minimum,
}
_UFUNCS: dict[str, Any] = OPERATORS | FUNCTIONS


@dataclass(frozen=True)
class Call:
    function: str
    arguments: tuple[Call | str | float, ...]

    def __post_init__(self) -> None:
        # A ufunc would take one argument too many as the place to write its result.
        if self.function not in _UFUNCS or len(self.arguments) != arity(self.function):
            raise ValueError(f"{self.function!r} cannot take {len(self.arguments)} arguments")


# A string is a column's name.
Expression = Call | str | float


def arity(function: str) -> int:
    return _UFUNCS[function].nin


def call(function: str, *arguments: Expression) -> Call:
    return Call(function, tuple(a if isinstance(a, Call | str) else float(a) for a in arguments))


def evaluate(expression: Expression, numbers: Mapping[str, np.ndarray]) -> Any:
    """Compute an expression. Outside a function's domain the result is NaN or infinite."""
    if isinstance(expression, str):
        return numbers[expression]
    if not isinstance(expression, Call):
        return expression
    arguments = [evaluate(argument, numbers) for argument in expression.arguments]
    with np.errstate(all="ignore"):
        return _UFUNCS[expression.function](*arguments, dtype=np.float64)


def variables_in(expression: Expression) -> tuple[str, ...]:
    """The columns that an expression reads, in order of appearance."""
    if isinstance(expression, Call):
        return tuple(dict.fromkeys(n for a in expression.arguments for n in variables_in(a)))
    return (expression,) if isinstance(expression, str) else ()
