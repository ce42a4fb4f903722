"""Explanations are measured from the average training row."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from reviews import reviews

import linsep

pytestmark = pytest.mark.filterwarnings("ignore::linsep.LinsepWarning")

PLAIN = {"features": ["year", "shop", "gappy", "vector"]}
TEXT = {"features": ["year", "review"], "text": ["review"]}
FITS = {
    "bases": {"formula": "y ~ bs(year, 4) * shop + log(year):size + shop:size"},
    "conditions": {"formula": "y ~ I(year > 2001) * shop + ns(weight, 1)"},
    "ridge": PLAIN | {"C": 1.0},
    "text": TEXT | {"C": 1.0, "text_options": {"log_length": True}},
    "hashed": TEXT | {"C": 1.0, "text_options": {"n_features": 64}},
    "counts": TEXT | {"model": "naive-bayes", "penalty": "none"},
    **{name: PLAIN | {"model": name} for name in ("lda", "perceptron", "naive-bayes")},
}


def table(n_classes=2, n_rows=240):
    rng = np.random.default_rng(0)
    y = np.arange(n_rows) % n_classes
    return reviews(n_rows).select(
        "review",
        year=2000 + y + 3 * rng.normal(size=n_rows),
        shop=rng.choice(["a", "b", "c"], n_rows),
        size=rng.choice(["large", "small"], n_rows),
        gappy=pl.Series(y + rng.normal(5, size=n_rows)).scatter(np.arange(0, n_rows, 5), None),
        vector=pl.Series(rng.normal(3 + y[:, None], size=(n_rows, 2))),
        weight=rng.uniform(0.5, 3, n_rows) + y,
        y=y,
    )


def assert_centred(model, frame, weight):
    """Each term's shares average 0, and they add up to the same scores as those from 0."""
    shares = model.explain(frame)
    term = pl.col("term").str.replace_all(r"=[a-z]+", "").str.replace(r"^review.*", "review")
    weighted = shares.with_columns(term, pl.col("contribution") * weight[shares["row"]])
    means = weighted.group_by("class", "term").agg(pl.col("contribution").sum() / weight.sum())
    means = means.filter(~pl.col("term").str.starts_with("(Intercept"))
    assert len(means) >= 2
    assert_allclose(means["contribution"], 0, atol=1e-7)
    centred, from_zero = (
        each.group_by("row", "class").agg(pl.col("contribution").sum()).sort("row", "class")
        for each in (shares, model.explain(frame, centre=False))
    )
    assert_allclose(centred["contribution"], from_zero["contribution"], atol=1e-7)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("name", FITS)
def test_each_terms_shares_average_zero(name, n_classes, tmp_path):
    frame = table(n_classes)
    linsep.fit(frame, "y", weights="weight", **FITS[name]).save(tmp_path / "m")
    assert_centred(linsep.load(tmp_path / "m"), frame, frame["weight"].to_numpy())


@pytest.mark.parametrize("formula", ["y ~ year + shop", "y ~ year * shop + offset(weight)"])
def test_streamed_rows_give_the_same_average(formula, tmp_path):
    frame = pl.concat([table().select("y", "year", "shop", "weight")] * 100)
    frame.write_parquet(path := tmp_path / "rows.parquet")
    model = linsep.fit(path, formula=formula, memory="1MB")
    assert_centred(model, frame[:240], np.ones(240))


@pytest.mark.parametrize("model", ["logistic", "naive-bayes"])
def test_a_file_without_an_average_row_is_centred_by_its_recipe(model):
    frame, features = table(), ["year", "shop", "vector"] + ["gappy"] * (model == "logistic")
    fitted = linsep.fit(frame, "y", features=features, model=model, missing="impute")
    older = replace(fitted, training=replace(fitted.training, average_row=None))
    assert_centred(older, frame, np.ones(len(frame)))


@pytest.mark.parametrize("width", [6, 1500])
def test_sparse_vectors_list_only_what_is_present(width, tmp_path):
    rng = np.random.default_rng(0)
    rows = (np.sort(rng.choice(width, 3, replace=False)) + 1 for _ in range(900))
    lines = [f"{i % 2} " + " ".join(f"{j}:{i % 5 + 1}" for j in row) for i, row in enumerate(rows)]
    (path := tmp_path / "rows.svm").write_text("\n".join(lines))
    model = linsep.fit(path, C=1.0)
    shares = model.explain(path)
    assert len(shares) == 900 * (3 + 2)
    assert shares.filter(~pl.col("term").str.starts_with("("))["contribution"].sum() == (
        pytest.approx(0, abs=1e-9)
    )
    totals = shares.group_by("row", maintain_order=True).agg(pl.col("contribution").sum())
    assert_allclose(1 / (1 + np.exp(-totals["contribution"])), model.predict_proba(path)[:, 1])


def test_a_term_is_one_line_named_by_the_rows_level_whichever_is_the_reference():
    frame, new = table(), {"year": [2003.0, 2003.0], "shop": ["a", "z"], "weight": [2.0, 2.0]}
    first, second = (
        linsep.fit(frame, formula="y ~ bs(year, 4) + shop + shop:weight", reference={"shop": level})
        .explain(new)
        .sort("row", "term")
        for level in "ab"
    )
    assert first.filter(row=0)[1:].select("term", "value").rows() == [
        ("bs(year, 4)", 2003),
        ("shop=a", 1),
        ("shop=a:weight", 2),
    ]
    assert "shop=(unseen):weight" in first["term"]
    assert_allclose(first["contribution"][:4], second["contribution"][:4], atol=1e-5)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("terms", ["year * shop", "shop / year", "year * weight", "shop * size"])
def test_an_interactions_shares_depend_on_no_origin_and_no_reference(terms, n_classes):
    frame = table(n_classes)
    moved, formula = frame.with_columns(pl.col("year") - 1990), f"y ~ {terms}"
    reference = {"shop": "c"} if "shop" in terms else None
    first = linsep.fit(frame, formula=formula).explain(frame)
    second = linsep.fit(moved, formula=formula, reference=reference).explain(moved)
    first, second = (each.sort("row", "class", "term") for each in (first, second))
    assert first["term"].equals(second["term"])
    assert_allclose(first["contribution"], second["contribution"], atol=1e-5)


def test_a_number_that_is_filled_with_its_mean_has_no_share():
    model = linsep.fit(frame := table(), formula="y ~ year + gappy")
    assert set(model.explain(frame[:1])["term"][1:]) == {"year", "gappy=(missing)"}


@pytest.mark.parametrize("options", [{}, {"C": 1.0}, {"model": "lda"}], ids=str)
def test_the_strongest_features_are_ranked_whatever_their_units(options):
    rng = np.random.default_rng(0)
    a, b, c = rng.normal(size=(3, 1500))
    y = 3 * a + 2 * (b > 0) + c / 3 > rng.logistic(size=1500)
    frame = pl.DataFrame({"a": 1e4 * a, "b": b > 0, "c": c / 1e4, "y": y})
    assert linsep.fit(frame, "y", **options).strongest()["term"].to_list() == ["a", "b=true", "c"]
