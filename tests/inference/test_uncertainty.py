"""Standard errors, intervals and tests, against their definitions."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from samples import PLAIN_COEF, PLAIN_STD_ERROR, plain, random_problem
from scipy import optimize, stats
from scipy.special import expit, log_softmax, softmax

import linsep
from linsep import InputError
from linsep.designs import Categorical, Dense, SideBySide
from linsep.model import covariance
from linsep.objective import information


def frame_of(X, y, **more):
    return pl.DataFrame({**{f"x{j}": column for j, column in enumerate(X.T)}, "y": y, **more})


def fit(frame, penalty="none", **options):
    return linsep.fit(frame, "y", penalty=penalty, **options)


def softmax_pieces(X, y, coef):
    """Return each row's score vector and information matrix, with the classes outermost."""
    rows = np.column_stack([np.ones(len(y)), X])
    coef = coef.reshape(-1, rows.shape[1])
    proba = softmax(np.column_stack([np.zeros(len(y)), rows @ coef.T]), axis=1)
    residual = (np.eye(len(coef) + 1)[y] - proba)[:, 1:]
    scores = np.array([np.kron(r, x) for r, x in zip(residual, rows, strict=True)])
    curvature = [np.diag(p) - np.outer(p, p) for p in proba[:, 1:]]
    pairs = zip(curvature, rows, strict=True)
    return scores, np.array([np.kron(W, np.outer(x, x)) for W, x in pairs])


@pytest.mark.parametrize(
    ("scale", "origin"), [([1, 1, 1], 0), ([1e-8, 1, 1e9], 0), ([1e-2, 1, 1], [1e6, 0, 0])]
)
def test_standard_errors_follow_the_units(scale, origin):
    X, y = plain()
    table = fit(frame_of(X * scale + origin, y)).coefficients()[1:]
    assert_allclose(table["estimate"], PLAIN_COEF[1:] / scale, rtol=1e-6)
    assert_allclose(table["std_error"], PLAIN_STD_ERROR[1:] / scale, rtol=1e-6)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("cov", ["model", "hc3"])
def test_nearly_collinear_columns_keep_their_digits(n_classes, cov):
    X, y = random_problem(0, 300, 3, n_classes)
    X, tiny = (X * 2**16).round() / 2**16, 2.0**-27  # so that the sum below is exact
    near = np.column_stack([X[:, :2], X[:, 0] + tiny * X[:, 2]])
    want, got = (fit(f := frame_of(Z, y)).coefficients(f, cov=cov) for Z in (X, near))
    for term, scale in ("(Intercept)", 1), ("x1", 1), ("x2", tiny):
        errors = [table.filter(term=term)["std_error"].to_numpy() for table in (got, want)]
        assert_allclose(errors[0] * scale, errors[1], rtol=1e-6)


@pytest.mark.parametrize("n_classes", [2, 4])
def test_robust_covariances_and_wald_tests_match_their_definitions(n_classes):
    X, y = random_problem(1, 150, 2, n_classes)
    frame = frame_of(X, y, clinic=np.arange(150) % 10)
    model = fit(frame, ignore="clinic")
    coef = model.coefficients()["estimate"].to_numpy()
    scores, rows = softmax_pieces(X, y, coef)
    bread = np.linalg.inv(rows.sum(axis=0))
    deleted = np.linalg.solve(rows.sum(axis=0) - rows, scores[:, :, None])[:, :, 0]
    by_clinic = scores.reshape(15, 10, -1).sum(axis=0) @ bread
    for options, want in [
        ({}, bread),
        ({"cov": "hc0"}, bread @ scores.T @ scores @ bread),
        ({"cov": "hc3"}, deleted.T @ deleted),
        ({"cluster": "clinic"}, by_clinic.T @ by_clinic * 10 / 9),
    ]:
        assert_allclose(model.covariance(frame, **options), want, rtol=1e-8)
        statistic = coef[1::3] @ np.linalg.solve(want[1::3, 1::3], coef[1::3])
        assert_allclose(model.tests(frame, test="wald", **options)["statistic"][0], statistic)

    influence = model.diagnostics(frame)
    cooks = np.einsum("ia,ab,ib->i", deleted, rows.sum(axis=0), deleted) / len(coef)
    assert_allclose(influence["leverage"], np.einsum("iab,ba->i", rows, bread))
    assert_allclose(influence["cooks_distance"], cooks)
    assert_allclose(
        (influence["deviance_residual"] ** 2).sum(), model.estimates.statistics.deviance
    )


