"""Arithmetic and comparisons on columns, held as data so that a saved model evaluates no code.

True is 1 and false is 0. As in R, a comparison with a missing value is missing, which is NaN.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np


class _Function(NamedTuple):
    compute: Callable[..., Any]
    # The derivative by each argument. At a corner, it is the average of the two slopes.
    slopes: Callable[..., tuple]
    arity: int = 1


def _comparison(holds: np.ufunc) -> _Function:
    def compute(a: Any, b: Any) -> Any:
        return np.where(np.isnan(a) | np.isnan(b), np.nan, holds(a, b))

    return _Function(compute, lambda a, b: (0, 0), 2)


def _truth(a: Any) -> Any:
    return np.sign(np.abs(a))


def _both(a: Any, b: Any) -> Any:
    """False if either is false, even if the other is missing."""
    return np.where((a == 0) | (b == 0), 0.0, _truth(a) * _truth(b))


def _either(a: Any, b: Any) -> Any:
    return 1 - _both(1 - _truth(a), 1 - _truth(b))


OPERATORS = {
    "+": _Function(np.add, lambda a, b: (1, 1), 2),
    "-": _Function(np.subtract, lambda a, b: (1, -1), 2),
    "*": _Function(np.multiply, lambda a, b: (b, a), 2),
    "/": _Function(np.divide, lambda a, b: (1 / b, -a / b**2), 2),
    "^": _Function(np.power, lambda a, b: (b * a ** (b - 1), a**b * np.log(a)), 2),
    "neg": _Function(np.negative, lambda a: (-1,)),
}
COMPARISONS = {
    "<": _comparison(np.less),
    "<=": _comparison(np.less_equal),
    ">": _comparison(np.greater),
    ">=": _comparison(np.greater_equal),
    "==": _comparison(np.equal),
    "!=": _comparison(np.not_equal),
}
CONNECTIVES = {
    "&": _Function(_both, lambda a, b: (0, 0), 2),
    "|": _Function(_either, lambda a, b: (0, 0), 2),
    "!": _Function(lambda a: 1 - _truth(a), lambda a: (0,)),
}
FUNCTIONS = {
    "log": _Function(np.log, lambda a: (1 / a,)),
    "log2": _Function(np.log2, lambda a: (1 / a / np.log(2),)),
    "log10": _Function(np.log10, lambda a: (1 / a / np.log(10),)),
    "log1p": _Function(np.log1p, lambda a: (1 / (1 + a),)),
    "exp": _Function(np.exp, lambda a: (np.exp(a),)),
    "sqrt": _Function(np.sqrt, lambda a: (0.5 / np.sqrt(a),)),
    "abs": _Function(np.abs, lambda a: (np.sign(a),)),
    "sin": _Function(np.sin, lambda a: (np.cos(a),)),
    "cos": _Function(np.cos, lambda a: (-np.sin(a),)),
    "max": _Function(
        np.maximum, lambda a, b: (np.heaviside(a - b, 0.5), np.heaviside(b - a, 0.5)), 2
    ),
    "min": _Function(
        np.minimum, lambda a, b: (np.heaviside(b - a, 0.5), np.heaviside(a - b, 0.5)), 2
    ),
}


class Cycle(NamedTuple):
    """A date's place in a cycle of so many `seconds`, in a `unit`. 1970 began at `start`."""

    seconds: float
    unit: float
    start: float = 0.0

    @property
    def length(self) -> float:
        return self.seconds / self.unit

    def place(self, days: Any) -> Any:
        # Whole seconds are exact, so that no rounding of the days can put 9:00 before 9.
        seconds = np.floor(days * SECONDS_A_DAY + 0.5) + self.start
        return (seconds - self.seconds * np.floor(seconds / self.seconds)) / self.unit

    def slopes(self, days: Any) -> tuple:
        return (SECONDS_A_DAY / self.unit,)


SECONDS_A_DAY = 86_400.0
CYCLES = {
    "hour": Cycle(SECONDS_A_DAY, 3600.0),
    "weekday": Cycle(7 * SECONDS_A_DAY, SECONDS_A_DAY, 3 * SECONDS_A_DAY),  # 0 is Monday
    "yearday": Cycle(31_556_952.0, SECONDS_A_DAY),  # the mean year: within two days of the calendar
}
_ALL = OPERATORS | COMPARISONS | CONNECTIVES | FUNCTIONS
_ALL |= {name: _Function(cycle.place, cycle.slopes) for name, cycle in CYCLES.items()}


@dataclass(frozen=True)
class Call:
    function: str
    arguments: tuple[Expression, ...]

    def __post_init__(self) -> None:
        # A ufunc would take one argument too many as the place to write its result.
        if self.function not in _ALL or len(self.arguments) != arity(self.function):
            raise ValueError(f"{self.function!r} cannot take {len(self.arguments)} arguments")


