"""Scored rows one by one, which sums cannot stand in for when they are resampled."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from linsep.base.arrays import Array
from linsep.base.notices import Notice

if TYPE_CHECKING:
    import polars as pl


class Cases(NamedTuple):
    """One batch of scored cases, each with a weight above 0.

    Attributes
    ----------
    label, predicted : array
        Class codes. A label that the model lacks has the code after its last, and losses of 0.
    weight : array or None
        None stands for weights of 1.
    score : array or None
        A column for each class: its log odds against the rest, if the model has probabilities.
        Two classes have the second's column alone.
    losses : array or None
        A row of log losses and a row of squared errors.
    row : array or None
        Each case's position in its table, from 0.
    columns : polars.DataFrame or None
        Each case's cluster, stratum or segment, under the names that `ScoredRows` gives.
    unknown : array or None
        If the model lacks some cases' labels: the name of each such label, and else None.
    """

    label: Array
    predicted: Array
    weight: Array | None
    score: Array | None
    losses: Array | None
    row: Array | None = None
    columns: "pl.DataFrame | None" = None
    unknown: Array | None = None

    @classmethod
    def of(
        cls,
        label: Array,
        predicted: Array,
        n_classes: int,
        *,
        log_proba: Array | None = None,
        scores: Array | None = None,
        weight: Array | None = None,
        row: Array | None = None,
        columns: "pl.DataFrame | None" = None,
    ) -> "Cases":
        """`scores` rank the rows if there is no `log_proba`."""
        label, losses = np.asarray(label, np.intp), None
        if log_proba is not None:
            losses, scores = _losses(log_proba, label), _log_odds(log_proba)
        if scores is not None and n_classes == 2:
            is_pair = scores.shape[1:] == (2,)
            scores = (scores[:, 1] - scores[:, 0] if is_pair else scores).reshape(-1, 1)
        cases = cls(label, predicted, weight, scores, losses, row, columns)
        # Rows without weight must not count, even where their loss is infinite.
        return cases if weight is None or weight.all() else cases.take(np.flatnonzero(weight))

    @property
    def weights(self) -> Array:
        return np.ones(len(self.label)) if self.weight is None else self.weight

    @property
    def weighted_loss(self) -> Array:
        assert self.losses is not None
        return self.losses[0] if self.weight is None else self.weight * self.losses[0]

    @property
    def n_bytes(self) -> int:
        n_bytes = sum(part.nbytes for part in self if isinstance(part, np.ndarray))
        return n_bytes + (0 if self.columns is None else int(self.columns.estimated_size()))

    def take(self, rows: Array) -> "Cases":
        return Cases(
            self.label[rows],
            self.predicted[rows],
            None if self.weight is None else self.weight[rows],
            None if self.score is None else self.score[rows],
            None if self.losses is None else self.losses[:, rows],
            None if self.row is None else self.row[rows],
            None if self.columns is None else self.columns[rows],
            None if self.unknown is None else self.unknown[rows],
        )

    def known(self, n_classes: int) -> "Cases":
        """Return the cases whose label is one of the model's classes."""
        return self if self.unknown is None else self.take(np.flatnonzero(self.label < n_classes))

    @property
    def class_scores(self) -> Array:
        """The scores with a column for each class, even of two."""
        assert self.score is not None
        return self.score * [-1, 1] if self.score.shape[1] == 1 else self.score

    @property
    def confidence(self) -> Array:
        """The score of each case's predicted class."""
        return self.class_scores[np.arange(len(self.label)), self.predicted]


@dataclass(frozen=True)
class ScoredRows:
    """All the cases of an evaluation, and how they were sampled.

    Attributes
    ----------
    batches : function
        Yields the same `Cases` at each call, or for a multilabel model `LabelCases`.
    are_counts : bool
        Whether a weight counts independent cases, as no weights do too.
    cluster : tuple of str
        Those of the cases' `columns` that together name a cluster.
    strata : str or None
    notices : tuple of Notice
        What intervals must warn of.
    whole : ScoredRows or None
        All the rows, if these are one segment of them.
    is_matched : bool
        Whether the probabilities are chances within matched sets.
    """

    batches: Callable[[], Iterable[Any]]
    are_counts: bool = True
    cluster: tuple[str, ...] = ()
    strata: str | None = None
    notices: tuple[Notice, ...] = ()
    whole: "ScoredRows | None" = None
    is_matched: bool = False

    @property
    def has_design(self) -> bool:
        return bool(self.cluster) or self.strata is not None

    @property
    def is_simple(self) -> bool:
        """Whether the cases are a simple random sample."""
        return self.are_counts and not self.has_design


def _losses(log_proba: Array, label: Array) -> Array:
    losses = np.empty((2, len(label)))
    if log_proba.shape[1] == 2:
        own = np.where(label, log_proba[:, 1], log_proba[:, 0])
        np.square(np.expm1(own), out=losses[1])
    else:
        rows, error = np.arange(len(label)), np.exp(log_proba)
        own = log_proba[rows, label]
        error[rows, label] -= 1
        np.einsum("ik,ik->i", error, error, out=losses[1])
    np.negative(own, out=losses[0])
    return losses


def _log_odds(log_proba: Array) -> Array:
    """Rank by log odds, because probabilities near 1 round to ties."""
    if log_proba.shape[1] == 2:
        return log_proba[:, 1] - log_proba[:, 0]
    proba = np.exp(log_proba)
    likeliest = np.arange(len(proba)), proba.argmax(axis=1)
    rest = 1 - proba
    proba[likeliest] = 0
    rest[likeliest] = proba.sum(axis=1)
    with np.errstate(divide="ignore"):
        return log_proba - np.log(rest)
