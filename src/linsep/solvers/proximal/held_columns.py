"""Copies of the few columns that a sparse model uses, stored column by column."""

from typing import Any

import numpy as np

from linsep.base.arrays import Array
from linsep.base.compiled import kernel
from linsep.base.slices import even_slices
from linsep.base.threads import parallel_map
from linsep.designs import Sparse
from linsep.designs.row_kernels import SparseRows
from linsep.sources.source import Block, Source

_LEAST_CAPACITY = 2**15


class HeldColumns:
    """Columns laid end to end in `values`, with their `rows` if they are sparse."""

    def __init__(self, source: Source, n_threads: int) -> None:
        # Counted afresh, since centring may have filled in sparse columns.
        n_stored = sum(block.design.n_values for block in source.blocks())
        n_cells = source.n_rows * source.n_columns
        is_sparse = 2 * n_stored < n_cells
        self.source, self.n_threads = source, n_threads
        self._most_values = n_stored if is_sparse else n_cells
        self.values = np.empty(_LEAST_CAPACITY)
        row_type = np.uint16 if source.n_rows <= 2**16 else np.uint32
        self.rows: Any = np.empty(_LEAST_CAPACITY, row_type) if is_sparse else None
        self._spans = np.zeros((source.n_columns, 2), np.min_scalar_type(self._most_values))
        self._is_held = np.zeros(source.n_columns, bool)
        self._used = 0

    def spans(self, columns: Array) -> Array:
        """Return where each of these held columns starts and stops."""
        return self._spans.take(columns, axis=0).astype(np.uint64)

    def n_values(self, columns: Array) -> int:
        starts, stops = self.spans(columns).sum(axis=0).tolist()
        return stops - starts

    def hold(self, columns: Array) -> None:
        """Make sure that these columns are held. Others may be dropped to make room."""
        missing = columns[~self._is_held[columns]]
        if missing.size == 0:
            return
        new = np.flatnonzero(np.bincount(missing))  # sorted and distinct, sooner than np.unique
        if self.rows is None:
            lengths = np.full(len(new), self.source.n_rows)
            place = self._make_room(int(lengths.sum()), columns)
            self.source.sum_over(_copy_dense, new, self.values[place].reshape(len(new), -1))
        else:
            lengths = self._copy_sparse(new, columns)
        self._append(new, lengths)

    def _copy_sparse(self, new: Array, wanted: Array) -> Array:
        """Count each block's entries in each new column, then let each block write its own."""
        slots = np.full(self.source.n_columns, -1, np.int32)
        slots[new] = np.arange(len(new))
        found = self.source.sum_over(_find_entries, new, slots)
        counts = np.array([count for *_, count in found])
        lengths = counts.sum(axis=0)
        first = self._make_room(int(lengths.sum()), wanted).start + np.cumsum(lengths) - lengths
        cursors = first + np.cumsum(counts, axis=0) - counts
        parallel_map(
            lambda b: _place_entries(*found[b][:-1], cursors[b], self.values, self.rows),
            range(len(found)),
            self.n_threads,
        )
        return lengths

    def _make_room(self, size: int, wanted: Array) -> slice:
        if self._used + size > len(self.values):
            kept = np.unique(wanted[self._is_held[wanted]])
            spans = self._spans[kept].astype(np.intp)
            lengths = spans[:, 1] - spans[:, 0]
            capacity = min(2 * int(lengths.sum() + size), self._most_values)
            self.values = _packed(self.values, spans, capacity)
            if self.rows is not None:
                self.rows = _packed(self.rows, spans, capacity)
            self._is_held[:], self._used = False, 0
            self._append(kept, lengths)
        return slice(self._used, self._used + size)

    def _append(self, columns: Array, lengths: Array) -> None:
        stops = self._used + np.cumsum(lengths, dtype=np.int64)
        self._spans[columns, 0], self._spans[columns, 1] = stops - lengths, stops
        self._is_held[columns] = True
        self._used += int(lengths.sum())


def _packed(array: Array, spans: Array, capacity: int) -> Array:
    packed = np.empty(capacity, array.dtype)
    if pieces := [array[start:stop] for start, stop in spans.tolist()]:
        np.concatenate(pieces, out=packed[: sum(map(len, pieces))])
    return packed


def _copy_dense(block: Block, columns: Array, out: Array) -> None:
    # A few rows at a time, so that they are still in the cache when they are turned over.
    for rows in even_slices(block.n_rows, block.n_rows * len(columns) // 2**16):
        values = block.design.take_rows(rows).take_columns(columns).to_dense()
        out[:, block.start + rows.start : block.start + rows.stop] = values.T


def _find_entries(block: Block, columns: Array, slots: Array) -> list[tuple[Any, ...]]:
    design = block.design
    if not isinstance(design, Sparse):
        design = Sparse(design.take_columns(columns).to_sparse())
        slots = np.arange(len(columns), dtype=np.int32)
    rows, counts = design.for_kernels(), np.zeros(len(columns), np.int64)
    return [(rows, slots, _entries_with_slots(rows, slots, counts), block.start, counts)]


@kernel
def _entries_with_slots(rows: SparseRows, slots: Array, counts: Array) -> Array:
    """Return the positions of the entries whose column has a slot, and count them by slot."""
    size = 0
    for column in rows.columns:
        size += slots[column] >= 0
    entries, size = np.empty(size + 1, np.uint32), 0
    for entry in range(len(rows.columns)):
        entries[np.uint64(size)] = entry  # kept only if wanted; a branch would be mispredicted
        size += slots[rows.columns[entry]] >= 0
    for entry in entries[:size]:
        counts[slots[rows.columns[entry]]] += 1
    return entries[:size]


@kernel
def _place_entries(
    rows: SparseRows,
    slots: Array,
    entries: Array,
    first_row: int,
    cursors: Array,
    values: Array,
    row_of: Array,
) -> None:
    i = 0
    for entry in entries:
        while entry >= rows.starts[i + 1]:
            i += 1
        slot = slots[rows.columns[entry]]
        values[cursors[slot]], row_of[cursors[slot]] = rows.values[entry], first_row + i
        cursors[slot] += 1
