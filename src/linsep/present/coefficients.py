"""The tables of coefficients that a summary or report shows."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from linsep.base.notices import listed
from linsep.inference.coefficients import strongest, table_of
from linsep.inference.table import INTERCEPT, coefficient_table
from linsep.model.fitted import Fitted
from linsep.model.gaussian_rules import linear_part
from linsep.model.rules import LinearRule
from linsep.model.text.column import ngram_mask
from linsep.present.facts import p_value, reading_aid
from linsep.present.tables import TextTable
from linsep.present.text import number, width

# A longer table gives way to a selection.
_MOST_ROWS = 150
_MOST_LEVELS = 30
_N_STRONGEST = 10
_MOST_CLASSES = 20
_ABREAST = 6
_WIDEST_LIST = 48


def coefficient_tables(model: Fitted) -> tuple[list[TextTable], str]:
    """The tables, and the sentence that goes under them."""
    if not isinstance(model.rule, LinearRule):
        return [], "This model is not linear, so it has no table of coefficients."
    if model.has_curves:
        return _with_curves(model)
    if model.recipe.has_random_terms:
        tables, aid = _effects(model.fixed_effects())
        return [*tables, _variances(model)] if model.estimates else tables, aid
    if model.estimates is not None:
        return _effects(model)
    ngrams = ngram_mask(model.recipe.texts, model.recipe.n_columns)
    shown = np.flatnonzero(_worth_listing(model) & ~ngrams)
    n_tables = math.ceil(len(model.rule.coef) / _ABREAST)
    if len(shown) * n_tables > _MOST_ROWS or len(model.rule.coef) > _MOST_CLASSES:
        shown = shown[:0]
    if len(shown) == model.recipe.n_columns:
        return _estimates(model, shown), reading_aid(model)
    tables = _estimates(model, shown) if len(shown) else []
    if ngrams.any() or not tables:
        tables += _strongest(model)
    rest = f"All {model.rule.coef.size:,} are in coefficients(), or --json."
    return tables, f"{reading_aid(model)}{_unlisted(model) if len(shown) else ''} {rest}"


def _with_curves(model: Fitted) -> tuple[list[TextTable], str]:
    """The terms by importance; then a formula's other coefficients, and the strongest words."""
    from linsep.present.terms import term_aid, term_table

    recipe, tables = model.recipe, [term_table(model)]
    ngrams = ngram_mask(recipe.texts, recipe.n_columns)
    shown, aid = _worth_listing(model) & ~recipe.in_bases & ~ngrams, term_aid(model)
    if model.settings.formula and 0 < shown.sum() * len(linear_part(model.rule).coef) <= _MOST_ROWS:
        n_fitted = model.without_missing_shifts().recipe.n_columns
        rows = table_of(model, None, chosen=np.r_[False, shown[:n_fitted]])
        classes = rows.partition_by("class", maintain_order=True)
        tables += [
            _table(each, str(each["class"][0]) if len(classes) > 1 else "") for each in classes
        ]
        aid += (
            " The other coefficients have the deviations and credible intervals of the posterior."
        )
    if ngrams.any():
        tables += _strongest(model)
    return tables, aid


def _worth_listing(model: Fitted) -> np.ndarray:
    """Mark the design columns to list. A long table leaves out terms of very many levels."""
    recipe = model.recipe
    shown = np.ones(recipe.n_columns, bool)
    if linear_part(model.rule).coef.size > _MOST_ROWS:
        for span in recipe.spans:
            shown[span] = span.stop - span.start <= _MOST_LEVELS or span.start in recipe.texts
    return shown


def _unlisted(model: Fitted) -> str:
    shown = _worth_listing(model)
    names = [name for name, span in model.recipe.term_slices.items() if not shown[span].all()]
    return f" The many columns of {listed(names)} are not listed." if names else ""


def _estimates(model: Fitted, columns: np.ndarray) -> list[TextTable]:
    """The estimates of some columns, with the classes side by side if there are several."""
    rule = linear_part(model.rule)
    rule = replace(rule, coef=rule.coef[:, columns])
    names = [model.recipe.names[column] for column in columns]
    has_intercept, in_bases = model.recipe.intercept, model.recipe.in_bases[columns]
    rows = coefficient_table(
        rule, None, names, model.classes, has_intercept=has_intercept, in_bases=in_bases
    )
    classes = rows.partition_by("class", maintain_order=True)
    if len(classes) == 1:
        return [_table(rows)]
    return [_side_by_side(classes[i : i + _ABREAST]) for i in range(0, len(classes), _ABREAST)]


