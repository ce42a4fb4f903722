"""Firth's method: logistic regression whose estimates are finite even if the classes separate.

It maximises log L + ½ log det(XᵀWX), which also removes the leading term of the estimates' bias
(Firth, 1993; Heinze and Schemper, 2002).
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from linsep.base.arrays import Array
from linsep.base.blas import serial_blas
from linsep.base.errors import InputError
from linsep.base.notices import Notice
from linsep.classifiers.glm.fit import GlmFit, fit_glm
from linsep.model.covariance import Covariance
from linsep.model.rules import LinearRule
from linsep.moments.weights import per_observation
from linsep.objective.families import LOGISTIC
from linsep.objective.hessian import block_scores, sum_over_columns
from linsep.objective.information import Information, free_rows, information
from linsep.objective.logistic_terms import logistic_terms
from linsep.solvers.smooth.fisher_scoring import LocalLikelihood, maximise
from linsep.solvers.solution import Status
from linsep.sources.source import Block, Source

_LARGE_FIT = 100_000  # values
# A row is far out if the penalty's bound is this many times as curved as the likelihood. The rows
# of one rare level have a leverage of 1 between them.
_FAR_OUT = 4.0
_MOST_FAR_LEVERAGE = 0.5
_NEXT_TO_ZERO = 1e-8
_SINGULAR = 1e12  # as a variance inflation
_SINGULAR_COST = 1e6


@serial_blas()
def fit_firth(
    source: Source, *, fit_intercept: bool = True, unpenalised: GlmFit | None = None
) -> GlmFit:
    """Fit two classes. `unpenalised` spares a fit that the caller has made already."""
    if source.n_classes != 2:
        raise InputError(
            f"Firth's method takes two classes, and there are {source.n_classes}. "
            "Use the penalty 'l2'."
        )
    plain = unpenalised or fit_glm(source, C=np.inf, fit_intercept=fit_intercept)
    free = free_rows(source.n_columns, fit_intercept, plain.aliased)
    rows, _ = per_observation(source)
    starts = [_start(rows, free, plain)]
    if plain.separation and not _is_by_indicators(rows, plain.separation.columns):
        # There may be several local maxima. A strong and a weak ridge start near the others.
        ridge = partial(fit_glm, rows, standardize=True, fit_intercept=fit_intercept, tol=1e-4)
        others = (ridge(C=C).rule.parameters * free[:, np.newaxis] for C in (1.0, 1e6))
        starts += [
            one for one in others if information(rows, LOGISTIC, one, free).inflation < _SINGULAR
        ]
    # The tolerance is in squared standard errors, which shrink as rows are added.
    climb = partial(maximise, partial(firth_likelihood, rows, free), tol=1e-20 * rows.n_rows)
    solution, _ = max(map(climb, starts), key=lambda found: round(found[1].log_lik, 6))

    notices = [notice for notice in plain.notices if notice.kind == "collinearity"]
    if plain.separation:
        consequence = "Firth's method keeps the estimates finite."
        notices.append(plain.separation.notice_with(source, consequence))
    converged = solution.status is Status.CONVERGED
    if not converged:
        message = (
            f"Firth's method did not converge ({solution.status.value}); try the penalty 'l2'."
        )
        notices.append(Notice("convergence", (), message))
    return replace(
        plain,
        rule=LinearRule.from_parameters(solution.parameters),
        notices=tuple(notices),
        history=solution.history,
        converged=converged,
    )


def _is_by_indicators(source: Source, columns: Sequence[int]) -> bool:
    """Other local maxima need rows far out along a column. Only large fits skip the search."""
    is_large = source.totals.n_values > _LARGE_FIT
    return is_large and source.sum_over(_count_other_than_ones, np.sort(columns)) == 0


def _count_other_than_ones(block: Block, columns: Array) -> int:
    return int(np.count_nonzero(block.design.take_columns(columns).to_sparse().data != 1))


def _start(source: Source, free: Array, plain: GlmFit) -> Array:
    """Return the best of the plain fit, that fit without its infinite coefficients, and 0."""
    parameters = plain.rule.parameters
    if plain.separation is None:
        return parameters
    starts = [parameters, parameters * ~plain.separation.undetermined, np.zeros_like(parameters)]
    return max(
        reversed(starts),
        key=lambda start: _penalised(information(source, LOGISTIC, start, free, refine=False)),
    )


def _penalised(local: Information) -> float:
    """Rounding overstates a singular matrix's determinant, which would reward a huge step."""
    log_det = local.log_det if local.inflation < _SINGULAR else local.log_det - _SINGULAR_COST
    return local.log_lik + log_det / 2


def firth_likelihood(source: Source, free: Array, parameters: Array) -> LocalLikelihood:
    local = information(source, LOGISTIC, parameters, free)
    adjustment, far_leverage = source.sum_over(_adjustment, parameters, local.covariance)
    covariance = local.covariance
    if far_leverage > _MOST_FAR_LEVERAGE:
        bounded = source.map(_with_bounded_curvature, parameters, covariance)
        covariance = information(bounded, LOGISTIC, np.zeros_like(parameters), free).covariance
    return LocalLikelihood(_penalised(local), local.gradient + adjustment, covariance)


def augment(block: Block, parameters: Array, covariance: Covariance) -> Block:
    """Add each row's leverage to its weight, as the penalty does in effect."""
    return replace(block, weight=block.weights + _Rows.of(block, parameters, covariance).leverage)


class _Rows(NamedTuple):
    score: Array
    curvature: Array  # weight p (1 - p)
    variance: Array  # of the score

    @classmethod
    def of(cls, block: Block, parameters: Array, covariance: Covariance) -> "_Rows":
        score = block_scores(block, parameters)[:, 0]
        curvature = block.weights * logistic_terms(score)[2]
        return cls(score, curvature, covariance.of_scores(block.design)[:, 0, 0])

    @property
    def leverage(self) -> Array:
        return np.nan_to_num(self.curvature * self.variance, posinf=1)


def _bound(score: Array) -> Array:
    """Return the curvature of the parabola that bounds a row's log-likelihood (PRML 10.6.1)."""
    size = np.maximum(np.abs(score), _NEXT_TO_ZERO)
    return np.tanh(size / 2) / (2 * size)


@np.errstate(over="ignore", invalid="ignore")  # at a step that the line search will refuse
def _adjustment(block: Block, parameters: Array, covariance: Covariance) -> tuple[Array, float]:
    """Return the penalty's gradient, Σ h (½ - p) x, and the leverage of rows far out in a tail."""
    rows = _Rows.of(block, parameters, covariance)
    leverage, bound = rows.leverage, _bound(rows.score)
    gradient = sum_over_columns(block.design, -(leverage * bound * rows.score)[:, np.newaxis])
    return gradient, float(leverage @ (rows.variance * bound > _FAR_OUT))


@np.errstate(over="ignore", invalid="ignore")
def _with_bounded_curvature(block: Block, parameters: Array, covariance: Covariance) -> Block:
    """Weigh the rows so that their information at scores of 0 includes the penalty's bound.

    Far out in a tail, a rare level has next to no information, while the penalty still pulls it
    back. Fisher scoring would overshoot by any factor. With the bound, it steps back by the
    logarithm of that factor.
    """
    rows = _Rows.of(block, parameters, covariance)
    depth = np.fmin(np.abs(rows.score), np.log1p(rows.variance))
    return replace(block, weight=4 * (rows.curvature + rows.leverage * _bound(depth)), offset=None)
