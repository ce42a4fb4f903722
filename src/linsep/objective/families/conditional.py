"""Conditional logistic regression: each matched set has an intercept, which is conditioned out."""

import numpy as np

from linsep.base.arrays import Array
from linsep.model.links import CONDITIONAL_LINK
from linsep.objective.families.family import Derivatives, Family, LossTerms
from linsep.objective.hessian import block_scores
from linsep.objective.matched_sets import ManyCases, OneCase, informative_chunks, informative_sets
from linsep.sources.source import Block


class Conditional(Family):
    """`sets` are those of the rows that `terms` will be asked about."""

    name = "conditional logistic"
    link = CONDITIONAL_LINK
    couples_rows = True

    def __init__(self, sets: Array | None = None) -> None:
        self.sets = sets

    def given(self, block: Block, parameters: Array) -> Family:
        return Conditional(block.sets)

    def terms(self, scores: Array, label: Array) -> LossTerms:
        """A set's loss is shared among its cases. A slope is a row's chance less its label."""
        assert self.sets is not None
        loss, slope = np.zeros((2, len(label)))
        for rows, runs, has_one in informative_sets(self.sets, label):
            found = (OneCase if has_one else ManyCases)(runs, scores[rows, 0], label[rows])
            loss[rows] = label[rows] * runs.spread(found.loss / runs.sum(label[rows]))
            slope[rows] = found.slope
        miss = np.abs(slope)[:, np.newaxis]
        return LossTerms(loss, slope[:, np.newaxis], miss * (1 - miss))

    def expected_curvature(self, scores: Array, terms: LossTerms) -> Array:
        return terms.curvature  # which does not depend on which rows are the cases

    def hessian(self, block: Block, scores: Array, curvature: Array) -> Array:
        given = Block(block.design, block.label, block.weight, scores[:, 0], sets=block.sets)
        hessian = self.derivatives(given, np.zeros((block.design.shape[1] + 1, 1)), True).hessian
        assert hessian is not None
        return hessian

    def derivatives(self, block: Block, parameters: Array, with_hessian: bool) -> Derivatives:
        value, gradient, curvature = 0.0, np.zeros_like(parameters), np.zeros(1)
        hessian = np.zeros((len(parameters),) * 2) if with_hessian else None
        for chunk, runs, has_one in informative_chunks(block):
            scores, weight = block_scores(chunk, parameters)[:, 0], chunk.weights
            found = (OneCase if has_one else ManyCases)(runs, scores, chunk.label)
            value += weight[runs.starts] @ found.loss
            gradient[1:, 0] += chunk.design.rmatvec(weight * found.slope)
            miss = np.abs(found.slope)
            curvature += weight @ (miss * (1 - miss))
            if hessian is not None:
                hessian[1:, 1:] += found.hessian(chunk.design.to_dense().T, weight)
        return Derivatives(float(value), gradient, curvature, hessian)
