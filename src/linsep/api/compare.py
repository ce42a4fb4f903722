"""`linsep.compare`: several models, cross-validated on the same folds."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from linsep.api.fitting import open_training_table
from linsep.base.arrays import Array
from linsep.base.checks import check_choice, one_or_more
from linsep.base.errors import InputError
from linsep.base.notices import warn
from linsep.base.progress import listening, report_progress
from linsep.classifiers.catalogue import MODELS, models_taking, spec_named
from linsep.features.text.learning import sharing_ngrams
from linsep.model.fitted import Fitted
from linsep.model.settings import Settings
from linsep.pipeline.cross_validation import FoldedTable, FoldFit, HeldOut
from linsep.pipeline.settings import MODEL_OPTIONS, checked_settings, penalty_of
from linsep.present.progress import showing_progress
from linsep.present.readable import readable
from linsep.readers import READ_OPTIONS

# To decompose a covariance matrix in each fold takes minutes beyond this order.
_QUICK_ORDER = 2000
_NUMBERS = ("log_loss", "log_loss_se", "behind", "behind_se", "accuracy", "accuracy_se", "auc")
_SCHEMA = {"model": str, **dict.fromkeys((*_NUMBERS, "seconds"), float), "note": str}


@readable
def compare(
    data: Any,
    target: str | None = None,
    *,
    models: Sequence[str] | None = None,
    cv: int = 5,
    progress: bool | None = None,
    **options: Any,
) -> pl.DataFrame:
    """Cross-validate several kinds of model on the same stratified folds.

    Parameters
    ----------
    data, target, progress, **options
        As for `linsep.fit`. An option applies to the models that take it, and those of the
        penalty to the regressions and the SVM alone. The folds follow `groups`, `cluster`,
        `strata` and `time`.
    models : list of str, optional
        By default all that `fit` knows, less the discriminants if there are over 2,000 of both
        rows and columns, and less the additive model if there is nothing but text.
    cv : int, default=5
        The number of folds.

    Returns
    -------
    polars.DataFrame
        A row for each model, the lowest `log_loss` first. `behind` is the distance from that
        lowest loss, whose standard error is paired by row: a model within about two `behind_se`
        is as good as these data can tell. `seconds` is the mean time of one fit. A model that
        cannot fit the data has nulls, and its reason in `note`.
    """
    if options.pop("model", None) is not None:
        raise InputError("Name the models to compare in `models`, not in `model`.")
    if options.get("scheduler") is not None:
        raise InputError("Models are compared in memory, so give no scheduler.")
    if options.pop("validation", None) is not None:
        raise InputError("Models are compared on folds, so give no validation.")
    own = {name: options.pop(name) for name in MODEL_OPTIONS if name in options}
    usual = [name for name in MODELS if spec_named(name).is_compared_by_default]
    names = one_or_more(models or usual)
    reading = {name: options.pop(name) for name in READ_OPTIONS if name in options}
    for name in own:
        if not set(names) & set(models_taking(MODEL_OPTIONS[name])):
            checked_settings(model=names[0], **{name: own[name]})  # which refuses it
    options["fit_intercept"] = own.get("fit_intercept")  # the models share their terms
    own_settings = {name: _own_settings(name, own) for name in names}
    with showing_progress(progress):
        table, settings, roles = open_training_table(
            data, checked_settings(target=target, **options), reading
        )
        folds = FoldedTable(table, roles, settings, cv)
        each = {name: _settings_for(own_settings[name], settings) for name in names}
        results, refusals = _cross_validate(folds, each, skip_slow=not models)
    if not results:
        raise next(iter(refusals.values()))

    ranked = sorted(results.items(), key=lambda item: _mean(item[1].loss, item[1].weight))
    rows = [_row(name, result, ranked[0][1]) for name, result in ranked]
    rows += [{"model": name, "note": str(error)} for name, error in refusals.items()]
    warn([*table.notices, *folds.notices])
    return pl.DataFrame(rows, schema=_SCHEMA).fill_nan(None)


def _cross_validate(
    folds: FoldedTable, settings: dict[str, Settings], *, skip_slow: bool
) -> tuple[dict[str, HeldOut], dict[str, InputError]]:
    """Take a fold at a time, so that the models share its rows and the n-grams of its texts."""
    fits: dict[str, list[FoldFit]] = {name: [] for name in settings}
    refusals: dict[str, InputError] = {}
    splits = folds.splits(next(iter(settings.values())))
    for number, split in enumerate(splits, 1):
        training, test = split()
        with sharing_ngrams():
            for name in list(fits):
                report_progress(f"{name}: fold {number} of {len(splits)}")
                try:
                    if skip_slow and number == 1 and (first := next(iter(fits.values()))):
                        _refuse_slow(name, first[0].model)
                    with listening(lambda _: None):
                        fits[name].append(folds.fit_fold(settings[name], training, test))
                except InputError as error:
                    refusals[name] = error
                    del fits[name]
    return {name: folds.gathered(found) for name, found in fits.items()}, refusals


def _refuse_slow(name: str, fitted: Fitted) -> None:
    n_columns, n_rows = fitted.recipe.n_columns, fitted.training.n_rows
    if spec_named(name).learns_curves and len(fitted.recipe.texts) == len(fitted.recipe.terms):
        raise InputError(
            "Skipped, as text has no curves, so this is logistic regression. To run it, name it "
            "in models."
        )
    if spec_named(name).decomposes_covariance and min(n_columns, n_rows) > _QUICK_ORDER:
        raise InputError(
            f"Skipped, as the covariance of {n_columns:,} columns takes long. To run it, name it "
            "in models."
        )


def _own_settings(model: str, options: dict[str, Any]) -> Settings:
    """Keep those of the options that the model takes."""
    taken = spec_named(check_choice(model, "model", MODELS)).options
    own = {name: value for name, value in options.items() if MODEL_OPTIONS[name] in taken}
    return checked_settings(model=model, **own)


def _settings_for(own: Settings, shared: Settings) -> Settings:
    """Join one model's own options with those of all."""
    settings = replace(
        shared, model=own.model, **{name: getattr(own, name) for name in MODEL_OPTIONS}
    )
    spec = spec_named(own.model)
    if spec.chooses_c and penalty_of(settings).kind in spec.penalties:
        return settings
    alpha = settings.alpha if "alpha" in spec.options else None
    return replace(settings, penalty="auto", C=None, alpha=alpha, l1_ratio=None, prior_scale=None)


