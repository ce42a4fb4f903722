"""Cutting rows into pieces that stay in the cache."""

from itertools import pairwise

import numpy as np

from linsep.base.arrays import Array

CACHED_VALUES = 2**17  # so many stay in a core's cache between one step and the next


def even_slices(length: int, count: int) -> list[slice]:
    count = max(min(count, length), 1)
    return [slice(*ends) for ends in pairwise(length * i // count for i in range(count + 1))]


def around_sets(slices: list[slice], sets: Array) -> list[slice]:
    """Move each cut on to the next place that parts no set. Sets are numbered as they appear."""
    is_edge = np.maximum.accumulate(sets)[:-1] < np.minimum.accumulate(sets[::-1])[-2::-1]
    edges = np.r_[0, np.flatnonzero(is_edge) + 1, len(sets)]
    cuts = edges[edges.searchsorted([0, *(rows.stop for rows in slices)])]
    return [slice(*ends) for ends in pairwise(np.unique(cuts).tolist())]


def narrow_slices(n_rows: int, width: int) -> list[slice]:
    """Cut rows so that an array of this many numbers to a row stays small."""
    return even_slices(n_rows, -(-n_rows // max(2 * CACHED_VALUES // max(width, 1), 256)))
