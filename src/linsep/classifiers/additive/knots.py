"""Where a curve may bend, and where steps may be cut. Only ranks matter, so units do not."""

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from linsep.base.arrays import Array

# A curve has this many knots for each root of the number of rows, within limits. The prior does
# the smoothing, so more knots only cost time.
_KNOTS_PER_ROOT, _FEWEST_KNOTS, _MOST_KNOTS = 0.6, 32, 96
_SPARE_KNOTS = 1.5  # times as many, if every value then has its own
_BY_VALUE = 0.4
# A tail of this share of the ranks counts as far out beyond this share of the rest's width.
_TAIL, _REACH = 0.05, 0.4
_CANDIDATE_CUTS = 32
MOST_BINS = 8
# A further cut must explain this much of the fitted shape, which is shrunk already: in
# log-likelihood, and as a share.
_LEAST_GAIN, _LEAST_SHARE = 0.3, 0.005


@dataclass(frozen=True)
class Profile:
    """A number's distinct values, rising, with the share of all rows that has each."""

    values: Array
    shares: Array
    missing: float

    @cached_property
    def ranks(self) -> Array:
        """Half by rows and half by distinct values, so that a spike leaves room for the rest."""
        by_rows = (np.cumsum(self.shares) - self.shares / 2) / self.shares.sum()
        return np.asarray(by_rows + (np.arange(len(self.values)) + 0.5) / len(self.values)) / 2

    def winsorised(self, points: Array) -> Array:
        """Scale values to between 0 and 1. Far outliers stop at the ends, and do not set them."""
        low, high = np.interp([_TAIL, 1 - _TAIL], self.ranks, self.values / 4)
        low, high = low - _REACH * (high - low), high + _REACH * (high - low)
        return np.clip((points / 4 - low) / (high - low or 1), 0, 1)

    def knots(self, count: int) -> Array:
        """Mostly by rank, but a long tail gets a few more than its rows would earn it."""
        if len(self.values) <= _SPARE_KNOTS * count:
            return self.values
        spacing = self.ranks + _BY_VALUE * self.winsorised(self.values)
        return self.values[evenly_spaced(spacing, count)]

    def round_cuts(self) -> Array:
        """Near each of some quantiles, the number with the fewest digits."""
        edges = self.values[evenly_spaced(self.ranks, _CANDIDATE_CUTS + 1)]
        return np.array([_roundest(low, high) for low, high in pairwise(edges.tolist())])


def knot_count(n_rows: float) -> int:
    return int(np.clip(_KNOTS_PER_ROOT * math.sqrt(n_rows), _FEWEST_KNOTS, _MOST_KNOTS)) + 1


def evenly_spaced(rising: Array, count: int) -> Array:
    """Return the places of at most so many points, evenly spaced, with the first and the last."""
    if len(rising) <= count:
        return np.arange(len(rising))
    slack = 1e-9 * (rising[-1] - rising[0])  # so that rounding does not decide a tie
    return np.unique(np.searchsorted(rising, np.linspace(rising[0], rising[-1], count) - slack))


def _roundest(low: float, high: float) -> float:
    """Return the number above `low` and up to `high` that is a multiple of the largest unit."""
    if low < 0 <= high:
        return 0.0
    top = math.floor(math.log10(max(abs(low), abs(high))))
    for power in range(top, max(top - 15, -300), -1):
        for digit in (10, 5, 1):
            multiple = math.floor(high / (digit * 10.0**power) + 1e-9) * digit
            if low < (cut := float(f"{multiple}e{power}")) <= high:
                return cut
    return high


def best_cuts(shape: Array, information: Array) -> Array:
    """Return the places of the few cuts that best keep a shape, which has a row for each bin.

    The best split into each number of bins is found by dynamic programming (Fisher, 1958).
    """
    n_bins = len(shape)
    weight = np.r_[0, np.cumsum(information)]
    sums = np.vstack([np.zeros(shape.shape[1]), np.cumsum(shape * information[:, None], axis=0)])
    between = weight - weight[:, np.newaxis]
    # The log-likelihood that one level gains on the bins from the row's up to the column's.
    gain = np.square(sums - sums[:, np.newaxis]).sum(axis=2) / np.maximum(2 * between, 1e-300)
    gain[np.tril_indices(n_bins + 1)] = -np.inf
    price = max(_LEAST_GAIN, _LEAST_SHARE * (np.diagonal(gain, 1).sum() - gain[0, -1]))
    best, splits = gain[0], [[0] for _ in range(n_bins + 1)]
    chosen, most = [0], best[-1]
    for n_cuts in range(1, min(MOST_BINS, n_bins)):
        totals = best[:, np.newaxis] + gain
        best, splits = totals.max(axis=0), [[*splits[i], i] for i in totals.argmax(axis=0)]
        if best[-1] - n_cuts * price > most:
            chosen, most = splits[-1], best[-1] - n_cuts * price
    return np.array(chosen[1:], np.intp) - 1
