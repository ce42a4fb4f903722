"""Naive Bayes: within a class, the features are taken to be independent (PRML 4.2.3).

    a_k(x) = log p(C_k) + Σ_j log p(x_j | C_k)

Each feature can therefore have a likelihood of its own, and a missing one is simply left out of
the sum. Counts and categories give terms that are linear in x; a Gaussian's are quadratic.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np

from linsep.base.arrays import Array, ratio
from linsep.base.checks import number
from linsep.base.errors import InputError
from linsep.base.notices import Notice, listed
from linsep.classifiers.bayes import class_priors, linear_rule, log_priors, take_logs
from linsep.classifiers.column_groups import ColumnGroup, all_numeric, columns_of, has_text
from linsep.classifiers.fit import Fit
from linsep.classifiers.gaussian.spikes import floored_variances
from linsep.classifiers.naive_bayes.counts import Counts, count_features, starts_of
from linsep.classifiers.specs.base import Spec
from linsep.model.gaussian_rules import NaiveBayesRule, split_columns
from linsep.model.rules import LinearRule
from linsep.moments.by_class import ColumnMoments, column_moments_skipping_nan
from linsep.sources.source import Block, Source


def gaussian_variances(
    moments: ColumnMoments, classes: Sequence[Any], smoothing: float
) -> tuple[Array, list[Notice]]:
    """Return each class's variances, plus `smoothing` times each column's own overall variance."""
    overall = np.square(moments.overall.std)
    variance, count = moments.variance, moments.count
    single = np.flatnonzero(count.any(axis=1) & ~variance.any(axis=1) & overall.any())
    variance[single] = ratio(moments.within_squares, count.sum(axis=0))
    variance += smoothing * overall
    # Imagine one typical row more, or a single stray value would rule the class out.
    variance = np.where(variance > 0, variance, overall / (count + 1))
    message = (
        f"Class {listed([classes[k] for k in single.tolist()])} has only 1 sample (or copies of "
        "one), so it has no variances of its own. It was given those pooled over all classes."
    )
    notices = [Notice("singular-scatter", (), message)] if len(single) else []
    return variance * (overall > 0), notices


def multinomial_log_theta(features: Array, alpha: Array | float) -> Array:
    """θ_kj = (count of j in class k + α) / (count of everything in class k + α D).

    A categorical column is the case in which each row has one count, among its levels.
    """
    smoothed = features + alpha
    totals = smoothed.sum(axis=1)
    # With nothing seen and no smoothing, take the limit as α falls.
    smoothed[totals == 0], totals[totals == 0] = 1, smoothed.shape[1]
    smoothed /= totals[:, np.newaxis]
    return take_logs(smoothed)


def categorical_log_theta(table: Array, widths: Array, alpha: Array | float) -> Array:
    """The same for many categorical columns at once, whose tables lie side by side."""
    smoothed = table + np.repeat(np.broadcast_to(alpha, widths.shape), widths)
    totals = np.add.reduceat(smoothed, starts_of(widths), axis=1)
    is_empty = totals == 0
    smoothed += is_empty.repeat(widths, axis=1)
    return take_logs(smoothed / np.where(is_empty, widths, totals).repeat(widths, axis=1))


def bernoulli_log_theta(counts: Counts, alpha: Array | float) -> tuple[Array, Array]:
    """Return log θ and log (1 - θ), where θ_kj = (rows of class k that have j + α) / (N_k + 2α)."""
    theta = counts.features + alpha
    theta /= np.maximum(counts.rows[:, np.newaxis] + 2 * alpha, np.finfo(float).tiny)
    complement = 1 - theta
    complement[complement < 1e-14] = 0  # what rounding left of two equal sums
    return take_logs(theta), take_logs(complement)


@dataclass(frozen=True, kw_only=True)
class BayesFit(Fit):
    """`joint` gives each class's log p(x, C_k), apart from the Gaussians."""

    priors: Array
    joint: LinearRule


