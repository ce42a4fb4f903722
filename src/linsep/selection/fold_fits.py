"""A model's fits to one fold's training rows, and their loss on the rows that it holds out."""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np

from linsep.base.arrays import Array, concatenate_each
from linsep.classifiers.glm.problem import GlmProblem
from linsep.classifiers.specs.glm import Glm
from linsep.classifiers.specs.penalty import PenaltySpec
from linsep.designs import Dense
from linsep.model.links import LOGIT
from linsep.model.rules import Rule
from linsep.moments.scaling import column_scaling
from linsep.objective.families import Family, family_of
from linsep.objective.hessian import block_scores
from linsep.selection.path import PathFitter, PathPoint, nearest
from linsep.selection.temperature import best_inverse_temperature, spaced_scores
from linsep.solvers.options import Options
from linsep.solvers.table import DUAL, DUAL_SOFTMAX, choose
from linsep.sources.source import Block, MemorySource, Source, centre_block

# Where nothing is known of the loss, a ridge's search starts from the first of these, and does not
# end for lack of progress below the second.
_FIRST_C, _LEAST_LAST_C = 0.01, 1.0
# At each C, a dual solver runs until an epoch gains this share of the objective, or for so many.
_SEARCH_GAP, _SEARCH_EPOCHS = 0.05, 30
# From so many rows to a column, they undo each other's visits. An epoch then gains little of what
# is left, most of all under a weak penalty, and stopping as early would favour too small a C.
_TALL, _TALL_SEARCH_GAP, _TALL_SEARCH_EPOCHS = 10, 0.001, 100
_SEARCH_NOISE = 0.003  # the share by which its held-out loss is then out, on five sets of texts


class Tunable(Protocol):
    """A spec whose C can be chosen.

    Its rule's log loss judges it, unless it has a method `summed_loss(block, rule)`.
    """

    @property
    def penalty(self) -> PenaltySpec: ...
    @property
    def tol(self) -> float: ...
    @property
    def scores_are_log_odds(self) -> bool: ...
    def at(self, C: float) -> "Tunable": ...
    def fit(self, source: Source, *, start: Any = None) -> Any: ...


class FoldFits:
    """Fits any spec anew for each C, starting from the nearest fit in `points`."""

    noise = 0.0  # the share of a held-out loss that it may be out by

    def __init__(self, spec: Tunable, training: Source, held_out: Source) -> None:
        self.spec, self.training, self.held_out = spec, training, held_out
        self.points: dict[float, Any] = {}

    def fit(self, C: float) -> None:
        start = nearest(self.points, C).rule if self.points else None
        self.points[C] = self.spec.at(C).fit(self.training, start=start)

    def loss(self, C: float) -> float:
        """Return the summed held-out loss of the latest fit."""
        summed_loss = getattr(self.spec, "summed_loss", _log_loss)
        return self.held_out.sum_over(summed_loss, self.points[C].rule)

    def search_range(self, case_weight: float) -> tuple[float, float]:
        """Return a ridge's first C, and one beyond which the penalty holds no column back."""
        return _FIRST_C, _LEAST_LAST_C

    def entry_c(self) -> float:
        """Return where a lasso's search starts: a C that keeps few standardised columns, if any."""
        return float(1 / self.training.totals.by_class.sum())


class FoldPath(FoldFits):
    """A regression is set up once, and its solver may keep its work from one C to the next."""

    def __init__(self, spec: Glm, problem: GlmProblem, held_out: Source) -> None:
        super().__init__(spec, problem.source, held_out)
        self._path = PathFitter(problem, spec.penalty.l1_ratio, spec.tol, spec.max_iter)
        self.points = self._path.points

    def fit(self, C: float) -> None:
        self._path.fit(C)

    def loss(self, C: float) -> float:
        return self.held_out.sum_over(_family_loss, self._path.problem.family, self.points[C])

    def search_range(self, case_weight: float) -> tuple[float, float]:
        problem, l1_ratio = self._path.problem, self._path.l1_ratio
        scaling = column_scaling(problem.source)
        size = scaling.std if problem.fit_intercept else np.hypot(scaling.std, scaling.mean)
        counts = (problem.factor > 0) & (size > 0)
        if not counts.any():
            return 1.0, 0.0
        size, factor = (size / problem.scale)[counts], problem.factor[counts]
        # A column's curvature outweighs its L2 penalty; its gradient's noise, its L1 penalty.
        curvature = scaling.total * size**2 / 4
        last = factor * ((1 - l1_ratio) / curvature + l1_ratio / np.sqrt(curvature * case_weight))
        # At this C the prior gives scores a variance of about 3. Weak penalties are the slow ones
        # to fit, so the start errs low, but a few columns in huge units may not drag it far.
        squares = size**2 / factor
        first = 3 / (len(size) * min(squares.mean(), 100 * np.median(squares)) * case_weight)
        return float(first), float(last.max())

    def entry_c(self) -> float:
        return self._path.entry_c()


