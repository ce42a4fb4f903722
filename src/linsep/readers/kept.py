"""The batches of a slow format, read once and kept on disk for all later passes."""

from collections.abc import Iterable, Iterator, Sequence

import polars as pl

from linsep.base.progress import report_progress
from linsep.readers.table import Batch, Table, as_frame
from linsep.sources.spool import Spool


class KeptBatches:
    """The pass that sniffs keeps the unparsed batches. The next adds the columns that it parses."""

    def __init__(self, table: Table, columns: Sequence[str], n_bytes: int) -> None:
        self._table, self._subject = table, f"Reading {table.name}"
        self._parsed: Iterable[pl.DataFrame] | None = None
        self._is_changed: list[bool] = []
        if table.settle(table.evidence(self._read(columns, n_bytes))):
            table.evidence(self._read(columns, n_bytes))

    def __iter__(self) -> Iterator[pl.DataFrame]:
        if self._parsed is not None:
            parsed_frames = iter(self._parsed)
            for batch, is_changed in zip(self._unparsed, self._is_changed, strict=True):
                yield as_frame([*batch.frame, *next(parsed_frames)]) if is_changed else batch.frame
            return
        parsed: Spool[pl.DataFrame] = Spool(0, self._subject)
        self._is_changed = []
        self._table.start_pass()
        for batch in self._unparsed:
            frame, changed = self._table.parse(batch)
            if changed:
                parsed.append(as_frame(changed))
            self._is_changed.append(bool(changed))
            yield frame
        self._parsed = parsed

    def _read(self, columns: Sequence[str], n_bytes: int) -> Iterator[Batch]:
        self._unparsed: Spool[Batch] = Spool(0, self._subject)
        for batch in self._table.unparsed(columns, n_bytes):
            report_progress(f"Reading {self._table.where(batch.start)}")
            self._unparsed.append(batch)
            yield batch
