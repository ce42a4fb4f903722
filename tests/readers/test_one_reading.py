"""One table gives one model, whatever its format, its order, or the size of its batches."""

from datetime import date, datetime, time, timedelta

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import linsep
from linsep import InputError
from linsep.readers import open_table
from linsep.readers.kept import KeptBatches
from linsep.readers.sniff.sample import Sample, count_strings, sample_strings

pytestmark = pytest.mark.filterwarnings("ignore::linsep.LinsepWarning")

N_ROWS = 120
WORDS = ["red", "blue", "big", "small", "soft", "hard", "warm", "cold"]
# For each kind of column: its typed value and its spelling in a text file, given a whole number.
KINDS = {
    "integer": (lambda n: n, str),
    "float": (lambda n: n / 8 + 0.01, str),
    "coded": (lambda n: -999 if n % 7 == 0 else n, str),
    "percent": (lambda n: n / 100, lambda value: f"{100 * value:.0f}%"),
    "money": (lambda n: n * 37.5, lambda value: f"${value:,.2f}" if value else "$ -"),
    "boolean": (lambda n: n % 2 == 0, lambda value: str(value).upper()),
    "level": (lambda n: WORDS[n % 4], str),
    "postcode": (lambda n: f"{n % 5 * 3000:05d}", str),
    "count": (lambda n: str(n % 4) if n % 4 < 3 else "3+", str),
    "born": (lambda n: date(1950, 1, 1) + timedelta(190 * n), "{:%d/%m/%y}".format),
    "month": (lambda n: date(2015 + n // 12, n % 12 + 1, 1), "{:%b-%Y}".format),
    "instant": (lambda n: datetime(2024, 1, 1) + timedelta(hours=7 * n), str),
    "time": (lambda n: time(n // 4, n % 4 * 15), "{:%H:%M}".format),
    "text": (lambda n: " ".join(WORDS[n // base % 8] for base in (1, 3, 7, 11, 23)), str),
}


def forms_of(kinds, seed, folder):
    """The same rows, sorted by their first column with its gaps first, in every format."""
    rng = np.random.default_rng(seed)
    typed, spelt = {}, {}
    for place, kind in enumerate(kinds):
        value, spell = KINDS[kind]
        numbers = (
            np.sort(rng.integers(90, size=N_ROWS)) if not place else rng.permutation(N_ROWS) % 90
        )
        is_gap = np.arange(N_ROWS) < 20 if not place else rng.random(N_ROWS) < 0.05
        typed[kind] = [
            None if gap else value(int(n)) for n, gap in zip(numbers, is_gap, strict=True)
        ]
        spelt[kind] = [None if each is None else spell(each) for each in typed[kind]]
    label = {"y": rng.integers(2, size=N_ROWS)}
    frame = pl.DataFrame(typed | label)
    pl.DataFrame(spelt | label).write_csv(folder / "rows.csv")
    frame.write_excel(folder / "rows.xlsx")
    frame.write_parquet(folder / "rows.parquet")
    frame.write_ndjson(folder / "rows.jsonl")
    return [frame, *(folder / f"rows.{name}" for name in ("csv", "xlsx", "parquet", "jsonl"))]


def assert_one_model(forms, memory):
    options = {"target": "y", "C": 1, "na_values": [-999], "n_jobs": 1}
    expected = linsep.fit(forms[0], **options)
    proba = expected.predict_proba(forms[0])
    for form in forms:
        for budget in (None, memory):
            model = linsep.fit(form, **options, memory=budget)
            assert list(model.recipe.names) == list(expected.recipe.names)
            assert_allclose(model.predict_proba(form, memory=budget), proba, atol=1e-5)
        for other in forms:
            assert_allclose(model.predict_proba(other), proba, atol=1e-5)


def test_every_kind_of_column_in_every_format(tmp_path):
    assert_one_model(forms_of(list(KINDS), 0, tmp_path), "5MB")


@settings(max_examples=3, derandomize=True, deadline=None)
@given(
    kinds=st.lists(st.sampled_from(list(KINDS)[:-1]), min_size=2, max_size=3, unique=True),
    seed=st.integers(0, 99),
    memory=st.integers(10_000, 20_000),
)
def test_any_columns_under_any_budget(tmp_path_factory, kinds, seed, memory):
    assert_one_model(forms_of(kinds, seed, tmp_path_factory.mktemp("forms")), memory)


CELLS = [
    *(["1", "22", "3"], list(map(str, range(100, 140))), ["1.5", "-2.25"], ["1.250"], ["2,5"]),
    *(["007"], ["none"], ["refused"], ["3+"], ["", "NA"], ["true"], ["5%"], ["9" * 19]),
    *(["01/02/2024"], ["13/02/2024"], ["2024-02-13"], [" a", "a"]),
]


def outcome(read):
    try:
        return sorted((row for frame in read() for row in frame.rows()), key=lambda row: row[0])
    except InputError:
        return "refused"


@settings(max_examples=30, derandomize=True, deadline=None)
@given(
    runs=st.lists(
        st.tuples(st.sampled_from(CELLS), st.sampled_from([1, 120])), min_size=1, max_size=3
    ),
    n_bytes=st.integers(50, 2000),
)
def test_neither_order_nor_batches_change_what_is_read(tmp_path_factory, runs, n_bytes):
    cells = [group[i % len(group)] for group, length in runs for i in range(length)]
    lines = [f"{row}\t{cell}\n" for row, cell in enumerate(cells)]
    path = tmp_path_factory.getbasetemp() / "runs.tsv"
    path.write_text("row\tx\n" + "".join(lines))
    expected = outcome(lambda: [open_table(path).frame()])
    assert outcome(lambda: open_table(path).batches(n_bytes=n_bytes)) == expected
    path.write_text("row\tx\n" + "".join(reversed(lines)))
    assert outcome(lambda: [open_table(path).frame()]) == expected
    assert outcome(lambda: KeptBatches(open_table(path), ["row", "x"], n_bytes)) == expected


def test_samples_of_batches_add_up_to_that_of_the_whole():
    strings = pl.Series(np.random.default_rng(0).integers(5000, size=20_000)).cast(pl.String)
    whole = Sample.of(count_strings(strings))
    batches = (
        Sample.of(count_strings(strings.sort()[i : i + 3000])) for i in range(0, 20_000, 3000)
    )
    assert sum(batches, Sample()) == whole == sample_strings(strings)
    assert whole.n_distinct == pytest.approx(strings.n_unique(), rel=0.15)


@pytest.mark.parametrize(
    ("n_phrases", "n_words", "kind"), [(400, 4, "text"), (1100, 2, "categorical")]
)
def test_text_is_told_from_levels_by_all_rows(tmp_path, n_phrases, n_words, kind):
    """In the first case each batch looks like levels, and in the second like text."""
    rng = np.random.default_rng(0)
    words = [stem + ending for stem in WORDS for ending in "abcdefgh"]
    phrases = pl.Series([" ".join(rng.choice(words, n_words)) for _ in range(2 * n_phrases)])
    phrases = phrases.unique(maintain_order=True)[:n_phrases]
    rows = (
        np.arange(12_000) * n_phrases // 12_000 if kind == "text" else np.arange(12_000) % n_phrases
    )
    path = tmp_path / "rows.parquet"
    pl.DataFrame({"item": phrases[rows], "y": rng.integers(2, size=12_000)}).write_parquet(path)
    for memory in (None, "500KB"):
        model = linsep.fit(path, "y", model="naive-bayes", memory=memory, n_jobs=1)
        assert model.recipe.column("item").kind == kind


def test_a_footer_is_found_wherever_the_batches_end(tmp_path):
    path = tmp_path / "rows.csv"
    rows = "".join(f"p{i},{i}\n" for i in range(200))
    path.write_text(f"who,x\n{rows},\nMean,99.5\nSD,57.9\n\nSource: our own survey\n")
    for n_bytes in range(4, 400, 44):
        assert pl.concat(open_table(path).batches(n_bytes=n_bytes))["x"].to_list() == [*range(200)]