@dataclass(frozen=True)
class Piecewise:
    """A polynomial of `argument` before the first knot, between each two, and from the last on.

    A piece lists the coefficients of 1, t, t², ..., where t runs from 0 to 1 between its knots.
    The two outer pieces take the t of their neighbours.
    """

    argument: Expression
    knots: tuple[float, ...]
    pieces: tuple[tuple[float, ...], ...]

    def __post_init__(self) -> None:
        is_rising = len(self.knots) > 1 and all(a < b for a, b in pairwise(self.knots))
        is_table = len({*map(len, self.pieces)}) == 1 and len(self.pieces[0]) > 1
        if not (is_rising and is_table and len(self.pieces) == len(self.knots) + 1):
            raise ValueError("a spline's pieces do not fit its knots")

    @property
    def arguments(self) -> tuple[Expression]:
        return (self.argument,)

    @property
    def starts(self) -> np.ndarray:
        return np.array([self.knots[0], *self.knots[:-1], self.knots[-2]])

    @property
    def widths(self) -> np.ndarray:
        return np.array([self.knots[1], *self.knots[1:], self.knots[-1]]) - self.starts

    def locate(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each value's piece, and its t."""
        piece = np.searchsorted(self.knots, x, side="right")
        return piece, (x - self.starts.take(piece)) / self.widths.take(piece)

    def slope(self, x: np.ndarray) -> np.ndarray:
        pieces = np.array(self.pieces)
        slopes = pieces[:, 1:] * np.arange(1, pieces.shape[1]) / self.widths[:, None]
        return _horner(slopes, *self.locate(x))


def _horner(pieces: np.ndarray, piece: np.ndarray, t: np.ndarray) -> np.ndarray:
    highest, *lower = pieces.T[::-1]
    result = highest.take(piece)
    for coefficients in lower:
        result *= t
        result += coefficients.take(piece)
    return result


@dataclass(frozen=True)
class Among:
    """Whether a column has one of some `values`, which may be levels, numbers or dates."""

    column: str
    values: tuple[str | float, ...]


# A string is a column's name.
Operand = str | Among
Expression = Call | Piecewise | Among | str | float


def arity(function: str) -> int:
    return _ALL[function].arity


def call(function: str, *arguments: Expression) -> Call:
    return Call(function, tuple(float(a) if isinstance(a, int | float) else a for a in arguments))


def function_named(name: str) -> Callable[..., Any]:
    return _ALL[name].compute


def evaluate(expression: Expression, numbers: Mapping[Any, np.ndarray]) -> Any:
    """Compute an expression from the `numbers` of its operands.

    Outside a function's domain the result is NaN or infinite.
    """
    if isinstance(expression, Operand):
        return numbers[expression]
    if isinstance(expression, Piecewise):
        return next(evaluate_each([expression], numbers))
    if not isinstance(expression, Call):
        return expression
    with np.errstate(all="ignore"):
        return _ALL[expression.function].compute(*_arguments(expression, numbers))


def evaluate_each(
    expressions: Iterable[Expression], numbers: Mapping[Any, np.ndarray]
) -> Iterator[Any]:
    """Compute the columns of a basis. Those of a spline share the search among its knots."""
    located = {}
    for expression in expressions:
        if not isinstance(expression, Piecewise):
            yield evaluate(expression, numbers)
            continue
        with np.errstate(all="ignore"):
            if (key := (expression.argument, expression.knots)) not in located:
                located[key] = expression.locate(*_arguments(expression, numbers))
            result = _horner(np.array(expression.pieces), *located[key])
        yield result


def derivative(expression: Expression, name: str, numbers: Mapping[Any, np.ndarray]) -> Any:
    """Differentiate by one column with the chain rule."""
    if not isinstance(expression, Call | Piecewise):
        return float(expression == name)
    inner = [derivative(argument, name, numbers) for argument in expression.arguments]
    values = _arguments(expression, numbers)
    with np.errstate(all="ignore"):
        if isinstance(expression, Piecewise):
            outer: tuple = (expression.slope(*values),)
        else:
            outer = _ALL[expression.function].slopes(*values)
        return sum(np.where(b == 0, 0.0, a * b) for a, b in zip(outer, inner, strict=True))


def _arguments(expression: Call | Piecewise, numbers: Mapping[Any, np.ndarray]) -> list[np.ndarray]:
    return [np.asarray(evaluate(each, numbers), np.float64) for each in expression.arguments]


def cycle_of(expression: Expression) -> Cycle | None:
    return CYCLES.get(expression.function) if isinstance(expression, Call) else None


def is_condition(expression: Expression) -> bool:
    if isinstance(expression, Call):
        return expression.function in COMPARISONS or expression.function in CONNECTIVES
    return isinstance(expression, Among)


def operands_in(expression: Expression) -> list[Operand]:
    if isinstance(expression, Call | Piecewise):
        return [operand for each in expression.arguments for operand in operands_in(each)]
    return [expression] if isinstance(expression, Operand) else []


def column_of(operand: Operand) -> str:
    return operand if isinstance(operand, str) else operand.column


def variables_in(expression: Expression) -> tuple[str, ...]:
    """The columns that an expression reads, in order of appearance."""
    return tuple(dict.fromkeys(map(column_of, operands_in(expression))))
