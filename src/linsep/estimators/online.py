"""What the perceptron and stochastic gradient descent share as estimators."""

from dataclasses import KW_ONLY
from typing import Any, Self

import numpy as np

from linsep.base.arrays import Array
from linsep.base.checks import choice, number
from linsep.base.errors import InputError
from linsep.classifiers.online.epochs import OnlineFit, Stopping
from linsep.estimators.base import Sparsifiable
from linsep.estimators.incremental import Incremental
from linsep.estimators.parameters import parameters
from linsep.objective.families import Family
from linsep.objective.penalties import Penalty
from linsep.solvers.stochastic.learner import Learner
from linsep.solvers.stochastic.schedules import Schedule
from linsep.sources.source import Source


@parameters
class OnlineClassifier(Incremental, Sparsifiable):
    _: KW_ONLY
    penalty: str | None = "l2"
    alpha: float = 1e-4
    l1_ratio: float = 0.15
    average: bool | int = False
    max_iter: int = 1000
    tol: float | None = 1e-3
    n_iter_no_change: int = 5
    early_stopping: bool = False
    validation_fraction: float = 0.1
    shuffle: bool = True
    fit_intercept: bool = True
    class_weight: Any = None
    warm_start: bool = False
    random_state: Any = None
    n_jobs: int | None = None
    verbose: int = 0

    _lends_parameters = True

    def fit(
        self,
        X: Any,
        y: Any,
        coef_init: Any = None,
        intercept_init: Any = None,
        sample_weight: Any = None,
    ) -> Self:
        """Learn from the given starting weights, or from 0. A row's weight scales its steps."""
        stopping = self._stopping()
        with self._training(X, y, sample_weight) as source:
            learner = self._new_learner(source, coef_init, intercept_init)
            fit = self._learn(learner, source, stopping)
        self._adopt(self._describe(learner, fit))
        return self

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Make one pass over these rows. The first call must list all `classes`."""
        if self.early_stopping:
            raise InputError("partial_fit makes one pass, so early_stopping should be False.")
        with self._batch(X, y, classes, sample_weight) as source:
            learner = self._continued_learner(source)
            fit = self._learn(learner, source, None)
        self._adopt(self._describe(learner, fit))
        return self

    def _family(self) -> Family:
        raise NotImplementedError

    def _learn(self, learner: Learner, source: Source, stopping: Stopping | None) -> OnlineFit:
        """Without `stopping`, make one pass."""
        raise NotImplementedError

    def _new_learner(self, source: Source, coef: Any = None, intercept: Any = None) -> Learner:
        """Start from the given weights, from the last fit's if `warm_start`, or from 0."""
        family = self._family().for_classes(source.n_classes)
        start = np.zeros((source.n_columns + 1, family.n_scores))
        if self.warm_start and np.shape(vars(self).get("coef_", [])) == start[1:].T.shape:
            start = self._rule.parameters
        if coef is not None:
            start[1:] = _shaped(coef, start[1:].T.shape, "coef_init").T
        if intercept is not None:
            start[0] = _shaped(intercept, start[0].shape, "intercept_init")
        # As in scikit-learn, `average=m` starts averaging at step m.
        is_flag = isinstance(self.average, bool | np.bool_)
        average = int(self.average) if is_flag else number(self, "average", whole=True)
        return Learner(
            start,
            Schedule(1.0),
            self._penalty(source),
            family,
            fit_intercept=bool(self.fit_intercept),
            shuffle=bool(self.shuffle),
            seed=self._seed(),
            average_from=average - 1 if average else None,
        )

    def _continued_learner(self, source: Source) -> Learner:
        """Go on from the last call, unless `coef_` or `intercept_` was set by hand since."""
        known = vars(self)
        if "_learner" not in known:
            return self._new_learner(source, known.get("coef_"), known.get("intercept_"))
        if not np.array_equal(self._learner.result, self._rule.parameters):
            self._learner.parameters = self._learner.averaged = self._rule.parameters
        self._learner.penalty = self._penalty(source)
        self._learner.family = self._family().for_classes(source.n_classes)
        return self._learner

    def _penalty(self, source: Source) -> Penalty:
        kind = choice(self, "penalty", "l2", "l1", "elasticnet", None)
        l1_ratio = number(self, "l1_ratio", 0, 1) if kind == "elasticnet" else float(kind == "l1")
        alpha = number(self, "alpha")
        strength = np.full(source.n_columns, 0.0 if kind is None else alpha)
        return Penalty.of(strength * l1_ratio, strength * (1 - l1_ratio))

    def _stopping(self) -> Stopping:
        share = number(self, "validation_fraction", 0, 1, strict=True)
        return Stopping(
            max_iter=number(self, "max_iter", 1, whole=True),
            tol=number(self, "tol", or_else=(None,)),
            patience=number(self, "n_iter_no_change", 1, whole=True),
            held_out=share if self.early_stopping else None,
        )

    def _describe(self, learner: Learner, fit: OnlineFit) -> OnlineFit:
        self._learner: Learner = learner
        self.t_ = learner.n_visits + 1.0
        self.history_, self.n_iter_, self.converged_ = fit.history, len(fit.history), fit.converged
        self.loss_curve_ = [step.objective for step in fit.history]
        self.validation_losses_ = fit.held_out_losses
        return fit


def _shaped(values: Any, shape: tuple[int, ...], name: str) -> Array:
    array = np.asarray(values, np.float64)
    if array.squeeze().shape != np.empty(shape).squeeze().shape or not np.isfinite(array).all():
        raise InputError(f"{name} must be finite, with the shape {shape}; it has {array.shape}.")
    return array.reshape(shape)
