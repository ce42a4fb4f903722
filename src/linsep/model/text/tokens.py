"""The tokeniser: UTF-8 bytes to folded code points, and those to hashed tokens.

A word is a run of letters, digits and marks, and may have an apostrophe or a hyphen inside. Any
other character but a space is a token of its own, with the marks that follow it.

Saved models depend on every constant here.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from linsep.base.arrays import Array
from linsep.base.row_errors import RowError
from linsep.model.text.alphabets import (
    GAP,
    JOINER,
    LETTER,
    MARK,
    SEPARATOR,
    SPACE,
    UNSPACED,
    Alphabet,
)
from linsep.model.text.loops import loop

LARGEST_DOCUMENT = 2**28  # bytes; positions in a folded document then fit 32 bits

SEED = np.uint64(0xCBF29CE484222325)
TOKEN_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
# Unicode's stream-safe format allows no more marks in a row, and it keeps sorting them linear.
MOST_MARKS = 30
# Unsigned positions spare Numba a test for negative ones at every access.
_0, _1, _32 = np.uint64(0), np.uint64(1), np.uint64(32)
# The kinds of character that can continue a token, besides a letter after a letter.
_IS_RARE = np.isin(np.arange(GAP + 1), [MARK, JOINER, GAP])


class Tokens(NamedTuple):
    """The tokens of some documents. Token t is `points[starts[t]:ends[t]]`."""

    points: Array
    starts: Array
    ends: Array
    kinds: Array
    hashes: Array
    row_ends: Array  # how many tokens there are up to the end of each document

    def keep(self, wanted: Array) -> "Tokens":
        row_ends = np.searchsorted(np.flatnonzero(wanted), self.row_ends)
        starts, ends, kinds, hashes = (field[wanted] for field in self[1:5])
        return Tokens(self.points, starts, ends, kinds, hashes, row_ends)

    def spell(self, firsts: Array, lengths: Array) -> bytes:
        """Return the names of some runs of tokens in UTF-8, each followed by a zero."""
        spans = self.ends[firsts + lengths - 1] - self.starts[firsts]
        letters = np.empty(int(spans.sum() + lengths.sum()), np.uint32)
        size = _spell(self.points, self.starts, self.ends, self.kinds, firsts, lengths, letters)
        return str(letters[:size].astype("<u4", copy=False).data, "utf-32-le").encode()

    def strings(self) -> list[list[str]]:
        """Return each document's tokens."""
        everything = np.arange(len(self.starts), dtype=np.uint32)
        names = self.spell(everything, np.ones(len(everything), np.uint8)).decode().split(SEPARATOR)
        return [names[start:end] for start, end in pairwise([0, *self.row_ends.tolist()])]


def tokenise(documents: Sequence[str], alphabet: Alphabet, first_row: int = 0) -> Tokens:
    """`first_row` is the position of the first document among all, for messages."""
    encoded = encode(documents, first_row)
    row_ends = np.cumsum(list(map(len, encoded)), dtype=np.int64)
    data = np.frombuffer(b"".join(encoded), np.uint8)
    # At worst, three bytes fold to 18 characters.
    points = np.empty(len(data) + 5 * np.count_nonzero(data >= 0x80), np.uint32)
    points = points[: fold_points(data, row_ends, *alphabet[1:], points)]
    fields = [
        np.empty(len(points) + 1, kind) for kind in (np.uint32, np.uint32, np.uint8, np.uint64)
    ]
    n_tokens = split_tokens(points, row_ends, alphabet.kinds, *fields)
    starts, ends, kinds, hashes = (field[:n_tokens] for field in fields)
    return Tokens(points, starts, ends, kinds, hashes, row_ends)


def encode(documents: Sequence[str], first_row: int = 0) -> list[bytes]:
    try:
        encoded = list(map(str.encode, documents))
    except UnicodeEncodeError as error:
        raise RowError(
            first_row + documents.index(error.object),
            "the text has an undecoded byte (a lone surrogate). Read it in its own encoding.",
        ) from None
    if len(longest := max(encoded, key=len, default=b"")) > LARGEST_DOCUMENT:
        raise RowError(
            first_row + encoded.index(longest),
            f"the text is longer than {LARGEST_DOCUMENT >> 20} MiB. Split it into several rows.",
        )
    return encoded


