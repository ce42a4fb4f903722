"""Counting each document's n-grams by 64-bit keys, so that no string is made for any of them.

Saved models depend on every constant here.
"""

import unicodedata
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple, TypeVar

import numpy as np

from linsep.base.arrays import Array
from linsep.base.threads import parallel_results, thread_count
from linsep.model.text.alphabets import GAP, SEPARATOR, UNSPACED, alphabet
from linsep.model.text.loops import expect_steps, is_compiled, loop
from linsep.model.text.tokens import Tokens, tokenise

Result = TypeVar("Result")

LONGEST_NGRAM = 16

NGRAM_MULTIPLIER = np.uint64(0xD6E8FEB86659FD93)
_0, _1, _32 = np.uint64(0), np.uint64(1), np.uint64(32)
# A chunk's arrays fit the processor's cache.
_CHUNK_STEPS = 2**19


class NgramCounts(NamedTuple):
    """Each document's distinct n-grams, and the run of `tokens` where each first occurs."""

    keys: Array  # odd numbers, or else buckets
    counts: Array
    firsts: Array
    lengths: Array
    row_ends: Array
    tokens: Tokens


@dataclass(frozen=True)
class NGrams:
    """Runs of `shortest` to `longest` tokens.

    The `unit` is "word", "char", "char_wb" (characters, but never across a space) or "given" (the
    user's tokens). Among words, a character of a script without spaces is a token that counts as
    half towards `longest`: word pairs go with runs of up to four ideographs.
    """

    unit: str
    shortest: int
    longest: int
    lowercase: bool = True
    stop_words: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.unit not in ("word", "char", "char_wb", "given"):
            raise ValueError(f"{self.unit!r} is not a unit of n-grams")
        if not 1 <= self.shortest <= self.longest <= LONGEST_NGRAM:
            raise ValueError(f"n-grams must have 1 to {LONGEST_NGRAM} tokens")

    def tokens(self, documents: Sequence[str], first_row: int = 0) -> Tokens:
        letters = alphabet(self.unit.removesuffix("_wb"), self.lowercase)
        if self.unit == "char_wb":
            documents = [f" {document} " if document else "" for document in documents]
        tokens = tokenise(documents, letters, first_row)
        if not self.stop_words:
            return tokens
        # An entry of several tokens, such as "e.g.", must not remove each of them everywhere.
        stop = tokenise(self.stop_words, letters)
        singles = stop.row_ends[np.diff(stop.row_ends, prepend=0) == 1] - 1
        return tokens.keep(~np.isin(tokens.hashes, stop.hashes[singles]))

    def split(self, documents: Sequence[str]) -> list[list[str]]:
        """Return each document's tokens as strings, which are decomposed."""
        chunks = self.map_chunks(lambda *chunk: self.tokens(*chunk).strings(), documents, 1)
        return [tokens for chunk in chunks for tokens in chunk]

    def count(
        self, documents: Sequence[str], first_row: int = 0, n_buckets: int = 0
    ) -> NgramCounts:
        """With `n_buckets`, n-grams are counted together if they hash to the same bucket."""
        tokens = self.tokens(documents, first_row)
        most_each = self.longest * (2 if UNSPACED in tokens.kinds else 1) - self.shortest + 1
        row_ends = np.empty_like(tokens.row_ends)
        # An enormous document repeats itself, so begin with less room than it could need.
        room = min(len(tokens.hashes) * most_each, 4 * _CHUNK_STEPS) + 1
        while True:
            fields = [np.empty(room, kind) for kind in (np.uint64, np.uint32, np.uint32, np.uint8)]
            most_in_a_row = int(np.diff(tokens.row_ends, prepend=0).max(initial=0)) * most_each
            seen = np.zeros(2 << max(min(most_in_a_row, room), 4096).bit_length(), np.uint32)
            rule = self.shortest, self.longest, self.unit == "char_wb", np.uint64(n_buckets)
            size = count_ngrams(*tokens[3:], *rule, seen, *fields, row_ends)
            if size < room:
                keys, counts, firsts, lengths = (field[:size] for field in fields)
                return NgramCounts(keys, counts, firsts, lengths, row_ends, tokens)
            room *= 4

    def listed(self, document: str) -> list[tuple[int, str, int]]:
        """Return the key, name and count of each of a document's n-grams."""
        (found,) = self.map_chunks(self.count, [document], 1)
        names = found.tokens.spell(found.firsts, found.lengths).decode().split(SEPARATOR)[:-1]
        columns = found.keys.tolist(), map(self.readable, names), found.counts.tolist()
        return list(zip(*columns, strict=True))

    def readable(self, name: str) -> str:
        """Put together the characters that folding took apart."""
        return name if self.unit == "given" else unicodedata.normalize("NFC", name)

    def map_chunks(
        self,
        function: Callable[[Sequence[str], int], Result],
        documents: Sequence[str],
        n_jobs: int | None,
    ) -> Iterator[Result]:
        """Yield `function(some documents, the first one's row)` for all of them, in order."""
        steps_each = self.longest * (4 if self.unit.startswith("char") else 1)
        steps = np.cumsum(np.fromiter(map(len, documents), np.int64) + 1) * steps_each
        expect_steps(int(steps[-1]) if len(steps) else 0)
        cuts = (np.flatnonzero(np.diff(steps // _CHUNK_STEPS)) + 1).tolist()
        return parallel_results(
            lambda rows: function(documents[rows[0] : rows[1]], rows[0]),
            pairwise([0, *cuts, len(documents)]),
            thread_count(n_jobs) if cuts and is_compiled() else 1,
        )


@loop
def count_ngrams(
    kinds: Array,
    hashes: Array,
    token_ends: Array,
    shortest: int,
    longest: int,
    within_words: bool,
    n_buckets: np.uint64,
    seen: Array,
    keys: Array,
    counts: Array,
    firsts: Array,
    lengths: Array,
    row_ends: Array,
) -> int:
    """Return how many entries were written, and give up if they fill the arrays.

    `seen` is a hash table of entries' positions plus 1. Those of earlier rows count as empty.
    """
    mask, room = np.uint64(len(seen) - 1), np.uint64(len(keys))
    first = size = _0
    for row in range(len(token_ends)):
        row_start, end = size, np.uint64(token_ends[row])
        while first < end:
            code, last, length, halves = _0, first, 0, 0
            while last < end:
                halves += 1 if kinds[last] == UNSPACED else 2
                if halves > 2 * longest:
                    break
                code = (code + hashes[last]) * NGRAM_MULTIPLIER
                code ^= code >> _32
                length += 1
                if length >= shortest:
                    key = (code >> _1) % n_buckets if n_buckets else code | _1
                    slot = (key ^ (key >> _32)) & mask
                    while seen[slot] > row_start and keys[seen[slot] - _1] != key:
                        slot = (slot + _1) & mask
                    if seen[slot] > row_start:
                        counts[seen[slot] - _1] += 1
                    else:
                        keys[size], counts[size] = key, 1
                        firsts[size], lengths[size] = first, length
                        size += _1
                        seen[slot] = size
                        if size == room:
                            return int(size)
                if within_words and length > 1 and kinds[last] == GAP:
                    break
                last += _1
            first += _1
        row_ends[row] = size
    return int(size)
