"""Logistic regression by stochastic gradient descent, as a scikit-learn estimator."""

from dataclasses import replace
from typing import Any, Self

import numpy as np

from linsep.base.checks import choice, number
from linsep.base.errors import InputError
from linsep.classifiers.online.sgd import DriftWatch, choose_steps, fit_sgd, pass_once
from linsep.estimators.base import Probabilities
from linsep.estimators.online import OnlineClassifier
from linsep.solvers.stochastic.learner import Learner
from linsep.solvers.stochastic.schedules import RowStatistics, Schedule, bottou_schedule
from linsep.sources.source import Source


class SGDClassifier(Probabilities, OnlineClassifier):
    """Logistic regression, or softmax regression for more classes, a few rows at a time.

    It approaches the minimum of

        mean(weight_i * loss_i) + alpha * (l1_ratio * |w|_1 + (1 - l1_ratio) / 2 * |w|^2)

    Use it for streams and for teaching. `LogisticRegression` reaches the minimum itself.

    Parameters
    ----------
    loss : "log_loss"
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

    _fit_finds_non_finite = True

    def __init__(
        self,
        loss: str = "log_loss",
        *,
        penalty: str | None = "l2",
        alpha: float = 1e-4,
        l1_ratio: float = 0.15,
        batch_size: int | None = 1,
        learning_rate: str = "auto",
        eta0: float = 0.01,
        power_t: float = 0.5,
        average: bool | int = False,
        max_iter: int = 1000,
        tol: float | None = 1e-3,
        n_iter_no_change: int = 5,
        step_tol: float | None = None,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        shuffle: bool = True,
        fit_intercept: bool = True,
        class_weight: Any = None,
        warm_start: bool = False,
        random_state: Any = None,
        n_jobs: int | None = None,
        verbose: int = 0,
        epsilon: float = 0.1,
    ) -> None:
        self.loss = loss
        self.penalty = penalty
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.eta0 = eta0
        self.power_t = power_t
        self.average = average
        self.max_iter = max_iter
        self.tol = tol
        self.n_iter_no_change = n_iter_no_change
        self.step_tol = step_tol
        self.early_stopping = early_stopping
        self.validation_fraction = validation_fraction
        self.shuffle = shuffle
        self.fit_intercept = fit_intercept
        self.class_weight = class_weight
        self.warm_start = warm_start
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.epsilon = epsilon

    def fit(
        self,
        X: Any,
        y: Any,
        coef_init: Any = None,
        intercept_init: Any = None,
        sample_weight: Any = None,
    ) -> Self:
        """Descend from the given starting weights, or from 0."""
        stopping = replace(self._stopping(), step_tol=number(self, "step_tol", or_else=(None,)))
        with self._training(X, y, sample_weight) as source:
            learner = self._new_learner(source, coef_init, intercept_init)
            self._start_afresh(source)
            self._set_steps(learner, source)
            fit = fit_sgd(learner, source, stopping, adaptive=self.learning_rate == "adaptive")
        self._adopt(self._describe(learner, fit))
        return self

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Make one pass over these rows. The first call must list all `classes`.

        It warns if the batches seem to be sorted by label.
        """
        self._refuse_early_stopping()
        with self._batch(X, y, classes, sample_weight) as source:
            if "_learner" not in vars(self):
                self._start_afresh(source)
            learner = self._continued_learner(source)
            self._set_steps(learner, source)
            fit = pass_once(learner, source, self._drift)
        self._adopt(self._describe(learner, fit))
        return self

    def _start_afresh(self, source: Source) -> None:
        self._survey: RowStatistics | None = None
        self._drift = DriftWatch(np.zeros(source.n_classes), np.zeros(source.n_classes))

    def _set_steps(self, learner: Learner, source: Source) -> None:
        if self.loss != "log_loss":
            raise InputError(
                f"SGDClassifier minimises loss='log_loss' alone, not {self.loss!r}. "
                "For the perceptron's loss, use Perceptron."
            )
        batch_size = number(self, "batch_size", 1, whole=True, or_else=(None,))
        learner.batch_size = min(batch_size or source.n_rows, source.n_rows)
        if batch_size is None:
            source.whole(
                "Batch descent with SGDClassifier, unlike LogisticRegression(solver='gd'),"
            )
        kind = choice(
            self, "learning_rate", "auto", "constant", "invscaling", "adaptive", "optimal"
        )
        if kind == "auto":
            self._survey = choose_steps(learner, source, self._survey)
        elif kind == "optimal":
            learner.schedule = bottou_schedule(number(self, "alpha", strict=True))
        else:
            power = number(self, "power_t") if kind == "invscaling" else 0.0
            learner.schedule = Schedule(number(self, "eta0", strict=True), power=power)
