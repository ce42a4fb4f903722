"""Exports of a multilabel model, run in the real engines."""

import json

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from tagged import as_lists, tagged_table

import linsep

TABLE, HAS = tagged_table(150)
ROWS = TABLE.drop("tags").with_columns(a=pl.Series([1e5, -1e5, *TABLE["a"][2:]]))
UNSCORABLE = ROWS.head(1).with_columns(a=np.inf)
pytestmark = pytest.mark.filterwarnings("ignore::linsep.LinsepWarning")


@pytest.fixture(scope="module", params=[["it's", 'a,"b"', "c\\d", "日本"], [3, 10]], ids=len)
def model(request):
    tags = as_lists(HAS[:, : len(request.param)], request.param)
    return linsep.fit(TABLE.with_columns(tags=pl.Series(tags)), "tags", C=1)


def test_sql_gives_a_json_list(model, database):
    rows = database(model, ROWS)[1]
    assert [json.loads(row[0]) for row in rows] == model.predict(ROWS)
    assert_allclose([row[1:] for row in rows], model.predict_proba(ROWS), rtol=0, atol=1e-9)
    assert set(database(model, UNSCORABLE)[1][0]) == {None}


def test_onnx_marks_each_label(model, onnx_answers):
    marks, proba = onnx_answers(model, ROWS)
    assert as_lists(marks, model.classes) == model.predict(ROWS)
    assert_allclose(proba, model.predict_proba(ROWS), rtol=0, atol=1e-9)
    with pytest.raises(Exception, match="infinite or unreadable"):
        onnx_answers(model, UNSCORABLE)
