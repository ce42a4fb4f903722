"""However a database stores a column, an export gives linsep's answer, NULL or an error.

Each kind of column is fitted from a file or a frame. Its cells are then offered to each database
in every form and under every type, and those that it takes in are scored.
"""

import datetime as dt
import os
import sqlite3
from contextlib import closing
from dataclasses import dataclass, field
from functools import cache

import duckdb
import numpy as np
import onnxruntime
import polars as pl
import psycopg
import pytest
from numpy.testing import assert_allclose
from onnxruntime.capi.onnxruntime_pybind11_state import InvalidArgument

import linsep

pytestmark = pytest.mark.filterwarnings("ignore::linsep.LinsepWarning")

NUMBERS = ["INTEGER", "BIGINT", "DOUBLE PRECISION", "DECIMAL(12, 3)"]
CASELESS = {
    "duckdb": "TEXT COLLATE NOCASE",
    "sqlite": "TEXT COLLATE NOCASE",
    "postgresql": "TEXT COLLATE pg_temp.caseless",
}
DATABASE_ERRORS = (duckdb.Error, sqlite3.Error, psycopg.Error)


@dataclass
class Kind:
    """`cells` are what training draws from. The last `n_new` of them it does not see.

    `plain` and `odd` list other forms of the same cells, each with the types that may hold it.
    Plain forms must be answered.
    """

    cells: list
    plain: list = field(default_factory=list)
    odd: list = field(default_factory=list)
    options: dict = field(default_factory=dict)
    in_file: bool = True
    n_new: int = 0


