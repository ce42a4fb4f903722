"""The perceptron criterion (PRML 4.1.7). Its value is counted in mistakes."""

from dataclasses import dataclass

import numpy as np

from linsep.base.arrays import Array
from linsep.objective.families.family import Family, LossTerms, RowLoss


@dataclass(frozen=True)
class PerceptronCriterion(Family):
    n_scores: int = 1

    name = "perceptron"
    is_smooth = False
    row_loss = RowLoss.PERCEPTRON

    def for_classes(self, n_classes: int) -> Family:
        return PerceptronCriterion(1 if n_classes == 2 else n_classes)

    def terms(self, scores: Array, label: Array) -> LossTerms:
        predicted = scores[:, 0] >= 0 if self.n_scores == 1 else scores.argmax(axis=1)
        classes = np.arange(self.n_scores) if self.n_scores > 1 else np.ones(1)
        slope = np.equal.outer(predicted, classes).astype(float) - np.equal.outer(label, classes)
        return LossTerms((predicted != label).astype(float), slope, np.zeros_like(slope))


PERCEPTRON = PerceptronCriterion()
