"""A column of strings that is about to be parsed."""

from collections.abc import Callable
from dataclasses import dataclass, field

import polars as pl

Locate = Callable[[int], str]

# With more distinct numbers than this, a column is a measurement and not a set of levels.
FEW_LEVELS = 30
# Slips are few different words, or a small share of the cells.
MOST_STRAY_WORDS = 10
STRAY_SHARE = 0.02
_PADDING = " \t\r\n\0\u00a0\u2009\u202f\u3000\ufeff"


@dataclass
class Cells:
    """The work is done on a column's distinct values, which are often few."""

    column: pl.Series
    locate: Locate
    distinct: pl.Series = field(init=False)
    tidy: pl.Series = field(init=False)

    def __post_init__(self) -> None:
        self.distinct = self.column.unique().drop_nulls()
        self.tidy = self.distinct.str.strip_chars(_PADDING)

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
