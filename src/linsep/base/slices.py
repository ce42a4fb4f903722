"""Cutting rows into pieces that stay in the cache."""

from itertools import pairwise

CACHED_VALUES = 2**17  # so many stay in a core's cache between one step and the next


def even_slices(length: int, count: int) -> list[slice]:
    count = max(min(count, length), 1)
    return [slice(*ends) for ends in pairwise(length * i // count for i in range(count + 1))]


def narrow_slices(n_rows: int, width: int) -> list[slice]:
    """Cut rows so that an array of this many numbers to a row stays small."""
    return even_slices(n_rows, -(-n_rows // max(2 * CACHED_VALUES // max(width, 1), 256)))
