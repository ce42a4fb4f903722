"""What the engine asks of a loss. Most families need only `terms`, which sees scores and labels.

Scores have a column for each class, or for two classes a single column: class 1 against class 0.
"""

from abc import ABC, abstractmethod
from enum import Enum
from typing import ClassVar, NamedTuple

import numpy as np

from linsep.base.arrays import Array
from linsep.base.errors import InputError
from linsep.model.rules import LinearRule
from linsep.objective.hessian import block_scores, bordered_gram, sum_over_columns
from linsep.sources.source import Block


class LossTerms(NamedTuple):
    """Each row's loss, with its first and (diagonal) second derivatives by each score."""

    loss: Array
    slope: Array
    curvature: Array


class Derivatives(NamedTuple):
    """A loss summed over rows. The curvature is that of each score."""

    value: float
    gradient: Array
    curvature: Array
    hessian: Array | None = None


class RowLoss(Enum):
    """The losses that objective/row_losses.py compiles for one row, as stochastic steps need."""

    CROSS_ENTROPY = 0
    PERCEPTRON = 1
    HINGE = 2


class Family(ABC):
    """A convex loss. The defaults describe a smooth one, of one score for two classes."""

    name: ClassVar[str]  # in messages, as in "The probit model"
    # Its key in `LINKS`, if the loss is a negative log-likelihood. None gives no probabilities.
    link: ClassVar[str | None] = None
    n_scores: int = 1
    # Parameters of its own, such as thresholds. Solvers see them as the unpenalised coefficients
    # of empty columns, which follow the design's.
    n_extra: int = 0

    # Traits, by which a solver decides whether it accepts the family.
    is_smooth: ClassVar[bool] = True  # the slope is continuous, so that Newton's method applies
    is_cross_entropy: ClassVar[bool] = False  # logistic or softmax, which some kernels spell out
    is_shift_invariant: ClassVar[bool] = False  # adding one number to all scores changes nothing
    has_kernel: ClassVar[bool] = False  # it defines `fused_derivatives`
    couples_rows: ClassVar[bool] = False  # a row's loss depends on the other rows of its set
    has_label_sets: ClassVar[bool] = False  # each score is for a label, and has its own loss
    row_loss: ClassVar[RowLoss | None] = None

    @abstractmethod
    def terms(self, scores: Array, label: Array) -> LossTerms:
        """Return new arrays: the loss in the shape of `label`, the rest in that of `scores`."""

    @property
    def is_rowwise(self) -> bool:
        """Whether a row's loss depends on its own scores and label, and on nothing else."""
        return not (self.n_extra or self.couples_rows)

    @property
    def unfixed(self) -> "Family":
        """The family that fits the extra parameters, if this one holds them at some values."""
        return self

    def rule(self, parameters: Array, extra: Array) -> LinearRule:
        # No copy, so a column keeps its classes side by side, as scoring reads them.
        return LinearRule(parameters[1:].T, parameters[0].copy(), link=self.link)

    def given(self, block: Block, parameters: Array) -> "Family":
        """Return the family whose `terms` hold for these rows and extra parameters."""
        return self

    def row_terms(self, block: Block, parameters: Array) -> tuple[Array, LossTerms]:
        """Return a block's scores, and its rows' terms before their weights."""
        scores = block_scores(block, parameters)
        return scores, self.given(block, parameters).terms(scores, block.label)

    def derivatives(self, block: Block, parameters: Array, with_hessian: bool) -> Derivatives:
        """Sum a block's weighted loss, and its derivatives by the parameters."""
        scores, (losses, slope, curvature) = self.row_terms(block, parameters)
        if block.weight is not None:
            losses *= block.weight
            slope *= block.weight[:, np.newaxis]
            curvature *= block.weight[:, np.newaxis]
        hessian = self.hessian(block, scores, curvature) if with_hessian else None
        gradient = sum_over_columns(block.design, slope)
        return Derivatives(float(losses.sum()), gradient, curvature.sum(0), hessian)

    def for_classes(self, n_classes: int) -> "Family":
        """Return the form of this family that fits so many classes, or refuse."""
        if n_classes != 2:
            raise InputError(
                f"The {self.name} model takes two classes, and there are {n_classes}. "
                "Use logistic regression."
            )
        return self

    def neutral_scores(self, totals: Array) -> Array:
        """Return the best scores without features, given the classes' weights, or a guess."""
        return np.zeros(self.n_scores)

    def neutral_extra(self, totals: Array) -> Array:
        """Return the extra parameters that go with `neutral_scores`."""
        return np.zeros(self.n_extra)

    def gauge(self, parameters: Array) -> Array:
        """Of all the parameters that give the same loss on any data, return the smallest."""
        return parameters

    def hessian(self, block: Block, scores: Array, curvature: Array) -> Array:
        """Return the Hessian of a block's loss. `curvature` already includes the weights."""
        return bordered_gram(block.design, curvature[:, 0])

    def expected_curvature(self, scores: Array, terms: LossTerms) -> Array:
        """Return each row's Fisher information: its curvature, averaged over the two labels."""
        first, second = self._terms_by_class(scores)
        return -first.slope * second.slope

    def log_odds_derivatives(self, scores: Array) -> tuple[Array | float, Array | float]:
        """Return the first and second derivatives of the link's log odds by the scores."""
        first, second = self._terms_by_class(scores)
        return first.slope - second.slope, first.curvature - second.curvature

    def _terms_by_class(self, scores: Array) -> list[LossTerms]:
        return [self.terms(scores, np.full(len(scores), label)) for label in (0, 1)]

    def border(self, block: Block, parameters: Array) -> tuple[Array, Array]:
        """Return the Hessian's columns for extra parameters that are held fixed: the rows of the
        other parameters, then their own."""
        raise NotImplementedError

    def residuals(self, scores: Array, label: Array) -> Array:
        """Return the slopes of each row's log-likelihood, by its scores against the first class."""
        return -self.terms(scores, label).slope[:, -max(self.n_scores - 1, 1) :]

    def fused_derivatives(self, block: Block, parameters: Array) -> tuple[float, Array, Array]:
        """Return a block's summed loss, gradient and curvature from one compiled pass."""
        raise NotImplementedError
