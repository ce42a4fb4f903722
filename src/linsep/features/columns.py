"""The kinds of column. Each reads its cells as it did in training."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np
import polars as pl

from linsep.base.errors import InputError
from linsep.data.designs import Design, Sparse
from linsep.data.readers.svmlight import SPARSE_ROWS, to_csr
from linsep.features.cells import as_days, as_numbers, as_vectors, factorise, finite

# Codes of the rows that have no level.
MISSING, UNSEEN = -1, -2
MISSING_LEVEL = "(missing)"
_WIDEST_STANDARDISED = 1000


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

    def read(self, series: pl.Series) -> np.ndarray:
        return finite(as_numbers(series), self.name)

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

    def read(self, series: pl.Series) -> np.ndarray:
        return as_days(series)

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

    def read(self, series: pl.Series) -> np.ndarray:
        names, places = factorise(series)
        codes = np.array([self.code(name) for name in names], np.int32)
        is_in_order = np.array_equal(codes, np.arange(len(codes)))
        return places.astype(np.int32) if is_in_order else codes.take(places)

    def code(self, name: str | None) -> int:
        if name is None:
            return self._codes.get(MISSING_LEVEL, MISSING)
        if self.boolean:
            name = {"0": "false", "1": "true"}.get(name, name.lower())
        return self._codes.get(name, UNSEEN)

    @cached_property
    def _codes(self) -> dict[str, int]:
        return {level: code for code, level in enumerate(self.levels)}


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

    def read(self, series: pl.Series) -> np.ndarray:
        return finite(as_vectors(series, self.n_columns), self.name)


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

    def read(self, series: pl.Series) -> Design:
        if series.dtype != SPARSE_ROWS:
            raise InputError(f"Column {self.name!r} must come from an svmlight file.")
        return Sparse(to_csr(series, int(self.indices[-1]) + 1)[:, self.indices])
