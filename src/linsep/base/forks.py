"""A fork copies no threads, so Polars would wait for ever for those that the parent started."""

import os
import re
import sys
import threading
import time
from contextlib import suppress
from functools import cache
from pathlib import Path

from linsep.base.errors import InputError

_PROCESS = Path("/proc/self")
_FORKED_WITHOUT_EXEC = 0x40  # PF_FORKNOEXEC, among the flags in /proc/self/stat
_FLAGS_AFTER_NAME = 6
_IMPORTER = os.getpid()
_POOL_THREAD = re.compile(rb"polars-\d")
_MOST_LOOKS, _PAUSE = 2000, 0.001
_PATIENCE = 3  # seconds


def require_polars_threads() -> None:
    """Call this before work with Polars: it raises an error where that work would hang."""
    if _has_lost_polars_threads(os.getpid()):
        raise InputError(
            "This process is a fork of one that had used Polars, whose threads do not survive a "
            "fork. Start it with multiprocessing.get_context('spawn'), or fork before the first "
            "table is read."
        )


@cache
def _has_lost_polars_threads(process_id: int) -> bool:
    try:
        fields = (_PROCESS / "stat").read_bytes().rpartition(b")")[2].split()
    except OSError:  # only Linux shows a process's threads
        return process_id != _IMPORTER and "polars" in sys.modules
    if process_id == _IMPORTER and not int(fields[_FLAGS_AFTER_NAME]) & _FORKED_WITHOUT_EXEC:
        return False
    return not (_pool_runs() and _readers_run())


def _pool_runs() -> bool:
    import polars as pl

    before = _thread_names()
    pl.thread_pool_size()  # starts the threads, unless Polars believes that they run
    for _ in range(_MOST_LOOKS):
        names = _thread_names()
        if any(map(_POOL_THREAD.match, names.values())):
            return True
        if names.keys() <= before.keys():
            break
        time.sleep(_PAUSE)  # a new thread takes a moment to name itself
    return False


def _readers_run() -> bool:
    """Polars reads files on other threads, which only a read can start. It may never return."""
    import polars as pl

    probe = threading.Thread(target=lambda: pl.scan_csv(b"a\n1").collect(), daemon=True)
    probe.start()
    probe.join(_PATIENCE)
    return not probe.is_alive() or any(b"tokio" in name for name in _thread_names().values())


def _thread_names() -> dict[str, bytes]:
    names = {}
    for thread in (_PROCESS / "task").iterdir():
        with suppress(OSError):  # it has just ended
            names[thread.name] = (thread / "comm").read_bytes()
    return names
