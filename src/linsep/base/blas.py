"""Holding BLAS to one thread while ours run, and leaving its limits as the host had them."""

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any


class _Limit:
    """The first holder lowers the libraries' thread counts, and the last one restores them."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.holders = 0
        self.usual: dict[str, tuple[Any, int]] = {}

    def acquire(self, libraries: list[Any]) -> None:
        with self.lock:
            self.holders += 1
            for library in libraries:
                if library.filepath not in self.usual and (count := _threads_of(library)) > 1:
                    self.usual[library.filepath] = library, count
                    _set_threads(library, 1)

    def release(self) -> None:
        with self.lock:
            self.holders -= 1
            if self.holders == 0:
                self.restore()

    def restore(self) -> None:
        for library, count in self.usual.values():
            if _threads_of(library) == 1:  # or else the host has set a count meanwhile
                _set_threads(library, count)
        self.usual.clear()


class _OfThread(threading.local):
    def __init__(self) -> None:
        self.limit = _Limit()


_of_process, _of_thread = _Limit(), _OfThread()


@contextmanager
def serial_blas() -> Iterator[None]:
    """Hold BLAS to one thread, which also makes its sums the same on every run."""
    process_wide, per_thread = _libraries("scipy.linalg" in sys.modules)
    shared, own = _of_process, _of_thread.limit
    shared.acquire(process_wide)
    own.acquire(per_thread)
    try:
        yield
    finally:
        own.release()
        shared.release()


@cache
def _libraries(scipy_is_loaded: bool) -> tuple[list[Any], list[Any]]:
    """The libraries with one count for the process, and those with one for each thread.

    SciPy brings a BLAS of its own, so the search is repeated once it has loaded.
    """
    from threadpoolctl import ThreadpoolController

    libraries = ThreadpoolController().select(user_api="blas").lib_controllers
    per_thread = [
        library
        for library in libraries
        if library.internal_api == "mkl" or getattr(library, "threading_layer", None) == "openmp"
    ]
    return [library for library in libraries if library not in per_thread], per_thread


def _threads_of(library: Any) -> int:
    return library.get_num_threads() or 1


def _set_threads(library: Any, count: int) -> None:
    # From threadpoolctl 3.8, `set_num_threads` reserves OpenBLAS for the first thread that calls
    # it, and ignores all others: the host's, and ours when another fit ends last.
    getattr(library, "_real_set_num_threads", library.set_num_threads)(count)


def _forget_parents_fits() -> None:
    global _of_process
    _of_process.restore()
    _of_process = _Limit()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_parents_fits)
