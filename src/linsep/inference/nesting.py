"""Whether one model's terms can express another's, as a spline can a line, and what they add.

That is a question about functions, so made-up rows answer it as well as the training rows would.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from linsep.base.arrays import Array
from linsep.base.errors import InputError
from linsep.base.notices import listed
from linsep.base.row_errors import RowError
from linsep.features.cells import from_days
from linsep.features.frames import design_of
from linsep.inference.scenarios import sources_of
from linsep.model.recipe.columns import Categories, Date, Numeric
from linsep.model.recipe.expressions import Expression, Piecewise
from linsep.model.recipe.recipe import Recipe
from linsep.model.recipe.terms import Factor, IsMissing, Term, Values, Whole

_ROWS_A_COLUMN, _SPARE_ROWS = 20, 2000
_MOST_COMPARED = 1000
# A smaller part of a column's length is rounding error.
_TOLERANCE = 1e-7


class NotNested(InputError):
    """The larger model cannot express the smaller."""


class Restriction(NamedTuple):
    """The smaller model is the larger with `directions.T @ contrasts[rows]` held at 0."""

    rows: Array
    directions: Array | None  # orthonormal columns; None if those rows themselves are 0

    @property
    def size(self) -> int:
        return len(self.rows) if self.directions is None else self.directions.shape[1]


def restriction(small: Recipe, small_free: Array, large: Recipe, free: Array) -> Restriction:
    """Compare two recipes, of which the masks mark the rows of parameters that were estimated."""
    spans = dict(zip(large.terms, large.spans, strict=True))
    is_shared, own = np.zeros(len(free), bool), {}
    # Within matched sets a constant cancels, so every model is as good as one that has it.
    small_has_constant, has_constant = (r.intercept or bool(r.target.sets) for r in (small, large))
    is_shared[0] = small_has_constant or not has_constant
    for term, span in zip(small.terms, small.spans, strict=True):
        fitted = small_free[1:][span]
        if term in spans and free[1:][spans[term]][fitted].all():
            is_shared[1:][spans[term]] = fitted
        elif fitted.any():
            own[term] = span
    lacks_constant = small_has_constant and not has_constant
    if not own and not lacks_constant:
        return Restriction(np.flatnonzero(free & ~is_shared), None)

    columns = sources_of(small, (name for term in own for name in term.variables))
    related = {
        term: span
        for term, span in spans.items()
        if lacks_constant or columns & sources_of(large, term.variables)
    }
    frame = _made_up_rows(small, large, sum(s.stop - s.start for s in related.values()), own)
    wanted, _ = _columns(small, own, frame, np.append(lacks_constant, small_free[1:]))
    offered, rows = _columns(large, related, frame, np.append(has_constant, free[1:]))
    scale = np.linalg.norm(offered, axis=0) + np.finfo(float).tiny
    wanted /= np.linalg.norm(wanted, axis=0) + np.finfo(float).tiny
    solution = np.linalg.lstsq(offered / scale, wanted, rcond=None)[0]
    if np.linalg.norm(offered / scale @ solution - wanted, axis=0).max() > _TOLERANCE:
        names = listed([term.label for term in own] or ["the intercept"])
        raise NotNested(f"The models are not nested: the larger cannot express {names}.")

    is_tested = ~is_shared[rows]
    axes, sizes, _ = np.linalg.svd(solution[is_tested])
    kept = axes[:, : np.count_nonzero(sizes > _TOLERANCE)] / scale[is_tested, np.newaxis]
    added = np.linalg.qr(kept, mode="complete").Q[:, kept.shape[1] :]
    dropped = np.setdiff1d(np.flatnonzero(free & ~is_shared), rows)
    directions = np.zeros((len(added) + len(dropped), added.shape[1] + len(dropped)))
    directions[: len(added), : added.shape[1]] = added
    directions[len(added) :, added.shape[1] :] = np.eye(len(dropped))
    return Restriction(np.r_[rows[is_tested], dropped], directions)


def _columns(
    recipe: Recipe, terms: dict[Term, slice], frame: pl.DataFrame, is_wanted: Array
) -> tuple[Array, Array]:
    """Return the wanted columns among the constant and some terms, and their rows of parameters."""
    rows = np.concatenate([[0], *(np.arange(s.start, s.stop) + 1 for s in terms.values())])
    try:
        design = design_of(replace(recipe, terms=tuple(terms), offset=None), frame)
    except RowError as error:
        raise _unclear(terms) from error
    values = np.column_stack([np.ones(frame.height), design.to_dense()])
    return values[:, is_wanted[rows]], rows[is_wanted[rows]]


def _unclear(terms: dict[Term, slice]) -> NotNested:
    return NotNested(
        f"It is not clear whether the models are nested in {listed([t.label for t in terms])}. "
        "Write the smaller model's terms in the larger one's formula too."
    )


def _made_up_rows(
    small: Recipe, large: Recipe, n_columns: int, terms: dict[Term, slice]
) -> pl.DataFrame:
    columns = {column.name: column for column in (*small.columns, *large.columns)}
    is_plain = not any(isinstance(term.factors[0], Whole | IsMissing) for term in terms)
    if n_columns > _MOST_COMPARED or not is_plain:
        raise _unclear(terms)
    # A number that either model takes as levels has only those values.
    levels = {c.name: c for c in (*small.columns, *large.columns) if isinstance(c, Categories)}
    for each in (*small.derived, *large.derived):
        if isinstance(each.expression, str) and type(columns[each.expression]) is Numeric:
            levels[each.expression] = each.column
    rng, n_rows = np.random.default_rng(0), _SPARE_ROWS + _ROWS_A_COLUMN * n_columns
    return pl.DataFrame(
        {name: _drawn(levels.get(name, column), rng, n_rows) for name, column in columns.items()}
    )


def _drawn(column: Any, rng: np.random.Generator, n_rows: int) -> pl.Series:
    if isinstance(column, Categories):
        return pl.Series(column.levels).gather(rng.integers(len(column.levels), size=n_rows))
    if not isinstance(column, Numeric):
        return pl.repeat(None, n_rows, dtype=pl.String, eager=True)
    low, high = np.nan_to_num([column.low, column.high], neginf=column.fill, posinf=column.fill)
    # Knots lie where the rows do, which in a skewed column is near an end, or near the mean.
    origin = rng.choice([low, column.fill, high], n_rows)
    share = np.where(rng.random(n_rows) < 0.5, 1, 10 ** rng.uniform(-6, 0, n_rows))
    values = origin + share * (rng.uniform(low, high, n_rows) - origin)
    return from_days(pl.Series(values)) if isinstance(column, Date) else pl.Series(values)


def straightened(recipe: Recipe) -> dict[str, Recipe]:
    """For each spline by its label, the recipe with a line in its place, in interactions too."""
    splines = {f: None for term in recipe.terms for f in term.factors if _argument(f)}
    found = {}
    for spline in splines:
        assert isinstance(spline, Values)
        label = spline.names[0].removesuffix("[1]")
        line = Values((label,), _argument(spline))
        terms = [
            replace(term, factors=tuple(line if f == spline else f for f in term.factors))
            for term in recipe.terms
        ]
        found[label] = replace(recipe, terms=tuple(terms))
    return found


def _argument(factor: Factor) -> tuple[Expression, ...]:
    if isinstance(factor, Values) and isinstance(first := factor.expressions[0], Piecewise):
        return first.arguments
    return ()
