import pickle
from dataclasses import replace
from functools import reduce
from operator import add

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference import FOLDER, needs_reference
from reviews import reviews

import linsep
from linsep.designs import Dense, SideBySide, Sparse
from linsep.features.frames import design_of, read_column
from linsep.features.text import learning
from linsep.features.text.documents import is_free_text
from linsep.features.text.learning import learn_text_column, summarise_text
from linsep.features.text.options import text_options
from linsep.features.text.weighting import learn_weighting
from linsep.readers.sniff.sample import Sample, count_strings
from linsep.sources.source import Block, MemorySource


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (reviews(100)["review"], True),
        (["good film", "good fun", "bad film", ""], True),
        ([f"この映画は{i}回見ても面白い" for i in range(30)], True),
        ([f"The {i} Best Films Of The Year So Far" for i in range(30)], True),
        (["Strongly agree with this", "Neither agree nor disagree"] * 50, False),
        (["東京都", "大阪府", "北海道"] * 50, False),
        ([f"customer {i}" for i in range(100)], False),
        ([f"{i:08x}-9e3f-4a7c" for i in range(100)], False),
        ([f"{a}, Mr. {b} {c}" for a in ("Oh", "Ito") for b in "ABC" for c in ("Al", "Ed")], False),
        ([None, None], False),
    ],
)
def test_text_is_told_from_levels_names_and_identifiers(cells, expected):
    assert is_free_text(Sample.of(count_strings(pl.Series(cells, dtype=pl.String)))) == expected


def test_text_mixes_with_numbers_levels_and_embeddings(tmp_path):
    frame, rng = reviews(200), np.random.default_rng(0)
    frame = frame.with_columns(
        price=rng.normal(size=200), shop=rng.choice(["a", "b"], 200), vector=rng.random((200, 3))
    )
    model = linsep.fit(frame[:150], target="label")
    kinds = {column.name: column.kind for column in model.recipe.columns}
    assert kinds == {
        "review": "text",
        "price": "numeric",
        "shop": "categorical",
        "vector": "vector",
    }
    assert np.mean(model.predict(frame[150:]) == frame["label"][150:].to_numpy()) > 0.9
    model.save(tmp_path / "m.linsep")
    assert_array_equal(
        linsep.load(tmp_path / "m.linsep").predict_proba(frame), model.predict_proba(frame)
    )


def test_the_default_weights_follow_their_definition():
    frame = reviews(60)
    options = {"ngram_range": (1, 1), "char_ngram_range": None}
    model = linsep.fit(frame, target="label", C=1.0, text_options=options)
    words = sorted({word for text in frame["review"] for word in text.split()})
    counts = np.array([[text.split().count(word) for word in words] for text in frame["review"]])
    good, has = frame["label"].to_numpy() == "good", counts > 0
    p, q = (has[rows].sum(0) / has[rows].sum() + 2 / has.sum() for rows in (good, ~good))
    idf = 1 + np.log(61 / (1 + has.sum(axis=0)))
    want = has * (1 + np.log(counts.clip(1))) * np.abs(np.log(p / q)) * np.sqrt(idf)
    assert list(model.recipe.names) == [f"review[{word}]" for word in words]
    assert_allclose(
        design_of(model.recipe, frame).to_dense(),
        want / np.linalg.norm(want, axis=1, keepdims=True),
    )


def test_held_out_rows_leave_no_trace_in_the_weights():
    frame = reviews(60)
    label, weight = (frame["label"] == "good").to_numpy().astype(int), np.arange(60) < 40

    def held_out_features(n_rows):
        column, design = learn_text_column(frame["review"][:n_rows], text_options())
        source = MemorySource(Block(design, label[:n_rows], 1.0 * weight[:n_rows]), [0, 1])
        (column,) = learn_weighting({0: column}, source).columns.values()
        features = read_column(column, frame["review"][40:] + " unseen").to_dense()
        return features[:, features.any(axis=0)]

    assert_allclose(held_out_features(60), held_out_features(40))


def test_random_labels_get_a_strong_penalty_and_one_tokenising(monkeypatch):
    """Ratios that had seen the held-out labels would predict them, and ask for a weak one."""
    rng, calls = np.random.default_rng(0), []
    texts = [" ".join(f"w{i}" for i in rng.integers(1500, size=30)) for _ in range(200)]
    learn_bag = learning.learn_bag
    monkeypatch.setattr(learning, "learn_bag", lambda *a: calls.append(1) or learn_bag(*a))
    frame = pl.DataFrame({"text": texts, "y": rng.integers(2, size=200)})
    model = linsep.fit(frame, target="y", text_options={"char_ngram_range": None})
    assert np.abs(model.predict_proba(frame) - 0.5).max() < 0.25
    assert len(calls) == 1


