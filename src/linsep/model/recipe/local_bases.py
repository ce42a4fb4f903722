"""Hat functions, steps and pooled levels: the factors of additive terms (PRML 4.3.1).

A row touches one or two columns of such a basis, with weights that add up to 1. So a coefficient
is the term's value at one knot, bin or level. The last column takes what has no other place.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from linsep.base.arrays import Array
from linsep.designs import Categorical, Design
from linsep.designs.few_per_row import FewPerRow
from linsep.model.recipe.columns import MISSING_LEVEL, Categories
from linsep.model.recipe.expressions import Expression, cycle_of
from linsep.model.recipe.terms import LocalBasis

OTHER_LEVEL = "(other)"


@dataclass(frozen=True)
class Hats(LocalBasis):
    """A column for each knot, which is 1 there and falls to 0 at the next; then one for missing.

    Curves are flat beyond the ends, but over a date's cycle the last knot joins the first.
    """

    name: str
    expression: Expression
    knots: tuple[float, ...]

    def __post_init__(self) -> None:
        if not self.knots or not _is_rising(self.grid[0]):
            raise ValueError("knots must rise")

    @property
    def n_columns(self) -> int:
        return len(self.knots) + 1

    @property
    def names(self) -> tuple[str, ...]:
        at_knots = (f"{self.name}[{spelt(knot)}]" for knot in self.knots)
        return (*at_knots, f"{self.name}={MISSING_LEVEL}")

    @property
    def period(self) -> float | None:
        cycle = cycle_of(self.expression)
        return cycle.length if cycle else None

    @cached_property
    def grid(self) -> tuple[Array, Array]:
        """The knots, with one more at each end of a cycle, and the column of each."""
        knots, columns = np.array(self.knots, float), np.arange(len(self.knots), dtype=np.int32)
        if self.period is None:
            return knots, columns
        around = np.r_[knots[-1] - self.period, knots, knots[0] + self.period]
        return around, np.r_[columns[-1], columns, columns[0]]

    def locate(self, x: Array) -> tuple[Array, Array]:
        knots, column_of = self.grid
        missing = np.isnan(x)
        place = np.interp(x, knots, np.arange(len(knots), dtype=float))
        place[missing] = 0
        below = place.astype(np.intp)
        columns = np.array([column_of.take(below), column_of.take(below + 1, mode="clip")])
        columns[0, missing] = len(self.knots)
        place -= below
        weights = np.array([1 - place, place])
        if len(self.knots) == 1:  # a cycle's only knot is its own neighbour
            weights[0], weights[1] = 1, 0
        return columns.T, weights.T

    def design(self, x: Array) -> Design:
        return FewPerRow(*self.locate(x), self.n_columns)

    def slopes(self, x: Array, rates: Array | float) -> Design:
        """The design's derivative, where x moves at some `rates`. At a knot, it looks ahead."""
        knots, column_of = self.grid
        above = np.searchsorted(knots, x, side="right")
        steepness = rates * np.r_[0, 1 / np.diff(knots), 0][above]
        columns = column_of.take([above - 1, above], mode="clip").T
        return FewPerRow(columns, np.array([-steepness, steepness]).T, self.n_columns)


class _OnePerRow(LocalBasis):
    def design(self, x: Array) -> Design:
        return Categorical(self.locate(x)[0][:, 0], self.n_columns)


@dataclass(frozen=True)
class Steps(_OnePerRow):
    """A column for each bin, then one for missing. A value on a cut is in the bin above it."""

    name: str
    expression: Expression
    cuts: tuple[float, ...]

    def __post_init__(self) -> None:
        if not _is_rising(self.cuts):
            raise ValueError("cuts must rise")

    @property
    def n_columns(self) -> int:
        return len(self.cuts) + 2

    @property
    def names(self) -> tuple[str, ...]:
        edges = ["-inf", *map(spelt, self.cuts), "inf"]
        bins = [*(f"[{low}, {high})" for low, high in pairwise(edges)), MISSING_LEVEL]
        return tuple(f"{self.name}={each}" for each in bins)

    def locate(self, x: Array) -> tuple[Array, Array]:
        bins = np.searchsorted(self.cuts, x, side="right") + np.isnan(x)  # NaN sorts last
        return bins.astype(np.int32)[:, np.newaxis], np.ones((len(x), 1))


@dataclass(frozen=True)
class Pooled(_OnePerRow):
    """A column for each of some `levels`, which have these `codes`, then one for all the rest."""

    column: str
    levels: tuple[str, ...]
    codes: tuple[int, ...]

    def __post_init__(self) -> None:
        if len(set(self.codes)) != len(self.levels) or min(self.codes, default=0) < 0:
            raise ValueError("there must be one code for each level")

    @staticmethod
    def of(column: Categories, codes: Iterable[int]) -> "Pooled":
        kept = tuple(map(int, codes))
        return Pooled(column.name, tuple(column.levels[code] for code in kept), kept)

    @property
    def name(self) -> str:  # type: ignore[override]
        return self.column

    @property
    def expression(self) -> Expression:  # type: ignore[override]
        return self.column

    @property
    def n_columns(self) -> int:
        return len(self.levels) + 1

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(f"{self.column}={level}" for level in (*self.levels, OTHER_LEVEL))

    @cached_property
    def _places(self) -> Array:
        """The column of each code from -1 on. Codes beyond either end are among the rest."""
        places = np.full(max(self.codes, default=0) + 3, len(self.codes), np.int32)
        places[1:][list(self.codes)] = range(len(self.codes))
        return places

    def locate(self, x: Array) -> tuple[Array, Array]:
        return self._places.take(x + 1, mode="clip")[:, np.newaxis], np.ones((len(x), 1))


def spelt(number: float) -> str:
    """The fewest digits that tell a knot or a cut from any other number."""
    return repr(float(number) + 0.0).removesuffix(".0")


def _is_rising(points: Iterable[float]) -> bool:
    return all(a < b for a, b in pairwise([-math.inf, *points, math.inf]))
