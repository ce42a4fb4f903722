"""The tokens and n-gram keys of a single document, without a compiler.

These are the rules of the loops in `tokens.py` and `ngrams.py`, in operations on whole strings and
arrays. Interpreting those loops takes a hundred times as long.
"""

import re
from collections.abc import Sequence
from functools import cache, cached_property, lru_cache
from itertools import compress

import numpy as np

from linsep.base.arrays import Array
from linsep.model.text.alphabets import GAP, JOINER, LETTER, MARK, SPACE, UNSPACED, alphabet
from linsep.model.text.ngrams import NGRAM_MULTIPLIER, NGrams
from linsep.model.text.tokens import MOST_MARKS, SEED, TOKEN_MULTIPLIER

# A document's kinds are a string, with one of these for each character.
_L, _M, _S, _J, _G, _U = (chr(kind) for kind in (LETTER, MARK, SPACE, JOINER, GAP, UNSPACED))
_TOKEN = "[{L}](?:[{L}{M}]+|[{J}](?=[{L}]))*|[{G}]+|[^{S}][{M}]*"
_TOKEN_OF_KINDS = re.compile(_TOKEN.format(L=_L, M=_M, J=_J, G=_G, S=_S))
_SEVERAL_MARKS = re.compile("[^\0]{2,}")
_SEED, _TOKEN_MULTIPLIER, _ALL_BITS = int(SEED), int(TOKEN_MULTIPLIER), 2**64 - 1
# The hashes of common words are remembered, in a few megabytes.
_MOST_REMEMBERED, _LONGEST_REMEMBERED = 2**14, 64
# NumPy takes an array without dimensions in half the time of a scalar.
_SEEDS, _BY_TOKEN, _BY_NGRAM, _1, _32 = (
    np.array(value, np.uint64) for value in (SEED, TOKEN_MULTIPLIER, NGRAM_MULTIPLIER, 1, 32)
)


class Tokeniser:
    """Cuts a string into a "word", a "char" or a "given" token at a time."""

    def __init__(self, unit: str, lowercase: bool) -> None:
        self.alphabet, self.is_by_character = alphabet(unit, lowercase), unit == "char"
        self._kinds = self.alphabet.kinds.data
        self._ascii_kinds = self.alphabet.kinds[:256].tobytes()
        # In ASCII, the pattern can name the characters themselves. "é" stands for a kind of none.
        kinds = {"L": LETTER, "M": MARK, "J": JOINER, "G": GAP, "S": SPACE}
        members = {
            name: re.escape("".join(chr(c) for c in range(128) if self._kinds[c] == kind)) or "é"
            for name, kind in kinds.items()
        }
        self._ascii_tokens = re.compile(_TOKEN.format(**members)).findall

    def split(self, document: str) -> tuple[Sequence[str], str]:
        """Return the folded tokens and their kinds. Single characters come as one string.

        Words in ASCII come without kinds, as n-grams treat them all alike.
        """
        if document.isascii():
            folded = document.lower() if self.alphabet.lowercase else document
            if not self.is_by_character:
                return self._ascii_tokens(folded), ""
            kinds = folded.encode().translate(self._ascii_kinds).decode()
        else:
            folded = self._ordered(document.translate(self._replacements))
            kinds = folded.translate(self._kinds)
        is_plain = self.is_by_character and _M not in kinds and _G + _G not in kinds
        if is_plain and kinds.count(_G) == folded.count(" "):
            return folded, kinds
        spans = [found.span() for found in _TOKEN_OF_KINDS.finditer(kinds)]
        tokens = [" " if kinds[start] == _G else folded[start:end] for start, end in spans]
        return tokens, "".join([kinds[start] for start, _ in spans])

    def tokens(self, document: str) -> list[str]:
        return list(self.split(document)[0])

    @cached_property
    def _replacements(self) -> dict[int, str]:
        """What folding puts in place of a code point."""
        letters = self.alphabet
        spellings = "".join(map(chr, letters.spellings.tolist()))
        points = np.flatnonzero(letters.replacement)
        table = {}
        for point, entry in zip(points.tolist(), letters.replacement[points].tolist(), strict=True):
            start, length = entry >> 8, (entry & 0xFF) - 1
            table[point] = spellings[start : start + length]
        return table

    def _ordered(self, folded: str) -> str:
        """Put each run of marks in Unicode's canonical order."""
        order = self.alphabet.mark_order.data
        runs = [found.span() for found in _SEVERAL_MARKS.finditer(folded.translate(order))]
        if not runs:
            return folded
        letters = list(folded)
        for start, end in runs:
            for at in range(start + 1, end):
                for place in range(at, max(start, at - MOST_MARKS), -1):
                    before, mark = letters[place - 1], letters[place]
                    if order[ord(before)] <= order[ord(mark)]:
                        break
                    letters[place - 1], letters[place] = mark, before
        return "".join(letters)


