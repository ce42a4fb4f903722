"""Least squares on one-hot targets (PRML 4.1.3).

Minimise Σ_n weight_n |Wᵀx_n + w_0 - t_n|² + alpha |W|². The bias absorbs the means, so for
centred inputs X and targets T

    W = (XᵀX + alpha I)⁺ XᵀT,   w_0 = t̄ - Wᵀx̄.

Column k of XᵀT is N_k (m_k - x̄), so the class moments are all that it needs. The outputs sum to
1, but they are not probabilities: they can leave [0, 1].
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from linsep.base.arrays import Array, ratio
from linsep.base.notices import Column, Notice, listed
from linsep.classifiers.bayes import class_priors, linear_rule
from linsep.classifiers.column_groups import ColumnGroup, columns_of
from linsep.classifiers.fit import Fit
from linsep.classifiers.gaussian.covariance import (
    NO_COLUMNS,
    FullCovariance,
    involved,
    principal_axes,
)
from linsep.classifiers.gaussian.gaussians import MOST_VALUES, full_moments, redundancy_notices
from linsep.classifiers.gaussian.wide_covariance import WideCovariance, all_rows
from linsep.classifiers.specs.base import Spec, is_high_dimensional, regularised_notice
from linsep.designs import Dense
from linsep.linalg.cholesky import cholesky, cholesky_solve
from linsep.model.rules import LinearRule, Rule
from linsep.moments.by_class import Moments, column_moments, steady_centre
from linsep.moments.scaling import Scaling, column_scaling
from linsep.solvers.smooth.conjugate_gradients import conjugate_gradients
from linsep.sources.source import Block, MemorySource, Source, centre_block

# A matrix of this order is factorised in a moment, whatever the data's storage.
_SMALL_ORDER = 1500
_PROBED_ROWS = 256
_WORTH_A_KERNEL = 100_000  # stored values
# With a ridge, the objective's excess is of the order of the residual's square.
_RESIDUAL_TOL_OF_RIDGE, _RESIDUAL_TOL, _MAX_ITER = 1e-7, 1e-10, 10_000
_ROUGH_TOL = 1e-3  # which settles a calibration's factor far within its sampling error


@dataclass(frozen=True, kw_only=True)
class LeastSquaresFit(Fit):
    """`moments` is there if the normal equations were formed."""

    moments: Moments | None = None
    n_iter: int = 1


@dataclass(frozen=True, kw_only=True)
class LeastSquares(Spec):
    """alpha is 1 / C. `residual_tol` and `max_iter` concern only an iterative solve."""

    title: str = "Least squares"
    standardize: bool = True  # a table's numeric columns
    max_iter: int | None = None
    residual_tol: float | None = None

    penalties = ("auto", "none", "l2")
    scores_are_log_odds = False

    def for_held_out_scores(self) -> Spec:
        return self if self.penalty.kind == "none" else replace(self, residual_tol=_ROUGH_TOL)

    def fit(self, source: Source, groups: Sequence[ColumnGroup] = ()) -> LeastSquaresFit:
        is_added = self.penalty.kind == "auto" and is_high_dimensional(source, groups)
        ridge = 1 / (self.penalty.C or 1.0) if self.penalty.shrinks or is_added else 0.0
        alpha: Array | float = ridge
        is_scaled = ridge and groups and self.standardize
        if is_scaled and (numeric := columns_of("numeric", groups)).any():
            alpha = ridge * np.where(numeric, np.square(column_scaling(source).std), 1)

        n_rows, n_columns = source.n_rows, source.n_columns
        is_dense = n_columns > _SMALL_ORDER and 10 * source.totals.n_values > n_rows * n_columns
        if n_columns <= _SMALL_ORDER or (is_dense and n_columns**2 <= min(n_rows**2, MOST_VALUES)):
            fit = solve_least_squares(full_moments(source, pooled=True), source.names, alpha)
        else:
            tol = _RESIDUAL_TOL_OF_RIDGE if ridge else _RESIDUAL_TOL
            tol = tol if self.residual_tol is None else self.residual_tol
            by_rows = is_dense or n_rows <= _SMALL_ORDER
            fit = _fit_wide(source, alpha, tol, self.max_iter or _MAX_ITER, by_rows=by_rows)
        masked = _never_predicted(fit.rule, source)
        notices = tuple(_masking_notices(masked, source.classes, "never predicts class {}"))
        if is_added:
            notices = (*notices, regularised_notice(source, "a ridge penalty with C=1 was added"))
        return replace(fit, notices=(*fit.notices, *notices))


def solve_least_squares(
    moments: Moments, names: Sequence[Column], alpha: Array | float = 0.0
) -> LeastSquaresFit:
    """Solve the normal equations. Of many solutions, take the one of least norm."""
    overall = moments.overall
    cross = _cross_products(moments.count, moments.mean, overall)
    total = FullCovariance(moments.scatter + ratio(cross, moments.count) @ cross.T)
    matrix, factor = total.blended(1, alpha).standardised(overall.std * np.sqrt(overall.total))
    factor, redundant = factor[:, np.newaxis], NO_COLUMNS
    if (lower := cholesky(matrix)) is not None:
        coef = factor * cholesky_solve(lower, factor * cross)
    else:
        variances, axes, flat = principal_axes(matrix)
        coef = factor * (axes @ (axes.T @ (factor * cross) / variances[:, np.newaxis]))
        redundant = involved(flat)
        free = (factor * flat)[redundant]  # moving this way changes no output
        coef[redundant] -= free @ np.linalg.lstsq(free, coef[redundant])[0]
    notices = redundancy_notices(redundant, names)
    return LeastSquaresFit(_rule(coef, moments.count, overall), tuple(notices), moments=moments)


def outputs(scores: Array) -> Array:
    """Return y(x) for every class. Two classes' single score is y_2 - y_1, and y_1 + y_2 = 1."""
    return scores if scores.shape[1] > 1 else (1 + scores * [-1.0, 1.0]) / 2


