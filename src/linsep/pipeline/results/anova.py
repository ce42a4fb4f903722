"""The test of a model against a smaller one that it contains."""

from typing import Any

import numpy as np
import polars as pl

from linsep.base.errors import InputError
from linsep.classifiers.catalogue import spec_named
from linsep.inference.analysis import check_test, restricted_wald
from linsep.inference.distributions import wald_p
from linsep.inference.nesting import restriction
from linsep.inference.scenarios import sources_of
from linsep.model.estimates import Estimates
from linsep.model.fitted import Fitted
from linsep.model.recipe.columns import Categories, Numeric
from linsep.pipeline.results.uncertainty import (
    analysis_of,
    linear_rule,
    saved_estimates,
    training_source,
)

# Sums over the same rows in another order agree this well.
_SAME = 1e-9


def anova(small: Fitted, large: Fitted, data: Any = None, test: str | None = None) -> pl.DataFrame:
    check_test(test)
    require_alike([small, large], "anova")
    small, large = sorted((small, large), key=_n_parameters)
    n_variances = _added_variances(small, large)
    small, large = small.fixed_effects(), large.fixed_effects()
    _require_same_rows(small, large)
    if data is not None:
        for model in small, large:
            training_source(model, data)
    before, after = (saved_estimates(model, "Tests") for model in (small, large))
    held = restriction(small.recipe, ~before.left_out, large.recipe, ~after.left_out)
    if not (df := held.size * after.separated.shape[1] + n_variances):
        raise InputError("The two models are the same, so there is nothing to test.")
    if small.settings.bounds or large.settings.bounds:
        raise InputError("Models with bounds cannot be compared; test a term with tests().")

    if n_variances and (test == "wald" or before.cov != "model"):
        raise InputError("A random intercept is tested by the likelihood ratio, without clusters.")
    if test == "wald" or (test is None and after.cov != "model"):
        name, statistic = "Wald", restricted_wald(linear_rule(large), after, held)
    elif after.method == "firth":
        # Both likelihoods must have the larger model's penalty, which takes a refit.
        analysis = analysis_of(large, data, "Likelihood-ratio tests of Firth's method")
        name, statistic = "penalised likelihood ratio", analysis.likelihood_ratio(held)
    else:
        name, statistic = "likelihood ratio", _likelihood_ratio(before, after)
    p_value = wald_p(statistic, df, after.df)
    row = {"test": name, "statistic": float(statistic), "df": df, "p_value": p_value}
    return pl.DataFrame(row).fill_nan(None)


def _likelihood_ratio(small: Estimates, large: Estimates) -> float:
    if large.cov != "model":
        raise InputError(
            "A likelihood-ratio test needs independent rows without sampling weights; "
            "use test='wald'."
        )
    if small.method != large.method:
        raise InputError("Only the smaller model has Firth's penalty; fit both alike.")
    gain = large.statistics.log_lik - small.statistics.log_lik
    if gain < -1e-6 * abs(small.statistics.log_lik):
        raise InputError(
            "The larger model fits worse, so the two have different rows, or did not converge."
        )
    return max(2 * gain, 0.0)


def _n_parameters(model: Fitted) -> int:
    return int(saved_estimates(model.fixed_effects(), "Tests").free.sum()) + len(_groupings(model))


def _groupings(model: Fitted) -> set[frozenset[str]]:
    terms = (term for term in model.recipe.terms if term.is_random)
    return {frozenset(sources_of(model.recipe, term.variables)) for term in terms}


def _added_variances(small: Fitted, large: Fitted) -> int:
    if not _groupings(small) <= _groupings(large):
        raise InputError("The models are not nested: the larger lacks a random intercept.")
    return len(_groupings(large) - _groupings(small))


def require_alike(models: list[Fitted], function: str) -> None:
    """Refuse models that differ in more than their terms and their rows."""
    for model in models:
        if not isinstance(model, Fitted):
            raise InputError(
                f"{function} takes models from linsep.fit, not {type(model).__name__}."
            )
    first, *others = map(_traits, models)
    for traits in others:
        for name, value in first.items():
            if traits[name] != value:
                raise InputError(f"{function} needs models that agree in their {name}.")


def _traits(model: Fitted) -> dict[str, object]:
    recipe, settings = model.recipe, model.settings
    return {
        "kind": spec_named(settings.model).title,
        "matched sets": recipe.target.sets,
        "outcome and its classes": recipe.target,
        "offset": recipe.offset,
        "weights": recipe.weights and (recipe.weights, model.training.weight_type),
        "clusters and strata": (settings.error_cluster, settings.strata),
    }


def _require_same_rows(small: Fitted, large: Fitted) -> None:
    """A model keeps no rows, but it keeps their number, their outcomes and each column's mean."""
    sizes = small.training.n_rows, large.training.n_rows
    if sizes[0] != sizes[1]:
        raise InputError(
            f"The models were fitted to different rows: {sizes[0]:,} and {sizes[1]:,}. Drop the "
            "rows with missing values in either one's columns, and fit both again."
        )
    sums = {"the outcome": (small.training.class_weights, large.training.class_weights)}
    known = {column.name: column for column in large.recipe.used_columns}
    for column in small.recipe.used_columns:
        other = known.get(column.name)
        if isinstance(column, Numeric) and isinstance(other, Numeric):
            # A mean near 0 has the rounding errors of the values that cancel in it.
            reach = np.nan_to_num(max(-column.low, column.high), posinf=0)
            sums[repr(column.name)] = (column.fill + 2 * reach,), (other.fill + 2 * reach,)
        elif isinstance(column, Categories) and isinstance(other, Categories):
            sums[repr(column.name)] = _sorted_shares(column), _sorted_shares(other)
    for name, (one, two) in sums.items():
        if len(one) != len(two) or not np.allclose(one, two, rtol=_SAME, atol=0):
            raise InputError(f"The models were fitted to different rows, as {name} differs.")


def _sorted_shares(column: Categories) -> tuple[float, ...]:
    return tuple(column.shares[np.argsort(column.levels)])
