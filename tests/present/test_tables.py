"""Tables and figures for a paper, through every door: users' text stays text, and nothing hides."""

import csv
import inspect
import json
import pickle
import re
import shutil
import subprocess
from html.parser import HTMLParser
from pathlib import Path

import docx
import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from polars.testing import assert_frame_equal

import linsep
from linsep import plot
from linsep.cli import main
from linsep.present.text import table, width

FILE = Path(__file__).parents[2] / "examples" / "surgery.csv"
DATA = pl.read_csv(FILE).drop_nulls()
LEVELS = [
    "=1+cmd|' /C calc'!A0",
    r"\input{x} 50% & #1_a ^~ $x$",
    "<script>alert(1)</script> *a* [b](c) | d",
    "[20,30) -- ≥ 5 µg, é, α",
]


@pytest.fixture(scope="module")
def awkward():
    rows = DATA.with_columns(pl.col("region").replace(["east", "north", "south", "west"], LEVELS))
    model = linsep.fit(rows, formula="infection ~ age + region", reference={"region": LEVELS[3]})
    return model, model.odds_ratios(rows, labels={"age": "@age\x1b"})


@pytest.fixture(scope="module")
def model():
    return linsep.fit(DATA, formula="infection ~ ns(bmi, 3) + age * admission")


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.texts = set(), []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)

    def handle_data(self, data):
        self.texts.append(data)


def test_word_gets_a_table_of_the_same_text(awkward, tmp_path):
    table = awkward[1]
    table.save(tmp_path / "t.docx", "<A> & B")
    document = docx.Document(tmp_path / "t.docx")
    cells = [[cell.text for cell in row.cells] for row in document.tables[0].rows]
    assert [paragraph.text for paragraph in document.paragraphs] == ["<A> & B", table.note]
    assert {row[0] for row in cells} == {"Variable", r"@age\x1b", "region", *LEVELS}
    assert cells[-1][1:] == list(table.cells().rows[-1][1:])


def test_html_markdown_and_csv_run_nothing(awkward, tmp_path):
    texts = {}
    for ending in "html", "md", "csv":
        awkward[1].save(tmp_path / f"t.{ending}", "<i>")
        texts[ending] = (tmp_path / f"t.{ending}").read_text("utf-8")
    page = Page(texts["html"])
    assert set(LEVELS) <= set(page.texts)
    assert not {"script", "i"} & page.tags
    bare = [re.sub(r"\\.|&emsp;", "", line) for line in texts["md"].splitlines() if line[:1] == "|"]
    assert {line.count("|") for line in bare} == {6}
    assert not set("<>*[]$&") & set("".join(bare[:-1]).replace("<0.001", ""))
    rows = list(csv.DictReader(texts["csv"].splitlines()))
    assert not [c for row in rows for c in row.values() if c.startswith(("=", "@", "+"))]
    assert_allclose([float(row["odds_ratio"]) for row in rows], awkward[1].frame["odds_ratio"])
    with pytest.raises(linsep.InputError, match=r"must end in \.docx"):
        awkward[1].save(tmp_path / "t.pdf")


def test_latex_holds_no_command_of_a_users(awkward, tmp_path):
    awkward[1].save(tmp_path / "t.tex", "50% }")
    text = (tmp_path / "t.tex").read_text("ascii")
    assert r"\input{" not in text
    rows = [line for line in text.splitlines() if line.endswith(r" \\")]
    assert {len(re.findall(r"(?<!\\)&", row)) for row in rows} == {4}
    assert not re.search(r"(?<!\\)[%#_$]", "".join(rows))


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="LaTeX is not installed")
def test_latex_compiles_alone_and_as_an_input(awkward, tmp_path):
    every_letter = " ".join(
        map(chr, [*range(33, 127), *range(161, 400), *range(900, 1000), 0x65E5])
    )
    with pytest.warns(linsep.LinsepWarning, match="XeLaTeX"):
        awkward[1].save(tmp_path / "t.tex", every_letter + " –—‘’“”‚„‹›…‰€™−≤≥≠≈∞←→↑↓ ■ ✓")
    paper = r"\documentclass{article}\begin{document}\input{t}\input{t}\typeout{END}\end{document}"
    (tmp_path / "paper.tex").write_text(paper)
    for name in "t", "paper":
        command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", name]
        result = subprocess.run(command, cwd=tmp_path, capture_output=True, check=False)
        assert result.returncode == 0, result.stdout
    assert b"END" in result.stdout


def test_a_notebook_shows_every_column_and_name(awkward):
    model, table = awkward
    coefficients = model.coefficients()
    for shown in model, model.summary(), coefficients, table, table.frame:
        page = Page(shown._repr_html_())
        assert "table" in page.tags
        assert "script" not in page.tags
        assert all(any(level in text for text in page.texts) for level in LEVELS[:3])
    assert set(coefficients.columns) <= set(Page(coefficients._repr_html_()).texts)
    assert set(coefficients.columns) <= set(str(coefficients).split())
    assert pickle.loads(pickle.dumps(coefficients)).equals(coefficients)


