import io
import sys
import tempfile
from datetime import date
from types import SimpleNamespace

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from sklearn.datasets import dump_svmlight_file

from linsep import InputError
from linsep.readers import open_table
from linsep.readers.formats.svmlight import to_csr, used_indices

TABLE = pl.DataFrame(
    {
        "n": [1, 2, 3],
        "x": [0.1234567890123, None, -2.5],
        "code": ["007", "a", None],
        "day": [date(2024, 1, 2), date(2024, 3, 4), None],
        "ok": [True, False, True],
    }
)


@pytest.mark.parametrize("writer", ["csv", "parquet", "ndjson", "excel"])
def test_formats_are_recognised_without_a_suffix(tmp_path, writer):
    written = io.BytesIO()
    getattr(TABLE, f"write_{writer}")(written)
    (tmp_path / "data").write_bytes(written.getvalue())
    assert open_table(tmp_path / "data").frame().rows() == TABLE.rows()


@pytest.mark.parametrize(
    "convert", ["clone", "lazy", "to_pandas", "to_arrow", "to_dict", "to_dicts"]
)
def test_frames_of_any_library(convert):
    table = open_table(getattr(TABLE, convert)())
    assert table.frame().cast({"day": pl.Date}).rows() == TABLE.rows()
    assert sum(batch.height for batch in table.batches(n_bytes=1)) == 3


def test_pandas_keeps_declared_levels_and_survives_mixed_columns():
    frame = pd.DataFrame(
        {
            "size": pd.Categorical(["low", None, "high"] * 20, ["low", "high", "huge"]),
            0: [*range(59), "unknown"],
        }
    )
    read = open_table(frame).frame()
    assert read["size"].dtype == pl.Enum(["low", "high", "huge"])
    assert read["size"].head(3).to_list() == ["low", None, "high"]
    assert read["0"].to_list() == [*range(59), None]


def test_declared_strings_stay_strings():
    frame = pl.DataFrame({"x": ["1", "2"], "y": ["NA", " a"]})
    assert open_table(frame).frame().equals(frame)


def test_a_sheet_with_a_title_and_totals(tmp_path):
    rows = [["Survey"], [], ["who", "x"], ["a", 1 / 3], [], ["b", 2], ["c", 3], ["Total", "5.3"]]
    with xlsxwriter.Workbook(tmp_path / "book.xlsx") as book:
        book.add_worksheet("About").write(0, 0, "See the next sheet")
        sheet = book.add_worksheet("Data")
        for i, row in enumerate(rows):
            sheet.write_row(i + 1, 1, row)
    assert open_table(tmp_path / "book.xlsx").frame().rows() == [("a", 1 / 3), ("b", 2), ("c", 3)]


def test_several_sheets_need_a_choice(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "book.xlsx") as book:
        TABLE.write_excel(book, "old")
        TABLE.reverse().write_excel(book, "new")
    with pytest.raises(InputError, match="--sheet"):
        open_table(tmp_path / "book.xlsx").frame()
    assert open_table(tmp_path / "book.xlsx", sheet="new").frame()["n"].to_list() == [3, 2, 1]


def test_a_glob_matches_columns_by_name(tmp_path):
    (tmp_path / "1.csv").write_text("x,y\n1,a\n2,b\n")
    (tmp_path / "2.csv").write_text("x,y\n")
    (tmp_path / "3.csv").write_text("y,x\nc,2.5\n")
    table = open_table(tmp_path / "*.csv")
    assert table.frame().rows() == [(1, "a"), (2, "b"), (2.5, "c")]
    assert table.where(2).endswith("3.csv, row 1")
    (tmp_path / "4.csv").write_text("y,z\nd,4\n")
    with pytest.raises(InputError, match=r"4.csv has no column 'x'"):
        open_table(tmp_path).frame()


