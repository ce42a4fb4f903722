"""The values of a model's numeric columns in its training rows, however many those are."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from linsep.base.arrays import Array
from linsep.features.blocks import training_rows
from linsep.features.distribution import Histogram, Quantiles
from linsep.features.frames import read_column
from linsep.features.responses import response_of
from linsep.model.fitted import Fitted
from linsep.model.recipe.columns import Date, Numeric
from linsep.pipeline.results.prediction import new_rows, numbered_batches
from linsep.pipeline.results.row_tables import training_batches
from linsep.sources.source import add_up

_MOST_DIGITS = 10


def quantiles_of(model: Fitted, data: Any, names: list[str], count: int) -> dict[str, Array]:
    """Return so many evenly spaced quantiles. Counts weigh as rows, as they do for knots."""
    if not names:
        return {}
    whole = _histograms(model, data, dict.fromkeys(names, Histogram.of))
    searches = {name: Quantiles(each, count) for name, each in zip(names, whole, strict=True)}
    while windows := {name: s.window.histogram for name, s in searches.items() if s.window}:
        for name, closer in zip(windows, _histograms(model, data, windows), strict=True):
            searches[name].narrow(closer)
    return {name: search.values for name, search in searches.items()}


def quartiles_of(model: Fitted, data: Any, names: list[str]) -> dict[str, list[float]]:
    found = quantiles_of(model, data, names, 3)
    return {name: rounded(model.recipe.column(name), values) for name, values in found.items()}


def two_valued(model: Fitted, data: Any, names: list[str]) -> dict[str, list[float]]:
    """Find the numbers that have just two values in the training rows."""
    recipe = model.recipe
    seen = {name: np.empty(0) for name in names if isinstance(recipe.column(name), Numeric)}
    for _, frame in numbered_batches(new_rows(model, data), recipe.training_inputs):
        kept = training_rows(recipe, frame)
        for name in list(seen):
            values = np.append(seen.pop(name), read_column(recipe.column(name), frame[name])[kept])
            values = values[~np.isnan(values)]
            ends = np.unique([values.min(), values.max()]) if values.size else values
            if np.isin(values, ends).all():
                seen[name] = ends
        if not seen:
            break
    return {name: ends.tolist() for name, ends in seen.items() if len(ends) == 2}


def rounded(column: Numeric, values: Array) -> list[float]:
    """Keep two digits of each value and of their range, or the day of a date."""
    sizes = np.abs(np.append(values, np.ptp(values)))
    sizes = sizes[np.isfinite(sizes) & (sizes > sizes[-1] / 100)]
    digits = 1 - math.floor(math.log10(sizes.min())) if sizes.size else _MOST_DIGITS
    return [round(v, 0 if isinstance(column, Date) else digits) + 0.0 for v in values.tolist()]


def _histograms(
    model: Fitted, data: Any, makers: Mapping[str, Callable[[Array, Array], Histogram]]
) -> tuple[Histogram, ...]:
    recipe, found = model.recipe, list[tuple[Histogram, ...]]()
    for _, frame, block in training_batches(model, data):
        counts = response_of(recipe.target).by_row(block.weights).sum(axis=1)
        if model.training.weight_type == "sampling":
            counts = np.ones(frame.height)
        batch = []
        for name, make in makers.items():
            values = read_column(recipe.column(name), frame[name])
            batch.append(make(values[~np.isnan(values)], counts[~np.isnan(values)]))
        found = [add_up([*found, tuple(batch)])]
    return found[0]
