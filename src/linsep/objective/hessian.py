"""Products with the design and its column of ones, Φ = [1 X], up to the Hessian ΦᵀRΦ."""

from itertools import combinations

import numpy as np

from linsep.base.arrays import Array
from linsep.designs import Design
from linsep.objective.losses import Loss
from linsep.sources.source import Block


def linear_scores(design: Design, parameters: Array) -> Array:
    """Return Φ @ parameters."""
    scores = design.matvec(parameters[1:])
    scores += parameters[0]
    return scores


def block_scores(block: Block, parameters: Array) -> Array:
    """Return Φ @ parameters, plus the offset."""
    scores = linear_scores(block.design, parameters)
    if block.offset is not None:
        scores += block.offset.reshape(scores.shape)
    return scores


def sum_over_columns(design: Design, values: Array) -> Array:
    """Return Φᵀ @ values."""
    return np.concatenate([values.sum(axis=0, keepdims=True), design.rmatvec(values)])


def bordered_gram(design: Design, weight: Array) -> Array:
    """Return Φᵀ @ diag(weight) @ Φ."""
    gram = np.empty((design.shape[1] + 1,) * 2)
    gram[0] = gram[:, 0] = sum_over_columns(design, weight)
    gram[1:, 1:] = design.gram(weight)
    return gram


def block_hessian(block: Block, loss: Loss, scores: Array, curvature: Array) -> Array:
    """Return the Hessian of a block's loss. `curvature` already includes the weights.

    Block (k, j) is Σ_n y_nk (I_kj - y_nj) φ_n φ_nᵀ (PRML 4.110).
    """
    if loss.n_scores == 1:
        return bordered_gram(block.design, curvature[:, 0])
    size = block.design.shape[1] + 1
    hessian = np.zeros((loss.n_scores, size, loss.n_scores, size))
    proba = loss.proba(scores)
    for k, j in combinations(range(loss.n_scores), 2):
        pair = bordered_gram(block.design, block.weights * proba[:, k] * proba[:, j])
        hessian[k, :, j] = hessian[j, :, k] = -pair
        hessian[k, :, k] += pair  # since 1 - y_k is the sum of the other classes' y_j
        hessian[j, :, j] += pair
    return hessian.reshape(loss.n_scores * size, -1)
