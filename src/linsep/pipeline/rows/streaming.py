"""Training rows that do not fit in memory.

A fit asks two things of its rows: `scan`, which adds up a function of each batch, and `source`.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from operator import call
from typing import Any

import polars as pl

from linsep.base.progress import report_progress
from linsep.base.row_errors import located
from linsep.base.slices import even_slices
from linsep.base.threads import parallel_results
from linsep.features.blocks import training_block
from linsep.features.footprint import Footprint
from linsep.model.recipe.recipe import Recipe
from linsep.readers import Table
from linsep.readers.kept import KeptBatches
from linsep.sources.budget import batch_bytes
from linsep.sources.files import keep_blocks
from linsep.sources.source import Block, Source, add_up

# Reading some rows of a Parquet row group decodes all those before them, so reads are few.
_BATCHES_AT_ONCE = 6


class StreamedRows:
    """Rows that pass through this process in batches."""

    def __init__(self, table: Table, columns: Sequence[str], budget: int, n_threads: int) -> None:
        self.table = table
        self.columns = columns
        self.budget = budget
        self.n_threads = n_threads
        self.batch_bytes = batch_bytes(budget, n_threads)
        self._is_slow = any(part.is_slow for part in table.parts)
        self._kept: KeptBatches | None = None

    def scan(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """Add up `function(frame, *arguments)` over all batches."""
        frames = self._sized_for(recipe_among(arguments))
        return add_up(
            parallel_results(call, self._calls(function, arguments, frames), self.n_threads)
        )

    def source(self, recipe: Recipe) -> Source:
        """Build the design once, and keep it in memory if it fits, or else on disk."""
        builders = partial(self._builders, recipe)
        return keep_blocks(
            parallel_results(call, builders(), self.n_threads),
            recipe.target.exclusive_classes,
            recipe.names,
            self.budget,
            self.n_threads,
            subject=f"Fitting {self.table.name}",
            reread=None if self._is_slow else builders,
        )

    def _calls(
        self, function: Callable[..., Any], arguments: tuple, frames: Iterator[pl.DataFrame]
    ) -> Iterator[Callable[[], Any]]:
        """Yield a call for each batch, whose errors name the file and the row."""
        start = 0
        for frame in frames:
            report_progress(f"Reading {self.table.where(start)}")
            yield partial(located(self.table.where, start)(function), frame, *arguments)
            start += frame.height

    def _builders(self, recipe: Recipe) -> Iterator[Callable[[], Block]]:
        return self._calls(partial(training_block, recipe), (), self._sized_for(recipe))

    def _sized_for(self, recipe: Recipe | None) -> Iterator[pl.DataFrame]:
        """Cut batches further if the design or the scores are the larger."""
        if recipe is None:
            return self._frames()
        return Footprint(recipe).recut(self._frames(), self.batch_bytes, self.budget)

    def _frames(self) -> Iterator[pl.DataFrame]:
        """Yield the batches. A slow format is read only once."""
        if self._is_slow:
            self._kept = self._kept or KeptBatches(self.table, self.columns, self.batch_bytes)
            yield from self._kept
        else:
            for frame in self.table.batches(self.columns, _BATCHES_AT_ONCE * self.batch_bytes):
                count = int(frame.estimated_size()) // self.batch_bytes + 1
                yield from (frame[rows] for rows in even_slices(frame.height, count))


def recipe_among(arguments: tuple) -> Recipe | None:
    """A function that is given a recipe builds its design, so it gets batches that suit it."""
    return next((each for each in arguments if isinstance(each, Recipe)), None)
