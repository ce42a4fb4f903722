"""A lazy handle on rows that may lie in several files. They are sniffed once, then parsed."""

import copy
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

import polars as pl

from linsep.base.errors import InputError
from linsep.base.notices import Notice, did_you_mean, listed
from linsep.base.progress import report_progress
from linsep.model.reading import Reading
from linsep.model.spelling import folded_name
from linsep.readers.columns import Columns
from linsep.readers.formats.objects import is_standard, standard
from linsep.readers.parse import Parser
from linsep.readers.part import Part, brief, named_errors
from linsep.readers.sniff.column_types import TEXT
from linsep.readers.sniff.evidence import TableEvidence, evidence_of
from linsep.sources.stamps import unchanged, watched

BATCH_BYTES = 1 << 25
_MOST_NOTICES = 10

Findings = tuple[Parser, list[Notice]]


class Batch(NamedTuple):
    """Unparsed rows, the position of their part, and the number of rows above them."""

    frame: pl.DataFrame
    part: int
    start: int


class Table:
    """Rows with named columns, read whole or in batches. `open_table` makes one.

    Attributes
    ----------
    name : str
        What to call the data in a message.
    parts : list of Part
        Its files or frames, in order.
    """

    def __init__(self, name: str, parts: Sequence[Part], types: Columns) -> None:
        self.name, self.parts, self.types = name, list(parts), types
        self._parser = Parser(types)
        for part in parts:
            prepare(part, types)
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
        """How the columns that have been asked for are read."""
        return self.types.reading

    @property
    def notices(self) -> list[Notice]:
        notices = self._layout_notices()
        if len(notices) > _MOST_NOTICES:
            more = f"{len(notices) - _MOST_NOTICES:,} more such notices were left out."
            notices[_MOST_NOTICES:] = [Notice("reading", (), more)]
        return notices + self._parser.notices + self.types.notices

    def memory_needed(self) -> int:
        """Estimate the bytes that all rows take in memory."""
        with unchanged(*(part.stamp for part in self.parts)):
            return sum(part.memory_needed() for part in self.parts)

    def where(self, row: int) -> str:
        """Name a row, counted from 0 over all parts: "loans.csv, row 17"."""
        index = bisect_right(self._starts, row) - 1
        if index < 0:
            return f"{self.name}, row {row + 1:,}"
        part = self.parts[index]
        return f"{part.name}, row {part.first_row + row - self._starts[index] + 1:,}"

    def frame(self, columns: Sequence[str] | None = None) -> pl.DataFrame:
        """Read all rows."""
        batches = self.whole(columns)
        if self.settle(self.evidence(batches, is_whole=len(batches) == 1)):
            batches = self.whole(columns)
        return self.parsed(batches)

    def batches(
        self, columns: Sequence[str] | None = None, n_bytes: int | None = BATCH_BYTES
    ) -> Iterator[pl.DataFrame]:
        """Read the rows in order. Columns of unknown type cost a pass of their own first."""
        if unsettled := [name for name in self._wanted(columns) if name not in self.types.types]:
            self.settle(self._sniffed(unsettled, n_bytes))
        self.start_pass()
        for batch in self.unparsed(columns, n_bytes):
            yield self.parse(batch)[0]

    def reading_as(self, *, as_text: Iterable[str] = (), as_levels: Iterable[str] = ()) -> "Table":
        """Take more columns as text, or as the levels of `open_table`, and return this table."""
        self.types.types |= dict.fromkeys(as_text, TEXT)
        self.types.as_levels.update(as_levels)
        return self

    def unparsed(self, columns: Sequence[str] | None, n_bytes: int | None) -> Iterator[Batch]:
        """Yield the batches that have rows, or else one that has none."""
        wanted = self._wanted(columns)
        self._starts, n_rows = [], 0
        for index, part in enumerate(self.parts):
            self._starts.append(n_rows)
            for frame in self._frames(part, wanted, n_bytes):
                if frame.height:
                    yield Batch(frame, index, n_rows)
                    n_rows += frame.height
        if not n_rows:
            yield Batch(frame, 0, 0)

    def whole(self, columns: Sequence[str] | None) -> list[Batch]:
        """All unparsed rows. Parts that are alike make one batch, which is quicker."""

        def likeness(batch: Batch) -> tuple:
            part = self.parts[batch.part]
            return type(part), part.usual_decimal, len(self.parts) > 1 and batch.frame.dtypes

        groups = [list(group) for _, group in groupby(self.unparsed(columns, None), likeness)]
        return [each[0]._replace(frame=pl.concat(b.frame for b in each)) for each in groups]

    def evidence(self, batches: Iterable[Batch], *, is_whole: bool = False) -> TableEvidence:
        """What some batches show about the columns of unknown type."""
        total, known = TableEvidence(), self.types.types
        for frame, index, _ in batches:
            part, rules = self.parts[index], self.types.rules
            with named_errors(part.name):
                found = {
                    c.name: evidence_of(c, part, rules, is_whole=is_whole)
                    for c in frame
                    if c.name not in known
                }
            total += TableEvidence(found)
        return total

    def settle(self, evidence: TableEvidence) -> bool:
        """Fix the types, given the evidence of all rows. Return whether to read them again."""
        unnamed = [name for name, own in self.parts[0].unnamed.items() if name == own]
        return bool(evidence.columns) and self.types.settle(evidence.columns, unnamed)

    def start_pass(self) -> None:
        self._parser = Parser(self.types)

    def parse(self, batch: Batch) -> tuple[pl.DataFrame, list[pl.Series]]:
        """A batch's parsed rows, and those of its columns that parsing has changed."""
        part, before = self.parts[batch.part], batch.frame.get_columns()
        with named_errors(part.name):
            after = self._parser.parse(before, part, lambda row: self.where(batch.start + row))
        changed = [new for new, old in zip(after, before, strict=True) if new is not old]
        return as_frame(after) if changed else batch.frame, changed

    def parsed(self, batches: Iterable[Batch]) -> pl.DataFrame:
        self.start_pass()
        frames = [self.parse(batch)[0] for batch in batches]
        if len(frames) == 1:
            return frames[0]
        try:
            return as_frame(map(_joined_column, zip(*frames, strict=True)))
        except pl.exceptions.PolarsError as error:
            raise InputError(
                f"The files of {self.name} disagree about a column's type ({brief(error)})."
            ) from None

    def pieces(self, n_bytes: int) -> list["Table"]:
        """Split into tables that can be read apart."""
        tables = []
        for part in self.parts:
            for piece in part.pieces(n_bytes):
                piece.stamp, piece.folder_values = part.stamp, part.folder_values
                tables.append(Table(piece.name, [piece], copy.deepcopy(self.types)))
                tables[-1]._first_columns = self.columns
        return tables

    @property
    def findings(self) -> Findings:
        return self._parser, self._layout_notices()

    def learn_from(self, findings: Sequence[Findings]) -> None:
        """Take over the notices of the pieces."""
        self.start_pass()
        for parser, notices in findings:
            self._parser.merge(parser)
            self._remarks.update({notice.message: notice for notice in notices})

    def _layout_notices(self) -> list[Notice]:
        of_parts = [notice for part in self.parts for notice in part.notices]
        return list(dict.fromkeys([*of_parts, *self._remarks.values()]))

    def _wanted(self, columns: Sequence[str] | None) -> list[str]:
        # Without any column, a frame could not tell its number of rows.
        return list(dict.fromkeys(self.columns if columns is None else columns)) or self.columns[:1]

    def _sniffed(self, columns: list[str], n_bytes: int | None) -> TableEvidence:
        """The evidence of all rows. A column with a declared type needs only its first."""
        total = TableEvidence()
        for index, part in enumerate(self.parts):
            report_progress(f"Finding the column types of {part.name}")
            names, unclear = self._checked_names(part, columns), columns
            stored = [name for name in columns if names[name] not in part.folder_values]
            with unchanged(part.stamp):
                head = part.first_rows([names[name] for name in stored])
            if head is not None:
                typed = [standard(c).alias(name) for c, name in zip(head, stored, strict=True)]
                typed = [column for column in typed if column.dtype != pl.String and column.count()]
                total += self.evidence([Batch(as_frame(typed), index, 0)])
                unclear = sorted({*columns} - {column.name for column in typed})
            if unclear:
                frames = self._frames(part, unclear, n_bytes)
                total += self.evidence(Batch(frame, index, 0) for frame in frames)
        return total

    def _frames(self, part: Part, wanted: list[str], n_bytes: int | None) -> Iterator[pl.DataFrame]:
        names, texts = self._checked_names(part, wanted), self.types.of_kind("text")
        stored = [names[name] for name in wanted if names[name] not in part.folder_values]
        part.text_columns = [names[name] for name in wanted if name in texts]
        with named_errors(part.name):
            frames = part.frames(stored or part.columns[:1], n_bytes)
            for frame in watched(part.stamp, frames):
                if part.folder_values:
                    values = part.folder_values.items()
                    frame = frame.with_columns(pl.lit(v, pl.String).alias(k) for k, v in values)
                    frame = as_frame(frame[names[name]] for name in wanted)
                frame.columns = wanted
                if not all(map(is_standard, set(frame.dtypes))):
                    kept = self.types.as_written
                    frame = as_frame(c if c.name in kept else standard(c) for c in frame)
                yield frame

    def _checked_names(self, part: Part, wanted: list[str]) -> dict[str, str]:
        names = self._names_in(part)
        if absent := [name for name in wanted if name not in names]:
            hint = did_you_mean(str(absent[0]), list(names), "columns")
            raise InputError(f"{part.name} has no column {listed(absent)}. {hint}")
        wants_all = set(wanted) >= set(self._first_columns or self.columns)
        if wants_all and not self.types.is_predicting and (extra := sorted(names.keys() - wanted)):
            raise InputError(
                f"{part.name} has the column {listed(extra)}, which the first file lacks. "
                "Give all files the same columns, or choose some with features=."
            )
        return names

    def _names_in(self, part: Part) -> dict[str, str]:
        """Map the names to use to a part's own, which may differ in case or spacing."""
        known = [*self.types.types, *self.types.as_levels, *self._first_columns]
        if part is not self.parts[0]:
            known += self.columns
        with unchanged(part.stamp):
            own = part.columns
        part.check_width(len(own))
        part.folder_values = {k: v for k, v in part.folder_values.items() if k not in own}
        own = [*own, *part.folder_values]
        sought = set(known).difference(own)
        if not sought:
            return dict(zip(own, own, strict=True))
        spare = set(own).difference(known)
        renamed = {part.unnamed[name]: name for name in sought.intersection(part.unnamed)}
        for name in sorted(sought):
            matches = [other for other in spare if folded_name(other) == folded_name(name)]
            if len(matches) == 1:
                renamed[matches[0]] = name
                message = f"{part.name}: the column {matches[0]!r} was read as {name!r}."
                self._remarks.setdefault(name, Notice("reading", (name,), message))
        return {renamed.get(name, name): name for name in own}


