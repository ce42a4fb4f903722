"""Worked examples of PRML chapter 4 and SLP chapter 5, with their numbers."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, softmax
from scipy.stats import multivariate_normal, norm
from sklearn.datasets import load_iris

import linsep
from linsep.objective.logistic_terms import logistic_terms

SQUARE = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
AND, XOR = np.array([-1, -1, -1, 1]), np.array([-1, 1, 1, -1])
IRIS, SPECIES = load_iris(return_X_y=True)


def column(values):
    return np.array(values, float)[:, np.newaxis]


def boundary(model):
    return -model.intercept_[0] / model.coef_[0, 0]


def line(coef, intercept):
    model = linsep.Perceptron(max_iter=100).fit(SQUARE, [0, 0, 0, 1])
    model.coef_, model.intercept_ = np.array([coef], float), np.array([intercept], float)
    return model


def test_distance_and_foot_on_the_boundary():
    model = line([3, 4], -5)
    assert_allclose(model.signed_distance(np.array([[3, 4], [0, 0]])), [4, -1])
    assert_allclose(model.project(np.array([[3, 4]])), [[0.6, 0.8]])


def test_one_against_the_rest_leaves_rows_that_two_classes_or_none_claim():
    model = linsep.OneVsRestClassifier(linsep.LeastSquaresClassifier()).fit(IRIS[:, 2:], SPECIES)
    model.estimators_ = [line([1, 0], 0), line([0, 1], 0), line([0, 0], -1)]
    points = np.array([[1, 1], [1, -1], [-1, 1], [-1, -1]])
    assert_array_equal(model.ambiguous(points), [True, False, False, True])


def test_one_against_one_leaves_a_triangle_of_ties():
    model = linsep.OneVsOneClassifier(linsep.LeastSquaresClassifier()).fit(IRIS[:, 2:], SPECIES)
    # Positive scores vote for the later class of the pairs (1, 2), (1, 3) and (2, 3).
    model.estimators_ = [line([-1, 0], 0), line([-1, -1], 1), line([0, -1], 0)]
    points = np.array([[0.25, 0.25], [2, 2], [-1, 1.5], [0.25, -1]])
    assert_array_equal(model.ambiguous(points), [True, False, False, False])
    assert_array_equal(model.predict(points[1:]), [0, 1, 2])


def test_regions_of_the_largest_score_are_convex():
    model = linsep.LinearDiscriminantAnalysis().fit(IRIS, SPECIES)
    first, second = np.random.default_rng(0).uniform(0, 8, (2, 2000, 4))
    same = model.predict(first) == model.predict(second)
    assert_array_equal(model.predict(0.3 * first + 0.7 * second)[same], model.predict(first)[same])


def test_least_squares_outputs_sum_to_one_but_are_not_probabilities():
    model = linsep.LeastSquaresClassifier().fit(IRIS, SPECIES)
    outputs = model.outputs(IRIS)
    assert_allclose(outputs.sum(axis=1), 1, atol=1e-14, rtol=0)
    assert_allclose([outputs.min(), outputs.max()], [-0.424265, 1.203148], atol=5e-7)
    assert np.bincount(SPECIES[model.predict(IRIS) == SPECIES]).tolist() == [50, 34, 43]
    ridge = linsep.LeastSquaresClassifier(alpha=30).fit(IRIS, SPECIES)
    assert_allclose(ridge.outputs(IRIS).sum(axis=1), 1, atol=1e-14, rtol=0)


def test_correct_outliers_pull_least_squares_but_not_logistic_regression():
    x, t = [-4, -3, -2, -1, 1, 2, 3, 4], [0] * 4 + [1] * 4
    assert boundary(linsep.LeastSquaresClassifier().fit(column(x), t)) == pytest.approx(0)
    X, t = column([*x, 40, 50, 60]), [*t, 1, 1, 1]
    pulled = linsep.LeastSquaresClassifier().fit(X, t)
    assert boundary(pulled) == pytest.approx(1.563380, abs=5e-7)
    assert X[pulled.predict(X) != t].tolist() == [[1]]
    assert boundary(linsep.LogisticRegression(C=1).fit(X, t)) == pytest.approx(0, abs=1e-6)


def test_least_squares_masks_the_middle_class_and_softmax_does_not():
    X, t = column([-5, -4, -3, -1, 1, 3, 4, 5]), [0, 0, 0, 1, 1, 2, 2, 2]
    with pytest.warns(linsep.MaskingWarning, match="never predicts class 1"):
        model = linsep.LeastSquaresClassifier().fit(X, t)
    assert_allclose(model.intercept_, [3 / 8, 1 / 4, 3 / 8])
    assert_allclose(model.coef_[:, 0], [-2 / 17, 0, 2 / 17], atol=1e-15)
    assert linsep.LogisticRegression(C=1).fit(X, t).score(X, t) == 1


def midway_errors(X, t, direction):
    y = X @ direction
    return np.count_nonzero((y >= (y[t == 0].mean() + y[t == 1].mean()) / 2) != t)


def test_fishers_direction_separates_what_the_mean_difference_does_not():
    first = np.array([[0, 0], [1, 2], [2, 1], [3, 3], [4, 4], [-1, -1]])
    X, t = np.vstack([first, first + np.array([3, 0])]), np.repeat([0, 1], 6)
    model = linsep.FisherDiscriminant().fit(X, t)
    assert_allclose(model.within_scatter_, [[35, 33], [33, 35]])
    assert_allclose(model.between_scatter_, [[9, 0], [0, 0]])
    assert_allclose(model.mean_difference_, [1, 0])
    assert model.criterion(model.mean_difference_) == pytest.approx(0.257143, abs=5e-7)
    assert midway_errors(X, t, model.mean_difference_) == 3
    assert_allclose(model.direction_, [0.727589, -0.686013], atol=5e-7)
    assert model.criterion_ == pytest.approx(2.316176, abs=5e-7)
    projected = model.transform(model.means_)[:, 0]
    assert projected[1] - projected[0] == pytest.approx(2.182768, abs=5e-7)
    assert model.threshold_ == pytest.approx(projected.mean())
    assert model.score(X, t) == 1


def test_fisher_on_two_species_is_least_squares():
    X, t = IRIS[50:], SPECIES[50:] - 1
    model = linsep.FisherDiscriminant().fit(X, t)
    assert_allclose(model.direction_, [-0.226850, -0.355850, 0.444612, 0.790083], atol=5e-7)
    assert model.criterion_ == pytest.approx(0.145091, abs=5e-7)
    assert midway_errors(X, t, model.direction_) == np.count_nonzero(model.predict(X) != t) == 3
    assert model.criterion(model.mean_difference_) == pytest.approx(0.055928, abs=5e-7)
    assert midway_errors(X, t, model.mean_difference_) == 11
    coef = linsep.LeastSquaresClassifier().fit(X, t).coef_[0]
    assert_allclose(coef / np.linalg.norm(coef), model.direction_)


def test_fishers_threshold_is_where_the_projected_gaussians_cross():
    X, t = IRIS[80:], SPECIES[80:] - 1
    model = linsep.FisherDiscriminant().fit(X, t)
    y = model.transform(X)[:, 0]
    low, high = (
        np.mean(t == k) * norm(y[t == k].mean(), y[t == k].std()).pdf(model.threshold_)
        for k in (0, 1)
    )
    assert low == pytest.approx(high, rel=1e-10)
    assert y[t == 0].mean() < model.threshold_ < y[t == 1].mean()


def textbook_perceptron(t, **settings):
    model = linsep.Perceptron(eta0=0.5, shuffle=False, trace=True, **settings)
    return model.fit(SQUARE, t, coef_init=[1, 1], intercept_init=0)


def weights(of):
    return [*of.intercept.tolist(), *of.coef[0].tolist()]


def test_the_perceptron_learns_and_in_five_updates():
    model = textbook_perceptron(AND)
    assert [(update.visit, update.row, weights(update)) for update in model.trace_] == [
        (1, 0, [-0.5, 1, 1]),
        (2, 1, [-1, 1, 0.5]),
        (3, 2, [-1.5, 0.5, 0.5]),
        (4, 3, [-1, 1, 1]),
        (6, 1, [-1.5, 1, 0.5]),
    ]
    assert model.converged_
    assert model.n_updates_ == 5
    assert model.decision_function(SQUARE).tolist() == [-1.5, -1, -0.5, 0]
    assert_array_equal(model.predict(SQUARE), AND)  # a score of 0 is positive


def test_on_xor_the_perceptron_cycles_and_says_so():
    with pytest.warns(linsep.ConvergenceWarning, match="4 mistakes in epoch 12"):
        model = textbook_perceptron(XOR, max_iter=12)
    assert not model.converged_
    late = [update for update in model.trace_ if update.visit >= 24]
    assert [update.visit for update in late] == list(range(24, 49))
    assert all(weights(update) == [0, -0.5, 0] for update in late[::4])


def test_the_sigmoid_is_symmetric_and_steepest_at_zero():
    a = np.arange(-8, 8, 0.25)
    _, of_minus_a, slope = logistic_terms(a)
    assert_allclose(of_minus_a, 1 - expit(a))
    assert_allclose(slope, (expit(a + 1e-5) - expit(a - 1e-5)) / 2e-5, rtol=1e-7)
    assert (a[slope.argmax()], slope.max()) == (0, 0.25)


def test_gaussians_with_one_covariance_give_a_linear_score():
    X, t = IRIS[70:], SPECIES[70:] - 1
    m0, m1 = X[t == 0].mean(axis=0), X[t == 1].mean(axis=0)
    inverse = np.linalg.inv(np.cov((X - np.array([m0, m1])[t]).T, bias=True))
    model = linsep.LinearDiscriminantAnalysis().fit(X, t)
    assert_allclose(model.coef_[0], inverse @ (m1 - m0))
    assert_allclose(model.intercept_, (m0 @ inverse @ m0 - m1 @ inverse @ m1) / 2 + np.log(50 / 30))


def test_the_posterior_is_the_softmax_of_the_log_joint_density():
    classes = (IRIS[k == SPECIES] for k in range(3))
    joint = [multivariate_normal(X.mean(0), np.cov(X.T, bias=True)).logpdf(IRIS) for X in classes]
    model = linsep.QuadraticDiscriminantAnalysis().fit(IRIS, SPECIES)
    assert_allclose(model.predict_proba(IRIS), softmax(np.transpose(joint), axis=1), rtol=1e-9)


@pytest.mark.filterwarnings("ignore::linsep.CollinearityWarning")
@pytest.mark.parametrize(("copies", "naive"), [(1, 0.8), (2, 0.941176), (3, 0.984615)])
def test_naive_bayes_counts_a_copied_word_again(copies, naive):
    X = np.tile(column([1] * 8 + [0] * 2 + [1] * 2 + [0] * 8), copies)
    t = np.repeat([1, 0], 10)
    for model in linsep.BernoulliNB(alpha=0), linsep.CategoricalNB(alpha=0):
        assert model.fit(X, t).predict_proba(X)[0, 1] == pytest.approx(naive, abs=5e-7)
    logistic = linsep.LogisticRegression(C=np.inf).fit(X, t)
    assert logistic.predict_proba(X)[0, 1] == pytest.approx(0.8)
