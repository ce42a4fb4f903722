"""A file of text, compressed or not and in any encoding, as chunks of whole UTF-8 lines."""

import codecs
import gzip
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import IO, cast

from linsep.base.errors import InputError
from linsep.data.readers.options import option

HEAD_BYTES = 1 << 16
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "cp1252", "cp932"]
_GZIP = b"\x1f\x8b"
_NON_ASCII_STRETCH = re.compile(rb"(?<![^\n])[^\n\x80-\xff]*[\x80-\xff][^\n]*\n?")
_USUAL_COMPRESSION = 5


class TextFile:
    def __init__(self, path: Path, name: str, encoding: str | None) -> None:
        self.path = path
        self.name = name
        # Unknown for as long as the file has shown nothing but ASCII.
        self.encoding = encoding

    @cached_property
    def is_compressed(self) -> bool:
        with self.path.open("rb") as stream:
            return stream.read(2) == _GZIP

    @property
    def size(self) -> int:
        """The length of the text in bytes; an estimate if it is compressed."""
        return self.path.stat().st_size * (_USUAL_COMPRESSION if self.is_compressed else 1)

    @property
    def head(self) -> str:
        """The first lines, at least a few. They are not kept, as a glob may match many files."""
        lines = b""
        for chunk in self.chunks(HEAD_BYTES):
            lines += chunk
            if lines.count(b"\n") > 8:
                break
        return lines.decode()

    def chunks(self, n_bytes: int | None) -> Iterator[bytes]:
        """Yield whole lines as UTF-8, about `n_bytes` at a time."""
        pending: list[bytes] = []
        line_end = None
        for block in self._utf8_blocks(n_bytes):
            if line_end is None:
                block = block.removeprefix(codecs.BOM_UTF8)
                line_end = b"\r" if b"\n" not in block and b"\r" in block[:-1] else b"\n"
            if line_end == b"\r":
                block = block.replace(b"\r", b"\n")
            cut = len(block) if n_bytes is None else block.rfind(b"\n") + 1
            if cut:
                yield b"".join([*pending, block[:cut]])
                pending = []
            pending.append(block[cut:])
        if any(pending):
            yield b"".join(pending)

    def _utf8_blocks(self, n_bytes: int | None) -> Iterator[bytes]:
        decoder = None
        with self._opened() as stream:
            while block := stream.read(n_bytes or -1):
                if not self.encoding and (not block.isascii() or b"\0" in block[:4]):
                    block += stream.readline(HEAD_BYTES)
                    self.encoding = self._encoding_of(block)
                if self.encoding:
                    decoder = decoder or codecs.getincrementaldecoder(self.encoding)()
                    block = decoder.decode(block).encode()
                yield block
            if decoder:
                decoder.decode(b"", final=True)

    def _encoding_of(self, block: bytes) -> str:
        if (b"\0" in block[:HEAD_BYTES] and block.count(b"\0", 0, 64) > 4) or block[0] >= 0xFE:
            sample = block[: min(len(block), HEAD_BYTES) // 2 * 2]
        else:
            # Lines of plain ASCII say nothing about the encoding, and would drown the others.
            lines = islice(_NON_ASCII_STRETCH.finditer(block), 200)
            sample = b"".join(line[0] for line in lines)
            if _is_mostly_utf8(sample):
                return "utf_8"
        from charset_normalizer import from_bytes

        match = from_bytes(sample, cp_isolation=_ENCODINGS, threshold=1.0).best()
        if match is None:
            raise InputError(
                f"{self.name} is not text in UTF-8, UTF-16, Windows-1252 or Shift-JIS. "
                f"Save it as UTF-8, or name its encoding, as in {option('encoding', 'cp1251')}."
            )
        return match.encoding

    @contextmanager
    def _opened(self) -> Iterator[IO[bytes]]:
        try:
            with gzip.open(self.path) if self.is_compressed else self.path.open("rb") as stream:
                yield cast(IO[bytes], stream)
        except UnicodeError:
            raise InputError(
                f"{self.name}, line {self._undecodable_line():,} is not {self.encoding} text. "
                f"Repair the line, or name the encoding, as in {option('encoding', 'cp1252')}."
            ) from None
        except (OSError, EOFError, zlib.error) as error:
            raise InputError(f"{self.name} is damaged or cannot be read: {error}.") from None

    def _undecodable_line(self) -> int:
        decoder = codecs.getincrementaldecoder(self.encoding or "utf_8")()
        number = 1
        with self._opened() as stream:
            for line in stream:
                try:
                    number += decoder.decode(line).count("\n")
                except UnicodeError:
                    break
        return number


def _is_mostly_utf8(sample: bytes) -> bool:
    """A damaged UTF-8 file deserves an error, and not another encoding that accepts any byte."""
    text = sample.decode(errors="replace")
    n_non_ascii = len(text) - len(text.encode("ascii", errors="ignore"))
    return 4 * (text.count("\ufffd") - sample.count("\ufffd".encode())) <= n_non_ascii
