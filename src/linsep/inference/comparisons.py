"""What a table of odds ratios compares: each level with its reference, or one value with another.

A variable in an interaction is compared at each value of the variables that it interacts with.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, islice, product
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


def variables_of(recipe: Recipe, valued: Collection[str]) -> list[Variable]:
    """Return the variables in the order of the terms.

    The `valued` columns have values to compare, so they stand in place of their bands or functions.
    """
    terms = [term for term in recipe.terms if not isinstance(term.factors[0], IsMissing)]
    used = list(dict.fromkeys(name for term in terms for name in term.variables))
    sources = {name: sources_of(recipe, [name]) for name in used}
    # A band of a number that is also used otherwise cannot change while that number stays.
    tied = {a for a in used if any(a != b and sources[a] & sources[b] for b in used)}
    tied |= {a for a in used if a not in sources[a] and sources[a].intersection(valued)}
    parts = {
        term: [s for v in term.variables for s in (sorted(sources[v]) if v in tied else [v])]
        for term in terms
    }
    found: dict[str, Variable] = {}
    for term, span in recipe.placed_terms:
        names = parts.get(term, [])
        is_alone = all(other is term or {*names}.isdisjoint(parts[other]) for other in terms)
        is_per_unit = is_alone and _is_transform(term) and {*names}.isdisjoint(valued)
        if not names or term.whole or is_per_unit:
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


@dataclass(frozen=True)
class Choices:
    """What decides the values at which numbers are compared: the user, or else the rows."""

    recipe: Recipe
    per: Mapping[str, float]
    at: Mapping[str, Sequence[float]]
    two_values: Mapping[str, Sequence[float]]  # of the numbers that have no others
    quartiles: Mapping[str, Sequence[float]]

    def comparisons(self, variables: Sequence[Variable]) -> list[Comparison]:
        rows = list(islice(chain.from_iterable(map(self._rows, variables)), MOST_COMPARISONS + 1))
        if len(rows) > MOST_COMPARISONS:
            raise InputError(
                f"With {rows[-1].variable.name!r}, the table would have over {MOST_COMPARISONS:,} "
                "rows. Name the other variables in `variables`, or some of its levels in `at`."
            )
        return rows

    def _rows(self, variable: Variable) -> Iterator[Comparison]:
        if variable.columns:
            cell: dict[str, float] | None = {} if len(variable.columns) == 1 else None
            unit, level = self.per.get(variable.name, 1.0), self._per(variable.name)
            yield from (Comparison(variable, c, level, unit, cell=cell) for c in variable.columns)
            return
        for held in product(*map(self._held, variable.modifiers)):
            yield from self._rows_given(variable, dict(zip(variable.modifiers, held, strict=True)))

    def _rows_given(self, variable: Variable, given: dict[str, float]) -> Iterator[Comparison]:
        recipe, name = self.recipe, variable.name
        cell = {other: value for other, value in given.items() if self._is_discrete(other)}
        where = ", ".join(f"{other}={spell_value(recipe, other, v)}" for other, v in given.items())
        where = where and f" | {where}"
        if (values := self._compared(variable)) is None:
            level = self._per(name, "day" if isinstance(recipe.column(name), Date) else "")
            unit = self.per.get(name, 1.0)
            yield Comparison(variable, name + where, level, unit, 0.0, given, cell)
            return
        for value in values if self._is_discrete(name) else sorted(values):
            level = spell_value(recipe, name, value)
            # The step of a 0-or-1 number has its coefficient's name.
            is_slope = variable.is_linear and name in self.two_values and value - values[0] == 1
            term = name if is_slope else f"{name}={level}"
            own = {**cell, name: value} if self._is_discrete(name) else None
            yield Comparison(variable, term + where, level, value, values[0], given, own)

    def _compared(self, variable: Variable) -> Sequence[float] | None:
        """Return the values to compare, the reference first; None for a ratio per unit."""
        name, column = variable.name, self.recipe.column(variable.name)
        named, two = self.at.get(name, ()), self.two_values.get(name)
        if name in self.per:
            return None
        if len(named) > 1:
            return named
        if isinstance(column, Categories):
            return list(dict.fromkeys([*named, *range(len(column.levels))]))
        if two and (not variable.is_linear or two[1] - two[0] == 1):
            return list(dict.fromkeys([*named, *two]))
        if variable.is_linear:
            return None
        quartiles = self.quartiles[name]
        others = quartiles if len(set(quartiles)) > 1 else (column.low, column.high)
        return list(dict.fromkeys([*(named or quartiles[1:2]), *others]))

    def _held(self, name: str) -> Sequence[float]:
        """Return the values of a modifier."""
        if isinstance(column := self.recipe.column(name), Categories):
            return self.at.get(name) or range(len(column.levels))
        return self.at.get(name) or self.two_values.get(name) or self.quartiles[name][1:2]

    def _is_discrete(self, name: str) -> bool:
        return name in self.two_values or isinstance(self.recipe.column(name), Categories)

    def _per(self, name: str, unit: str = "") -> str:
        if name not in self.per:
            return unit and f"per {unit}"
        return f"per {self.per[name]:,.10g}" + (unit and f" {unit}s")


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
