"""Formats with one row on each line: plain text, fastText's labelled text and JSON Lines."""

import json
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import islice

import polars as pl

from linsep.base.errors import InputError
from linsep.readers.formats.frames import as_polars
from linsep.readers.formats.text_file import TextFile
from linsep.readers.options import option
from linsep.readers.part import Part, brief

LABEL_PREFIX = "__label__"
# Parsing holds the text itself, and 8 or 16 bytes for each cell of a few characters.
_GROWTH = 4
# How much of a JSON Lines file is searched for keys, and how much at a time, once parsed.
_KEYS_FROM = 1 << 29
_KEY_CHUNK = 1 << 23


def starts_like_zlib(text: bytes) -> bool:
    """Polars takes such text for compressed, unless an empty line is put before it."""
    return text.startswith((b"x^", b"x\x01"))


class TextPart(Part):
    def __init__(self, file: TextFile) -> None:
        super().__init__(file.name)
        self.file = file

    def chunks(self, n_bytes: int | None, skip_lines: int = 0) -> Iterator[bytes]:
        """Yield as much text at a time as makes a frame of `n_bytes`."""
        yield from self.file.chunks(n_bytes and max(1, n_bytes // _GROWTH), skip_lines)
        if self.file.is_guessed:
            self.note(
                f"the text is not UTF-8, and was read as {self.file.encoding}. If letters look "
                f"wrong, name the encoding, as in {option('encoding', 'cp1251')}."
            )

    def memory_needed(self) -> int:
        return _GROWTH * self.file.size


class LinePart(TextPart):
    def frames(self, columns: Sequence[str], n_bytes: int | None) -> Iterator[pl.DataFrame]:
        return (self.parse(lines, columns) for lines in self._numbered_lines(n_bytes))

    def _numbered_lines(self, n_bytes: int | None) -> Iterator[pl.DataFrame]:
        first = 1
        for chunk in self.chunks(n_bytes):
            is_guarded = starts_like_zlib(chunk)
            lines = pl.read_lines(b"\n" + chunk if is_guarded else chunk, name="line")
            lines = (lines[1:] if is_guarded else lines).with_row_index("number", first)
            yield lines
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
    """fastText's format: words that start with `__label__`, anywhere on the line."""

    default_target = "label"

    @property
    def columns(self) -> list[str]:
        return ["label", self.column]

    def parse(self, lines: pl.DataFrame, columns: Sequence[str]) -> pl.DataFrame:
        line, label = pl.col("line"), rf"(?:^|\s){LABEL_PREFIX}(\S+)"
        lines = lines.filter(line.str.contains(r"\S"))
        labels = line.str.extract(label)
        if (lines["line"].str.count_matches(LABEL_PREFIX, literal=True) > 1).any():
            words = line.str.extract_all(label).list.eval(pl.element().str.extract(label))
            if lines.select(words.list.len().max()).item() > 1:
                labels = pl.when(labels.is_not_null()).then(words)
        return lines.select(
            labels.alias("label"),
            line.str.replace_all(label, "").str.strip_chars().alias(self.column),
        )[list(columns)]

    def as_label_lists(self, labels: pl.Series) -> pl.Series:
        """A line without a label has not been labelled."""
        return labels.str.split(" ")


class JsonLines(LinePart):
    """One object on each line. A key that a line lacks is a missing value."""

    has_cells = True

    @cached_property
    def columns(self) -> list[str]:
        chunks = islice(self._numbered_lines(_KEY_CHUNK), _KEYS_FROM // _KEY_CHUNK)
        return list(dict.fromkeys(key for lines in chunks for key in self._objects(lines).columns))

    def parse(self, lines: pl.DataFrame, columns: Sequence[str]) -> pl.DataFrame:
        frame = self._objects(lines)
        if late := [name for name in frame.columns if name not in self.columns]:
            self.note(f"the key {late[0]!r} was not read, as it first occurs far down the file.")
        absent = [pl.lit(None).alias(name) for name in columns if name not in frame.columns]
        frame = frame.with_columns(absent)[list(columns)].head(frame.height)
        return pl.DataFrame({c.name: _with_true_numbers(c, lines["line"]) for c in frame})

    def _objects(self, lines: pl.DataFrame) -> pl.DataFrame:
        lines = lines.filter(pl.col("line").str.contains(r"\S"))
        if lines.is_empty():
            return pl.DataFrame()
        try:
            text = lines["line"].str.join("\n").cast(pl.Binary).item()
            return pl.read_ndjson(text, infer_schema_length=None)
        except pl.exceptions.PolarsError:
            pass
        # Python's parser names the faulty line, and accepts the NaN that Python writes.
        objects = [self._object(number, line) for number, line in lines.iter_rows()]
        try:
            return as_polars(objects)
        except (pl.exceptions.PolarsError, TypeError, OverflowError) as error:
            raise InputError(
                f"{self.name}: a key holds values of different kinds ({brief(error)})."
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


def _with_true_numbers(column: pl.Series, lines: pl.Series) -> pl.Series:
    """Polars spells out the numbers among a key's strings, but no decimal mark concerns them."""
    if column.dtype != pl.String or not (numbers := column.cast(pl.Float64, strict=False)).count():
        return column
    key = pl.escape_regex(json.dumps(column.name, ensure_ascii=False))
    lines = lines.filter(lines.str.contains(r"\S"))
    is_number = lines.str.contains(rf"{key}\s*:\s*-?\d+\.") & numbers.is_not_null()
    if not is_number.any():
        return column
    fields = {"number": numbers.set(~is_number, None), "text": column.set(is_number, None)}
    return pl.DataFrame(fields).to_struct(column.name)
