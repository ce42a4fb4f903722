"""Decide what each column of text holds, and parse it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

import polars as pl

from linsep.base.errors import InputError
from linsep.base.notices import Notice
from linsep.data.readers import dates, numbers
from linsep.data.readers.missing import MISSING, NO_NUMBER
from linsep.data.readers.options import Options, Reading, option
from linsep.data.readers.part import Part

Locate = Callable[[int], str]

# With more distinct numbers than this, a column is a measurement and not a set of levels.
_MOST_LEVELS = 30
_MOST_STRAY_WORDS = 10
_RARE = 0.02
_PROBE_ROWS = 200
_LONGEST_LEVEL = 100


@dataclass
class Cells:
    """A column of strings. The work is done on its distinct values, which are often few."""

    column: pl.Series
    locate: Locate
    distinct: pl.Series = field(init=False)
    tidy: pl.Series = field(init=False)

    def __post_init__(self) -> None:
        self.distinct = self.column.drop_nulls().unique()
        self.tidy = self.distinct.str.strip_chars().str.strip_chars("\0")

    def spread(self, values: pl.Series) -> pl.Series:
        """Give each row the entry of `values` that belongs to its string."""
        return self.column.replace_strict(
            self.distinct, values, default=None, return_dtype=values.dtype
        )

    def rows(self, chosen: pl.Series) -> pl.Series:
        return self.column.is_in(self.distinct.filter(chosen).implode()).arg_true()

    def example(self, chosen: pl.Series) -> tuple[str, str]:
        """The place and text of the first of the chosen strings."""
        row = self.rows(chosen)[0]
        return f"{self.locate(row)}, column {self.column.name!r}", self.column[row][:40]


class ColumnParser:
    """Parses frames. What a column holds is decided once, and holds for all later frames."""

    def __init__(
        self,
        options: Options,
        like: Reading | None,
        as_text: Iterable[str],
        as_levels: Iterable[str],
    ) -> None:
        self.options = options
        self.is_predicting = like is not None
        like = like or Reading()
        self.types = dict(zip(like.columns, like.types, strict=True))
        self.types |= dict.fromkeys(as_text, "text")
        self.as_levels = set(as_levels)
        self.decimal = options.decimal or like.decimal
        self.na_values = like.na_values if options.na_values is None else options.na_values
        self._strays: dict[str, tuple[int, str]] = {}
        self._remarks: dict[str, str] = {}

    @property
    def reading(self) -> Reading:
        return Reading(tuple(self.types), tuple(self.types.values()), self.decimal, self.na_values)

    @property
    def notices(self) -> list[Notice]:
        strays = [
            Notice("stray-words", (name,), f"{first}, and was read as missing{_others(count)}.")
            for name, (count, first) in self._strays.items()
        ]
        return strays + [Notice("reading", (name,), text) for name, text in self._remarks.items()]

    def start_pass(self) -> None:
        self._strays.clear()

    def parse(self, frame: pl.DataFrame, part: Part, locate: Locate) -> pl.DataFrame:
        if part.has_cells and not self.options.decimal:
            self.decimal = self._decimal_shown(frame) or self.decimal
        columns = [self._parse_column(column, part, locate) for column in frame]
        for column in columns:
            if column.name not in self.types and column.count():
                self.types[column.name] = _type_of(column.dtype)
        return pl.DataFrame(columns)

    def _decimal_shown(self, frame: pl.DataFrame) -> str | None:
        """The decimal mark on which the file's columns of numbers agree."""
        marks = {"."} if pl.Float64 in frame.dtypes else set()
        for column in frame.head(_PROBE_ROWS):
            if column.dtype == pl.String and self.types.get(column.name, "number") == "number":
                cells = column.drop_nulls()
                if cells.str.contains(r"^\W*\d[\d\s'’]*[.,][\d.,]+\W*$").any():
                    marks.update(numbers.marks_shown(numbers.undecorated(cells.str.strip_chars())))
        return marks.pop() if len(marks) == 1 else None

    def _parse_column(self, column: pl.Series, part: Part, locate: Locate) -> pl.Series:
        known = self.types.get(column.name)
        if isinstance(column.dtype, pl.Categorical) or (
            isinstance(column.dtype, pl.Enum) and known not in (None, "text")
        ):
            column = column.cast(pl.String)
        if column.dtype != pl.String:
            return _standard(column)
        if known == "other" or not column.count():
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
        if known != "text" and (values := self._values(cells, known, part)) is not None:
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
        for cells in (column.head(_PROBE_ROWS), column):
            cells = cells.set(self._is_missing(cells), None)
            parsed = numbers.plain_numbers(cells)
            if parsed.null_count() > cells.null_count():
                return None
        if parsed.dtype.is_float() and (self.decimal or part.usual_decimal) != ".":
            return None
        return _standard(parsed) if known or not numbers.are_codes(cells) else None

    def _text(self, cells: Cells) -> pl.Series:
        tidy = cells.tidy.str.normalize("NFC")
        tidy = tidy.set(self._is_missing(tidy), None)
        if tidy.equals(cells.distinct):
            return cells.column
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
            if (days := self._dates(cells, tidy, known)) is not None:
                return self._without_strays(cells, tidy, days, "a date")
        plain = numbers.undecorated(tidy)
        if not known and not self._holds_numbers(cells, plain, part):
            return None
        parsed = numbers.read_numbers(plain, self._decimal_of(cells, plain, part))
        return self._without_strays(cells, tidy, parsed, "a number")

    def _holds_numbers(self, cells: Cells, plain: pl.Series, part: Part) -> bool:
        is_number = numbers.is_number(plain)
        n_numbers = int(is_number.sum())
        n_words = plain.count() - n_numbers
        if not n_numbers or numbers.are_codes(plain.filter(is_number)):
            return False
        is_measured = n_numbers > _MOST_LEVELS
        if not n_words:
            return part.has_cells or is_measured
        if cells.column.name in self.as_levels:
            return False
        is_measured |= n_numbers > 2 and plain.filter(is_number).str.contains("[.,]").any()
        if is_measured and n_words <= max(1, min(n_numbers // 4, _MOST_STRAY_WORDS)):
            return True
        n_cells = len(cells.rows(~is_number))
        is_rare = n_cells <= max(1, _RARE * cells.column.count()) and n_numbers > 2 * n_words
        return is_rare and (part.has_cells or is_measured)

    def _decimal_of(self, cells: Cells, plain: pl.Series, part: Part) -> str:
        if self.options.decimal:
            return self.options.decimal
        if shown := numbers.marks_shown(plain):
            return max(shown, key=lambda mark: len(shown[mark]))
        is_unclear = plain.str.contains(f"^{numbers.EITHER_MARK}$").fill_null(False)
        has_commas = plain.str.contains(",", literal=True).any()
        decimal = self.decimal or (None if has_commas else part.usual_decimal)
        if decimal or not is_unclear.any():
            return decimal or "."
        place, text = cells.example(is_unclear)
        raise InputError(
            f"{place}: the mark in {text!r} may set off decimals or thousands. "
            f"Say which mark is the decimal one: {option('decimal', '.')} or "
            f"{option('decimal', ',')}."
        )

    def _dates(self, cells: Cells, tidy: pl.Series, known: str | None) -> pl.Series | None:
        name = cells.column.name
        given = [self.options.date_format, known and known.removeprefix("date:")]
        probe = cells.column.drop_nulls().head(5).str.strip_chars()
        shapes = [format for cell in probe for format in dates.possible_formats(cell)]
        preferred = [format for format in given if format]
        try:
            parsed = {f: dates.read_dates(tidy, f) for f in dict.fromkeys(preferred + shapes)}
        except pl.exceptions.PolarsError:
            raise InputError(f"{given[0]!r} is not a date format such as '%d/%m/%Y'.") from None
        n_best = max((days.count() for days in parsed.values()), default=0)
        if not known and (not n_best or tidy.count() - n_best > max(1, _RARE * n_best)):
            return None
        if not n_best:
            return pl.Series(name, [None] * len(tidy), pl.Date)
        best = [format for format, days in parsed.items() if days.count() == n_best]
        # Rows that only fit with day and month swapped are no reason to swap them in all rows.
        best = [f for f in preferred if 2 * parsed[f].count() > n_best][:1] or best
        if len(best) > 1 and (differ := parsed[best[0]].ne_missing(parsed[best[1]])).any():
            place, text = cells.example(differ)
            raise InputError(
                f"{place}: {text!r} may have the day or the month first. Say which: "
                f"{option('date_format', best[0])} or {option('date_format', best[1])}."
            )
        self.types.setdefault(name, f"date:{best[0]}")
        return parsed[best[0]]

    def _without_strays(
        self, cells: Cells, tidy: pl.Series, values: pl.Series, expected: str
    ) -> pl.Series:
        """Count the words among the values as missing, but never guess at a cell with digits."""
        name = cells.column.name
        is_stray = tidy.is_not_null() & values.is_null()
        if not is_stray.any():
            return values
        has_digits = is_stray & tidy.str.contains(r"\d")
        is_level = name in self.as_levels
        if (
            has_digits.any()
            or is_level
            or (not self.is_predicting and is_stray.sum() > max(_MOST_STRAY_WORDS, values.count()))
        ):
            place, text = cells.example(has_digits if has_digits.any() else is_stray)
            remedy = f"Correct it, or count it as missing with {option('na_values', [text])}"
            if not self.is_predicting and not is_level:
                remedy += f", or read the column as levels with {option('categorical', [name])}"
            raise InputError(f"{place}: {text!r} is not {expected} like the others. {remedy}.")
        place, text = cells.example(is_stray)
        count, first = self._strays.get(name, (0, f"{place}: {text!r} is not {expected}"))
        self._strays[name] = count + len(cells.rows(is_stray)), first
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
    if column.dtype.is_float() and column.is_nan().any():
        return column.fill_nan(None)
    return column


def _type_of(dtype: pl.DataType) -> str:
    if dtype.is_numeric():
        return "number"
    if dtype in (pl.Date, pl.Datetime):
        return "date:"
    if dtype in (pl.String, pl.Enum):
        return "text"
    return "boolean" if dtype == pl.Boolean else "other"
