"""Nothing that a model writes spells out a word of a single training row, or an identifier."""

import base64
import re
import zipfile

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import linsep
from linsep.features.text import privacy
from linsep.features.text.learning import learn_text_column, summarise_text
from linsep.features.text.options import text_options
from linsep.report.masking import MASK, masked

pytestmark = pytest.mark.filterwarnings("ignore::linsep.LinsepWarning")


def notes(n_rows=40):
    """Each note has a secret of three letters, which a character n-gram would hold whole."""
    rng = np.random.default_rng(0)
    secrets = [f"ж{chr(0x430 + i % 20)}{chr(0x430 + i // 20)}" for i in range(n_rows)]
    y = np.arange(n_rows) % 2
    texts = [
        f"{secret} [[was]] {['late', 'fine'][label]} on day {rng.integers(3)}"
        for secret, label in zip(secrets, y, strict=True)
    ]
    keys = [f"ю-{i:05}" for i in range(n_rows)]
    return pl.DataFrame({"id": keys, "note": texts, "n": 50, "y": y}), secrets


def written(model, folder, data=None):
    model.save(folder / "m")
    with zipfile.ZipFile(folder / "m") as archive:
        parts = [archive.read(name) for name in archive.namelist()]
    parts += [str(model.summary()).encode(), " ".join(model.recipe.names).encode()]
    parts.append(model.export("json").encode().decode("unicode_escape").encode())
    if data is not None:
        model.report(folder / "r.html", data)
        parts.append(page := (folder / "r.html").read_bytes())
        parts += map(base64.b64decode, re.findall(rb'base64,([^"]*)', page))
    return b" ".join(parts).decode(errors="ignore")


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"model": "naive-bayes"},
        {"weights": "n", "text_options": {"min_df": 2}},
        {"text_options": {"min_df": 1, "tokenizer": "whitespace"}},
        {"text_options": {"templates": ["word[-1]", "word[1]"]}},
    ],
    ids=str,
)
def test_a_word_of_one_row_is_not_spelt_even_if_the_row_is_copied(options, tmp_path):
    frame, secrets = notes()
    options = options if "model" in options else options | {"C": 1.0}
    model = linsep.fit(pl.concat([frame] * 3), "y", features=["note"], text=["note"], **options)
    text = written(model, tmp_path)
    assert "late" in text
    assert not [secret for secret in secrets if secret in text]


@pytest.mark.parametrize("text_options", [{}, {"n_features": 256}], ids=str)
def test_a_report_quotes_no_rare_word_and_no_identifier(text_options, tmp_path):
    frame, secrets = notes()
    model = linsep.fit(frame, "y", text=["note"], C=1.0, text_options=text_options)
    text = written(model, tmp_path, frame[:20])
    assert ">late</mark>" in text
    assert not [secret for secret in [*secrets, *frame["id"]] if secret in text]


def test_a_rare_name_of_common_pieces_is_masked():
    common = {"山", "田", "川", "山田", "ann", "@", "home", "late"}
    pieces = ["山", "田", " ", "山", "川", " ", "Ann", "@", "home", " ", "late", "!"]
    assert "".join(masked(pieces, common)).replace(MASK, "_") == "山田 __ __@__ late!"


def test_rare_words_still_count_and_are_named_by_the_row_at_hand(monkeypatch):
    frame, secrets = notes()
    options = {"features": ["note"], "text": ["note"], "C": 10.0, "tol": 1e-12}
    model = linsep.fit(frame, "y", **options)
    assert f"note[{secrets[0]}]" in model.explain(frame[:1])["term"]
    assert not model.explain(frame)["term"].str.contains("(rare", literal=True).any()
    assert not model.strongest(1000)["term"].str.contains("(rare", literal=True).any()
    monkeypatch.setattr("linsep.features.text.bags.may_be_spelt", lambda records, _: records > 0)
    spelt = linsep.fit(frame, "y", **options)
    assert f"note[{secrets[0]}]" in spelt.recipe.names
    assert_allclose(model.predict_proba(frame), spelt.predict_proba(frame), atol=1e-6)


def test_batches_name_what_all_the_rows_would():
    stock = ["thanks"] * privacy._STOCK_PHRASE_ROWS
    series = pl.Series("t", ["ann late", *stock, "bob late", "ann late"])
    options = text_options({"ngram_range": (1, 1), "char_ngram_range": None})
    batches = (summarise_text(series[:9], options) + summarise_text(series[9:], options)).column()
    for column in batches, learn_text_column(series, options)[0]:
        assert list(column.names) == ["t[(rare 0)]", "t[(rare 1)]", "t[late]", "t[thanks]"]