def test_too_few_clusters_give_no_joint_test():
    X, y = random_problem(1, 150, 2, 4)
    frame = frame_of(X, y, clinic=np.arange(150) % 2)
    assert fit(frame, ignore="clinic").tests(frame, cluster="clinic")["p_value"].is_null().all()


def test_sampling_weights_get_robust_errors_whatever_their_unit():
    X, y = plain()
    weight = np.random.default_rng(0).uniform(0.5, 3, 200)
    for unit in (1e-9, 1000):
        frame = frame_of(X, y, w=unit * weight, own=np.arange(200))
        model = fit(frame, weights="w", ignore="own")
        scores, rows = softmax_pieces(X, y, model.coefficients()["estimate"].to_numpy())
        spread = (weight[:, None] * scores) @ np.linalg.inv(np.tensordot(weight, rows, 1))
        assert_allclose(model.covariance(), spread.T @ spread, rtol=1e-8)
        assert_allclose(model.covariance(frame, cluster="own"), model.covariance() * 200 / 199)
        assert model.estimates.statistics.aic is None
        assert_allclose(model.tests()["statistic"], model.coefficients()["z"][1:] ** 2)
    with pytest.raises(InputError, match="these are sampling weights"):
        model.coefficients(frame, interval="profile")


def test_a_strong_effect_where_wald_misleads():
    frame = pl.DataFrame({"x0": [0, 0, 1, 1], "y": [0, 1, 0, 1], "n": [25, 25, 1, 49]})
    model = fit(frame, weights="n")
    limits = [model.coefficients(frame, interval=i).row(1)[6:8] for i in ("wald", "profile")]
    assert_allclose(limits, [[1.835811, 5.947829], [2.252890, 6.802710]], rtol=1e-6)
    assert model.coefficients(frame, interval="profile", terms="x0")[:, 6:8].rows() == limits[1:]
    assert_allclose(model.tests(frame)["statistic"], 35.492754, rtol=1e-7)
    assert_allclose(fit(frame, "firth", weights="n").coefficients()["estimate"][1], np.log(33))


def test_softmax_profile_limits_raise_the_deviance_by_the_chi_squared_point():
    X, y = random_problem(2, 60, 1, 3)
    model = fit(frame := frame_of(X, y))
    table = model.coefficients(frame, interval="profile", level=0.9)

    def deviance(others, value):
        scores = np.column_stack([np.ones(60), X]) @ np.append(others, value).reshape(2, 2).T
        return -2 * log_softmax(np.column_stack([np.zeros(60), scores]), 1)[range(60), y].sum()

    for limit in table.select("ci_low", "ci_high").row(3):
        rise = (
            optimize.minimize(deviance, np.zeros(3), limit).fun
            - model.estimates.statistics.deviance
        )
        assert_allclose(rise, stats.chi2.ppf(0.9, 1), rtol=1e-6)


def test_complete_separation_gets_no_wald_table_but_firth_estimates():
    frame = frame_of(np.arange(1.0, 9)[:, None], np.arange(1, 9) > 4)
    table = fit(frame).coefficients()
    assert table["estimate"].to_list() == [None, np.inf]
    assert table.select("std_error", "p_value", "ci_low").null_count().row(0) == (2, 2, 2)
    firth = linsep.fit(frame, formula="y ~ x0")
    assert_allclose(firth.coefficients()["estimate"], [-4.64734977, 1.03274439], rtol=1e-8)
    assert [(notice.kind, notice.columns) for notice in firth.notices] == [("separation", ("x0",))]
    assert firth.coefficients()["ci_low"][1] > 0
    assert firth.coefficients(interval="wald")["p_value"].is_null().all()


def test_terms_beside_a_separated_one_are_those_of_the_remaining_rows():
    X, y = plain()
    rare = np.isin(np.arange(200), np.flatnonzero(y)[:5])
    model, rest = fit(frame := frame_of(X, y, rare=rare)), frame_of(X[~rare], y[~rare])
    for options in ({}, {"cov": "hc0"}, {"interval": "profile"}):
        table, want = model.coefficients(frame, **options), fit(rest).coefficients(rest, **options)
        assert_allclose(table[:4, 2:].to_numpy(), want[:, 2:].to_numpy(), rtol=1e-6)
        assert table.row(4)[2:8] == (np.inf, *[None] * 5)
    assert model.tests(test="wald")["p_value"].is_null().to_list() == [False] * 3 + [True]
    assert model.effects(frame)["std_error"].is_null().to_list() == [False] * 3 + [True]


