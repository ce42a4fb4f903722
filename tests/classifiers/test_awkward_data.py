"""Every model on data that trips other libraries: odd units, weights, ranks and storages."""

import pickle
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from samples import STORAGES, plain, random_problem
from scipy import sparse
from sklearn.base import clone

import linsep

Z, Y = plain()
COUNTS = np.round(np.abs(2 * Z))
LDA, QDA = linsep.LinearDiscriminantAnalysis, linsep.QuadraticDiscriminantAnalysis
MEASURING = [
    linsep.LeastSquaresClassifier(),
    linsep.FisherDiscriminant(),
    LDA(),
    LDA(shrinkage="diagonal"),
    QDA(),
    linsep.GaussianNB(),
]
COUNTING = [linsep.MultinomialNB(), linsep.BernoulliNB(), linsep.CategoricalNB()]
ONLINE = [linsep.Perceptron(max_iter=3), linsep.SGDClassifier()]
TWO_PASSES = [LDA(shrinkage="auto"), QDA(shrinkage="auto")]
WRAPPERS = [linsep.OneVsRestClassifier(LDA()), linsep.OneVsOneClassifier(LDA())]
ODD_UNITS = {
    "mixed": Z * [1e-8, 1, 1e9],
    "timestamp": Z * [2.6e6, 1, 1] + [1.7e9, 0, 0],
    "far from zero": Z * [1e-2, 1, 1] + [1e6, 0, 0],
    "small": Z * 1e-3,
}

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "ignore:The perceptron did not")


def each(*groups):
    return pytest.mark.parametrize("model", [m for group in groups for m in group], ids=repr)


def features(model):
    return COUNTS if any(model is counting for counting in COUNTING) else Z


def scores(model, X):
    has_scores = hasattr(model, "decision_function")
    return model.decision_function(X) if has_scores else model.predict_log_proba(X)


@each(MEASURING, TWO_PASSES, ONLINE[1:])
@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("units", ODD_UNITS)
def test_units_and_origins_do_not_matter(model, units, store):
    model = clone(model).set_params(**{"penalty": None} if hasattr(model, "penalty") else {})
    X = store(ODD_UNITS[units])
    got, want = scores(clone(model).fit(X, Y), X), scores(model.fit(Z, Y), Z)
    if isinstance(model, linsep.FisherDiscriminant):  # whose scores are in the columns' units
        got, want = got / got.std(), want / want.std()
    assert_allclose(got, want, atol=1e-6)
    assert not clone(model).fit(X, Y).notices_


@pytest.mark.parametrize("units", ODD_UNITS)
@pytest.mark.parametrize(
    ("kind", "want"), [(LDA, 0.7455203263), (QDA, 0.7685286229), (linsep.GaussianNB, 0.7405636886)]
)
def test_probabilities_equal_their_closed_forms(kind, want, units):
    X = ODD_UNITS[units]
    assert kind().fit(X, Y).predict_proba(X)[0, 1] == pytest.approx(want, abs=2e-8)


@each(MEASURING, COUNTING, TWO_PASSES, ONLINE)
@pytest.mark.parametrize("storage", STORAGES)
def test_storage_does_not_matter(model, storage):
    X = features(model)
    stored = STORAGES[storage](X)
    before = pickle.dumps(stored)
    got = scores(clone(model).fit(stored, Y), stored)
    assert_allclose(got, scores(clone(model).fit(X, Y), X), atol=1e-10)
    assert pickle.dumps(stored) == before


@each(MEASURING, COUNTING, ONLINE)
def test_a_read_only_memory_map_is_fine(model, tmp_path):
    X = features(model)
    np.save(tmp_path / "X.npy", X)
    mapped = np.load(tmp_path / "X.npy", mmap_mode="r")
    assert_array_equal(scores(clone(model).fit(mapped, Y), X), scores(clone(model).fit(X, Y), X))


@each(
    MEASURING,
    COUNTING,
    TWO_PASSES,
    WRAPPERS,
    [linsep.LeastSquaresClassifier(2, class_weight="balanced")],
)
def test_weights_equal_repeated_rows(model):
    X, weight, y = features(model), np.arange(200) % 4, Y + (Z[:, 2] > 0.5) * (model in WRAPPERS)
    weighted = clone(model).fit(X, y, sample_weight=weight)
    repeated = clone(model).fit(X.repeat(weight, axis=0), y.repeat(weight))
    kept = X[weight > 0]
    assert_allclose(scores(weighted, kept), scores(repeated, kept), atol=1e-11)


