"""Summary statistics of a column. Those of two batches add, and none grows with the rows."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, cast

import numpy as np
import polars as pl

from linsep.base.arrays import ratio
from linsep.base.errors import InputError
from linsep.features.cells import as_days, as_stored, as_vectors, factorise, finite
from linsep.features.sketch import Sketch, Sketcher
from linsep.readers.formats.svmlight import SPARSE_ROWS, used_indices
from linsep.readers.sniff.sample import Sample


@dataclass(frozen=True)
class ColumnSummary:
    """A column of no use: it has no values, or (if `dtype` is given) values of an odd type."""

    name: str
    n_rows: int
    n_missing: int
    dtype: str | None = None
    holds: ClassVar[str] = "values of another type"

    def __add__(self, other: ColumnSummary) -> ColumnSummary:
        if isinstance(self, Levels) and isinstance(other, Levels) and self.sample and other.sample:
            merged: ColumnSummary = self.merged(other)
        elif self.n_missing == self.n_rows:
            merged = other
        elif other.n_missing == other.n_rows:
            merged = self
        elif type(self) is type(other):
            merged = self.merged(other)
        else:
            raise InputError(
                f"Column {self.name!r} holds {self.holds} in one part of the data and "
                f"{other.holds} in another; give it one type, or ignore it."
            )
        n_rows, n_missing = self.n_rows + other.n_rows, self.n_missing + other.n_missing
        return replace(merged, n_rows=n_rows, n_missing=n_missing)

    def merged(self, other: Any) -> ColumnSummary:
        return self


@dataclass(frozen=True, kw_only=True)
class Numbers(ColumnSummary):
    weight: Any
    mean: Any
    low: float
    high: float
    # Whether each value is the least or the greatest: that is, whether there are two at most.
    two_valued: bool
    sketch: Sketch | None = field(default=None, compare=False, repr=False)
    holds: ClassVar[str] = "numbers"

    def merged(self, other: Numbers) -> Numbers:
        weight = self.weight + other.weight
        ends = {self.low, self.high, other.low, other.high}
        return replace(
            self,
            weight=weight,
            mean=self.mean + (other.mean - self.mean) * ratio(other.weight, weight),
            low=min(ends),
            high=max(ends),
            two_valued=self.two_valued and other.two_valued and len(ends) <= 2,
            sketch=self.sketch + other.sketch if self.sketch and other.sketch else None,
        )


@dataclass(frozen=True, kw_only=True)
class Dates(Numbers):
    holds: ClassVar[str] = "dates"


@dataclass(frozen=True, kw_only=True)
class Vectors(Numbers):
    """`weight` and `mean` have an entry for each place in the vector."""

    holds: ClassVar[str] = "vectors"

    def merged(self, other: Numbers) -> Numbers:
        if len(self.mean) != len(other.mean):
            raise InputError(
                f"The vectors in column {self.name!r} must all have one length. "
                "Pad them, or leave the column out with ignore=."
            )
        return super().merged(other)


@dataclass(frozen=True, kw_only=True)
class Indices(ColumnSummary):
    used: np.ndarray
    holds: ClassVar[str] = "sparse vectors"

    def merged(self, other: Indices) -> Indices:
        return replace(self, used=np.union1d(self.used, other.used))


@dataclass(frozen=True, kw_only=True)
class Levels(ColumnSummary):
    """Each level's weight, or None once there are more than `most` levels."""

    weights: dict[str, float] | None
    most: float
    stored_as: type
    declared: tuple[str, ...] | None = None
    # Of strings that may be free text: the sample that will tell.
    sample: Sample | None = None
    is_text: bool = False
    holds: ClassVar[str] = "text or levels"

    def merged(self, other: Levels) -> Levels:
        most, weights = min(self.most, other.most), None
        if self.weights is not None and other.weights is not None:
            weights = dict(self.weights)
            for level, weight in other.weights.items():
                weights[level] = weights.get(level, 0.0) + weight
        stored_as = self.stored_as
        if other.stored_as is not stored_as:
            stored_as = float if {stored_as, other.stored_as} == {int, float} else str
        return replace(
            self,
            weights=weights if weights is not None and len(weights) <= most else None,
            most=most,
            stored_as=stored_as,
            declared=self.declared if self.declared == other.declared else None,
            sample=self.sample + other.sample if self.sample and other.sample else None,
            is_text=self.is_text or other.is_text,
        )

    def sorted(self) -> list[str]:
        return sorted(self.weights or (), key=float if self.stored_as in (int, float) else str)

    def ordered(self) -> list[str]:
        """The levels that occur, as declared or else sorted."""
        if self.declared is None:
            return self.sorted()
        return [level for level in self.declared if level in (self.weights or ())]