class DualFoldPath(FoldPath):
    """Where dual ascent is the quickest solver, it moves from one C to the next in place.

    Its held-out loss settles within a few epochs, long before its objective does. So its fits are
    rough, and none is kept in `points`.
    """

    _solver: Any = None
    _C = _loss = np.nan  # where the solver stands

    def fit(self, C: float) -> None:
        if self._solver is not None:
            self._solver.rescale(C / self._C)
        elif not self.points:
            self._solver = self._dual_solver(C)
        if self._solver is not None:
            self._C, self.noise = C, _SEARCH_NOISE
            gap, n_epochs = _SEARCH_GAP, _SEARCH_EPOCHS
            if self.training.n_rows >= _TALL * self.training.n_columns:
                gap, n_epochs = _TALL_SEARCH_GAP, _TALL_SEARCH_EPOCHS
            self._solver.approach(gap, min(self._path.max_iter, n_epochs))
            self._loss = self._solver.held_out_loss()
            if np.isfinite(self._loss):
                return
            self._solver = None  # the numbers are beyond float32
        super().fit(C)

    def loss(self, C: float) -> float:
        return super().loss(C) if self._solver is None else self._loss

    def _dual_solver(self, C: float) -> Any:
        problem = self._path.problem
        objective = problem.objective(C, self._path.l1_ratio)
        options = Options(_SEARCH_GAP, subsample=problem.subsample)
        if choose(objective, options).name not in (DUAL, DUAL_SOFTMAX):
            return None
        from linsep.solvers.dual.softmax import SoftmaxDual

        rows = centre_block(self.held_out.whole("Evaluating a fold"), problem.centre)
        return SoftmaxDual(objective, problem.seed, rows)


def fold_fits(spec: Tunable, training: Source, held_out: Source, keep_fits: bool) -> FoldFits:
    # A subclass that fits in its own way is more than its family and penalty.
    if not (isinstance(spec, Glm) and type(spec).fit is Glm.fit):
        return FoldFits(spec, training, held_out)
    problem = GlmProblem(training, **spec.problem)
    may_be_rough = not keep_fits and isinstance(held_out, MemorySource)
    kind = DualFoldPath if may_be_rough and problem.family.is_cross_entropy else FoldPath
    return kind(spec, problem, held_out)


def tempered_losses(folds: Sequence[FoldFits], C: float) -> tuple[Array, float]:
    """Scale scores that are not log-odds by one factor. Return each fold's loss, and the factor."""
    parts = [concatenate_each(spaced_scores(f.held_out, [f.points[C].rule])) for f in folds]
    factor = best_inverse_temperature(*concatenate_each(parts))
    losses = [
        -weight @ LOGIT.log_proba(factor * scores)[np.arange(len(label)), label]
        for label, weight, scores in parts
    ]
    return np.array(losses), factor


def _log_loss(block: Block, rule: Rule) -> float:
    rows = np.flatnonzero(block.weights)
    log_proba = rule.log_proba(block.design, block.offset)[rows, block.label[rows]]
    return -float(block.weights[rows] @ log_proba)


def _family_loss(block: Block, family: Family, point: PathPoint) -> float:
    if not family.is_rowwise:
        rule, block = point.rule, block.take(np.flatnonzero(block.weights))
        return float(block.weights @ family_of(rule).row_terms(block, rule.parameters)[1].loss)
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
