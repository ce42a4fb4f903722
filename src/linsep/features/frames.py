"""A frame's columns as the plain arrays that a recipe takes, each read as it was in training."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from linsep.base.arrays import Array
from linsep.base.errors import InputError
from linsep.designs import Design, Sparse
from linsep.features.cells import as_days, as_numbers, as_vectors, factorise, finite
from linsep.features.text.documents import documents_in
from linsep.model.recipe.columns import Categories, Date, Numeric, SparseVector, Vector
from linsep.model.recipe.recipe import Column, Recipe
from linsep.readers.formats.svmlight import SPARSE_ROWS, to_csr

_MANY_ROWS, _ROWS_A_LEVEL = 5000, 10


def read_column(column: Column, series: pl.Series) -> Any:
    """Return floats, level codes or a design."""
    match column:
        case Date() if series.dtype == pl.Time and column.workbook_day is not None:
            return column.workbook_day + as_numbers(series)
        case Date():
            return as_days(series)
        case Numeric():
            return finite(as_numbers(series), column.name)
        case Categories():
            names, places = factorise(series)
            if series.dtype == pl.Boolean:
                codes = np.array([*map(column.code_of_truth, (False, True)), column.code(None)])
            else:
                codes = np.array([column.code(name) for name in names])
            codes = codes[: len(names)].astype(np.int32)
            is_in_order = np.array_equal(codes, np.arange(len(codes)))
            return places.astype(np.int32) if is_in_order else codes.take(places)
        case Vector():
            return finite(as_vectors(series, column.n_columns), column.name)
        case SparseVector():
            if series.dtype != SPARSE_ROWS:
                raise InputError(f"Column {column.name!r} must come from an svmlight file.")
            return Sparse(to_csr(series, int(column.indices[-1]) + 1)[:, column.indices])
    return column.design(documents_in(series, column))


def read_columns(
    recipe: Recipe, frame: pl.DataFrame, known: Mapping[str, Any] | None = None
) -> dict[str, Any]:
    """Read a recipe's columns, and derive the others. Those `known` are not read again."""
    values = dict(known or {})
    if frame.height >= _MANY_ROWS:
        values |= _level_codes([c for c in recipe.columns if c.name not in values], frame)
    for column in recipe.columns:
        if column.name not in values:
            values[column.name] = read_column(column, frame[column.name])
    return values | recipe.derive(values)


def _level_codes(columns: list[Column], frame: pl.DataFrame) -> dict[str, Array]:
    """Look up strings among the known levels, all columns at once. Few need another look."""
    named = {
        column.name: column
        for column in columns
        if isinstance(column, Categories)
        and frame[column.name].dtype == pl.String
        and len(column.levels) * _ROWS_A_LEVEL <= frame.height
    }
    found = frame.select(
        pl.nth(frame.get_column_index(name))
        .cast(pl.Enum(column.levels), strict=False)
        .to_physical()
        for name, column in named.items()
    )
    codes = {each.name: each.fill_null(0).to_numpy().astype(np.int32) for each in found}
    for each in found:
        if each.has_nulls():
            others = each.is_null().arg_true()
            codes[each.name][others] = read_column(named[each.name], frame[each.name][others])
    return codes


def design_and_offsets(recipe: Recipe, frame: pl.DataFrame) -> tuple[Design, Array | None]:
    """Return what a rule needs to score every row."""
    return recipe.build_rows(read_columns(recipe, frame), frame.height)


def design_of(recipe: Recipe, frame: pl.DataFrame) -> Design:
    return design_and_offsets(recipe, frame)[0]
