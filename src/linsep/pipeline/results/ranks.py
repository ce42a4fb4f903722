"""Each row's likeliest classes, as a table."""

from typing import Any

import numpy as np
import polars as pl

from linsep.base.arrays import Array
from linsep.base.checks import check_number
from linsep.base.notices import warn
from linsep.model.fitted import Fitted
from linsep.pipeline.results.prediction import Predictions


def predict_top(model: Fitted, data: Any, k: int, **options: Any) -> pl.DataFrame:
    predictions, tables, start = Predictions(model, data, **options), [], 0
    for _, proba in predictions:
        tables.append(ranked(model, proba, k, start))
        start += len(proba)
    warn(predictions.notices)
    return pl.concat(tables)


def ranked(model: Fitted, proba: Array, k: int, start: int) -> pl.DataFrame:
    """Return `k` lines for each row, or one for each class if they are fewer."""
    places = model.top_classes(proba, check_number(k, "k", 1, whole=True))
    lines = {
        "row": np.arange(start, start + len(proba)).repeat(places.shape[1]),
        "rank": np.tile(np.arange(1, places.shape[1] + 1), len(proba)),
        "class": pl.Series(model.classes).gather(places.ravel()),
        "probability": np.take_along_axis(proba, places, axis=1).ravel(),
    }
    return pl.DataFrame(lines)
