"""Loops over sparse rows that SciPy runs slowly, or only by sorting a copy."""

import numpy as np

from linsep.base.arrays import Array
from linsep.base.compiled import kernel
from linsep.designs.row_kernels import SparseRows


@kernel
def has_duplicates(rows: SparseRows, n_columns: int) -> bool:
    last_row = np.full(n_columns, -1, np.int32)
    for i in range(len(rows.starts) - 1):
        for entry in range(rows.starts[i], rows.starts[i + 1]):
            if last_row[rows.columns[entry]] == i:
                return True
            last_row[rows.columns[entry]] = i
    return False


@kernel
def half_gram(rows: SparseRows, weight: Array, n_columns: int) -> Array:
    """Return a matrix that gives X.T @ diag(weight) @ X when added to its transpose."""
    half = np.zeros((n_columns, n_columns))
    for i in range(len(weight)):
        for entry in range(rows.starts[i], rows.starts[i + 1]):
            j, weighted = rows.columns[entry], weight[i] * rows.values[entry]
            half[j, j] += weighted * rows.values[entry] / 2
            for earlier in range(rows.starts[i], entry):
                half[j, rows.columns[earlier]] += weighted * rows.values[earlier]
    return half
