"""A bag of n-grams: documents in, a sparse matrix of term frequencies out."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from linsep.base.arrays import Array
from linsep.base.threads import parallel_map, thread_count
from linsep.designs.sparse import wrap
from linsep.model.text.alphabets import SEPARATOR
from linsep.model.text.loops import loop
from linsep.model.text.ngrams import NgramCounts, NGrams
from linsep.model.text.vocabulary import Vocabulary

MOST_COLUMNS = 2**30

_RARE = "(rare {})"
_UNCHANGED = np.empty(0, np.int32)


class BagRows(NamedTuple):
    columns: Array
    counts: Array
    row_ends: Array

    @staticmethod
    def of(found: NgramCounts, columns: Array) -> "BagRows":
        """All chunks are held at once, so their counts take a byte each if they can."""
        kind = np.uint8 if found.counts.max(initial=0) < 256 else np.uint32
        return BagRows(columns, found.counts.astype(kind), found.row_ends)

    def known(self, column_of: Array = _UNCHANGED) -> "BagRows":
        """Renumber the columns in place, and drop the entries of column -1."""
        size = _drop_unknown(*self, column_of)
        return BagRows(self.columns[:size], self.counts[:size], self.row_ends)


@dataclass(frozen=True)
class Bag:
    """Columns for the n-grams of a vocabulary or, without one, for `n_buckets` hashed ones.

    `frequency` is what a column holds: the "count", 1 + its "log", or a "binary" 1.
    """

    ngrams: NGrams
    frequency: str
    vocabulary: Vocabulary | None
    n_buckets: int = 0

    def __post_init__(self) -> None:
        if self.frequency not in ("count", "log", "binary"):
            raise ValueError(f"{self.frequency!r} is not a kind of term frequency")
        if self.vocabulary is None and not 0 < self.n_buckets <= MOST_COLUMNS:
            raise ValueError("a bag needs a vocabulary or a number of buckets")

    @property
    def n_columns(self) -> int:
        return self.n_buckets if self.vocabulary is None else len(self.vocabulary)

    @property
    def is_unnamed(self) -> Array:
        if self.vocabulary is None:
            return np.zeros(self.n_buckets, bool)
        return self.vocabulary.is_unnamed

    def name(self, column: int) -> str:
        if self.vocabulary is None:
            return f"#{column}"
        return self.ngrams.readable(self.vocabulary.name(column)) or _RARE.format(column)

    def names(self, columns: Array | None = None, documents: Sequence[str] = ()) -> list[str]:
        """A rare n-gram has no name of its own, but takes its spelling from these documents."""
        places = range(self.n_columns) if columns is None else columns.tolist()
        if self.vocabulary is None:
            return list(map(self.name, places))
        names = (self.vocabulary if columns is None else self.vocabulary.take(columns)).names()
        if documents:
            spelt: dict[int, str] = {}
            self.vocabulary.prepare()
            for found in self.ngrams.map_chunks(self._spell_unnamed, documents, None):
                spelt.update(found)
            names = list(map(spelt.get, places, names))
        names = self.ngrams.readable(SEPARATOR.join(names)).split(SEPARATOR)
        return [name or _RARE.format(place) for name, place in zip(names, places, strict=False)]

    def _spell_unnamed(self, documents: Sequence[str], first_row: int) -> dict[int, str]:
        assert self.vocabulary is not None
        found = self.ngrams.count(documents, first_row)
        columns = self.vocabulary.find(found.keys)
        wanted = np.flatnonzero((columns >= 0) & self.is_unnamed[columns])
        names = found.tokens.spell(found.firsts[wanted], found.lengths[wanted])
        return dict(zip(columns[wanted].tolist(), names.decode().split(SEPARATOR), strict=False))

    def names_in(self, document: str) -> dict[int, str]:
        """Return what each hashed column stands for in one document."""
        names: dict[int, list[str]] = {}
        for key, name, _ in self.ngrams.listed(document):
            names.setdefault((key >> 1) % self.n_buckets, []).append(name)
        return {bucket: " | ".join(alike) for bucket, alike in names.items()}

    def matrix(self, documents: Sequence[str], n_jobs: int | None = None) -> Any:
        """Return a CSR array with a row for each document."""
        if self.vocabulary is not None:
            self.vocabulary.prepare()
        chunks = list(self.ngrams.map_chunks(self._rows, documents, n_jobs))
        return self.assemble(chunks, n_jobs)

    def _rows(self, documents: Sequence[str], first_row: int) -> BagRows:
        if self.vocabulary is None:
            found = self.ngrams.count(documents, first_row, self.n_buckets)
            return BagRows.of(found, found.keys.astype(np.int32))
        found = self.ngrams.count(documents, first_row)
        return BagRows.of(found, self.vocabulary.find(found.keys)).known()

    def assemble(self, chunks: list[BagRows], n_jobs: int | None) -> Any:
        edges = np.cumsum([0, *(len(chunk.columns) for chunk in chunks)])
        index = np.int32 if edges[-1] < 2**31 else np.int64
        columns, values = np.empty(edges[-1], index), np.empty(edges[-1])

        def place(number: int) -> None:
            chunk, here = chunks[number], slice(edges[number], edges[number + 1])
            columns[here] = chunk.columns
            values[here] = 1 if self.frequency == "binary" else chunk.counts
            if self.frequency == "log":
                np.log(values[here], out=values[here])
                values[here] += 1

        parallel_map(place, range(len(chunks)), thread_count(n_jobs))
        ends = [chunk.row_ends + edge for chunk, edge in zip(chunks, edges, strict=False)]
        pointers = np.concatenate([[0], *ends]).astype(index)
        return wrap("csr", values, columns, pointers, (len(pointers) - 1, self.n_columns))


@loop
def _drop_unknown(columns: Array, counts: Array, row_ends: Array, column_of: Array) -> int:
    start = size = 0
    for row in range(len(row_ends)):
        for i in range(start, row_ends[row]):
            column = column_of[columns[i]] if len(column_of) else columns[i]
            columns[size], counts[size] = column, counts[i]
            size += int(column >= 0)
        start = int(row_ends[row])
        row_ends[row] = size
    return size
