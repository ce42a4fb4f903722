"""Proportional odds, against R (see design_answers.R) and the model's definition."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, special, stats

import linsep
from linsep import InputError

HERE = Path(__file__).parent
ORDER = ["none", "mild", "moderate", "severe"]
WORDS = pl.read_csv(HERE / "graded.csv")
ROWS = WORDS.cast({"y": pl.Enum(ORDER)})
ANSWERS = json.loads((HERE / "design_answers.json").read_text())["ordinal"]
X = np.column_stack([ROWS["x"], ROWS["g"] == "b", ROWS["g"] == "c"]).astype(float)
Y = ROWS["y"].to_physical().to_numpy().astype(int)

pytestmark = pytest.mark.filterwarnings("ignore::linsep.LinsepWarning")


def fit(rows=ROWS, formula="y ~ x + g", **options):
    return linsep.fit(rows, formula=formula, model="ordinal", **options)


def chances(parameters, X=X):
    """The slopes come first, then the thresholds. Each threshold may have slopes of its own."""
    slopes, thresholds = parameters[:-3].reshape(-1, X.shape[1]), parameters[-3:]
    below = special.expit(thresholds - X @ slopes.T)
    return np.diff(below, prepend=0, append=1)


def log_chances(parameters):
    return np.log(chances(parameters)[np.arange(len(Y)), Y])


def jacobian(function, at, step=1e-5):
    moves = step * np.eye(len(at))
    return np.stack([(function(at + m) - function(at - m)) / (2 * step) for m in moves], axis=-1)


def estimates_of(model):
    return model.coefficients()["estimate"].to_numpy()


@pytest.mark.parametrize("r", ANSWERS, ids=lambda r: r["formula"])
def test_inference_matches_polr(r):
    counts = {"weights": r["weights"], "weight_type": "counts"} if r["weights"] else {}
    model = fit(WORDS, r["formula"], order=ORDER, **counts)
    table, statistics = model.coefficients(), model.estimates.statistics
    assert table["term"][-3:].to_list() == ["none|mild", "mild|moderate", "moderate|severe"]
    assert_allclose(table["estimate"], r["estimate"], atol=1e-6)
    assert_allclose(table["std_error"], r["std_error"], rtol=1e-5)
    assert_allclose(np.sqrt(model.covariance().diagonal()), r["std_error"], rtol=1e-5)
    assert_allclose(table["odds_ratio"][:-3], np.exp(r["estimate"][:-3]), rtol=1e-5)
    assert table["odds_ratio"][-3:].null_count() == 3
    for name in "log_lik", "aic", "df_residual":
        assert_allclose(getattr(statistics, name), r[name], rtol=1e-9)
    assert_allclose(model.tests(WORDS)["statistic"][:-1], r["lr"], atol=1e-6)
    assert_allclose(model.predict_proba(WORDS)[:5], r["p"], atol=1e-6)


@pytest.mark.parametrize("cluster", [None, "site"])
def test_robust_errors_are_the_sandwich(cluster):
    weight = ROWS["shift"].to_numpy() + 0.5
    model = fit(ROWS.with_columns(w=weight), weights="w", cluster=cluster)
    at = estimates_of(model)
    scores = weight[:, None] * jacobian(log_chances, at)
    assert_allclose(scores.sum(axis=0), 0, atol=1e-5)
    bread = np.linalg.inv(jacobian(lambda p: weight @ jacobian(log_chances, p), at, 1e-3))
    if cluster:
        scores = scores.reshape(25, 12, -1).sum(axis=1) * np.sqrt(25 / 24)
    assert_allclose(model.covariance(), bread @ scores.T @ scores @ bread, rtol=1e-4, atol=1e-7)


@pytest.mark.parametrize("cluster", [None, "site"])
def test_proportional_odds_is_a_score_test(cluster):
    model = fit(cluster=cluster)
    at = np.r_[np.tile(estimates_of(model)[:3], 2), estimates_of(model)]
    slopes, scores = jacobian(chances, at), jacobian(log_chances, at)
    inverse = np.linalg.inv(np.einsum("ika,ik,ikb->ab", slopes, 1 / chances(at), slopes))
    expected = scores.sum(axis=0) @ inverse @ scores.sum(axis=0)
    if cluster:
        moves = scores.reshape(25, 12, -1).sum(axis=1) @ inverse
        moves = moves[:, 3:9] - moves[:, :6]
        total = moves.sum(axis=0)
        expected = total @ np.linalg.solve(moves.T @ moves * 25 / 24, total)
    assert model.tests(ROWS).row(-1)[:3] == ("(proportional odds)", 6, pytest.approx(expected))
    assert model.tests(test="wald").row(-1) == ("(proportional odds)", 6, None, None)


def test_intervals_match_their_definitions():
    model = fit()
    at, z = estimates_of(model), stats.norm.ppf(0.975)
    slopes = jacobian(lambda p: special.logit(chances(p)), at)
    reach = z * np.sqrt(np.einsum("ika,ab,ikb->ik", slopes, model.covariance(), slopes))
    limits = special.logit(chances(at))[..., None] + reach[..., None] * [0, -1, 1]
    assert_allclose(model.predict_interval(ROWS), special.expit(limits).reshape(-1, 12), rtol=1e-6)

    profiled = model.coefficients(ROWS, interval="profile", terms=["x", "none|mild"])
    assert profiled["term"].to_list() == ["x", "none|mild"]
    for limit in profiled.select("ci_low", "ci_high").row(0):
        held = fit(ROWS.with_columns(held=limit * pl.col("x")), "y ~ g + offset(held)")
        rise = held.estimates.statistics.deviance - model.estimates.statistics.deviance
        assert rise == pytest.approx(z**2, rel=1e-4)


@pytest.mark.parametrize("l1_ratio", [0, 0.5, 1])
def test_a_penalty_spares_the_thresholds(l1_ratio):
    C, columns = 0.05, pl.DataFrame(X, ["a", "b", "c"]).with_columns(y=ROWS["y"])
    options = {"penalty": "elasticnet", "l1_ratio": l1_ratio, "C": C, "standardize": False}
    model = fit(columns, "y ~ .", **options)
    at = estimates_of(model)
    slope = -C * jacobian(log_chances, at).sum(axis=0)
    slope[:3] += (1 - l1_ratio) * at[:3] + l1_ratio * np.sign(at[:3])
    assert_allclose(slope[at != 0], 0, atol=1e-6)
    assert (np.abs(slope[at == 0]) <= l1_ratio).all()
    if not l1_ratio:
        precision = -jacobian(lambda p: jacobian(log_chances, p).sum(axis=0), at, 1e-3)
        precision[:3, :3] += np.eye(3) / C
        assert_allclose(model.covariance(), np.linalg.inv(precision), rtol=1e-4, atol=1e-7)


def test_bounds_hold():
    found = optimize.minimize(
        lambda p: -log_chances(p).sum(),
        [0, 0, 0, -1, 0, 1],
        bounds=[(None, 0.5), (None, None), (None, None), (-3, -0.7), (-0.6, 0.4), (0.5, 3)],
        method="SLSQP",
        options={"ftol": 1e-13},
    )
    assert_allclose(estimates_of(fit(bounds={"x": (None, 0.5)})), found.x, atol=1e-4)
    assert fit(monotone={"x": -1}).rule.coef[0, 0] == 0


def test_wide_rows_reach_the_minimum():
    rng = np.random.default_rng(0)
    grade = rng.integers(4, size=400)
    words = np.where(rng.random((400, 8)) < 0.3, grade[:, None], rng.integers(4, 900, (400, 8)))
    rows = pl.DataFrame({"y": grade, "text": [" ".join(f"w{w}" for w in row) for row in words]})
    model = linsep.fit(rows, "y", text=["text"], model="ordinal", C=3)
    design = next(model.training_blocks(rows))[1].design
    below = special.expit(model.rule.thresholds - design.matvec(model.rule.coef.T))
    ends = np.pad(below, [(0, 0), (1, 1)], constant_values=(0, 1))
    by_score = ends[np.arange(400), grade] + ends[np.arange(400), grade + 1] - 1
    assert model.recipe.n_columns > 1000
    assert_allclose(3 * design.rmatvec(by_score), model.rule.coef[0], atol=1e-4)
    assert set(model.strongest()["class"]) == {"0", "3"}


def test_two_classes_are_logistic_regression():
    rows = ROWS.with_columns(y=pl.Series(Y > 1))
    ordinal, logistic = fit(rows), linsep.fit(rows, formula="y ~ x + g")
    assert_allclose(ordinal.predict_interval(rows), logistic.predict_interval(rows))
    assert_allclose(estimates_of(ordinal), np.roll(estimates_of(logistic), -1) * [1, 1, 1, -1])


def test_eliminated_levels_and_a_huge_mean_change_no_slope(monkeypatch):
    expected = fit().coefficients()["std_error"]
    monkeypatch.setattr("linsep.objective.information.MANY_LEVELS", 2)
    assert fit().estimates.covariance.diagonal.any()
    assert_allclose(fit().coefficients()["std_error"], expected)
    far = fit(ROWS.with_columns(pl.col("x") + 1e7))
    assert_allclose(far.coefficients()["std_error"][:3], expected[:3], rtol=1e-6)


def test_only_a_declared_order_is_trusted(tmp_path):
    frame = WORDS.to_pandas().astype({"y": "category"})
    for rows in frame, tmp_path / "rows.parquet":
        frame.to_parquet(tmp_path / "rows.parquet")
        with pytest.raises(InputError, match="needs their order"):
            fit(rows)
    estimator = linsep.TableClassifier(model="ordinal", formula="y ~ x + g")
    with pytest.raises(InputError, match="needs their order"):
        estimator.fit(frame[["x", "g"]], frame["y"])
    frame["y"] = frame["y"].cat.reorder_categories(ORDER, ordered=True)
    assert (
        fit(frame).classes == estimator.fit(frame[["x", "g"]], frame["y"]).model_.classes == ORDER
    )
    expected = fit().predict_proba(ROWS)[:, np.argsort(ORDER)]
    assert_allclose(estimator.predict_proba(frame[["x", "g"]]), expected)


def test_an_empty_class_is_left_out():
    model = fit(WORDS, order=["none", "trace", *ORDER[1:], "fatal"])
    assert model.classes == ORDER
    assert_allclose(estimates_of(model), estimates_of(fit()))
    assert "'trace' and 'fatal'" in next(
        n.message for n in model.notices if n.kind == "empty-class"
    )


def test_separation_is_found_just_where_it_is():
    top = fit(
        ROWS.with_columns(z=pl.Series((Y == 3) & (X[:, 0] > 1))), "y ~ x + z", purpose="effects"
    )
    assert top.coefficients()["estimate"][1] == np.inf
    assert top.coefficients()["std_error"].null_count() == 1
    # A level of one middle class has a finite estimate, as it would not under a softmax.
    middle = fit(ROWS.with_columns(z=pl.Series((Y == 1) & (X[:, 0] > 0))), "y ~ x + z")
    assert not middle.notices
    assert fit(ROWS.with_columns(z=Y + X[:, 0] / 100), "y ~ z").route.penalty == "l2"


def test_files_beyond_memory_give_the_same_fit(tmp_path):
    rows = pl.concat([WORDS] * 60).with_columns(
        x=pl.when(pl.int_range(pl.len()) % 50 > 0).then("x")
    )
    rows.write_csv(tmp_path / "rows.csv")
    whole = fit(rows, order=ORDER, cluster="site")
    streamed = fit(tmp_path / "rows.csv", order=ORDER, cluster="site", memory="1MB")
    assert_allclose(streamed.covariance(), whole.covariance(), rtol=1e-6)
    assert_allclose(streamed.predict_proba(rows), whole.predict_proba(rows), rtol=1e-6)


def test_the_rest_of_a_model_works(tmp_path):
    fit(purpose="prediction").save(tmp_path / "m")
    model = linsep.load(tmp_path / "m")
    assert model.route.n_folds == 5
    assert "'none' (" in model.summary()
    lines = model.explain(ROWS).group_by("row", maintain_order=True).agg(pl.sum("contribution"))
    assert_allclose(special.expit(-lines["contribution"]), model.predict_proba(ROWS)[:, 0])
    assert model.evaluate(ROWS).log_loss < model.evaluate(ROWS, cv=3).log_loss < np.log(4)
    model.report(tmp_path / "report.html", ROWS)
    assert "mild|moderate" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"order": None}, "needs their order"),
        ({"order": ORDER[1:]}, "lacks 'none'"),
        ({"order": [*ORDER, "none"]}, "twice"),
        ({"order": "none"}, "takes a list"),
        ({"reference": {"y": "mild"}}, "no positive or reference"),
        ({"formula": "y ~ x - 1"}, "thresholds are its intercepts"),
        ({"penalty": "firth"}, "no 'firth'"),
        ({"model": "logistic"}, "order is for 'ordinal'"),
    ],
)
def test_what_has_no_meaning_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        linsep.fit(WORDS, **{"formula": "y ~ x", "model": "ordinal", "order": ORDER} | options)


def test_recalibrated_thresholds_do_not_make_the_training_rows_new():
    training, later = ROWS.gather_every(2), ROWS.gather_every(2, 1)[1:]
    updated = fit(training).recalibrate(later)
    assert [updated.evaluate(rows).rows for rows in (training, later)] == ["training", "new"]


def test_a_model_with_an_offset_is_cross_validated():
    rows = ROWS.with_columns(zero=0.0)
    plain, shifted = (fit(rows, formula) for formula in ("y ~ x", "y ~ x + offset(zero)"))
    losses = [model.evaluate(rows, cv=2).log_loss for model in (plain, shifted)]
    assert losses[1] == pytest.approx(losses[0])
