"""Random intercepts, against lme4 (see mixed_answers.R) and the model's definition."""

import json
import sqlite3
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose
from scipy import optimize, sparse, special
from scipy.sparse.linalg import splu

import linsep
from linsep import InputError
from linsep.cli import main

HERE = Path(__file__).parent
ROWS = pl.read_csv(HERE / "pupils.csv")
ANSWERS = json.loads((HERE / "mixed_answers.json").read_text())
BOTH = "y ~ x + (1 | school / class) + (1 | item)"

pytestmark = pytest.mark.filterwarnings("ignore::linsep.LinsepWarning")


def fit(formula="y ~ x + g + (1 | school)", rows=ROWS, **options):
    return linsep.fit(rows, formula=formula, **options)


def numbers(model):
    table = model.coefficients()
    return np.r_[table["estimate"], table["std_error"], model.variances()["std_dev"]]


@pytest.mark.parametrize("want", ANSWERS["models"].values(), ids=list(ANSWERS["models"]))
def test_fits_match_glmer(want):
    model = fit(want["formula"], model=want["link"].replace("logit", "logistic"))
    table, statistics = model.coefficients(), model.estimates.statistics
    assert_allclose(table["estimate"], want["estimate"], atol=1e-4)
    assert_allclose(table["std_error"], want["std_error"], rtol=2e-3)
    std_dev = dict(model.variances().select("term", "std_dev").iter_rows())
    assert std_dev == pytest.approx(want["std_dev"], abs=1e-4)
    assert_allclose([statistics.log_lik, statistics.aic], [want["log_lik"], want["aic"]], rtol=1e-6)
    assert_allclose(model.predict_proba(ROWS.head(5))[:, 1], want["p"], atol=1e-4)
    schools = model.group_effects().filter(term="school").sort(pl.col("group").cast(int))
    assert_allclose(schools["estimate"], want["schools"], atol=2e-4)
    assert_allclose(schools["std_error"], want["school_errors"], atol=2e-4)


def test_anova_counts_variances_as_lme4_does():
    small, large = fit("y ~ x + (1 | school)"), fit("y ~ x + g + (1 | school) + (1 | item)")
    row = linsep.anova(small, large, ROWS).drop("test").row(0, named=True)
    assert row == pytest.approx(ANSWERS["anova"], rel=1e-4)
    with pytest.raises(InputError, match="not nested"):
        linsep.anova(fit("y ~ x + (1 | item)"), fit("y ~ x + g + (1 | school)"))


