"""A model's summary, laid out for a terminal. `model` is a `linsep.Model` throughout."""

import html
from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from linsep.classifiers.rules import LinearRule
from linsep.present.facts import column_kinds, facts, fit_facts, p_value, reading_aid, title
from linsep.present.text import number, printable, table, wrap

# A longer table gives way to a selection.
_MOST_ROWS = 150
_MOST_LEVELS = 30
_N_STRONGEST = 10
_MOST_CLASSES = 20


class Summary(str):
    """Text that shows itself as it is at a prompt and in a notebook."""

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        return f'<pre class="tex2jax_ignore mathjax_ignore">{html.escape(self)}</pre>'


def summarise(model: Any) -> Summary:
    notices = [wrap(notice.message, "- ", "  ") for notice in model.notices]
    sections = [
        "\n".join([printable(title(model)), _labelled([*facts(model), *column_kinds(model)])]),
        *_coefficients(model),
        _labelled(fit_facts(model)),
        "\n".join(["Notices", *notices]) if notices else "",
    ]
    return Summary("\n\n".join(filter(None, sections)))


def _labelled(pairs: Sequence[tuple[str, str]]) -> str:
    indent = max((len(label) for label, _ in pairs), default=0) + 2
    return "\n".join(
        wrap(text, f"  {label:<{indent}}", " " * (indent + 2)) for label, text in pairs
    )


def _coefficients(model: Any) -> list[str]:
    if not isinstance(model.rule, LinearRule):
        return [wrap("This model's scores are not linear, so it has no table of coefficients.")]
    if model.estimates is not None:
        return _effects(model)
    if model.recipe.texts or model.rule.coef.size > _MOST_ROWS:
        return _strongest(model)
    coefficients = model.coefficients()
    classes = coefficients.partition_by("class", maintain_order=True)
    if len(classes) == 1:
        tables = [_table(coefficients)]
    else:
        tables = [_side_by_side(classes[i : i + 6]) for i in range(0, len(classes), 6)]
    return [*tables, wrap(reading_aid(model))]


def _effects(model: Any) -> list[str]:
    """One table for each class against the baseline. Terms of very many levels are only named."""
    recipe, classes = model.recipe, model.coefficients().partition_by("class", maintain_order=True)
    shown = np.ones(recipe.n_columns + 1, bool)
    if sum(map(len, classes)) > _MOST_ROWS:
        for span in recipe.spans:
            shown[span.start + 1 : span.stop + 1] = span.stop - span.start <= _MOST_LEVELS
    shown = shown[0 if recipe.intercept else 1 :]
    sections, n_left = [], sum(map(len, classes))
    baseline, *others = recipe.target.class_names
    for name, rows in list(zip(others, classes, strict=True))[:_MOST_CLASSES]:
        rows = rows.filter(shown).head(_MOST_ROWS)
        heading = printable(f"{name!r} against {baseline!r}") + "\n" if len(others) > 1 else ""
        sections.append(heading + _table(rows))
        n_left -= len(rows)
    rest = f" {n_left:,} more coefficients are in coefficients(), or --json." if n_left else ""
    return [*sections, wrap(reading_aid(model) + rest)]


def _table(coefficients: pl.DataFrame) -> str:
    rows = coefficients.to_dicts()
    columns = {
        "term": [row["term"] for row in rows],
        "estimate": [
            "none" if row["estimate"] is None else number(row["estimate"]) for row in rows
        ],
        "std error": [number(row["std_error"]) for row in rows],
        "z": ["" if row["z"] is None else f"{row['z']:.2f}" for row in rows],
        "p": [p_value(row["p_value"]) for row in rows],
        "odds ratio": [_ratio(row, "odds_ratio") for row in rows],
        "95% low": [_ratio(row, "odds_ratio_low") for row in rows],
        "95% high": [_ratio(row, "odds_ratio_high") for row in rows],
    }
    columns = {name: cells for name, cells in columns.items() if any(cells) or name == "term"}
    return table(list(columns), list(zip(*columns.values(), strict=True)))


def _ratio(row: dict[str, Any], name: str) -> str:
    """The intercept gives odds, which are no ratio."""
    return "" if row["term"] == "(Intercept)" else number(row[name])


def _side_by_side(classes: Sequence[pl.DataFrame]) -> str:
    estimates = [map(number, rows["estimate"]) for rows in classes]
    header = ["term", *(str(rows["class"][0]) for rows in classes)]
    return table(header, list(zip(classes[0]["term"], *estimates, strict=True)))


def _strongest(model: Any) -> list[str]:
    classes = model.strongest(_N_STRONGEST).partition_by("class", maintain_order=True)
    tables = [
        table(
            [f"strongest for {rows['class'][0]!r}", "estimate"],
            [(term, number(value)) for term, value in rows.select("term", "estimate").iter_rows()],
        )
        for rows in classes[:_MOST_CLASSES]
    ]
    rest = f"All {model.rule.coef.size:,} are in coefficients(), or --json."
    return [*tables, wrap(f"{reading_aid(model)} {rest}")]
