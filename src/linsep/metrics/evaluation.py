"""How well a model did on some rows."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from linsep.base.errors import InputError
from linsep.base.notices import Notice, listed
from linsep.metrics.ranking import Ranking

if TYPE_CHECKING:
    import polars as pl

Rows = Literal["new", "training", "cross-validated"]

METRICS = {
    "log_loss": "Log loss",
    "accuracy": "Accuracy",
    "auc": "AUC",
    "average_precision": "Average precision",
    "precision": "Precision",
    "recall": "Recall",
    "f1": "F1",
    "brier": "Brier score",
    "calibration_error": "Calibration error",
}


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation:
    """A model's metrics on labelled rows. A metric that is not defined is None.

    With two classes, `auc`, `average_precision`, `precision`, `recall`, `f1` and
    `calibration_error` are those of the positive class. With more, they are plain means over
    the classes that occur, each against the rest. All of them use the rows' weights.

    Attributes
    ----------
    rows : {"new", "training", "cross-validated"}
        What was scored. Scores on training rows flatter a model.
    n_rows : int
    classes : tuple
    positive : label or None
    log_loss : float or None
        Mean of minus the natural logarithm of the true class's probability.
    brier : float or None
        Mean squared error of the positive class's probability; with more than two classes, of
        all probabilities, summed.
    confusion : ndarray of shape (n_classes, n_classes)
        Summed weights, with a row for each actual class and a column for each predicted one.
    notices : tuple of Notice
    """

    rows: Rows
    n_rows: int
    classes: tuple[Any, ...]
    positive: Any
    log_loss: float | None
    brier: float | None
    confusion: np.ndarray
    rankings: tuple[Ranking, ...]
    notices: tuple[Notice, ...] = ()

    @property
    def heading(self) -> str:
        """Say which rows were scored, and how many."""
        return {
            "new": "Scores on {:,} rows",
            "training": "Scores on the {:,} training rows, which flatter the model",
            "cross-validated": "Cross-validated scores on {:,} rows",
        }[self.rows].format(self.n_rows)

    @property
    def accuracy(self) -> float:
        """The share of rows whose class was predicted."""
        return float(np.trace(self.confusion) / self.confusion.sum())

    @cached_property
    def auc(self) -> float | None:
        return self._overall("auc")

    @cached_property
    def average_precision(self) -> float | None:
        return self._overall("average_precision")

    @property
    def precision(self) -> float | None:
        """Of the rows predicted as the class, the share that are."""
        return self._overall("precision")

    @property
    def recall(self) -> float | None:
        """Of the class's rows, the share that were predicted as such."""
        return self._overall("recall")

    @property
    def f1(self) -> float | None:
        """The harmonic mean of precision and recall."""
        return self._overall("f1")

    @cached_property
    def calibration_error(self) -> float | None:
        """The mean distance between predicted and observed rates over ten bins of equal weight."""
        return self._overall("calibration_error")

    def per_class(self) -> "pl.DataFrame":
        """Return each class's weight, precision, recall, F1 and AUC against the rest."""
        codes = range(len(self.classes))
        metrics = ("precision", "recall", "f1", "auc")
        columns = {name: [self._for_class(name, code) for code in codes] for name in metrics}
        return _frame({"class": self.classes, "rows": self.confusion.sum(axis=1), **columns})

    def roc(self, cls: Any = None) -> "pl.DataFrame":
        """Return the ROC curve of a class (by default the positive one), starting at (0, 0)."""
        threshold, hits, false_alarms = self._curve(cls)
        if not false_alarms[-1]:
            raise InputError("A ROC curve needs rows of at least two classes.")
        return _frame(
            {
                "threshold": np.append(np.inf, threshold),
                "false_positive_rate": np.append(0, false_alarms / false_alarms[-1]),
                "true_positive_rate": np.append(0, hits / hits[-1]),
            }
        )

    def precision_recall(self, cls: Any = None) -> "pl.DataFrame":
        """Return precision and recall of a class at each threshold, from the highest down."""
        threshold, hits, false_alarms = self._curve(cls)
        precision = hits / (hits + false_alarms)
        return _frame({"threshold": threshold, "precision": precision, "recall": hits / hits[-1]})

    def calibration(self, cls: Any = None, bins: int = 10) -> "pl.DataFrame":
        """Return a class's mean predicted and observed rate in bins of about equal weight."""
        if self.log_loss is None:
            raise InputError("This model gives no probabilities, so it has no calibration.")
        if bins < 1:
            raise InputError(f"bins must be at least 1, not {bins}.")
        predicted, observed, rows = _calibration(self.rankings[self._code(cls)], bins)
        return _frame({"predicted": predicted, "observed": observed, "rows": rows})

    def to_dict(self) -> dict[str, Any]:
        """Return the metrics as plain Python values."""
        return {
            "rows": self.rows,
            "n_rows": self.n_rows,
            "classes": list(self.classes),
            "positive": self.positive,
            **{name: getattr(self, name) for name in METRICS},
            "confusion": self.confusion.tolist(),
            "notices": [notice.message for notice in self.notices],
        }

    def __repr__(self) -> str:
        values = {name: getattr(self, name) for name in METRICS}
        shown = [f"{name}={value:.4f}" for name, value in values.items() if value is not None]
        return f"Evaluation(rows={self.rows!r}, n_rows={self.n_rows}, {', '.join(shown)})"

    def _overall(self, metric: str) -> float | None:
        if self.positive is not None:
            return self._for_class(metric, self._code(None))
        present = np.flatnonzero(self.confusion.sum(axis=1)).tolist()
        values = [self._for_class(metric, code) for code in present]
        if metric == "precision":  # a class that is never predicted must not raise the mean
            values = [value or 0.0 for value in values]
        known = [value for value in values if value is not None]
        return float(np.mean(known)) if known else None

    def _for_class(self, metric: str, code: int) -> float | None:
        actual, predicted = self.confusion[code].sum(), self.confusion[:, code].sum()
        totals = {"precision": predicted, "recall": actual, "f1": (actual + predicted) / 2}
        if metric in totals:
            return float(self.confusion[code, code] / totals[metric]) if totals[metric] else None
        if metric == "calibration_error":
            if self.log_loss is None:
                return None
            expected, observed, rows = _calibration(self.rankings[code], 10)
            return float(np.average(np.abs(expected - observed), weights=rows))
        if not self.rankings:
            return None
        ranking = self.rankings[code]
        return ranking.auc() if metric == "auc" else ranking.average_precision()

    def _code(self, cls: Any) -> int:
        cls = self.positive if cls is None else cls
        if cls not in self.classes:
            raise InputError(f"Name one of the classes: {listed(self.classes)}.")
        return self.classes.index(cls)

    def _curve(self, cls: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        code = self._code(cls)
        if not self.rankings:
            raise InputError("This model gives no scores to draw a curve from.")
        if not self.confusion[code].any():
            raise InputError(f"No row has the class {self.classes[code]!r}, so it has no curve.")
        ranking = self.rankings[code]
        score = ranking.score[::-1]
        return score if self.log_loss is None else _probability(score), *ranking.above


def _probability(log_odds: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore"):
        return 1 / (1 + np.exp(-log_odds))


def _calibration(ranking: Ranking, bins: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    starts = ranking.equal_bins(bins)
    weight = ranking.inside + ranking.outside
    rows = np.add.reduceat(weight, starts)
    predicted = np.add.reduceat(weight * _probability(ranking.score), starts)
    return predicted / rows, np.add.reduceat(ranking.inside, starts) / rows, rows


def _frame(columns: dict[str, Any]) -> "pl.DataFrame":
    import polars as pl

    return pl.DataFrame(columns)
