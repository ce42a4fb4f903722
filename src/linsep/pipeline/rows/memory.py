"""Training rows, wherever they are: scanned as frames, then fitted as a source."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from operator import call
from typing import Any, Protocol

import polars as pl

from linsep.base.progress import report_progress
from linsep.base.row_errors import located
from linsep.base.threads import parallel_results, thread_count
from linsep.features.blocks import training_block, training_rows
from linsep.features.footprint import Footprint, text_fits
from linsep.model.recipe.recipe import Recipe
from linsep.model.settings import Settings
from linsep.pipeline.rows.streaming import StreamedRows, recipe_among
from linsep.readers import Table
from linsep.readers.formats.frames import Partition
from linsep.sources.budget import batch_bytes, memory_budget
from linsep.sources.cluster import connected, current_client
from linsep.sources.files import HELD_SHARE, keep_blocks
from linsep.sources.source import Block, MemorySource, Source, add_up
from linsep.sources.stamps import unchanged


class TableRows(Protocol):
    def scan(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """Add up `function(frame, *arguments)` over all batches.

        If a recipe is among the arguments, its design for a batch keeps to the budget.
        """

    def source(self, recipe: Recipe) -> Source:
        """The blocks that a recipe makes of the batches."""


class FrameRows:
    """Rows in one frame, whose design goes to disk if it would exceed the `memory` budget.

    `where` names a row for a message.
    """

    def __init__(
        self,
        frame: pl.DataFrame,
        n_jobs: int | None,
        where: Callable[[int], str] = "Row {}".format,
        memory: float | str | None = None,
    ) -> None:
        self.frame, self.n_jobs, self.where = frame, n_jobs, where
        self.budget = memory_budget(memory)

    def scan(self, function: Callable[..., Any], *arguments: Any) -> Any:
        recipe = recipe_among(arguments)
        batches = self._batches(Footprint(recipe)) if recipe else [slice(0, None)]
        return add_up(self._call(function, rows, *arguments) for rows in batches)

    def source(self, recipe: Recipe, known: Mapping[str, Any] | None = None) -> Source:
        """`known` holds the designs of text columns, for the rows that the recipe keeps."""
        known = known or {}
        classes = recipe.target.exclusive_classes
        batches = self._batches(Footprint(recipe, built=known))
        if len(batches) == 1:
            block = self._call(partial(training_block, recipe), batches[0], 0, known)
            return MemorySource(block, classes, recipe.names, self.n_jobs)
        n_threads = thread_count(self.n_jobs)
        builders = partial(self._builders, recipe, batches, known)
        blocks = parallel_results(call, builders(), n_threads)
        return keep_blocks(blocks, classes, recipe.names, self.budget, n_threads, reread=builders)

    def _batches(self, footprint: Footprint) -> list[slice]:
        if footprint.fits(self.frame, self.budget // HELD_SHARE):
            return [slice(0, None)]
        n_bytes = batch_bytes(self.budget, thread_count(self.n_jobs))
        return list(footprint.slices(self.frame, n_bytes))

    def _builders(
        self, recipe: Recipe, batches: list[slice], known: Mapping[str, Any]
    ) -> Iterator[Callable[[], Block]]:
        n_kept = 0
        for rows in batches:
            kept = slice(
                n_kept, n_kept + int(self._call(partial(training_rows, recipe), rows).sum())
            )
            n_kept = kept.stop
            texts = {name: design.take_rows(kept) for name, design in known.items()}
            yield partial(self._call, partial(training_block, recipe), rows, 0, texts)

    def _call(self, function: Callable[..., Any], rows: slice, *arguments: Any) -> Any:
        with located(self.where, rows.start):
            return function(self.frame if rows.stop is None else self.frame[rows], *arguments)


@contextmanager
def rows_of(table: Table, columns: Sequence[str], settings: Settings) -> Iterator[TableRows]:
    """Leave the table to Dask's workers, or read it into memory if it fits, or else stream it."""
    budget, scheduler = memory_budget(settings.memory), settings.scheduler
    if scheduler is None and isinstance(table.parts[0], Partition):
        scheduler = current_client()
    with unchanged(*(part.stamp for part in table.parts)):
        if scheduler is not None:
            with connected(scheduler, settings.n_jobs) as client:
                from linsep.pipeline.rows.distributed import WorkerRows

                yield WorkerRows(table, columns, client)
        elif table.memory_needed() > budget // HELD_SHARE:
            yield StreamedRows(table, columns, budget, thread_count(settings.n_jobs))
        else:
            yield _loaded(table, columns, settings)


def _loaded(table: Table, columns: Sequence[str], settings: Settings) -> TableRows:
    report_progress(f"Reading {table.name}")
    rows = FrameRows(table.frame(columns), settings.n_jobs, table.where, settings.memory)
    if holds_its_text(rows, settings):
        return rows
    return StreamedRows(table, columns, rows.budget, thread_count(settings.n_jobs))


def holds_its_text(rows: FrameRows, settings: Settings) -> bool:
    """Whether the n-grams of a frame's text can be counted all at once within the budget."""
    # Streaming may hash the vocabulary, so without a stated budget it is the last resort.
    room = rows.budget if settings.memory is None else rows.budget // HELD_SHARE
    return text_fits(rows.frame, settings.text, settings.text_options, room)
