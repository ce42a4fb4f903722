"""Which values of C to try, given the held-out losses so far.

Values lie on a lattice, so that rounding in the data does not move them. Losses are compared as
held-out log likelihoods, in which a difference means the same for any number of rows.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from linsep.base.arrays import Array

_DECADE = 32  # lattice points to a factor of ten
_MOST_STEPS = 60
LEVEL = 0.2  # a change in the held-out log likelihood that is not worth pursuing
_CLEARLY_WORSE = 5.0  # the held-out labels are e^5, about 150, times less likely


@dataclass
class Search:
    """Walks from a first C until the loss has turned or levelled off, then looks around the best.

    Attributes
    ----------
    measure : callable
        Takes C and returns each fold's mean held-out log loss.
    n_held_out : float
        How many cases the folds score in all.
    is_sparse : bool
        With an L1 penalty the loss bends more sharply, so steps are shorter.
    noise : callable
        Returns the share of a loss that it may be out by: 0, unless the fits have been rough.
    """

    measure: Callable[[float], Array]
    n_held_out: float
    is_sparse: bool
    noise: Callable[[], float] = float
    _losses: dict[int, Array] = field(default_factory=dict)

    def run(self, first: float, last: float, one_se: bool) -> None:
        """Search from `first`. Below `last` some column is still held back, and may yet help."""
        stride = _DECADE // (4 if self.is_sparse else 2)
        low = high = int(np.floor(np.log10(first) * _DECADE / stride + 1e-6)) * stride
        self._visit(low)
        gain = -np.inf
        for step in range(_MOST_STEPS):
            high += stride
            self._visit(high)
            earlier, gain = gain, self._total(high - stride) - self._total(high)
            # Small gains are pursued while they grow, as they do on leaving a plateau.
            if self.noise() and gain < min(earlier, max(LEVEL, self._indifference)):
                break
            if step == 0 and gain < 0 and not self.noise():
                # A better loss below may spare the weak penalties, which are the slow ones to fit.
                low = self._descend(low, stride, one_se)
            if self._excess(high) > _CLEARLY_WORSE or self._has_ended(high, last):
                break
        self._descend(low, stride, one_se)
        if self.noise():  # which would hide what a step between two others gains
            return
        for _ in range(2 if self.is_sparse else 1):
            self._refine(stride // (8 if self.is_sparse else 4))

    def _descend(self, low: int, stride: int, one_se: bool) -> int:
        """Strengthen the penalty until the loss has turned or levelled off. Return the end."""
        # An L1 search starts from the empty model, so there is nothing below it.
        for _ in range(0 if self.is_sparse else _MOST_STEPS):
            slack = self.n_held_out * standard_error(self._losses[self._best()]) if one_se else 0
            if self._excess(low) > slack + self._indifference or self._is_level(low, 1):
                break
            low -= stride
            self._visit(low)
        return low

    def _has_ended(self, high: int, last: float) -> bool:
        """Whether the loss is level past `last`, or has not fallen in a factor of ten past it."""
        if _c(high) > last and self._is_level(high, -1):
            return True
        start = high - _DECADE
        decade = [point for point in self._losses if point >= start]
        return _c(start) > last and min(decade, key=self._total) == start

    @property
    def _indifference(self) -> float:
        return indifference(self._total(self._best()), self.noise())

    def _visit(self, point: int) -> None:
        self._losses[point] = self.measure(_c(point))

    def _total(self, point: int) -> float:
        return float(self._losses[point].mean()) * self.n_held_out

    def _best(self) -> int:
        return min(sorted(self._losses), key=self._total)

    def _excess(self, point: int) -> float:
        return self._total(point) - self._total(self._best())

    def _is_level(self, edge: int, inwards: int) -> bool:
        """Whether the loss has hardly changed over the last factor of ten."""
        if edge + inwards * _DECADE not in self._losses:
            return False
        totals = [self._total(point) for point in self._losses if abs(point - edge) <= _DECADE]
        return max(totals) - min(totals) < max(LEVEL, self._indifference)

    def _refine(self, step: int) -> None:
        """Try the minimum of the parabola through the best point and its neighbours."""
        points = sorted(self._losses)
        lowest, gain = parabola_minimum(points, [self._excess(point) for point in points])
        best = self._best()
        if gain > self._indifference:
            vertex = best + step * round((lowest - best) / step)
            if vertex not in self._losses:
                self._visit(vertex)


def parabola_minimum(places: Sequence[float], losses: Sequence[float]) -> tuple[float, float]:
    """Fit the least loss and its neighbours. Return where that is lowest, and by how much."""
    best = int(np.argmin(losses))
    if 0 < best < len(places) - 1:
        near = slice(best - 1, best + 2)
        curvature, slope, _ = np.polyfit(np.subtract(places[near], places[best]), losses[near], 2)
        if curvature > 0:
            return places[best] - slope / (2 * curvature), slope**2 / (4 * curvature)
    return places[best], 0.0


def widen(scores: dict[float, float], score: Callable[[float], float], least_gain: float) -> None:
    """Add values of C beyond a grid's edge, for as long as the highest score lies there.

    Small gains are pursued only while they grow, as they do on leaving a plateau.
    """
    for _ in range(_MOST_STEPS if len(scores) > 1 else 0):
        Cs = sorted(scores, reverse=scores[min(scores)] < scores[max(scores)])
        edge, inner = Cs[:2]
        gains = -np.diff([scores[C] for C in Cs[:3]])
        is_worthwhile = gains[0] > min(least_gain, max(gains[-1], 1e-12))
        if scores[edge] < max(scores.values()) or not is_worthwhile:
            return
        beyond = edge * float(np.clip(edge / inner, 0.1, 10))
        scores[beyond] = score(beyond)


def indifference(total_loss: float, noise: float = 0.0) -> float:
    """Return a difference in log likelihood that is too small to matter, or to measure."""
    return max(0.01, max(1e-5, noise) * total_loss)


def standard_error(losses: Array) -> float:
    """Return the standard error of the folds' mean."""
    return float(losses.std(ddof=1) / np.sqrt(len(losses))) if len(losses) > 1 else 0.0


def strongest_good_enough(losses: Array, one_se: bool, slack: float = 0.0) -> int:
    """Return the first column whose mean over folds is within reach of the lowest.

    Columns go from the strongest penalty to the weakest. With `one_se`, the reach includes the
    lowest mean's standard error (Hastie, Tibshirani and Friedman, section 7.10).
    """
    means = losses.mean(axis=0)
    reach = slack + (standard_error(losses[:, means.argmin()]) if one_se else 0.0)
    return int(np.argmax(means <= means.min() + reach))


def _c(point: int) -> float:
    return 10.0 ** (point / _DECADE)
