"""Fisher's linear discriminant, as a scikit-learn estimator."""

from dataclasses import KW_ONLY
from typing import Any

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin

from linsep.base.arrays import Array, ratio
from linsep.base.errors import InputError
from linsep.classifiers.fit import Fit
from linsep.classifiers.gaussian.fisher import Fisher, FisherFit, between_differences
from linsep.classifiers.gaussian.gaussians import Gaussians, Shrinkage
from linsep.classifiers.specs.penalty import NO_PENALTY
from linsep.estimators.base import LinearClassifier
from linsep.estimators.gaussian import Discriminating
from linsep.estimators.parameters import parameters
from linsep.model.rules import LinearRule


@parameters
class FisherDiscriminant(
    ClassNamePrefixFeaturesOutMixin, TransformerMixin, Discriminating, LinearClassifier
):
    """Project onto the directions that maximise J(w) = wᵀS_B w / wᵀS_W w, and classify there.

    Two classes are cut where the Gaussians fitted to their projections cross. With more classes,
    the projected Gaussians share a covariance.

    Parameters
    ----------
    n_components : int, optional
        How many directions to keep, for `transform` and `predict` alike. By default all
        min(n_classes - 1, n_features).
    shrinkage, class_weight, n_jobs
        As in `LinearDiscriminantAnalysis`.

    Attributes
    ----------
    means_ : ndarray of shape (n_classes, n_features)
    directions_ : ndarray of shape (n_components, n_features)
        Of unit length, the best first. With two classes, `classes_[1]` projects higher.
    direction_ : ndarray of shape (n_features,)
        The first of them.
    criterion_ : float
        J, summed over the directions. With `shrinkage`, its S_W is the shrunk one.
    within_scatter_, between_scatter_ : ndarray of shape (n_features, n_features)
        S_W and S_B. They are not kept when there are far more columns than rows.
    mean_difference_ : ndarray of shape (n_features,)
        For comparison, the unit direction that spreads the means most, ignoring S_W.
    threshold_ : float
        With two classes, the projection above which `classes_[1]` is predicted.
    classes_, coef_, intercept_, notices_
        As in `LogisticRegression`.
    """

    n_components: int | None = None
    _: KW_ONLY
    shrinkage: Shrinkage = None
    class_weight: Any = None
    n_jobs: int | None = None

    def transform(self, X: Any) -> Array:
        """Return y = wᵀx for each direction."""
        self._fitted_rule()
        projection = LinearRule(self.directions_, np.zeros(len(self.directions_)))
        return self._for_rows(projection.scores, X)

    def criterion(self, direction: Any) -> float:
        """Return J for any direction, with S_W as it was before any shrinkage."""
        self._fitted_rule()
        w = np.asarray(direction, np.float64)
        if w.shape != self.direction_.shape:
            raise InputError(f"A direction needs the shape {self.direction_.shape}, not {w.shape}.")
        return float(np.square(self._differences @ w).sum() / (w @ self.within_scatter_ @ w))

    @property
    def direction_(self) -> Array:
        return self.directions_[0]

    @property
    def threshold_(self) -> float:
        if len(self.classes_) > 2:
            raise AttributeError("threshold_ exists only for two classes.")
        return -float(self.intercept_[0])

    @property
    def within_scatter_(self) -> Array:
        return self._full().shared().to_matrix() * self._full().count.sum()

    @property
    def between_scatter_(self) -> Array:
        self._full()
        return self._differences.T @ self._differences

    @property
    def mean_difference_(self) -> Array:
        mixture = np.linalg.eigh(self._differences @ self._differences.T).eigenvectors[:, -1]
        direction = mixture @ self._differences * np.copysign(1, mixture[-1])
        return ratio(direction, np.linalg.norm(direction, axis=0))

    def _full(self) -> Gaussians:
        if self._summary is None:
            raise AttributeError("With far more columns than rows, the scatter is never formed.")
        return self._summary

    def _spec(self) -> Fisher:
        return Fisher(penalty=NO_PENALTY, n_components=self.n_components, shrinkage=self.shrinkage)

    def _describe(self, fit: FisherFit) -> Fit:
        self._summary = fit.gaussians if fit.gaussians.is_full else None
        self._differences = between_differences(fit.gaussians.count, fit.gaussians.mean)
        self._n_features_out = len(fit.directions)
        self.means_, self.directions_ = fit.gaussians.mean, fit.directions
        self.criterion_ = fit.criterion
        return fit
