"""A support vector machine on a table. Held-out rows choose C and give probabilities."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from linsep.base.arrays import Array, concatenate_each
from linsep.base.progress import report_progress
from linsep.classifiers.specs.svm import Svm
from linsep.model.links import LOGIT
from linsep.model.record import Route
from linsep.model.rules import LinearRule
from linsep.pipeline.training import Prepared, Result, Validation, with_chosen_c
from linsep.selection.cross_fit import Split, cross_fit
from linsep.selection.search import Search, mean_indifference, strongest_good_enough
from linsep.selection.temperature import (
    best_inverse_temperature,
    calibrated,
    calibration_splits,
    fit_calibrated,
    spaced_scores,
)
from linsep.selection.tuning import splits_for_c
from linsep.sources.source import Source

# A search needs only to tell values of C apart.
_SEARCH_TOL = 1e-3
# A ridge's search starts from the first, and does not end for lack of progress below the second.
_FIRST_C, _LEAST_LAST_C = 0.01, 1.0


def fit_svm_table(prepared: Prepared, spec: Svm, validation: Validation | None) -> Result:
    penalty, one_se = spec.penalty, prepared.settings.one_se
    if penalty.C is None:
        prepared.cap_strays()
    recipe = prepared.unweighted_recipe
    standardize = prepared.settings.standardize and recipe.standardised
    spec = replace(spec, standardize=standardize, fit_intercept=recipe.intercept)
    kind, reason = "l2", "a support vector machine needs one"
    if penalty.shrinks:
        kind, reason = penalty.kind, "you asked for it"
    route, holdout = (
        Route(kind, reason, penalty.C or 1.0, penalty.l1_ratio),
        prepared.holdout(validation),
    )
    if penalty.C is not None:
        splits = calibration_splits(prepared.raw, holdout)
        return Result(prepared, fit_calibrated(spec, prepared.class_weighted, (), splits), route)
    splits, notices = splits_for_c(prepared.raw, holdout, one_se)
    if not splits:
        fit = fit_calibrated(spec, prepared.class_weighted)
        return Result(prepared, fit, route, notices=tuple(notices))

    C, factor = _choose_c(spec, splits, prepared.source.totals.by_class.sum(), one_se)
    route = with_chosen_c(route, C, len(splits), validation)
    report_progress("Fitting")
    fit = calibrated(spec.at(C).fit(prepared.class_weighted), factor, "held-out")
    return Result(prepared, fit, route, notices=tuple(notices))


def _choose_c(
    spec: Svm, splits: Sequence[Split[Source]], total_weight: float, one_se: bool
) -> tuple[float, float]:
    """Return the C whose held-out scores have the least log loss once scaled, and their factor."""
    folds, rough = [cache(split) for split in splits], replace(spec, tol=max(spec.tol, _SEARCH_TOL))
    held_out = [fold()[1] for fold in folds]
    n_held_out = sum(min(rows.n_rows, rows.totals.by_class.sum()) for rows in held_out)
    losses: dict[float, Array] = {}
    factors: dict[float, float] = {}
    latest: dict[int, LinearRule] = {}  # each fold's last fit starts its next

    def measure(C: float) -> Array:
        def held_out_scores(training: Source, rows: Source) -> list[Array]:
            rule = latest[id(training)] = (
                rough.at(C).fit(training, start=latest.get(id(training))).rule
            )
            return concatenate_each(spaced_scores(rows, [rule]))

        report_progress(f"Choosing C: trying {C:.3g}")
        parts = cross_fit(folds, held_out_scores)
        factors[C] = best_inverse_temperature(*concatenate_each(parts))
        losses[C] = np.array([_log_loss(factors[C], *part) for part in parts])
        return losses[C]

    # At this C, an L1 penalty leaves few standardised columns in the model, if any.
    first = 1 / total_weight if spec.penalty.l1_ratio else _FIRST_C
    Search(measure, n_held_out, spec.penalty.l1_ratio > 0).run(first, _LEAST_LAST_C, one_se)
    Cs = sorted(losses)
    table = np.column_stack([losses[C] for C in Cs])
    slack = mean_indifference(table.mean(axis=0).min(), n_held_out)
    C = Cs[strongest_good_enough(table, one_se, slack)]
    return C, factors[C]


def _log_loss(factor: float, label: Array, weight: Array, scores: Array) -> float:
    log_proba = LOGIT.log_proba(factor * scores)[np.arange(len(label)), label]
    return -float(weight @ log_proba / (weight.sum() or 1))
