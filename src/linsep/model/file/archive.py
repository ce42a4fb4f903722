"""The model file: a zip of one versioned JSON document and `.npy` arrays. Nothing in it runs."""

import io
import json
import math
import os
import shutil
import tokenize
import zipfile
import zlib
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from linsep import __version__
from linsep.base.atomic import replacing
from linsep.base.errors import InputError
from linsep.model.file.consistency import check_model
from linsep.model.file.documents import TYPE, UnknownPart, from_document, to_document
from linsep.model.file.packing import Packed, packed, unpacked
from linsep.model.fitted import Fitted
from linsep.model.gaussian_rules import NaiveBayesRule
from linsep.model.rules import LinearRule

FilePath = str | os.PathLike[str]
Saved = FilePath | bytes | bytearray | memoryview | BinaryIO

FORMAT, VERSION = "linsep model", 1
_DOCUMENT = "model.json"
# Members are written uncompressed. A file that was zipped anew may unpack to this much.
_MOST_GROWTH, _ALLOWANCE = 20, 1 << 22
# A sparse array may have so many entries, with its zeros, to each byte of the file.
_MOST_ENTRIES_TO_A_BYTE = 64
LARGEST_DOCUMENT = 1 << 28
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    tokenize.TokenError,
    ArithmeticError,
    AttributeError,
    EOFError,
    LookupError,
    OSError,
    RuntimeError,
    SyntaxError,
    TypeError,
    ValueError,
)


def write_model(model: Fitted, destination: FilePath | BinaryIO) -> None:
    document, arrays = _members_of(model, packs=True)
    if len(document) > LARGEST_DOCUMENT:
        raise InputError(
            f"The model's levels, terms and lexicons take over {LARGEST_DOCUMENT >> 20} MiB, which "
            "a model file cannot hold; merge rare levels, or leave their column out."
        )
    with ExitStack() as stack:
        if isinstance(destination, str | os.PathLike):
            file = stack.enter_context(replacing(destination))
        elif hasattr(destination, "write") and not isinstance(destination, io.TextIOBase):
            # A stream that cannot seek, or is not at its start, would get other bytes.
            file = io.BytesIO()
        else:
            raise InputError(
                "A model is saved to a path, or to a file that is open for writing bytes; not to "
                f"a {type(destination).__name__}."
            )
        # ZipInfo's fixed date makes the same model the same bytes.
        with zipfile.ZipFile(file, "w") as archive:
            archive.writestr(zipfile.ZipInfo(_DOCUMENT), document)
            for name, array in arrays.items():
                is_large = array.nbytes > 1 << 30
                with archive.open(zipfile.ZipInfo(name), "w", force_zip64=is_large) as member:
                    np.lib.format.write_array(member, array, version=(1, 0), allow_pickle=False)
        if not isinstance(destination, str | os.PathLike):
            file.seek(0)
            shutil.copyfileobj(file, destination)


def model_bytes(model: Fitted) -> bytes:
    write_model(model, file := io.BytesIO())
    return file.getvalue()


def _members_of(model: Fitted, *, packs: bool) -> tuple[str, dict[str, np.ndarray]]:
    arrays: dict[str, np.ndarray] = {}
    rule = model.rule.linear if isinstance(model.rule, NaiveBayesRule) else model.rule
    coef = rule.coef if isinstance(rule, LinearRule) else np.empty(0)

    def store(array: np.ndarray) -> dict[str, Any]:
        if packs and array is coef and (parts := packed(array)):
            nodes = {name: store(part) for name, part in parts._asdict().items()}
            return {TYPE: "sparse_array", "n_rows": len(array), "dtype": array.dtype.name, **nodes}
        arrays[name := f"arrays/{len(arrays)}.npy"] = array
        return {TYPE: "array", "file": name}

    header = {"format": FORMAT, "version": VERSION, "written_by": f"linsep {__version__}"}
    document = json.dumps({**header, "model": to_document(model, store)}, allow_nan=False)
    size = len(document) + sum(array.nbytes for array in arrays.values())
    if packs and coef.size > _most_unpacked(size):
        return _members_of(model, packs=False)
    return document, arrays


def _most_unpacked(n_bytes: int) -> int:
    return _MOST_ENTRIES_TO_A_BYTE * n_bytes + _ALLOWANCE