def summarise_levels(series: pl.Series, weight: np.ndarray | None, most: float) -> Levels:
    weights = None
    if len(series) <= most or _n_distinct(series) <= 1.1 * most:
        names, places = factorise(series)
        totals = np.bincount(places, weight, len(names)).astype(float).tolist()
        weights = {n: t for n, t in zip(names, totals, strict=True) if n is not None and t > 0}
        if series.dtype.is_float() and "-0" in weights:
            weights["0"] = weights.get("0", 0.0) + weights.pop("-0")
    dtype = series.dtype
    return Levels(
        series.name,
        len(series),
        series.null_count(),
        weights=weights if weights is not None and len(weights) <= most else None,
        most=most,
        stored_as=_python_type(dtype),
        declared=tuple(dtype.categories) if isinstance(dtype, pl.Enum) else None,
    )


def _n_distinct(series: pl.Series) -> int:
    """An estimate, for the types for which Polars has one."""
    if series.dtype in (pl.String, pl.Enum, pl.Int64, pl.Int32, pl.Float64):
        return cast(int, series.approx_n_unique())
    return 0 if series.dtype.is_nested() else series.n_unique()


def summarise_values(
    series: pl.Series, weight: np.ndarray | None, sketch: Sketcher | None = None
) -> ColumnSummary:
    """Summarise a column that does not hold levels."""
    name, dtype = series.name, series.dtype
    if dtype == SPARSE_ROWS:
        return Indices(name, len(series), 0, used=used_indices(series))
    if isinstance(dtype, pl.List | pl.Array) and dtype.inner.is_numeric():
        values = as_vectors(series, len(series.drop_nulls()[0]))
        return _summarise_numbers(Vectors, name, values, weight)
    if dtype in (pl.Date, pl.Datetime):
        return _summarise_numbers(Dates, name, as_days(series), weight, sketch)
    if dtype.is_numeric() or dtype in (pl.Duration, pl.Time):
        return _summarise_numbers(Numbers, name, as_stored(series), weight, sketch)
    return ColumnSummary(name, len(series), series.null_count(), str(dtype))


def _summarise_numbers(
    kind: type[Numbers],
    name: str,
    values: np.ndarray,
    weight: np.ndarray | None,
    sketch: Sketcher | None = None,
) -> ColumnSummary:
    n_rows, missing = len(values), np.isnan(values)
    if missing.all():
        return ColumnSummary(name, n_rows, n_rows)
    low, high = float(np.fmin.reduce(values, None)), float(np.fmax.reduce(values, None))
    if np.inf in (-low, high):  # which spares other columns a pass
        finite(values, name)
    low, high = low + 0.0, high + 0.0  # -0.0 is 0.0
    at_ends = (values[:100] == low) | (values[:100] == high) | missing[:100]
    two_valued = at_ends.all() and ((values == low) | (values == high) | missing).all()
    n_missing = np.count_nonzero(missing if missing.ndim == 1 else missing.any(axis=1))
    present = np.where(missing, 0, values) if n_missing else values
    if weight is None:
        n_absent = n_missing if missing.ndim == 1 else missing.sum(axis=0)
        total, summed = float(n_rows) - n_absent, present.sum(axis=0, dtype=float)
    else:
        total, summed = weight @ ~missing, weight @ present
    return kind(
        name,
        n_rows,
        int(n_missing),
        weight=total,
        mean=ratio(summed, total),
        low=low,
        high=high,
        two_valued=bool(two_valued),
        sketch=sketch(values) if sketch else None,
    )


def _python_type(dtype: pl.DataType) -> type:
    if dtype.is_numeric():
        return int if dtype.is_integer() else float
    return bool if dtype == pl.Boolean else str


@dataclass(frozen=True)
class Run:
    """Enough about a column of whole numbers to tell whether it just counts the rows."""

    n_rows: int
    low: float = np.inf
    high: float = -np.inf
    total: float = 0.0

    @classmethod
    def of(cls, series: pl.Series) -> Run:
        is_whole = series.dtype.is_integer() or (
            series.dtype.is_float()
            and all(x is not None and x % 1 == 0 for x in series.head(3).to_list())
        )
        if not len(series) or series.has_nulls() or not is_whole:
            return cls(len(series), total=np.nan if len(series) else 0.0)
        values = (
            series.cast(float) if series.dtype in (pl.Int128, pl.UInt128) else series
        ).to_numpy()
        return cls(len(values), float(values.min()), float(values.max()), values.sum(dtype=float))

    def __add__(self, other: Run) -> Run:
        low, high = min(self.low, other.low), max(self.high, other.high)
        return Run(self.n_rows + other.n_rows, low, high, self.total + other.total)

    @property
    def counts_rows(self) -> bool:
        spans_rows = self.low in (0, 1) and self.high - self.low + 1 == self.n_rows
        return spans_rows and math.isclose(
            self.total, self.n_rows * (self.low + self.high) / 2, rel_tol=1e-12
        )
