"""Whether a regression estimates effects or predicts, and why."""

import math
from collections.abc import Callable

import numpy as np

from linsep.base.arrays import Array
from linsep.base.blas import serial_blas
from linsep.classifiers.catalogue import spec_named
from linsep.features.builder import Missing, RecipeBuilder
from linsep.features.summaries import Levels
from linsep.folds.copies import Fingerprint, find_repeats
from linsep.inference.sandwich import effective_parameters
from linsep.model.estimates import Estimates
from linsep.model.record import PenaltyChoice, Purpose
from linsep.model.rules import LinearRule
from linsep.model.settings import Settings
from linsep.moments.scaling import Scaling
from linsep.moments.weights import count_cases
from linsep.objective.information import as_contrasts
from linsep.pipeline.settings import penalty_of
from linsep.present.text import counted
from linsep.selection.ridge_gain import ridge_gain
from linsep.sources.source import Source

# Where no purpose is stated, effects are estimated only if that predicts as well as a ridge. So
# no class may lose more than this share of its weight to missing values,
_MOST_LOST = 0.02
# each level needs this many rows,
_LEAST_OF_A_LEVEL = 5
# van Houwelingen's shrinkage factor, (LR - df) / LR, must reach this,
_LEAST_SHRINKAGE_FACTOR = 0.9
# and the best ridge may be expected to lower the log loss by this share at most.
_MOST_RIDGE_GAIN = 0.005
# That expectation fails near separation, where each slope has less deviance than this behind it.
_LEAST_DEVIANCE_OF_A_SLOPE = 10
# It also fails if the model is so wrong that each parameter costs as much as this many. That takes
# a pass to find out, which is spared if each parameter has this much deviance behind it.
_MOST_INFLATION, _AMPLE_DEVIANCE = 2, 800
# Evidence that would suffice if every row were copied so often needs no search for copies.
_MOST_COPIES = 100


def stated_penalty(
    builder: RecipeBuilder, settings: Settings, has_validation: bool
) -> PenaltyChoice | None:
    """Return the penalty that the options and columns call for; None if the data must decide."""
    penalty, asked = penalty_of(settings), "you asked for it"
    predicts = settings.purpose == "prediction" or settings.class_weight is not None
    purpose: Purpose = "prediction" if predicts else "effects"
    if penalty.kind in ("none", "firth"):
        return PenaltyChoice(penalty.kind, asked, purpose=purpose)
    if not builder.terms:
        return PenaltyChoice("none", "there is only an intercept", purpose=purpose)
    if penalty.shrinks:
        return PenaltyChoice(penalty.kind, asked, penalty.C, penalty.l1_ratio)
    if settings.purpose == "prediction":
        return PenaltyChoice("l2", asked)
    if settings.purpose == "effects":
        return PenaltyChoice("none", asked)
    if predicts or has_validation:
        return PenaltyChoice("l2", f"you gave {'class_weight' if predicts else 'validation data'}")
    if builder.text_columns:
        return PenaltyChoice("l2", f"{builder.text_columns[0]!r} is text")
    if settings.formula is not None:
        return PenaltyChoice("none", "you gave a formula")
    if settings.cluster is not None or settings.strata is not None:
        return PenaltyChoice("none", f"you gave {'clusters' if settings.cluster else 'strata'}")
    reason = _reason_in_columns(builder, settings)
    return None if reason is None else PenaltyChoice("l2", reason)


