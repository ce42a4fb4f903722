"""How far to trust the scores of a model of text or of very many columns.

Such a model tells its own training rows apart almost perfectly, and naive Bayes counts overlapping
n-grams many times. So one factor for the evidence is chosen on rows that were held out.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, cast

import numpy as np

from linsep.base.notices import Notice
from linsep.classifiers.calibration import CalibratedRule, best_sharpness, spaced_scores, stride_for
from linsep.classifiers.catalogue import sharpness_notice
from linsep.classifiers.column_groups import Group, columns_of
from linsep.classifiers.naive_bayes import NaiveBayesRule
from linsep.classifiers.rules import Fit, LinearRule, Rule
from linsep.data.designs import Array
from linsep.data.sources import Source
from linsep.objective.weights import count_cases
from linsep.selection.cross_validation import Relearn
from linsep.selection.folds import stratified_folds
from linsep.selection.tuning import N_FOLDS

# Fewer cases cannot settle the factor, and more held-out ones than this hardly change it.
_FEWEST_CASES = 100
_ENOUGH_HELD_OUT = 300


def is_overconfident(name: str, groups: Sequence[Group], penalty: str) -> bool:
    """With penalty="none", a generative model keeps the textbook's probabilities."""
    if name == "naive-bayes":
        return penalty != "none" and bool(columns_of("text", groups).any())
    return name != "qda" and (name, penalty) != ("lda", "none")


def tempered(
    name: str,
    fit: Fit,
    refit: Callable[[Source], Fit],
    source: Source,
    groups: Sequence[Group],
    relearn: Relearn | None,
    fold_groups: Array | None,
    seed: int,
) -> Fit:
    """Scale the fit's evidence by the factor that suits `refit`'s scores of held-out rows."""
    count = count_cases(source)
    if count.cases.sum() < _FEWEST_CASES:
        return fit
    # Naive Bayes estimates its priors and other columns apart from the words: they stay whole.
    only = columns_of("text", groups) if name == "naive-bayes" else None
    numeric = columns_of("numeric", groups)
    parts, n_held_out = [], 0.0
    for fold in stratified_folds(source, count, N_FOLDS, seed, numeric, fold_groups)[0]:
        rows = source.map(relearn(source.map(fold.training))) if relearn else source
        rule, held_out = refit(rows.map(fold.training)).rule, rows.map(fold.held_out)
        ends = [_scaled(rule, factor, only) for factor in (0.0, 1.0)]
        parts += held_out.sum_over(spaced_scores, ends, stride_for(source))
        n_held_out += count.cases.sum() / fold.n_folds
        if n_held_out >= _ENOUGH_HELD_OUT:
            break
    if not parts:
        return fit

    label, weight, base, scores = map(np.concatenate, zip(*parts, strict=True))
    factor = best_sharpness(label, weight, scores - base, base)
    if isinstance(fit.rule, CalibratedRule):
        rule = replace(fit.rule, sharpness=factor)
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
