"""Products with the design and its column of ones, Φ = [1 X], up to the Hessian ΦᵀRΦ."""

from dataclasses import replace

import numpy as np

from linsep.base.arrays import Array
from linsep.designs import Dense, Design
from linsep.model.rules import linear_scores
from linsep.sources.source import Block

_FEW_COLUMNS = 16  # for which a general product beats a symmetric one
_SINGLE_ROWS = 2048  # longer sums would lose more digits


class Bordered(Dense):
    """A copy of a few rows that holds Φᵀ itself, so that each product is one call of BLAS."""

    def __init__(self, design: Design) -> None:
        self.columns = np.empty((design.shape[1] + 1, design.shape[0]))
        self.columns[0], self.columns[1:] = 1, design.to_dense().T
        super().__init__(self.columns[1:].T)


def with_border(block: Block) -> Block:
    return replace(block, design=Bordered(block.design))


def block_scores(block: Block, parameters: Array) -> Array:
    """Return Φ @ parameters, plus the offset."""
    if type(design := block.design) is Bordered:
        scores = parameters.T.dot(design.columns).T
    else:
        scores = linear_scores(design, parameters)
    if block.offset is not None:
        scores += block.offset.reshape(scores.shape)
    return scores


def sum_over_columns(design: Design, values: Array) -> Array:
    """Return Φᵀ @ values."""
    if type(design) is Bordered:
        return design.columns.dot(values)
    return np.concatenate([values.sum(axis=0, keepdims=True), design.rmatvec(values)])


def bordered_gram(design: Design, weight: Array, border: Array | None = None) -> Array:
    """Return Φᵀ @ diag(weight) @ Φ. `border` is Φᵀ @ weight, if that is known."""
    if type(design) is Bordered:
        if len(design.columns) <= _FEW_COLUMNS:
            return (design.columns * weight).dot(design.columns.T)
        scaled = design.columns * np.sqrt(weight)
        return scaled.dot(scaled.T)
    gram = np.empty((design.shape[1] + 1,) * 2)
    gram[0] = gram[:, 0] = sum_over_columns(design, weight) if border is None else border
    gram[1:, 1:] = design.gram(weight)
    return gram


def single_gram(design: Dense, rows: Array, weight: Array) -> Array:
    """Return `bordered_gram` of some rows in single precision, which takes half the time."""
    size = design.shape[1] + 1
    gram, scaled = np.zeros((size, size)), np.empty((min(len(rows), _SINGLE_ROWS), size), "f")
    step = max(2**16 // size, 16)
    with np.errstate(over="ignore", invalid="ignore"):
        for start in range(0, len(rows), _SINGLE_ROWS):
            some, root = rows[start:][:_SINGLE_ROWS], np.sqrt(weight[start:][:_SINGLE_ROWS])
            chunk = scaled[: len(some)]
            for first in range(0, len(some), step):
                values = design.take_rows(some[first : first + step])
                stored = values.values if values.centre is None else values.to_dense()
                chunk[first : first + step, 1:] = stored
            chunk[:, 0] = 1
            chunk *= root.astype("f")[:, np.newaxis]
            gram += chunk.T @ chunk
    return gram
