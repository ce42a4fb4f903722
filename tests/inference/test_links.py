"""Probit and complementary log-log models, against R (see link_answers.R) and their definitions."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats

import linsep
from linsep.model.links import LINKS
from linsep.objective.families import LIKELIHOODS

HERE = Path(__file__).parent
ROWS = pl.read_csv(HERE / "links.csv")
ANSWERS = json.loads((HERE / "link_answers.json").read_text())
LAWS = {"probit": stats.norm, "cloglog": stats.gumbel_l}
each_link = pytest.mark.parametrize("link", LAWS)


def close(found, expected):
    assert_allclose(np.asarray(found, float), expected, rtol=2e-6)


@pytest.mark.parametrize("r", ANSWERS, ids=lambda r: f"{r['link']}: {r['formula']}")
def test_inference_matches_r(r):
    model = linsep.fit(ROWS, formula=r["formula"], model=r["link"])
    table = model.coefficients()
    close(table["estimate"], r["estimate"])
    close(table["std_error"], r["std_error"])
    assert table["odds_ratio"].null_count() == table.height
    for name in "log_lik", "aic", "deviance", "null_deviance":
        close(getattr(model.estimates.statistics, name), r[name])
    close(model.tests(ROWS)["statistic"], r["lr"])
    profiled = model.coefficients(ROWS, interval="profile", terms="x")
    close(profiled.select("ci_low", "ci_high").row(0), r["profile"])
    close(model.coefficients(ROWS, cluster="site")["std_error"], r["clustered"])
    if "cbind" not in r["formula"]:  # R takes a group as one observation, and linsep each trial
        for cov in "hc0", "hc3":
            close(model.coefficients(ROWS, cov=cov)["std_error"], r[cov])
    diagnostics = model.diagnostics(ROWS).head()
    for name in "leverage", "cooks_distance", "deviance_residual":
        close(diagnostics[name], r[name])
    p, low, high = (np.array(r[name]) for name in ("p", "p_low", "p_high"))
    close(model.predict_interval(ROWS.head()), np.c_[1 - p, 1 - high, 1 - low, p, low, high])


@pytest.mark.parametrize("name", ["logistic", *LAWS])
def test_the_intercept_of_the_null_model_absorbs_a_huge_offset(name):
    fits = (
        linsep.fit(ROWS, formula=f"y ~ x + offset(exposure + {k})", model=name) for k in (0, 60)
    )
    near, far = (model.estimates.statistics.null_deviance for model in fits)
    assert far == pytest.approx(near, rel=1e-10)


@each_link
def test_effects_follow_the_delta_method(link):
    model, law = linsep.fit(ROWS, formula="y ~ x + g", model=link), LAWS[link]
    x, g = ROWS["x"].to_numpy(), ROWS["g"].to_numpy()

    def effects(b):
        base = b[0] + b[1] * x
        slope = b[1] * law.pdf(base + b[2] * (g == "b") + b[3] * (g == "c"))
        return np.mean([slope, *(law.cdf(base + shift) - law.cdf(base) for shift in b[2:])], axis=1)

    b = model.coefficients()["estimate"].to_numpy()
    jacobian = np.column_stack([(effects(b + h) - effects(b - h)) / 2e-5 for h in 1e-5 * np.eye(4)])
    found = model.effects(ROWS)
    close(found["estimate"], effects(b))
    close(found["std_error"], np.sqrt(np.diag(jacobian @ model.covariance() @ jacobian.T)))


@each_link
def test_losses_and_probabilities_keep_their_digits_in_the_tails(link):
    law, family = LAWS[link], LIKELIHOODS[link]
    scores = np.linspace(-35, 35 if link == "probit" else 6, 1001)[:, np.newaxis]
    expected = np.hstack([law.logsf(scores), law.logcdf(scores)])
    if link == "cloglog":  # SciPy rounds a chance next to 1 before it takes the logarithm
        survival = law.sf(scores[:, 0])
        expected[survival < 0.5, 1] = np.log1p(-survival[survival < 0.5])
    assert_allclose(LINKS[link].log_proba(scores), expected, rtol=1e-11)
    for label, sign in enumerate([1, -1]):
        labels = np.full(len(scores), label)
        terms, up, down = (family.terms(scores + step, labels) for step in (0, 1e-6, -1e-6))
        assert_allclose(terms.loss, -expected[:, label], rtol=1e-11)
        assert_allclose(
            terms.slope, sign * np.exp(law.logpdf(scores) - expected[:, [label]]), 1e-11
        )
        assert_allclose(terms.curvature, (up.slope - down.slope) / 2e-6, rtol=1e-6, atol=1e-8)


@each_link
@pytest.mark.parametrize("label", [0, 1])
def test_huge_scores_give_finite_convex_losses(link, label):
    sizes = np.array([1e100, 1e9, 2e4, 800, 50])
    scores = np.r_[-sizes, sizes[::-1]][:, np.newaxis]
    terms = LIKELIHOODS[link].terms(scores, np.full(len(scores), label))
    assert all(np.isfinite(values).all() for values in (*terms, LINKS[link].log_proba(scores)))
    assert (terms.curvature >= 0).all()
    assert (np.diff(terms.slope[:, 0]) >= 0).all()


@each_link
def test_the_chosen_ridge_minimises_its_objective(link):
    model = linsep.fit(ROWS, "y", features=["x", "exposure"], model=link, penalty="l2", tol=1e-13)
    X, y, law = ROWS["x", "exposure"].to_numpy(), ROWS["y"].to_numpy(), LAWS[link]

    def objective(b):
        scores = b[0] + X @ b[1:]
        log_lik = np.where(y, law.logcdf(scores), law.logsf(scores)).sum()
        return np.square(b[1:] * X.std(axis=0)).sum() / (2 * model.route.C) - log_lik

    best = optimize.minimize(objective, np.zeros(3), method="BFGS", jac="3-point", tol=1e-9).x
    assert_allclose(model.coefficients()["estimate"], best, atol=1e-6)
    assert_allclose(model.predict_proba(ROWS)[:, 1], law.cdf(best[0] + X @ best[1:]), atol=1e-6)


@each_link
def test_gaps_are_shifted_on_the_scale_of_the_link(link):
    rows = pl.concat([ROWS["x", "y"], pl.DataFrame({"x": None, "y": [1] * 900 + [0] * 100})])
    model = linsep.fit(rows, formula="y ~ x", model=link)
    with pytest.warns(linsep.LinsepWarning, match="no value"):
        assert model.predict_proba(rows.tail(1))[0, 1] == pytest.approx(0.9, abs=0.003)


@each_link
def test_explanations_add_up_to_the_score_and_the_summary_names_its_scale(link):
    model = linsep.fit(ROWS, formula="y ~ x + g", model=link)
    scores = model.explain(ROWS).group_by("row").agg(pl.sum("contribution")).sort("row")
    assert_allclose(LAWS[link].cdf(scores["contribution"]), model.predict_proba(ROWS)[:, 1])
    assert f"{link} scale" in str(model.summary())
    assert "odds" not in str(model.summary())


@each_link
def test_separation_leads_to_a_ridge_and_never_to_firth(link):
    rows = ROWS.with_columns(y=pl.col("x") > 0)
    model = linsep.fit(rows, formula="y ~ x", model=link)
    assert model.route.penalty == "l2"
    plain = linsep.fit(rows, formula="y ~ x", model=link, penalty="none")
    (notice,) = (notice for notice in plain.notices if notice.kind == "separation")
    assert notice.columns == ("x",)
    assert "Firth" not in notice.message
    with pytest.raises(linsep.InputError, match="firth"):
        linsep.fit(rows, formula="y ~ x", model=link, penalty="firth")


@each_link
def test_more_classes_are_refused(link):
    with pytest.raises(linsep.InputError, match="two classes, and there are 3"):
        linsep.fit(ROWS, formula="g ~ x", model=link)


def test_a_small_probit_fit_imports_no_scipy():
    program = (
        "import sys, linsep; model = linsep.fit(sys.argv[1], formula='y ~ x + g', model='probit');"
        "model.summary(); model.predict(sys.argv[1]); sys.exit('scipy' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program, HERE / "links.csv"], check=True)
