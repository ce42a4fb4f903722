"""Moments against their definitions, however the rows are stored and divided."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from samples import as_mixed, random_problem, source_of
from scipy import sparse

import linsep
from linsep.moments import by_class as moments


def definition(X, y, weight):
    classes = [(X[y == k], weight[y == k]) for k in np.unique(y)]
    mean = np.array([np.average(rows, axis=0, weights=w) for rows, w in classes])
    scatter = [np.cov(rows.T, aweights=w, bias=True) * w.sum() for rows, w in classes]
    return mean, np.array(scatter)


@pytest.mark.parametrize("store", [np.asarray, np.asfortranarray, sparse.csr_array, as_mixed])
@pytest.mark.parametrize("n_blocks", [1, 7])
@pytest.mark.parametrize("compiled", [False, True])
def test_moments_match_their_definitions(store, n_blocks, compiled, monkeypatch):
    if compiled:
        monkeypatch.setattr(moments, "_VALUES_WORTH_A_KERNEL", 100)
    X, y = random_problem(n_blocks, 300, 5, n_classes=3, density=0.6)
    X, y = X[np.argsort(y)] + [0, 1e6, 0, 0, 1e6], np.sort(y)
    weight = np.arange(300) % 5 / 3
    mean, scatter = definition(X, y, weight)
    source = source_of(store(X), y, weight, n_blocks=n_blocks)
    for function, want in [
        (moments.pooled_moments, scatter.sum(axis=0)),
        (moments.class_moments, scatter),
        (moments.column_moments, np.einsum("kjj->kj", scatter)),
    ]:
        got = source.sum_over(function, 3)
        assert_allclose(got.mean, mean, rtol=1e-12)
        assert_allclose(got.scatter, want, atol=1e-7)
        assert_allclose(got.overall.std**2, np.cov(X.T, aweights=weight, bias=True).diagonal())


def test_an_unlucky_probe_costs_no_digits():
    X, y = random_problem(0, 640, 2)
    X[:, 0] += 1e7
    X[::21, 0], weight = np.tile([1e9, -1e9], 16)[:31], (np.arange(640) % 21 > 0) * 1.0
    got = source_of(X, y, weight).sum_over(moments.pooled_moments, 2)
    assert_allclose(got.scatter, definition(X, y, weight)[1].sum(axis=0), atol=1e-6)


def test_a_gap_is_left_out_of_its_own_column_alone():
    X, y = random_problem(0, 100, 3)
    X[np.random.default_rng(1).random(X.shape) < [0, 0.2, 0.5]] = np.nan
    got = source_of(X, y, n_blocks=50).sum_over(moments.column_moments_skipping_nan, 2)
    assert_allclose(got.mean, [np.nanmean(X[y == k], axis=0) for k in (0, 1)])
    assert_allclose(got.variance, [np.nanvar(X[y == k], axis=0) for k in (0, 1)])
    assert_allclose(got.overall.std, np.nanstd(X, axis=0))


@pytest.mark.parametrize(
    ("name", "attributes"),
    [
        ("LinearDiscriminantAnalysis", ["priors_", "means_", "covariance_"]),
        ("QuadraticDiscriminantAnalysis", ["priors_", "means_", "covariance_"]),
        ("GaussianNB", ["class_prior_", "theta_", "var_"]),
        ("MultinomialNB", ["class_log_prior_", "feature_log_prob_"]),
        ("BernoulliNB", ["class_log_prior_", "feature_log_prob_"]),
        ("CategoricalNB", ["class_log_prior_", "feature_log_prob_"]),
    ],
)
def test_a_model_learns_itself_back_from_its_samples(name, attributes):
    X, y = random_problem(0, 300, 3, n_classes=3)
    X = np.digitize(X + X[:, :1] / 2, [-0.3, 0.5])
    model = getattr(linsep, name)().fit(X, np.array(["a", "b", "c"])[y])
    again = getattr(linsep, name)().fit(*model.sample(100_000, random_state=0))
    assert again.classes_.tolist() == ["a", "b", "c"]
    for attribute in attributes:
        assert_allclose(getattr(again, attribute), getattr(model, attribute), atol=0.05)


def test_fishers_directions_for_many_classes_solve_the_eigenproblem():
    X, y = random_problem(0, 300, 5, n_classes=4)
    model = linsep.FisherDiscriminant().fit(X, y)
    within, between, W = model.within_scatter_, model.between_scatter_, model.directions_.T
    assert_allclose(within + between, 300 * np.cov(X.T, bias=True))
    J = np.sort(np.linalg.eigvals(np.linalg.solve(within, between)).real)[::-1][:3]
    assert_allclose(between @ W, within @ W * J)
    assert model.criterion_ == pytest.approx(J.sum())
    lda = linsep.LinearDiscriminantAnalysis().fit(X, y)
    assert_allclose(model.decision_function(X), lda.decision_function(X))
    assert linsep.FisherDiscriminant(1).fit_transform(X, y).shape == (300, 1)


@pytest.mark.parametrize("name", ["MultinomialNB", "BernoulliNB"])
def test_the_compiled_count_checks_and_counts_alike(name, monkeypatch):
    monkeypatch.setattr(moments, "_VALUES_WORTH_A_KERNEL", 100)
    X, y = random_problem(0, 100, 8, n_classes=3, density=0.5)
    X, weight, model = np.abs(X), np.arange(100) % 3, getattr(linsep, name)()
    want = model.fit(X, y, weight).feature_count_
    assert_allclose(model.fit(sparse.csr_array(X), y, weight).feature_count_, want)
    for X[7, 1] in [np.nan, np.inf, -1][: 2 + (name == "MultinomialNB")]:
        with pytest.raises(linsep.InputError, match="row 7, column 1"):
            model.fit(sparse.csr_array(X), y)