def _row(name: str, result: HeldOut, best: HeldOut) -> dict[str, Any]:
    row: dict[str, Any] = {"model": name, "seconds": result.seconds}
    measures = {"log_loss": result.loss, "behind": result.loss - best.loss}
    for measure, values in (measures | {"accuracy": result.is_right}).items():
        row[measure] = _mean(values, result.weight)
        row[f"{measure}_se"] = _std_error(values - row[measure], result)
    row["auc"] = result.sums.evaluation(result.model.classes).auc
    if (choice := result.model.route) and spec_named(name).scores_are_log_odds:
        row["note"] = f"The last fold's penalty was {choice.penalty!r}, as {choice.reason}."
    return row


def _mean(values: Array, weight: Array) -> float:
    return float(np.average(values, weights=weight))


def _std_error(deviation: Array, result: HeldOut) -> float:
    """Return that of a weighted mean, over independent rows or groups."""
    weight, group = result.weight, result.group
    terms = deviation * weight
    if group is not None:
        sums = np.bincount(np.unique(group, return_inverse=True)[1], terms)
        squares, count = sums @ sums, len(sums)
    elif result.are_counts:
        squares, count = terms @ deviation, int(weight.sum())
    else:
        squares, count = terms @ terms, len(terms)
    return float(np.sqrt(squares * count / max(count - 1, 1)) / weight.sum())
