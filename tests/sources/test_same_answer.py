"""Files in batches and Dask workers give the answer of the fit in memory."""

import dask.dataframe as dd
import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import dump_svmlight_file
from sklearn.metrics import log_loss, roc_auc_score

import linsep
from linsep import InputError
from linsep.pipeline.rows.streaming import StreamedRows
from linsep.sources.files import FileSource

SMALL = "200KB"
FEATURES = ["x", "gappy", "town"]


def make_table(n_rows=3000):
    """Sorted by label, with a level and a class that only the last rows have."""
    rng = np.random.default_rng(0)
    x, other = rng.standard_normal((2, n_rows))
    town = rng.integers(3, size=n_rows)
    score = x - other + town / 2 + rng.logistic(size=n_rows)
    words = rng.choice(["a", "film", "plot", "good", "dull", "long"], (n_rows, 6)).tolist()
    table = pl.DataFrame(
        {
            "x": 1000 + 10 * x,
            "gappy": np.where(rng.random(n_rows) < 0.05, np.nan, other),
            "town": np.array(["ely", "hay", "rye"])[town],
            "weight": rng.uniform(0.5, 2, n_rows),
            "review": [
                " ".join([*row, "loved it" if value > 0 else "hated it"])
                for row, value in zip(words, score + 2 * rng.standard_normal(n_rows), strict=True)
            ],
            "y": np.where(score > 0, "yes", "no"),
            "grade": np.digitize(score, [0, 3.5]),
            "sure": (score > 0) & (rng.random(n_rows) < 0.01),
        }
    ).sort("grade")
    late = pl.DataFrame(table.sample(90, seed=0)).with_columns(town=pl.lit("wem"))
    return pl.concat([table, late])


TABLE = make_table()
PIECES = [TABLE[:1000], TABLE[:0], TABLE[1000:2200], TABLE[2200:, ::-1]]

FITS = {
    "effects": {},
    "weights and splines": {"formula": "y ~ bs(x, 4) + gappy * town", "weights": "weight"},
    "softmax": {"target": "grade"},
    "softmax ridge": {"target": "grade", "penalty": "l2", "C": 0.1},
    "lasso": {"penalty": "l1", "C": 0.02},
    "softmax lasso": {"target": "grade", "penalty": "l1", "C": 0.02},
    "chosen C": {"penalty": "l2"},
    "firth": {"features": ["x", "sure"]},
    "text": {"features": ["x", "review"], "text": ["review"], "C": 1},
    **{
        model: {"target": "grade", "model": model}
        for model in ["lda", "qda", "fisher", "least-squares", "naive-bayes"]
    },
}


def options_for(name):
    usual = {} if "formula" in FITS[name] else {"target": "y", "features": FEATURES}
    return usual | FITS[name]


def assert_same(model, expected, rows=TABLE):
    assert list(model.classes) == list(expected.classes)
    assert list(model.recipe.names) == list(expected.recipe.names)
    assert (model.predict(rows) == expected.predict(rows)).all()
    if hasattr(expected.rule, "coef"):
        for column in ["estimate", "std_error"]:
            ours, theirs = (m.coefficients()[column].to_numpy() for m in (model, expected))
            assert_allclose(ours, theirs, rtol=1e-6, atol=1e-7)
    else:
        assert_allclose(model.predict_proba(rows), expected.predict_proba(rows), atol=1e-6)


def written(folder, format):
    for index, piece in enumerate(PIECES):
        if piece.height or format != "ndjson":
            getattr(piece, f"write_{format}")(folder / f"part-{index}.{format}")
    return folder / f"*.{format}"


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    return written(tmp_path_factory.mktemp("parts"), "parquet")


@pytest.mark.parametrize("name", FITS)
def test_files_and_workers(name, files, cluster):
    options = options_for(name)
    expected = linsep.fit(TABLE, **options)
    assert_same(linsep.fit(files, **options, memory="1MB" if name == "text" else SMALL), expected)
    assert_same(linsep.fit(files, **options, scheduler=cluster.scheduler_address), expected)


def test_a_vocabulary_beyond_the_budget_is_hashed(files):
    model = linsep.fit(files, **options_for("text"), memory=SMALL)
    assert "hashing" in [notice.kind for notice in model.notices]
    expected = linsep.fit(TABLE, **options_for("text"))
    assert_allclose(model.predict_proba(TABLE), expected.predict_proba(TABLE), atol=0.05)


@pytest.mark.parametrize("format", ["csv", "ndjson"])
def test_slow_formats(format, tmp_path, cluster):
    options, files = options_for("effects"), written(tmp_path, format)
    expected = linsep.fit(TABLE, **options)
    assert_same(linsep.fit(files, **options, memory=SMALL), expected)
    assert_same(linsep.fit(files, **options, scheduler=cluster), expected)


