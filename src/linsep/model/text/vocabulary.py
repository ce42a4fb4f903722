"""A vocabulary: the n-grams that have a column, by key and by name."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from linsep.base.arrays import Array
from linsep.model.text.alphabets import SEPARATOR
from linsep.model.text.loops import expect_steps, loop, prefetch

# How many keys ahead a loop asks for the memory that it will need.
LOOK_AHEAD = 24

_1 = np.uint64(1)


@dataclass(frozen=True)
class Vocabulary:
    """Column j has `keys[j]` and the j-th name in `spelling`: UTF-8, with a zero after each.

    A name is empty if the n-gram was too rare to spell out. Its key still finds it.
    """

    keys: Array
    spelling: Array

    def __post_init__(self) -> None:
        if (self.keys.dtype, self.spelling.dtype) != (np.uint64, np.uint8):
            raise ValueError("a vocabulary's keys must be uint64, and its spelling bytes")
        if self.spelling.ndim != 1 or self.keys.shape != (len(self._edges) - 1,):
            raise ValueError("there must be one name for each key")

    def __len__(self) -> int:
        return len(self.keys)

    def name(self, column: int) -> str:
        return self.spelling[self._edges[column] : self._edges[column + 1] - 1].tobytes().decode()

    def names(self) -> list[str]:
        return self.spelling.tobytes().decode().split(SEPARATOR)[:-1]

    @cached_property
    def is_unnamed(self) -> Array:
        return np.diff(self._edges) == 1

    def prepare(self) -> None:
        """Build the look-up table now, so that threads do not each build it."""
        _ = self.table

    def find(self, keys: Array) -> Array:
        """Return each key's column, or -1."""
        columns = np.empty(len(keys), np.int32)
        find_keys(*self.table, keys, columns)
        return columns

    def take(self, columns: Array, is_named: Array | None = None) -> "Vocabulary":
        """Those of the columns that `is_named` does not mark lose their spelling."""
        starts, ends = self._edges[columns], self._edges[columns + 1]
        if is_named is not None:
            starts = np.where(is_named, starts, ends - 1)
        spelling = np.empty((ends - starts).sum(), np.uint8)
        expect_steps(len(spelling) // 8)
        _gather(np.require(self.spelling, requirements="W"), starts, ends, spelling)
        return Vocabulary(self.keys[columns], spelling)

    def where(self, stays: Array) -> "Vocabulary":
        """Keep the columns that a mask marks."""
        return Vocabulary(self.keys[stays], self.spelling[stays.repeat(np.diff(self._edges))])

    def alphabetical_order(self) -> Array:
        """Sort the names a few bytes at a time, each round only where they are still tied."""
        padded = np.concatenate([self.spelling, np.zeros(8, np.uint8)])
        eight_bytes = np.ndarray(len(self.spelling) + 1, ">u8", padded, strides=(1,))
        order, tied = np.arange(len(self)), np.arange(len(self))
        groups, depth = np.zeros(len(self), np.uint64), 0
        namesakes = []  # a given token may be spelt like a pair of them
        while len(tied) > 1000 and depth < 256:
            width = (64 - int(groups[-1]).bit_length()) // 8
            columns = order[tied]
            starts = self._edges[columns] + depth
            n_left = np.minimum(self._edges[columns + 1] - starts - 1, width).astype(np.uint64)
            prefixes = eight_bytes[starts] >> (64 - 8 * n_left) << (8 * (width - n_left))
            prefixes |= groups << np.uint64(8 * width)
            ranking = np.argsort(prefixes)
            order[tied], prefixes = columns[ranking], prefixes[ranking]
            same, has_ended = prefixes[1:] == prefixes[:-1], prefixes[1:].astype(np.uint8) == 0
            twins = np.flatnonzero(same & has_ended)
            namesakes += [tied[twins], tied[twins + 1]]
            same &= ~has_ended
            continues = np.concatenate([[False], same])
            still = np.flatnonzero(continues | np.concatenate([same, [False]]))
            tied, groups = tied[still], np.cumsum(~continues[still], dtype=np.uint64)
            depth += width
        tied = np.unique(np.concatenate([tied, *namesakes]))
        order[tied] = sorted(order[tied].tolist(), key=lambda j: (self.name(j), self.keys[j]))
        return order

    def __getstate__(self) -> dict[str, Array]:
        return {"keys": self.keys, "spelling": self.spelling}

    @cached_property
    def _edges(self) -> Array:
        return np.concatenate([[0], np.flatnonzero(self.spelling == 0) + 1])

    @cached_property
    def table(self) -> tuple[Array, np.uint64]:
        """Pairs of key and column, each at the slot that the key's top bits name, or soon after."""
        n_bits = (len(self) * 2 + 1).bit_length()
        shift = np.uint64(64 - n_bits)
        order, ranks = np.argsort(self.keys), np.arange(len(self))
        keys = self.keys[order]
        slots = np.maximum.accumulate((keys >> shift).astype(np.int64) - ranks) + ranks
        table = np.zeros(2 * (slots.max(initial=2**n_bits) + 2), np.uint64)
        table[2 * slots], table[2 * slots + 1] = keys, order + 1
        return table, shift


@loop
def find_keys(table: Array, shift: np.uint64, keys: Array, columns: Array) -> None:
    for i in range(len(keys)):
        prefetch(table, keys[min(i + LOOK_AHEAD, len(keys) - 1)] >> shift << _1)
        key = keys[i]
        at = key >> shift << _1
        while table[at] - _1 < key - _1:  # keys rise along the table; an empty slot wraps around
            at += _1 + _1
        columns[i] = np.int64(table[at + _1]) * (table[at] == key) - 1


@loop
def _gather(source: Array, starts: Array, ends: Array, target: Array) -> None:
    size = 0
    for i in range(len(starts)):
        prefetch(source, starts[min(i + LOOK_AHEAD, len(starts) - 1)])
        for at in range(starts[i], ends[i]):
            target[size] = source[at]
            size += 1
