"""Designed features (SLP 5.1.1): a few numbers that someone chose to describe a document."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from linsep.base.arrays import Array
from linsep.model.text.documents import Matcher
from linsep.model.text.loops import expect_steps
from linsep.model.text.ngrams import NGrams
from linsep.model.text.tokens import Tokens

WORDS = NGrams("word", 1, 1)

# The first and second person, in English.
PRONOUNS = (
    *("i", "me", "my", "mine", "myself", "we", "us", "our", "ours", "ourselves"),
    *("you", "your", "yours", "yourself", "yourselves", "i'm", "we're", "you're"),
    *(f"{person}'{verb}" for person in ("i", "we", "you") for verb in ("d", "ll", "ve")),
)


@dataclass(frozen=True)
class Designed:
    """One feature. Its `kind` says what it holds:

    - "count": how often any of the `entries`, which are words or phrases, occurs
    - "has": 1 if any of them occurs
    - "pattern": 1 if the only entry, a regular expression, matches somewhere
    - "log_length": the logarithm of the number of tokens, or 0 if there are none
    """

    name: str
    kind: str
    entries: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.kind not in ("count", "has", "pattern", "log_length"):
            raise ValueError(f"{self.kind!r} is not a kind of designed feature")
        if self.kind == "pattern" and len(self.entries) != 1:
            raise ValueError("a pattern feature has one regular expression")


def designed_values(
    features: Sequence[Designed],
    documents: Sequence[str],
    matcher: Matcher,
    n_jobs: int | None = None,
) -> Array:
    """Return a row for each document and a column for each feature."""
    listed = [feature.entries if feature.kind != "pattern" else () for feature in features]
    expect_steps(sum(len(entry) for entries in listed for entry in entries))
    phrases = [WORDS.tokens(entries) for entries in listed]

    def chunk_values(chunk: Sequence[str], first_row: int) -> Array:
        tokens = WORDS.tokens(chunk, first_row)
        columns = [
            matcher(feature.entries[0], chunk)
            if feature.kind == "pattern"
            else _values(feature, own, tokens)
            for feature, own in zip(features, phrases, strict=True)
        ]
        return np.column_stack(columns)

    return np.concatenate(list(WORDS.map_chunks(chunk_values, documents, n_jobs)), dtype=np.float64)


def _values(feature: Designed, phrases: Tokens, tokens: Tokens) -> Array:
    if feature.kind == "log_length":
        return np.log(np.diff(tokens.row_ends, prepend=0).clip(1))
    counts = _occurrences(phrases, tokens)
    return counts if feature.kind == "count" else counts > 0


def _occurrences(phrases: Tokens, tokens: Tokens) -> Array:
    lengths = np.diff(phrases.row_ends, prepend=0)
    starts = np.flatnonzero(np.isin(tokens.hashes, phrases.hashes))
    rows = np.searchsorted(tokens.row_ends, starts, side="right")
    counts = np.zeros(len(tokens.row_ends))
    for length in np.unique(lengths[lengths > 0]):
        fits = starts + length <= tokens.row_ends[rows]
        wanted = _codes(phrases, phrases.row_ends[lengths == length] - length, length)
        found = np.isin(_codes(tokens, starts[fits], length), wanted)
        counts += np.bincount(rows[fits][found], minlength=len(counts))
    return counts


def _codes(tokens: Tokens, starts: Array, length: int) -> Array:
    codes = np.zeros(len(starts), np.uint64)
    for step in range(length):
        codes = codes * np.uint64(0x100000001B3) + tokens.hashes[starts + step]
    return codes
