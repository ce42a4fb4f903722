"""Parse batches strictly, by the types that their columns were given."""

from collections import Counter

import polars as pl

from linsep.base.errors import InputError
from linsep.base.notices import Notice
from linsep.model.reading import TIME_OF_DAY, ColumnType
from linsep.model.spelling import EITHER_MARK, NO_NUMBER, TRUTHS, formats_of, missing_words
from linsep.readers import dates, numbers
from linsep.readers.cells import (
    FEW_LEVELS,
    MOST_STRAY_WORDS,
    PROBE_ROWS,
    Cells,
    Locate,
    untidy,
)
from linsep.readers.columns import Columns
from linsep.readers.formats.objects import MIXED, spelt
from linsep.readers.options import option
from linsep.readers.part import Part
from linsep.readers.sniff.sample import rarely_recur

# Longer cells are prose, which is not worth tidying.
_LONGEST_LEVEL = 200
_LONGEST_QUOTED = 20
# In edition 1, a column is prose if its first cells are this long on average.
_PROSE_BYTES = 100


class Parser:
    """One pass over a table. It counts the stray words that it meets."""

    def __init__(self, columns: Columns) -> None:
        self.columns, self.rules = columns, columns.rules
        self._missing = list(missing_words(self.rules.na_values))
        self._strays: dict[str, tuple[int, str]] = {}
        self._remarks: dict[str, str] = {}
        # In prediction: the file that is being read, and the spellings that it has shown.
        self._file: str | None = None
        self._fixed: dict[str, ColumnType] = {}

    @property
    def notices(self) -> list[Notice]:
        strays = [
            Notice("stray-words", (name,), f"{first}, and was read as missing{_others(count)}.")
            for name, (count, first) in self._strays.items()
        ]
        return strays + [Notice("reading", (name,), text) for name, text in self._remarks.items()]

    def merge(self, other: "Parser") -> None:
        """Add what another parser has met in later rows."""
        for name, (count, first) in other._strays.items():
            earlier, first = self._strays.get(name, (0, first))
            self._strays[name] = earlier + count, first
        self._remarks = other._remarks | self._remarks

    def parse(self, batch: list[pl.Series], part: Part, locate: Locate) -> list[pl.Series]:
        """A column that needs no work is returned itself."""
        types = self.columns.types
        if self.columns.is_predicting:
            types = types | self._spellings(batch, part)
        return [self._column(column, types[column.name], part, locate) for column in batch]

    def _spellings(self, batch: list[pl.Series], part: Part) -> dict[str, ColumnType]:
        if part.name != self._file:
            self._file, self._fixed = part.name, {}
        found = self.columns.later_spellings((c for c in batch if c.name not in self._fixed), part)
        self._fixed |= {name: kind for name, (kind, is_fixed) in found.items() if is_fixed}
        return {name: kind for name, (kind, _) in found.items()} | self._fixed

    def _column(self, column: pl.Series, known: ColumnType, part: Part, at: Locate) -> pl.Series:
        name, dtype = column.name, column.dtype
        if name in self.columns.as_written:
            return spelt(column) if dtype == MIXED else column
        if name in self.columns.spilled:
            return column.clear(len(column))
        if known.kind == "other" and name == part.default_target and dtype == pl.String:
            return part.as_label_lists(column)
        if known.kind == "text":
            return self._text(column, part, at)
        if dtype.is_numeric():
            if known.unit == "%":
                self._require_percent(column, at)
            return self._with_nulls(column)
        if dtype == MIXED and known.kind == "number":
            stored = self._column(column.struct["number"].alias(name), known, part, at)
            typed = self._column(column.struct["text"].alias(name), known, part, at)
            return typed.fill_null(stored.cast(typed.dtype if typed.dtype == pl.String else float))
        if dtype in (MIXED, pl.Enum):
            column = spelt(column)
        if column.dtype == pl.String and known.kind == "number":
            column = self._numbers(column, known, part, at)
        elif column.dtype == pl.String and known.kind != "other" and column.count():
            cells = Cells(column, at)
            read = self._dates if known.kind == "date" else self._booleans
            return cells.broadcast(read(cells, self._filled(cells), known))
        return self._with_nulls(column)

    def _with_nulls(self, column: pl.Series) -> pl.Series:
        return numbers.with_nulls(column, self.rules.missing_numbers)

    def _text(self, column: pl.Series, part: Part, locate: Locate) -> pl.Series:
        if column.dtype.is_nested() and column.dtype != MIXED:
            return column
        is_new_level = self.columns.is_predicting and column.name in self.columns.as_levels
        if column.dtype == pl.Boolean and is_new_level:
            return column  # whose truths may stand for levels such as "yes" and "no"
        if column.dtype not in (pl.String, pl.Enum, pl.Binary):
            column = spelt(self._with_nulls(column))
        if column.dtype not in (pl.String, pl.Enum) or column.name in self.columns.clean:
            return column
        if column.dtype == pl.Enum or not (part.has_cells or column.name in part.folder_values):
            return _without(column, list(self.rules.missing_strings))
        short = column
        if self.rules.edition > 1:
            short = column.filter(column.str.len_bytes() <= _LONGEST_LEVEL)
        elif _is_prose(column):
            return _without(column, self._missing)
        distinct = (short if rarely_recur(short) else short.unique()).drop_nulls()
        changes = untidy(
            _suspects(distinct, self._missing).to_list(), self._missing, self.rules.edition
        )
        if not any(changes.values()):
            return _without(column, list(changes))
        targets = Counter(filter(None, changes.values()))
        targets.update(set(distinct.filter(distinct.is_in(list(targets)))))
        if merged := [cell for cell, tidy in changes.items() if tidy and targets[tidy] > 1]:
            row = column.is_in(merged).arg_true()[0]
            # A model saves the notice, so only a level may be quoted: no text and no identifier.
            is_level = len(distinct) <= FEW_LEVELS and len(column[row]) <= _LONGEST_QUOTED
            self._remarks.setdefault(
                column.name,
                f"{locate(row)}, column {column.name!r}: "
                f"{repr(column[row]) if is_level else 'the cell'} was read as another value, from "
                "which it differs only in its spaces or in how its accents are stored.",
            )
        return column.replace(list(changes), pl.Series(list(changes.values()), dtype=pl.String))

    def _filled(self, cells: Cells) -> pl.Series:
        """The distinct strings, with null for those that stand for no value."""
        tidy = cells.tidy
        return tidy.set(tidy.is_in(self._missing) | tidy.str.to_lowercase().is_in(NO_NUMBER), None)

    def _booleans(self, cells: Cells, tidy: pl.Series, _: ColumnType) -> pl.Series:
        truths = tidy.str.to_lowercase().replace_strict(
            TRUTHS, default=None, return_dtype=pl.Boolean
        )
        return self._without_strays(cells, tidy, truths, "true or false")

    def _dates(self, cells: Cells, tidy: pl.Series, known: ColumnType) -> pl.Series:
        days = dates.read_dates(tidy, known.format, known.last_year)
        if known.rival:
            differ = days.ne_missing(dates.read_dates(tidy, known.rival, known.last_year))
            if differ.any():
                place, text = cells.example(differ)
                raise InputError(
                    f"{place}: {text!r} fits two formats. Say which: "
                    f"{option('date_format', known.format)} or "
                    f"{option('date_format', known.rival)}."
                )
        expected = "a time of day" if known.format == TIME_OF_DAY else "a date"
        return self._without_strays(cells, tidy, days, expected)

    def _numbers(self, column: pl.Series, known: ColumnType, part: Part, at: Locate) -> pl.Series:
        column = _without(column, list(self.rules.na_values or ()))
        plain = numbers.plain_numbers(column, known.mark or part.usual_decimal)
        if known.unit == "%":
            self._require_percent(plain, at)
        if plain.null_count() == column.null_count():
            return plain
        cells = Cells(column.set(plain.is_not_null(), None) if plain.count() else column, at)
        tidy = self._filled(cells)
        if not tidy.count():
            return plain
        bare = numbers.undecorated(tidy, known.unit, self.rules.edition)
        if known.mark is None:
            _require_clear_mark(cells, bare, part.usual_decimal)
        values = numbers.read_numbers(bare, known.mark or ".")
        is_level = column.name in self.columns.as_levels
        if is_level and self.columns.is_predicting and values.count() < tidy.count():
            levels = cells.broadcast(spelt(values).fill_null(tidy))
            return levels.fill_null(spelt(self._with_nulls(plain)))
        values = cells.broadcast(
            self._without_strays(cells, tidy, values, "a number", plain.count())
        )
        return values.fill_null(plain) if plain.count() else values

    def _require_percent(self, values: pl.Series, locate: Locate) -> None:
        """Among percentages, a bare 12 may be 12% or 1200%."""
        if self.columns.is_predicting:
            return
        for row in (self._with_nulls(values).abs() > 1).arg_true().head(1):
            raise InputError(
                f"{locate(row)}, column {values.name!r}: {values[row]:g} has no % like the others. "
                f"Add the sign, or count it as missing with {option('na_values', [values[row]])}."
            )

    def _without_strays(
        self, cells: Cells, tidy: pl.Series, values: pl.Series, expected: str, n_plain: int = 0
    ) -> pl.Series:
        """Count the words among the values as missing, but never guess at a cell with digits."""
        name, is_predicting = cells.column.name, self.columns.is_predicting
        is_stray = tidy.is_not_null() & values.is_null()
        if not is_stray.any():
            return values
        # "<5" says something about a number, but "9.12" among times of day is a typing error.
        has_digits = is_stray & tidy.str.contains(r"\d") & (values.dtype != pl.Time)
        is_level = name in self.columns.as_levels
        is_text = is_predicting and is_stray.sum() > max(MOST_STRAY_WORDS, values.count() + n_plain)
        if has_digits.any() or is_level or is_text:
            place, text = cells.example(has_digits if has_digits.any() else is_stray)
            remedy = f"Correct it, or count it as missing with {option('na_values', [text])}"
            if not is_predicting and not is_level:
                remedy += f", or read the column as levels with {option('categorical', [name])}"
            if values.dtype.is_numeric() and (mark := numbers.mark_shown(pl.Series([text]))):
                remedy += f". If all numbers are written so, pass {option('decimal', mark)}"
            elif values.dtype in (pl.Date, pl.Datetime) and (formats := formats_of(text)):
                remedy += f". If all are written so, pass {option('date_format', formats[-1])}"
            raise InputError(f"{place}: {text!r} is not {expected} like the others. {remedy}.")
        place, text = cells.example(is_stray)
        count, first = self._strays.get(name, (0, f"{place}: {text!r} is not {expected}"))
        self._strays[name] = count + len(cells.rows(is_stray)), first
        return values