def _effects(model: Fitted) -> tuple[list[TextTable], str]:
    """One table for each class against the baseline."""
    recipe = model.recipe
    classes = table_of(model, model.estimates).partition_by("class", maintain_order=True)
    # The shifts for missing values come last, and are no part of the table.
    shown = np.r_[np.ones(int(recipe.intercept), bool), _worth_listing(model)][: len(classes[0])]
    if linear_part(model.rule).spacings is not None:
        return _with_thresholds(model, classes[0])
    tables, n_left = [], sum(map(len, classes))
    baseline, *others = recipe.target.class_names
    for name, rows in list(zip(others, classes, strict=True))[:_MOST_CLASSES]:
        rows = rows.filter(shown).head(_MOST_ROWS)
        tables.append(_table(rows, f"{name!r} against {baseline!r}" if len(others) > 1 else ""))
        n_left -= len(rows)
    return tables, reading_aid(model) + _unlisted(model) + _rest(n_left)


def _variances(model: Fitted) -> TextTable:
    from linsep.inference.random_intercepts import variance_table

    rows = [
        (term, f"{groups:,}", *_numbers(numbers))
        for term, groups, _, *numbers in variance_table(model).iter_rows()
    ]
    header = ["random intercept", "groups", "std dev", "95% low", "95% high", "ICC"]
    return TextTable("", header, rows)


def _with_thresholds(model: Fitted, rows: pl.DataFrame) -> tuple[list[TextTable], str]:
    """Ordered classes have one table of slopes, which their thresholds follow."""
    n_thresholds = len(model.classes) - 1
    slopes = rows.head(-n_thresholds)
    slopes = slopes.filter(_worth_listing(model)[: len(slopes)]).head(_MOST_ROWS)
    shown = pl.concat([slopes, rows.tail(n_thresholds)])
    return [_table(shown)], reading_aid(model) + _unlisted(model) + _rest(len(rows) - len(shown))


def _rest(n_left: int) -> str:
    return f" {n_left:,} more coefficients are in coefficients(), or --json." if n_left else ""


def _table(rows: pl.DataFrame, caption: str = "") -> TextTable:
    # The intercept gives odds, which are no ratio.
    ratios = rows.select(pl.when(pl.col("term") != INTERCEPT).then(pl.col("^odds_ratio.*$")))
    columns = {
        "term": rows["term"].to_list(),
        "estimate": _numbers(rows["estimate"], absent="none"),
        "std error": _numbers(rows["std_error"]),
        "z": ["" if z is None else f"{z:z.2f}" for z in rows["z"]],
        "p": [p_value(p) for p in rows["p_value"]],
        "odds ratio": _ratios(ratios["odds_ratio"]),
        "95% low": _ratios(ratios["odds_ratio_low"]),
        "95% high": _ratios(ratios["odds_ratio_high"]),
    }
    columns = {name: cells for name, cells in columns.items() if any(cells) or name == "term"}
    return TextTable(caption, list(columns), list(zip(*columns.values(), strict=True)))


def _side_by_side(classes: Sequence[pl.DataFrame]) -> TextTable:
    estimates = [_numbers(rows["estimate"]) for rows in classes]
    header = ["term", *(str(rows["class"][0]) for rows in classes)]
    return TextTable("", header, list(zip(classes[0]["term"], *estimates, strict=True)))


def _strongest(model: Fitted) -> list[TextTable]:
    if len(model.classes) > _ABREAST:
        return [_a_line_each(model)]
    classes = strongest(model, _N_STRONGEST).partition_by("class", maintain_order=True)
    return [
        TextTable(
            "",
            [f"strongest for {rows['class'][0]!r}", "estimate"],
            list(zip(rows["term"], _numbers(rows["estimate"]), strict=True)),
        )
        for rows in classes
    ]


def _a_line_each(model: Fitted) -> TextTable:
    """The strongest terms of the commonest classes, as many as fit on a line."""
    recipe, names = model.recipe, model.recipe.target.class_names
    order = np.argsort(np.negative(model.training.class_weights), kind="stable")[:_MOST_CLASSES]
    terms = strongest(model, _N_STRONGEST)
    if len(recipe.texts) == 1:  # whose name would be in every term
        (text,) = recipe.texts.values()
        words = pl.col("term").str.extract(rf"^{pl.escape_regex(text.name)}\[(.*)\]$")
        terms = terms.with_columns(
            term=words.fill_null(pl.col("term").str.strip_prefix(text.name + "."))
        )
    rows = []
    for name in (names[k] for k in order):
        own = terms.filter(pl.col("class") == name)["term"].to_list()
        while len(own) > 1 and width(", ".join(own)) > _WIDEST_LIST:
            own.pop()
        rows.append((name, ", ".join(own)))
    noun = "label" if model.is_multilabel else "class"
    caption = f"The {len(rows)} commonest of {len(names):,}; strongest() has all."
    return TextTable(
        caption if len(rows) < len(names) else "", [noun, "strongest terms"], rows, left=2
    )


def _numbers(values: Iterable[float | None], absent: str = "") -> list[str]:
    return [number(value) or absent for value in values]


def _ratios(values: Iterable[float | None]) -> list[str]:
    """A ratio near 1, as that of one unit of income is, gets digits enough to differ from it."""
    return [f"{v:.5f}" if v and abs(v - 1) < 0.005 else number(v) for v in values]
