"""Tables by term: importance, one term's shape, and the points of new rows."""

from typing import Any

import numpy as np
import polars as pl

from linsep.base.arrays import Array
from linsep.base.errors import InputError
from linsep.base.notices import Notice, listed, warn
from linsep.features.cells import as_numbers, from_days
from linsep.inference.average_row import average_row_of, term_means, term_scores
from linsep.inference.importance import importance_table, recorded_importance
from linsep.inference.main_effects import transferred, transfers
from linsep.inference.scorecard import Scorecard
from linsep.inference.shapes import Axis, Shapes, linear_rule_of, score_names
from linsep.inference.table import with_interval
from linsep.model.fitted import Fitted
from linsep.pipeline.results.prediction import Predictions


def importance(model: Fitted, data: Any = None, **options: Any) -> pl.DataFrame:
    if data is not None:
        return importance_table(model, _measured_importance(model, data, **options))
    found, inexact = recorded_importance(model)
    if inexact:
        message = (
            f"The importance of {listed(inexact)} is estimated from a standard deviation, or left "
            "out. To measure it, pass rows as data."
        )
        warn([Notice("importance", tuple(inexact), message)])
    return importance_table(model, found)


def _measured_importance(model: Fitted, data: Any, **options: Any) -> Array:
    coef, recipe, average = linear_rule_of(model).coef, model.recipe, average_row_of(model)
    means = term_means(recipe, coef, average)
    moves = list(transfers(recipe, coef, average.by_column(recipe)[0]))
    batches = Predictions(model, data, **options)
    weights = recipe.for_new_rows(batches.table.columns).weights
    if weights is not None and weights not in batches.columns:
        batches.columns.append(weights)
    sums, total = np.zeros(means.shape), 0.0
    for frame, read, design, _ in batches.read_batches():
        weight = np.nan_to_num(as_numbers(frame[weights])) if weights else np.ones(frame.height)
        total += weight.sum()
        for place, scores in enumerate(term_scores(design, recipe.spans, coef)):
            scores += transferred(moves, recipe.spans[place], recipe, read)
            sums[place] += weight @ np.abs(scores - means[place])
    if total <= 0:
        raise InputError(f"{batches.table.name} has no rows to measure importance on.")
    warn(batches.notices)
    return sums / total


def shape_table(model: Fitted, term: str, level: float = 0.95) -> pl.DataFrame:
    shape, names = Shapes(model).named(term), score_names(model)
    size = shape.contribution.shape
    score, *places = np.indices(size).reshape(len(size), -1)
    low, high = band(model, shape.contribution, shape.std_error, level)
    share = np.broadcast_to(np.nan if shape.share is None else shape.share, size)
    numbers = {"contribution": shape.contribution, "ci_low": low, "ci_high": high, "share": share}
    columns = {"class": pl.Series(names).gather(score)}
    for axis, at in zip(shape.axes, places, strict=True):
        is_taken = axis.name in columns or axis.name in numbers
        columns[f"{axis.name} (value)" if is_taken else axis.name] = _cells(axis).gather(at)
    for name, values in numbers.items():
        columns[name] = pl.Series(values.ravel(), nan_to_null=True)
    return pl.DataFrame(columns)


def band(
    model: Fitted, centre: Array, std_error: Array | None, level: float
) -> tuple[Array, Array]:
    """The two ends of a pointwise interval, which are NaN if the model has no errors."""
    error = np.full(centre.shape, np.nan) if std_error is None else std_error
    ends = with_interval(centre, error, level, model.estimates)
    return ends["ci_low"], ends["ci_high"]


def _cells(axis: Axis) -> pl.Series:
    if axis.kind != "curve":
        return pl.Series(axis.labels, dtype=pl.String)
    numbers = pl.Series(axis.points, nan_to_null=True)
    return from_days(numbers) if axis.unit == "date" else numbers


def points_table(card: Scorecard, batches: Predictions, reasons: int) -> pl.DataFrame:
    tables = [card.of_rows(read, len(frame), reasons) for frame, read, *_ in batches.read_batches()]
    warn(batches.notices)
    return pl.concat(tables)
