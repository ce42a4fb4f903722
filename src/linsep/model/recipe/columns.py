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
_WORKBOOK_DAY = -25568  # 1899-12-31
_TRUTHS = {True: ("true", "t", "yes", "y", "on"), False: ("false", "f", "no", "n", "off")}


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

    @property
    def usual_range(self) -> tuple[float, float]:
        """The training range, widened at each end by its own width."""
        width = self.high - self.low
        return (self.low - width, self.high + width) if width > 0 else (-math.inf, math.inf)

    def far_outside(self, values: np.ndarray) -> np.ndarray:
        low, high = self.usual_range
        return values[(values < low) | (values > high)]

    def spell(self, value: float) -> str:
        return f"{value:,.6g}"


@dataclass(frozen=True)
class Date(Numeric):
    """Dates and times, as days since 1970-01-01."""

    kind: ClassVar[str] = "date"

    @property
    def workbook_day(self) -> int | None:
        """The day on which a workbook's times of day fell, if they were taken for dates."""
        return _WORKBOOK_DAY if math.floor(self.fill) == _WORKBOOK_DAY else None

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
            return self.codes.get(MISSING_LEVEL, MISSING)
        if self.boolean:
            name = {"0": "false", "1": "true"}.get(name, name.lower())
        if name not in self.codes:
            name = _other_spelling(name)
        return self.codes.get(name, UNSEEN)

    def code_of_truth(self, truth: bool) -> int:
        level = self.truths.get(truth)
        return self.code(str(truth).lower() if level is None else level)

    @cached_property
    def truths(self) -> dict[bool, str]:
        """The levels that programs and databases take for booleans, such as "yes" and "no"."""
        found = {}
        for truth, words in _TRUTHS.items():
            alike = [level for level in self.levels if level.lower() in words]
            if len(alike) == 1:
                found[truth] = alike[0]
        return found

    @cached_property
    def codes(self) -> dict[str, int]:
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
