"""Each variable's average effect on the probabilities."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from linsep.base.arrays import Array, concatenate_each
from linsep.base.blas import serial_blas
from linsep.base.checks import check_choice, one_or_more
from linsep.base.errors import InputError
from linsep.base.notices import listed
from linsep.base.row_errors import located
from linsep.features.blocks import training_block
from linsep.features.frames import read_columns
from linsep.features.responses import response_of
from linsep.inference.effects import effects_of
from linsep.inference.scenarios import meant
from linsep.inference.table import class_column, with_interval
from linsep.model.fitted import Fitted
from linsep.model.links import logit
from linsep.model.recipe.columns import Categories, Numeric
from linsep.model.recipe.recipe import Recipe
from linsep.model.recipe.terms import Indicators
from linsep.pipeline.results.contrasts import require_regression, require_risks
from linsep.pipeline.results.error_options import ErrorOptions
from linsep.pipeline.results.quantiles import two_valued
from linsep.pipeline.results.row_tables import training_batches
from linsep.pipeline.results.uncertainty import (
    Uncertainty,
    linear_rule,
    training_source,
    wald_uncertainty,
)
from linsep.sources.source import add

# Each level's effect costs a pass over all rows, and each subgroup a design of its own.
_MOST_LEVELS = _MOST_SUBGROUPS = 1000


class _Scale(NamedTuple):
    """Mean risks are compared after this function. A ratio is then exponentiated."""

    of: Callable[[Array], Array]
    slope: Callable[[Array], Array]
    is_ratio: bool


_SCALES = {
    "difference": _Scale(np.positive, np.ones_like, False),
    "risk_ratio": _Scale(np.log, np.reciprocal, True),
    "odds_ratio": _Scale(logit, lambda p: 1 / (p * (1 - p)), True),
}
# The summed weight of some rows, and for each variable the sums of `Effects.of`.
_Sums = tuple[float, tuple[tuple[Array, Array], ...]]


@serial_blas()
def effects_table(
    model: Fitted,
    variables: str | Sequence[str] | None,
    by: str | Sequence[str] | None,
    scale: str,
    errors: ErrorOptions,
) -> pl.DataFrame:
    require_regression(model, "Marginal effects")
    require_risks(model, "Use odds_ratios or contrast.")
    check_choice(scale, "scale", _SCALES)
    model, data, level = model.without_missing_shifts(), errors.data, errors.level
    training_source(model, data)  # which refuses other rows
    uncertainty = wald_uncertainty(model, errors)
    if model.posterior and model.posterior.diagonal.any():
        uncertainty = Uncertainty(None)  # an average rests on the correlations that were not saved
    by = [] if by is None else one_or_more(by)
    names = _effect_variables(model.recipe, variables, by)
    subgroups, sums = _subgroup_sums(model, data, names, by, _SCALES[scale])
    tables = [_table(model, names, each, _SCALES[scale], uncertainty, level) for each in sums]
    if not by:
        return tables[0]
    table = pl.concat(tables)
    table.columns = [f"{name}_" if name in by else name for name in table.columns]
    keys = subgroups[np.arange(len(tables)).repeat(tables[0].height)]
    return pl.DataFrame([*table[:, :2], *keys, *table[:, 2:]])


def _table(
    model: Fitted,
    names: list[str],
    sums: _Sums,
    scale: _Scale,
    uncertainty: Uncertainty,
    level: float,
) -> pl.DataFrame:
    (total, by_variable), (covariance, estimates), recipe = sums, uncertainty, model.recipe
    changes = []
    with np.errstate(divide="ignore", invalid="ignore"):
        for risks, gradients in by_variable:
            values = scale.of(risks / total)
            slopes = (scale.slope(risks / total).T * gradients.T).T / total
            changes.append((values[1:] - values[0], slopes[1:] - slopes[0]))
    effect, gradient = concatenate_each(changes)

    std_error = np.full(effect.shape, np.nan)
    if covariance and effect.size:
        variance_of = covariance.with_extra_rows().variance_of
        std_error = np.sqrt([[variance_of(g) for g in each] for each in gradient])
    if estimates:
        aliased, separated = (
            np.concatenate([_rests_on(recipe, name, rows[1:]) for name in names])
            for rows in (estimates.left_out, (~estimates.finite).sum(axis=1) > 0)
        )
        effect[aliased], std_error[separated] = np.nan, np.nan
    numbers = with_interval(effect, std_error, level, estimates)
    if scale.is_ratio:
        with np.errstate(over="ignore"):
            numbers |= {name: np.exp(numbers[name]) for name in ("estimate", "ci_low", "ci_high")}
        numbers["std_error"] = numbers["estimate"] * std_error

    terms = pl.Series(
        [term for name in names for term in _effect_names(recipe, name)], dtype=pl.String
    )
    codes = np.array([1]) if len(model.classes) == 2 else np.arange(len(model.classes))
    return pl.DataFrame(
        {
            "class": class_column(model.classes, codes.repeat(len(terms))),
            "term": pl.concat([terms] * len(codes)),
            **{name: values[:, codes].T.ravel() for name, values in numbers.items()},
        },
        nan_to_null=True,
    )


def _effect_variables(
    recipe: Recipe, wanted: str | Sequence[str] | None, by: list[str]
) -> list[str]:
    fixed = (term for term in recipe.terms if not term.is_random)
    used = dict.fromkeys(name for term in fixed for name in term.variables)
    known = [name for name in used if isinstance(recipe.column(name), Numeric | Categories)]
    names = [name for name in known if name not in by] or known
    if wanted is not None:
        names = [meant(recipe, name, known) for name in one_or_more(wanted)]
    if not known:
        raise InputError("This model has no numeric or categorical variable to give effects for.")
    if not names or set(names) - set(known):
        raise InputError(f"variables is {wanted!r}; choose from {listed(known)}.")
    for name in names:
        if len(_effect_names(recipe, name)) > _MOST_LEVELS:
            raise InputError(
                f"{name!r} has over {_MOST_LEVELS:,} levels, too many for marginal effects. "
                "Name the other variables in `variables`."
            )
    return names


def _effect_names(recipe: Recipe, name: str) -> Sequence[str]:
    column = recipe.column(name)
    return Indicators(name, column.levels, 1).names if isinstance(column, Categories) else [name]


def _subgroup_sums(
    model: Fitted, data: Any, names: list[str], by: list[str], scale: _Scale
) -> tuple[pl.DataFrame, list[_Sums]]:
    """Return the subgroups in order, and the sums of each. Without `by`, all rows are one."""
    recipe, rule, two_values = model.recipe, linear_rule(model), two_valued(model, data, names)
    found: dict[tuple, _Sums] = {}
    keys = []
    for _, frame, block in training_batches(model, data, by):
        parts = {(): frame}
        if by:
            frame = frame.fill_nan(None)
            if len(found) > _MOST_SUBGROUPS or frame.n_unique(by) > _MOST_SUBGROUPS:
                raise InputError(
                    f"There are over {_MOST_SUBGROUPS:,} subgroups of {listed(by)}; use bands."
                )
            parts = frame.partition_by(by, as_dict=True)
        for key, part in parts.items():
            cases = part[response_of(recipe.target).row_of_each_case(part.height)]
            own = training_block(recipe, part) if by else block
            effects = effects_of(recipe, read_columns(recipe, cases), own, rule)
            with located(lambda row: "With a variable changed in every row"):
                sums = (
                    float(own.weights.sum()),
                    tuple(
                        effects.of(name, two_values.get(name, ()), as_slope=not scale.is_ratio)
                        for name in names
                    ),
                )
            if key not in found:
                keys.append(part[:1, by])
            found[key] = add(found[key], sums) if key in found else sums
    subgroups, totals = pl.concat(keys), list(found.values())
    if not by:
        return subgroups, totals
    order = subgroups.select(pl.arg_sort_by(by, nulls_last=True)).to_series()
    return subgroups[order], [totals[place] for place in order]


def _rests_on(recipe: Recipe, name: str, marked: Array) -> Array:
    """Say which of a variable's effects need the coefficient of a marked design column."""
    spans = [span for _, span in recipe.terms_using(name)]
    effects = list(_effect_names(recipe, name))
    if len(spans) == 1 and recipe.names[spans[0]] == effects:
        return marked[spans[0]]
    return np.full(len(effects), any(marked[span].any() for span in spans))
