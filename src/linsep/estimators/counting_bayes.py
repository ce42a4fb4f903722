"""Naive Bayes for counts, presences and categories, as scikit-learn estimators."""

from collections.abc import Callable
from dataclasses import KW_ONLY
from functools import partial
from typing import Any

import numpy as np

from linsep.base import notices
from linsep.base.arrays import Array
from linsep.base.checks import number
from linsep.base.errors import InputError, NotFiniteError
from linsep.classifiers.bayes import class_priors, log_priors
from linsep.classifiers.fit import Fit
from linsep.classifiers.naive_bayes import counts
from linsep.classifiers.naive_bayes.likelihoods import (
    NaiveBayes,
    bernoulli_log_theta,
    categorical_log_theta,
    multinomial_log_theta,
)
from linsep.classifiers.specs.penalty import NO_PENALTY
from linsep.designs import Design
from linsep.estimators import inputs
from linsep.estimators.base import LinearClassifier, Probabilities
from linsep.estimators.incremental import Generative, Summarising
from linsep.estimators.parameters import parameters
from linsep.sources.source import Block, Source, map_pieces, map_rows


@parameters
class _CountingBayes(Summarising, Generative, Probabilities):
    _: KW_ONLY
    alpha: Any = 1.0
    force_alpha: bool = True
    fit_prior: bool = True
    class_prior: Any = None
    class_weight: Any = None
    n_jobs: int | None = None

    _lends_parameters = True

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True  # on the measurements that the checks use
        return tags

    def predict_joint_log_proba(self, X: Any) -> Array:
        """Return log p(x, C_k) for each row and class."""
        self._fitted_rule()
        return self._for_rows(self._joint.scores, X)

    def _solve(self, summary: Any, source: Source) -> Fit:
        uniform = None if self.fit_prior else np.ones(source.n_classes)
        priors = uniform if self.class_prior is None else self.class_prior
        spec = NaiveBayes(penalty=NO_PENALTY, priors=priors, alpha=self.alpha)
        alpha = np.maximum(spec.pseudo_counts(source.n_columns), 0 if self.force_alpha else 1e-10)
        fit = spec.with_priors(summary.rows, *self._log_likelihoods(summary, alpha))
        self.class_count_, self._joint = summary.rows, fit.joint
        self.class_log_prior_ = log_priors(fit.priors, summary.rows)
        return fit

    def _log_likelihoods(self, summary: Any, alpha: Array) -> tuple[Array, Array | float]:
        """Return each class's coefficients and constant, and set the attributes behind them."""
        raise NotImplementedError

    def _priors(self) -> Array:
        return class_priors(np.exp(self.class_log_prior_))


class _LinearBayes(_CountingBayes, LinearClassifier):
    @property
    def decision_function(self) -> Any:
        """Absent as in scikit-learn, whose tools then use the probabilities."""
        raise AttributeError("Naive Bayes has no decision_function: use predict_joint_log_proba.")


class MultinomialNB(_LinearBayes):
    """Each class draws a row's counts, such as its words, from one distribution.

    Parameters
    ----------
    alpha : float or array of shape (n_features,), default=1.0
        Added to every count. With 0, what a class never had rules that class out.
    force_alpha : bool, default=True
        If false, raise `alpha` to at least 1e-10.
    fit_prior : bool, default=True
        If false, the classes are equally likely.
    class_prior : array of shape (n_classes,), optional
    class_weight : dict or "balanced", optional
        Multiplies the weights of each class's rows, and so its share.
    n_jobs : int, optional
        Threads; all cores by default.

    Attributes
    ----------
    classes_, class_count_, class_log_prior_ : ndarray of shape (n_classes,)
    feature_count_, feature_log_prob_ : ndarray of shape (n_classes, n_features)
    coef_ : ndarray of shape (1, n_features) or (n_classes, n_features)
    intercept_ : ndarray of shape (1,) or (n_classes,)
    """

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = True
        return tags

    def _summarise(self, source: Source) -> counts.Counts:
        return source.sum_over(counts.count_words, source.n_classes, source.names)

    def _log_likelihoods(self, summary: counts.Counts, alpha: Array) -> tuple[Array, float]:
        self.feature_count_ = summary.features
        self.feature_log_prob_ = multinomial_log_theta(summary.features, alpha)
        return self.feature_log_prob_, 0.0

    def _draw(self, label: Array, rng: np.random.Generator) -> Array:
        """The model says nothing of a row's length, so each has the mean length."""
        length = round(self.feature_count_.sum() / self.class_count_.sum())
        return rng.multinomial(length, np.exp(self.feature_log_prob_)[label])


