"""Sums over scored rows from which every metric follows. They add up across batches."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from linsep.metrics.evaluation import Evaluation, Rows
from linsep.metrics.ranking import Ranking

# Scores kept over all classes when batches are added: 24 MB.
MOST_SCORES = 2**20


@dataclass(frozen=True)
class MetricSums:
    n_rows: int
    confusion: np.ndarray
    # Summed log loss and squared error; None for a model without probabilities.
    losses: np.ndarray | None
    # One for each class; with two classes only the second's, as the first's is its mirror.
    rankings: tuple[Ranking, ...]

    @classmethod
    def of(
        cls,
        label: np.ndarray,
        predicted: np.ndarray,
        n_classes: int,
        *,
        log_proba: np.ndarray | None = None,
        scores: np.ndarray | None = None,
        weight: np.ndarray | None = None,
    ) -> "MetricSums":
        """Tally one batch of class codes. `scores` rank the rows if there is no `log_proba`."""
        is_weighted = weight is not None
        if weight is None:
            weight = np.ones(len(label))
        # Rows without weight must not count, even where their loss is infinite.
        kept = slice(None) if weight.all() else weight > 0
        label, predicted, weight = np.asarray(label[kept], np.intp), predicted[kept], weight[kept]
        confusion = np.bincount(label * n_classes + predicted, weight, n_classes**2)

        losses = None
        if log_proba is not None:
            losses = _losses(log_proba[kept], label, weight)
            scores = _log_odds(log_proba[kept])
        elif scores is not None:
            scores = scores[kept]

        rankings: tuple[Ranking, ...] = ()
        if scores is not None:
            if n_classes == 2 and scores.ndim == 2:
                scores = scores[:, 1] - scores[:, 0] if scores.shape[1] == 2 else scores[:, 0]
            by_class = {1: scores} if n_classes == 2 else dict(enumerate(scores.T))
            capacity = max(MOST_SCORES // len(by_class), 4096)
            rankings = tuple(
                Ranking.of(score, label == code, weight if is_weighted else None, capacity)
                for code, score in by_class.items()
            )
        return cls(len(label), confusion.reshape(n_classes, n_classes), losses, rankings)

    def __add__(self, other: "MetricSums") -> "MetricSums":
        return MetricSums(
            self.n_rows + other.n_rows,
            self.confusion + other.confusion,
            None if self.losses is None else self.losses + other.losses,
            tuple(a + b for a, b in zip(self.rankings, other.rankings, strict=True)),
        )

    def evaluation(
        self, classes: Sequence[Any], positive: int | None = None, rows: Rows = "new"
    ) -> Evaluation:
        """Turn the sums into metrics. `positive` is a class code, by default the last."""
        log_loss = brier = None
        if self.losses is not None:
            log_loss, brier = (self.losses / self.confusion.sum()).tolist()
        rankings = self.rankings
        if len(rankings) == 1:
            rankings = (rankings[0].mirrored(), rankings[0])
        names = tuple(np.asarray(classes).tolist())
        focus = names[-1 if positive is None else positive] if len(names) == 2 else None
        return Evaluation(
            rows, self.n_rows, names, focus, log_loss, brier, self.confusion, rankings
        )


def _losses(log_proba: np.ndarray, label: np.ndarray, weight: np.ndarray) -> np.ndarray:
    rows = np.arange(len(label))
    loss = -log_proba[rows, label]
    if log_proba.shape[1] == 2:
        squared_error = np.expm1(-loss) ** 2
    else:
        error = np.exp(log_proba)
        error[rows, label] -= 1
        squared_error = np.einsum("ik,ik->i", error, error)
    return np.array([weight @ loss, weight @ squared_error])


def _log_odds(log_proba: np.ndarray) -> np.ndarray:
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
