import csv
import gzip
import io
from datetime import date, datetime

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from linsep import InputError
from linsep.readers import open_table

NAMES = ["code", "city", "born", "income", "ok"]
ROWS = [
    ("007", "Zürich", date(2024, 1, 15), 12345.5, True),
    ("012", "Köln, Rhein", date(2023, 12, 3), -987.25, False),
    ("345", "Besançon", date(2022, 2, 28), None, True),
    ("346", None, date(2022, 3, 4), 1200000.0, True),
]
CLEAN = """code,city,born,income,ok
007,Zürich,2024-01-15,12345.5,true
012,"Köln, Rhein",2023-12-03,-987.25,false
345,Besançon,2022-02-28,,true
346,,2022-03-04,1200000,true
"""
GERMAN = """code;city;born;income;ok
007;Zürich;15.01.2024;12.345,5;TRUE
012;Köln, Rhein;03.12.2023;-987,25;FALSE
345;Besançon;28.02.2022;#DIV/0!;TRUE
346;;04.03.2022;1.200.000;TRUE
"""
AMERICAN = """code, city, born, income, ok
007, Zürich , 1/15/2024, "$12,345.50", True
012, "Köln, Rhein", 12/3/2023, (987.25), False
345, Besançon, 2/28/2022, n/a, True
346, NA, 3/4/2022, "1,200,000", True
"""


@pytest.fixture
def read(tmp_path):
    def read(content, name="table.csv", **options):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        read.table = open_table(path, **options)
        return read.table.frame()

    return read


def column(cells, delimiter=","):
    return f"x{delimiter}y\n" + "".join(f"{cell}{delimiter}a\n" for cell in cells)


