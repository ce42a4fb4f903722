"""Learning a vocabulary: numbering the n-grams as they appear, and counting their documents."""

import threading

import numpy as np

from linsep.base.arrays import Array
from linsep.model.text.loops import expect_steps, loop, prefetch
from linsep.model.text.ngrams import NgramCounts
from linsep.model.text.vocabulary import LOOK_AHEAD, Vocabulary

_0, _1, _2, _32 = (np.uint64(number) for number in (0, 1, 2, 32))
_LOW_HALF = np.uint64(2**32 - 1)


class NgramCounter:
    """A growing hash table. An n-gram gets a name only once it has been in `min_df` documents.

    Each slot is a pair: the key, and then the n-gram's number and frequency in 32 bits each.
    Threads take turns to add, so the numbers depend on timing: put the columns in order afterwards.
    """

    def __init__(self, min_df: int) -> None:
        self.min_df = np.uint64(min_df)
        self.size = 0
        self._table = np.zeros(2 * 64, np.uint64)
        self._turn = threading.Lock()
        self._named: list[tuple[Array, Array, bytes]] = []

    def add(self, chunk: NgramCounts, repeats: Array) -> Array:
        """Count each document `repeats` times, and return the number of each entry's n-gram."""
        keys = chunk.keys
        numbers, named = np.empty(len(keys), np.int32), np.empty(len(keys), np.int32)
        with self._turn:
            self._make_room(self.size + len(keys))
            state = self._table, _shift(self._table), self.size, self.min_df
            self.size, n_named = _add(*state, keys, chunk.row_ends, repeats, numbers, named)
        named = named[:n_named]
        names = chunk.tokens.spell(chunk.firsts[named], chunk.lengths[named])
        self._named.append((numbers[named], keys[named], names))
        return numbers

    def named(self) -> tuple[Vocabulary, Array]:
        """Return the n-grams that reached `min_df`, and their numbers."""
        numbers, keys, names = zip(*self._named, strict=True)
        spelling = np.frombuffer(bytearray().join(names), np.uint8)
        return Vocabulary(np.concatenate(keys), spelling), np.concatenate(numbers)

    def frequencies(self) -> Array:
        """Return how many documents have had each n-gram, by its number."""
        entries = self._table[1::2][self._table[::2] != 0]
        frequencies = np.empty(self.size, np.int64)
        frequencies[entries >> _32] = entries & _LOW_HALF
        return frequencies

    def _make_room(self, n_keys: int) -> None:
        n_slots = n_keys * 4 // 3 + 1
        if 2 * n_slots > len(self._table):
            larger = np.zeros(2 << n_slots.bit_length(), np.uint64)
            expect_steps(len(self._table) // 16)
            _move(self._table, larger, _shift(larger))
            self._table = larger


def _shift(table: Array) -> np.uint64:
    """A key's top bits name its slot, so growing the table reads and writes memory in order."""
    return np.uint64(66 - len(table).bit_length())


@loop
def _add(
    table: Array,
    shift: np.uint64,
    size: int,
    min_df: np.uint64,
    keys: Array,
    row_ends: Array,
    repeats: Array,
    numbers: Array,
    named: Array,
) -> tuple[int, int]:
    mask, last = np.uint64(len(table) - 1), np.uint64(max(len(keys) - 1, 0))
    i, n_named = _0, 0
    for row in range(len(row_ends)):
        end, repeat = np.uint64(row_ends[row]), np.uint64(repeats[row])
        while i < end:
            prefetch(table, keys[min(i + np.uint64(LOOK_AHEAD), last)] >> shift << _1)
            key = keys[i]
            at = key >> shift << _1
            while min(table[at], table[at] ^ key):  # neither empty nor a match, in one branch
                at = (at + _2) & mask
            is_new = table[at] == _0
            entry = np.uint64(size) << _32 if is_new else table[at + _1]
            size += 1 if is_new else 0
            before = entry & _LOW_HALF
            after = min(before + repeat, _LOW_HALF)
            table[at], table[at + _1] = key, entry - before + after
            numbers[i] = entry >> _32
            named[n_named] = i
            n_named += int((before < min_df) & (after >= min_df))
            i += _1
    return size, n_named


@loop
def _move(table: Array, larger: Array, shift: np.uint64) -> None:
    mask = np.uint64(len(larger) - 1)
    for old in range(0, len(table), 2):
        if table[old]:
            at = table[old] >> shift << _1
            while larger[at]:
                at = (at + _2) & mask
            larger[at], larger[at + _1] = table[old], table[old + 1]