@pytest.mark.parametrize(
    "formula", ["y ~ x + gappy", "y ~ x * weight + log(x)", "y ~ bs(x, 4) + offset(weight)"]
)
def test_float32_is_stored_as_it_is_but_computed_in_float64(formula, tmp_path):
    single = TABLE.cast({pl.Float64: pl.Float32})
    single.write_parquet(path := tmp_path / "single.parquet")
    expected = linsep.fit(single.cast({pl.Float32: pl.Float64}), formula=formula).coefficients()
    for memory in (None, SMALL):
        found = linsep.fit(path, formula=formula, memory=memory).coefficients()
        for column in ["estimate", "std_error"]:
            assert_allclose(found[column], expected[column], rtol=1e-7)


@pytest.fixture(scope="module")
def tall(tmp_path_factory):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((400_000, 5))
    table = pl.DataFrame(X).with_columns(y=X[:, 0] + rng.logistic(size=len(X)) > 0)
    table.sort("y").write_parquet(path := tmp_path_factory.mktemp("tall") / "sorted.parquet")
    return path


def test_a_tall_table_takes_at_most_eight_passes(tall, monkeypatch):
    passes = []
    for owner, name in (StreamedRows, "_frames"), (FileSource, "_results"):
        method = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *a, m=method: passes.append(m) or m(*a))
    linsep.fit(tall, "y", memory="40MB")
    assert 3 <= len(passes) <= 8


def test_predict_and_evaluate_in_batches(files):
    model = linsep.fit(TABLE, "y", features=["x", "town"])
    batches = list(model.predictions(files, memory=SMALL))
    assert len(batches) > len(PIECES)
    assert_allclose(np.vstack([proba for _, proba in batches]), model.predict_proba(TABLE))
    scores, is_yes = model.evaluate(files, memory=SMALL), TABLE["y"] == "yes"
    proba = model.predict_proba(TABLE)[:, 1]
    assert scores.auc == pytest.approx(roc_auc_score(is_yes, proba))
    assert scores.log_loss == pytest.approx(log_loss(is_yes, proba))


def test_lazy_frames():
    options = options_for("effects")
    expected = linsep.fit(TABLE, **options)
    assert_same(linsep.fit(TABLE.lazy(), **options, memory=SMALL), expected)
    assert_same(linsep.fit(dd.from_pandas(TABLE.to_pandas(), 3), **options), expected)


def test_a_dask_frame_stays_on_the_users_cluster(client):
    frame = dd.from_pandas(TABLE.to_pandas(), 20)
    frame = frame[frame.grade != 1].persist()  # some partitions are now empty
    options = options_for("effects") | {"target": "grade"}
    assert_same(
        linsep.fit(frame, **options),
        linsep.fit(TABLE.filter(grade=0).vstack(TABLE.filter(grade=2)), **options),
    )
    with pytest.raises(InputError, match=r"perceptron.*without a scheduler"):
        linsep.fit(frame, **options, model="perceptron")


def test_svmlight(tmp_path, cluster):
    rng = np.random.default_rng(1)
    X = rng.standard_normal((1500, 30)) * (rng.random((1500, 30)) < 0.2)
    X[:1400, -1] = 0
    path = str(tmp_path / "rows.svm")
    dump_svmlight_file(X, X[:, 0] + rng.logistic(size=1500) > 0, path)
    expected = linsep.fit(path, C=1)
    assert_same(linsep.fit(path, C=1, memory=SMALL), expected, path)
    assert_same(linsep.fit(path, C=1, scheduler=cluster), expected, path)


@pytest.mark.parametrize("late", ["3+", "03"])
def test_a_late_word_turns_numbers_into_levels(tmp_path, cluster, late):
    children = pl.Series(np.arange(TABLE.height) % 3).cast(pl.String)
    table = TABLE.select("x", "y", children=children)
    table[:-90].write_csv(tmp_path / "1.csv")
    table[-90:].with_columns(children=pl.lit(late)).write_csv(tmp_path / "2.csv")
    expected = linsep.fit(tmp_path, "y")
    assert late in expected.recipe.column("children").levels
    assert_same(linsep.fit(tmp_path, "y", memory=SMALL), expected, tmp_path)
    assert_same(linsep.fit(tmp_path, "y", scheduler=cluster), expected, tmp_path)


@pytest.mark.parametrize("options", [{"model": "perceptron"}, {"solver": "sgd", "C": 1}])
def test_online_learners_stream_files_sorted_by_label(tall, options):
    best = linsep.fit(tall, "y").evaluate(tall)
    found = linsep.fit(tall, "y", memory="20MB", **options).evaluate(tall)
    assert found.log_loss < 1.01 * best.log_loss
