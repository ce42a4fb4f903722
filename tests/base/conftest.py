import numpy as np
import polars as pl
import pytest


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    a, b = rng.uniform(-2, 2, (2, 4000)).round(3)
    return pl.DataFrame({"a": a, "b": b, "y": (a + rng.logistic(size=4000) > 0).astype(int)})
