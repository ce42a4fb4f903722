"""The report says what is true, keeps text as text, and stands alone in a real browser."""

import base64
import html
import json
import os
import re
import shutil
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner

import linsep
from linsep.cli import main

PENGUINS = Path(__file__).parents[2] / "examples" / "penguins.csv"
MARKUP = "</title><script>document.title='ran'</script><img src=missing.png>"

pytestmark = pytest.mark.filterwarnings("ignore::linsep.LinsepWarning")


@pytest.fixture
def report(tmp_path):
    def write(model, data=None):
        model.report(tmp_path / "report.html", data)
        return (tmp_path / "report.html").read_text("utf-8")

    return write


def words_of(page):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", page)).split())


def awkward_table():
    rng = np.random.default_rng(0)
    good = rng.random(120) < 0.5
    verdicts = np.where(good ^ (rng.random(120) < 0.1), "superb", "dreadful")
    return pl.DataFrame(
        {
            f'"{MARKUP}': rng.standard_normal(120),
            "{{ 7 * 7 }} $x^{$": rng.choice([MARKUP, "=1+1", "\u202e日本語", "x" * 5000], 120),
            "review": [f"the film {MARKUP} was {verdict} indeed" for verdict in verdicts],
            MARKUP: np.where(good, f"good{MARKUP}", "'bad' & \"worse\""),
        }
    )


@pytest.fixture(scope="module")
def awkward_page(tmp_path_factory):
    path, frame = tmp_path_factory.mktemp("report") / "report.html", awkward_table()
    linsep.fit(frame[:80], target=MARKUP, text=["review"], C=10.0).report(path, frame[80:])
    return path


def test_held_out_scores_coefficients_and_notices(report):
    frame = pl.read_csv(PENGUINS, null_values="NA")
    model, held_out = linsep.fit(frame[::2], formula="sex ~ body_mass_g + species"), frame[1::2]
    page = report(model, held_out)
    words = words_of(page)
    assert f"AUC {model.evaluate(held_out).auc:.3f}" in words
    assert f"body_mass_g {model.coefficients()['estimate'][1]:.4g}" in words
    assert model.notices
    assert all(notice.message in words for notice in model.notices)
    assert page.count("<img") == 6


def test_training_rows_are_cross_validated_or_marked(report, monkeypatch):
    model = linsep.fit(PENGUINS, target="species", C=1.0)
    words = words_of(report(model, PENGUINS))
    assert "Cross-validated metrics" in words
    assert "rows of penguins.csv" in words  # and not of the author's folders
    assert f"Log loss {model.evaluate(PENGUINS, cv=5).log_loss:.3f}" in words
    monkeypatch.setattr("linsep.pipeline.evaluating._MOST_REFITTED_ROWS", 100)
    assert "training rows, which flatter the model" in words_of(report(model, PENGUINS))


@pytest.mark.parametrize("name", ["logistic", "qda", "naive-bayes", "fisher"])
def test_any_model_without_data(report, name):
    model = linsep.fit(PENGUINS, target="sex", model=name)
    assert "Not measured" in words_of(report(model))


def test_the_size_does_not_grow_with_rows_or_levels(report):
    rng = np.random.default_rng(0)
    x, shop = rng.standard_normal(60_000), rng.integers(3000, size=60_000)
    frame = pl.DataFrame({"x": x, "shop": shop, "y": x > rng.logistic(size=len(x))})
    model = linsep.fit(frame[:20_000], target="y", categorical=["shop"], C=1.0)
    assert len(report(model, frame[20_000:])) < 200_000


def test_the_telling_word_is_the_darkest(awkward_page):
    marks = re.findall(r'class="for" style="--shade: 1.00"[^>]*>(\w+)', awkward_page.read_text())
    assert set(marks) == {"superb", "dreadful"}


def test_a_model_of_templates(report):
    frame = pl.DataFrame({"t": ["Prof[[.]] Smith", "It ended[[.]] Then"] * 30, "y": [0, 1] * 30})
    model = linsep.fit(frame, "y", text=["t"], C=1, text_options={"templates": ["word[-1]"]})
    assert "t.word[-1]=prof" in words_of(report(model, frame))


def test_plots_spell_what_xml_forbids(report):
    frame = pl.DataFrame({"x": np.arange(60) % 7, "y": ["a\uffff", "b\x00"] * 30})
    images = re.findall(r'base64,([^"]*)', report(linsep.fit(frame, "y"), frame))
    assert r"a\uffff" in "".join(ElementTree.fromstring(base64.b64decode(images[0])).itertext())


def test_users_text_stays_text(awkward_page):
    page = awkward_page.read_text("utf-8")
    assert "<script" not in page
    assert "\u202e" not in page
    assert MARKUP in words_of(page)
    assert "{{ 7 * 7 }} $x^{$" in words_of(page)
    for image in re.findall(r'<img src="data:image/svg\+xml;base64,([^"]*)', page):
        tags = {element.tag for element in ElementTree.fromstring(base64.b64decode(image)).iter()}
        assert not any(tag.endswith(("script", "img")) for tag in tags)


PROBE = """<iframe srcdoc="{page}" width="1200"></iframe>
<iframe srcdoc="{page}" width="360"></iframe>
<script>onload = () => document.body.textContent = JSON.stringify(Array.from(window, frame => ({{
  title: frame.document.title,
  overflow: frame.document.documentElement.scrollWidth - frame.innerWidth,
  drawn: Array.from(frame.document.images, image => image.naturalWidth > 0),
  fetched: frame.performance.getEntriesByType("resource").map(entry => entry.name),
}})))</script>"""


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on the PATH")
def test_in_a_browser_at_desktop_and_phone_widths(awkward_page, tmp_path):
    page = awkward_page.read_text("utf-8")
    assert set(re.findall(r'<\w+[^<>]* (?:src|href)="(\w*)', page)) == {"data"}
    probe = tmp_path / "probe.html"
    probe.write_text('<meta charset="utf-8">' + PROBE.format(page=html.escape(page)), "utf-8")
    flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"]
    flags += ["--disable-background-networking", "--disable-component-update"]
    flags += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = ["chromium", *flags, f"--user-data-dir={tmp_path / 'profile'}", "--dump-dom"]
    dom = subprocess.run([*command, probe.as_uri()], capture_output=True, check=True).stdout
    frames = json.loads(html.unescape(re.search("<body>(.*)</body>", dom.decode(), re.S)[1]))
    assert len(frames) == 2
    for frame in frames:
        assert MARKUP.replace("'", "") in frame["title"].replace("'", "").replace("\\", "")
        assert frame["overflow"] <= 0
        assert frame["drawn"] == [True] * 6
        assert frame["fetched"] == []


def test_the_command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    linsep.fit(PENGUINS, target="sex").save("m.linsep")
    Path("unlabelled.csv").write_text("species\nAdelie\n")
    failed = CliRunner().invoke(main, ["report", "m.linsep", "unlabelled.csv"])
    assert failed.exit_code == 1
    assert "unlabelled.csv" in failed.stderr
    assert not Path("m.html").exists()
    assert CliRunner().invoke(main, ["report", "m.linsep", str(PENGUINS)]).exit_code == 0
    assert "Cross-validated" in Path("m.html").read_text("utf-8")
