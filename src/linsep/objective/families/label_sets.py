"""Cross-entropy of labels that do not exclude each other: a logistic regression for each."""

from dataclasses import dataclass

import numpy as np

from linsep.base.arrays import Array
from linsep.model.links import MULTILABEL_LINK
from linsep.objective.families.family import Family, LossTerms
from linsep.objective.hessian import bordered_gram
from linsep.objective.logistic_terms import logistic_terms
from linsep.sources.label_sets import unpacked
from linsep.sources.source import Block


@dataclass(frozen=True)
class IndependentLogistic(Family):
    """p(label k) = σ(score k). `shares` has the part of the rows that has each label."""

    shares: tuple[float, ...]

    name = "multilabel logistic"
    link = MULTILABEL_LINK
    has_label_sets = True

    def __post_init__(self) -> None:
        object.__setattr__(self, "n_scores", len(self.shares))

    def for_classes(self, n_classes: int) -> Family:
        return self

    def signs(self, label: Array) -> Array:
        """Return 1 where a row has a label, and -1 where it does not."""
        return 2 * unpacked(label, self.n_scores).view(np.int8) - 1

    def terms(self, scores: Array, label: Array) -> LossTerms:
        signs = np.empty_like(scores, np.int8)  # in the scores' order, which is faster to sum
        signs[:] = self.signs(label)
        loss, miss, curvature = logistic_terms(signs * scores)
        return LossTerms(loss.sum(axis=1), -signs * miss, curvature)

    def neutral_scores(self, totals: Array) -> Array:
        return np.log(self.shares) - np.log1p(-np.array(self.shares))

    def hessian(self, block: Block, scores: Array, curvature: Array) -> Array:
        size = block.design.shape[1] + 1
        hessian = np.zeros((self.n_scores, size, self.n_scores, size))
        for k in range(self.n_scores):
            hessian[k, :, k] = bordered_gram(block.design, curvature[:, k])
        return hessian.reshape(self.n_scores * size, -1)
