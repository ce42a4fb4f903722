"""A recipe's columns and expressions as nodes of arithmetic.

A missing value alone makes no node NULL or NaN, so either always marks a row without an answer.
"""

import math
from collections.abc import Sequence
from functools import cache, reduce

import numpy as np

from linsep.base.arrays import Array
from linsep.export.arithmetic import Cell, Code, Curve, IfMissing, Lookup, Match, Node, apply
from linsep.model.recipe.columns import Categories
from linsep.model.recipe.expressions import (
    COMPARISONS,
    CONNECTIVES,
    CYCLES,
    SECONDS_A_DAY,
    Among,
    Call,
    Cycle,
    Expression,
    Operand,
    Piecewise,
    column_of,
    is_condition,
)
from linsep.model.recipe.operands import by_level, number_in, numbers_among
from linsep.model.recipe.recipe import Recipe
from linsep.model.recipe.terms import Indicators

# With missing halfway between false and true, R's "and" is the least and its "or" the greatest.
_UNKNOWN = 0.5
_CONNECTIVES = {"&": "min", "|": "max"}


class Translator:
    """`guards` collects the values whose NULL or NaN a later operation might swallow."""

    def __init__(self, recipe: Recipe) -> None:
        self.recipe = recipe
        self.derived = {each.column.name: each for each in recipe.derived}
        self.guards: dict[Node, None] = {}
        self.cell = cache(lambda name, index: Cell(recipe.column(name), index))
        self.code = cache(self._code)
        self.filled = cache(self._filled)
        self.computed = cache(self._computed)
        self.truth = cache(self._truth)

    def cells_of(self, name: str) -> list[Node]:
        """An input's code, or its numbers with missing values filled."""
        if isinstance(column := self.recipe.column(name), Categories):
            return [self.code(name)]
        return [self.filled(name, index) for index in range(np.size(column.fill))]

    def is_missing(self, name: str, index: int = 0) -> Node:
        if isinstance(column := self.recipe.column(name), Categories):
            missing = np.isnan(by_level(Among(name, ()), column, fills=False))
            return Lookup((self.code(name),), missing.astype(float))
        return IfMissing(self.cell(name, index), 1.0, 0.0)

    def with_every_level(self, tables: Array, axis: int, factor: Indicators) -> Array:
        """Add the reference level, which has no effect, then unseen levels and missing values."""
        tables = np.insert(tables, [0] * factor.first, 0.0, axis=axis)
        shares = self.recipe.column(factor.column).shares
        shares = np.zeros_like(shares) if self.recipe.missing == "keep" else shares
        unknown = np.tensordot(shares, tables, (0, axis))
        return np.concatenate([tables, *[np.expand_dims(unknown, axis)] * 2], axis=axis)

    def _filled(self, name: str, index: int) -> Node:
        cell = self.cell(name, index)
        return IfMissing(cell, float(np.atleast_1d(cell.column.fill)[index]), cell)

    def _code(self, name: str) -> Node:
        column = self.recipe.column(name)
        if (derived := self.derived.get(name)) is None:
            return Code(column)
        expression, n_levels = derived.expression, len(column.levels)
        missing = n_levels + 1 if column.code(None) < 0 else column.code(None)
        if bands := derived.bands:
            seen = (level for level in column.levels if level in bands)
            codes = {float(bands.index(level)): float(column.code(level)) for level in seen}
            beyond = apply("*", self._has_missing(expression), float(len(bands)))
            band = apply("max", self.guarded(expression), beyond)
            return Match(band, codes | {float(len(bands)): missing}, n_levels)
        numbers = enumerate(map(number_in, column.levels))
        places = {number: float(place) for place, number in numbers if number is not None}
        if is_condition(expression):
            return Match(self.truth(expression), places | {_UNKNOWN: missing}, n_levels)
        cell = self.cell(expression, 0)
        return IfMissing(cell, float(missing), Match(cell, places, n_levels))

    def _computed(self, expression: Expression) -> Node:
        """An expression's value, once missing values are filled."""
        if isinstance(expression, Operand):
            return self._operand(expression)
        if isinstance(expression, Piecewise):
            return Curve(self.guarded(expression.argument), expression)
        if not isinstance(expression, Call):
            return float(expression)
        function = expression.function
        if function in CONNECTIVES:
            parts = [apply("!=", self.guarded(each), 0.0) for each in expression.arguments]
            return _connected(function, parts)
        may_swallow = function in (*COMPARISONS, "max", "min")
        x, *others = map(self.guarded if may_swallow else self.computed, expression.arguments)
        if function in ("log2", "log10"):
            return apply("/", apply("log", x), math.log(int(function[3:])))
        if function == "log1p":  # takes back what rounding did to 1 + x
            rounded = apply("+", x, 1.0)
            error = apply("-", apply("-", rounded, 1.0), x)
            return apply("-", apply("log", rounded), apply("/", error, rounded))
        if function in CYCLES:
            return _place_in(CYCLES[function], x)
        return apply(function, x, *others)

    def guarded(self, expression: Expression) -> Node:
        node = self.computed(expression)
        if isinstance(expression, Call | Piecewise) and not is_condition(expression):
            self.guards[node] = None
        return node

    def _operand(self, operand: Operand) -> Node:
        column = self.recipe.column(name := column_of(operand))
        if isinstance(column, Categories):
            return Lookup((self.code(name),), by_level(operand, column, fills=True))
        if isinstance(operand, str):
            return self.filled(name, 0)
        return Match(self.filled(name, 0), dict.fromkeys(numbers_among(operand), 1.0), 0.0)

    def _truth(self, expression: Expression) -> Node:
        """1 for true, 0 for false, and a half for missing."""
        if isinstance(expression, Call) and expression.function in CONNECTIVES:
            return _connected(expression.function, [*map(self.truth, expression.arguments)])
        if is_condition(expression):
            known = self.computed(expression)
        else:
            known = apply("!=", self.guarded(expression), 0.0)
        missing = self._has_missing(expression)
        return apply("max", apply("-", known, missing), apply("*", missing, _UNKNOWN))

    def _has_missing(self, expression: Expression) -> Node:
        if isinstance(expression, Among):
            return self.is_missing(expression.column)
        if isinstance(expression, str):
            return self.is_missing(expression)
        if not isinstance(expression, Call | Piecewise):
            return 0.0
        if isinstance(expression, Call) and expression.function in CONNECTIVES:
            return apply("==", self.truth(expression), _UNKNOWN)
        missing = [
            self._has_missing(each) for each in expression.arguments if not isinstance(each, float)
        ]
        return reduce(lambda a, b: apply("max", a, b), missing or [0.0])


def _place_in(cycle: Cycle, days: Node) -> Node:
    whole = apply("floor", apply("+", apply("*", days, SECONDS_A_DAY), 0.5))
    seconds = apply("+", whole, cycle.start)
    past = apply("*", cycle.seconds, apply("floor", apply("/", seconds, cycle.seconds)))
    return apply("/", apply("-", seconds, past), cycle.unit)


def _connected(function: str, truths: Sequence[Node]) -> Node:
    return apply("-", 1.0, *truths) if function == "!" else apply(_CONNECTIVES[function], *truths)
