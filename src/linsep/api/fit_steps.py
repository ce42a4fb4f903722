"""The steps from training rows to a model: survey them, choose a route, and fit."""

import math
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from linsep.api.model import Model
from linsep.api.routes import Route, choose_route
from linsep.api.rows import FrameRows, Rows
from linsep.api.settings import Settings
from linsep.api.training import Prepared
from linsep.base.errors import InputError
from linsep.base.notices import Notice
from linsep.base.progress import report_progress
from linsep.base.threads import thread_count
from linsep.classifiers.catalogue import TITLES, fit_model, is_crowded
from linsep.classifiers.column_groups import Group
from linsep.classifiers.logistic import LogisticFit, fit_logistic
from linsep.classifiers.rules import Fit
from linsep.features.cells import factorise
from linsep.features.draft import Draft
from linsep.features.recipe import Recipe
from linsep.features.roles import Roles
from linsep.features.survey import code_levels
from linsep.features.target import only
from linsep.features.terms import Indicators
from linsep.inference.estimates import Estimates, estimate
from linsep.inference.statistics import Groups

# A table of effects is read to six digits, which takes the objective to twelve.
_TOL_OF_EFFECTS = 1e-12
_USUAL_ITERATIONS = 15


class _Result(NamedTuple):
    prepared: Prepared
    fit: Fit
    route: Route | None = None
    estimates: Estimates | None = None
    notices: tuple[Notice, ...] = ()


def fit_rows(
    rows: Rows, roles: Roles, settings: Settings, origin: str = "the data", *, infer: bool = True
) -> Model:
    """Without `infer`, the model only predicts: it has no standard errors or intervals."""
    report_progress("Surveying the columns")
    if isinstance(rows, FrameRows):
        rows.frame = code_levels(rows.frame, roles.plan, thread_count(settings.n_jobs))
    draft = Draft(rows.scan, roles, settings.positive, settings.reference)
    _check_classes(draft, settings)
    if settings.missing == "error":
        draft.refuse_gaps()
    if settings.model != "logistic":
        result = _fit_other(rows, draft, settings)
    elif (route := choose_route(draft, settings)).is_penalised:
        result = _fit_penalised(rows, draft, settings, route)
    else:
        result = _fit_effects(rows, draft, settings, route, infer)

    prepared, rule, estimates = result.prepared, result.fit.rule, result.estimates
    signature = None
    if estimates and len(prepared.source.classes) == 2 and not draft.all.n_fractional_weights:
        signature = estimates.statistics.log_lik_bernoulli  # which saves scoring the rows
    return Model(
        prepared.recipe,
        rule,
        # A model never connects by itself, least of all one that was loaded from a file.
        replace(settings, scheduler=None, memory=None),
        result.route,
        prepared.training(origin, rule, signature),
        estimates,
        (*prepared.notices, *result.fit.notices, *result.notices),
        settings.threshold,
    )


def _check_classes(draft: Draft, settings: Settings) -> None:
    if (n_classes := len(draft.all.class_weights)) == 2:
        return
    for name, given in ("costs", settings.costs), ("An offset", draft.formula.offset):
        if given is not None:
            raise InputError(
                f"{name} can be given for two classes only, and there are {n_classes}."
            )


def _fit_effects(
    rows: Rows, draft: Draft, settings: Settings, route: Route, infer: bool
) -> _Result:
    prepared = Prepared(rows, draft, settings, is_penalised=False)
    source, recipe = prepared.source, prepared.recipe
    is_auto = settings.penalty == "auto" and settings.given_C is None
    fitted = _unpenalised(prepared, settings, is_auto or route.penalty == "firth")
    if fitted.separation and is_auto:
        if source.n_classes > 2:
            notice = fitted.separation.notice_with(source, "So the fit takes an L2 penalty.")
            del prepared, source
            result = _fit_penalised(rows, draft, settings, Route("l2", "the classes are separated"))
            return result._replace(notices=(notice, *result.notices))
        route = Route("firth", f"{route.reason}, but the classes are separated")
    if route.penalty == "firth":
        from linsep.classifiers.firth import fit_firth

        fitted = fit_firth(source, fit_intercept=recipe.intercept, unpenalised=fitted)
    if not infer:
        return _Result(prepared, fitted, route)
    report_progress("Computing standard errors")
    estimates = estimate(
        source,
        fitted,
        method="firth" if route.penalty == "firth" else "likelihood",
        fit_intercept=recipe.intercept,
        groups=rows.scan(_grouped_counts, recipe) if recipe.target.counts else None,
    )
    return _Result(prepared, fitted, route, estimates, estimates.notices)


