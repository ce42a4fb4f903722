"""Input past a stated limit is refused before any large work, by a message that names the limit."""

import numpy as np
import polars as pl
import pytest

import linsep
from linsep import InputError

WIDE = pl.DataFrame(np.random.default_rng(0).random((40, 70))).with_columns(
    y=pl.Series([0, 1] * 20)
)


@pytest.mark.parametrize(
    ("terms", "limit"),
    [
        ("(.)^60", "5,000 terms"),
        ("+".join([".:."] * 20_000), "500,000 terms"),
        (":".join(f"poly(column_{j}, 10)" for j in range(5)), "10,000"),
        ("poly(column_0, 11)", "1 to 10"),
        ("(" * 40 + "column_0" + ")" * 40, "30 operations"),
        (" " * 100_000, "100,000 characters"),
    ],
    ids=range(6),
)
def test_formulas(terms, limit):
    with pytest.raises(InputError, match=limit):
        linsep.fit(WIDE, formula=f"y ~ {terms}")


def test_columns(tmp_path):
    (tmp_path / "wide.csv").write_text("y" + ",x" * 100_000 + "\n0" + ",1" * 100_000 + "\n")
    with pytest.raises(InputError, match="over 100,000 columns"):
        linsep.fit(tmp_path / "wide.csv", "y")


def test_classes():
    with pytest.raises(InputError, match="over 10,000"):
        linsep.fit({"y": np.arange(40_000) % 10_001, "x": np.arange(40_000) % 7}, "y")


def test_coefficients():
    rows = np.arange(30_000)
    with pytest.raises(InputError, match="268,435,456"):
        linsep.fit({"y": rows % 10_000, "g": rows}, "y", categorical="g")
    with pytest.raises(InputError, match="268,435,456"):
        linsep.fit({"y": [0, 1], "t": [1, 2]}, "y", text="t", text_options={"n_features": 2**30})


def test_svmlight_indices(tmp_path):
    (tmp_path / "rows.svm").write_text(f"0 1:1\n1 {2**26 + 1}:1\n")
    with pytest.raises(InputError, match=r"line 2.* 67,108,864"):
        linsep.fit(tmp_path / "rows.svm")