@parameters
class BernoulliNB(_LinearBayes):
    """Each feature is present or absent, and its absence is evidence too.

    Parameters
    ----------
    binarize : float or None, default=0.0
        Values above this are present. With None, X must already lie between 0 and 1.
    alpha, force_alpha, fit_prior, class_prior, class_weight, n_jobs
        As in `MultinomialNB`, whose attributes it has too. `coef_`, `signed_distance` and
        `project` act on the binary values.
    """

    _: KW_ONLY
    binarize: float | None = 0.0

    def _summarise(self, source: Source) -> counts.Counts:
        threshold = number(self, "binarize", or_else=(None,))
        return source.sum_over(counts.count_presences, source.n_classes, threshold)

    def _log_likelihoods(self, summary: counts.Counts, alpha: Array) -> tuple[Array, Array]:
        present, absent = bernoulli_log_theta(summary, alpha)
        self.feature_count_, self.feature_log_prob_ = summary.features, present
        return present - absent, absent.sum(axis=1)

    def _for_rows(self, function: Callable[[Design], Array], X: Any) -> Array:
        if not inputs.is_dask(X):  # each of whose blocks comes back here
            function = partial(self._on_presences, function)
        return super()._for_rows(function, X)

    def _on_presences(self, function: Callable[[Design], Array], design: Design) -> Array:
        return function(counts.binarise(design, self.binarize))

    def _draw(self, label: Array, rng: np.random.Generator) -> Array:
        return rng.binomial(1, np.exp(self.feature_log_prob_)[label])


@parameters
class CategoricalNB(_CountingBayes):
    """Each feature holds the code of a category: 0, 1, 2 and so on.

    A code beyond those of training is left out of its row's score, with a warning.

    Parameters
    ----------
    min_categories : int or array of shape (n_features,), optional
        At least how many categories each feature has.
    alpha, force_alpha, fit_prior, class_prior, class_weight, n_jobs
        As in `MultinomialNB`.

    Attributes
    ----------
    classes_, class_count_, class_log_prior_ : ndarray of shape (n_classes,)
    n_categories_ : ndarray of shape (n_features,)
    category_count_, feature_log_prob_ : list of ndarray of shape (n_classes, n_categories)
    """

    _: KW_ONLY
    min_categories: Any = None

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.categorical = tags.input_tags.positive_only = True
        return tags

    def _summarise(self, source: Source) -> counts.CategoryCounts:
        return source.sum_over(counts.count_categories, source.n_classes, source.names)

    def _solve(self, summary: counts.CategoryCounts, source: Source) -> Fit:
        fractions = counts.fraction_notices(summary.has_fractions, source.names)
        return Fit(super()._solve(summary, source).rule, fractions)

    def _log_likelihoods(self, summary: counts.CategoryCounts, alpha: Array) -> tuple[Array, float]:
        least = np.asarray(1 if self.min_categories is None else self.min_categories)
        if least.dtype.kind not in "iu" or least.shape not in ((), summary.widths.shape):
            raise InputError("min_categories must be a whole number, or one for each column.")
        self.n_categories_ = widths = np.maximum(summary.widths, least.astype(np.intp))
        table = summary.widened(widths)
        log_theta = categorical_log_theta(table, widths, alpha)
        spans = list(map(slice, counts.starts_of(widths).tolist(), np.cumsum(widths).tolist()))
        self.category_count_ = [table[:, span] for span in spans]
        self.feature_log_prob_ = [log_theta[:, span] for span in spans]
        return log_theta, 0.0

    def _for_rows(self, function: Callable[[Design], Array], X: Any) -> Array:
        if inputs.is_dask(X):  # each of whose blocks comes back here
            return super()._for_rows(function, X)
        design = inputs.read_design(self, X, reset=False)
        names = self._names(design)
        try:
            largest, has_fractions = counts.summarise_codes(Block(design, np.empty(0)), names)
        except NotFiniteError:
            inputs.refuse_non_finite(design, names)
            raise
        notices.warn(counts.fraction_notices(has_fractions, names))
        if len(new := np.flatnonzero(largest >= self.n_categories_)):
            columns = tuple(names[j] for j in new.tolist())
            message = (
                f"Column {notices.listed(columns)} holds categories that training did not have, "
                f"such as {largest[new[0]]}. They are left out of their rows' likelihoods."
            )
            notices.warn([notices.Notice("unseen-level", columns, message)])

        def on_indicators(rows: Design) -> Array:
            return function(counts.indicators(rows, self.n_categories_))

        return map_rows(partial(map_pieces, on_indicators), design, self.n_jobs)

    def _draw(self, label: Array, rng: np.random.Generator) -> Array:
        draws = (rng.multinomial(1, np.exp(table)[label]) for table in self.feature_log_prob_)
        return np.column_stack([draw.argmax(axis=1) for draw in draws])
