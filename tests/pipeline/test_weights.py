"""Counts, sampling weights and proportions."""

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

import linsep
from linsep import InputError

pytestmark = pytest.mark.filterwarnings("ignore::linsep.LinsepWarning")


@pytest.fixture
def survey(rng):
    x, y = rng.integers(0, 2, (2, 600))
    return pl.DataFrame({"x": x, "z": rng.random(600), "y": y, "w": rng.integers(50, 900, 600)})


@pytest.fixture
def tabulated(rng):
    cells = [(a, b, y) for a in "pqr" for b in "uv" for y in (0, 1)]
    table = pl.DataFrame(cells, schema=["a", "b", "y"], orient="row")
    return table.with_columns(n=rng.integers(20, 200, 12), rownames=np.arange(1, 13))


def errors(data, **options):
    return linsep.fit(data, **options).coefficients()["std_error"]


@pytest.mark.parametrize("formula", ["y ~ x", "y ~ x + z"])
def test_whole_survey_weights_get_the_sandwich(survey, formula):
    model = linsep.fit(survey, formula=formula, weights="w")
    X = sm.add_constant(survey.select(model.recipe.inputs).to_numpy().astype(float))
    p, w = model.predict_proba(survey)[:, 1], survey["w"].to_numpy()
    bread, scores = (
        np.linalg.inv(X.T * (w * p * (1 - p)) @ X),
        X.T * (w * (survey["y"].to_numpy() - p)),
    )
    expected = np.diag(bread @ scores @ scores.T @ bread) ** 0.5
    assert_allclose(model.coefficients()["std_error"], expected, rtol=1e-6)
    assert model.training.weight_type == "sampling"
    assert "weight_type='counts'" in model.notices[0].message
    with pytest.raises(InputError, match="sampling weights"):
        model.tests(survey, test="lr")


@pytest.mark.parametrize(
    "options",
    [{}, {"C": 0.01}, {"penalty": "l1"}, {"penalty": "firth"}, {"model": "naive-bayes"}],
    ids=str,
)
def test_the_unit_of_sampling_weights_changes_nothing(survey, options):
    data = survey.with_columns(note=pl.format("a note on item {} of {}", "x", pl.col("w") % 30))
    options |= {"text": "note"} if "model" in options else {"ignore": "note"}
    whole, tiny = (
        linsep.fit(rows, "y", weights="w", **options)
        for rows in (data, data.with_columns(pl.col("w") * 1e-6))
    )
    assert_allclose(whole.predict_proba(data), tiny.predict_proba(data), atol=1e-6)
    assert whole.evaluate(data).rows == "training"
    assert_allclose(whole.evaluate(data, cv=3).log_loss, tiny.evaluate(data, cv=3).log_loss, 1e-5)


@pytest.mark.parametrize("formula", ["y ~ a + b", "y ~ b", "y ~ 1"])
def test_a_frequency_table_is_counted_whichever_columns_are_used(tabulated, formula, tmp_path):
    tabulated.write_csv(tmp_path / "table.csv")
    written_out = tabulated[np.repeat(np.arange(12), tabulated["n"])]
    for data in tabulated, tmp_path / "table.csv":
        counted = errors(data, formula=formula, weights="n")
        assert_allclose(counted, errors(written_out, formula=formula), rtol=1e-6)


def test_a_stated_type_holds_and_is_kept_in_refits(tabulated, survey):
    options = {"formula": "y ~ a", "weights": "n"}
    scaled = tabulated.with_columns(pl.col("n") * 1.01)
    assert_allclose(errors(tabulated, weight_type="sampling", **options), errors(scaled, **options))
    with pytest.raises(InputError, match="whole numbers"):
        linsep.fit(scaled, weight_type="counts", **options)
    again = linsep.fit(tabulated, **options).refit(tabulated.select("a", "y", "n").to_pandas())
    assert again.training.weight_type == "counts"


def test_weights_of_one_are_no_weights(survey):
    ones = survey.with_columns(w=1)
    assert_allclose(errors(ones, formula="y ~ x", weights="w"), errors(ones, formula="y ~ x"))


def test_the_estimator_reads_weights_as_fit_does(survey, tabulated):
    for table, weights, names in (survey, "w", ["x", "z"]), (tabulated, "n", ["b"]):
        table = (
            table.filter(a="p").with_columns(b=(pl.col("b") == "v") * 1) if "a" in table else table
        )
        X, y, w = table.select(names).to_numpy(), table["y"], table[weights]
        got = linsep.LogisticRegression(C=np.inf).fit(X, y, w).coefficients(X, y, w)
        expected = errors(table, formula=f"y ~ {' + '.join(names)}", weights=weights)
        assert_allclose(got["std_error"], expected, rtol=1e-6)


def test_whole_weights_do_not_leak_across_the_estimators_folds(rng):
    X, y, weight = rng.standard_normal((200, 60)), np.arange(200) % 2, rng.integers(0, 900, 200)
    weight[0] = 0
    assert linsep.LogisticRegressionCV().fit(X, y, weight).scores_.mean(axis=0).max() > -0.72


@pytest.mark.parametrize("decimals", [2, 15])
def test_a_proportion_with_trials_is_grouped_counts(rng, decimals):
    dose, trials = np.linspace(-2, 2, 30), rng.integers(5, 40, 30)
    share = (rng.binomial(trials, 1 / (1 + np.exp(-dose))) / trials).round(decimals)
    data = {"dose": dose, "p": share, "n": trials}
    model = linsep.fit(data, formula="p ~ dose", weights="n")
    glm = sm.GLM(share, sm.add_constant(dose), sm.families.Binomial(), var_weights=trials).fit()
    assert_allclose(model.coefficients()["estimate"], glm.params, rtol=1e-6)
    assert_allclose(model.coefficients()["std_error"], glm.bse, rtol=1e-5)
    assert model.evaluate(data, cv=3).log_loss < 0.65
    assert_allclose(model.refit(data).rule.coef, model.rule.coef)


def test_three_ratings_with_survey_weights_stay_classes(survey):
    rated = survey.with_columns(y=(pl.col("x") + pl.col("y")) / 2)
    assert linsep.fit(rated, formula="y ~ z", weights="w").classes == [0, 0.5, 1]


@pytest.mark.parametrize("weight_type", ["auto", "counts"])
def test_weights_do_not_turn_an_identifier_into_features(survey, weight_type):
    named = survey.with_columns(
        name=pl.format("person {}", pl.int_range(600)).str.replace(" ", "_")
    )
    assert "name" not in linsep.fit(named, "y", weights="w", weight_type=weight_type).recipe.inputs


@pytest.mark.parametrize(
    ("share", "trials"), [([0.2, 0.6], [50, 50]), ([0.12, 0.33, 0.67, 0.85], [500, 301, 203, 117])]
)
def test_the_proportions_of_a_short_table_are_no_classes(share, trials):
    dose = np.arange(len(share))
    model = linsep.fit({"dose": dose, "p": share, "n": trials}, formula="p ~ dose", weights="n")
    assert model.classes == ["failure", "success"]
    residual = np.multiply(trials, share - model.predict_proba({"dose": dose})[:, 1])
    assert_allclose([residual.sum(), residual @ dose], 0, atol=1e-5)
