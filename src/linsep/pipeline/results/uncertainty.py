"""A model's standard errors: as they were saved, or computed anew from its training rows."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, NamedTuple, cast

from linsep.base.arrays import Array
from linsep.base.errors import InputError
from linsep.features.responses import response_of
from linsep.inference.analysis import Analysis, check_interval
from linsep.inference.average_row import log_likelihood
from linsep.inference.clusters import Clusters
from linsep.inference.posterior import MOST_PARAMETERS, has_posterior, of_contrasts
from linsep.model.covariance import Covariance
from linsep.model.estimates import Estimates
from linsep.model.fitted import Fitted
from linsep.model.rules import LinearRule
from linsep.pipeline.glm_steps import with_posterior
from linsep.pipeline.results.error_options import ErrorOptions
from linsep.pipeline.results.prediction import new_rows
from linsep.pipeline.rows.memory import rows_of
from linsep.pipeline.study_design import clusters_in
from linsep.sources.source import Source


def linear_rule(model: Fitted) -> LinearRule:
    return cast(LinearRule, model.rule)


def saved_estimates(model: Fitted, purpose: str) -> Estimates:
    """`purpose` names, in the plural, what a model without them cannot give."""
    if model.estimates is None and model.recipe.has_local_bases:
        raise InputError(
            f"{purpose} need a regression without shrinkage, and learnt curves are shrunk. "
            "Fit a formula with ns(x, 4) for each curve, in place of s(x) or model='additive'."
        )
    model.require_own_fit(purpose)
    if model.estimates is None:
        raise InputError(
            f"{purpose} need a regression without shrinkage. "
            "Fit one with purpose='effects', or penalty='none'."
        )
    return model.estimates


def with_any_posterior(model: Fitted, data: Any) -> Fitted:
    """Compute a posterior that was too slow for the fit, if the training rows are given."""
    if data is None or model.posterior or not has_posterior(model):
        return model
    return with_posterior(model, training_source(model.without_missing_shifts(), data))


def required_posterior(model: Fitted, data: Any) -> Covariance:
    model.require_own_fit("Standard errors and intervals")
    if posterior := with_any_posterior(model, data).posterior:
        return posterior
    if has_posterior(model):
        raise InputError("This ridge's intervals need the training rows: pass them as data.")
    raise InputError(
        "Standard errors and intervals need a regression without shrinkage (fit one with "
        f"purpose='effects', or penalty='none'), or a ridge of up to {MOST_PARAMETERS:,} "
        "coefficients without bounds, clusters, sampling weights or class weights."
    )


class Uncertainty(NamedTuple):
    """The covariance of a model's contrasts: from its `estimates`, or else its posterior."""

    covariance: Covariance | None
    estimates: Estimates | None = None

    @property
    def df(self) -> int | None:
        return self.estimates.df if self.estimates else None


def uncertainty_of(model: Fitted, data: Any, estimates: Estimates | None) -> Uncertainty:
    """The covariance is None where a model has none, as a lasso has not."""
    if estimates is not None:
        return Uncertainty(estimates.covariance, estimates)
    posterior = with_any_posterior(model, data).posterior
    return Uncertainty(posterior and of_contrasts(posterior))


def wald_uncertainty(model: Fitted, errors: ErrorOptions) -> Uncertainty:
    estimates = revised_estimates(model, errors) if errors.names_covariance else model.estimates
    return uncertainty_of(model, errors.data, estimates)


def collinear_names(model: Fitted) -> set[str | int]:
    """The design columns that repeat each other, whether they were fitted or left out."""
    return {name for n in model.notices if n.kind == "collinearity" for name in n.columns}


def estimates_for(
    model: Fitted, errors: ErrorOptions, chosen: Array | None = None
) -> Estimates | None:
    """Return the saved estimates, or the lack of them, unless the options call for others."""
    check_interval(interval := errors.interval)
    stored = model.estimates.profile if model.estimates else None
    if not errors.names_covariance:
        interval = interval or ("profile" if stored else None)
        if interval is None or (interval == "profile" and stored and stored.level == errors.level):
            return model.estimates
    return revised_estimates(model, errors._replace(interval=interval), chosen)


def analysis_of(model: Fitted, data: Any, purpose: str) -> Analysis:
    estimates = saved_estimates(model, purpose)
    if data is None:
        raise InputError(f"{purpose} need the training rows, which a model never keeps: pass them.")
    if estimates.variances is None:
        return Analysis(training_source(model, data), linear_rule(model), estimates)
    if model.recipe.has_random_terms:
        raise InputError(f"{purpose} cannot be computed for a model with random intercepts.")
    from linsep.inference.random_intercepts import MixedAnalysis

    return MixedAnalysis(training_source(model, data), linear_rule(model), estimates)


def revised_estimates(
    model: Fitted, errors: ErrorOptions, chosen: Array | None = None
) -> Estimates:
    data, cov, cluster, interval, level = errors
    estimates = saved_estimates(model, "Standard errors and intervals")
    if interval != "profile" and cluster is None and cov in (None, estimates.cov):
        return replace(estimates, profile=None)
    purpose = "Profile intervals" if interval == "profile" else "These standard errors"
    analysis = analysis_of(model, data, purpose)
    with clusters_of(model, errors) as clusters:
        return analysis.revised(cov, clusters, interval, level, chosen)


@contextmanager
def clusters_of(model: Fitted, errors: ErrorOptions) -> Iterator[Clusters | None]:
    """Open the training rows' clusters: those that are named, or else the fit's own."""
    cluster, strata = errors.cluster, None
    if model.estimates and model.estimates.cov == "cluster" and errors.cov != "model":
        cluster, strata = cluster or model.settings.error_cluster, model.settings.strata
    if cluster is None and strata is None:
        yield None
        return
    columns = dict.fromkeys([*model.recipe.training_inputs, *filter(None, [cluster, strata])])
    with rows_of(new_rows(model, errors.data), list(columns), model.settings) as rows:
        if cluster is not None and model.recipe.target.sets:
            from linsep.pipeline.set_checks import check_columns

            check_columns(rows, model.recipe, [cluster])
        yield clusters_in(rows, model.recipe, cluster, strata)


def training_source(model: Fitted, data: Any) -> Source:
    """Rebuild the source that was fitted, and refuse any other rows."""
    model.require_own_fit("Results from the training rows")
    table = new_rows(model, data)
    with rows_of(table, model.recipe.training_inputs, model.settings) as rows:
        source = rows.source(model.recipe)
    source.weight_type = model.training.weight_type
    n_rows = response_of(model.recipe.target).count_rows(source.n_rows)
    if model.training.matches(n_rows, source.sum_over(log_likelihood, model.rule)):
        return source
    difference = "other values than the fit had"
    if n_rows != model.training.n_rows:
        difference = f"{n_rows:,} usable rows, where the fit had {model.training.n_rows:,}"
    raise InputError(
        f"This needs the training rows ({model.training.origin}), but {table.name} has "
        f"{difference}."
    )
