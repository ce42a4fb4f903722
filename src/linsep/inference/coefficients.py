"""A fitted model's coefficients: all of them, or the strongest."""

import numpy as np
import polars as pl

from linsep.base.arrays import Array
from linsep.base.checks import check_number
from linsep.inference.average_row import average_row_of
from linsep.inference.table import coefficient_table
from linsep.model.estimates import Estimates
from linsep.model.fitted import Fitted
from linsep.model.gaussian_rules import linear_part
from linsep.model.text.column import ngram_mask


def table_of(
    model: Fitted, estimates: Estimates | None, level: float = 0.95, chosen: Array | None = None
) -> pl.DataFrame:
    """Return the table of a linear model, with the uncertainty that `estimates` give it."""
    model = model.without_missing_shifts()
    return coefficient_table(
        linear_part(model.rule),
        estimates,
        model.recipe.names,
        model.classes,
        level=level,
        has_intercept=model.recipe.intercept,
        chosen=chosen,
        in_bases=model.recipe.in_bases,
        posterior=model.posterior,
    )


def strongest(model: Fitted, n: int = 10) -> pl.DataFrame:
    """Return the columns class, term and estimate: the coefficients most in each one's favour.

    They are ranked per standard deviation of their columns, so that units do not matter. Among
    more than two exclusive classes, an estimate is measured from their mean. If there are n-grams,
    only they are ranked, and not those too rare to have a name. The columns of a spline or
    polynomial mean nothing alone, and are left out.
    """
    check_number(n, "n", 1, whole=True)
    coef, recipe = linear_part(model.rule).coef, model.recipe
    is_binary = len(coef) == 1
    centre = 0.0 if is_binary or model.is_multilabel else coef.mean(axis=0)
    _, scale, _ = average_row_of(model).by_column(recipe)
    scale[recipe.in_bases] = 0
    if ngram_mask(recipe.texts, recipe.n_columns).any():
        scale = np.zeros(recipe.n_columns)
        for start, text in recipe.texts.items():
            scale[start : start + text.edges[-1]][~text.is_unnamed] = 1
    rows = []
    names = recipe.target.class_names
    for k, name in enumerate((names[0], names[-1]) if is_binary else names):
        estimates = coef[0 if is_binary else k] - centre
        favour = scale * (-estimates if is_binary and k == 0 else estimates)
        columns = np.flatnonzero(favour > 0)
        columns = columns[pl.Series(favour[columns]).arg_sort(descending=True)[:n].to_numpy()]
        rows += [(name, recipe.names[j], estimates[j]) for j in columns.tolist()]
    schema = {"class": pl.String, "term": pl.String, "estimate": pl.Float64}
    return pl.DataFrame(rows, schema, orient="row")
