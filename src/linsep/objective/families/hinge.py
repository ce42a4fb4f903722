"""The losses of support vector machines (PRML 7.1). They give scores, and no probabilities."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from linsep.base.arrays import Array
from linsep.objective.families.family import Family, LossTerms, RowLoss


class MarginFamily(Family):
    """A loss of the margin m = ±score: the most of a (1 - m) - dual_ridge a² / 2.

    The multiplier a ranges from 0 to `dual_bound`. The dual solvers need no more than this.
    """

    dual_bound: ClassVar[float]
    dual_ridge: ClassVar[float]

    @abstractmethod
    def multipliers(self, margins: Array) -> Array:
        """Return the multipliers at which the maximum is reached."""

    def terms(self, scores: Array, label: Array) -> LossTerms:
        classes = np.arange(self.n_scores) if self.n_scores > 1 else np.ones(1, int)
        target = 2.0 * np.equal.outer(label, classes) - 1
        margins = target * scores
        multipliers = self.multipliers(margins)
        loss = multipliers * (1 - margins - self.dual_ridge / 2 * multipliers)
        curvature = np.where(margins < 1, 1 / self.dual_ridge if self.dual_ridge else 0.0, 0.0)
        return LossTerms(loss.sum(axis=1), -target * multipliers, curvature)


@dataclass(frozen=True)
class Hinge(MarginFamily):
    """max(0, 1 - m). With a score for each class, each stands against the rest."""

    n_scores: int = 1

    name = "hinge"
    is_smooth = False
    row_loss = RowLoss.HINGE
    dual_bound, dual_ridge = 1.0, 0.0

    def multipliers(self, margins: Array) -> Array:
        return (margins < 1).astype(np.float64)

    def for_classes(self, n_classes: int) -> Family:
        return Hinge(1 if n_classes == 2 else n_classes)

    def neutral_scores(self, totals: Array) -> Array:
        return np.sign(2 * totals - totals.sum())[-self.n_scores :]


@dataclass(frozen=True)
class SquaredHinge(MarginFamily):
    """max(0, 1 - m)²."""

    name = "squared hinge"
    dual_bound, dual_ridge = np.inf, 0.5

    def multipliers(self, margins: Array) -> Array:
        return 2 * np.maximum(1 - margins, 0)

    def neutral_scores(self, totals: Array) -> Array:
        return (totals[1:] - totals[0]) / totals.sum()


HINGE, SQUARED_HINGE = Hinge(), SquaredHinge()
