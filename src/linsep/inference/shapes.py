"""What one term adds to the scores, over all its values: a curve, levels or a surface."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import timedelta
from itertools import pairwise
from typing import Any, Literal

import numpy as np

from linsep.base.arrays import Array
from linsep.base.errors import InputError
from linsep.base.notices import listed
from linsep.designs import Categorical, Design
from linsep.inference.average_row import average_row_of
from linsep.inference.main_effects import transferred, transfers
from linsep.model.fitted import Fitted
from linsep.model.recipe.columns import MISSING_LEVEL, UNSEEN, Categories, Date, Numeric
from linsep.model.recipe.expressions import CYCLES, SECONDS_A_DAY, Expression, cycle_of
from linsep.model.recipe.local_bases import OTHER_LEVEL, Hats, Pooled, Steps, spelt
from linsep.model.recipe.products import row_products
from linsep.model.recipe.recipe import Recipe
from linsep.model.recipe.terms import Factor, Indicators, IsMissing, LocalBasis, Term
from linsep.model.rules import LinearRule

_POINTS_OF_A_CURVE, _POINTS_OF_A_SIDE = 101, 21
_MOST_CELLS = 1_000_000
_SECONDS_A_UNIT = {"hour": 3600.0, "time": SECONDS_A_DAY}
_WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")


@dataclass(frozen=True)
class Axis:
    """One variable of a term.

    `points` has the numbers on a curve, the lower edges of bins, or the codes of levels. NaN
    stands for a missing number. A `unit` is "date", "time" of day, a date's cycle, or empty.
    """

    name: str
    kind: Literal["curve", "bins", "levels"]
    points: Array
    labels: tuple[str, ...]
    unit: str = ""

    def spell(self, number: float) -> str:
        return _spell(number, self.unit)

    def only(self, kept: Array) -> "Axis":
        labels = tuple(self.labels[place] for place in kept)
        return Axis(self.name, self.kind, self.points[kept], labels, self.unit)


@dataclass(frozen=True)
class Shape:
    """`contribution` and `std_error` have a dimension for the scores, and one for each axis.

    `share` is the part of the training weight at each point, where the model knows it.
    """

    term: str
    axes: tuple[Axis, ...]
    contribution: Array
    std_error: Array | None
    share: Array | None

    def only(self, dimension: int, kept: Array) -> "Shape":
        axes = tuple(a.only(kept) if i == dimension else a for i, a in enumerate(self.axes))
        error = None if self.std_error is None else self.std_error.take(kept, dimension + 1)
        share = None if self.share is None else self.share.take(kept, dimension)
        return Shape(self.term, axes, self.contribution.take(kept, dimension + 1), error, share)

    def shares_along(self, dimension: int) -> Array | None:
        others = tuple(i for i in range(len(self.axes)) if i != dimension)
        return None if self.share is None else self.share.sum(axis=others)


def score_names(model: Fitted) -> tuple[str, ...]:
    """The class that each score speaks for. A single score speaks for the last."""
    return model.recipe.target.class_names[-len(linear_rule_of(model).coef) :]


def linear_rule_of(model: Fitted) -> LinearRule:
    if not isinstance(model.rule, LinearRule):
        raise InputError(
            f"model={model.settings.model!r} is no linear sum of terms. "
            "Fit model='additive' or 'logistic'."
        )
    return model.rule


def term_named(recipe: Recipe, name: str) -> tuple[Term, slice]:
    """Find a term by its label, by a pair's label turned round, or by its only column."""
    placed = recipe.placed_terms
    turned = ":".join(reversed(str(name).split(":")))
    for label in name, turned:
        for term, span in placed:
            if term.label == label:
                return term, span
    of_column = [
        (term, span)
        for term, span in placed
        if term.variables == (name,) and not isinstance(term.factors[0], IsMissing)
    ]
    if len(of_column) == 1:
        return of_column[0]
    if name in recipe.inputs and not recipe.terms_using(name):
        raise InputError(f"{name!r} has no term in this model, so it changes no prediction.")
    labels = [term.label for term, _ in of_column or placed]
    raise InputError(f"There is no term {name!r}. Choose from {listed(labels)}.")


