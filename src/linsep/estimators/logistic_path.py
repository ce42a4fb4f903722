"""Regularisation paths for arrays."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from linsep.base.arrays import Array
from linsep.base.blas import serial_blas
from linsep.base.checks import check_number
from linsep.base.notices import warn
from linsep.classifiers.glm.problem import GlmProblem
from linsep.classifiers.specs.penalty import PenaltySpec
from linsep.estimators.base import ConvergenceWarning
from linsep.estimators.logistic import LogisticRegression
from linsep.selection.path import PathFitter, PathPoint, checked_cs, unconverged_notices


@dataclass(frozen=True, repr=False)
class LogisticPath:
    """Logistic regressions at a sequence of penalties.

    Attributes
    ----------
    Cs : ndarray of shape (n_cs,)
    coefs : ndarray of shape (n_cs, n_scores, n_features)
        `n_scores` is 1 for two classes. This array is built on first use; `points` is far smaller.
    intercepts : ndarray of shape (n_cs, n_scores)
    n_nonzero : ndarray of shape (n_cs,)
    classes : ndarray of shape (n_classes,)
    points : tuple of PathPoint
        Each fit's `C`, `columns` in use, their `coef`, `intercept`, `n_iter` and `converged`.
    """

    points: tuple[PathPoint, ...]
    classes: Array

    @property
    def Cs(self) -> Array:
        return np.array([point.C for point in self.points])

    @cached_property
    def coefs(self) -> Array:
        return np.array([point.rule.coef for point in self.points])

    @property
    def intercepts(self) -> Array:
        return np.array([point.intercept for point in self.points])

    @property
    def n_nonzero(self) -> Array:
        return np.array([np.count_nonzero(point.coef) for point in self.points])

    def __repr__(self) -> str:
        Cs = self.Cs
        return f"LogisticPath({len(Cs)} values of C from {Cs[0]:.3g} to {Cs[-1]:.3g})"


def logistic_path(
    X: Any,
    y: Any,
    *,
    Cs: Any = 100,
    span: float | None = None,
    l1_ratio: float = 1.0,
    sample_weight: Any = None,
    offset: Any = None,
    penalty_factor: Any = None,
    standardize: bool = False,
    fit_intercept: bool = True,
    class_weight: Any = None,
    tol: float = 1e-8,
    max_iter: int = 1000,
    n_jobs: int | None = None,
) -> LogisticPath:
    """Fit `LogisticRegression`'s objective at many values of C, each to within `tol`.

    Parameters
    ----------
    Cs : int or list of float, default=100
        The values, or how many: these are evenly spaced in log C, and the first is where the
        first coefficient is about to enter.
    span : float, optional
        The last C divided by the first: 100 if there are more columns than rows, else 10,000.
    l1_ratio : float, default=1.0
        1 is lasso. A ridge path (0) starts where that of `l1_ratio=0.001` would.

    The other parameters are those of `LogisticRegression` and its `fit`.
    """
    check_number(span, "span", 1, strict=True, or_else=(None,))
    reader = LogisticRegression(
        penalty_factor=penalty_factor,
        standardize=standardize,
        fit_intercept=fit_intercept,
        class_weight=class_weight,
        tol=tol,
        max_iter=max_iter,
        n_jobs=n_jobs,
    )
    spec = reader._spec(PenaltySpec.of(l1_ratio=l1_ratio))
    with (
        reader._training(X, y, sample_weight, offset) as source,
        serial_blas(),
        np.errstate(invalid="ignore", over="ignore"),
    ):
        fitter = PathFitter(GlmProblem(source, **spec.problem), l1_ratio, tol, max_iter)
        reach = span or (1e2 if source.n_columns > source.n_rows else 1e4)
        values = checked_cs(Cs, lambda count: fitter.entry_c() * np.geomspace(1, reach, count))
        fits = {point.C: point for point in fitter.fit_all(np.unique(values).tolist())}
    warn(unconverged_notices(list(fits.values()), tol), convergence=ConvergenceWarning)
    return LogisticPath(tuple(fits[C] for C in values), reader.classes_)
