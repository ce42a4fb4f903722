"""The reference pages list all that users call, and each public name has a docstring."""

import inspect
import re
from dataclasses import fields
from pathlib import Path

import pytest

import linsep
import linsep.plot
from linsep.cli import main

DOCS = Path(__file__).parents[2] / "docs"
PAGE = (DOCS / "api.md").read_text("utf-8")

# These have no underscore because linsep's other layers use them. Users need not.
INTERNAL = re.compile(
    "abstains|confidence|decide|fixed_effects|frame|has_curves|heading|labels_of|measures"
    "|posterior|rankings|recipe|require_.*|scored|sums|table|top_classes"
    "|training_.*|uncertainty|without_missing_shifts"
)


def members(kind):
    names = {*dir(kind), *(field.name for field in fields(kind))}
    return {name for name in names if name[0] != "_" and not INTERNAL.fullmatch(name)}


@pytest.mark.parametrize(
    ("heading", "names"),
    [
        ("# API", linsep.__all__),
        ("## Plots", linsep.plot.__all__),
        ("# API", members(linsep.Model)),
        ("### Evaluation", members(linsep.Evaluation)),
        ("### MultilabelEvaluation", members(linsep.MultilabelEvaluation)),
    ],
)
def test_every_public_name_is_listed(heading, names):
    section = PAGE if heading == "# API" else PAGE.split(f"\n{heading}\n")[1].split("\n#")[0]
    assert not set(names) - set(re.findall(r"[`.](\w+)`", section))


@pytest.mark.parametrize("name", linsep.__all__)
def test_public_names_and_their_methods_have_docstrings(name):
    item = getattr(linsep, name)
    assert item.__doc__ and not item.__doc__.startswith(f"{name}(")
    methods = inspect.getmembers(item, inspect.isfunction)
    assert not [key for key, method in methods if key[0] != "_" and not inspect.getdoc(method)]


def test_every_command_is_listed():
    listed = re.findall(r"`([\w-]+)", (DOCS / "command-line.md").read_text("utf-8"))
    assert not set(main.list_commands(None)) - set(listed)
