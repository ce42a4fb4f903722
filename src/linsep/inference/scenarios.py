"""Made-up rows, in which some variables have chosen values and all others their average."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from datetime import date
from numbers import Number
from typing import Any

import numpy as np
import polars as pl

from linsep.base.arrays import Array
from linsep.base.errors import InputError
from linsep.base.notices import did_you_mean, listed
from linsep.base.row_errors import located
from linsep.designs import Design
from linsep.features.frames import read_column
from linsep.features.kinds import find_level
from linsep.model.recipe.columns import UNSEEN, Categories, Date, Numeric, Vector
from linsep.model.recipe.expressions import variables_in
from linsep.model.recipe.operands import days_in, number_in
from linsep.model.recipe.recipe import Recipe

# For each variable that is set, a number or a level's code for each row.
Scenario = Mapping[str, Array]


def settable(recipe: Recipe) -> list[str]:
    """The variables that a scenario can set: numbers, dates and levels, derived ones included."""
    names = [*recipe.inputs, *(each.column.name for each in recipe.derived)]
    return [name for name in names if isinstance(recipe.column(name), Numeric | Categories)]


def sources_of(recipe: Recipe, names: Iterable[str]) -> set[str]:
    """Return the table's columns behind some variables, which may be derived."""
    derived = {each.column.name: variables_in(each.expression) for each in recipe.derived}
    return {source for name in names for source in derived.get(name, (name,))}


def meant(recipe: Recipe, name: str, known: Collection[str]) -> str:
    """A column's name also serves for the one known variable that is made of it, by cut() or so."""
    behind = {term.label: term.variables for term in recipe.terms}
    made = [each for each in known if sources_of(recipe, behind.get(each, [each])) == {name}]
    return made[0] if name not in known and len(made) == 1 else name


def require_variable(recipe: Recipe, name: str, option: str) -> None:
    if name not in (known := settable(recipe)):
        hint = did_you_mean(str(name), known, "variables")
        raise InputError(f"{option} names {name!r}, which is no variable of the model. {hint}")


def read_value(recipe: Recipe, name: str, value: Any, option: str) -> float:
    """Return what a user's value stands for: a number, a count of days, or a level's code."""
    require_variable(recipe, name, option)
    column = recipe.column(name)
    if isinstance(column, Categories):
        return column.levels.index(find_level(value, column.levels, name, f"A value of {option}"))
    if isinstance(column, Date):
        found = days_in(str(value)) if isinstance(value, date | str) else None
    else:
        found = number_in(str(value)) if isinstance(value, str | Number | np.bool_) else None
    if found is None or not np.isfinite(float(found)):
        wanted = "a date, such as '2024-01-31'" if isinstance(column, Date) else "a finite number"
        raise InputError(f"In {option}, {name!r} needs {wanted}, not {value!r}.")
    return float(found)


def read_scenario(recipe: Recipe, values: Any, option: str) -> dict[str, Array]:
    """Read a dict of users' values as a scenario of one row."""
    if not isinstance(values, Mapping):
        raise InputError(f"{option} takes a dict of values by column, such as {{'age': 60}}.")
    return {name: np.array([read_value(recipe, name, v, option)]) for name, v in values.items()}


def spell_value(recipe: Recipe, name: str, value: float) -> str:
    column = recipe.column(name)
    if isinstance(column, Categories):
        return str(column.levels[int(value)])
    return column.spell(value) if isinstance(column, Date) else f"{value:.10g}"


def rows_at(recipe: Recipe, scenario: Scenario, n_rows: int) -> tuple[Design, Array | None]:
    """Return the design and the offsets. A variable's one value serves all rows."""
    given = {
        name: np.broadcast_to(values, n_rows).astype(
            np.int32 if isinstance(recipe.column(name), Categories) else float
        )
        for name, values in scenario.items()
    }
    values = {column.name: _average(column, n_rows) for column in recipe.columns} | given
    values = values | recipe.derive(values) | given
    for each in recipe.derived:
        name, sources = each.column.name, sources_of(recipe, [each.column.name])
        if name not in given and not sources & set(given):
            values[name] = _average(each.column, n_rows)
        elif sources <= set(given) and (values[name] == UNSEEN).any():
            raise InputError(f"{name} has only the levels {listed(each.column.levels)}.")
    with located(lambda row: "At the chosen values"):
        return recipe.build_rows(values, n_rows)


def _average(column: Any, n_rows: int) -> Any:
    if isinstance(column, Categories):
        return np.full(n_rows, UNSEEN, np.int32)  # which takes the levels' shares
    if isinstance(column, Numeric | Vector):
        return np.full((n_rows, *np.shape(column.fill)), column.fill)
    return read_column(column, pl.repeat(None, n_rows, dtype=pl.String, eager=True))


def difference(recipe: Recipe, first: Scenario, second: Scenario) -> tuple[Array, Array]:
    """Return the first design less the second, with the intercept's 0, and so for the offsets.

    Only the terms that differ are built, so the others cancel whatever their columns hold.
    """
    changed = {name for name in first if np.any(first[name] != second[name])}
    placed = {term: span for name in sorted(changed) for term, span in recipe.terms_using(name)}
    offset = recipe.offset if changed & set(variables_in(recipe.offset or 0.0)) else None
    moving = replace(recipe, terms=tuple(placed), offset=offset)
    n_rows = max(len(values) for values in (*first.values(), *second.values()))
    (one, one_offset), (other, other_offset) = (rows_at(moving, s, n_rows) for s in (first, second))
    weights = np.zeros((n_rows, recipe.n_columns + 1))
    columns = [j + 1 for span in placed.values() for j in range(span.start, span.stop)]
    weights[:, columns] = one.to_dense() - other.to_dense()
    if one_offset is None or other_offset is None:
        return weights, np.zeros(n_rows)
    return weights, one_offset - other_offset


def unset_modifiers(recipe: Recipe, changed: Iterable[str], given: Iterable[str]) -> list[str]:
    """Name the columns, besides those `given`, on which the effect of a change depends."""
    given = set(given)
    shared = {v for name in changed for term, _ in recipe.terms_using(name) for v in term.variables}
    return sorted(sources_of(recipe, shared - given) - given)