def test_a_terminal_hides_no_row_and_cuts_no_text():
    name = "a name that is longer than the widest of a table's cells may be, and is printed whole"
    rows = DATA.with_columns(pl.col("age").alias(name))
    text = str(linsep.fit(rows, "infection", features=["age", name], penalty="none").coefficients())
    assert name in " ".join(text.split())  # it is aliased, so no numbers come between its lines


@pytest.mark.parametrize("left", [1, 2, 3])
@pytest.mark.parametrize("word", ["word ", "x", "漢"])
def test_long_cells_are_folded_to_the_page(left, word):
    lines = table(["class", "term", "note"], [["a", "b", word * 150]], left).splitlines()
    assert "".join(lines[2:]).count(word.strip()) == 150
    assert max(map(width, lines)) <= 100


def test_every_frame_of_results_is_readable(model):
    methods = dict(inspect.getmembers(linsep.Model, inspect.isfunction))
    frames = {n for n, m in methods.items() if m.__annotations__.get("return") is pl.DataFrame}
    assert {name for name in frames if not hasattr(methods[name], "__wrapped__")} == {"frame"}
    assert "first 200 of 935 rows" in str(model.diagnostics(DATA))
    assert "AUC" in Page(model.evaluate(DATA)._repr_html_()).texts


def test_a_forest_draws_the_table(awkward):
    frame = awkward[1].frame.filter(reference=False)
    ax = plot.forest(awkward[1], ax=Figure().subplots())
    bars, dots = ax.collections[:2]
    assert ax.get_xscale() == "log"
    assert_allclose(dots.get_offsets()[:, 0].compressed(), frame["odds_ratio"])
    ends = [segment[:, 0] for segment in bars.get_segments() if len(segment)]
    assert_allclose(ends, frame["odds_ratio_low", "odds_ratio_high"])
    ax.figure.draw_without_rendering()  # `$` starts no formula


def test_an_effect_draws_the_predictions_and_the_contrasts(model):
    held = {"age": 70, "admission": "emergency"}
    ax = plot.effect(model, "bmi", DATA, at=held, ax=Figure().subplots())
    x, risk = ax.lines[0].get_data()
    assert_allclose(x[[0, -1]], np.quantile(DATA["bmi"], [0.01, 0.99]))
    expected = model.predict_interval(pl.DataFrame({"bmi": x, **held}))
    assert_allclose(risk, expected["p_yes"])
    assert_allclose(
        ax.collections[0].get_paths()[0].vertices[:, 1].max(), expected["p_yes_high"].max()
    )

    options = {"scale": "odds_ratio", "reference": 50, "ax": Figure().subplots()}
    x, ratio = plot.effect(model, "age", by="admission", **options).lines[1].get_data()
    sides = ({"age": age, "admission": "emergency"} for age in (x[-1], 50))
    assert_allclose(ratio[-1], model.contrast(*sides)["odds_ratio"])
    with pytest.raises(linsep.InputError, match="depends on 'admission'"):
        plot.effect(model, "age", **options)


def test_the_commands_give_what_the_methods_do(model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    DATA.write_csv("d.csv", separator=";")
    small = linsep.fit(DATA, formula="infection ~ bmi")
    model.save("m"), small.save("s")
    for line, expected in {
        "coefficients m d.csv --cov hc3 --terms age": model.coefficients(
            DATA, cov="hc3", terms="age"
        ),
        "tests m d.csv --cluster hospital": model.tests(DATA, cluster="hospital"),
        "effects m d.csv --by region --scale risk_ratio": model.effects(
            DATA, by="region", scale="risk_ratio"
        ),
        "contrast m --first bmi=30 --second bmi=20 --level 0.9": model.contrast(
            {"bmi": 30}, {"bmi": 20}, level=0.9
        ),
        "odds-ratios m d.csv --no-crude --per age=5 --at bmi=25,30": model.odds_ratios(
            DATA, crude=False, per={"age": 5}, at={"bmi": [25, 30]}
        ).frame,
        "anova s m": linsep.anova(small, model),
        "pool m m": linsep.pool([model, model]),
        "predict-interval m d.csv": model.predict_interval(DATA),
        "diagnostics m d.csv": model.diagnostics(DATA),
        "vif m": model.vif(),
        "strongest m -n 1": model.strongest(1),
    }.items():
        result = CliRunner().invoke(main, f"{line} --json", catch_exceptions=False)
        found = pl.DataFrame(json.loads(result.stdout), expected.schema)
        assert_frame_equal(found, expected)
    matrix = pl.read_csv(CliRunner().invoke(main, "covariance m d.csv --cov hc3 -o -").stdout_bytes)
    assert_allclose(matrix.drop("row", "class", "term"), model.covariance(DATA, cov="hc3"))
    for line in (
        "odds-ratios m d.csv -o d.csv",
        "plot forest m d.csv -o f.gif",
        "plot forest m -o f.png",
    ):
        assert CliRunner().invoke(main, line).exit_code == 1
    assert {path.name for path in tmp_path.iterdir()} == {"d.csv", "m", "s"}
