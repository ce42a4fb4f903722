"""Dates and times in the usual spellings."""

import re
from collections.abc import Sequence
from itertools import pairwise

import polars as pl

from linsep.base.errors import InputError
from linsep.model.reading import TIME_OF_DAY, window_end
from linsep.model.spelling import ISO_DATE, TIMES, formats_of

_PROBED_CELLS = 20
# Programs disagree about the century of these years, and agree about the others.
_DISPUTED_YEARS = range(30, 70)
_EARLIEST_YEAR, _LATEST_YEAR = 1900, 2049


def best_formats(
    cells: pl.Series, preferred: Sequence[str | None], *, times: bool
) -> tuple[list[str], int]:
    """The formats that read the most of some distinct strings, and how many they read.

    The `preferred` formats are the user's and the training file's. `times` admits times of day.
    """
    given = [format for format in preferred if format]
    probe = cells.head(_PROBED_CELLS).to_list()
    formats = dict.fromkeys(given + [format for cell in probe for format in formats_of(cell)])
    if times and any(re.match(r"\d\d?:\d\d", cell) for cell in probe):
        formats[TIME_OF_DAY] = None
    counts = {format: read_dates(cells, format).count() for format in formats}
    if not (most := max(counts.values(), default=0)):
        return [], 0
    # A few rows that fit only with day and month swapped are no reason to swap them in all rows.
    for format in given:
        if 2 * counts[format] > most:
            return [format], most
    return [format for format, count in counts.items() if count == most], most


def last_year(cells: pl.Series, format: str) -> int | None:
    """The latest year that two digits stand for: the one that keeps these dates together."""
    if "%y" not in format:
        return None
    years = sorted(set(_read_dates(cells, format).dt.year().drop_nulls() % 100))
    if not any(year in _DISPUTED_YEARS for year in years):
        return _LATEST_YEAR
    # The dates end where the longest run of unused years begins.
    *others, (unused, end) = sorted((b - a, a) for a, b in pairwise([*years, years[0] + 100]))
    end = _LATEST_YEAR - (_LATEST_YEAR - end) % 100
    if any(2 * other > unused for other, _ in others) or end + unused - 100 < _EARLIEST_YEAR:
        raise InputError(
            f"Column {cells.name!r} has years of two digits, as in {cells[0]!r}, so far apart that "
            "their century is unclear, and no date_format can tell it. Write them with four digits."
        )
    return window_end(end + unused - 100, end)


def read_dates(cells: pl.Series, format: str, last_year: int | None = None) -> pl.Series:
    """Parse dates in `format`, or in ISO 8601. Other cells become null."""
    try:
        days = _read_dates(cells, format or ISO_DATE)
    except pl.exceptions.PolarsError:
        raise InputError(f"{format!r} is not a date format such as '%d/%m/%Y'.") from None
    if last_year and "%y" in format:
        centuries = (last_year - days.dt.year()) // 100
        days = days.dt.offset_by(pl.lit((100 * centuries).cast(pl.String) + "y"))
    if days.null_count() == cells.null_count() or format.startswith(("%Y-", TIME_OF_DAY)):
        return days
    # A workbook's own dates stand among those that were typed as text.
    others = _read_dates(cells, ISO_DATE)
    return days.fill_null(others) if others.count() else days


def _read_dates(cells: pl.Series, format: str) -> pl.Series:
    """Parse days in `format`, each perhaps with a time. Other cells become null.

    Times with an offset are converted to UTC.
    """
    if format == TIME_OF_DAY:
        return _read_dates("2000-01-01 " + cells, ISO_DATE).cast(pl.Datetime).dt.time()
    if re.search("%[HITRsc+]", format):
        return _read_times(cells, format)
    if not re.search("%-?[dejFDxv]", format):  # a month stands for its first day
        cells, format = ("1|" + cells).alias(cells.name), f"%d|{format}"
    days = cells.str.to_date(format, strict=False)
    if "%Y" in format:
        # A two-digit year would pass for one of the first century.
        days = days.set((days.dt.year() < 100).fill_null(False), None)
    if days.null_count() == cells.null_count() or not cells.str.contains(":", literal=True).any():
        return days
    times = days.cast(pl.Datetime("us"))
    for time in TIMES:
        unread = cells.filter(times.is_null()).drop_nulls()
        if unread.is_empty():
            break
        if _read_times(unread.head(100), format + time).count():
            times = times.fill_null(_read_times(cells, format + time))
    return times


def _read_times(cells: pl.Series, format: str) -> pl.Series:
    return cells.str.to_datetime(format, time_unit="us", strict=False).dt.replace_time_zone(None)
