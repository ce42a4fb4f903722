"""Weighted sums of coefficients, such as the difference between two rows' scores."""

from dataclasses import replace

import numpy as np

from linsep.base.arrays import Array
from linsep.inference.distributions import two_sided_p
from linsep.inference.table import wald, with_interval
from linsep.model.covariance import Covariance
from linsep.model.estimates import Estimates
from linsep.model.rules import LinearRule
from linsep.objective.information import as_contrasts


def combine(
    weights: Array,
    shifts: Array,
    rule: LinearRule,
    covariance: Covariance | None,
    estimates: Estimates | None,
    level: float,
) -> dict[str, Array]:
    """Return `weights @ contrasts + shifts` and its statistics, with a column for each score.

    Aliased columns must have no weight. NaN marks what is not known.
    A multiple of one coefficient has that one's profile interval, if
    there is any, and its infinite limit.
    """
    estimate = weights @ as_contrasts(rule.parameters) + shifts[:, np.newaxis]
    std_error = np.full(estimate.shape, np.nan)
    if covariance is not None:
        whitened = np.square(np.tensordot(weights, covariance.factor, 1)).sum(axis=2)
        own = np.square(weights) @ covariance.diagonal.reshape(weights.shape[1], -1)
        # A diagonal with a column for each class adds the first class's to every contrast.
        std_error = np.sqrt(whitened + (own if own.shape[1] == 1 else own[:, 1:] + own[:, :1]))
    if estimates is None:
        return with_interval(estimate, std_error, level, None)

    is_used = weights != 0
    estimate[is_used @ (estimates.free[:, np.newaxis] & ~estimates.finite)] = np.nan
    std_error[is_used @ ~estimates.finite] = np.nan
    trusted = np.where(is_used @ estimates.separated, np.nan, estimate)
    found = {"estimate": estimate, **wald(trusted, std_error, level, estimates.df)}

    single = np.flatnonzero((is_used.sum(axis=1) == 1) & (shifts == 0))
    places = is_used[single].argmax(axis=1)
    size = weights[single, places][:, np.newaxis]
    limits = estimates.limits[places] * size
    estimate[single] = np.where(limits, np.copysign(np.inf, limits), estimate[single])
    if profile := estimates.profile:
        ends = size * profile.low[places], size * profile.high[places]
        found["ci_low"][single] = np.where(size > 0, *ends)
        found["ci_high"][single] = np.where(size < 0, *ends)
        if profile.z is not None:
            found["z"][single] = np.sign(size) * profile.z[places]
            found["p_value"][single] = two_sided_p(found["z"][single])
    return found


def rotated(
    rule: LinearRule, estimates: Estimates, rows: Array, basis: Array
) -> tuple[LinearRule, Estimates]:
    """Return the same fit with some free rows moved to the end, and turned by an orthogonal basis.

    The last coefficient is then `basis[:, -1] @ contrasts[rows]`, and so on, so that what is asked
    of combinations can be asked of coefficients.
    """
    order = np.r_[np.setdiff1d(np.arange(len(estimates.free)), rows), rows]

    def turned(values: Array) -> Array:
        return np.concatenate([values[order[: -len(rows)]], np.tensordot(basis.T, values[rows], 1)])

    covariance, separated = estimates.covariance, estimates.separated[order]
    separated[-len(rows) :] = separated[-len(rows) :].any(axis=0)
    if covariance is not None:
        covariance = covariance.without_diagonal(rows)
        covariance = replace(
            covariance, factor=turned(covariance.factor), diagonal=covariance.diagonal[order]
        )
    return replace(rule, coef=turned(rule.parameters)[1:].T), replace(
        estimates,
        covariance=covariance,
        free=estimates.free[order],
        separated=separated,
        limits=np.zeros(separated.shape),
        profile=None,
        at_bound=None if estimates.at_bound is None else estimates.at_bound[order],
    )


def completed(directions: Array) -> Array:
    """Return an orthogonal matrix that ends in some orthonormal columns."""
    others = np.linalg.qr(directions, mode="complete").Q[:, directions.shape[1] :]
    return np.hstack([others, directions])
