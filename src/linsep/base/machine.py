"""The cores and the memory that this process may use, within its container's limits."""

import math
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path, PurePosixPath

_MEMBERSHIP = Path("/proc/self/cgroup")
_CGROUPS = Path("/sys/fs/cgroup")
_NO_LIMIT = 2**60  # cgroup v1 spells "none" as a number near 2**63
_USUAL_MEMORY = 8 * 10**9


def usable_cores() -> int:
    """The least of the CPU affinity, the container's quota and `OMP_NUM_THREADS`."""
    affinity = getattr(os, "sched_getaffinity", None)
    limits = [len(affinity(0)) if affinity else os.cpu_count() or 1, *_cpu_quotas()]
    # The variable may list a count for each level of nesting.
    outermost = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    if outermost.isdecimal() and int(outermost) > 0:
        limits.append(int(outermost))
    return min(limits)


def free_memory() -> int:
    """The bytes that are free, on the machine and in the container."""
    limits = []
    with suppress(OSError, IndexError):
        kilobytes = re.findall(r"MemAvailable:\s*(\d+)", Path("/proc/meminfo").read_text())[0]
        limits.append(1024 * int(kilobytes))
    with suppress(AttributeError, OSError, ValueError):
        limits.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    for group, limit in _memory_limits():
        # Cached files count as free, since the kernel drops them when it must.
        used = re.search(r"^(?:anon|total_rss) (\d+)$", _read(group / "memory.stat"), re.MULTILINE)
        limits.append(max(limit - int(used[1]), 0) if used else limit)
    return min(limits, default=_USUAL_MEMORY)


@cache
def _cpu_quotas() -> list[int]:
    quotas = []
    for group in _groups("cpu"):
        files = ("cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us")
        with suppress(ValueError):  # the quota is "max", or there is none
            quota, period = map(int, " ".join(_read(group / name) for name in files).split())
            if quota > 0:
                quotas.append(math.ceil(quota / period))
    return quotas


@cache
def _memory_limits() -> list[tuple[Path, int]]:
    limits = []
    for group in _groups("memory"):
        for name in ("memory.max", "memory.high", "memory.limit_in_bytes"):
            limit = _read(group / name).strip()
            if limit.isdecimal() and int(limit) < _NO_LIMIT:
                limits.append((group, int(limit)))
    return limits


def _groups(controller: str) -> Iterator[Path]:
    """The folders of this process's control group and of those above it, in cgroup v1 or v2."""
    for line in _read(_MEMBERSHIP).splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            root = _CGROUPS / controller if controllers else _CGROUPS
            own = PurePosixPath(path.lstrip("/"))
            yield from (root / group for group in (own, *own.parents))


def _read(path: Path) -> str:
    try:
        return os.fsdecode(path.read_bytes())
    except OSError:
        return ""