def decode(document: bytes, row: int) -> str:
    try:
        return document.decode()
    except UnicodeDecodeError as error:
        problem = f"byte {error.start} of the text is not UTF-8. Decode it in its own encoding."
        raise RowError(row, problem) from None


@loop
def fold_points(
    data: Array,
    row_ends: Array,
    mark_order: Array,
    replacement: Array,
    spellings: Array,
    lowercase: bool,
    points: Array,
) -> int:
    """Decode valid UTF-8 into folded `points`, and move `row_ends` from bytes to points."""
    at = size = _0
    to_lower = 32 if lowercase else 0
    for row in range(len(row_ends)):
        row_start, end = size, np.uint64(row_ends[row])
        while at < end:
            point = np.int64(data[at])
            at += _1
            if point < 0x80:
                points[size] = point + to_lower * (65 <= point <= 90)
                size += _1
                continue
            n_more = 1 if point < 0xE0 else 2 if point < 0xF0 else 3
            point &= 0x3F >> n_more
            for _ in range(n_more):
                point = point << 6 | np.int64(data[at] & 0x3F)
                at += _1
            entry = np.int64(replacement[point])
            for k in range((entry & 0xFF) - 1 if entry else 1):
                if entry:
                    point = np.int64(spellings[(entry >> 8) + k])
                place, order = size, mark_order[point]
                while order and place > row_start and size - place < MOST_MARKS:
                    if mark_order[points[place - _1]] <= order:
                        break
                    points[place] = points[place - _1]
                    place -= _1
                points[place] = point
                size += _1
        row_ends[row] = size
    return int(size)


@loop
def split_tokens(
    points: Array,
    row_ends: Array,
    kind_of: Array,
    starts: Array,
    ends: Array,
    kinds: Array,
    hashes: Array,
) -> int:
    """Find and hash the tokens, and move `row_ends` from points to tokens.

    No processor can guess where a word ends. So instead of branching there, each character writes
    its token so far, and the count moves on when another token starts.
    """
    at = count = _0
    for row in range(len(row_ends)):
        end = np.uint64(row_ends[row])
        previous, code = np.uint8(SPACE), _0
        while at < end:
            point = np.uint64(points[at])
            kind = kind_of[point]
            goes_on = (kind == previous) & (kind == LETTER)
            if _IS_RARE[kind]:
                if kind == MARK:
                    goes_on = previous != SPACE and previous != GAP
                elif kind == JOINER:
                    has_letter_after = at + _1 < end and kind_of[points[at + _1]] == LETTER
                    goes_on = previous == LETTER and has_letter_after
                else:
                    goes_on, point, code = previous == GAP, _32, SEED
                kind = previous if goes_on else kind
            kept = _0 - np.uint64(goes_on)  # every bit or none
            code = (code & kept ^ (SEED & ~kept ^ point)) * TOKEN_MULTIPLIER
            is_token = np.uint64(kind != SPACE)
            starts[count] = at
            count += is_token & ~kept
            place = count - is_token  # a space writes to the next place, which is still free
            at += _1
            ends[place], kinds[place], hashes[place] = at, kind, code ^ (code >> _32)
            previous = kind
        row_ends[row] = count
    return int(count)


@loop
def _spell(
    points: Array,
    starts: Array,
    ends: Array,
    kinds: Array,
    firsts: Array,
    lengths: Array,
    letters: Array,
) -> int:
    size = 0
    for i in range(len(firsts)):
        first = int(firsts[i])
        for token in range(first, first + int(lengths[i])):
            if token > first and min(kinds[token - 1], kinds[token]) < UNSPACED:
                letters[size] = 32
                size += 1
            if kinds[token] == GAP:
                letters[size] = 32
                size += 1
                continue
            for at in range(starts[token], ends[token]):
                letters[size] = points[at]
                size += 1
        letters[size] = 0
        size += 1
    return size
