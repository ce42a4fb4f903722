"""A paper's table: each variable's counts, and its crude and adjusted odds ratios."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import groupby
from numbers import Real
from typing import Any

import numpy as np
import polars as pl

from linsep.base.arrays import Array
from linsep.base.checks import one_or_more
from linsep.base.errors import InputError
from linsep.base.notices import did_you_mean
from linsep.classifiers.catalogue import spec_named
from linsep.features.frames import read_columns
from linsep.features.responses import response_of
from linsep.features.usable_rows import read_weights
from linsep.inference.comparisons import (
    Choices,
    Comparison,
    Variable,
    variables_of,
    weights_of,
)
from linsep.inference.scenarios import meant, read_value, spell_value
from linsep.inference.table import gives_odds_ratios, odds_ratio_columns
from linsep.model.fitted import Fitted
from linsep.model.recipe.columns import Numeric
from linsep.model.recipe.recipe import Recipe
from linsep.pipeline.results.contrasts import contrast_statistics, require_regression, score_classes
from linsep.pipeline.results.crude_models import crude_models
from linsep.pipeline.results.error_options import ErrorOptions
from linsep.pipeline.results.quantiles import quartiles_of, two_valued
from linsep.pipeline.results.row_tables import training_batches
from linsep.pipeline.results.uncertainty import (
    estimates_for,
    linear_rule,
    saved_estimates,
    training_source,
)
from linsep.present.frames import ResultFrame
from linsep.present.odds_ratios import OddsRatios, footnote


def odds_ratios(
    model: Fitted,
    data: Any,
    variables: str | Sequence[str] | None = None,
    *,
    crude: bool = True,
    per: Mapping[str, float] | None = None,
    at: Mapping[str, Any] | None = None,
    labels: Mapping[str, str] | None = None,
    **options: Any,
) -> OddsRatios:
    """The `options` are those of `ErrorOptions`."""
    errors = ErrorOptions(data, **options)
    require_odds_ratios(model)
    if spec_named(model.settings.model).learns_curves or not model.recipe.has_local_bases:
        saved_estimates(model, "Tables of odds ratios")  # beside s(x), the terms are not shrunk
    model = model.fixed_effects()
    if data is not None:
        training_source(model, data)  # which refuses other rows
    elif crude:
        raise InputError("Crude odds ratios need the training rows: pass them, or crude=False.")
    values = _read_at(model.recipe, at)
    known = {variable.name: variable for variable in variables_of(model.recipe, values)}
    wanted = one_or_more(known if variables is None else variables)
    resolve = partial(meant, model.recipe, known=known)
    shown = [_named(known, name, "variables") for name in dict.fromkeys(map(resolve, wanted))]
    if not shown:
        raise InputError("There is no variable to give odds ratios for.")
    labels = {resolve(name): text for name, text in _as_dict(labels, "labels").items()}
    for name in labels:
        _named(known, name, "labels")
    rows = _comparisons(model, data, shown, _checked_units(known, per), values)
    groups = [list(group) for _, group in groupby(rows, lambda row: row.variable)]

    ratios = partial(_ratios, errors)
    numbers = {} if data is None else _counts(model, data, rows)
    if crude:
        alone = crude_models(model, data, (variable.sources for variable in shown))
        found = [ratios(alone[group[0].variable.sources], [group]) for group in groups]
        numbers |= {f"crude_{name}": np.vstack([each[name] for each in found]) for name in found[0]}
    numbers |= ratios(model, groups)
    nothing = np.zeros(model.recipe.n_columns + 1, bool)
    estimates = estimates_for(model, errors, nothing)
    frame = _frame(model, rows, numbers, labels)
    note = footnote(model, estimates, crude, errors.cluster)
    return OddsRatios(ResultFrame(frame), note, errors.level)


def require_odds_ratios(model: Fitted) -> None:
    require_regression(model, "Odds ratios")
    if not gives_odds_ratios(linear_rule(model), model.classes):
        raise InputError(
            f"{spec_named(model.settings.model).title} has no odds ratios. Use model='logistic', "
            "or effects(data, scale='odds_ratio') for those of the average risks."
        )


def _as_dict(given: Any, option: str) -> Mapping[str, Any]:
    if not isinstance(given, Mapping | None):
        raise InputError(f"{option} takes a dict by variable, not {given!r}.")
    return given or {}


def _named(known: Mapping[str, Variable], name: str, option: str) -> Variable:
    if name not in known:
        hint = did_you_mean(str(name), list(known), "variables")
        raise InputError(f"{option} names {name!r}, which is no variable of the table. {hint}")
    return known[name]


def _checked_units(known: Mapping[str, Variable], per: Any) -> dict[str, float]:
    for name, unit in _as_dict(per, "per").items():
        variable = _named(known, name, "per")
        if not (variable.is_linear or variable.columns):
            raise InputError(
                f"per names {name!r}, which has no one odds ratio per unit. Name the values to "
                "compare in `at`, the reference first."
            )
        if not isinstance(unit, Real) or not 0 < abs(float(unit)) < math.inf:
            raise InputError(f"per[{name!r}] must be a number other than 0, not {unit!r}.")
    return {name: float(unit) for name, unit in (per or {}).items()}


def _read_at(recipe: Recipe, at: Any) -> dict[str, list[float]]:
    found = {}
    for name, values in _as_dict(at, "at").items():
        if not len(listed := values if np.ndim(values) else [values]):
            raise InputError(f"at names no value of {name!r}.")
        found[name] = list(dict.fromkeys(read_value(recipe, name, each, "at") for each in listed))
    return found


def _comparisons(
    model: Fitted,
    data: Any,
    shown: list[Variable],
    per: dict[str, float],
    at: dict[str, list[float]],
) -> list[Comparison]:
    recipe = model.recipe
    settable = [variable for variable in shown if not variable.columns]
    names = dict.fromkeys(name for each in settable for name in (each.name, *each.modifiers))
    numbers = [name for name in names if isinstance(recipe.column(name), Numeric)]
    two_values = {} if data is None else two_valued(model, data, numbers)
    curved = {v.name for v in settable if not v.is_linear and len(at.get(v.name, ())) < 2}
    modifiers = {name for each in settable for name in each.modifiers if name not in at}
    unset = [name for name in numbers if name in curved | modifiers and name not in two_values]
    if unset and data is None:
        raise InputError(
            f"The odds ratios depend on the value of {unset[0]!r}. Pass the training rows, for "
            "its quartiles, or name its values in `at`."
        )
    return Choices(recipe, per, at, two_values, quartiles_of(model, data, unset)).comparisons(shown)


def _ratios(
    errors: ErrorOptions, model: Fitted, groups: list[list[Comparison]]
) -> dict[str, Array]:
    weights = np.vstack([weights_of(model.recipe, group) for group in groups])
    found = contrast_statistics(model, weights, np.zeros(len(weights)), errors)
    is_reference = ~weights.any(axis=1)
    for name in "ci_low", "ci_high", "p_value":
        found[name][is_reference] = np.nan
    return odds_ratio_columns(found, True) | {"p_value": found["p_value"]}


def _counts(model: Fitted, data: Any, rows: list[Comparison]) -> dict[str, Array]:
    """Count each comparison's cases. Sampling weights stand for no rows, so they are left out."""
    recipe, n_classes = model.recipe, len(model.classes)
    if model.training.weight_type == "sampling":
        recipe = replace(recipe, weights=None)
    response, counts = response_of(recipe.target), np.zeros((len(rows), n_classes))
    for _, frame, block in training_batches(model, data):
        weights = response.case_weights(frame, read_weights(frame, recipe.weights))
        values = read_columns(recipe, frame)
        tallies: dict[tuple[str, ...], dict[tuple, Array]] = {}
        for place, row in enumerate(rows):
            if row.cell is None:
                counts[place] = np.nan
                continue
            if (names := tuple(row.cell)) not in tallies:
                columns = [response.for_each_case(values[name]) for name in names]
                tallies[names] = _tally(columns, block.label, weights, n_classes)
            counts[place] += tallies[names].get(tuple(row.cell.values()), 0)
    n_scores = len(score_classes(model))
    events = counts[:, 1:] if n_scores == n_classes - 1 else np.full((len(rows), 1), np.nan)
    return {"events": events, "n": counts.sum(axis=1, keepdims=True).repeat(n_scores, axis=1)}


