"""Percentages, missing codes, units and dates, in training and in later files."""

from datetime import date, datetime, time

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import linsep
from linsep import InputError
from linsep.readers import open_table

pytestmark = pytest.mark.filterwarnings("ignore::linsep.LinsepWarning")


@pytest.fixture
def written(tmp_path):
    def written(cells):
        path = tmp_path / "rows.csv"
        pl.DataFrame({"x": list(map(str, cells)), "y": np.arange(len(cells)) % 2}).write_csv(path)
        return path

    return written


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["12.3%", "(5%)", "0", "150 %"], [0.123, -0.05, 0, 1.5]),
        (["New\u00a0York", "New York "], ["New York", "New York"]),
        (["1,5%", "7％"], [0.015, 0.07]),
        (["$ -", "$3", "- €", "-"], [0, 3, 0, None]),
        (["1 day", "2.5 days", "3 days"], [1, 2.5, 3]),
        (["1 m", "2.5 ms", "3 ms"], ["1 m", "2.5 ms", "3 ms"]),
        ([f"{n}xx" for n in range(100, 140)], [f"{n}xx" for n in range(100, 140)]),
        (["Apr-2021", "May-2021"], [date(2021, 4, 1), date(2021, 5, 1)]),
        (["Apr-21", "Dec-99"], [date(2021, 4, 1), date(1999, 12, 1)]),
        (["16-03-65", "17-03-66"], [date(1965, 3, 16), date(1966, 3, 17)]),
        (
            ["2024-01-16T10:00Z", "2024-01-16 10:00+0200"],
            [datetime(2024, 1, 16, h) for h in (10, 8)],
        ),
        (["2021-04", "2020-12"], [date(2021, 4, 1), date(2020, 12, 1)]),
        (["2011-12", "2012-13", "2013-14"], ["2011-12", "2012-13", "2013-14"]),
        (["13.02.2024", "2024-02-14"], [date(2024, 2, 13), date(2024, 2, 14)]),
    ],
)
def test_cells(written, cells, values):
    assert open_table(written(cells)).frame()["x"].to_list() == values


def test_a_bare_number_among_percentages_is_not_guessed(written):
    with pytest.raises(InputError, match=r"row 3, column 'x': 12 has no %"):
        open_table(written(["5%", "7%", "12"])).frame()


@pytest.mark.parametrize(
    "years", [range(1945, 2000), range(1938, 2011), range(2015, 2046), [1985, 2024], [1965]]
)
def test_years_of_two_digits_stay_together(written, years):
    table = open_table(written([f"31/01/{year % 100:02d}" for year in years]))
    assert table.frame()["x"].dt.year().to_list() == list(years)


def test_an_unclear_century_is_refused(written):
    with pytest.raises(InputError, match=r"century is unclear.*four digits"):
        open_table(written([f"31/01/{year:02d}" for year in range(100)])).frame()


def test_later_years_of_two_digits_follow_the_training_dates(written):
    model = linsep.fit({"x": [date(1940 + i, 1, 31) for i in range(50)], "y": [0, 1] * 25}, "y")
    assert model.frame(written(["31/01/65", "31/01/02"]))["x"].dt.year().to_list() == [1965, 2002]


def test_missing_codes_hold_however_they_are_stored(written, tmp_path):
    linsep.fit(written([*range(40), -999]), "y", na_values=-999).save(tmp_path / "model")
    model = linsep.load(tmp_path / "model")
    single = pl.DataFrame({"x": [1.5, -999]}).cast(pl.Float32)
    for later in (single, {"x": ["1.5", "-999"]}, written([1.5, "-999.0"])):
        assert model.frame(later)["x"].to_list() == [1.5, None]
    levels = pl.DataFrame(
        {"a": ["skip", "b"], "b": pl.Series(["skip", "b"], dtype=pl.Enum(["b", "skip"]))}
    )
    assert open_table(levels, na_values="skip").frame().rows() == [(None, None), ("b", "b")]


def test_a_later_file_keeps_one_decimal_mark(written):
    model = linsep.fit(written(["1,5", "2,5", "3,25", "4"]), "y", C=1)
    assert model.frame(written(["1.250"]))["x"].to_list() == [1250]
    assert model.frame(written(["1.250", "1.5"]))["x"].to_list() == [1.25, 1.5]
    with pytest.raises(InputError, match=r"row 2,001.*decimal='\.'"):
        model.predict(written(["1.250"] * 2000 + ["1.5"]), memory="20KB")


def test_a_padded_measurement_is_pointed_out(written):
    table = open_table(written([f"{n:03d}" for n in range(60, 140)] * 2))
    assert table.frame()["x"][0] == "060"
    assert "leading zeros" in table.notices[0].message


def test_zero_has_no_sign():
    grade = [-1.0, -0.0, 0.0, 1.0] * 10
    model = linsep.fit({"grade": grade, "y": np.arange(40) % 3 == 0}, formula="y ~ C(grade)")
    assert model.recipe.column("grade").levels == ("-1", "0", "1")
    assert_allclose(*model.predict_proba({"grade": [-0.0, 0.0]}))
    assert len(linsep.fit({"x": range(40), "y": grade}, formula="y ~ x").classes) == 3


def test_a_slot_of_a_timetable_may_have_seconds(written):
    model = linsep.fit(written(["09:00", "13:30"] * 5), "y", C=1)
    assert model.predict({"x": [time(9), time(13, 30)]}).tolist() == [0, 1]
