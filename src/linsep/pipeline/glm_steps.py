"""A regression on a summarised table: to estimate effects, or to predict."""

from dataclasses import replace
from functools import partial
from typing import cast

import polars as pl

from linsep.base.errors import InputError
from linsep.base.notices import Notice
from linsep.base.progress import report_progress
from linsep.classifiers.glm.fit import GlmFit
from linsep.classifiers.glm.problem import GlmProblem
from linsep.classifiers.specs.penalty import NO_PENALTY
from linsep.features.blocks import training_block
from linsep.features.builder import RecipeBuilder
from linsep.features.responses import response_of
from linsep.inference.clusters import Clusters
from linsep.inference.estimates import estimate
from linsep.inference.posterior import laplace_covariance
from linsep.inference.statistics import GroupedTerms
from linsep.model.estimates import Estimates
from linsep.model.fitted import Fitted
from linsep.model.recipe.recipe import Recipe
from linsep.model.record import PenaltyChoice
from linsep.model.rules import LinearRule
from linsep.model.settings import Settings
from linsep.pipeline.column_checks import matched_set_notices
from linsep.pipeline.penalised import fit_penalised, spec_for
from linsep.pipeline.purpose import judge_effects, stated_penalty
from linsep.pipeline.rows.memory import TableRows
from linsep.pipeline.study_design import clusters_in
from linsep.pipeline.training import Prepared, Result, Validation
from linsep.sources.source import Source

# A table of effects is read to six digits, which takes the objective to twelve.
_TOL_OF_EFFECTS = 1e-12
_USUAL_ITERATIONS = 15
# Nobody reads a table of so many effects unasked, and its errors take time with their cube.
_MOST_SLOPES = 1000


def fit_glm_table(
    rows: TableRows,
    builder: RecipeBuilder,
    settings: Settings,
    validation: Validation | None,
    infer: bool,
) -> Result:
    prepare = partial(Prepared, rows, builder, settings)
    choice = stated_penalty(builder, settings, validation is not None)
    attempt = None
    if choice is None:
        outcome = _try_effects(attempt := prepare("effects"), infer)
    elif choice.is_penalised:
        outcome = choice, ()
    elif settings.term_factors:
        option = "unpenalised" if settings.unpenalised else "penalty_factor"
        raise InputError(
            f"{option} adjusts a penalty, and this fit has none, as {choice.reason}. "
            f"Give penalty='l2', or leave {option} out."
        )
    else:
        outcome = _fit_unpenalised(prepare(choice.purpose), choice, infer)
    if isinstance(outcome, Result):
        return outcome
    choice, notices = outcome
    result = fit_penalised(
        prepare("prediction", is_penalised=True, after=attempt), choice, validation
    )
    return replace(result, notices=(*notices, *result.notices))


# A penalty to take instead, with what the attempt has shown.
_Instead = tuple[PenaltyChoice, tuple[Notice, ...]]


def _try_effects(prepared: Prepared, infer: bool) -> Result | _Instead:
    """Fit without a penalty, and keep that fit only if it predicts as well as a ridge would."""
    source, recipe = prepared.source, prepared.recipe
    if (
        n_slopes := source.n_columns * (source.n_classes - 1)
    ) > _MOST_SLOPES and source.n_classes > 2:
        return PenaltyChoice(
            "l2", f"{source.n_classes:,} classes make {n_slopes:,} coefficients"
        ), ()
    if strays := prepared.strays:
        return PenaltyChoice("l2", f"{next(iter(strays))!r} has stray values"), ()
    fitted = _maximum_likelihood(prepared, has_remedy=True)
    if fitted.separation:
        return _for_separation(prepared, fitted)
    estimates = _estimate(prepared, fitted, "likelihood", None)
    choice = judge_effects(source, fitted.rule, estimates, recipe.standardised, prepared.previewed)
    if choice.is_penalised:
        return choice, ()
    if infer and (clusters := _clusters(prepared)):
        estimates = _estimate(prepared, fitted, "likelihood", clusters)
    return Result(prepared, fitted, choice, estimates, estimates.notices)


