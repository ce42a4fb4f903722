"""Rows that are not dicts."""

import numpy as np
import pytest

import linsep

pd = pytest.importorskip("pandas")


def test_a_record_is_one_row_and_a_missing_document_is_empty():
    frame = pd.DataFrame({"text": ["good film", "bad film"] * 10, "y": ["yes", "no"] * 10})
    scorer = linsep.Scorer(linsep.fit(frame, "y", text=["text"], C=10), compiled=False)
    assert scorer.predict(frame.iloc[1]) == "no"
    assert scorer.predict(next(frame.itertuples(index=False))) == "yes"
    assert scorer.predict(frame.itertuples()) == scorer.predict(frame["text"]) == list(frame["y"])
    with pytest.warns(linsep.LinsepWarning):
        proba = scorer.predict_proba(["", None, np.nan, pd.NA])
    assert (proba == proba[0]).all()
