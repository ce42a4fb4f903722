"""What every reader of one file or frame provides."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from copy import copy

import polars as pl
from polars.exceptions import PanicException, PolarsError

from linsep.base.errors import InputError
from linsep.base.notices import Notice
from linsep.sources.stamps import Stamp

MOST_COLUMNS = 100_000


class Part(ABC):
    """One file or frame of a table. It can be read any number of times."""

    # Whether strings are cells that somebody may have typed, or values declared to be strings.
    has_cells = False
    # Whether numbers in its frames were text in the file.
    converts_cells = False
    # Whether it must leave them text, because missing codes are matched as text.
    keeps_spelling = False
    # The decimal mark to assume for "1.234" when no other number shows it.
    usual_decimal: str | None = "."
    default_target: str | None = None
    # A row of empty cells is spacing in a sheet when fitting, but a row to predict.
    keeps_empty_rows = False
    # Labels keep their own type, even if they are stored as categories.
    label_columns: Collection[str] = ()
    # Columns that a model takes as numbers, whatever labels their values have.
    number_columns: Collection[str] = ()
    # Columns whose cells are never turned into numbers.
    text_columns: Collection[str] = ()
    # Whether parsing costs so much that batches are worth keeping on disk.
    is_slow = True
    # The number of rows above this part, if it is a piece of a file.
    first_row = 0

    def __init__(self, name: str) -> None:
        self.name = name
        self.notices: list[Notice] = []
        self.stamp: Stamp | None = None
        # Columns that folders such as year=2024 give to all rows.
        self.folder_values: dict[str, str | None] = {}
        # The name of each column without a heading, by the name that its position gives it.
        self.unnamed: dict[str, str] = {}

    @property
    @abstractmethod
    def columns(self) -> list[str]: ...

    @abstractmethod
    def frames(self, columns: Sequence[str], n_bytes: int | None) -> Iterator[pl.DataFrame]:
        """Yield at least one frame, each of about `n_bytes` (None: no limit)."""

    def memory_needed(self) -> int:
        """Estimate the bytes of all rows in memory; 0 if batches would save none of them."""
        return 0

    def first_rows(self, columns: Sequence[str]) -> pl.DataFrame | None:
        """A few rows, if they are cheap and have the types of all rows."""
        return None

    def as_label_lists(self, labels: pl.Series) -> pl.Series:
        """Return lines' labels as lists, since other lines of the table have several."""
        return labels

    def pieces(self, n_bytes: int) -> list["Part"]:
        """Split into parts of about this size that can be read apart, if the format allows."""
        return [copy(self)]

    def starting_at(self, row: int) -> "Part":
        self.first_row = row
        return self

    def check_width(self, n_columns: int) -> None:
        if n_columns > MOST_COLUMNS:
            raise InputError(
                f"{self.name} has over {MOST_COLUMNS:,} columns, the most that a table may have. "
                "Give so many numbers as one column of lists, as svmlight, or to an estimator."
            )

    def note(self, message: str, *columns: str) -> None:
        notice = Notice("reading", columns, f"{self.name}: {message}")
        if notice not in self.notices:
            self.notices.append(notice)


@contextmanager
def named_errors(name: str) -> Iterator[None]:
    """Turn an error of Polars into one that names the input."""
    try:
        yield
    except (PolarsError, PanicException, OSError, UnicodeError) as error:
        raise InputError(f"{name} is damaged or cannot be read ({brief(error)}).") from None


def brief(error: BaseException) -> str:
    """The first line of a library's message, to be quoted in one of ours."""
    return str(error).strip().partition("\n")[0].rstrip(".")
