"""Quadratic discriminant analysis: each Gaussian class has its own covariance (PRML 4.2.1).

a_k(x) = -½ (x - m_k)ᵀΣ_k⁻¹(x - m_k) - ½ log |Σ_k| + log p(C_k)
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from linsep.base.arrays import Array
from linsep.base.checks import number
from linsep.base.errors import InputError
from linsep.base.notices import Column, Notice, listed
from linsep.classifiers.bayes import class_priors, log_priors
from linsep.classifiers.column_groups import ColumnGroup
from linsep.classifiers.fit import Fit
from linsep.classifiers.gaussian.covariance import (
    ClassCovariance,
    FullCovariance,
    Whitening,
    involved,
    principal_axes,
)
from linsep.classifiers.gaussian.discriminant import Discriminant
from linsep.classifiers.gaussian.gaussians import (
    Gaussians,
    check_room,
    redundancy_notices,
)
from linsep.classifiers.gaussian.spikes import regularised
from linsep.model.gaussian_rules import QuadraticRule
from linsep.moments.by_class import steady_centre
from linsep.moments.scaling import Scaling
from linsep.sources.source import Source

_MOST_FILLED = 2**23  # 64 MiB


class SinglePointError(InputError):
    """All rows of a class are the same."""


@dataclass(frozen=True, kw_only=True)
class QdaFit(Fit):
    """`gaussians` are the estimates, and `covariances` what shrinkage made of theirs."""

    priors: Array
    gaussians: Gaussians
    covariances: Sequence[ClassCovariance]


@dataclass(frozen=True, kw_only=True)
class Qda(Discriminant):
    """`reg_param` blends each covariance with the identity matrix, after any shrinkage."""

    title: str = "Quadratic discriminant analysis"
    priors: Any = None
    reg_param: float = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        number(self, "reg_param", 0, 1)

    def solve(self, gaussians: Gaussians, source: Source, is_whole: bool = True) -> QdaFit:
        count, std = gaussians.count, gaussians.overall.std
        priors, ridge = class_priors(count, self.priors), self.reg_param
        _refuse_single_points(gaussians, source.classes)
        shrunk = gaussians.shrunk(self.shrinkage, source if is_whole else None)
        if ridge:
            blends = [c.blended(1 - ridge, ridge) for c in shrunk.covariances]
            shrunk = replace(shrunk, covariances=blends)
        if self.shrinkage or ridge:  # even constant columns may have a variance now
            least = np.min([c.variances for c in shrunk.covariances], axis=0)
            std = np.where(std > 0, std, Scaling(1.0, shrunk.overall.mean, least).std)

        notices: list[Notice] = []
        found = [c.whitening(std) for c in shrunk.covariances]
        if _singular(found, count):
            found, notices = _without_redundant_directions(shrunk, found, source.names)
        if singular := _singular(found, count):
            notices = [_singular_notice(shrunk, singular, source.classes, source.names)]
            shrunk = shrunk.shrunk("diagonal")
            found = [c.whitening(std) for c in shrunk.covariances]

        known = [whitening for whitening in found if whitening]
        whitenings = [whitening or known[0] for whitening in found]  # for classes without rows yet
        log_determinants = np.array([whitening.log_determinant for whitening in whitenings])
        rule = QuadraticRule(
            shrunk.mean,
            steady_centre(shrunk.overall),
            tuple(whitening.factor for whitening in whitenings),
            log_priors(priors, count) - 0.5 * log_determinants,
            None if known[0].precision is None else np.array([w.precision for w in whitenings]),
        )
        return QdaFit(
            rule, tuple(notices), priors=priors, gaussians=gaussians, covariances=shrunk.covariances
        )

    def can_pool(self, n_classes: int) -> bool:
        return False

    def calibrates_on_held_out(self, source: Source, groups: Sequence[ColumnGroup]) -> bool:
        return False  # a quadratic rule has no factor to scale its scores by

    def _fit(self, source: Source, groups: Sequence[ColumnGroup]) -> QdaFit:
        n_rows, n_columns = source.n_rows, source.n_columns
        check_room(source, n_columns * min(n_rows, source.n_classes * n_columns))
        most_filled = max(_MOST_FILLED, 10 * source.totals.n_values)
        if n_columns > n_rows and n_rows * n_columns > most_filled:
            raise InputError(
                f"A full covariance for each class of {n_columns:,} sparse columns would be as "
                "large as a dense copy of the data. Use naive Bayes or logistic regression, or "
                "fewer columns."
            )
        gaussians = self._estimate(source)
        _refuse_single_points(gaussians, source.classes)
        gaussians, notices = regularised(gaussians, source, groups)
        fit = self.solve(gaussians, source)
        return replace(fit, notices=(*notices, *fit.notices))


def _refuse_single_points(gaussians: Gaussians, classes: Sequence[Any]) -> None:
    least = np.square(1e-7 * gaussians.overall.std)
    for k, covariance in enumerate(gaussians.covariances):
        varies = (covariance.variances > least) & (least > 0)
        if gaussians.count[k] > 0 and not varies.any():
            raise SinglePointError(
                f"Class {listed([classes[k]])} has only 1 sample (or copies of one), so it has no "
                "covariance. Use linear discriminant analysis, in which the classes share one, or "
                "merge or remove the class."
            )


def _singular(found: list[Whitening | None], count: Array) -> list[int]:
    return [k for k, whitening in enumerate(found) if whitening is None and count[k] > 0]


def _without_redundant_directions(
    gaussians: Gaussians, found: list[Whitening | None], names: Sequence[Column]
) -> tuple[list[Whitening | None], list[Notice]]:
    """Leave out directions in which no row differs from another, such as a repeated column's."""
    within, overall = gaussians.shared(), gaussians.overall
    if not isinstance(within, FullCovariance):
        return found, []
    differences = (gaussians.mean - overall.mean).T * np.sqrt(class_priors(gaussians.count))
    total, factor = FullCovariance(within.matrix + differences @ differences.T).standardised(
        overall.std
    )
    varies = factor > 0
    variances, axes, flat = principal_axes(total[np.ix_(varies, varies)])
    if flat.size == 0:
        return found, []
    basis = np.zeros((len(total), len(variances)))
    basis[varies] = factor[varies, np.newaxis] * axes
    matrices = (basis.T @ c.to_matrix() @ basis for c in gaussians.covariances)
    reduced = [FullCovariance(matrix).whitening(np.sqrt(variances)) for matrix in matrices]
    found = [w and w._replace(factor=basis @ w.factor) for w in reduced]
    return found, redundancy_notices(np.flatnonzero(varies)[involved(flat)], names)


def _singular_notice(
    gaussians: Gaussians, singular: list[int], classes: Sequence[Any], names: Sequence[Column]
) -> Notice:
    narrowest = np.min([gaussians.covariances[k].variances for k in singular], axis=0)
    stuck = narrowest < np.square(1e-6 * gaussians.overall.std)
    columns = tuple(names[j] for j in np.flatnonzero(stuck).tolist())
    cause = f"columns {listed(columns)} do not vary in it" if columns else "too few distinct rows"
    message = (
        f"The covariance is singular in class {listed([classes[k] for k in singular])} ({cause}). "
        "Each class's covariance was therefore shrunk towards the pooled variances. Linear "
        "discriminant analysis needs fewer rows."
    )
    return Notice("singular-scatter", columns, message)
