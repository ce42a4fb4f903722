"""Sources: all the rows of a fit, as blocks whose results add up."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from itertools import accumulate
from typing import Any, Self, TypeVar

import numpy as np

from linsep.base.arrays import Array
from linsep.base.blas import serial_blas
from linsep.base.errors import InputError
from linsep.base.notices import Column
from linsep.base.slices import CACHED_VALUES, around_sets, even_slices, narrow_slices
from linsep.base.threads import parallel_map, parallel_results, thread_count
from linsep.designs import Design, Rows, stack

Total = TypeVar("Total")

# A block is large enough to dwarf the cost of a task, and small enough that temporary arrays
# stay small and Ctrl-C is prompt. Less work than `_WORTH_A_THREAD` is not split at all.
_BLOCK_VALUES = 2**23
_BLOCK_ROWS = 2**16
_WORTH_A_THREAD = 2**18
_WAKES_BLAS = 2**13  # from this size, BLAS may start threads that only slow it
_WORTH_JOINING = 2**20


@dataclass(frozen=True)
class Block:
    """Some rows: features, class codes (0 to K - 1), and optional weights and offsets."""

    design: Design
    label: Array
    weight: Array | None = None
    offset: Array | None = None
    start: int = 0  # the position of the first row among all rows
    # Each row's matched set, numbered as they appear. A set lies whole in one block.
    sets: Array | None = None

    @property
    def n_rows(self) -> int:
        return len(self.label)

    @cached_property
    def weights(self) -> Array:
        return np.ones(self.n_rows) if self.weight is None else self.weight

    @property
    def class_codes(self) -> Array:
        """Rows with sets of labels (see `label_sets`) are all of one class."""
        return self.label if self.label.ndim == 1 else np.zeros(self.n_rows, np.intp)

    def take(self, rows: Rows) -> "Block":
        return Block(
            self.design.take_rows(rows),
            self.label[rows],
            None if self.weight is None else self.weight[rows],
            None if self.offset is None else self.offset[rows],
            self.start + ((rows.start or 0) if isinstance(rows, slice) else 0),
            None if self.sets is None else self.sets[rows],
        )

    def cut(self, slices: list[slice]) -> list["Block"]:
        """Return views of these consecutive rows, or as near as sets allow."""
        if len(slices) == 1:
            return [self]
        if self.sets is not None:
            slices = around_sets(slices, self.sets)
        return [self.take(rows) for rows in slices]

    def split(self, n_values: int) -> list["Block"]:
        """Return views of about this many stored values each."""
        return self.split_into(-(-self.design.n_values // n_values))

    def split_into(self, count: int) -> list["Block"]:
        return self.cut(even_slices(self.n_rows, count))


def narrow_chunks(block: Block, width: int) -> list[Block]:
    return block.cut(narrow_slices(block.n_rows, width))


def block_count(design: Design, n_threads: int) -> int:
    """Into how many blocks to cut a design, so that each thread gets as many."""
    n_rows, n_columns = design.shape
    # Each block returns sums as long as a row, so very wide designs get few blocks.
    if design.n_values + 8 * n_rows < _WORTH_A_THREAD + 4 * n_columns:
        return 1
    wanted = max(design.n_values / _BLOCK_VALUES, n_rows / _BLOCK_ROWS)
    wanted = min(wanted, design.n_values / (16 * n_columns + 1))
    return n_threads * max(1, int(np.ceil(wanted / n_threads)))


def score_bytes(n_rows: int, n_classes: int) -> int:
    """The size of the rows' scores. Two classes share one."""
    return 8 * n_rows * (n_classes if n_classes > 2 else 1)


