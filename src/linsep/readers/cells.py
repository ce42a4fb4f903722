"""A column of strings that is about to be parsed."""

import unicodedata
from collections.abc import Callable, Collection, Iterable

import polars as pl

from linsep.model.spelling import PADDING

Locate = Callable[[int], str]

# With more distinct numbers than this, a column is a measurement and not a set of levels.
FEW_LEVELS = 30
# Stray words are few different ones, or a small share of the cells.
MOST_STRAY_WORDS = 10
STRAY_SHARE = 0.02
# The rows that choose between two ways to the same result.
PROBE_ROWS = 200


def untidy(cells: Iterable[str], missing: Collection[str], edition: int) -> dict[str, str | None]:
    """What to read in place of each cell that has odd spaces or accents, or is `missing`."""
    changes: dict[str, str | None] = {}
    for cell in cells:
        tidy = unicodedata.normalize("NFC", cell.strip(PADDING))
        if edition > 1:
            tidy = tidy.replace("\u00a0", " ")
        if tidy in missing:
            changes[cell] = None
        elif tidy != cell:
            changes[cell] = tidy
    return changes


class Cells:
    """The work is done on a column's distinct values, which are often few."""

    def __init__(self, column: pl.Series, locate: Locate) -> None:
        self.column, self.locate = column, locate
        self.distinct = column.unique().drop_nulls()
        self.tidy = self.distinct.str.strip_chars(PADDING)

    def broadcast(self, values: pl.Series) -> pl.Series:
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