@each(MEASURING, COUNTING, TWO_PASSES, ONLINE)
def test_a_row_of_no_weight_changes_nothing(model):
    X = features(model)
    padded = clone(model).fit(np.vstack([X, [1e9, 0, 0]]), [*Y, 0], sample_weight=[1] * 200 + [0])
    assert_allclose(scores(padded, X), scores(clone(model).fit(X, Y), X), atol=1e-11)


@each(MEASURING, COUNTING, ONLINE, WRAPPERS)
def test_bad_input_is_refused_by_name(model):
    X, model = features(model).copy(), clone(model)
    with pytest.raises(linsep.InputError, match="weight"):
        model.fit(X, Y, sample_weight=np.where(np.arange(200) < 20, -1, 1))
    with pytest.raises(linsep.InputError, match="one class"):
        model.fit(X, np.ones(200))
    good = clone(model).fit(X, Y)
    for X[7, 1] in np.nan, np.inf, -np.inf:
        with pytest.raises(linsep.InputError, match=r"row 7, column 1"):
            model.fit(X, Y)
        with pytest.raises(linsep.InputError, match=r"row 7, column 1"):
            good.predict(X)


@each(MEASURING, COUNTING)
@pytest.mark.filterwarnings("ignore::linsep.LinsepWarning")
@pytest.mark.parametrize("size", [1, 20])
def test_partial_fit_of_sorted_batches_equals_the_whole(model, size):
    X = features(model) if model in COUNTING else Z * [1e3, 1e-3, 1] + [0, 10, 0]
    y, pieces = Y + (Z[:, 2] > 0.5), clone(model)
    for rows in np.argsort(y, kind="stable").reshape(-1, size):
        pieces.partial_fit(X[rows], y[rows], classes=[0, 1, 2])
    want = scores(clone(model).fit(X, y), X)
    assert_allclose(scores(pieces, X), want, atol=1e-8)
    continued = clone(model).fit(X[:100], y[:100]).partial_fit(X[100:], y[100:])
    assert_allclose(scores(continued, X), want, atol=1e-8)


@each(MEASURING, COUNTING)
def test_a_refused_batch_leaves_the_model_as_it_was(model):
    X = features(model)
    pieces = clone(model).partial_fit(X[:100], Y[:100], classes=[0, 1])
    with pytest.raises(linsep.InputError, match="NaN"):
        pieces.partial_fit(X[:5] * np.nan, Y[:5])
    pieces.partial_fit(X[100:], Y[100:])
    assert_allclose(scores(pieces, X), scores(clone(model).fit(X, Y), X), atol=1e-10)


@pytest.mark.parametrize("kind", [LDA, QDA, linsep.LeastSquaresClassifier])
def test_a_repeated_column_is_named_and_a_constant_one_ignored(kind):
    X = np.column_stack([Z, Z[:, 0], np.full(200, 0.1)])
    with pytest.warns(linsep.CollinearityWarning) as caught:
        model = kind().fit(X, Y)
    assert caught[0].message.columns == [0, 3]
    assert_allclose(scores(model, X), scores(kind().fit(Z, Y), Z), atol=1e-10)


@pytest.mark.parametrize("kind", [LDA, QDA, linsep.FisherDiscriminant])
def test_a_column_without_spread_in_the_classes_decides(kind):
    X = np.column_stack([Z, 0.1 * Y])
    with pytest.warns(linsep.SingularScatterWarning) as caught:
        assert kind().fit(X, Y).score(X, Y) == 1
    assert caught[0].message.columns == [3]


@pytest.mark.parametrize("kind", [LDA, linsep.FisherDiscriminant])
def test_three_rows_without_any_spread_fit(kind):
    with pytest.warns(linsep.SingularScatterWarning):
        assert kind().fit([[0], [1], [1]], [0, 1, 1]).predict([[0], [1]]).tolist() == [0, 1]


def test_a_column_that_singles_out_one_class_leaves_the_others_to_the_rest():
    y = np.where(np.arange(200) < 30, 2, Y)
    X = np.column_stack([Z, y == 2])
    with pytest.warns(linsep.SingularScatterWarning):
        got = LDA().fit(X, y).decision_function(X)[30:]
    want = LDA().fit(Z, y).decision_function(Z)[30:]
    assert_allclose(got[:, 1] - got[:, 0], want[:, 1] - want[:, 0], atol=1e-6)


