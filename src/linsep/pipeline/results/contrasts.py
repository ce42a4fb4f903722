"""The difference between two rows' log odds, through any splines and interactions."""

from typing import Any

import numpy as np
import polars as pl

from linsep.base.arrays import Array
from linsep.base.errors import InputError
from linsep.base.notices import Notice, listed, warn
from linsep.classifiers.catalogue import spec_named
from linsep.inference.aliases import aliased_rows
from linsep.inference.combinations import combine
from linsep.inference.scenarios import difference, read_scenario, unset_modifiers
from linsep.inference.table import class_column, gives_odds_ratios, odds_ratio_columns
from linsep.model.fitted import Fitted
from linsep.model.rules import CalibratedRule, LinearRule
from linsep.pipeline.results.error_options import ErrorOptions
from linsep.pipeline.results.uncertainty import (
    analysis_of,
    collinear_names,
    estimates_for,
    linear_rule,
    saved_estimates,
    uncertainty_of,
)


def require_regression(model: Fitted, purpose: str) -> None:
    """`purpose` is in the plural."""
    is_linear = isinstance(model.rule, LinearRule) and not isinstance(model.rule, CalibratedRule)
    if not is_linear or (model.route is None and not model.recipe.has_local_bases):
        title = spec_named(model.settings.model).title
        raise InputError(f"{purpose} need a regression, such as model='logistic', unlike {title}.")


def require_risks(model: Fitted, remedy: str) -> None:
    if model.recipe.target.sets:
        raise InputError(
            f"A conditional model has no risks, since each matched set's own cancels. {remedy}"
        )


def contrast(model: Fitted, first: Any, second: Any, errors: ErrorOptions) -> pl.DataFrame:
    require_regression(model, "Contrasts")
    model = model.fixed_effects()
    recipe = model.recipe
    one, other = (read_scenario(recipe, each, "contrast") for each in (first, second))
    if lone := sorted(set(one) ^ set(other)):
        raise InputError(f"A contrast needs a value of {listed(lone)} on both sides, or neither.")
    if not (changed := [name for name in one if one[name] != other[name]]):
        raise InputError("The two sides of a contrast must differ, as in {'age': 60}, {'age': 50}.")
    if lacking := unset_modifiers(recipe, changed, one):
        raise InputError(
            f"The effect of {listed(changed)} depends on {listed(lacking)}, so give a value of "
            "that on both sides too."
        )
    weights, shifts = difference(recipe, one, other)
    found = contrast_statistics(model, weights, shifts, errors)
    found |= odds_ratio_columns(found, gives_odds_ratios(linear_rule(model), model.classes))
    numbers = {name: values[0] for name, values in found.items()}
    if np.isnan(numbers["ci_low"]).all() and model.estimates:
        message = (
            "This contrast has no interval, since it rests on a coefficient that is collinear, "
            "separated or at a bound."
            + ("" if errors.data is not None else " The training rows may give one.")
        )
        warn([Notice("inference", tuple(changed), message)])
    return pl.DataFrame({"class": score_classes(model), **numbers}, nan_to_null=True)


def score_classes(model: Fitted) -> pl.Series:
    """The class that each column of contrasts is for."""
    n_scores = max(len(linear_rule(model).coef) - 1, 1)
    return class_column(model.classes, np.arange(len(model.classes))[-n_scores:])


def contrast_statistics(
    model: Fitted, weights: Array, shifts: Array, errors: ErrorOptions
) -> dict[str, Array]:
    """Estimate each row of weights, with the kind of interval that `coefficients` would give."""
    data, level = errors.data, errors.level
    is_estimable = np.ones(len(weights), bool)
    if model.estimates and (aliased := aliased_rows(model.estimates)).size:
        is_estimable, weights = _are_estimable(model, weights, data), weights.copy()
        weights[:, aliased] = 0  # as their coefficients are
        weights[~is_estimable] = 0
    is_used = weights != 0
    is_single = (is_used.sum(axis=1) == 1) & (shifts == 0)
    chosen = is_used[is_single].any(axis=0)
    estimates = estimates_for(model, errors, chosen)
    covariance = uncertainty_of(model, data, estimates).covariance
    found = combine(weights, shifts, linear_rule(model), covariance, estimates, level)
    several = np.flatnonzero(~is_single & np.isfinite(found["std_error"]).all(axis=1))
    if estimates and estimates.profile and data is not None and several.size:
        analysis = analysis_of(model, data, "Profile intervals")
        for row in several[is_used[several].any(axis=1)]:
            for name, values in analysis.profile_of(weights[row], shifts[row], level).items():
                found[name][row] = values
    for values in found.values():
        values[~is_estimable] = np.nan
    return found


def _are_estimable(model: Fitted, weights: Array, data: Any) -> Array:
    """Without the rows, only what avoids all collinear columns is known to be."""
    if data is not None:
        return analysis_of(model, data, "Contrasts").aliases.are_estimable(weights)
    collinear = collinear_names(model)
    is_collinear = np.array([False, *(name in collinear for name in model.recipe.names)])
    is_collinear[aliased_rows(saved_estimates(model, "Contrasts"))] = True
    return np.count_nonzero(weights[:, is_collinear], axis=1) == 0
