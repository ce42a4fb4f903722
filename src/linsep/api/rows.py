"""Training rows, wherever they are: scanned as frames, then fitted as a source."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, Protocol

import polars as pl

from linsep.api.settings import Settings
from linsep.api.streaming import open_rows
from linsep.base.progress import report_progress
from linsep.data.readers import Table
from linsep.data.sources import MemorySource, Source
from linsep.features.errors import located
from linsep.features.recipe import Recipe


class Rows(Protocol):
    def scan(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """Add up `function(frame, *arguments)` over all batches."""

    def source(self, recipe: Recipe) -> Source:
        """The blocks that a recipe makes of the batches."""


class FrameRows:
    """Rows in one frame. `where` names a row for a message."""

    def __init__(
        self, frame: pl.DataFrame, n_jobs: int | None, where: Callable[[int], str] = "Row {}".format
    ) -> None:
        self.frame, self.n_jobs, self.where = frame, n_jobs, where

    def scan(self, function: Callable[..., Any], *arguments: Any) -> Any:
        with located(self.where):
            return function(self.frame, *arguments)

    def source(self, recipe: Recipe, known: Mapping[str, Any] | None = None) -> Source:
        block = self.scan(recipe.block, 0, known)
        return MemorySource(block, recipe.target.classes, recipe.names, self.n_jobs)


@contextmanager
def rows_of(table: Table, columns: Sequence[str], settings: Settings) -> Iterator[Rows]:
    """Read the table into memory if it fits, and stream it otherwise."""
    with open_rows(table, columns, settings) as streamed:
        if streamed is None:
            report_progress(f"Reading {table.name}")
        yield streamed or FrameRows(table.frame(columns), settings.n_jobs, table.where)
