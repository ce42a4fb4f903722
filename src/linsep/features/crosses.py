"""Crosses of many levels, which get a column only for each combination that occurs."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from linsep.base.arrays import Array
from linsep.base.errors import InputError
from linsep.features.formula import Atom
from linsep.features.frames import read_columns
from linsep.features.table_summary import Plan
from linsep.features.usable_rows import kept_rows, only
from linsep.model.recipe.columns import Categories, Numeric
from linsep.model.recipe.recipe import Recipe
from linsep.model.recipe.terms import MOST_CELLS, Indicators, Term

# A smaller cross keeps all its columns, as in R, and so does one that most of them serve.
_FEW_CELLS, _LEAST_OCCUPIED = 1000, 0.5


def with_observed_cells(recipe: Recipe, scan: Callable[..., Any], plan: Plan) -> Recipe:
    """An empty cell's column is 0 in every training row, so leaving it out changes no fit."""
    crosses = [term for term in recipe.terms if _is_large_cross(term)]
    narrowed = {
        term: replace(term, cells=cells)
        for term, cells in zip(crosses, observed_cells(crosses, recipe, scan, plan), strict=True)
        if 0 < len(cells) < _LEAST_OCCUPIED * term.n_products
    }
    if not narrowed:
        return recipe
    return replace(recipe, terms=tuple(narrowed.get(term, term) for term in recipe.terms))


def with_groups(
    recipe: Recipe,
    groupings: Mapping[tuple[str, ...], Sequence[Atom]],
    scan: Callable[..., Any],
    plan: Plan,
) -> Recipe:
    """Add a last term for each random intercept. As in any cross, an unseen group scores 0."""
    terms = []
    for names, atoms in groupings.items():
        factors = tuple(Indicators(a.label, recipe.column(a.label).levels, 0) for a in atoms)
        term = Term(f"(1 | {':'.join(names)})", factors, is_random=True)
        if len(factors) > 1:
            (cells,) = observed_cells([term], recipe, scan, plan)
        else:
            cells = np.arange(term.n_products)
        terms.append(replace(term, cells=cells))
    return replace(recipe, terms=(*recipe.terms, *terms))


def observed_cells(
    crosses: list[Term], recipe: Recipe, scan: Callable[..., Any], plan: Plan
) -> list[Array]:
    """Return the `cells` of some terms of levels, from one pass over the training rows."""
    if not crosses:
        return []
    for term in crosses:
        if term.n_products > MOST_CELLS:
            raise InputError(
                f"The levels of {term.label} have {term.n_products:,} combinations, and a cross "
                f"may have {MOST_CELLS:,}; cross fewer columns."
            )
    plain = tuple(column for column in recipe.columns if isinstance(column, Categories | Numeric))
    by_batch = scan(_cells_in, crosses, replace(recipe, columns=plain, terms=()), plan)
    return [np.unique(np.concatenate(cells)) for cells in zip(*by_batch, strict=True)]


def _is_large_cross(term: Term) -> bool:
    is_cross = len(term.factors) > 1 and all(isinstance(f, Indicators) for f in term.factors)
    return is_cross and term.cells is None and term.n_products > _FEW_CELLS


def _cells_in(
    frame: pl.DataFrame, crosses: list[Term], recipe: Recipe, plan: Plan
) -> list[list[Array]]:
    rows = only(frame, kept_rows(frame, plan.target, plan.weights, plan.complete_in))
    values = read_columns(recipe, rows)
    found = (np.unique(term.cell_of(values)) for term in crosses)
    return [[cells[cells >= 0] for cells in found]]
