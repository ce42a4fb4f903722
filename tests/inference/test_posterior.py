"""Laplace's posterior of a ridge fit, against its definition."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

import linsep

C, Z = 0.3, stats.norm.ppf(0.975)


def table(n_classes=2, n_rows=150):
    rng = np.random.default_rng(5)
    a, g = rng.standard_normal(n_rows), rng.choice(["p", "q", "r"], n_rows)
    scores = np.outer(a + (g == "q"), np.arange(n_classes)) + rng.gumbel(size=(n_rows, n_classes))
    return pl.DataFrame({"a": a, "b": rng.normal(300, 2, n_rows), "g": g, "y": scores.argmax(1)})


def ridge(rows, **options):
    return linsep.fit(rows, "y", penalty="l2", C=C, tol=1e-13, **options)


def design_and_prior(rows):
    """The columns, and their prior precision: numbers are penalised per standard deviation."""
    numbers = rows["a", "b"].to_numpy()
    X = np.column_stack([np.ones(rows.height), numbers, rows["g"].to_dummies().to_numpy()])
    return X, np.diag(np.r_[0, numbers.var(axis=0), 1, 1, 1] / C)


@pytest.mark.parametrize(
    ("name", "law"),
    [("logistic", stats.logistic), ("probit", stats.norm), ("cloglog", stats.gumbel_l)],
)
def test_two_classes(name, law, tmp_path):
    rows = table()
    ridge(rows, model=name).save(tmp_path / "ridge.linsep")
    model, (X, prior) = linsep.load(tmp_path / "ridge.linsep"), design_and_prior(rows)
    found = model.coefficients()
    mode = found["estimate"].to_numpy()

    def slope(s):
        return law.pdf(s) / np.where(rows["y"], -law.cdf(s), law.sf(s))

    curvature = (slope(X @ mode + 1e-5) - slope(X @ mode - 1e-5)) / 2e-5
    covariance = np.linalg.inv(X.T * curvature @ X + prior)
    deviation = np.sqrt(np.diag(covariance))
    assert_allclose(model.covariance(), covariance, rtol=1e-6)
    assert_allclose(found["std_error"], deviation, rtol=1e-6)
    assert_allclose(found["ci_high"] - mode, Z * deviation, rtol=1e-6)
    assert found["p_value"].null_count() == found["z"].null_count() == found.height
    reach = Z * np.sqrt(np.einsum("ij,jk,ik->i", X, covariance, X))
    assert_allclose(model.predict_interval(rows)["p_1_low"], law.cdf(X @ mode - reach), rtol=1e-6)


def test_three_classes():
    rows = table(3)
    model, (X, prior) = ridge(rows), design_and_prior(rows)
    proba = model.predict_proba(rows)
    curvature = proba[:, :, None] * (np.eye(3) - proba[:, None])
    hessian = np.einsum("ikl,ia,ib->kalb", curvature, X, X).reshape(18, 18)
    # Any prior on the mean of the intercepts leaves the rest of the posterior as it is.
    hessian += np.kron(np.eye(3), prior) + np.kron(np.ones((3, 3)), np.diag([1, 0, 0, 0, 0, 0]))
    centring = np.kron(np.eye(3) - 1 / 3, np.eye(6))
    covariance = centring @ np.linalg.inv(hessian) @ centring
    assert_allclose(model.coefficients()["std_error"], np.sqrt(np.diag(covariance)), rtol=1e-6)

    by_scores = np.column_stack([np.ones(rows.height), -proba[:, 1:] / (1 - proba[:, :1])])
    gradient = np.einsum("ik,ia->ika", by_scores, X).reshape(-1, 18)
    reach = Z * np.sqrt(np.einsum("ia,ab,ib->i", gradient, covariance, gradient))
    high = special.expit(special.logit(proba[:, 0]) + reach)
    assert_allclose(model.predict_interval(rows)["p_0_high"], high, rtol=1e-6)


def test_counts_are_repeated_rows_and_a_file_is_a_frame(tmp_path):
    rows = table().with_columns(n=np.arange(150) % 3 + 1)
    rows.select(pl.exclude("n").repeat_by("n").explode()).write_csv(tmp_path / "rows.csv")
    counted = ridge(rows, weights="n", weight_type="counts")
    assert_allclose(counted.covariance(), ridge(tmp_path / "rows.csv").covariance(), rtol=1e-6)


def test_a_large_ridge_needs_its_training_rows():
    X = np.random.default_rng(1).standard_normal((120, 260))
    rows = pl.DataFrame(X).with_columns(y=X[:, 0] > 0)
    model = ridge(rows)
    assert model.coefficients()["std_error"].is_null().all()
    with pytest.raises(linsep.InputError, match="training rows"):
        model.predict_interval(rows)
    design, curvature = np.c_[np.ones(120), X], model.predict_proba(rows).prod(axis=1)
    hessian = design.T * curvature @ design + np.diag(np.r_[0, X.var(axis=0)] / C)
    assert_allclose(model.coefficients(rows)["std_error"] ** 2, np.diag(np.linalg.inv(hessian)))
    assert model.predict_interval(rows.head(2), rows).height == 2


def test_no_intercept():
    rows = table()
    model = linsep.fit(rows, formula="y ~ a - 1", penalty="l2", C=C)
    a, proba = rows["a"].to_numpy(), model.predict_proba(rows)
    assert_allclose(model.covariance(), [[1 / (proba.prod(axis=1) @ a**2 + a.var() / C)]])
    at_zero = model.predict_interval(pl.DataFrame({"a": [0.0]}))
    assert_allclose(at_zero.row(0), 0.5)


@pytest.mark.parametrize(
    "options",
    [
        {"penalty": "l1"},
        {"class_weight": "balanced"},
        {"weights": "b"},
        {"cluster": "g"},
    ],
    ids=["lasso", "class weights", "sampling weights", "clusters"],
)
def test_fits_without_a_posterior(options):
    model = linsep.fit(table(), **{"formula": "y ~ a", "penalty": "l2", "C": C, **options})
    assert model.coefficients(table())["std_error"].is_null().all()
    with pytest.raises(linsep.InputError, match="intervals"):
        model.predict_interval(table(), table())
