"""Firth's method: logistic regression whose estimates are finite even if the classes separate.

It maximises log L + ½ log det(XᵀWX), which also removes the leading term of the estimates' bias
(Firth, 1993; Heinze and Schemper, 2002).
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from linsep.base.errors import InputError
from linsep.base.notices import Notice
from linsep.base.threads import serial_blas
from linsep.classifiers.logistic import LogisticFit, fit_logistic
from linsep.classifiers.rules import LinearRule
from linsep.data.designs import Array
from linsep.data.sources import Block, Source
from linsep.objective.covariance import Covariance
from linsep.objective.hessian import block_scores, sum_over_columns
from linsep.objective.information import block_likelihood, free_rows, information
from linsep.objective.losses import Logistic
from linsep.objective.weights import per_observation
from linsep.solvers.fisher_scoring import Slope, maximise
from linsep.solvers.solution import Status

_WORTH_SPARING = 100_000


@serial_blas()
def fit_firth(
    source: Source, *, fit_intercept: bool = True, unpenalised: LogisticFit | None = None
) -> LogisticFit:
    """Fit two classes. `unpenalised` spares a fit that the caller has made already."""
    if source.n_classes != 2:
        raise InputError(
            f"Firth's method takes two classes, and there are {source.n_classes}. "
            "Use the penalty 'l2'."
        )
    plain = unpenalised or fit_logistic(source, C=np.inf, fit_intercept=fit_intercept)
    free = free_rows(source.n_columns, fit_intercept, plain.aliased)
    rows, _ = per_observation(source)
    starts = [_start(rows, plain)]
    if plain.separation and not _is_by_indicators(rows, plain.separation.columns):
        # There may be several peaks. Ridge fits lead to those of gentle and of steep slopes.
        ridge = partial(fit_logistic, rows, standardize=True, fit_intercept=fit_intercept, tol=1e-4)
        starts += [ridge(C=C).rule.parameters * free[:, np.newaxis] for C in (1.0, 1e6)]
    # Small fits are cheap to finish, and large ones have small standard errors to measure by.
    climb = partial(maximise, partial(firth_likelihood, rows, free), tol=1e-20 * rows.n_rows)
    solution, _ = max(map(climb, starts), key=lambda peak: round(peak[1].log_lik, 6))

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
    """Rival peaks come from rows far out along a column. Only a large fit is worth sparing."""
    is_large = source.census.n_values > _WORTH_SPARING
    return is_large and source.sum_over(_count_other_than_ones, np.sort(columns)) == 0


def _count_other_than_ones(block: Block, columns: Array) -> int:
    return int(np.count_nonzero(block.design.take_columns(columns).to_sparse().data != 1))


def _start(source: Source, plain: LogisticFit) -> Array:
    """Keep what the plain fit determined, unless the rest was all that made it fit."""
    parameters = plain.rule.parameters
    if plain.separation is None:
        return parameters
    starts = [parameters * ~plain.separation.undetermined, np.zeros_like(parameters)]
    return max(starts, key=lambda start: source.sum_over(block_likelihood, start)[0])


def firth_likelihood(source: Source, free: Array, parameters: Array) -> Slope:
    local = information(source, parameters, free)
    adjustment = source.sum_over(_adjustment, parameters, local.covariance)
    return Slope(local.log_lik + local.log_det / 2, local.gradient + adjustment, local.covariance)


def augment(block: Block, parameters: Array, covariance: Covariance) -> Block:
    """Add each row's leverage to its weight, as the penalty does in effect."""
    _, leverage = _leverage(block, parameters, covariance)
    return replace(block, weight=block.weights + leverage)


@np.errstate(over="ignore", invalid="ignore")  # at a step that the line search will refuse
def _adjustment(block: Block, parameters: Array, covariance: Covariance) -> Array:
    """Return the penalty's gradient, Σ h (½ - p) x."""
    proba, leverage = _leverage(block, parameters, covariance)
    return sum_over_columns(block.design, (leverage * (0.5 - proba))[:, np.newaxis])


def _leverage(block: Block, parameters: Array, covariance: Covariance) -> tuple[Array, Array]:
    proba = Logistic().proba(block_scores(block, parameters))
    variance = covariance.of_scores(block.design)[:, 0, 0]
    return proba[:, 1], block.weights * proba[:, 0] * proba[:, 1] * variance
