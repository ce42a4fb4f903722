"""Imports point down the layers."""

import ast
from importlib.util import resolve_name
from pathlib import Path

import pytest

SOURCE = Path(__file__).parents[1] / "src"
MODULES = sorted((SOURCE / "linsep").glob("*/**/*.py"))
LAYERS = [
    "cli",
    "lessons",
    "api",
    "report",
    "plot",
    "pipeline",
    "estimators",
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


def statements_that_run(node):
    """Walk the tree, inside functions too, but not under `if TYPE_CHECKING:`."""
    for child in ast.iter_child_nodes(node):
        if not (isinstance(child, ast.If) and ast.unparse(child.test) == "TYPE_CHECKING"):
            yield child
            yield from statements_that_run(child)


def imported_names(path):
    package = ".".join(path.relative_to(SOURCE).parent.parts)
    for node in statements_that_run(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}" for alias in node.names)


def layer_of(path):
    return path.relative_to(SOURCE).parts[1]


def test_every_package_is_a_layer():
    assert {layer_of(path) for path in MODULES} == set(LAYERS)


@pytest.mark.parametrize("layer", LAYERS)
def test_imports_point_down(layer):
    allowed = [*LAYERS[LAYERS.index(layer) :], "__version__"]
    upward = [
        f"{path.relative_to(SOURCE)} imports {name}"
        for path in MODULES
        if layer_of(path) == layer
        for name in imported_names(path)
        if name.split(".")[0] == "linsep" and name.partition(".")[2].split(".")[0] not in allowed
    ]
    assert not upward


def test_only_estimators_import_scikit_learn():
    layers = {
        layer_of(path)
        for path in MODULES
        if any(name.split(".")[0] == "sklearn" for name in imported_names(path))
    }
    assert layers == {"estimators"}
