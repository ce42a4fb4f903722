"""Sums over rows that have lists of labels. They add up across batches and folds."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from linsep.base.arrays import Array
from linsep.model.links import LINKS, MULTILABEL_LINK

MOST_RANKS = 100
MOST_MISTAKES = 100_000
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
        has, predicted = np.zeros((2, n_rows, len(cases.names)), bool)
        has[cases.rows, cases.codes], predicted[:, :n_known] = True, cases.predicted
        losses = -_LINK.log_proba(np.where(has[:, :n_known], scores, -scores)).sum(axis=1)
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

    def __add__(self, other: "LabelSums") -> "LabelSums":
        return LabelSums(
            self.n_rows + other.n_rows,
            self.totals + other.totals,
            self.by_rank + other.by_rank,
            _summed(pl.concat([self.by_label, other.by_label]), "class"),
            _summed(pl.concat([self.pairs, other.pairs]), "actual", "predicted"),
            _surest(pl.concat([self.mistakes, other.mistakes])),
        )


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