AMOUNTS = [1.25 * k - 20 for k in range(1, 65)]
WHOLE = list(range(3, 99, 2))
MINUTES = range(7, 1440, 29)
TIMES = [dt.time(m // 60, m % 60, 30 * (m % 2), 250_000 * (m % 3)) for m in MINUTES]
STAYS = [dt.timedelta(hours=7 * k, seconds=k) for k in range(-3, 40)]
DAYS = [dt.date(2024, 1, 1) + dt.timedelta(5 * k) for k in range(40)]
MOMENTS = [dt.datetime(2024, 3, 1) + dt.timedelta(minutes=m, seconds=0.5) for m in MINUTES]
EAST = [m.replace(tzinfo=dt.timezone(dt.timedelta(hours=2))) for m in MOMENTS]
LEVELS = {"categorical": ["v"]}


def spelt(pattern, values):
    return [pattern.format(value) for value in values]


def german(values):
    return [f"{value:,.2f}".translate(str.maketrans(",.", ".,")) for value in values]


KINDS = {
    "numbers": Kind(
        AMOUNTS,
        [(AMOUNTS, ["DOUBLE PRECISION", "REAL", "DECIMAL(12, 3)", "TEXT"])],
        [(spelt("{:e} ", AMOUNTS), ["TEXT"]), (spelt("${}", AMOUNTS), ["TEXT"])],
    ),
    "capped numbers": Kind(
        WHOLE,
        [(WHOLE, NUMBERS)],
        [(spelt("{} mm", WHOLE), ["TEXT"])],
        {"formula": "y ~ min(v, 50) + I(v > 20)"},
    ),
    "percentages": Kind(spelt("{}%", WHOLE), [([w / 100 for w in WHOLE], NUMBERS[2:])]),
    "money": Kind(spelt("${:,}.50", [100 * w for w in WHOLE])),
    "decimal commas": Kind(
        [*german(100 * a for a in AMOUNTS), "1.234"],
        [([*(round(100 * a) for a in AMOUNTS), 1234], NUMBERS)],
    ),
    "missing codes": Kind(
        [*AMOUNTS, -99, -99.9],
        [([*AMOUNTS, -99, -99.9], ["DOUBLE PRECISION", "REAL", "DECIMAL(12, 3)", "TEXT"])],
        options={"na_values": ["-99", "-99.9", *map(str, range(900, 930))]},
    ),
    "missing words": Kind(
        [*map(str, WHOLE), "NA", "", "NaN", "-", "refused"],
        [([*WHOLE, None, None, float("nan"), None, None], ["DOUBLE PRECISION"])],
    ),
    "times of day": Kind(
        TIMES,
        [(TIMES, ["TIME", "TEXT"])],
        [(spelt("{:%I:%M:%S.%f %p}", TIMES), ["TEXT"]), ([60 * m for m in MINUTES], NUMBERS)],
        in_file=False,
    ),
    "times in a file": Kind(
        spelt("{:%H:%M}", TIMES), [(spelt("{:%H:%M}", TIMES), ["TIME", "TEXT"])]
    ),
    "durations": Kind(
        STAYS,
        odd=[
            ([f"{stay.total_seconds()} seconds" for stay in STAYS], ["INTERVAL", "TEXT"]),
            ([int(stay.total_seconds()) for stay in STAYS], NUMBERS),
        ],
        in_file=False,
    ),
    "dates": Kind(
        spelt("{:%d.%m.%Y}", DAYS),
        [(DAYS, ["DATE", "TIMESTAMP"])],
        [(spelt("{:%Y%m%d}", DAYS), ["TEXT", *NUMBERS])],
    ),
    "dates with a missing code": Kind(
        [*spelt("{:%d.%m.%Y}", DAYS), "31.12.2099"],
        odd=[([*DAYS, dt.date(2099, 12, 31)], ["DATE", "TIMESTAMP"])],
        options={"na_values": ["31.12.2099"]},
    ),
    "moments with a zone": Kind(
        [moment.isoformat() for moment in EAST],
        [(EAST, ["TIMESTAMPTZ"]), ([m - dt.timedelta(hours=2) for m in MOMENTS], ["TIMESTAMP"])],
        [
            (spelt("{:%Y-%m-%d %H:%M:%S.%f}+02", EAST), ["TEXT"]),
            (spelt("{:%Y-%m-%dT%H:%M:%S.%f%z}", EAST), ["TEXT"]),
            ([moment.timestamp() for moment in EAST], NUMBERS[2:3]),
        ],
    ),
    "words": Kind(
        ["aa", "AA", "b", "é", "NA", "", "Aa", "b ", "new"],
        [(["aa", "AA", "b", "é", "NA", "", "Aa", "b ", "new"], ["TEXT", "caseless", "enum"])],
        in_file=False,
        n_new=3,
    ),
    "words in a file": Kind(["a", " a", "b ", "c", "e\u0301", "NA", "", "?", "new"], n_new=1),
    "words with a missing code": Kind(
        ["a", "b", "NA", "unknown", "new"],
        [(["a", "b", "NA", "unknown", "new"], ["TEXT", "enum"])],
        options={"na_values": ["unknown"]},
        n_new=1,
    ),
    "yes and no": Kind(["Yes", "No"], [(["Yes", "No"], ["TEXT", "BOOLEAN"])], [([1, 0], NUMBERS)]),
    "booleans": Kind(
        ["TRUE", "false"],
        [([True, False], ["BOOLEAN"]), ([1, 0], NUMBERS[:3]), (["True", "FALSE"], ["TEXT"])],
        [(["t", "f"], ["TEXT"]), ([1, 0], NUMBERS[3:])],
    ),
    "codes with zeros": Kind(
        ["007", "7", "010", "12", "099"],
        [(["007", "7", "010", "12", "099"], ["TEXT"])],
        [([7, 7, 10, 12, 99], NUMBERS)],
        n_new=1,
    ),
    "digits as words": Kind(
        ["1", "2", "3+", "5"],
        [([1, 2, ..., 5], NUMBERS), (["1", "2", "3+", "5"], ["TEXT", "enum"])],
        [(["1.0", "2.0", ..., "5.0"], ["TEXT"])],
        in_file=False,
        n_new=1,
    ),
    "numbers as levels": Kind(
        [1, 2, 0.1, -9, 4],
        [([1, 2, 0.1, -9, 4], ["TEXT", "REAL", *NUMBERS[2:]]), ([1, 2, ..., -9, 4], NUMBERS)],
        [(["1.00", "2.0", "0.10", "-9.0", "4.0"], ["TEXT"]), ([1, 2, 0.1, "-", 4], ["TEXT"])],
        LEVELS | {"na_values": ["-9"]},
        n_new=1,
    ),
    "long numbers as levels": Kind(
        [2**60, 2**60 + 1, 5, 2**60 + 2],
        odd=[([2**60, 2**60 + 1, 5, 2**60 + 2], ["BIGINT", "DOUBLE PRECISION"])],
        options=LEVELS,
        in_file=False,
        n_new=1,
    ),
    "dates as levels": Kind(
        DAYS[:4],
        [(DAYS[:4], ["DATE", "TIMESTAMP", "TEXT"])],
        [(spelt("{:%d %b %Y}", DAYS[:4]), ["TEXT"])],
        LEVELS,
        in_file=False,
        n_new=1,
    ),
    "times as levels": Kind(
        ["08:00", "13:30", "21:15", "23:00"],
        [(["08:00", "13:30", "21:15", "23:00"], ["TIME", "TEXT"])],
        n_new=1,
    ),
}


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    """A kind's model, and its answers for the kind's cells and then for a gap."""

    @cache
    def fit(name, penalty="l2"):
        kind, rng = KINDS[name], np.random.default_rng(0)
        n_seen = len(kind.cells) - kind.n_new
        cells = pl.Series([*kind.cells, None], strict=False)
        drawn = rng.choice([*range(n_seen), len(kind.cells)], 600)
        score = 4 * drawn / n_seen - 2 + rng.logistic(size=600)
        training = pl.DataFrame({"v": cells[drawn], "y": score > 0})
        new = pl.DataFrame({"v": cells, "y": False})
        if kind.in_file:
            folder = tmp_path_factory.mktemp("kind")
            training.write_csv(folder / "training.csv")
            new.write_csv(folder / "new.csv")
            training, new = folder / "training.csv", folder / "new.csv"
        options = {"formula": "y ~ v", "penalty": penalty, "C": 10 if penalty == "l2" else None}
        model = linsep.fit(training, **options | kind.options)
        return model, model.predict_proba(new)[:, 1]

    return fit


class Database:
    def __init__(self, dialect, connection):
        self.dialect, self.connection = dialect, connection

    def load(self, cells, declared):
        """As when a file is imported, the database reads each cell from text."""
        run, texts = self.connection.execute, [self._literal(cell) for cell in cells]
        run("DROP TABLE IF EXISTS data")
        if declared == "enum":
            declared = self._enumeration(text for text in texts if text != "NULL")
        declared = CASELESS[self.dialect] if declared == "caseless" else declared
        run(f"CREATE TEMP TABLE data (id INTEGER, v {declared})")
        run("INSERT INTO data VALUES " + ", ".join(f"({i}, {t})" for i, t in enumerate(texts)))

    def _literal(self, cell):
        if self.dialect == "sqlite" and isinstance(cell, bool):
            return str(int(cell))
        return "NULL" if cell is None else f"'{cell}'"

    def _enumeration(self, texts):
        if self.dialect == "sqlite":
            return "TEXT"
        self.connection.execute("DROP TYPE IF EXISTS choice")
        name = "pg_temp.choice" if self.dialect == "postgresql" else "choice"
        self.connection.execute(f"CREATE TYPE {name} AS ENUM ({', '.join(texts)})")
        return name

    def scores(self, model):
        """NaN for NULL, and in every row if the export or the query fails."""
        try:
            query = model.export("sql", dialect=self.dialect, keep=["id"])
            rows = sorted(self.connection.execute(query).fetchall(), key=lambda row: row[0])
        except (linsep.InputError, *DATABASE_ERRORS) as error:
            assert "syntax error" not in str(error).lower()
            return np.nan
        assert all((row[1] is None) == (row[-1] is None) for row in rows)
        return np.array([row[-1] for row in rows], float)


@pytest.fixture(scope="module", params=CASELESS)
def engine(request):
    if request.param == "postgresql":
        if "LINSEP_TEST_POSTGRES" not in os.environ:
            pytest.skip("set LINSEP_TEST_POSTGRES, as .ci/run does")
        connection = psycopg.connect(os.environ["LINSEP_TEST_POSTGRES"], autocommit=True)
        connection.execute(
            "CREATE COLLATION pg_temp.caseless "
            "(provider = icu, locale = 'und-u-ks-level2', deterministic = false)"
        )
    else:
        connection = duckdb.connect() if request.param == "duckdb" else sqlite3.connect(":memory:")
    if request.param != "sqlite":
        connection.execute("SET TimeZone = 'Asia/Tokyo'")
    with closing(connection):
        yield Database(request.param, connection)


@pytest.mark.parametrize("name", KINDS)
def test_sql_is_right_or_silent(engine, fitted, name):
    kind, (model, answers) = KINDS[name], fitted(name)
    assert np.ptp(answers) > 0.3
    for form in [*kind.plain, *kind.odd, (kind.cells, ["TEXT"])]:
        cells = [*form[0], None]
        rows = [row for row, cell in enumerate(cells) if cell is not ...]
        for declared in form[1]:
            engine.load([cells[row] for row in rows], declared)
            found, expected = engine.scores(model), answers[rows]
            if not any(form is each for each in kind.plain):
                found = np.where(np.isnan(found), expected, found)
            assert_allclose(found, expected, atol=1e-9, err_msg=f"{form[0][:3]} as {declared}")


@pytest.mark.parametrize("name", ["numbers", "words", "booleans", "numbers as levels"])
def test_an_effects_fit_keeps_gaps_and_new_levels_apart(engine, fitted, name):
    model, answers = fitted(name, "none")
    cells, (declared, *_) = KINDS[name].plain[0]
    engine.load([*cells, None], declared)
    assert_allclose(engine.scores(model), answers, atol=1e-9)


def test_durations_are_answered_where_there_are_intervals(engine, fitted):
    model, answers = fitted("durations")
    if engine.dialect == "sqlite":
        with pytest.raises(linsep.InputError, match="no type for the durations in 'v'"):
            model.export("sql", dialect="sqlite")
    else:
        engine.load([*KINDS["durations"].odd[0][0], None], "INTERVAL")
        assert_allclose(engine.scores(model), answers, atol=1e-9)


@pytest.mark.parametrize(
    ("name", "cell", "declared"),
    [
        ("numbers", "Infinity", "DOUBLE PRECISION"),
        ("capped numbers", "Infinity", "DOUBLE PRECISION"),
        ("capped numbers", "<5", "TEXT"),
        ("numbers", "2024-01-31", "DATE"),
        ("dates", "infinity", "DATE"),
        ("dates", "2024-02-31", "TEXT"),
        ("dates", "12:00:00", "TIME"),
        ("times of day", "2024-01-31 12:00:00", "TIMESTAMP"),
        ("times of day", "29:00", "TEXT"),
        ("durations", "2024-01-31", "DATE"),
        ("booleans", "maybe", "TEXT"),
        ("words", "7", "INTEGER"),
    ],
)
def test_a_cell_that_has_no_reading_gets_no_answer(engine, fitted, name, cell, declared):
    engine.load([cell], declared)
    assert np.isnan(engine.scores(fitted(name)[0])).all()


@pytest.mark.parametrize("term", ["max(log(v), 1)", "I(sqrt(v) > 5)", "ns(log(v), 2)"])
def test_a_row_outside_the_domain_gets_no_answer(engine, term):
    v = np.arange(1, 101)
    model = linsep.fit({"v": v, "y": v % 3 == 0}, formula=f"y ~ {term}", C=1)
    engine.load([-1], "DOUBLE PRECISION")
    assert np.isnan(engine.scores(model)).all()
    assert np.isnan(onnx_score(onnxruntime.InferenceSession(model.export("onnx")), -1.0))


def onnx_score(session, cell):
    try:
        return session.run(["probabilities"], {"v": np.array([cell])})[0][0, 1]
    except InvalidArgument as error:
        assert "unreadable" in str(error)
        return np.nan


def in_days(cell):
    if isinstance(cell, dt.timedelta):
        return cell / dt.timedelta(1)
    if isinstance(cell, dt.time):
        cell = dt.datetime.combine(dt.date(1970, 1, 1), cell)
    return pl.Series([cell]).dt.epoch("us").item() / 86_400e6


@pytest.mark.parametrize("name", KINDS)
def test_onnx_is_right_or_refuses(fitted, name):
    """It takes the plain forms, as strings or as doubles."""
    kind, (model, answers) = KINDS[name], fitted(name)
    session = onnxruntime.InferenceSession(model.export("onnx"))
    takes_strings = session.get_inputs()[0].type == "tensor(string)"
    assert onnx_score(session, "(missing)" if takes_strings else np.nan) == pytest.approx(
        answers[-1]
    )
    for cells in [*(form[0] for form in kind.plain), *([] if kind.in_file else [kind.cells])]:
        for cell, answer in zip(cells, answers, strict=False):
            if cell is ... or (isinstance(cell, str) and not takes_strings):
                continue
            if isinstance(cell, dt.date | dt.time | dt.timedelta) and not takes_strings:
                cell = in_days(cell)
            cell = str(cell) if takes_strings else np.nan if cell is None else float(cell)
            assert onnx_score(session, cell) == pytest.approx(answer, abs=1e-9), cell
    if not takes_strings:
        assert np.isnan(onnx_score(session, np.inf))
