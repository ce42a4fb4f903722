"""Threads: ours run blocks of rows, so BLAS keeps to one thread meanwhile."""

import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from numbers import Integral
from typing import Any, TypeVar

from linsep.base.errors import InputError

Item = TypeVar("Item")
Result = TypeVar("Result")

_worker = threading.local()


def thread_count(n_jobs: int | None) -> int:
    """Read `n_jobs`: None and -1 mean every core, -2 all but one, and so on."""
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise InputError(f"n_jobs must be None or a whole number other than 0, not {n_jobs!r}.")
    if n_jobs is not None and n_jobs > 0:
        return int(n_jobs)
    affinity = getattr(os, "sched_getaffinity", None)
    cores = len(affinity(0)) if affinity else os.cpu_count() or 1
    return max(1, cores + 1 + (n_jobs or -1))


def parallel_results(
    function: Callable[[Item], Result], items: Iterable[Item], n_threads: int
) -> Iterator[Result]:
    """Yield `function(item)` in order, working only a few items ahead.

    A call from inside another one runs serially, since the cores are taken.
    """
    if n_threads == 1 or hasattr(_worker, "busy"):
        yield from map(function, items)
        return
    pool = _pool(n_threads)
    pending: deque[Future[Result]] = deque()
    with serial_blas():
        try:
            for item in items:
                pending.append(pool.submit(function, item))
                if len(pending) > 2 * n_threads:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            for future in pending:
                future.cancel()


def parallel_map(
    function: Callable[[Item], Result], items: Iterable[Item], n_threads: int
) -> list[Result]:
    items = list(items)
    return list(parallel_results(function, items, n_threads if len(items) > 1 else 1))


@cache
def _pool(n_threads: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(n_threads, "linsep", setattr, (_worker, "busy", True))


@cache
def _blas_libraries(scipy_is_loaded: bool) -> list[Any]:
    """SciPy brings a BLAS of its own, so the search is repeated once it has loaded."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas").lib_controllers


class _BlasLimit:
    """BLAS's thread count is process-wide: the first in lowers it, the last out restores it."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.holders = 0
        self.usual: list[tuple[Any, int]] = []

    def acquire(self) -> None:
        with self.lock:
            if self.holders == 0:
                libraries = _blas_libraries("scipy.linalg" in sys.modules)
                self.usual = [(library, library.get_num_threads()) for library in libraries]
                for library in libraries:
                    library.set_num_threads(1)
            self.holders += 1

    def release(self) -> None:
        with self.lock:
            self.holders -= 1
            if self.holders == 0:
                for library, count in self.usual:
                    library.set_num_threads(count)


_limit = _BlasLimit()


@contextmanager
def serial_blas() -> Iterator[None]:
    """Hold BLAS to one thread, which also makes its sums the same on every run."""
    limit = _limit
    limit.acquire()
    try:
        yield
    finally:
        limit.release()


def _forget_parents_threads() -> None:
    global _limit
    _pool.cache_clear()
    _limit = _BlasLimit()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_parents_threads)
