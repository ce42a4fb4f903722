"""Data whose columns already have types: Parquet files, and frames of any library."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import polars as pl

from linsep.base.errors import InputError
from linsep.base.notices import listed
from linsep.data.readers.lines import first_line
from linsep.data.readers.part import Part

_PROBE_ROWS = 200


def _rows_in(n_bytes: int, probe: pl.DataFrame) -> int:
    return max(1, int(n_bytes / _row_bytes(probe)))


def _row_bytes(probe: pl.DataFrame) -> float:
    # Polars leaves out of its estimate the 16 bytes that describe each string.
    n_strings = probe.dtypes.count(pl.String())
    return max(8.0, probe.estimated_size() / max(probe.height, 1) + 16 * n_strings)


class InMemory(Part):
    """An eager frame. Columns are converted only when they are asked for."""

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
            frame = pl.DataFrame([_from_pandas(name, self.data[labels[name]]) for name in columns])
        if n_bytes is None or frame.is_empty():
            yield frame
        else:
            yield from frame.iter_slices(_rows_in(n_bytes, frame.head(_PROBE_ROWS)))

    def memory_needed(self) -> int:
        return 0


def _from_pandas(name: str, column: Any) -> pl.Series:
    """Convert a column without PyArrow, which pandas users may lack."""
    import numpy as np

    if column.dtype.name == "category":
        levels = _from_pandas(name, column.cat.categories.to_series())
        if levels.dtype == pl.Object or levels.dtype.is_nested():
            levels = pl.Series(name, list(map(str, column.cat.categories)))
        levels = levels.cast(pl.String)
        codes = pl.Series(column.cat.codes.to_numpy()).replace(-1, None)
        return levels.cast(pl.Enum(levels)).gather(codes)
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf":
        return pl.Series(name, column.to_numpy())
    try:
        return pl.from_pandas(column).alias(name)
    except (ImportError, ValueError, TypeError, OverflowError, NotImplementedError):
        pass
    values = column.astype(object).where(column.notna(), None).tolist()
    kinds = {type(value): row for row, value in reversed(list(enumerate(values)))}
    kinds.pop(type(None), None)
    if str in kinds and len(kinds) > 1:
        values = [None if value is None else str(value) for value in values]
    return pl.Series(name, values, strict=False)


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
                f"{self.name} is damaged or cannot be read ({first_line(error)})."
            ) from None


class Parquet(Lazy):
    def __init__(self, path: Path, name: str) -> None:
        super().__init__(pl.scan_parquet(path.absolute(), glob=False), name)

    def _batches(self, query: pl.LazyFrame, n_rows: int) -> Iterator[pl.DataFrame]:
        # Slices hold memory to one batch, where Polars' own streaming reads far ahead.
        for start in range(0, self.n_rows, n_rows):
            yield query.slice(start, n_rows).collect()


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
        return InMemory(self.partition.compute(), self.name).frames(columns, as_text, n_bytes)

    def memory_needed(self) -> int:
        return 0
