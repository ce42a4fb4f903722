"""Losses. They see scores, never data.

Scores have one row to a row of data, and one column to a class, or a single column for two classes.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from linsep.base.arrays import Array
from linsep.objective.logistic_terms import logistic_terms


class LossTerms(NamedTuple):
    """Each row's loss, with its first and (diagonal) second derivatives by each score."""

    loss: Array
    slope: Array
    curvature: Array


class Loss(ABC):
    n_scores: int

    @abstractmethod
    def terms(self, scores: Array, label: Array) -> LossTerms: ...

    @abstractmethod
    def log_proba(self, scores: Array) -> Array:
        """Return one column to a class. Finite scores give finite values."""

    @abstractmethod
    def proba(self, scores: Array) -> Array: ...

    @abstractmethod
    def neutral_scores(self, totals: Array) -> Array:
        """Return the scores that predict each class's share of these totals."""


@dataclass(frozen=True)
class Logistic(Loss):
    """Cross-entropy of two classes: p(class 1) = σ(score) (PRML 4.3.2)."""

    n_scores: int = 1

    def terms(self, scores: Array, label: Array) -> LossTerms:
        away = (1.0 - 2.0 * label)[:, np.newaxis]  # the direction in which the loss rises
        loss, miss, curvature = logistic_terms(-away * scores)
        return LossTerms(loss[:, 0], away * miss, curvature)

    def log_proba(self, scores: Array) -> Array:
        margins = np.array([-scores[:, 0], scores[:, 0]])
        return -logistic_terms(margins)[0].T

    def proba(self, scores: Array) -> Array:
        result: Any = np.empty((len(scores), 2))
        result[:, 0], result[:, 1] = scores[:, 0], -scores[:, 0]
        np.exp(np.minimum(result, 709.0, out=result), out=result)  # the largest that exp can take
        result += 1
        return np.reciprocal(result, out=result)

    def neutral_scores(self, totals: Array) -> Array:
        return np.log(totals[1:] / totals[0])


@dataclass(frozen=True)
class Softmax(Loss):
    """Cross-entropy of K classes: p = softmax(scores) (PRML 4.3.4).

    A row's Hessian is diag(p) - p pᵀ, whose diagonal is `LossTerms.curvature`.
    """

    n_scores: int

    def terms(self, scores: Array, label: Array) -> LossTerms:
        own = (np.arange(len(label)), label)
        shifted = _below_zero(scores)
        slope = np.exp(shifted)
        own_odds = slope[own]
        # The others are summed apart, so that a confident row's tiny loss keeps its digits.
        slope[own] = 0
        other_odds = slope.sum(axis=1)
        total = own_odds + other_odds
        slope /= total[:, np.newaxis]
        curvature = slope * (1 - slope)
        slope[own] = -other_odds / total
        curvature[own] = other_odds * own_odds / total**2
        return LossTerms(np.log1p(other_odds + (own_odds - 1)) - shifted[own], slope, curvature)

    def log_proba(self, scores: Array) -> Array:
        shifted = _below_zero(scores)
        return shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True))

    def proba(self, scores: Array) -> Array:
        odds = np.exp(_below_zero(scores))
        return odds / odds.sum(axis=1, keepdims=True)

    def neutral_scores(self, totals: Array) -> Array:
        scores = np.log(totals)
        return scores - scores.mean()


def cross_entropy(n_classes: int) -> Loss:
    return Logistic() if n_classes == 2 else Softmax(n_classes)


def _below_zero(scores: Array) -> Array:
    """Shift each row's largest score to 0. Column order makes sums over few classes fast."""
    scores = np.asfortranarray(scores)
    return scores - scores.max(axis=1, keepdims=True)
