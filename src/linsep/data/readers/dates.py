"""Dates and times in the usual spellings."""

import re

import polars as pl

from linsep.base.errors import InputError
from linsep.data.readers.cells import FEW_LEVELS, STRAY_SHARE, Cells
from linsep.data.readers.options import option

TIME_OF_DAY = "%X"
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


def best_dates(
    cells: Cells, tidy: pl.Series, given: str | None, known: str | None
) -> tuple[str, pl.Series | None]:
    """Find the format of a column's distinct strings, and parse them if they are dates.

    `given` is the user's format, and `known` the column's type in earlier rows.
    """
    preferred = [format for format in (given, (known or "").removeprefix("date:")) if format]
    probe = cells.column.drop_nulls().head(5).str.strip_chars().to_list()
    probe += tidy.drop_nulls().bottom_k(2).to_list()
    formats = dict.fromkeys(preferred + [f for cell in probe for f in _possible_formats(cell)])
    # A few times of day are the slots of a timetable, which make better levels than numbers.
    if (known or tidy.count() > FEW_LEVELS) and any(re.match(r"\d\d?:\d\d", c) for c in probe):
        formats[TIME_OF_DAY] = None
    try:
        parsed = {format: _read_dates(tidy, format) for format in formats}
    except pl.exceptions.PolarsError:
        raise InputError(f"{given!r} is not a date format such as '%d/%m/%Y'.") from None
    n_best = max((days.count() for days in parsed.values()), default=0)
    if not n_best:
        return "", pl.Series([None] * len(tidy), dtype=pl.Date) if known else None
    best = [format for format, days in parsed.items() if days.count() == n_best]
    if not known and tidy.count() - n_best > max(1, STRAY_SHARE * n_best):
        return "", None
    # A few rows that fit only with day and month swapped are no reason to swap them in all rows.
    best = [format for format in preferred if 2 * parsed[format].count() > n_best][:1] or best
    if len(best) > 1 and (differ := parsed[best[0]].ne_missing(parsed[best[1]])).any():
        place, text = cells.example(differ)
        raise InputError(
            f"{place}: {text!r} may have the day or the month first. Say which: "
            f"{option('date_format', best[0])} or {option('date_format', best[1])}."
        )
    return best[0], parsed[best[0]]


def _possible_formats(cell: str) -> list[str]:
    """The formats that a cell's shape allows. Day-first and month-first both count."""
    for pattern, formats in _DAYS.items():
        if match := re.match(rf"{pattern}(?=$|[ T]\d\d?:)", cell):
            if match[1] == "." and formats[0].startswith("%d"):
                formats = formats[:1]  # nobody puts the month first between dots
            return [format.format(match[1]) for format in formats]
    return []


def _read_dates(cells: pl.Series, format: str) -> pl.Series:
    """Parse days in `format`, each perhaps with a time. Other cells become null.

    Times with an offset are converted to UTC.
    """
    if format == TIME_OF_DAY:
        return _read_dates("2000-01-01 " + cells, "%Y-%m-%d").cast(pl.Datetime).dt.time()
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
