"""`linsep.fit`: a table or texts in, a model out."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from linsep.api.model import Model
from linsep.api.routes import Route, choose_route, missing_policy
from linsep.api.rows import FrameRows, Rows, rows_of
from linsep.api.settings import Settings
from linsep.api.training import Prepared, log_likelihood
from linsep.base.errors import InputError
from linsep.base.notices import Notice
from linsep.base.progress import report_progress
from linsep.base.threads import thread_count
from linsep.classifiers.catalogue import TITLES, fit_model, is_crowded
from linsep.classifiers.column_groups import Group
from linsep.classifiers.logistic import LogisticFit, fit_logistic
from linsep.classifiers.rules import Fit
from linsep.data.readers import READ_OPTIONS, Table, open_table
from linsep.features.cells import factorise
from linsep.features.draft import Draft
from linsep.features.recipe import Recipe
from linsep.features.roles import Roles
from linsep.features.survey import code_levels
from linsep.features.target import Label, only
from linsep.features.terms import Indicators
from linsep.inference.estimates import Estimates, estimate
from linsep.inference.statistics import Groups
from linsep.present.progress import showing_progress

# A table of effects is read to six digits, which takes the objective to twelve.
_TOL_OF_EFFECTS = 1e-12
_USUAL_ITERATIONS = 15


def fit(
    data: Any,
    target: str | None = None,
    *,
    positive: Label | None = None,
    model: str = "logistic",
    features: Sequence[str] | None = None,
    ignore: Sequence[str] = (),
    formula: str | None = None,
    text: Sequence[str] = (),
    categorical: Sequence[str] = (),
    reference: Mapping[str, Label] | None = None,
    text_options: Mapping[str, Any] | None = None,
    weights: str | None = None,
    offset: str | None = None,
    missing: str = "auto",
    penalty: str = "auto",
    C: float | None = None,
    l1_ratio: float | None = None,
    prior_scale: float | None = None,
    groups: str | None = None,
    one_se: bool = False,
    costs: tuple[float, float] | None = None,
    solver: str = "auto",
    tol: float = 1e-8,
    n_jobs: int | None = None,
    random_state: int | None = 0,
    progress: bool | None = None,
    memory: int | str | None = None,
    scheduler: Any = None,
    **read_options: Any,
) -> Model:
    """Fit a linear classifier to a table.

    Parameters
    ----------
    data : path, glob or frame
        CSV, TSV, Parquet, JSON Lines, xlsx, svmlight or fastText files; or a pandas, Polars,
        Arrow or Dask frame.
    target : str
        The label column. A formula may name it instead.
    positive : label, optional
        Of two classes, the one that scores are for. By default, the last in sorted order.
    model : str
        "logistic", "lda", "qda", "fisher", "least-squares", "perceptron" or "naive-bayes".
    features, ignore : list of str
        The columns to use, or to leave out. By default, all but identifiers and constants.
    formula : str, optional
        Terms in R's notation, as in "low ~ age + race * smoke + log(weight)".
    text, categorical : list of str
        Columns to take as free text, or as levels, whatever they look like.
    reference : dict, optional
        A column's reference level, or the target's baseline class. By default, the first.
    text_options : dict, optional
        How text becomes features: `ngram_range`, `min_df`, `lexicons` and so on.
    weights : str, optional
        A column of weights. Whole numbers count repeated rows; others get robust errors.
    offset : str, optional
        A column that is added to the score as it is.
    missing : {"auto", "impute", "drop", "error"}
        "auto" drops incomplete rows to estimate effects, and imputes to predict.
    penalty : {"auto", "none", "firth", "l2", "l1", "elasticnet"}
        "auto" takes none if the data suffice to estimate effects (Firth's, if two classes are
        separated), and L2 otherwise. Penalties act on standardised numeric columns. For the
        other models, "none" turns off the shrinkage that text and wide tables get.
    C : float, optional
        The inverse strength of the penalty. By default, by cross-validated log loss.
    l1_ratio : float, optional
        The share of L1 in an elastic net; 0.5 by default.
    prior_scale : float, optional
        In place of `C`: the scale of a Gaussian (L2) or Laplace (L1) prior.
    groups : str, optional
        A column whose rows stay together in the folds that choose `C`.
    one_se : bool
        Choose the strongest penalty within one standard error of the best.
    costs : (float, float), optional
        The costs of a false positive and a false negative, which set the decision threshold.
    solver, tol, n_jobs, random_state
        How to compute. `tol` bounds the objective's relative distance from its minimum.
    progress : bool, optional
        Whether a long fit shows its progress. By default, if standard error is a terminal.
    memory : int or str, optional
        The budget for data, such as "1GB". Files that would exceed it are streamed.
    scheduler : str or dask.distributed.Client, optional
        A Dask scheduler's address, or "local".
    **read_options
        format, delimiter, decimal, encoding, header, sheet, na_values and date_format.

    Returns
    -------
    Model
    """
    given = dict(locals())
    given |= given.pop("read_options")
    del given["data"], given["progress"]
    reading = {name: given.pop(name) for name in READ_OPTIONS if name in given}
    settings = Settings.of(**given)
    with showing_progress(progress):
        table, settings, roles = open_training_table(data, settings, reading)
        with rows_of(table, roles.wanted, settings) as rows:
            fitted = fit_rows(rows, roles, settings, table.name)
    return replace(fitted, notices=(*table.notices, *fitted.notices), reading=table.reading)


def open_training_table(
    data: Any, settings: Settings, read_options: Mapping[str, Any]
) -> tuple[Table, Settings, Roles]:
    """Open the data, and complete the settings with what its format says."""
    table = open_table(data, **read_options)
    if settings.target is None and settings.formula is None:
        settings = replace(settings, target=table.default_target)
    if table.default_target and "text" in table.columns and not settings.categorical:
        settings = replace(settings, text=("text",))
    roles = settings.roles(table.columns)
    return table.reading_as(as_text=settings.text, as_levels=roles.as_levels), settings, roles


def fit_frame(frame: pl.DataFrame, settings: Settings) -> Model:
    """Fit a frame whose columns are parsed already."""
    return fit_rows(FrameRows(frame, settings.n_jobs), settings.roles(frame.columns), settings)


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
    if estimates and len(prepared.source.classes) == 2 and not draft.all.n_fractional_weights:
        signature = estimates.statistics.log_lik_bernoulli  # which saves a pass
    else:
        signature = prepared.source.sum_over(log_likelihood, rule)
    return Model(
        prepared.recipe,
        rule,
        # A model never connects by itself, least of all one that was loaded from a file.
        replace(settings, scheduler=None, memory=None),
        result.route,
        prepared.training(origin, signature),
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
    prepared = Prepared(rows, draft, settings, missing_policy(settings, is_penalised=False), False)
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
    prepared = Prepared(rows, draft, settings, missing_policy(settings, is_penalised=True), True)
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
    prepared = Prepared(rows, draft, settings, missing_policy(settings, is_penalised=False), False)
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
