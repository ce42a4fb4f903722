"""Imports point down the layers, and nothing reaches back up in another way."""

import ast
import re
import subprocess
import sys
from functools import cache
from graphlib import TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import linsep
from linsep.classifiers.catalogue import MODELS

SOURCE = Path(__file__).parents[1] / "src"
SAVED = Path(__file__).parent / "saved_models" / "format_1"
MODULES = {
    ".".join(path.relative_to(SOURCE).with_suffix("").parts).removesuffix(".__init__"): path
    for path in sorted((SOURCE / "linsep").glob("*/**/*.py"))
}
LAYERS = [
    "cli",
    "lessons",
    "estimators",
    "api",
    "report",
    "plot",
    "pipeline",
    "present",
    "export",
    "inference",
    "selection",
    "metrics",
    "classifiers",
    "solvers",
    "folds",
    "objective",
    "moments",
    "features",
    "readers",
    "sources",
    "model",
    "designs",
    "linalg",
    "base",
]


@cache
def nodes_of(module):
    """Every node, whether in a function or under `if TYPE_CHECKING:`."""
    return list(ast.walk(ast.parse(MODULES[module].read_text("utf-8"))))


def imported_names(module):
    package = ".".join(MODULES[module].relative_to(SOURCE).parent.parts)
    for node in nodes_of(module):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            origin = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{origin}.{alias.name}" for alias in node.names)


def imported_modules(module):
    names = (
        name if name in MODULES else name.rpartition(".")[0] for name in imported_names(module)
    )
    return {name for name in names if name in MODULES}


def layer_of(name):
    return name.partition(".")[2].split(".")[0]


def libraries_of(layer):
    names = (name for m in MODULES if layer_of(m) == layer for name in imported_names(m))
    return {name.split(".")[0] for name in names} - sys.stdlib_module_names - {"linsep"}