def _unpenalised(prepared: Prepared, settings: Settings, has_remedy: bool) -> LogisticFit:
    """If separation would be remedied, look for it early, not after chasing infinity."""
    fit_with = partial(_logistic, prepared, settings, C=math.inf)
    if settings.solver in ("gd", "sgd"):
        return fit_with(tol=settings.tol)
    tol, start = min(settings.tol, _TOL_OF_EFFECTS), None
    if has_remedy:
        early = fit_with(tol=tol, max_iter=_USUAL_ITERATIONS)
        if early.converged or early.separation:
            return early
        start = early.rule
    return fit_with(tol=tol, start=start)


def _fit_penalised(rows: Rows, draft: Draft, settings: Settings, route: Route) -> _Result:
    prepared = Prepared(rows, draft, settings, is_penalised=True)
    start = None
    notices: tuple[Notice, ...] = ()
    penalty: dict[str, Any] = {"l1_ratio": route.l1_ratio, "standardize": prepared.standardised}
    if route.C is None:
        from linsep.selection.tuning import choose_c

        choice = choose_c(
            prepared.raw,
            **penalty,
            fit_intercept=draft.formula.intercept,
            groups=_fold_groups(prepared, settings.groups),
            one_se=settings.one_se,
            relearn=prepared.relearn,
            seed=settings.random_state,
        )
        route = replace(route, C=choice.C, n_folds=choice.n_folds)
        start, notices = choice.start, choice.notices
    fitted = _logistic(prepared, settings, **penalty, C=route.C, tol=settings.tol, start=start)
    return _Result(prepared, fitted, route, None, notices)


def _logistic(prepared: Prepared, settings: Settings, **options: Any) -> LogisticFit:
    report_progress("Fitting")
    return fit_logistic(
        prepared.source,
        fit_intercept=prepared.recipe.intercept,
        solver=settings.solver,
        seed=settings.random_state,
        **options,
    )


def _fit_other(rows: Rows, draft: Draft, settings: Settings) -> _Result:
    title = TITLES[settings.model]
    if not draft.formula.intercept or not draft.terms:
        raise InputError(f"{title} needs an intercept and a term; change the formula.")
    if draft.formula.offset is not None or settings.l1_ratio is not None:
        raise InputError(f"{title} takes no offset and no l1_ratio; use model='logistic'.")
    if settings.model == "naive-bayes" and any(len(term) > 1 for term in draft.terms):
        raise InputError(f"{title} takes each column alone, so its formula has no interaction.")
    prepared = Prepared(rows, draft, settings, is_penalised=False)
    report_progress("Fitting")
    name, groups, seed = settings.model, _column_groups(prepared.recipe), settings.random_state
    refit = partial(
        fit_model, name, groups=groups, penalty=settings.penalty, C=settings.given_C, seed=seed
    )
    fitted = refit(prepared.source)
    if is_crowded(prepared.source, groups):
        from linsep.selection.confidence import is_overconfident, tempered

        if is_overconfident(name, groups, settings.penalty):
            raw, together = prepared.raw, _fold_groups(prepared, settings.groups)
            fitted = tempered(name, fitted, refit, raw, groups, prepared.relearn, together, seed)
    return _Result(prepared, fitted)


def _column_groups(recipe: Recipe) -> list[Group]:
    groups = []
    for term, span in zip(recipe.terms, recipe.spans, strict=True):
        kind = "numeric"
        if all(isinstance(factor, Indicators) for factor in term.factors):
            kind = "categorical"
        elif term.whole is not None and not recipe.column(term.whole).standardised.all():
            kind = "text"
        groups.append(Group(kind, span.start, span.stop))
    return groups


def _grouped_counts(frame: pl.DataFrame, recipe: Recipe) -> Groups:
    failures, successes = recipe.block(frame).weights.reshape(-1, 2).T
    return Groups.of(successes, failures)


def _fold_groups(prepared: Prepared, name: str | None) -> np.ndarray | None:
    if name is None:
        return None
    if not isinstance(prepared.rows, FrameRows):
        raise InputError("groups needs all rows in memory; raise the memory budget, or give C.")
    frame, recipe = prepared.rows.frame, prepared.recipe
    _, codes = factorise(only(frame, recipe.kept(frame))[name])
    return codes.repeat(2) if recipe.target.counts else codes
