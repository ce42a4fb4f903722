"""Conditional logistic regression, against R (see design_answers.R) and its definition."""

import json
from itertools import combinations
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

import linsep
from linsep import InputError
from linsep.designs import Dense
from linsep.objective.families.conditional import Conditional
from linsep.sources.source import Block

HERE = Path(__file__).parent
ROWS = pl.read_csv(HERE / "matched.csv")
ANSWERS = json.loads((HERE / "design_answers.json").read_text())
ONE, ANY = "one ~ x + g + strata(set)", "any ~ x + g + strata(set)"

pytestmark = pytest.mark.filterwarnings("ignore::linsep.LinsepWarning")


def numbers(model):
    return model.coefficients().select("estimate", "std_error").to_numpy()


@pytest.mark.parametrize("r", ANSWERS["conditional"], ids=lambda r: r["formula"])
def test_inference_matches_clogit(r):
    model = linsep.fit(ROWS, formula=r["formula"])
    assert_allclose(numbers(model).T, [r["estimate"], r["std_error"]], rtol=1e-7)
    for name in "log_lik", "null_deviance", "aic":
        assert_allclose(getattr(model.estimates.statistics, name), r[name], rtol=1e-9)
    assert_allclose(model.tests(ROWS)["statistic"], r["lr"], rtol=1e-6)


def test_robust_errors_match_coxph():
    r, weighted = ANSWERS["weighted"], linsep.fit(ROWS, formula=ONE, weights="weight")
    assert_allclose(numbers(weighted).T, [r["estimate"], r["std_error"]], rtol=1e-7)
    clustered = linsep.fit(ROWS, formula=ONE, cluster="site")
    expected = np.sqrt(12 / 11) * np.array(ANSWERS["clustered"]["std_error"])
    assert_allclose(numbers(clustered)[:, 1], expected, rtol=1e-7)


def test_a_count_repeats_its_set():
    rows = ROWS.with_columns(count=1 + pl.col("set") % 2)
    twice = rows.filter(count=2).with_columns(-pl.col("set"))
    counted = linsep.fit(rows, formula=ANY, weights="count", weight_type="counts")
    assert_allclose(numbers(counted), numbers(linsep.fit(pl.concat([rows, twice]), formula=ANY)))


@pytest.mark.parametrize("spread", [0, 1, 30, 1e4])
def test_derivatives_match_a_sum_over_all_choices(spread):
    rng = np.random.default_rng(0)
    sets, X = rng.integers(12, size=80), rng.normal(size=(80, 3))
    label, weight = rng.integers(2, size=80), rng.uniform(1, 2, 12)
    coef = spread * rng.normal(size=3)
    value, gradient, hessian = 0, 0, 0
    for number in range(12):
        rows, is_case = X[sets == number], label[sets == number] == 1
        picks = combinations(range(len(rows)), is_case.sum())
        sums = np.array([rows[list(pick)].sum(axis=0) for pick in picks]) - rows[is_case].sum(
            axis=0
        )
        chance = special.softmax(sums @ coef)
        value += weight[number] * special.logsumexp(sums @ coef)
        gradient += weight[number] * (mean := chance @ sums)
        hessian += weight[number] * (sums - mean).T * chance @ (sums - mean)
    block = Block(Dense(X), label, weight[sets], sets=sets)
    found = Conditional().derivatives(block, np.r_[0, coef][:, None], with_hessian=True)
    assert_allclose(found.value, value, rtol=1e-12)
    assert_allclose(found.gradient[1:, 0], gradient, atol=1e-10)
    assert_allclose(found.hessian[1:, 1:], hessian, atol=1e-10)


def test_one_huge_set_gives_the_conditional_odds_ratio():
    table = [[3000, 1500], [2500, 3000]]
    cells = np.repeat([[1, 1], [1, 0], [0, 1], [0, 0]], np.ravel(table), axis=0)
    rows = pl.DataFrame(cells, ["x", "y"], orient="row").with_columns(set=0)
    ((estimate, error),) = numbers(linsep.fit(rows, formula="y ~ x + strata(set)"))
    law = stats.nchypergeom_fisher(10_000, 4500, 5500, np.exp(estimate))
    counts = np.arange(2800, 3200)
    assert law.pmf(counts) @ counts == pytest.approx(3000, rel=1e-7)
    assert law.pmf(counts) @ (counts - 3000) ** 2 == pytest.approx(error**-2, rel=1e-6)


