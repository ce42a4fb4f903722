"""How a score orders one class against the rest: the table behind AUC, ROC and calibration."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from linsep.base.arrays import Array, ratio

_LARGEST_SCORE = 1e6  # log odds may be infinite, which no mean survives


@dataclass(frozen=True)
class Ranking:
    """Distinct scores in rising order, with the weight of the class and of the rest at each.

    A ranking of one batch is exact. A sum of batches is too, until it would pass `capacity`
    scores; neighbours are then pooled, which moves the AUC by about 1 / capacity.

    The weights may have a row for each bootstrap sample, and each metric then has a value for
    each. A metric that is not defined is NaN.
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
        return np.cumsum(self.inside[..., ::-1], -1), np.cumsum(self.outside[..., ::-1], -1)

    def auc(self) -> Array:
        """Return the chance that a row of the class outscores another row; a tie counts half."""
        hits, false_alarms = self.above
        wins = _dot(hits, self.outside[..., ::-1]) - _dot(self.inside, self.outside) / 2
        return quotient(wins, hits[..., -1] * false_alarms[..., -1])

    def auc_variance(self) -> float:
        """Return DeLong's estimate, for weights that count independent rows."""
        hits, false_alarms = self.above
        n_inside, n_outside, auc = hits[-1], false_alarms[-1], self.auc()
        if min(n_inside, n_outside) <= 1:
            return np.nan
        inside, outside = self.inside[::-1], self.outside[::-1]
        beats = 1 - (false_alarms - outside / 2) / n_outside
        is_beaten_by = (hits - inside / 2) / n_inside
        of_inside = inside @ np.square(beats - auc) / (n_inside * (n_inside - 1))
        return of_inside + outside @ np.square(is_beaten_by - auc) / (n_outside * (n_outside - 1))

    def average_precision(self) -> Array:
        hits, false_alarms = self.above
        precision = hits + false_alarms
        np.divide(hits, precision, out=precision, where=precision > 0)
        return quotient(_dot(self.inside[..., ::-1], precision), hits[..., -1])

    def ks(self) -> Array:
        """Return the largest distance between the distributions of the two sides' scores."""
        hits, false_alarms = self.above
        distance = hits * quotient(false_alarms[..., -1:], hits[..., -1:])
        distance -= false_alarms
        return quotient(np.maximum(distance.max(-1), -distance.min(-1)), false_alarms[..., -1])

    def balanced_bins(self, n_bins: int) -> Array:
        """Return where runs start that cut each side, however rare, into `n_bins` equal parts."""
        if (n_scores := len(self.score)) <= 2 * n_bins:
            return np.arange(n_scores)
        shares = np.arange(1, n_bins) / n_bins
        ends = [np.searchsorted(side, shares * side[-1]) for side in self.above]
        is_start = np.zeros(n_scores, bool)
        is_start[0] = is_start[n_scores - 1 - np.concatenate(ends)] = True
        return np.flatnonzero(is_start)

    def binned(self, starts: Array) -> tuple[Array, Array]:
        """Return the mean score and the weight of each run: a row outside, and a row inside."""
        score = self.score
        if max(-score[0], score[-1]) > _LARGEST_SCORE:
            score = score.clip(-_LARGEST_SCORE, _LARGEST_SCORE)
        sides = self.outside, self.inside
        weight = np.array([np.add.reduceat(side, starts) for side in sides])
        sums = np.array([np.add.reduceat(side * score, starts) for side in sides])
        return np.where(weight > 0, ratio(sums, weight), score[starts]), weight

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


def quotient(top: Array, bottom: Array) -> Array:
    """Divide, with NaN where there is nothing to divide by."""
    return top / np.where(bottom > 0, bottom, np.nan)


def _dot(left: Array, right: Array) -> Array:
    return np.einsum("...i,...i", left, right)
