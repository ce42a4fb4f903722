"""Laplace's approximation to the likelihood of random intercepts (PRML 4.4; Bates et al., 2015).

Scores are Φβ + ZΛu, where u is standard normal and the diagonal Λ holds each grouping's standard
deviation θ. At the u that minimises the first two terms, minus the log-likelihood is

    Σ_n weight_n loss_n + |u|² / 2 + log det(I + ΛZᵀWZΛ) / 2

W holds the expected curvature, as in lme4. The sign of θ does not matter, so it needs no bound.
"""

from typing import NamedTuple

import numpy as np

from linsep.base.arrays import Array
from linsep.classifiers.mixed.groups import Groupings
from linsep.linalg.elimination import Elimination, Symmetric
from linsep.model.rules import linear_scores
from linsep.objective.families import Family
from linsep.objective.hessian import sum_over_columns
from linsep.sources.source import Block, Source

# Squared distances from the mode, in standard deviations. Within the second, Newton's steps are
# safe, and rounding errors would hide what they gain.
_AT_MODE, _NEAR_MODE = 1e-13, 1e-4
_MOST_STEPS = 200
# Balances the errors of rounding and of truncation in a central difference.
_SCORE_STEP = 1e-5


class Point(NamedTuple):
    """β, with the intercept on top, and the effect Λu of each group."""

    groupings: Groupings
    family: Family
    fixed: Array
    effects: Array

    def scores(self, block: Block) -> Array:
        fixed, groups, _ = self.groupings.parts(block)
        scores = linear_scores(fixed, self.fixed) + groups.matvec(self.effects)
        return (scores if block.offset is None else scores + block.offset)[:, np.newaxis]

    def expected_curvature(self, scores: Array, label: Array) -> Array:
        return self.family.expected_curvature(scores, self.family.terms(scores, label))[:, 0]


class Mode(NamedTuple):
    """The most probable u for some β and θ, and the derivatives there."""

    point: Point
    std_dev: Array  # Λ's diagonal
    u: Array
    value: float
    slope: Array  # the loss's, by each group's effect
    curvature: Array  # the entries of ZᵀWZ, with the observed curvature
    hessian: Elimination


class LaplaceLikelihood:
    """A function of one column of parameters: β, then θ. Each mode starts the next search."""

    def __init__(self, source: Source, groupings: Groupings, family: Family) -> None:
        self.source, self.groupings, self.family = source, groupings, family
        self.u = np.zeros(sum(groupings.sizes))

    def __call__(self, parameters: Array) -> tuple[float, Array]:
        """Return the log-likelihood and its gradient."""
        mode, groupings = self.mode(parameters), self.groupings
        point, std_dev, u = mode.point, mode.std_dev, mode.u
        entries, determinant = self.information(mode)
        inverse = determinant.selected_inverse()
        covariance = _scaled(inverse, std_dev)
        by_entry = np.concatenate([covariance.diagonal, 2 * covariance.values])
        by_fixed, by_effects = self.source.sum_over(_slopes, point, by_entry)

        # The mode moves with the parameters, and that changes W. One solve accounts for all of it.
        residual = std_dev * mode.slope + u
        adjoint = mode.hessian.solve(std_dev * by_effects + u)
        fixed_change, effects_change = self.source.sum_over(
            _curvature_times, point, std_dev * adjoint
        )
        by_std_dev = u * (by_effects - effects_change) - adjoint * mode.slope
        by_std_dev += _diagonal_of_product(inverse, std_dev, groupings.matrix(entries))
        gradient = np.concatenate([by_fixed - fixed_change, groupings.totals(by_std_dev)])
        value = mode.value + determinant.log_det / 2 - float(adjoint @ residual)
        return -value, -gradient[:, np.newaxis]

    def mode(self, parameters: Array) -> Mode:
        """Find u by Newton's method."""
        count = len(self.groupings.sizes)
        std_dev = self.groupings.for_each_group(parameters[-count:, 0])
        u, step, least, last_decrement = self.u, np.zeros_like(self.u), np.inf, np.inf
        for _ in range(_MOST_STEPS):
            point = Point(self.groupings, self.family, parameters[:-count, 0], std_dev * u)
            loss, slope, curvature = self.source.sum_over(_derivatives, point)
            value = loss + float(u @ u) / 2
            if value > least and last_decrement > _NEAR_MODE:
                step /= 2
                u = u + step
                continue
            hessian, gradient = self._factorised(curvature, std_dev), std_dev * slope + u
            step = hessian.solve(gradient)
            decrement = float(step @ gradient)
            if decrement < _AT_MODE or last_decrement <= decrement < _NEAR_MODE:
                break
            u, least, last_decrement = u - step, value, decrement
        self.u = u
        return Mode(point, std_dev, u, value, slope, curvature, hessian)

    def information(self, mode: Mode) -> tuple[Array, Elimination]:
        """Return the entries of ZᵀWZ, and the factorised I + ΛZᵀWZΛ."""
        if self.family.is_cross_entropy:  # whose curvature does not depend on the label
            return mode.curvature, mode.hessian
        entries = self.source.sum_over(_expected_entries, mode.point)
        return entries, self._factorised(entries, mode.std_dev)

    def _factorised(self, entries: Array, std_dev: Array) -> Elimination:
        matrix = _scaled(self.groupings.matrix(entries), std_dev)
        return Elimination(matrix._replace(diagonal=matrix.diagonal + 1), self.groupings.eliminated)


