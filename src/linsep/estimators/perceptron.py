"""The perceptron, as a scikit-learn estimator."""

from dataclasses import KW_ONLY
from typing import Any

from linsep.base.checks import number
from linsep.classifiers.online.epochs import OnlineFit
from linsep.classifiers.online.perceptron import PerceptronRule
from linsep.classifiers.specs import online
from linsep.estimators.online import OnlineClassifier
from linsep.estimators.parameters import parameters
from linsep.solvers.stochastic.schedules import Schedule


@parameters
class Perceptron(OnlineClassifier):
    """On each mistake, w ← w + eta0 * t * x. A score of exactly 0 predicts `classes_[1]`.

    It stops after an epoch without mistakes, and warns with `ConvergenceWarning` if none came.
    More than two classes are learned together, in one pass.

    Parameters
    ----------
    eta0 : float, default=1.0
        The learning rate.
    max_iter : int, default=1000
        The most epochs.
    shuffle : bool, default=True
        Visit the rows in a new order in each epoch.
    average : bool or int, default=False
        Return the mean of the weights over all visits, or from this one on. That predicts
        better on noisy labels.
    pocket : bool, default=False
        Return the weights that made the fewest errors on the training rows.
    trace : bool, default=False
        Record every update in `trace_`.
    tol : float, optional
        Give up once the share of mistakes has not fallen by this for `n_iter_no_change` epochs.
    early_stopping : bool, default=False
        Watch the errors on a `validation_fraction` of the rows instead, and return the weights
        that did best there.
    penalty : {"l2", "l1", "elasticnet"}, optional
        With `alpha` and `l1_ratio`, as in `SGDClassifier`.
    fit_intercept, class_weight, warm_start, random_state, n_jobs, verbose
        As in `LogisticRegression`.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    coef_ : ndarray of shape (1, n_features) or (n_classes, n_features)
    intercept_ : ndarray of shape (1,) or (n_classes,)
    converged_ : bool
        Whether the last epoch made no mistake.
    n_iter_, n_updates_ : int
    trace_ : list of (visit, row, coef, intercept)
        The weights after each update. Visits count from 1.
    loss_curve_, validation_losses_ : list of float
        Each epoch's share of mistakes, and its error rate on the held-out rows.
    notices_ : list of Notice
    """

    _: KW_ONLY
    eta0: float = 1.0
    pocket: bool = False
    trace: bool = False
    tol: float | None = None
    penalty: str | None = None
    random_state: Any = 0

    _rule_type = PerceptronRule

    def _spec(self, **shared: Any) -> online.Perceptron:
        schedule = Schedule(number(self, "eta0", strict=True))
        return online.Perceptron(schedule=schedule, pocket=self.pocket, trace=self.trace, **shared)

    def _describe(self, state: online.OnlineState, fit: OnlineFit) -> OnlineFit:
        self.n_updates_, self.trace_ = state.learner.n_updates, state.trace
        return super()._describe(state, fit)
