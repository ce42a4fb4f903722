import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference import cases
from sklearn.base import clone
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline

import linsep
from linsep import InputError, TextVectorizer
from linsep.model.text import ngrams

COUNTS = {"use_idf": False, "norm": None}


def corpus(n_documents, seed=0):
    """Documents of words that every tokeniser agrees on, many with the same long beginning."""
    rng = np.random.default_rng(seed)
    words = [f"{'counterrevolution' * (i % 3)}w{i}x" for i in range(400)]
    picks = (rng.zipf(1.3, rng.integers(0, 40)) % 400 for _ in range(n_documents))
    return [" ".join(words[i] for i in pick) for pick in picks]


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"ngram_range": (1, 3)},
        {"ngram_range": (2, 2), "min_df": 3, "sublinear_tf": True},
        {"min_df": 0.02, "max_df": 0.5, "norm": "l1"},
        {"max_df": 20, "binary": True, "use_idf": False, "norm": None},
        {"stop_words": ["w3x", "w6x"], "ngram_range": (1, 2)},
        {"analyzer": "char", "ngram_range": (1, 3)},
        {"analyzer": "char_wb", "ngram_range": (2, 5)},
        {"token_pattern": r"\d+", "ngram_range": (1, 2), "dtype": np.float32},
        {"tokenizer": str.split, "token_pattern": None},
        {"analyzer": str.split},
    ],
    ids=str,
)
def test_agrees_with_scikit_learn_where_the_tokens_do(settings):
    training, new = corpus(300), corpus(50, seed=1)
    ours, theirs = TextVectorizer(**settings), TfidfVectorizer(**settings)
    got, want = ours.fit_transform(training), theirs.fit_transform(training)
    assert ours.vocabulary_ == theirs.vocabulary_
    assert got.dtype == want.dtype
    rtol = 1e-12 if got.dtype == np.float64 else 1e-6
    assert_allclose(got.toarray(), want.toarray(), rtol=rtol)
    assert_allclose(ours.transform(new).toarray(), theirs.transform(new).toarray(), rtol=rtol)
    if theirs.use_idf:
        assert_allclose(ours.idf_, theirs.idf_, rtol=rtol)


def test_max_features_keeps_the_ngrams_in_most_documents():
    vectorizer = TextVectorizer(max_features=2).fit(["a z z z z", "a c", "a c b", "b c"])
    assert list(vectorizer.vocabulary_) == ["a", "c"]


def test_log_count_ratio_is_that_of_wang_and_manning_for_classes_of_one_size():
    documents, labels = ["a b", "a c", "b d", "d a"], ["yes", "yes", "no", "no"]
    p, q = 1 + np.array([2, 1, 1, 0]), 1 + np.array([1, 1, 0, 2])
    ratio = np.abs(np.log((p / p.sum()) / (q / q.sum())))
    vectorizer = TextVectorizer(log_count_ratio=True, binary=True, **COUNTS).fit(documents, labels)
    assert_allclose(vectorizer.transform(["a a b c d"]).toarray()[0], ratio)
    with pytest.raises(InputError, match="needs y"):
        vectorizer.fit(documents)


def test_hashing_adds_up_the_counts_that_collide():
    documents = corpus(50)
    counts = TextVectorizer(**COUNTS).fit_transform(documents)
    hashed = TextVectorizer(n_features=7, **COUNTS).fit_transform(documents)
    assert hashed.shape == (50, 7)
    assert_array_equal(hashed.sum(axis=1), counts.sum(axis=1))
    assert hashed.nnz == np.count_nonzero(hashed.toarray())


def test_threads_chunks_and_row_order_change_nothing(monkeypatch):
    documents = corpus(400)
    vectorizer = TextVectorizer(ngram_range=(1, 2), min_df=2, n_jobs=1)
    want = vectorizer.fit_transform(documents).toarray()
    monkeypatch.setattr(ngrams, "_CHUNK_STEPS", 2**11)
    vectorizer.set_params(n_jobs=3)
    assert_array_equal(vectorizer.fit_transform(documents[::-1]).toarray()[::-1], want)
    assert_array_equal(vectorizer.transform(documents).toarray(), want)


def test_features_that_are_spelt_alike_keep_one_order():
    documents = [tokens for i in range(600) for tokens in ([f"a {i}"], ["a", f"{i}"])]
    vectorizer = TextVectorizer(ngram_range=(1, 2))
    forwards, backwards = (vectorizer.fit_transform(documents[::step]) for step in (1, -1))
    assert_array_equal(forwards.toarray(), backwards.toarray()[::-1])


def test_a_document_far_larger_than_a_chunk(monkeypatch):
    monkeypatch.setattr(ngrams, "_CHUNK_STEPS", 2**8)
    enormous = " ".join(f"the w{i}" for i in range(70_000))
    vectorizer = TextVectorizer(**COUNTS)
    matrix = vectorizer.fit_transform(["the", enormous, ""])
    assert matrix[:, vectorizer.vocabulary_["the"]].toarray().ravel().tolist() == [1, 70_000, 0]
    assert matrix[1].nnz == 70_001


def test_the_english_stop_list_keeps_negations():
    analyse = TextVectorizer(stop_words="english").build_analyzer()
    assert analyse("it is not good never again no") == ["not", "good", "never", "no"]


