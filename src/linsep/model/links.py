"""Inverse links: from a rule's scores to the probabilities of the classes.

Scores have a column for each class, or for two classes a single column: class 1 against class 0.
"""

import math
from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from linsep.base.arrays import Array
from linsep.base.errors import InputError
from linsep.model.normal import distance, log_density, mills_ratio

_LARGEST_EXPONENT = 709.0  # exp overflows beyond it
LEAST_LOG_RATE = -700.0  # exp nearly underflows here
_GREATEST_LOG_RATE = 300.0  # so that sums of log probabilities stay finite


class Link(ABC):
    """Probabilities are the sigmoid of one column of log odds, or the softmax of several."""

    @abstractmethod
    def log_odds(self, scores: Array) -> Array:
        """Return an increasing function of each score. Finite scores give finite values."""

    def log_proba(self, scores: Array) -> Array:
        scores = self.log_odds(scores)
        if scores.shape[1] > 1:
            shifted = below_zero(scores)
            return shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True))
        score = scores[:, 0]
        return (np.minimum([-score, score], 0) - np.log1p(np.exp(-np.abs(score)))).T

    def proba(self, scores: Array) -> Array:
        scores = self.log_odds(scores)
        if scores.shape[1] > 1:
            odds = np.exp(below_zero(scores))
            return odds / odds.sum(axis=1, keepdims=True)
        result: Any = np.empty((len(scores), 2))
        result[:, 0], result[:, 1] = scores[:, 0], -scores[:, 0]
        np.exp(np.minimum(result, _LARGEST_EXPONENT, out=result), out=result)
        result += 1
        return np.reciprocal(result, out=result)

    def of_score(self, score: float) -> Array:
        """Return `proba` for a row of one score. Links may find it without arrays, to be quick."""
        return self.proba(np.array([[score]]))[0]


class Logit(Link):
    def log_odds(self, scores: Array) -> Array:
        return scores

    def of_score(self, score: float) -> Array:
        odds = math.exp(-min(abs(score), _LARGEST_EXPONENT))
        likelier = 1 / (1 + odds)
        return np.array((odds * likelier, likelier) if score > 0 else (likelier, odds * likelier))


class Probit(Link):
    """p(class 1) = Φ(score)."""

    def log_odds(self, scores: Array) -> Array:
        x = distance(scores)
        log_tail = np.log(mills_ratio(x)) + log_density(x)
        return np.sign(scores) * (np.log1p(-np.exp(log_tail)) - log_tail)

    def of_score(self, score: float) -> Array:
        return np.array((math.erfc(score / math.sqrt(2)), math.erfc(-score / math.sqrt(2)))) / 2


class Cloglog(Link):
    """p(class 1) = 1 - exp(-exp(score))."""

    def log_odds(self, scores: Array) -> Array:
        rate = np.exp(scores.clip(LEAST_LOG_RATE, _GREATEST_LOG_RATE))
        return rate + np.log(-np.expm1(-rate)) + np.minimum(scores - LEAST_LOG_RATE, 0)


class Independent(Logit):
    """Each score is the log odds of a label of its own, so probabilities need not sum to 1."""

    def log_proba(self, scores: Array) -> Array:
        return np.minimum(scores, 0) - np.log1p(np.exp(-np.abs(scores)))

    def proba(self, scores: Array) -> Array:
        return sigmoid(scores)


class Cumulative(Link):
    """p(class ≤ k) = σ(cut k - score). The first cut is 0, and `spacings` lead to the others."""

    def __init__(self, spacings: Array) -> None:
        self.cuts = np.r_[0, np.cumsum(spacings)]
        # σ(a) - σ(b) is σ(a) σ(-b) times this share, which has no difference to lose digits in.
        self.log_shares = np.r_[0, np.log(-np.expm1(-spacings)), 0]

    def log_odds(self, scores: Array) -> Array:
        """Return a column for each class, which is its log probability."""
        above = scores[:, 0] - self.cuts[:, np.newaxis]
        if len(above) == 1:
            return above.T
        tail = np.log1p(np.exp(-np.abs(above)))
        result = np.repeat(self.log_shares[:, np.newaxis], len(scores), axis=1)
        result[1:] += np.minimum(above, 0) - tail
        result[:-1] -= np.maximum(above, 0) + tail
        return result.T


class WithinSet(Link):
    """A row's chance of being the case of its matched set: the softmax of the set's scores."""

    def log_odds(self, scores: Array) -> Array:
        raise InputError(
            "A conditional model gives a row's chance within its matched set, so this has no "
            "meaning for it. Give a table of whole sets to the Model's predict_proba or evaluate."
        )

    @staticmethod
    def chances(scores: Array, sets: Array) -> Array:
        """Return the probabilities of both classes. `sets` numbers each row's set from 0."""
        top = np.full(sets.max(initial=0) + 1, -np.inf)
        np.maximum.at(top, sets, scores[:, 0])
        odds = np.exp(scores[:, 0] - top[sets])
        chance = odds / np.bincount(sets, odds)[sets]
        return np.column_stack([1 - chance, chance])


def sigmoid(log_odds: Any) -> Array:
    return 1 / (1 + np.exp(np.minimum(-log_odds, _LARGEST_EXPONENT)))


def logit(proba: Any) -> Array:
    return np.log(proba / (1 - proba))


def below_zero(scores: Array) -> Array:
    """Shift each row's largest score to 0. Column order makes sums over few classes fast."""
    scores = np.asfortranarray(scores)
    return scores - scores.max(axis=1, keepdims=True)


LOGIT = Logit()
# Saved rules hold these names. The ordinal link is made of a rule's own spacings.
ORDINAL_LINK, CONDITIONAL_LINK, MULTILABEL_LINK = "ordinal", "conditional", "independent"
LINKS: dict[str, Link] = {
    "logit": LOGIT,
    "probit": Probit(),
    "cloglog": Cloglog(),
    CONDITIONAL_LINK: WithinSet(),
    MULTILABEL_LINK: Independent(),
}
