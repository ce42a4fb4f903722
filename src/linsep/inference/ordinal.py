"""What is particular to ordered classes: the test of proportional odds, and two intervals."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from linsep.base.arrays import Array
from linsep.base.blas import serial_blas
from linsep.classifiers.glm.problem import with_extra_columns
from linsep.designs import Design
from linsep.inference.profile import Maximum
from linsep.model.covariance import Covariance, qr_triangle
from linsep.model.estimates import Profile
from linsep.model.links import sigmoid
from linsep.model.rules import LinearRule, linear_scores
from linsep.objective.families import family_of
from linsep.objective.information import inverse_root
from linsep.solvers.smooth.fisher_scoring import LocalLikelihood
from linsep.sources.source import Block, Source, narrow_chunks

PROPORTIONAL_ODDS = "(proportional odds)"
# The test inverts the information of so many slopes at most.
MOST_SEPARATE_SLOPES = 2000


@serial_blas()
def separate_slopes(
    source: Source, rule: LinearRule, covariance: Covariance, free: Array
) -> tuple[Array, Covariance]:
    """Give each threshold slopes of its own. Return the first step of Fisher scoring from the fit,
    and the inverse information. Both have a column for each threshold."""
    # In this basis the columns are nearly orthogonal, whatever their units.
    basis = np.zeros((len(free), int(free.sum())))
    basis[free] = qr_triangle(covariance.root("This test")[free, 0].T).T
    gradient, information = source.sum_over(_separate_sums, rule, basis)
    root = inverse_root(information.reshape(gradient.size, -1))[0]
    factor = np.tensordot(basis, root.reshape(*gradient.shape, -1), (1, 1))
    return factor @ (gradient.ravel() @ root), Covariance(factor, np.zeros(len(free)))


def unequal_slopes(step: Array, covariance: Covariance, free: Array) -> float:
    """Return the score statistic. Under a robust covariance it is Boos's (1992) generalised one."""
    differences = np.diff(covariance.factor[1:][free[1:]], axis=1)
    of_differences = Covariance(differences, np.zeros(len(differences)))
    everything = np.ones(differences.shape[:2], bool)
    return of_differences.distance(everything, np.diff(step[1:][free[1:]], axis=1).ravel())


def _separate_sums(block: Block, rule: LinearRule, basis: Array) -> tuple[Array, Array]:
    size, n_thresholds = basis.shape[1], len(rule.thresholds)
    gradient = np.zeros((n_thresholds, size))
    information = np.zeros((n_thresholds, size) * 2)
    for chunk in narrow_chunks(block, size + n_thresholds):
        scores = rule.scores(chunk.design, chunk.offset)
        columns = linear_scores(chunk.design, basis)
        weighted = columns.T * chunk.weights
        gradient += (weighted @ family_of(rule).residuals(scores, chunk.label)).T
        _, log_density, log_proba = _by_threshold(rule, scores)
        # A threshold moves chance from the class below it to the class above.
        below = np.exp(log_density - log_proba[:, :-1] / 2)
        above = np.exp(log_density - log_proba[:, 1:] / 2)
        for k in range(n_thresholds):
            information[k, :, k] += weighted * (below[:, k] ** 2 + above[:, k] ** 2) @ columns
        for k, j in pairwise(range(n_thresholds)):
            information[k, :, j] -= weighted * (above[:, k] * below[:, j]) @ columns
            information[j, :, k] = information[k, :, j]
    return gradient, information


def _by_threshold(rule: LinearRule, scores: Array) -> tuple[Array, Array, Array]:
    """Return the log odds of being above each threshold, the log of that chance's slope by them,
    and the classes' log probabilities."""
    above = scores - (rule.thresholds + rule.intercept)
    log_density = -np.abs(above) - 2 * np.log1p(np.exp(-np.abs(above)))
    return above, log_density, rule.inverse_link.log_proba(scores)


def class_intervals(
    design: Design, scores: Array, rule: LinearRule, covariance: Covariance, quantile: float
) -> Array:
    """Return each class's probability and limits, from Wald's interval for its log odds."""
    assert covariance.extra is not None
    above, log_density, log_proba = _by_threshold(rule, scores)
    # The lowest class has no threshold below it, and the highest none above.
    above = np.pad(above, [(0, 0), (1, 1)], constant_values=(np.inf, -np.inf))
    log_density = np.pad(log_density, [(0, 0), (1, 1)], constant_values=-np.inf)
    cuts = np.pad(np.cumsum(covariance.extra, axis=0), [(2, 1), (0, 0)])
    of_score, among_cuts = covariance.of_scores(design)[:, 0, 0], cuts @ cuts.T
    with_cuts, columns = linear_scores(design, covariance.factor[:, 0] @ cuts.T), []
    for k, log_own in enumerate(log_proba.T):
        log_rest = np.logaddexp(-np.logaddexp(0, above[:, k]), -np.logaddexp(0, -above[:, k + 1]))
        ends = slice(k, k + 2)
        slopes = np.exp(log_density[:, ends] - (log_own + log_rest)[:, np.newaxis]) * [1, -1]
        by_score = slopes.sum(axis=1)
        variance = by_score * (by_score * of_score - 2 * (slopes * with_cuts[:, ends]).sum(axis=1))
        variance += (slopes @ among_cuts[ends, ends] * slopes).sum(axis=1)
        reach = quantile * np.sqrt(np.maximum(variance, 0))
        for side in 0, -1, 1:
            columns.append(sigmoid(log_own - log_rest + side * reach))
    return np.column_stack(columns)


def profile_slopes(
    source: Source, rule: LinearRule, covariance: Covariance, wanted: Array, level: float
) -> Profile:
    """Profile the likelihood with the thresholds free. As in R, those get no such interval."""
    assert rule.spacings is not None
    family, covariance = family_of(rule).unfixed, covariance.with_extra_rows()
    padded = with_extra_columns(source, family.n_extra)

    def likelihood(parameters: Array) -> LocalLikelihood:
        value, gradient, _, _ = padded.sum_over(family.derivatives, parameters, False)
        return LocalLikelihood(-value, -gradient, covariance)

    maximum = Maximum(likelihood, np.vstack([rule.parameters, rule.spacings[:, np.newaxis]]))
    found = maximum.profile(np.pad(wanted[1:], [(1, family.n_extra), (0, 0)]), level, False)
    return replace(found, low=found.low[: len(wanted)], high=found.high[: len(wanted)])
