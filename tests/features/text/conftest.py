import pytest

from linsep.model.text import loops


@pytest.fixture(autouse=True)
def compiled_loops(monkeypatch):
    monkeypatch.setattr(loops, "_STEPS_WORTH_COMPILING", 0)


@pytest.fixture(params=["interpreted", "compiled"])
def either_way(request, monkeypatch, compiled_loops):
    if request.param == "interpreted":
        monkeypatch.setattr(loops, "_STEPS_WORTH_COMPILING", float("inf"))
