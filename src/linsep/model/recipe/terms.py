"""Terms: how the columns that were read become the columns of a design."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import product
from math import prod
from typing import Any, cast

import numpy as np

from linsep.base.arrays import Array
from linsep.designs import Design
from linsep.model.recipe.columns import MISSING_LEVEL, Categories
from linsep.model.recipe.expressions import Expression, Piecewise, variables_in

# The combinations of a cross are numbered, and an export holds those numbers as doubles.
MOST_CELLS = 2**48


@dataclass(frozen=True)
class Derived:
    """Levels that are computed: the truth of a condition, or the values of a numeric column.

    With `bands`, the expression gives the place of a row's level among those names.
    """

    column: Categories
    expression: Expression
    bands: tuple[str, ...] = ()


@dataclass(frozen=True)
class Values:
    """One design column for each expression: a number, a function of it, or a basis."""

    names: tuple[str, ...]
    expressions: tuple[Expression, ...]

    def __post_init__(self) -> None:
        if len(self.names) != len(self.expressions):
            raise ValueError("there must be one name for each expression")

    @property
    def variables(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for e in self.expressions for name in variables_in(e)))

    @property
    def is_basis(self) -> bool:
        return len(self.expressions) > 1 or isinstance(self.expressions[0], Piecewise)


@dataclass(frozen=True)
class _OfOneColumn:
    column: str

    @property
    def variables(self) -> tuple[str, ...]:
        return (self.column,)


@dataclass(frozen=True)
class Indicators(_OfOneColumn):
    """One design column for each of `levels[first:]`."""

    levels: tuple[str, ...]
    first: int

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(f"{self.column}={level}" for level in self.levels[self.first :])


@dataclass(frozen=True)
class IsMissing(_OfOneColumn):
    """1 where a number was filled in."""

    @property
    def names(self) -> tuple[str, ...]:
        return (f"{self.column}={MISSING_LEVEL}",)


@dataclass(frozen=True)
class Whole(_OfOneColumn):
    """All the features of a vector or text column, which names them itself."""


class LocalBasis(ABC):
    """A factor of `local_bases.py`, over the unfilled numbers or level codes of its expression."""

    name: str
    expression: Expression

    @property
    def variables(self) -> tuple[str, ...]:
        return variables_in(self.expression)

    @property
    @abstractmethod
    def names(self) -> tuple[str, ...]: ...

    @property
    @abstractmethod
    def n_columns(self) -> int: ...

    @abstractmethod
    def locate(self, x: Array) -> tuple[Array, Array]:
        """Return the few columns that each value touches, and its weight in each."""

    @abstractmethod
    def design(self, x: Array) -> Design: ...


Factor = Values | Indicators | IsMissing | Whole | LocalBasis


@dataclass(frozen=True)
class Term:
    """The row-wise products of its factors' columns, the first factor varying fastest.

    A cross of levels may have columns only for its `cells`: the places among those products, in
    increasing order, of the combinations that training saw. Any other combination scores 0.
    """

    label: str
    factors: tuple[Factor, ...]
    cells: Array | None = field(default=None, compare=False, repr=False)
    is_random: bool = False  # a random intercept, with a cell for each group

    @property
    def variables(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for factor in self.factors for name in factor.variables))

    @property
    def whole(self) -> str | None:
        """The vector or text column that this term passes on, if it is such a term."""
        return self.factors[0].column if isinstance(self.factors[0], Whole) else None

    @property
    def is_local(self) -> bool:
        return any(isinstance(factor, LocalBasis) for factor in self.factors)

    @property
    def n_products(self) -> int:
        return prod(self.widths) if self.cells is None else len(self.cells)

    @property
    def widths(self) -> list[int]:
        factors = (factor for factor in self.factors if not isinstance(factor, Whole))
        return [f.n_columns if isinstance(f, LocalBasis) else len(f.names) for f in factors]

    def cell_places(self) -> tuple[Array, ...]:
        """Return, for each factor, which of its columns each of the `cells` has."""
        assert self.cells is not None
        return np.unravel_index(self.cells, self.widths, order="F")

    def cell_of(self, values: Mapping[str, Any]) -> Array:
        """Return each row's place among the products of levels, or -1 if it has none."""
        cell: Any = np.int64(0)
        is_absent = np.False_
        for factor in reversed(cast(tuple[Indicators, ...], self.factors)):
            place = values[factor.column] - factor.first
            cell = cell * (len(factor.levels) - factor.first) + np.asarray(place, np.int64)
            is_absent = is_absent | (place < 0)
        return np.where(is_absent, -1, cell)

    def column_of(self, values: Mapping[str, Any]) -> Array:
        """Return each row's place among the `cells`, or -1 if it has none."""
        assert self.cells is not None
        cell = self.cell_of(values)
        place = np.minimum(self.cells.searchsorted(cell), len(self.cells) - 1)
        return np.where(self.cells[place] == cell, place, -1).astype(np.int32)

    def product_names(self) -> list[str]:
        if self.cells is not None:
            pairs = zip(self._factor_names(), self.cell_places(), strict=True)
            parts = (map(names.__getitem__, places.tolist()) for names, places in pairs)
            return list(map(":".join, zip(*parts, strict=True)))
        return [":".join(parts[::-1]) for parts in product(*self._factor_names()[::-1])]

    def _factor_names(self) -> list[tuple[str, ...]]:
        return [factor.names for factor in self.factors if not isinstance(factor, Whole)]
