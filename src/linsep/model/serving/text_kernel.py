"""A document's scores in one compiled call, made of the loops that read documents in bulk."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numba import typeof

from linsep.base.arrays import Array
from linsep.base.compiled import IS_DISABLED, kernel, prefetch
from linsep.model.text import ngrams, tokens, vocabulary, weights
from linsep.model.text.alphabets import UNSPACED, alphabet
from linsep.model.text.column import NgramView
from linsep.model.text.loops import compile_loop

_fold, _split, _count, _find, _reweigh = (
    compile_loop(loop.__wrapped__)  # type: ignore[attr-defined]
    for loop in (
        tokens.fold_points,
        tokens.split_tokens,
        ngrams.count_ngrams,
        vocabulary.find_keys,
        weights.reweigh,
    )
)
_FREQUENCIES = ("count", "log", "binary")
_LOG, _BINARY = 1, 2
_ROWS_AHEAD = 4
_CACHE_LINE = 64  # bytes


def view_scorer(view: NgramView, by_feature: Array) -> Callable[[str, Array], None]:
    """Compile a function that adds a document's scores to others, given each n-gram's weights."""
    bag, grams = view.bag, view.bag.ngrams
    letters = alphabet(grams.unit.removesuffix("_wb"), grams.lowercase)
    is_within_words = grams.unit == "char_wb"
    table, shift = (np.empty(0, np.uint64), 0) if bag.vocabulary is None else bag.vocabulary.table
    has_effect = view.weights.has_effect
    fixed = (
        *letters,
        *(grams.shortest, grams.longest, is_within_words),
        *(table, np.uint64(shift), np.uint64(bag.n_buckets if bag.vocabulary is None else 0)),
        _FREQUENCIES.index(bag.frequency),
        view.weights.multipliers[: None if has_effect else 0],
        weights.POWERS[view.weights.norm] if has_effect else 0,
        by_feature,
    )
    # Calling the code of one signature can never compile another, and skips the search for it.
    run: Any = _add_scores
    if not IS_DISABLED:
        run = _add_scores.compile(tuple(map(typeof, (b"", np.empty(0), *fixed))))

    def add_scores(document: str, scores: Array) -> None:
        if is_within_words and document:
            document = f" {document} "
        run(document.encode(), scores, *fixed)

    return add_scores


def _with_loops_in_cache_key(function: Callable[..., None]) -> Any:
    """Numba's cache does not notice a change in the files of the loops."""
    files = (Path(str(module.__file__)) for module in (tokens, ngrams, vocabulary, weights))
    function.__qualname__ += hashlib.sha256(b"".join(map(Path.read_bytes, files))).hexdigest()[:8]
    # To give up the GIL for microseconds is to wait milliseconds for its return.
    return kernel(function, nogil=False)


@_with_loops_in_cache_key
def _add_scores(
    document: bytes,
    scores: Array,
    kind_of: Array,
    mark_order: Array,
    replacement: Array,
    spellings: Array,
    lowercase: bool,
    shortest: int,
    longest: int,
    within_words: bool,
    table: Array,
    shift: np.uint64,
    n_buckets: np.uint64,
    frequency: int,
    scale: Array,
    power: int,
    by_feature: Array,
) -> None:
    data = np.frombuffer(document, np.uint8)
    row_ends = np.full(1, len(data), np.int64)
    points = np.empty(len(data) + 5 * np.count_nonzero(data >= 0x80), np.uint32)
    room = _fold(data, row_ends, mark_order, replacement, spellings, lowercase, points) + 1
    spare = np.empty(room, np.uint32)
    kinds, hashes = np.empty(room, np.uint8), np.empty(room, np.uint64)
    n_tokens = _split(points, row_ends, kind_of, spare, spare, kinds, hashes)

    most_each = longest * (2 if UNSPACED in kinds[:n_tokens] else 1) - shortest + 1
    room, n_slots = n_tokens * most_each + 1, 2
    while n_slots < 2 * room:
        n_slots *= 2
    keys, counts = np.empty(room, np.uint64), np.empty(room, np.uint32)
    firsts, lengths = np.empty(room, np.uint32), np.empty(room, np.uint8)
    rule, seen = (shortest, longest, within_words, n_buckets), np.zeros(n_slots, np.uint32)
    size = _count(kinds, hashes, row_ends, *rule, seen, keys, counts, firsts, lengths, row_ends)

    columns = keys[:size].astype(np.int32)
    if not n_buckets:
        _find(table, shift, keys[:size], columns)
    values, n_known = np.empty(size), 0
    for i in range(size):
        value = 1.0 if frequency == _BINARY else float(counts[i])
        columns[n_known] = columns[i]
        values[n_known] = 1 + np.log(value) if frequency == _LOG and value > 1 else value
        n_known += int(columns[i] >= 0)
    _reweigh(values, columns, np.array([0, n_known], np.int32), 0, scale, power, values)

    width = by_feature.shape[1]
    for i in range(n_known):
        ahead = columns[min(i + _ROWS_AHEAD, n_known - 1)] * width
        for k in range(0, width, _CACHE_LINE // by_feature.itemsize):
            prefetch(by_feature, ahead + k)
        row, value = by_feature[columns[i]], values[i]
        for k in range(width):
            scores[k] += value * row[k]
