"""Python objects, and the odder types of Polars, as columns that the parser knows."""

import datetime as dt
from collections.abc import Sequence
from contextlib import suppress
from decimal import Decimal
from typing import Any

import numpy as np
import polars as pl

from linsep.model.spelling import PANDAS_MISSING, native

# True fractions among words. As text they would fall under the file's decimal mark.
MIXED = pl.Struct({"number": pl.Float64, "text": pl.String})
_NUMBERS = {bool, int, float, Decimal}
# Other unknown objects, such as UUIDs, are named by their text.
_NO_LEVELS = {set, frozenset, complex}
# Beyond this, a float no longer holds every integer.
LARGEST_WHOLE = 2.0**53


def from_objects(name: str, values: Sequence[Any]) -> pl.Series:
    """A column of the one type that holds all values without loss."""
    kinds = set(map(type, values)) - {type(None)}
    if any(issubclass(kind, np.generic) or kind.__name__ in PANDAS_MISSING for kind in kinds):
        return from_objects(name, list(map(native, values)))
    if float in kinds and not kinds <= _NUMBERS:
        values = [
            None if isinstance(value, float) and value != value else value for value in values
        ]
        kinds = set(map(type, values)) - {type(None)}
    if len(kinds) > 1 and kinds <= _NUMBERS:
        number = int if kinds == {bool, int} else float
        values, kinds = [None if value is None else number(value) for value in values], {number}
    elif kinds - {dt.date} and all(issubclass(kind, dt.date) for kind in kinds):
        values, kinds = list(map(_instant, values)), {dt.datetime}
    if np.ndarray in kinds and len({v.dtype.kind for v in values if type(v) is np.ndarray}) > 1:
        # An empty array holds floats, whatever the others hold.
        values = [value.tolist() if type(value) is np.ndarray else value for value in values]
    if len(kinds) <= 1 or kinds <= {list, tuple, np.ndarray}:
        with suppress(pl.exceptions.PolarsError, TypeError, ValueError, OverflowError):
            column = pl.Series(name, values, strict=not kinds.isdisjoint({int}))
            if column.dtype != pl.Object or kinds <= _NO_LEVELS:
                return column
    fractions = [v if isinstance(v, float) and not v.is_integer() else None for v in values]
    texts = [_text(v) if f is None else None for v, f in zip(values, fractions, strict=True)]
    if fractions.count(None) == len(fractions):
        return pl.Series(name, texts, pl.String)
    return pl.DataFrame([fractions, texts], MIXED.to_schema(), orient="col").to_struct(name)


def _instant(value: dt.date | None) -> dt.datetime | None:
    if isinstance(value, dt.datetime):
        return value.astimezone(dt.UTC).replace(tzinfo=None) if value.tzinfo else value
    return None if value is None else dt.datetime.combine(value, dt.time())


def _text(value: Any) -> str | None:
    if value is None:
        return None
    return str(value).lower() if isinstance(value, bool) else str(value)


def whole_as_integers(floats: pl.Series) -> pl.Series:
    """For formats that store every number as a float."""
    is_whole = ((floats == floats.floor()) & (floats.abs() < LARGEST_WHOLE)).all()
    return floats.cast(pl.Int64) if is_whole else floats


def spelt(column: pl.Series) -> pl.Series:
    """The values as text, the same for 2 and 2.0."""
    if column.dtype == MIXED:
        return column.struct["text"].fill_null(spelt(column.struct["number"])).alias(column.name)
    if column.dtype == pl.Duration:
        return column.dt.to_string("polars")
    text = column.cast(pl.String)
    return text.str.strip_suffix(".0") if column.dtype.is_float() else text


def is_standard(dtype: pl.DataType) -> bool:
    odd_types = pl.BaseExtension, pl.Categorical, pl.Object, pl.Decimal, pl.Float16
    return not isinstance(dtype, odd_types)


def standard(column: pl.Series) -> pl.Series:
    """The same values in one of the common types."""
    dtype = column.dtype
    if isinstance(dtype, pl.BaseExtension):
        return standard(column.ext.storage())
    if isinstance(dtype, pl.Categorical):
        return column.cast(pl.String)
    if isinstance(dtype, pl.Object):
        return from_objects(column.name, column.to_list())
    if isinstance(dtype, pl.Decimal):
        return column.cast(pl.Float64)
    return column.cast(pl.Float32) if isinstance(dtype, pl.Float16) else column
