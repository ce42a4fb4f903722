"""The held-out loss of a penalised linear model, at any C."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from linsep.base.arrays import Array
from linsep.base.errors import InputError
from linsep.base.notices import listed
from linsep.base.progress import report_progress
from linsep.moments.scaling import Scaling, column_scaling
from linsep.moments.weights import count_cases
from linsep.selection.cross_fit import Split, cross_fit, quietly
from linsep.selection.fold_fits import FoldFits, Tunable, fold_fits, tempered_losses
from linsep.selection.search import Search
from linsep.sources.sampling import PREVIEW_ROWS, preview
from linsep.sources.source import Block, MemorySource, Source

Result = TypeVar("Result")

# A held-out row this many times farther from the training rows' mean than they are has a stray
# value. Its loss has no bound, and would choose the empty model by itself, so it is not scored.
_STRAY_DISTANCE, _MOST_STRAY_SHARE = 30, 0.25
_PREVIEW_VALUES, _LEAST_PREVIEW_ROWS = 2_000_000, 128


class CrossValidation:
    """Keeps fits going for each split. Use it inside `serial_blas()`.

    Each learns its scaling from its own training rows. Without `keep_fits`, only those worth
    starting from stay.
    """

    def __init__(
        self,
        source: Source,
        splits: Sequence[Split[Source]],
        spec: Tunable,
        keep_fits: bool,
        may_stray: bool,
    ) -> None:
        self._spec, self._keep_fits = spec, keep_fits
        self.losses: dict[float, Array] = {}
        self.inverse_temperatures: dict[float, float] = {}  # if the scores are not log-odds
        self._n_threads = _threads_for_folds(source)

        def prepare(training: Source, held_out: Source) -> FoldFits:
            _refuse_absent_classes(training)
            scored = _without_strays(held_out, training) if may_stray else held_out
            return fold_fits(spec, training, scored, keep_fits)

        self.fitters = cross_fit(splits, prepare, n_threads=self._n_threads)
        count = count_cases(source)
        self._case_weight = float(count.totals.sum() / count.cases.sum())
        self._totals = np.array([fold.held_out.totals.by_class.sum() for fold in self.fitters])
        if not self._totals.all():
            raise InputError("A fold holds out no row of any weight. Use fewer folds.")
        self.n_held_out = float(self._totals.sum() / self._case_weight)

    def measure(self, C: float) -> Array:
        """Return each fold's mean held-out log loss."""

        self._for_each(lambda fold: fold.fit(C), self.fitters)
        if self._spec.scores_are_log_odds:
            summed = np.array(self._for_each(lambda fold: fold.loss(C), self.fitters))
        else:
            summed, self.inverse_temperatures[C] = tempered_losses(self.fitters, C)
        self.losses[C] = summed / self._totals
        report_progress(
            f"choosing C: {C:.3g} has a held-out log loss of {self.losses[C].mean():.4f}"
        )
        if not self._keep_fits:
            best = min(self.losses, key=lambda known: self.losses[known].mean())
            for fitter in self.fitters:
                for known in fitter.points.keys() - {best, C}:
                    del fitter.points[known]
        return self.losses[C]

    def search(self, one_se: bool) -> None:
        """Measure as many values of C as it takes to find the best."""
        is_sparse = self._spec.penalty.l1_ratio > 0
        first, last = self.fitters[0].search_range(self._case_weight)
        if is_sparse:  # each fold has its own C at which the first column enters
            first = min(self._for_each(lambda fold: fold.entry_c(), self.fitters))
        search = Search(self.measure, self.n_held_out, is_sparse, lambda: self.fitters[0].noise)
        search.run(first, last, one_se)

    def _for_each(self, function: Callable[[Any], Result], items: Sequence[Any]) -> list[Result]:
        return quietly(function, items, self._n_threads)


def _threads_for_folds(source: Source) -> int:
    """Folds share out the threads, unless the data is so small or so tall that blocks do better."""
    if not isinstance(source, MemorySource) or source.totals.n_values < 300_000:
        return 1
    is_tall = source.totals.n_values > max(10_000_000, 4 * source.n_columns**2)
    return 1 if is_tall else source.n_threads


def _refuse_absent_classes(training: Source) -> None:
    if absent := np.asarray(training.classes)[training.totals.by_class == 0].tolist():
        raise InputError(
            f"A fold has no training row of the class {listed(absent)}. Use stratified folds, "
            "or leave that class out."
        )


def _without_strays(held_out: Source, training: Source) -> Source:
    # Most data has none, which a few training rows show as well as all do.
    n_rows = _PREVIEW_VALUES * training.n_rows // max(training.totals.n_values, 1)
    some = preview(training, min(max(n_rows, _LEAST_PREVIEW_ROWS), PREVIEW_ROWS))
    if not held_out.sum_over(_count_strays, column_scaling(some)):
        return held_out
    return held_out.map(_unweight_strays, column_scaling(training))


def _is_stray(block: Block, training: Scaling) -> Array:
    """The sum of a row's z-scores, with signs that alternate, shows a stray in any storage."""
    std = training.std
    direction = np.resize([1.0, -1.0], len(std)) / np.where(std > 0, std, np.inf)
    distance = np.abs(block.design.matvec(direction) - training.mean @ direction)
    return distance > _STRAY_DISTANCE * np.sqrt(len(std))


def _count_strays(block: Block, training: Scaling) -> int:
    return int(_is_stray(block, training).sum())


def _unweight_strays(block: Block, training: Scaling) -> Block:
    is_stray = _is_stray(block, training)
    # Where many rows lie so far out, as later times may, they are the data that is to come.
    if block.weights @ is_stray > _MOST_STRAY_SHARE * block.weights.sum():
        return block
    return replace(block, weight=block.weights * ~is_stray)
