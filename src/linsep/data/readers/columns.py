"""Decide what each column of text holds, and parse it."""

import math
from collections.abc import Iterable

import polars as pl

from linsep.base.errors import InputError
from linsep.base.notices import Notice
from linsep.data.readers import dates, numbers
from linsep.data.readers.cells import MOST_STRAY_WORDS, Cells, Locate
from linsep.data.readers.decimal_marks import column_mark, shared_mark
from linsep.data.readers.missing import MISSING, NO_NUMBER
from linsep.data.readers.options import Options, option
from linsep.data.readers.part import Part
from linsep.data.readers.reading import Reading

_PROBE_ROWS = 200
_LONGEST_LEVEL = 100
_VALUE = r"\d|(?i)^(true|false)$"


class LateText(InputError):
    """A column that began with numbers has turned out to hold text, so reading must start over."""

    def __init__(self, column: str, place: str) -> None:
        super().__init__(column, place)
        self.column, self.place = column, place

    def __str__(self) -> str:
        return (
            f"{self.place}: column {self.column!r} holds text, but earlier rows hold numbers. "
            f"Pass {option('categorical', [self.column])}."
        )


class ColumnParser:
    """Parses frames. What a column holds is decided once, and holds for all later frames."""

    def __init__(
        self,
        options: Options,
        like: Reading | None,
        as_written: Iterable[str],
        as_levels: Iterable[str],
    ) -> None:
        self.options = options
        self.is_predicting = like is not None
        like = like or Reading()
        self.types = dict(zip(like.columns, like.types, strict=True))
        self.as_written = set(as_written)
        self.types |= dict.fromkeys(self.as_written, "text")
        self.as_levels = set(as_levels)
        self.decimal = options.decimal or like.decimal
        self.na_values = like.na_values if options.na_values is None else options.na_values
        self.units = dict(like.units)
        self._measured: set[str] = set()
        self._declared: dict[str, tuple[str, str]] = {}
        self._strays: dict[str, tuple[int, str]] = {}
        self._remarks: dict[str, str] = {}

    @property
    def reading(self) -> Reading:
        names, types = tuple(self.types), tuple(self.types.values())
        return Reading(names, types, self.decimal, self.na_values, dict(self.units))

    @property
    def notices(self) -> list[Notice]:
        strays = [
            Notice("stray-words", (name,), f"{first}, and was read as missing{_others(count)}.")
            for name, (count, first) in self._strays.items()
        ]
        return strays + [Notice("reading", (name,), text) for name, text in self._remarks.items()]

    def start_pass(self) -> None:
        self._strays.clear()

    def merge(self, other: "ColumnParser", file: str) -> None:
        """Add what a copy of this parser has found in another file."""
        for name, found in other.types.items():
            if name in other._declared:
                self._declare(name, other._declared[name][0], file)
            if self.types.setdefault(name, found) != found:
                raise LateText(name, file)
        for name, (count, first) in other._strays.items():
            earlier, first = self._strays.get(name, (0, first))
            self._strays[name] = earlier + count, first
        self._remarks = other._remarks | self._remarks

    def check_declared_types(self, frame: pl.DataFrame, file: str) -> None:
        for column in frame:
            if column.null_count() < len(column):
                self._declare(column.name, _type_of(column.dtype).rstrip(":"), file)

    def _declare(self, name: str, found: str, file: str) -> None:
        """Refuse a file that declares text where an earlier one declares numbers, and the like."""
        expected, earlier = self._declared.setdefault(name, (found, file))
        if found != expected and file != earlier:
            raise InputError(
                f"{file}: column {name!r} is of type {found}, but in {earlier} it is of type "
                f"{expected}. Give it one type in all files."
            )

    def parse(self, frame: pl.DataFrame, part: Part, locate: Locate) -> pl.DataFrame:
        if part.has_cells and not self.options.decimal:
            self.decimal = shared_mark(frame.head(_PROBE_ROWS), self.types) or self.decimal
        columns = [self._parse_column(column, part, locate) for column in frame]
        for column in columns:
            if column.name not in self.types and column.count():
                self.types[column.name] = _type_of(column.dtype)
                if part.has_cells and numbers.is_measurement(column.head(_PROBE_ROWS)):
                    self._measured.add(column.name)
        return pl.DataFrame({column.name: column for column in columns})  # a name may be empty

    def _parse_column(self, column: pl.Series, part: Part, locate: Locate) -> pl.Series:
        if column.name in self.as_written:
            return column
        if column.dtype.is_numeric():
            return _standard(column)
        known = self.types.get(column.name)
        if isinstance(column.dtype, pl.Categorical) or (
            isinstance(column.dtype, pl.Enum) and known not in (None, "text")
        ):
            column = column.cast(pl.String)
        if column.dtype != pl.String:
            return _standard(column)
        if not column.count():
            return column.cast(pl.Float64) if known == "number" else column
        if known == "other":
            return column
        if known in (None, "text") and _is_prose(column):
            return column.set(self._is_missing(column), None) if part.has_cells else column
        if not part.has_cells and (
            known == "text" or (not known and column.name in self.as_levels)
        ):
            return column
        if known != "text" and (parsed := self._plain_numbers(column, part)) is not None:
            return parsed

        cells = Cells(column, locate)
        may_be_values = known != "text" and (known or cells.tidy.str.contains(_VALUE).any())
        if may_be_values and (values := self._values(cells, known, part)) is not None:
            return _standard(cells.spread(values))
        return self._text(cells) if part.has_cells else column

    def _is_missing(self, cells: pl.Series) -> pl.Series:
        words = MISSING if self.na_values is None else self.na_values
        return cells.is_in(["", *words]).fill_null(True)

    def _plain_numbers(self, column: pl.Series, part: Part) -> pl.Series | None:
        """A shortcut for columns in which every cell is a number as programs write it."""
        known = self.types.get(column.name)
        if known not in (None, "number") or not (known or part.has_cells):
            return None
        if not column.head(_PROBE_ROWS).cast(pl.Float64, strict=False).count():
            return None
        for cells in (column.head(_PROBE_ROWS), column):
            parsed = numbers.plain_numbers(cells)
            if not self._is_missing(cells.filter(parsed.is_null())).all():
                return None
        if self.na_values:
            parsed = parsed.set(self._is_missing(column), None)
        if parsed.dtype.is_float() and (self.decimal or part.usual_decimal) != ".":
            return None
        if (not known or not self.is_predicting) and numbers.are_codes(column):
            if known and part.has_cells:
                raise LateText(column.name, part.name)
            return None
        return _standard(parsed)

    def _may_be_levels(self, name: str) -> bool:
        return not self.is_predicting and (name in self.as_levels or name not in self._measured)

    def _text(self, cells: Cells) -> pl.Series:
        tidy = cells.tidy.str.normalize("NFC")
        tidy = tidy.set(self._is_missing(tidy), None)
        if (tidy == cells.distinct).all():
            absent = cells.distinct.filter(tidy.is_null())
            return cells.column.replace(absent, None) if len(absent) else cells.column
        if (merged := tidy.is_duplicated() & tidy.is_not_null() & (tidy != cells.distinct)).any():
            place, text = cells.example(merged)
            self._remarks.setdefault(
                cells.column.name,
                f"{place}: {text!r} was read as {text.strip()!r}, from which it differs only in "
                "the spaces around it or in how its accents are stored.",
            )
        return cells.spread(tidy)

    def _values(self, cells: Cells, known: str | None, part: Part) -> pl.Series | None:
        """Parse the distinct strings as booleans, dates or numbers. None if they are text."""
        name, tidy = cells.column.name, cells.tidy
        is_level = name in self.as_levels
        is_blank = self._is_missing(tidy)
        if known or not is_level:
            is_blank |= tidy.str.to_lowercase().is_in(NO_NUMBER)
        tidy = tidy.set(is_blank, None)
        if not tidy.count():
            return tidy.cast(pl.Float64) if known else None

        truths = tidy.str.to_lowercase().replace_strict(
            {"true": True, "false": False}, default=None
        )
        if known == "boolean":
            truths = truths.fill_null(tidy.replace_strict({"1": True, "0": False}, default=None))
            return self._without_strays(cells, tidy, truths, "true or false")
        if not known and part.has_cells and truths.count() == tidy.count():
            return truths
        if known != "number" and not is_level:
            format, days = dates.best_dates(cells, tidy, self.options.date_format, known)
            if days is not None:
                self.types.setdefault(name, f"date:{format}")
                if format != dates.TIME_OF_DAY:
                    return self._without_strays(cells, tidy, days, "a date")
                if not known:
                    self._remarks[name] = (
                        f"{name!r} was read as times of day, which count in days: noon is 0.5. "
                        f"If they are codes, pass {option('categorical', [name])}."
                    )
                return self._without_strays(cells, tidy, days, "a time of day")
        if not known and not is_level and part.has_cells and (unit := numbers.shared_unit(tidy)):
            self.units[name] = unit
            self._remarks[name] = (
                f"{name!r} was read as numbers, without the unit {unit!r} that follows each. "
                f"If they are codes, pass {option('categorical', [name])}."
            )
        plain = numbers.undecorated(tidy.str.strip_suffix(self.units.get(name, "")))
        if not known and not numbers.holds_numbers(cells, plain, is_level, part.has_cells):
            return None
        is_open = known and part.has_cells and self._may_be_levels(name)
        if is_open and not numbers.holds_numbers(cells, plain, is_level, True):
            raise LateText(name, part.name)
        mark = self.options.decimal or column_mark(cells, plain, self.decimal, part.usual_decimal)
        parsed = numbers.read_numbers(plain, mark)
        if is_level and self.is_predicting and parsed.count() < tidy.count():
            return parsed.cast(pl.String).str.strip_suffix(".0").fill_null(tidy)
        return self._without_strays(cells, tidy, parsed, "a number")

    def _without_strays(
        self, cells: Cells, tidy: pl.Series, values: pl.Series, expected: str
    ) -> pl.Series:
        """Count the words among the values as missing, but never guess at a cell with digits."""
        name = cells.column.name
        is_stray = tidy.is_not_null() & values.is_null()
        if not is_stray.any():
            return values
        # "<5" says something about a number, but "9.12" among times of day is only a slip.
        has_digits = is_stray & tidy.str.contains(r"\d") & (values.dtype != pl.Time)
        is_level = name in self.as_levels
        n_cells = len(cells.rows(is_stray))
        if has_digits.any() or is_level or is_stray.sum() > max(MOST_STRAY_WORDS, values.count()):
            place, text = cells.example(has_digits if has_digits.any() else is_stray)
            remedy = f"Correct it, or count it as missing with {option('na_values', [text])}"
            if not self.is_predicting and not is_level:
                remedy += f", or read the column as levels with {option('categorical', [name])}"
            raise InputError(f"{place}: {text!r} is not {expected} like the others. {remedy}.")
        place, text = cells.example(is_stray)
        count, first = self._strays.get(name, (0, f"{place}: {text!r} is not {expected}"))
        self._strays[name] = count + n_cells, first
        return values


def _others(count: int) -> str:
    return f", as were {count - 1:,} more cells of that column" if count > 1 else ""


def _is_prose(column: pl.Series) -> bool:
    probe = column.head(_PROBE_ROWS).drop_nulls()
    return probe.str.len_bytes().sum() > _LONGEST_LEVEL * len(probe)


def _standard(column: pl.Series) -> pl.Series:
    """Make NaN null, and decimals floats."""
    if column.dtype.is_decimal():
        return column.cast(pl.Float64)
    if column.dtype.is_float() and math.isnan(column.sum()):
        return column.fill_nan(None)
    return column


def _type_of(dtype: pl.DataType) -> str:
    if dtype.is_numeric():
        return "number"
    if dtype in (pl.Date, pl.Datetime, pl.Time):
        return "date:"
    if dtype in (pl.String, pl.Enum, pl.Categorical):
        return "text"
    return "boolean" if dtype == pl.Boolean else "other"
