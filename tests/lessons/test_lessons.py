"""Each lesson reaches the numbers that its example is known to have, and draws its figure."""

from functools import cache
from pathlib import Path

import pytest
from click.testing import CliRunner

import linsep
from linsep.cli import main
from linsep.lessons import LESSONS

# An older Matplotlib calls pyparsing by its deprecated camel-case names.
pytestmark = pytest.mark.filterwarnings("error", r"ignore:'[a-z]+[A-Z]\w+'.* deprecated")

lesson = cache(linsep.lesson)

# Worked out independently of linsep, from the formulas in PRML chapter 4 and SLP chapter 5.
KNOWN = {
    "geometry": ["(3, 4) 20 4 (0.6, 0.8)", "−w₀/‖w‖ = 1."],
    "least-squares": ["least squares 0 1.56338 1", "logistic 0 0 0", "(0.493, 0.25, 0.257) 0 1"],
    "fisher": ["(1, 0) 3 0.257143 3", "(0.727589, -0.686013) 2.182768 2.316176 0"],
    "perceptron": [
        "1 (0, 0) 0 -1 (-0.5, 1, 1)",
        "6 (0, 1) 0 -1 (-1.5, 1, 0.5)",
        "After 5 updates",
        "makes 4 updates",
        "w = (0, -0.5, 0)",
    ],
    "bayes": ["slope 3 and the intercept -1.5", "0.817574 1.5 0.817574"],
    "naive-bayes": ["1 0.8 0.8", "2 0.941176 0.8", "3 0.984615 0.8"],
    "sentiment": ["score z 0.832758", "σ(z) = 0.696938", "0.361059", "1.193817"],
    "confounding": ["coffee 2.70 (2.00 to 3.66) 1.00", "the odds by 6, and the risk by 4."],
    "separation": ["1 -1.5683", "peaks at a slope of 1.033"],
    "weights": ["66% positive", "34%", "a -0.81093 b 3.583519 bias -1.386294"],
}


def rows_of(name):
    (numbers,) = (part for part in lesson(name).parts if not isinstance(part, str))
    return numbers.rows


@pytest.mark.parametrize("name", KNOWN)
def test_known_numbers(name):
    text = " ".join(str(lesson(name)).split())
    assert [phrase for phrase in KNOWN[name] if phrase not in text] == []


def test_only_the_joint_fit_has_no_ambiguous_area():
    rest, pairs, joint = (float(share.rstrip("%")) for _, share in rows_of("ambiguous-regions"))
    assert rest > pairs > 1 > joint == 0


def test_irls_wins_and_stochastic_descent_starts_faster_than_batch():
    after = {passes: gaps for passes, *gaps in rows_of("descent")}
    irls, batch, mini_batch, stochastic = map(float, after["4"])
    assert 0 < irls < 1e-6 < stochastic < mini_batch < batch


def test_only_the_laplace_prior_gives_zeros():
    _, _, gaussian, laplace = zip(*rows_of("priors"), strict=True)
    assert "0" in laplace
    assert "0" not in gaussian


@pytest.mark.parametrize("name", LESSONS)
def test_the_gallery_has_the_lesson_as_it_is_today(name, tmp_path):
    lesson(name).save_figure(tmp_path / "figure.png")
    gallery = (Path(__file__).parents[2] / "docs" / "gallery.md").read_text("utf-8")
    paragraphs = [part for part in lesson(name).parts if isinstance(part, str)]
    assert [paragraph for paragraph in paragraphs if paragraph not in gallery] == []


def test_miscalibration_leaves_the_auc_alone():
    _, auc, log_loss, _, error = zip(*rows_of("calibration"), strict=True)
    assert len(set(auc)) == 1
    assert log_loss[0] == min(log_loss)
    assert float(error[0]) < 0.03 < 0.1 < min(map(float, error[1:]))


def test_a_notebook_gets_the_text_the_table_and_the_figure():
    html = lesson("naive-bayes")._repr_html_()
    assert all(part in html for part in ("witnesses", "0.941176</td>", "data:image/png;base64,"))
    assert linsep.lesson()["lesson"].to_list() == list(LESSONS)


def test_the_command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert all(name in CliRunner().invoke(main, "lesson").stdout for name in LESSONS)
    assert "0.941176" in CliRunner().invoke(main, "lesson naive-bayes").stdout
    assert (tmp_path / "lesson-naive-bayes.png").read_bytes().startswith(b"\x89PNG")
    unknown = CliRunner().invoke(main, "lesson svm")
    assert unknown.exit_code == 1
    assert "no lesson 'svm'" in unknown.stderr
