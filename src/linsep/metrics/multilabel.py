"""How well a multilabel model did on some rows."""

from dataclasses import dataclass
from typing import Any

import polars as pl

from linsep.base.checks import check_number
from linsep.base.notices import Notice, warn
from linsep.metrics.base import N_SAMPLES, BaseEvaluation, Rows
from linsep.metrics.cases import ScoredRows
from linsep.metrics.label_sums import MOST_RANKS, LabelSums
from linsep.metrics.mistakes import commonest, first_rows

_METRICS = {
    "micro_f1": "Micro F1",
    "macro_f1": "Macro F1",
    "precision": "Precision",
    "recall": "Recall",
    "accuracy": "Exactly right",
    "log_loss": "Log loss",
}
USUAL_RANKS = (1, 3, 5)


@dataclass(frozen=True, eq=False, repr=False)
class MultilabelEvaluation(BaseEvaluation):
    """A multilabel model's metrics on labelled rows. A metric that is not defined is None.

    All of them use the rows' weights. A label that training lacked counts as missed.

    Attributes
    ----------
    rows : {"new", "training", "cross-validated"}
        What was evaluated. Metrics on training rows flatter a model.
    n_rows : int
    classes : tuple
        The model's labels.
    notices : tuple of Notice
    """

    rows: Rows
    n_rows: int
    classes: tuple[Any, ...]
    sums: LabelSums
    notices: tuple[Notice, ...] = ()
    scored: ScoredRows | None = None

    _NAME, _TITLES = "MultilabelEvaluation", _METRICS

    @property
    def micro_f1(self) -> float | None:
        """The harmonic mean of `precision` and `recall`, which common labels dominate."""
        return self._pooled(_F1)

    @property
    def macro_f1(self) -> float | None:
        """The mean of each label's F1, over the labels that occur or are predicted."""
        return self.sums.by_label.select(_F1.fill_nan(None).mean()).item()

    @property
    def precision(self) -> float | None:
        """Of all the labels that were predicted, the share that are right."""
        return self._pooled(_PRECISION)

    @property
    def recall(self) -> float | None:
        """Of all the labels that the rows have, the share that were predicted."""
        return self._pooled(_RECALL)

    @property
    def accuracy(self) -> float:
        """The share of rows whose whole list of labels was predicted."""
        return float(self.sums.totals[2] / self.sums.totals[0])

    @property
    def log_loss(self) -> float:
        """A row's mean log loss, summed over the labels that the model has."""
        return float(self.sums.log_loss / self.sums.totals[0])

    def precision_at(self, k: int) -> float:
        """Return the mean share of a row's `k` likeliest labels that it has."""
        return self._within(k, 0) / k

    def top_k_accuracy(self, k: int) -> float:
        """Return the share of rows that have one or more of their `k` likeliest labels."""
        return self._within(k, 1)

    def intervals(
        self, *, level: float = 0.95, bootstrap: int = N_SAMPLES, random_state: int = 0
    ) -> pl.DataFrame:
        """Return each `metric`, its `estimate`, `ci_low` and `ci_high`, as an `Evaluation` does."""
        from linsep.metrics.label_intervals import label_intervals

        scored = self._for_intervals()
        names, request = self.sums.by_label["class"].to_list(), (level, bootstrap, random_state)
        table = label_intervals(self.metrics, names, USUAL_RANKS, scored, request)
        warn(scored.notices)
        return table

    def per_class(self) -> pl.DataFrame:
        """Return each label's weight, precision, recall and F1."""
        measures = {"precision": _PRECISION, "recall": _RECALL, "f1": _F1}
        table = self.sums.by_label.select("class", "rows", **measures).fill_nan(None)
        return self._typed(table, "class")

    def mistakes(self, n: int | None = None) -> pl.DataFrame:
        """Return the labels that were missed or wrongly given, the surest first.

        Returns
        -------
        polars.DataFrame
            The first `n`, of 100,000 at most: `row` (its position in the data, from 0), `class`,
            `mistake` ("missed" or "added") and the label's `probability`.
        """
        kind = pl.when("is_missed").then(pl.lit("missed")).otherwise(pl.lit("added"))
        table = self.sums.mistakes.select("row", "class", kind.alias("mistake"), "probability")
        return self._typed(first_rows(table, n), "class")

    def confused_pairs(self, n: int | None = None) -> pl.DataFrame:
        """Return the `n` commonest pairs of a missed label and one given wrongly in the same row.

        Returns
        -------
        polars.DataFrame
            `actual`, `predicted`, `rows`, and their `share` of the rows that have `actual`.
        """
        sizes = self.sums.by_label.select(actual="class", size="rows")
        share = pl.col("rows") / pl.col("size")
        pairs = self.sums.pairs.join(sizes, "actual").with_columns(share=share).drop("size")
        return self._typed(commonest(pairs, n), "actual", "predicted")

    def _details(self) -> dict[str, Any]:
        return {"per_class": self.per_class().to_dicts()}

    @property
    def metrics(self) -> dict[str, float | None]:
        """Each metric by its name."""
        ranked = {f"precision_at_{k}": self.precision_at(k) for k in USUAL_RANKS}
        return super().metrics | ranked

    def _pooled(self, measure: pl.Expr) -> float | None:
        return self.sums.by_label.drop("class").sum().select(measure.fill_nan(None)).item()

    def _within(self, k: int, kind: int) -> float:
        check_number(k, "k", 1, MOST_RANKS, whole=True)
        return float(self.sums.by_rank[kind, :k].sum() / self.sums.totals[0])

    def _typed(self, table: pl.DataFrame, *columns: str) -> pl.DataFrame:
        """Labels that are numbers become numbers again, unless an unknown one is a word."""
        names = self.sums.by_label["class"]
        if isinstance(self.classes[0], str) or names.cast(pl.Int64, strict=False).has_nulls():
            return table
        return table.cast(dict.fromkeys(columns, pl.Int64))


_PRECISION = pl.col("hits") / pl.col("predicted")
_RECALL = pl.col("hits") / pl.col("rows")
_F1 = 2 * pl.col("hits") / (pl.col("rows") + pl.col("predicted"))
