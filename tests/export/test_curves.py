"""Curves, pairs and scorecards give linsep's answers in every engine."""

import json

import numpy as np
import polars as pl
import pytest
from shaped import new_rows, rows, shaped

import linsep

pytestmark = pytest.mark.filterwarnings("ignore::linsep.LinsepWarning")


@pytest.mark.parametrize(("binned", "n_classes"), [(False, 2), (False, 3), (True, 2)])
def test_every_kind_of_term(assert_same_answers, binned, n_classes):
    assert_same_answers(shaped(binned, n_classes), new_rows())


def test_an_infinite_number_gets_no_answer_from_a_flat_end(database):
    frame = new_rows().slice(10, 2).with_columns(age=pl.Series([np.inf, 1e9]))
    _, (infinite, large) = database(shaped(), frame)
    assert set(infinite) == {None}
    assert large[2] == pytest.approx(shaped().predict_proba(frame[1])[0, 1], abs=1e-9)


def test_each_coefficient_of_a_pair_is_spelt_once():
    model = shaped()
    query, span = model.export("sql"), model.recipe.term_slices["age:log(pay)"]
    assert {query.count(repr(abs(c))) for c in model.rule.coef[0, span].tolist()} == {1}


@pytest.mark.parametrize("scale", [{}, {"pdo": 2, "whole": True, "good": 1}])
def test_points_and_reasons(database, scale):
    model, frame = shaped(binned=True), new_rows()
    names, found = database(model, frame, scorecard=scale, reasons=4, keep=["pay"])
    expected = model.predict_points(frame, reasons=4, **scale)
    assert names == ["pay", "prediction", "p_0", "p_1", *expected.columns]
    np.testing.assert_allclose([row[4] for row in found], expected["points"], atol=1e-9, rtol=0)
    assert [row[5:] for row in found] == expected.drop("points").rows()


def test_a_row_without_an_answer_has_no_points(database):
    frame = new_rows()[10].with_columns(pay=np.inf)
    assert set(database(shaped(binned=True), frame, scorecard=True)[1][0]) == {None}


def test_json_has_the_knots_and_onnx_no_scorecard():
    terms = json.loads(shaped().export("json"))["model"]["recipe"]["terms"]
    assert terms[0]["factors"][0]["knots"] == [20, 30, 45, 70]
    with pytest.raises(linsep.InputError, match="scorecard is not an option of onnx"):
        shaped(binned=True).export("onnx", scorecard=True)


def test_a_fitted_additive_model(assert_same_answers):
    model = linsep.fit(
        rows(), "y", model="additive", interactions=[("age", "city"), ("pay", "when")]
    )
    assert_same_answers(model, new_rows())
