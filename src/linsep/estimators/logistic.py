"""Logistic and softmax regression as a scikit-learn estimator."""

from dataclasses import KW_ONLY
from numbers import Real
from typing import Any, Self

import numpy as np

from linsep.base.arrays import Array
from linsep.base.errors import InputError
from linsep.classifiers.specs.glm import Glm
from linsep.classifiers.specs.penalty import NO_PENALTY, PenaltySpec
from linsep.estimators import inputs
from linsep.estimators.base import Probabilities, Sparsifiable
from linsep.estimators.coefficients import CoefficientTable
from linsep.estimators.parameters import parameters
from linsep.estimators.weight_types import weight_type_of
from linsep.model.links import LOGIT
from linsep.model.priors import Prior, prior_of
from linsep.model.rules import LinearRule
from linsep.objective.families import LOGISTIC
from linsep.sources.source import Source

# scikit-learn's wrappers need the default `l1_ratio` to be the number 0. Its sign tells it from a 0
# that was given, also after cloning and pickling.
UNSET_MIX = -0.0


def is_unset(value: Any) -> bool:
    """scikit-learn's `get_params` gives this word for a parameter that has a successor."""
    return value is None or (isinstance(value, str) and value == "deprecated")


@parameters
class _SharedWithCV:
    _: KW_ONLY
    penalty_factor: Any = None
    bounds: Any = None
    standardize: bool = False
    fit_intercept: bool = True
    class_weight: Any = None
    solver: str = "auto"
    tol: float = 1e-8
    max_iter: int = 1000
    random_state: Any = None
    n_jobs: int | None = None
    verbose: int = 0
    dual: bool = False
    intercept_scaling: float = 1

    _lends_parameters = True