def test_classes_beside_a_separated_one_keep_their_statistics():
    x = np.concatenate([centre + np.linspace(-1, 1, 50) for centre in (-4, 0, 1)])
    frame = frame_of(x[:, None], np.repeat([0, 1, 2], 50))
    table = fit(frame, reference={"y": 1}).coefficients()
    assert table.filter(pl.col("class") == 0)["std_error"].is_null().all()
    finite = table.filter(pl.col("class") == 2)
    assert_allclose(finite["estimate"], [-1.384800121, 2.769600242], rtol=1e-6)
    assert_allclose(finite["std_error"], fit(frame[50:]).coefficients()["std_error"], rtol=1e-6)


def test_near_separation_keeps_its_wide_standard_errors():
    x = np.concatenate([np.arange(-50, 0), np.arange(1, 51), [0.01, -0.01]])
    table = fit(frame_of(x[:, None], np.repeat([0, 1, 0, 1], [50, 50, 1, 1]))).coefficients()
    assert_allclose(table["std_error"], [1.400538847, 9.820908882], rtol=1e-6)


@pytest.mark.parametrize("penalty", ["none", "firth"])
def test_aliased_columns_get_nulls_and_leave_the_rest_alone(penalty):
    X, y = plain()
    table = fit(frame_of(X, y, copy=X[:, 0]), penalty).coefficients()
    want = fit(frame_of(X, y), penalty).coefficients()
    assert_allclose(table[:4, 2:].to_numpy(), want[:, 2:].to_numpy(), rtol=1e-6)
    assert set(table.row(4)[2:]) == {None}


def test_every_indicator_beside_the_intercept():
    X, y = plain()
    levels = {f"is{k}": (np.arange(200) % 3 == k) * 1.0 for k in (1, 2, 0)}
    table = fit(frame_of(X, y, **levels)).coefficients()
    assert_allclose(table["estimate"][4:6], [-0.694836016, -0.071757742], rtol=1e-7)
    assert_allclose(table["std_error"][4:6], [0.466101014, 0.475529001], rtol=1e-7)
    assert table["estimate"][6] is None


@pytest.mark.parametrize("penalty", ["none", "firth"])
def test_eliminating_levels_changes_no_result(monkeypatch, penalty):
    X, y = random_problem(3, 300, 2)
    frame = frame_of(
        X + np.array([1e5, 0]), y, g=[f"g{i % 4}" for i in range(300)], h=y * 0 + X[:, 0] > 1
    )

    def results():
        model = fit(frame, penalty)
        tables = [model.coefficients(), model.coefficients(frame, cov="hc3"), model.vif()]
        tables += [model.tests(frame), model.tests(test="wald"), model.effects(frame)]
        tables += [model.diagnostics(frame), model.predict_interval(frame)]
        return model, [table.select(pl.selectors.float()).to_numpy() for table in tables]

    _, want = results()
    monkeypatch.setattr(information, "MANY_LEVELS", 3)
    model, got = results()
    assert np.count_nonzero(model.estimates.covariance.diagonal) == 3
    for a, b in zip(got, want, strict=True):
        assert_allclose(a, b, rtol=1e-6)


@pytest.mark.parametrize("shared", [0, 1e7])
def test_variances_of_scores_from_indicators_match_the_dense_product(shared):
    rng = np.random.default_rng(0)
    levels = [Categorical(rng.integers(-1, 12, 400, dtype=np.int32), 12) for _ in range(2)]
    design = SideBySide([levels[0], Dense(rng.standard_normal((400, 2))), levels[1]])
    factor = rng.standard_normal((27, 27))
    factor[0, 0], factor[1:13, 0] = shared, -shared  # huge variances that cancel in most rows
    got = covariance.Covariance(factor[:, None], np.zeros(27)).of_scores(design)
    want = np.square(factor[0] + design.to_dense() @ factor[1:]).sum(axis=1)
    assert_allclose(got.ravel(), want, rtol=1e-8)


def test_too_many_coefficients_get_a_notice_in_place_of_errors(monkeypatch):
    monkeypatch.setattr(information, "MOST_ENTRIES", 9)
    model = fit(frame_of(*plain()))
    assert "no standard errors" in model.notices[0].message
    assert model.coefficients()["std_error"].is_null().all()
    with pytest.raises(covariance.TooManyParameters):
        fit(frame_of(*plain()), "firth")


