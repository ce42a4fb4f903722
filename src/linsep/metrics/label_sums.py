"""Sums over rows that have lists of labels. They add up across batches and folds."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from linsep.base.arrays import Array
from linsep.base.slices import narrow_slices
from linsep.model.links import LINKS, MULTILABEL_LINK
from linsep.sources.source import add_up

MOST_RANKS = 100
MOST_MISTAKES = 100_000
# Sums take many steps of Polars, so their pieces are this much larger than the cache.
_NARROWING = 8
_LINK = LINKS[MULTILABEL_LINK]


class LabelCases(NamedTuple):
    """One batch of scored rows. `scores` and `predicted` have a column for each known label.

    Row `rows[i]` has the label `names[codes[i]]`. Those that the model does not know come last.
    """

    position: Array  # in the table
    weight: Array
    scores: Array
    predicted: Array
    rows: Array
    codes: Array
    names: Sequence[str]
    columns: pl.DataFrame | None = None  # each row's cluster, stratum or segment

    @property
    def row(self) -> Array:
        return self.position

    @property
    def weights(self) -> Array:
        return self.weight

    @property
    def n_bytes(self) -> int:
        return sum(part.nbytes for part in self if isinstance(part, np.ndarray))

    def take(self, rows: Array) -> "LabelCases":
        place = np.full(len(self.weight), -1)
        place[rows] = np.arange(len(rows))
        kept = place[self.rows] >= 0
        return LabelCases(
            self.position[rows],
            self.weight[rows],
            self.scores[rows],
            self.predicted[rows],
            place[self.rows[kept]],
            self.codes[kept],
            self.names,
            None if self.columns is None else self.columns[rows],
        )

    def outcomes(self) -> tuple[Array, Array, Array]:
        """Mark the labels that each row has, and those predicted. Give each row's log loss too."""
        n_rows, n_known = self.scores.shape
        has, predicted = np.zeros((2, n_rows, len(self.names)), bool)
        has[self.rows, self.codes], predicted[:, :n_known] = True, self.predicted
        margins = np.where(has[:, :n_known], self.scores, -self.scores)
        return has, predicted, -_LINK.log_proba(margins).sum(axis=1)


@dataclass(frozen=True)
class LabelSums:
    """Labels go by name, since a fold's model may lack some.

    Attributes
    ----------
    totals : array
        The rows' weight, their log loss, and the weight of those predicted exactly.
    by_rank : array
        For each rank, the weight of the rows that have the label at that rank; and of those for
        which it is the first that they have.
    by_label : polars.DataFrame
        `class`, and the weights of its `rows`, of those `predicted`, and of the `hits`.
    pairs : polars.DataFrame
        The weight of the `rows` in which `actual` was missed and `predicted` was wrongly given.
    mistakes : polars.DataFrame
        The surest.
    """

    n_rows: int
    totals: Array
    by_rank: Array
    by_label: pl.DataFrame
    pairs: pl.DataFrame
    mistakes: pl.DataFrame

    @classmethod
    def of(cls, cases: LabelCases) -> "LabelSums":
        weight, scores = cases.weight, cases.scores
        n_rows, n_known = scores.shape
        has, predicted, losses = cases.outcomes()
        is_wrong = has != predicted
        totals = np.array([np.ones(n_rows), losses, ~is_wrong.any(axis=1)]) @ weight
        sums = {"rows": has, "predicted": predicted, "hits": has & predicted}
        names = pl.Series(cases.names, dtype=pl.String)
        by_label = pl.DataFrame({"class": names} | {n: weight @ m for n, m in sums.items()})

        rows, codes = np.nonzero(is_wrong)
        proba = _LINK.proba(scores[rows, np.minimum(codes, n_known - 1)]) * (codes < n_known)
        wrong = pl.DataFrame(
            {
                "row": cases.position[rows],
                "class": names.gather(codes),
                "is_missed": has[rows, codes],
                "probability": proba,
                "rows": weight[rows],
            }
        )
        missed = wrong.filter("is_missed").select("row", "rows", actual="class")
        added = wrong.filter(~pl.col("is_missed")).select("row", predicted="class")
        pairs = _summed(missed.join(added, "row").drop("row"), "actual", "predicted")
        by_rank = _by_rank(scores, has, weight)
        return cls(n_rows, totals, by_rank, by_label, pairs, _surest(wrong.drop("rows")))

    @property
    def log_loss(self) -> float:
        return self.totals[1]

    def __add__(self, other: "LabelSums") -> "LabelSums":
        return LabelSums(
            self.n_rows + other.n_rows,
            self.totals + other.totals,
            self.by_rank + other.by_rank,
            _summed(pl.concat([self.by_label, other.by_label]), "class"),
            _summed(pl.concat([self.pairs, other.pairs]), "actual", "predicted"),
            _surest(pl.concat([self.mistakes, other.mistakes])),
        )


def label_sums(cases: LabelCases) -> LabelSums:
    n_rows, n_labels = cases.scores.shape
    pieces = narrow_slices(n_rows, n_labels // _NARROWING)
    return add_up(LabelSums.of(cases.take(np.arange(p.start, p.stop))) for p in pieces)


def _by_rank(scores: Array, has: Array, weight: Array) -> Array:
    order = np.argsort(-scores, axis=1, kind="stable")[:, :MOST_RANKS]
    is_hit = np.take_along_axis(has, order, axis=1)
    found = np.zeros((2, MOST_RANKS))
    found[0, : is_hit.shape[1]] = weight @ is_hit
    found[1] = np.bincount(is_hit.argmax(axis=1), weight * is_hit.any(axis=1), MOST_RANKS)
    return found


def _summed(table: pl.DataFrame, *keys: str) -> pl.DataFrame:
    return table.group_by(keys, maintain_order=True).sum()


def _surest(mistakes: pl.DataFrame) -> pl.DataFrame:
    error = (pl.col("is_missed").cast(pl.Float64) - pl.col("probability")).abs()
    return mistakes.sort(-error, "row", "class").head(MOST_MISTAKES)
