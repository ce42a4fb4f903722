"""The sums behind every metric, in each of many bootstrap samples, from one pass."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from linsep.base.arrays import Array
from linsep.base.slices import narrow_slices
from linsep.metrics.cases import Cases, ScoredRows
from linsep.metrics.measures import CALIBRATION_BINS, LOSSES, Measures
from linsep.metrics.resampling import Groups, draw_within

_MOST_GROUPS, _FEWEST_GROUPS = 2000, 100
_WORTH_DENSE = 0.05  # the share of a table's entries from which a dense product is quicker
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
        entries: Callable[[Any], sparse.csr_array],
        n_samples: int,
        seed: int,
    ) -> None:
        groups = Groups(scored, np.clip(_MOST_SUMS // width, _FEWEST_GROUPS, _MOST_GROUPS), seed)
        n_groups = groups.sizes.sum()
        table, self._fixed = sparse.csr_array((n_groups, width)), np.zeros(width)
        total, squares, is_present = 0.0, 0.0, np.zeros(n_groups, bool)
        for batch, group, varies in groups:
            total, squares = total + batch.weights.sum(), squares + varies @ varies
            is_present[group] = True
            for some in narrow_slices(len(group), n_values):
                rows = np.arange(some.start, some.stop)
                cases = batch.take(rows)
                members = varies[rows], (group[rows], rows - some.start)
                added = entries(cases)
                table += sparse.csr_array(members, (n_groups, len(rows))) @ added
                self._fixed += (cases.weights - varies[rows]) @ added
        self._table = table.tocsc()
        rng = np.random.default_rng([seed, 1])
        self._factors = np.ascontiguousarray(draw_within(groups.sizes, n_samples, rng).T)
        self.df = groups.df
        if scored.whole and scored.cluster and not is_present.all():
            self.df = min(self.df, int(is_present.sum()) - 1)
        self.n_cases = total**2 / squares
        self.n_units = min(self.n_cases, self.df + 1)

    def samples(self, first: int, count: int) -> Array:
        """Return some of the sums, each with a column for each sample."""
        columns = slice(first, first + count)
        table = self._table[:, columns].T
        if table.nnz > _WORTH_DENSE * count * len(self._factors):
            table = table.toarray()
        return table @ self._factors + self._fixed[columns, np.newaxis]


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
        super().__init__(scored, width, len(ranked) + 1, self._entries, n_samples, seed)

    @property
    def losses(self) -> Array:
        """The summed `LOSSES`, by loss and sample."""
        return self.samples(0, len(LOSSES))

    @property
    def decisions(self) -> Array:
        """The hits, the actual weight and the predicted weight, each by class and sample."""
        return self.samples(len(LOSSES), 3 * self._n_classes).reshape(3, self._n_classes, -1)

    def binned(self, code: int) -> BinnedSamples:
        if code not in self._bins:
            *arrays, coarse = self.binned(1)
            score, weight, samples = (each[..., ::-1, ::-1] for each in arrays)
            return BinnedSamples(
                -score, weight, samples, np.append(0, score.shape[1] - coarse[:0:-1])
            )
        (starts, first), ranking = self._bins[code], self._rankings[code]
        samples = self.samples(first, 2 * len(starts)).T.reshape(-1, 2, len(starts))
        coarse = np.searchsorted(starts, ranking.equal_bins(CALIBRATION_BINS))
        return BinnedSamples(*ranking.binned(starts), samples, coarse)

    def _entries(self, cases: Cases) -> sparse.csr_array:
        first, n_classes = len(LOSSES), self._n_classes
        label, is_right = np.minimum(cases.label, n_classes - 1), cases.label == cases.predicted
        columns = [
            *np.indices((first, len(label)))[0],
            first + label,
            first + n_classes + label,
            first + 2 * n_classes + cases.predicted,
        ]
        scores = cases.class_scores if self._bins else np.empty(0)
        for code, (starts, start) in self._bins.items():
            score = cases.confidence if code == CONFIDENCE else scores[:, code]
            is_inside = is_right if code == CONFIDENCE else label == code
            edges = self._rankings[code].score[starts[1:]]
            place = np.searchsorted(edges, score, side="right")
            columns.append(start + np.where(is_inside, len(starts), 0) + place)
        values = np.ones((len(columns), len(label)))
        values[:first] = 0 if cases.losses is None else np.nan_to_num(cases.losses, posinf=0)
        values[first] = is_right
        # A label that the model lacks belongs to no class, and so only its prediction counts.
        of_classes = [
            first + 1,
            *(j for j, k in enumerate(self._bins, first + 3) if k != CONFIDENCE),
        ]
        values[of_classes] *= cases.label < n_classes
        starts = np.arange(len(label) + 1) * len(columns)
        content = values.T.ravel(), np.array(columns).T.ravel(), starts
        return sparse.csr_array(content, (len(label), self._width))
