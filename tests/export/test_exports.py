"""Exported models give `predict_proba`'s answers in real engines, or are refused."""

import json
import sqlite3
from dataclasses import replace
from datetime import date, datetime, timedelta
from functools import cache

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose
from scipy.special import expit

import linsep
from linsep.cli import main
from linsep.model.rules import LinearRule

pytestmark = pytest.mark.filterwarnings("ignore::linsep.LinsepWarning")

AWKWARD = [
    "it's",
    'say "hi"',
    "'); DROP TABLE data; --",
    "back\\slash\\",
    "\\'; SELECT 1; --",
    "$1 $$ %s ? :name",
    "=1+1 <b>",
    "two\nlines /* ",
    "日本語",
]


def table(seed, n_rows, n_classes=2, gaps=0.08):
    rng = np.random.default_rng(seed)
    start = datetime(2024, 1, 1)
    frame = pl.DataFrame(
        {
            "age": rng.normal(50, 12, n_rows),
            "income": rng.lognormal(10, 1, n_rows),
            "visits": rng.integers(0, 20, n_rows),
            "town": rng.choice(["Ayr", "Bath", "Cork", "Derry"], n_rows),
            "plan": rng.choice(["basic", "gold"], n_rows),
            "member": rng.random(n_rows) < 0.4,
            "joined": [date(2020, 1, 1) + timedelta(int(d)) for d in rng.integers(0, 900, n_rows)],
            "seen": [start + timedelta(days) for days in rng.random(n_rows)],
        }
    )
    signal = (frame["age"].to_numpy() - 50) / 12 + (frame["town"] == "Bath").to_numpy()
    scores = np.outer(signal, np.arange(n_classes)) + rng.gumbel(size=(n_rows, n_classes))
    return frame.with_columns(
        *(pl.when(pl.Series(rng.random(n_rows) > gaps)).then(name) for name in frame.columns),
        y=pl.Series(np.array(["no", "yes", "zero", "zz"])[scores.argmax(axis=1)]),
    )


def new_rows():
    """Rows with nulls, NaN, unseen and blank levels, and extreme numbers."""
    frame = table(1, 60, gaps=0.2).drop("y")
    return frame.with_columns(
        frame["town"].scatter([0, 1, 2], ["Ely", "", "bath"]),
        frame["plan"].scatter([0, 3], "platinum"),
        frame["age"].scatter([4, 5, 6, 7, 8], [1e5, -1e5, 3e3, -3e3, float("nan")]),
    )


FITS = {
    "imputed": {"missing": "impute", "C": 1.0},
    "complete rows": {"missing": "drop", "penalty": "none"},
    "lasso": {"missing": "impute", "penalty": "l1", "C": 0.1},
    "interactions": {"formula": "y ~ age * town + town * plan + visits:member:plan", "C": 1.0},
    "bases": {
        "formula": "y ~ gaussian(age, 3):gaussian(visits, 2) + ns(income, 4) + poly(visits, 3)"
    },
    "functions": {
        "formula": "y ~ log(income) + log1p(visits) + sqrt(income) + log2(income + 9) + cos(age)"
        " + sin(visits) + abs(age) + I(-visits / 3) + log10(visits + 1) + min(visits, 5) - 1"
    },
    "splines": {"formula": "y ~ ns(age, 4) * plan + bs(log(income), 5) + bs(visits, 3, degree=1)"},
    "comparisons": {
        "formula": "y ~ I(age > 50 | town == 'Bath' & !member) * plan + I(joined < '2021-01-01')"
        " + cut(log(income), c(9.5, 10, 99), right=FALSE)"
        " + I((age <= 40) * age) + I(member * (plan != 'gold')) + I(log(income) >= 10)",
        "C": 1.0,
    },
    "comparisons of complete rows": {"formula": "y ~ I(visits %in% c(1, 2, 3) | age < 45) + town"},
    "a number as levels": {"formula": "y ~ factor(visits) + visits:age", "C": 1.0},
    "naive Bayes on comparisons": {
        "formula": "y ~ I(age > 50) + I(income * (plan == 'gold')) + cut(age, c(30, 40))",
        "model": "naive-bayes",
    },
    "lda": {"model": "lda", "missing": "impute"},
    "qda": {"model": "qda", "features": ["age", "visits", "town", "seen"]},
    "least squares": {"model": "least-squares"},
    "naive Bayes": {"model": "naive-bayes"},
    "naive Bayes that fills": {"model": "naive-bayes", "missing": "impute"},
    "naive Bayes on levels": {"model": "naive-bayes", "features": ["town", "member"]},
}


@cache
def fitted(name, n_classes):
    return linsep.fit(table(0, 500, n_classes), target="y", **FITS[name])


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("name", FITS)
def test_the_whole_recipe_is_exported(assert_same_answers, name, n_classes):
    assert_same_answers(fitted(name, n_classes), new_rows())


