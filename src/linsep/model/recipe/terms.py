"""Terms: how the columns that were read become the columns of a design."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from itertools import product
from math import prod

from linsep.base.arrays import Array
from linsep.designs import Design
from linsep.model.recipe.columns import MISSING_LEVEL, Categories
from linsep.model.recipe.expressions import Expression, Piecewise, variables_in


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
    @abstractmethod
    def variables(self) -> tuple[str, ...]: ...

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
    """The row-wise products of its factors' columns, the first factor varying fastest."""

    label: str
    factors: tuple[Factor, ...]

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
        factors = (factor for factor in self.factors if not isinstance(factor, Whole))
        return prod(f.n_columns if isinstance(f, LocalBasis) else len(f.names) for f in factors)

    def product_names(self) -> list[str]:
        return [":".join(parts[::-1]) for parts in product(*self._factor_names()[::-1])]

    def _factor_names(self) -> list[tuple[str, ...]]:
        return [factor.names for factor in self.factors if not isinstance(factor, Whole)]