def test_deep_nesting_has_the_likelihood_of_the_definition():
    """These groups are enough to be eliminated in turn, in sparse matrices."""
    rng = np.random.default_rng(0)
    pupil, item = rng.integers(800, size=3000), rng.integers(7, size=3000)
    codes = {"pupil": pupil, "room": pupil // 2, "school": pupil // 4, "item": item}
    effects = sum(0.6 * rng.standard_normal(800)[each] for each in codes.values())
    y = rng.random(3000) < special.expit(effects)
    formula = "y ~ 1 + " + " + ".join(f"(1 | {name})" for name in codes)
    model = fit(formula, pl.DataFrame({"y": y, **codes}))

    places = [np.unique(each, return_inverse=True)[1] for each in codes.values()]
    indicators = [sparse.csr_array((np.ones(3000), (np.arange(3000), at))) for at in places]

    def log_lik(parameters):
        Z = sparse.hstack([s * each for s, each in zip(parameters[1:], indicators, strict=True)])
        Z, u = sparse.csr_array(Z), np.zeros(Z.shape[1])
        for _ in range(6):
            p = special.expit(parameters[0] + Z @ u)
            hessian = Z.T @ Z.multiply((p * (1 - p))[:, None]) + sparse.identity(len(u))
            factors = splu(sparse.csc_matrix(hessian), "MMD_AT_PLUS_A")
            u += factors.solve(Z.T @ (y - p) - u)
        log_det = np.log(np.abs(factors.U.diagonal())).sum()
        return np.log(np.where(y, p, 1 - p)).sum() - (u @ u + log_det) / 2

    best = np.r_[model.coefficients()["estimate"], model.variances()["std_dev"]]
    assert log_lik(best) == pytest.approx(model.estimates.statistics.log_lik, abs=1e-6)
    assert np.abs(optimize.approx_fprime(best, log_lik, 1e-6)).max() < 1e-2


def test_order_units_counts_and_streaming_change_nothing(tmp_path):
    want = numbers(fit(BOTH))
    assert_allclose(numbers(fit(BOTH, ROWS.sample(fraction=1, shuffle=True, seed=0))), want, 1e-5)
    scaled = fit(BOTH, ROWS.with_columns(x=1e6 * pl.col("x") + 1e9))
    assert_allclose(1e6 * numbers(scaled)[[1, 3]], want[[1, 3]], rtol=1e-3)

    repeated = ROWS[np.arange(len(ROWS)).repeat(ROWS["trials"] * 8)]
    repeated.write_csv(tmp_path / "repeated.csv")
    counted = ROWS.with_columns(pl.col("trials") * 8)
    want = numbers(fit(BOTH, counted, weights="trials", weight_type="counts"))
    assert_allclose(numbers(fit(BOTH, tmp_path / "repeated.csv", memory="1MB")), want, rtol=1e-3)


def test_an_unseen_or_missing_group_has_the_effect_0_through_every_door():
    model = linsep.load(fit("y ~ x + (1 | school / class)").save())
    new = pl.DataFrame({"x": 0.5, "school": [99, None, 3, 3], "class": [1, 1, 9, 2]})
    intercept, slope = model.coefficients()["estimate"]
    effect = dict(model.group_effects().select("group", "estimate").iter_rows())
    effects = np.array([0, 0, effect["3"], effect["3"] + effect["3:2"]])
    want = special.expit(intercept + 0.5 * slope + effects)
    with pytest.warns(linsep.LinsepWarning, match="the group's effect is 0"):
        assert_allclose(model.predict_proba(new)[:, 1], want)
    assert_allclose(linsep.Scorer(model.save()).predict_proba(new.to_dicts())[:, 1], want)
    shares = model.explain(new).group_by("row").agg(pl.sum("contribution")).sort("row")
    assert_allclose(special.expit(shares["contribution"].to_numpy()), want)
    database = sqlite3.connect(":memory:")
    database.execute("CREATE TABLE t (x, school, class)")
    database.executemany("INSERT INTO t VALUES (?, ?, ?)", new.rows())
    found = database.execute(model.export("sql", dialect="sqlite", table="t")).fetchall()
    assert_allclose([row[-1] for row in found], want)


def test_a_variance_of_0_gives_the_plain_fit():
    alike = pl.concat(ROWS.head(100).with_columns(school=k) for k in range(8))
    model, plain = fit(rows=alike), fit("y ~ x + g", alike).coefficients()
    assert model.variances().select("std_dev", "ci_low").rows() == [(0, None)]
    assert [notice.kind for notice in model.notices] == ["zero-variance"]
    assert_allclose(numbers(model)[:-1], np.r_[plain["estimate"], plain["std_error"]], rtol=1e-3)


def test_groups_that_all_but_fix_the_outcome_get_a_notice():
    pair = pl.int_range(pl.len()) // 2
    rows = ROWS.with_columns(school=pair, y=pair % 2)
    rows[0, "y"] = 1
    assert "approximation is poor" in fit(rows=rows).notices[0].message


def test_a_repeated_column_is_left_out():
    rows = ROWS.with_columns(twice=2 * pl.col("x"))
    model = fit("y ~ x + twice + g + (1 | school)", rows)
    assert_allclose(model.coefficients()["estimate"].drop_nulls(), numbers(fit())[:4], atol=1e-6)
    assert model.tests(rows).filter(term="g")["df"].item() == 2


def test_the_papers_table_keeps_the_groups_in_crude_models():
    table = fit().odds_ratios(ROWS).frame.filter(term="x")
    crude = fit("y ~ x + (1 | school)").coefficients()["odds_ratio"][1]
    assert table["crude_odds_ratio"].item() == pytest.approx(crude)
    assert table["odds_ratio"].item() == pytest.approx(np.exp(numbers(fit())[1]))


def test_effects_average_over_the_groups_as_they_are():
    model = fit()
    p, table = model.predict_proba(ROWS)[:, 1], model.effects(ROWS)
    assert table["term"].to_list() == ["x", "g=b", "g=c"]
    assert table["estimate"][0] == pytest.approx(numbers(model)[1] * np.mean(p * (1 - p)))


def test_intervals_cover_the_truth():
    rng, n_runs, covered = np.random.default_rng(0), 100, np.zeros(3)
    site = np.arange(60).repeat(15)
    for _ in range(n_runs):
        x, treated = rng.standard_normal(len(site)), site % 2
        score = 0.5 * x - 0.6 * treated + 0.8 * rng.standard_normal(60)[site]
        rows = {"x": x, "treated": treated, "site": site, "y": rng.logistic(score) > 0}
        model = fit("y ~ x + treated + (1 | site)", pl.DataFrame(rows))
        limits = [each["ci_low", "ci_high"] for each in (model.coefficients(), model.variances())]
        (low, high), truth = pl.concat(limits)[1:].to_numpy().T, np.array([0.5, -0.6, 0.8])
        covered += (low < truth) & (truth < high)
    assert (covered >= 0.88 * n_runs).all()  # three standard errors below 95%


@pytest.mark.parametrize(
    ("changes", "options", "message"),
    [
        ({"school": pl.lit("only")}, {}, "has one group"),
        ({"school": pl.int_range(pl.len())}, {}, "has one row"),
        ({"y": pl.col("school") % 2}, {}, "never varies within a group"),
        ({"y": pl.col("x") > 0}, {}, "separated by"),
        ({"y": pl.col("class")}, {}, "3 classes"),
        ({"item": -pl.col("school")}, {"formula": "y ~ (1 | school) + (1 | item)"}, "same groups"),
        ({}, {"model": "lda"}, "model='lda'"),
        ({}, {"model": "ordinal"}, "model='ordinal'"),
        ({}, {"penalty": "l2"}, "a penalty"),
        ({}, {"weights": "shift"}, "sampling weights"),
        ({}, {"cluster": "item"}, "cluster or strata"),
    ],
)
def test_what_cannot_be_fitted_is_refused_by_name(changes, options, message):
    with pytest.raises(InputError, match=message):
        fit(rows=ROWS.with_columns(**changes), **options)


def test_too_many_crossed_groups_are_refused():
    place = np.arange(24_000)
    rows = pl.DataFrame({"a": place // 4, "b": place % 5999, "y": place % 2})
    with pytest.raises(InputError, match="may have 5,000 groups"):
        fit("y ~ (1 | a) + (1 | b)", rows)


def test_inference_that_ignores_the_groups_is_refused():
    model = fit()
    for ask in [
        lambda: model.coefficients(ROWS, cov="hc0"),
        lambda: model.coefficients(ROWS, interval="profile"),
        lambda: model.tests(ROWS, test="lr"),
        lambda: model.effects(ROWS, cluster="item"),
        lambda: model.diagnostics(ROWS),
        fit("y ~ x").variances,
    ]:
        with pytest.raises(InputError, match="random intercepts"):
            ask()


def test_a_file_with_too_few_variances_is_damaged():
    model = fit(BOTH)
    variances = replace(model.estimates.variances, std_dev=np.ones(2))
    broken = replace(model, estimates=replace(model.estimates, variances=variances))
    with pytest.raises(InputError, match="random intercepts are amiss"):
        linsep.load(broken.save())


def test_the_command_line(tmp_path):
    saved, run = str(tmp_path / "m.linsep"), CliRunner().invoke
    arguments = ["fit", str(HERE / "pupils.csv"), "--formula", BOTH, "-o", saved]
    assert "random intercept" in run(main, arguments).output
    found = json.loads(run(main, ["variances", saved, "--json"]).output)
    std_dev = {row["term"]: row["std_dev"] for row in found}
    assert std_dev == pytest.approx(ANSWERS["models"]["both"]["std_dev"], abs=1e-4)
    assert len(json.loads(run(main, ["group-effects", saved, "--json"]).output)) == 20 + 60 + 15