def prepare(part: Part, types: Columns) -> None:
    """Tell a part what its rows are for."""
    part.keeps_empty_rows = types.is_predicting
    part.keeps_spelling = bool(types.rules.na_values) and not types.rules.missing_strings
    part.label_columns = types.as_levels
    part.number_columns = types.of_kind("number")


def as_frame(columns: Iterable[pl.Series]) -> pl.DataFrame:
    return pl.DataFrame({column.name: column for column in columns})  # a name may be empty


def _joined_column(pieces: Sequence[pl.Series]) -> pl.Series:
    """Give the pieces one type. A piece without values has no say in it."""
    if len({piece.dtype for piece in pieces}) == 1:
        return pl.concat(pieces)
    is_mixed = len({piece.dtype for piece in pieces if piece.count()}) > 1
    frames = []
    for piece in pieces:
        if not piece.count():
            piece = pl.repeat(None, len(piece), eager=True)
        elif is_mixed and piece.dtype == pl.Enum:
            piece = piece.cast(pl.String)
        elif is_mixed and isinstance(piece.dtype, pl.Datetime) and piece.dtype.time_zone:
            piece = piece.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
        frames.append(piece.to_frame("piece"))
    return pl.concat(frames, how="vertical_relaxed").to_series().alias(pieces[0].name)