class Shapes:
    """The shapes of one model's terms, each measured from its average, as explanations are."""

    def __init__(self, model: Fitted) -> None:
        self.model, self.recipe, self.coef = model, model.recipe, linear_rule_of(model).coef
        self.mean = average_row_of(model).by_column(model.recipe)[0]

    def named(self, name: str) -> Shape:
        return self.seen(*term_named(self.recipe, name))

    def has_shape(self, term: Term) -> bool:
        if term.whole is not None or len(keys := _axis_keys(term)) > 2:
            return False
        columns = [self.recipe.column(key) for key in keys if isinstance(key, str)]
        return (
            math.prod(len(c.levels) + 1 for c in columns if isinstance(c, Categories))
            <= _MOST_CELLS
        )

    def seen(self, term: Term, span: slice) -> Shape:
        """Leave out missing values and other levels, if training had none."""
        shape = self.whole(term, span)
        for dimension, axis in enumerate(shape.axes):
            shares = shape.shares_along(dimension)
            if axis.labels[-1] in (MISSING_LEVEL, OTHER_LEVEL) and (
                shares is None or not shares[-1]
            ):
                shape = shape.only(dimension, np.arange(len(axis.labels) - 1))
        return shape

    def whole(self, term: Term, span: slice) -> Shape:
        axes = self._axes(term)
        sizes = [len(axis.points) for axis in axes.values()]
        if np.prod(sizes) > _MOST_CELLS:
            raise InputError(f"{term.label!r} has over {_MOST_CELLS:,} cells, too many to list.")
        places = dict(zip(axes, np.indices(sizes).reshape(len(sizes), -1), strict=True))
        values = {key: axes[key].points[at] for key, at in places.items() if isinstance(key, str)}
        if term.cells is None:
            design = row_products([self._design(f, places, values) for f in term.factors])
        else:
            design = Categorical(term.column_of(values), len(term.cells))
        contribution = self._centred(self.coef, design, span, values).T.reshape(-1, *sizes)
        variance = self._variance(design, span, values)
        error = None if variance is None else np.sqrt(variance).T.reshape(contribution.shape)
        return Shape(term.label, tuple(axes.values()), contribution, error, self._share(term, span))

    def _axes(self, term: Term) -> dict[Factor | str, Axis]:
        keys = _axis_keys(term)
        if term.whole is not None:
            raise InputError(f"{term.label!r} has many features and no shape; see strongest().")
        if len(keys) > 2:
            raise InputError(
                f"A shape has one variable or two, and {term.label!r} has {len(keys)}."
            )
        n_points = _POINTS_OF_A_CURVE if len(keys) == 1 else _POINTS_OF_A_SIDE
        return {key: self._axis(key, n_points) for key in keys}

    def _axis(self, key: Any, n_points: int) -> Axis:
        if isinstance(key, IsMissing):
            return Axis(key.column, "levels", np.arange(2), ("(present)", MISSING_LEVEL))
        if isinstance(key, Pooled):
            return Axis(key.name, "levels", np.r_[key.codes, UNSEEN], (*key.levels, OTHER_LEVEL))
        if isinstance(key, Hats):
            return _curve_axis(key.name, np.r_[key.knots, np.nan], self._unit(key.expression))
        if isinstance(key, Steps):
            unit = self._unit(key.expression)
            labels = (*_bin_names(key.cuts, unit), MISSING_LEVEL)
            return Axis(key.name, "bins", np.r_[-np.inf, key.cuts, np.nan], labels, unit)
        column = self.recipe.column(key)
        if isinstance(column, Categories):
            codes = np.r_[: len(column.levels), UNSEEN]
            return Axis(key, "levels", codes, (*column.levels, OTHER_LEVEL))
        if not isinstance(column, Numeric) or not np.isfinite(column.high - column.low):
            raise InputError(f"This model holds no range of {key!r} to follow it over. Refit it.")
        points = np.unique(np.linspace(column.low, column.high, n_points))
        return _curve_axis(key, points, self._unit(key))

    def _unit(self, expression: Expression) -> str:
        if isinstance(expression, str):
            if isinstance(self.recipe.column(expression), Date):
                return "date"
            stored = self.model.reading.column_types.get(expression)
            return "time" if stored and stored.kind == "date" else ""
        cycle = cycle_of(expression)
        return next((name for name, each in CYCLES.items() if each == cycle), "")

    def _design(
        self, factor: Factor, places: Mapping[Any, Array], values: Mapping[str, Array]
    ) -> Design:
        if isinstance(factor, LocalBasis):
            return Categorical(places[factor], factor.n_columns)
        if isinstance(factor, IsMissing):
            return Categorical(places[factor] - 1, 1)
        return self.recipe.build_factor(factor, values)

    def _centred(
        self, coef: Array, design: Design, span: slice, values: Mapping[str, Array]
    ) -> Array:
        """Return the term's contribution at each point, under each row of `coef`."""
        result = design.matvec(coef[:, span].T) - coef[:, span] @ self.mean[span]
        moves = transfers(self.recipe, coef, self.mean)
        return result + transferred(moves, span, self.recipe, values)

    def _variance(self, design: Design, span: slice, values: Mapping[str, Array]) -> Array | None:
        estimates, n_scores = self.model.estimates, len(self.coef)
        covariance = estimates.covariance if estimates else self.model.posterior
        # The shifts for missing values have no rows, and separated terms no finite error.
        if covariance is None or span.stop >= len(covariance.factor):
            return None
        if estimates and estimates.method != "firth" and estimates.separated[1:][span].any():
            return None
        root = covariance.factor[1:]
        if root.shape[1] < n_scores:  # of contrasts against the first class
            root = np.insert(root, 0, 0.0, axis=1)
            if self.coef[0].any():
                root -= root.mean(axis=1, keepdims=True)
        variance = np.zeros((design.shape[0], n_scores))
        for k in range(n_scores if root.shape[2] else 0):
            whitened = self._centred(root[:, k].T, design, span, values)
            variance[:, k] = np.square(whitened).sum(axis=1)
        diagonal = covariance.diagonal.reshape(len(covariance.diagonal), -1)[1:][span]
        if estimates and diagonal.any():  # of levels, whose indicators are their own squares
            mean = self.mean[span]
            return variance + design.matvec((1 - 2 * mean[:, None]) * diagonal) + mean**2 @ diagonal
        return variance + design.matvec(diagonal)

    def _share(self, term: Term, span: slice) -> Array | None:
        first, mean = term.factors[0], self.mean[span]
        if len(term.factors) == 1 and isinstance(first, Indicators):
            return np.r_[self.recipe.column(first.column).shares, 0.0]
        if len(term.factors) == 1 and isinstance(first, IsMissing):
            return np.r_[1 - mean, mean]
        if term.cells is not None:
            mean = np.bincount(term.cells, mean, math.prod(term.widths))
        sizes, padding = [], []
        for factor in term.factors:
            if isinstance(factor, LocalBasis):
                sizes.append(factor.n_columns)
            elif isinstance(factor, Indicators) and not factor.first:
                sizes.append(len(factor.levels))
            else:
                return None
            padding.append((0, int(isinstance(factor, Indicators))))
        return np.pad(mean.reshape(sizes, order="F"), padding)


