"""Formats with one row on each line: plain text, fastText's labelled text and JSON Lines."""

import json
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from functools import cached_property

import polars as pl

from linsep.base.errors import InputError
from linsep.data.readers.part import Part
from linsep.data.readers.text_file import TextFile

LABEL_PREFIX = "__label__"
# Parsing holds the text itself, and 8 or 16 bytes for each cell of a few characters.
_GROWTH = 4


class TextPart(Part):
    def __init__(self, file: TextFile) -> None:
        super().__init__(file.name)
        self.file = file

    def memory_needed(self) -> int:
        return _GROWTH * self.file.size


def text_bytes(n_bytes: int | None) -> int | None:
    """How much text to read for a frame of this size."""
    return None if n_bytes is None else max(1, n_bytes // _GROWTH)


class LinePart(TextPart):
    def frames(
        self, columns: Sequence[str], as_text: Sequence[str], n_bytes: int | None
    ) -> Iterator[pl.DataFrame]:
        first = 1
        for chunk in self.file.chunks(text_bytes(n_bytes)):
            lines = pl.read_lines(chunk, name="line", row_index_name="number")
            yield self.parse(lines.with_columns(pl.col("number") + first), columns)
            first += lines.height
        if first == 1:
            raise InputError(f"{self.name} is empty.")

    @abstractmethod
    def parse(self, lines: pl.DataFrame, columns: Sequence[str]) -> pl.DataFrame:
        """Turn a frame of `number` and `line` into rows."""

    def refuse(self, lines: pl.DataFrame, is_bad: pl.Expr, problem: str) -> None:
        """Raise for the first bad line. `{line}` in `problem` stands for its text."""
        for row in lines.filter(is_bad).head(1).iter_rows(named=True):
            problem = problem.replace("{line}", repr(row["line"][:40]))
            raise InputError(f"{self.name}, line {row['number']:,}: {problem}")


class PlainLines(LinePart):
    """One document on each line. An empty line is an empty document."""

    def __init__(self, file: TextFile, column: str) -> None:
        super().__init__(file)
        self.column = column

    @property
    def columns(self) -> list[str]:
        return [self.column]

    def parse(self, lines: pl.DataFrame, columns: Sequence[str]) -> pl.DataFrame:
        return lines.select(pl.col("line").alias(self.column))


class LabelledLines(PlainLines):
    """fastText's format: a word that starts with `__label__`, anywhere on the line."""

    default_target = "label"

    @property
    def columns(self) -> list[str]:
        return ["label", self.column]

    def parse(self, lines: pl.DataFrame, columns: Sequence[str]) -> pl.DataFrame:
        line, label = pl.col("line"), rf"(?:^|\s){LABEL_PREFIX}(\S+)"
        lines = lines.filter(line.str.contains(r"\S"))
        self.refuse(
            lines,
            line.str.count_matches(LABEL_PREFIX, literal=True) > 1,
            "{line} has several labels. Keep one label on each line.",
        )
        return lines.select(
            line.str.extract(label).alias("label"),
            line.str.replace(label, "").str.strip_chars().alias(self.column),
        )[list(columns)]


class JsonLines(LinePart):
    """One object on each line. The keys of the first lines are the columns."""

    @cached_property
    def columns(self) -> list[str]:
        lines = pl.read_lines(self.file.head.encode(), name="line", row_index_name="number")
        if lines.is_empty():
            raise InputError(f"{self.name} is empty.")
        return self._objects(lines.with_columns(pl.col("number") + 1)).columns

    def parse(self, lines: pl.DataFrame, columns: Sequence[str]) -> pl.DataFrame:
        frame = self._objects(lines)
        if late := [name for name in frame.columns if name not in self.columns]:
            self.note(f"the key {late[0]!r} was not read, as none of the first lines has it.")
        absent = [pl.lit(None).alias(name) for name in columns if name not in frame.columns]
        return frame.with_columns(absent)[list(columns)]

    def _objects(self, lines: pl.DataFrame) -> pl.DataFrame:
        lines = lines.filter(pl.col("line").str.contains(r"\S"))
        if lines.is_empty():
            return pl.DataFrame(schema={"": pl.Null})
        try:
            text = lines["line"].str.join("\n").cast(pl.Binary).item()
            return pl.read_ndjson(text, infer_schema_length=None)
        except pl.exceptions.PolarsError:
            pass
        # Python's parser names the faulty line, and accepts the NaN that Python writes.
        objects = [self._object(number, line) for number, line in lines.iter_rows()]
        try:
            return pl.DataFrame(objects, infer_schema_length=None)
        except (pl.exceptions.PolarsError, TypeError, OverflowError) as error:
            raise InputError(
                f"{self.name}: a key holds values of different kinds ({first_line(error)})."
            ) from None

    def _object(self, number: int, line: str) -> dict:
        try:
            if isinstance(value := json.loads(line), dict):
                return value
        except (ValueError, RecursionError):
            pass
        raise InputError(
            f"{self.name}, line {number:,}: {line[:40]!r} is not a JSON object. "
            "JSON Lines has one complete object on each line."
        )


def first_line(error: BaseException) -> str:
    return str(error).strip().partition("\n")[0].rstrip(".")
