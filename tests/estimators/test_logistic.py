"""`LogisticRegression` as a scikit-learn user meets it."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn.exceptions
from numpy.testing import assert_allclose, assert_array_equal
from samples import plain, random_problem
from scipy import sparse
from sklearn import linear_model
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks
from versions import needs_scikit_learn

import linsep
from linsep import InputError, LogisticRegression

Z, Y = plain()
FRAME = pd.DataFrame(Z, columns=["a", "b", "c"])


@parametrize_with_checks([LogisticRegression()])
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize(
    "settings",
    [
        {},
        pytest.param(
            {"C": 0.05, "class_weight": "balanced"},
            marks=needs_scikit_learn("1.7", "classes balanced by their weights"),
        ),
        {"fit_intercept": False},
    ],
)
def test_reaches_what_scikit_learn_does_with_patience(n_classes, settings):
    X, y = random_problem(0, 300, 6, n_classes)
    weight = np.random.default_rng(0).random(300)
    theirs = linear_model.LogisticRegression(solver="newton-cholesky", tol=1e-12, **settings)
    ours = LogisticRegression(**settings).fit(X, y, weight)
    theirs.fit(X, y, weight)
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-8)
    assert_allclose(ours.intercept_, theirs.intercept_, atol=1e-8)
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-8)


def test_standardize_equals_scaling_first():
    X = Z * [100, 1, 0.01] + [5, 1e4, 0]
    scaled = make_pipeline(StandardScaler(), LogisticRegression(C=0.1)).fit(X, Y)
    ours = LogisticRegression(C=0.1, standardize=True).fit(X, Y)
    assert_allclose(ours.predict_proba(X), scaled.predict_proba(X), atol=1e-9)


def test_an_offset_stands_in_for_a_known_slope():
    whole = LogisticRegression(C=np.inf).fit(Z, Y)
    offset = Z[:, 2] * whole.coef_[0, 2]
    rest = LogisticRegression(C=np.inf).fit(Z[:, :2], Y, offset=offset)
    assert_allclose(rest.predict_proba(Z[:, :2], offset), whole.predict_proba(Z))
    assert_array_equal(rest.predict(Z[:, :2], offset), whole.predict(Z))


def test_grid_search_and_pickling():
    search = GridSearchCV(LogisticRegression(), {"C": [1e-6, 1]}, scoring="neg_log_loss")
    assert search.fit(FRAME, Y).best_params_ == {"C": 1}
    copy = pickle.loads(pickle.dumps(search))
    assert_array_equal(copy.predict_proba(FRAME), search.predict_proba(FRAME))


def test_warm_start_resumes():
    model = LogisticRegression(warm_start=True).fit(Z + 1000, Y)
    assert model.n_iter_[0] > 1
    assert model.fit(Z + 1000, Y).n_iter_[0] == 1


def test_a_fit_that_ends_short_says_so_to_either_filter():
    for category in (linsep.ConvergenceWarning, sklearn.exceptions.ConvergenceWarning):
        with pytest.warns(category, match="max_iter") as caught:
            model = LogisticRegression(max_iter=1).fit(Z, Y)
        assert caught[0].filename == __file__
    assert not model.converged_


def test_warnings_name_a_frames_columns():
    with pytest.warns(linsep.CollinearityWarning, match="'d' is determined by 'a'") as caught:
        LogisticRegression(penalty=None).fit(pl.from_pandas(FRAME.assign(d=FRAME.a)), Y)
    assert caught[0].message.columns == ["a", "d"]


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array, pd.DataFrame])
@pytest.mark.parametrize(("value", "word"), [(np.nan, "NaN"), (np.inf, "infinity")])
@pytest.mark.parametrize("settings", [{}, {"C": np.inf}, {"standardize": True}])
@pytest.mark.filterwarnings("error")
def test_values_that_are_not_finite(store, value, word, settings):
    damaged = Z.copy()
    damaged[7, 1] = value
    model = LogisticRegression(**settings)
    with pytest.raises(InputError, match=f"{word} at row 7, column 1"):
        model.fit(store(damaged), Y)
    for method in (model.fit(store(Z), Y).predict, model.predict_proba):
        with pytest.raises(InputError, match=f"{word} at row 7, column 1"):
            method(store(damaged))


WORDS = np.array(["no", "yes"])[Y].tolist()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((Z, [np.nan] * 5 + WORDS[5:]), "5 of the labels are missing, first at row 0"),
        ((Z, np.array([*WORDS[1:], None])), "1 of the labels is missing, first at row 199"),
        ((Z, pd.Series([*WORDS[1:], None], dtype="string")), "first at row 199"),
        ((Z, [*Y[1:], "1"]), "mix text .* 1 differ .* row 199"),
        ((Z, np.ones(200)), "only one class"),
        ((Z, Y, Y), "only one class .* whose weight"),
        ((Z, Y[1:]), "200 rows, but y has 199"),
        ((Z, Y, np.repeat([-1, 1], [20, 180])), "sample_weight must not be negative, but 20"),
        ((Z, Y, None, np.ones(3)), "200 rows, but offset has 3"),
        ((FRAME, pd.Series(Y).sample(frac=1, random_state=0)), "index of y differs"),
        ((FRAME.assign(town="Ely"), Y), "other values in 'town'"),
        ((Z * 1e200, Y), "too large"),
    ],
)
def test_bad_data_is_named(arguments, message):
    with pytest.raises(InputError, match=message):
        LogisticRegression().fit(*arguments)


@pytest.mark.parametrize(
    "settings",
    [
        {"C": -1},
        {"C": np.nan},
        {"l1_ratio": 2},
        {"tol": -1},
        {"max_iter": 0},
        {"solver": "magic"},
        {"penalty": "l3"},
        {"n_jobs": 0},
        {"class_weight": {"yes": 2}},
        {"class_weight": {0: 1, 1: 2, "yes": 2}},
        {"penalty_factor": [1, 2]},
    ],
)
def test_bad_settings_are_named(settings):
    with pytest.raises(InputError, match=next(iter(settings))):
        LogisticRegression(**settings).fit(Z, Y)


def test_reordered_columns_are_refused():
    with pytest.raises(ValueError, match="same order"):
        LogisticRegression().fit(FRAME, Y).predict(FRAME[["b", "a", "c"]])


def test_distance_and_foot_on_the_boundary():
    model = LogisticRegression().fit(Z[:, :2], Y)
    model.coef_, model.intercept_ = np.array([[3.0, 4.0]]), np.array([-5.0])
    assert_allclose(model.signed_distance([[3, 4], [0, 0]]), [4, -1])
    assert_allclose(model.project([[3, 4], [0, 0]]), [[0.6, 0.8]] * 2)


def test_with_more_classes_the_foot_ties_the_two_best():
    X, y = random_problem(0, 200, 3, 4)
    model = LogisticRegression().fit(X, y)
    feet, distances = model.project(X), model.signed_distance(X)
    scores = np.sort(model.decision_function(feet))
    assert_allclose(scores[:, -1], scores[:, -2], atol=1e-12)
    assert_allclose(np.linalg.norm(X - feet, axis=1), distances.max(axis=1))
    assert_array_equal(distances > 0, model.predict(X)[:, None] == range(4))


def test_an_elastic_net_is_an_even_mix_unless_another_is_given():
    X, y = random_problem(0, 100, 8)
    alone = pickle.loads(pickle.dumps(clone(LogisticRegression("elasticnet", C=0.1))))
    for model, l1_ratio in (alone, 0.5), (clone(alone).set_params(l1_ratio=0.0), 0):
        expected = LogisticRegression(C=0.1, l1_ratio=l1_ratio).fit(X, y)
        assert np.array_equal(model.fit(X, y).coef_, expected.coef_)


def test_the_advice_to_use_firths_method_can_be_followed():
    X, y = [[0], [1], [2], [3]], [0, 0, 1, 1]
    with pytest.warns(UserWarning, match="penalty='firth'"):
        LogisticRegression(C=np.inf).fit(X, y)
    with pytest.warns(UserWarning, match="keeps the estimates finite"):
        assert LogisticRegression("firth").fit(X, y).converged_
