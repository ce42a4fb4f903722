"""Temperature scaling: one factor for a model's scores, so that its probabilities can be trusted.

Some models' scores are not log-odds. And a model of text or of very many columns tells its own
training rows apart almost perfectly, so its factor is chosen on rows that were held out.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, cast

import numpy as np

from linsep.base.arrays import Array, concatenate_each
from linsep.base.notices import Notice
from linsep.classifiers.column_groups import ColumnGroup, has_text
from linsep.classifiers.fit import Fit
from linsep.classifiers.specs.base import Spec
from linsep.linalg.roots import bracketed_newton
from linsep.model.gaussian_rules import NaiveBayesRule
from linsep.model.links import LOGIT
from linsep.model.rules import CalibratedRule, LinearRule, Rule
from linsep.moments.weights import count_cases
from linsep.selection.cross_fit import Holdout, Split, cross_fit
from linsep.sources.source import Block, Source

# Fewer cases cannot settle the factor, and more held-out ones than this hardly change it.
_FEWEST_CASES = 100
_ENOUGH_HELD_OUT = 300
_MOST_SCORES = 2**21  # beyond which evenly spaced rows stand for all

_OVERCONFIDENT = (
    "A text's terms overlap, and this model counts their evidence many times, so its probabilities "
    "are far too near 0 and 1. Logistic regression gives ones that can be trusted."
)


def calibration_splits(source: Source, holdout: Holdout) -> list[Split[Source]]:
    """Return the folds on which to calibrate; none if there are too few cases."""
    if count_cases(source).cases.sum() < _FEWEST_CASES:
        return []
    return holdout.splits(source, "calibrate", _ENOUGH_HELD_OUT)[0]


def fit_calibrated(
    spec: Spec,
    source: Source,
    groups: Sequence[ColumnGroup] = (),
    splits: Sequence[Split[Source]] = (),
) -> Fit:
    """Fit, and scale the scores by the factor of least log loss on the held-out rows of `splits`.

    Without such rows, scores that are not log-odds are scaled to suit the training rows.
    """
    fit, only = spec.fit(source, groups), spec.calibrated_columns(groups)

    def scored(rule: Rule, rows: Source) -> list[tuple[Array, ...]]:
        rules = [rule] if only is None else [rule, _scaled(rule, 0.0, only)]
        return spaced_scores(rows, rules)

    def best_factor(parts: list[tuple[Array, ...]]) -> float:
        label, weight, scores, *unscaled = concatenate_each(parts)
        base = unscaled[0] if unscaled else 0.0
        return best_inverse_temperature(label, weight, scores - base, base)

    rough = spec.for_held_out_scores()
    by_fold = cross_fit(
        splits, lambda training, rows: scored(rough.fit(training, groups).rule, rows)
    )
    held_out = [part for parts in by_fold for part in parts]
    rule: Any = fit.rule
    if not spec.scores_are_log_odds:
        which_rows = "held-out" if held_out else "the training"
        return calibrated(fit, best_factor(held_out or scored(rule, source)), which_rows)
    if held_out:
        factor = min(best_factor(held_out), 1.0)
        rule = _scaled(rule, factor, only)
        message = (
            "This model overrates the evidence of so many terms, so that was multiplied by "
            f"{factor:.4g}, the factor that best fits held-out rows. penalty='none' turns this off."
        )
    elif has_text(groups):
        message = _OVERCONFIDENT
    else:
        return Fit(rule, fit.notices)
    return Fit(rule, (*fit.notices, Notice("probabilities", (), message)))


def calibrated(fit: Fit, factor: float, which_rows: str) -> Fit:
    """Give probabilities to a linear rule whose scores are not log-odds."""
    rule = cast(LinearRule, fit.rule)
    message = (
        "This model's decision values are not log odds. Its probabilities treat them as such after "
        f"multiplying by {factor:.4g}, the factor that best fits {which_rows} rows."
    )
    notices = (*fit.notices, Notice("probabilities", (), message))
    return Fit(CalibratedRule(rule.coef, rule.intercept, inverse_temperature=factor), notices)


def _scaled(rule: Any, factor: float, only: Array | None) -> Rule:
    """Multiply the scores by the factor, or `only` the terms of some columns."""
    if isinstance(rule, NaiveBayesRule):
        return replace(rule, linear=cast(LinearRule, _scaled(rule.linear, factor, only)))
    if only is None:
        return LinearRule(factor * rule.coef, factor * rule.intercept)
    return LinearRule(rule.coef * np.where(only, factor, 1), rule.intercept)


def spaced_scores(rows: Source, rules: Sequence[Rule]) -> list[tuple[Array, ...]]:
    """Return each block's labels, weights and each rule's scores, of spaced rows of some weight."""
    return rows.sum_over(_spaced_scores, rules, rows.n_rows * rows.n_classes // _MOST_SCORES + 1)


def _spaced_scores(block: Block, rules: Sequence[Rule], stride: int) -> list[tuple[Array, ...]]:
    rows = np.arange(-block.start % stride, block.n_rows, stride)
    rows = rows[block.weights[rows] > 0]
    scores = (rule.scores(block.design)[rows] for rule in rules)
    return [(block.label[rows], stride * block.weights[rows], *scores)]


def best_inverse_temperature(
    label: Array, weight: Array, scores: Array, base: Array | float = 0.0
) -> float:
    """Return the β for which softmax(base + β scores) has the least log loss.

    As in Platt's method, a label counts as wrong once in N + 2 times, which keeps β finite when
    every row is classified correctly.
    """
    if scores.shape[1] == 1:
        scores, base = scores * [0.0, 1.0], base * np.array([0.0, 1.0])
    n_classes = scores.shape[1]
    scores = np.asfortranarray(scores - scores.mean(axis=1, keepdims=True))
    unit = 1 / (np.abs(scores).max() or 1)
    smoothing = 1 / (max(weight.sum(), len(weight)) + 2)
    observed = weight @ scores[np.arange(len(label)), label]
    observed *= 1 - smoothing * n_classes / (n_classes - 1)

    def step_at(beta: float) -> float:
        """The loss is convex in β, so its slope has one zero."""
        weighted = LOGIT.proba(beta * scores + base) * scores
        expected = weighted.sum(axis=1)
        slope = weight @ expected - observed
        curvature = weight @ ((weighted * scores).sum(axis=1) - np.square(expected))
        # Where probabilities are near 0 and 1 the loss is straight, and Newton's step is endless.
        longest_step = 10 * (beta + unit)
        return -slope / max(curvature, abs(slope) / longest_step) if slope else 0.0

    beta = bracketed_newton(step_at, 0.0, rtol=1e-10).value  # 0 if no better than chance
    return float(max(beta, 1e-6 * unit))  # which still ranks the classes as the scores do
