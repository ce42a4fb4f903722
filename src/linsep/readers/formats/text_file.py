"""A file of text, compressed or not and in any encoding, as chunks of whole UTF-8 lines."""

import codecs
import lzma
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from importlib import import_module
from itertools import chain
from pathlib import Path
from typing import IO, cast

import numpy as np

from linsep.base.errors import InputError
from linsep.readers.options import option

HEAD_BYTES = 1 << 16
# The first bytes of a compressed file, and the module that opens it.
_COMPRESSIONS = {rb"\x1f\x8b": "gzip", rb"BZh\d(1AY&SY|\x17rE8P)": "bz2", rb"\xfd7zXZ\0": "lzma"}
_USUAL_COMPRESSION = 5
_ENCODINGS = ("utf-8", "utf-16", "utf-16-le", "utf-16-be", "cp1252", "cp932")
_SAMPLED_CELLS = 32


class TextFile:
    def __init__(
        self, path: Path, name: str, encoding: str | None, legacy: str | None = None
    ) -> None:
        self.path = path
        self.name = name
        # Unknown for as long as the file has shown nothing but ASCII.
        self.encoding = encoding
        self.is_guessed = False
        # The encoding to take, without a guess, if the file is not Unicode.
        self.legacy = legacy

    @cached_property
    def compression(self) -> str | None:
        with self.path.open("rb") as stream:
            start = stream.read(10)
        return next((name for magic, name in _COMPRESSIONS.items() if re.match(magic, start)), None)

    @property
    def size(self) -> int:
        """The length of the text in bytes; an estimate if it is compressed."""
        return self.path.stat().st_size * (_USUAL_COMPRESSION if self.compression else 1)

    @property
    def head(self) -> str:
        """The first lines, at least a few. They are not kept, as a glob may match many files."""
        lines = b""
        for chunk in self.chunks(HEAD_BYTES):
            lines += chunk
            if lines.count(b"\n") > 8:
                break
        return lines.decode()

    def chunks(self, n_bytes: int | None, skip_lines: int = 0) -> Iterator[bytes]:
        """Yield whole lines as UTF-8, about `n_bytes` at a time (None: all at once)."""
        pending: list[bytes] = []
        line_end = None
        for block in self._utf8_blocks(n_bytes or self.size + 1, skip_lines):
            if line_end is None:
                block = block.removeprefix(codecs.BOM_UTF8)
                if b"\n" in block or b"\r" in block[:-1]:
                    line_end = b"\n" if b"\n" in block else b"\r"
            if line_end == b"\r":
                block = block.replace(b"\r", b"\n")
            if skip_lines:
                *skipped, block = block.split(b"\n", skip_lines)
                skip_lines -= len(skipped)
            if skip_lines or not block:
                continue
            if cut := n_bytes and block.rfind(b"\n") + 1:
                yield b"".join([*pending, block[:cut]])
                pending, block = [], block[cut:]
            pending.append(block)
        if any(pending):
            yield b"".join(pending)

    def _utf8_blocks(self, n_bytes: int, n_single_lines: int) -> Iterator[bytes]:
        """Lines to be skipped come alone, so that the rest need not be copied to cut them off."""
        decoder = None
        with self._opened() as stream:
            lines = (stream.readline(HEAD_BYTES) for _ in range(n_single_lines))
            for block in chain(lines, iter(lambda: stream.read(n_bytes), b"")):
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
        sample = _sample(block)
        with suppress(UnicodeError):  # other encodings hardly ever pass for UTF-8
            if "\0" not in sample.decode():
                return "utf-8"
        import chardet

        found = chardet.detect(
            sample, include_encodings=_ENCODINGS, no_match_encoding=None, compat_names=False
        )
        if self.legacy and not (found["encoding"] or "").startswith("utf"):
            return self.legacy
        if found["encoding"] is None:
            raise InputError(
                f"{self.name} is not text in UTF-8, UTF-16, Windows-1252 or Shift-JIS. "
                f"Save it as UTF-8, or name its encoding, as in {option('encoding', 'cp1251')}."
            )
        self.is_guessed = found["encoding"].startswith("cp")
        return found["encoding"]

    @contextmanager
    def _opened(self) -> Iterator[IO[bytes]]:
        try:
            with import_module(self.compression or "io").open(self.path, "rb") as stream:
                yield cast(IO[bytes], stream)
        except UnicodeError:
            raise InputError(
                f"{self.name}, line {self._undecodable_line():,} is not {self.encoding} text. "
                f"Repair the line, or name the encoding, as in {option('encoding', 'cp1252')}."
            ) from None
        except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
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


def _sample(block: bytes) -> bytes:
    """The first distinct cells that are not ASCII, which a table's numbers would drown."""
    if b"\0" in block[:HEAD_BYTES]:  # wide characters cannot be cut at single bytes
        return block[: min(len(block), HEAD_BYTES) // 2 * 2]
    first = int(np.argmax(np.frombuffer(block, np.uint8) >= 0x80))
    cells = re.split(rb"[,;\t\r\n]", block[max(0, first - 40) : first + HEAD_BYTES])
    return b"\n".join(
        dict.fromkeys([cell for cell in cells if not cell.isascii()][:_SAMPLED_CELLS])
    )
