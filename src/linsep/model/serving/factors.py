"""The columns of a factor in which one row is not 0.

The recipe can build any factor from arrays of one row. It spends 10 to 100 µs on that, so the usual
cases are found from the row's plain numbers, and only the others are left to it.
"""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Mapping
from operator import itemgetter
from typing import Any

import numpy as np

from linsep.base.arrays import Array
from linsep.model.recipe.columns import MISSING, Categories, Numeric
from linsep.model.recipe.expressions import Call, Expression, Piecewise, function_named, operands_in
from linsep.model.recipe.local_bases import Hats, Pooled, Steps
from linsep.model.recipe.recipe import Recipe
from linsep.model.recipe.terms import Factor, Indicators, IsMissing, Term, Values

RowValues = Mapping[str, Any]
Pairs = list[tuple[int, float]]
FactorEntries = Callable[[RowValues], Pairs]


def one_row(values: RowValues, names: tuple[str, ...]) -> dict[str, Array]:
    """Return some of a row's values as the arrays that a recipe takes."""
    return {name: np.array([values[name]]) for name in names}


def fill_of(recipe: Recipe, name: str) -> float:
    return math.nan if recipe.missing == "keep" else recipe.column(name).fill


def entries_of(factor: Factor, recipe: Recipe) -> FactorEntries:
    def by_recipe(values: RowValues) -> Pairs:
        design = recipe.build_factor(factor, one_row(values, names))
        return [pair for pair in enumerate(design.to_dense()[0].tolist()) if pair[1]]

    names = factor.variables
    name, column = names[0], recipe.column(names[0])
    match factor:
        case Values(expressions=(str(),)) if isinstance(column, Numeric):
            fill = fill_of(recipe, name)
            return lambda values: [(0, x if (x := values[name]) == x else fill)]
        case Values() if all(_is_arithmetic(each, recipe) for each in factor.expressions):
            return _computed(factor.expressions, names, by_recipe)
        case Indicators():
            return _indicators(factor, by_recipe)
        case IsMissing() if isinstance(column, Categories):
            return lambda values: [(0, 1.0)] if values[name] == MISSING else []
        case IsMissing() if isinstance(column, Numeric):
            return lambda values: [(0, 1.0)] if math.isnan(values[name]) else []
        case Pooled():
            places = {code: place for place, code in enumerate(factor.codes)}
            return lambda values: [(places.get(values[name], len(places)), 1.0)]
        case Hats() | Steps() if _is_arithmetic(factor.expression, recipe):
            locate = _hats(factor) if isinstance(factor, Hats) else _steps(factor)
            if isinstance(factor.expression, str):
                return lambda values: locate(values[name])
            return _computed((factor.expression,), names, by_recipe, lambda x: locate(x[0]))
    return by_recipe


def cell_entries(term: Term) -> FactorEntries:
    """Of a term that has columns only for the combinations of levels that training saw."""
    cells = np.ascontiguousarray(term.cells, np.int64).data
    factors: Any = term.factors
    slowest_first = [(f.column, f.first, len(f.levels) - f.first) for f in reversed(factors)]

    def entries(values: RowValues) -> Pairs:
        cell = 0
        for name, first, width in slowest_first:
            if values[name] < first:
                return []
            cell = cell * width + values[name] - first
        place = bisect_left(cells, cell)
        return [(place, 1.0)] if place < len(cells) and cells[place] == cell else []

    return entries


def _indicators(factor: Indicators, by_recipe: FactorEntries) -> FactorEntries:
    def entries(values: RowValues) -> Pairs:
        if (code := values[factor.column]) < 0:
            return by_recipe(values)
        return [(code - factor.first, 1.0)] if code >= factor.first else []

    return entries


def _hats(factor: Hats) -> Callable[[float], Pairs]:
    knots, columns = (array.tolist() for array in factor.grid)

    def locate(x: float) -> Pairs:
        if x != x:
            return [(len(factor.knots), 1.0)]
        above = bisect_right(knots, x)
        if not 0 < above < len(knots):
            return [(columns[max(above - 1, 0)], 1.0)]
        share = (x - knots[above - 1]) / (knots[above] - knots[above - 1])
        return [(columns[above - 1], 1 - share), (columns[above], share)]

    return locate


def _steps(factor: Steps) -> Callable[[float], Pairs]:
    return lambda x: [(bisect_right(factor.cuts, x) if x == x else len(factor.cuts) + 1, 1.0)]


def _is_arithmetic(expression: Expression, recipe: Recipe) -> bool:
    """Whether it reads only numbers, and tests no levels."""
    operands = operands_in(expression)
    return all(isinstance(o, str) and isinstance(recipe.column(o), Numeric) for o in operands)


def _computed(
    expressions: tuple[Expression, ...],
    names: tuple[str, ...],
    by_recipe: FactorEntries,
    pairs_of: Callable[[list[float]], Pairs] = lambda numbers: list(enumerate(numbers)),
) -> FactorEntries:
    """The recipe fills in missing values, and refuses numbers outside a function's domain."""
    functions = list(map(_function_of, expressions))

    @np.errstate(all="ignore")
    def entries(values: RowValues) -> Pairs:
        floats = {name: float(values[name]) for name in names}
        numbers = [float(function(floats)) for function in functions]
        is_plain = math.isfinite(sum(numbers) + sum(floats.values()))
        return pairs_of(numbers) if is_plain else by_recipe(values)

    return entries


def _function_of(expression: Any) -> Callable[[RowValues], Any]:
    if isinstance(expression, str):
        return itemgetter(expression)
    if not isinstance(expression, Call | Piecewise):
        return lambda _: expression
    first, *others = map(_function_of, expression.arguments)
    if isinstance(expression, Piecewise):
        return _piecewise(expression, first)
    compute = function_named(expression.function)
    if not others:
        return lambda values: compute(first(values))
    return lambda values: compute(first(values), others[0](values))


def _piecewise(spline: Piecewise, argument: Callable) -> Callable[[RowValues], float]:
    starts, widths = spline.starts.tolist(), spline.widths.tolist()

    def compute(values: RowValues) -> float:
        piece = bisect_right(spline.knots, x := float(argument(values)))
        t, result = (x - starts[piece]) / widths[piece], 0.0
        for coefficient in reversed(spline.pieces[piece]):
            result = result * t + coefficient
        return result

    return compute
