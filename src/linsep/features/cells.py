"""What a cell means, whatever type its frame gave it: a number, a day or a level's name."""

import numpy as np
import polars as pl

from linsep.base.errors import InputError

_MICROSECONDS_A_DAY = 86_400_000_000
ISO_DATE = r"^\d{4}-\d{2}-\d{2}([T ]\d{2}:\d{2}(:\d{2}(\.\d+)?)?(Z|[+-]\d{2}:?\d{2})?)?$"
_ISO_FORMATS = ("%F", "%FT%T%.f", "%FT%R", "%FT%T%.f%#z", "%FT%R%#z")


def is_words(series: pl.Series) -> bool:
    return series.dtype in (pl.String, pl.Categorical, pl.Enum)


def as_numbers(series: pl.Series) -> np.ndarray:
    """Floats, with NaN for whatever is missing or no number. Time is counted in days."""
    if is_words(series):
        series = series.cast(pl.String).str.strip_chars()
    elif series.dtype.is_nested() or series.dtype in (pl.Object, pl.Binary):
        raise InputError(f"Column {series.name!r} must hold numbers, not {series.dtype}.")
    elif series.dtype == pl.Duration:
        series = series.dt.total_microseconds() / _MICROSECONDS_A_DAY
    elif series.dtype == pl.Time:
        series = series.to_physical() / (1000 * _MICROSECONDS_A_DAY)
    elif series.dtype.is_temporal():
        raise InputError(f"Column {series.name!r} holds dates where numbers are needed.")
    return series.cast(pl.Float64, strict=False).to_numpy()


def as_days(series: pl.Series) -> np.ndarray:
    """Days since 1970-01-01 (UTC), with NaN for whatever is missing or no date."""
    if series.null_count() == len(series):
        return np.full(len(series), np.nan)
    if is_words(series):
        words = series.cast(pl.String).str.strip_chars().str.replace(" ", "T", literal=True)
        attempts = (
            pl.first().str.to_datetime(form, time_unit="us", time_zone="UTC", strict=False)
            for form in _ISO_FORMATS
        )
        series = words.to_frame().select(pl.coalesce(attempts)).to_series()
    elif series.dtype not in (pl.Date, pl.Datetime):
        raise InputError(f"Column {series.name!r} must hold dates, not {series.dtype}.")
    return series.dt.epoch("us").cast(pl.Float64).to_numpy() / _MICROSECONDS_A_DAY


def as_names(series: pl.Series) -> pl.Series:
    """Spell each value as a level's name, the same for 2 and 2.0. Blank text is missing."""
    if series.dtype.is_nested() or series.dtype == pl.Object:
        raise InputError(f"Column {series.name!r} holds {series.dtype}, which cannot be levels.")
    if series.dtype.is_float():
        return (series.fill_nan(None) + 0.0).cast(pl.String).str.strip_suffix(".0")
    if series.dtype == pl.Duration:
        return series.dt.to_string("polars")
    names = series.cast(pl.String)
    return names.replace("", None) if is_words(series) else names


def factorise(series: pl.Series) -> tuple[list[str | None], np.ndarray]:
    """The names of the distinct values, and each row's place among them.

    Only the distinct values are spelt. Some may be unused, and None stands for missing.
    """
    if series.dtype == pl.Boolean:
        return ["false", "true", None], series.cast(pl.UInt8).fill_null(2).to_numpy()
    if series.dtype == pl.Enum:
        names = as_names(series.dtype.categories).to_list()  # type: ignore[attr-defined]
        return [*names, None], series.to_physical().cast(pl.Int32).fill_null(len(names)).to_numpy()
    if series.dtype.is_integer() and series.null_count() < len(series):
        low, high = int(series.min()), int(series.max())  # type: ignore[arg-type]
        if high - low < min(len(series), 1 << 16) and high < 1 << 62:
            places = series.cast(pl.Int64).fill_null(high + 1).to_numpy() - low
            return [*map(str, range(low, high + 1)), None], places
    if series.dtype != pl.String:
        series = as_names(series)
    distinct = series.drop_nulls().unique()
    return factorise(series.cast(pl.Enum(distinct)))
