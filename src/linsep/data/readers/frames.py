"""Data whose columns already have types: Parquet files, and frames of any library."""

import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from linsep.base.errors import InputError
from linsep.base.notices import listed
from linsep.data.readers.part import Part, brief
from linsep.data.sources import even_slices

_PROBE_ROWS = 200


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

    def frames(
        self, columns: Sequence[str], as_text: Sequence[str], n_bytes: int | None
    ) -> Iterator[pl.DataFrame]:
        if isinstance(self.data, pl.DataFrame):
            frame = pl.DataFrame([self.data.get_column(name) for name in columns])
        else:
            labels = dict(zip(self.columns, self.data.columns, strict=True))
            frame = pl.DataFrame(
                [
                    _from_pandas(name, self.data[labels[name]], name in self.label_columns)
                    for name in columns
                ]
            )
        if n_bytes is None or frame.is_empty():
            yield frame
        else:
            yield from frame.iter_slices(_rows_in(n_bytes, frame.head(_PROBE_ROWS)))

    def memory_needed(self) -> int:
        if isinstance(self.data, pl.DataFrame):
            return int(self.data.estimated_size())
        return 8 * self.data.size

    def pieces(self, n_bytes: int) -> list[Part]:
        rows = self.data if isinstance(self.data, pl.DataFrame) else self.data.iloc
        slices = _slices(len(self.data), self.memory_needed(), n_bytes)
        return [InMemory(rows[each], self.name).starting_at(each.start) for each in slices]


def _slices(n_rows: int, size: int, n_bytes: int) -> list[slice]:
    return even_slices(n_rows, -(-size // n_bytes))


def _from_pandas(name: str, column: Any, is_label: bool = False) -> pl.Series:
    """Convert a column, also without PyArrow, which pandas users may lack."""
    if column.dtype.name == "category":
        levels = _from_pandas(name, column.cat.categories.to_series())
        if levels.dtype == pl.Object or levels.dtype.is_nested():
            levels = pl.Series(name, list(map(str, column.cat.categories)))
        if levels.dtype == pl.String or not is_label:
            levels = levels.cast(pl.String)
            levels = levels.cast(pl.Enum(levels.unique(maintain_order=True)))
        return levels.gather(pl.Series(column.cat.codes.to_numpy()).replace(-1, None))
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf":
        return pl.Series(name, column.to_numpy())
    try:
        return pl.Series(name, pl.from_pandas(column))
    except (ImportError, ValueError, TypeError, OverflowError, NotImplementedError):
        pass
    values = column.astype(object).where(column.notna(), None).tolist()
    kinds = set(map(type, values)) - {type(None)}
    if str in kinds and len(kinds) > 1:
        if is_label:
            _refuse_look_alikes(name, values)
        values = [None if value is None else str(value) for value in values]
    return pl.Series(name, values, strict=False)


def _refuse_look_alikes(name: str, values: list[Any]) -> None:
    texts = {value for value in values if isinstance(value, str)}
    rows = [i for i, v in enumerate(values) if not isinstance(v, str | None) and str(v) in texts]
    if rows:
        value = values[rows[0]]
        raise InputError(
            f"Column {name!r} has both {value!r} and {str(value)!r}: {len(rows):,} such cells are "
            f"not text, the first in row {rows[0] + 1:,}. Give all its values one type."
        )


class Lazy(Part):
    """A Polars query, which is run again for every pass."""

    def __init__(self, query: pl.LazyFrame, name: str = "the data") -> None:
        super().__init__(name)
        self.query = query

    @cached_property
    def columns(self) -> list[str]:
        with self._reading():
            return self.query.collect_schema().names()

    def frames(
        self, columns: Sequence[str], as_text: Sequence[str], n_bytes: int | None
    ) -> Iterator[pl.DataFrame]:
        query = self.query.select(pl.selectors.by_name(columns))
        with self._reading():
            if n_bytes is None:
                yield query.collect()
            elif (probe := query.head(_PROBE_ROWS).collect()).is_empty():
                yield probe
            else:
                yield from self._batches(query, _rows_in(n_bytes, probe))

    def _batches(self, query: pl.LazyFrame, n_rows: int) -> Iterator[pl.DataFrame]:
        yield from query.collect_batches(chunk_size=n_rows)

    @cached_property
    def n_rows(self) -> int:
        with self._reading():
            return self.query.select(pl.len()).collect(engine="streaming").item()

    def memory_needed(self) -> int:
        with self._reading():
            return int(self.n_rows * _row_bytes(self.query.head(_PROBE_ROWS).collect()))

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
            raise InputError(
                f"{self.name} is damaged or cannot be read ({brief(error)})."
            ) from None


class Parquet(Lazy):
    is_slow = False

    def _batches(self, query: pl.LazyFrame, n_rows: int) -> Iterator[pl.DataFrame]:
        # Slices hold memory to one batch, where Polars' own streaming reads far ahead.
        for rows in even_slices(self.n_rows, -(-self.n_rows // n_rows)):
            yield query[rows].collect()

    def pieces(self, n_bytes: int) -> list[Part]:
        slices = _slices(self.n_rows, self.memory_needed(), n_bytes)
        return [Parquet(self.query[rows], self.name).starting_at(rows.start) for rows in slices]


class Partition(Part):
    """One partition of a Dask frame."""

    def __init__(self, partition: Any, columns: Sequence[Any], name: str) -> None:
        super().__init__(name)
        self.partition = partition
        self._columns = [str(column) for column in columns]

    @property
    def columns(self) -> list[str]:
        return self._columns

    def frames(
        self, columns: Sequence[str], as_text: Sequence[str], n_bytes: int | None
    ) -> Iterator[pl.DataFrame]:
        # A worker is handed the rows themselves.
        is_lazy = hasattr(self.partition, "compute")
        rows = InMemory(self.partition.compute() if is_lazy else self.partition, self.name)
        rows.label_columns = self.label_columns
        return rows.frames(columns, as_text, n_bytes)

    def memory_needed(self) -> int:
        """The size is unknown, and Dask is for data that does not fit."""
        return sys.maxsize
