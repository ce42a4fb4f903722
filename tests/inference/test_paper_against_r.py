"""Contrasts, effects, odds ratios, tests and predictions, against paper_answers.R."""

import json
from functools import cache
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import linsep

HERE = Path(__file__).parent
ANSWERS = json.loads((HERE / "paper_answers.json").read_text())
DATA = pl.read_csv(HERE.parents[1] / "examples" / "surgery.csv").drop_nulls()
LARGE = "age + ns(bmi, knots=c(24, 29)) + smoking * admission + diabetes"
SMALL = "age + bmi + smoking + admission"
KINDS = {
    "logistic": {},
    "probit": {"model": "probit"},
    "survey": {"weights": "weight", "cluster": "hospital", "strata": "region"},
    "softmax": {},
}
each_kind = pytest.mark.parametrize("kind", KINDS)


@cache
def fit(kind, terms=LARGE):
    outcome = "discharge" if kind == "softmax" else "infection"
    return linsep.fit(DATA, formula=f"{outcome} ~ {terms}", **KINDS[kind])


def check(table, want, names=("estimate", "ci_low", "ci_high")):
    expected = np.array([want["estimate"], want["low"], want["high"]]).T
    assert_allclose(table.select(names), expected[-table.height :], rtol=2e-5, atol=1e-6)


@each_kind
def test_coefficients(kind):
    for name in "estimate", "std_error":
        found, want = fit(kind).coefficients()[name], ANSWERS["tables"][kind][name]
        assert_allclose(np.sort(found), np.sort(want), rtol=2e-5, atol=1e-6)


@each_kind
def test_a_contrast_through_a_spline_and_an_interaction(kind):
    table = fit(kind).contrast(
        {"bmi": 35, "smoking": "never", "admission": "emergency"},
        {"bmi": 22, "smoking": "former", "admission": "elective"},
    )
    check(table, ANSWERS["tables"][kind]["contrast"])
    assert table["odds_ratio"].has_nulls() == (kind == "probit")


@pytest.mark.parametrize("kind", ["logistic", "survey", "softmax"])
def test_crude_and_adjusted_odds_ratios(kind):
    table = fit(kind).odds_ratios(DATA, per={"age": 10}, at={"bmi": [25, 35]}).frame
    for term, want in ANSWERS["tables"][kind]["ratios"].items():
        for prefix, side in ("", "adjusted"), ("crude_", "crude"):
            names = [f"{prefix}odds_ratio{end}" for end in ("", "_low", "_high")]
            assert table.filter(term=term).height == len(want[side]["estimate"])
            check(table.filter(term=term), want[side], names)


@each_kind
@pytest.mark.parametrize("scale", ["difference", "risk_ratio", "odds_ratio"])
def test_effects_in_a_subgroup(kind, scale):
    table = fit(kind).effects(DATA, "smoking", by="admission", scale=scale)
    rows = table.filter(term="smoking=never", admission="emergency")
    check(rows, ANSWERS["tables"][kind]["effects"][scale])


@each_kind
def test_the_risk_ratio_of_a_number_is_for_one_unit_more(kind):
    check(fit(kind).effects(DATA, "age", scale="risk_ratio"), ANSWERS["tables"][kind]["one_year"])


@each_kind
@pytest.mark.parametrize("test", [None, "wald"])
def test_non_linearity_and_anova(kind, test):
    tables = {
        "non_linear": fit(kind).tests(DATA, test=test).tail(1),
        "anova": linsep.anova(fit(kind, SMALL), fit(kind), test=test),
    }
    assert tables["non_linear"]["term"].item().endswith("(non-linear)")
    for name, table in tables.items():
        want = ANSWERS["tables"][kind][name]
        assert table["df"].item() == want["df"]
        statistic = want["wald" if test or kind == "survey" else "lr"]
        assert_allclose(table["statistic"], statistic, rtol=2e-5)


def test_firths_contrast_and_test_come_from_the_penalised_likelihood():
    few, want = DATA.head(120), ANSWERS["firth"]
    small, large = (
        linsep.fit(few, formula=f"infection ~ age + diabetes{more}", penalty="firth")
        for more in ("", " + smoking")
    )
    table = large.contrast({"smoking": "never"}, {"smoking": "former"}, few)
    found = table.select("estimate", "ci_low", "ci_high", "z").row(0)
    assert_allclose(found, [want[name] for name in ("estimate", "low", "high", "z")], atol=2e-5)
    assert_allclose(linsep.anova(small, large, few)["statistic"], want["lr"], rtol=1e-6)


def test_pooling():
    bmi = DATA["bmi"].to_numpy()
    copies = (DATA.with_columns(bmi=np.r_[bmi[k : k + 200], bmi[200:]]) for k in (200, 400, 600))
    table = linsep.pool(linsep.fit(copy, formula=f"infection ~ {SMALL}") for copy in copies)
    for name, want in ANSWERS["pooled"].items():
        assert_allclose(table[name], want, rtol=1e-5)


def test_the_models_that_only_predict():
    X, want = DATA["age", "bmi", "weight"].to_numpy(), ANSWERS["predictions"]
    X, two, three = (X - X.mean(0)) / X.std(0, ddof=1), DATA["infection"], DATA["discharge"]
    for name, C, l1_ratio in ("ridge", 0.02, 0), ("lasso", 0.05, 1), ("elastic_net", 0.05, 0.5):
        model = linsep.LogisticRegression(C=C, l1_ratio=l1_ratio, tol=1e-12).fit(X, two)
        assert_allclose(model.predict_proba(X[:5])[:, 1], want[name], rtol=1e-5)
    for name, model in [
        ("lda", linsep.LinearDiscriminantAnalysis()),
        ("qda", linsep.QuadraticDiscriminantAnalysis()),
        ("naive_bayes", linsep.GaussianNB()),
    ]:
        assert_allclose(model.fit(X, three).predict_proba(X[:5]), want[name], rtol=1e-6)
    outputs = linsep.LeastSquaresClassifier().fit(X, three).outputs(X[:5])
    assert_allclose(outputs, want["least_squares"], rtol=1e-6)
    direction = linsep.FisherDiscriminant().fit(X, two).direction_
    assert_allclose(abs(direction @ want["fisher"]), np.linalg.norm(want["fisher"]), rtol=1e-9)
    labels = DATA["age"] + DATA["bmi"] * DATA["diabetes"] > 70
    machine = linsep.LinearSVC(C=0.1, loss="hinge", tol=1e-10).fit(X, labels)
    assert_allclose(abs(machine.coef_[0]), want["svm"], atol=1e-4)
