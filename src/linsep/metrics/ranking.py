"""How a score orders one class against the rest: the table behind AUC, ROC and calibration."""

from dataclasses import dataclass
from typing import Literal

import numpy as np


@dataclass(frozen=True)
class Ranking:
    """Distinct scores in rising order, with the weight of the class and of the rest at each.

    A ranking of one batch is exact. A sum of batches is too, until it would pass `capacity`
    scores; neighbours are then pooled, which moves the AUC by about 1 / capacity.
    """

    score: np.ndarray
    inside: np.ndarray
    outside: np.ndarray
    capacity: int

    @classmethod
    def of(
        cls, score: np.ndarray, is_inside: np.ndarray, weight: np.ndarray, capacity: int
    ) -> "Ranking":
        inside = weight * is_inside
        return cls(score, inside, weight - inside, capacity)._sorted()

    def __add__(self, other: "Ranking") -> "Ranking":
        if not len(self.score) or not len(other.score):
            return self if len(self.score) else other
        both = Ranking(
            np.concatenate([self.score, other.score]),
            np.concatenate([self.inside, other.inside]),
            np.concatenate([self.outside, other.outside]),
            self.capacity,
        )._sorted("stable")  # which merges two sorted runs in linear time
        return both if len(both.score) <= self.capacity else both._thinned()

    def auc(self) -> float | None:
        """Return the chance that a row of the class outscores another row; a tie counts half."""
        pairs = self.inside.sum() * self.outside.sum()
        beaten = np.cumsum(self.outside) - self.outside / 2
        return float(self.inside @ beaten / pairs) if pairs else None

    def above(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return falling thresholds, with the weight inside and outside at or above each."""
        return self.score[::-1], np.cumsum(self.inside[::-1]), np.cumsum(self.outside[::-1])

    def average_precision(self) -> float | None:
        if not self.inside.any():
            return None
        _, hits, false_alarms = self.above()
        return float(self.inside[::-1] @ (hits / (hits + false_alarms)) / hits[-1])

    def equal_bins(self, n_bins: int) -> np.ndarray:
        """Return where each of at most `n_bins` runs of about equal weight starts."""
        weight = self.inside + self.outside
        middle = np.cumsum(weight) - weight / 2
        return _run_starts(np.floor(middle * (n_bins / weight.sum())))

    def _sorted(self, kind: Literal["stable"] | None = None) -> "Ranking":
        order = np.argsort(self.score, kind=kind)
        score = self.score[order]
        ranking = Ranking(score, self.inside[order], self.outside[order], self.capacity)
        starts = _run_starts(score)
        return ranking if len(starts) == len(score) else ranking._pooled(starts, score[starts])

    def _thinned(self) -> "Ranking":
        starts = self.equal_bins(self.capacity // 2)
        middles = (starts + np.append(starts[1:], len(self.score))) // 2
        return self._pooled(starts, self.score[middles])

    def _pooled(self, starts: np.ndarray, score: np.ndarray) -> "Ranking":
        inside, outside = (np.add.reduceat(side, starts) for side in (self.inside, self.outside))
        return Ranking(score, inside, outside, self.capacity)


def _run_starts(values: np.ndarray) -> np.ndarray:
    is_new = np.ones(len(values), dtype=bool)
    is_new[1:] = values[1:] != values[:-1]
    return np.flatnonzero(is_new)
