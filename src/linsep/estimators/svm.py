"""The linear support vector machine, as a scikit-learn estimator."""

from dataclasses import KW_ONLY
from typing import Any, Self

from linsep.base.checks import choice
from linsep.base.errors import InputError
from linsep.classifiers.specs.penalty import PenaltySpec
from linsep.classifiers.specs.svm import Svm
from linsep.estimators.base import Sparsifiable
from linsep.estimators.parameters import parameters


@parameters
class LinearSVC(Sparsifiable):
    """The linear support vector machine. Of more than two classes, each is fitted against the rest.

    With t = ±1 for the two classes, it minimises, with a free intercept,

        C * sum(weight_i * max(0, 1 - t_i * score_i) ** p) + |w|^2 / 2

    It gives scores, and no probabilities; `linsep.fit(model="svm")` gives both.

    Parameters
    ----------
    penalty : {"l2", "l1"}, default="l2"
        "l1" puts |w|_1 in place of |w|^2 / 2, and needs the squared hinge.
    loss : {"squared_hinge", "hinge"}, default="squared_hinge"
        p is 2 or 1. The hinge needs the rows in memory, not on a cluster.
    C : float, default=1.0
        The inverse of the penalty's strength.
    tol : float, default=1e-6
        The objective's relative distance from its minimum at which the fit may stop. For the
        hinge, a duality gap proves it.
    max_iter : int, default=1000
    fit_intercept, class_weight, random_state, n_jobs, verbose
        As in `LogisticRegression`.
    dual, intercept_scaling, multi_class
        Accepted as in scikit-learn, and without effect: the solver is chosen by shape, the
        intercept is never penalised, and `multi_class` must be "ovr".

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    coef_ : ndarray of shape (1, n_features) or (n_classes, n_features)
    intercept_ : ndarray of shape (1,) or (n_classes,)
    converged_ : bool
    n_iter_ : int
    history_ : list of (iteration, objective, gap)
        As in `LogisticRegression`, for the class that took the most iterations.
    notices_ : list of Notice
    """

    _fit_finds_non_finite = True

    penalty: str = "l2"
    loss: str = "squared_hinge"
    _: KW_ONLY
    C: float = 1.0
    tol: float = 1e-6
    max_iter: int = 1000
    fit_intercept: bool = True
    class_weight: Any = None
    random_state: Any = None
    n_jobs: int | None = None
    verbose: int = 0
    dual: bool | str = "auto"
    intercept_scaling: float = 1
    multi_class: str = "ovr"

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model. A row of weight w counts as w rows."""
        if self.multi_class != "ovr":
            raise InputError(
                f"multi_class must be 'ovr', not {self.multi_class!r}. To fit all classes "
                "together, use LogisticRegression."
            )
        spec = Svm(
            loss=self.loss,
            penalty=PenaltySpec.of(choice(self, "penalty", "l2", "l1"), C=self.C),
            fit_intercept=self.fit_intercept,
            tol=self.tol,
            max_iter=self.max_iter,
            random_state=self._seed(),
        )
        with self._training(X, y, sample_weight) as source:
            fit = spec.fit(source)
        self.history_, self.n_iter_, self.converged_ = fit.history, len(fit.history), fit.converged
        self._adopt(fit)
        return self
