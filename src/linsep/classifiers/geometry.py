"""Distances to the boundaries of a linear rule, and the nearest points on them (PRML 4.1.1, 4.1.2).

The boundary between classes k and j is the hyperplane (w_k - w_j)ᵀx + (w_k0 - w_j0) = 0.
"""

import numpy as np

from linsep.base.arrays import Array
from linsep.base.errors import InputError
from linsep.designs import Design
from linsep.model.rules import LinearRule


def signed_distance(rule: LinearRule, design: Design) -> Array:
    """Return r = y(x) / ‖w‖; with more classes, each one's least r against any other."""
    scores, coef = _with_every_class(rule, design)
    least = [_against_others(scores, coef, k).min(axis=1) for k in range(len(coef))]
    return least[1] if len(coef) == 2 else np.column_stack(least)


def project(rule: LinearRule, design: Design) -> Array:
    """Return x - r w / ‖w‖, for the nearest boundary of the predicted class."""
    scores, coef = _with_every_class(rule, design)
    feet = design.to_dense().copy()
    winner = scores.argmax(axis=1)
    for k in np.unique(winner):
        rows = winner == k
        distances = _against_others(scores[rows], coef, k)
        normal = coef[k] - coef[distances.argmin(axis=1)]
        unit = normal / np.linalg.norm(normal, axis=1, keepdims=True)
        feet[rows] -= distances.min(axis=1, keepdims=True) * unit
    return feet


def _with_every_class(rule: LinearRule, design: Design) -> tuple[Array, Array]:
    scores, coef = rule.scores(design), rule.coef
    if len(coef) == 1:
        scores, coef = np.hstack([0 * scores, scores]), np.vstack([0 * coef, coef])
    if (coef == coef[0]).all():
        raise InputError("This model's weights are all zero, so it has no boundary.")
    return scores, coef


def _against_others(scores: Array, coef: Array, k: int) -> Array:
    """Return the distances to class k's boundary with each class: infinite where there is none."""
    lead = scores[:, [k]] - scores
    lengths = np.linalg.norm(coef[k] - coef, axis=1)
    return np.divide(lead, lengths, out=np.where(lead < 0, -np.inf, np.inf), where=lengths > 0)
