"""The population stability index of each column and of the score: Σ (new - old) log(new / old)."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import polars as pl

from linsep.base.arrays import Array, ratio
from linsep.base.errors import InputError
from linsep.base.notices import Notice, listed
from linsep.base.row_errors import located, refuse_rows
from linsep.designs import Design
from linsep.features.blocks import needed_values
from linsep.features.cells import is_missing
from linsep.features.footprint import Footprint
from linsep.features.frames import read_columns
from linsep.features.responses import response_of
from linsep.features.sketch import MOST_VALUES, Sketch, sketch_size, sketcher, spread_rows
from linsep.features.usable_rows import complete, read_weights
from linsep.model.average_row import outside_bags
from linsep.model.fitted import Fitted
from linsep.model.recipe.columns import UNSEEN, Categories, Numeric
from linsep.model.record import SCORE, Bins
from linsep.pipeline.bins import N_BINS, common_features, deciles, score_parts
from linsep.pipeline.results.prediction import numbered_batches
from linsep.pipeline.results.recalibration import as_fitted
from linsep.present.text import counted
from linsep.readers import Table
from linsep.sources.budget import Memory
from linsep.sources.source import add_up

# The usual reading of the index in credit scoring.
_MODERATE, _LARGE = 0.1, 0.25
# More levels than this are pooled, as chance alone would raise the index with each.
_MOST_LEVELS = 20
# With fewer rows than this for each coefficient, training scores are unlike new ones.
_ROWS_A_COLUMN = 3


class _Batch(NamedTuple):
    frame: pl.DataFrame
    values: dict[str, Array]
    weight: Array | None
    design: Design
    offset: Array | None
    is_complete: Array  # whether the fit would have used the row


class _Tally(NamedTuple):
    """The weights in the bins and at each level, and the rows that lack each column."""

    n_rows: int
    bins: Array
    levels: tuple[Array, ...]
    missing: Array


def drift(
    model: Fitted, table: Table, reference: Table | None, memory: Memory
) -> tuple[pl.DataFrame, list[Notice]]:
    model = as_fitted(model)
    if reference is not None:
        bins = _bins_of(model, reference, memory)
        old = _tally(model, bins, reference, memory)
    elif (saved := model.training.bins) is not None:
        bins, old = saved, _training_tally(model, saved)
    else:
        raise InputError(
            "This model was saved without the distributions of its training rows. Give those rows "
            "as reference= (--reference), or fit the model again."
        )
    new = _tally(model, bins, table, memory)
    indices = _indices(model, bins, old, new)
    names = [SCORE, *sorted(model.recipe.inputs, key=lambda name: -indices.get(name, -1))]
    rows = [(name, psi := indices.get(name), _reading(psi)) for name in names]
    frame = pl.DataFrame(rows, {"column": str, "psi": float, "shift": str}, orient="row")
    unknown = [name for name in names if name not in indices]
    return frame, [*table.notices, *_notices(model, old, new, unknown, reference is None)]


def _reading(psi: float | None) -> str | None:
    if psi is None:
        return None
    return "large" if psi >= _LARGE else "moderate" if psi >= _MODERATE else "slight"


def _indices(model: Fitted, bins: Bins, old: _Tally, new: _Tally) -> dict[str, float]:
    """A name with several rows of bins gets the largest of their indices."""
    pairs = defaultdict(list)
    for name, before, after in zip(bins.names, old.bins, new.bins, strict=True):
        pairs[name].append((before, after))
    for column, before, after in zip(_categories(model), old.levels, new.levels, strict=True):
        pairs[column.name].append(_pooled(before, after))
    places = {name: place for place, name in enumerate(model.recipe.inputs)}

    def shares(name: str, weight: Array, tally: _Tally) -> Array:
        missing = tally.missing[places[name]] / tally.n_rows if name in places else 0.0
        return np.append(ratio(weight, weight.sum()) * (1 - missing), missing)

    def index(name: str, before: Array, after: Array) -> float:
        return _psi(shares(name, before, old), shares(name, after, new), old.n_rows, new.n_rows)

    return {name: max(index(name, *pair) for pair in found) for name, found in pairs.items()}


def _psi(old: Array, new: Array, n_old: int, n_new: int) -> float:
    """A bin that is empty on one side counts as half a row there."""
    before = np.where(old > 0, old, np.minimum(0.5 / n_old, new))
    after = np.where(new > 0, new, np.minimum(0.5 / n_new, old))
    before, after = before[before > 0], after[before > 0]
    return float((after - before) @ np.log(after / before))


def _pooled(old: Array, new: Array) -> tuple[Array, Array]:
    """Pool many levels by how common they were. Unseen ones join the rarest."""
    if (n_seen := np.count_nonzero(old)) <= _MOST_LEVELS:
        return old, new
    order = np.argsort(-old, kind="stable")
    above = (np.cumsum(old[order]) - old[order]) / old.sum()
    bins = (above * _MOST_LEVELS).astype(np.intp)
    bins[n_seen:] = bins[n_seen - 1]
    return np.bincount(bins, old[order]), np.bincount(bins, new[order])


def _categories(model: Fitted) -> list[Categories]:
    return [column for column in model.recipe.columns if isinstance(column, Categories)]


def _training_tally(model: Fitted, bins: Bins) -> _Tally:
    levels = (_without_missing(c, np.append(c.shares, 0)) for c in _categories(model))
    n_rows = max(model.training.n_rows, 1)
    return _Tally(n_rows, bins.shares, tuple(levels), bins.missing * n_rows)


def _without_missing(column: Categories, weights: Array) -> Array:
    """Missing values are counted apart, even if they have a level."""
    if (code := column.code(None)) >= 0:
        weights[code] = 0
    return weights


def _batches(model: Fitted, table: Table, memory: Memory) -> Iterator[_Batch]:
    recipe, response = model.recipe.for_new_rows(table.columns), response_of(model.recipe.target)
    has_trials = response.is_grouped and set(recipe.target.variables).issubset(table.columns)
    columns = [*recipe.inputs, *filter(None, [recipe.weights])]
    columns += recipe.target.variables if has_trials else ()
    is_empty = True
    for start, frame in numbered_batches(table, columns, memory, Footprint(recipe)):
        with located(table.where, start):
            values, weight = read_columns(recipe, frame), read_weights(frame, recipe.weights)
            weight = response.row_weights(frame, weight) if has_trials else weight
            if weight is not None:
                refuse_rows(np.isinf(weight) | (weight < 0), "the weight is negative or infinite.")
                weight = np.nan_to_num(weight)
            design, offset = recipe.build_rows(values, frame.height)
            is_complete = complete(frame, needed_values(recipe))
        if frame.height and (weight is None or weight.any()):
            is_empty = False
            # If no row is complete, a column has gone, and the others can still be compared.
            yield _Batch(frame, values, weight, design, offset, is_complete | ~is_complete.any())
    if is_empty:
        raise InputError(f"{table.name} has no rows of any weight, so it has no distribution.")


def _binned_values(model: Fitted, batch: _Batch, common: Array) -> list[tuple[str, Array]]:
    """Training's scores were those of the rows that it used, so the others' are NaN."""
    numbers = [c.name for c in model.recipe.columns if isinstance(c, Numeric)]
    parts = score_parts(model, batch.design, batch.offset, common)
    parts = [(name, np.where(batch.is_complete, values, np.nan)) for name, values in parts]
    return [(name, batch.values[name]) for name in numbers] + parts


def _bins_of(model: Fitted, table: Table, memory: Memory) -> Bins:
    """Find the edges. The caller counts the rows between them."""
    size, common, names = sketch_size(len(model.recipe.columns)), None, ()

    def sketches(batch: _Batch) -> tuple[Sketch, ...]:
        nonlocal common, names
        if common is None:
            rows = spread_rows(batch.frame.height, None, MOST_VALUES)
            common = common_features(model, [batch.design.take_rows(rows)])
        names, columns = zip(*_binned_values(model, batch, common), strict=True)
        return tuple(map(sketcher(batch.frame.height, batch.weight, size), columns))

    samples = [each.values for each in add_up(map(sketches, _batches(model, table, memory)))]
    assert common is not None
    return Bins(names, *deciles(samples), np.empty(0), common)


def _tally(model: Fitted, bins: Bins, table: Table, memory: Memory) -> _Tally:
    return add_up(_batch_tally(model, bins, batch) for batch in _batches(model, table, memory))


def _batch_tally(model: Fitted, bins: Bins, batch: _Batch) -> _Tally:
    found = defaultdict(list)
    for name, values in _binned_values(model, batch, bins.common):
        found[name].append(values)
    counts = np.zeros(bins.shares.shape)
    for row, name, edges in zip(counts, bins.names, bins.edges, strict=True):
        if not found[name]:
            raise InputError("The model's file is damaged: its bins do not fit its columns.")
        # With so few edges, comparing is quicker than searching. NaN reaches none of them.
        reached = found[name].pop(0) >= np.append(-np.inf, edges)[:, np.newaxis]
        if batch.weight is None:
            row[:] = -np.diff([*map(np.count_nonzero, reached), 0])
        else:
            row[:] = np.bincount(reached.sum(axis=0), batch.weight, len(row) + 1)[1:]
    levels, weight = [], np.where(batch.is_complete, 1 if batch.weight is None else batch.weight, 0)
    for column in _categories(model):
        # The codes begin with that of unseen levels, and then that of missing values.
        by_code = np.bincount(
            batch.values[column.name] - UNSEEN, weight, len(column.levels) - UNSEEN
        )
        levels.append(_without_missing(column, np.append(by_code[-UNSEEN:], by_code[0])))
    masks = (is_missing(batch.frame[name]) for name in model.recipe.inputs)
    missing = np.array([0 if mask is None else np.count_nonzero(mask) for mask in masks])
    return _Tally(batch.frame.height, counts, tuple(levels), missing)


def _notices(
    model: Fitted, old: _Tally, new: _Tally, unknown: list[str], is_of_training: bool
) -> Iterator[Notice]:
    remedy = "give rows that the model has not seen as reference= (--reference)"
    if unknown:
        message = f"A pruned model has no bins of {listed(unknown)}. To measure those, {remedy}."
        yield Notice("drift", tuple(unknown), message)
    if (chance := (N_BINS - 1) * (1 / old.n_rows + 1 / new.n_rows)) > _MODERATE / 2:
        rows = counted(min(old.n_rows, new.n_rows), "row")
        message = f"With {rows}, chance alone gives an index of about {chance:.2f}."
        yield Notice("drift", (), message)
    n_columns = np.count_nonzero(outside_bags(model.recipe))
    if is_of_training and not model.has_curves and old.n_rows < _ROWS_A_COLUMN * n_columns:
        message = (
            "With so few rows for each coefficient, training rows are predicted unlike any new "
            f"rows. For the drift of the predictions, {remedy}."
        )
        yield Notice("drift", (SCORE,), message)
