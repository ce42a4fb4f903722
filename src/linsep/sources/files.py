"""Sources whose blocks are fetched on every pass."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate, count, pairwise
from typing import Any

import numpy as np

from linsep.base.errors import InputError
from linsep.base.notices import Column
from linsep.base.slices import even_slices
from linsep.base.threads import parallel_results
from linsep.designs import Dense, Design, SideBySide
from linsep.sources.sampling import sample_by_class
from linsep.sources.source import (
    Block,
    MemorySource,
    Source,
    SourceTotals,
    Total,
    add_up,
    block_totals,
    join_blocks,
    score_bytes,
)
from linsep.sources.spool import DiskFull, Spool

# The share of the budget that one source may hold: a fit also has samples and copies of it.
HELD_SHARE = 4
_MIXED_SHARE = 12
_SAMPLE_SHARE = 16
_MOST_SAMPLED_VALUES = 1 << 23
_SLICES_OF_A_BLOCK = 8

# Yields a function for each block, which loads it.
Fetchers = Callable[[], Iterable[Callable[[], Block]]]


@dataclass(frozen=True)
class Steps:
    """What is done to a stored block before use: transforms, each with its arguments."""

    transforms: tuple[tuple[Callable[..., Any], tuple[Any, ...]], ...] = ()

    def then(self, function: Callable[..., Any], arguments: tuple[Any, ...]) -> "Steps":
        return Steps((*self.transforms, (function, arguments)))

    def __call__(self, block: Block, start: int) -> Any:
        result = replace(block, start=start)
        for function, arguments in self.transforms:
            result = function(result, *arguments)
        return result


class StoredSource(Source):
    """Blocks outside this process's memory. Transforms are applied anew on every pass."""

    def __init__(
        self, sizes: Sequence[int], n_bytes: int, classes: Any, names: Sequence[Column], budget: int
    ) -> None:
        *self.starts, self.n_rows = accumulate(sizes, initial=0)
        self.n_bytes = n_bytes
        self.classes = classes
        self.names = names
        self.n_columns = len(names)
        self.budget = budget
        self.steps = Steps()

    def _apply(self, transform: Callable[..., Block], arguments: tuple[Any, ...]) -> None:
        self.steps = self.steps.then(transform, arguments)

    def whole(self, purpose: str) -> Block:
        if self.n_bytes > self.budget // HELD_SHARE:
            raise InputError(
                f"{purpose} needs all rows in memory, and these are streamed. Leave it out, or "
                f"raise the budget to memory='{HELD_SHARE * self.n_bytes // 10**6 + 1}MB'."
            )
        return join_blocks(list(self.blocks()))