def test_inflation_factors_match_regressions_of_each_column_on_the_others():
    X, y = plain()
    X[:, 2] += 3 * X[:, 0]
    model = fit(frame := frame_of(X, y))
    weight = model.predict_proba(frame).prod(axis=1)
    spread = np.cov(X.T, aweights=weight)
    assert_allclose(model.vif()["vif"], np.diag(np.linalg.inv(spread)) * np.diag(spread))


@pytest.mark.parametrize("n_classes", [2, 3])
def test_probability_intervals_follow_the_delta_method_on_log_odds(n_classes):
    X, y = random_problem(4, 100, 2, n_classes)
    model = fit(frame := frame_of(X, y))
    coef, got = model.coefficients()["estimate"].to_numpy(), model.predict_interval(frame[:1])

    def log_odds(coef):
        proba = softmax(np.append(0, coef.reshape(-1, 3) @ np.append(1, X[0])))
        return np.log(proba / (1 - proba))

    slopes = optimize.approx_fprime(coef, log_odds)
    margin = 1.959964 * np.sqrt(np.diag(slopes @ model.covariance() @ slopes.T))
    want = expit(log_odds(coef)[:, None] + np.outer(margin, [0, -1, 1]))
    assert_allclose(got.row(0), want.ravel(), rtol=1e-6)
    assert got.columns[:3] == ["p_0", "p_0_low", "p_0_high"]


def test_a_penalised_fit_has_no_p_values():
    model = fit(frame := frame_of(*plain()), "l2", C=1)
    assert model.coefficients().select("z", "p_value").null_count().row(0) == (4, 4)
    with pytest.raises(InputError, match="penalty='none'"):
        model.tests(frame)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cov": "hc2"}, "'hc3'"),
        ({"cov": "augmented"}, "'hc3'"),
        ({"interval": "exact"}, "'profile'"),
        ({"level": 95}, "between 0 and 1"),
        ({"cluster": "clinic"}, "clinic"),
        ({"cluster": "one"}, "two clusters"),
        ({"cov": "hc0", "interval": "profile"}, "cannot be robust"),
    ],
)
def test_bad_options_are_refused(options, message):
    frame = frame_of(*plain(), one=np.ones(200))
    with pytest.raises(InputError, match=message):
        fit(frame).coefficients(frame, **options)


@pytest.mark.parametrize("method", ["tests", "effects", "diagnostics"])
def test_other_rows_are_refused(method):
    model = fit(frame := frame_of(*plain()))
    with pytest.raises(InputError, match="training rows"):
        getattr(model, method)(frame.with_columns(pl.col("y").reverse()))


def test_a_streamed_file_gives_the_same_results(tmp_path):
    X, y = random_problem(5, 1500, 2)
    rare = np.isin(np.arange(1500), np.flatnonzero(y)[-3:])
    frame = frame_of(X, y, rare=rare, clinic=np.arange(1500) % 7).sort("y")
    frame.write_parquet(path := tmp_path / "rows.parquet", row_group_size=500)
    options = {"formula": "y ~ x0 + x1 + rare", "penalty": "auto"}
    streamed, whole = fit(path, memory="100kB", **options), fit(frame, **options)
    assert streamed.route.penalty == "firth"
    for options in ({}, {"cov": "hc3"}, {"cluster": "clinic"}):
        got, want = streamed.coefficients(path, **options), whole.coefficients(frame, **options)
        assert_allclose(got[:, 2:].to_numpy(), want[:, 2:].to_numpy(), rtol=1e-6)


def test_the_estimator_reaches_the_same_table():
    X, y = random_problem(6, 200, 2, 3)
    clinic = np.arange(200) % 9
    model = fit(frame := frame_of(X, y, clinic=clinic), ignore="clinic")
    estimator = linsep.LogisticRegression(C=np.inf).fit(X, y)
    for got, want in [
        (estimator.coefficients(X, y), model.coefficients()),
        (estimator.coefficients(X, y, cluster=clinic), model.coefficients(frame, cluster="clinic")),
    ]:
        assert got[:, :2].equals(want[:, :2])
        assert_allclose(got[:, 2:].to_numpy(), want[:, 2:].to_numpy(), rtol=1e-7)
    with pytest.raises(InputError, match="training rows"):
        estimator.coefficients(X[:150], y[:150])
    with pytest.raises(InputError, match="penalised"):
        linsep.LogisticRegression().fit(X, y).coefficients(X, y)
