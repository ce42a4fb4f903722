"""Bounds on coefficients, through every door, against SciPy's bounded solver."""

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose
from samples import plain, random_problem
from scipy import optimize, sparse
from scipy.special import expit

import linsep
from linsep import InputError, LogisticRegression, LogisticRegressionCV
from linsep.cli import main

pytestmark = pytest.mark.filterwarnings("error")


def by_scipy(X, y, C, lower, upper):
    def at(w):
        scores = w[0] + X @ w[1:]
        error = expit(scores) - y
        value = np.logaddexp(0, scores).sum() - y @ scores + w[1:] @ w[1:] / (2 * C)
        return value, np.append(error.sum(), X.T @ error + w[1:] / C)

    bounds = [(None, None), *np.broadcast(lower + np.zeros(X.shape[1]), upper)]
    options = {"ftol": 1e-16, "gtol": 1e-10}
    return optimize.minimize(at, np.zeros(len(bounds)), jac=True, bounds=bounds, options=options).x


def table():
    X, y = plain()
    return pl.DataFrame(X, ["a", "b", "c"]).with_columns(y=y)


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(
    ("shape", "C"), [((300, 8), np.inf), ((30_000, 5), 1), ((1000, 250), 1), ((150, 700), 0.5)]
)
@pytest.mark.parametrize("bounds", [(0, np.inf), (-0.1, 0.2), (0.05, 0.3)])
def test_the_fit_is_scipys(store, shape, C, bounds):
    X, y = random_problem(0, *shape, density=0.3)
    model = LogisticRegression(C=C, bounds=bounds).fit(store(X), y)
    want = by_scipy(sparse.csr_array(X), y, C, *bounds)
    assert_allclose(np.append(model.intercept_, model.coef_), want, atol=2e-5)
    assert (np.isin(model.coef_[0], bounds) == np.isin(want[1:], bounds)).all()


def test_bounds_are_in_the_columns_own_units():
    X, y = plain()
    X = X * [1e3, 1, 1e-3] + [1e9, 0, 0]
    model = LogisticRegression(standardize=True, bounds=([None, -1, None], [3e-4, None, 7]))
    assert model.fit(X, y).coef_.tolist() == [[3e-4, -1, 7]]


@pytest.mark.parametrize("l1_ratio", [0, 1])
@pytest.mark.parametrize("shape", [(200, 6), (120, 600)])
def test_every_fit_on_a_path_keeps_within_bounds(shape, l1_ratio):
    X, y = random_problem(1, *shape)
    search = LogisticRegressionCV(Cs=5, cv=3, l1_ratios=[l1_ratio], bounds=(0.01, 0.2)).fit(X, y)
    alone = LogisticRegression(C=search.C_, l1_ratio=l1_ratio, bounds=(0.01, 0.2)).fit(X, y)
    assert_allclose(search.coef_, alone.coef_, atol=1e-5)
    paths = search.coefs_paths_[..., :-1]
    assert paths.min() >= 0.01 and paths.max() <= 0.2


def test_a_coefficient_at_its_bound_has_no_error_and_the_others_take_it_as_known(tmp_path):
    X, y = plain()
    want = by_scipy(X, y, np.inf, np.array([-np.inf, -1, 0]), np.inf)
    phi = np.column_stack([np.ones(len(y)), X])
    p, free = expit(phi @ want), phi[:, [0, 1, 3]]
    errors = np.sqrt(np.linalg.inv(free.T * p * (1 - p) @ free).diagonal())

    table().write_csv(data := tmp_path / "data.csv")
    flags = ["--formula", "y ~ a + b + c", "--bounds", "b=-1:", "--bounds", "c=0:"]
    result = CliRunner().invoke(main, ["fit", str(data), *flags, "-o", str(tmp_path / "m.linsep")])
    assert result.exit_code == 0, result.output
    saved = linsep.load(tmp_path / "m.linsep")
    assert saved.settings.bounds == {"b": (-1, np.inf), "c": (0, np.inf)}
    estimator = LogisticRegression(C=np.inf, bounds=([None, -1, 0], None)).fit(X, y)
    for found in saved.coefficients(), estimator.coefficients(X, y):
        assert_allclose(found["estimate"], want, atol=1e-6)
        assert found["std_error"].is_null().to_list() == [False, False, True, False]
        assert_allclose(found["std_error"].drop_nulls(), errors, rtol=1e-5)
    assert "At a bound, and so without a standard error: 'b'" in str(saved.summary())
    assert saved.tests()["df"].to_list() == [1, 0, 1]
    effects = saved.effects(data)
    assert effects["estimate"][1] == pytest.approx(-np.mean(p * (1 - p)), rel=1e-5)
    assert effects["std_error"][1] is None
    with pytest.raises(InputError, match="within bounds"):
        saved.coefficients(data, interval="profile")


