"""Dates and times in the usual spellings."""

import re

import polars as pl

_TIMES = (
    *(" %H:%M:%S%.f", "T%H:%M:%S%.f", " %H:%M", "T%H:%M", " %I:%M:%S %p", " %I:%M %p"),
    *("T%H:%M:%S%.f%#z", " %H:%M:%S%.f%#z", " %H:%M:%S%.f UTC"),
)
# A pattern for the start of a cell, and the formats that it may stand for.
_DAYS = {
    r"\d{4}([-/.])\d\d?\1\d\d?": ("%Y{0}%m{0}%d",),
    r"\d\d?([-/.])\d\d?\1\d{4}": ("%d{0}%m{0}%Y", "%m{0}%d{0}%Y"),
    r"\d\d?(/)\d\d?/\d\d": ("%d/%m/%y", "%m/%d/%y"),
    r"\d\d(\.)\d\d\.\d\d": ("%d.%m.%y",),
    r"\d\d?([- ]?)[A-Za-z]{3,9}\1\d{4}": ("%d{0}%B{0}%Y",),
    r"\d\d?([- ])[A-Za-z]{3}\1\d\d": ("%d{0}%b{0}%y",),
    r"[A-Za-z]{3,9} \d\d?(,?) \d{4}": ("%B %d{0} %Y",),
    r"\d{4}(年)\d\d?月\d\d?日": ("%Y年%m月%d日",),
}


def possible_formats(cell: str) -> list[str]:
    """The formats that a cell's shape allows. Day-first and month-first both count."""
    for pattern, formats in _DAYS.items():
        if match := re.match(rf"{pattern}(?=$|[ T]\d\d?:)", cell):
            if match[1] == "." and formats[0].startswith("%d"):
                formats = formats[:1]  # nobody puts the month first between dots
            return [format.format(match[1]) for format in formats]
    return []


def read_dates(cells: pl.Series, format: str) -> pl.Series:
    """Parse days in `format`, each perhaps with a time. Other cells become null.

    Times with an offset are converted to UTC.
    """
    if re.search("%[HITRsc+]", format):
        return _read_times(cells, format)
    days = cells.str.to_date(format, strict=False)
    if "%Y" in format:
        # A two-digit year would pass for one of the first century.
        days = days.set((days.dt.year() < 100).fill_null(False), None)
    if days.null_count() == cells.null_count() or not cells.str.contains(":", literal=True).any():
        return days
    times = days.cast(pl.Datetime("us"))
    for time in _TIMES:
        unread = cells.filter(times.is_null()).drop_nulls()
        if unread.is_empty():
            break
        if _read_times(unread.head(100), format + time).count():
            times = times.fill_null(_read_times(cells, format + time))
    return times


def _read_times(cells: pl.Series, format: str) -> pl.Series:
    return cells.str.to_datetime(format, time_unit="us", strict=False).dt.replace_time_zone(None)
