"""Naive Bayes for measurements, as a scikit-learn estimator."""

from dataclasses import KW_ONLY
from typing import Any, cast

import numpy as np

from linsep.base.arrays import Array
from linsep.classifiers.bayes import log_priors
from linsep.classifiers.fit import Fit
from linsep.classifiers.naive_bayes.likelihoods import NaiveBayes
from linsep.classifiers.specs.penalty import NO_PENALTY
from linsep.estimators.base import Probabilities
from linsep.estimators.incremental import Generative, Summarising
from linsep.estimators.parameters import parameters
from linsep.model.gaussian_rules import NaiveBayesRule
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
    class_weight : dict or "balanced", optional
        Multiplies the weights of each class's rows, and so its share.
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
    class_weight: Any = None
    n_jobs: int | None = None

    def predict_joint_log_proba(self, X: Any) -> Array:
        """Return log p(x, C_k) for each row and class."""
        densities = self._for_rows(self._fitted_rule().log_densities, X)
        return densities + log_priors(self.class_prior_, self.class_count_)

    def _summarise(self, source: Source) -> ColumnMoments:
        return source.sum_over(column_moments, source.n_classes)

    def _solve(self, summary: ColumnMoments, source: Source) -> Fit:
        spec = NaiveBayes(penalty=NO_PENALTY, priors=self.priors, var_smoothing=self.var_smoothing)
        fit = spec.with_priors(summary.count[:, 0], np.zeros(summary.mean.shape))
        fit = spec.with_gaussians(fit, summary, source, np.arange(source.n_columns))
        self.class_count_, self.class_prior_ = summary.count[:, 0], fit.priors
        self.theta_, self.var_ = summary.mean, cast(NaiveBayesRule, fit.rule).variance
        self.epsilon_ = spec.var_smoothing * np.square(summary.overall.std)
        return fit

    def _priors(self) -> Array:
        return self.class_prior_

    def _draw(self, label: Array, rng: np.random.Generator) -> Array:
        return rng.normal(self.theta_[label], np.sqrt(self.var_[label]))