def _require_clear_mark(cells: Cells, bare: pl.Series, usual: str | None) -> None:
    is_unclear = bare.str.contains(f"^{EITHER_MARK}(e-2)?$").fill_null(False)
    if usual is not None:
        is_unclear &= ~bare.str.contains(usual, literal=True)
    if is_unclear.any():
        place, text = cells.example(is_unclear)
        raise InputError(
            f"{place}: the mark in {text!r} may set off decimals or thousands. "
            f"Say which mark is the decimal one: {option('decimal', '.')} or "
            f"{option('decimal', ',')}."
        )


def _suspects(distinct: pl.Series, missing: list[str]) -> pl.Series:
    """The strings that may need tidying."""
    if len(distinct) <= PROBE_ROWS:
        return distinct
    cell = pl.first()
    # Padding that is not ASCII shows in the length. Stripping would copy every string.
    is_odd = cell.str.len_chars() != cell.str.len_bytes()
    is_padded = (cell < "!") | (cell.str.tail(1) < "!")
    return distinct.to_frame().filter(is_odd | is_padded | cell.is_in(missing)).to_series()


def _without(column: pl.Series, words: list[str]) -> pl.Series:
    if not words or not (is_missing := column.cast(pl.String).is_in(words)).any():
        return column
    return pl.select(pl.when(~is_missing).then(column)).to_series().alias(column.name)


def _is_prose(column: pl.Series) -> bool:
    probe = column.head(PROBE_ROWS).drop_nulls()
    return probe.str.len_bytes().sum() > _PROSE_BYTES * len(probe)


def _others(count: int) -> str:
    return f", as were {count - 1:,} more cells of that column" if count > 1 else ""
