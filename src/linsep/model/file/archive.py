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
from typing import Any

import numpy as np

from linsep import __version__
from linsep.base.atomic import replacing
from linsep.base.errors import InputError
from linsep.model.file.consistency import check_model
from linsep.model.file.documents import TYPE, UnknownPart, from_document, to_document
from linsep.model.fitted import Fitted

FORMAT, VERSION = "linsep model", 1
_DOCUMENT = "model.json"
# Members are written uncompressed. A file that was zipped anew may unpack to this much.
_MOST_GROWTH, _ALLOWANCE = 20, 1 << 22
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


def write_model(model: Fitted, path: str | os.PathLike[str]) -> None:
    arrays: dict[str, np.ndarray] = {}

    def store(array: np.ndarray) -> dict[str, str]:
        arrays[name := f"arrays/{len(arrays)}.npy"] = array
        return {TYPE: "array", "file": name}

    header = {"format": FORMAT, "version": VERSION, "written_by": f"linsep {__version__}"}
    document = json.dumps({**header, "model": to_document(model, store)}, allow_nan=False)
    if len(document) > LARGEST_DOCUMENT:
        raise InputError(
            f"The model's levels, terms and lexicons take over {LARGEST_DOCUMENT >> 20} MiB, which "
            "a model file cannot hold; merge rare levels, or leave their column out."
        )
    # ZipInfo's fixed date makes the same model the same bytes.
    with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_DOCUMENT), document)
        for name, array in arrays.items():
            is_large = array.nbytes > 1 << 30
            with archive.open(zipfile.ZipInfo(name), "w", force_zip64=is_large) as member:
                np.lib.format.write_array(member, array, version=(1, 0), allow_pickle=False)


def read_model(
    path: str | os.PathLike[str], check: Callable[[Fitted], None] | None = None
) -> Fitted:
    """`check` raises ValueError for damage that only the caller can see."""
    with Path(path).open("rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                members = _Members(archive, os.fstat(file.fileno()).st_size)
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
                f"{path} is damaged, or is not a linsep model ({error!s:.200}); "
                "restore it, or fit the model again."
            ) from None
    raise InputError(
        f"{path} has {novelty}, which linsep {__version__} does not know; upgrade linsep."
    )


class _Members:
    """Reads each member once at most, and never more than the file could hold."""

    def __init__(self, archive: zipfile.ZipFile, file_size: int) -> None:
        self.archive, self.file_size = archive, file_size
        self.unread = {info.filename: info for info in archive.infolist()}
        self.n_bytes = sum(info.file_size for info in self.unread.values())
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
