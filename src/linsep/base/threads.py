"""Threads: ours run blocks of rows, so BLAS keeps to one thread meanwhile."""

import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache, cached_property
from numbers import Integral
from typing import TypeVar

from linsep.base.blas import serial_blas
from linsep.base.errors import InputError
from linsep.base.machine import usable_cores

Item = TypeVar("Item")
Result = TypeVar("Result")

_worker = threading.local()


def thread_count(n_jobs: int | None) -> int:
    """Read `n_jobs`: None and -1 mean every usable core, -2 all but one, and so on."""
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise InputError(f"n_jobs must be None or a whole number other than 0, not {n_jobs!r}.")
    if n_jobs is not None and n_jobs > 0:
        return int(n_jobs)
    return max(1, usable_cores() + 1 + (n_jobs or -1))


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
    task = serial_blas()(function)  # some libraries keep a count for each thread
    pending: deque[Future[Result]] = deque()
    with serial_blas():
        try:
            for item in items:
                pending.append(_submit(pool, task, item))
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


def _submit(pool: ThreadPoolExecutor, task: Callable[[Item], Result], item: Item) -> Future[Result]:
    try:
        return pool.submit(task, item)
    except RuntimeError as error:
        if "shutdown" not in str(error):
            raise
    # Python closes pools when the main thread ends, though another may still be fitting.
    done: Future[Result] = Future()
    done.set_result(task(item))
    return done


@cache
def _pool(n_threads: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(n_threads, "linsep", setattr, (_worker, "busy", True))


def _forget_parents_threads() -> None:
    _pool.cache_clear()
    if sys.version_info < (3, 12):
        _unlock_cached_properties()


def _unlock_cached_properties() -> None:
    """Python 3.11 gives each one a lock for all instances, which a fit in the parent may hold."""
    modules = (module for name, module in list(sys.modules.items()) if name.startswith("linsep."))
    classes = {
        each for module in modules for each in vars(module).values() if isinstance(each, type)
    }
    for attribute in (each for owner in classes for each in vars(owner).values()):
        if isinstance(attribute, cached_property):
            vars(attribute)["lock"] = threading.RLock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_parents_threads)
