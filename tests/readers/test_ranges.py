"""Prediction points out values that lie far outside a column's training range."""

from datetime import date, timedelta

import numpy as np
import pytest

import linsep

AGES = np.arange(20, 81)
DAYS = [date(2020, 1, 1) + timedelta(int(day)) for day in AGES * 7 % 61]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("range") / "model"
    linsep.fit({"age": AGES, "seen": DAYS, "y": AGES % 2}, formula="y ~ age + seen").save(path)
    return linsep.load(path)


def notices(model, **columns):
    predictions = model.predictions(columns)
    list(predictions)
    return [notice.message for notice in predictions.notices if notice.kind == "out-of-range"]


def test_values_within_one_width_of_the_range_pass(model):
    assert not notices(model, age=[-40, 140, None], seen=DAYS[:3])


def test_far_values_are_counted_and_quoted(model):
    seen = [date(2065, 3, 1), *DAYS[:2]]
    ages, days = notices(model, age=[50, -999, 141], seen=seen)
    assert "20 to 80, in 2 rows (first -999)" in ages
    assert "2020-01-01 to 2020-03-01, in 1 row (first 2065-03-01)" in days
