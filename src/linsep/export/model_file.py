"""The model file: a zip of one versioned JSON document and `.npy` arrays. Nothing in it runs."""

import io
import json
import math
import os
import tokenize
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from linsep import __version__
from linsep.base.errors import InputError
from linsep.export.atomic import replacing
from linsep.export.documents import TYPE, from_document, to_document

Saved = TypeVar("Saved")

FORMAT, VERSION = "linsep model", 1
_DOCUMENT = "model.json"
# Members are written uncompressed. A file that was zipped anew may unpack to this much.
_MOST_GROWTH, _ALLOWANCE = 20, 1 << 22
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


def write_model(model: Any, path: str | os.PathLike[str]) -> None:
    arrays: dict[str, np.ndarray] = {}

    def store(array: np.ndarray) -> dict[str, str]:
        arrays[name := f"arrays/{len(arrays)}.npy"] = array
        return {TYPE: "array", "file": name}

    header = {"format": FORMAT, "version": VERSION, "written_by": f"linsep {__version__}"}
    document = json.dumps({**header, "model": to_document(model, store)}, allow_nan=False)
    # ZipInfo's fixed date makes the same model the same bytes.
    with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_DOCUMENT), document)
        for name, array in arrays.items():
            is_large = array.nbytes > 1 << 30
            with archive.open(zipfile.ZipInfo(name), "w", force_zip64=is_large) as member:
                np.lib.format.write_array(member, array, version=(1, 0), allow_pickle=False)


def read_model(
    path: str | os.PathLike[str], kind: type[Saved], check: Callable[[Saved, int], None]
) -> Saved:
    """`check(model, n_bytes)` raises ValueError if the parts of a model do not fit together."""
    with Path(path).open("rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                members = _Members(archive, os.fstat(file.fileno()).st_size)
                document = json.loads(members.take(_DOCUMENT))
                if document["format"] != FORMAT:
                    raise ValueError("it is of another format")
                if (version := document["version"]) == VERSION:
                    model = from_document(document["model"], kind, members.array)
                    check(model, members.n_bytes)
                    return model
                is_newer = version > VERSION
        except _DAMAGE as error:
            raise InputError(
                f"{path} is damaged, or is not a linsep model ({error!s:.200}); "
                "restore it, or fit the model again."
            ) from None
    age, remedy = ("newer", "upgrade linsep") if is_newer else ("older", "fit the model again")
    raise InputError(
        f"{path} has version {version} of the model format, which is {age} than "
        f"version {VERSION} that this linsep reads; {remedy}."
    )


class _Members:
    """Reads each member once at most, and never more than the file could hold."""

    def __init__(self, archive: zipfile.ZipFile, file_size: int) -> None:
        self.archive = archive
        self.unread = {info.filename: info for info in archive.infolist()}
        self.n_bytes = sum(info.file_size for info in self.unread.values())
        if self.n_bytes > _MOST_GROWTH * file_size + _ALLOWANCE:
            raise ValueError("it claims far more content than its size allows")
        if any(info.compress_size > file_size for info in self.unread.values()):
            raise ValueError("a part claims to be larger than the whole")

    def take(self, name: str) -> bytes:
        if (info := self.unread.pop(name, None)) is None:
            raise ValueError(f"{name} is missing")
        if info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise ValueError(f"{name} is compressed in an unknown way")
        with self.archive.open(info) as member:
            # Asking for one byte more reaches the end, where the checksum is compared.
            return member.read(info.file_size + 1)

    def array(self, node: dict) -> np.ndarray:
        content = self.take(node["file"])
        stream = io.BytesIO(content)
        np.lib.format.read_magic(stream)
        shape, is_fortran, dtype = np.lib.format.read_array_header_1_0(stream)
        if dtype.kind not in "biuf" or max(shape, default=0) > self.n_bytes:
            raise ValueError(f"{node['file']} is not an array of numbers")
        if math.prod(shape) * dtype.itemsize != len(content) - stream.tell():
            raise ValueError(f"{node['file']} is not of the size that it claims")
        array = np.frombuffer(content, dtype, offset=stream.tell())
        return array.reshape(shape, order="F" if is_fortran else "C").astype(
            dtype.newbyteorder("=")
        )
