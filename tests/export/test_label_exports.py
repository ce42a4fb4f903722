"""Exports of models that give several labels or none, run in the real engines."""

import json
from dataclasses import replace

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


@pytest.mark.parametrize(("target", "costs"), [("plan", None), ("y", None), ("y", (1, 3))])
def test_sql_is_null_where_a_model_abstains(target, costs, database):
    table = TABLE.drop("tags").with_columns(y=HAS[:, 0].astype(int))
    model = linsep.fit(table, target, C=1, costs=costs)
    model = replace(model, abstain_below=0.37 if target == "plan" else 0.7)
    predicted = [row[0] for row in database(model, table)[1]]
    assert predicted == model.predict(table).tolist() and 0 < predicted.count(None) < len(table)
    with pytest.raises(linsep.InputError, match="ONNX has no null"):
        model.export("onnx")
