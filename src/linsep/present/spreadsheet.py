"""CSV that a spreadsheet opens without running anything."""

from typing import IO

import polars as pl

from linsep.present.text import printable

_STARTS_A_FORMULA = r"^(\s*[=+\-@＝＋－＠]|[\t\r])"
_NUMBER = r"^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?$"


def write_csv(frame: pl.DataFrame, stream: IO[bytes], *, header: bool = True) -> None:
    """Put an apostrophe before text that would start a formula; for a terminal, escape controls."""
    is_terminal = stream.isatty()
    if header:
        names = pl.DataFrame([[name] for name in _as_text(pl.Series(frame.columns), is_terminal)])
        stream.write(names.write_csv(include_header=False).encode())
    columns = [
        _as_text(column.cast(pl.String), is_terminal)
        if column.dtype in (pl.String, pl.Enum, pl.Categorical)
        else column
        for column in frame
    ]
    stream.write(pl.DataFrame(columns).write_csv(include_header=False).encode())


def _as_text(cells: pl.Series, is_terminal: bool) -> pl.Series:
    is_formula = cells.str.contains(_STARTS_A_FORMULA)
    if is_formula.any():
        is_formula = (is_formula & ~cells.str.contains(_NUMBER)).fill_null(False)
        cells = ("'" + cells).zip_with(is_formula, cells).alias(cells.name)
    if is_terminal:
        return pl.Series(cells.name, [cell and printable(cell) for cell in cells], pl.String)
    return cells
