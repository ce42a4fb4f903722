"""Hessians from samples of the rows, and the products that make small and thin fits quick."""

import numpy as np
import pytest
from scipy.special import expit

from linsep import LogisticRegression
from linsep.designs import Dense
from linsep.objective.hessian import single_gram
from linsep.solvers.smooth.preconditioners import close_classes


@pytest.mark.parametrize("n_rows", [256, 301])
def test_thin_products_match_numpy(n_rows):
    rng = np.random.default_rng(0)
    X, coef, values = (rng.normal(size=s) for s in [(n_rows, 512), (512, 5), (n_rows, 5)])
    np.testing.assert_allclose(Dense(X).matvec(coef), X @ coef, atol=1e-11)
    np.testing.assert_allclose(Dense(X).rmatvec(values), X.T @ values, atol=1e-11)


def test_a_single_gram_is_centred_before_it_is_rounded():
    rng = np.random.default_rng(0)
    X, rows, weight = rng.normal(size=(5000, 40)), np.arange(0, 5000, 2), rng.random(2500)
    bordered = np.c_[np.ones(2500), X[rows]]
    found = single_gram(Dense(X + 1e8, np.full(40, 1e8)), rows, weight)
    np.testing.assert_allclose(found, bordered.T * weight @ bordered, atol=0.01)


def test_classes_that_are_confused_only_with_each_other_form_one_group():
    kinds = np.array([0, 1, 0, 1, 1, 0])
    members = close_classes(np.where(kinds == kinds[:, np.newaxis], 100.0, 1.0))
    np.testing.assert_array_equal(members[:, :6], np.eye(6))
    assert members[:, 6:].T.tolist() in ([kinds.tolist()], [(1 - kinds).tolist()])
    assert close_classes(np.ones((6, 6))).shape == (6, 6)


@pytest.mark.parametrize(("unit", "twin"), [(1.0, 1.0), (1e25, 1.0), (1e3, 1e-5)])
def test_skewed_columns_and_rare_flags_reach_the_minimum(unit, twin):
    """The last two are beyond the range, and the digits, of single precision."""
    rng = np.random.default_rng(0)
    X = np.c_[rng.lognormal(size=(20_000, 50)), rng.random((20_000, 20)) < 0.002]
    y = rng.random(len(X)) < expit(X @ rng.normal(0, 0.2, 70) - 4)
    X[:, 1] = X[:, 0] + twin * X[:, 1]
    X[:, :2] *= unit
    model = LogisticRegression().fit(X, y)
    proba, bordered = expit(model.decision_function(X)), np.c_[np.ones(len(X)), X]
    gradient = bordered.T @ (proba - y) + np.r_[0, model.coef_[0]]
    hessian = bordered.T * (proba * (1 - proba)) @ bordered + np.diag(np.r_[0, np.ones(70)])
    scale = hessian.diagonal() ** -0.5
    step = scale * np.linalg.solve(hessian * np.outer(scale, scale), scale * gradient)
    assert gradient @ step / 2 < 1e-8 * model.history_[-1].objective
