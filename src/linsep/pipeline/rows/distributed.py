"""Training rows that Dask workers read and keep."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, cast

import dask
import polars as pl

from linsep.base.progress import report_progress
from linsep.base.row_errors import located
from linsep.features.blocks import training_block
from linsep.model.recipe.recipe import Recipe
from linsep.readers import Table
from linsep.readers.columns import Columns
from linsep.readers.formats.frames import Partition
from linsep.readers.sniff.evidence import TableEvidence
from linsep.readers.table import Batch, Findings
from linsep.sources.cluster import gather_sum, run_each
from linsep.sources.dask_blocks import DaskSource
from linsep.sources.source import Source
from linsep.sources.stamps import Changed

# A task costs about a millisecond on every pass, so pieces are large.
_SMALLEST_PIECE = 1 << 20
_LARGEST_PIECE = 1 << 28


@dataclass(frozen=True)
class _Unparsed:
    table: Table
    batches: list[Batch]

    def __sizeof__(self) -> int:
        return sum(int(batch.frame.estimated_size()) for batch in self.batches)


@dataclass(frozen=True)
class _Piece:
    table: Table
    frame: pl.DataFrame

    @cached_property
    def checksum(self) -> int:
        """Tells whether a new worker has read the same rows. A file's stamp does that sooner."""
        stamp = self.table.parts[0].stamp
        return self.frame.height if stamp else int(self.frame.hash_rows().sum())

    def __sizeof__(self) -> int:
        """Dask decides by size what to spill, and what is cheap to move between workers."""
        return int(self.frame.estimated_size())


class WorkerRows:
    """Each file, stretch of a Parquet file or Dask partition is one worker's task."""

    def __init__(self, table: Table, columns: Sequence[str], client: Any) -> None:
        self.table = table
        self.columns = columns
        self.client = client
        self._pieces: list = []
        self._checksums: list[int] = []

    def scan(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """Add up `function(frame, *arguments)` over all pieces."""
        return gather_sum(self.client, self._run(function, arguments))

    def source(self, recipe: Recipe) -> Source:
        blocks = self._run(partial(training_block, recipe), ())
        source = DaskSource(self.client, blocks, recipe.target.exclusive_classes, recipe.names)
        self._pieces = []
        return source

    def _run(self, function: Callable[..., Any], arguments: tuple) -> list:
        self._pieces = self._pieces or self._read()
        job = function, arguments
        return run_each(self.client, _call_on_piece, self._pieces, self._checksums, shared=job)

    def _read(self) -> list:
        report_progress(f"Reading {self.table.name} on the workers")
        unparsed = self._unparsed()
        evidence = gather_sum(self.client, run_each(self.client, _evidence, unparsed, shared=None))
        if self.table.settle(evidence):
            unparsed = self._unparsed()
        pieces = run_each(self.client, _parsed, unparsed, shared=self.table.types)
        found = run_each(self.client, _findings, pieces, shared=None)
        findings, self._checksums = gather_sum(self.client, found)
        self.table.learn_from(findings)
        return pieces

    def _unparsed(self) -> list:
        # An adaptive cluster may have let its workers go.
        n_threads = max(sum(self.client.nthreads().values()), 1)
        share = self.table.memory_needed() // n_threads + 1
        tables = self.table.pieces(min(max(share, _SMALLEST_PIECE), _LARGEST_PIECE))
        return self.client.compute([_reading(table, self.columns) for table in tables])


def _reading(table: Table, columns: Sequence[str]) -> Any:
    """A Dask partition becomes the task's input, so that Dask computes it where it likes."""
    (part,) = table.parts
    if not isinstance(part, Partition):
        return dask.delayed(_read_piece)(table, columns)
    # The table itself must not carry the partition's graph.
    partition, part.partition = part.partition, None
    return dask.delayed(_read_partition)(table, columns, partition)


def _read_piece(table: Table, columns: Sequence[str]) -> _Unparsed:
    return _Unparsed(table, table.whole(columns))


def _read_partition(table: Table, columns: Sequence[str], rows: Any) -> _Unparsed:
    table = copy.deepcopy(table)
    part = cast(Partition, table.parts[0])
    part.partition = rows
    piece = _read_piece(table, columns)
    part.partition = None
    return piece


def _evidence(piece: _Unparsed, _: None) -> TableEvidence:
    return piece.table.evidence(piece.batches)


def _parsed(piece: _Unparsed, types: Columns) -> _Piece:
    table = copy.copy(piece.table)
    table.types = types
    return _Piece(table, table.parsed(piece.batches))


def _findings(piece: _Piece, _: None) -> tuple[list[Findings], list[int]]:
    return [piece.table.findings], [piece.checksum]


def _call_on_piece(piece: _Piece, checksum: int, job: tuple[Callable[..., Any], tuple]) -> Any:
    if piece.checksum != checksum:
        raise Changed.of(piece.table.name)
    function, arguments = job
    with located(piece.table.where):
        return function(piece.frame, *arguments)
