"""Maximising Laplace's likelihood, and its curvature at the top."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from linsep.base.arrays import Array
from linsep.base.blas import serial_blas
from linsep.base.progress import report_progress
from linsep.classifiers.mixed.laplace import LaplaceLikelihood, Mode, Point
from linsep.model.covariance import Covariance
from linsep.model.rules import linear_scores
from linsep.objective.information import inverse_root
from linsep.solvers.smooth.fisher_scoring import Likelihood, LocalLikelihood, maximise
from linsep.solvers.solution import Solution
from linsep.sources.source import Block, add_up, narrow_chunks

# In standard errors: the squared distance to the maximum that is near enough, and the step of the
# differences that give the Hessian.
TOL, _DIFFERENCE = 1e-10, 1e-3
# A standard deviation within so many standard errors of 0 is 0.
_AT_ZERO = 1e-3
# The first steps end once no standard deviation changes by this share.
_MOST_FIRST_STEPS, _SETTLED = 8, 0.1
# They keep each above this share of the sampling error of one group's effect. At 0 the slope
# vanishes, whether or not that is the maximum.
_LEAST_START = 0.2


@dataclass(frozen=True)
class MixedFit:
    solution: Solution  # its parameters are β, then θ
    log_lik: float
    root: Array  # F, where F Fᵀ is their covariance
    effects: Array  # each group's, at the mode
    effects_root: Array  # how they move along the columns of `root`
    effects_variance: Array  # given the parameters


@serial_blas()
def fit_mixed(laplace: LaplaceLikelihood, start: Array, basis: Array, max_iter: int) -> MixedFit:
    """β moves from `start` along the columns of `basis`, a root of a rough covariance."""
    count = len(laplace.groupings.sizes)
    parameters, rough = _first_steps(laplace, start, basis)
    solution, _ = maximise(_guided(laplace, rough), parameters, tol=TOL, max_iter=max_iter)
    parameters = solution.parameters
    std_dev = parameters[-count:, 0]
    std_dev[np.abs(std_dev) < _AT_ZERO * np.linalg.norm(rough[-count:], axis=1)] = 0
    np.abs(std_dev, out=std_dev)

    report_progress("Computing standard errors")
    log_lik, gradient = laplace(parameters)
    mode = laplace.mode(parameters)
    changes, moves = np.empty(rough.shape), np.empty((len(mode.u), rough.shape[1]))
    for j, step in enumerate(_DIFFERENCE * rough.T):
        laplace.u, moved = mode.u, parameters + step[:, np.newaxis]
        changes[:, j] = (gradient - laplace(moved)[1])[:, 0]
        effects = laplace.groupings.for_each_group(moved[-count:, 0]) * laplace.u
        moves[:, j] = effects - mode.point.effects
    hessian = rough.T @ changes / _DIFFERENCE
    root = inverse_root((hessian + hessian.T) / 2)[0]
    variance = mode.std_dev**2 * laplace.information(mode)[1].selected_inverse().diagonal
    return MixedFit(
        solution, log_lik, rough @ root, mode.point.effects, moves / _DIFFERENCE @ root, variance
    )


def _guided(laplace: LaplaceLikelihood, root: Array) -> Likelihood:
    """Give the likelihood a fixed guess at its inverse curvature, as `maximise` wants."""
    covariance = Covariance(root[:, np.newaxis], np.zeros(len(root)))
    return lambda parameters: LocalLikelihood(*laplace(parameters), covariance)


def _first_steps(laplace: LaplaceLikelihood, start: Array, basis: Array) -> tuple[Array, Array]:
    """Return parameters near the maximum, and a root of their rough covariance.

    Far from the maximum, the likelihood is not concave in θ. So θ follows MacKay's fixed point
    (PRML 3.5.2), and β Newton's method without the determinant.
    """
    groupings, fixed = laplace.groupings, start
    std_dev, count = np.ones(len(groupings.sizes)), len(groupings.sizes)
    for _ in range(_MOST_FIRST_STEPS):
        mode = laplace.mode(np.r_[fixed, std_dev][:, np.newaxis])
        gradient, root = _fixed_curvature(laplace, mode, basis)
        step = root.T @ gradient
        # Steps of many standard errors are common here, so the limit is in scores.
        fixed = fixed - basis @ root @ step / max(1, _score_change(laplace, mode, root @ step))

        well_determined = 1 - mode.hessian.selected_inverse().diagonal
        noise = np.sqrt(groupings.sizes / groupings.totals(mode.curvature[: len(mode.u)]))
        error = std_dev / np.sqrt(2 * groupings.totals(well_determined**2))
        factor = np.sqrt(groupings.totals(mode.u**2) / groupings.totals(well_determined))
        factor = np.maximum(factor, _LEAST_START * noise / std_dev)
        std_dev = std_dev * factor
        laplace.u = mode.u / groupings.for_each_group(factor)
        if np.abs(factor - 1).max() < _SETTLED:
            break
    rough = np.zeros((len(fixed) + count, basis.shape[1] + count))
    rough[:-count, :-count] = basis @ root
    rough[-count:, -count:] = np.diag(np.minimum(error, noise + std_dev))
    return np.r_[fixed, std_dev][:, np.newaxis], rough


def _score_change(laplace: LaplaceLikelihood, mode: Mode, step: Array) -> float:
    """Estimate the root mean square of the change in the scores, for a step along the basis."""
    total = laplace.groupings.totals(mode.curvature[: len(mode.u)])[0]
    return float(np.sqrt(step @ step / total))


def _fixed_curvature(laplace: LaplaceLikelihood, mode: Mode, basis: Array) -> tuple[Array, Array]:
    """Return the gradient along the basis, and a root of its inverse Hessian once u adapts."""
    gradient, hessian, cross = laplace.source.sum_over(_block_curvature, mode.point, basis)
    for j, column in enumerate(cross.T):
        hessian[j] -= (mode.std_dev * mode.hessian.solve(mode.std_dev * column)) @ cross
    return gradient, inverse_root(hessian)[0]


class _Curvature(NamedTuple):
    gradient: Array
    hessian: Array
    cross: Array


def _block_curvature(block: Block, point: Point, basis: Array) -> _Curvature:
    chunks = narrow_chunks(block, max(basis.shape[1], 1))
    return add_up(_curvature(chunk, point, basis) for chunk in chunks)


def _curvature(block: Block, point: Point, basis: Array) -> _Curvature:
    fixed, groups, _ = point.groupings.parts(block)
    _, slope, curvature = point.family.terms(point.scores(block), block.label)
    columns = linear_scores(fixed, basis)
    weighted = columns * (block.weights[:, np.newaxis] * curvature)
    gradient = (block.weights * slope[:, 0]) @ columns
    return _Curvature(gradient, columns.T @ weighted, groups.rmatvec(weighted))
