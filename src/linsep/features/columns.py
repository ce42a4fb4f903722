"""The kinds of column. Each reads its cells as it did in training."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np
import polars as pl

from linsep.base.errors import InputError
from linsep.features.cells import as_days, as_numbers, factorise

# Codes of the rows that have no level.
MISSING, UNSEEN = -1, -2
MISSING_LEVEL = "(missing)"


@dataclass(frozen=True)
class Numeric:
    """Numbers. `fill`, the training mean, stands in for a missing one."""

    name: str
    fill: float
    kind: ClassVar[str] = "numeric"

    def read(self, series: pl.Series) -> np.ndarray:
        return as_numbers(series)


@dataclass(frozen=True)
class Date(Numeric):
    """Dates and times, as days since 1970-01-01."""

    kind: ClassVar[str] = "date"

    def read(self, series: pl.Series) -> np.ndarray:
        return as_days(series)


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
        return np.array([self.code(name) for name in names], np.int32)[places]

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

    def read(self, series: pl.Series) -> np.ndarray:
        return as_vectors(series, len(self.fill))


def as_vectors(series: pl.Series, length: int) -> np.ndarray:
    """One row of floats for each list, with NaN where a list or an entry is missing."""
    if series.null_count() == len(series):
        return np.full((len(series), length), np.nan)
    if not isinstance(series.dtype, pl.List | pl.Array):
        raise InputError(f"Column {series.name!r} must hold lists of numbers, not {series.dtype}.")
    lengths = series.list.len() if series.dtype == pl.List else series.arr.len()
    if (wrong := (lengths != length).arg_true()).len():
        raise InputError(
            f"Row {wrong[0] + 1:,} of column {series.name!r} has {lengths[wrong[0]]:,} numbers, "
            f"where every vector needs {length:,}."
        )
    floats = pl.Float32 if series.dtype.inner == pl.Float32 else pl.Float64
    return series.cast(pl.Array(floats, length), strict=False).to_numpy()
