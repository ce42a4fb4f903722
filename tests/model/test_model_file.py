import io
import json
import random
import struct
import tracemalloc
import zipfile
from typing import Any, TypeVar

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from typing_extensions import TypeAliasType

import linsep
from linsep import InputError
from linsep.classifiers.catalogue import MODELS
from linsep.model.file.documents import from_document

pytestmark = pytest.mark.filterwarnings("ignore::linsep.LinsepWarning")

UNORDERED = [name for name in MODELS if name != "ordinal"]
OF_TWO_CLASSES = ("probit", "cloglog")


@pytest.fixture
def saved(loans, tmp_path):
    path = tmp_path / "loans.linsep"
    linsep.fit(loans, formula="status ~ region * owner + poly(age) + log(income)").save(path)
    return path


def members_of(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def rewrite(path, members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)


@pytest.mark.parametrize(
    "options",
    [
        *({"model": name, "target": "status"} for name in UNORDERED),
        *({"model": name, "target": "region"} for name in UNORDERED if name not in OF_TWO_CLASSES),
        {"model": "ordinal", "target": "region", "order": ["south", "east", "north"]},
        {"formula": "status ~ age + income + strata(owner)"},
        {"penalty": "firth", "costs": (1, 3)},
        {"penalty": "l1", "missing": "impute"},
        {"formula": "status ~ spline(age) * owner + offset(log(income))"},
        {"text": "region", "C": 1},
        {"text": "region", "model": "naive-bayes"},
    ],
    ids=str,
)
def test_a_model_is_saved_whole(loans, tmp_path, options):
    frame = loans.with_columns(
        loans["age"].scatter([3, 50, 70, 90], None),
        day=(pl.col("income") % 100).cast(pl.Int32).cast(pl.Date),
        vector=pl.Series(np.random.default_rng(0).standard_normal((400, 2))),
    )
    model = linsep.fit(frame, **{"target": "status", **options})
    model.save(tmp_path / "first")
    loaded = linsep.load(tmp_path / "first")
    new = frame.with_columns(frame["region"].scatter([0, 1], ["west", None]))
    assert_array_equal(loaded.predict_proba(new), model.predict_proba(new))
    assert_array_equal(loaded.predict(new), model.predict(new))
    assert np.mean(loaded.predict(frame) == frame[model.recipe.target.name].to_numpy()) > 0.3
    assert loaded.summary() == model.summary()
    loaded.save(tmp_path / "second")
    assert (tmp_path / "second").read_bytes() == (tmp_path / "first").read_bytes()


def test_the_file_does_not_grow_with_the_rows(loans, tmp_path):
    for copies in 1, 20:
        linsep.fit(pl.concat([loans] * copies), "status").save(tmp_path / str(copies))
    assert (tmp_path / "20").stat().st_size < (tmp_path / "1").stat().st_size + 100


def test_an_interrupted_save_leaves_the_old_file_whole(saved, monkeypatch):
    model, before = linsep.load(saved), saved.read_bytes()

    def interrupt(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr(np.lib.format, "write_array", interrupt)
    with pytest.raises(KeyboardInterrupt):
        model.save(saved)
    assert saved.read_bytes() == before
    assert list(saved.parent.iterdir()) == [saved]


def test_a_newer_version_is_refused_as_such(saved):
    members = members_of(saved)
    document = json.loads(members["model.json"]) | {"version": 2, "model": "unheard of"}
    rewrite(saved, members | {"model.json": json.dumps(document)})
    with pytest.raises(InputError, match=r"loans\.linsep has version 2 .* upgrade"):
        linsep.load(saved)


@pytest.mark.parametrize(
    "novelty", [{"thresholds": [0.5]}, {"link": "cauchit"}, {"@type": "forest"}]
)
def test_a_part_from_a_later_release_is_refused_as_such(saved, novelty):
    members = members_of(saved)
    document = json.loads(members["model.json"])
    document["model"]["rule"] |= novelty
    rewrite(saved, members | {"model.json": json.dumps(document)})
    with pytest.raises(InputError, match=r"'(thresholds|cauchit|forest)'.* upgrade"):
        linsep.load(saved)


def test_a_later_kind_of_model_predicts_and_says_why_it_has_no_summary(saved, loans):
    expected, members = linsep.load(saved).predict_proba(loans), members_of(saved)
    document = json.loads(members["model.json"])
    document["model"]["settings"]["model"] = "forest"
    rewrite(saved, members | {"model.json": json.dumps(document)})
    model = linsep.load(saved)
    assert (model.predict_proba(loans) == expected).all()
    for ask in (model.summary, lambda: model.refit(loans)):
        with pytest.raises(InputError, match=r"'forest'.* upgrade"):
            ask()


def test_a_document_past_the_limit_is_neither_written_nor_read(saved, monkeypatch):
    model = linsep.load(saved)
    monkeypatch.setattr("linsep.model.file.archive.LARGEST_DOCUMENT", 1000)
    with pytest.raises(InputError, match="cannot hold"):
        model.save(saved)
    with pytest.raises(InputError, match="is larger than"):
        linsep.load(saved)


def test_damaged_bytes_are_refused_or_harmless(saved, loans):
    whole, expected = saved.read_bytes(), linsep.load(saved).predict_proba(loans)
    rng, n_refused = random.Random(0), 0
    for trial in range(300):
        damaged, place = bytearray(whole), rng.randrange(len(whole))
        if trial % 10:
            damaged[place if trial % 2 else -place % 600 - 600] ^= 1 << rng.randrange(8)
        saved.write_bytes(damaged if trial % 10 else whole[:place])
        try:
            model = linsep.load(saved)
        except InputError as error:
            n_refused += "loans.linsep" in str(error)
        else:
            assert_array_equal(model.predict_proba(loans), expected)
    assert n_refused > 150


def npy(shape, descr="<f8"):
    stream = io.BytesIO()
    header = {"descr": descr, "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(stream, header)
    return stream.getvalue() + bytes(8)


@pytest.mark.parametrize("lie", ["shape", "objects", "bomb", "hidden bomb", "nesting", "values"])
def test_a_file_cannot_exhaust_memory_or_run_code(saved, lie):
    replaced = {
        "shape": {"arrays/0.npy": npy((10**11,))},
        "objects": {"arrays/0.npy": npy((1,), "|O")},
        "values": {"model.json": "[" + "[]," * 400_000 + "[]]"},
        "nesting": {"model.json": "[" * 100_000},
    }
    rewrite(saved, members_of(saved) | (replaced.get(lie) or {"model.json": bytes(30_000_000)}))
    if lie == "hidden bomb":
        true_size, false_size = struct.pack("<I", 30_000_000), struct.pack("<I", 1000)
        saved.write_bytes(saved.read_bytes().replace(true_size, false_size))
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match="damaged"):
            linsep.load(saved)
        assert tracemalloc.get_traced_memory()[1] < 3_000_000
    finally:
        tracemalloc.stop()


def test_an_array_may_be_annotated_through_an_alias():
    """As `NDArray` is by NumPy 2.5, on Python 3.12 and later."""
    T = TypeVar("T")
    alias = TypeAliasType("alias", np.ndarray[Any, np.dtype[T]], type_params=(T,))
    assert from_document({"@type": "array"}, alias[Any], lambda node: "fetched") == "fetched"
