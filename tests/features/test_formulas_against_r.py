"""Splines, comparisons and factors give the answers of R's glm, which `from_r` keeps."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import linsep

FOLDER = Path(__file__).parent / "from_r"
ANSWERS = pl.read_csv(FOLDER / "answers.csv").rows()

pytestmark = pytest.mark.filterwarnings("ignore::linsep.LinsepWarning")


@pytest.mark.parametrize(
    ("text", "n_rows", "estimates", "scores"), ANSWERS, ids=[row[0] for row in ANSWERS]
)
def test_rows_estimates_and_extrapolation(text, n_rows, estimates, scores):
    formula, _, weights = text.partition(" @ ")
    model = linsep.fit(FOLDER / "rows.csv", formula=formula, weights=weights or None)
    assert model.training.n_rows == n_rows
    expected = np.array(estimates.split(), float)
    assert_allclose(model.coefficients()["estimate"], expected, rtol=1e-6, atol=1e-8)
    proba = model.predict_proba(FOLDER / "new.csv")
    expected = 1 / (1 + np.exp(-np.array(scores.split(), float)))
    assert_allclose(proba[:, 1], expected, rtol=1e-5)