class FileSource(StoredSource):
    """Blocks from files, shared out among threads. With a `full_disk`, they are built anew."""

    def __init__(
        self, fetchers: Fetchers, n_threads: int, full_disk: DiskFull | None, *stored: Any
    ) -> None:
        super().__init__(*stored)
        self.fetchers, self.n_threads, self.full_disk = fetchers, n_threads, full_disk

    def sum_over(self, function: Callable[..., Total], *arguments: Any) -> Total:
        return add_up(self._results(self.steps.then(function, arguments), self.n_threads))

    def derive(self, function: Callable[..., Block], *arguments: Any) -> Source:
        blocks = self._results(self.steps.then(function, arguments), self.n_threads)
        return keep_blocks(blocks, self.classes, self.names, self.budget // 2, self.n_threads)

    def blocks(self) -> Iterator[Block]:
        return self._results(self.steps, 1)

    def mixed_blocks(self) -> Iterator[Block]:
        """Join slices from all along the files, which may be sorted by label."""
        if self.full_disk is not None:  # then blocks come only in order
            raise self.full_disk
        spans = zip(self.fetchers(), pairwise([*self.starts, self.n_rows]), strict=True)
        slices = [
            (fetch, start, rows)
            for fetch, (start, stop) in spans
            for rows in even_slices(stop - start, _SLICES_OF_A_BLOCK)
        ]
        n_groups = min(self.n_bytes * _MIXED_SHARE // self.budget + 1, len(slices))
        for first in np.random.default_rng(0).permutation(n_groups):
            yield join_blocks([self._slice(*place) for place in slices[first::n_groups]])

    def _slice(self, fetch: Callable[[], Block], start: int, rows: slice) -> Block:
        # A copy, since a view would keep its whole block in memory.
        return self.steps(fetch().take(np.arange(rows.start, rows.stop)), start + rows.start)

    def _results(self, steps: Steps, n_threads: int) -> Iterator[Any]:
        jobs = zip(self.fetchers(), self.starts, strict=True)
        return parallel_results(lambda job: steps(job[0](), job[1]), jobs, n_threads)


def keep_blocks(
    blocks: Iterable[Block],
    classes: Any,
    names: Sequence[Column],
    budget: int,
    n_threads: int,
    *,
    subject: str = "The fit",
    reread: Fetchers | None = None,
) -> Source:
    """Keep blocks in memory if they fit, and else on disk.

    If the disk is full too, `reread` fetches the same blocks on every pass.
    """
    spool: Spool[Block] | None = Spool(budget // HELD_SHARE, subject)
    full_disk = None
    sizes, sampler = [], _Sampler(classes, names, budget // _SAMPLE_SHARE)
    for block in blocks:
        sizes.append(block.n_rows)
        sampler.add(block)
        try:
            if spool is not None:
                # Solvers hold the scores of all rows that are in memory.
                spool.room -= score_bytes(block.n_rows, len(classes))
                is_held = spool.is_in_memory
                spool.append(block if is_held else replace(block, design=_narrowed(block.design)))
        except DiskFull as error:
            if reread is None:
                raise
            # A new error, since the traceback would keep the file and its space.
            spool, full_disk = None, DiskFull(*error.args)
    if spool is not None and spool.is_in_memory:
        rows = join_blocks([block for block in spool if block.n_rows] or [spool[0]])
        return MemorySource(replace(rows, start=0), classes, names, n_threads)

    fetchers = reread if spool is None else partial(_fetchers, spool)
    assert fetchers is not None
    n_bytes = budget if spool is None else spool.n_bytes
    source = FileSource(fetchers, n_threads, full_disk, sizes, n_bytes, classes, names, budget)
    source.totals = sampler.totals
    source.sample = MemorySource(sampler.sample(), classes, names, n_threads)
    return source


class _Sampler:
    """Counts blocks as they go by, and keeps a sample by class, which spares the fit two passes."""

    totals: SourceTotals

    def __init__(self, classes: Any, names: Sequence[Column], room: int) -> None:
        self._classes, self._names, self._room = classes, names, room
        self._n_values = min(room // 8, _MOST_SAMPLED_VALUES)
        self._n_rows = 0
        self._drawn: list[Block] = []
        self._n_drawn = 0
        self._seeds = count(1 << 32)  # apart from any that a solver draws with

    def add(self, block: Block) -> None:
        counts = block_totals(block, len(self._classes))
        self.totals = self.totals + counts if self._drawn else counts
        self._n_rows += block.n_rows
        self._drawn.append(self._thinned(block))
        self._n_drawn += self._drawn[-1].n_rows
        # Early blocks were sampled more densely than the totals now call for.
        if self._n_drawn > 1.5 * self._n_wanted:
            self._drawn = [self._thinned(drawn) for drawn in self._drawn]
            self._n_drawn = sum(drawn.n_rows for drawn in self._drawn)

    def sample(self) -> Block:
        return join_blocks([self._thinned(block) for block in self._drawn])

    @property
    def _n_wanted(self) -> float:
        width = self.totals.n_values / max(self._n_rows, 1) + 2  # with the label and the weight
        n_scored = self._room / score_bytes(1, len(self._classes))
        return min(self._n_values / width, n_scored) + len(self._classes)

    def _thinned(self, block: Block) -> Block:
        rows = MemorySource(block, self._classes, self._names, n_jobs=1)
        drawn = sample_by_class(rows, self.totals.by_class, self._n_wanted, next(self._seeds))
        return drawn.whole("A sample")


def _narrowed(design: Design) -> Design:
    """Halve the bytes of dense columns if no digit is lost, as with counts or float32 input."""
    if isinstance(design, SideBySide):
        return SideBySide([_narrowed(part) for part in design.parts])
    if not isinstance(design, Dense) or design.values.dtype != np.float64:
        return design
    for values in (design.values[:8], design.values):
        with np.errstate(over="ignore"):
            narrow = values.astype(np.float32)
        if not np.array_equal(narrow, values):
            return design
    return Dense(narrow, design.centre)


def _fetchers(spool: Spool[Block]) -> Iterator[Callable[[], Block]]:
    return (partial(spool.__getitem__, index) for index in range(len(spool)))
