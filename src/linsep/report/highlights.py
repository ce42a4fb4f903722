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
MOST_RIGHT, MOST_WRONG = 4, 2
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
    against: str | None
    actual: str
    probability: float
    words: list[Word]
    is_cut: bool


class Claim(NamedTuple):
    """A row's predicted class and its runner-up, which a label of a multilabel model lacks."""

    row: int
    predicted: int
    rival: int | None
    actual: str
    probability: float


def examples(model: Fitted, sample: pl.DataFrame) -> list[Example]:
    """Choose the surest right answer of each class, and the surest mistakes."""
    recipe, names = model.recipe, model.recipe.target.class_names
    if not _texts(model) or not isinstance(labels := response_of(recipe.target), Labels):
        return []
    rows = sample.filter(labels.known_codes(sample) >= 0)
    proba = model.rule.proba(*design_and_offsets(recipe, rows))
    actual, predicted, places = labels.known_codes(rows), model.decide(proba), np.arange(len(proba))
    sureness = proba[places, predicted]
    order = reading_order(model, rows, places, sureness)
    right, wrong = (order[(predicted == actual)[order] == is_right] for is_right in (True, False))
    firsts = np.unique(actual[right], return_index=True)[1]
    proba[places, predicted] = -1
    claims = [
        Claim(row, predicted[row], int(proba[row].argmax()), names[actual[row]], sureness[row])
        for row in np.concatenate([right[firsts][:MOST_RIGHT], wrong[:MOST_WRONG]]).tolist()
    ]
    return highlighted(model, rows, claims)


def reading_order(model: Fitted, rows: pl.DataFrame, places: Array, sureness: Array) -> Array:
    """Order claims about the rows at some places: the surest first, if they can be shown whole."""
    lengths = [_documents(rows[name]).str.len_chars().to_numpy() for name in _texts(model)]
    longest = np.max([np.zeros(rows.height), *lengths], axis=0)[places]
    return np.lexsort((-sureness, longest > _LONGEST_SHOWN, longest == 0))


def highlighted(model: Fitted, rows: pl.DataFrame, claims: list[Claim]) -> list[Example]:
    chosen = np.array([claim.row for claim in claims], np.intp)
    common = {
        name: common_ngrams(
            model.recipe.column(name), rows[name][chosen], _documents(rows[name]).to_list()
        )
        for name in _texts(model)[:_MOST_COLUMNS]
    }
    return [
        _example(model, rows[claim.row], name, claim, ngrams)
        for claim in claims
        for name, ngrams in common.items()
    ]


def _texts(model: Fitted) -> list[str]:
    """Templates read a marked token's neighbours, and removing a word would put others there."""
    return [text.name for text in model.recipe.texts.values() if not text.templates]


def _documents(series: pl.Series) -> pl.Series:
    return (series.list.join(" ") if holds_tokens(series) else series.cast(pl.String)).fill_null("")


def _example(
    model: Fitted, row: pl.DataFrame, column: str, claim: Claim, common: set[str]
) -> Example:
    document = _documents(row[column])[0]
    pieces = _PIECE.findall(document[:_LONGEST_SHOWN])
    removable = [place for place, piece in enumerate(pieces) if not piece.isspace()]
    shortened = ("".join(pieces[:place] + pieces[place + 1 :]) for place in removable)
    variants = pl.Series(column, ["".join(pieces), *shortened])
    if holds_tokens(row[column]):
        variants = variants.str.extract_all(r"\S+")
    rows = row[[0] * len(variants)].with_columns(variants)
    design, offset = design_and_offsets(model.recipe, rows)
    if claim.rival is None:
        lead = model.rule.scores(design)[:, claim.predicted]
    else:
        log_proba = model.rule.log_proba(design, offset)
        lead = log_proba[:, claim.predicted] - log_proba[:, claim.rival]
    effects = np.zeros(len(pieces))
    effects[removable] = lead[0] - lead[1:]
    shades = effects / (np.abs(effects).max(initial=0) or 1)
    names = model.recipe.target.class_names
    words = list(map(Word, masked(pieces, common), effects.tolist(), shades.tolist()))
    is_cut = len(document) > _LONGEST_SHOWN
    against = None if claim.rival is None else names[claim.rival]
    return Example(
        column, names[claim.predicted], against, claim.actual, claim.probability, words, is_cut
    )