def masked_at_means(rule: Rule, moments: Moments, classes: Sequence[Any]) -> list[Notice]:
    """Once the rows are gone, all that shows masking is a class that loses at its own mean."""
    at_means = outputs(rule.scores(Dense(moments.mean)))
    rivals = np.where(np.eye(len(at_means), dtype=bool), -np.inf, at_means).max(axis=1)
    masked = (at_means.diagonal() <= rivals + 1e-9) & (moments.count > 0)
    return _masking_notices(masked, classes, "does not predict class {} even at its mean")


def _masking_notices(masked: Array, classes: Sequence[Any], symptom: str) -> list[Notice]:
    which = listed([classes[k] for k in np.flatnonzero(masked).tolist()])
    message = (
        f"Least squares {symptom.format(which)}: the outputs of the other classes mask it. "
        "Linear discriminant analysis (LDA) and logistic regression do not have this flaw."
    )
    return [Notice("masking", (), message)] if masked.any() else []


def _cross_products(count: Array, mean: Array, overall: Scaling) -> Array:
    return (mean - overall.mean).T * count * (overall.std > 0)[:, np.newaxis]


def _rule(coef: Array, count: Array, overall: Scaling) -> LinearRule:
    return linear_rule(coef.T, class_priors(count) - overall.mean @ coef)


