"""The kinds of column, with what each learned in training."""

import math
import re
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from linsep.model.reading import window_end

# Codes of the rows that have no level.
MISSING, UNSEEN = -1, -2
MISSING_LEVEL = "(missing)"
_WIDEST_STANDARDISED = 1000
_WHOLE_MINUTE = re.compile(r"(\d\d:\d\d)(:00)?")
_DAYS_A_YEAR = 365.2425
_MOST_DAYS = 500 * _DAYS_A_YEAR


@dataclass(frozen=True)
class Numeric:
    """Numbers. `fill`, the training mean, stands in for a missing one.

    `low` and `high` are the least and the greatest that training saw.
    """

    name: str
    fill: float
    low: float = -math.inf
    high: float = math.inf
    kind: ClassVar[str] = "numeric"

    def far_outside(self, values: np.ndarray) -> np.ndarray:
        """The values that lie beyond the training range by more than its width."""
        width = self.high - self.low
        if not 0 < width < math.inf:
            return values[:0]
        return values[(values < self.low - width) | (values > self.high + width)]

    def spell(self, value: float) -> str:
        return f"{value:,.6g}"


@dataclass(frozen=True)
class Date(Numeric):
    """Dates and times, as days since 1970-01-01."""

    kind: ClassVar[str] = "date"

    @property
    def last_year(self) -> int | None:
        """The latest year that two digits should stand for, given the training dates."""
        if not -_MOST_DAYS < self.low <= self.high < _MOST_DAYS:
            return None
        first, last = (1970 + math.floor(day / _DAYS_A_YEAR) for day in (self.low, self.high))
        return window_end(first, last)

    def spell(self, value: float) -> str:
        return str(np.array(value).astype("datetime64[D]"))


@dataclass(frozen=True)
class Categories:
    """Levels, the reference first.

    `shares` are their parts of the training weight. A row without a known level takes those as
    its indicators, and so gets the average effect.
    """

    name: str
    levels: tuple[str, ...]
    shares: np.ndarray
    boolean: bool = False

    def __post_init__(self) -> None:
        if self.shares.shape != (len(self.levels),):
            raise ValueError("there must be one share for each level")

    @property
    def kind(self) -> str:
        return "boolean" if self.boolean else "categorical"

    def code(self, name: str | None) -> int:
        if name is None:
            return self._codes.get(MISSING_LEVEL, MISSING)
        if self.boolean:
            name = {"0": "false", "1": "true"}.get(name, name.lower())
        if name not in self._codes:
            name = _other_spelling(name)
        return self._codes.get(name, UNSEEN)

    @cached_property
    def _codes(self) -> dict[str, int]:
        return {level: code for code, level in enumerate(self.levels)}


def _other_spelling(name: str) -> str:
    """Zero may have a sign, and a time of day may lack its seconds."""
    if time := _WHOLE_MINUTE.fullmatch(name):
        return time[1] if time[2] else f"{name}:00"
    return "0" if name == "-0" else name


@dataclass(frozen=True)
class Vector:
    """Lists of numbers of one length, such as embeddings. `fill` is their training mean."""

    name: str
    fill: np.ndarray
    kind: ClassVar[str] = "vector"

    @property
    def n_columns(self) -> int:
        return len(self.fill)

    @property
    def names(self) -> list[str]:
        return [f"{self.name}[{index}]" for index in range(self.n_columns)]

    @property
    def standardised(self) -> np.ndarray:
        return np.ones(self.n_columns, bool)


@dataclass(frozen=True)
class SparseVector:
    """The `index:value` pairs of an svmlight file. `indices` are those that training saw."""

    name: str
    indices: np.ndarray
    kind: ClassVar[str] = "sparse vector"

    @property
    def n_columns(self) -> int:
        return len(self.indices)

    @property
    def names(self) -> list[str]:
        return [f"{self.name}[{index}]" for index in self.indices]

    @property
    def standardised(self) -> np.ndarray:
        """Wide rows are counts of rare things, whose noise standardising would blow up."""
        return np.full(self.n_columns, self.n_columns <= _WIDEST_STANDARDISED)


# Every index below the largest gets a coefficient, so one huge index would exhaust memory.
LARGEST_INDEX = 1 << 26
