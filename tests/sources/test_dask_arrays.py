import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import linsep
from linsep import InputError, LogisticRegression
from linsep.sources.dask_arrays import array_source

RNG = np.random.default_rng(0)
X = RNG.standard_normal((600, 4))
X = X[np.argsort(X[:, 0] + RNG.logistic(size=600))]
Y = np.array(["a", "b", "c"]).repeat([300, 250, 50])
WEIGHT = RNG.integers(3, size=600) * (np.arange(600) >= 100)
CHUNKS = ((100, 0, 400, 100), 2)


@pytest.fixture(params=["streamed", "on workers"])
def anywhere(request):
    if request.param == "on workers":
        request.getfixturevalue("client")


@pytest.mark.parametrize(
    "estimator",
    [
        LogisticRegression(class_weight="balanced"),
        LogisticRegression(l1_ratio=1, C=0.1),
        linsep.LinearDiscriminantAnalysis(),
        linsep.GaussianNB(),
    ],
    ids=repr,
)
def test_arrays_give_the_answer_in_memory(estimator, anywhere):
    expected = estimator.fit(X, Y, WEIGHT).predict_proba(X)
    lazy = da.from_array(X, CHUNKS)
    estimator.fit(lazy, da.from_array(Y, 170), WEIGHT)
    assert_allclose(estimator.predict_proba(lazy).compute(), expected, atol=1e-6)
    assert_array_equal(estimator.predict(lazy).compute(), estimator.predict(X))


@pytest.mark.parametrize(
    ("estimator", "n_classes", "n_columns"),
    [
        (LogisticRegression(), 2, 70),
        (LogisticRegression(), 3, 20),
        (LogisticRegression(l1_ratio=1), 2, 20),
        (linsep.LinearSVC(), 2, 20),
    ],
    ids=repr,
)
def test_tall_arrays_with_a_rare_flag_start_from_a_sample(
    estimator, n_classes, n_columns, anywhere
):
    rng = np.random.default_rng(1)
    tall = rng.standard_normal((80_000, n_columns))
    tall[:, 0] = rng.random(len(tall)) < 0.01
    labels = (tall[:, :n_classes] + rng.gumbel(size=(len(tall), n_classes))).argmax(axis=1)
    expected = estimator.fit(tall, labels).coef_
    estimator.fit(da.from_array(tall, (30_000, -1)), labels)
    assert_allclose(estimator.coef_, expected, atol=1e-3)


def test_workers_fit_the_squared_hinge_and_refuse_the_hinge(client):
    lazy, expected = da.from_array(X, CHUNKS), linsep.LinearSVC().fit(X, Y, WEIGHT).coef_
    assert_allclose(linsep.LinearSVC().fit(lazy, Y, WEIGHT).coef_, expected, atol=1e-7)
    with pytest.raises(InputError, match="'hinge' needs all rows in memory"):
        linsep.LinearSVC(loss="hinge").fit(lazy, Y)


def test_frames_and_sparse_blocks(anywhere):
    expected = LogisticRegression().fit(X, Y)
    frame = dd.from_pandas(pd.DataFrame(X, columns=list("pqrs")).assign(y=Y), 3)
    model = LogisticRegression().fit(frame[list("pqrs")], frame["y"])
    assert_allclose(model.coef_, expected.coef_, atol=1e-6)
    assert_array_equal(model.predict(frame[list("pqrs")]).compute(), expected.predict(X))
    with pytest.raises(ValueError, match="feature names"):
        model.predict(frame[list("qprs")])
    blocks = da.from_array(X, (200, 4)).map_blocks(sparse.csr_array)
    assert_allclose(LogisticRegression().fit(blocks, Y).coef_, expected.coef_, atol=1e-6)


def test_unaligned_chunks_are_aligned_once(client):
    def misplaced(chunk):
        moved = np.ndarray(chunk.shape, float, bytearray(chunk.nbytes + 1), offset=1)
        moved[:] = chunk
        return moved

    source = array_source(da.from_array(X, (300, 4)).map_blocks(misplaced, dtype=float), Y)
    assert source.sum_over(lambda block: [block.design.values.flags.aligned]) == [True, True]


def test_bad_input_names_its_partition():
    spoilt = X.copy()
    spoilt[105, 3] = np.nan
    with pytest.raises(InputError, match=r"partition 2.*row 5, column 3"):
        LogisticRegression().fit(da.from_array(spoilt, CHUNKS), Y)
    with pytest.raises(InputError, match="600 rows, but y has 599"):
        LogisticRegression().fit(da.from_array(X, CHUNKS), Y[1:])


def test_columns_of_a_frame_from_parquet(tmp_path):
    # Dask joins small files if few of their columns are read, and more of them for y than for X.
    table = pd.DataFrame(np.tile(X, 2), columns=list("abcdefgh")).assign(y=Y)
    dd.from_pandas(table, 6).to_parquet(tmp_path)
    frame, columns = dd.read_parquet(tmp_path), ["a", "b", "c"]
    expected = LogisticRegression().fit(table[columns], Y)
    for rows, labels in (
        (frame[columns], frame.y),
        (frame[columns].values, frame.y),
        (frame[columns], frame.y.repartition(npartitions=4)),
    ):
        assert_allclose(LogisticRegression().fit(rows, labels).coef_, expected.coef_, atol=1e-6)
    assert_array_equal(expected.predict(frame[columns]).compute(), expected.predict(table[columns]))
    assert expected.score(frame[columns], frame.y) == expected.score(table[columns], Y)
    with pytest.raises(InputError, match="takes rows in memory"):
        linsep.OneVsRestClassifier(expected).fit(frame[columns], frame.y)
