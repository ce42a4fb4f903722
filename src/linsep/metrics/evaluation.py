"""How well a model did on some rows."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from linsep.base.arrays import Array
from linsep.base.checks import check_number
from linsep.base.errors import InputError
from linsep.base.notices import Notice, listed, warn
from linsep.metrics.calibration import binned_rates, probability
from linsep.metrics.cases import Cases, ScoredRows
from linsep.metrics.measures import METRICS, Measures
from linsep.metrics.ranking import Ranking

if TYPE_CHECKING:
    import polars as pl

    from linsep.metrics.intervals import Intervals

Rows = Literal["new", "training", "cross-validated"]

HEADINGS = {
    "new": "Metrics on {:,} rows",
    "training": "Metrics on the {:,} training rows, which flatter the model",
    "cross-validated": "Cross-validated metrics on {:,} rows",
}

N_SAMPLES = 1000
# Of more classes than this, the likeliest few are worth a metric of their own.
_FEW_CLASSES, _USUAL_RANKS = 10, (3, 5)
_PERCENTAGES = np.arange(1, 100) / 100


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation:
    """A model's metrics on labelled rows. A metric that is not defined is None.

    With two classes, `auc`, `average_precision`, `precision`, `recall`, `f1`, `ks` and the
    measures of calibration are those of the positive class. With more, they are plain means over
    the classes that occur, each against the rest, except for `calibration_error`. All of them use
    the rows' weights. A row whose label training lacked is a wrong prediction, and is left out of
    the losses and of the classes' curves.

    Attributes
    ----------
    rows : {"new", "training", "cross-validated"}
        What was scored. Metrics on training rows flatter a model.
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

    @property
    def heading(self) -> str:
        """Say which rows were scored, and how many."""
        return HEADINGS[self.rows].format(self.n_rows)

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
        """Kolmogorov and Smirnov's distance between the scores of the class and of the rest."""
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

    def mistakes(self, n: int | None = None) -> "pl.DataFrame":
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

    def confused_pairs(self, n: int | None = None) -> "pl.DataFrame":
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
    ) -> "pl.DataFrame":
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

    def per_class(self) -> "pl.DataFrame":
        """Return each class's weight, precision, recall, F1 and AUC against the rest."""
        codes, of_class = range(len(self.classes)), self.measures.of_class
        metrics = ("precision", "recall", "f1", "auc")
        columns = {name: [_known(of_class(name, code)) for code in codes] for name in metrics}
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
        self._require_probabilities("calibration")
        if bins < 1:
            raise InputError(f"bins must be at least 1, not {bins}.")
        predicted, observed, rows = binned_rates(self.rankings[self._code(cls)], bins)
        return _frame({"predicted": predicted, "observed": observed, "rows": rows})

    def calibration_curve(self, cls: Any = None, *, level: float = 0.95) -> "pl.DataFrame":
        """Return a class's observed rate as a smooth function of the predicted one, with a band.

        The curve is a logistic regression on a restricted cubic spline of the predicted log odds.
        `ci_low` and `ci_high` are pointwise limits, which follow the design as `intervals` does.
        """
        self._require_probabilities("calibration")
        return self.uncertainty(level).calibration_curve(self._code(cls))

    def decision_curve(
        self, cls: Any = None, *, thresholds: Sequence[float] | None = None
    ) -> "pl.DataFrame":
        """Return the net benefit of acting on the rows whose risk reaches each threshold.

        At a threshold t, a false alarm costs t / (1 - t) of what a hit gains (Vickers and Elkin
        2006). A model is of use where it beats both acting on all rows and acting on none.

        Parameters
        ----------
        cls : label, optional
            The class to act on; by default the positive one.
        thresholds : list of float, optional
            By default 1% to 99%.

        Returns
        -------
        polars.DataFrame
            `threshold`, `net_benefit`, `treat_all`, `treat_none`, and `treated`, the share of the
            rows that are acted on.
        """
        self._require_probabilities("decision curve")
        if self.scored and self.scored.is_matched:
            raise InputError("A decision curve needs risks, which matched sets do not give.")
        given = _PERCENTAGES if thresholds is None else np.ravel(np.array(thresholds, object))
        at = np.array([check_number(t, "Each threshold", 0, 1, strict=True) for t in given])
        ranking, odds = self.rankings[self._code(cls)], at / (1 - at)
        n_treated = len(ranking.score) - np.searchsorted(ranking.score, np.log(odds))
        hits, false_alarms = (np.append(0, side) / self.confusion.sum() for side in ranking.above)
        return _frame(
            {
                "threshold": at,
                "net_benefit": hits[n_treated] - odds * false_alarms[n_treated],
                "treat_all": hits[-1] - odds * false_alarms[-1],
                "treat_none": np.zeros(len(at)),
                "treated": hits[n_treated] + false_alarms[n_treated],
            }
        )

    def to_dict(self) -> dict[str, Any]:
        """Return the metrics as plain Python values."""
        return {
            "rows": self.rows,
            "n_rows": self.n_rows,
            "classes": list(self.classes),
            "positive": self.positive,
            **{name: getattr(self, name) for name in METRICS},
            **self.routing_metrics,
            "confusion": self.confusion.tolist(),
            "notices": [notice.message for notice in self.notices],
        }

    def __repr__(self) -> str:
        values = {name: getattr(self, name) for name in METRICS}
        shown = [f"{name}={value:.4f}" for name, value in values.items() if value is not None]
        return f"Evaluation(rows={self.rows!r}, n_rows={self.n_rows}, {', '.join(shown)})"

    @property
    def routing_metrics(self) -> dict[str, float | None]:
        """The metrics that only a model of many classes has, or one that abstains."""
        found: dict[str, float | None] = {}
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

        if self.scored is None:
            raise InputError("Intervals need the scored rows, which this evaluation lacks.")
        key, kept = (level, n_samples, seed), self._intervals
        if not kept or kept[0] != key:
            kept[:] = key, Intervals(self.measures, self.scored, *key)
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
            raise InputError(f"{use} needs the rows' scores, which this evaluation lacks.")
        return self.scored.batches()

    def _overall(self, metric: str) -> float | None:
        return _known(self.measures.overall(metric))

    def _require_probabilities(self, purpose: str) -> None:
        if self.log_loss is None:
            raise InputError(f"This model gives no probabilities, so it has no {purpose}.")

    def _code(self, cls: Any) -> int:
        cls = self.positive if cls is None else cls
        if cls not in self.classes:
            raise InputError(f"Name one of the classes: {listed(self.classes)}.")
        return self.classes.index(cls)

    def _curve(self, cls: Any) -> tuple[Array, Array, Array]:
        code = self._code(cls)
        if not self.rankings:
            raise InputError("This model gives no scores to draw a curve from.")
        if not self.confusion[code].any():
            raise InputError(f"No row has the class {self.classes[code]!r}, so it has no curve.")
        ranking = self.rankings[code]
        score = ranking.score[::-1]
        return score if self.log_loss is None else probability(score), *ranking.above


def _known(value: float) -> float | None:
    return None if np.isnan(value) else value


def _frame(columns: dict[str, Any]) -> "pl.DataFrame":
    import polars as pl

    return pl.DataFrame(columns)
