"""How much memory data may take."""

from linsep.base.checks import check_size
from linsep.base.machine import free_memory

_LEAST_BUDGET = 10_000
_LEAST_DEFAULT = 16 << 20
# The allocator reuses arrays below 32 MB. Larger ones are paged in afresh, which triples the time.
_LARGEST_BATCH = 24 << 20

# A number of bytes, a size such as "1GB", or None for the default.
Memory = float | str | None


def memory_budget(memory: str | float | None) -> int:
    """Read a size such as "1GB" or "512MiB" as bytes. None is half of the memory that is free."""
    if memory is None:
        return max(free_memory() // 2, _LEAST_DEFAULT)
    return check_size(memory, "memory", _LEAST_BUDGET, "1GB")


def most_batch_bytes(budget: int, n_threads: int) -> int:
    """Each thread has up to three batches in flight, and each grows while it is worked on."""
    return budget // (24 * n_threads) + 1


def batch_bytes(budget: int, n_threads: int) -> int:
    """The size of batch that is quickest within the budget."""
    return min(most_batch_bytes(budget, n_threads), _LARGEST_BATCH)
