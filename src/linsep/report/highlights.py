"""A few documents, with each word shaded by what it does to the prediction.

A word's effect is the fall in the score when it is removed. That holds for any features: word
and character n-grams, hashed or not, and lexicons.
"""

import re
from typing import NamedTuple

import numpy as np
import polars as pl

from linsep.base.arrays import Array
from linsep.features.frames import design_and_offsets
from linsep.features.responses import Labels, response_of
from linsep.features.text.documents import UNSPACED_SCRIPTS, holds_tokens
from linsep.model.fitted import Fitted
from linsep.report.masking import common_ngrams, masked

_LONGEST_SHOWN = 900
_MOST_RIGHT, _MOST_WRONG = 4, 2
_MOST_COLUMNS = 3
_LETTERS = rf"[^\W{UNSPACED_SCRIPTS}]+"
# One character of a script without spaces, a word, spaces, or any other character.
_PIECE = re.compile(rf"[{UNSPACED_SCRIPTS}]|{_LETTERS}(?:['’-]{_LETTERS})*|\s+|.")


class Word(NamedTuple):
    text: str
    effect: float
    shade: float  # from -1 to 1


class Example(NamedTuple):
    column: str
    predicted: str
    against: str
    actual: str
    probability: float
    words: list[Word]
    is_cut: bool


def examples(model: Fitted, sample: pl.DataFrame) -> list[Example]:
    """Choose the surest right answer of each class, and the surest mistakes."""
    recipe = model.recipe
    # Templates read a marked token's neighbours, and removing a word would put others there.
    texts = [text.name for text in recipe.texts.values() if not text.templates]
    response = response_of(recipe.target)
    if not texts or not isinstance(response, Labels):
        return []
    rows = sample.filter(response.known_codes(sample) >= 0)
    proba = model.rule.proba(*design_and_offsets(recipe, rows))
    actual, predicted = response.known_codes(rows), model.decide(proba)
    sureness = proba[np.arange(len(proba)), predicted]
    lengths = np.max([_documents(rows[name]).str.len_chars() for name in texts], axis=0)
    order = np.lexsort((-sureness, lengths > _LONGEST_SHOWN, lengths == 0))
    right, wrong = (order[(predicted == actual)[order] == is_right] for is_right in (True, False))
    firsts = np.unique(actual[right], return_index=True)[1]
    chosen = np.concatenate([right[firsts][:_MOST_RIGHT], wrong[:_MOST_WRONG]])
    common = {
        name: common_ngrams(
            recipe.column(name), rows[name][chosen], _documents(rows[name]).to_list()
        )
        for name in texts[:_MOST_COLUMNS]
    }
    return [
        _example(model, rows[row], name, proba[row], predicted[row], actual[row], ngrams)
        for row in map(int, chosen)
        for name, ngrams in common.items()
    ]


def _documents(series: pl.Series) -> pl.Series:
    return (series.list.join(" ") if holds_tokens(series) else series.cast(pl.String)).fill_null("")


def _example(
    model: Fitted,
    row: pl.DataFrame,
    column: str,
    proba: Array,
    predicted: int,
    actual: int,
    common: set[str],
) -> Example:
    document = _documents(row[column])[0]
    pieces = _PIECE.findall(document[:_LONGEST_SHOWN])
    removable = [place for place, piece in enumerate(pieces) if not piece.isspace()]
    shortened = ("".join(pieces[:place] + pieces[place + 1 :]) for place in removable)
    variants = pl.Series(column, ["".join(pieces), *shortened])
    if holds_tokens(row[column]):
        variants = variants.str.extract_all(r"\S+")
    rows = row[[0] * len(variants)].with_columns(variants)
    log_proba = model.rule.log_proba(*design_and_offsets(model.recipe, rows))
    rival = np.where(np.arange(len(proba)) == predicted, -1, proba).argmax()
    lead = log_proba[:, predicted] - log_proba[:, rival]
    effects = np.zeros(len(pieces))
    effects[removable] = lead[0] - lead[1:]
    shades = effects / (np.abs(effects).max(initial=0) or 1)
    names = model.recipe.target.class_names
    words = list(map(Word, masked(pieces, common), effects.tolist(), shades.tolist()))
    is_cut = len(document) > _LONGEST_SHOWN
    return Example(
        column, names[predicted], names[rival], names[actual], proba[predicted], words, is_cut
    )
