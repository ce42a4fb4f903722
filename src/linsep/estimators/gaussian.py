"""Linear and quadratic discriminant analysis, as scikit-learn estimators."""

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, replace
from typing import Any

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin, clone

from linsep.base.arrays import Array, ratio
from linsep.base.checks import choice
from linsep.base.errors import InputError
from linsep.classifiers.fit import Fit
from linsep.classifiers.gaussian.covariance import ClassCovariance, FullCovariance
from linsep.classifiers.gaussian.discriminant import Discriminant
from linsep.classifiers.gaussian.fisher import count_components
from linsep.classifiers.gaussian.gaussians import Gaussians, Shrinkage, full_moments
from linsep.classifiers.gaussian.lda import Lda, LdaFit
from linsep.classifiers.gaussian.qda import Qda, QdaFit, SinglePointError
from linsep.classifiers.specs.penalty import NO_PENALTY
from linsep.estimators.base import LinearClassifier, Probabilities, Scores
from linsep.estimators.incremental import Generative, Summarising
from linsep.estimators.parameters import parameters
from linsep.model.rules import LinearRule
from linsep.sources.source import Source

_NOT_KEPT = "With far more columns than rows, covariances are kept only if store_covariance=True."


class Discriminating(Summarising):
    """Fits a discriminant's spec, and keeps what `_describe` takes from the fit."""

    _spec: Callable[[], Discriminant]
    _describe: Callable[[Any], Fit]

    def _fit(self, source: Source) -> Fit:
        return self._describe(self._spec().fit(source))

    def _summarise(self, source: Source) -> Gaussians:
        return Gaussians.of(full_moments(source, pooled=self._spec().can_pool(source.n_classes)))

    def _solve(self, summary: Gaussians, source: Source) -> Fit:
        return self._describe(self._spec().solve(summary, source, is_whole=False))


class _GaussianClasses(Discriminating, Generative, Probabilities):
    shrinkage: Shrinkage
    covariance_estimator: Any

    def _options(self) -> dict[str, Any]:
        """Return what the two specs share. Nothing is regularised unless the user asks."""
        choice(self, "solver", "svd", "lsqr", "eigen")
        if self.shrinkage and self.covariance_estimator is not None:
            raise InputError("Only one of shrinkage and covariance_estimator can be set.")
        given = {name: getattr(self, name) for name in ("shrinkage", "priors", "store_covariance")}
        return {"penalty": NO_PENALTY, **given}

    def _fit(self, source: Source) -> Fit:
        if self.covariance_estimator is not None:
            return self._solve(self._by_covariance_estimator(source), source)
        return super()._fit(source)

    def _summarise(self, source: Source) -> Gaussians:
        if self.covariance_estimator is not None:
            raise InputError("A covariance_estimator needs all rows at once: use fit.")
        return super()._summarise(source)

    def _by_covariance_estimator(self, source: Source) -> Gaussians:
        rows = source.whole("A covariance_estimator")
        if rows.weight is not None:
            raise InputError("A covariance_estimator takes no weights: use shrinkage.")
        gaussians = Gaussians.of(full_moments(source, pooled=False))
        by_class = (rows.take(np.flatnonzero(rows.label == k)) for k in range(source.n_classes))
        covariances = []
        for members in by_class:
            estimator = clone(self.covariance_estimator, safe=False)
            estimator.fit(members.design.to_dense())
            if not hasattr(estimator, "covariance_"):
                raise InputError(f"{type(estimator).__name__} has no covariance_ after its fit.")
            covariances.append(FullCovariance(estimator.covariance_))
        return replace(gaussians, covariances=covariances)

    def _keep(
        self, gaussians: Gaussians, covariances: Sequence[ClassCovariance], priors: Array
    ) -> None:
        """A wide covariance is made of the training rows, which an estimator must not hold."""
        self._summary = gaussians if gaussians.is_full else None
        self._covariances = [c for c in covariances if isinstance(c, FullCovariance)]
        self.means_, self.priors_ = gaussians.mean, priors

    def _matrices(self) -> list[Array]:
        if not self._covariances:
            raise AttributeError(_NOT_KEPT)
        return [covariance.matrix for covariance in self._covariances]

    def _priors(self) -> Array:
        return self.priors_

    def _draw(self, label: Array, rng: np.random.Generator) -> Array:
        if not self._covariances:
            raise InputError(_NOT_KEPT)
        rows = self.means_[label]
        for k, covariance in enumerate(self._covariances):
            chosen = (label == k) | (len(self._covariances) == 1)
            rows[chosen] += covariance.draw(int(chosen.sum()), rng)
        return rows


