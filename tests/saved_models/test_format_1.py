"""Models that a release saved must always open, and predict what they did then."""

import json
import re
import zipfile
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import linsep
from linsep.model.file.schema import LAYOUTS

FOLDER = Path(__file__).parent / "format_1"
PATHS = sorted(FOLDER.glob("*.linsep"))

pytestmark = pytest.mark.filterwarnings("ignore::linsep.LinsepWarning")


def document_of(path):
    with zipfile.ZipFile(path) as archive:
        return archive.read("model.json").decode()


@pytest.mark.parametrize("path", PATHS, ids=lambda path: path.stem)
def test_it_opens_whole_and_predicts_the_same(path, tmp_path):
    model, saved = linsep.load(path), json.loads(path.with_suffix(".json").read_text())
    rows = FOLDER / saved["rows"]
    assert_allclose(model.predict_proba(rows), saved["probabilities"], rtol=1e-9, atol=1e-12)
    assert list(model.predict(rows)) == saved["labels"]
    assert repr(model.recipe.target.name) in model.summary()
    assert json.loads(model.export("json"))["features"] == list(model.recipe.names)
    if "qda" not in path.stem:
        assert model.explain(rows)["row"].n_unique() == len(saved["labels"])
    if saved["estimates"] is not None:
        table = model.coefficients().select("estimate", "std_error", "ci_low", "ci_high")
        expected = np.array(saved["estimates"], float)
        if model.posterior:  # a column that no row reaches has no interval
            expected[expected[:, 1] == 0, 1:] = np.nan
        assert_allclose(table.to_numpy(), expected, rtol=1e-9)
    if not model.recipe.texts and path.stem not in ("svmlight", "vector", "inferred"):
        assert "SELECT" in model.export("sql", dialect="duckdb")
    model.save(tmp_path / "again")
    assert linsep.load(tmp_path / "again").summary() == model.summary()


def test_each_kind_of_object_has_a_saved_example():
    found = {tag for path in PATHS for tag in re.findall(r'"@type": "(\w+)"', document_of(path))}
    assert found >= LAYOUTS.keys()


def test_the_manual_names_every_field():
    manual = (Path(__file__).parents[2] / "docs" / "model-format.md").read_text(encoding="utf-8")
    for tag, layout in LAYOUTS.items():
        (row,) = (line for line in manual.splitlines() if line.startswith(f"| `{tag}` |"))
        assert set(re.findall(r"`(\w+)`", row)) >= layout.attributes.keys(), tag
