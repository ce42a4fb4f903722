"""What a column's cells show about its type. The evidence of two batches adds, in any order."""

from dataclasses import dataclass, field, replace
from operator import add, or_
from typing import Any

import polars as pl

from linsep.base.errors import InputError
from linsep.model.reading import TIME_OF_DAY, ColumnType, Reading
from linsep.model.spelling import EITHER_MARK
from linsep.readers.cells import FEW_LEVELS, PROBE_ROWS
from linsep.readers.formats.objects import MIXED
from linsep.readers.numbers import MOST_DIGITS, has_padding, with_nulls
from linsep.readers.part import Part
from linsep.readers.sniff.sample import Sample, count_strings, rarely_recur, sample_strings

NUMBER = ColumnType("number")


@dataclass(frozen=True)
class Evidence:
    """Plain numbers, as programs write them, are summed up. All other strings are sampled."""

    name: str
    n_rows: int = 0
    # The type that a frame or a typed file gives the column, and the name of that input.
    declared: tuple[ColumnType, str] | None = None
    has_cells: bool = False
    n_numbers: int = 0
    # Different plain numbers: just enough to tell a measurement from levels.
    numbers: frozenset[float] = frozenset()
    has_fractions: bool = False
    # Whether a number has a point that cannot set off thousands, as in 1.5.
    shows_point: bool = False
    # Whether the input stores floats, which no decimal mark concerns.
    has_floats: bool = False
    # Whether digits have leading zeros, or are more than a number keeps.
    has_codes: bool = False
    # Whether the reader has turned cells into numbers, and so lost their spelling.
    is_converted: bool = False
    others: Sample = field(default_factory=Sample)

    def __add__(self, other: "Evidence") -> "Evidence":
        if self.declared and other.declared:
            (expected, earlier), (found, file) = self.declared, other.declared
            if found.kind != expected.kind:
                raise InputError(
                    f"{file}: column {self.name!r} is of type {found.kind}, but in {earlier} it "
                    f"is of type {expected.kind}. Give it one type in all files."
                )
        merged: dict[str, Any] = {
            name: combine(getattr(self, name), getattr(other, name))
            for name, combine in _COMBINED.items()
        }
        merged["numbers"] = frozenset(sorted(merged["numbers"])[: FEW_LEVELS + 1])
        return replace(self, declared=self.declared or other.declared, **merged)


_COMBINED = {
    **dict.fromkeys(["n_rows", "n_numbers", "others"], add),
    **dict.fromkeys(["numbers", "has_cells", "has_fractions", "shows_point"], or_),
    **dict.fromkeys(["has_floats", "has_codes", "is_converted"], or_),
}


def evidence_of(
    column: pl.Series, part: Part, reading: Reading, *, is_whole: bool = False
) -> Evidence:
    """If the column `is_whole`, no other batch can dispute that its numbers are numbers."""
    name, dtype, n_rows = column.name, column.dtype, len(column)
    has_cells = part.has_cells or name in part.folder_values
    if dtype.is_numeric() and column.null_count() < n_rows:
        if not has_cells:
            return Evidence(name, n_rows, (NUMBER, part.name))
        if is_whole and dtype.is_float() and name not in part.unnamed:
            shown = part.converts_cells
            return Evidence(name, n_rows, (NUMBER, part.name), shows_point=shown, has_floats=True)
    found = Evidence(name, n_rows, has_cells=has_cells)
    if column.null_count() == n_rows:
        return found
    if dtype == MIXED:
        found = evidence_of(column.struct["text"].alias(name), part, reading)
        return found + _numbers(name, column.struct["number"], reading)
    if name == part.default_target and dtype == pl.String:  # other lines may have several labels
        return found + _strings(column, reading)
    if not has_cells or dtype.is_nested() or dtype == pl.Duration:
        found = replace(found, declared=(_declared_type(dtype), part.name))
        if dtype != pl.String:
            return found
    if dtype.is_numeric():
        is_float, is_read = dtype.is_float(), part.converts_cells
        return replace(
            _numbers(name, column, reading),
            n_rows=len(column),
            has_cells=True,
            shows_point=is_float and is_read,
            has_floats=is_float,
            has_codes=not is_float and int(column.max()) >= 10**MOST_DIGITS,  # type: ignore[arg-type]
            is_converted=is_read,
        )
    return found + _strings(column.cast(pl.String), reading)


def _declared_type(dtype: pl.DataType) -> ColumnType:
    if dtype in (pl.Date, pl.Datetime, pl.Time):
        return ColumnType("date", TIME_OF_DAY if dtype == pl.Time else "")
    if dtype in (pl.String, pl.Enum):
        return ColumnType("text")
    return ColumnType("boolean" if dtype == pl.Boolean else "other")


def _numbers(name: str, values: pl.Series, reading: Reading) -> Evidence:
    has_fractions = values.dtype.is_float() and values.count() > 0
    values = with_nulls(values, reading.missing_numbers)
    distinct = set(values.head(2 * FEW_LEVELS).to_list()) - {None}
    if len(distinct) <= FEW_LEVELS < len(values):
        distinct = set(values.unique().head(FEW_LEVELS + 2).to_list()) - {None}
    return Evidence(
        name, n_numbers=values.count(), numbers=frozenset(distinct), has_fractions=has_fractions
    )


def _strings(column: pl.Series, reading: Reading) -> Evidence:
    # Numbers and rare strings are quicker to cast than to count, and levels the other way round.
    if rarely_recur(column) or column.head(PROBE_ROWS).cast(pl.Float64, strict=False).count():
        values, is_plain = _plain(column)
        if not is_plain.any():
            return Evidence(column.name, others=sample_strings(column))
        plain, others = column.filter(is_plain), sample_strings(column.filter(~is_plain))
        found = _numbers(column.name, values, reading)
    else:
        counted = count_strings(column)
        values, is_plain = _plain(counted["value"])
        if not is_plain.any():
            return Evidence(column.name, others=Sample.of(counted))
        plain, others = counted["value"].filter(is_plain), Sample.of(counted.filter(~is_plain))
        is_counted = with_nulls(values, reading.missing_numbers).is_not_null()
        n_numbers = int(counted["count"].filter(is_counted).sum())
        found = replace(_numbers(column.name, values, reading), n_numbers=n_numbers)
    pointed = plain.filter(plain.str.contains(".", literal=True))
    return replace(
        found,
        has_fractions=len(pointed) > 0,
        shows_point=any(
            not cells.str.contains(f"^{EITHER_MARK}$").all()
            for cells in (pointed.head(PROBE_ROWS), pointed)
        ),
        has_codes=has_padding(plain),
        others=others,
    )


def _plain(strings: pl.Series) -> tuple[pl.Series, pl.Series]:
    values = strings.cast(pl.Float64, strict=False)
    return values, values.is_not_nan().fill_null(False)


@dataclass(frozen=True)
class TableEvidence:
    """The evidence of each column."""

    columns: dict[str, Evidence] = field(default_factory=dict)

    def __add__(self, other: "TableEvidence") -> "TableEvidence":
        merged = dict(self.columns)
        for name, found in other.columns.items():
            merged[name] = merged[name] + found if name in merged else found
        return TableEvidence(merged)