def _fit_wide(
    source: Source, alpha: Array | float, tol: float, max_iter: int, by_rows: bool
) -> LeastSquaresFit:
    moments = source.sum_over(column_moments, source.n_classes)
    count, overall = moments.count[:, 0], moments.overall
    centre = steady_centre(overall)
    mean, source = overall.mean - centre, source.map(centre_block, centre)
    if by_rows and source.n_rows**2 <= MOST_VALUES and np.ndim(alpha) == 0:
        coef = _solve_by_rows(all_rows(source), mean, class_priors(count), float(alpha))
        if coef is not None:
            return LeastSquaresFit(_rule(coef, count, overall))

    cross = _cross_products(count, moments.mean, overall)
    ridge = np.reshape(alpha, (-1, 1))
    scatter = (overall.std**2 * overall.total)[:, np.newaxis]
    # Most of a wide matrix's eigenvalues equal the ridge, and the full diagonal would spread them
    # out. Without a ridge, any preconditioner would lead away from the solution of least norm.
    preconditioner = ratio(1.0, 0.05 * scatter + ridge) if ridge.any() else None
    start, n_epochs = _dual_start(source, alpha, tol, max_iter - 1)
    max_iter -= n_epochs
    found = conjugate_gradients(
        lambda coef: source.sum_over(_scatter_times, coef, mean) + ridge * coef,
        np.ascontiguousarray(cross[:, 1:]),
        ratio(1.0, scatter + ridge),
        preconditioner=preconditioner,
        tol=tol,
        max_iter=max_iter,
        start=None if start is None else start * (scatter > 0),
    )
    coef = np.column_stack([-found.solution.sum(axis=1), found.solution])  # the outputs sum to 1
    n_iter = n_epochs + found.n_iter
    message = (
        f"Least squares stopped after {n_iter:,} iterations with a relative residual of "
        f"{found.residual:.1e}, short of tol={tol:g}. Raise max_iter, or add a ridge penalty."
    )
    notices = (Notice("convergence", (), message),) if found.residual > tol else ()
    return LeastSquaresFit(_rule(coef, count, overall), notices, n_iter=n_iter)


def _dual_start(
    source: Source, alpha: Array | float, tol: float, max_iter: int
) -> tuple[Array | None, int]:
    """With a ridge on wide rows such as text, a few epochs do the work of a hundred products."""
    n_rows, n_columns, n_values = source.n_rows, source.n_columns, source.totals.n_values
    is_like_text = n_columns > n_rows and _WORTH_A_KERNEL <= n_values < n_rows * n_columns / 10
    if not (is_like_text and max_iter and np.min(alpha) > 0 and isinstance(source, MemorySource)):
        return None, 0
    from linsep.solvers.dual.least_squares import regress_classes

    return regress_classes(source, np.broadcast_to(alpha, n_columns), tol, max_iter)


def _solve_by_rows(block: Block, mean: Array, shares: Array, alpha: float) -> Array | None:
    """W = Xᵀ(XXᵀ + alpha I)⁻¹T, or None if that smaller matrix is badly conditioned."""
    one_class = np.zeros(block.n_rows, np.intp)
    rows = WideCovariance(block.design, one_class, mean[np.newaxis], block.weights, np.zeros(0))
    counted = block.weights > 0
    root = np.sqrt(block.weights[counted])
    targets = root[:, np.newaxis] * (np.eye(len(shares))[block.label[counted]] - shares)
    products = rows.row_products(np.ones(len(mean)))
    size = products.diagonal().mean() + alpha or 1.0
    # Centred rows sum to 0, and so do the targets. Filling that direction in changes nothing.
    matrix = (products + alpha * np.eye(len(root))) / size + np.outer(root, root) / (root @ root)
    lower = cholesky(matrix)
    return None if lower is None else rows.transposed_times(cholesky_solve(lower, targets / size))


def _scatter_times(block: Block, coef: Array, mean: Array) -> Array:
    """The weighted, centred outputs sum to 0 over all blocks, so one side needs no centring."""
    return block.design.rmatvec(
        block.weights[:, np.newaxis] * (block.design.matvec(coef) - mean @ coef)
    )


def _never_predicted(rule: Rule, source: Source) -> Array:
    """A few rows of each block usually show that every class is predicted."""
    if source.sum_over(_predicted_weight, rule, source.n_classes, _PROBED_ROWS).all():
        return np.zeros(source.n_classes, bool)
    return source.sum_over(_predicted_weight, rule, source.n_classes, source.n_rows) == 0


def _predicted_weight(block: Block, rule: Rule, n_classes: int, most_rows: int) -> Array:
    block = block.take(slice(0, None, max(block.n_rows // most_rows, 1)))
    return np.bincount(rule.predict(block.design), block.weights, n_classes)
