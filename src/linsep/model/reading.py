"""How a table's columns are read: decided once, saved with the model, and followed strictly."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

EDITION = 2
_MOST_YEARS = 9999
TIME_OF_DAY = "%X"
_NUMBER = re.compile(r"[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity)", re.ASCII | re.I)


@dataclass(frozen=True)
class ColumnType:
    """What one column holds, and how its cells are spelt.

    `kind` is "number", "boolean", "date", "text" or "other". A time of day is a date in the
    `format` `TIME_OF_DAY`.
    """

    kind: str
    format: str = ""
    # The decimal mark; None if nothing has shown it.
    mark: str | None = None
    unit: str = ""
    # The latest year that two digits can stand for; None leaves it to `strptime`.
    last_year: int | None = None
    # A format that fits as well. Reading stops at the first cell on which the two differ.
    rival: str = ""

    @property
    def is_time_of_day(self) -> bool:
        return self.format == TIME_OF_DAY


@dataclass(frozen=True)
class Reading:
    """How a table was read, so that new rows can be read in the same way.

    Attributes
    ----------
    columns, types
        For each column: "number", "boolean", "text", "other", or "date:" followed by the format.
    decimal, marks
        The table's decimal mark, and the marks of the columns that have another.
    na_values
        The user's codes for a missing value.
    units
        What follows the numbers of a column, as in "45 mm" or "12%".
    last_years
        For each column with years of two digits, the latest year that they can stand for.
    layout
        The options that located the table. They settle what a later file leaves open.
    edition
        In edition 1, 12% is 12, "$ -" is missing, and `na_values` apply only to text in files.
    """

    columns: tuple[str, ...] = ()
    types: tuple[str, ...] = ()
    decimal: str | None = None
    na_values: tuple[str, ...] | None = None
    units: dict[str, str] = field(default_factory=dict)
    marks: dict[str, str] = field(default_factory=dict)
    last_years: dict[str, int] = field(default_factory=dict)
    layout: dict[str, str | int] = field(default_factory=dict)
    edition: int = 1

    def __post_init__(self) -> None:
        if self.edition not in range(1, EDITION + 1):
            raise ValueError("the edition of its reading is unknown")
        if not {*self.marks.values()} <= {".", ","}:
            raise ValueError("a decimal mark is unknown")
        if not all(0 < year <= _MOST_YEARS for year in self.last_years.values()):
            raise ValueError("a century is amiss")

    @property
    def column_types(self) -> dict[str, ColumnType]:
        types = {}
        for name, saved in zip(self.columns, self.types, strict=True):
            kind, _, format = saved.partition(":")
            mark = self.marks.get(name, self.decimal)
            unit, last_year = self.units.get(name, ""), self.last_years.get(name)
            types[name] = ColumnType(kind, format, mark, unit, last_year)
        return types

    def with_types(self, types: Mapping[str, ColumnType]) -> "Reading":
        pairs = types.items()
        return replace(
            self,
            columns=tuple(types),
            types=tuple(f"date:{t.format}" if t.kind == "date" else t.kind for _, t in pairs),
            units={name: t.unit for name, t in pairs if t.unit},
            marks={name: t.mark for name, t in pairs if t.mark and t.mark != self.decimal},
            last_years={name: t.last_year for name, t in pairs if t.last_year},
        )

    @property
    def missing_strings(self) -> tuple[str, ...]:
        """The values that are missing in a column that is declared to hold strings."""
        return self.na_values or () if self.edition > 1 else ()

    @cached_property
    def missing_numbers(self) -> tuple[float, ...]:
        """The values that are missing in a column of numbers, however they are spelt or stored."""
        codes = (re.sub(r",(\d\d?)$", r".\1", code) for code in self.missing_strings)
        return tuple(float(code) for code in codes if _NUMBER.fullmatch(code))


def window_end(first: int, last: int) -> int:
    """The end of a century that holds these years, with room for later ones."""
    return last + max(0, 99 - (last - first)) // 2
