"""The models that are fitted from means and covariances."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np

from linsep.base.arrays import Array
from linsep.base.checks import number
from linsep.base.notices import Notice
from linsep.classifiers.column_groups import ColumnGroup, columns_of
from linsep.classifiers.fit import Fit
from linsep.classifiers.gaussian.fisher import FisherFit, fit_fisher
from linsep.classifiers.gaussian.gaussians import Diagonal, Shrinkage
from linsep.classifiers.gaussian.lda import LdaFit, fit_lda
from linsep.classifiers.gaussian.least_squares import LeastSquaresFit, fit_least_squares
from linsep.classifiers.gaussian.qda import QdaFit, fit_qda
from linsep.classifiers.specs.base import Spec, is_high_dimensional
from linsep.moments.scaling import column_scaling
from linsep.sources.source import Source

AnyFit = TypeVar("AnyFit", bound=Fit)

# With a ridge, the objective's excess is of the order of the residual's square.
_RESIDUAL_TOL_OF_RIDGE, _RESIDUAL_TOL = 1e-7, 1e-10
_MOST_CONJUGATE_GRADIENTS = 10_000


@dataclass(frozen=True, kw_only=True)
class _Discriminant(Spec):
    """With the penalty "auto", a table's covariances are regularised wherever they need it."""

    shrinkage: Shrinkage = None

    decomposes_covariance = True

    def __post_init__(self) -> None:
        super().__post_init__()
        number(self, "shrinkage", 0, 1, or_else=(None, "auto", "diagonal"))

    def fit(self, source: Source, groups: Sequence[ColumnGroup] = ()) -> Any:
        if self.penalty.kind != "auto" or self.shrinkage is not None:
            return self._fit(source, self.shrinkage, ())
        if not is_high_dimensional(source, groups):
            return self._fit(source, None, groups)
        texts = [slice(start, stop) for kind, start, stop in groups if kind == "text"]
        fit = self._fit(source, Diagonal(texts), groups)
        return _regularised(fit, source, "covariances were shrunk towards their diagonal")

    def _fit(self, source: Source, shrinkage: Shrinkage, groups: Sequence[ColumnGroup]) -> Fit:
        raise NotImplementedError


@dataclass(frozen=True, kw_only=True)
class Lda(_Discriminant):
    title: str = "Linear discriminant analysis"
    priors: Any = None
    store_covariance: bool = False

    def _fit(self, source: Source, shrinkage: Shrinkage, groups: Sequence[ColumnGroup]) -> LdaFit:
        full = self.store_covariance
        return fit_lda(source, priors=self.priors, shrinkage=shrinkage, full=full, groups=groups)

    def calibrates_on_held_out(self, source: Source, groups: Sequence[ColumnGroup]) -> bool:
        """With penalty="none", the probabilities stay the textbook's."""
        return self.penalty.kind != "none" and is_high_dimensional(source, groups)


@dataclass(frozen=True, kw_only=True)
class Qda(_Discriminant):
    title: str = "Quadratic discriminant analysis"
    priors: Any = None
    store_covariance: bool = False
    reg_param: float = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        number(self, "reg_param", 0, 1)

    def _fit(self, source: Source, shrinkage: Shrinkage, groups: Sequence[ColumnGroup]) -> QdaFit:
        return fit_qda(
            source,
            priors=self.priors,
            shrinkage=shrinkage,
            ridge=self.reg_param,
            full=self.store_covariance,
            groups=groups,
        )

    def calibrates_on_held_out(self, source: Source, groups: Sequence[ColumnGroup]) -> bool:
        return False  # a quadratic rule has no factor to scale its scores by


@dataclass(frozen=True, kw_only=True)
class Fisher(_Discriminant):
    title: str = "Fisher's linear discriminant"
    n_components: int | None = None

    scores_are_log_odds = False

    def __post_init__(self) -> None:
        super().__post_init__()
        number(self, "n_components", 1, whole=True, or_else=(None,))

    def _fit(self, source: Source, shrinkage: Shrinkage, _: Sequence[ColumnGroup]) -> FisherFit:
        return fit_fisher(source, n_components=self.n_components, shrinkage=shrinkage)


@dataclass(frozen=True, kw_only=True)
class LeastSquares(Spec):
    """The ridge, 1 / C, acts on a table's numeric columns as if they were standardised."""

    title: str = "Least squares"
    standardize: bool = True
    max_iter: int | None = None
    residual_tol: float | None = None

    penalties = ("auto", "none", "l2")
    scores_are_log_odds = False

    def fit(self, source: Source, groups: Sequence[ColumnGroup] = ()) -> LeastSquaresFit:
        if self.penalty.kind != "auto":
            return self._fit(source, groups, 1 / (self.penalty.C or 1.0))
        if not is_high_dimensional(source, groups):
            return self._fit(source, groups, 0.0)
        fit = self._fit(source, groups, 1.0)
        return _regularised(fit, source, "a ridge penalty with C=1 was added")

    def _fit(self, source: Source, groups: Sequence[ColumnGroup], ridge: float) -> LeastSquaresFit:
        alpha: Array | float = ridge
        is_scaled = ridge and groups and self.standardize
        if is_scaled and (numeric := columns_of("numeric", groups)).any():
            alpha = ridge * np.where(numeric, np.square(column_scaling(source).spread), 1)
        tol = _RESIDUAL_TOL_OF_RIDGE if ridge else _RESIDUAL_TOL
        return fit_least_squares(
            source,
            alpha=alpha,
            tol=tol if self.residual_tol is None else self.residual_tol,
            max_iter=self.max_iter or _MOST_CONJUGATE_GRADIENTS,
        )


def _regularised(fit: AnyFit, source: Source, remedy: str) -> AnyFit:
    message = (
        f"{source.n_rows:,} rows are too few to weigh {source.n_columns:,} columns against each "
        f"other, so {remedy}. penalty='none' turns this off."
    )
    return replace(fit, notices=(*fit.notices, Notice("shrinkage", (), message)))
