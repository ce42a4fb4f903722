"""How a score orders one class against the rest: the table behind AUC, ROC and calibration."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from linsep.base.arrays import Array


@dataclass(frozen=True)
class Ranking:
    """Distinct scores in rising order, with the weight of the class and of the rest at each.

    A ranking of one batch is exact. A sum of batches is too, until it would pass `capacity`
    scores; neighbours are then pooled, which moves the AUC by about 1 / capacity.
    """

    score: Array
    inside: Array
    outside: Array
    capacity: int

    @classmethod
    def of(cls, score: Array, is_inside: Array, weight: Array | None, capacity: int) -> "Ranking":
        if weight is not None:
            inside = weight * is_inside
            return cls(score, inside, weight - inside, capacity)._sorted()
        # Sorting values is several times quicker than sorting their indices.
        own, rest = (np.sort(score.compress(rows)) for rows in (is_inside, ~is_inside))
        inside = np.repeat([1.0, 0.0], [len(own), len(rest)])
        return cls(np.concatenate([own, rest]), inside, 1 - inside, capacity)._sorted("stable")

    def __add__(self, other: "Ranking") -> "Ranking":
        if not len(self.score) or not len(other.score):
            return self if len(self.score) else other
        both = Ranking(
            np.concatenate([self.score, other.score]),
            np.concatenate([self.inside, other.inside]),
            np.concatenate([self.outside, other.outside]),
            self.capacity,
        )._sorted("stable")
        return both if len(both.score) <= self.capacity else both._thinned()

    def mirrored(self) -> "Ranking":
        """Return the ranking of the rest against the class."""
        return Ranking(-self.score[::-1], self.outside[::-1], self.inside[::-1], self.capacity)

    @cached_property
    def above(self) -> tuple[Array, Array]:
        """The weight inside and outside at or above each score, from the highest down."""
        return np.cumsum(self.inside[::-1]), np.cumsum(self.outside[::-1])

    def auc(self) -> float | None:
        """Return the chance that a row of the class outscores another row; a tie counts half."""
        hits, false_alarms = self.above
        pairs = hits[-1] * false_alarms[-1]
        wins = np.einsum("i,i", hits, self.outside[::-1]) - self.inside @ self.outside / 2
        return float(wins / pairs) if pairs else None

    def average_precision(self) -> float | None:
        hits, false_alarms = self.above
        precision = hits / (hits + false_alarms)
        return (
            float(np.einsum("i,i", self.inside[::-1], precision) / hits[-1]) if hits[-1] else None
        )

    def equal_bins(self, n_bins: int) -> Array:
        """Return where each of at most `n_bins` runs of about equal weight starts."""
        weight = self.inside + self.outside
        middle = np.cumsum(weight) - weight / 2
        middle *= n_bins / weight.sum()
        starts = np.unique(np.searchsorted(middle, np.arange(n_bins)))
        return starts[starts < len(middle)]

    def _sorted(self, kind: Literal["stable"] | None = None) -> "Ranking":
        """A stable sort merges two sorted runs in linear time."""
        order = np.argsort(self.score, kind=kind)
        score = self.score[order]
        ranking = Ranking(score, self.inside[order], self.outside[order], self.capacity)
        if (is_new := score[1:] != score[:-1]).all():
            return ranking
        starts = np.flatnonzero(np.append(True, is_new))
        return ranking._pooled(starts, score[starts])

    def _thinned(self) -> "Ranking":
        starts = self.equal_bins(self.capacity // 2)
        middles = (starts + np.append(starts[1:], len(self.score))) // 2
        return self._pooled(starts, self.score[middles])

    def _pooled(self, starts: Array, score: Array) -> "Ranking":
        inside, outside = (np.add.reduceat(side, starts) for side in (self.inside, self.outside))
        return replace(self, score=score, inside=inside, outside=outside)
