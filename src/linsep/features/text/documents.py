"""A table's cells as documents, and whether they are text at all."""

from collections.abc import Sequence

import polars as pl

from linsep.base.arrays import Array
from linsep.base.errors import InputError
from linsep.base.forks import require_polars_threads
from linsep.model.settings import TextOptions
from linsep.model.text.column import TextColumn
from linsep.model.text.documents import Documents
from linsep.model.text.tokens import decode
from linsep.readers.sniff.sample import Sample

_SAMPLE_SIZE = 2000
# Thai to Myanmar, Khmer, kana and ideographs, as ranges for a regular expression.
UNSPACED_SCRIPTS = "\u0e00-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
_IN_WORD = rf"[^\s{UNSPACED_SCRIPTS}]"
# Two characters of those scripts, or a word that is more than digits and punctuation.
_WORD = rf"[{UNSPACED_SCRIPTS}]{{1,2}}|{_IN_WORD}*[^\s\d[:punct:]{UNSPACED_SCRIPTS}]{_IN_WORD}*"


def holds_tokens(series: pl.Series) -> bool:
    return series.dtype == pl.List(pl.String)


def is_free_text(sample: Sample) -> bool:
    """Tell free text from levels and identifiers.

    Levels recur. Identifiers and names do not, but neither do most of their few words.
    """
    counts = [count for (_, cell), count in sample.counts.items() if cell]
    if not counts:
        return False
    n_cells = sample.n_cells - (sum(sample.counts.values()) - sum(counts))
    # How many different cells to expect among a fixed number, drawn at random.
    n_drawn = min(n_cells, _SAMPLE_SIZE)
    chances = [1 - (1 - n_drawn / n_cells) ** count for count in counts]
    n_different = sum(chances) * sample.n_distinct / len(sample.counts)
    if n_different <= min(n_drawn / 2, 50):
        return False
    distinct = pl.Series([cell for cell in sample.values if cell])
    words = distinct.str.extract_all(_WORD).explode().drop_nulls()
    words_each = len(words) / len(distinct)
    if words_each < 6 and words.str.contains(r"^\W?\p{Lu}").sum() > 0.9 * len(words):
        return False  # names and addresses
    if words_each >= 4:
        return n_different > n_drawn / 10
    # Short phrases, such as queries and titles, are text if they are made of common words.
    is_phrases = words_each >= 1.8 and words.n_unique() <= 0.7 * len(words)
    return is_phrases and n_different > n_drawn / 2


def documents_in(series: pl.Series, column: TextColumn | TextOptions) -> Documents:
    """A missing cell is an empty document."""
    if series.dtype.is_nested() and not holds_tokens(series):
        if series.dtype != pl.List(pl.Null):
            raise InputError(f"Column {series.name!r} must hold text, not {series.dtype}.")
        series = series.cast(pl.List(pl.String))

    def strings(separator: str) -> list[str]:
        if series.dtype == pl.Binary:
            return [decode(cell or b"", row) for row, cell in enumerate(series)]
        cells = series.list.join(separator) if holds_tokens(series) else series.cast(pl.String)
        return cells.fill_null("").to_list()

    reading = column.tokenizer, column.templates, column.lexicons
    return Documents(strings, holds_tokens(series), *reading, pattern_matches)


def pattern_matches(pattern: str, documents: Sequence[str]) -> Array:
    """Polars' engine takes linear time, so no pattern in a model file can stall a prediction."""
    require_polars_threads()
    return pl.Series(documents, dtype=pl.String).str.contains(pattern).to_numpy()


def is_pattern(pattern: str) -> bool:
    try:
        pattern_matches(pattern, [""])
    except pl.exceptions.PolarsError:
        return False
    return True
