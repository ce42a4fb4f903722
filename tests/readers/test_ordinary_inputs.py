"""Workbooks, folders, frames, and the files of statistical programs."""

import bz2
import lzma
import sys
import zipfile
from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyreadstat
import pytest
import xlsxwriter
from numpy.testing import assert_allclose

import linsep
from linsep import InputError
from linsep.readers import open_table

pytestmark = pytest.mark.filterwarnings("ignore::linsep.LinsepWarning")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def values(data, **options):
    return open_table(data, **options).frame().to_dict(as_series=False)


def test_merged_cells_errors_and_exact_numbers_among_words():
    doses = [1.251, 2e-11, 3.5, 4.25]
    with xlsxwriter.Workbook("plain.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row("B2", ["site", "dose", "n"])
        sheet.merge_range("B3:B8", "north")
        sheet.write_column("C3", [*doses, "0,5", "refused"])
        sheet.write_column("D3", [1, 2, 3, 4])
        sheet.write_formula("D7", "=oops", None, "#NAME?")
        sheet.write_formula("D8", "=A1:A9", None, "#REF!")
    with zipfile.ZipFile("plain.xlsx") as old, zipfile.ZipFile("book.xlsx", "w") as new:
        for name in old.namelist():
            new.writestr(name, old.read(name).replace(b"#REF!", b"#SPILL!"))
    expected = {"site": ["north"] * 6, "dose": [*doses, 0.5, None], "n": [1, 2, 3, 4, None, None]}
    assert values("book.xlsx") == expected


def test_no_decimal_mark_concerns_the_numbers_of_json(tmp_path):
    cells = ["1.251", "2.125", "3.375", '"0,5"', '"refused"']
    (tmp_path / "a.jsonl").write_text("".join(f'{{"x": {cell}}}\n\n' for cell in cells))
    assert values("a.jsonl", decimal=",") == {"x": [1.251, 2.125, 3.375, 0.5, None]}


def test_a_workbook_holds_times_and_the_label_none():
    times = [time(hour // 2, hour % 2 * 30) for hour in range(48)]
    with xlsxwriter.Workbook("book.xlsx", {"default_date_format": "hh:mm"}) as book:
        sheet = book.add_worksheet()
        sheet.write_column("A1", ["seen", *times])
        sheet.write_column("B1", ["y", *["None", 1, 2] * 16])
    assert values("book.xlsx", as_levels=["y"]) == {"seen": times, "y": ["None", "1", "2"] * 16}


@pytest.mark.parametrize("pattern", ["sales", "sales/*", "sales/**/*.parquet"])
def test_folders_give_columns(pattern, tmp_path):
    rows = pd.DataFrame({"x": [1, 2, 3], "year": [2023, 2024, 2024], "town": ["a/b", "c", None]})
    rows.to_parquet("sales", partition_cols=["year", "town"], index=False)
    (tmp_path / "sales" / "_SUCCESS").touch()
    expected = [(1, 2023, "a/b"), (2, 2024, "c"), (3, 2024, None)]
    assert sorted(open_table(pattern).frame().rows()) == expected
    assert sorted(pl.concat(open_table(pattern).batches()).rows()) == expected


def test_subfolders_are_read_once_and_logged_tables_refused(tmp_path):
    (later := tmp_path / "run=1" / "later").mkdir(parents=True)
    (later.parent / "a.csv").write_text("x\n1\n")
    (later / "b.csv").write_text("x\n2\n")
    (later / "loop").symlink_to(later.parent)
    assert values(later.parent) == {"x": [1, 2]}
    (later.parent / "_delta_log").mkdir()
    with pytest.raises(InputError, match="Delta"):
        open_table(later.parent)


@pytest.mark.parametrize(("writer", "name"), [("write_dta", "a.dta"), ("write_sav", "a.sav")])
def test_value_labels_are_levels_in_the_order_of_their_codes(writer, name):
    rows = pd.DataFrame({"dose": [3, 1, 2, 1] * 5, "age": [30, 99, 41, 50] * 5, "y": [0, 1] * 10})
    labels = {"dose": {1: "low", 2: "mid", 3: "high"}, "age": {99: "refused"}}
    getattr(pyreadstat, writer)(rows, name, variable_value_labels=labels)
    model = linsep.fit(name, "y", C=1)
    assert model.recipe.column("dose").levels == ("low", "mid", "high")
    assert any("99 (refused)" in notice.message for notice in model.notices)
    assert values(name, na_values=["refused"])["age"][:3] == [30, None, 41]
    getattr(pyreadstat, writer)(rows[1:2], name, variable_value_labels=labels)
    assert model.frame(name).rows() == [("low", 99)]


def test_sas_files_and_the_missing_extra(monkeypatch):
    pyreadstat.write_xport(pd.DataFrame({"x": [1.5, None], "s": ["a", ""]}), "a.xpt")
    assert values("a.xpt") == {"x": [1.5, None], "s": ["a", None]}
    monkeypatch.setitem(sys.modules, "pyreadstat", None)
    with pytest.raises(InputError, match=r"linsep\[readstat\]"):
        values("a.xpt")


@pytest.mark.parametrize("compress", [bz2.compress, lzma.compress, bytes])
def test_compressed_text_and_text_that_looks_so(tmp_path, compress):
    (tmp_path / "rows").write_bytes(compress(b"a,b\nx^2,1\n"))
    assert values("rows") == {"a": ["x^2"], "b": [1]}
    (tmp_path / "lines").write_bytes(compress(b"x^2 is good\n"))
    assert values("lines", lines="text") == {"text": ["x^2 is good"]}


@pytest.mark.parametrize(
    ("name", "cause"), [("a.arff", "ARFF"), ("a.rds", "R data"), ("a.dta", "not a Stata")]
)
def test_other_formats_are_refused_by_name(tmp_path, name, cause):
    (tmp_path / name).write_text("% nothing\n" * 50)
    with pytest.raises(InputError, match=cause):
        values(name)


def test_bands_and_categories_of_floats_keep_their_order():
    age = np.arange(6, 66)
    rows = pd.DataFrame({"band": pd.cut(age, [5, 20, 100]), "y": age % 4 == 0})
    rows["grade"] = pd.Categorical(age % 3 / 2, [1.0, 0.5, 0.0])
    model = linsep.fit(rows, formula="y ~ band + grade")
    assert model.recipe.column("band").levels == ("(5, 20]", "(20, 100]")
    assert model.recipe.column("grade").levels == ("1", "0.5", "0")
    assert_allclose(model.predict_proba(rows)[:, 1].mean(), rows.y.mean())


def test_parquet_keeps_the_order_of_levels():
    levels = ["low", "mid", "high"]
    pd.DataFrame({"dose": pd.Categorical(levels[::-1], levels)}).to_parquet("a.parquet")
    assert open_table("a.parquet").frame()["dose"].dtype == pl.Enum(levels)
    assert next(open_table("a.parquet").batches())["dose"].dtype == pl.Enum(levels)


def test_times_at_an_offset_are_the_same_instants():
    local = datetime(2024, 1, 1, 12, tzinfo=timezone(timedelta(hours=5, minutes=30)))
    rows = pd.DataFrame({"seen": [local]})
    rows.to_parquet("a.parquet")
    rows.to_feather("a.arrow")
    pl.DataFrame({"seen": [local.astimezone(UTC)]}).select(
        pl.all().dt.convert_time_zone("Asia/Tokyo")
    ).write_parquet("b.parquet")
    for data in (rows, pa.table(rows), {"seen": [local]}, "a.arrow", "a.parquet", "*.parquet"):
        assert {*open_table(data).frame()["seen"].dt.epoch("s")} == {local.timestamp()}


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ([np.int64(0), 0.9, np.float32(0.5)], [0, 0.9, 0.5]),
        ([True, 2, Decimal("0.5"), pd.NA], [1, 2, 0.5, None]),
        ([date(2024, 1, 1), datetime(2024, 1, 1, 9)], [datetime(2024, 1, 1, h) for h in (0, 9)]),
        (["a", float("nan"), 1], ["a", None, "1"]),
    ],
)
def test_python_objects_lose_nothing(cells, expected):
    rows = [{"x": cell} for cell in cells]
    for data in ({"x": cells}, rows, pd.DataFrame({"x": pd.Series(cells, dtype=object)})):
        assert values(data) == {"x": expected}


ODD_TYPES = [
    *(pl.Int128, pl.UInt64, pl.Float16, pl.Decimal(10, 2), pl.Duration, pl.Time),
    *(pl.Series([b"a", b"b"] * 20), pl.Series([{"a": 1}, {"a": 2}] * 20), pl.Series([None] * 40)),
    *(pl.Series([[1], [1, 2]] * 20), pl.Series([object(), 1] * 20, dtype=pl.Object)),
    pl.Series([[date(2024, 1, 1)], []] * 20),
]


@pytest.mark.parametrize("odd", ODD_TYPES, ids=lambda odd: str(getattr(odd, "dtype", odd)))
def test_any_type_in_any_role_gives_a_model_or_names_its_column(odd):
    column = odd if isinstance(odd, pl.Series) else pl.Series([1, 2] * 20).cast(odd)
    rows = pl.DataFrame({"odd_id": column, "x": np.arange(40) % 7, "y": np.arange(40) % 3 == 0})
    roles = [{}, {"target": "odd_id"}, {"weights": "odd_id"}]
    for role in [*roles, *({name: ["odd_id"]} for name in ("features", "categorical", "text"))]:
        try:
            model = linsep.fit(rows, **{"target": "y", "C": 1, **role})
        except InputError as error:
            assert "odd_id" in str(error)
        else:
            assert np.isfinite(model.predict_proba(rows)).all()
