"""How cells spell missing values, truths, numbers and dates.

The readers apply these rules to whole columns in Polars, so its engine and `re` take each pattern.
"""

import re
from typing import Any

import numpy as np

PADDING = " \t\r\n\0\u00a0\u2009\u202f\u3000\ufeff"
TRUTHS = {"true": True, "false": False, "1": True, "0": False}

PANDAS_MISSING = ("NAType", "NaTType")
# Missing in any column. "None" and "-" are absent: they are often real levels.
MISSING_WORDS = ("NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", r"\N", "?")

# Missing in a column of numbers, dates or booleans, in any letter case.
NO_NUMBER = frozenset(word.lower() for word in MISSING_WORDS) | {
    *("", ".", "..", "-", "--", "–", "—", "n.a.", "none", "nil", "nat", "missing"),
    *("#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"),
    *("#spill!", "#calc!"),
}

# One thousand or so, or one and a bit: only other numbers can tell.
EITHER_MARK = r"[-+]?[1-9][0-9]{0,2}[.,][0-9]{3}"
# By decimal mark, what may set off thousands.
THOUSANDS = {".": "[,'’ ]", ",": "[.'’ ]"}
DASHES = "[−–]"
_CURRENCY = r"\s*[$€£¥円₹]\s*"
_ACCOUNTING_ZERO = rf"^{_CURRENCY}[-—]$|^[-—]{_CURRENCY}$"

ISO_DATE = "%Y-%m-%d"
# What may follow a day, in the notation of Polars.
TIMES = (
    *(" %H:%M:%S%.f", "T%H:%M:%S%.f", " %H:%M", "T%H:%M", " %I:%M:%S %p", " %I:%M %p"),
    *("T%H:%M:%S%.f%#z", " %H:%M:%S%.f%#z", " %H:%M:%S%.f UTC"),
    *("T%H:%M%#z", " %H:%M%#z"),
)
# A pattern for the start of a cell, and the formats that it may stand for.
_DAYS = {
    r"\d{4}([-/.])\d\d?\1\d\d?": ("%Y{0}%m{0}%d",),
    r"\d\d?([-/.])\d\d?\1\d{4}": ("%d{0}%m{0}%Y", "%m{0}%d{0}%Y"),
    r"\d\d?(/)\d\d?/\d\d": ("%d/%m/%y", "%m/%d/%y"),
    r"\d\d(-)\d\d-\d\d": ("%d-%m-%y", "%m-%d-%y", "%y-%m-%d"),
    r"\d\d(\.)\d\d\.\d\d": ("%d.%m.%y",),
    r"\d\d?([- ]?)[A-Za-z]{3,9}\1\d{4}": ("%d{0}%B{0}%Y",),
    r"\d\d?([- ])[A-Za-z]{3}\1\d\d": ("%d{0}%b{0}%y",),
    r"[A-Za-z]{3,9} \d\d?(,?) \d{4}": ("%B %d{0} %Y",),
    r"\d{4}(年)\d\d?月\d\d?日": ("%Y年%m月%d日",),
    r"[A-Za-z]{3,9}([- ])\d{4}": ("%B{0}%Y",),
    r"[A-Za-z]{3}(-)\d\d": ("%b-%y",),
    r"(?:19|20)\d\d([-/])\d\d": ("%Y{0}%m",),
    r"\d\d?([-/])(?:19|20)\d\d": ("%m{0}%Y",),
    r"\d{4}(年)\d\d?月": ("%Y年%m月",),
}


def missing_words(na_values: tuple[str, ...] | None) -> set[str]:
    """The cells that are missing in any column."""
    return {"", *(MISSING_WORDS if na_values is None else na_values)}


def native(value: Any) -> Any:
    """A scalar of NumPy or pandas as one of Python."""
    if isinstance(value, np.datetime64 | np.timedelta64):
        return value.astype(f"{value.dtype.kind}8[us]").item()
    if isinstance(value, np.floating):
        return float(value)
    if isinstance(value, np.generic):
        return value.item()
    return None if type(value).__name__ in PANDAS_MISSING else value


def folded_name(name: str) -> str:
    """Names of columns match if they differ only in case or spacing."""
    return re.sub(r"[\s_]+", " ", name).strip().casefold()


def unit_pattern(unit: str) -> str:
    """The unit at the end of a cell, singular or plural."""
    if is_countable(unit):
        return f"{re.escape(unit.removesuffix('s'))}s?$"
    return f"{re.escape(unit)}$"


def is_countable(unit: str) -> bool:
    """Whether a final s makes a plural, as in "days", and not another unit, as in "ms"."""
    return len(unit.removesuffix("s")) > 1 and unit.isalpha()


def decorations(edition: int) -> list[tuple[str, str]]:
    """Patterns whose first match, replaced in turn, leaves a sign, digits, marks and an exponent.

    In a replacement, `${1}` stands for the first group.
    """
    zero = [(_ACCOUNTING_ZERO, "0")] if edition > 1 else []
    negative = r"^\(([0-9.,][0-9.,'’ ]*)\)$|^([0-9.,][0-9.,'’ ]*)-$", "-${1}${2}"
    return [*zero, (_CURRENCY, ""), (r"\s*%(\)?)$", "${1}"), negative]


def written_with(decimal: str) -> str:
    """The pattern of an undecorated number."""
    other = "," if decimal == "." else "."
    grouped = rf"[1-9][0-9]{{0,2}}(?:[{other}'’ ][0-9]{{3}})+"
    if decimal == ".":
        grouped += r"|[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}"  # lakhs and crores
    digits = rf"(?:(?:{grouped}|[0-9]+)(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+)"
    return rf"^[-+]?(?:{digits}(?:[eE][-+]?[0-9]+)?|(?i:inf|infinity))$"


def formats_of(cell: str) -> list[str]:
    """The formats that a cell's shape allows. Day-first and month-first both count."""
    for pattern, formats in _DAYS.items():
        if match := re.match(rf"{pattern}(?=$|[ T]\d\d?:)", cell):
            if match[1] == "." and formats[0].startswith("%d"):
                formats = formats[:1]  # nobody puts the month first between dots
            return [format.format(match[1]) for format in formats]
    return []
