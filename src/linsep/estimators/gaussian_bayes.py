"""Naive Bayes for measurements, as a scikit-learn estimator."""

from dataclasses import KW_ONLY
from typing import Any

import numpy as np

from linsep.base.arrays import Array
from linsep.base.checks import number
from linsep.classifiers.bayes import class_priors, log_priors
from linsep.classifiers.fit import Fit
from linsep.classifiers.naive_bayes.likelihoods import gaussian_variances
from linsep.estimators.base import Probabilities
from linsep.estimators.incremental import Generative, Summarising
from linsep.estimators.parameters import parameters
from linsep.model.gaussian_rules import NaiveBayesRule, as_log_odds
from linsep.model.rules import LinearRule
from linsep.moments.by_class import ColumnMoments, column_moments
from linsep.sources.source import Source


@parameters
class GaussianNB(Summarising, Generative, Probabilities):
    """Within a class, each feature has a Gaussian of its own. Units do not matter.

    Parameters
    ----------
    priors : array of shape (n_classes,), optional
        By default, the classes' shares.
    var_smoothing : float, default=1e-9
        The share of each feature's own overall variance that is added to its class variances.
    n_jobs : int, optional
        Threads; all cores by default.

    Attributes
    ----------
    classes_, class_count_, class_prior_ : ndarray of shape (n_classes,)
    theta_, var_ : ndarray of shape (n_classes, n_features)
        Means and variances. A constant feature has the variance 0, and is ignored.
    epsilon_ : ndarray of shape (n_features,)
        What was added to each feature's variances.
    notices_ : list of Notice
    """

    _: KW_ONLY
    priors: Any = None
    var_smoothing: float = 1e-9
    n_jobs: int | None = None

    def predict_joint_log_proba(self, X: Any) -> Array:
        """Return log p(x, C_k) for each row and class."""
        densities = self._for_rows(self._fitted_rule().log_densities, X)
        return densities + log_priors(self.class_prior_, self.class_count_)

    def _summarise(self, source: Source) -> ColumnMoments:
        return source.sum_over(column_moments, source.n_classes)

    def _solve(self, summary: ColumnMoments, source: Source) -> Fit:
        smoothing = number(self, "var_smoothing")
        self.var_, notices = gaussian_variances(summary, source.classes, smoothing)
        self.theta_, self.class_count_ = summary.mean, summary.count[:, 0]
        self.epsilon_ = smoothing * np.square(summary.overall.std)
        self.class_prior_ = class_priors(self.class_count_, self.priors)
        intercept = as_log_odds(log_priors(self.class_prior_, self.class_count_))
        priors = LinearRule(np.zeros((len(intercept), source.n_columns)), intercept)
        rule = NaiveBayesRule(priors, np.arange(source.n_columns), self.theta_, self.var_)
        return Fit(rule, tuple(notices))

    def _priors(self) -> Array:
        return self.class_prior_

    def _draw(self, label: Array, rng: np.random.Generator) -> Array:
        return rng.normal(self.theta_[label], np.sqrt(self.var_[label]))
