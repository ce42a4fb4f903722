"""Shapes, importance and scorecards agree with explanations, predictions and coefficients."""

import json
from statistics import NormalDist

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from shaped import AGE_KNOTS, new_rows, rows, shaped

import linsep
from linsep import plot
from linsep.cli import main

pytestmark = pytest.mark.filterwarnings("ignore::linsep.LinsepWarning")
Z = NormalDist().inv_cdf(0.975)


def contributions(model, frame, **options):
    """A column for each term of a two-class model."""
    term = pl.col("term").str.replace_all("=[^:]*", "")
    lines = model.explain(frame, **options).with_columns(term)
    return lines.pivot("term", index="row", values="contribution").fill_null(0).drop("row")


def log_odds(model, frame):
    return np.diff(np.log(model.predict_proba(frame)))[:, 0]


@pytest.mark.parametrize("centre", [True, False])
@pytest.mark.parametrize("binned", [False, True])
def test_each_term_has_one_contribution_and_they_add_up(binned, centre):
    model = shaped(binned)
    found = contributions(model, new_rows(), centre=centre)
    assert set(found.columns[1:]) <= set(model.recipe.term_slices)
    assert_allclose(found.sum_horizontal(), log_odds(model, new_rows()), atol=1e-10)


def test_a_contribution_is_read_from_the_curve():
    model, frame = shaped(), new_rows()
    curve = model.shape("age")
    assert curve["age"].to_list() == [*AGE_KNOTS, None]
    heights = curve["contribution"].to_numpy()
    expected = np.interp(frame["age"].to_numpy(), AGE_KNOTS, heights[:-1])
    assert_allclose(contributions(model, frame)["age"], np.nan_to_num(expected, nan=heights[-1]))
    assert curve["share"][-1] == pytest.approx(rows()["age"].is_null().mean())


def test_a_pair_lists_its_cells_under_either_name():
    model = shaped()
    cells = model.shape("age:city").drop_nulls("age")
    frame = cells.select("age", "city").join(new_rows()[20].select("pay", "when"), how="cross")
    assert_allclose(contributions(model, frame)["city:age"], cells["contribution"])


@pytest.mark.parametrize("kind", ["curves", "formula"])
def test_importance_is_the_mean_size_of_the_contributions(kind):
    frame = rows().drop_nulls() if kind == "formula" else rows()
    model = (
        shaped() if kind == "curves" else linsep.fit(frame, formula="y ~ age * city + ns(pay, 3)")
    )
    sizes = contributions(model, frame).select(pl.all().abs().mean())
    for table in [model.importance(frame)] + ([model.importance()] if kind == "curves" else []):
        assert table["importance"].is_sorted(descending=True)
        assert_allclose(
            table["importance"], sizes.select(table["term"].to_list()).row(0), atol=1e-12
        )


def test_importance_honours_weights(loans):
    counts = np.arange(len(loans)) % 3 + 1
    model = linsep.fit(loans.with_columns(n=counts), "status", weights="n", weight_type="counts")
    repeated = model.importance(loans[np.arange(len(loans)).repeat(counts)])
    assert_allclose(
        model.importance(loans.with_columns(n=counts))["importance"], repeated["importance"]
    )


def test_without_rows_a_linear_model_says_which_importances_are_estimates(loans):
    model = linsep.fit(loans, "status")
    with pytest.warns(linsep.LinsepWarning, match="'age' and 'income' is estimated"):
        recorded = dict(model.importance().rows())
    measured = dict(model.importance(loans).rows())
    assert recorded["region"] == pytest.approx(measured["region"])
    assert recorded["age"] == pytest.approx(measured["age"], rel=0.15)


@pytest.mark.parametrize("options", [{"penalty": "none"}, {"C": 0.1}])
def test_a_line_and_levels_have_the_bands_of_their_coefficients(loans, options):
    model = linsep.fit(loans, "status", **options)
    table, line = model.coefficients(), model.shape("age")
    slope, error = table.filter(term="age").select("estimate", "std_error").row(0)
    distance = line["age"].to_numpy() - loans["age"].mean()
    assert_allclose(line["contribution"], slope * distance)
    assert_allclose(line["ci_high"] - line["contribution"], Z * error * np.abs(distance))

    levels, is_own = model.shape("region"), table["term"].str.starts_with("region").to_numpy()
    contrasts = (np.eye(3) - levels["share"].to_numpy())[:, -is_own.sum() :]
    variances = np.diag(contrasts @ model.covariance()[np.ix_(is_own, is_own)] @ contrasts.T)
    assert_allclose(levels["ci_high"] - levels["contribution"], Z * np.sqrt(variances))


