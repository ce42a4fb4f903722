"""A single document gets the features that the loops give it among many."""

from collections import Counter

import numpy as np
import pytest
from numpy.testing import assert_allclose

import linsep
from linsep import InputError, Scorer
from linsep.model.text.ngrams import NGrams
from linsep.model.text.single import NgramKeys

ASCII = "aabbAB  '-_\n\t\0!.1"
AWKWARD = ASCII + "ßİ’é\u0301\u0323\u0345\u200d\u200b\u3000\u2028\ufe0f👍🏽映画がｶﾞ한ㅠकि्น้ำﬁﷺ½"


def documents(rng, n):
    """Indices keep the zeros that NumPy's strings would drop."""
    for letters in ASCII, AWKWARD:
        for length in rng.integers(0, 16, n):
            yield "".join(letters[i] for i in rng.integers(len(letters), size=length))


@pytest.mark.parametrize(
    "ngrams",
    [
        NGrams("word", 1, 2),
        NGrams("word", 2, 3, lowercase=False, stop_words=("a", "b.", "映")),
        NGrams("char", 1, 3),
        NGrams("char_wb", 1, 5),
        NGrams("given", 1, 2),
    ],
    ids=lambda ngrams: ngrams.unit,
)
def test_the_keys_are_those_of_the_loops(rng, ngrams):
    texts = [*documents(rng, 60), "e" + "\u0301\u0323" * 50, "e" + "\u0301" * 40 + "\u0323"]
    found, keys_in = ngrams.count(texts), NgramKeys(ngrams)
    rows = np.split(np.arange(len(found.keys)), found.row_ends)
    for text, row in zip(texts, rows, strict=False):
        assert Counter(keys_in(text)) == dict(zip(found.keys[row], found.counts[row], strict=True))


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"n_features": 50, "char_ngram_range": (2, 3), "weighting": "counts"},
        {"tokenizer": "whitespace", "weighting": "binary"},
        {"lexicons": {"some": ["a", "a b", "映画"]}, "words": ["!"], "log_length": True},
    ],
)
def test_scores_are_those_of_a_batch(rng, options):
    texts, new = list(documents(rng, 30)), list(documents(rng, 30))
    rows = {"text": texts, "y": np.arange(60) % 3}
    model = linsep.fit(rows, "y", text=["text"], text_options=options, C=10, tol=1e-3)
    for compiled in False, True:
        found = Scorer(model, compiled=compiled).predict_proba(new)
        assert_allclose(found, model.predict_proba({"text": new}), rtol=1e-10)


def test_a_model_of_tokens_takes_lists_of_them():
    tokens = [["new york", "a"], ["york", "b"], ["new york"], ["new", "york"]] * 10
    options = {"text_options": {"tokenizer": "whitespace"}, "C": 10}
    model = linsep.fit({"text": tokens, "y": [0, 1] * 20}, "y", text=["text"], **options)
    scorer = Scorer(model, compiled=False)
    found = scorer.predict_proba([{"text": each} for each in tokens])
    assert_allclose(found, model.predict_proba({"text": tokens}))
    with pytest.raises(InputError, match="list of tokens"):
        scorer.predict({"text": [1, 2]})
