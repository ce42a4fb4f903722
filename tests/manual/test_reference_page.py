"""Every public name is on the API page, and has a docstring."""

import inspect
import re
from dataclasses import fields
from pathlib import Path

import pytest

import linsep
import linsep.plot

DOCS = Path(__file__).parents[2] / "docs"
PAGE = (DOCS / "api.md").read_text("utf-8")


def members(kind):
    return {name for name in dir(kind) if name[0] != "_"} | {field.name for field in fields(kind)}


@pytest.mark.parametrize(
    ("heading", "names"),
    [
        ("# API", linsep.__all__),
        ("## Plots", linsep.plot.__all__),
        ("### Model", members(linsep.Model)),
        ("### Evaluation", members(linsep.Evaluation)),
        ("### MultilabelEvaluation", members(linsep.MultilabelEvaluation)),
    ],
)
def test_every_public_name_is_listed(heading, names):
    section = PAGE if heading == "# API" else PAGE.split(f"\n{heading}\n")[1].split("\n#")[0]
    assert not set(names) - set(re.findall(r"`(\w+)`", section))


@pytest.mark.parametrize("name", linsep.__all__)
def test_public_names_and_their_methods_have_docstrings(name):
    item = getattr(linsep, name)
    assert item.__doc__ and not item.__doc__.startswith(f"{name}(")
    methods = inspect.getmembers(item, inspect.isfunction)
    assert not [key for key, method in methods if key[0] != "_" and not inspect.getdoc(method)]


@pytest.mark.parametrize("page", ["api.md", "migration.md"])
def test_links_lead_to_headings(page):
    for file, anchor in re.findall(r"\]\(([\w.-]*)#([\w-]+)\)", (DOCS / page).read_text("utf-8")):
        headings = re.findall(r"^#+ (.*)", (DOCS / (file or page)).read_text("utf-8"), re.MULTILINE)
        assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
