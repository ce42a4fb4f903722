"""One row of Python values as a recipe's values, each read as its column was in training."""

import math
import sys
from collections.abc import Callable, Container, Mapping
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from functools import partial
from typing import Any, NoReturn

import numpy as np

from linsep.base.arrays import Array
from linsep.base.row_errors import RowError
from linsep.model.reading import ColumnType, Reading
from linsep.model.recipe.columns import UNSEEN, Categories, Date, Numeric, SparseVector, Vector
from linsep.model.recipe.recipe import Column, Recipe
from linsep.model.recipe.target import spelt_label
from linsep.model.serving.parse import Stray, StringParser
from linsep.model.serving.text import Document, Entries
from linsep.model.spelling import PADDING, native
from linsep.model.text.column import TextColumn
from linsep.model.text.tokens import decode, encode

Row = Mapping[str, Any]
# For each unusual value, the kind of its notice and its column's name.
Unusual = list[tuple[str, str]]

LONGEST_DOCUMENT = 2**22  # characters
_DAY, _EPOCH = timedelta(days=1), datetime(1970, 1, 1)
_PLAIN_TYPES = frozenset({str, int, float, bool, type(None)})
_LISTS = list, tuple, np.ndarray


class RowReader:
    """Gives floats for numbers, codes for levels, documents, and arrays for vectors."""

    def __init__(self, recipe: Recipe, reading: Reading, skipped: Container[str] = ()) -> None:
        reading = recipe.reading_of_new_rows(reading)
        self._missing_numbers = frozenset(reading.missing_numbers)
        self._missing_strings = frozenset(reading.missing_strings)
        self._sets = [Categories(name, (), np.empty(0)) for name in recipe.target.sets]
        types = {column.name: _usual_type(column) for column in (*self._sets, *recipe.columns)}
        types |= {name: known for name, known in reading.column_types.items() if name in types}
        self._parsers = {
            name: StringParser(name, known, reading)
            for name, known in types.items()
            if known.kind in ("number", "date", "boolean")
        }
        # Most cells are an ordinary number or a known level, which `read` takes without a call.
        self._numbers: list[tuple[str, float, float, Numeric]] = []
        self._levels: list[tuple[str, dict[str, int], Categories]] = []
        self._others: list[tuple[str, Callable[[Any, Row, Unusual], Any]]] = []
        for column in recipe.columns:
            if (name := column.name) in skipped:
                continue
            if type(column) is Numeric:
                self._numbers.append((name, *plain_range(column), column))
            elif isinstance(column, Categories) and name not in self._parsers:
                codes = {k: v for k, v in column.codes.items() if k not in self._missing_strings}
                self._levels.append((name, codes, column))
            else:
                self._others.append((name, partial(self._reader_of(column), column)))

    def read(self, row: Row, unusual: Unusual) -> dict[str, Any]:
        values, missing_numbers = {}, self._missing_numbers
        for name, low, high, numeric in self._numbers:
            value = row[name]
            is_plain = (type(value) is float or type(value) is int) and low <= value <= high
            if not is_plain or (missing_numbers and value in missing_numbers):
                value = self._number(numeric, value, row, unusual)
            values[name] = value
        for name, codes, categories in self._levels:
            value = row[name]
            code = codes.get(value) if type(value) is str else None
            values[name] = self._code(categories, value, row, unusual) if code is None else code
        for name, read in self._others:
            values[name] = read(row[name], row, unusual)
        return values

    def set_of(self, row: Row, unusual: Unusual) -> tuple[str, ...]:
        """Return the names that tell a row's matched set."""
        names = []
        for column in self._sets:
            if (value := self._cell(column, row[column.name], row, unusual)) is None:
                raise RowError(
                    0, f"column {column.name!r} has no value, and every row needs a set."
                )
            names.append(_name(column, value))
        return tuple(names)

    def _reader_of(self, column: Column) -> Callable[..., Any]:
        if isinstance(column, Vector | SparseVector):
            return _vector if isinstance(column, Vector) else _sparse_vector
        if isinstance(column, TextColumn):
            return self._document
        return self._code if isinstance(column, Categories) else self._number

    def _cell(self, column: Column, value: Any, row: Row, unusual: Unusual) -> Any:
        """Parse a string by its column's type, and make every spelling of "no value" None."""
        if type(value) not in _PLAIN_TYPES:
            if isinstance(value := native(value), (*_LISTS, Mapping, set)):
                _refuse(column, "one value; give several rows as a list of dicts", value)
            value = float(value) if isinstance(value, Decimal) else value
        if isinstance(value, str):
            if column.name not in self._parsers:
                return None if value in self._missing_strings else value
            value = self._parsed(column, value, row, unusual)
        is_number = isinstance(value, int | float) and not isinstance(value, bool)
        return None if is_number and (value != value or value in self._missing_numbers) else value

    def _parsed(self, column: Column, cell: str, row: Row, unusual: Unusual) -> Any:
        """Count a word among the values as missing, but never guess at a cell with digits."""
        parser = self._parsers[column.name]
        try:
            return parser.parse(cell, lambda: self._shared_mark(row))
        except Stray:
            is_level = isinstance(column, Categories)
            if is_level and parser.known.kind == "number":
                return cell.strip(PADDING)
            if is_level or (any(map(str.isdecimal, cell)) and not parser.known.is_time_of_day):
                _refuse(column, parser.expected, cell)
        unusual.append(("stray-words", column.name))
        return None

    def _shared_mark(self, row: Row) -> str | None:
        marks = {
            parser.mark_shown(row[name])
            for name, parser in self._parsers.items()
            if parser.known.kind == "number" and isinstance(row[name], str)
        } - {None}
        return marks.pop() if len(marks) == 1 else None

    def _number(self, column: Numeric, value: Any, row: Row, unusual: Unusual) -> float:
        if (value := self._cell(column, value, row, unusual)) is None:
            unusual.append(("missing", column.name))
            return math.nan
        number = _days(column, value) if isinstance(column, Date) else _float(column, value)
        if math.isinf(number):
            raise RowError(0, f"column {column.name!r} is infinite; correct it, or leave it empty.")
        low, high = column.usual_range
        if number < low or number > high:
            unusual.append(("out-of-range", column.name))
        return number

    def _code(self, column: Categories, value: Any, row: Row, unusual: Unusual) -> int:
        if (value := self._cell(column, value, row, unusual)) is None:
            unusual.append(("missing", column.name))
            return column.code(None)
        is_truth = isinstance(value, bool)
        code = column.code_of_truth(value) if is_truth else column.code(_name(column, value))
        if code == UNSEEN:
            unusual.append(("unseen-level", column.name))
        return code

    def _document(self, column: TextColumn, value: Any, row: Row, unusual: Unusual) -> Document:
        if type(value) is not str or value in self._missing_strings:
            if isinstance(value, list | tuple) and column.tokenizer != "unicode":
                tokens = [token for token in value if token is not None]
                if not all(isinstance(token, str) for token in tokens):
                    _refuse(column, "text, or a list of tokens", value)
                _check_text(" ".join(tokens))
                return tokens
            if (value := self._cell(column, value, row, unusual)) is None:
                unusual.append(("missing", column.name))
                return ""
            value = decode(value, 0) if isinstance(value, bytes) else _name(column, value)
        if len(value) > LONGEST_DOCUMENT or not value.isascii():
            _check_text(value)
        return value