def printed_by(program, *arguments):
    """Run a program in a fresh interpreter, and return the words that it prints."""
    command = [sys.executable, "-c", program, *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr
    return result.stdout.split()


def test_every_package_is_a_layer():
    assert set(map(layer_of, MODULES)) == set(LAYERS)


@pytest.mark.parametrize("layer", LAYERS)
def test_imports_point_down(layer):
    allowed = [*LAYERS[LAYERS.index(layer) :], "__version__"]
    upward = [
        f"{module} imports {name}"
        for module in MODULES
        if layer_of(module) == layer
        for name in imported_names(module)
        if name.split(".")[0] == "linsep" and layer_of(name) not in allowed
    ]
    assert not upward


def test_no_modules_import_each_other():
    graph = {module: imported_modules(module) for module in MODULES}
    assert len(list(TopologicalSorter(graph).static_order())) == len(MODULES)  # or a CycleError


def test_only_estimators_import_scikit_learn():
    assert [layer for layer in LAYERS if "sklearn" in libraries_of(layer)] == ["estimators"]


def test_a_fitted_model_is_never_untyped():
    untyped = [
        f"{module}, line {node.lineno}"
        for module in MODULES
        for node in nodes_of(module)
        if isinstance(node, ast.arg) and node.arg in ("model", "fitted")
        if node.annotation is None or re.search(r"\bAny\b", ast.unparse(node.annotation))
    ]
    assert not untyped


def test_no_model_is_told_by_its_name():
    """Code asks a model's spec for a trait, so that a new model needs no other change."""
    tests = [
        f"{module}, line {node.lineno}"
        for module in MODULES
        for node in nodes_of(module)
        if isinstance(node, ast.Compare | ast.MatchValue)
        for part in ast.walk(node)
        if (isinstance(part, ast.Constant) and part.value in MODELS)
        or (isinstance(part, ast.Name) and part.id == "DEFAULT_MODEL")
    ]
    assert not tests


def test_the_model_package_names_no_library_but_numpy_and_its_two_accelerators():
    assert libraries_of("model") <= {"numpy", "scipy", "numba"}


ON_NUMPY_ALONE = """
import pathlib, sys
sys.modules.update(dict.fromkeys(["polars", "scipy", "numba", "sklearn"]))  # importing them fails
from linsep.model.file.archive import read_model

for path in pathlib.Path(sys.argv[1]).glob("*.linsep"):
    model = read_model(path)
    recipe = model.recipe
    assert len(list(recipe.names)) == recipe.n_columns
    assert len(recipe.target.class_names) == len(model.classes)
    print(path.stem)
print(*{name.split(".")[1] for name in sys.modules if name.startswith("linsep.")})
"""


def test_every_saved_model_opens_on_numpy_alone():
    words = set(printed_by(ON_NUMPY_ALONE, SAVED))
    saved = {path.stem for path in SAVED.glob("*.linsep")}
    assert saved <= words <= saved | set(LAYERS[LAYERS.index("model") :])


SCORES_ON_NUMPY_ALONE = """
import sys
sys.modules.update(dict.fromkeys(["polars", "scipy", "numba", "sklearn"]))
import numpy as np
from linsep.model.file.archive import read_model

model = read_model(sys.argv[1])
levels = model.recipe.column("region")
codes = np.array([levels.code("b"), levels.code("z")])
values = {"income": np.array([3.0, np.nan]), "region": codes}
design, offsets = model.recipe.build_rows(values | model.recipe.derive(values), 2)
print(*model.rule.proba(design, offsets)[:, 1])
"""


def test_plain_arrays_are_scored_on_numpy_alone_as_a_frame_is(tmp_path):
    random = np.random.default_rng(0)
    income, region = random.gamma(3, size=200), random.choice(["a", "b", "c"], 200)
    frame = pl.DataFrame({"income": income, "region": region, "y": random.random(200) < 0.4})
    model = linsep.fit(frame, formula="y ~ log(income) * region + I(income > 2)")
    model.save(tmp_path / "model")
    with pytest.warns(linsep.LinsepWarning):
        expected = model.predict_proba(pl.DataFrame({"income": [3.0, None], "region": ["b", "z"]}))
    printed = printed_by(SCORES_ON_NUMPY_ALONE, tmp_path / "model")
    assert list(map(float, printed)) == expected[:, 1].tolist()


FITTING = """
import sys, linsep
linsep.fit(sys.argv[1], "sex")
print(*sys.modules)
"""


def test_a_small_default_fit_imports_no_other_model_and_no_slow_library():
    loaded = printed_by(FITTING, SOURCE.parent / "examples" / "penguins.csv")
    assert not {"numba", "scipy", "sklearn"}.intersection(loaded)
    models = {name.split(".")[2] for name in loaded if name.startswith("linsep.classifiers.")}
    assert models == {"catalogue", "column_groups", "fit", "glm", "specs"}
    assert "linsep.classifiers.specs.svm" not in loaded


PREDICTING = """
import sys, linsep
for name in ("logistic", "qda", "naive-bayes-mixed", "perceptron", "text"):
    linsep.load(f"{sys.argv[1]}/{name}.linsep").predict(f"{sys.argv[1]}/rows.jsonl")
print(*(name for name in sys.modules if name.startswith("linsep.")))
"""


def test_loading_and_predicting_import_nothing_that_fits():
    fitting = {"estimators", *LAYERS[LAYERS.index("inference") : LAYERS.index("features")]}
    loaded = printed_by(PREDICTING, SAVED)
    assert not [name for name in loaded if layer_of(name) in fitting]
    assert {name for name in loaded if layer_of(name) in ("api", "pipeline")} == {
        "linsep.api",
        "linsep.api.estimating",
        "linsep.api.explaining",
        "linsep.api.model",
        "linsep.api.validating",
        "linsep.pipeline",
        "linsep.pipeline.results",
        "linsep.pipeline.results.error_options",
        "linsep.pipeline.results.few_rows",
        "linsep.pipeline.results.prediction",
    }
    assert not {"linsep.features.table_summary", "linsep.features.text.learning"}.intersection(
        loaded
    )
