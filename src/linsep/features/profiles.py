"""The values that each curve's argument takes in the training rows, whatever their order."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from linsep.base.arrays import Array
from linsep.base.row_errors import among
from linsep.features.blocks import training_rows
from linsep.features.distribution import Histogram, Quantiles, Window
from linsep.features.frames import read_columns
from linsep.features.responses import response_of
from linsep.features.usable_rows import only, read_weights
from linsep.model.recipe.local_bases import Hats
from linsep.model.recipe.recipe import Recipe

# So many quantiles stand for a column with too many distinct values to count.
_QUANTILES = 1023
_TINY = 1e-280  # smaller values count as 0, since a slope between two of them would overflow


def value_counts(
    scan: Callable[..., Any], recipe: Recipe, curves: Sequence[Hats], are_counts: bool
) -> list[tuple[Array, Array, float]]:
    """Return for each curve its distinct values, the share of the rows with each, and with none.

    Counts weigh as repeated rows. Sampling weights are ignored, as they are for splines.
    """
    if not curves:
        return []
    total, *found = scan(_histograms, recipe, dict.fromkeys(curves), are_counts)
    histograms = dict(zip(curves, found, strict=True))
    searches = {
        c: Quantiles(h, _QUANTILES, with_ends=True) for c, h in histograms.items() if h.shift
    }
    while windows := {c: window for c, search in searches.items() if (window := search.window)}:
        _, *closer = scan(_histograms, recipe, windows, are_counts)
        for curve, histogram in zip(windows, closer, strict=True):
            searches[curve].narrow(histogram)
    result = []
    for curve, histogram in histograms.items():
        known = histogram.counts.sum() / total
        if curve in searches:
            values, counts = np.unique(searches[curve].values_below, return_counts=True)
        else:
            values, counts = histogram.values, histogram.counts
        if (is_tiny := (values != 0) & (np.abs(values) < _TINY)).any():
            values, places = np.unique(np.where(is_tiny, 0, values), return_inverse=True)
            counts = np.bincount(places, counts)
        missing = 1 - known if known < 1 - 1e-12 else 0.0
        result.append((values, counts * (known / (counts.sum() or 1)), missing))
    return result


def _histograms(
    frame: pl.DataFrame, recipe: Recipe, windows: dict[Hats, Window | None], are_counts: bool
) -> tuple[Any, ...]:
    kept = training_rows(recipe, frame)
    frame, names = only(frame, kept), {name for curve in windows for name in curve.variables}
    needed = replace(
        recipe, columns=tuple(c for c in recipe.columns if c.name in names), derived=()
    )
    histograms = []
    with among(kept):
        weights = read_weights(frame, recipe.weights) if are_counts else None
        counts = response_of(recipe.target).row_weights(frame, weights)
        columns = read_columns(needed, frame)
        for curve, window in windows.items():
            values, own = np.asarray(needed.argument(curve, columns), np.float64), counts
            if (is_missing := np.isnan(values)).any():
                values, own = values[~is_missing], None if counts is None else counts[~is_missing]
            histograms.append((window.histogram if window else Histogram.of)(values, own))
    return frame.height if counts is None else float(counts.sum()), *histograms
