"""Stochastic gradient descent, as a scikit-learn estimator."""

from dataclasses import KW_ONLY
from typing import Any

from sklearn.utils.metaestimators import available_if

from linsep.base.checks import choice
from linsep.classifiers.specs.online import Sgd
from linsep.estimators.base import Probabilities
from linsep.estimators.online import OnlineClassifier
from linsep.estimators.parameters import parameters
from linsep.objective.families import LOGISTIC
from linsep.objective.families.hinge import HINGE

_LOSSES = {"log_loss": LOGISTIC, "hinge": HINGE}


def _has_probabilities(estimator: Any) -> bool:
    if estimator.loss == "hinge":
        raise AttributeError("loss='hinge' gives no probabilities. Use loss='log_loss'.")
    return True


@parameters
class SGDClassifier(OnlineClassifier):
    """Logistic or softmax regression, or a support vector machine, a few rows at a time.

    It approaches the minimum of

        mean(weight_i * loss_i) + alpha * (l1_ratio * |w|_1 + (1 - l1_ratio) / 2 * |w|^2)

    Use it for streams and for teaching. `LogisticRegression` and `LinearSVC` reach the minimum.
    `partial_fit` warns if its batches seem to be sorted by label.

    Parameters
    ----------
    loss : {"log_loss", "hinge"}, default="log_loss"
        The hinge gives a support vector machine, each class against the rest, and no probabilities.
    penalty : {"l2", "l1", "elasticnet", None}, default="l2"
    alpha : float, default=1e-4
    l1_ratio : float, default=0.15
        Used only with `penalty="elasticnet"`.
    batch_size : int or None, default=1
        The rows to a step. None is batch gradient descent, on all rows.
    learning_rate : {"auto", "constant", "invscaling", "adaptive", "optimal"}, default="auto"
        "auto" steps on standardised columns, at a rate that it chooses, and averages the later
        iterates. The others take the textbook's step, θ ← θ - η g, where η is `eta0`;
        `eta0 / t ** power_t`; `eta0`, divided by 5 on each plateau; or `1 / (alpha (t + t0))`.
    eta0 : float, default=0.01
    power_t : float, default=0.5
    average : bool or int, default=False
        Return the mean of the iterates, from this step on.
    max_iter : int, default=1000
        The most epochs.
    tol : float or None, default=1e-3
        Stop once the loss has not fallen by this for `n_iter_no_change` epochs.
    step_tol : float, optional
        Stop once an epoch moves the weights by less than this.
    early_stopping : bool, default=False
        Watch the loss on a `validation_fraction` of the rows instead, and return the weights
        that did best there.
    shuffle : bool, default=True
        Visit the rows in a new order in each epoch.
    fit_intercept, class_weight, warm_start, random_state, n_jobs, verbose
        As in `LogisticRegression`.
    epsilon
        Accepted as in scikit-learn, where only other losses use it.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    coef_ : ndarray of shape (1, n_features) or (n_classes, n_features)
    intercept_ : ndarray of shape (1,) or (n_classes,)
    converged_ : bool
    n_iter_ : int
    t_ : float
        One more than the number of rows visited.
    loss_curve_ : list of float
        Each epoch's objective, with each row's loss taken just before its step.
    validation_losses_ : list of float
        Each epoch's mean loss on the held-out rows, if `early_stopping`.
    notices_ : list of Notice
    """

    loss: str = "log_loss"
    _: KW_ONLY
    batch_size: int | None = 1
    learning_rate: str = "auto"
    eta0: float = 0.01
    power_t: float = 0.5
    step_tol: float | None = None
    epsilon: float = 0.1

    _fit_finds_non_finite = True

    predict_proba = available_if(_has_probabilities)(Probabilities.predict_proba)
    predict_log_proba = available_if(_has_probabilities)(Probabilities.predict_log_proba)

    def _spec(self, **shared: Any) -> Sgd:
        given = ("batch_size", "learning_rate", "eta0", "power_t", "step_tol")
        family = _LOSSES[choice(self, "loss", *_LOSSES)]
        return Sgd(family=family, **{name: getattr(self, name) for name in given}, **shared)
