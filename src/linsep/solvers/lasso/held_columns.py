"""Copies of the few columns that a sparse model uses, stored column by column."""

from typing import Any

import numpy as np

from linsep.data.designs import Array
from linsep.data.sources import Block, Source, even_slices


class HeldColumns:
    """Columns laid end to end in `values`, with their `rows` if they are sparse."""

    def __init__(self, source: Source) -> None:
        is_sparse = 2 * source.census.n_values < source.n_rows * source.n_columns
        self.source = source
        self.values = np.empty(0)
        self.rows: Any = np.empty(0, np.uint32) if is_sparse else None
        self._spans = np.zeros((source.n_columns, 2), np.uint64)
        self._is_held = np.zeros(source.n_columns, bool)
        self._used = 0

    def spans(self, columns: Array) -> Array:
        """Return where each of these held columns starts and stops."""
        return self._spans[columns]

    def hold(self, columns: Array) -> None:
        """Make sure that these columns are held. Others may be dropped to make room."""
        new = np.unique(columns[~self._is_held[columns]])
        if new.size == 0:
            return
        if self.rows is None:
            lengths = np.full(len(new), self.source.n_rows)
            place = self._make_room(int(lengths.sum()), columns)
            self.source.sum_over(_copy_dense, new, self.values[place].reshape(len(new), -1))
        else:
            from scipy.sparse import vstack

            matrix = vstack(self.source.sum_over(_take_sparse, new), format="csr").tocsc()
            lengths = np.diff(matrix.indptr)
            place = self._make_room(matrix.nnz, columns)
            self.values[place], self.rows[place] = matrix.data, matrix.indices
        self._append(new, lengths)

    def _make_room(self, size: int, wanted: Array) -> slice:
        if self._used + size > len(self.values):
            kept = np.unique(wanted[self._is_held[wanted]])
            spans = self._spans[kept].astype(np.intp)
            lengths = spans[:, 1] - spans[:, 0]
            capacity = int(1.6 * (lengths.sum() + size))
            self.values = _packed(self.values, spans, capacity)
            if self.rows is not None:
                self.rows = _packed(self.rows, spans, capacity)
            self._is_held[:], self._used = False, 0
            self._append(kept, lengths)
        return slice(self._used, self._used + size)

    def _append(self, columns: Array, lengths: Array) -> None:
        stops = self._used + np.cumsum(lengths, dtype=np.int64)
        self._spans[columns] = np.column_stack([stops - lengths, stops])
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


def _take_sparse(block: Block, columns: Array) -> list[Any]:
    return [block.design.take_columns(columns).to_sparse()]
