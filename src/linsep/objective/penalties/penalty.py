"""A penalty is a quadratic part plus a separable part. Neither touches the intercept."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from linsep.base.arrays import Array
from linsep.objective.penalties.lasso import Lasso
from linsep.objective.penalties.ridge import Ridge
from linsep.objective.penalties.separable import Separable


@dataclass(frozen=True)
class Penalty:
    """Solvers add the ridge to the loss's derivatives. The separable part has the kinks."""

    ridge: Ridge
    separable: Separable

    @classmethod
    def of(cls, l1: Array, l2: Array) -> "Penalty":
        """Return the sum over columns j of `l1[j] * |w_j| + l2[j] / 2 * w_j²`."""
        return cls(Ridge(l2), Lasso(l1))

    @classmethod
    def elastic_net(cls, C: float, l1_ratio: float, factor: Array, scale: Array) -> "Penalty":
        """Penalise `scale * w`, with the strength `factor / C` for each column."""
        strength = factor / C
        return cls.of(strength * l1_ratio * scale, strength * (1 - l1_ratio) * np.square(scale))

    @classmethod
    def none(cls, n_columns: int) -> "Penalty":
        return cls.of(*np.broadcast_to(0.0, (2, n_columns)))

    @cached_property
    def is_smooth(self) -> bool:
        return not (self.separable.is_bounded or self.separable.l1.any())

    @cached_property
    def is_full_ridge(self) -> bool:
        """Whether this is a ridge on every column, and nothing else."""
        return self.is_smooth and bool(self.ridge.diagonal.all())

    @cached_property
    def strength(self) -> float:
        """A measure that is proportional to 1 / C, and 0 if no coefficient is shrunk."""
        return float(self.ridge.diagonal.max(initial=0) + self.separable.l1.max(initial=0))

    @property
    def description(self) -> str:
        if not self.is_smooth:
            return self.separable.description
        return "an L2 penalty" if self.strength else "no penalty"

    def value(self, coef: Array) -> float:
        return self.ridge.value(coef) + (0.0 if self.is_smooth else self.separable.value(coef))

    def divided(self, C: float) -> "Penalty":
        return Penalty(Ridge(self.ridge.diagonal / C), self.separable.divided(C))

    def take(self, columns: Array) -> "Penalty":
        """Return the penalty on these columns, among which -1 is the intercept."""
        return Penalty(self.ridge.take(columns), self.separable.take(columns))

    def least_over_classes(self, parameters: Array) -> Array:
        """Shift each column's coefficients alike, which a softmax ignores, to the least penalty.

        That shift is a median of the coefficients and of the minima between them.
        """
        n_scores = parameters.shape[1]
        columns = np.flatnonzero(parameters[1:].any(axis=1) & (self.separable.l1 > 0))
        coef = parameters[columns + 1]
        l1, l2 = self.separable.l1[columns], self.ridge.diagonal[columns]
        balance = 2 * np.arange(n_scores + 1) / n_scores - 1
        minima = np.outer(l1 / np.maximum(l2, 1e-100 * l1), balance)
        minima += np.where(l2 > 0, coef.mean(axis=1), 0)[:, np.newaxis]
        shifted = parameters.copy()
        shifted[columns + 1] -= np.sort(np.hstack([coef, minima]))[:, [n_scores]]
        return shifted
