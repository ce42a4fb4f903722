"""Proportional odds (McCullagh, 1980): P(class ≤ k) = σ(θ_k - wᵀx), for rising thresholds θ.

The score is wᵀx - θ_0, the log odds of being above the first class, and the extra parameters are
the `spacings` between thresholds. As σ(a) - σ(b) = σ(a) σ(-b) (1 - exp(b - a)), a row's loss is a
logistic one at each of its class's two thresholds, plus a barrier that keeps those apart.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from linsep.base.arrays import Array
from linsep.base.errors import InputError
from linsep.designs import SideBySide, parts_of
from linsep.model.links import ORDINAL_LINK
from linsep.model.rules import LinearRule
from linsep.objective.families.family import Derivatives, Family, LossTerms
from linsep.objective.hessian import block_scores, bordered_gram, sum_over_columns
from linsep.objective.logistic_terms import logistic_terms
from linsep.sources.source import Block, add_up, narrow_chunks

MOST_ORDERED_CLASSES = 200
# Below this spacing the barrier goes on straight, so that a line search can come back from there.
_LEAST_SPACING = 1e-12


class Ordinal(Family):
    name = "ordinal"
    link = ORDINAL_LINK

    def __init__(self, n_classes: int = 2) -> None:
        self.n_extra = n_classes - 2

    def for_classes(self, n_classes: int) -> Family:
        if n_classes > MOST_ORDERED_CLASSES:
            raise InputError(
                f"An ordinal model takes up to {MOST_ORDERED_CLASSES} classes, and there are "
                f"{n_classes:,}. Merge neighbouring ones."
            )
        return Ordinal(n_classes)

    def given(self, block: Block, parameters: Array) -> "FixedSpacings":
        return FixedSpacings(parameters[len(parameters) - self.n_extra :, 0])

    def terms(self, scores: Array, label: Array) -> LossTerms:
        """Only two classes need no `given`."""
        assert not self.n_extra
        return FixedSpacings(np.empty(0)).terms(scores, label)

    def rule(self, parameters: Array, extra: Array) -> LinearRule:
        return LinearRule.from_parameters(parameters, self.link, extra.copy())

    def neutral_scores(self, totals: Array) -> Array:
        return -_cumulative_log_odds(totals)[:1]

    def neutral_extra(self, totals: Array) -> Array:
        return np.diff(_cumulative_log_odds(totals))

    def derivatives(self, block: Block, parameters: Array, with_hessian: bool) -> Derivatives:
        fixed, size = self.given(block, parameters), len(parameters) - self.n_extra
        if self.n_extra:  # their empty columns are the design's last part
            *parts, _ = parts_of(block.design)
            block = replace(block, design=parts[0] if len(parts) == 1 else SideBySide(parts))
        chunks = narrow_chunks(block, max(self.n_extra, _ARRAYS_OF_A_ROW))
        return add_up(fixed.with_spacings(c, parameters[:size], with_hessian) for c in chunks)


# So many arrays of a chunk's length are alive at once, and should all stay in the cache.
_ARRAYS_OF_A_ROW = 16


class _Side(NamedTuple):
    """The logistic terms of rows at one of their thresholds, as `logistic_terms` gives them."""

    loss: Array
    miss: Array
    curvature: Array


class FixedSpacings(Family):
    """The loss as a function of the score alone."""

    name = "ordinal"
    link = ORDINAL_LINK

    def __init__(self, spacings: Array) -> None:
        self.spacings = spacings
        # Class k lies between ends k and k + 1.
        self._ends = np.r_[-np.inf, 0, np.cumsum(spacings), np.inf]
        spacing = np.maximum(spacings, _LEAST_SPACING)
        odds = np.exp(-spacing) / -np.expm1(-spacing)
        value = np.log1p(odds) + odds * (spacing - spacings)
        # By class: the first and the last have one threshold, and so no barrier.
        self._barrier = LossTerms(*np.pad([value, -odds, odds * (1 + odds)], [(0, 0), (1, 1)]))

    @property
    def unfixed(self) -> Family:
        return Ordinal(len(self.spacings) + 2)

    def for_classes(self, n_classes: int) -> Family:
        return self

    def rule(self, parameters: Array, extra: Array) -> LinearRule:
        return LinearRule.from_parameters(parameters, self.link, self.spacings)

    def terms(self, scores: Array, label: Array) -> LossTerms:
        lower, upper = self._sides(scores, label)
        return LossTerms(
            lower.loss + upper.loss + self._barrier.loss[label],
            (upper.miss - lower.miss)[:, np.newaxis],
            (lower.curvature + upper.curvature)[:, np.newaxis],
        )

    def expected_curvature(self, scores: Array, terms: LossTerms) -> Array:
        return terms.curvature  # R's polr takes the observed information

    def residuals(self, scores: Array, label: Array) -> Array:
        """Return each row's slope of the log-likelihood by its log odds above each threshold."""
        lower, upper = self._sides(scores, label)
        result, rows = np.zeros((len(self._ends), len(label))), np.arange(len(label))
        result[label, rows] = lower.miss - self._barrier.slope[label]
        result[label + 1, rows] = self._barrier.slope[label] - upper.miss
        return result[1:-1].T

    def with_spacings(self, block: Block, parameters: Array, with_hessian: bool) -> Derivatives:
        """Return the derivatives by the parameters, followed by those by the spacings."""
        lower, upper = self._weighted_sides(block, parameters)
        totals = self._by_class(block, block.weights)
        slopes = self._by_class(block, upper.miss)[:-1] - self._by_class(block, lower.miss)[1:]
        by_spacings = (totals * self._barrier.slope)[1:-1] - _beyond_each_spacing(slopes)
        by_parameters = sum_over_columns(block.design, upper.miss - lower.miss)
        curvature, hessian = lower.curvature + upper.curvature, None
        if with_hessian:
            cross, own = self._border(block, lower, upper)
            hessian = np.block([[bordered_gram(block.design, curvature), cross], [cross.T, own]])
        return Derivatives(
            float(lower.loss.sum() + upper.loss.sum() + totals @ self._barrier.loss),
            np.concatenate([by_parameters, by_spacings])[:, np.newaxis],
            curvature.sum(keepdims=True),
            hessian,
        )

    def border(self, block: Block, parameters: Array) -> tuple[Array, Array]:
        chunks = narrow_chunks(block, max(len(self.spacings), _ARRAYS_OF_A_ROW))
        return add_up(self._border(c, *self._weighted_sides(c, parameters)) for c in chunks)

    def _border(self, block: Block, lower: _Side, upper: _Side) -> tuple[Array, Array]:
        places = np.arange(len(self.spacings))
        # A spacing raises every threshold after it.
        beyond = block.label - places[:, np.newaxis]
        by_row = upper.curvature * (beyond > 0) + lower.curvature * (beyond > 1)
        cross = -sum_over_columns(block.design, by_row.T)
        barrier = (self._by_class(block, block.weights) * self._barrier.curvature)[1:-1]
        return cross, np.diag(barrier) - cross[0][np.maximum.outer(places, places)]

    def _sides(self, scores: Array, label: Array) -> tuple[_Side, _Side]:
        margins = scores[:, 0] - self._ends.take(label), self._ends[1:].take(label) - scores[:, 0]
        return _Side(*logistic_terms(margins[0])), _Side(*logistic_terms(margins[1]))

    def _weighted_sides(self, block: Block, parameters: Array) -> tuple[_Side, _Side]:
        sides = self._sides(block_scores(block, parameters), block.label)
        if block.weight is not None:
            for values in (*sides[0], *sides[1]):
                values *= block.weight
        return sides

    def _by_class(self, block: Block, values: Array) -> Array:
        return np.bincount(block.label, values, len(self.spacings) + 2)


def _beyond_each_spacing(by_threshold: Array) -> Array:
    return np.cumsum(by_threshold[::-1])[::-1][1:]


def _cumulative_log_odds(totals: Array) -> Array:
    return np.log(np.cumsum(totals)[:-1] / np.cumsum(totals[::-1])[-2::-1])