def test_weighting_leaves_the_other_columns_of_a_sparse_part_alone():
    column, design = learn_text_column(reviews(20)["review"], text_options())
    before = SideBySide([Dense(np.full((20, 1), 7.0)), *design.parts])
    label = np.arange(20) % 2
    results = []
    for stored in (before, Sparse(before.to_sparse())):
        block = Block(stored, label)
        weighting = learn_weighting({1: column}, MemorySource(block, [0, 1]))
        results.append(weighting(block).design.to_dense())
    assert_allclose(*results)
    assert_array_equal(results[1][:, 0], 7)


def test_whole_weights_count_as_repeated_documents():
    frame = reviews(40).with_columns(n=np.arange(40) % 3)
    repeated = frame[np.repeat(np.arange(40), frame["n"])].drop("n")
    settings = {"target": "label", "C": 3.0, "text": ["review"], "text_options": {"min_df": 2}}
    weighted = linsep.fit(frame, weights="n", weight_type="counts", **settings)
    plain = linsep.fit(repeated, **settings)
    assert_allclose(weighted.predict_proba(frame), plain.predict_proba(frame), atol=1e-4)


@pytest.mark.parametrize("little_text", [10**6, 1500])
def test_surveys_of_batches_add_up_to_the_vocabulary_of_all_rows(monkeypatch, little_text):
    monkeypatch.setattr("linsep.features.text.options._LITTLE_TEXT", little_text)
    series, options = reviews(90)["review"], text_options()
    batches = [series[:30], series[:0], series[30:60], series[60:]]
    survey = reduce(add, (pickle.loads(pickle.dumps(summarise_text(b, options))) for b in batches))
    column, design = learn_text_column(series, options)
    assert len(column.views) == (2 if little_text > 1500 else 1)
    assert list(survey.column().names) == list(column.names)
    assert_array_equal(read_column(survey.column(), series).to_dense(), design.to_dense())


def test_a_vocabulary_beyond_its_budget_gives_way_to_hashing():
    series, options = reviews(90)["review"], text_options({"char_ngram_range": None})
    small = summarise_text(series[:2], options, budget=10_000)
    total = small + replace(summarise_text(series[2:], options), budget=10_000)
    assert (small.outgrew_budget, total.outgrew_budget) == (False, True)
    assert total.column().describe() == "4,096 hashed word n-grams"


def test_missing_and_empty_documents_get_the_prior_of_naive_bayes():
    data = {"text": ["good film", "good fun", "bad film", None], "y": [1, 1, 0, 1]}
    model = linsep.fit(data, target="y", model="naive-bayes")
    with pytest.warns(linsep.LinsepWarning, match="counts as empty"):
        assert_allclose(model.predict_proba({"text": ["", "zz", None]}), [[0.25, 0.75]] * 3)


def test_lists_of_tokens_are_taken_as_they_are():
    data = {
        "tokens": [["New York", "OK"], ["bad"], ["OK"], [], ["bad", "New York"]],
        "y": [1, 0, 1, 0, 0],
    }
    model = linsep.fit(data, target="y", C=1.0, text_options={"ngram_range": (1, 1)})
    assert list(model.recipe.names) == ["tokens[New York]", "tokens[OK]", "tokens[bad]"]
    assert model.predict({"tokens": [["OK"], ["bad"]]}).tolist() == [1, 0]


def test_text_without_any_ngram_is_refused_by_name():
    with pytest.raises(linsep.InputError, match="'note' gives no n-gram"):
        linsep.fit({"note": ["", None], "y": [0, 1]}, target="y", text=["note"])


def test_undecodable_bytes_are_refused_by_row():
    with pytest.raises(linsep.InputError, match=r"[Rr]ow \d: byte 3 of the text is not UTF-8"):
        linsep.fit({"text": [b"fine", b"caf\xe9"], "y": [0, 1]}, target="y", text=["text"], C=1.0)


@needs_reference
@pytest.mark.parametrize(("name", "least"), [("sms_spam", 0.985), ("chabsa_ja", 0.92)])
def test_defaults_are_accurate_on_real_text(name, least):
    frame = pl.read_csv(FOLDER / "data" / f"{name}.csv")
    training, test = (
        frame.filter(split=part).select("text", "label") for part in ("train", "test")
    )
    model = linsep.fit(training, target="label")
    assert np.mean(model.predict(test) == test["label"].to_numpy()) > least
