"""How much memory data may take."""

import os
import re
from contextlib import suppress
from numbers import Real
from pathlib import Path

from linsep.base.errors import InputError

_SIZE = re.compile(r"\s*(\d+\.?\d*)\s*(?:([kmgt])(i?))?b?\s*", re.IGNORECASE)
_LEAST_BUDGET = 10_000
# The allocator reuses arrays below 32 MB. Larger ones are paged in afresh, which triples the time.
_LARGEST_BATCH = 24 << 20
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def memory_budget(memory: str | float | None) -> int:
    """Read a size such as "1GB" or "512MiB" as bytes. None is half of the memory that is free."""
    if memory is None:
        return _free_memory() // 2
    size = float(memory) if isinstance(memory, Real) else 0
    if isinstance(memory, str) and (match := _SIZE.fullmatch(memory)):
        power = " kmgt".index((match[2] or " ").lower())
        size = float(match[1]) * (1024 if match[3] else 1000) ** power
    if not _LEAST_BUDGET <= size < float("inf"):
        raise InputError(f"memory is {memory!r}; give a size with its unit, such as '1GB'.")
    return int(size)


def batch_bytes(budget: int, n_threads: int) -> int:
    """Each thread has up to three batches in flight, and each grows while it is worked on."""
    return min(budget // (24 * n_threads) + 1, _LARGEST_BATCH)


def _free_memory() -> int:
    limits = []
    with suppress(OSError, IndexError):
        kilobytes = re.findall(r"MemAvailable:\s*(\d+)", Path("/proc/meminfo").read_text())[0]
        limits.append(1024 * int(kilobytes))
    with suppress(AttributeError, OSError, ValueError):
        limits.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    for limit in _CONTAINER_LIMITS:
        with suppress(OSError, ValueError):
            limits.append(int(Path(limit).read_text()))
    return min(limits, default=8 * 10**9)
