"""A model's coefficients, their covariance, and the tests of its terms."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from linsep.base.arrays import Array
from linsep.base.checks import one_or_more
from linsep.base.errors import InputError
from linsep.base.notices import Notice, did_you_mean, listed, warn
from linsep.inference.aliases import aliased_rows
from linsep.inference.analysis import check_test, restricted_wald, table_of_tests, tests_frame
from linsep.inference.coefficients import table_of
from linsep.inference.inflation import inflation_table
from linsep.inference.nesting import NotNested, Restriction, restriction, straightened
from linsep.inference.table import INTERCEPT, threshold_names
from linsep.model.estimates import Estimates
from linsep.model.fitted import Fitted
from linsep.model.recipe.recipe import Recipe
from linsep.model.recipe.terms import Values
from linsep.model.rules import LinearRule
from linsep.pipeline.results.error_options import ErrorOptions
from linsep.pipeline.results.uncertainty import (
    analysis_of,
    clusters_of,
    collinear_names,
    estimates_for,
    linear_rule,
    required_posterior,
    revised_estimates,
    saved_estimates,
    with_any_posterior,
)


def coefficients(
    model: Fitted, errors: ErrorOptions, terms: str | Sequence[str] | None = None
) -> pl.DataFrame:
    model = model.fixed_effects()
    if not isinstance(model.rule, LinearRule):
        raise InputError("This model is not linear, so it has no coefficients.")
    chosen = None if terms is None else _chosen_rows(model, terms)
    rows = None if chosen is None else chosen[: model.recipe.n_columns + 1]  # without thresholds
    estimates = estimates_for(model, errors, rows)
    return table_of(with_any_posterior(model, errors.data), estimates, errors.level, chosen)


def covariance(model: Fitted, errors: ErrorOptions) -> Array:
    model = model.fixed_effects()
    if model.estimates is None and not errors.names_covariance:
        found = required_posterior(model, errors.data).dense("A full covariance matrix")
    else:
        estimates = revised_estimates(model, errors)
        found = estimates.require_covariance().dense("A full covariance matrix")
        root = np.where(estimates.finite[:, :, np.newaxis], found.factor, np.nan)
        found = replace(found, factor=root)
    if found.extra is None:
        first = 0 if model.recipe.intercept else 1
        rows = np.vstack(list(found.factor[first:].transpose(1, 0, 2)))
    else:
        rows = np.vstack([found.factor[1:, 0], found.of_thresholds()])
    return rows @ rows.T


def term_tests(model: Fitted, errors: ErrorOptions, test: str | None) -> pl.DataFrame:
    data, cov, cluster, *_ = errors
    model = model.fixed_effects()
    check_test(test)
    is_robust = cluster is not None or (cov or saved_estimates(model, "Tests").cov) != "model"
    terms = _outermost_terms(model.recipe)
    statistic: Callable[[Restriction], float]
    is_mixed = saved_estimates(model, "Tests").variances is not None
    if test == "wald" or (test is None and (is_robust or is_mixed or model.settings.bounds)):
        estimates = revised_estimates(model, errors)
        table = _wald_table(model, data, estimates, terms)
        statistic = partial(restricted_wald, linear_rule(model), estimates)
    elif cluster is not None or cov not in (None, "model"):
        raise InputError("Likelihood-ratio tests cannot be robust; use test='wald'.")
    else:
        analysis = analysis_of(model, data, "Likelihood-ratio tests")
        estimates, statistic = analysis.estimates, analysis.likelihood_ratio
        table = analysis.likelihood_ratio_tests(terms)
    tables = [table, _non_linearity(model.recipe, estimates, statistic)]
    if linear_rule(model).spacings is not None:
        tables.append(_proportional_odds(model, errors, estimates))
    return pl.concat(tables)


def _proportional_odds(model: Fitted, errors: ErrorOptions, estimates: Estimates) -> pl.DataFrame:
    from linsep.inference.ordinal import MOST_SEPARATE_SLOPES, PROPORTIONAL_ODDS

    df, statistic = (len(model.classes) - 2) * int(estimates.free[1:].sum()), np.nan
    if errors.data is not None and 0 < df <= MOST_SEPARATE_SLOPES and not estimates.separated.any():
        analysis = analysis_of(model, errors.data, "Tests")
        with clusters_of(model, errors) as clusters:
            statistic = analysis.proportional_odds(estimates.cov, clusters)
    return tests_frame({PROPORTIONAL_ODDS: (df, statistic)}, estimates.df)


def _non_linearity(
    recipe: Recipe, estimates: Estimates, statistic: Callable[[Restriction], float]
) -> pl.DataFrame:
    """Test each spline against a straight line in its place."""
    found = {}
    for label, straight in straightened(recipe).items():
        is_fitted = _fitted_rows(straight, recipe, estimates.free)
        # A line is no special case of a spline that lacks an intercept, or is held at a bound.
        with suppress(NotNested):
            held = restriction(straight, is_fitted, recipe, estimates.free)
            df = held.size * estimates.separated.shape[1]
            found[f"{label} (non-linear)"] = df, statistic(held) if df else np.nan
    return tests_frame(found, estimates.df)


def _fitted_rows(straight: Recipe, recipe: Recipe, free: Array) -> Array:
    """Mark the rows of the terms that stay as the fit did, and all rows of those that change."""
    marks = np.append(free[0], np.ones(straight.n_columns, bool))
    for new, old, span, old_span in zip(
        straight.terms, recipe.terms, straight.spans, recipe.spans, strict=True
    ):
        if new == old:
            marks[1:][span] = free[1:][old_span]
    return marks


def inflation_factors(model: Fitted) -> pl.DataFrame:
    model = model.fixed_effects()
    return inflation_table(saved_estimates(model, "Inflation factors"), model.recipe.term_slices)


def _chosen_rows(model: Fitted, terms: str | Sequence[str]) -> Array:
    known, wanted = [INTERCEPT, *model.recipe.names], {*one_or_more(terms)}
    if linear_rule(model).spacings is not None:
        known += threshold_names(model.classes)
    for name in wanted.difference(known):
        hint = did_you_mean(str(name), known, "terms")
        raise InputError(f"There is no term {name!r}. {hint}")
    return np.array([name in wanted for name in known])


def _wald_table(
    model: Fitted, data: Any, estimates: Estimates, terms: dict[str, slice]
) -> pl.DataFrame:
    """Only the training rows can tell how much of a term the aliased columns repeat."""
    aliased = aliased_rows(estimates) - 1
    if aliased.size and data is not None:
        aliases = analysis_of(model, data, "Tests").aliases
        return table_of_tests(linear_rule(model), estimates, terms, aliases)
    collinear = collinear_names(model)
    unknown = [
        term
        for term, span in terms.items()
        if ((aliased < span.start) | (aliased >= span.stop)).any()
        and not collinear.isdisjoint(model.recipe.names[span])
    ]
    if unknown:
        message = f"Other terms may repeat {listed(unknown)}; to test that, pass the training rows."
        warn([Notice("collinearity", tuple(unknown), message)])
    table = table_of_tests(linear_rule(model), estimates, terms)
    is_known = ~pl.col("term").is_in(unknown)
    return table.select("term", pl.when(is_known).then(pl.exclude("term")))


def _outermost_terms(recipe: Recipe) -> dict[str, slice]:
    """Return the columns of the terms that no interaction contains, however it codes levels."""
    parts = [
        {f.expressions if isinstance(f, Values) else (type(f), f.variables) for f in term.factors}
        for term in recipe.terms
    ]
    interactions = [factors for factors in parts if len(factors) > 1]
    return {
        term.label: span
        for term, span, factors in zip(recipe.terms, recipe.spans, parts, strict=True)
        if not any(factors < interaction for interaction in interactions)
    }
