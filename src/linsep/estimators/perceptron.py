"""The perceptron, as a scikit-learn estimator."""

from dataclasses import replace
from typing import Any, Self

from linsep.base.checks import number
from linsep.classifiers.online.perceptron import PerceptronFit, PerceptronRule, fit_perceptron
from linsep.classifiers.online.sgd import Stopping
from linsep.estimators.online import OnlineClassifier
from linsep.solvers.stochastic.learner import Learner
from linsep.solvers.stochastic.schedules import Schedule
from linsep.sources.source import Source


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

    _rule_type = PerceptronRule

    def __init__(
        self,
        *,
        eta0: float = 1.0,
        max_iter: int = 1000,
        shuffle: bool = True,
        average: bool = False,
        pocket: bool = False,
        trace: bool = False,
        tol: float | None = None,
        n_iter_no_change: int = 5,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        penalty: str | None = None,
        alpha: float = 1e-4,
        l1_ratio: float = 0.15,
        fit_intercept: bool = True,
        class_weight: Any = None,
        warm_start: bool = False,
        random_state: Any = 0,
        n_jobs: int | None = None,
        verbose: int = 0,
    ) -> None:
        self.eta0 = eta0
        self.max_iter = max_iter
        self.shuffle = shuffle
        self.average = average
        self.pocket = pocket
        self.trace = trace
        self.tol = tol
        self.n_iter_no_change = n_iter_no_change
        self.early_stopping = early_stopping
        self.validation_fraction = validation_fraction
        self.penalty = penalty
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.fit_intercept = fit_intercept
        self.class_weight = class_weight
        self.warm_start = warm_start
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(
        self,
        X: Any,
        y: Any,
        coef_init: Any = None,
        intercept_init: Any = None,
        sample_weight: Any = None,
    ) -> Self:
        """Learn from the given starting weights, or from 0. A row's weight scales its updates."""
        stopping = self._stopping()
        if self.early_stopping and self.tol is None:
            stopping = replace(stopping, tol=0.0)
        with self._training(X, y, sample_weight) as source:
            fit = self._learn(
                self._new_learner(source, coef_init, intercept_init), source, stopping
            )
        self.n_updates_, self.trace_ = fit.n_updates, fit.trace
        self._adopt(fit)
        return self

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Make one pass over these rows. The first call must list all `classes`."""
        self._refuse_early_stopping()
        with self._batch(X, y, classes, sample_weight) as source:
            fit = self._learn(self._continued_learner(source), source, Stopping(max_iter=1))
        self.n_updates_ = vars(self).get("n_updates_", 0) + fit.n_updates
        self.trace_ = vars(self).get("trace_", []) + fit.trace
        self._adopt(replace(fit, notices=()))
        return self

    def _learn(self, learner: Learner, source: Source, stopping: Stopping) -> PerceptronFit:
        learner.is_perceptron = True
        learner.schedule = Schedule(number(self, "eta0", strict=True))
        fit = fit_perceptron(learner, source, stopping, pocket=self.pocket, trace=self.trace)
        self._describe(learner, fit)
        return fit