def test_a_stop_word_of_several_tokens_removes_none_of_them():
    analyse = TextVectorizer(stop_words=["e.g.", "The"]).build_analyzer()
    assert analyse("the vitamin e.") == ["vitamin", "e", "."]


def test_case_can_be_kept():
    assert list(TextVectorizer(lowercase=False).fit(["Été été"]).vocabulary_) == ["Été", "été"]


def test_own_tokens_are_taken_as_they_are():
    vectorizer = TextVectorizer(ngram_range=(1, 2)).fit([["New York", "ＡＢ!"], []])
    assert list(vectorizer.vocabulary_) == ["New York", "New York ＡＢ!", "ＡＢ!"]
    assert vectorizer.transform([["ＡＢ!"]]).toarray().tolist() == [[0, 0, 1]]


def test_sudachi_gives_dictionary_words():
    pytest.importorskip("sudachipy")
    analyse = TextVectorizer(tokenizer="sudachi").build_analyzer()
    assert analyse("この映画は面白かった")[1:4] == ["映画", "は", "面白い"]
    assert analyse("面白い映画だ。。" * 5000).count("映画") == 5000


def test_empty_and_unknown_documents_get_the_prior():
    model = make_pipeline(TextVectorizer(**COUNTS), linsep.MultinomialNB())
    model.fit(["good film", "good fun", "bad film", ""], [1, 1, 0, 1])
    assert_allclose(model.predict_proba(["", "zebra"]), [[0.25, 0.75]] * 2)
    assert model[0].transform([]).shape == (0, 4)


@pytest.mark.parametrize("bad", [None, np.nan, 3, b"caf\xe9", "caf\udce9"], ids=ascii)
def test_what_is_not_text_is_refused_by_row(bad):
    with pytest.raises(InputError, match="Row 2"):
        TextVectorizer().fit(["a", b"b", bad])


@pytest.mark.parametrize(
    "wrap",
    [
        iter,
        np.array,
        pd.Series,
        pl.Series,
        pa.array,
        lambda cells: np.array(cells)[:, None],
        lambda cells: pd.DataFrame({"text": cells}),
        lambda cells: pl.DataFrame({"text": cells}),
        lambda cells: pa.table({"text": cells}),
    ],
)
def test_any_single_column_gives_a_document_for_each_row(wrap):
    matrix = TextVectorizer().fit_transform(wrap(["a", "b", "c"]))
    assert_array_equal(matrix.toarray(), np.eye(3))


@pytest.mark.parametrize(
    "data", ["one text", {"text": ["a"]}, pd.DataFrame({"a": ["x"], "b": "y"})]
)
def test_other_shapes_are_refused(data):
    with pytest.raises(InputError, match="documents"):
        TextVectorizer().fit(data)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"ngram_range": (2, 1)}, "ngram_range"),
        ({"min_df": 1.5}, "min_df"),
        ({"min_df": 5}, "vocabulary is empty"),
        ({"n_features": 8, "min_df": 2}, "need a vocabulary"),
        ({"analyzer": "words"}, "analyzer"),
        ({"designed": {"min_df": 2}}, "designed"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(InputError, match=message):
        TextVectorizer(**settings).fit(["a b"])


def test_it_can_be_cloned_pickled_and_fitted_again():
    vectorizer = clone(TextVectorizer(ngram_range=(1, 2))).fit(["a b"])
    assert list(vectorizer.vocabulary_) == ["a", "a b", "b"]
    copy = pickle.loads(pickle.dumps(vectorizer))
    assert_array_equal(copy.transform(["b a"]).toarray(), vectorizer.transform(["b a"]).toarray())
    assert list(vectorizer.fit(["c"]).vocabulary_) == ["c"]


def test_a_few_documents_do_not_load_numba():
    code = "import linsep, sys; linsep.TextVectorizer().fit(['not bad']); print(*sys.modules)"
    assert "numba" not in subprocess.check_output([sys.executable, "-c", code], text=True).split()


@cases("*_amazon", "*_chabsa", "*_sms")
def test_pipelines_agree_with_r(case):
    spec, params, expected = case["text"], case["params"], case.expected
    documents = case.table()[spec["column"]].fill_null("")
    rule = {"token_pattern": "[a-z0-9]+"}
    if spec["tokens"] == "char_bigrams":
        rule = {"analyzer": lambda text: [text[i : i + 2] for i in range(len(text) - 1)]}
    vectorizer = TextVectorizer(
        min_df=spec["min_df"], binary=spec["values"] == "binary", **rule, **COUNTS
    )
    rows = case.training_rows()
    if case["kind"] == "penalised":
        C = 1 / (len(rows) * params["lambda"])
        classifier = linsep.LogisticRegression(C=C, l1_ratio=params["l1_ratio"], tol=1e-15)
    else:
        kind = linsep.MultinomialNB if case["kind"] == "multinomial_nb" else linsep.BernoulliNB
        classifier = kind(alpha=params["alpha"])
    model = make_pipeline(vectorizer, classifier)
    model.fit(documents[rows], case.table()[case["target"]["column"]][rows].to_list())

    assert list(vectorizer.vocabulary_) == [n for n in expected["names"] if n != "(Intercept)"]
    predictions = expected["predictions"]
    got = model.predict_proba(documents[predictions["rows"]])
    case.assert_close(got, predictions["proba"], rtol=max(case["rtol"], 1e-6))