def read_model(source: Saved, check: Callable[[Fitted], None] | None = None) -> Fitted:
    """`check` raises ValueError for damage that only the caller can see."""
    name = source if isinstance(source, str | os.PathLike) else "The file"
    with _opened(source) as file:
        try:
            with zipfile.ZipFile(file) as archive:
                members = _Members(archive, file.seek(0, os.SEEK_END))
                document = members.document()
                if document["format"] != FORMAT:
                    raise ValueError("it is of another format")
                if (version := document["version"]) == VERSION:
                    model = from_document(document["model"], Fitted, members.array)
                    check_model(model, members.n_bytes)
                    if check is not None:
                        check(model)
                    return model
                if type(version) is not int or not VERSION < version < 1000:
                    raise ValueError("its version is none that linsep has written")
                novelty = f"version {version} of the model format"
        except UnknownPart as error:
            novelty = str(error)
        except _DAMAGE as error:
            raise InputError(
                f"{name} is damaged, or is not a linsep model ({error!s:.200}); "
                "restore it, or fit the model again."
            ) from None
    raise InputError(
        f"{name} has {novelty}, which linsep {__version__} does not know; upgrade linsep."
    )


def _opened(source: Saved) -> BinaryIO:
    if isinstance(source, str | os.PathLike):
        return Path(source).open("rb")
    is_file = hasattr(source, "read") and not isinstance(source, io.TextIOBase)
    content = source.read() if is_file else source  # type: ignore[union-attr]
    if not isinstance(content, bytes | bytearray | memoryview):
        raise InputError(
            "A model is read from a path, from bytes, or from a file that is open for reading "
            f"bytes; not from a {type(source).__name__}."
        )
    return io.BytesIO(content)


class _Members:
    """Reads each member once at most, and never more than the file could hold."""

    def __init__(self, archive: zipfile.ZipFile, file_size: int) -> None:
        self.archive, self.file_size = archive, file_size
        self.unread = {info.filename: info for info in archive.infolist()}
        self.n_bytes = sum(info.file_size for info in self.unread.values())
        self.room = _most_unpacked(min(self.n_bytes, file_size))
        if self.n_bytes > _MOST_GROWTH * file_size + _ALLOWANCE:
            raise ValueError("it claims far more content than its size allows")
        if any(info.compress_size > file_size for info in self.unread.values()):
            raise ValueError("a part claims to be larger than the whole")

    def document(self) -> Any:
        if (info := self.unread.get(_DOCUMENT)) and info.file_size > LARGEST_DOCUMENT:
            raise ValueError(f"{_DOCUMENT} is larger than {LARGEST_DOCUMENT >> 20} MiB")
        text = self.take(_DOCUMENT)
        # Once parsed, each value takes far more memory than its text.
        if sum(map(text.count, b",[{")) > self.file_size + _ALLOWANCE // 16:
            raise ValueError("it holds more values than its size allows")
        return json.loads(text)

    def take(self, name: str) -> bytes:
        if (info := self.unread.pop(name, None)) is None:
            raise ValueError(f"{name} is missing")
        if info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise ValueError(f"{name} is compressed in an unknown way")
        with self.archive.open(info) as member:
            # Asking for one byte more reaches the end, where the checksum is compared.
            return member.read(info.file_size + 1)

    def array(self, node: dict) -> np.ndarray:
        if node[TYPE] == "array":
            return self._plain_array(node)
        parts = Packed(*(self._plain_array(node[name]) for name in Packed._fields))
        n_rows = node["n_rows"]
        if type(n_rows) is not int or not 0 < n_rows * max(parts.counts.size, 1) <= self.room:
            raise ValueError("a sparse array claims more entries than its size allows")
        self.room -= n_rows * parts.counts.size
        return unpacked(parts, n_rows, node["dtype"])

    def _plain_array(self, node: dict) -> np.ndarray:
        content = self.take(node["file"])
        stream = io.BytesIO(content)
        np.lib.format.read_magic(stream)
        shape, is_fortran, dtype = np.lib.format.read_array_header_1_0(stream)
        is_number = dtype.kind in "biuf" and dtype.itemsize <= 8
        if not is_number or max(shape, default=0) > self.n_bytes:
            raise ValueError(f"{node['file']} is not an array of numbers")
        if math.prod(shape) * dtype.itemsize != len(content) - stream.tell():
            raise ValueError(f"{node['file']} is not of the size that it claims")
        array = np.frombuffer(content, dtype, offset=stream.tell())
        return array.reshape(shape, order="F" if is_fortran else "C").astype(
            dtype.newbyteorder("=")
        )