def _scaled(matrix: Symmetric, scale: Array) -> Symmetric:
    diagonal, rows, columns, values = matrix
    return Symmetric(diagonal * scale**2, rows, columns, values * scale[rows] * scale[columns])


def _diagonal_of_product(left: Symmetric, scale: Array, right: Symmetric) -> Array:
    """Return the diagonal of left @ diag(scale) @ right, for entries at the same places."""
    rows, columns, products = left.rows, left.columns, left.values * right.values
    return (
        left.diagonal * scale * right.diagonal
        + np.bincount(rows, products * scale[columns], len(scale))
        + np.bincount(columns, products * scale[rows], len(scale))
    )


def _derivatives(block: Block, point: Point) -> tuple[float, Array, Array]:
    _, groups, entries = point.groupings.parts(block)
    loss, slope, curvature = point.family.terms(point.scores(block), block.label)
    weight = block.weights
    return (
        float(weight @ loss),
        groups.rmatvec(weight * slope[:, 0]),
        entries.rmatvec(weight * curvature[:, 0]),
    )


def _expected_entries(block: Block, point: Point) -> Array:
    curvature = point.expected_curvature(point.scores(block), block.label)
    return point.groupings.parts(block).entries.rmatvec(block.weights * curvature)


def _slopes(block: Block, point: Point, by_entry: Array) -> tuple[Array, Array]:
    """Sum the slopes of the loss and of the determinant's term, by β and by the effects."""
    fixed, groups, entries = point.groupings.parts(block)
    scores = point.scores(block)
    _, slope, curvature = point.family.terms(scores, block.label)
    if point.family.is_cross_entropy:
        rise = (-curvature * np.tanh(scores / 2))[:, 0]
    else:
        above = point.expected_curvature(scores + _SCORE_STEP, block.label)
        below = point.expected_curvature(scores - _SCORE_STEP, block.label)
        rise = (above - below) / (2 * _SCORE_STEP)
    total = block.weights * (slope[:, 0] + rise * entries.matvec(by_entry) / 2)
    return sum_over_columns(fixed, total), groups.rmatvec(total)


def _curvature_times(block: Block, point: Point, change: Array) -> tuple[Array, Array]:
    """Return ΦᵀWZ @ change and ZᵀWZ @ change."""
    fixed, groups, _ = point.groupings.parts(block)
    curvature = point.family.terms(point.scores(block), block.label).curvature[:, 0]
    product = block.weights * curvature * groups.matvec(change)
    return sum_over_columns(fixed, product), groups.rmatvec(product)
