"""Rows above and below a table are skipped if that is certain, and else reading stops."""

import pytest

import linsep
from linsep import InputError
from linsep.readers import open_table

pytestmark = pytest.mark.filterwarnings("ignore::linsep.LinsepWarning")

NAMES = "id,age,town,y\n"
ROWS = [(100 + 3 * i, 20 + i * 7 % 50, ["ely", "hay"][i % 2], i % 3 % 2) for i in range(30)]
BODY = "".join(",".join(map(str, row)) + "\n" for row in ROWS)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "rows.csv"


def read(path, text, **options):
    path.write_text(text)
    return open_table(path, **options).frame()


@pytest.mark.parametrize(
    "text",
    [
        NAMES + ",Open-Ended Response,Response,Response\n" + BODY,
        NAMES + 'Key,Your age?,Where?,Well?\n"{""ImportId"":""a""}",b,c,d\n' + BODY,
        NAMES + BODY + ",,,\nMean,44.5,,0.3\nStd. Dev.,3.1,,0.4\n",
        NAMES + BODY + "Average,44.5,,0.3\n",
        NAMES + BODY + ",,,\nmin,20,,0\nmax,69,,1\nTotal,,,10\n",
    ],
)
def test_certain_headings_and_summaries_are_skipped(path, text):
    assert read(path, text).rows() == ROWS


@pytest.mark.parametrize(
    ("text", "place", "remedy"),
    [
        (NAMES + ",,Place,Outcome\n" + BODY, "row 2", "skip_rows"),
        (NAMES + BODY + ",,,\nMoyenne,44.5,,0.3\n", "'Moyenne'", "skip_footer"),
        (NAMES + BODY + "Mittel,44.5,,0.3\n", "'Mittel'", "skip_footer"),
    ],
)
def test_doubtful_rows_need_a_decision(path, text, place, remedy):
    with pytest.raises(InputError, match=f"{place}.*{remedy}=1.*{remedy}=0"):
        read(path, text)
    assert read(path, text, **{remedy: 1}).rows() == ROWS
    assert read(path, text, **{remedy: 0}).height == len(ROWS) + 1
    model = linsep.fit(path, formula="y ~ age", **{remedy: 1})
    assert model.frame(path)["age"].drop_nulls().to_list() == [row[1] for row in ROWS]
    path.write_text(NAMES + BODY)
    assert len(model.predict(path)) == len(ROWS)


@pytest.mark.parametrize("last", ["Max,31,2", "average,31,2", "Zoe,31.5,2"])
def test_an_ordinary_last_row_is_data(path, last):
    rows = "".join(f"name {chr(97 + i)},{20 + i},{i % 3}\n" for i in range(20))
    assert read(path, f"who,age,n\n{rows}{last}\n").height == 21


def test_a_file_without_names_is_refused_and_then_remembered(path):
    with pytest.raises(InputError, match=r"row 1 looks like data.*header=0"):
        read(path, BODY)
    model = linsep.fit(path, formula="column_4 ~ column_2", header=0)
    assert len(model.predict(path)) == len(ROWS)
    path.write_text(NAMES + BODY)
    with pytest.raises(InputError, match="no column 'column_2'"):
        model.predict(path)


@pytest.mark.parametrize("names", ["0,1,2,3", "1990,2000,ely,2005", "400.5,401.5,town,402.5"])
def test_names_may_be_numbers(path, names):
    assert read(path, f"{names}\n{BODY}").rows() == ROWS


def test_the_answers_to_one_question_name_its_columns(path):
    frame = read(path, "id,Pets,,Happy\n,Cat,Dog,Response\n" + "7,Cat,,Yes\n8,,Dog,No\n" * 5)
    assert frame.columns == ["id", "Pets", "Pets: Dog", "Happy"]


def test_response_may_be_a_level(path):
    assert read(path, "age,outcome\n,Response\n" + "40,Response\n50,None\n" * 5).height == 11


def test_spill_over_without_a_heading_is_not_needed_later(path):
    path.write_text("x,y,\n" + "".join(f"{i % 9},{i % 2},{'oops' * (i == 7)}\n" for i in range(60)))
    assert linsep.fit(path, "y").recipe.inputs == ["x"]


def test_the_delimiter_and_the_encoding_are_remembered(path):
    path.write_text("город:y\n" + "Тула:0\nОрёл:1\n" * 5, encoding="cp1251")
    model = linsep.fit(path, "y", C=1, delimiter=":", encoding="cp1251")
    assert model.predict(path).tolist() == [0, 1] * 5
    path.write_text("город,z\nОрёл,1\n", encoding="utf-8")
    assert model.predict(path).tolist() == [1]
