"""The elastic-net penalty, of which ridge and lasso are the two ends."""

from dataclasses import dataclass

import numpy as np

from linsep.base.arrays import Array


@dataclass(frozen=True)
class Penalty:
    """The sum over columns j of `l1[j] * |w_j| + l2[j] / 2 * w_j²`. The intercept is free."""

    l1: Array
    l2: Array

    @classmethod
    def elastic_net(cls, C: float, l1_ratio: float, factor: Array, scale: Array) -> "Penalty":
        """Penalise `scale * w`, with the strength `factor / C` for each column."""
        strength = factor / C
        return cls(strength * l1_ratio * scale, strength * (1 - l1_ratio) * np.square(scale))

    @classmethod
    def none(cls, n_columns: int) -> "Penalty":
        nothing = np.broadcast_to(0.0, n_columns)
        return cls(nothing, nothing)

    @property
    def is_smooth(self) -> bool:
        return not self.l1.any()

    @property
    def is_full_ridge(self) -> bool:
        """Whether this is a ridge on every column, and nothing else."""
        return self.is_smooth and bool(self.l2.all())

    @property
    def is_none(self) -> bool:
        return self.is_smooth and not self.l2.any()

    @property
    def description(self) -> str:
        return "this penalty" if self.is_smooth else "an L1 penalty"

    def divided(self, C: float) -> "Penalty":
        return self if C == 1 else Penalty(self.l1 / C, self.l2 / C)

    def ridge_value(self, coef: Array) -> float:
        return float(np.vdot(coef, self.ridge_gradient(coef))) / 2

    def ridge_gradient(self, coef: Array) -> Array:
        return self.l2[:, np.newaxis] * coef

    def least_over_classes(self, parameters: Array) -> Array:
        """Shift each column's coefficients alike, which a softmax ignores, to the least penalty.

        That shift is a median of the coefficients and of the minima between them.
        """
        n_scores = parameters.shape[1]
        if n_scores == 1:
            return parameters
        columns = np.flatnonzero(parameters[1:].any(axis=1) & (self.l1 > 0))
        coef, l1, l2 = parameters[columns + 1], self.l1[columns], self.l2[columns]
        balance = 2 * np.arange(n_scores + 1) / n_scores - 1
        minima = np.outer(l1 / np.maximum(l2, 1e-100 * l1), balance)
        minima += (coef.mean(axis=1) * (l2 > 0))[:, np.newaxis]
        shifted = parameters.copy()
        shifted[columns + 1] -= np.sort(np.hstack([coef, minima]))[:, [n_scores]]
        return shifted

    def lasso_value(self, coef: Array) -> float:
        return float((self.l1 @ np.abs(coef)).sum())