def test_splines_and_interactions_have_the_shapes_that_explain_them(loans):
    model = linsep.fit(loans, formula="status ~ ns(income, 3) + age * region")
    for name, label in ("income", "ns(income, 3)"), ("age", "age"), ("age:region", "age:region"):
        shape = model.shape(name)
        variables = shape.columns[1:-4]
        frame = shape.select(variables).join(loans[0].drop(variables), how="cross")
        assert_allclose(contributions(model, frame)[label], shape["contribution"], atol=1e-12)


def test_a_cross_of_observed_combinations_has_a_cell_for_every_other_too(rng):
    a = rng.integers(120, size=1500)
    codes = {"a": a, "b": (a + rng.integers(2, size=1500)) % 120, "y": rng.integers(2, size=1500)}
    frame = pl.DataFrame(codes).with_columns(pl.format("n{}", n).alias(n) for n in "ab")
    model = linsep.fit(frame, formula="y ~ a:b", C=1.0)
    assert model.recipe.terms[0].cells is not None
    cells = model.shape("a:b").head(300)
    assert_allclose(contributions(model, cells)["a:b"], cells["contribution"], atol=1e-12)


def test_each_of_three_classes_has_the_band_of_its_own_score():
    frame = rows(n_classes=3).select("pay", "y")
    exact, ridge = (
        linsep.fit(frame, "y", **o).shape("pay") for o in ({"penalty": "none"}, {"C": 1e6})
    )
    assert exact["class"].unique().sort().to_list() == ["0", "1", "2"]
    assert_allclose(exact["ci_low"], ridge["ci_low"], atol=1e-3)


def test_a_smooth_fit_that_left_rows_out_is_saved_and_read_whole(tmp_path):
    linsep.fit(rows(), formula="y ~ s(age) + pay", purpose="effects").save(tmp_path / "m.linsep")
    model = linsep.load(tmp_path / "m.linsep")
    assert model.importance().row(-1) == ("age=(missing)", 0)
    error = model.coefficients().filter(term="pay")["std_error"][0]
    assert f"{error:.4g}" in model.summary()


def test_times_of_day_are_named_by_the_clock(draw):
    minutes = np.arange(1440)
    times = pl.Series(minutes * 60 * 10**9).cast(pl.Time)
    frame = pl.DataFrame({"at": times, "y": draw(np.where(minutes < 720, -3, 3))})
    model = linsep.fit(frame, "y", model="additive", bins=True)
    assert any("12:00" in name for name in model.scorecard()["bin"])


def test_a_curves_average_effect_is_its_slope():
    model, frame = shaped(), rows()
    nudged = model.predict_proba(frame.with_columns(pl.col("pay") + 1e-6))
    expected = (nudged - model.predict_proba(frame))[:, 1].mean() / 1e-6
    assert model.effects(frame, "pay")["estimate"][0] == pytest.approx(expected, rel=1e-4)
    with pytest.raises(linsep.InputError, match="cut into bins"):
        shaped(binned=True).effects(frame, "pay")


def test_points_are_scaled_log_odds_and_add_up_from_the_card():
    model, frame = shaped(binned=True), new_rows()
    found = model.predict_points(frame, 500, 10, 40, reasons=2)
    assert_allclose(found["points"], 500 + 40 * np.log2(np.exp(-log_odds(model, frame)) / 10))
    turned = model.predict_points(frame, 500, 1, good=1)["points"]
    assert_allclose(turned, 500 + 20 * log_odds(model, frame) / np.log(2))

    card = {row[:2]: row[2] for row in model.scorecard(whole=True).rows()}
    row = {"age": 30, "pay": None, "city": "new", "when": "2024-06-01"}
    bins = {"(Intercept)": "", "age": "30 to < 50", "pay": "(missing)", "city": "(other)"}
    bins |= {"weekday(when)": "Sat, Sun", "age:city": "30 to < 50 & (other)"}
    by_hand = sum(card[each] for each in bins.items())
    assert model.predict_points([row], whole=True)["points"][0] == by_hand


def test_reasons_are_the_terms_that_cost_most():
    model, frame = shaped(binned=True), new_rows()
    costs = contributions(model, frame).drop("(Intercept at the means)")
    found = model.predict_points(frame, reasons=7).drop("points")
    for cost, reasons in zip(costs.to_dicts(), found.rows(), strict=True):
        expected = [term for term in sorted(cost, key=cost.get, reverse=True) if cost[term] > 1e-9]
        assert list(reasons) == expected + [None] * (7 - len(expected))


