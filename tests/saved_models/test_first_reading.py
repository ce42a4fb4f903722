"""Models of version 0.1.0 keep the reading that they were trained with.

That release fitted each file of simulated rows in the folder, and gave the probabilities.
"""

import json
from pathlib import Path

import pytest
from numpy.testing import assert_allclose

import linsep

FOLDER = Path(__file__).parent / "format_1" / "reading"
PROBABILITIES = json.loads((FOLDER / "probabilities.json").read_text())

pytestmark = pytest.mark.filterwarnings("ignore::linsep.LinsepWarning")


@pytest.mark.parametrize("format", PROBABILITIES)
def test_percentages_short_years_codes_and_times_give_what_they_did(format, tmp_path):
    linsep.load(FOLDER / f"{format}.linsep").save(tmp_path / "again")
    for path in (FOLDER / f"{format}.linsep", tmp_path / "again"):
        proba = linsep.load(path).predict_proba(FOLDER / f"rows.{format}")
        assert_allclose(proba[:, 1], PROBABILITIES[format], rtol=1e-9)
