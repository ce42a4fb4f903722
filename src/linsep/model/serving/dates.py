"""One string as a date or a time, in the formats that the readers give to Polars."""

import re
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from functools import lru_cache

from linsep.base.errors import InputError
from linsep.model.reading import TIME_OF_DAY
from linsep.model.spelling import ISO_DATE, TIMES

_MONTHS = (
    *("january", "february", "march", "april", "may", "june", "july", "august"),
    *("september", "october", "november", "december"),
)
_MONTH_NUMBERS = {name[:n]: i for i, name in enumerate(_MONTHS, 1) for n in (3, None)}
_LAST_YEAR_OF_STRPTIME = 2069
_DIRECTIVE = re.compile(r"%(?:[-_0#:]|\.?[369]?)(.)|(\s+)|(.)", re.DOTALL)
_SHORTHANDS = {
    "%F": ISO_DATE,
    "%D": "%m/%d/%y",
    "%x": "%m/%d/%y",
    "%v": "%e-%b-%Y",
    "%T": "%H:%M:%S",
    "%R": "%H:%M",
    "%r": "%I:%M:%S %p",
    "%+": "%Y-%m-%dT%H:%M:%S%.f%:z",
}
_PATTERNS = {
    "Y": r" ?(?P<year>\d{1,4}+)",
    "y": r" ?(?P<short_year>\d\d?+)",
    "m": r" ?(?P<month>\d\d?+)",
    **dict.fromkeys("bBh", r"(?P<month_name>[A-Za-z]++)"),
    **dict.fromkeys("de", r" ?(?P<day>\d\d?+)"),
    "j": r"(?P<day_of_year>\d{1,3}+)",
    **dict.fromkeys("aA", r"[A-Za-z]++"),
    **dict.fromkeys("HkIl", r" ?(?P<hour>\d\d?+)"),
    "M": r"(?P<minute>\d\d?+)",
    "S": r"(?P<second>\d\d?+)",
    "f": r"(?:\.?(?P<fraction>\d++))?",
    **dict.fromkeys("pP", r"(?P<half>[AaPp])[Mm]"),
    "z": r" ?(?:[Zz]|(?P<sign>[-+])(?P<hours>\d\d)(?::?(?P<minutes>\d\d))?)",
    "%": "%",
}


def read_date(cell: str, format: str, last_year: int | None) -> date | time | None:
    """Parse a day in `format` or in ISO 8601, perhaps with a time. Offsets are taken to UTC."""
    if format == TIME_OF_DAY:
        moment = _read_day(f"2000-01-01 {cell}", ISO_DATE, None)
        return moment.time() if isinstance(moment, datetime) else None
    found = _read_day(cell, format or ISO_DATE, last_year)
    if found or format.startswith("%Y-"):
        return found
    return _read_day(cell, ISO_DATE, None)


def _read_day(cell: str, format: str, last_year: int | None) -> date | None:
    for suffix in ("", *TIMES) if ":" in cell else ("",):
        if (pattern := _pattern(format, suffix)) and (found := pattern.fullmatch(cell)):
            with suppress(ValueError, KeyError, OverflowError):
                return _moment(found.groupdict(), last_year or _LAST_YEAR_OF_STRPTIME)
    return None


@lru_cache(1024)
def _pattern(format: str, suffix: str) -> re.Pattern[str] | None:
    """Return None if the format has a time already, and so takes no `suffix`."""

    def translated(found: re.Match[str]) -> str:
        directive, spaces, literal = found.groups()
        if directive is None:
            return r"\s*+" if spaces else re.escape(literal)
        return _PATTERNS[directive]

    spelt_out = re.sub("%.", lambda found: _SHORTHANDS.get(found[0], found[0]), format)
    if suffix and re.search("%-?[HkIl]", spelt_out):
        return None
    with suppress(KeyError, re.error):
        return re.compile(_DIRECTIVE.sub(translated, spelt_out + suffix), re.ASCII)
    raise InputError(f"A Scorer cannot read dates in the format {format!r}; give them as dates.")


def _moment(parts: dict[str, str], last_year: int) -> date:
    if "year" in parts:
        if (year := int(parts["year"])) < 100:
            raise ValueError("a year of two digits would pass for one of the first century")
    else:
        year = last_year - (last_year - int(parts["short_year"])) % 100
    if "month_name" in parts:
        month = _MONTH_NUMBERS[parts["month_name"].lower()]
    else:
        month = int(parts.get("month", 1))
    day = date(year, month, int(parts.get("day", 1)))
    if "day_of_year" in parts:
        day += timedelta(int(parts["day_of_year"]) - 1)
    if "hour" not in parts:
        return day
    hour = int(parts["hour"])
    if "half" in parts:
        if not 1 <= hour <= 12:
            raise ValueError("no such hour")
        hour = hour % 12 + (12 if parts["half"] in "Pp" else 0)
    microsecond = int((parts.get("fraction") or "").ljust(6, "0")[:6])
    clock = time(hour, int(parts.get("minute", 0)), int(parts.get("second", 0)), microsecond)
    moment = datetime.combine(day, clock)
    if not parts.get("sign"):
        return moment
    offset = timedelta(hours=int(parts["hours"]), minutes=int(parts["minutes"] or 0))
    return moment - offset if parts["sign"] == "+" else moment + offset
