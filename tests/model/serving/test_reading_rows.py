"""The scorer reads each cell as the readers do, or refuses it as they do."""

import datetime as dt
import json
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

import linsep
from linsep import InputError, Scorer

FIRST_READING = Path(__file__).parents[2] / "saved_models" / "format_1" / "reading"

pytestmark = pytest.mark.filterwarnings("ignore::linsep.LinsepWarning")

BLANKS = [None, float("nan"), np.float32("nan"), pd.NA, pd.NaT, "", " NA ", "null", "-", "n.a."]
NUMBERS = [
    *(3, 2.5, -999, -999.0, True, np.int64(7), np.float32(0.1), Decimal("1.5"), float("inf")),
    *("3", " 2.5", "2,5", "+4", "1.234", "1,234", "1,234.5", "1.234,5", "1 234", "12,34,567"),
    *("1e2", ".5", "5.", "007", "-999", "-999.0", "12%", "(12%)", "1,5 %", "$3", "3 €", "$ -"),
    *("(3)", "3-", "−4", "１２", "45 mm", "45mm", "45 cm", "inf", "<5", "about", "1.2.3", "1_0"),
    dt.date(2020, 1, 1),
]
DATES = [
    *(dt.date(2021, 3, 4), dt.datetime(2021, 3, 4, 5, 6, 7, 8), np.datetime64("2021-03-04")),
    *(pd.Timestamp("2021-03-04 05:00+02:00"), 20210304, "someday", "2021-02-30", "31/31/2021"),
    *("2021-03-04", "2021-3-4", "2021/03/04", "04/03/2021", "25/03/2021", "03/25/2021"),
    *("04/03/21", "25/03/75", "04.03.2021", "04.03.21", "4 March 2021", "4-Mar-21", "04mar2021"),
    *("March 4, 2021", "Mar 2021", "2021-03", "2021年3月4日", "2021-03-04 05:06"),
    *("2021-03-04T05:06:07", "2021-03-04T05:06:07.25Z", "2021-03-04 05:06:07+02:00"),
    *("2021-03-04T05:06-0130", "04/03/2021 5:06 PM", "25/03/2021 12:06:07 AM"),
    *("2021-03-04 05:06:07 UTC", "2021-03-04 25:00"),
]
TIMES = [dt.time(13, 30), "13:30", "1:05", "13:30:15", "1:30 PM", "9.12", "noon", 0.5]
LEVELS = [
    *("a", " a", "A", "new", "yes", "TRUE", "false", "1", "2", "2.0", "02", "2.5", "-999"),
    *(1, 0, 2, 2.0, 2.5, -0.0, -999, True, False, np.True_, np.str_("a")),
]
CELLS = {
    **dict.fromkeys(["plain", "share", "length"], NUMBERS),
    **dict.fromkeys(["iso", "day", "short"], DATES),
    "clock": TIMES,
    **dict.fromkeys(["word", "answer", "flag", "code"], LEVELS),
}


@pytest.fixture(scope="module", params=[{}, {"decimal": ",", "na_values": ["-999", "new"]}])
def model(request, tmp_path_factory):
    rng, mark = np.random.default_rng(0), request.param.get("decimal", ".")
    lines = [";".join([*CELLS, "y"])]
    for _ in range(120):
        number = f"{rng.uniform(0, 2000):.2f}".replace(".", mark)
        day = dt.date(2020, 1, 1) + dt.timedelta(int(rng.integers(900)))
        cells = [number, f"{rng.integers(100)}%", f"{rng.integers(100)} mm"]
        cells += [day.isoformat(), f"{day:%d/%m/%Y}", f"{day:%m/%d/%y}"]
        cells += [f"{rng.integers(24)}:{rng.integers(10, 60)}"]
        levels = ["a", "b", "2"], ["yes", "no"], ["true", "false"], ["0", "1", "2"], ["p", "q"]
        lines.append(";".join([*cells, *map(rng.choice, levels)]))
    path = tmp_path_factory.mktemp("rows") / "rows.csv"
    path.write_text("\n".join(lines))
    model = linsep.fit(path, "y", C=1, categorical=["code"], **request.param)
    return model, model.frame(path).row(0, named=True)


def outcome(predict, rows):
    try:
        return predict(rows)[0, 1]
    except InputError:
        return np.nan


@pytest.mark.parametrize("name", CELLS)
def test_each_spelling_is_read_as_in_a_table(model, name):
    model, row = model
    scorer, differing = Scorer(model), []
    for cell in [*BLANKS, *CELLS[name]]:
        rows = [row | {name: cell}]
        ours, theirs = outcome(scorer.predict_proba, rows), outcome(model.predict_proba, rows)
        if not np.isclose(ours, theirs, rtol=1e-12, atol=0, equal_nan=True):
            differing.append((cell, ours, theirs))
    assert not differing


def test_another_number_of_the_row_shows_the_decimal_mark(model):
    model, row = model
    scorer = Scorer(model)
    for shown, expected in ("1,5 mm", 1.234), ("1.5 mm", 1234):
        rows = [row | {"plain": "1,234", "length": shown}, row | {"plain": expected, "length": 1.5}]
        assert_allclose(*scorer.predict_proba(rows))
        assert_allclose(scorer.predict_proba(rows[:1]), model.predict_proba(rows[:1]))


def test_a_model_of_the_first_edition_keeps_its_reading():
    model = linsep.load(FIRST_READING / "csv.linsep")
    for row in pl.read_csv(FIRST_READING / "rows.csv", infer_schema=False).to_dicts():
        assert_allclose(Scorer(model).predict_proba([row]), model.predict_proba([row]))


def test_spans_and_levels_of_other_types_are_read_as_in_a_frame(rng):
    kinds = {
        "span": [dt.timedelta(hours=int(hours)) for hours in rng.integers(100, size=60)],
        "day": [dt.date(2020, 1, 1 + i % 3) for i in range(60)],
        "moment": [dt.datetime(2020, 1, 1, i % 4) for i in range(60)],
        "slot": [dt.time(9 + i % 2) for i in range(60)],
        "size": [[1e-7, 0.1, 1e20, 3.0, 1e15][i % 5] for i in range(60)],
    }
    frame = pl.DataFrame(kinds | {"y": rng.random(60) < 0.5})
    model = linsep.fit(frame, "y", categorical=list(kinds)[1:], C=1)
    assert_allclose(Scorer(model).predict_proba(frame.to_dicts()), model.predict_proba(frame))


@pytest.mark.parametrize("words", [("no", "yes"), ("N", "Y"), ("False", "True")])
def test_a_boolean_stands_for_yes_or_no_through_every_door(loans, words):
    spelt = loans.with_columns(pl.col("owner").replace_strict([False, True], words))
    model = linsep.fit(spelt, "status")
    expected = model.predict_proba(spelt)
    assert_allclose(model.predict_proba(loans), expected)
    assert_allclose(Scorer(model).predict_proba(loans.to_dicts()), expected)
    assert json.loads(json.dumps(Scorer(model).predict(loans.row(0, named=True)))) in model.classes
