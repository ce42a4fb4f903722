"""The perceptron, as a scikit-learn estimator."""

from dataclasses import KW_ONLY, replace
from typing import Any

from linsep.base.checks import number
from linsep.classifiers.online.epochs import OnlineFit, Stopping
from linsep.classifiers.online.perceptron import PerceptronRule, Update, fit_perceptron
from linsep.estimators.online import OnlineClassifier
from linsep.estimators.parameters import parameters
from linsep.objective.families import Family
from linsep.objective.families.perceptron import PERCEPTRON
from linsep.solvers.stochastic.learner import Learner
from linsep.solvers.stochastic.schedules import Schedule
from linsep.sources.source import Source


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

    def _family(self) -> Family:
        return PERCEPTRON

    def _learn(self, learner: Learner, source: Source, stopping: Stopping | None) -> OnlineFit:
        learner.schedule = Schedule(number(self, "eta0", strict=True))
        if stopping and stopping.held_out and stopping.tol is None:
            stopping = replace(stopping, tol=0.0)
        updates: list[Update] = list(self.trace_) if learner.n_visits else []
        trace, limits = updates if self.trace else None, stopping or Stopping(max_iter=1)
        fit = fit_perceptron(learner, source, limits, pocket=self.pocket, trace=trace)
        self.n_updates_ = learner.n_updates
        self.trace_: list[Update] = updates
        return fit if stopping else replace(fit, notices=())
