"""A lazy handle on rows that may lie in several files."""

import copy
import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, partial

import polars as pl

from linsep.base.errors import InputError
from linsep.base.notices import Notice, did_you_mean, listed
from linsep.data.readers.columns import ColumnParser
from linsep.data.readers.part import Part, brief
from linsep.data.readers.reading import Reading

BATCH_BYTES = 1 << 25
_MOST_NOTICES = 10

Findings = tuple[str, ColumnParser, list[Notice]]


class Table:
    """Rows with named columns, read whole or in batches. `open_table` makes one.

    Attributes
    ----------
    name : str
        What to call the data in a message.
    parts : list of Part
        Its files or frames, in order.
    """

    def __init__(self, name: str, parts: Sequence[Part], parser: ColumnParser) -> None:
        self.name = name
        self.parts = list(parts)
        self._parser = parser
        for part in parts:
            part.keeps_empty_rows = parser.is_predicting
            part.label_columns = parser.as_levels
        # The first row of each part that has been read.
        self._starts: list[int] = []
        self._first_columns: list[str] = []
        self._remarks: dict[str, Notice] = {}

    @cached_property
    def columns(self) -> list[str]:
        return list(self._names_in(self.parts[0]))

    @property
    def default_target(self) -> str | None:
        """The label column, if the format has one."""
        return self.parts[0].default_target

    @property
    def reading(self) -> Reading:
        """How the columns have been read so far."""
        return self._parser.reading

    @property
    def notices(self) -> list[Notice]:
        notices = self._layout_notices()
        if len(notices) > _MOST_NOTICES:
            more = f"{len(notices) - _MOST_NOTICES:,} more such notices were left out."
            notices[_MOST_NOTICES:] = [Notice("reading", (), more)]
        return notices + self._parser.notices

    def memory_needed(self) -> int:
        """Estimate the bytes that all rows take in memory."""
        return sum(part.memory_needed() for part in self.parts)

    def where(self, row: int) -> str:
        """Name a row, counted from 0 over all parts: "loans.csv, row 17"."""
        index = bisect_right(self._starts, row) - 1
        if index < 0:
            return f"{self.name}, row {row + 1:,}"
        part = self.parts[index]
        return f"{part.name}, row {part.first_row + row - self._starts[index] + 1:,}"

    def frame(self, columns: Sequence[str] | None = None) -> pl.DataFrame:
        """Read all rows. Every cell has a say in what its column holds."""
        frames = list(self._unparsed(columns, None))
        if len(frames) > 1:
            frames = [self._joined(frames)]
        return self._parser.parse(frames[0], self.parts[0], self.where)

    def batches(
        self, columns: Sequence[str] | None = None, n_bytes: int | None = BATCH_BYTES
    ) -> Iterator[pl.DataFrame]:
        """Read the rows in order. The first batch with values in a column decides its type."""
        start = 0
        for frame in self._unparsed(columns, n_bytes):
            if frame.height:
                part = self.parts[len(self._starts) - 1]
                yield self._parser.parse(frame, part, partial(self._where_from, start))
                start += frame.height
        if start == 0:
            yield self._parser.parse(frame, self.parts[0], self.where)

    def reading_as(self, *, as_text: Iterable[str] = (), as_levels: Iterable[str] = ()) -> "Table":
        """Take more columns as text, or as the levels of `open_table`, and return this table."""
        self._parser.types |= dict.fromkeys(as_text, "text")
        self._parser.as_levels.update(as_levels)
        return self

    def pieces(self, n_bytes: int) -> list["Table"]:
        """Split into tables that can be read apart, each as this one has been read so far."""
        tables = []
        for part in self.parts:
            for piece in part.pieces(n_bytes):
                tables.append(Table(piece.name, [piece], copy.deepcopy(self._parser)))
                tables[-1]._first_columns = self.columns
        return tables

    def learn_from(self, findings: Sequence[Findings]) -> None:
        """Take over what reading the pieces has shown."""
        self._parser.start_pass()
        for name, parser, notices in findings:
            self._parser.merge(parser, name)
            self._remarks.update({notice.message: notice for notice in notices})

    @property
    def findings(self) -> Findings:
        return self.name, self._parser, self._layout_notices()

    def _layout_notices(self) -> list[Notice]:
        of_parts = [notice for part in self.parts for notice in part.notices]
        return list(dict.fromkeys([*of_parts, *self._remarks.values()]))

    def _where_from(self, start: int, row: int) -> str:
        return self.where(start + row)

    def _unparsed(
        self, columns: Sequence[str] | None, n_bytes: int | None
    ) -> Iterator[pl.DataFrame]:
        wanted = list(dict.fromkeys(self.columns if columns is None else columns))
        # Without any column, a frame could not tell its number of rows.
        wanted = wanted or self.columns[:1]
        wants_all = not self._parser.is_predicting and set(wanted) >= set(
            self._first_columns or self.columns
        )
        self._parser.start_pass()
        self._starts = []
        n_rows = 0
        for part in self.parts:
            self._starts.append(n_rows)
            names = self._names_in(part)
            if absent := [name for name in wanted if name not in names]:
                hint = did_you_mean(str(absent[0]), list(names), "columns")
                raise InputError(f"{part.name} has no column {listed(absent)}. {hint}")
            if wants_all and (extra := sorted(names.keys() - wanted)):
                raise InputError(
                    f"{part.name} has the column {listed(extra)}, which the first file lacks. "
                    "Give all files the same columns, or choose some with features=."
                )
            as_text = [names[name] for name in wanted if self._parser.types.get(name) == "text"]
            for frame in part.frames([names[name] for name in wanted], as_text, n_bytes):
                frame.columns = wanted
                if not part.has_cells:
                    self._parser.check_declared_types(frame, part.name)
                n_rows += frame.height
                yield frame

    def _names_in(self, part: Part) -> dict[str, str]:
        """Map the names to use to a part's own, which may differ in case or spacing."""
        known = [*self._parser.types, *self._parser.as_levels, *self._first_columns]
        if part is not self.parts[0]:
            known += self.columns
        own = part.columns
        part.check_width(len(own))
        sought = set(known).difference(own)
        if not sought:
            return dict(zip(own, own, strict=True))
        spare = set(own).difference(known)
        renamed = {}
        for name in sorted(sought):
            matches = [other for other in spare if _folded(other) == _folded(name)]
            if len(matches) == 1:
                renamed[matches[0]] = name
                message = f"{part.name}: the column {matches[0]!r} was read as {name!r}."
                self._remarks.setdefault(name, Notice("reading", (name,), message))
        return {renamed.get(name, name): name for name in own}

    def _joined(self, frames: list[pl.DataFrame]) -> pl.DataFrame:
        frames = [frame for frame in frames if frame.height] or frames[:1]
        try:
            return pl.concat(frames, how="vertical_relaxed")
        except pl.exceptions.PolarsError as error:
            raise InputError(
                f"The files of {self.name} disagree about a column's type ({brief(error)})."
            ) from None


def _folded(name: str) -> str:
    return re.sub(r"[\s_]+", " ", name).strip().casefold()