tokeniser = cache(Tokeniser)


def split_words(documents: Sequence[str], lowercase: bool) -> list[list[str]]:
    return list(map(tokeniser("word", lowercase).tokens, documents))


class NgramKeys:
    """Gives the key of each occurrence of an n-gram in a document.

    If the keys are `for_vocabulary`, which lacks the runs of tokens that are no n-grams, it is
    quicker to leave those in.
    """

    def __init__(self, ngrams: NGrams, *, for_vocabulary: bool = False) -> None:
        self._for_vocabulary = for_vocabulary
        self.ngrams, self._is_within_words = ngrams, ngrams.unit == "char_wb"
        self._tokeniser = tokeniser(ngrams.unit.removesuffix("_wb"), ngrams.lowercase)
        entries = map(self._tokeniser.tokens, ngrams.stop_words)
        self._stop_words = {tokens[0] for tokens in entries if len(tokens) == 1}

    def __call__(self, document: str) -> Array:
        if self._is_within_words and document:
            document = f" {document} "
        tokens, kinds = self._tokeniser.split(document)
        if self._stop_words:
            wanted = [token not in self._stop_words for token in tokens]
            tokens, kinds = list(compress(tokens, wanted)), "".join(compress(kinds, wanted))
        shortest, longest = self.ngrams.shortest, self.ngrams.longest
        reach = None if self._for_vocabulary else self._reach(kinds)
        hashes = _hashes(tokens)
        codes, found = hashes * _BY_NGRAM, []
        for length in range(1, (2 * longest if _U in kinds else longest) + 1):
            if length > 1:
                codes = codes[:-1] + hashes[length - 1 :]
                codes *= _BY_NGRAM
            codes ^= codes >> _32
            if length >= shortest:
                found.append(codes if reach is None else codes[reach[: len(codes)] >= length])
        return np.concatenate(found) | _1

    def _reach(self, kinds: str) -> Array | None:
        """Return how many tokens an n-gram may have from each one on; None if any number."""
        if not self._is_within_words and _U not in kinds:
            return None
        codes, firsts = np.frombuffer(kinds.encode(), np.uint8), np.arange(len(kinds))
        if self._is_within_words:
            stops = (codes == GAP).nonzero()[0]
            if not len(stops):  # they were stop words
                return None
            return stops.take(stops.searchsorted(firsts, "right"), mode="clip") + 1 - firsts
        halves = np.where(codes == UNSPACED, 1, 2)
        totals = halves.cumsum()
        return totals.searchsorted(totals - halves + 2 * self.ngrams.longest, "right") - firsts


def _hashes(tokens: Sequence[str]) -> Array:
    if isinstance(tokens, str):
        codes = np.frombuffer(tokens.encode("utf-32-le"), "<u4") ^ _SEEDS
        codes *= _BY_TOKEN
        return codes ^ (codes >> _32)
    are_short = max(map(len, tokens), default=0) <= _LONGEST_REMEMBERED
    return np.fromiter(
        map(_remembered_hash if are_short else _hash, tokens), np.uint64, len(tokens)
    )


def _hash(token: str) -> int:
    code = _SEED
    for point in map(ord, token):
        code = (code ^ point) * _TOKEN_MULTIPLIER & _ALL_BITS
    return code ^ (code >> 32)


_remembered_hash = lru_cache(_MOST_REMEMBERED)(_hash)
