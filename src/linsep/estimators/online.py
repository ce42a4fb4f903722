"""What the perceptron and stochastic gradient descent share as estimators."""

from dataclasses import KW_ONLY
from typing import Any, Self

import numpy as np

from linsep.base.arrays import Array
from linsep.base.checks import choice, number
from linsep.base.errors import InputError
from linsep.classifiers.online.epochs import OnlineFit, Stopping
from linsep.classifiers.specs.online import Online, OnlineState
from linsep.classifiers.specs.penalty import PenaltySpec
from linsep.estimators.base import Sparsifiable
from linsep.estimators.incremental import Incremental
from linsep.estimators.parameters import parameters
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
        spec = self._spec(stopping=self._stopping(), **self._options())
        with self._training(X, y, sample_weight) as source:
            state = self._new_state(spec, source, coef_init, intercept_init)
            fit = spec.learn(state, source)
        self._adopt(self._describe(state, fit))
        return self

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Make one pass over these rows. The first call must list all `classes`."""
        if self.early_stopping:
            raise InputError("partial_fit makes one pass, so early_stopping should be False.")
        spec = self._spec(stopping=None, **self._options())
        with self._batch(X, y, classes, sample_weight) as source:
            state = self._continued_state(spec, source)
            fit = spec.learn(state, source)
        self._adopt(self._describe(state, fit))
        return self

    def _spec(self, **shared: Any) -> Online:
        raise NotImplementedError

    def _options(self) -> dict[str, Any]:
        """Return what the two specs share."""
        kind = choice(self, "penalty", "l2", "l1", "elasticnet", None) or "none"
        l1_ratio = number(self, "l1_ratio", 0, 1) if kind == "elasticnet" else None
        given = ("alpha", "average", "shuffle", "fit_intercept")
        return {name: getattr(self, name) for name in given} | {
            "penalty": PenaltySpec.of(kind, l1_ratio=l1_ratio),
            "random_state": self._seed(),
        }

    def _new_state(self, spec: Online, source: Source, coef: Any, intercept: Any) -> OnlineState:
        """Start from the given weights, from the last fit's if `warm_start`, or from 0."""
        state = spec.start(source)
        start = state.learner.parameters
        if self.warm_start and np.shape(vars(self).get("coef_", [])) == start[1:].T.shape:
            start[:] = self._rule.parameters
        if coef is not None:
            start[1:] = _shaped(coef, start[1:].T.shape, "coef_init").T
        if intercept is not None:
            start[0] = _shaped(intercept, start[0].shape, "intercept_init")
        return state

    def _continued_state(self, spec: Online, source: Source) -> OnlineState:
        """Go on from the last call, unless `coef_` or `intercept_` was set by hand since."""
        known = vars(self)
        if "_state" not in known:
            return self._new_state(spec, source, known.get("coef_"), known.get("intercept_"))
        learner = self._state.learner
        if not np.array_equal(learner.result, self._rule.parameters):
            learner.parameters = learner.averaged = self._rule.parameters
        learner.penalty = spec.column_penalty(source)
        learner.family = spec.family.for_classes(source.n_classes)
        return self._state

    def _stopping(self) -> Stopping:
        share = number(self, "validation_fraction", 0, 1, strict=True)
        return Stopping(
            max_iter=number(self, "max_iter", 1, whole=True),
            tol=number(self, "tol", or_else=(None,)),
            patience=number(self, "n_iter_no_change", 1, whole=True),
            held_out=share if self.early_stopping else None,
        )

    def _describe(self, state: OnlineState, fit: OnlineFit) -> OnlineFit:
        self._state: OnlineState = state
        self.t_ = state.learner.n_visits + 1.0
        self.history_, self.n_iter_, self.converged_ = fit.history, len(fit.history), fit.converged
        self.loss_curve_ = [step.objective for step in fit.history]
        self.validation_losses_ = fit.held_out_losses
        return fit


def _shaped(values: Any, shape: tuple[int, ...], name: str) -> Array:
    array = np.asarray(values, np.float64)
    if array.squeeze().shape != np.empty(shape).squeeze().shape or not np.isfinite(array).all():
        raise InputError(f"{name} must be finite, with the shape {shape}; it has {array.shape}.")
    return array.reshape(shape)
