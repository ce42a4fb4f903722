"""A list that moves to a temporary file once it outgrows its share of memory."""

import errno
import mmap
import os
import pickle
import shutil
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import suppress
from itertools import accumulate
from typing import IO, Any, Generic, TypeVar

from linsep.base.errors import InputError

Item = TypeVar("Item")

_ALIGNMENT = 64
_COPIED_SHARE = 16
# Other programs need the disk too.
_SPARE_SHARE = 0.02
_MOST_SPARE = 1 << 30
# Mapping all pages at once is quicker than a fault for each.
_MAPPING: dict[str, int] = (
    {"flags": mmap.MAP_SHARED | mmap.MAP_POPULATE, "prot": mmap.PROT_READ}
    if hasattr(mmap, "MAP_POPULATE")
    else {"access": mmap.ACCESS_READ}
)


class DiskFull(InputError):
    """The temporary file cannot be written."""


class Spool(Generic[Item]):
    """Items to be read many times. Arrays come back from disk read-only, large ones uncopied.

    The file has no name, so no other user can open it and it vanishes however the process ends.
    """

    def __init__(self, room: int, subject: str) -> None:
        self.room = room
        self.subject = subject
        self.n_bytes = 0
        self._held: list[Item] = []
        self._file: IO[bytes] | None = None
        # For each item on disk: where it starts, and the sizes of its pieces.
        self._places: list[tuple[int, list[int]]] = []

    @property
    def is_in_memory(self) -> bool:
        return self._file is None

    def __len__(self) -> int:
        return len(self._held) + len(self._places)

    def __iter__(self) -> Iterator[Item]:
        return map(self.__getitem__, range(len(self)))

    def append(self, item: Item) -> None:
        pieces = _pickled(item)
        self.n_bytes += sum(piece.nbytes for piece in pieces)
        if self.n_bytes <= self.room:
            self._held.append(item)
            return
        folder = _folder()
        try:
            if self._file is None:
                self._file = tempfile.TemporaryFile(prefix="linsep-", dir=folder)  # noqa: SIM115
                weakref.finalize(self, _discard, self._file)
            while self._held:
                self._write(self._file, _pickled(self._held.pop(0)), folder)
            self._write(self._file, pieces, folder)
        except OSError as error:
            raise DiskFull(
                f"{self.subject} needs a temporary file in {folder}, which cannot be written "
                f"({error.strerror}). Free some space, or set TMPDIR to a folder on a larger disk."
            ) from None

    def __getitem__(self, index: int) -> Item:
        if self._file is None:
            return self._held[index]
        start, sizes = self._places[index]
        starts = [0, *accumulate(_rounded_up(size, _ALIGNMENT) for size in sizes)]
        view = memoryview(mmap.mmap(self._file.fileno(), starts[-1], offset=start, **_MAPPING))
        head, *buffers = (view[at : at + size] for at, size in zip(starts, sizes, strict=False))
        # A view keeps the whole item in memory, and callers may collect small parts such as labels.
        small = starts[-1] // _COPIED_SHARE
        return pickle.loads(head, buffers=[bytes(b) if b.nbytes < small else b for b in buffers])

    def _write(self, file: IO[bytes], pieces: list[memoryview], folder: str) -> None:
        disk = shutil.disk_usage(folder)
        if disk.free < min(_SPARE_SHARE * disk.total, _MOST_SPARE):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        start = file.seek(_rounded_up(file.tell(), mmap.ALLOCATIONGRANULARITY))
        for piece in pieces:
            file.write(piece)
            file.write(bytes(-piece.nbytes % _ALIGNMENT))
        file.flush()
        self._places.append((start, [piece.nbytes for piece in pieces]))


def pickled_size(item: Any) -> int:
    return sum(piece.nbytes for piece in _pickled(item))


def _pickled(item: Any) -> list[memoryview]:
    """The pickle, followed by views of the item's arrays."""
    buffers: list[pickle.PickleBuffer] = []
    head = pickle.dumps(item, protocol=5, buffer_callback=buffers.append)
    return [memoryview(head), *(buffer.raw() for buffer in buffers)]


def _rounded_up(size: int, unit: int) -> int:
    return size + -size % unit


def _discard(file: IO[bytes]) -> None:
    # Closing tries once more to write what a full disk refused.
    with suppress(OSError):
        file.close()


def _folder() -> str:
    """/tmp is often held in memory, which would defeat the purpose."""
    usual = tempfile.gettempdir()
    is_default = usual == "/tmp" and "TMPDIR" not in os.environ
    return "/var/tmp" if is_default and os.access("/var/tmp", os.W_OK) else usual
