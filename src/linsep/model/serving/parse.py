"""One string as the number, date or truth that it spells, by the rules of `model/spelling.py`."""

import re
import unicodedata
from collections.abc import Callable
from datetime import date, time

from linsep.base.row_errors import RowError
from linsep.model.reading import TIME_OF_DAY, ColumnType, Reading
from linsep.model.serving.dates import read_date
from linsep.model.spelling import (
    DASHES,
    EITHER_MARK,
    NO_NUMBER,
    PADDING,
    THOUSANDS,
    TRUTHS,
    decorations,
    formats_of,
    missing_words,
    unit_pattern,
    written_with,
)

Parsed = bool | int | float | date | time | None

_WRITTEN_WITH = {mark: re.compile(written_with(mark)) for mark in ".,"}
_EITHER_MARK = re.compile(f"{EITHER_MARK}(e-2)?")
_PLAIN = re.compile(r"[-+]?[0-9]{1,18}(\.[0-9]+)?")
# No number or date is longer, and `re` can take quadratic time.
_LONGEST = 400


class Stray(Exception):
    """A string that spells nothing of its column's kind."""


class StringParser:
    """Parses the strings of one column of numbers, dates or booleans."""

    def __init__(self, name: str, known: ColumnType, reading: Reading) -> None:
        self.name, self.known, self._reading = name, known, reading
        self._missing = missing_words(reading.na_values)
        self._decorations = [
            (re.compile(pattern), re.sub(r"\$\{(\d)\}", r"\\\1", replacement))
            for pattern, replacement in decorations(reading.edition)
        ]

    @property
    def expected(self) -> str:
        if self.known.kind == "date":
            return "a time of day" if self.known.is_time_of_day else "a date"
        return "true or false" if self.known.kind == "boolean" else "a number"

    def parse(self, cell: str, row_mark: Callable[[], str | None]) -> Parsed:
        """`row_mark` gives the decimal mark that the row's other numbers show, if they agree."""
        tidy = cell.strip(PADDING)
        if tidy in self._missing or tidy.lower() in NO_NUMBER:
            return None
        if len(tidy) > _LONGEST:
            raise Stray
        if self.known.kind == "number":
            return self._number(tidy, row_mark)
        found = self._date(tidy) if self.known.kind == "date" else TRUTHS.get(tidy.lower())
        if found is None:
            raise Stray
        return found

    def mark_shown(self, cell: str) -> str | None:
        """The decimal mark of a cell that is a number with one mark only."""
        marks = _marks_of(self._undecorated(cell.strip(PADDING)[:_LONGEST]))
        return marks[0] if len(marks) == 1 else None

    def _number(self, tidy: str, row_mark: Callable[[], str | None]) -> int | float:
        if plain := _PLAIN.fullmatch(tidy):
            if not plain[1]:
                return int(tidy)
            if not _EITHER_MARK.fullmatch(tidy):
                return float(tidy)
        bare = self._undecorated(tidy)
        if not (marks := _marks_of(bare)):
            raise Stray
        mark: str | None = marks[0]
        if len(marks) > 1 and _EITHER_MARK.fullmatch(bare):
            mark = self._reading.marks.get(self.name) or row_mark() or self.known.mark
        if mark is None:
            raise RowError(
                0,
                f"in column {self.name!r}, the mark in {tidy!r} may set off decimals or thousands. "
                "Give it as a number.",
            )
        digits = re.sub(THOUSANDS[mark], "", bare).replace(",", ".")
        return int(digits) if digits.lstrip("+-").isdigit() and len(digits) < 19 else float(digits)

    def _undecorated(self, tidy: str) -> str:
        if self.known.unit not in ("", "%"):
            tidy = re.sub(unit_pattern(self.known.unit), "", tidy)
        bare = tidy = re.sub(DASHES, "-", unicodedata.normalize("NFKC", tidy).strip())
        for pattern, replacement in self._decorations:
            bare = pattern.sub(replacement, bare, count=1)
        return f"{bare}e-2" if "%" in tidy and self._reading.edition > 1 else bare

    def _date(self, tidy: str) -> date | time | None:
        """A cell that does not fit the training format may fit another, but only one."""
        known = self.known
        if (found := read_date(tidy, known.format, known.last_year)) is not None:
            return found
        formats = [*formats_of(tidy), TIME_OF_DAY]
        readings = {read_date(tidy, format, known.last_year) for format in formats} - {None}
        if len(readings) > 1:
            problem = f"in column {self.name!r}, {tidy!r} fits two formats. Write it as 2024-01-31."
            raise RowError(0, problem)
        return next(iter(readings), None)


def _marks_of(bare: str) -> list[str]:
    return [mark for mark, pattern in _WRITTEN_WITH.items() if pattern.fullmatch(bare)]
