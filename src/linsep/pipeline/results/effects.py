"""Each variable's average effect on the probabilities."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import polars as pl

from linsep.base.arrays import Array, concatenate_each
from linsep.base.blas import serial_blas
from linsep.base.errors import InputError
from linsep.base.notices import listed
from linsep.features.blocks import training_rows
from linsep.features.frames import read_column, read_columns
from linsep.features.responses import response_of
from linsep.inference.effects import Effects
from linsep.inference.table import class_column, wald
from linsep.model.fitted import Fitted
from linsep.model.recipe.columns import Categories, Numeric
from linsep.model.recipe.recipe import Recipe
from linsep.model.recipe.terms import Indicators
from linsep.model.rules import CalibratedRule
from linsep.pipeline.results.prediction import new_rows, numbered_batches
from linsep.pipeline.results.row_tables import training_batches
from linsep.pipeline.results.uncertainty import (
    linear_rule,
    revised_estimates,
    training_source,
)
from linsep.sources.source import add_up

# Each level's effect costs a pass over all rows.
_MOST_LEVELS = 1000


@serial_blas()
def effects_table(
    model: Fitted,
    data: Any,
    variables: str | Sequence[str] | None,
    cov: str | None,
    cluster: str | None,
    level: float,
) -> pl.DataFrame:
    model = model.without_missing_shifts()
    if model.route is None or isinstance(model.rule, CalibratedRule):
        raise InputError("Marginal effects need a regression, such as model='logistic'.")
    training_source(model, data)  # which refuses other rows
    estimates = revised_estimates(model, data, cov, cluster) if cov or cluster else model.estimates
    recipe, df = model.recipe, estimates.df if estimates else None
    names = _effect_variables(recipe, variables)
    two_values = _two_valued(model, data, names)
    total, sums = add_up(_effect_sums(model, data, names, two_values))
    effect, gradient = (part / total for part in concatenate_each(sums))
    terms = [term for name in names for term in _effect_names(recipe, name)]

    std_error = np.full(effect.shape, np.nan)
    if estimates:
        if covariance := estimates.covariance:
            std_error = np.sqrt([[covariance.variance_of(g) for g in each] for each in gradient])
        aliased, separated = (
            np.concatenate([_rests_on(recipe, name, rows[1:]) for name in names])
            for rows in (estimates.left_out, (~estimates.finite).sum(axis=1) > 0)
        )
        effect[aliased], std_error[separated] = np.nan, np.nan

    codes = np.array([1]) if len(model.classes) == 2 else np.arange(len(model.classes))
    numbers = {"estimate": effect, **wald(effect, std_error, level, df)}
    return pl.DataFrame(
        {
            "class": class_column(model.classes, codes.repeat(len(terms))),
            "term": terms * len(codes),
            **{name: values[:, codes].T.ravel() for name, values in numbers.items()},
        },
        nan_to_null=True,
    )


def _effect_variables(recipe: Recipe, wanted: str | Sequence[str] | None) -> list[str]:
    used = dict.fromkeys(name for term in recipe.terms for name in term.variables)
    known = [name for name in used if isinstance(recipe.column(name), Numeric | Categories)]
    names = known if wanted is None else [wanted] if isinstance(wanted, str) else list(wanted)
    if not known:
        raise InputError("This model has no numeric or categorical variable to give effects for.")
    if not names or set(names) - set(known):
        raise InputError(f"variables is {wanted!r}; choose from {listed(known)}.")
    for name in names:
        if len(_effect_names(recipe, name)) > _MOST_LEVELS:
            raise InputError(
                f"{name!r} has over {_MOST_LEVELS:,} levels, too many for marginal effects. "
                "Name the other variables in `variables`."
            )
    return names


def _effect_names(recipe: Recipe, name: str) -> Sequence[str]:
    column = recipe.column(name)
    return Indicators(name, column.levels, 1).names if isinstance(column, Categories) else [name]


def _two_valued(model: Fitted, data: Any, names: list[str]) -> dict[str, list[float]]:
    """Find the numbers that have just two values in the training rows."""
    recipe = model.recipe
    seen = {name: np.empty(0) for name in names if isinstance(recipe.column(name), Numeric)}
    for _, frame in numbered_batches(new_rows(model, data), recipe.training_inputs):
        kept = training_rows(recipe, frame)
        for name in list(seen):
            values = np.append(seen.pop(name), read_column(recipe.column(name), frame[name])[kept])
            values = values[~np.isnan(values)]
            ends = np.unique([values.min(), values.max()]) if values.size else values
            if np.isin(values, ends).all():
                seen[name] = ends
        if not seen:
            break
    return {name: ends.tolist() for name, ends in seen.items() if len(ends) == 2}


def _effect_sums(
    model: Fitted, data: Any, names: list[str], two_values: dict[str, list[float]]
) -> Iterator[tuple[float, tuple]]:
    recipe, rule = model.recipe, linear_rule(model)
    for _, frame, block in training_batches(model, data):
        frame = frame[response_of(recipe.target).row_of_each_case(frame.height)]
        effects = Effects(recipe, read_columns(recipe, frame), block, rule)
        sums = tuple(effects.of(name, two_values.get(name, ())) for name in names)
        yield float(block.weights.sum()), sums


def _rests_on(recipe: Recipe, name: str, marked: Array) -> Array:
    """Say which of a variable's effects need the coefficient of a marked design column."""
    spans = [span for _, span in recipe.terms_using(name)]
    effects = list(_effect_names(recipe, name))
    if len(spans) == 1 and recipe.names[spans[0]] == effects:
        return marked[spans[0]]
    return np.full(len(effects), any(marked[span].any() for span in spans))
