"""A table of odds ratios, laid out as a paper has it."""

import math
import os
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import polars as pl

from linsep.base.notices import listed
from linsep.model.estimates import Estimates
from linsep.model.fitted import Fitted
from linsep.model.gaussian_rules import linear_part
from linsep.present.facts import interval_method, rows_used
from linsep.present.tables import INDENT, TextTable, as_text
from linsep.present.text import counted

_MOST_DECIMALS = 6


@dataclass(frozen=True, eq=False, repr=False)
class OddsRatios:
    """What `Model.odds_ratios` returns. It prints and displays as a table, and saves as one.

    Attributes
    ----------
    frame : polars.DataFrame
        The numbers, a row for each comparison: `class`, `term`, `variable`, `level`, `given` (the
        values of the variables that it interacts with), `reference`, `events`, `n`, `odds_ratio`,
        `odds_ratio_low`, `odds_ratio_high` and `p_value`, and the last four also after `crude_`.
    note : str
        The sentences under the table, which say what the numbers are.
    level : float
        That of the intervals.
    """

    frame: pl.DataFrame
    note: str
    level: float

    def save(self, path: str | os.PathLike[str], caption: str = "") -> None:
        """Write the table as .docx, .tex, .html or .md, or its numbers as .csv."""
        from linsep.present.documents import save_table

        save_table(path, self.cells()._replace(caption=caption), self.note, self.frame)

    def cells(self) -> TextTable:
        """Return the table as text. A level is indented under its variable's heading."""
        frame, limits = self.frame, f"({100 * self.level:g}% CI)"
        header = ["Variable", f"Odds ratio {limits}", "p"]
        if "crude_odds_ratio" in frame.columns:
            header[1:2] = f"Crude OR {limits}", f"Adjusted OR {limits}"
        if "n" in frame.columns and not frame["n"].count():
            frame = frame.drop("n")
        if "n" in frame.columns:
            header.insert(1, "Events / n" if frame["events"].count() else "n")
        if not frame["p_value"].count():
            header.pop()
        rows = []
        for name, row in named_rows(frame):
            cells = [] if row is None else _cells(row)[: len(header) - 1]
            rows.append([name, *cells, *[""] * (len(header) - len(cells) - 1)])
        return TextTable("", header, rows)

    def __repr__(self) -> str:
        return as_text([self.cells(), self.note])

    def _repr_html_(self) -> str:
        from linsep.present.html import as_html

        return as_html([self.cells(), self.note])


def named_rows(frame: pl.DataFrame) -> Iterator[tuple[str, dict[str, Any] | None]]:
    """Yield each line's indented name and its row. A heading has no row."""
    classes = frame.partition_by("class", maintain_order=True)
    margin = INDENT if len(classes) > 1 else ""
    for own in classes:
        if margin:
            yield f"Outcome: {own['class'][0]}", None
        runs = own.with_columns(_run=pl.struct("variable", "given").rle_id())
        for rows in runs.partition_by("_run", maintain_order=True):
            first = rows.row(0, named=True)
            where = f", where {first['given']}" if first["given"] else ""
            if rows.height == 1 and not first["reference"]:
                unit = f", {first['level']}" if first["level"] else ""
                yield f"{margin}{first['variable']}{unit}{where}", first
                continue
            yield f"{margin}{first['variable']}{where}", None
            yield from ((f"{margin}{INDENT}{row['level']}", row) for row in rows.to_dicts())


def _cells(row: dict[str, Any]) -> list[str]:
    cells = [spell_ratio(row, prefix) for prefix in ("crude_", "") if f"{prefix}odds_ratio" in row]
    if "n" in row:
        cells.insert(0, " / ".join(counted(row[k]) for k in ("events", "n") if row[k] is not None))
    p = row["p_value"]
    return [*cells, "" if p is None else "<0.001" if p < 0.001 else f"{p:.3f}"]


def spell_ratio(row: dict[str, Any], prefix: str = "") -> str:
    """Spell "1.59 (1.47 to 1.73)", with more decimals where two would not tell those apart."""
    ratio, low, high = (row[f"{prefix}odds_ratio{end}"] for end in ("", "_low", "_high"))
    if row.get("reference"):
        return "1 (reference)"
    if ratio is None:
        return "not estimable"
    if low is None or high is None:
        return _ratio(ratio, 2)
    decimals = 2
    while decimals < _MOST_DECIMALS and high - low < 2 * 10**-decimals and high > 0.1:
        decimals += 1
    return "{} ({} to {})".format(*(_ratio(value, decimals) for value in (ratio, low, high)))


def _ratio(value: float, decimals: int) -> str:
    if value in (0, math.inf):
        return "infinite" if value else "0"
    if not 1e-4 <= value < 1e5:
        return f"{value:.1e}"
    if value >= 10:
        return f"{value:,.{max(decimals - (1 if value < 100 else 2), 0)}f}"
    return f"{value:.{max(decimals, 1 - math.floor(math.log10(value)))}f}"


def footnote(
    model: Fitted, estimates: Estimates | None, has_crude: bool, cluster: str | None
) -> str:
    target, training = model.recipe.target, model.training
    baseline, *others = target.class_names
    outcome = f"{listed(others) if len(others) == 1 else 'each outcome'} against {baseline!r}"
    if len(others) > 1 and linear_part(model.rule).spacings is not None:
        outcome = f"a later against an earlier of {listed(target.class_names)}"
    rows = rows_used(model)
    if target.sets:
        rows += f", within sets matched by {' and '.join(target.sets)}"
    sentences = [f"Odds ratios (OR) for {target.name}: {outcome}, in {rows}."]
    if has_crude:
        sentences.append(
            f"Adjusted ratios{' and p-values' if estimates else ''} come from the whole model, and "
            "crude ratios from a model of each variable alone, in the same rows."
        )
    if training.weight_type == "sampling" and model.recipe.weights:
        sentences.append(f"Ratios are weighted by {model.recipe.weights}, and counts are not.")
    if estimates is None:
        return " ".join([*sentences, "Curves are smoothed, and intervals are credible intervals."])
    if estimates.cov == "cluster":
        design = {
            "clusters": cluster or model.settings.error_cluster,
            "strata": model.settings.strata,
        }
        parts = (f"{kind} by {name}" for kind, name in design.items() if name)
        sentences.append(f"The design has {' within '.join(parts)}.")
    if estimates.variances:
        sentences.append("Every model has the random intercepts, so ratios are within a group.")
    if estimates.method == "firth":
        sentences.append("Estimates are by Firth's method.")
    return " ".join([*sentences, interval_method(estimates)])
