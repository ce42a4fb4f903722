"""A frame's labelled rows as a block of cases, to fit or to score."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from linsep.base.arrays import Array
from linsep.base.row_errors import among
from linsep.features.frames import read_columns
from linsep.features.responses import response_of
from linsep.features.usable_rows import kept_rows, only, read_weights
from linsep.model.recipe.columns import Numeric, SparseVector
from linsep.model.recipe.expressions import Expression
from linsep.model.recipe.recipe import Recipe
from linsep.model.text.column import TextColumn
from linsep.sources.source import Block


def training_rows(recipe: Recipe, frame: pl.DataFrame) -> Array:
    """Mark the rows that training uses."""
    return kept_rows(frame, recipe.target, recipe.weights, needed_values(recipe))


def needed_values(recipe: Recipe) -> list[Expression]:
    """The columns and conditions without whose value training leaves a row out."""
    if recipe.missing != "drop":
        return []
    derived = {each.column.name: each.expression for each in recipe.derived}
    columns = (c for c in recipe.used_columns if not isinstance(c, TextColumn | SparseVector))
    return [derived.get(column.name, column.name) for column in columns]


def training_block(
    recipe: Recipe, frame: pl.DataFrame, start: int = 0, known: Mapping[str, Any] | None = None
) -> Block:
    """The cases of the rows that training uses."""
    return _block(recipe, frame, training_rows(recipe, frame), start, known)


def labelled_block(
    recipe: Recipe,
    frame: pl.DataFrame,
    known: Mapping[str, Any] | None = None,
    codes: Array | None = None,
) -> Block:
    """All rows with a label, their missing values treated as in prediction.

    Any `codes` take the place of those rows' labels.
    """
    return _block(recipe, frame, kept_rows(frame, recipe.target, recipe.weights), 0, known, codes)


def _block(
    recipe: Recipe,
    frame: pl.DataFrame,
    kept: Array,
    start: int,
    known: Mapping[str, Any] | None,
    codes: Array | None = None,
) -> Block:
    frame, response = only(frame, kept), response_of(recipe.target)
    with among(kept):
        known = {**_single_precision(recipe, frame), **(known or {})}
        design, offset = recipe.build_rows(read_columns(recipe, frame, known), frame.height)
        weight = response.case_weights(frame, read_weights(frame, recipe.weights))
        label, sets = response.codes(frame) if codes is None else codes, response.sets(frame)
        if sets is not None and weight is not None:
            from linsep.features.matched_sets import require_same_in_sets

            require_same_in_sets(weight, sets, str(recipe.weights), "a weight is a whole set's")
    if len(label) > frame.height:
        rows = response.row_of_each_case(frame.height)
        design, offset = design.take_rows(rows), None if offset is None else offset[rows]
    return Block(design, label, weight, offset, start, sets)


def _single_precision(recipe: Recipe, frame: pl.DataFrame) -> dict[str, Array]:
    """Complete columns of float32 enter the design as they are, which halves its size."""
    numeric = (frame[column.name] for column in recipe.columns if type(column) is Numeric)
    stored = {series.name: series.to_numpy() for series in numeric if series.dtype == pl.Float32}
    return {name: values for name, values in stored.items() if np.isfinite(values).all()}
