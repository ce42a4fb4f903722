"""The lasso, or L1 penalty: the sum over columns j of `l1[j] * |w_j|`."""

from dataclasses import dataclass

import numpy as np

from linsep.base.arrays import Array
from linsep.objective.penalties.separable import Separable, by_column, picked


@dataclass(frozen=True)
class Lasso(Separable):
    l1: Array
    description = "an L1 penalty"

    def value(self, coef: Array) -> float:
        by_score = self.l1 @ np.abs(coef)
        return float(by_score if coef.ndim == 1 else by_score.sum())

    def changes(self, old: Array, new: Array) -> Array:
        return self.l1 * (np.abs(new) - np.abs(old))

    def prox(self, point: Array, step: Array | float) -> Array:
        """Soft thresholding."""
        threshold = step * by_column(self.l1, point)
        return point - np.maximum(np.minimum(point, threshold), -threshold)

    def slopes(self, coef: Array) -> tuple[Array, Array]:
        l1 = by_column(self.l1, coef)
        return np.where(coef > 0, l1, -l1), np.where(coef < 0, -l1, l1)

    def piece(self, coef: Array, rises: Array) -> tuple[Array, Array]:
        sign = np.where(coef == 0, np.where(rises, self.l1, -self.l1), np.sign(coef) * self.l1)
        return np.where(sign > 0, 0, -np.inf), np.where(sign < 0, 0, np.inf)

    def take(self, columns: Array) -> "Lasso":
        return Lasso(picked(self.l1, columns, 0.0))

    def divided(self, C: float) -> "Lasso":
        return Lasso(self.l1 / C)

    def in_units(self, unit: Array) -> "Lasso":
        return Lasso(self.l1 / unit)