@parameters
class LinearDiscriminantAnalysis(
    ClassNamePrefixFeaturesOutMixin, TransformerMixin, _GaussianClasses, LinearClassifier
):
    """Gaussian classes that share one covariance, estimated by maximum likelihood.

    A direction in which the classes differ but do not spread decides the class, with a
    `SingularScatterWarning`. Columns may be sparse, and far more numerous than rows.

    Parameters
    ----------
    shrinkage : float, "auto" or "diagonal", optional
        A number from 0 to 1 blends the covariance with a multiple of the identity. "auto" is
        Ledoit and Wolf's estimate. "diagonal" weakens the correlations as if there were one more
        row of uncorrelated values for each column.
    priors : array of shape (n_classes,), optional
        By default, the classes' shares.
    n_components : int, optional
        How many directions `transform` returns. Prediction uses all.
    store_covariance : bool, default=False
        Form `covariance_` even when there are far more columns than rows.
    covariance_estimator : estimator, optional
        Fitted to each class in place of the plain estimate.
    class_weight : dict or "balanced", optional
        Multiplies the weights of each class's rows, in the covariance and in the shares.
    n_jobs : int, optional
        Threads; all cores by default.
    solver, tol
        Accepted as in scikit-learn, and without effect.

    Attributes
    ----------
    classes_, priors_ : ndarray of shape (n_classes,)
    means_ : ndarray of shape (n_classes, n_features)
    xbar_ : ndarray of shape (n_features,)
    covariance_ : ndarray of shape (n_features, n_features)
    scalings_ : ndarray of shape (n_features, min(n_classes - 1, n_features))
        Fisher's directions, scaled so that a class has variance 1 along each.
    explained_variance_ratio_ : ndarray of shape (n_components,)
    coef_, intercept_, notices_
        As in `LogisticRegression`.
    """

    solver: str = "svd"
    shrinkage: Shrinkage = None
    priors: Any = None
    n_components: int | None = None
    store_covariance: bool = False
    tol: float = 1e-4
    covariance_estimator: Any = None
    _: KW_ONLY
    class_weight: Any = None
    n_jobs: int | None = None

    @property
    def covariance_(self) -> Array:
        return self._matrices()[0]

    def transform(self, X: Any) -> Array:
        """Project onto the directions that separate the classes best."""
        self._fitted_rule()
        axes = self.scalings_[:, : self._n_features_out]
        return self._for_rows(LinearRule(axes.T, -self.xbar_ @ axes).scores, X)

    def _spec(self) -> Lda:
        return Lda(**self._options())

    def _describe(self, fit: LdaFit) -> Fit:
        axes, separation = fit.directions
        self._n_features_out = count_components(self.n_components, axes)
        self._keep(fit.gaussians, [fit.covariance], fit.priors)
        self.xbar_, self.scalings_ = fit.centre, axes
        self.explained_variance_ratio_ = ratio(separation, separation.sum())[: self._n_features_out]
        return fit


@parameters
class QuadraticDiscriminantAnalysis(_GaussianClasses, Scores):
    """Gaussian classes, each with its own covariance, estimated by maximum likelihood.

    If a class's covariance is singular, all get `shrinkage="diagonal"`, and a
    `SingularScatterWarning` names the class. A class of one row is refused.

    Parameters
    ----------
    shrinkage, priors, store_covariance, covariance_estimator, class_weight, n_jobs, solver, tol
        As in `LinearDiscriminantAnalysis`.
    reg_param : float, default=0.0
        Replace each covariance Σ by (1 - reg_param) Σ + reg_param I.

    Attributes
    ----------
    classes_, priors_ : ndarray of shape (n_classes,)
    means_ : ndarray of shape (n_classes, n_features)
    covariance_ : list of ndarray of shape (n_features, n_features)
    scalings_, rotations_ : list of ndarray
        Each covariance's eigenvalues, the largest first, and its eigenvectors.
    notices_ : list of Notice
    """

    _: KW_ONLY
    solver: str = "svd"
    shrinkage: Shrinkage = None
    priors: Any = None
    reg_param: float = 0.0
    store_covariance: bool = False
    tol: float = 1e-4
    covariance_estimator: Any = None
    class_weight: Any = None
    n_jobs: int | None = None

    @property
    def covariance_(self) -> list[Array]:
        return self._matrices()

    @property
    def scalings_(self) -> list[Array]:
        return [np.linalg.eigvalsh(matrix)[::-1] for matrix in self._matrices()]

    @property
    def rotations_(self) -> list[Array]:
        return [np.linalg.eigh(matrix).eigenvectors[:, ::-1] for matrix in self._matrices()]

    def _spec(self) -> Qda:
        return Qda(reg_param=self.reg_param, **self._options())

    def _solve_so_far(self, summary: Gaussians, source: Source) -> Fit | None:
        """A class's second row may be in the next batch, so only prediction is refused for now."""
        try:
            return self._solve(summary, source)
        except SinglePointError as error:
            self._refusal = str(error)
            return None

    def _fitted_rule(self) -> Any:
        if refusal := vars(self).get("_refusal"):
            raise InputError(refusal)
        return super()._fitted_rule()

    def _describe(self, fit: QdaFit) -> Fit:
        self._keep(fit.gaussians, fit.covariances, fit.priors)
        self._refusal = ""
        return fit
