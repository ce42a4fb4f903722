"""Which of a linear recipe's terms become curves and levels on a grid, and how they are stored."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from linsep.base.arrays import Array
from linsep.base.blas import serial_blas
from linsep.base.errors import InputError
from linsep.classifiers.additive.axes import Axis, level_axis, number_axis
from linsep.classifiers.additive.coarsening import commonest
from linsep.classifiers.additive.grid import Grid, beside
from linsep.classifiers.additive.knots import Profile, knot_count
from linsep.designs import Design, parts_of
from linsep.designs.grid_layout import Products
from linsep.designs.gridded import Gridded
from linsep.features.builder import RecipeBuilder
from linsep.features.profiles import value_counts
from linsep.model.recipe.columns import Categories, Date
from linsep.model.recipe.expressions import CYCLES, Expression, call, cycle_of
from linsep.model.recipe.local_bases import Hats, Pooled, Steps
from linsep.model.recipe.recipe import Recipe
from linsep.model.recipe.terms import Factor, Indicators, IsMissing, Term, Values
from linsep.model.settings import Settings

MOST_CURVES = 2000
_MOST_LEVELS_ON_GRID = 128  # more are stored as plain indicators
# A cycle is looked for in dates that span so many days: two rounds of it.
_LEAST_SPANS = {"hour": 2, "weekday": 14, "yearday": 730}


@dataclass(frozen=True)
class GriddedRecipe(Recipe):
    """Its terms are those beside the grid. Before them, a design holds the rows' places."""

    axes: tuple[Axis, ...] = ()

    @cached_property
    def _no_columns(self) -> Products:
        return Grid(self.axes, ()).products

    def build_rows(self, values: Mapping[str, Any], n_rows: int) -> tuple[Design, Array | None]:
        others, offsets = super().build_rows(values, n_rows)
        places = np.empty((n_rows, len(self.axes)), np.uint32)
        for axis, out in zip(self.axes, places.T, strict=True):
            axis.write_places(self.argument(axis.factor, values), out)
        gridded = Gridded(places, self._no_columns)
        return beside(gridded, parts_of(others) if others.shape[1] else ()), offsets

    def with_terms(self, terms: list[Term]) -> Recipe:
        """Return an ordinary recipe, with these terms before its own."""
        given = {name: getattr(self, name) for name in Recipe.__dataclass_fields__}
        return Recipe(**{**given, "terms": (*terms, *self.terms)})


@dataclass
class Layout:
    """What becomes of each term. All are known by their labels."""

    curves: dict[str, Hats]  # whose knots are yet to be found
    levels: dict[str, Categories]
    others: list[Term]
    pairs: list[tuple[str, ...]]  # that a formula names
    sizes: dict[str, int]  # the `k` of each `s()`


def smooth_layout(linear: Recipe, builder: RecipeBuilder) -> Layout:
    """In a regression, only the terms in `s()` are curves."""
    smooths = [atom for atom in builder.atoms if atom.is_smooth]
    curves = {atom.label: _curve(atom.label, atom.expression) for atom in smooths}
    sizes = {atom.label: (atom.basis.size or 0) + 1 for atom in smooths if atom.basis}
    others = [term for term in linear.terms if term.label not in curves]
    return Layout(curves, {}, _without_idle_indicators(others), [], sizes)


def additive_layout(linear: Recipe, builder: RecipeBuilder, settings: Settings) -> Layout:
    """Every number is a curve, and a formula's interaction of two columns is a pair."""
    layout = Layout({}, {}, [], [], {})
    smooths = {atom.label: atom.expression for atom in builder.atoms if atom.is_smooth}
    for term in linear.terms:
        if term.label in smooths:
            layout.curves[term.label] = _curve(term.label, smooths[term.label])
        elif len(term.factors) > 2 or not all(_is_axis(each, linear) for each in term.factors):
            layout.others.append(term)
        else:
            names = tuple(_add_axis(layout, linear, factor, settings) for factor in term.factors)
            if len(names) == 2:
                layout.pairs.append(names)
    layout.others = _without_idle_indicators(layout.others)
    if len(layout.curves) + len(layout.levels) > MOST_CURVES:
        raise InputError(
            f"The additive model takes up to {MOST_CURVES:,} columns, and there are "
            f"{len(layout.curves) + len(layout.levels):,}. Choose some, or use model='logistic'."
        )
    return layout