@pytest.mark.parametrize("link", ["probit", "cloglog"])
def test_other_links(assert_same_answers, link):
    formula = "y ~ town + age + I(visits > 9) + offset(log(income) / 9)"
    model = linsep.fit(table(0, 300), formula=formula, model=link)
    through_both_tails = new_rows().with_columns(age=np.linspace(-400, 200, 60))
    assert_same_answers(model, pl.concat([new_rows(), through_both_tails]))
    assert_same_answers(model.with_costs(4, 1), new_rows())


@pytest.mark.parametrize("n_classes", [2, 4])
def test_ordered_classes(assert_same_answers, n_classes):
    formula, order = "y ~ town + age + offset(log(income) / 9)", ["no", "yes", "zero", "zz"]
    model = linsep.fit(table(0, 300, n_classes), formula=formula, model="ordinal", order=order)
    through_both_tails = new_rows().with_columns(age=np.linspace(-4e4, 2e4, 60))
    assert_same_answers(model, pl.concat([new_rows(), through_both_tails]))


def test_matched_sets(database):
    frame = table(0, 300).with_columns(ward=np.arange(300) % 20, day=np.arange(300) % 3)
    model = linsep.fit(frame, formula="y ~ town + age + strata(ward, day)").with_costs(1, 2)
    wards = pl.Series(["a", "it's", "A", "b", "c"] * 12)
    rows = new_rows().with_columns(ward=wards, day=np.arange(60) % 4, place=np.arange(60))
    # A row without a set has no answer, and one that may belong to a set leaves it none.
    doubtful = rows[:2].with_columns(ward=pl.Series([None, "c "]), day=0, place=np.array([60, 61]))
    both = pl.concat([rows, doubtful], how="vertical_relaxed")
    answers = sorted(database(model, both, keep="place")[1])
    is_sure = ((rows["ward"] != "c") | (rows["day"] != 0)).to_numpy()
    expected = np.where(is_sure[:, None], model.predict_proba(rows), np.nan)
    proba = np.array([row[2:] for row in answers], float)
    np.testing.assert_allclose(proba, np.r_[expected, np.full((2, 2), np.nan)], atol=1e-9)
    assert [row[1] for row in answers[:60]] == [*np.where(is_sure, model.predict(rows), None)]


def test_threshold_and_offset(assert_same_answers):
    model = linsep.fit(table(0, 300), formula="y ~ town + age + offset(log(income) / 9)")
    cautious = model.with_costs(4, 1)
    assert (cautious.predict(new_rows()) != model.predict(new_rows())).any()
    assert_same_answers(cautious, new_rows())


@pytest.mark.parametrize("labels", [[False, True], [-1, 7], [0.5, 2.0, 3.0]])
def test_labels_keep_their_type(assert_same_answers, labels):
    frame = table(0, 200, len(labels))
    frame = frame.with_columns(y=pl.Series(labels).gather(frame["y"].rank("dense") - 1))
    assert_same_answers(linsep.fit(frame, target="y", features=["age"]), new_rows())


@pytest.mark.parametrize("dtype", [pl.Int64, pl.Float64, pl.Float32, pl.String])
def test_numbers_as_levels_match_in_any_type(assert_same_answers, dtype):
    codes = pl.DataFrame({"code": [1.0, 2.0, 10.0, 0.5, None] * 8, "y": [0, 1, 1] * 13 + [0]})
    model = linsep.fit(codes, target="y", categorical=["code"], missing="impute", C=1.0)
    values = {
        pl.Int64: [1, 2, 10, 3, None],
        pl.String: ["1", "10", "0.5", "2.0", "3", None],
    }.get(dtype, [1.0, 10.0, 0.5, 3.0, float("nan"), None])
    assert_same_answers(model, pl.DataFrame({"code": pl.Series(values, dtype=dtype)}))


def test_times_with_a_zone(assert_same_answers):
    rows = new_rows().with_columns(pl.col("seen").dt.replace_time_zone("America/New_York"))
    assert_same_answers(fitted("imputed", 2), rows)


def test_users_text_stays_text(assert_same_answers):
    rng = np.random.default_rng(0)
    frame = pl.DataFrame({name: rng.choice(AWKWARD, 200) for name in [*AWKWARD, "top", "t#n0"]})
    frame = frame.with_columns(y=pl.Series(rng.choice(AWKWARD, 200)))
    assert_same_answers(linsep.fit(frame, target="y", C=1.0), frame.drop("y").head(20))


def test_kept_columns_and_names(database):
    rows = new_rows().with_columns(pl.int_range(pl.len()).alias('row "id"'))
    names, found = database(fitted("imputed", 2), rows, "my table", keep=['row "id"', "town"])
    assert names == ['row "id"', "town", "prediction", "p_no", "p_yes"]
    assert [row[:2] for row in found] == rows.select('row "id"', "town").rows()