@dataclass(frozen=True, kw_only=True)
class NaiveBayes(Spec):
    """With penalty="none", variances and probabilities stay the textbook's."""

    title: str = "Naive Bayes"
    priors: Any = None
    alpha: Any = None  # a number, or one for each column
    var_smoothing: float = 0.0

    has_independent_columns = True

    def __post_init__(self) -> None:
        super().__post_init__()
        number(self, "var_smoothing")
        if not np.ndim(self.alpha):
            number(self, "alpha", or_else=(None,))

    def pseudo_counts(self, n_columns: int) -> Array | float:
        """Return what is added to every count."""
        if not np.ndim(self.alpha):
            return 1.0 if self.alpha is None else float(self.alpha)
        alpha = np.asarray(self.alpha, float)
        if not (alpha.shape == (n_columns,) and 0 <= alpha.min() < np.inf):
            raise InputError(f"alpha needs a number of at least 0 for each of {n_columns} columns.")
        return alpha

    def fit(self, source: Source, groups: Sequence[ColumnGroup] = ()) -> BayesFit:
        """Give numeric columns Gaussians, and each other group a multinomial distribution."""
        groups = groups or all_numeric(source.n_columns)
        alpha, is_numeric = self.pseudo_counts(source.n_columns), columns_of("numeric", groups)
        numeric = np.flatnonzero(is_numeric)
        moments, counts = source.sum_over(_summarise, source.n_classes, numeric)

        coef = np.zeros((source.n_classes, source.n_columns))
        coef[:, ~is_numeric] = counts.features
        for kind, start, stop in groups:
            if kind != "numeric" and stop > start:
                coef[:, start:stop] = multinomial_log_theta(coef[:, start:stop], alpha)
        fit = self.with_priors(counts.rows, coef)
        return fit if moments is None else self.with_gaussians(fit, moments, source, numeric)

    def with_priors(self, rows: Array, coef: Array, constant: Array | float = 0.0) -> BayesFit:
        """Return the fit whose log likelihoods are coef[k] · x + constant[k]."""
        priors = class_priors(rows, self.priors)
        joint = LinearRule(coef, log_priors(priors, rows) + constant)
        return BayesFit(linear_rule(coef, joint.intercept), priors=priors, joint=joint)

    def with_gaussians(
        self, fit: BayesFit, moments: ColumnMoments, source: Source, numeric: Array
    ) -> BayesFit:
        """Add a Gaussian for each class and each of the `numeric` columns."""
        variance, notices = gaussian_variances(moments, source.classes, self.var_smoothing)
        if self.penalty.kind != "none":
            variance, regularised = floored_variances(variance, moments, source, numeric)
            notices += regularised
        # A class in which a column is always missing gets that column's overall distribution.
        unseen, overall = moments.count == 0, moments.overall
        mean = np.where(unseen, overall.mean, moments.mean)
        variance = np.where(unseen, np.square(overall.std), variance)
        rule = NaiveBayesRule(cast(LinearRule, fit.rule), numeric, mean, variance)
        return replace(fit, rule=rule, notices=tuple(notices))

    def calibrates_on_held_out(self, source: Source, groups: Sequence[ColumnGroup]) -> bool:
        return self.penalty.kind != "none" and has_text(groups)

    def calibrated_columns(self, groups: Sequence[ColumnGroup]) -> Array | None:
        """The priors and the other columns are estimated apart from the words, and stay whole."""
        return columns_of("text", groups) if has_text(groups) else None


def _summarise(block: Block, n_classes: int, numeric: Array) -> tuple[ColumnMoments | None, Counts]:
    if len(numeric) == 0:
        return None, count_features(block, n_classes)
    numbers, others = split_columns(block.design, numeric)
    return (
        column_moments_skipping_nan(replace(block, design=numbers), n_classes),
        count_features(replace(block, design=others), n_classes),
    )
