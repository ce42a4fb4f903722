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
from linsep.sources.source import Block, Source

# Where nothing is known of the loss, a ridge's search starts from the first of these, and does not
# end for lack of progress below the second.
_FIRST_C, _LEAST_LAST_C = 0.01, 1.0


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

    def __init__(self, spec: Tunable, training: Source, held_out: Source) -> None:
        self.spec, self.training, self.held_out = spec, training, held_out
        self.points: dict[float, Any] = {}

    def fit(self, C: float) -> None:
        start = nearest(self.points, C).rule if self.points else None
        self.points[C] = self.spec.at(C).fit(self.training, start=start)

    def loss(self, C: float) -> float:
        """Return the summed held-out loss of a fit in `points`."""
        summed_loss = getattr(self.spec, "summed_loss", _log_loss)
        return self.held_out.sum_over(summed_loss, self.points[C].rule)

    def search_range(self, case_weight: float) -> tuple[float, float]:
        """Return a C to start from, and one beyond which the penalty holds no column back."""
        if self.spec.penalty.l1_ratio:  # which here leaves few standardised columns, if any
            return 1 / self.training.totals.by_class.sum(), _LEAST_LAST_C
        return _FIRST_C, _LEAST_LAST_C


class FoldPath(FoldFits):
    """A regression is set up once, and its solver may keep its work from one C to the next."""

    def __init__(self, spec: Glm, training: Source, held_out: Source) -> None:
        super().__init__(spec, training, held_out)
        problem = GlmProblem(training, **spec.problem)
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
        if l1_ratio:
            return self._path.entry_c(), float(last.max())
        # At this C the prior gives scores a variance of about 3. Weak penalties are the slow ones
        # to fit, so the start errs low, but a few columns in huge units may not drag it far.
        squares = size**2 / factor
        first = 3 / (len(size) * min(squares.mean(), 100 * np.median(squares)) * case_weight)
        return float(first), float(last.max())


def fold_fits(spec: Tunable, training: Source, held_out: Source) -> FoldFits:
    # A subclass that fits in its own way is more than its family and penalty.
    if isinstance(spec, Glm) and type(spec).fit is Glm.fit:
        return FoldPath(spec, training, held_out)
    return FoldFits(spec, training, held_out)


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
