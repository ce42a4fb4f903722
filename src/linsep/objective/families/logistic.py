"""Cross-entropy, of two classes and of more."""

from dataclasses import dataclass

import numpy as np

from linsep.base.arrays import Array
from linsep.model.links import LOGIT, below_zero
from linsep.objective.families.family import Family, LossTerms, RowLoss
from linsep.objective.hessian import Bordered, bordered_gram, sum_over_columns
from linsep.objective.logistic_terms import logistic_terms
from linsep.sources.source import Block

_FEW_PARAMETERS = 128


class CrossEntropy(Family):
    name = "logistic"
    link = "logit"
    is_cross_entropy = True
    row_loss = RowLoss.CROSS_ENTROPY

    def for_classes(self, n_classes: int) -> Family:
        return Logistic() if n_classes == 2 else Softmax(n_classes)

    def expected_curvature(self, scores: Array, terms: LossTerms) -> Array:
        return terms.curvature  # which does not depend on the label

    def log_odds_derivatives(self, scores: Array) -> tuple[float, float]:
        return 1.0, 0.0


@dataclass(frozen=True)
class Logistic(CrossEntropy):
    """p(class 1) = σ(score) (PRML 4.3.2)."""

    has_kernel = True

    def terms(self, scores: Array, label: Array) -> LossTerms:
        away = 1.0 - 2.0 * label  # the direction in which the loss rises
        loss, miss, curvature = logistic_terms(-away * scores[:, 0])
        return LossTerms(loss, (away * miss)[:, np.newaxis], curvature[:, np.newaxis])

    def neutral_scores(self, totals: Array) -> Array:
        return np.log(totals[1:] / totals[0])

    def fused_derivatives(self, block: Block, parameters: Array) -> tuple[float, Array, Array]:
        from linsep.objective.fused import fused_derivatives

        return fused_derivatives(block, parameters)


@dataclass(frozen=True)
class Softmax(CrossEntropy):
    """p = softmax(scores) (PRML 4.3.4).

    A row's Hessian is diag(p) - p pᵀ, whose diagonal is `LossTerms.curvature`.
    """

    n_scores: int
    is_shift_invariant = True

    def terms(self, scores: Array, label: Array) -> LossTerms:
        shifted = below_zero(scores)
        slope, curvature = np.exp(shifted), np.empty_like(shifted)
        # One index into the columns laid end to end is quicker than a row's and a column's.
        own = np.multiply(label, len(label), dtype=np.intp) + np.arange(len(label))
        slopes, curvatures = slope.ravel("F"), curvature.ravel("F")
        own_odds = slopes[own]
        # The others are summed apart, so that a confident row's tiny loss keeps its digits.
        slopes[own] = 0
        other_odds = slope.sum(axis=1)
        total = own_odds + other_odds
        slope /= total[:, np.newaxis]
        np.multiply(slope, 1 - slope, out=curvature)
        slopes[own] = -other_odds / total
        curvatures[own] = other_odds * own_odds / total**2
        loss = np.log1p(other_odds + (own_odds - 1)) - shifted.ravel("F")[own]
        return LossTerms(loss, slope, curvature)

    def neutral_scores(self, totals: Array) -> Array:
        scores = np.log(totals)
        return scores - scores.mean()

    def gauge(self, parameters: Array) -> Array:
        return parameters - (parameters @ np.full(self.n_scores, 1 / self.n_scores))[:, np.newaxis]

    def hessian(self, block: Block, scores: Array, curvature: Array) -> Array:
        """Block (k, j) is Σ_n y_nk (I_kj - y_nj) φ_n φ_nᵀ (PRML 4.110)."""
        size = block.design.shape[1] + 1
        proba = LOGIT.proba(scores)
        if type(block.design) is Bordered and self.n_scores * size <= _FEW_PARAMETERS:
            return _all_pairs(block.design.columns, proba.T * np.sqrt(block.weights))
        hessian = np.zeros((self.n_scores, size, self.n_scores, size))
        for k in range(1, self.n_scores):
            weights = proba[:, :k] * (block.weights * proba[:, k])[:, np.newaxis]
            borders = sum_over_columns(block.design, weights)
            for j in range(k):
                pair = bordered_gram(block.design, weights[:, j], borders[:, j])
                hessian[k, :, j] = hessian[j, :, k] = -pair
                hessian[k, :, k] += pair  # since 1 - y_k is the sum of the other classes' y_j
                hessian[j, :, j] += pair
        return hessian.reshape(self.n_scores * size, -1)


def _all_pairs(columns: Array, shares: Array) -> Array:
    """Make the softmax's Hessian from one product: twice the arithmetic, but far fewer calls."""
    scaled = (shares[:, np.newaxis] * columns).reshape(-1, columns.shape[1])
    hessian = -scaled.dot(scaled.T)
    blocks = hessian.reshape((len(shares), len(columns)) * 2)
    own = np.einsum("kakb->kab", blocks)
    own[:] = 0
    own -= blocks.sum(axis=2)
    return hessian


LOGISTIC = Logistic()
