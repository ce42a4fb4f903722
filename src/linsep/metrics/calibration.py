"""Logistic regressions of the outcome on a model's log odds (Cox 1958), and binned rates.

They take what `Ranking.binned` returns: scores and weights, with a row for each outcome.
"""

from dataclasses import dataclass

import numpy as np

from linsep.base.arrays import Array
from linsep.metrics.ranking import Ranking
from linsep.model.links import sigmoid
from linsep.objective.logistic_terms import logistic_terms

_MOST_STEPS = 100
_SMALLEST_MOVE = 1e-5  # of any log odds; Newton's error is then about its square
# Log odds that spread wider than this start shrunk, since they leave next to no curvature.
_WIDEST_START = 3.0
# The quantiles that Harrell puts a restricted cubic spline's knots at.
_KNOTS = ((0.05, 0.35, 0.65, 0.95), (0.1, 0.5, 0.9))
_INFORMATION_A_KNOT = 8  # about that of so many events, if they are rare
_SIGN = np.array([[-1.0], [1.0]])


@dataclass(frozen=True)
class Regression:
    """A fit's coefficients, and how a unit of weight at each point would move them.

    `covariance` is Wald's, which holds for independent cases if the regression does.
    """

    coef: Array
    influence: Array
    covariance: Array

    def resampled(self, weight: Array) -> Array:
        """Return the coefficients for each sample's weights, to first order."""
        return self.coef + weight.reshape(len(weight), -1) @ self.influence


def binned_rates(ranking: Ranking, n_bins: int) -> tuple[Array, Array, Array]:
    """Return the predicted rate, the observed rate and the weight in bins of equal weight."""
    starts = ranking.equal_bins(n_bins)
    weight = ranking.inside + ranking.outside
    rows = np.add.reduceat(weight, starts)
    predicted = np.add.reduceat(weight * sigmoid(ranking.score), starts)
    return predicted / rows, np.add.reduceat(ranking.inside, starts) / rows, rows


def fit_intercept(score: Array, weight: Array) -> Regression | None:
    """Fit the shift of the log odds, with their slope held at 1."""
    if not weight.any(axis=1).all():
        return None
    return _fit(np.ones((*score.shape, 1)), score, weight, np.zeros(1))


def fit_line(score: Array, weight: Array, knots: Array | None = None) -> Regression | None:
    """Fit an intercept and a slope, and with `knots` the bends of a spline too."""
    outside, inside = (side[present] for side, present in zip(score, weight > 0, strict=True))
    if not (len(outside) and len(inside) and outside[-1] > inside[0] and inside[-1] > outside[0]):
        return None  # the outcomes are separated, and the slope is infinite
    basis = spline_basis(score, knots)
    start = np.zeros(basis.shape[-1])
    start[1] = min(1.0, _WIDEST_START / np.sqrt(np.vdot(weight, score**2) / weight.sum()))
    return _fit(basis, 0.0, weight, start)


def fit_curve(score: Array, weight: Array, n_cases: float) -> tuple[Regression | None, Array]:
    """Fit the most flexible spline that `n_cases` independent cases allow. Return its knots too.

    Only cases whose outcome is in doubt tell the curve's course, so each counts by its variance.
    """
    if (line := fit_line(score, weight)) is None:
        return None, np.empty(0)
    variance = weight * logistic_terms(spline_basis(score, None) @ line.coef)[2]
    information = n_cases * variance.sum() / weight.sum()
    for shares in _KNOTS:
        knots = np.unique(quantiles(score, variance, shares))
        is_supported = len(knots) > 2 and information >= _INFORMATION_A_KNOT * len(knots)
        if is_supported and (fit := fit_line(score, weight, knots)):
            return fit, knots
    return line, np.empty(0)


def quantiles(score: Array, weight: Array, shares: tuple[float, ...]) -> Array:
    order = np.argsort(score, axis=None)
    below = np.cumsum(weight.ravel()[order])
    return score.ravel()[order[np.searchsorted(below, below[-1] * np.array(shares))]]


def spline_basis(score: Array, knots: Array | None) -> Array:
    """Return 1, the score, and the cubic terms that are straight beyond the outer knots."""
    columns = [np.ones_like(score), score]
    if knots is not None and len(knots):
        cubes = [np.maximum(score - knot, 0) ** 3 for knot in knots]
        bends = [(c - cubes[-1]) / (knots[-1] - k) for c, k in zip(cubes, knots[:-1], strict=False)]
        columns += [(bend - bends[-1]) / (knots[-1] - knots[0]) for bend in bends[:-1]]
    return np.stack(columns, axis=-1)


def _fit(basis: Array, offset: Array | float, weight: Array, coef: Array) -> Regression | None:
    """Newton's method. A step that moves no log odds by more than 1 always lowers the loss."""
    # With each point's sign in its row, the loss is a function of one margin.
    rows, weight = (basis * _SIGN[..., np.newaxis]).reshape(weight.size, -1), weight.ravel()
    margin = (_SIGN * (basis @ coef + offset)).ravel()
    for _ in range(_MOST_STEPS):
        loss, miss, curvature = logistic_terms(margin)
        try:
            inverse = np.linalg.inv((rows.T * (weight * curvature)) @ rows)
        except np.linalg.LinAlgError:
            return None
        step = inverse @ ((weight * miss) @ rows)
        move = rows @ step
        if not np.isfinite(largest := np.abs(move).max()):
            return None
        while largest > 1 and weight @ np.logaddexp(0, -margin - move) > weight @ loss:
            step, move, largest = step / 2, move / 2, largest / 2
        coef, margin = coef + step, margin + move
        if largest < _SMALLEST_MOVE:
            return Regression(coef, (rows * miss[:, np.newaxis]) @ inverse, inverse)
    return None
