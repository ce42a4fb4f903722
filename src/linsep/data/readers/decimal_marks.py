"""Whether a point or a comma sets off the decimals."""

from collections.abc import Mapping

import polars as pl

from linsep.base.errors import InputError
from linsep.data.readers.cells import Cells
from linsep.data.readers.numbers import EITHER_MARK, marks_shown, undecorated
from linsep.data.readers.options import option

_HAS_A_MARK = r"^\W*\d[\d\s'’]*[.,][\d.,]+\W*$"


def shared_mark(frame: pl.DataFrame, types: Mapping[str, str]) -> str | None:
    """The mark on which all columns of numbers agree. `types` are those that are settled."""
    marks = {"."} if pl.Float64 in frame.dtypes else set()
    for column in frame:
        if column.dtype == pl.String and types.get(column.name, "number") == "number":
            cells = column.drop_nulls()
            if cells.str.contains(_HAS_A_MARK).any():
                marks.update(marks_shown(undecorated(cells.str.strip_chars())))
    return marks.pop() if len(marks) == 1 else None


def column_mark(cells: Cells, plain: pl.Series, shared: str | None, usual: str | None) -> str:
    """The mark that a column's undecorated strings show; or else the file's, or the format's."""
    if shown := marks_shown(plain):
        return max(shown, key=lambda mark: len(shown[mark]))
    is_unclear = plain.str.contains(f"^{EITHER_MARK}$").fill_null(False)
    has_commas = plain.str.contains(",", literal=True).any()
    mark = shared or (None if has_commas else usual)
    if mark or not is_unclear.any():
        return mark or "."
    place, text = cells.example(is_unclear)
    raise InputError(
        f"{place}: the mark in {text!r} may set off decimals or thousands. "
        f"Say which mark is the decimal one: {option('decimal', '.')} or "
        f"{option('decimal', ',')}."
    )