def test_the_name_of_many_files_owns_up_to_all(tmp_path):
    paths = [tmp_path / f"{number}.csv" for number in range(5)]
    for path in paths:
        path.write_text("x,y\n1,a\n")
    assert open_table(paths).name.endswith("2.csv and 2 more")


@pytest.mark.parametrize("name", ["a.parquet", "a.xlsx", "a.jsonl"])
def test_a_damaged_file_is_named(tmp_path, name):
    (tmp_path / name).write_bytes(b"PK\x03\x04 and no more" if "xlsx" in name else b"{oops}\n")
    with pytest.raises(InputError, match=name):
        open_table(tmp_path / name).frame()


@pytest.mark.parametrize(
    ("typed", "texts"),
    [(b'good, "very"\n\nNA\n', ['good, "very"', "", "NA"]), (b"id,review\n1,good\n", ["good"])],
)
def test_standard_input_holds_lines_or_a_table(monkeypatch, tmp_path, typed, texts):
    monkeypatch.setattr(sys, "stdin", SimpleNamespace(buffer=io.BytesIO(typed)))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    assert open_table("-", lines="review").frame()["review"].to_list() == texts
    assert not list(tmp_path.iterdir())


def test_a_json_key_may_first_occur_late(tmp_path):
    (tmp_path / "a.jsonl").write_text('{"x": 1}\n' * 20_000 + '\n{"x": NaN, "y": "b"}\n')
    assert open_table(tmp_path / "a.jsonl").frame().tail(2).rows() == [(1, None), (None, "b")]


def test_fasttext_lines(tmp_path):
    path = tmp_path / "train.txt"
    path.write_text("__label__good fine, really\n\ndull __label__bad\n__label__bad\n")
    assert open_table(path).frame().rows() == [
        ("good", "fine, really"),
        ("bad", "dull"),
        ("bad", ""),
    ]


def test_svmlight_gives_back_what_scikit_learn_wrote(tmp_path):
    rng = np.random.default_rng(0)
    X = rng.integers(-9, 9, (40, 12)) / 8 * (rng.random((40, 12)) < 0.15)
    y = rng.choice([-1, 1], 40)
    dump_svmlight_file(X, y, str(tmp_path / "a1a"), comment="made up", query_id=np.arange(40))
    frame = pl.concat(open_table(tmp_path / "a1a").batches(n_bytes=100))
    assert frame["label"].to_list() == y.tolist()
    assert_array_equal(used_indices(frame["features"]), np.flatnonzero(X.any(axis=0)))
    assert_array_equal(to_csr(frame["features"], 12).toarray(), X)
    assert_array_equal(to_csr(frame["features"][5:9], 4).toarray(), X[5:9, :4])


def svmlight_by_definition(line):
    words = line.partition("#")[0].split()
    if not words:
        return None
    if ":" not in words[0] and "," in words.pop(0):
        raise ValueError
    pairs = [word.split(":") for word in words]
    row = {int(index): float(value) for index, value in pairs}
    if len(row) < len(pairs) or any(not (0 <= j <= 2**26 and np.isfinite(row[j])) for j in row):
        raise ValueError
    return row


FRAGMENTS = [" 1:2", " 3:-.5", "\t0:1e3", " 7:", " ", ":", "1", "-", ".", "#", ",", "nan", "9" * 11]


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.lists(st.lists(st.sampled_from(FRAGMENTS), max_size=4).map("".join), max_size=3))
def test_svmlight_agrees_with_its_definition_or_names_a_line(tmp_path_factory, lines):
    path = tmp_path_factory.getbasetemp() / "fuzzed.svm"
    lines = ["1 2:1", *lines]
    path.write_text("\n".join(lines))
    try:
        expected = [row for row in map(svmlight_by_definition, lines) if row is not None]
    except ValueError:
        with pytest.raises(InputError, match=r"fuzzed.svm, line \d"):
            open_table(path).frame(["features"])
    else:
        rows = open_table(path).frame(["features"])["features"].to_list()
        assert [{entry["index"]: entry["value"] for entry in row} for row in rows] == expected