SAVED = {
    "clean": CLEAN,
    "german": GERMAN,
    "american": AMERICAN,
    "tabs": GERMAN.replace(";", "\t"),
    "bars": GERMAN.replace(";", "|"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16 without a mark": CLEAN.encode("utf-16-le"),
    "windows-1252": GERMAN.encode("cp1252"),
    "gzip": gzip.compress(CLEAN.encode()),
    "title": "Customers, by city\n\n" + CLEAN,
    "padded title": "Customers;;;;\nExported:;2024-05-01;;;\n;;;;\n" + GERMAN,
    "delimiter line": "sep=;\n" + GERMAN,
    "group names": "Who,,,What,\n" + CLEAN,
    "units": CLEAN.replace("ok\n", "ok\n,,,[EUR],\n"),
    "empty rows": "\n" + CLEAN.replace("false\n", "false\n\n,,,,\n  \n") + "\n\n",
    "totals": CLEAN + "Total,,,1211358.25,\n",
    "note": CLEAN + "\nSource: our own survey\n",
    "padded note": GERMAN + ";;;;\nSource: our own survey;;;;\n",
    "decomposed accents": CLEAN.replace("ü", "u\u0308"),
}


@pytest.mark.parametrize("saved", SAVED)
def test_every_way_of_saving_gives_the_clean_table(read, saved):
    frame = read(SAVED[saved])
    assert (frame.columns, frame.rows()) == (NAMES, ROWS)


def test_shift_jis(read):
    frame = read("年齢,都市\n３４,東京\n51,大阪\n".encode("cp932"))
    assert frame.to_dict(as_series=False) == {"年齢": [34, 51], "都市": ["東京", "大阪"]}


@pytest.mark.parametrize("word", ["São Paulo", "it’s", "°C", "Größe"])
def test_one_late_accent_is_not_taken_for_japanese(read, word):
    assert read(column(["plain"] * 20_000 + [word]).encode("cp1252"))["x"][-1] == word
    assert "cp1252" in read.table.notices[0].message


def test_other_encodings_can_be_named(read):
    assert read("x,y\n1,Москва\n".encode("cp1251"), encoding="cp1251")["y"][0] == "Москва"


def test_a_damaged_byte_names_its_line(read):
    with pytest.raises(InputError, match=r"table.csv, line 42 is not utf"):
        read(("x,y\n" + "1,é\n" * 40).encode() + b"2,\xff\n")


def test_a_cut_off_archive_is_refused(read):
    with pytest.raises(InputError, match=r"table.csv is damaged"):
        read(gzip.compress(column(range(5000)).encode())[:-100])


def test_a_first_decimal_after_many_integers(read):
    values = read(column([*range(30_000), 0.5]))["x"]
    assert values.dtype == pl.Float64
    assert values.tail(2).to_list() == [29_999, 0.5]


def test_a_late_leading_zero_makes_codes(read):
    assert read(column([*range(10_000, 40_000), "02134"]))["x"][-1] == "02134"


def test_long_digits_are_not_rounded(read):
    digits = ["12345678901234567890123", "12345678901234567890124"]
    assert read(column(digits))["x"].to_list() == digits


def test_one_stray_word_is_missing_and_named(read):
    values = read(column([*range(500), "refused", 7]))["x"]
    assert values.tail(3).to_list() == [499, None, 7]
    assert "row 501, column 'x': 'refused'" in read.table.notices[0].message


def test_a_stray_cell_with_digits_is_not_guessed(read):
    cells = column([*range(500), "<5"])
    with pytest.raises(InputError, match=r"row 501, column 'x': '<5'.*na_values"):
        read(cells)
    assert read(cells, na_values=["<5"])["x"].tail(2).to_list() == [499, None]
    assert read(cells, as_levels=["x"])["x"][-1] == "<5"


@pytest.mark.parametrize(
    "levels", [[0, 1, 2, "3+"], [*range(1, 23), "X", "Y"], ["None", "-", "+"], [0.5, 1, 2, "some"]]
)
def test_levels_among_numbers_stay_levels(read, levels):
    assert read(column(levels * 5))["x"].to_list() == list(map(str, levels * 5))


def test_a_shared_unit_is_read_past_but_no_other(read):
    assert read(column(["4.5 mm", "5 mm", "6 mm"]))["x"].to_list() == [4.5, 5, 6]
    with pytest.raises(InputError, match="'1 cm' is not a number"):
        read(column(["7 mm", "1 cm"]), like=read.table.reading)


def test_na_can_be_a_country(read):
    assert read(column(["NA", "DE"]), na_values=[""])["x"].to_list() == ["NA", "DE"]


def test_trimming_that_merges_levels_is_pointed_out(read):
    assert read(column(["hid", "hId", "hid "]))["x"].to_list() == ["hid", "hId", "hid"]
    assert "'hid '" in read.table.notices[0].message


@pytest.mark.parametrize(("mark", "delimiter"), [(".", ";"), (",", "\t")])
def test_a_mark_before_three_digits_needs_a_decision(read, mark, delimiter):
    cells = column([f"1{mark}234", 17], delimiter)
    with pytest.raises(InputError, match=r"row 1, column 'x'.*--decimal"):
        read(cells)
    assert read(cells, decimal=mark)["x"].to_list() == [1.234, 17]
    assert read(cells, decimal=".,".replace(mark, ""))["x"].to_list() == [1234, 17]


def test_other_columns_show_the_decimal_mark(read):
    assert read("x;y\n1.234;0,5\n").row(0) == (1234, 0.5)
    assert read("x;y\n1.234;0.5\n").row(0) == (1.234, 0.5)


def test_day_or_month_first_needs_a_decision(read):
    cells = column(["01/02/2024", "03/04/2024"])
    with pytest.raises(InputError, match=r"'01/02/2024'.*--date-format"):
        read(cells)
    assert read(cells, date_format="%m/%d/%Y")["x"][0] == date(2024, 1, 2)


@pytest.mark.parametrize(
    ("cell", "value"),
    [
        ("31 Jan 2024", date(2024, 1, 31)),
        ("January 31, 2024", date(2024, 1, 31)),
        ("31-Jan-24", date(2024, 1, 31)),
        ("31/01/24", date(2024, 1, 31)),
        ("2024年1月31日", date(2024, 1, 31)),
        ("2024-01-31 13:05", datetime(2024, 1, 31, 13, 5)),
        ("1/31/2024 1:05 PM", datetime(2024, 1, 31, 13, 5)),
        ("2024-01-31T13:05:00Z", datetime(2024, 1, 31, 13, 5)),
        ("2024-01-31T13:05:00.5+09:00", datetime(2024, 1, 31, 4, 5, 0, 500_000)),
        ("12.5 %", 0.125),
        ("1\u00a0234,5", 1234.5),
        ("1'234.5", 1234.5),
        ("−3", -3),
        ("1,5E-03", 0.0015),
    ],
)
def test_spellings(read, cell, value):
    assert read(column([cell], "\t"), "table.tsv")["x"][0] == value


@pytest.mark.parametrize("line", ["3,4,5", "3", '3,"4'])
def test_a_broken_line_is_named(read, line):
    with pytest.raises(InputError, match=r"table.csv, line 3"):
        read(f"x,y\n1,2\n{line}\n6,7\n")


def test_a_cut_off_last_line_is_refused(read):
    with pytest.raises(InputError, match="line 3 has 2 cells"):
        read("x,y,z\n1,2,3\n4,5")


def test_quotes_in_raw_text_join_no_lines(read):
    texts = ['"Wow, he said', 'a 5" nail"', "plain"]
    assert read(column(texts, "\t"), "table.tsv")["x"].to_list() == texts


def test_headers_of_other_programs(read):
    assert read('"a" "b"\n"1" 5 6\n"2" 7 8\n', delimiter=" ").columns == ["column_1", "a", "b"]
    assert read(",0,1,y\n0,0.5,1.5,a\n1,2.5,3.5,b\n").columns == ["column_1", "0", "1", "y"]
    assert read("a,b,a\n1,2,3\n").columns == ["a", "b", "a_2"]
    assert read("1,2\n3,4\n", header=0).rows() == [(1, 2), (3, 4)]
    assert read("a,b\nc,d\n3,4\n", header=2).columns == ["c", "d"]


def test_new_rows_are_read_as_in_training(read):
    read("code;when;size\nA7;31/01/2024;1,5\n")
    frame = read("SIZE;code;when\n1.250;7;01/02/2024\n;;\nbig;8;\n", like=read.table.reading)
    assert frame.columns == ["size", "code", "when"]
    assert frame.rows() == [(1250, "7", date(2024, 2, 1)), (None, None, None), (None, "8", None)]


@pytest.mark.parametrize(
    "options",
    [
        {"decimal": "x"},
        {"skip_rows": 99},
        {"skip_footer": -1},
        {"delimiter": 1},
        {"encoding": "zip"},
        {"seperator": ";"},
    ],
)
def test_bad_options(read, options):
    with pytest.raises(InputError):
        read(CLEAN, **options)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    texts=st.lists(st.text('ab,;\t"\né ', max_size=6), min_size=1, max_size=12),
    delimiter=st.sampled_from(",;\t"),
    n_bytes=st.integers(1, 40),
)
def test_batches_give_back_what_the_csv_module_wrote(tmp_path_factory, texts, delimiter, n_bytes):
    rows = [(i, f"<{text}>", 0.5 + i) for i, text in enumerate(texts)]
    written = io.StringIO()
    csv.writer(written, delimiter=delimiter).writerows([("i", "text", "x"), *rows])
    path = tmp_path_factory.getbasetemp() / "written.csv"
    path.write_bytes(written.getvalue().encode())
    assert open_table(path).frame().rows() == rows
    assert [row for b in open_table(path).batches(n_bytes=n_bytes) for row in b.rows()] == rows


def test_every_cell_between_tabs_may_be_quoted(read):
    frame = read('"a"\t"b"\t"c"\n"x"\t"1.5"\t"say ""no"""\ny\t"2"\tz\n', "table.tsv")
    assert frame.rows() == [("x", 1.5, 'say "no"'), ("y", 2.0, "z")]


def test_spaces_go_after_a_quoted_cell_and_stay_inside_it(tmp_path):
    (tmp_path / "a.csv").write_text('a,b\n"x" , "y"  \nz,"said ""hi"" , and ""bye"" \nthen" \n')
    rows = open_table(tmp_path / "a.csv").frame().rows()
    assert rows == [("x", "y"), ("z", 'said "hi" , and "bye" \nthen')]


@pytest.mark.parametrize("padding", ["", " "])
def test_quotes_after_a_comma_in_prose_are_told_from_padded_cells(read, padding):
    content = f'a,b\n"He said, ""no"", twice",x\nplain,{padding}"y, z"\n'
    assert read(content).rows() == [('He said, "no", twice', "x"), ("plain", "y, z")]