def test_points_favour_a_clearly_commoner_class(loans):
    frame = loans.filter((pl.col("status") == "good") | (pl.col("age") > 60))
    model = linsep.fit(frame, formula="status ~ region + I(age > 62)")
    points = model.predict_points(frame)["points"]
    assert_allclose(points, 600 + 20 * (log_odds(model, frame) - np.log(50)) / np.log(2))


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda: shaped().scorecard(), "bins and levels alone, unlike 'age'"),
        (lambda: shaped(True, 3).scorecard(), "two classes"),
        (lambda: shaped(True).scorecard(pdo=0), "pdo must be"),
        (lambda: shaped(True).scorecard(good="yes"), "the classes are"),
        (lambda: shaped(True).predict_points(new_rows(), reasons=11), "reasons must be"),
        (lambda: shaped(True).export("sql", scorecard={"pod": 1}), "no 'pod'"),
        (lambda: shaped().shape("agee"), "no term 'agee'"),
        (lambda: shaped().shape("age", level=95), "level"),
        (lambda: plot.shape(shaped(False, 3), "age", of=7), "curves for"),
        (lambda: shaped().strongest(), "see importance"),
        (lambda: linsep.fit(rows(), "y", model="qda").importance(), "no linear sum"),
    ],
)
def test_refusals(ask, message):
    with pytest.raises(linsep.InputError, match=message):
        ask()


@pytest.mark.parametrize("model", [(False, 3), (True, 2)])
def test_every_term_can_be_drawn(model):
    model = shaped(*model)
    for term in model.recipe.terms:
        ax = plot.shape(model, term.label, ax=Figure().add_subplot())
        assert len(ax.images) == len(term.factors) - 1
        assert "contribution" in "".join(a.get_xlabel() + a.get_ylabel() for a in ax.figure.axes)


def test_the_plot_draws_the_table(loans):
    model = linsep.fit(loans, formula="status ~ ns(age, 3)")
    ax = plot.shape(model, "age", loans, ax=Figure().add_subplot())
    assert_allclose(ax.lines[0].get_xydata(), model.shape("age").select("age", "contribution"))
    assert len(ax.collections) == 2  # the band and the density


def test_the_summary_and_the_report_rank_the_terms(tmp_path):
    model = shaped(binned=True)
    ranked, text = model.importance()["term"].to_list(), model.summary()
    lines = text[text.index("\nterm ") :].splitlines()[3:]
    assert [line.split()[0] for line in lines[: len(ranked)]] == ranked
    model.report(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    places = [page.index(f"<figcaption>{term} (importance") for term in ranked]
    assert places == sorted(places)


def test_the_command_line_reaches_it_all(tmp_path, monkeypatch):
    def run(line):
        result = CliRunner().invoke(main, line.split())
        assert result.exit_code == 0, result.output
        return result.stdout

    monkeypatch.chdir(tmp_path)
    model = shaped(binned=True)
    model.save("m.linsep")
    new_rows().write_parquet("new.parquet")
    assert json.loads(run("importance m.linsep --json")) == model.importance().to_dicts()
    assert json.loads(run("shape m.linsep age --json")) == model.shape("age").to_dicts()
    assert (
        json.loads(run("scorecard m.linsep --pdo 30 --json")) == model.scorecard(pdo=30).to_dicts()
    )
    for line in "importance m.linsep new.parquet", "shape m.linsep age:city", "scorecard m.linsep":
        assert "age" in run(line)
    run("plot shape m.linsep age -o age.svg")
    assert "<svg" in (tmp_path / "age.svg").read_text()
    scored = pl.read_csv(run("predict m.linsep new.parquet --scorecard --whole --good 1").encode())
    assert scored[:, 3:].equals(model.predict_points(new_rows(), whole=True, good=1))
    assert run("export m.linsep --reasons 2") == model.export("sql", reasons=2)


def test_the_shift_for_missing_values_is_no_term_of_the_summary():
    model = linsep.fit(rows(), formula="y ~ s(age) + city")
    assert "2 terms" in model.summary() and "age=(missing) " not in model.summary()
    unreached = model.coefficients().filter(term="s(age)=(missing)")
    assert unreached.select("std_error", "ci_low").rows() == [(None, None)]


def test_a_term_of_one_level_adds_nothing_even_before_an_interaction():
    rng = np.random.default_rng(0)
    x, z, noise = rng.normal(size=(3, 200))
    frame = pl.DataFrame({"one": ["a"] * 199 + ["b"], "x": x, "z": z, "y": x * z + noise > 0})
    frame[199, "x"] = None  # which leaves the only row of "b" out
    model = linsep.fit(frame, formula="y ~ one + x * z")
    assert dict(model.importance(frame[:199]).rows())["one"] == 0
    assert model.shape("one")["contribution"].to_list() == [0]