def test_many_columns_and_levels(assert_same_answers):
    rng = np.random.default_rng(0)
    frame = pl.DataFrame(rng.standard_normal((40, 1010)))
    shops = pl.DataFrame({"shop": [f"s{i}" for i in range(2100)] * 2, "y": rng.random(4200) < 0.5})
    wide = linsep.fit(frame.with_columns(y=pl.Series([0, 1] * 20)), target="y", C=1.0)
    assert_same_answers(wide, frame.head(3))
    assert_same_answers(linsep.fit(shops, target="y", categorical=["shop"], C=1.0), shops[-5:])


def test_a_tie_goes_to_the_first_class(assert_same_answers):
    for n_classes, n_scores in [(2, 1), (4, 4)]:
        model = fitted("imputed", n_classes)
        flat = LinearRule(0 * model.rule.coef, np.zeros(n_scores))
        assert_same_answers(replace(model, rule=flat), new_rows())


def test_an_infinite_number_gives_null_not_a_guess(database):
    rows = new_rows().head(1).with_columns(age=float("inf"))
    assert database(fitted("imputed", 4), rows)[1] == [(None,) * 5]


def test_sqlite_reads_imported_text_as_linsep_does(sqlite_answers):
    model = linsep.fit(table(0, 200), target="y", features=["age"])
    query, rows = model.export("sql", dialect="sqlite"), pl.DataFrame({"age": ["61.5", "", "NA"]})
    found = [row[1:] for row in sqlite_answers(query, rows, "data")[1]]
    assert_allclose(found, model.predict_proba(pl.DataFrame({"age": [61.5, None, None]})))
    with pytest.raises(sqlite3.OperationalError, match="no such column"):
        sqlite_answers(query, rows.rename({"age": "other"}), "data")


def test_vectors_go_to_onnx_but_not_to_sql(onnx_answers):
    vectors = np.random.default_rng(0).standard_normal((80, 5))
    labels = (vectors[:, 0] > vectors[:, 1]).astype(int)
    vectors[::9, 2] = np.nan
    frame = pl.DataFrame({"embedding": vectors, "y": labels})
    model = linsep.fit(frame, target="y", missing="impute", C=1.0)
    assert_allclose(onnx_answers(model, frame)[1], model.predict_proba(frame), atol=1e-12)
    with pytest.raises(linsep.InputError, match="vector column 'embedding'"):
        model.export("sql")


def test_text_goes_to_json_only():
    frame = pl.DataFrame({"review": ["a good film", "a bad film"] * 5, "y": [1, 0] * 5})
    model = linsep.fit(frame, target="y", text=["review"], C=1.0)
    for format in ("sql", "onnx"):
        with pytest.raises(linsep.InputError, match="text column 'review'"):
            model.export(format)
    document = json.loads(model.export("json"))
    weights = dict(zip(document["features"], document["model"]["rule"]["coef"][0], strict=True))
    assert weights["review[good]"] > 0 > weights["review[bad]"]


def test_json_is_enough_to_predict():
    model = linsep.fit(table(0, 200), target="y", features=["age", "plan"], missing="drop")
    document = json.loads(model.export("json"))
    rule = document["model"]["rule"]
    weights = dict(zip(document["features"], rule["coef"][0], strict=True))
    by_hand = expit(rule["intercept"][0] + 40 * weights["age"] + weights["plan=gold"])
    assert document["classes"] == ["no", "yes"]
    assert_allclose(
        model.predict_proba(pl.DataFrame({"age": [40], "plan": ["gold"]}))[0, 1], by_hand
    )


@pytest.mark.parametrize("name", ["complete rows", "qda", "naive Bayes"])
def test_json_is_strict(name):
    json.loads(fitted(name, 4).export("json"), parse_constant=pytest.fail)


@pytest.mark.parametrize(
    ("columns", "options", "cause"),
    [
        ({"a": ["x", "y"], "A": ["x", "z"]}, {}, "'a' and 'A'"),
        ({"a" * 70: ["x", "y"], "a" * 71: ["x", "z"]}, {"dialect": "postgresql"}, "apart"),
        ({"a": ["x\0", "y"]}, {}, "NUL"),
        ({"a": ["x", "y"]}, {"keep": ["prediction"]}, "'prediction'"),
        ({"a": ["x", "y"]}, {"dialect": "oracle"}, "duckdb, postgresql, sqlite"),
        ({"a": ["x", "y"]}, {"opset": 9}, "opset is not an option"),
    ],
)
def test_sql_refuses_by_name(columns, options, cause, tmp_path):
    model = linsep.fit(pl.concat([pl.DataFrame(columns | {"y": [0, 1]})] * 5), target="y", C=1.0)
    with pytest.raises(linsep.InputError, match=cause):
        model.export("sql", tmp_path / "model.sql", **options)
    assert not list(tmp_path.iterdir())


def test_the_command_takes_the_format_from_the_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = fitted("imputed", 2)
    model.save("m.linsep")
    assert CliRunner().invoke(main, "export m.linsep -o m.onnx").exit_code == 0
    assert (tmp_path / "m.onnx").read_bytes() == model.export("onnx")
    printed = CliRunner().invoke(main, "export m.linsep --dialect sqlite --keep id").stdout
    assert printed == model.export("sql", dialect="sqlite", keep=["id"])
