"""What an export must know of each input: the ways in which its values may be stored.

A table loses its spelling on its way into a database: "yes" becomes a boolean, "007" a number,
and "NA" may stay text. A cell that could stand for two things gets no answer, marked by None.
"""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from functools import cached_property

import numpy as np
import polars as pl

from linsep.features.cells import as_names
from linsep.model.reading import ColumnType
from linsep.model.recipe.columns import MISSING_LEVEL, UNSEEN, Categories, Date, Numeric, Vector
from linsep.model.recipe.operands import days_in
from linsep.model.spelling import MISSING_WORDS, NO_NUMBER, missing_words
from linsep.readers import Reading

_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", re.ASCII)
_MOMENT = re.compile(r"(\d{4}-\d\d-\d\d)?(?:(?:^|[ T])(\d\d:\d\d)(:\d\d)?(?:\.0+)?)?", re.ASCII)

_MOST_DECIMALS = 6
CASES = (str.lower, str.title, str.upper)


@dataclass(frozen=True)
class Input:
    """`is_from_file` says that training tidied its cells, as it does not those of a frame.

    With `missing_differs`, a missing value is scored otherwise than an unseen level.
    """

    column: Numeric | Categories | Vector
    type: ColumnType
    reading: Reading
    is_from_file: bool
    missing_differs: bool

    @property
    def name(self) -> str:
        return self.column.name

    @property
    def measure(self) -> str:
        """What the numbers of a numeric column count."""
        if isinstance(self.column, Date):
            return "date"
        if not isinstance(self.column, Numeric):
            return "number"
        return {"date": "time of day", "other": "duration"}.get(self.type.kind, "number")

    @property
    def missing_numbers(self) -> list[float]:
        """The user's codes for a missing value, also as a float of 32 bits holds them."""
        if self.measure != "number":
            return []
        return _with_single_precision(self.reading.missing_numbers)

    @property
    def doubtful_numbers(self) -> list[float]:
        """Codes that are missing in a file and values in a frame. Dates are in days."""
        codes = self.reading.na_values or ()
        if self.measure == "date":
            return [days for days in map(self._days, codes) if days is not None]
        if self.measure != "number" or self.reading.missing_strings:
            return []
        return _with_single_precision([float(code) for code in codes if _NUMBER.fullmatch(code)])

    def _days(self, code: str) -> float | None:
        with suppress(ValueError):
            code = datetime.strptime(code, self.type.format).isoformat()
        return days_in(code)


class Spellings:
    """The code of a level, as `Code` counts, by each form that it may take."""

    def __init__(self, source: Input, column: Categories) -> None:
        self.source, self.column = source, column
        self.levels = [level for level in column.levels if level != MISSING_LEVEL]
        self.unseen, self.missing = UNSEEN % (len(column.levels) + 2), self._code(None)
        self.are_numbers = source.type.kind == "number" and not column.boolean

    def _code(self, name: str | None) -> int:
        return self.column.code(name) % (len(self.column.levels) + 2)

    @cached_property
    def by_text(self) -> dict[str, int | None]:
        """Booleans are in lower case."""
        source, found = self.source, dict[str, int | None]()
        blanks = sorted(missing_words(source.reading.na_values))
        if self.column.boolean or source.type.kind in ("number", "date"):
            found |= dict.fromkeys((*blanks, *MISSING_WORDS), self.missing)
        elif source.is_from_file:
            found |= dict.fromkeys(blanks, None if source.missing_differs else self.missing)
            found |= dict.fromkeys(unicodedata.normalize("NFD", level) for level in self.levels)
        if source.type.kind == "text":  # whole numbers that have been floats on their way
            found |= dict.fromkeys(f"{level}.0" for level in self.levels if level.isdigit())
        if self.column.boolean:
            found = {text.lower(): code for text, code in found.items()}
            found |= {text: self._code(text) for text in ("true", "false", "1", "0")}
            found |= {"1.0": found["1"], "0.0": found["0"]}
        found |= self._moments
        found |= {level: self._code(level) for level in self.column.levels}
        return found | dict.fromkeys(source.reading.missing_strings, self.missing)

    @cached_property
    def by_number(self) -> dict[float, int | None]:
        """Of text, only a level that is spelt as numbers are printed can have been that number."""
        levels = defaultdict(list)
        for level in filter(_NUMBER.fullmatch, self.levels):
            if np.isfinite(number := float(level)):
                levels[number].append(level)
        found: dict[float, int | None] = dict.fromkeys(_with_single_precision(list(levels)))
        printed = as_names(pl.Series(list(levels), dtype=pl.Float64))
        for (number, names), usual in zip(levels.items(), printed, strict=True):
            is_clear = len(names) == 1 and (self.are_numbers or names[0] in (usual, f"{usual}.0"))
            is_exact = abs(number) < 2**53 or not names[0].lstrip("+-").isdigit()
            found[number] = self._code(names[0]) if is_clear and is_exact else None
        found |= dict.fromkeys(self.source.doubtful_numbers)
        return found | dict.fromkeys(self.source.missing_numbers, self.missing)

    @property
    def shared_numbers(self) -> set[str]:
        """The levels that a number cannot tell apart, such as "7" and "007"."""
        names = defaultdict(set)
        for level in filter(_NUMBER.fullmatch, self.levels):
            names[Decimal(level)].add(level)
        return {level for alike in names.values() if len(alike) > 1 for level in alike}

    @property
    def by_truth(self) -> dict[bool, int]:
        """The levels that a database takes for booleans, such as "yes" and "no"."""
        return {truth: self._code(level) for truth, level in self.column.truths.items()}

    @property
    def numbers_as_text(self) -> dict[str, int | None]:
        """For a format that can only look strings up."""
        found: dict[str, int | None] = {}
        if self.are_numbers:
            found |= {case(w): self.missing for w in sorted(NO_NUMBER) for case in CASES}
        for number, code in self.by_number.items():
            if self.are_numbers or number in self.source.missing_numbers:
                fixed = (f"{number:.{places}f}" for places in range(_MOST_DECIMALS + 1))
                found |= {text: code for text in (repr(number), *fixed) if float(text) == number}
        return found

    @property
    def moment_patterns(self) -> list[str]:
        """The shapes, as globs, of the dates and times that `by_text` would have recognised."""
        return sorted({re.sub(r"\d", "[0-9]", text) for text in self._moments})

    @cached_property
    def _moments(self) -> dict[str, int | None]:
        """If all levels are dates or times, to the second and without a zone: their ISO forms."""
        found: dict[str, int | None] = {}
        for level in self.levels:
            if not level or not (parts := _MOMENT.fullmatch(level)):
                return {}
            day, minute, second = parts[1], parts[2] or "00:00", parts[3] or ":00"
            times = [minute + second, minute] if second == ":00" else [minute + second]
            forms = [day + mark + time for mark in " T" for time in times] if day else times
            if day and minute + second == "00:00:00":
                forms.append(day)
            found |= {form: None if form in found else self._code(level) for form in forms}
        return found


def _with_single_precision(numbers: Sequence[float]) -> list[float]:
    with np.errstate(over="ignore"):
        rounded = np.array(numbers, np.float32).astype(float)
    # A large whole number would round to another, which may well occur.
    return list(dict.fromkeys([*numbers, *rounded[np.nan_to_num(rounded) % 1 != 0].tolist()]))
