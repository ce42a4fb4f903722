"""Hiding the rare words of a quoted text, which may be a training row."""

import unicodedata
from collections.abc import Sequence
from itertools import groupby, pairwise

import polars as pl

from linsep.features.text.bags import Limits, learn_bag
from linsep.features.text.documents import documents_in
from linsep.features.text.privacy import text_hashes
from linsep.model.text.bag import Bag
from linsep.model.text.column import TextColumn
from linsep.model.text.ngrams import NGrams

MASK = "▒"


def common_ngrams(column: TextColumn, cells: pl.Series, sample: Sequence[str]) -> set[str]:
    """Return the word n-grams of some cells that the model itself spells out, folded.

    A model without a vocabulary of words cannot say, so the sample's texts stand in for training's.
    """
    bags = [f.bag for f in column.views if f.name == "words" and f.bag.vocabulary is not None]
    documents = documents_in(cells, column)
    if bags:
        return _named(bags[0], documents.view("words"))
    ngrams = NGrams("word", 1, 2)
    bag, _ = learn_bag(sample, ngrams, "binary", Limits(), hashes=text_hashes(sample))
    return _named(bag, documents.texts)


def masked(pieces: Sequence[str], common: set[str]) -> list[str]:
    """Replace each word that is not common. Pieces are words, symbols and spaces."""
    shown: list[str] = []
    for is_space, run in groupby(pieces, str.isspace):
        together = list(run)
        shown += together if is_space else _masked_run(together, common)
    return shown


def _masked_run(pieces: list[str], common: set[str]) -> list[str]:
    """An address or a Japanese name may be rare although its pieces are not, so pairs count too."""
    words = [place for place, piece in enumerate(pieces) if not _is_punctuation(piece)]
    if not words or _folded("".join(pieces)) in common:
        return pieces
    hidden = {place for place in words if _folded(pieces[place]) not in common}
    for left, right in pairwise(range(words[0], words[-1] + 1)):
        if _folded(pieces[left] + pieces[right]) not in common:
            hidden |= {left, right}.intersection(words)
    return [
        MASK * min(len(piece), 2) if place in hidden else piece
        for place, piece in enumerate(pieces)
    ]


def _named(bag: Bag, documents: Sequence[str]) -> set[str]:
    columns = bag.matrix(documents).indices
    names = bag.names(columns[~bag.is_unnamed[columns]])
    return {_folded(part) for name in names for part in (name, *name.split())}


def _is_punctuation(piece: str) -> bool:
    return all(unicodedata.category(character).startswith("P") for character in piece)


def _folded(text: str) -> str:
    return "".join(unicodedata.normalize("NFKC", text).casefold().replace("’", "'").split())
