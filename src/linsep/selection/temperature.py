"""How far to trust the scores of a model of text or of very many columns.

Such a model tells its own training rows apart almost perfectly, and naive Bayes counts overlapping
n-grams many times. So one factor for the evidence is chosen on rows that were held out.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, cast

import numpy as np

from linsep.base.arrays import Array
from linsep.base.notices import Notice
from linsep.classifiers.calibration import CalibratedRule, best_sharpness, spaced_scores, stride_for
from linsep.classifiers.catalogue import sharpness_notice
from linsep.classifiers.column_groups import ColumnGroup, columns_of
from linsep.classifiers.naive_bayes.likelihoods import NaiveBayesRule
from linsep.classifiers.rules import Fit, LinearRule, Rule
from linsep.moments.weights import count_cases
from linsep.selection.cross_fit import Holdout, cross_fit
from linsep.sources.source import Source

# Fewer cases cannot settle the factor, and more held-out ones than this hardly change it.
_FEWEST_CASES = 100
_ENOUGH_HELD_OUT = 300


def is_overconfident(name: str, groups: Sequence[ColumnGroup], penalty: str) -> bool:
    """With penalty="none", a generative model keeps the textbook's probabilities."""
    if name == "naive-bayes":
        return penalty != "none" and bool(columns_of("text", groups).any())
    return name != "qda" and (name, penalty) != ("lda", "none")


def tempered(
    name: str,
    fit: Fit,
    refit: Callable[[Source], Fit],
    source: Source,
    groups: Sequence[ColumnGroup],
    holdout: Holdout,
) -> Fit:
    """Scale the fit's evidence by the factor that suits `refit`'s scores of held-out rows."""
    if count_cases(source).cases.sum() < _FEWEST_CASES:
        return fit
    # Naive Bayes estimates its priors and other columns apart from the words: they stay whole.
    only = columns_of("text", groups) if name == "naive-bayes" else None

    def held_out_scores(training: Source, held_out: Source) -> list[tuple[Array, ...]]:
        rule = refit(training).rule
        ends = [_scaled(rule, factor, only) for factor in (0.0, 1.0)]
        return held_out.sum_over(spaced_scores, ends, stride_for(held_out))

    splits, _ = holdout.splits(source, "calibrate", _ENOUGH_HELD_OUT)
    parts = [part for scores in cross_fit(splits, held_out_scores) for part in scores]
    if not parts:
        return fit

    label, weight, base, scores = map(np.concatenate, zip(*parts, strict=True))
    factor = best_sharpness(label, weight, scores - base, base)
    if isinstance(fit.rule, CalibratedRule):
        rule: Rule = replace(fit.rule, sharpness=factor)
        notice = sharpness_notice(name, factor, "held-out")
    else:
        factor = min(factor, 1.0)
        message = (
            f"Model {name!r} overrates the evidence of so many terms, so that was multiplied by "
            f"{factor:.4g}, the factor that best fits held-out rows. penalty='none' turns this off."
        )
        rule, notice = _scaled(fit.rule, factor, only), Notice("probabilities", (), message)
    others = (other for other in fit.notices if other.kind != notice.kind)
    return Fit(rule, (*others, notice))


def _scaled(rule: Any, factor: float, only: Array | None) -> Rule:
    """Multiply the scores by the factor, or `only` the terms of some columns."""
    if isinstance(rule, NaiveBayesRule):
        return replace(rule, linear=cast(LinearRule, _scaled(rule.linear, factor, only)))
    if only is None:
        return LinearRule(factor * rule.coef, factor * rule.intercept)
    return LinearRule(rule.coef * np.where(only, factor, 1), rule.intercept)