def _tally(
    columns: list[Array], label: Array, weights: Array | None, n_classes: int
) -> dict[tuple, Array]:
    """Sum the weights by class, for each combination of the columns' values."""
    cases = pl.DataFrame([*columns, label], orient="col")
    cases = cases.with_columns(weight=pl.lit(1.0) if weights is None else pl.Series(weights))
    found: dict[tuple, Array] = {}
    for *key, code, weight in cases.group_by(cases.columns[:-1]).sum().iter_rows():
        found.setdefault(tuple(key), np.zeros(n_classes))[code] = weight
    return found


def _frame(
    model: Fitted, rows: list[Comparison], numbers: dict[str, Array], labels: Mapping[str, str]
) -> pl.DataFrame:
    def name(variable: str) -> str:
        return str(labels.get(variable, variable))

    def given(row: Comparison) -> str | None:
        spelt = (f"{name(k)} = {spell_value(model.recipe, k, v)}" for k, v in row.given.items())
        return ", ".join(spelt) or None

    described = pl.DataFrame(
        [
            (
                row.term,
                name(row.variable.name),
                (row.term if len(row.variable.columns) > 1 else row.level) or None,
                given(row),
                row.value == row.reference,
            )
            for row in rows
        ],
        dict.fromkeys(["term", "variable", "level", "given"], pl.String)
        | {"reference": pl.Boolean},
        orient="row",
    )
    frame = (
        score_classes(model)
        .to_frame("class")
        .join(described, how="cross", maintain_order="left_right")
    )
    columns = pl.DataFrame({k: v.T.ravel() for k, v in numbers.items()}, nan_to_null=True)
    counts = [name for name in ("events", "n") if name in numbers]
    if all((columns[name] % 1 == 0).all() for name in counts):
        columns = columns.cast(dict.fromkeys(counts, pl.Int64))
    return frame.hstack(columns)
