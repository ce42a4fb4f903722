"""The additive model of a table, and a regression with `s()` in its formula."""

from copy import copy
from dataclasses import replace
from typing import Any, cast

import numpy as np

from linsep.base.arrays import Array
from linsep.base.errors import InputError
from linsep.base.notices import Notice, did_you_mean
from linsep.classifiers.additive.evidence import Group
from linsep.classifiers.additive.fit import AdditiveFit, Problem, fit_additive
from linsep.classifiers.additive.grid import Axes, with_products
from linsep.classifiers.specs.glm import Glm
from linsep.classifiers.specs.penalty import PenaltySpec
from linsep.features.builder import RecipeBuilder
from linsep.features.term_checks import check_size
from linsep.model.average_row import outside_bags
from linsep.model.recipe.recipe import Recipe
from linsep.model.recipe.terms import Indicators, Term
from linsep.model.record import PenaltyChoice
from linsep.model.settings import Settings
from linsep.moments.scaling import Scaling, column_scaling
from linsep.moments.weights import ClassWeighting, divide_weights
from linsep.pipeline.additive_terms import (
    GriddedRecipe,
    additive_layout,
    grid_of,
    smooth_layout,
    unused,
)
from linsep.pipeline.additive_weights import design_effect, overstatement
from linsep.pipeline.column_checks import leak_notices
from linsep.pipeline.monotone import checked_monotone
from linsep.pipeline.penalised import fit_penalised
from linsep.pipeline.rows.memory import TableRows
from linsep.pipeline.settings import spec_of
from linsep.pipeline.training import Prepared, Result, Validation
from linsep.solvers.constants import DEFAULT_TOL
from linsep.sources.source import centre_block

MOST_CLASSES = 100
_FLAT = 1e6  # the prior variance of what an unpenalised column adds to the log odds
_FIRST_VARIANCE = 0.02
# A column that gives the label away leaves less than this share of the loss without features.
_SUSPICIOUS_LOSS = 0.5


class _OnGrid(Prepared):
    """Its source holds the rows' places on a grid, and only the other terms as columns."""

    def _stored(self, recipe: Recipe) -> Recipe:
        builder, settings, self.linear = self.builder, self.settings, recipe
        if spec_of(settings).learns_curves:
            self.layout = additive_layout(recipe, builder, settings)
        else:
            self.layout = smooth_layout(recipe, builder)
        self.grid, self.labels = grid_of(self.layout, recipe, builder, self.n_cases, settings.bins)
        given = {name: getattr(recipe, name) for name in Recipe.__dataclass_fields__}
        return GriddedRecipe(**{**given, "terms": tuple(self.layout.others)}, axes=self.grid.axes)

    @property
    def n_cases(self) -> float:
        return sum(self.summary.class_weights.values()) / self.mean_case_weight

    def as_linear(self, recipe: Recipe) -> Prepared:
        """The same rows by an ordinary recipe."""
        other = copy(self)
        for name in ("_text_weighted", "class_weighted"):
            vars(other).pop(name, None)
        other.notices = []
        other._use(recipe, other._source_of(recipe))
        return other

    def finish(self, fit: AdditiveFit, centre: Array) -> None:
        """Become the final recipe and its source, without the fit's centre and weights."""
        grid, terms = fit.grid, []
        for axes in grid.terms:
            factors = tuple(grid.axes[axis].factor for axis in axes)
            label = ":".join(factor.name for factor in factors)
            terms.append(
                Term(unused(label, self.linear.inputs) if len(axes) == 2 else label, factors)
            )
        recipe = cast(GriddedRecipe, self.recipe).with_terms(terms)
        source = fit.source.map(centre_block, -centre) if centre.any() else fit.source
        factors_back = self.source.totals.by_class / fit.source.totals.by_class
        if (factors_back != 1).any():
            source = source.map(ClassWeighting(factors_back))
        self._text_weighted = recipe, with_products(source, grid.recipe_products, len(centre))


def fit_additive_table(
    rows: TableRows, builder: RecipeBuilder, settings: Settings, validation: Validation | None
) -> Result:
    spec: Any = spec_of(settings)
    is_additive = spec.learns_curves
    if builder.formula.sets:
        raise InputError("Matched sets, as in strata(), take no learnt curves. Use ns().")
    if is_additive:
        _check_additive(builder)
    else:
        _check_smooths(builder, settings, spec, validation)
    signs = checked_monotone(settings, builder, is_additive) if settings.monotone else {}
    predicts = is_additive or settings.purpose == "prediction" or settings.class_weight
    if settings.missing == "auto" and not predicts:  # filled values would bias the effects
        settings = replace(settings, missing="drop")
    prepared = _OnGrid(rows, builder, settings, "prediction", is_penalised=is_additive)
    recipe, grid = prepared.recipe, prepared.grid
    if not grid.terms and not recipe.n_columns:
        raise InputError("No column varies in the rows used, so there is nothing to predict from.")
    n_columns = sum(axis.factor.n_columns for axis in grid.axes) + recipe.n_columns
    check_size(n_columns, len(recipe.target.classes))
    pairs = _pairs(prepared) if is_additive else ()
    spans = recipe.term_slices

    source, scaling = prepared.class_weighted, Scaling(0.0, np.zeros(0), np.zeros(0))
    if recipe.n_columns:
        scaling = column_scaling(source)
    # A column that is mostly 0 stays so, since it may be stored sparse.
    is_centred = recipe.standardised & (np.abs(scaling.mean) > scaling.std) & recipe.intercept
    centre = np.where(is_centred, scaling.mean, 0.0)
    if centre.any():
        source = source.map(centre_block, centre)
    if (overstated := overstatement(prepared, grid, source, is_additive)) != 1:
        source = source.map(divide_weights, overstated)
    problem = Problem(
        grid,
        _other_groups(prepared, scaling.std, is_additive),
        centre,
        spec.family,
        prepared.n_cases,
        pairs,
        {axis: signs[name] for axis, name in enumerate(prepared.labels) if name in signs},
        {spans[name].start: sign for name, sign in signs.items() if name in spans},
        settings.bins,
        fit_intercept=recipe.intercept,
        is_thorough=not is_additive,
        tol=settings.tol or DEFAULT_TOL,
        max_iter=settings.max_iter,
    )
    if settings.error_cluster and (effect := design_effect(prepared, source, problem)) > 1:
        source = source.map(divide_weights, effect)
    fit = fit_additive(source, problem)
    notices = _leak_notices(prepared, fit)
    prepared.finish(fit, centre)
    return Result(prepared, fit, notices=tuple(notices), posterior=fit.posterior)