def unused(label: str, taken: Collection[str]) -> str:
    """A column may have the name that a cycle or a pair would get."""
    while label in taken:
        label += "'"
    return label


def _curve(name: str, expression: Expression) -> Hats:
    return Hats(name, expression, (0.0,))


def _is_axis(factor: Factor, linear: Recipe) -> bool:
    """A basis keeps its own columns, and arithmetic on levels, as in I(owner * age), its line."""
    if isinstance(factor, Values) and not factor.is_basis:
        return not any(isinstance(linear.column(name), Categories) for name in factor.variables)
    return isinstance(factor, Indicators)


def _add_axis(layout: Layout, linear: Recipe, factor: Any, settings: Settings) -> str:
    if isinstance(factor, Indicators):
        column = linear.column(factor.column)
        if column.name not in layout.levels and len(column.levels) > _MOST_LEVELS_ON_GRID:
            layout.others.append(Term(column.name, (replace(factor, first=0),)))
        layout.levels[column.name] = column
        return str(column.name)
    (name,), (expression,) = factor.names, factor.expressions
    layout.curves[name] = _curve(name, expression)
    column = linear.column(expression) if isinstance(expression, str) else None
    if isinstance(column, Date) and name not in (settings.monotone or ()):
        for cycle, least in _LEAST_SPANS.items():
            if column.high - column.low >= least:
                label = unused(f"{cycle}({name})", linear.inputs)
                layout.curves[label] = _curve(label, call(cycle, name))
    return str(name)


def _without_idle_indicators(terms: list[Term]) -> list[Term]:
    """A curve has its own place for a missing value; only filled numbers need an indicator."""
    filled = {n for t in terms if not isinstance(t.factors[0], IsMissing) for n in t.variables}
    return [term for term in terms if filled.issuperset(term.variables)]


@serial_blas()  # threads only slow each column's small eigenproblems
def grid_of(
    layout: Layout, linear: Recipe, builder: RecipeBuilder, n_rows: float, bins: bool
) -> tuple[Grid, list[str]]:
    """Find the knots. Return the grid of main effects, and the label of each of its axes."""
    curves = list(layout.curves.values())
    found = value_counts(builder.scan, linear, curves, builder.weights_are_counts)
    axes = {
        curve.name: _number_axis(
            curve, Profile(*counts), n_rows, bins, layout.sizes.get(curve.name)
        )
        for curve, counts in zip(curves, found, strict=True)
        if len(counts[0]) > 1 or (len(counts[0]) and counts[2] and not cycle_of(curve.expression))
    }
    axes |= {name: _level_axis(column) for name, column in layout.levels.items()}
    order = {name: place for place, name in enumerate(linear.inputs)}
    labels = sorted(axes, key=lambda name: order.get(axes[name].factor.variables[0], len(order)))
    labels = [name for name in labels if len(axes[name].functions)]
    beside_grid = {term.label for term in layout.others}
    terms = tuple((place,) for place, name in enumerate(labels) if name not in beside_grid)
    return Grid(tuple(axes[name] for name in labels), terms), labels


def _number_axis(
    curve: Hats, profile: Profile, n_rows: float, bins: bool, size: int | None
) -> Axis:
    if cycle_of(curve.expression) == CYCLES["weekday"]:
        days = np.unique(np.floor(profile.values))
        return number_axis(Steps(curve.name, curve.expression, tuple(days[1:].tolist())), profile)
    if bins:
        cuts = tuple(profile.round_cuts().tolist())
        return number_axis(Steps(curve.name, curve.expression, cuts), profile)
    knots = tuple(profile.knots(knot_count(n_rows)).tolist())
    return number_axis(replace(curve, knots=knots), profile, size)


def _level_axis(column: Categories) -> Axis:
    """A column of very many levels is on the grid only for its pairs."""
    is_large = len(column.levels) > _MOST_LEVELS_ON_GRID
    codes = commonest(column.shares) if is_large else list(range(len(column.levels)))
    shares = np.append(column.shares[codes], np.delete(column.shares, codes).sum())
    return level_axis(Pooled.of(column, codes), shares)
