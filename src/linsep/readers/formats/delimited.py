"""CSV and TSV. Polars parses regular files; the csv module takes over where it cannot."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import islice

import numpy as np
import polars as pl

from linsep.base.errors import InputError
from linsep.model.spelling import EITHER_MARK
from linsep.readers.formats.lines import TextPart, starts_like_zlib
from linsep.readers.formats.text_file import TextFile
from linsep.readers.options import Options, option
from linsep.readers.sniff.footer import footer_length, tail_length, without_empty_rows
from linsep.readers.sniff.layout import MARGIN_ROWS, Layout, find_layout, head_length

Schema = dict[str, pl.DataType]

# The rarer a character is inside cells, the earlier it stands.
DELIMITERS = "\t;|,"
_LONGEST_CELL = (1 << 31) - 1
_LONGEST_QUOTATION = 1 << 24
_LONGEST_FOOTER = 1 << 16
_CACHED_BYTES = 1 << 18
_INTEGER = re.compile(r"-?(0|[1-9][0-9]{0,17})")
_DECIMAL = re.compile(r"-?(0|[1-9][0-9]{0,17})(\.[0-9]+)?([eE][-+]?[0-9]+)?")
_QUOTATION = re.compile(r'(?<![^\n\t;|, ])"(?:[^"]|"")*+"(?![^\r\n\t;|, ])')
_NOTE = re.compile(r"[#`\x1a]|\(\d+ rows|(source|notes?):", re.IGNORECASE)
_STRAY_RETURN = re.compile(r"\r(?!$)")
_QUOTED_CELL = r'^"((?:[^"]|"")*)"$'


class Delimited(TextPart):
    has_cells = True
    converts_cells = True

    def __init__(self, file: TextFile, options: Options, usual_delimiter: str) -> None:
        super().__init__(file)
        self.options = options
        self.delimiter = options.delimiter or _delimiter_of(file.head, usual_delimiter)
        self.usual_decimal = None if self.delimiter == ";" else "."

    @property
    def columns(self) -> list[str]:
        return self._layout.names

    def frames(self, columns: Sequence[str], n_bytes: int | None) -> Iterator[pl.DataFrame]:
        head, start = self._head(), self._layout.start
        schema = self._expected_types([row for _, row in head[start:]], columns)
        n_lines = head[start - 1][0] if start else 0
        chunks = self.chunks(n_bytes, skip_lines=n_lines)
        if n_bytes is not None:
            chunks = self._whole_records(chunks)
        # The last lines are parsed together, since a footer may be cut anywhere.
        n_skipped = self.options.skip_footer
        chunk, following, n_following = next(chunks, b""), b"", 0
        n_held = _count(chunk, "\n") if n_bytes else 0
        for more in chunks:
            following += more
            n_following += _count(more, "\n")
            is_long = n_skipped is None and len(following) > _LONGEST_FOOTER
            if is_long or n_following > MARGIN_ROWS + 2 * (n_skipped or 0):
                yield without_empty_rows(self, self._parse(chunk, schema, n_lines))[list(columns)]
                n_lines += n_held
                chunk, n_held, following, n_following = following, n_following, b"", 0
        chunk = _without_last_lines(chunk + following, n_skipped or 0, self.delimiter)
        frame = self._parse(chunk, schema, n_lines)
        if n_skipped is None:
            tail = frame.tail(tail_length(frame.width)).rows()
            frame = frame.head(frame.height - footer_length(self, tail, self.options))
        yield without_empty_rows(self, frame)[list(columns)]

    def _head(self) -> list[tuple[int, list[str]]]:
        """The first rows, each with the number of its last line."""
        reader = self._reader(self.file.head, strict=False)
        return [(reader.line_num, row) for row in islice(reader, head_length(self.options))]

    @cached_property
    def _layout(self) -> Layout:
        return find_layout(self, [row for _, row in self._head()], self.options)

    def _reader(self, text: str, *, strict: bool) -> "csv._reader":  # type: ignore[name-defined]
        csv.field_size_limit(_LONGEST_CELL)
        lines = io.StringIO(text, newline="\n")
        cleaned = (_STRAY_RETURN.sub(" ", line) if "\r" in line else line for line in lines)
        return csv.reader(cleaned, delimiter=self.delimiter, skipinitialspace=True, strict=strict)

    def _expected_types(self, rows: list[list[str]], columns: Sequence[str]) -> Schema:
        """Let Polars parse the columns whose first cells are plainly numbers. It decides nothing:
        where a later cell disagrees, the cells are read as text."""
        schema: Schema = dict.fromkeys(self.columns, pl.String())
        wanted = set() if self.keeps_spelling else set(columns).difference(self.text_columns)
        missing = {"", "NA"} if self.options.na_values is None else {""}
        rows = [row for row in rows if len(row) == len(schema)]
        for name, column in zip(self.columns, zip(*rows, strict=True), strict=False):
            cells = set(column) - missing
            if name not in wanted or not cells:
                continue
            if all(map(_INTEGER.fullmatch, cells)):
                schema[name] = pl.Int64()
            elif (
                self.options.decimal != ","
                and all(map(_DECIMAL.fullmatch, cells))
                and any("." in cell and not re.fullmatch(EITHER_MARK, cell) for cell in cells)
            ):
                schema[name] = pl.Float64()
        return schema

    def _whole_records(self, chunks: Iterator[bytes]) -> Iterator[bytes]:
        """Join chunks that were cut inside a quoted cell."""
        pending = b""
        for chunk in chunks:
            pending += chunk
            if end := self._last_record_end(pending):
                yield pending[:end]
                pending = pending[end:]
        if pending:
            yield pending

    def _last_record_end(self, chunk: bytes) -> int:
        if b'"' not in chunk or _count(chunk, '"') % 2 == 0:
            return len(chunk)
        if self._is_one_row_a_line(chunk):
            # Only the next line can show whether the last one leaves a cell open.
            return chunk.rfind(b"\n", 0, -1) + 1
        # The csv module knows which quotes open a cell, and which are only characters in one.
        reader = self._reader(chunk.decode() + "\n.", strict=False)
        ends = [0] + [reader.line_num for _ in reader]
        n_lines = min(ends[-2], _count(chunk, "\n"))
        rest = chunk.split(b"\n", n_lines)[-1]
        return len(chunk) - len(rest) if len(rest) < _LONGEST_QUOTATION else len(chunk)

    def _is_one_row_a_line(self, chunk: bytes) -> bool:
        """Raw text between tabs has quotes that pair with nothing, and must not join lines."""
        if self.delimiter != "\t":
            return False
        n_lines = _count(chunk.rstrip(b"\r\n"), "\n") + 1
        return _count(chunk, "\t") == n_lines * (len(self.columns) - 1) > 0

    def _parse(self, chunk: bytes, schema: Schema, n_lines: int) -> pl.DataFrame:
        cells: Schema = dict.fromkeys(schema, pl.String())
        if pl.Int64 in schema.values() and _has_leading_zeros(chunk, self.delimiter):
            schema = {n: pl.String() if dtype == pl.Int64 else dtype for n, dtype in schema.items()}
        for types in (schema, cells) if schema != cells else (cells,):
            with suppress(pl.exceptions.PolarsError):
                if (frame := self._parse_regular(chunk, types)) is not None:
                    return frame
        rows = self._irregular_rows(chunk.decode(), n_lines)
        frame = pl.DataFrame(list(rows), schema=cells, orient="row")
        return frame.select(pl.all().replace("", None))

    def _parse_regular(self, chunk: bytes, schema: Schema) -> pl.DataFrame | None:
        has_quotes = b'"' in chunk
        if has_quotes and _pads_quotes(self.file.head, self.delimiter):
            return None
        is_raw = has_quotes and self._is_one_row_a_line(chunk)
        ending = (b"\n" + chunk[-80:]).rstrip(b"\r\n ")
        if not is_raw and ending.endswith((b'\n"', f'{self.delimiter}"'.encode())):
            return None  # Polars panics on a last cell that is nothing but an opening quote.
        missing = {name: "NA" for name, dtype in schema.items() if dtype != pl.String}
        n_added = 1 if starts_like_zlib(chunk) else 0
        frame = pl.read_csv(
            b"\n" + chunk if n_added else chunk,
            skip_lines=n_added,
            has_header=False,
            separator=self.delimiter,
            quote_char=None if is_raw else '"',
            schema=schema,
            null_values=missing if self.options.na_values is None else None,
        )
        text = pl.col(pl.String)
        if is_raw:
            inner = text.str.extract(_QUOTED_CELL).str.replace_all('""', '"', literal=True)
            return frame.with_columns(inner.fill_null(text))
        if frame.to_series(frame.width - 1).has_nulls():
            # Polars pads short rows and blank lines without a word, so count the cells.
            n_between = _count(chunk, self.delimiter)
            if has_quotes:
                inside = frame.select(text.str.count_matches(self.delimiter, literal=True).sum())
                n_between -= sum(column.item() for column in inside)
            if n_between != frame.height * (frame.width - 1):
                return None
        return frame

    def _irregular_rows(self, text: str, n_lines: int) -> Iterator[list[str]]:
        width = len(self.columns)
        if width > 1:
            text = text.rstrip("\r\n")
        reader = self._reader(_unpadded(text, self.delimiter), strict=True)
        line = n_lines + 1
        # Lines of one cell are notes if no row follows them.
        first_note, follows_blank = None, False
        try:
            for row in reader:
                if not any(map(str.strip, row)):
                    follows_blank = True
                    if width == 1 or (len(row) > 1 and first_note is None):
                        yield [""] * width
                elif len(row) == 1 < width and (follows_blank or _NOTE.match(row[0])):
                    first_note, follows_blank = first_note or line, True
                elif first_note:
                    raise self._wrong_width(first_note, 1)
                elif len(row) < width or any(map(str.strip, row[width:])):
                    raise self._wrong_width(line, len(row))
                else:
                    follows_blank = False
                    yield row[:width]
                line = n_lines + reader.line_num + 1
        except csv.Error:
            raise InputError(
                f"{self.name}, line {line:,}: a quoted cell does not end properly. "
                'Close the quote, and write a quote inside a cell as "".'
            ) from None
        if first_note:
            self.note(f"line {first_note:,} was skipped as a note below the table.")

    def _wrong_width(self, line: int, n_cells: int) -> InputError:
        return InputError(
            f"{self.name}, line {line:,} has {n_cells} cell{'s' * (n_cells != 1)}, but the "
            f"header has {len(self.columns)}. Repair the line (quote cells that contain "
            f"{self.delimiter!r}), or set the delimiter or the header row, as in "
            f"{option('delimiter', ';')} or {option('header', 3)}."
        )


def _pads_quotes(text: str, delimiter: str) -> bool:
    """Whether a space comes before an opening quote. Prose has the same inside its quoted cells."""
    between, padded = re.escape(delimiter) + r"\r\n", f'{delimiter} "'
    quoted_cell = rf'(?<![^{between}])"(?:[^"]++|"")*+"(?![^{between}])'
    return padded in text and padded in re.sub(quoted_cell, "x", text)


def _unpadded(text: str, delimiter: str) -> str:
    """Remove the spaces after closing quotes, which strict parsing would refuse."""
    between = re.escape(delimiter) + r"\r\n"
    cell_end = rf"(?=[{between}]|$)"
    if not re.search(f'" +{cell_end}', text):
        return text
    # Whole cells are matched, since the same characters inside one must stay.
    return re.sub(rf'(?<![^{between} ])("(?:[^"]++|"")*+") *{cell_end}', r"\1", text)


def _count(chunk: bytes, character: str) -> int:
    """Count a character, several times faster than `bytes.count`."""
    codes, step = np.frombuffer(chunk, np.uint8), _CACHED_BYTES
    stretches = (codes[start : start + step] for start in range(0, len(codes), step))
    return sum(int(np.count_nonzero(stretch == ord(character))) for stretch in stretches)


def _has_leading_zeros(chunk: bytes, delimiter: str) -> bool:
    """Whether some cell may start like 007."""
    codes = np.frombuffer(chunk, np.uint8)
    for start in range(0, len(codes), _CACHED_BYTES):
        stretch = codes[start : start + _CACHED_BYTES + 2]
        before, zero, after = stretch[:-2], stretch[1:-1], stretch[2:]
        starts_cell = (before == ord(delimiter)) | (before <= ord('"'))
        if (starts_cell & (zero == ord("0")) & (after - np.uint8(ord("0")) < 10)).any():
            return True
    return chunk[:1] == b"0" and chunk[1:2].isdigit()


def _without_last_lines(chunk: bytes, n_lines: int, delimiter: str) -> bytes:
    """Cut off so many lines that are not blank."""
    end, blank = len(chunk), b"\r\n " + delimiter.encode()
    while n_lines and end:
        start = chunk.rfind(b"\n", 0, end - 1) + 1
        if chunk[start:end].strip(blank):
            n_lines -= 1
        end = start
    return chunk[:end]


def _delimiter_of(head: str, usual: str) -> str:
    """Keep the usual delimiter if the first lines agree with it; otherwise ask `csv.Sniffer`."""
    head = _QUOTATION.sub("x", head[: head.find("\n", 1 << 13)])
    lines = [line for line in head.split("\n", MARGIN_ROWS)[:MARGIN_ROWS] if line.strip()]
    lines = [re.sub("['\"\r]", "", line) for line in lines]
    if not lines or (
        set(DELIMITERS).intersection(lines[0]) == {usual}
        and lines[0].count(usual) == lines[:2][-1].count(usual)
    ):
        return usual
    sniffer = csv.Sniffer()
    sniffer.preferred = list(DELIMITERS)
    # Each line votes alone, so that a title cannot mislead.
    votes: Counter[str] = Counter()
    for line in lines:
        with suppress(csv.Error):
            votes[sniffer.sniff(line[:500], DELIMITERS).delimiter] += 1
    for delimiter, count in votes.most_common():
        if delimiter in lines[0] or 2 * count >= len(lines):
            return delimiter
    return usual
