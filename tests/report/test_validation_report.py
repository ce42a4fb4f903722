"""The report's intervals, segments, optimism and drift are those that the methods give."""

import html
import re
from pathlib import Path

import polars as pl
import pytest

import linsep

LOANS = pl.read_csv(Path(__file__).parents[2] / "examples" / "loans.csv")
OLD, NEW = (rows[:400] for rows in LOANS.partition_by("year"))


def table_rows(path):
    rows = re.findall(r"<tr>(<td>.*?)</tr>", path.read_text("utf-8"))
    return [[html.unescape(cell) for cell in re.findall("<td>(.*?)</td>", row)] for row in rows]


def auc_cells(evaluation):
    _, auc, low, high = evaluation.intervals().filter(metric="auc").row(0)
    return [f"{auc:.3f}", f"{low:.3f} to {high:.3f}"]


def test_development_stands_beside_validation(tmp_path):
    model = linsep.fit(OLD, formula="default ~ score + debt_ratio")
    new = NEW.with_columns(pl.col("quarter").replace("Q1", "<script>"))
    model.report(tmp_path / "page", new, development=OLD, by="quarter", bootstrap=5)
    rows = table_rows(tmp_path / "page")
    assert ["AUC", *auc_cells(model.evaluate(OLD, cv=5)), *auc_cells(model.evaluate(NEW))] in rows
    corrected = model.validate(OLD, 5).filter(metric="auc").row(0)[1:]
    assert ["AUC", *(f"{value:.3f}" for value in corrected)] in rows
    name, psi, shift = model.drift(NEW).row(1)
    assert [name, f"{psi:.3f}", shift] in rows
    assert ["<script>", str(len(NEW.filter(quarter="Q1")))] in [row[:2] for row in rows]
    assert "<script>" not in (tmp_path / "page").read_text("utf-8")


def test_rows_without_intervals_still_get_a_report(tmp_path):
    model = linsep.fit(OLD, formula="default ~ score", cluster="branch")
    model.report(tmp_path / "page", LOANS.filter(branch="B01"))
    assert "There are no intervals" in (tmp_path / "page").read_text("utf-8")
    with pytest.raises(linsep.InputError, match="by needs labelled rows"):
        model.report(tmp_path / "page", by="quarter")
