"""What a basis needs to know of its argument, exactly and in bounded memory.

One pass finds the range, the moments and a histogram. Where the histogram is too coarse to give
a quantile, a further pass looks only into the bins that hold it. Bins are ranges of a float's
bits, so nothing depends on the order of the rows or on how they are split into batches.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from linsep.model.covariance import qr_triangle

_MOST_BINS = 2**16
_ALL_BUT_SIGN = np.int64(2**63 - 1)


def _sortable(bits: np.ndarray) -> np.ndarray:
    """Turn the bits of floats into integers of the same order, or those back into the bits."""
    return bits ^ ((bits >> 63) & _ALL_BUT_SIGN)


def _keys(values: np.ndarray) -> np.ndarray:
    return _sortable((values + 0.0).view(np.int64))  # adding 0 turns -0 into 0


@dataclass(frozen=True)
class Histogram:
    """The rising keys of the bins that hold rows, and their counts. Those of two batches add.

    A bin holds the floats that differ only in their last `shift` bits.
    """

    bins: np.ndarray
    counts: np.ndarray
    shift: int

    @classmethod
    def of(cls, values: np.ndarray, counts: np.ndarray | None) -> Histogram:
        return cls._pooled(_keys(values), counts, 0)

    @classmethod
    def _pooled(cls, keys: np.ndarray, counts: np.ndarray | None, shift: int) -> Histogram:
        if not len(keys):
            return cls(keys, np.zeros(0), shift)
        if counts is None:
            keys = np.sort(keys)
        else:
            order = np.argsort(keys)
            keys, counts = keys[order], counts[order]
        # Neighbours stay apart as long as the shift is below the highest bit in which they differ.
        differences = (keys[1:] ^ keys[:-1]).view(np.uint64)
        more = 0
        if len(keys) > _MOST_BINS:
            more = int(np.partition(differences, -_MOST_BINS)[-_MOST_BINS]).bit_length()
        starts = np.r_[0, 1 + np.flatnonzero(differences >> np.uint64(more))]
        if counts is None:
            totals = np.diff(starts, append=len(keys)).astype(float)
        else:
            totals = np.add.reduceat(counts, starts)
        return cls(keys[starts] >> more, totals, shift + more)

    def __add__(self, other: Histogram) -> Histogram:
        shift = max(self.shift, other.shift)
        keys = np.concatenate([each.bins >> (shift - each.shift) for each in (self, other)])
        return self._pooled(keys, np.concatenate([self.counts, other.counts]), shift)

    @property
    def values(self) -> np.ndarray:
        """The distinct values, if there is no `shift`."""
        return _sortable(self.bins).view(float)

    @property
    def n_distinct(self) -> float:
        return math.inf if self.shift else len(self.bins)


@dataclass(frozen=True)
class Window:
    """The only bins that a further pass looks into."""

    bins: np.ndarray
    shift: int

    def histogram(self, values: np.ndarray, counts: np.ndarray | None) -> Histogram:
        inside = np.isin(_keys(values) >> self.shift, self.bins)
        return Histogram.of(values[inside], None if counts is None else counts[inside])


class Quantiles:
    """The search for evenly spaced quantiles, as R finds them in repeated rows (its type 7)."""

    def __init__(self, histogram: Histogram, n_quantiles: int, with_ends: bool = False) -> None:
        last = max(histogram.counts.sum() - 1, 0)
        steps = np.arange(n_quantiles + 2) if with_ends else np.arange(1, n_quantiles + 1)
        below, remainders = np.divmod(last * steps, n_quantiles + 1)
        self.fractions = remainders / (n_quantiles + 1)
        self.ranks = np.array([below, below + (remainders > 0)])
        self.histogram = histogram

    @property
    def window(self) -> Window | None:
        """Where to look more closely, or None if the values are known."""
        if not self.histogram.shift or not self.ranks.size:
            return None
        return Window(self.histogram.bins[np.unique(self._places())], self.histogram.shift)

    def narrow(self, closer: Histogram) -> None:
        """Go on with the histogram of the values in the window."""
        places, outside = self._places(), self.histogram.counts.copy()
        outside[places] = 0
        self.ranks, self.histogram = self.ranks - np.cumsum(outside)[places], closer

    @property
    def values(self) -> np.ndarray:
        below, above = self.histogram.values[self._places()]
        return below + self.fractions * (above - below)

    @property
    def values_below(self) -> np.ndarray:
        """For each quantile, the nearest value at or below it that some row has."""
        return self.histogram.values[self._places()[0]]

    def _places(self) -> np.ndarray:
        return np.searchsorted(np.cumsum(self.histogram.counts)[:-1], self.ranks, side="right")


@dataclass(frozen=True)
class PowerMoments:
    """The range and the moments of weighted values. Those of two batches add.

    `triangle` is R of the QR decomposition of the powers of (value - mean) / unit, from the 0th.
    Unlike sums of high powers, it keeps its digits.
    """

    low: float
    high: float
    total: float
    mean: float
    triangle: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray, counts: np.ndarray | None, degree: int) -> PowerMoments:
        if not len(values):
            return cls(math.inf, -math.inf, 0.0, 0.0, np.zeros((0, degree + 1)))
        low, high, mean = values.min(), values.max(), np.average(values, weights=counts)
        total = len(values) if counts is None else counts.sum()
        if not degree:
            return cls(low, high, total, mean, np.sqrt([[total]]))
        powers = np.vander((values - mean) / (high - low or 1), degree + 1, increasing=True)
        if counts is not None:
            powers *= np.sqrt(counts)[:, None]
        return cls(low, high, total, mean, qr_triangle(powers))

    @property
    def unit(self) -> float:
        return self.high - self.low

    @property
    def std(self) -> float:
        return self.unit * float(np.linalg.norm(self.triangle[:, 1])) / math.sqrt(self.total)

    def __add__(self, other: PowerMoments) -> PowerMoments:
        if not self.total or not other.total:
            return self if self.total else other
        low, high = min(self.low, other.low), max(self.high, other.high)
        total = self.total + other.total
        mean = self.mean + (other.mean - self.mean) * (other.total / total)
        stacked = np.vstack([each.triangle_about(mean, high - low or 1) for each in (self, other)])
        return PowerMoments(low, high, total, mean, qr_triangle(stacked))

    def triangle_about(self, origin: float, unit: float) -> np.ndarray:
        """The triangle of the powers of (value - origin) / unit, by the binomial theorem."""
        slope, constant = self.unit / unit, (self.mean - origin) / unit
        change = np.eye(self.triangle.shape[1])
        for power in range(1, len(change)):
            lower = change[:, power - 1]
            change[:, power] = constant * lower + slope * np.roll(lower, 1)
        return self.triangle @ change


@dataclass(frozen=True)
class Distribution:
    histogram: Histogram
    moments: PowerMoments

    @classmethod
    def of(cls, values: np.ndarray, counts: np.ndarray | None, degree: int) -> Distribution:
        return cls(Histogram.of(values, counts), PowerMoments.of(values, counts, degree))

    def __add__(self, other: Distribution) -> Distribution:
        return Distribution(self.histogram + other.histogram, self.moments + other.moments)
