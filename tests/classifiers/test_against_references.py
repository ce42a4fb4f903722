"""The moments models against R, and against scikit-learn where it has the same model."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from reference import cases
from scipy import sparse
from sklearn import discriminant_analysis, naive_bayes
from sklearn.covariance import OAS
from sklearn.datasets import load_digits, load_wine
from sklearn.linear_model import LinearRegression, Ridge
from versions import needs_scikit_learn

import linsep

WINE, DIGITS = load_wine(return_X_y=True), load_digits(return_X_y=True)


def fitted(model, case):
    X, y, _ = case.training()
    return model.fit(X, y)


def check_predictions(case, model, field="predictions_ml"):
    want = case.expected[field]
    case.assert_close(model.predict_proba(case.design()[0][want["rows"]]), want["proba"])


@cases("lda_*")
def test_lda_equals_r(case):
    model = fitted(linsep.LinearDiscriminantAnalysis(), case)
    check_predictions(case, model)
    case.assert_close(model.priors_, case.expected["priors"])
    case.assert_close(model.means_, case.expected["means"])
    case.assert_close(model.explained_variance_ratio_, case.expected["proportion_of_trace"])
    unbiased = np.sqrt(1 - len(model.classes_) / len(case.training_rows()))
    case.assert_close(model.scalings_ * unbiased, case.expected["scaling"])
    axes = np.array(case.expected["scaling"]).T
    unit = axes / np.linalg.norm(axes, axis=1, keepdims=True)
    fisher = fitted(linsep.FisherDiscriminant(), case)
    case.assert_close(np.abs(fisher.directions_), np.abs(unit))


@cases("qda_*")
def test_qda_equals_r(case):
    model = fitted(linsep.QuadraticDiscriminantAnalysis(), case)
    check_predictions(case, model)
    count = np.bincount(case.training()[1])[:, np.newaxis]
    log_det = np.log(model.scalings_ * count / (count - 1)).sum(axis=1)
    case.assert_close(log_det, case.expected["log_det"])


@cases("least_squares_*")
def test_least_squares_equals_r(case):
    model = fitted(linsep.LeastSquaresClassifier(), case)
    case.assert_close(np.column_stack([model.intercept_, model.coef_]), case.expected["coef"])
    want = case.expected["predictions"]
    case.assert_close(model.outputs(case.design()[0][want["rows"]]), want["scores"])


@cases("gaussian_nb_*")
def test_gaussian_naive_bayes_equals_r(case):
    model = fitted(linsep.GaussianNB(var_smoothing=0), case)
    check_predictions(case, model)
    count = model.class_count_[:, np.newaxis]
    case.assert_close(np.sqrt(model.var_ * count / (count - 1)), case.expected["sd"])


@cases("multinomial_nb_*", "bernoulli_nb_*")
def test_naive_bayes_on_words_equals_r(case):
    kind = linsep.BernoulliNB if case["kind"] == "bernoulli_nb" else linsep.MultinomialNB
    model = fitted(kind(alpha=case["params"]["alpha"]), case)
    case.assert_close(model.feature_log_prob_, case.expected["log_theta"])
    check_predictions(case, model, "predictions")


@pytest.mark.filterwarnings("ignore:.*has no value in")
@cases("categorical_nb_*", "gaussian_nb_*", "lda_*", "qda_*")
def test_a_table_gives_rs_probabilities(case):
    table = pl.read_csv(case.csv)
    name = case["kind"] if case["kind"] in ("lda", "qda") else "naive-bayes"
    model = linsep.fit(
        table[case.training_rows()], case["target"]["column"], features=case["features"], model=name
    )
    want = case.expected.get("predictions_ml") or case.expected["predictions"]
    order = [[str(label) for label in model.classes].index(c) for c in case["target"]["classes"]]
    case.assert_close(model.predict_proba(table[want["rows"]])[:, order], want["proba"])


def wide(n_rows=45, n_columns=510):
    rng = np.random.default_rng(0)
    y = np.arange(n_rows) % 3
    X = rng.standard_normal((n_rows, n_columns)) + rng.standard_normal((3, n_columns))[y] / 5
    X += rng.standard_normal((n_rows, 1))
    return X * (rng.random(X.shape) < 0.6) * rng.uniform(0.5, 2, n_columns), y


@pytest.mark.parametrize("data", [WINE, DIGITS, wide()], ids=["wine", "digits", "wide"])
@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("shrinkage", [0.3, "auto"])
@pytest.mark.parametrize(
    "name",
    [
        "LinearDiscriminantAnalysis",
        pytest.param(
            "QuadraticDiscriminantAnalysis", marks=needs_scikit_learn("1.9", "shrunk QDA")
        ),
    ],
)
def test_shrinkage_equals_scikit_learns(name, shrinkage, store, data):
    X, y = data
    priors = np.linspace(1, 2, y.max() + 1) / (1.5 * (y.max() + 1))
    settings = {"solver": "eigen", "shrinkage": shrinkage, "priors": priors, "tol": 1e-12}
    ours = getattr(linsep, name)(**settings).fit(store(X), y)
    if name.startswith("Linear"):
        settings["solver"] = "lsqr"
    theirs = getattr(discriminant_analysis, name)(**settings).fit(X, y)
    new = (X[:20] + X[-20:]) / 2
    scores = ours.decision_function(store(new)) - theirs.decision_function(new)
    assert_allclose(scores - scores[:, :1], 0, atol=1e-6)


@needs_scikit_learn("1.9", "maximum-likelihood covariances")
def test_lda_has_scikit_learns_attributes():
    settings = {"priors": [0.5, 0.2, 0.3], "n_components": 1}
    ours = linsep.LinearDiscriminantAnalysis(**settings).fit(*WINE)
    theirs = discriminant_analysis.LinearDiscriminantAnalysis(**settings).fit(*WINE)
    for name in "coef_", "intercept_", "xbar_", "means_", "explained_variance_ratio_":
        assert_allclose(getattr(ours, name), getattr(theirs, name), rtol=1e-9)
    assert_allclose(np.abs(ours.transform(WINE[0])), np.abs(theirs.transform(WINE[0])), rtol=1e-8)


@needs_scikit_learn("1.9", "maximum-likelihood covariances")
@pytest.mark.parametrize(
    "settings", [{"reg_param": 0.2}, {"solver": "eigen", "covariance_estimator": OAS()}]
)
def test_qda_has_scikit_learns_attributes(settings):
    settings = {**settings, "store_covariance": True}
    ours = linsep.QuadraticDiscriminantAnalysis(**settings).fit(*WINE)
    theirs = discriminant_analysis.QuadraticDiscriminantAnalysis(**settings).fit(*WINE)
    assert_allclose(ours.covariance_, theirs.covariance_, rtol=1e-7, atol=1e-9)
    assert_allclose(ours.scalings_, theirs.scalings_, rtol=1e-7)
    assert_allclose(ours.decision_function(WINE[0]), theirs.decision_function(WINE[0]), rtol=1e-8)


@pytest.mark.parametrize(
    ("name", "settings", "data"),
    [
        ("GaussianNB", {"var_smoothing": 0, "priors": [0.5, 0.2, 0.3]}, WINE),
        ("MultinomialNB", {"alpha": np.linspace(0.1, 2, 64), "fit_prior": False}, DIGITS),
        ("BernoulliNB", {"binarize": 4, "alpha": 0.5}, DIGITS),
        ("CategoricalNB", {"min_categories": 10}, DIGITS),
    ],
)
def test_naive_bayes_equals_scikit_learns(name, settings, data):
    X, y = data
    weight = np.random.default_rng(0).uniform(0.5, 2, len(y))
    ours = getattr(linsep, name)(**settings).fit(X, y, weight)
    theirs = getattr(naive_bayes, name)(**settings).fit(X, y, weight)
    assert_allclose(ours.predict_joint_log_proba(X), theirs.predict_joint_log_proba(X), rtol=1e-9)
    assert_allclose(ours.predict_log_proba(X), theirs.predict_log_proba(X), atol=1e-9)
    assert_allclose(ours.class_count_, theirs.class_count_)


@pytest.mark.filterwarnings("ignore::linsep.CollinearityWarning")
@pytest.mark.parametrize("alpha", [0, 3.0])
@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("shape", [(45, 60), (45, 1600), (300, 20)])
def test_least_squares_is_ridge_or_of_least_norm(shape, store, alpha):
    X, y = wide(*shape)
    X[:, 1], X[:, 2], X[:, 3] = 3 * X[:, 0], 0.1, X[:, 3] + 1000
    weight = np.arange(len(y)) % 4 / 2
    ours = linsep.LeastSquaresClassifier(alpha).fit(store(X), y, weight)
    peer = Ridge(alpha, solver="svd") if alpha else LinearRegression()
    theirs = peer.fit(X, np.eye(3)[y], weight)
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-9)
    assert_allclose(ours.intercept_, theirs.intercept_, atol=1e-6)


@pytest.mark.parametrize(("n_classes", "alpha"), [(2, 0), (3, 0.5)])
def test_wide_sparse_least_squares_iterates_to_the_dual_solution(n_classes, alpha):
    X = sparse.random_array((1600, 20_000), density=0.002, format="csr", random_state=0)
    y = np.arange(1600) % n_classes
    model = linsep.LeastSquaresClassifier(alpha).fit(X, y)
    assert model.n_iter_ > 1
    products = (X @ X.T).toarray()
    products += products.mean() - products.mean(axis=0) - products.mean(axis=1, keepdims=True)
    targets = np.eye(n_classes)[y] - np.bincount(y) / 1600
    coef = (X.T @ np.linalg.solve(products + alpha * np.eye(1600) + 1, targets)).T
    assert_allclose(model.coef_, coef[1:] - coef[:1] if n_classes == 2 else coef, atol=1e-8)
    with pytest.warns(linsep.ConvergenceWarning, match="after 2 iterations"):
        model.set_params(max_iter=2).fit(X, y)


def test_min_categories_may_be_unsigned():
    model = linsep.CategoricalNB(min_categories=np.array([4, 1], np.uint64))
    assert model.fit([[0, 2], [1, 0]], [0, 1]).n_categories_.tolist() == [4, 3]
