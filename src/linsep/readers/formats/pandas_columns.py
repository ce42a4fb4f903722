"""Columns of pandas as columns of Polars, also without PyArrow, which pandas users may lack."""

from typing import Any

import numpy as np
import polars as pl

from linsep.base.errors import InputError
from linsep.readers.formats.objects import from_objects, spelt


def from_pandas(name: str, column: Any, *, is_label: bool = False) -> pl.Series:
    dtype = column.dtype
    if isinstance(dtype, np.dtype) and dtype.kind in "biuf":
        values = column.to_numpy()
        return pl.Series(name, values.astype(float) if dtype.itemsize > 8 else values)
    if dtype.name == "category":
        return _categories(name, column, is_label=is_label)
    if dtype.name.startswith("interval"):
        return _categories(name, column.astype("category"), is_label=False)
    if dtype.name.startswith("period"):
        column = column.dt.to_timestamp()
    elif dtype.name.startswith("Sparse"):
        return from_pandas(name, column.sparse.to_dense(), is_label=is_label)
    elif dtype.kind == "M" and _is_offset(column.dt.tz if hasattr(column.dt, "tz") else None):
        column = column.dt.tz_convert("UTC")
    if dtype.kind != "O" or not isinstance(dtype, np.dtype) or _holds_strings_or_lists(column):
        try:
            return pl.Series(name, pl.from_pandas(column))
        except (ImportError, ValueError, TypeError, OverflowError, NotImplementedError):
            pass
    values = column.astype(object).where(column.notna(), None).tolist()
    if any(isinstance(value, str) for value in values):
        if is_label:
            _refuse_look_alikes(name, values)
        values = [str(value) if isinstance(value, bool) else value for value in values]
    return from_objects(name, values)


def _is_offset(zone: Any) -> bool:
    """Polars knows only the time zones that have a name."""
    return zone is not None and not (getattr(zone, "key", None) or getattr(zone, "zone", None))


def _holds_strings_or_lists(column: Any) -> bool:
    first = column.head(100).dropna().head(1).tolist()
    return bool(first) and isinstance(first[0], str | list | np.ndarray)


def _categories(name: str, column: Any, *, is_label: bool) -> pl.Series:
    """Levels in their declared order. Labels keep their own type."""
    categories = column.cat.categories
    if categories.dtype.name.startswith(("interval", "period")):
        levels = pl.Series(name, list(map(str, categories)), pl.String)
    else:
        levels = from_pandas(name, categories.to_series())
    if levels.dtype.is_nested() or levels.dtype in (pl.Duration, pl.Binary):
        levels = pl.Series(name, list(map(str, categories)), pl.String)
    # pandas sorts the words that it is given no order for, which is no order of the user's.
    is_undeclared = not column.cat.ordered and categories.is_monotonic_increasing
    if is_label and levels.dtype == pl.String and is_undeclared:
        levels = levels.cast(pl.Categorical)
    elif levels.dtype == pl.String or not is_label:
        levels = spelt(levels).replace("-0", "0") if levels.dtype.is_float() else spelt(levels)
        levels = levels.cast(pl.Enum(levels.unique(maintain_order=True)))
    return levels.gather(pl.Series(column.cat.codes.to_numpy()).replace(-1, None))


def _refuse_look_alikes(name: str, values: list[Any]) -> None:
    texts = {value for value in values if isinstance(value, str)}
    rows = [i for i, v in enumerate(values) if not isinstance(v, str | None) and str(v) in texts]
    if rows:
        value = values[rows[0]]
        raise InputError(
            f"Column {name!r} has both {value!r} and {str(value)!r}: {len(rows):,} such cells are "
            f"not text, the first in row {rows[0] + 1:,}. Give all its values one type."
        )
