"""Sums over scored rows from which every metric follows. They add up across batches."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from linsep.base.arrays import Array
from linsep.metrics.base import Rows
from linsep.metrics.cases import Cases, ScoredRows
from linsep.metrics.evaluation import Evaluation
from linsep.metrics.ranking import Ranking

# Scores kept over all classes when batches are added: 24 MB.
MOST_SCORES = 2**20
_USUAL_RANKS, _FEWEST_RANKS = 4096, 256  # for each of very many classes
# Three numbers, held twice while batches are added, in half of the budget.
_BYTES_OF_A_RANK = 3 * 8 * 2 * 2


@dataclass(frozen=True)
class MetricSums:
    n_rows: int
    confusion: Array
    # Summed log loss and squared error; None for a model without probabilities.
    losses: Array | None
    # One for each class; with two classes only the second's, as the first's is its mirror.
    rankings: tuple[Ranking, ...]
    # Of three classes or more: how the predicted class's score orders right against wrong.
    confidence: Ranking | None
    # By predicted class, the weight of the cases whose label the model lacks. No other sum but
    # `n_rows` and `confidence` has them.
    unknown: Array

    @classmethod
    def of(cls, cases: Cases, n_classes: int, budget: int | None = None) -> "MetricSums":
        """Tally one batch. Very many classes' scores are pooled sooner, to keep to a `budget`."""
        cells = cases.label * n_classes + cases.predicted
        table = np.bincount(cells, cases.weight, (n_classes + 1) * n_classes).astype(float)
        *confusion, unknown = table.reshape(-1, n_classes)
        n_rows, confidence = len(cases.label), None
        if n_classes > 2 and cases.losses is not None:
            is_right = cases.label == cases.predicted
            confidence = Ranking.of(
                cases.confidence, is_right, cases.weight, MOST_SCORES // n_classes + _USUAL_RANKS
            )
        cases = cases.known(n_classes)
        label, weight = cases.label, cases.weight
        losses = None if cases.losses is None else cases.losses @ cases.weights
        rankings: tuple[Ranking, ...] = ()
        if cases.score is not None:
            n_scores = cases.score.shape[1]
            affordable = _USUAL_RANKS if budget is None else budget // (_BYTES_OF_A_RANK * n_scores)
            capacity = max(MOST_SCORES // n_scores, min(affordable, _USUAL_RANKS), _FEWEST_RANKS)
            rankings = tuple(
                Ranking.of(score, label == code, weight, capacity)
                for code, score in enumerate(cases.score.T, n_classes - n_scores)
            )
        return cls(n_rows, np.array(confusion), losses, rankings, confidence, unknown)

    @property
    def log_loss(self) -> float:
        return np.nan if self.losses is None else self.losses[0]

    def __add__(self, other: "MetricSums") -> "MetricSums":
        return MetricSums(
            self.n_rows + other.n_rows,
            self.confusion + other.confusion,
            None if self.losses is None else self.losses + other.losses,
            tuple(a + b for a, b in zip(self.rankings, other.rankings, strict=True)),
            self.confidence and other.confidence and self.confidence + other.confidence,
            self.unknown + other.unknown,
        )

    def evaluation(
        self,
        classes: Sequence[Any],
        positive: int | None = None,
        rows: Rows = "new",
        scored: ScoredRows | None = None,
    ) -> Evaluation:
        """Turn the sums into metrics. `positive` is a class code, by default the last."""
        log_loss = brier = None
        if self.losses is not None and self.confusion.any():
            log_loss, brier = (self.losses / self.confusion.sum()).tolist()
        rankings = self.rankings if self.confusion.any() else ()
        if len(rankings) == 1:
            rankings = (rankings[0].mirrored(), rankings[0])
        names = tuple(np.asarray(classes).tolist())
        focus = names[-1 if positive is None else positive] if len(names) == 2 else None
        return Evaluation(
            rows,
            self.n_rows,
            names,
            focus,
            log_loss,
            brier,
            self.confusion,
            rankings,
            (),
            scored,
            self.confidence,
            self.unknown,
        )