def test_a_row_gets_its_chance_within_its_set(tmp_path):
    linsep.fit(ROWS, formula=ONE).save(tmp_path / "m")
    model = linsep.load(tmp_path / "m")
    X = np.column_stack([ROWS["x"], ROWS["g"] == "b", ROWS["g"] == "c"])
    same = ROWS["set"].to_numpy()[:, None] == ROWS["set"].to_numpy()
    odds = np.exp(X @ numbers(model)[:, 0])
    chance = odds / (same @ odds)
    renamed = ROWS.select("x", "g", pl.format("s{}", "set").alias("set"))
    assert_allclose(model.predict_proba(renamed)[:, 1], chance)

    slopes = (X - (same * chance) @ X) / (1 - chance[:, None])
    reach = stats.norm.ppf(0.975) * np.sqrt((slopes @ model.covariance() * slopes).sum(axis=1))
    low = special.expit(special.logit(chance) - reach)
    assert_allclose(model.predict_interval(ROWS)["p_1_low"], low)

    evaluation, own = model.evaluate(ROWS), np.where(ROWS["one"], chance, 1 - chance)
    assert evaluation.rows == "training"
    assert evaluation.log_loss == pytest.approx(-np.log(own).mean())


def test_what_is_constant_within_sets_has_no_estimate():
    rows = ROWS.with_columns(later=pl.col("x") + 1000 * pl.col("age"), band=pl.col("age") > 55)
    model = linsep.fit(rows, formula="any ~ age + x + band + later + g + strata(set)")
    plain = linsep.fit(ROWS, formula=ANY)
    assert_allclose(numbers(model)[[1, 4, 5]], numbers(plain), rtol=1e-7)
    assert np.isnan(numbers(model)[[0, 2, 3]]).all()
    assert "'age' is constant within sets" in " ".join(map(str, model.notices))
    tests = model.tests(rows).drop_nulls()
    assert_allclose(tests["statistic"], plain.tests(ROWS)["statistic"], rtol=1e-7)


def test_a_set_of_one_class_tells_nothing():
    shares = pl.col("any").mean().over("set")
    model, rest = linsep.fit(ROWS, formula=ANY), ROWS.filter(shares > 0, shares < 1)
    assert_allclose(numbers(model), numbers(linsep.fit(rest, formula=ANY)))
    assert model.training.n_sets == rest["set"].n_unique() < 72
    assert "without a case" in next(n.message for n in model.notices if n.kind == "sets")
    assert model.evaluate(ROWS).log_loss == pytest.approx(model.evaluate(rest).log_loss)


def test_separation_is_judged_within_sets():
    rows = ROWS.with_columns(z=pl.col("age") + pl.col("any") * (pl.col("x") > 6.5))
    formula = "any ~ x + z + strata(set)"
    assert numbers(linsep.fit(rows, formula=formula, purpose="effects"))[1, 0] == np.inf
    assert linsep.fit(rows, formula=formula).route.penalty == "l2"


@pytest.mark.parametrize("l1_ratio", [0, 1])
def test_a_penalty_reaches_its_minimum(l1_ratio):
    options = {"penalty": "elasticnet", "l1_ratio": l1_ratio, "C": 0.2, "standardize": False}
    model = linsep.fit(ROWS, formula="one ~ x + age + shift + strata(set)", **options)
    excess = model.predict_proba(ROWS)[:, 1] - ROWS["one"].to_numpy()
    coef, slope = model.rule.coef[0], 0.2 * excess @ ROWS.select("x", "age", "shift").to_numpy()
    slope += (1 - l1_ratio) * coef + l1_ratio * np.sign(coef)
    assert_allclose(slope[coef != 0], 0, atol=1e-6)
    assert (np.abs(slope[coef == 0]) <= l1_ratio + 1e-9).all()


