"""Products with the design and its column of ones, Φ = [1 X], up to the Hessian ΦᵀRΦ."""

import numpy as np

from linsep.base.arrays import Array
from linsep.designs import Design
from linsep.model.rules import linear_scores
from linsep.sources.source import Block


def block_scores(block: Block, parameters: Array) -> Array:
    """Return Φ @ parameters, plus the offset."""
    scores = linear_scores(block.design, parameters)
    if block.offset is not None:
        scores += block.offset.reshape(scores.shape)
    return scores


def sum_over_columns(design: Design, values: Array) -> Array:
    """Return Φᵀ @ values."""
    return np.concatenate([values.sum(axis=0, keepdims=True), design.rmatvec(values)])


def bordered_gram(design: Design, weight: Array, border: Array | None = None) -> Array:
    """Return Φᵀ @ diag(weight) @ Φ. `border` is Φᵀ @ weight, if that is known."""
    gram = np.empty((design.shape[1] + 1,) * 2)
    gram[0] = gram[:, 0] = sum_over_columns(design, weight) if border is None else border
    gram[1:, 1:] = design.gram(weight)
    return gram
