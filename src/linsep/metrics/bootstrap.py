"""The sums behind every metric, in each of many bootstrap samples, from one pass."""

from collections.abc import Callable
from typing import Any, NamedTuple, cast

import numpy as np
import polars as pl
from scipy import sparse

from linsep.base.arrays import Array
from linsep.base.blas import serial_blas
from linsep.base.slices import narrow_slices
from linsep.metrics.cases import Cases, ScoredRows
from linsep.metrics.measures import CALIBRATION_BINS, LOSSES, Measures
from linsep.metrics.resampling import Groups, draw_within

_MOST_GROUPS, _FEWEST_GROUPS = 2000, 100
_MOST_SUMS = 2**22  # over all groups
# Only the differences between samples come from binned scores, so few bins do.
_ALL_BINS, _MOST_BINS, _FEWEST_BINS = 512, 128, 8
CONFIDENCE = -1  # in place of a class's code, for the ranking of right against wrong


class BinnedSamples(NamedTuple):
    """A class's binned scores and weights, as from `Ranking.binned`, and each sample's weights."""

    score: Array
    weight: Array
    samples: Array
    calibration_bins: Array  # the places at which the bins of the calibration error start


class GroupedSums:
    """Each group's sums are a row of a table, and a sample's are a weighted sum of those rows.

    `entries` gives what each of some cases adds to the `width` sums, for a unit of its weight.
    It takes about `n_values` numbers for a case.

    Attributes
    ----------
    df : float
        The degrees of freedom of a variance.
    n_cases, n_units : float
        How many cases there are, less for unequal weights; and how many are independent, at most.
    """

    def __init__(
        self,
        scored: ScoredRows,
        width: int,
        n_values: int,
        entries: Callable[[Any], sparse.coo_array],
        n_samples: int,
        seed: int,
    ) -> None:
        groups = Groups(scored, np.clip(_MOST_SUMS // width, _FEWEST_GROUPS, _MOST_GROUPS), seed)
        n_groups = groups.sizes.sum()
        # Very many strata or classes make more sums than that, which are mostly 0.
        is_dense = n_groups * width <= 2 * _MOST_SUMS
        self._table = (np.zeros if is_dense else sparse.csc_array)((n_groups, width))
        self._fixed = np.zeros(width)
        total, squares, is_present = 0.0, 0.0, np.zeros(n_groups, bool)
        for batch, group, varies in groups:
            total, squares = total + batch.weights.sum(), squares + np.square(varies).sum()
            is_present[group] = True
            for rows in narrow_slices(len(group), n_values):
                cases = batch.take(np.arange(rows.start, rows.stop))
                added = entries(cases)
                case, column = added.coords
                amounts, places = added.data * varies[rows][case], (group[rows][case], column)
                if is_dense:
                    np.add.at(self._table.ravel(), places[0] * width + column, amounts)
                else:
                    self._table += sparse.csc_array((amounts, places), self._table.shape)
                if (fixed := cases.weights - varies[rows]).any():
                    self._fixed += fixed @ added
        rng = np.random.default_rng([seed, 1])
        self._factors = draw_within(groups.sizes, n_samples, rng).T
        if not is_dense:  # a sparse product would copy them each time
            self._factors = np.ascontiguousarray(self._factors)
        self.df = groups.df
        if scored.whole and scored.cluster and not is_present.all():
            self.df = min(self.df, int(is_present.sum()) - 1)
        self.n_cases = total**2 / squares
        self.n_units = min(self.n_cases, self.df + 1)

    def samples(self, first: int, count: int) -> Array:
        """Return some of the sums, each with a column for each sample."""
        columns = slice(first, first + count)
        with serial_blas():
            return self._table[:, columns].T @ self._factors + self._fixed[columns, np.newaxis]


class Bootstrap(GroupedSums):
    """The sums are the losses; each class's hits, actual weight and predicted weight; and for each
    ranked class the weight outside and inside it in each bin of its scores."""

    def __init__(self, measures: Measures, scored: ScoredRows, n_samples: int, seed: int) -> None:
        self._n_classes = len(measures.confusion)
        ranked = range(len(measures.rankings))
        n_bins = np.clip(_ALL_BINS // max(len(ranked), 1), _FEWEST_BINS, _MOST_BINS)
        self._bins: dict[int, tuple[Array, int]] = {}  # their starts, and their first column
        width = len(LOSSES) + 3 * self._n_classes
        self._rankings = dict(enumerate(measures.rankings))
        if self._n_classes == 2:  # the first class's sums are the second's, mirrored
            self._rankings.pop(0, None)
        if measures.confidence:
            self._rankings[CONFIDENCE] = measures.confidence
        for code, ranking in self._rankings.items():
            starts = np.union1d(ranking.balanced_bins(n_bins), ranking.equal_bins(CALIBRATION_BINS))
            self._bins[code] = starts, width
            width += 2 * len(starts)

        self._width = width
        self._last_binned: dict[int, BinnedSamples] = {}  # a table and its curve ask alike
        super().__init__(
            scored, width, len(ranked) + len(LOSSES) + 3, self._entries, n_samples, seed
        )

    @property
    def losses(self) -> Array:
        """The summed `LOSSES`, by loss and sample."""
        return self.samples(0, len(LOSSES))

    @property
    def decisions(self) -> Array:
        """The hits, the actual weight and the predicted weight, each by class and sample."""
        return self.samples(len(LOSSES), 3 * self._n_classes).reshape(3, self._n_classes, -1)

    def binned(self, code: int) -> BinnedSamples:
        if (found := self._last_binned.get(code)) is not None:
            return found
        if code not in self._bins:
            *arrays, coarse = self.binned(1)
            score, weight, samples = (each[..., ::-1, ::-1] for each in arrays)
            return BinnedSamples(
                -score, weight, samples, np.append(0, score.shape[1] - coarse[:0:-1])
            )
        (starts, first), ranking = self._bins[code], self._rankings[code]
        samples = self.samples(first, 2 * len(starts)).T.reshape(-1, 2, len(starts))
        coarse = np.searchsorted(starts, ranking.equal_bins(CALIBRATION_BINS))
        found = BinnedSamples(*ranking.binned(starts), samples, coarse)
        self._last_binned = {code: found}
        return found

    def _entries(self, cases: Cases) -> sparse.coo_array:
        first, n_classes = len(LOSSES), self._n_classes
        label, is_right = np.minimum(cases.label, n_classes - 1), cases.label == cases.predicted
        columns = np.empty((first + 3 + len(self._bins), len(label)), np.intp)
        columns[:first] = np.arange(first)[:, np.newaxis]
        for j, of_class in enumerate([label, label, cases.predicted]):
            columns[first + j] = first + j * n_classes + of_class
        for j, (code, (starts, start)) in enumerate(self._bins.items(), first + 3):
            if code == CONFIDENCE:
                score, is_inside = cases.confidence, is_right
            else:
                score, is_inside = cast(Array, cases.score)[:, code - n_classes], label == code
            # Polars searches ten times as fast as NumPy.
            edges = pl.Series(self._rankings[code].score[starts[1:]])
            place = edges.search_sorted(pl.Series(score), "right").to_numpy()
            columns[j] = start + len(starts) * is_inside + place
        values = np.ones(columns.shape)
        values[:first] = 0
        if cases.losses is not None:
            np.copyto(values[:first], cases.losses, where=np.isfinite(cases.losses))
        values[first] = is_right
        # A label that the model lacks belongs to no class, and so only its prediction counts.
        ranked = (j for j, code in enumerate(self._bins, first + 3) if code != CONFIDENCE)
        values[np.ix_([first + 1, *ranked], cases.label == n_classes)] = 0
        places = np.tile(np.arange(len(label)), len(columns)), columns.ravel()
        return sparse.coo_array((values.ravel(), places), (len(label), self._width))
