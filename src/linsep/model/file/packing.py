"""Coefficients that are mostly 0, or have few digits, in fewer bytes. Nothing is rounded."""

from typing import Any, NamedTuple

import numpy as np

from linsep.base.arrays import Array

# A smaller array stays plain, which other programs read more easily.
_LEAST_PACKED_BYTES = 1 << 13
# So many columns show at once that most arrays need all their digits.
_PROBED = 64


class Packed(NamedTuple):
    """A matrix by columns: how many entries of each are not 0, their rows, and their values."""

    counts: Array
    rows: Array
    values: Array

    @property
    def n_bytes(self) -> int:
        return sum(array.nbytes for array in self)


def narrowest(values: Array, *dtypes: Any) -> Array:
    """Return the values in the first of the types that holds them exactly, or else as they are."""
    for dtype in dtypes:
        with np.errstate(over="ignore"):
            parts = values[..., :_PROBED], values
            if all(np.array_equal(part.astype(dtype), part) for part in parts):
                return values.astype(dtype, copy=False)
    return values


def packed(matrix: Array) -> Packed | None:
    """Return None unless that halves the size."""
    if matrix.ndim != 2 or matrix.dtype.kind != "f" or matrix.nbytes < _LEAST_PACKED_BYTES:
        return None
    index = np.min_scalar_type(len(matrix))
    bytes_each = index.itemsize + narrowest(matrix[:, :_PROBED], np.float16).itemsize
    if 2 * np.count_nonzero(matrix) * bytes_each > matrix.nbytes:
        return None
    is_kept = matrix.T != 0
    rows = np.broadcast_to(np.arange(len(matrix), dtype=index), is_kept.shape)[is_kept]
    values = narrowest(matrix.T[is_kept], np.float16, np.float32)
    found = Packed(is_kept.sum(axis=1, dtype=index), rows, values)
    return found if 2 * found.n_bytes <= matrix.nbytes else None


def unpacked(parts: Packed, n_rows: int, dtype: str) -> Array:
    """Raise ValueError if the parts do not fit together."""
    counts, rows, values = parts
    fits = counts.dtype.kind == rows.dtype.kind == "u" and values.dtype.kind == "f"
    fits = fits and counts.ndim == 1 and int(counts.max(initial=0)) <= n_rows
    fits = fits and rows.shape == values.shape == (counts.sum(),) and bool((rows < n_rows).all())
    if not fits or dtype not in ("float32", "float64"):
        raise ValueError("a sparse array is amiss")
    matrix = np.zeros((len(counts), n_rows), dtype)
    matrix[np.repeat(np.arange(len(counts)), counts.astype(np.intp)), rows] = values
    return matrix.T
