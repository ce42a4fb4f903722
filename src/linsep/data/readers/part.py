"""What every reader of one file or frame provides."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence

import polars as pl

from linsep.base.notices import Notice


class Part(ABC):
    """One file or frame of a table. It can be read any number of times."""

    # Whether strings are cells that somebody may have typed, or values declared to be strings.
    has_cells = False
    # The decimal mark to assume for "1.234" when no other number shows it.
    usual_decimal: str | None = "."
    default_target: str | None = None

    def __init__(self, name: str) -> None:
        self.name = name
        self.notices: list[Notice] = []

    @property
    @abstractmethod
    def columns(self) -> list[str]: ...

    @abstractmethod
    def frames(
        self, columns: Sequence[str], as_text: Sequence[str], n_bytes: int | None
    ) -> Iterator[pl.DataFrame]:
        """Yield at least one frame, each from about `n_bytes` of input (None: no limit).

        Cells of the columns `as_text` stay as they were written.
        """

    @abstractmethod
    def memory_needed(self) -> int:
        """Estimate the bytes that loading all rows would add to memory."""

    def note(self, message: str) -> None:
        notice = Notice("reading", (), f"{self.name}: {message}")
        if notice not in self.notices:
            self.notices.append(notice)
