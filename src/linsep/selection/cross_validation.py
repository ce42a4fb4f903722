"""The held-out loss of a penalised linear model, at any C."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from linsep.base.arrays import Array
from linsep.base.errors import InputError
from linsep.base.notices import listed
from linsep.base.progress import report_progress
from linsep.classifiers.glm.problem import GlmProblem
from linsep.classifiers.specs.glm import Glm
from linsep.designs import Dense
from linsep.moments.scaling import Scaling, column_scaling
from linsep.moments.weights import count_cases
from linsep.objective.families import Family
from linsep.objective.hessian import block_scores
from linsep.selection.cross_fit import Split, cross_fit, quietly
from linsep.selection.path import PathFitter, PathPoint
from linsep.selection.search import Search
from linsep.sources.sampling import PREVIEW_ROWS, preview
from linsep.sources.source import Block, MemorySource, Source

Result = TypeVar("Result")

# A held-out row this many times farther from the training rows' mean than they are has a stray
# value. Its loss has no bound, and would choose the empty model by itself, so it is not scored.
_STRAY_DISTANCE, _MOST_STRAY_SHARE = 30, 0.25


class CrossValidation:
    """Keeps a path going for each split. Use it inside `serial_blas()`.

    Each learns its scaling from its own training rows. Without `keep_fits`, only those worth
    starting from stay.
    """

    def __init__(
        self, source: Source, splits: Sequence[Split[Source]], spec: Glm, keep_fits: bool
    ) -> None:
        self.l1_ratio, self._keep_fits = spec.penalty.l1_ratio, keep_fits
        self.losses: dict[float, Array] = {}
        self._n_threads = _threads_for_folds(source)

        def prepare(training: Source, held_out: Source) -> tuple[PathFitter, Source]:
            _refuse_absent_classes(training)
            problem = GlmProblem(training, **spec.problem)
            fitter = PathFitter(problem, self.l1_ratio, spec.tol, spec.max_iter)
            return fitter, _without_strays(held_out, training)

        prepared = cross_fit(splits, prepare, n_threads=self._n_threads)
        self.fitters, self._held_out = zip(*prepared, strict=True)
        count = count_cases(source)
        self._case_weight = float(count.totals.sum() / count.cases.sum())
        self._totals = np.array([rows.totals.by_class.sum() for rows in self._held_out])
        if not self._totals.all():
            raise InputError("A fold holds out no row of any weight. Use fewer folds.")
        self.n_held_out = float(self._totals.sum() / self._case_weight)

    def measure(self, C: float) -> Array:
        """Return each fold's mean held-out log loss."""

        def loss(k: int) -> float:
            fitter = self.fitters[k]
            return self._held_out[k].sum_over(_summed_loss, fitter.problem.family, fitter.fit(C))

        self.losses[C] = self._for_each(loss, range(len(self.fitters))) / self._totals
        report_progress(
            f"choosing C: {C:.3g} has a held-out log loss of {self.losses[C].mean():.4f}"
        )
        if not self._keep_fits:
            best = min(self.fitters[0].points, key=lambda known: self.losses[known].mean())
            for fitter in self.fitters:
                fitter.points = {known: fitter.points[known] for known in (best, C)}
        return self.losses[C]

    def search(self, one_se: bool) -> None:
        """Measure as many values of C as it takes to find the best."""
        first, last = self._range()
        Search(self.measure, self.n_held_out, self.l1_ratio > 0).run(first, last, one_se)

    def _range(self) -> tuple[float, float]:
        """Return a C to start from, and one beyond which the penalty holds no column back."""
        problem = self.fitters[0].problem
        scaling = column_scaling(problem.source)
        size = scaling.std if problem.fit_intercept else np.hypot(scaling.std, scaling.mean)
        counts = (problem.factor > 0) & (size > 0)
        if not counts.any():
            return 1.0, 0.0
        size, factor = (size / problem.scale)[counts], problem.factor[counts]
        # A column's curvature outweighs its L2 penalty; its gradient's noise, its L1 penalty.
        curvature = scaling.total * size**2 / 4
        last = factor * (
            (1 - self.l1_ratio) / curvature + self.l1_ratio / np.sqrt(curvature * self._case_weight)
        )
        if self.l1_ratio:
            return min(self._for_each(PathFitter.entry_c, self.fitters)), float(last.max())
        # At this C the prior gives scores a variance of about 3. Weak penalties are the slow ones
        # to fit, so the start errs low, but a few columns in huge units may not drag it far.
        squares = size**2 / factor
        first = 3 / (len(size) * min(squares.mean(), 100 * np.median(squares)) * self._case_weight)
        return float(first), float(last.max())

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
    if not held_out.sum_over(_count_strays, column_scaling(preview(training, PREVIEW_ROWS))):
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


def _summed_loss(block: Block, family: Family, point: PathPoint) -> float:
    design, coef = block.design, point.coef
    if isinstance(design, Dense) and 16 * coef.shape[1] < point.n_columns:
        assert not isinstance(point.columns, slice)
        design = design.take_columns(point.columns)
    else:
        coef = point.rule.coef
    narrowed = Block(design, block.label, offset=block.offset)
    rows = np.flatnonzero(block.weights)
    scores = block_scores(narrowed, np.vstack([point.intercept, coef.T]))[rows]
    loss = family.terms(scores, block.label[rows]).loss
    return float(block.weights[rows] @ loss)