def test_a_class_of_one_row():
    y = np.array([2, *Y[1:]])
    assert_allclose(LDA().fit(Z, y).predict_proba(Z)[0], [0.255052, 0.736106, 0.008842], atol=5e-7)
    with pytest.raises(linsep.InputError, match=r"Class 2 has only 1 sample.*linear discriminant"):
        QDA().fit(Z, y)
    with pytest.raises(linsep.InputError, match="Class 2 has only 1 sample"):
        QDA().partial_fit(Z, y, classes=[0, 1, 2]).predict(Z)
    with pytest.warns(linsep.SingularScatterWarning, match="Class 2"):
        assert linsep.GaussianNB().fit(Z, y).predict_proba(Z)[0, 2] < 0.05


def test_extreme_scores_keep_finite_log_probabilities():
    X = np.array([[0, -30, 0], [0, 500, 0]])
    model = LDA().fit(Z, Y)
    assert_allclose(model.predict_log_proba(X).min(axis=1), -np.abs(model.decision_function(X)))
    unsmoothed = linsep.MultinomialNB(alpha=0).fit([[2, 0], [1, 1]], [0, 1])
    assert_allclose(
        unsmoothed.predict_proba([[1, 0], [0, 1]]), [[2 / 3, 1 / 3], [0, 1]], atol=1e-300
    )


def test_least_squares_keeps_its_masked_answer_and_warns():
    y = np.repeat([0, 1, 2], 50)
    X = (4 * y - 4 + np.tile(np.linspace(-1, 1, 50), 3))[:, np.newaxis]
    with pytest.warns(linsep.MaskingWarning, match="class 1.*LDA.*logistic"):
        predicted = linsep.LeastSquaresClassifier().fit(X, y).predict(X)
    assert np.bincount(predicted).tolist() == [75, 0, 75]
    with pytest.warns(linsep.MaskingWarning, match="class 1"):
        linsep.LeastSquaresClassifier().partial_fit(X, y, classes=[0, 1, 2])
    assert LDA().fit(X, y).score(X, y) == 1


def test_categories_are_checked_and_a_new_one_is_left_out():
    model = linsep.CategoricalNB().fit(COUNTS, Y)
    with pytest.warns(linsep.LinsepWarning, match="Column 2.*99"):
        got = model.predict_proba([[1, 0, 99]])
    assert_allclose(got, linsep.CategoricalNB().fit(COUNTS[:, :2], Y).predict_proba([[1, 0]]))
    with pytest.warns(linsep.LinsepWarning, match="fractions in column 1 were"):
        model.fit(COUNTS + np.array([0, 0.5, 0]), Y)
    for X, complaint in (-COUNTS, "Negative"), (1e9 * COUNTS, "limit"):
        with pytest.raises(linsep.InputError, match=complaint):
            model.fit(X, Y)


@pytest.mark.filterwarnings("ignore::linsep.SingularScatterWarning")
@pytest.mark.parametrize("kind", [LDA, QDA])
@pytest.mark.parametrize("shrinkage", [None, "diagonal"])
@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
def test_wide_data_gives_the_answer_of_the_full_covariance(kind, shrinkage, store):
    X, y = random_problem(0, 60, 520, n_classes=3, density=0.3)
    X[:, 0] += 1e5
    weight = np.arange(40) % 3
    wide = kind(shrinkage=shrinkage).fit(store(X[:40]), y[:40], weight)
    full = kind(shrinkage=shrinkage, store_covariance=True).fit(X[:40], y[:40], weight)
    want = scores(full, X)
    assert_allclose(scores(wide, store(X)), want, atol=1e-7 * np.abs(want).max())
    assert not hasattr(wide, "covariance_")
    assert X[1, :20].tobytes() not in pickle.dumps(wide)


@pytest.mark.parametrize("model", [LDA(), QDA(), linsep.FisherDiscriminant()], ids=repr)
def test_a_covariance_too_large_to_hold_is_refused(model):
    X = sparse.eye_array(6000, 400_000, format="csr")
    with pytest.raises(linsep.InputError, match=r"400,000 columns.*naive Bayes"):
        model.fit(X, np.arange(6000) % 2)


def peak_bytes(model, X, y):
    clone(model).fit(X, y)  # loads any kernel
    tracemalloc.start()
    clone(model).fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


@each(MEASURING)
def test_dense_input_is_not_copied(model):
    X, y = random_problem(0, 100_000, 50)
    X[:, 0] += 1e6
    assert peak_bytes(clone(model).set_params(n_jobs=2), X, y) < X.nbytes / 4


@pytest.mark.filterwarnings("ignore::linsep.LinsepWarning")
@each(MEASURING[:4], MEASURING[5:], COUNTING[:2], ONLINE)
def test_sparse_input_stays_sparse(model):
    X = sparse.random_array((500, 50_000), density=0.001, format="csr", random_state=0)
    assert peak_bytes(model, X, np.arange(500) % 2) < 8 * 500 * 50_000 / 8
