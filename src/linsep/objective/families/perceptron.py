"""The perceptron criterion (PRML 4.1.7). Its value is counted in mistakes."""

from dataclasses import dataclass

import numpy as np

from linsep.base.arrays import Array
from linsep.model.rules import highest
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
        if self.n_scores == 1:
            slope = np.subtract(scores >= 0, label[:, np.newaxis], dtype=float)
            return LossTerms(np.abs(slope[:, 0]), slope, np.zeros(scores.shape))
        predicted, slope = highest(scores), np.zeros(scores.shape)
        wrong = np.flatnonzero(predicted != label)
        slope[wrong, predicted[wrong]], slope[wrong, label[wrong]] = 1, -1
        return LossTerms((predicted != label).astype(float), slope, np.zeros(scores.shape))


PERCEPTRON = PerceptronCriterion()