def test_a_bound_on_a_categorical_term_holds_against_its_reference_under_a_ridge():
    rows = table().with_columns(b=pl.when(pl.col("b") > 0).then(pl.lit("z")).otherwise(pl.lit("k")))
    model = linsep.fit(rows, target="y", penalty="l2", bounds={"b": (-0.5, 0.5)})
    found = model.coefficients().filter(pl.col("term").str.starts_with("b"))
    assert found["estimate"].to_list() == [-0.5] and found["std_error"].is_null().all()


def test_a_bound_ends_separation_only_on_its_own_side():
    X, y = plain()
    X[:, 2] = y * (np.arange(len(y)) < 20)
    assert LogisticRegression(C=np.inf, bounds=(None, 3)).fit(X, y).coef_[0, 2] == 3
    with pytest.warns(linsep.SeparationWarning):
        LogisticRegression(C=np.inf, bounds=(-3, None)).fit(X, y)
    with pytest.warns(linsep.SeparationWarning):
        LogisticRegression(C=np.inf, bounds=(0, None)).fit(X, X[:, 0] > 0)


def test_a_repeated_column_is_left_out_unless_its_bounds_need_it():
    X, y = plain()
    X = np.column_stack([X, X[:, 0]])
    with pytest.warns(linsep.CollinearityWarning):
        model = LogisticRegression(C=np.inf, bounds=(-5, 5)).fit(X, y)
    assert_allclose(model.coef_[0], [*by_scipy(X[:, :3], y, np.inf, -5, 5)[1:], 0], atol=1e-6)
    with pytest.raises(InputError, match="collinear"):
        LogisticRegression(C=np.inf, bounds=(-5, 0.6)).fit(X, y)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"bounds": (1, 0)}, "no number for column 0"),
        ({"bounds": (np.nan, None)}, "no number"),
        ({"bounds": ([0, 0], None)}, "each of the 3 columns"),
        ({"bounds": 0}, "must be a pair"),
        ({"bounds": (0, 1), "solver": "irls"}, "cannot fit .* with bounds"),
        ({"bounds": (0, 1), "penalty": "firth"}, "no bounds"),
    ],
)
def test_an_estimator_names_what_is_wrong_with_its_bounds(options, message):
    with pytest.raises(InputError, match=message):
        LogisticRegression(**options).fit(*plain())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"bounds": {"d": (0, 1)}}, "'d', which is no term"),
        ({"bounds": {"a": (1, 0)}}, "bounds of 'a' allow no number"),
        ({"bounds": (0, 1)}, "must map terms"),
        ({"bounds": {"a": (0, 1)}, "model": "lda"}, "not for 'lda'"),
        ({"bounds": {"a": (0, 1)}, "target": "three"}, "two classes"),
    ],
)
def test_fit_names_what_is_wrong_with_its_bounds(options, message):
    rows = table().with_columns(three=pl.int_range(200) % 3)
    with pytest.raises(InputError, match=message):
        linsep.fit(rows, **{"target": "y", "features": ["a", "b"]} | options)