@parameters
class LogisticRegression(CoefficientTable, _SharedWithCV, Probabilities, Sparsifiable):
    """Logistic regression for two classes, and softmax regression for more.

    It minimises, with a free intercept,

        C * sum(weight_i * loss_i) + l1_ratio * |w|_1 + (1 - l1_ratio) / 2 * |w|^2

    Parameters
    ----------
    penalty : {"auto", "l2", "l1", "elasticnet", "firth", None}, default="auto"
        A shorthand: "l2" and "l1" set `l1_ratio` to 0 and 1, and None sets `C` to infinity.
        "firth" is Firth's method for two classes, whose estimates are finite under separation.
    C : float, default=1.0
        The inverse of the penalty's strength. With `np.inf` there is no penalty, and the fit
        warns of separated classes and of collinear columns, naming them.
    alpha : float, optional
        In place of `C`: 1 / C, as in scikit-learn 1.10.
    l1_ratio : float, default=0.0
        0 is ridge, 1 is lasso, and anything between is an elastic net. If it is not given,
        `penalty="elasticnet"` takes 0.5.
    prior_scale : float, optional
        In place of `C`: the standard deviation of a Gaussian prior on each weight (ridge), or
        the scale of a Laplace prior (lasso).
    penalty_factor : array of shape (n_features,), optional
        Multiplies each feature's penalty; 0 leaves it unpenalised.
    bounds : (lower, upper), optional
        Limits on `coef_`, for two classes. Each is None, a number, or one for each feature.
    standardize : bool, default=False
        Penalise the weights of standardised columns, so that units do not matter. `coef_` is
        in the original units all the same.
    fit_intercept : bool, default=True
    class_weight : dict or "balanced", optional
    solver : {"auto", "irls", "gd", "sgd"}, default="auto"
        "auto" chooses by the data's shape, and scikit-learn's solver names are aliases of it.
        The others are the textbook's: Newton's method, and batch and stochastic descent.
    tol : float, default=1e-8
        The objective's relative distance from its minimum at which the fit may stop.
    max_iter : int, default=1000
    warm_start : bool, default=False
        Start from the last fit.
    random_state : int, optional
        Seeds the solver's samples and row orders, which do not move the answer beyond `tol`.
    n_jobs : int, optional
        Threads; all cores by default.
    verbose : int, default=0
        Above 0, print each iteration to standard error.
    dual, intercept_scaling
        Accepted as in scikit-learn, and without effect: the solver is chosen by shape, and the
        intercept is never penalised.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        Sorted. With two classes, scores are for `classes_[1]`.
    coef_ : ndarray of shape (1, n_features) or (n_classes, n_features)
    intercept_ : ndarray of shape (1,) or (n_classes,)
    converged_ : bool
    n_iter_ : ndarray of shape (1,)
    history_ : list of (iteration, objective, gap)
        At the start of each iteration: the objective divided by C, and its estimated relative
        distance from the minimum.
    prior_ : Prior or None
        The penalty, read as a prior.
    notices_ : list of Notice
        What the fit warned of.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features,)
        If X was a frame. Every classifier has these two.
    """

    _fit_finds_non_finite = True

    penalty: str | None = "auto"
    _: KW_ONLY
    C: Any = 1.0
    alpha: float | None = None
    l1_ratio: float = UNSET_MIX
    prior_scale: float | None = None
    warm_start: bool = False

    def fit(self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None) -> Self:
        """Fit the model. `offset` is added to each row's score (to each class's, if over two)."""
        spec = self._spec(self._penalty())
        with self._training(X, y, sample_weight, offset) as source:
            if spec.penalty.kind == "firth" and sample_weight is not None:
                # Firth's adjustment depends on the number of cases, and so on what weights mean.
                source.weight_type = weight_type_of(source)[0]
            fit = spec.fit(source, start=self._start(source))
        self.history_, self.converged_ = fit.history, fit.converged
        self.n_iter_ = np.array([len(fit.history)])
        self.prior_: Prior | None = prior_of(spec.penalty.C or 1.0, spec.penalty.l1_ratio)
        self._adopt(fit)
        return self

    def decision_function(self, X: Any, offset: Any = None) -> Array:
        """Return the log odds of `classes_[1]`, or with more classes a score for each."""
        scores = super().decision_function(X)
        if offset is None:
            return scores
        return scores + inputs.read_offset(offset, len(scores), len(self.classes_))

    def predict_proba(self, X: Any, offset: Any = None) -> Array:
        """Return each class's probability, in the order of `classes_`."""
        if offset is None:
            return super().predict_proba(X)
        return np.exp(self.predict_log_proba(X, offset))

    def predict_log_proba(self, X: Any, offset: Any = None) -> Array:
        """Return log probabilities, which stay finite where probabilities round to 0."""
        if offset is None:
            return super().predict_log_proba(X)
        scores = self.decision_function(X, offset)
        return LOGIT.log_proba(scores.reshape(len(scores), -1))

    def predict(self, X: Any, offset: Any = None) -> Array:
        """Return each row's likeliest class."""
        if offset is None:
            return super().predict(X)
        return self.classes_[self.predict_log_proba(X, offset).argmax(axis=1)]

    def _spec(self, penalty: PenaltySpec) -> Glm:
        return Glm(
            penalty=penalty,
            penalty_factor=self.penalty_factor,
            bounds=self.bounds,
            standardize=self.standardize,
            fit_intercept=self.fit_intercept,
            solver=self.solver,
            tol=self.tol,
            max_iter=self.max_iter,
            random_state=self._seed(),
        )

    def _penalty(self) -> PenaltySpec:
        """scikit-learn's defaults, of 1 for `C` and `alpha`, count as not given."""
        if self.penalty is None or self.penalty == "none":
            return NO_PENALTY
        given: dict[str, Any] = {"C": self.C, "alpha": self.alpha}
        strengths = {
            name: value
            for name, value in given.items()
            if not (is_unset(value) or (isinstance(value, Real) and value == 1))
        }
        return self._resolved(self.l1_ratio, "l1_ratio", prior_scale=self.prior_scale, **strengths)

    def _resolved(self, l1_ratio: Any, name: str, **strengths: Any) -> PenaltySpec:
        """As in scikit-learn, "l1" and "l2" overrule the ratio, so that a grid may cross them."""
        kind = "auto" if is_unset(self.penalty) else str(self.penalty)
        if kind == "elasticnet" and l1_ratio is None:
            raise InputError(f"penalty='elasticnet' needs {name}, from 0 (ridge) to 1 (lasso).")
        if kind in ("l1", "l2") or str(l1_ratio) == str(UNSET_MIX):
            l1_ratio = None
        return PenaltySpec.of(kind, l1_ratio=l1_ratio, **strengths)

    def _start(self, source: Source) -> LinearRule | None:
        shape = (LOGISTIC.for_classes(source.n_classes).n_scores, source.n_columns)
        is_usable = self.warm_start and np.shape(vars(self).get("coef_", ())) == shape
        return self._rule if is_usable else None
