"""A sheet of an Excel or OpenDocument workbook."""

import logging
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import fastexcel
import polars as pl

from linsep.base.errors import InputError
from linsep.base.notices import listed
from linsep.data.readers.layout import (
    MARGIN_ROWS,
    Layout,
    find_layout,
    without_empty_rows,
    without_footer,
)
from linsep.data.readers.options import Options, option
from linsep.data.readers.part import Part, brief

# Beyond this, a float no longer holds every integer.
_LARGEST_WHOLE = 2.0**53

# The library logs a warning for each empty column.
logging.getLogger("fastexcel").addHandler(logging.NullHandler())


class Workbook(Part):
    has_cells = True

    def __init__(self, path: Path, name: str, options: Options) -> None:
        super().__init__(name)
        self.path = path
        self.options = options

    @property
    def columns(self) -> list[str]:
        return self._layout.names

    def frames(
        self, columns: Sequence[str], as_text: Sequence[str], n_bytes: int | None
    ) -> Iterator[pl.DataFrame]:
        start = self._layout.start
        frame = self._load(self._sheet, skip_rows=start, schema_sample_rows=None)
        frame.columns = self.columns
        trimmed = without_footer(self, frame)
        if trimmed.height < frame.height and trimmed.height:
            # A footer turns its columns into text, and numbers lose digits as text.
            trimmed = self._load(
                self._sheet, skip_rows=start, n_rows=trimmed.height, schema_sample_rows=None
            )
            trimmed.columns = self.columns
        trimmed = without_empty_rows(self, trimmed)
        yield pl.DataFrame([_as_shown(trimmed[name]) for name in columns])

    def memory_needed(self) -> int:
        # A sheet can only be read whole, so batches would save nothing.
        return 0

    @cached_property
    def _layout(self) -> Layout:
        return find_layout(self, self._head(self._sheet), self.options.header)

    @cached_property
    def _sheet(self) -> str:
        names, wanted = self._open().sheet_names, self.options.sheet
        if wanted is not None:
            if wanted not in names:
                raise InputError(f"{self.name} has no sheet {wanted!r}, only {listed(names)}.")
            return wanted
        if len(names) == 1:
            return names[0]
        tables = [name for name in names if _is_table(self._head(name))]
        if len(tables) > 1:
            raise InputError(
                f"{self.name} has tables on the sheets {listed(tables)}. "
                f"Choose one, as in {option('sheet', tables[0])}."
            )
        chosen = (tables or names)[0]
        self.note(f"the sheet {chosen!r} was read.")
        return chosen

    def _head(self, sheet: str) -> list[list[str]]:
        n_rows = 2 * MARGIN_ROWS + (self.options.header or 0)
        frame = self._load(sheet, skip_rows=0, n_rows=n_rows, dtypes="string")
        return [[cell or "" for cell in row] for row in frame.iter_rows()]

    def _open(self) -> fastexcel.ExcelReader:
        try:
            # Given bytes, the library goes by the content and not by the file's name.
            return fastexcel.read_excel(self.path.read_bytes())
        except fastexcel.FastExcelError as error:
            raise self._damaged(error) from None

    def _load(self, sheet: str, **settings: Any) -> pl.DataFrame:
        try:
            return self._open().load_sheet(sheet, header_row=None, **settings).to_polars()
        except fastexcel.InvalidParametersError:
            raise InputError(f"{self.name} has no rows of data on sheet {sheet!r}.") from None
        except fastexcel.FastExcelError as error:
            raise self._damaged(error) from None

    def _damaged(self, error: Exception) -> InputError:
        return InputError(f"{self.name} is damaged, or not a workbook ({brief(error)}).")


def _is_table(rows: list[list[str]]) -> bool:
    return sum(sum(map(bool, row)) > 1 for row in rows) > 2


def _as_shown(column: pl.Series) -> pl.Series:
    """A workbook stores integers as floats, and dates as times."""
    if column.dtype == pl.Float64:
        if ((column == column.floor()) & (column.abs() < _LARGEST_WHOLE)).all():
            return column.cast(pl.Int64)
    elif column.dtype == pl.Datetime and (column == column.dt.truncate("1d")).all():
        return column.cast(pl.Date)
    return column
