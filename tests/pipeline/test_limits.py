"""Input past a stated limit is refused before any large work, by a message that names the limit."""

from functools import cache
from itertools import repeat

import numpy as np
import polars as pl
import pytest

import linsep
from linsep import InputError

WIDE = pl.DataFrame(np.random.default_rng(0).random((40, 70))).with_columns(
    y=pl.Series([0, 1] * 20)
)


@pytest.mark.parametrize(
    ("terms", "limit"),
    [
        ("(.)^60", "5,000 terms"),
        ("+".join([".:."] * 20_000), "500,000 terms"),
        (":".join(f"poly(column_{j}, 10)" for j in range(5)), "10,000"),
        ("poly(column_0, 11)", "1 to 10"),
        ("(" * 40 + "column_0" + ")" * 40, "30 operations"),
        (" " * 100_000, "100,000 characters"),
    ],
    ids=range(6),
)
def test_formulas(terms, limit):
    with pytest.raises(InputError, match=limit):
        linsep.fit(WIDE, formula=f"y ~ {terms}")


def test_columns(tmp_path):
    (tmp_path / "wide.csv").write_text("y" + ",x" * 100_000 + "\n0" + ",1" * 100_000 + "\n")
    with pytest.raises(InputError, match="over 100,000 columns"):
        linsep.fit(tmp_path / "wide.csv", "y")


def test_classes():
    with pytest.raises(InputError, match="over 10,000"):
        linsep.fit({"y": np.arange(40_000) % 10_001, "x": np.arange(40_000) % 7}, "y")


def test_coefficients():
    rows = np.arange(30_000)
    with pytest.raises(InputError, match="268,435,456"):
        linsep.fit({"y": rows % 10_000, "g": rows}, "y", categorical="g")
    with pytest.raises(InputError, match="268,435,456"):
        linsep.fit({"y": [0, 1], "t": [1, 2]}, "y", text="t", text_options={"n_features": 2**30})


def test_svmlight_indices(tmp_path):
    (tmp_path / "rows.svm").write_text(f"0 1:1\n1 {2**26 + 1}:1\n")
    with pytest.raises(InputError, match=r"line 2.* 67,108,864"):
        linsep.fit(tmp_path / "rows.svm")


@cache
def visits(n_rows=5000):
    """`id` differs in every row, and `pair` in every other."""
    rng, rows = np.random.default_rng(0), np.arange(n_rows)
    columns = {"x": rng.normal(size=n_rows), "y": rng.integers(2, size=n_rows)}
    return pl.DataFrame({"id": rows, "pair": rows // 2, "ward": rows % 101, **columns})


def each_of(template, count):
    return " + ".join(template.format(j) for j in range(count))


@pytest.mark.parametrize(
    ("formula", "options", "limit"),
    [
        ("pair ~ x", {"model": "ordinal"}, "200 classes"),
        ("y ~ x", {"model": "ordinal", "order": list(range(201))}, "200 classes"),
        ("ward ~ x", {"model": "additive"}, "100 classes"),
        ("y ~ x", {"model": "additive", "interactions": 201}, "0 to 200"),
        ("y ~ factor(pair) + strata(ward)", {}, "2,000 coefficients"),
        ("y ~ x + strata(id)", {}, "None of the 5,000 matched sets"),
        ("y ~ factor(pair) + (1 | ward)", {}, "1,000 fixed effects"),
        ("y ~ x + (1 | id)", {}, "has one row"),
        ("y ~ " + each_of("(1 | g{})", 21), {}, "20 random intercepts"),
        ("y ~ (1 | a:b:c:d:e:f:g:h:i:j:k)", {}, "10 columns"),
        ("y ~ " + each_of("s(x + {})", 101), {}, "100 terms in s"),
        ("y ~ s(x, k=101)", {}, "3 to 100"),
        (f"y ~ ns(x, knots=c{tuple(range(30))})", {}, "1 to 30"),
        (f"y ~ cut(x, c{tuple(range(101))})", {}, "100 finite breaks"),
        ("y ~ x", {"cluster": "id", "strata": "id"}, "only one cluster"),
    ],
    ids=range(15),
)
def test_models(formula, options, limit):
    with pytest.raises(InputError, match=limit):
        linsep.fit(visits(), formula=formula, **options)


def test_columns_of_an_additive_model():
    wide = pl.DataFrame(np.random.default_rng(0).random((4, 2001)))
    with pytest.raises(InputError, match="2,000 columns"):
        linsep.fit(wide.with_columns(y=pl.Series([0, 1] * 2)), "y", model="additive")


@pytest.mark.parametrize("model", ["logistic", "svm"])
def test_labels_and_classes_of_any_model(model):
    rows = visits(20_002)
    target = pl.concat_list("pair") if model == "logistic" else pl.col("pair")
    with pytest.raises(InputError, match="over 10,000"):
        linsep.fit(rows.select("x", y=target), "y", model=model)


@pytest.mark.parametrize(
    ("use", "limit"),
    [
        (lambda model, rows: model.validate(rows, bootstrap=10**9), "10,000"),
        (lambda model, rows: model.validate(rows, bootstrap=10**400), "10,000"),
        (lambda model, rows: model.evaluate(rows).intervals(bootstrap=10**9), "10,000"),
        (lambda model, rows: model.evaluate(rows).calibration(bins=10**9), "100,000"),
        (lambda model, rows: model.evaluate(rows, cv=rows.height), "1,000 folds"),
        (lambda model, rows: model.evaluate(rows, by="id"), "1,000 segments"),
        (lambda model, rows: model.effects(rows, by="id"), "1,000 subgroups"),
        (lambda model, rows: linsep.pool(repeat(model)), "1,000 models"),
    ],
    ids=range(8),
)
def test_results(use, limit):
    with pytest.raises(InputError, match=limit):
        use(linsep.fit(visits(), formula="y ~ x"), visits())


def test_no_more_classes_are_listed_than_there_are():
    model = linsep.fit(visits(), formula="y ~ x")
    assert model.predict_top({"x": [0.5]}, k=10**9).height == 2
    assert len(linsep.Scorer(model).predict_top({"x": 0.5}, k=10**9)) == 2