def _reason_in_columns(builder: RecipeBuilder, settings: Settings) -> str | None:
    """Say why an effects fit would predict worse, if that shows without fitting it."""
    if settings.time is not None:
        return "you gave a time"
    if settings.term_factors:
        return "you gave some terms a penalty of their own"
    for name, kind in builder.kinds.items():
        if kind.endswith("vector"):
            return f"{name!r} holds vectors"
    rows = builder.summary_for(missing_policy(settings, "effects"))
    classes = (rows if settings.missing == "drop" else builder.all).class_weights
    if any(rows.class_weights.get(k, 0) < (1 - _MOST_LOST) * classes[k] for k in classes):
        worst = max(builder.missing_counts, key=builder.missing_counts.__getitem__)
        lost = counted(builder.all.n_rows - rows.n_rows, "row")
        return f"an effects fit would leave out {lost} with missing values ({worst!r} has the most)"
    unit = 1.0 if builder.weights_are_counts else sum(classes.values()) / max(rows.n_rows, 1)
    for name in builder.inputs:
        summary = rows.summaries[name]
        weights = summary.weights if isinstance(summary, Levels) else None
        if n_rare := sum(w < _LEAST_OF_A_LEVEL * unit for w in (weights or {}).values()):
            return f"{name!r} has {counted(n_rare, 'level')} of under {_LEAST_OF_A_LEVEL} rows"
    return None


@serial_blas()
def judge_effects(
    source: Source,
    rule: LinearRule,
    estimates: Estimates,
    standardised: Array,
    previewed: Callable[[], Scaling],
) -> PenaltyChoice:
    """Keep an unpenalised fit if it has so much signal that shrinkage would change nothing."""
    count, statistics = count_cases(source), estimates.statistics
    contrasts = as_contrasts(rule.parameters)
    df = int(estimates.free[1:].sum()) * contrasts.shape[1]

    def evidence(multiplicity: float) -> tuple[float, float]:
        """Return the likelihood ratio, and the deviance."""
        # Copies and unequal weights tell less than so many independent rows.
        design_effect = multiplicity * count.design_effect
        ratio = max(statistics.null_deviance - statistics.deviance, 0) / design_effect
        return ratio, -2 * statistics.log_lik_bernoulli / design_effect

    def is_weak(ratio: float) -> bool:
        return ratio - df < _LEAST_SHRINKAGE_FACTOR * ratio

    told = f"a likelihood ratio of {evidence(1)[0]:,.0f} for {counted(df, 'coefficient')}"
    ample = PenaltyChoice("none", f"the signal is ample ({told})")
    ratio, deviance = evidence(_MOST_COPIES)
    if not is_weak(ratio) and df <= _MOST_RIDGE_GAIN * deviance:  # a ridge gains df at most
        return ample
    if estimates.covariance is None or is_weak(evidence(1)[0]):
        return PenaltyChoice("l2", f"unshrunk estimates would overfit ({told})")

    scaling = previewed()
    # Counts are separate cases by the user's word, so only rows that are written twice are copies.
    copies = find_repeats(source, Fingerprint.of(scaling, 0), are_counts=False).multiplicity
    ratio, deviance = evidence(copies)
    if is_weak(ratio):
        return PenaltyChoice(
            "l2", "unshrunk estimates would overfit, as many rows are copies of others"
        )
    scale = np.where(standardised, scaling.std, 1.0)
    contrasts = contrasts / math.sqrt(copies)  # the covariance allows for the weights already
    if df > 1 and (
        deviance < _LEAST_DEVIANCE_OF_A_SLOPE * df
        or ridge_gain(contrasts, estimates.covariance, scale) > _MOST_RIDGE_GAIN * deviance
    ):
        return PenaltyChoice(
            "l2", "some estimates are so uncertain that shrinking them predicts better"
        )
    n_parameters = df + contrasts.shape[1]
    if estimates.cov == "model" and deviance < _AMPLE_DEVIANCE * n_parameters:
        cost = effective_parameters(source, rule, estimates.covariance)
        if cost > max(_MOST_INFLATION * n_parameters, n_parameters + _MOST_RIDGE_GAIN * deviance):
            return PenaltyChoice("l2", "a few extreme rows sway the unshrunk estimates")
    return ample


def missing_policy(settings: Settings, purpose: Purpose | None) -> Missing:
    if settings.missing == "drop":
        return "drop"
    if settings.missing == "impute":
        return "impute"
    if purpose == "effects":
        return "drop"
    return "keep" if spec_named(settings.model).has_independent_columns else "impute"
