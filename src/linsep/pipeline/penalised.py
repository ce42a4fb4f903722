"""The fit of any penalised model to a table, with the choice of C if that is open."""

from dataclasses import replace
from typing import Any

import numpy as np

from linsep.base.arrays import Array
from linsep.base.errors import InputError
from linsep.base.notices import did_you_mean
from linsep.base.progress import report_progress
from linsep.classifiers.specs.penalty import PenaltySpec
from linsep.model.recipe.recipe import Recipe
from linsep.model.record import PenaltyChoice
from linsep.model.settings import Settings
from linsep.pipeline.settings import spec_of
from linsep.pipeline.training import Prepared, Result, Validation
from linsep.solvers.constants import CERTIFIED_TOL


def fit_penalised(
    prepared: Prepared, choice: PenaltyChoice, validation: Validation | None, spec: Any = None
) -> Result:
    """`spec` is any `Tunable`; by default, the settings' model with the chosen penalty."""
    settings = prepared.settings
    if choice.C is None:
        prepared.cap_strays()
    spec = spec or spec_for(settings, prepared.unweighted_recipe, choice)
    if choice.C is not None and spec.scores_are_log_odds:
        report_progress("Fitting")
        fit = spec.fit(prepared.class_weighted)
        return Result(prepared, fit, with_gap(choice, fit, spec))

    from linsep.selection.temperature import calibrated, calibration_splits, fit_calibrated
    from linsep.selection.tuning import choose_c

    if choice.C is not None:
        report_progress("Fitting")
        splits = calibration_splits(prepared.raw, prepared.holdout(validation))
        return Result(prepared, fit_calibrated(spec, prepared.class_weighted, (), splits), choice)
    may_stray = not all(
        term.whole in prepared.builder.text_columns for term in prepared.unweighted_recipe.terms
    )
    holdout = prepared.holdout(validation)
    tuned = choose_c(prepared.raw, holdout, spec, one_se=settings.one_se, may_stray=may_stray)
    if validation is None:
        choice = replace(choice, C=tuned.C, n_folds=tuned.n_folds)
    else:
        choice = replace(choice, C=tuned.C, validation=validation.name)
    report_progress("Fitting")
    spec, source = spec.at(tuned.C), prepared.class_weighted
    if spec.scores_are_log_odds:
        fit = spec.fit(source, start=tuned.start)
        choice = with_gap(choice, fit, spec)
    elif tuned.inverse_temperature is None:  # there were too few rows to hold any out
        fit = fit_calibrated(spec, source)
    else:
        fit = calibrated(spec.fit(source), tuned.inverse_temperature, "held-out")
    return Result(prepared, fit, choice, notices=tuned.notices)


def with_gap(choice: PenaltyChoice, fit: Any, spec: Any) -> PenaltyChoice:
    """Record the gap of a fit that converged short of `tol`, as only a certified one can."""
    if getattr(spec, "certified_tol", 0) and fit.converged and fit.history[-1].gap > spec.tol:
        return replace(choice, certified_gap=fit.history[-1].gap)
    return choice


def spec_for(settings: Settings, recipe: Recipe, choice: PenaltyChoice | None = None) -> Any:
    """Complete the settings' spec with the options that wait for a recipe, and for a penalty."""
    spec: Any = spec_of(settings)
    if recipe.target.sets:
        from linsep.objective.families.conditional import Conditional

        spec = replace(spec, family=Conditional())
    options: dict[str, Any] = {
        "fit_intercept": recipe.intercept,
        "bounds": _bounds(recipe, settings),
    }
    if choice is not None:
        options |= {
            "penalty": PenaltySpec(choice.penalty, choice.C, choice.l1_ratio),
            "standardize": settings.standardize and recipe.standardised,
            "penalty_factor": _penalty_factor(recipe, settings),
        }
        # Nobody reads the last digits of a weight for an n-gram, or for a place in a vector.
        if settings.tol is None and any(term.whole for term in recipe.terms):
            options["certified_tol"] = CERTIFIED_TOL
    taken = {name: options[name] for name in options.keys() & spec.options}
    return replace(spec, **taken)


def _penalty_factor(recipe: Recipe, settings: Settings) -> Array | None:
    if not settings.term_factors:
        return None
    factor = np.ones(recipe.n_columns)
    for name, value in settings.term_factors.items():
        option = "unpenalised" if name in settings.unpenalised else "penalty_factor"
        factor[_span_of(recipe, name, option)] = value
    if not factor.any():
        raise InputError(f"{option} frees every term; give penalty='none' instead.")
    return factor


def _bounds(recipe: Recipe, settings: Settings) -> Array | None:
    if not settings.bounds:
        return None
    box = np.full((2, recipe.n_columns), [[-np.inf], [np.inf]])
    for name, ends in settings.bounds.items():
        box[:, _span_of(recipe, name, "bounds")] = np.array(ends)[:, np.newaxis]
    return box


def _span_of(recipe: Recipe, term: str, option: str) -> slice:
    if term not in (spans := recipe.term_slices):
        hint = did_you_mean(term, list(spans), "terms")
        raise InputError(f"{option} names {term!r}, which is no term of the model. {hint}")
    return spans[term]
