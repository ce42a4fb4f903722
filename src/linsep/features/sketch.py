"""A few thousand values that stand for all of a column's, each with the same weight."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np

from linsep.base.arrays import Array
from linsep.designs import Rows

# So many values add about 0.002 to a stability index of ten bins. Wide tables keep fewer.
MOST_VALUES, _FEWEST_VALUES, _ALL_VALUES = 4096, 1024, 2**18
_GOLDEN_RATIO = (1 + 5**0.5) / 2


def sketch_size(n_columns: int) -> int:
    return min(max(_ALL_VALUES // max(n_columns, 1), _FEWEST_VALUES), MOST_VALUES)


def spread_rows(n_rows: int, weight: Array | None, size: int) -> Rows:
    """Pick `size` rows in proportion to their weights, or all if they are few and unweighted."""
    if weight is None or not n_rows:
        return slice(None) if n_rows <= size else (_fractions(size) * n_rows).astype(np.intp)
    below = np.cumsum(weight)
    return np.searchsorted(below[:-1], _fractions(size) * below[-1], side="right")


class Sketch:
    """The picked `values` of rows that weigh `total`. Those of two batches add."""

    def __init__(self, values: Array, total: float, size: int) -> None:
        self.values, self.total, self.size = values, total, size

    def __add__(self, other: "Sketch") -> "Sketch":
        values = np.concatenate([self.values, other.values])
        if len(values) > self.size:
            sizes = len(self.values), len(other.values), self.size
            values = values[_survivors(*sizes, self.total, other.total)]
        return Sketch(values, self.total + other.total, self.size)


Sketcher = Callable[[Array], Sketch]


def sketcher(n_rows: int, weight: Array | None, size: int) -> Sketcher:
    """Return what sketches each column of one batch."""
    rows, total = spread_rows(n_rows, weight, size), n_rows if weight is None else weight.sum()
    return lambda values: Sketch(values[rows], float(total), size)


@lru_cache(maxsize=4)
def _fractions(size: int) -> Array:
    """Even steps would keep time with rows that repeat in a cycle. These keep time with none."""
    return np.sort(np.arange(1, size + 1) * _GOLDEN_RATIO % 1)


@lru_cache(maxsize=4)  # every column of a table asks the same
def _survivors(n_first: int, n_second: int, size: int, first: float, second: float) -> Array:
    """Choose from each of two sketches in proportion to the weight that it stands for."""
    rng = np.random.default_rng(hash((first, second)) % 2**32)
    n_kept = int(size * first / (first + second) + rng.random())
    n_kept = min(max(n_kept, size - n_second), n_first, size)
    later = n_first + rng.permutation(n_second)[: size - n_kept]
    return np.concatenate([rng.permutation(n_first)[:n_kept], later])
