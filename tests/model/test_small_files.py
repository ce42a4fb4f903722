"""Pruned and sparse models, and files that are bytes or streams."""

import io
import json
import zipfile

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose, assert_array_equal

import linsep
from linsep import InputError
from linsep.cli import main

pytestmark = pytest.mark.filterwarnings("ignore::linsep.LinsepWarning")


def topics(seed, n_rows, n_classes=8):
    rng = np.random.default_rng(seed)
    y = np.arange(n_rows) % n_classes
    texts = [
        f"key{k}x{rng.integers(3)} " + " ".join(f"w{i}" for i in rng.integers(0, 300, 6)) for k in y
    ]
    return pl.DataFrame({"text": texts, "size": rng.normal(y, 3), "y": y})


def fit(n_classes=8, **options):
    words = {"char_ngram_range": None} | options.pop("text_options", {})
    return linsep.fit(topics(0, 400, n_classes), "y", text=["text"], text_options=words, **options)


@pytest.fixture(scope="module")
def model():
    return fit(C=10, tol=1e-4)


@pytest.mark.parametrize(
    "options",
    [
        {"C": 10, "tol": 1e-4},
        {"C": 10, "n_classes": 2},
        {"C": 10, "tol": 1e-4, "text_options": {"n_features": 2048}},
        {"model": "naive-bayes"},
    ],
)
def test_a_pruned_model_fits_its_size_and_keeps_its_accuracy(options):
    model, new = fit(**options), topics(1, 400, options.get("n_classes", 8))
    limit = len(model.save()) // 4
    pruned = model.prune(limit)
    loaded = linsep.load(saved := pruned.save())
    assert 0.8 * limit < len(saved) <= limit
    assert pruned.evaluate(new).accuracy > model.evaluate(new).accuracy - 0.02
    assert_allclose(loaded.predict_proba(new), pruned.predict_proba(new), rtol=1e-12)
    scorer = linsep.Scorer(saved, compiled=False)
    assert_allclose(scorer.predict_proba(new.to_dicts()), pruned.predict_proba(new), rtol=1e-9)
    assert "was pruned" in loaded.summary()
    assert loaded.explain(new.head(2))["row"].n_unique() == 2


def test_what_stays_keeps_its_name_and_three_digits(model):
    before = dict(zip(model.recipe.names, model.rule.coef.T, strict=True))
    pruned = model.prune("20kB")
    named = [pair for pair in enumerate(pruned.recipe.names) if "(rare" not in pair[1]]
    assert {f"text[key{k}x0]" for k in range(8)} <= {name for _, name in named}
    for column, name in named:
        weights = pruned.rule.coef[:, column]
        assert_allclose(weights[weights != 0], before[name][weights != 0], rtol=5e-4)


def test_a_pruned_model_still_knows_its_training_rows(model):
    notices = model.prune("20kB").evaluate(topics(0, 400)).notices
    assert "training-scores" in [notice.kind for notice in notices]


def test_a_model_that_is_small_enough_stays_as_it_is(model):
    assert model.prune("1GB").save() == model.save()


def test_sizes_that_cannot_be_met_are_refused(model, loans):
    with pytest.raises(InputError, match=r"takes [\d,]+ without the weights"):
        model.prune("1kB")
    with pytest.raises(InputError, match="such as '2MB'"):
        model.prune("small")
    with pytest.raises(InputError, match="only the linear weights of text"):
        linsep.fit(loans, "status").prune("1kB")


def test_the_command_prunes_as_the_method_does(model, tmp_path):
    model.save(large := tmp_path / "large")
    arguments = ["prune", str(large), "--max-size", "20kB", "-o"]
    assert CliRunner().invoke(main, [*arguments, str(tmp_path / "small")]).exit_code == 0
    assert (tmp_path / "small").read_bytes() == model.prune("20kB").save()
    assert "also an input" in CliRunner().invoke(main, [*arguments, str(large)]).output


def test_a_lasso_saves_only_its_weights_and_exactly(model):
    lasso = fit(penalty="l1", C=3, tol=1e-4)
    assert len(lasso.save()) < len(model.save()) / 2
    assert_array_equal(linsep.load(lasso.save()).rule.coef, lasso.rule.coef)


def rewritten(saved, change):
    with zipfile.ZipFile(io.BytesIO(saved)) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    document = json.loads(members["model.json"])
    change(document["model"]["rule"]["coef"])
    with zipfile.ZipFile(result := io.BytesIO(), "w") as archive:
        for name, content in (members | {"model.json": json.dumps(document)}).items():
            archive.writestr(name, content)
    return result.getvalue()


@pytest.mark.parametrize(
    "change",
    [
        lambda node: node.update(n_rows=10**12),
        lambda node: node.update(n_rows=2),
        lambda node: node.update(n_rows=8.0),
        lambda node: node.update(dtype="object"),
        lambda node: node.update(rows=node["values"], values=node["rows"]),
        lambda node: node.update(rows=node["counts"], counts=node["rows"]),
        lambda node: node.pop("values"),
    ],
)
def test_a_damaged_sparse_array_is_refused(model, change):
    saved = model.prune("20kB").save()
    linsep.load(rewritten(saved, lambda node: node["n_rows"]))
    with pytest.raises(InputError, match="damaged"):
        linsep.load(rewritten(saved, change))


def test_paths_files_and_bytes_hold_the_same(model, tmp_path):
    model.save(path := tmp_path / "model")
    stream = io.BytesIO()
    stream.write(b"header")
    model.save(stream)
    assert stream.getvalue() == b"header" + path.read_bytes() == b"header" + model.save()
    stream.seek(len(b"header"))
    for source in stream, path.read_bytes(), memoryview(path.read_bytes()):
        assert_array_equal(linsep.load(source).rule.coef, model.rule.coef)
    assert not stream.closed


def test_what_holds_no_bytes_is_refused(model):
    with pytest.raises(InputError, match="open for writing bytes"):
        model.save(io.StringIO())
    with pytest.raises(InputError, match="open for reading bytes"):
        linsep.load(io.StringIO())
    with pytest.raises(InputError, match="not a linsep model"):
        linsep.load(b"model.linsep")
