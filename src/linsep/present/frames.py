"""Frames of results that show all their columns."""

from itertools import takewhile

import polars as pl

from linsep.present.tables import Part, TextTable, aligned, as_text
from linsep.present.text import number

_MOST_ROWS = 200


class ResultFrame(pl.DataFrame):
    """A Polars frame that prints and displays every column, and names in full."""

    def __str__(self) -> str:
        return frame_text(self, _MOST_ROWS)

    def _repr_html_(self, **_: object) -> str:
        from linsep.present.html import as_html

        return as_html(_parts(self, _MOST_ROWS))


def frame_text(frame: pl.DataFrame, most: int) -> str:
    cells, *rest = _parts(frame, most)
    assert isinstance(cells, TextTable)
    return as_text([aligned(cells), *rest])


def _parts(frame: pl.DataFrame, most: int) -> list[Part]:
    columns = [
        [
            number(v) if isinstance(v, float) else "" if v is None else str(v)
            for v in column.to_list()
        ]
        for column in frame.head(most)
    ]
    # The leading columns name a row, up to the last of words before the first fraction.
    leading = list(takewhile(lambda dtype: not dtype.is_float(), frame.dtypes))
    left = max((j + 1 for j, dtype in enumerate(leading) if not dtype.is_numeric()), default=1)
    cells = TextTable("", frame.columns, list(zip(*columns, strict=True)), left)
    if frame.height <= most:
        return [cells]
    return [cells, f"These are the first {most:,} of {frame.height:,} rows."]
