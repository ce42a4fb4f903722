"""The definition of every metric, from a confusion matrix, rankings and mean losses."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from linsep.base.arrays import Array
from linsep.metrics.calibration import binned_rates, fit_intercept, fit_line
from linsep.metrics.ranking import Ranking, quotient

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
    "calibration_slope": "Calibration slope",
    "calibration_intercept": "Calibration intercept",
    "ks": "KS statistic",
}
LOSSES = ("log_loss", "brier")
OF_DECISIONS = ("precision", "recall", "f1")
OF_RANKS = {"auc": Ranking.auc, "average_precision": Ranking.average_precision, "ks": Ranking.ks}
REGRESSIONS = {"calibration_slope": fit_line, "calibration_intercept": fit_intercept}
CALIBRATION_BINS = 10
# Pooling the scores of each side in so many bins moves a calibration slope by about 1e-6.
_REGRESSION_BINS = 4096
_FEWEST_BINS = 128  # for each of many classes, which share those


@dataclass(frozen=True)
class Measures:
    """`losses` are the means of `LOSSES`. With two classes, `positive` is a class's code.

    `confidence` and `unknown` are as in `MetricSums`.
    """

    confusion: Array
    rankings: tuple[Ranking, ...]
    losses: tuple[float, ...] | None
    positive: int | None
    confidence: Ranking | None = None
    unknown: Array | None = None
    regression_bins: int = _REGRESSION_BINS
    _binned: dict[int, tuple[Array, Array]] = field(default_factory=dict)

    @property
    def codes(self) -> list[int]:
        """The classes that the overall metrics are of."""
        if self.positive is not None:
            return [self.positive]
        return np.flatnonzero(self.confusion.sum(axis=1)).tolist()

    @cached_property
    def predicted(self) -> Array:
        """The weight of the cases that are predicted as each class."""
        return self.confusion.sum(axis=0) + (0 if self.unknown is None else self.unknown)

    def overall(self, metric: str) -> float:
        """Return NaN for a metric that is not defined."""
        if metric in LOSSES:
            return self.losses[LOSSES.index(metric)] if self.losses else np.nan
        if metric == "accuracy":
            return float(np.trace(self.confusion) / self.predicted.sum())
        if metric == "calibration_error" and self.confidence:
            return _calibration_error(self.confidence)
        if self.positive is not None:
            return self.of_class(metric, self.positive)
        if metric == "calibration_intercept":  # the classes' errors would cancel in a mean
            return np.nan
        return float(class_mean(metric, np.array([self.of_class(metric, k) for k in self.codes])))

    def of_class(self, metric: str, code: int) -> float:
        """Return a metric of one class against the rest."""
        if metric in OF_DECISIONS:
            hits, actual = self.confusion[code, code], self.confusion[code].sum()
            return float(decision_rate(metric, hits, actual, self.predicted[code]))
        if metric in OF_RANKS:
            return float(OF_RANKS[metric](self.rankings[code])) if self.rankings else np.nan
        if self.losses is None:
            return np.nan
        ranking = self.rankings[code]
        if metric == "calibration_error":
            return _calibration_error(ranking)
        if code not in self._binned:
            self._binned.clear()
            n_bins = max(self.regression_bins // (len(self.confusion) - 1), _FEWEST_BINS)
            self._binned[code] = ranking.binned(ranking.balanced_bins(n_bins))
        fit = REGRESSIONS[metric](*self._binned[code])
        return float(fit.coef[-1]) if fit else np.nan


def _calibration_error(ranking: Ranking) -> float:
    predicted, observed, rows = binned_rates(ranking, CALIBRATION_BINS)
    return float(np.average(np.abs(predicted - observed), weights=rows))


def decision_rate(metric: str, hits: Array, actual: Array, predicted: Array) -> Array:
    totals = {"precision": predicted, "recall": actual, "f1": (actual + predicted) / 2}
    return quotient(hits, totals[metric])


def class_mean(metric: str, values: Array) -> Array:
    """Average over the first axis, which is of classes, wherever the metric is defined."""
    if metric == "precision":  # a class that is never predicted must not raise the mean
        values = np.nan_to_num(values)
    return quotient(np.nansum(values, axis=0), np.sum(~np.isnan(values), axis=0))
