"""Which rows a model got wrong, by how many ranks, and which classes it takes for each other."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import polars as pl

from linsep.base.arrays import Array
from linsep.base.checks import check_number
from linsep.metrics.cases import Cases
from linsep.model.links import sigmoid
from linsep.model.recipe.target import spelt_label


def first_rows(table: pl.DataFrame, n: int | None) -> pl.DataFrame:
    return table if check_number(n, "n", 1, whole=True, or_else=(None,)) is None else table[:n]


def commonest(pairs: pl.DataFrame, n: int | None) -> pl.DataFrame:
    pairs = pairs.select("actual", "predicted", "rows", "share")
    return first_rows(pairs.sort(-pl.col("rows"), -pl.col("share"), "actual", "predicted"), n)


def rank_weights(cases: Cases) -> Array:
    """Return the weight of the cases whose class comes first, second and so on."""
    n_classes = cases.class_scores.shape[1]
    cases = cases.known(n_classes)
    scores, label = cases.class_scores, cases.label[:, np.newaxis]
    own = np.take_along_axis(scores, label, axis=1)
    # A tie goes to the first class, as in prediction.
    is_ahead = (scores > own) | ((scores == own) & (np.arange(n_classes) < label))
    return np.bincount(is_ahead.sum(axis=1), cases.weights, n_classes)


def mistakes(batches: Iterable[Cases], classes: Sequence[Any], n: int | None) -> pl.DataFrame:
    """A label that the model lacks has the probability 0."""
    order, found = ("actual_probability", -pl.col("probability"), "row"), []
    for cases in batches:
        wrong = cases.take(np.flatnonzero(cases.label != cases.predicted))
        assert wrong.row is not None and wrong.losses is not None
        table = {
            "row": wrong.row.astype(np.int64),
            **_spelt(classes, wrong.label, wrong.predicted, wrong.unknown),
            "probability": sigmoid(wrong.confidence),
            "actual_probability": np.where(wrong.label < len(classes), np.exp(-wrong.losses[0]), 0),
        }
        found.append(first_rows(pl.DataFrame(table).sort(order), n))
    # The cases of a counted row may have been held out in several folds.
    rows = pl.concat(found).sort(order).unique(["row", "actual"], keep="first", maintain_order=True)
    return _typed(first_rows(rows, n), classes)


def confused_pairs(
    confusion: Array, batches: Iterable[Cases], classes: Sequence[Any], n: int | None
) -> pl.DataFrame:
    """The `batches` add the labels that the model lacks."""
    actual, predicted = np.nonzero(confusion)
    cells = [_spelt(classes, actual, predicted) | {"rows": confusion[actual, predicted]}]
    for cases in batches:
        other = cases.take(np.flatnonzero(cases.label == len(classes)))
        names = _spelt(classes, other.label, other.predicted, other.unknown)
        cells.append(names | {"rows": other.weights})
    pairs = pl.concat(map(pl.DataFrame, cells)).group_by("actual", "predicted").sum()
    pairs = pairs.with_columns(share=pl.col("rows") / pl.sum("rows").over("actual"))
    return _typed(commonest(pairs.filter(pl.col("actual") != pl.col("predicted")), n), classes)


def _spelt(
    classes: Sequence[Any], label: Array, predicted: Array, unknown: Array | None = None
) -> dict[str, Any]:
    names = pl.Series([*map(spelt_label, classes), None], dtype=pl.String)
    actual = names.gather(label)
    if unknown is not None:
        actual = actual.fill_null(pl.Series(unknown.tolist(), dtype=pl.String))
    return {"actual": actual, "predicted": names.gather(predicted)}


def _typed(table: pl.DataFrame, classes: Sequence[Any]) -> pl.DataFrame:
    """Give the labels the type of the classes, unless an unknown one is not of that type."""
    labels = pl.Series(classes)
    if labels.dtype == pl.Boolean and table["actual"].is_in(["false", "true"]).all():
        return table.with_columns(pl.col("actual", "predicted") == "true")
    if (
        labels.dtype.is_numeric()
        and not table["actual"].cast(labels.dtype, strict=False).has_nulls()
    ):
        return table.with_columns(pl.col("actual", "predicted").cast(labels.dtype))
    return table
