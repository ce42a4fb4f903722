"""The risk or the odds ratio along one variable, with the others held."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from linsep.base.arrays import Array
from linsep.base.checks import check_choice
from linsep.base.errors import InputError
from linsep.base.notices import listed
from linsep.inference.distributions import interval_quantile
from linsep.inference.probabilities import probability_intervals
from linsep.inference.scenarios import (
    Scenario,
    difference,
    read_scenario,
    read_value,
    require_variable,
    rows_at,
    spell_value,
    unset_modifiers,
)
from linsep.model.fitted import Fitted
from linsep.model.recipe.columns import Categories
from linsep.model.recipe.local_bases import Pooled
from linsep.pipeline.results.contrasts import (
    contrast_statistics,
    require_regression,
    require_risks,
    score_classes,
)
from linsep.pipeline.results.error_options import ErrorOptions
from linsep.pipeline.results.odds_ratios import require_odds_ratios
from linsep.pipeline.results.quantiles import quantiles_of, quartiles_of, rounded, two_valued
from linsep.pipeline.results.uncertainty import (
    linear_rule,
    training_source,
    wald_uncertainty,
)

_POINTS = 200
_MOST_LEVELS, _MOST_CURVES = 50, 12


class Curve(NamedTuple):
    name: str
    estimate: Array
    low: Array  # NaN where there is no interval
    high: Array


class EffectCurves(NamedTuple):
    values: Array  # of the variable: numbers, days, or the codes of levels
    is_discrete: bool
    percentiles: Array  # of the training rows, if they were given
    reference: float | None  # where the odds ratio is 1; None for risks
    held: list[str]  # the settings of the other variables, in words
    curves: list[Curve]


def effect_curves(
    model: Fitted,
    variable: str,
    scale: str,
    reference: Any,
    by: str | None,
    at: Mapping[str, Any] | None,
    errors: ErrorOptions,
) -> EffectCurves:
    model.require_single_label("plot.effect")
    require_regression(model, "Plots of an effect")
    if is_ratio := check_choice(scale, "scale", ["risk", "odds_ratio"]) == "odds_ratio":
        require_odds_ratios(model)
    elif reference is not None:
        raise InputError("reference is where the odds ratio is 1, so it needs scale='odds_ratio'.")
    else:
        require_risks(model, "Use scale='odds_ratio'.")
    model = model.without_missing_shifts()
    recipe, data = model.recipe, errors.data
    require_variable(recipe, variable, "variable")
    held = read_scenario(recipe, at or {}, "at")
    if variable in held or by in held or by == variable:
        raise InputError("variable, by and at must name different columns.")
    if data is not None:
        training_source(model, data)  # which refuses other rows
    values, is_discrete, percentiles = _values(model, variable, data)

    # Pooled levels have no column for the average level.
    pooled = (f.column for term in recipe.terms for f in term.factors if isinstance(f, Pooled))
    for name in (name for name in pooled if name not in (variable, by) and not is_ratio):
        held.setdefault(name, recipe.column(name).shares.argmax(keepdims=True))

    origin = None
    if is_ratio:
        origin = values[0] if is_discrete else _middle(model, variable, percentiles)
        if reference is not None:
            origin = read_value(recipe, variable, reference, "reference")
        # Beside a level that is not named, a ratio would be an average that no row has.
        lacking = unset_modifiers(recipe, [variable], [variable, *held, *filter(None, [by])])
        if levels := [name for name in lacking if isinstance(recipe.column(name), Categories)]:
            raise InputError(
                f"The odds ratio of {variable!r} depends on {listed(levels)}; name it in by or at."
            )
        held |= {name: np.array([_middle(model, name, np.empty(0))]) for name in lacking}

    curves = []
    for name, subgroup in _subgroups(model, by, data).items():
        scenario = {**held, **subgroup, variable: values}
        if origin is None:
            own = _risks(model, scenario, len(values), errors)
        else:
            other = {**scenario, variable: np.array([origin])}
            own = _ratios(model, scenario, other, errors)
        curves += [c._replace(name=", ".join(filter(None, [c.name, name]))) for c in own]
    if len(curves) > _MOST_CURVES:
        raise InputError(f"That makes {len(curves)} curves, and a plot holds {_MOST_CURVES}.")
    words = [f"{name} = {spell_value(recipe, name, value[0])}" for name, value in held.items()]
    return EffectCurves(values, is_discrete, percentiles, origin, words, curves)


def _values(model: Fitted, name: str, data: Any) -> tuple[Array, bool, Array]:
    column, none = model.recipe.column(name), np.empty(0)
    if isinstance(column, Categories):
        if len(column.levels) > _MOST_LEVELS:
            raise InputError(f"{name!r} has over {_MOST_LEVELS} levels, too many to draw.")
        return np.arange(len(column.levels)), True, none
    if data is None:
        if not np.isfinite([column.low, column.high]).all():
            raise InputError(f"This model lacks the range of {name!r}; pass the training rows.")
        return np.linspace(column.low, column.high, _POINTS), False, none
    if two := two_valued(model, data, [name]):
        return np.array(two[name]), True, none
    # Beyond these lie too few rows for a curve to mean much.
    percentiles = quantiles_of(model, data, [name], 99)[name]
    low, high = percentiles[[0, -1]] if np.ptp(percentiles) else (column.low, column.high)
    return np.linspace(low, high, _POINTS), False, percentiles


def _middle(model: Fitted, name: str, percentiles: Array) -> float:
    """The median, as the table of odds ratios rounds it; without the rows, the mean."""
    column = model.recipe.column(name)
    spread = percentiles[24::25] if percentiles.size else [column.low, column.fill, column.high]
    return rounded(column, np.array(spread))[1]


def _subgroups(model: Fitted, by: str | None, data: Any) -> dict[str, Scenario]:
    if by is None:
        return {"": {}}
    require_variable(model.recipe, by, "by")
    values: Any
    if isinstance(column := model.recipe.column(by), Categories):
        values = range(min(len(column.levels), _MOST_CURVES + 1))
    elif data is None:
        raise InputError(f"by={by!r} is a number, whose quartiles need the training rows.")
    else:
        values = (two_valued(model, data, [by]) or quartiles_of(model, data, [by]))[by]
    return {f"{by} = {spell_value(model.recipe, by, v)}": {by: np.array([v])} for v in values}


def _risks(model: Fitted, scenario: Scenario, n_rows: int, errors: ErrorOptions) -> list[Curve]:
    design, offset = rows_at(model.recipe, scenario, n_rows)
    uncertainty = wald_uncertainty(model, errors)
    if uncertainty.covariance is None:
        proba = model.rule.proba(design, offset)
        limits = np.dstack([proba, np.full((*proba.shape, 2), np.nan)])
    else:
        quantile = interval_quantile(errors.level, uncertainty.df)
        limits = probability_intervals(
            design, offset, linear_rule(model), uncertainty.covariance, quantile
        )
    curves = limits.reshape(n_rows, -1, 3).transpose(1, 2, 0)
    if len(curves) == 2:
        return [Curve("", *curves[1])]
    return [Curve(n, *c) for n, c in zip(model.recipe.target.class_names, curves, strict=True)]


def _ratios(model: Fitted, first: Scenario, second: Scenario, errors: ErrorOptions) -> list[Curve]:
    weights, shifts = difference(model.recipe, first, second)
    # Profiling each of a curve's points would take too long, so its band is Wald's.
    is_curve = len(weights) == _POINTS and (np.count_nonzero(weights, axis=1) > 1).any()
    interval = "wald" if is_curve and model.estimates else None
    found = contrast_statistics(model, weights, shifts, errors._replace(interval=interval))
    with np.errstate(over="ignore"):
        ends = np.exp([found[name] for name in ("estimate", "ci_low", "ci_high")])
    curves = ends.transpose(2, 0, 1)
    names = [f"{name}" if len(curves) > 1 else "" for name in score_classes(model)]
    return [Curve(name, *curve) for name, curve in zip(names, curves, strict=True)]
