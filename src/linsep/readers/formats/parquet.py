"""Parquet and Arrow files. PyArrow reads what Polars cannot: level orders and UTC offsets."""

import base64
import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path

import polars as pl

from linsep.base.errors import InputError
from linsep.base.slices import even_slices
from linsep.readers.formats.frames import Lazy, in_utc, row_slices
from linsep.readers.part import Part, named_errors

# A time zone such as "+05:30", with its length before it, in Arrow's binary schema.
_OFFSET = re.compile(rb"\x06\0\0\0[-+]\d\d:\d\d\0")


def open_parquet(path: Path, name: str) -> Part:
    with named_errors(name), path.open("rb") as stream:
        metadata = pl.read_parquet_metadata(stream)
    try:
        has_offsets = _OFFSET.search(base64.b64decode(metadata.get("ARROW:schema", "")))
    except ValueError:
        has_offsets = None
    if not has_offsets:
        part = Parquet(pl.scan_parquet(path, glob=False, hive_partitioning=False), name)
        part.categories_in = path if '"categorical"' in metadata.get("pandas", "") else None
        return part
    return _through_pyarrow(path, name, "parquet")


def open_arrow(path: Path, name: str) -> Part:
    with path.open("rb") as stream:
        start = stream.read(16)
        # The schema comes first, after its length.
        schema = stream.read(min(int.from_bytes(start[12:], "little"), path.stat().st_size))
    if _OFFSET.search(schema):
        return _through_pyarrow(path, name, "ipc")
    return Lazy(pl.scan_ipc(path, glob=False, hive_partitioning=False), name)


def _through_pyarrow(path: Path, name: str, format: str) -> Part:
    try:
        from pyarrow.dataset import dataset
    except ImportError:
        raise InputError(
            f"{name} has times at a fixed offset from UTC, which need PyArrow: pip install pyarrow."
        ) from None
    with named_errors(name):
        schema = in_utc(dataset(path, format=format).schema)
        return Lazy(pl.scan_pyarrow_dataset(dataset(path, schema, format)), name)


class Parquet(Lazy):
    is_slow = False
    # The file, if pandas wrote categories into it.
    categories_in: Path | None = None

    def frames(self, columns: Sequence[str], n_bytes: int | None) -> Iterator[pl.DataFrame]:
        return map(self._with_orders, super().frames(columns, n_bytes))

    def first_rows(self, columns: Sequence[str]) -> pl.DataFrame:
        return self._with_orders(pl.DataFrame({name: self.probe[name] for name in columns}))

    def pieces(self, n_bytes: int) -> list[Part]:
        pieces = []
        for rows in row_slices(self.n_rows, self.memory_needed(), n_bytes):
            piece = Parquet(self.query[rows], self.name)
            piece.categories_in = self.categories_in
            pieces.append(piece.starting_at(rows.start))
        return pieces

    def _batches(self, query: pl.LazyFrame, n_rows: int) -> Iterator[pl.DataFrame]:
        # Slices hold memory to one batch, where Polars' own streaming reads far ahead.
        for rows in even_slices(self.n_rows, -(-self.n_rows // n_rows)):
            yield query[rows].collect()

    def _with_orders(self, frame: pl.DataFrame) -> pl.DataFrame:
        if self.categories_in is None or pl.Categorical not in frame.dtypes:
            return frame
        for name in self._orders.keys() & frame.columns:
            levels = frame[name].cast(pl.String).cast(self._orders[name], strict=False)
            if levels.null_count() == frame[name].null_count():
                frame = frame.with_columns(levels)
        return frame

    @cached_property
    def _orders(self) -> dict[str, pl.Enum]:
        """The order of each column's levels, which is that of its dictionary."""
        try:
            from pyarrow.parquet import ParquetFile
        except ImportError:
            self.note("its levels were sorted, since reading their order needs PyArrow.")
            return {}
        names = [name for name, dtype in self.probe.schema.items() if dtype == pl.Categorical]
        with ParquetFile(self.categories_in) as file:
            first = next(file.iter_batches(1, columns=names), None)
        if first is None:
            return {}
        levels = {name: first[name].dictionary.to_pylist() for name in names}
        # pandas sorts the words that it is given no order for, which is no order of the user's.
        declared = (n for n in names if first[n].type.ordered or levels[n] != sorted(levels[n]))
        return {name: pl.Enum(levels[name]) for name in declared}
