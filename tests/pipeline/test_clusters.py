"""Clusters, strata and time, stated once at the fit."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose
from polars.testing import assert_frame_equal
from scipy import stats

import linsep
from linsep import InputError
from linsep.cli import main

pytestmark = pytest.mark.filterwarnings("ignore::linsep.LinsepWarning")

SURVEY = Path(__file__).with_name("survey.csv")
ANSWERS = json.loads(SURVEY.with_name("survey_answers.json").read_text())
COLUMNS = {"weights": "w", "cluster": "unit", "strata": "stratum"}


def surveyed(data=SURVEY, **options):
    return linsep.fit(data, formula="y ~ x + g", **COLUMNS | options)


@pytest.mark.parametrize("design", ANSWERS)
@pytest.mark.parametrize("memory", [None, "20kB"])
def test_a_survey_has_the_errors_of_svyglm(design, memory):
    options = {name: COLUMNS[name] for name in design.split()}
    model, expected = (
        linsep.fit(SURVEY, formula="y ~ x + g", memory=memory, **options),
        ANSWERS[design],
    )
    table = model.coefficients()
    assert_allclose(table["estimate"], expected["estimate"], rtol=1e-6)
    assert_allclose(table["std_error"], expected["std_error"], rtol=1e-6)
    assert model.estimates.df == expected["df"]


def test_every_output_follows_the_design(tmp_path):
    surveyed().save(tmp_path / "model")
    model = linsep.load(tmp_path / "model")
    t = stats.t(19 - 4)
    for table in model.coefficients(), model.effects(SURVEY):
        estimate, error = table["estimate"].to_numpy(), table["std_error"].to_numpy()
        assert_allclose(table["p_value"], 2 * t.sf(abs(estimate / error)))
        assert_allclose(table["ci_high"], estimate + t.ppf(0.975) * error)
    slope, levels = model.tests().rows(named=True)
    assert slope["p_value"] == pytest.approx(model.coefficients()["p_value"][1])
    assert levels["p_value"] == pytest.approx(stats.f.sf(levels["statistic"] * 14 / 30, 2, 14))
    at_zero = model.predict_interval({"x": [0], "g": ["p"]})["p_1_high"][0]
    assert np.log(at_zero / (1 - at_zero)) == pytest.approx(model.coefficients()["ci_high"][0])
    assert_frame_equal(model.coefficients(SURVEY, cov="hc0"), model.coefficients())
    assert model.estimates.statistics.aic is None

    model.report(tmp_path / "report.html", SURVEY)
    for text in " ".join(model.summary().split()), (tmp_path / "report.html").read_text():
        assert "19 clusters by" in text
        assert "t with 15 degrees of freedom" in text


def test_clusters_rule_out_the_likelihood_unless_it_is_asked_for():
    model, plain = surveyed(weights=None), linsep.fit(SURVEY, formula="y ~ x + g")
    for options in {"interval": "profile"}, {"cov": "hc3"}:
        with pytest.raises(InputError, match=r"robust|clusters"):
            model.coefficients(SURVEY, **options)
    with pytest.raises(InputError, match="clusters"):
        model.tests(SURVEY, test="lr")
    assert_frame_equal(model.coefficients(SURVEY, cov="model"), plain.coefficients())
    assert_frame_equal(model.diagnostics(SURVEY), plain.diagnostics(SURVEY))


def test_the_command_line_states_the_same_design():
    flags = [word for name, column in COLUMNS.items() for word in (f"--{name}", column)]
    arguments = ["fit", str(SURVEY), "--formula", "y ~ x + g", *flags, "--json"]
    printed = json.loads(CliRunner().invoke(main, arguments, catch_exceptions=False).stdout)
    assert (printed["purpose"], printed["weight_type"]) == ("effects", "sampling")
    assert printed["standard_errors"] == {
        "cov": "cluster",
        "n_clusters": 19,
        "n_strata": 4,
        "df": 15,
    }
    errors = [row["std_error"] for row in printed["coefficients"]]
    assert_allclose(errors, ANSWERS["weights cluster strata"]["std_error"], rtol=1e-6)


def test_intervals_of_few_clusters_cover(rng, draw):
    site, covered = np.arange(240) // 30, 0
    for _ in range(200):
        data = {
            "x": rng.standard_normal(240),
            "y": draw(rng.standard_normal(8)[site]),
            "site": site,
        }
        low, high = linsep.fit(data, "y", cluster="site").coefficients().select("^ci_.*$").row(0)
        covered += low < 0 < high
    assert 180 <= covered <= 198


def test_a_stratum_of_one_cluster_and_a_gap_are_named():
    rows = pl.read_csv(SURVEY, null_values="NA")
    with pytest.raises(InputError, match="one cluster in the stratum 'c'"):
        surveyed(rows.filter((pl.col("stratum") != "c") | (pl.col("unit") == 2)))
    with pytest.raises(InputError, match=r"row 360: column 'unit' has no value"):
        surveyed(rows.with_columns(rows["unit"].scatter(359, None), x=pl.col("x").fill_null(0)))
    with pytest.raises(InputError, match="two clusters"):
        surveyed(rows.with_columns(unit=1), strata=None)


@pytest.mark.parametrize("option", ["groups", "cluster"])
@pytest.mark.parametrize("memory", [None, "200kB"])
def test_clusters_stay_together_in_tuning_and_scoring(rng, option, memory, tmp_path):
    person = np.arange(400) // 10
    X = rng.standard_normal((40, 30))[person] + rng.normal(0, 0.05, (400, 30))
    data = pl.from_numpy(X).with_columns(y=person % 2, person=person)
    data.write_parquet(path := tmp_path / "visits.parquet")
    leaky = linsep.fit(data, "y", ignore="person", penalty="l2")
    model = linsep.fit(path, "y", penalty="l2", memory=memory, **{option: "person"})
    assert model.route.C < leaky.route.C / 100
    assert model.evaluate(data, cv=3).auc < 0.7 < leaky.evaluate(data, cv=3).auc


def test_copies_do_not_inflate_any_cross_validation(rng):
    noise = pl.from_numpy(rng.standard_normal((80, 60))).with_columns(y=np.arange(80) % 2)
    copies = pl.concat([noise] * 3).with_row_index("id")
    assert linsep.fit(copies, "y").route.C < 0.1
    assert linsep.compare(copies, "y", models=["logistic", "lda"], cv=3)["accuracy"].max() < 0.7
    X, y = copies.select("^column_.*$"), copies["y"]
    assert linsep.LogisticRegressionCV().fit(X, y).scores_.mean(axis=0).max() > -0.71


def test_time_keeps_the_future_out(rng):
    walks = rng.standard_normal((600, 41)).cumsum(axis=0)
    y = np.convolve(rng.standard_normal(619), np.ones(20), "valid") > 0
    data = pl.from_numpy(walks).with_columns(y=y, day=pl.int_range(600).cast(pl.Date))
    shuffled, forward = (linsep.fit(data, "y", **o) for o in ({"ignore": "day"}, {"time": "day"}))
    assert "day" not in forward.recipe.inputs
    assert forward.route.C < shuffled.route.C / 30
    scores = forward.evaluate(data.reverse(), cv=5)
    assert scores.n_rows == 500
    assert scores.accuracy < 0.65 < shuffled.evaluate(data, cv=5).accuracy


def test_a_survey_counts_the_clusters_that_a_subpopulation_misses(rng):
    rows = pl.DataFrame({"x": rng.normal(size=400), "by": np.arange(400) % 10, "all": "one"})
    rows = rows.with_columns(
        y=rng.random(400) < 0.5, w=(pl.col("by") > 2) * (1 + pl.col("x").abs())
    )
    design = {"formula": "y ~ x", "weights": "w", "cluster": "by"}
    found = linsep.fit(rows, **design).covariance()
    assert_allclose(found, linsep.fit(rows, **design, strata="all").covariance())
    drawn_alone = linsep.fit(rows.filter(pl.col("w") > 0), **design).covariance()
    assert_allclose(found, drawn_alone * (10 / 9) / (7 / 6))