def _fit_unpenalised(prepared: Prepared, choice: PenaltyChoice, infer: bool) -> Result | _Instead:
    source, settings = prepared.source, prepared.settings
    spec = spec_for(settings, prepared.unweighted_recipe)
    is_open = spec.penalty.kind == "auto"
    fitted = _maximum_likelihood(prepared, is_open or choice.penalty == "firth")
    if fitted.separation and is_open and spec.takes_firth and source.n_classes == 2:
        choice = replace(
            choice, penalty="firth", reason=f"{choice.reason}, but the classes are separated"
        )
    elif fitted.separation and is_open and settings.purpose == "auto":
        return _for_separation(prepared, fitted)
    if choice.penalty == "firth":
        fitted = spec.with_firth(prepared.class_weighted, fitted)
    if not infer or choice.purpose == "prediction":
        return Result(prepared, fitted, choice)
    method = "firth" if choice.penalty == "firth" else "likelihood"
    estimates = _estimate(prepared, fitted, method, _clusters(prepared))
    n_cases = source.totals.by_class.sum() / prepared.mean_case_weight
    notices = (*estimates.notices, *matched_set_notices(prepared.recipe, n_cases))
    return Result(prepared, fitted, choice, estimates, notices)


def _for_separation(prepared: Prepared, fitted: GlmFit) -> _Instead:
    assert fitted.separation is not None
    notice = fitted.separation.notice_with(prepared.source, "So the fit takes an L2 penalty.")
    return PenaltyChoice("l2", "the classes are separated"), (notice,)


def _maximum_likelihood(prepared: Prepared, has_remedy: bool) -> GlmFit:
    """If separation would be remedied, look for it early, not after chasing infinity."""
    report_progress("Fitting")
    source, spec = prepared.class_weighted, spec_for(prepared.settings, prepared.unweighted_recipe)
    spec = replace(spec, penalty=NO_PENALTY, standardize=False)
    if spec.solver in ("gd", "sgd"):
        return spec.fit(source)
    spec, start = replace(spec, tol=min(spec.tol, _TOL_OF_EFFECTS)), None
    if has_remedy and spec.max_iter is None:
        early = replace(spec, max_iter=_USUAL_ITERATIONS).fit(source)
        if early.converged or early.separation:
            return early
        start = early.rule
    return spec.fit(source, start=start)


def _clusters(prepared: Prepared) -> Clusters | None:
    settings = prepared.settings
    return clusters_in(prepared.rows, prepared.recipe, settings.error_cluster, settings.strata)


def _estimate(
    prepared: Prepared, fitted: GlmFit, method: str, clusters: Clusters | None
) -> Estimates:
    report_progress("Computing standard errors")
    recipe = prepared.recipe
    return estimate(
        prepared.source,
        fitted,
        method=method,
        fit_intercept=recipe.intercept,
        groups=grouped_terms(prepared),
        clusters=clusters,
    )


def grouped_terms(prepared: Prepared) -> GroupedTerms | None:
    if not response_of(prepared.recipe.target).is_grouped:
        return None
    return prepared.rows.scan(_grouped_counts, prepared.recipe)


def _grouped_counts(frame: pl.DataFrame, recipe: Recipe) -> GroupedTerms:
    failures, successes = response_of(recipe.target).by_row(training_block(recipe, frame).weights).T
    return GroupedTerms.of(successes, failures)


def with_posterior(model: Fitted, source: Source) -> Fitted:
    """Add Laplace's posterior to a model that `has_posterior`, given its training rows."""
    ridge, choice = model.without_missing_shifts(), cast(PenaltyChoice, model.route)
    problem = GlmProblem(source, **spec_for(model.settings, ridge.recipe, choice).problem)
    posterior = laplace_covariance(problem, cast(float, choice.C), cast(LinearRule, ridge.rule))
    return replace(model, posterior=posterior)
