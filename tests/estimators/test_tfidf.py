"""`TextVectorizer` against `TfidfVectorizer`, on words that both cut alike."""

import io

import numpy as np
import pytest
import sklearn
from numpy.testing import assert_allclose
from sklearn.feature_extraction.text import TfidfVectorizer

from linsep import InputError, TextVectorizer

TRAIN = ["Très good café", "not good not BAD", "bad cafe bad film", "the film was good"]
NEW = ["unseen good film", "not bad café", ""]
WORDS = r"(?u)\b\w\w+\b"


def assert_alike(settings, train=lambda: TRAIN, new=lambda: NEW):
    ours, theirs = TextVectorizer(**settings), TfidfVectorizer(**settings)
    assert_allclose(ours.fit_transform(train()).toarray(), theirs.fit_transform(train()).toarray())
    matrix = ours.transform(new())
    assert_allclose(matrix.toarray(), theirs.transform(new()).toarray())
    assert ours.vocabulary_ == theirs.vocabulary_
    assert ours.fixed_vocabulary_ == theirs.fixed_vocabulary_
    assert_allclose(ours.idf_, theirs.idf_)
    found, expected = (map(sorted, each.inverse_transform(matrix)) for each in (ours, theirs))
    assert list(found) == list(expected)


@pytest.mark.filterwarnings("ignore:Upper case characters", "ignore:The parameter 'token_pattern'")
@pytest.mark.parametrize(
    "settings",
    [
        {"smooth_idf": False},
        {"strip_accents": "unicode"},
        {"strip_accents": "ascii", "token_pattern": WORDS},
        {"preprocessor": lambda text: text.replace("film", "Movie")},
        {"preprocessor": str.upper, "tokenizer": str.split},
        {"vocabulary": ["good", "unseen", "BAD", "not bad", "café"], "min_df": 3},
        {"vocabulary": {"not bad": 1, "film": 0, "good film": 2}, "ngram_range": (1, 2)},
        {"vocabulary": {"not bad", "film"}, "ngram_range": (1, 2), "token_pattern": WORDS},
        {"vocabulary": [" go", "ad ", "ilm", "zzz"], "analyzer": "char_wb", "ngram_range": (3, 3)},
        {"vocabulary": ["not ", "bad "], "analyzer": lambda text: [text[:4]]},
        {"vocabulary": ["NEVER"]},
    ],
)
def test_same_matrix(settings):
    assert_alike(settings)


def test_a_preprocessor_may_take_any_object():
    records = [{"body": text} for text in TRAIN]
    assert_alike({"preprocessor": lambda record: record["body"]}, lambda: records, lambda: records)


@pytest.mark.parametrize("settings", [{"encoding": "latin-1"}, {"decode_error": "ignore"}])
def test_bytes_and_files_are_decoded(settings, tmp_path):
    encoded = [text.encode("latin-1") for text in TRAIN]
    paths = [tmp_path / f"{number}.txt" for number in range(len(TRAIN))]
    for path, content in zip(paths, encoded, strict=True):
        path.write_bytes(content)
    inputs = {
        "content": lambda: encoded,
        "filename": lambda: paths,
        "file": lambda: map(io.BytesIO, encoded),
    }
    for kind, documents in inputs.items():
        assert_alike({"input": kind, **settings}, documents, documents)


def test_output_stays_sparse_when_transformers_return_frames():
    with sklearn.config_context(transform_output="pandas"):
        matrix = TextVectorizer().fit_transform(TRAIN)
    assert_allclose(matrix.toarray(), TfidfVectorizer().fit_transform(TRAIN).toarray())


def test_assigning_idf_is_refused_rather_than_ignored():
    vectorizer = TextVectorizer().fit(TRAIN)
    with pytest.raises(AttributeError):
        vectorizer.idf_ = 2 * vectorizer.idf_


def test_stop_words_are_those_of_scikit_learn_but_for_negations():
    ours, theirs = (kind(stop_words="english") for kind in (TextVectorizer, TfidfVectorizer))
    assert {"the", "was"} < ours.get_stop_words() <= theirs.get_stop_words() - {"not", "never"}


@pytest.mark.parametrize("vocabulary", [[], "good", ["a", "a"], {"a": 1}, [np.nan]])
def test_a_bad_vocabulary_is_refused(vocabulary):
    with pytest.raises(InputError, match="vocabulary"):
        TextVectorizer(vocabulary=vocabulary).fit(TRAIN)
