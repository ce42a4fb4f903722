"""A file is read several times, and must be the same file each time."""

import platform
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from linsep.base.errors import InputError

Item = TypeVar("Item")


class Changed(InputError):
    """Rows that were read again are not the ones that were read before."""

    @classmethod
    def of(cls, name: str) -> "Changed":
        return cls(f"{name} changed while it was in use. Run this again, or work on a copy.")


@dataclass(frozen=True)
class Stamp:
    """A file's size and times when it was opened, as one machine saw them."""

    path: Path
    name: str
    size: int
    times: tuple[int, int]
    machine: str

    @classmethod
    def of(cls, path: Path, name: str) -> "Stamp":
        status = path.stat()
        times = status.st_mtime_ns, status.st_ctime_ns
        return cls(path, name, status.st_size, times, platform.node())

    def check(self) -> None:
        is_elsewhere = self.machine != platform.node()
        try:
            now = Stamp.of(self.path, self.name)
        except OSError as error:
            if is_elsewhere:
                where = f"{self.path} cannot be read on the machine {platform.node()}"
                raise InputError(f"{where}: {error.strerror}.") from None
            raise Changed.of(self.name) from None
        # Another machine may have a copy of its own, which has other times.
        if now.size != self.size or (now.times != self.times and not is_elsewhere):
            raise Changed.of(self.name) from None


@contextmanager
def unchanged(*stamps: Stamp | None) -> Iterator[None]:
    """Check the files before and after a block. A change also explains any error in it."""
    files = [stamp for stamp in stamps if stamp is not None]
    for stamp in files:
        stamp.check()
    try:
        yield
    except (KeyboardInterrupt, SystemExit, GeneratorExit):
        raise
    except BaseException:  # a panic of Polars is no Exception
        for stamp in files:
            stamp.check()
        raise
    for stamp in files:
        stamp.check()


def watched(stamp: Stamp | None, batches: Iterable[Item]) -> Iterator[Item]:
    """Yield each batch only if the file was the same before and after it was read."""
    remaining = iter(batches)
    while True:
        with unchanged(stamp):
            batch = next(remaining, None)
        if batch is None:
            return
        yield batch
