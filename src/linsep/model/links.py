"""Inverse links: from a rule's scores to the probabilities of the classes.

Scores have a column for each class, or for two classes a single column: class 1 against class 0.
"""

import math
from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from linsep.base.arrays import Array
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


class Logit(Link):
    def log_odds(self, scores: Array) -> Array:
        return scores


class Probit(Link):
    """p(class 1) = Φ(score)."""

    def log_odds(self, scores: Array) -> Array:
        x = distance(scores)
        log_tail = np.log(mills_ratio(x)) + log_density(x)
        return np.sign(scores) * (np.log1p(-np.exp(log_tail)) - log_tail)


class Cloglog(Link):
    """p(class 1) = 1 - exp(-exp(score))."""

    def log_odds(self, scores: Array) -> Array:
        rate = np.exp(scores.clip(LEAST_LOG_RATE, _GREATEST_LOG_RATE))
        return rate + np.log(-np.expm1(-rate)) + np.minimum(scores - LEAST_LOG_RATE, 0)


def logistic_pair(score: float) -> Array:
    """`Logit.proba` for one row of two classes, in a fifth of the time."""
    odds = math.exp(-min(abs(score), _LARGEST_EXPONENT))
    likelier = 1 / (1 + odds)
    return np.array((odds * likelier, likelier) if score > 0 else (likelier, odds * likelier))


def softmax_row(scores: Array) -> Array:
    """`Logit.proba` for one row of more classes. It overwrites the scores."""
    scores -= scores[scores.argmax()]
    np.exp(scores, scores)
    scores /= np.add.reduce(scores)
    return scores


def below_zero(scores: Array) -> Array:
    """Shift each row's largest score to 0. Column order makes sums over few classes fast."""
    scores = np.asfortranarray(scores)
    return scores - scores.max(axis=1, keepdims=True)


LOGIT = Logit()
# Saved rules hold these names.
LINKS: dict[str, Link] = {"logit": LOGIT, "probit": Probit(), "cloglog": Cloglog()}
