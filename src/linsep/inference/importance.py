"""A term's importance: the mean of its absolute contribution, from the average row."""

import math

import numpy as np
import polars as pl

from linsep.base.arrays import Array
from linsep.inference.average_row import average_row_of
from linsep.inference.shapes import Shapes, linear_rule_of
from linsep.model.fitted import Fitted
from linsep.model.recipe.terms import Indicators, IsMissing, Values

# The mean absolute deviation of a normal variable, in standard deviations.
_NORMAL_DEVIATION = math.sqrt(2 / math.pi)


def recorded_importance(model: Fitted) -> tuple[Array, list[str]]:
    """Return a row for each term and a column for each score, and the terms that are not exact.

    Only a model with curves has measured them. In any other, a number is taken to be normal, and
    what its file cannot tell is NaN.
    """
    coef, recipe, average = linear_rule_of(model).coef, model.recipe, average_row_of(model)
    if average.importance is not None:
        return average.importance, []
    shapes, deviation = Shapes(model), average.by_column(recipe)[1]
    found, inexact = np.full((len(recipe.terms), len(coef)), np.nan), []
    for place, (term, span) in enumerate(recipe.placed_terms):
        factor, *others = term.factors
        if not others and isinstance(factor, Indicators | IsMissing):
            shape = shapes.whole(term, span)
            found[place] = np.abs(shape.contribution) @ np.asarray(shape.share)
            continue
        inexact.append(term.label)
        is_alone = all(len(t.factors) == 1 or factor not in t.factors for t in recipe.terms)
        if not others and is_alone and isinstance(factor, Values) and len(factor.names) == 1:
            found[place] = np.abs(coef[:, span.start]) * deviation[span.start] * _NORMAL_DEVIATION
    return found, inexact


def importance_table(model: Fitted, by_score: Array) -> pl.DataFrame:
    labels = pl.Series("term", [term.label for term in model.recipe.terms], pl.String)
    table = pl.DataFrame([labels, pl.Series("importance", by_score.mean(axis=1), nan_to_null=True)])
    return table.sort("importance", descending=True, nulls_last=True, maintain_order=True)


def ranked_terms(model: Fitted) -> list[int]:
    """The places of the terms, the most important first."""
    return np.argsort(-recorded_importance(model)[0].mean(axis=1), kind="stable").tolist()
