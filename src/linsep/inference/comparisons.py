"""What a table of odds ratios compares: each level with its reference, or one value with another.

A variable in an interaction is compared at each value of the variables that it interacts with.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from math import prod
from typing import NamedTuple

import numpy as np

from linsep.base.arrays import Array
from linsep.base.errors import InputError
from linsep.inference.scenarios import difference, sources_of, spell_value
from linsep.model.recipe.columns import Categories, Date
from linsep.model.recipe.recipe import Recipe
from linsep.model.recipe.terms import IsMissing, Term, Values

MOST_COMPARISONS = 1000


class Variable(NamedTuple):
    """A variable with those that modify its effect, or a term that is read by its coefficients."""

    name: str
    sources: frozenset[str]  # the table's columns behind it and its modifiers
    modifiers: tuple[str, ...] = ()
    is_linear: bool = False  # one unit more has the same effect at any value
    columns: tuple[str, ...] = ()  # the design columns of a term that is read by its coefficients


@dataclass(frozen=True)
class Comparison:
    """One row: a variable at `value` against at `reference`, with its modifiers as in `given`."""

    variable: Variable
    term: str
    level: str
    value: float
    reference: float = 0.0
    given: Mapping[str, float] = field(default_factory=dict)
    cell: Mapping[str, float] | None = None  # the values of the rows to count, if any


def variables_of(recipe: Recipe) -> list[Variable]:
    """Return the variables in the order of the terms."""
    terms = [term for term in recipe.terms if not isinstance(term.factors[0], IsMissing)]
    used = list(dict.fromkeys(name for term in terms for name in term.variables))
    sources = {name: sources_of(recipe, [name]) for name in used}
    # A band of a number that is also used otherwise cannot change while that number stays.
    tied = {a for a in used if any(a != b and sources[a] & sources[b] for b in used)}
    parts = {
        term: [s for v in term.variables for s in (sorted(sources[v]) if v in tied else [v])]
        for term in terms
    }
    found: dict[str, Variable] = {}
    for term, span in zip(recipe.terms, recipe.spans, strict=True):
        names = parts.get(term, [])
        is_alone = all(other is term or {*names}.isdisjoint(parts[other]) for other in terms)
        if not names or term.whole or (is_alone and _is_transform(term)):
            behind = frozenset(sources_of(recipe, term.variables))
            found[term.label] = Variable(term.label, behind, columns=tuple(recipe.names[span]))
            continue
        for name in names:
            own = [other for other in terms if name in parts[other]]
            others = tuple(dict.fromkeys(n for other in own for n in parts[other] if n != name))
            behind = frozenset(sources_of(recipe, [name, *others]))
            is_linear = name in used and name not in tied and all(_is_linear(t, name) for t in own)
            found.setdefault(name, Variable(name, behind, others, is_linear))
    return list(found.values())


def _is_transform(term: Term) -> bool:
    """Whether a term is one function of some columns, such as log(x)."""
    factor, *others = term.factors
    if others or not isinstance(factor, Values):
        return False
    return not factor.is_basis and factor.expressions != factor.variables


def _is_linear(term: Term, name: str) -> bool:
    uses = [factor for factor in term.factors if name in factor.variables]
    return len(uses) == 1 and isinstance(uses[0], Values) and uses[0].expressions == (name,)


def comparisons_of(
    recipe: Recipe,
    variables: Sequence[Variable],
    per: Mapping[str, float],
    at: Mapping[str, Sequence[float]],
    two_values: Mapping[str, Sequence[float]],
    quartiles: Mapping[str, Sequence[float]],
) -> list[Comparison]:
    """A number is set to its values in `at`, or to its only two, or else by its quartiles."""

    def settings(name: str) -> Sequence[float]:
        if isinstance(column := recipe.column(name), Categories):
            return at.get(name) or range(len(column.levels))
        return at.get(name) or two_values.get(name) or quartiles[name][1:2]

    rows: list[Comparison] = []
    for variable in variables:
        name, values = variable.name, None
        if variable.columns:
            size = len(variable.columns)
        else:
            values = _compared(recipe, variable, per, at, two_values, quartiles)
            size = len(values or "1") * prod(len(settings(each)) for each in variable.modifiers)
        if len(rows) + size > MOST_COMPARISONS:
            raise InputError(
                f"With {name!r}, the table would have over {MOST_COMPARISONS:,} rows. Name the "
                "other variables in `variables`, or some of its levels in `at`."
            )
        unit = per.get(name, 1.0)
        rows += [
            Comparison(variable, column, _per(per, name), unit, cell={} if size == 1 else None)
            for column in variable.columns
        ]
        for chosen in product(*map(settings, variable.modifiers)) if not variable.columns else ():
            given = dict(zip(variable.modifiers, chosen, strict=True))
            rows += _rows(recipe, variable, values, given, per, two_values)
    return rows


def _compared(
    recipe: Recipe,
    variable: Variable,
    per: Mapping[str, float],
    at: Mapping[str, Sequence[float]],
    two_values: Mapping[str, Sequence[float]],
    quartiles: Mapping[str, Sequence[float]],
) -> Sequence[float] | None:
    """Return the values to compare, the reference first; None for a number that goes per unit."""
    name = variable.name
    if name in per:
        return None
    if len(at.get(name, ())) > 1:
        return at[name]
    if isinstance(column := recipe.column(name), Categories):
        return range(len(column.levels))
    if name in two_values and (not variable.is_linear or np.ptp(two_values[name]) == 1):
        return two_values[name]
    if variable.is_linear:
        return None
    low, median, high = quartiles[name]
    reference = at[name][0] if name in at else median
    values = list(dict.fromkeys([reference, low, median, high]))
    return values if len(values) > 1 else list(dict.fromkeys([reference, column.low, column.high]))


def _per(per: Mapping[str, float], name: str, unit: str = "") -> str:
    if name not in per:
        return unit and f"per {unit}"
    return f"per {per[name]:,.10g}" + (unit and f" {unit}s")


def _rows(
    recipe: Recipe,
    variable: Variable,
    values: Sequence[float] | None,
    given: dict[str, float],
    per: Mapping[str, float],
    two_values: Mapping[str, Sequence[float]],
) -> Iterator[Comparison]:
    def is_discrete(name: str) -> bool:
        return name in two_values or isinstance(recipe.column(name), Categories)

    name, column = variable.name, recipe.column(variable.name)
    cell = {other: value for other, value in given.items() if is_discrete(other)}
    where = ", ".join(f"{other}={spell_value(recipe, other, v)}" for other, v in given.items())
    where = where and f" | {where}"
    if values is None:
        level = _per(per, name, "day" if isinstance(column, Date) else "")
        yield Comparison(variable, name + where, level, per.get(name, 1.0), 0.0, given, cell)
        return
    for value in values if is_discrete(name) else sorted(values):
        level = spell_value(recipe, name, value)
        # The step of a 0-or-1 number has its coefficient's name.
        is_slope = variable.is_linear and name in two_values and value - values[0] == 1
        term = name if is_slope else f"{name}={level}"
        own = {**cell, name: value} if is_discrete(name) else None
        yield Comparison(variable, term + where, level, value, values[0], given, own)


def weights_of(recipe: Recipe, rows: Sequence[Comparison]) -> Array:
    """Return each comparison of one variable as weights on the parameters. Offsets stay."""
    variable, values = rows[0].variable, np.array([row.value for row in rows])
    if variable.columns:
        places = {name: place for place, name in enumerate(recipe.names, 1)}
        weights = np.zeros((len(rows), recipe.n_columns + 1))
        weights[range(len(rows)), [places[row.term] for row in rows]] = values
        return weights
    given = {name: np.array([row.given[name] for row in rows]) for name in variable.modifiers}
    references = np.array([row.reference for row in rows])
    sides = ({**given, variable.name: each} for each in (values, references))
    return difference(replace(recipe, offset=None), *sides)[0]
