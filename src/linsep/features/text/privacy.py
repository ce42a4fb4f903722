"""Which n-grams a model may spell out: those that two different texts have.

Weights and a few copies of a row do not make its words common. But a text that many rows have is a
stock phrase, and keeps its spelling as a level would.

An n-gram's *record* holds the hash of a text that has it and, in the lowest byte, how many rows
have that text. A second text fills that count at once. Records of two batches merge.
"""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import polars as pl

from linsep.base.arrays import Array
from linsep.model.text.loops import loop

# A stock phrase is the text of this many rows or, in a tiny table, of a third of them.
_STOCK_PHRASE_ROWS, _STOCK_PHRASE_PARTS = 20, 3
_COUNT_BITS = 0xFF


def text_hashes(texts: Sequence[str] | pl.Series) -> Array:
    """Return hashes whose lowest byte is 0."""
    return pl.Series(texts, dtype=pl.String).hash().to_numpy().astype(np.uint32) << 8


def find_records(chunks: Iterable[Any], hashes: Array, n_ngrams: int) -> Array:
    """Each chunk has the n-grams' numbers in `columns`, and where its rows end in `row_ends`."""
    records, start = np.zeros(n_ngrams, np.uint32), 0
    for chunk in chunks:
        _record(chunk.columns, chunk.row_ends, hashes[start:], records)
        start += len(chunk.row_ends)
    return records


def merge_records(left: Array, right: Array) -> Array:
    counts = np.minimum((left & _COUNT_BITS) + (right & _COUNT_BITS), _STOCK_PHRASE_ROWS)
    return np.where(left >> 8 == right >> 8, left >> 8 << 8 | counts, _STOCK_PHRASE_ROWS)


def may_be_spelt(records: Array, n_rows: int) -> Array:
    fewest = min(_STOCK_PHRASE_ROWS, max(2, math.ceil(n_rows / _STOCK_PHRASE_PARTS)))
    return records & _COUNT_BITS >= fewest


@loop
def _record(numbers: Array, row_ends: Array, hashes: Array, records: Array) -> None:
    start = 0
    for row in range(len(row_ends)):
        own = int(hashes[row])
        for number in numbers[start : row_ends[row]]:
            earlier = int(records[number])
            # This is the count if the record is empty or of the same text, and otherwise larger.
            count = min(earlier, earlier ^ own)
            records[number] = own + min(count + 1, _STOCK_PHRASE_ROWS)
        start = row_ends[row]
