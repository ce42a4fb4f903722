"""What a cell means, whatever type its frame gave it: a number, a day or a level's name."""

import math
from collections.abc import Iterable

import numpy as np
import polars as pl

from linsep.base.errors import InputError
from linsep.base.row_errors import RowError, refuse_rows
from linsep.readers.formats.objects import spelt

_MICROSECONDS_A_DAY = 86_400_000_000
# Up to here, Python looks cells up in less time than Polars takes to make an Enum.
_FEW_CELLS = 1000


def is_words(series: pl.Series) -> bool:
    return series.dtype in (pl.String, pl.Categorical, pl.Enum)


def is_missing(series: pl.Series) -> np.ndarray | None:
    """Mark the cells without a value. None stands for a mask that marks nothing."""
    if isinstance(series.dtype, pl.List | pl.Array) and series.dtype.inner.is_numeric():
        lists = series.cast(pl.List(pl.Float32))
        missing = lists.list.eval(pl.element().is_nan().fill_null(True)).list.any().fill_null(True)
        return missing.to_numpy()
    if series.dtype.is_float() and math.isnan(series.sum()):
        return np.isnan(series.to_numpy())
    return series.is_null().to_numpy() if series.has_nulls() else None


def as_numbers(series: pl.Series) -> np.ndarray:
    """Floats, with NaN where they are missing. Spans and times of day are counted in days."""
    if is_words(series):
        numbers = series.cast(pl.String).cast(pl.Float64, strict=False)
        if (words := (numbers.is_null() & series.is_not_null()).arg_true()).len():
            raise RowError(
                words[0], f"column {series.name!r} must hold numbers, not {series[words[0]]!r}."
            )
        series = numbers
    elif series.dtype == pl.Duration:
        series = series.dt.total_microseconds() / _MICROSECONDS_A_DAY
    elif series.dtype == pl.Time:
        series = series.to_physical() / (1000 * _MICROSECONDS_A_DAY)
    elif not series.dtype.is_numeric() and series.dtype not in (pl.Boolean, pl.Null):
        raise InputError(f"Column {series.name!r} must hold numbers, not {series.dtype}.")
    return series.cast(pl.Float64).to_numpy()


def as_stored(series: pl.Series) -> np.ndarray:
    """Like `as_numbers`, but float32 stays as it is, which spares a copy. Compute in float64."""
    return series.to_numpy() if series.dtype == pl.Float32 else as_numbers(series)


def as_days(series: pl.Series) -> np.ndarray:
    """Days since 1970-01-01 (UTC), with NaN where they are missing."""
    if series.null_count() == len(series):
        return np.full(len(series), np.nan)
    if series.dtype not in (pl.Date, pl.Datetime):
        row = series.is_not_null().arg_true()[0]
        raise RowError(
            row,
            f"column {series.name!r} must hold dates, not {series[row]!r:.40}; "
            "write them as 2024-01-31, or format the cells as dates.",
        )
    return series.dt.epoch("us").cast(pl.Float64).to_numpy() / _MICROSECONDS_A_DAY


def as_vectors(series: pl.Series, length: int) -> np.ndarray:
    """One row of floats for each list, with NaN where a list or an entry is missing."""
    if series.null_count() == len(series):
        return np.full((len(series), length), np.nan)
    if not isinstance(series.dtype, pl.List | pl.Array):
        raise InputError(f"Column {series.name!r} must hold lists of numbers, not {series.dtype}.")
    lengths = series.list.len() if series.dtype == pl.List else series.arr.len()
    if (wrong := (lengths != length).arg_true()).len():
        raise RowError(
            wrong[0],
            f"column {series.name!r} has {lengths[wrong[0]]:,} numbers, "
            f"where every vector needs {length:,}. Correct it, or fit with the column in ignore=.",
        )
    floats = pl.Float32 if series.dtype.inner == pl.Float32 else pl.Float64
    return series.cast(pl.Array(floats, length), strict=False).to_numpy()


def finite(numbers: np.ndarray, name: str) -> np.ndarray:
    refuse_rows(np.isinf(numbers), f"column {name!r} is infinite; correct it, or leave it empty.")
    return numbers


def as_names(series: pl.Series) -> pl.Series:
    """Spell each value as a level's name, the same for 2 and 2.0."""
    if series.dtype.is_nested() or series.dtype == pl.Object:
        raise InputError(f"Column {series.name!r} holds {series.dtype}, which cannot be levels.")
    return spelt(series.fill_nan(None) if series.dtype.is_float() else series)


def with_level_codes(series: pl.Series) -> pl.Series:
    """The same values as a sorted Enum, whose rows are quick to count and to look up."""
    names = as_names(series)
    return names.cast(pl.Enum(names.drop_nulls().unique().sort()))


def factorise(series: pl.Series) -> tuple[list[str | None], np.ndarray]:
    """The names of the distinct values, and each row's place among them.

    Only the distinct values are spelt. Some may be unused, and None stands for missing.
    """
    if series.dtype == pl.Boolean:
        return _with_missing(["false", "true"], series.cast(pl.UInt8))
    if series.dtype == pl.Enum:
        names = series.dtype.categories.to_list()  # type: ignore[attr-defined]
        return _with_missing(names, series.to_physical())
    if series.dtype.is_integer() and series.null_count() < len(series):
        low, high = int(series.min()), int(series.max())  # type: ignore[arg-type]
        if high - low < min(len(series), 1 << 16) and high < 1 << 62:
            places = series.cast(pl.Int64) - low if low else series.cast(pl.Int64)
            return _with_missing(map(str, range(low, high + 1)), places)
    if len(series) > _FEW_CELLS:
        return factorise(with_level_codes(series))
    cells = as_names(series).to_list()
    names = sorted(set(cells), key=lambda name: (name is None, name))
    place = {name: number for number, name in enumerate(names)}
    return names, np.array([place[cell] for cell in cells], np.int32)


def _with_missing(names: Iterable[str], places: pl.Series) -> tuple[list[str | None], np.ndarray]:
    spelt: list[str | None] = list(names)
    if not places.has_nulls():
        return spelt, places.to_numpy()
    return [*spelt, None], places.cast(pl.Int32).fill_null(len(spelt)).to_numpy()


def from_days(days: pl.Series) -> pl.Series:
    """Undo `as_days`."""
    return (days * _MICROSECONDS_A_DAY).round().cast(pl.Int64).cast(pl.Datetime("us"))
