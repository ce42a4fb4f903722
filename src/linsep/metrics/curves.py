"""An evaluation's curves, each of one class against the rest."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import polars as pl

from linsep.base.arrays import Array
from linsep.base.checks import check_number
from linsep.base.errors import InputError
from linsep.base.notices import listed
from linsep.metrics.calibration import binned_rates
from linsep.metrics.cases import ScoredRows
from linsep.metrics.ranking import Ranking
from linsep.model.links import sigmoid

_MOST_BINS = 100_000
_PERCENTAGES = np.arange(1, 100) / 100


class Curves:
    """The methods of `Evaluation` that read its `rankings`."""

    classes: tuple[Any, ...]
    positive: Any
    log_loss: float | None
    confusion: Array
    rankings: tuple[Ranking, ...]
    scored: ScoredRows | None
    uncertainty: Callable[..., Any]

    def roc(self, cls: Any = None) -> pl.DataFrame:
        """Return the ROC curve of a class (by default the positive one), starting at (0, 0)."""
        threshold, hits, false_alarms = self._curve(cls)
        if not false_alarms[-1]:
            raise InputError("A ROC curve needs rows of at least two classes.")
        return pl.DataFrame(
            {
                "threshold": np.append(np.inf, threshold),
                "false_positive_rate": np.append(0, false_alarms / false_alarms[-1]),
                "true_positive_rate": np.append(0, hits / hits[-1]),
            }
        )

    def precision_recall(self, cls: Any = None) -> pl.DataFrame:
        """Return precision and recall of a class at each threshold, from the highest down."""
        threshold, hits, false_alarms = self._curve(cls)
        precision = hits / (hits + false_alarms)
        return pl.DataFrame(
            {"threshold": threshold, "precision": precision, "recall": hits / hits[-1]}
        )

    def calibration(self, cls: Any = None, bins: int = 10) -> pl.DataFrame:
        """Return a class's mean predicted and observed rate in bins of about equal weight."""
        self._require_probabilities("calibration")
        bins = check_number(bins, "bins", 1, _MOST_BINS, whole=True)
        predicted, observed, rows = binned_rates(self.rankings[self._code(cls)], bins)
        return pl.DataFrame({"predicted": predicted, "observed": observed, "rows": rows})

    def calibration_curve(self, cls: Any = None, *, level: float = 0.95) -> pl.DataFrame:
        """Return a class's observed rate as a smooth function of the predicted one, with a band.

        The curve is a logistic regression on a restricted cubic spline of the predicted log odds.
        `ci_low` and `ci_high` are pointwise limits, which follow the design as `intervals` does.
        """
        self._require_probabilities("calibration")
        return self.uncertainty(level).calibration_curve(self._code(cls))

    def decision_curve(
        self, cls: Any = None, *, thresholds: Sequence[float] | None = None
    ) -> pl.DataFrame:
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
        return pl.DataFrame(
            {
                "threshold": at,
                "net_benefit": hits[n_treated] - odds * false_alarms[n_treated],
                "treat_all": hits[-1] - odds * false_alarms[-1],
                "treat_none": np.zeros(len(at)),
                "treated": hits[n_treated] + false_alarms[n_treated],
            }
        )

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
            raise InputError("This model gives no decision values to draw a curve from.")
        if not self.confusion[code].any():
            raise InputError(f"No row has the class {self.classes[code]!r}, so it has no curve.")
        ranking = self.rankings[code]
        score = ranking.score[::-1]
        return score if self.log_loss is None else sigmoid(score), *ranking.above
