"""Data whose columns already have types: frames of any library."""

import sys
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from linsep.base.errors import InputError
from linsep.base.notices import listed
from linsep.base.slices import even_slices
from linsep.readers.cells import PROBE_ROWS
from linsep.readers.formats.objects import from_objects
from linsep.readers.formats.pandas_columns import from_pandas
from linsep.readers.part import Part, named_errors


def _rows_in(n_bytes: int, probe: pl.DataFrame) -> int:
    return max(1, int(n_bytes / _row_bytes(probe)))


def _row_bytes(probe: pl.DataFrame) -> float:
    # Polars leaves out of its estimate the 16 bytes that describe each string.
    n_strings = probe.dtypes.count(pl.String())
    return max(8.0, probe.estimated_size() / max(probe.height, 1) + 16 * n_strings)


class InMemory(Part):
    """An eager frame. Columns are converted only when they are asked for."""

    is_slow = False

    def __init__(self, data: Any, name: str = "the data") -> None:
        super().__init__(name)
        self.data = data

    @cached_property
    def columns(self) -> list[str]:
        names = [str(name) for name in self.data.columns]
        if repeated := [name for name, count in Counter(names).items() if count > 1]:
            raise InputError(f"Several columns are called {listed(repeated)}. Rename them.")
        return names

    def frames(self, columns: Sequence[str], n_bytes: int | None) -> Iterator[pl.DataFrame]:
        if n_bytes is None or not len(self.data):
            yield self._converted(columns, slice(None))
            return
        probe = self._converted(columns, slice(PROBE_ROWS))
        n_rows = _rows_in(n_bytes, probe)
        if len(self.data) <= min(n_rows, PROBE_ROWS):
            yield probe
            return
        # The type of a column of Python objects shows only in all of them together.
        whole = self._converted([name for name in columns if name in self._objects], slice(None))
        typed = [name for name in columns if name not in self._objects]
        for start in range(0, len(self.data), n_rows):
            rows = slice(start, start + n_rows)
            found = self._converted(typed, rows).to_dict() | whole[rows].to_dict()
            yield pl.DataFrame({name: found[name] for name in columns})

    def first_rows(self, columns: Sequence[str]) -> pl.DataFrame | None:
        if self._objects.intersection(columns):
            return None
        return self._converted(columns, slice(PROBE_ROWS))

    def memory_needed(self) -> int:
        if isinstance(self.data, pl.DataFrame):
            return int(self.data.estimated_size())
        probe = self.data.head(PROBE_ROWS)
        row_bytes = probe.memory_usage(index=False, deep=True).sum() / max(len(probe), 1)
        return int(max(8 * self.data.size, row_bytes * len(self.data)))

    def pieces(self, n_bytes: int) -> list[Part]:
        rows = self.data if isinstance(self.data, pl.DataFrame) else self.data.iloc
        slices = row_slices(len(self.data), self.memory_needed(), n_bytes)
        return [InMemory(rows[each], self.name).starting_at(each.start) for each in slices]

    @cached_property
    def _objects(self) -> set[str]:
        pairs = zip(self.columns, self.data.dtypes, strict=True)
        return {name for name, dtype in pairs if str(dtype).lower() == "object"}

    def _converted(self, columns: Sequence[str], rows: slice) -> pl.DataFrame:
        if isinstance(self.data, pl.DataFrame):
            return pl.DataFrame({name: self.data.get_column(name) for name in columns})[rows]
        labels = dict(zip(self.columns, self.data.columns, strict=True))
        data = self.data if rows == slice(None) else self.data.iloc[rows]
        return pl.DataFrame(
            {
                name: from_pandas(name, data[labels[name]], is_label=name in self.label_columns)
                for name in columns
            }
        )


def row_slices(n_rows: int, size: int, n_bytes: int) -> list[slice]:
    return even_slices(n_rows, -(-size // n_bytes))


def as_polars(data: Any) -> pl.DataFrame:
    """Convert a dict of columns, a list of dicts, or an Arrow table."""
    if isinstance(data, list | tuple):
        keys = dict.fromkeys(key for row in data for key in row)
        data = {key: [row.get(key) for row in data] for key in keys}
    if isinstance(data, Mapping):
        return pl.DataFrame({str(k): _column(str(k), v) for k, v in data.items()}, strict=False)
    if type(data).__module__.startswith("pyarrow") and hasattr(data, "cast"):
        data = data.cast(in_utc(data.schema))
    return pl.DataFrame(data)


def _column(name: str, values: Any) -> Any:
    if isinstance(values, list | tuple):
        return from_objects(name, values)
    if isinstance(values, np.ndarray) and values.dtype == object and values.ndim == 1:
        return from_objects(name, values.tolist())
    if isinstance(values, np.ndarray) and values.dtype.kind in "Mm" and values.dtype != "M8[D]":
        return values.astype(f"{values.dtype.kind}8[us]")
    if type(values).__module__.startswith("pandas") and values.ndim == 1:
        return from_pandas(name, sys.modules["pandas"].Series(values))
    return values


def in_utc(schema: Any) -> Any:
    """An Arrow schema with UTC in place of fixed offsets, which Polars does not know."""
    import pyarrow

    for index, field in enumerate(schema):
        if (getattr(field.type, "tz", None) or "").startswith(("+", "-")):
            schema = schema.set(index, field.with_type(pyarrow.timestamp(field.type.unit, "UTC")))
    return schema


class Lazy(Part):
    """A Polars query, which is run again for every pass."""

    def __init__(self, query: pl.LazyFrame, name: str = "the data") -> None:
        super().__init__(name)
        self.query = query

    @cached_property
    def columns(self) -> list[str]:
        with named_errors(self.name):
            return self.query.collect_schema().names()

    def frames(self, columns: Sequence[str], n_bytes: int | None) -> Iterator[pl.DataFrame]:
        query = self.query.select(pl.selectors.by_name(columns))
        if n_bytes is None:
            yield query.collect()
        elif (probe := query.head(PROBE_ROWS).collect()).is_empty():
            yield probe
        else:
            yield from self._batches(query, _rows_in(n_bytes, probe))

    def _batches(self, query: pl.LazyFrame, n_rows: int) -> Iterator[pl.DataFrame]:
        yield from query.collect_batches(chunk_size=n_rows)

    @cached_property
    def n_rows(self) -> int:
        with named_errors(self.name):
            return self.query.select(pl.len()).collect(engine="streaming").item()

    @cached_property
    def probe(self) -> pl.DataFrame:
        with named_errors(self.name):
            return self.query.head(PROBE_ROWS).collect()

    def memory_needed(self) -> int:
        return int(self.n_rows * _row_bytes(self.probe))


class Partition(Part):
    """One partition of a Dask frame."""

    def __init__(self, partition: Any, columns: Sequence[Any], name: str) -> None:
        super().__init__(name)
        self.partition = partition
        self._columns = list(map(str, columns))

    @property
    def columns(self) -> list[str]:
        return self._columns

    def frames(self, columns: Sequence[str], n_bytes: int | None) -> Iterator[pl.DataFrame]:
        # A worker is handed the rows themselves.
        is_lazy = hasattr(self.partition, "compute")
        rows = InMemory(self.partition.compute() if is_lazy else self.partition, self.name)
        rows.label_columns = self.label_columns
        return rows.frames(columns, n_bytes)

    def memory_needed(self) -> int:
        """The size is unknown, and Dask is for data that does not fit."""
        return sys.maxsize
