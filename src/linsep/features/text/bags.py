"""Learning a bag of n-grams: which of them get a column."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from linsep.base.arrays import Array
from linsep.base.threads import parallel_map, thread_count
from linsep.features.text.counter import NgramCounter
from linsep.features.text.privacy import find_records, may_be_spelt
from linsep.model.text.bag import Bag, BagRows
from linsep.model.text.loops import is_compiled
from linsep.model.text.ngrams import NGrams


@dataclass(frozen=True)
class Limits:
    """Which n-grams get a column. A whole number counts documents, and a float is their share."""

    min_df: int | float = 1
    max_df: int | float = 1.0
    max_features: int | None = None

    def fewest(self, n_documents: int) -> int:
        share = isinstance(self.min_df, float)
        return max(int(np.ceil(self.min_df * n_documents if share else self.min_df)), 1)

    @property
    def has_ceiling(self) -> bool:
        return self.max_features is not None or self.max_df != 1 or isinstance(self.max_df, int)

    def select(self, frequencies: Array, n_documents: int) -> Array:
        """Return the positions to keep, in order. A tie for the last place goes to the first."""
        most = self.max_df * n_documents if isinstance(self.max_df, float) else self.max_df
        kept = np.flatnonzero((frequencies >= self.fewest(n_documents)) & (frequencies <= most))
        if self.max_features is None:
            return kept
        return np.sort(kept[np.argsort(-frequencies[kept], kind="stable")[: self.max_features]])


def learn_bag(
    documents: Sequence[str],
    ngrams: NGrams,
    frequency: str,
    limits: Limits,
    repeats: Array | None = None,
    n_jobs: int | None = None,
    hashes: Array | None = None,
) -> tuple[Bag, Any]:
    """Return a bag with an alphabetical vocabulary, and the documents' matrix, in one reading.

    Given the texts' `hashes`, it does not name the n-grams that only one text has.
    """
    n_documents = len(documents) if repeats is None else int(repeats.sum())
    counter, chunks = count_documents(
        documents, ngrams, limits.fewest(n_documents), repeats, n_jobs
    )
    vocabulary, numbers = counter.named()
    order = vocabulary.alphabetical_order()
    if limits.has_ceiling:
        order = order[limits.select(counter.frequencies()[numbers[order]], n_documents)]
    column_of = np.full(counter.size, -1, np.int32)
    column_of[numbers[order]] = np.arange(len(order))
    del counter
    n_threads = thread_count(n_jobs) if is_compiled() else 1
    chunks = parallel_map(lambda chunk: chunk.known(column_of), chunks, n_threads)
    is_named = None
    if hashes is not None:
        is_named = may_be_spelt(find_records(chunks, hashes, len(order)), len(documents))
    bag = Bag(ngrams, frequency, vocabulary.take(order, is_named))
    return bag, bag.assemble(chunks, n_jobs)


def count_documents(
    documents: Sequence[str], ngrams: NGrams, min_df: int, repeats: Array | None, n_jobs: int | None
) -> tuple[NgramCounter, list[BagRows]]:
    repeats = np.ones(len(documents), np.int64) if repeats is None else repeats
    counter = NgramCounter(min_df)

    def numbered(chunk: Sequence[str], first_row: int) -> BagRows:
        found = ngrams.count(chunk, first_row)
        return BagRows.of(found, counter.add(found, repeats[first_row:]))

    return counter, list(ngrams.map_chunks(numbered, documents, n_jobs))
