"""The perceptron and gradient descent, against loops written straight from their definitions."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from samples import PLAIN_COEF, plain, random_problem
from scipy import sparse
from scipy.special import expit, softmax
from sklearn import linear_model
from sklearn.metrics import log_loss
from sklearn.preprocessing import normalize

import linsep
from linsep.solvers.stochastic.learner import interpreted

Z, Y = plain()
SQUARE, XOR = np.array([[0.0, 0], [0, 1], [1, 0], [1, 1]]), [0, 1, 1, 0]
in_each_layout = pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def parameters(model):
    return np.vstack([model.intercept_, model.coef_.T])


def descend_by_hand(X, y, weight, batch_size, rate_at, alpha, n_epochs):
    """Yield the parameters after each step."""
    n_classes = y.max() + 1
    targets = np.eye(n_classes)[y][:, int(n_classes == 2) :]
    X = np.column_stack([np.ones(len(X)), X])
    theta, t = np.zeros((X.shape[1], targets.shape[1])), 0
    for _ in range(n_epochs):
        for start in range(0, len(X), batch_size):
            rows, t = slice(start, start + batch_size), t + 1
            scores = X[rows] @ theta
            errors = (expit(scores) if n_classes == 2 else softmax(scores, axis=1)) - targets[rows]
            gradient = X[rows].T @ (weight[rows, np.newaxis] * errors) / len(errors)
            gradient[1:] += alpha * theta[1:]
            theta = theta - rate_at(t) * gradient
            yield theta


@in_each_layout
@pytest.mark.filterwarnings("ignore::linsep.ConvergenceWarning")
@pytest.mark.parametrize("n_classes", [2, 7])
@pytest.mark.parametrize("batch_size", [1, 16, None])
@pytest.mark.parametrize("schedule", ["constant", "invscaling"])
def test_a_plain_rate_takes_exactly_the_textbooks_steps(store, n_classes, batch_size, schedule):
    X, y = random_problem(0, 100, 12, n_classes, density=0.3)
    weight = 1 + np.arange(100) % 3 / 2
    rate_at = (lambda t: 0.1) if schedule == "constant" else (lambda t: 0.1 / t**0.5)
    steps = list(descend_by_hand(X, y, weight, batch_size or 100, rate_at, 0.02, n_epochs=3))
    for average, want in (False, steps[-1]), (True, np.mean(steps, axis=0)):
        model = linsep.SGDClassifier(
            learning_rate=schedule, eta0=0.1, alpha=0.02, batch_size=batch_size, average=average
        )
        model.set_params(shuffle=False, max_iter=3, tol=None).fit(store(X), y, sample_weight=weight)
        assert_allclose(parameters(model), want, atol=1e-13)


@pytest.mark.filterwarnings("ignore::linsep.ConvergenceWarning")
@pytest.mark.parametrize("penalty", ["l2", "l1", "elasticnet"])
@pytest.mark.parametrize("schedule", ["constant", "optimal"])
def test_plain_steps_equal_scikit_learns(penalty, schedule):
    settings = {"penalty": penalty, "alpha": 0.05, "learning_rate": schedule, "eta0": 0.05}
    settings |= {"loss": "log_loss", "shuffle": False, "max_iter": 3, "tol": None}
    ours = linsep.SGDClassifier(**settings).fit(Z, Y)
    theirs = linear_model.SGDClassifier(**settings).fit(Z, Y)
    assert_allclose(parameters(ours), parameters(theirs), atol=1e-9)
    assert ours.t_ == theirs.t_


@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_interpreted_loop_takes_the_same_steps(n_classes):
    X, y = random_problem(0, 50, 4, n_classes, density=0.5)
    model = linsep.SGDClassifier(penalty="elasticnet", max_iter=3, tol=None)
    compiled = parameters(model.fit(X, y))
    with interpreted():
        assert_allclose(parameters(model.fit(X, y)), compiled)


def test_partial_fit_carries_on_the_same_steps():
    settings = {"learning_rate": "invscaling", "eta0": 0.3, "shuffle": False, "average": True}
    whole, pieces = (
        linsep.SGDClassifier(max_iter=1, tol=None, **settings),
        linsep.SGDClassifier(**settings),
    )
    for rows in np.arange(200).reshape(10, 20):
        pieces.partial_fit(Z[rows], Y[rows], classes=[0, 1])
    assert_allclose(parameters(pieces), parameters(whole.fit(Z, Y)))


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("scale", [1, 100])
@pytest.mark.parametrize("order", [np.arange(200), np.argsort(Y)], ids=["mixed", "sorted"])
def test_the_defaults_reach_the_least_loss_on_raw_columns_and_sorted_rows(seed, scale, order):
    X = Z * [scale, 1, 1] + [0, 0, scale]
    model = linsep.SGDClassifier(random_state=seed).fit(X[order], Y[order])
    assert model.converged_
    assert log_loss(Y, model.predict_proba(X)) < 0.426754 + 1e-3
    assert model.predict_proba(X)[:, 1].mean() == pytest.approx(0.565, abs=0.01)


@in_each_layout
@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"batch_size": 32},
        {"batch_size": None, "tol": 1e-5},
        {"penalty": "l1"},
        {"penalty": "elasticnet"},
        {"fit_intercept": False},
        {"class_weight": "balanced"},
        {"learning_rate": "adaptive"},
    ],
    ids=str,
)
def test_sgd_nears_the_minimum_of_its_objective(store, n_classes, settings):
    X, y = random_problem(1, 2000, 100, n_classes, density=0.1)
    X = np.abs(X) * np.geomspace(0.3, 10, 100) if not settings else X
    model = linsep.SGDClassifier(alpha=3e-3, **settings).fit(store(X), y)
    l1_ratio = {"l2": 0, "l1": 1, "elasticnet": 0.15}[model.penalty]
    shared = {name: getattr(model, name) for name in ("fit_intercept", "class_weight")}
    exact = linsep.LogisticRegression(C=1 / 6, l1_ratio=l1_ratio, **shared).fit(X, y)
    weight = 1 / np.bincount(y)[y] if model.class_weight else None

    def objective(fit):
        penalty = l1_ratio * np.abs(fit.coef_) + (1 - l1_ratio) / 2 * np.square(fit.coef_)
        return log_loss(y, fit.predict_proba(X), sample_weight=weight) + 3e-3 * penalty.sum()

    assert model.converged_
    assert objective(model) == pytest.approx(objective(exact), rel=3e-3)
    assert np.mean(model.coef_ == 0) >= 0.7 * np.mean(exact.coef_ == 0)


def test_a_stream_of_single_raw_rows_is_learned():
    X, y = random_problem(0, 1500, 4)
    X = X * [1000, 1, 0.1, 1] + [0, 500, 0, 0]
    model = linsep.SGDClassifier()
    for i in range(len(X)):
        model.partial_fit(X[i : i + 1], y[i : i + 1], classes=[0, 1])
    assert not model.notices_
    least = log_loss(y, linsep.LogisticRegression(C=10).fit(X, y).predict_proba(X))
    assert log_loss(y, model.predict_proba(X)) < least + 0.01


@pytest.mark.parametrize("size", [1, 20, 100])
def test_a_sorted_stream_is_noticed_once(size):
    model = linsep.SGDClassifier()
    with pytest.warns(linsep.ConvergenceWarning, match="sorted by label") as caught:
        for rows in np.argsort(Y).reshape(-1, size):
            model.partial_fit(Z[rows], Y[rows], classes=[0, 1])
    assert len(caught) == 1


def test_a_fit_that_ends_far_from_the_minimum_says_so():
    with pytest.warns(linsep.ConvergenceWarning, match="worse than"):
        assert not linsep.SGDClassifier(learning_rate="optimal").fit(Z * [100, 1, 1], Y).converged_
    order = np.argsort(Y)
    with pytest.warns(linsep.ConvergenceWarning, match="Shuffle"):
        linsep.SGDClassifier(learning_rate="constant", eta0=0.1, shuffle=False).fit(
            Z[order], Y[order]
        )
    with pytest.warns(linsep.ConvergenceWarning, match="max_iter"):
        linsep.SGDClassifier(max_iter=2).fit(Z, Y)


def test_stopping_by_step_size():
    settings = {"learning_rate": "constant", "eta0": 2, "batch_size": None, "penalty": None}
    model = linsep.SGDClassifier(tol=None, step_tol=1e-9, **settings).fit(Z, Y)
    assert model.n_iter_ < 1000
    assert_allclose(parameters(model)[:, 0], PLAIN_COEF, atol=1e-7)


def test_stopping_by_held_out_loss_returns_the_best_epoch():
    X, y = random_problem(0, 150, 100)
    settings = {"learning_rate": "constant", "early_stopping": True, "validation_fraction": 0.3}
    model = linsep.SGDClassifier(tol=0, **settings).fit(X, y)
    best = int(np.argmin(model.validation_losses_)) + 1
    assert model.n_iter_ == best + 5
    assert model.loss_curve_[-1] < model.loss_curve_[best - 1]
    shorter = linsep.SGDClassifier(tol=None, max_iter=best, **settings).fit(X, y)
    assert_array_equal(model.coef_, shorter.coef_)


@in_each_layout
@pytest.mark.parametrize("solver", ["gd", "sgd"])
@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize(
    "settings", [{"C": np.inf}, {"C": 0.1}, {"C": 0.1, "l1_ratio": 1}], ids=str
)
def test_descent_as_a_solver_reaches_the_same_minimum(store, solver, n_classes, settings):
    X, y = random_problem(0, 300, 6, n_classes, density=0.5)
    X = X * [1, 100, 0.1, 1, 1, 1] + [0, 0, 0, 50, 0, 0]
    offset = np.random.default_rng(0).random(300 if n_classes == 2 else (300, 3))
    fit = {"sample_weight": np.arange(300) % 3, "offset": offset}
    model = linsep.LogisticRegression(solver=solver, **settings).fit(store(X), y, **fit)
    exact = linsep.LogisticRegression(**settings).fit(X, y, **fit)
    assert model.converged_
    assert_allclose(model.predict_proba(X), exact.predict_proba(X), atol=1e-5)
    assert_array_equal(model.coef_ == 0, exact.coef_ == 0)


def perceptron_by_hand(X, y, n_epochs):
    """Yield the weights of three or more classes after each visit."""
    W = np.zeros((X.shape[1] + 1, y.max() + 1))
    for _ in range(n_epochs):
        for x, own in zip(np.column_stack([np.ones(len(X)), X]), y, strict=True):
            if (predicted := np.argmax(x @ W)) != own:
                W[:, own] += x
                W[:, predicted] -= x
            yield W.copy()


@in_each_layout
@pytest.mark.filterwarnings("ignore::linsep.ConvergenceWarning")
def test_the_perceptron_of_many_classes_and_its_average(store):
    X, y = random_problem(0, 80, 6, n_classes=6, density=0.5)
    X = np.round(4 * X)
    visits = list(perceptron_by_hand(X, y, 4))
    for average, want in (False, visits[-1]), (True, np.mean(visits, axis=0)):
        model = linsep.Perceptron(max_iter=4, shuffle=False, average=average)
        assert_allclose(parameters(model.fit(store(X), y)), want, atol=1e-11)
        pieces = linsep.Perceptron(shuffle=False, average=average)
        for rows in np.tile(np.arange(80), 4).reshape(-1, 20):
            pieces.partial_fit(store(X[rows]), y[rows], classes=range(6))
        assert_allclose(parameters(pieces), want, atol=1e-11)
        assert pieces.n_updates_ == model.n_updates_


def test_the_perceptron_separates_separable_rows_or_says_that_it_did_not():
    side = Z @ [1, -2, 0.5] - 0.5
    X, y = Z[np.abs(side) > 0.05], side[np.abs(side) > 0.05] > 0
    for scale, max_iter in (1, 1000), (0.01, 100_000):
        model = linsep.Perceptron(max_iter=max_iter).fit(scale * X, y)
        assert model.converged_
        assert model.score(scale * X, y) == 1
    with pytest.warns(linsep.ConvergenceWarning, match="did not converge"):
        assert not linsep.Perceptron(tol=1e-3).fit(0.01 * X, y).converged_


@pytest.mark.filterwarnings("ignore::linsep.ConvergenceWarning")
def test_the_pocket_holds_the_best_weights_ever_visited():
    model = linsep.Perceptron(pocket=True, trace=True, max_iter=5).fit(Z, Y)
    best = max(np.mean((Z @ u.coef[0] + u.intercept >= 0) == Y) for u in model.trace_)
    assert model.score(Z, Y) == best
    assert linsep.Perceptron(pocket=True, max_iter=200).fit(SQUARE, XOR).score(SQUARE, XOR) == 0.75


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ({"loss": "huber"}, "log_loss"),
        ({"learning_rate": "fast"}, "learning_rate is 'fast'; choose from 'auto'"),
        ({"learning_rate": "constant", "eta0": 0}, "eta0 must be a number above 0"),
        ({"batch_size": 0.5}, "batch_size must be a whole number"),
        ({"class_weight": {5: 1}}, "5"),
        ({"early_stopping": True, "validation_fraction": 1e-9}, "none to judge by"),
    ],
)
def test_bad_settings_are_refused_by_name(settings, complaint):
    with pytest.raises(linsep.InputError, match=complaint):
        linsep.SGDClassifier(**settings).fit(Z, Y)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_wide_rows_of_unit_length_reach_the_minimum(n_classes):
    X = normalize(sparse.random_array((3000, 12_000), density=0.003, format="csr", random_state=0))
    y = (X @ np.random.default_rng(0).standard_normal((12_000, n_classes))).argmax(axis=1)
    model = linsep.SGDClassifier(alpha=5e-4).fit(X, y)
    exact = linsep.LogisticRegression(C=1 / 1.5).fit(X, y)
    assert_allclose(model.predict_proba(X), exact.predict_proba(X), atol=0.02)


def test_a_lasso_on_a_few_rows_keeps_the_weights_that_pay():
    # By symmetry w = (-v, v), and the slope 1/2 σ(-v) of the mean loss equals alpha.
    X, y = np.repeat(np.eye(2), 4, axis=0), np.repeat([0, 1], 4)
    model = linsep.SGDClassifier(penalty="l1", alpha=0.2, fit_intercept=False).fit(X, y)
    assert_allclose(model.coef_[0], [-np.log(1.5), np.log(1.5)], atol=0.1)