def _axis_keys(term: Term) -> list[Factor | str]:
    """A local basis has an axis of its own. Other factors share those of their columns."""
    keys: list[Factor | str] = []
    for factor in term.factors:
        keys += [factor] if isinstance(factor, LocalBasis | IsMissing) else factor.variables
    return list(dict.fromkeys(keys))


def _curve_axis(name: str, points: Array, unit: str) -> Axis:
    return Axis(name, "curve", points, tuple(_spell(x, unit) for x in points.tolist()), unit)


def _spell(number: float, unit: str) -> str:
    """Briefly, for a table or a plot."""
    if np.isnan(number):
        return MISSING_LEVEL
    if unit == "date":
        return str(np.datetime64(int(number // 1), "D"))
    if unit in _SECONDS_A_UNIT:
        return "{}:{:02}".format(*divmod(round(_SECONDS_A_UNIT[unit] * number / 60), 60))
    if unit == "weekday":
        return _WEEKDAYS[int(number) % 7]
    if unit == "yearday":
        return f"{np.datetime64(int(number), 'D').item():%d %b}".lstrip("0")
    # A number of four digits may be a year, so it gets no comma.
    return f"{number:z,.0f}" if 9999.5 <= abs(number) < 1e10 else f"{number:z.4g}"


def _bin_names(cuts: tuple[float, ...], unit: str) -> list[str]:
    """Cuts have all their digits here, since people score by hand from these names."""
    if unit == "weekday" and all(cut % 1 == 0 for cut in cuts):
        days = np.split(np.array(_WEEKDAYS), list(map(int, cuts)))
        return [f"{d[0]} to {d[-1]}" if len(d) > 2 else ", ".join(d) for d in days]
    if unit == "date":
        moments = np.round(np.array(cuts) * SECONDS_A_DAY).astype("datetime64[s]")
        edges = [str(moment).removesuffix("T00:00:00") for moment in moments]
    elif unit in _SECONDS_A_UNIT:
        times = (timedelta(seconds=round(_SECONDS_A_UNIT[unit] * cut)) for cut in cuts)
        edges = [str(time).removesuffix(":00") for time in times]
    else:
        edges = list(map(spelt, cuts))
    if not edges:
        return ["(present)"]
    inner = [f"{low} to < {high}" for low, high in pairwise(edges)]
    return [f"< {edges[0]}", *inner, f">= {edges[-1]}"]
