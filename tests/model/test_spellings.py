"""The model package spells labels and reads numbers as the cells of a frame are spelt."""

import numpy as np
import polars as pl
import pytest

from linsep.features.cells import as_names
from linsep.features.frames import read_column
from linsep.model.reading import Reading
from linsep.model.recipe.columns import MISSING_LEVEL, Categories
from linsep.model.recipe.operands import derived_codes
from linsep.model.recipe.target import Target

FLOATS = [m * 10.0**e for m in (1, -1.5, 1 / 3, 9.999) for e in (*range(-9, 25), -300, 300)]


@pytest.mark.parametrize(
    "classes", [(False, True), (-3, 2**62), ("1.0", "True"), (0.0, -0.0, np.inf, *FLOATS)]
)
def test_a_class_is_named_as_its_cells_are(classes):
    assert Target("y", classes).class_names == tuple(as_names(pl.Series(classes)))


@pytest.mark.parametrize("extra", [(), (MISSING_LEVEL,)])
def test_computed_numbers_get_the_codes_of_cells_that_hold_them(extra):
    levels = (*as_names(pl.Series([0.0, *FLOATS[::2]])), *extra)
    column = Categories("x", levels, np.ones(len(levels)))
    numbers = np.array([*FLOATS, -0.0, np.nan, 1e308])
    expected = read_column(column, pl.Series(numbers, nan_to_null=True))
    assert derived_codes(column, numbers).tolist() == expected.tolist()


def test_only_codes_that_are_numbers_are_missing_numbers():
    codes = ("-999", "-9,5", "1e3", ".5", "+inf", "nan", "NA", "1_0", "1,000", "\u0663", "")
    assert Reading(na_values=codes, edition=2).missing_numbers == (-999, -9.5, 1000, 0.5, np.inf)


@pytest.mark.parametrize("levels", [("false", "true"), ("true",), ("true", "false", MISSING_LEVEL)])
def test_a_condition_gets_the_codes_of_cells_that_hold_its_truth(levels):
    column = Categories("x", levels, np.ones(len(levels)), boolean=True)
    expected = read_column(column, pl.Series([True, None, False]))
    assert derived_codes(column, np.array([1, np.nan, 0])).tolist() == expected.tolist()
