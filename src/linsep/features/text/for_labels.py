"""Which n-grams a text gets when each of them has a weight for each of many labels."""

from dataclasses import replace

import numpy as np
import polars as pl

from linsep.features.text.documents import holds_tokens
from linsep.model.settings import TextOptions

# From this many words to a document, pairs of words dilute the single words that name its topics:
# on news stories they cost two points of F1, and four times the time.
_LONG_DOCUMENT = 40
# Beyond this many bytes of text times labels, all the usual n-grams make too large a model.
_LARGE = 2e8
# Scripts that have spaces have one in at least so many bytes.
_LONGEST_WORD = 20


def measure_text(frame: pl.DataFrame, name: str) -> tuple[int, int, int]:
    """Count the documents, their words and their bytes."""
    cells = frame[name].list.join(" ") if holds_tokens(frame[name]) else frame[name].cast(pl.String)
    # NumPy counts a byte five times as fast as Polars counts a string.
    text = np.frombuffer(cells.str.join("").cast(pl.Binary).item(), np.uint8)
    return cells.count(), int(np.count_nonzero(text == ord(" "))) + cells.count(), len(text)


def options_for_labels(
    options: TextOptions, sizes: tuple[int, int, int], n_labels: int
) -> TextOptions:
    """Settle what the user has left open, given the sums of `measure_text`."""
    n_documents, n_words, n_bytes = sizes
    is_large = n_bytes * n_labels > _LARGE
    is_spaced = n_bytes <= _LONGEST_WORD * n_words
    if options.ngram_range is not None:
        return options
    characters = options.char_ngram_range or ()
    if is_spaced and (is_large or n_words >= _LONG_DOCUMENT * n_documents):
        return replace(options, ngram_range=(1, 1), char_ngram_range=characters)
    if is_large:
        return replace(options, char_ngram_range=characters, min_df=options.min_df or 2)
    return options
