"""A model's standard errors: as they were saved, or computed anew from its training rows."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any, cast

from linsep.base.arrays import Array
from linsep.base.errors import InputError
from linsep.classifiers.rules import LinearRule
from linsep.inference.analysis import Analysis
from linsep.inference.estimates import Estimates
from linsep.pipeline.rows.memory import rows_of
from linsep.pipeline.study_design import clusters_in

if TYPE_CHECKING:
    from linsep.api.model import Model


def linear_rule(model: Model) -> LinearRule:
    return cast(LinearRule, model.rule)


def saved_estimates(model: Model, purpose: str) -> Estimates:
    """`purpose` names, in the plural, what a model without them cannot give."""
    if model.estimates is None:
        raise InputError(
            f"{purpose} need a logistic model without shrinkage. "
            "Fit one with purpose='effects', or penalty='none'."
        )
    return model.estimates


def analysis_of(model: Model, data: Any, purpose: str) -> Analysis:
    estimates = saved_estimates(model, purpose)
    if data is None:
        raise InputError(f"{purpose} need the training rows, which a model never keeps: pass them.")
    return Analysis(model.training_source(data), linear_rule(model), estimates)


def revised_estimates(
    model: Model,
    data: Any,
    cov: str | None,
    cluster: str | None,
    interval: str | None = None,
    level: float = 0.95,
    chosen: Array | None = None,
) -> Estimates:
    estimates = saved_estimates(model, "Standard errors and intervals")
    if interval != "profile" and cluster is None and cov in (None, estimates.cov):
        return replace(estimates, profile=None)
    purpose = "Profile intervals" if interval == "profile" else "These standard errors"
    analysis, strata = analysis_of(model, data, purpose), None
    if estimates.cov == "cluster" and cov != "model":
        cluster, strata = cluster or model.settings.error_cluster, model.settings.strata
    if cluster is None and strata is None:
        return analysis.revised(cov, None, interval, level, chosen)
    columns = dict.fromkeys([*model.recipe.training_inputs, *filter(None, [cluster, strata])])
    with rows_of(model.table(data), list(columns), model.settings) as rows:
        clusters = clusters_in(rows, model.recipe, cluster, strata)
        return analysis.revised(cov, clusters, interval, level, chosen)