def plain_range(column: Numeric) -> tuple[float, float]:
    """The numbers that need neither a notice nor an error."""
    low, high = column.usual_range
    return max(low, -sys.float_info.max), min(high, sys.float_info.max)


def _usual_type(column: Column) -> ColumnType:
    """The type of a column that a saved reading does not name."""
    kinds = {"numeric": "number", "date": "date", "boolean": "boolean"}
    return ColumnType(kinds.get(column.kind, "text"))


def _float(column: Numeric, value: Any) -> float:
    """Spans and times of day are counted in days."""
    if isinstance(value, time):
        value = datetime.combine(_EPOCH, value, None) - _EPOCH
    if isinstance(value, timedelta):
        return value / _DAY
    try:
        return float(value)
    except OverflowError:
        return math.inf
    except (TypeError, ValueError):
        _refuse(column, "a number", value)


def _days(column: Date, value: Any) -> float:
    if isinstance(value, time) and column.workbook_day is not None:
        return column.workbook_day + _float(column, value)
    if not isinstance(value, date):
        _refuse(column, "a date, such as 2024-01-31", value)
    if not isinstance(value, datetime):
        return float(value.toordinal() - _EPOCH.toordinal())
    return (value - (_EPOCH.replace(tzinfo=UTC) if value.tzinfo else _EPOCH)) / _DAY


def _name(column: Column, value: Any) -> str:
    """Spell a value as Polars spells the cells that levels are named after."""
    if isinstance(value, str):
        return value
    if isinstance(value, timedelta | bytes):
        _refuse(column, "the name of a level", value)
    if isinstance(value, datetime):
        return value.isoformat(" ", "microseconds")
    return value.isoformat("seconds") if isinstance(value, time) else spelt_label(value)


def _check_text(text: str) -> None:
    if len(text) > LONGEST_DOCUMENT:
        raise RowError(
            0,
            f"the text has more than {LONGEST_DOCUMENT:,} characters. Split it, or predict with "
            "linsep.load.",
        )
    encode([text])  # which refuses half of a surrogate pair


def _vector(column: Vector, value: Any, row: Row, unusual: Unusual) -> Array:
    expected = f"a list of {column.n_columns:,} numbers"
    try:
        numbers = np.asarray([None] * column.n_columns if value is None else value, float)
    except (TypeError, ValueError, OverflowError):
        _refuse(column, expected, value)
    if numbers.shape != column.fill.shape:
        _refuse(column, expected, value)
    if not np.isfinite(numbers).all():
        if np.isinf(numbers).any():
            _refuse(column, "finite numbers", value)
        unusual.append(("missing", column.name))
    return numbers


def _sparse_vector(column: SparseVector, value: Any, row: Row, unusual: Unusual) -> Entries:
    """Take "3:0.5 7:1", or a dict from index to value. Indices that training lacked are dropped."""
    expected = "pairs of index and finite value, each index once, such as '3:0.5 7:1'"
    try:
        if isinstance(value, str):
            pairs = [pair.split(":") for pair in value.split()]
        else:
            pairs = [] if value is None else list(value.items())
        by_index = {int(index): float(number) for index, number in pairs}
        indices, numbers = np.array(list(by_index), np.int32), np.array(list(by_index.values()))
    except (AttributeError, TypeError, ValueError, OverflowError):
        _refuse(column, expected, value)
    if len(by_index) < len(pairs) or not np.isfinite(numbers).all():
        _refuse(column, expected, value)
    places = column.indices.searchsorted(indices)
    is_known = column.indices.take(places, mode="clip") == indices
    return places[is_known], numbers[is_known]


def _refuse(column: Column, expected: str, value: Any) -> NoReturn:
    raise RowError(0, f"column {column.name!r} has {value!r:.40}, but must hold {expected}.")