def split_for_threads(block: Block, n_classes: int, n_threads: int) -> list[Block]:
    n_scores = block.n_rows * n_classes  # which a pass holds for a whole block
    return block.split_into(max(block_count(block.design, n_threads), n_scores // _BLOCK_VALUES))


def map_rows(function: Callable[[Design], Array], design: Design, n_jobs: int | None) -> Array:
    """Return `function(design)`, which has a result for each row, computed a block at a time."""
    if design.n_values < _WAKES_BLAS:
        return function(design)
    if block_count(design, 2) == 1:
        with serial_blas():
            return function(design)
    n_threads = thread_count(n_jobs)
    first = function(design.take_rows(slice(0, 1)))
    result = np.empty((design.shape[0], *first.shape[1:]), first.dtype)

    def fill(rows: slice) -> None:
        result[rows] = function(design.take_rows(rows))

    parallel_map(fill, even_slices(design.shape[0], block_count(design, n_threads)), n_threads)
    return result


def map_pieces(function: Callable[[Design], Array], design: Design) -> Array:
    """Return `function(design)`, computed on few enough rows at a time to stay in the cache."""
    pieces = even_slices(
        design.shape[0], min(design.n_values // CACHED_VALUES, design.shape[0] // 16)
    )
    if len(pieces) == 1:
        return function(design)
    return np.concatenate([function(design.take_rows(rows)) for rows in pieces])


def join_blocks(blocks: Sequence[Block]) -> Block:
    """Copy blocks into one."""
    if len(blocks) == 1:
        return blocks[0]
    weighted = any(block.weight is not None for block in blocks)
    offsets = [block.offset for block in blocks if block.offset is not None]
    return Block(
        stack([block.design for block in blocks]),
        np.concatenate([block.label for block in blocks]),
        np.concatenate([block.weights for block in blocks]) if weighted else None,
        np.concatenate(offsets) if offsets else None,
        blocks[0].start,
        _joined_sets([block.sets for block in blocks if block.sets is not None]),
    )


def _joined_sets(parts: list[Array]) -> Array | None:
    if not parts:
        return None
    parts = [np.unique(sets, return_inverse=True)[1] for sets in parts]
    firsts = accumulate((sets.max(initial=-1) + 1 for sets in parts), initial=0)
    return np.concatenate([sets + first for sets, first in zip(parts, firsts, strict=False)])


def add(left: Any, right: Any) -> Any:
    """Add two blocks' results: tuples item by item, and anything else with `+`."""
    if isinstance(left, tuple):
        items = [add(a, b) for a, b in zip(left, right, strict=True)]
        return getattr(left, "_make", tuple)(items)
    return None if left is None else left + right


def add_up(results: Iterable[Total]) -> Total:
    return reduce(add, results)


@dataclass(frozen=True)
class SourceTotals:
    """Counts that say how to treat a source. Two merge with `+`."""

    by_class: Array  # each class's summed weight
    n_values: int
    lightest: float  # the least weight above 0
    is_plain: bool = False  # no weights and no offsets

    def __add__(self, other: "SourceTotals") -> "SourceTotals":
        return SourceTotals(
            self.by_class + other.by_class,
            self.n_values + other.n_values,
            min(self.lightest, other.lightest),
            self.is_plain and other.is_plain,
        )


class Source(ABC):
    """Rows that may be in memory, in files or on other machines."""

    n_rows: int
    n_columns: int
    classes: Sequence[Any]
    names: Sequence[Column]
    sample: "Source | None" = None  # by class, if one was drawn in passing
    weight_type: str | None = None  # "counts" or "sampling", if that is known
    n_threads = 1  # of this process

    @property
    def n_classes(self) -> int:
        return len(self.classes)

    @cached_property
    def totals(self) -> SourceTotals:
        """Counted on first use. Assign it if it is known, to save a pass."""
        return self.sum_over(block_totals, self.n_classes)

    @abstractmethod
    def sum_over(self, function: Callable[..., Total], *arguments: Any) -> Total:
        """Add up `function(block, *arguments)` over all blocks, always in the same order.

        The function and its arguments must be picklable, since they may travel to the rows.
        """

    def map(
        self,
        transform: Callable[..., Block],
        *arguments: Any,
        names: Sequence[Column] | None = None,
    ) -> Self:
        """Return the source of each `transform(block, *arguments)`. New columns need `names`."""
        mapped = copy(self)
        vars(mapped).pop("totals", None)
        mapped.sample = None
        if names is not None:
            mapped.names, mapped.n_columns = names, len(names)
        mapped._apply(transform, arguments)
        return mapped

    def _apply(self, transform: Callable[..., Block], arguments: tuple[Any, ...]) -> None:
        """Transform the blocks of the copy that `map` has made."""
        raise NotImplementedError

    def take_columns(self, columns: Array) -> Self:
        return self.map(keep_columns, columns, names=[self.names[j] for j in columns.tolist()])

    @abstractmethod
    def derive(self, function: Callable[..., Block], *arguments: Any) -> "Source":
        """Compute each `function(block, *arguments)` once, and keep it. It may drop rows."""

    @abstractmethod
    def blocks(self) -> Iterator[Block]:
        """Yield the blocks in order."""

    def mixed_blocks(self) -> Iterator[Block]:
        """Yield all rows in blocks that resemble the whole, for a learner that shuffles each."""
        return self.blocks()

    def whole(self, purpose: str) -> Block:
        """Return all rows as one block, for an algorithm that cannot work otherwise."""
        raise InputError(f"{purpose} needs all rows in memory.")


class MemorySource(Source):
    """Rows in memory, whose blocks are shared out among threads."""

    def __init__(
        self,
        rows: Block | Sequence[Block],
        classes: Any,
        names: Sequence[Column] | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.classes = classes
        self.n_threads = thread_count(n_jobs)
        self._hold([rows] if isinstance(rows, Block) else list(rows), names)

    def _hold(self, pieces: list[Block], names: Sequence[Column] | None) -> None:
        self._pieces = self._blocks = pieces
        if len(pieces) == 1:
            self._blocks = split_for_threads(pieces[0], self.n_classes, self.n_threads)
        self.n_rows = sum(piece.n_rows for piece in pieces)
        self.n_columns = pieces[0].design.shape[1]
        self.names = range(self.n_columns) if names is None else names

    def sum_over(self, function: Callable[..., Total], *arguments: Any) -> Total:
        if len(self._blocks) == 1:
            return function(self._blocks[0], *arguments)
        return add_up(
            parallel_results(
                lambda block: function(block, *arguments), self._blocks, self.n_threads
            )
        )

    def _apply(self, transform: Callable[..., Block], arguments: tuple[Any, ...]) -> None:
        self._hold([transform(piece, *arguments) for piece in self._pieces], self.names)

    def derive(self, function: Callable[..., Block], *arguments: Any) -> "MemorySource":
        blocks = self.sum_over(lambda block: [function(block, *arguments)])
        if sum(block.design.n_values for block in blocks) <= _WORTH_JOINING:
            blocks = [join_blocks(blocks)]
        starts = accumulate((block.n_rows for block in blocks), initial=0)
        blocks = [replace(block, start=at) for block, at in zip(blocks, starts, strict=False)]
        return MemorySource(blocks, self.classes, self.names, self.n_threads)

    def blocks(self) -> Iterator[Block]:
        return iter(self._blocks)

    def whole(self, purpose: str) -> Block:
        return join_blocks(self._pieces)


def centre_block(block: Block, centre: Array) -> Block:
    return replace(block, design=block.design.centred(centre))


def keep_columns(block: Block, columns: Array) -> Block:
    return replace(block, design=block.design.take_columns(columns))


def class_totals(block: Block, n_classes: int) -> Array:
    """Return each class's summed weight."""
    return np.bincount(block.class_codes, block.weight, n_classes).astype(np.float64, copy=False)


def block_totals(block: Block, n_classes: int) -> SourceTotals:
    weight = block.weight
    lightest = 1.0 if weight is None else float(weight.min(where=weight > 0, initial=np.inf))
    is_plain = weight is None and block.offset is None
    return SourceTotals(class_totals(block, n_classes), block.design.n_values, lightest, is_plain)