def _check_additive(builder: RecipeBuilder) -> None:
    if not builder.formula.intercept or not builder.terms:
        raise InputError("The additive model needs an intercept and a term; change the formula.")
    if (n_classes := len(builder.all.class_weights)) > MOST_CLASSES:
        raise InputError(
            f"The additive model takes up to {MOST_CLASSES} classes, and there are "
            f"{n_classes:,}. Use model='logistic'."
        )


def _check_smooths(
    builder: RecipeBuilder, settings: Settings, spec: Any, validation: Validation | None
) -> None:
    label = builder.formula.smooths[0].label
    for is_given, what in [
        (type(spec) is not Glm, f"model={settings.model!r}"),
        (spec.penalty.kind != "auto" or settings.term_factors, "another penalty"),
        (settings.bounds, "bounds"),
        (settings.error_cluster or settings.strata, "clusters, groups or strata"),
        (settings.solver != "auto", "a choice of solver"),
        (validation, "validation"),
    ]:
        if is_given:
            raise InputError(
                f"{label} learns its own penalty, and cannot be fitted with {what}. Use ns()."
            )


def _pairs(prepared: _OnGrid) -> list[Axes] | int | None:
    """A formula states all its terms, and a scorecard is read one column at a time."""
    settings, layout = prepared.settings, prepared.layout
    given, named = settings.interactions, list(layout.pairs)
    if isinstance(given, tuple):
        named += given
    elif named and given != "auto":
        raise InputError("The formula names pairs, so interactions can only list more of them.")
    elif isinstance(given, int):
        return given
    elif settings.formula is None and not settings.bins:
        return None
    known = [*layout.curves, *layout.levels, *(each.name for each in prepared.builder.left_out)]
    for name in (name for pair in named for name in pair if name not in known):
        raise InputError(
            f"interactions names {name!r}, which is no number, date or category of the model. "
            + did_you_mean(name, known, "columns")
        )
    places = {name: place for place, name in enumerate(prepared.labels)}
    usable = (pair for pair in named if places.keys() >= set(pair))
    return list({frozenset(pair): tuple(places[name] for name in pair) for pair in usable}.values())


def _other_groups(prepared: _OnGrid, std: Array, is_additive: bool) -> list[Group]:
    """Vectors and levels learn a variance each. Words take the one that predicts best."""
    recipe, groups = prepared.recipe, []
    units = np.where(recipe.standardised & (std > 0), std, 1.0) ** -2.0
    is_word = ~outside_bags(recipe)
    C = _c_of_words(prepared) if is_word.any() else None
    for term, span in zip(recipe.terms, recipe.spans, strict=True):
        if is_word[span].any() or not is_additive:
            fixed = units[span] * (C if C and is_word[span].any() else _FLAT)
            groups.append(Group(np.empty((0, len(fixed))), (), np.empty(0), fixed))
        elif all(isinstance(factor, Indicators) for factor in term.factors):
            groups.append(Group(units[None, span], ("levels",), np.array([_FIRST_VARIANCE])))
        else:
            shapes = units[None, span] / (span.stop - span.start)
            groups.append(Group(shapes, ("linear",), np.array([_FIRST_VARIANCE])))
    return [group for group in groups if group.size]


def _c_of_words(prepared: _OnGrid) -> float | None:
    """Laplace's approximation is poor for words, most of which occur in a few rows each."""
    linear = prepared.as_linear(prepared.linear)
    spec = Glm(
        penalty=PenaltySpec("l2"),
        family=cast(Any, spec_of(prepared.settings)).family,
        standardize=prepared.linear.standardised,
        tol=1e-3,
    )
    linear.strays = {}  # which curves will not mind
    choice = fit_penalised(linear, PenaltyChoice("l2", "words need one"), None, spec).choice
    return choice.C if choice else None


def _leak_notices(prepared: _OnGrid, fit: AdditiveFit) -> list[Notice]:
    """Places on a grid cannot show it, so a suspiciously good fit reads the rows again."""
    totals = fit.source.totals.by_class
    if fit.history[-1].objective > _SUSPICIOUS_LOSS * -(totals @ np.log(totals / totals.sum())):
        return []
    on_grid = {*prepared.labels} - {term.label for term in prepared.layout.others}
    terms = tuple(term for term in prepared.linear.terms if term.label in on_grid)
    needed = (column for column in prepared.linear.columns if column.kind != "text")
    recipe = replace(prepared.linear, terms=terms, columns=tuple(needed))
    return leak_notices(prepared.as_linear(recipe).raw, recipe) if terms else []
