"""Least squares on one-hot targets, as a scikit-learn estimator."""

from dataclasses import KW_ONLY
from typing import Any

import numpy as np

from linsep.base.arrays import Array
from linsep.base.checks import number
from linsep.classifiers.fit import Fit
from linsep.classifiers.gaussian.gaussians import full_moments
from linsep.classifiers.gaussian.least_squares import (
    LeastSquares,
    masked_at_means,
    outputs,
    solve_least_squares,
)
from linsep.classifiers.specs.penalty import PenaltySpec
from linsep.estimators.base import LinearClassifier
from linsep.estimators.incremental import Summarising
from linsep.estimators.parameters import parameters
from linsep.moments.by_class import Moments
from linsep.sources.source import Source


@parameters
class LeastSquaresClassifier(Summarising, LinearClassifier):
    """Regress one-hot targets on X, and predict the class with the largest output.

    It minimises, with a free intercept,

        sum(weight_i * |output_i - target_i|^2) + alpha * |W|^2

    and warns with `MaskingWarning` if some class is never predicted.

    Parameters
    ----------
    alpha : float, default=0.0
        The ridge penalty. Without one, collinear columns get the solution of least norm.
    class_weight : dict or "balanced", optional
    tol : float, default=1e-10
        The relative residual at which conjugate gradients stop. They are used only for thousands
        of sparse columns; all else is solved directly.
    max_iter : int, default=10000
    n_jobs : int, optional
        Threads; all cores by default.

    Attributes
    ----------
    n_iter_ : int
    classes_, coef_, intercept_, notices_
        As in `LogisticRegression`. Of two classes, `coef_` is the second output's less the first's.
    """

    alpha: float = 0.0
    _: KW_ONLY
    class_weight: Any = None
    tol: float = 1e-10
    max_iter: int = 10_000
    n_jobs: int | None = None

    def outputs(self, X: Any) -> Array:
        """Return each class's output. A row's outputs sum to 1, but can leave [0, 1]."""
        return outputs(np.asarray(self._for_rows(self._fitted_rule().scores, X)))

    def _fit(self, source: Source) -> Fit:
        penalty, tol = PenaltySpec.of(alpha=number(self, "alpha")), number(self, "tol")
        fit = LeastSquares(penalty=penalty, residual_tol=tol, max_iter=self.max_iter).fit(source)
        self._summary, self.n_iter_ = fit.moments, fit.n_iter
        return fit

    def _summarise(self, source: Source) -> Moments:
        return full_moments(source, pooled=True)

    def _solve(self, summary: Moments, source: Source) -> Fit:
        fit = solve_least_squares(summary, source.names, number(self, "alpha"))
        self.n_iter_ = fit.n_iter
        return Fit(fit.rule, (*fit.notices, *masked_at_means(fit.rule, summary, source.classes)))