def test_folds_hold_out_whole_sets(tmp_path):
    model = linsep.fit(ROWS, formula=ONE, purpose="prediction")
    assert model.route.n_folds == 5
    scored, held_out = model.evaluate(ROWS), model.evaluate(ROWS, cv=3)
    assert held_out.n_rows == ROWS.height
    assert scored.log_loss < held_out.log_loss < 1.2 * scored.log_loss
    model.report(tmp_path / "report.html", ROWS)
    assert "72 matched sets" in (tmp_path / "report.html").read_text()


def test_files_beyond_memory_keep_sets_whole(tmp_path):
    copies = (ROWS.with_columns(copy=number) for number in range(50))
    rows = pl.concat(copies).with_columns(pl.when(pl.int_range(pl.len()) % 50 > 0).then("x"))
    formula, path = "any ~ x + g + strata(set, copy)", tmp_path / "rows.csv"
    rows.sort("set", "copy").write_csv(path)
    whole = linsep.fit(rows, formula=formula, cluster="site")
    streamed = linsep.fit(path, formula=formula, cluster="site", memory="1MB")
    assert_allclose(numbers(streamed), numbers(whole), rtol=1e-7)
    assert_allclose(
        streamed.predict_proba(path, memory="1MB"), whole.predict_proba(path), rtol=1e-7
    )
    assert whole.evaluate(path, memory="1MB").rows == "training"
    rows.sort("any").write_csv(path)
    with pytest.raises(InputError, match="Sort it by 'set' and 'copy'"):
        linsep.fit(path, formula=formula, memory="1MB")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "probit"}, "model='probit'"),
        ({"class_weight": "balanced"}, "class_weight"),
        ({"weights": "shift"}, "'shift' differs within a matched set"),
        ({"cluster": "g"}, "'g' differs within a matched set"),
        ({"formula": "g ~ x + strata(set)"}, "3 classes"),
        ({"formula": "cbind(one, any) ~ x + strata(set)"}, "grouped counts"),
        ({"formula": "one ~ strata(set)"}, "no other term"),
        ({"formula": "one ~ I(x > 99) + strata(set)"}, "No term varies"),
        ({"formula": "one ~ x + strata(set, one)"}, "both a case and a control"),
    ],
)
def test_what_has_no_meaning_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        linsep.fit(ROWS, **{"formula": ONE} | options)


@pytest.mark.parametrize("options", [{}, {"cluster": "set"}, {"memory": "20KB"}])
def test_rows_without_a_set_are_left_out(options, tmp_path):
    rows = ROWS.sort("set").with_columns(set=pl.when(pl.int_range(pl.len()) % 7 > 0).then("set"))
    rows.write_csv(path := tmp_path / "rows.csv")
    placed = rows.drop_nulls("set")
    model, expected = (linsep.fit(each, formula=ONE, **options) for each in (path, placed))
    assert any("no value in 'one' or 'set'" in notice.message for notice in model.notices)
    assert_allclose(model.covariance(), expected.covariance())
    assert_allclose(*(m.tests(d)["statistic"] for m, d in [(model, path), (expected, placed)]))
    assert model.odds_ratios(path).frame["n"].max() == placed.height
    assert model.evaluate(path).log_loss == pytest.approx(expected.evaluate(placed).log_loss)
    assert "or a set" in str(model.evaluate(path))
    with pytest.raises(InputError, match="every row needs a set"):
        model.predict(path)


def test_what_needs_an_absolute_risk_is_refused():
    model = linsep.fit(ROWS, formula=ONE)
    for ask in model.effects, model.diagnostics:
        with pytest.raises(InputError, match="conditional"):
            ask(ROWS)
    with pytest.raises(InputError, match="matched sets"):
        model.export("onnx")


def test_folds_count_only_the_rows_of_sets_that_are_scored():
    rows = ROWS.with_columns(one=pl.col("one") * (pl.col("set") > 10))
    model = linsep.fit(rows, formula=ONE)
    scored = rows.filter(pl.col("one").n_unique().over("set") == 2).height
    assert model.evaluate(rows, cv=3).n_rows == model.evaluate(rows).n_rows == scored < rows.height
