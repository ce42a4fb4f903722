"""How well a model did on some rows."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from linsep.base.arrays import Array
from linsep.base.checks import check_number
from linsep.base.errors import InputError
from linsep.base.notices import Notice, warn
from linsep.metrics.base import N_SAMPLES, BaseEvaluation, Rows
from linsep.metrics.cases import Cases, ScoredRows
from linsep.metrics.curves import Curves
from linsep.metrics.measures import METRICS, Measures
from linsep.metrics.ranking import Ranking

if TYPE_CHECKING:
    from linsep.metrics.intervals import Intervals

# Of more classes than this, the likeliest few are worth a metric of their own.
_FEW_CLASSES, _USUAL_RANKS = 10, (3, 5)


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation(Curves, BaseEvaluation):
    """A model's metrics on labelled rows. A metric that is not defined is None.

    With two classes, `auc`, `average_precision`, `precision`, `recall`, `f1`, `ks` and the
    measures of calibration are those of the positive class. With more, they are plain means over
    the classes that occur, each against the rest, except for `calibration_error`. All of them use
    the rows' weights. A row whose label training lacked is a wrong prediction, and is left out of
    the losses and of the classes' curves.

    Attributes
    ----------
    rows : {"new", "training", "cross-validated"}
        What was evaluated. Metrics on training rows flatter a model.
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
    unknown : ndarray of shape (n_classes,)
        One more row of that matrix, for the labels that training lacked.
    notices : tuple of Notice
    """

    rows: Rows
    n_rows: int
    classes: tuple[Any, ...]
    positive: Any
    log_loss: float | None
    brier: float | None
    confusion: Array
    rankings: tuple[Ranking, ...]
    notices: tuple[Notice, ...] = ()
    scored: ScoredRows | None = None
    confidence: Ranking | None = None
    unknown: Array | None = None
    abstain_below: float | None = None

    _NAME, _TITLES = "Evaluation", METRICS

    @property
    def accuracy(self) -> float:
        """The share of rows whose class was predicted."""
        return self.measures.overall("accuracy")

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
        """The mean distance between predicted and observed rates over ten bins of equal weight.

        With more than two classes, those are the probability of the predicted class and the
        accuracy. A mean over classes would vanish as they grow many.
        """
        return self._overall("calibration_error")

    @cached_property
    def calibration_slope(self) -> float | None:
        """The slope of the outcome's log odds on the predicted ones; below 1, those are extreme."""
        return self._overall("calibration_slope")

    @cached_property
    def calibration_intercept(self) -> float | None:
        """What the predicted log odds lack, at a slope of 1; above 0, the risks are too low.

        With more than two classes it is None, and `intervals(cls)` has each class's.
        """
        return self._overall("calibration_intercept")

    @cached_property
    def ks(self) -> float | None:
        """Kolmogorov and Smirnov's distance between the log odds of the class and of the rest."""
        return self._overall("ks")

    @property
    def coverage(self) -> float:
        """The share of rows that get an answer: 1, unless the model abstains."""
        return self._answered[0]

    @property
    def answered_accuracy(self) -> float | None:
        """The accuracy of those answers. All other metrics take the best guess for every row."""
        return _known(self._answered[1])

    def top_k_accuracy(self, k: int) -> float:
        """Return the share of rows whose class is among their `k` likeliest."""
        return float(self._by_rank[: check_number(k, "k", 1, whole=True)].sum())

    def mistakes(self, n: int | None = None) -> pl.DataFrame:
        """Return the rows that were predicted wrongly, those with the least likely labels first.

        Under cross-validation, the first are often rows whose label is wrong.

        Returns
        -------
        polars.DataFrame
            The first `n`: `row` (its position in the data, from 0), `actual`, `predicted`, the
            latter's `probability`, and `actual_probability`.
        """
        from linsep.metrics.mistakes import mistakes

        return mistakes(self._cases("mistakes"), self.classes, n)

    def confused_pairs(self, n: int | None = None) -> pl.DataFrame:
        """Return the `n` commonest pairs of an actual class and another that was predicted for it.

        Returns
        -------
        polars.DataFrame
            `actual`, `predicted`, `rows`, and their `share` of the actual class's rows.
        """
        from linsep.metrics.mistakes import confused_pairs

        has_unknown = self.unknown is not None and self.unknown.any()
        batches = self._cases("confused_pairs") if has_unknown else ()
        return confused_pairs(self.confusion, batches, self.classes, n)

    def intervals(
        self,
        cls: Any = None,
        *,
        level: float = 0.95,
        bootstrap: int = N_SAMPLES,
        random_state: int = 0,
    ) -> pl.DataFrame:
        """Return each metric with its confidence interval, which follows weights and clusters.

        The AUC of one class on independent rows has DeLong's interval. All others rest on the
        standard error over `bootstrap` samples of the rows, or of the clusters in each stratum.

        Parameters
        ----------
        cls : label, optional
            Give the metrics of this class against the rest, in place of the overall ones.
        level : float, default=0.95
        bootstrap : int, default=1000
        random_state : int, default=0

        Returns
        -------
        polars.DataFrame
            `metric`, `estimate`, `ci_low` and `ci_high`.
        """
        code = None if cls is None else self._code(cls)
        uncertainty = self.uncertainty(level, bootstrap, random_state)
        warn(uncertainty.scored.notices)
        return uncertainty.table(code)

    def per_class(self) -> pl.DataFrame:
        """Return each class's weight, precision, recall, F1 and AUC against the rest."""
        codes, of_class = range(len(self.classes)), self.measures.of_class
        metrics = ("precision", "recall", "f1", "auc")
        columns = {name: [_known(of_class(name, code)) for code in codes] for name in metrics}
        return pl.DataFrame({"class": self.classes, "rows": self.confusion.sum(axis=1), **columns})

    def _details(self) -> dict[str, Any]:
        return {"positive": self.positive, "confusion": self.confusion.tolist()}

    @property
    def metrics(self) -> dict[str, float | None]:
        """Each metric by its name. A model of many classes has more, as has one that abstains."""
        found = super().metrics
        if len(self.classes) > _FEW_CLASSES and self.scored and self.rankings:
            found |= {f"top_{k}_accuracy": self.top_k_accuracy(k) for k in _USUAL_RANKS}
        if self.abstain_below is not None:
            found |= {"coverage": self.coverage, "answered_accuracy": self.answered_accuracy}
        return found

    @cached_property
    def measures(self) -> Measures:
        losses = (
            None if self.log_loss is None or self.brier is None else (self.log_loss, self.brier)
        )
        positive = None if self.positive is None else self._code(None)
        return Measures(
            self.confusion, self.rankings, losses, positive, self.confidence, self.unknown
        )

    def uncertainty(
        self, level: float = 0.95, n_samples: int = N_SAMPLES, seed: int = 0
    ) -> "Intervals":
        """Return what computes intervals. The last is kept, as each class's curve needs it."""
        from linsep.metrics.intervals import Intervals

        key, kept = (level, n_samples, seed), self._intervals
        if not kept or kept[0] != key:
            kept[:] = key, Intervals(self.measures, self._for_intervals(), *key)
        return kept[1]

    @cached_property
    def _intervals(self) -> list[Any]:
        return []

    @cached_property
    def _by_rank(self) -> Array:
        from linsep.metrics.mistakes import rank_weights

        return sum(map(rank_weights, self._cases("top_k_accuracy"))) / self.measures.predicted.sum()

    @cached_property
    def _answered(self) -> tuple[float, float]:
        from linsep.metrics.abstaining import answered

        if self.abstain_below is None:
            return 1.0, self.accuracy
        return answered(self._cases("coverage"), self.abstain_below)

    def _cases(self, use: str) -> Iterable[Cases]:
        if self.scored is None or not self.rankings:
            raise InputError(f"{use} needs the rows' predictions, which this evaluation lacks.")
        return self.scored.batches()

    def _overall(self, metric: str) -> float | None:
        return _known(self.measures.overall(metric))


def _known(value: float) -> float | None:
    return None if np.isnan(value) else value
