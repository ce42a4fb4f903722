"""A huge value that agrees with its row's class adds nothing to the loss, so it changes nothing."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from optimality import violation
from scipy import sparse

import linsep
from linsep import LogisticRegression

pytestmark = pytest.mark.filterwarnings("error")


def with_huge_values(size, n_classes=2, columns=(0,), n_rows=400):
    """Return the rows, their classes, and a mask of the ordinary ones."""
    rng = np.random.default_rng(7)
    X = rng.standard_normal((n_rows, 3))
    scores = np.outer(X @ [1.5, 1, 0], np.arange(n_classes) == 1)
    y = (scores + rng.gumbel(size=scores.shape)).argmax(axis=1)
    row = np.flatnonzero(y == 1)[3]
    X[row, list(columns)] = size
    return X, y, np.arange(n_rows) != row


@pytest.mark.parametrize(("size", "n_classes"), [(1e12, 2), (3.4e38, 2), (1e12, 3)])
@pytest.mark.parametrize(
    "settings", [{}, {"C": np.inf}, {"l1_ratio": 0.5}, {"solver": "irls"}], ids=str
)
def test_the_fit_is_that_of_the_other_rows(size, n_classes, settings):
    X, y, others = with_huge_values(size, n_classes)
    expected = LogisticRegression(**settings).fit(X[others], y[others])
    assert_allclose(LogisticRegression(**settings).fit(X, y).coef_, expected.coef_, atol=1e-6)


@pytest.mark.parametrize("columns", [(0,), (0, 1)])
def test_estimates_and_errors_are_those_of_the_other_rows(columns):
    X, y, others = with_huge_values(1e15, columns=columns)
    data = pl.DataFrame(X, ["a", "b", "c"], orient="row").with_columns(y=y)
    model, expected = (
        linsep.fit(rows, formula="y ~ a + b + c") for rows in (data, data.filter(others))
    )
    assert not {notice.kind for notice in model.notices} & {"separation", "collinearity"}
    for name in "estimate", "std_error":
        assert_allclose(model.coefficients()[name], expected.coefficients()[name], rtol=1e-5)


def test_a_huge_value_hides_no_separation():
    X, y, _ = with_huge_values(1e12)
    X[:, 2] = (y == 1) & (np.arange(len(y)) > 380)
    with pytest.warns(linsep.SeparationWarning) as caught:
        LogisticRegression(C=np.inf).fit(X, y)
    assert caught[0].message.columns == [2]


def test_a_tall_fit_meets_a_huge_value_that_its_sample_missed():
    X, y, others = with_huge_values(-1e9, n_rows=20_000)
    model = LogisticRegression().fit(X, y)
    # This value contradicts the other rows, so it holds its column's coefficient at about 0.
    expected = LogisticRegression().fit(X[others, 1:], y[others])
    assert_allclose(model.coef_[0], [0, *expected.coef_[0]], atol=1e-6)


def test_a_weak_lasso_goes_all_the_way_along_a_flat_direction():
    """Each row's counts sum to 2, so the columns together repeat the intercept."""
    rng = np.random.default_rng(0)
    columns = np.minimum(rng.zipf(1.5, 2 * 6000), 220) - 1
    X = sparse.csr_array((np.ones(12_000), (np.arange(6000).repeat(2), columns)))
    y = (X @ rng.standard_normal(220) + rng.logistic(size=6000) > 3).astype(int)
    model = LogisticRegression(penalty="l1", C=3000).fit(X, y)
    assert violation(X, y, model.coef_, model.intercept_, C=3000) < 1e-3
