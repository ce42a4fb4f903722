"""A sheet of an Excel or OpenDocument workbook."""

import datetime as dt
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import polars as pl
import python_calamine as calamine

from linsep.base.errors import InputError
from linsep.base.notices import listed
from linsep.readers.formats.objects import LARGEST_WHOLE, from_objects, whole_as_integers
from linsep.readers.options import Options, option
from linsep.readers.part import Part, brief
from linsep.readers.sniff.footer import footer_length, tail_length
from linsep.readers.sniff.layout import MARGIN_ROWS, find_layout, head_length

Rows = list[list[Any]]


class Workbook(Part):
    """A sheet can only be read whole."""

    has_cells = True

    def __init__(self, path: Path, name: str, options: Options) -> None:
        super().__init__(name)
        self.path, self.options = path, options

    @property
    def columns(self) -> list[str]:
        return self._table.columns

    def frames(self, columns: Sequence[str], n_bytes: int | None) -> Iterator[pl.DataFrame]:
        yield pl.DataFrame([self._table[name] for name in columns])

    @cached_property
    def _table(self) -> pl.DataFrame:
        try:
            # Given a stream, the library goes by the content and not by the file's name.
            with self.path.open("rb") as stream:
                rows = self._chosen_sheet(calamine.CalamineWorkbook.from_filelike(stream))
        except calamine.PasswordError:
            raise InputError(f"{self.name} has a password. Save a copy without one.") from None
        except (calamine.CalamineError, OSError) as error:
            raise InputError(
                f"{self.name} is damaged, or not a workbook ({brief(error)}). "
                "If it is a zip archive, unpack it."
            ) from None
        head = [list(map(_heading, row)) for row in rows[: head_length(self.options)]]
        layout = find_layout(self, head, self.options)
        rows, width = rows[layout.start :], len(layout.names)
        if (n_skipped := self.options.skip_footer) is None:
            del rows[len(rows) - footer_length(self, rows[-tail_length(width) :], self.options) :]
        while n_skipped and rows:
            if rows.pop().count(None) < width:
                n_skipped -= 1
        if not self.keeps_empty_rows:
            rows = [row for row in rows if row.count(None) < width]
        cells = zip(*rows, strict=True) if rows else [()] * width
        return pl.DataFrame([_column(*pair) for pair in zip(layout.names, cells, strict=True)])

    def _chosen_sheet(self, book: calamine.CalamineWorkbook) -> Rows:
        names, wanted = book.sheet_names, self.options.sheet
        if wanted is not None and wanted not in names:
            raise InputError(f"{self.name} has no sheet {wanted!r}, only {listed(names)}.")
        if wanted is not None or len(names) == 1:
            return _rows(_sheet(book, wanted or names[0]))
        sheets = {name: _sheet(book, name) for name in names}
        tables = [name for name, sheet in sheets.items() if _is_table(sheet)]
        if (remembered := self.options.remembered.get("sheet")) in tables:
            tables = [remembered]
        if len(tables) > 1:
            raise InputError(
                f"{self.name} has tables on the sheets {listed(tables)}. "
                f"Choose one, as in {option('sheet', tables[0])}."
            )
        if not names:
            raise InputError(f"{self.name} has no sheets.")
        chosen = (tables or names)[0]
        self.note(f"the sheet {chosen!r} was read.")
        return _rows(sheets[chosen])


def _sheet(book: calamine.CalamineWorkbook, name: str) -> calamine.CalamineSheet:
    try:
        return book.get_sheet_by_name(name, load_merged_cells=True)
    except calamine.MergedCellsNotSupported:
        return book.get_sheet_by_name(name, load_merged_cells=False)


def _rows(sheet: calamine.CalamineSheet) -> Rows:
    """The cells from row 1 on. An error is empty, and a merged cell holds for all its rows."""
    rows: Rows = sheet.to_python(empty_as_none=True)
    if not rows or sheet.start is None:
        return []
    (top, left), width = sheet.start, len(rows[0])
    rows[:0] = [[None] * width for _ in range(top)]
    try:
        merged = sheet.merged_cell_ranges
    except (calamine.MergedCellsNotSupported, calamine.MergedCellsNotLoaded):
        merged = []
    for (first, column), (last, _) in merged:
        if 0 <= column - left < width:
            for row in rows[first + 1 : last + 1]:
                row[column - left] = rows[first][column - left]
    return rows


def _is_table(sheet: calamine.CalamineSheet) -> bool:
    rows = sheet.to_python(nrows=2 * MARGIN_ROWS, empty_as_none=True)
    return sum(len(row) - row.count(None) > 1 for row in rows) > 2


def _heading(cell: Any) -> str:
    if type(cell) is dt.date:
        return f"{cell} 00:00:00"
    if isinstance(cell, bool):
        return str(cell).lower()
    return "" if cell is None else str(_as_shown(cell))


def _as_shown(cell: Any) -> Any:
    """A workbook stores integers as floats."""
    is_whole = type(cell) is float and cell.is_integer() and abs(cell) < LARGEST_WHOLE
    return int(cell) if is_whole else cell


def _column(name: str, cells: Sequence[Any]) -> pl.Series:
    if not set(map(type, cells)) <= {float, type(None)}:
        return from_objects(name, list(map(_as_shown, cells)))
    return whole_as_integers(pl.Series(name, cells, pl.Float64))
