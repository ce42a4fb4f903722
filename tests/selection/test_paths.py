import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from optimality import violation
from samples import plain, random_problem
from scipy import sparse

from linsep import ConvergenceWarning, InputError, LogisticRegression, logistic_path

pytestmark = pytest.mark.filterwarnings("error")


def test_a_path_starts_where_the_first_coefficient_enters():
    X, y = plain()
    path = logistic_path(X, y)
    assert_allclose(1 / (len(y) * path.Cs[0]), 0.2836023317, rtol=1e-9)
    assert path.n_nonzero[[0, 1, -1]].tolist() == [0, 1, 3]
    assert path.coefs.shape == (100, 1, 3)
    assert_allclose(path.intercepts[0], np.log(113 / 87))


@pytest.mark.parametrize("l1_ratio", [1.0, 0.5])
@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize(("n_columns", "density"), [(10, 1), (600, 1), (600, 0.1)])
def test_every_point_is_optimal(n_columns, density, n_classes, l1_ratio):
    X, y = random_problem(0, 400, n_columns, n_classes, density)
    stored = X if density == 1 else sparse.csr_array(X)
    path = logistic_path(stored, y, Cs=25, span=12, l1_ratio=l1_ratio, tol=1e-13)
    assert path.n_nonzero[0] == 0 < path.n_nonzero[1]
    for C, coef, intercept in zip(path.Cs, path.coefs, path.intercepts, strict=True):
        assert violation(X, y, coef, intercept, C=C, l1_ratio=l1_ratio) < 1e-4


@pytest.mark.parametrize("n_columns", [6, 300])
def test_unpenalised_columns_and_offsets_are_fitted_before_the_path_starts(n_columns):
    X, y = random_problem(1, 200, n_columns)
    offset, factor = X[:, 5] / 2, np.r_[0, 0, np.full(n_columns - 2, 2.0)]
    path = logistic_path(X, y, Cs=2, span=1.001, penalty_factor=factor, offset=offset)
    alone = LogisticRegression(C=np.inf).fit(X[:, :2], y, offset=offset)
    assert_allclose(path.coefs[0, :, :2], alone.coef_, rtol=1e-6)
    assert path.n_nonzero.tolist() == [2, 3]


@pytest.mark.parametrize("l1_ratio", [0.0, 1.0])
def test_given_values_keep_their_order_and_match_single_fits(l1_ratio):
    X, y = random_problem(2, 150, 6, 3)
    X = X * np.geomspace(0.01, 100, 6) + 1e5
    Cs = [1.0, 0.05, 20.0, 1.0]
    path = logistic_path(
        X, np.array(["c", "a", "b"])[y], Cs=Cs, l1_ratio=l1_ratio, standardize=True
    )
    assert_array_equal(path.Cs, Cs)
    assert path.classes.tolist() == ["a", "b", "c"]
    for C, coef in zip(Cs, path.coefs, strict=True):
        single = LogisticRegression(C=C, l1_ratio=l1_ratio, standardize=True).fit(X, y)
        assert_allclose(coef, single.coef_[[1, 2, 0]], rtol=1e-6)


def test_a_path_says_when_fits_stop_short():
    with pytest.warns(ConvergenceWarning, match="stopped short"):
        logistic_path(*plain(), Cs=[100.0], max_iter=1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"Cs": [1, -1]}, "above 0"),
        ({"Cs": 0}, "Cs must be"),
        ({"Cs": []}, "Cs must be"),
        ({"span": 0.5}, "span"),
        ({"l1_ratio": 2}, "l1_ratio"),
        ({"penalty_factor": [0, 0, 0]}, "nothing to act on"),
        ({"penalty_factor": [1, -1, 1]}, "column 1"),
    ],
)
def test_impossible_requests_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        logistic_path(*plain(), **options)


def test_a_tall_ridge_path_is_optimal():
    X, y = random_problem(0, 12_000, 60, 3)
    path = logistic_path(X, y, Cs=[1e-4, 1e-3, 1e-2], l1_ratio=0, tol=1e-12)
    for C, coef, intercept in zip(path.Cs, path.coefs, path.intercepts, strict=True):
        assert violation(X, y, coef, intercept, C=C, l1_ratio=0) < 1e-6
