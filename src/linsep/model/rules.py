"""Fitted classifiers, as plain data."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, field

import numpy as np

from linsep.base.arrays import Array
from linsep.base.errors import InputError, NotFiniteError
from linsep.designs import Design
from linsep.model.links import (
    CONDITIONAL_LINK,
    LINKS,
    LOGIT,
    MULTILABEL_LINK,
    ORDINAL_LINK,
    Cumulative,
    Link,
)


class Rule(ABC):
    """Scores each class of a row, and predicts the highest. Two classes may share one score."""

    inverse_temperature = 1.0  # a field of `CalibratedRule` alone

    @abstractmethod
    def scores(self, design: Design, offset: Array | None = None) -> Array:
        """Return a column for each class, or a single column: class 1 against class 0."""

    @property
    def inverse_link(self) -> Link:
        return LOGIT

    def log_proba(self, design: Design, offset: Array | None = None) -> Array:
        return self.inverse_link.log_proba(self._tempered_scores(design, offset))

    def proba(self, design: Design, offset: Array | None = None) -> Array:
        return self.inverse_link.proba(self._tempered_scores(design, offset))

    def _tempered_scores(self, design: Design, offset: Array | None) -> Array:
        scores = self.scores(design, offset)
        return scores if self.inverse_temperature == 1 else self.inverse_temperature * scores

    def predict(self, design: Design, offset: Array | None = None) -> Array:
        """Return class codes. A tie goes to the first class."""
        scores = self.scores(design, offset)
        if getattr(self, "link", None):  # a score of 0 need not mean even odds
            scores = self.inverse_link.log_odds(scores)
        return (scores[:, 0] > 0).astype(np.intp) if scores.shape[1] == 1 else highest(scores)


@dataclass(frozen=True)
class LinearRule(Rule):
    """y_k(x) = w_kᵀx + w_k0 (PRML 4.1). `coef` has a row for each score."""

    coef: Array
    intercept: Array
    link: str | None = field(default="logit", kw_only=True)  # None gives no probabilities
    # Ordered classes share one score, the log odds of being above the first. These are the
    # distances between the thresholds that follow.
    spacings: Array | None = field(default=None, kw_only=True)

    @staticmethod
    def from_parameters(
        parameters: Array, link: str | None = "logit", spacings: Array | None = None
    ) -> "LinearRule":
        """Read a solver's layout: a column for each score, with the intercept on top."""
        return LinearRule(
            parameters[1:].T.copy(), parameters[0].copy(), link=link, spacings=spacings
        )

    @property
    def inverse_link(self) -> Link:
        if self.link is None:
            raise InputError("This model has decision values, but no probabilities.")
        return LINKS[self.link] if self.spacings is None else Cumulative(self.spacings)

    @property
    def has_odds_ratios(self) -> bool:
        """Whether the exponential of a coefficient, or of a contrast of classes, is one."""
        is_logit = self.link in ("logit", ORDINAL_LINK, CONDITIONAL_LINK, MULTILABEL_LINK)
        return is_logit and type(self) is LinearRule

    @property
    def thresholds(self) -> Array:
        """Of ordered classes: the θ in P(class ≤ k) = σ(θ_k - wᵀx)."""
        assert self.spacings is not None
        return np.r_[0, np.cumsum(self.spacings)] - self.intercept

    @property
    def parameters(self) -> Array:
        return np.vstack([self.intercept, self.coef.T])

    @property
    def shape(self) -> tuple[int, int]:
        """That of `parameters`, which is a copy and may take gigabytes."""
        return self.coef.shape[1] + 1, len(self.coef)

    def tempered(self) -> "LinearRule":
        """Return the rule whose scores go into the link as they are."""
        beta = self.inverse_temperature
        return LinearRule(
            beta * self.coef, beta * self.intercept, link=self.link, spacings=self.spacings
        )

    def scores(self, design: Design, offset: Array | None = None) -> Array:
        scores = design.matvec(self.coef.T)
        if not math.isfinite(scores.sum()):  # which spares a separate pass to check the features
            raise NotFiniteError
        scores += self.intercept
        if offset is not None:
            scores += offset.reshape(scores.shape)
        return scores


def highest(scores: Array) -> Array:
    """Return each row's first largest column. `argmax` is slow on many rows of few columns."""
    if len(scores) < 2000 or scores.shape[1] > 32 or not scores.flags.f_contiguous:
        return scores.argmax(axis=1)
    top = scores.max(axis=1)
    is_later, place = np.ones(len(scores), bool), np.zeros(len(scores), np.uint8)
    for column in scores.T[:-1]:
        is_later &= column < top
        place += is_later
    return place.astype(np.intp)


@dataclass(frozen=True)
class CalibratedRule(LinearRule):
    """Temperature scaling: p(C_k | x) = softmax(scores / T)_k, which changes no prediction."""

    inverse_temperature: float = 1.0


def linear_scores(design: Design, parameters: Array) -> Array:
    """Return Φ @ parameters."""
    scores = design.matvec(parameters[1:])
    scores += parameters[0]
    return scores
