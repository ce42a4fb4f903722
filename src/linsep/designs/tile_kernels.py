"""Products with a tile of neighbouring rows from inside kernels, for every layout."""

from typing import Any, NamedTuple

import numpy as np
from numba.extending import overload, register_jitable
from numpy.lib.stride_tricks import as_strided

from linsep.base.arrays import Array
from linsep.base.compiled import IS_DISABLED, OPTIONS, prefetch
from linsep.base.errors import InputError
from linsep.designs import Dense, Design
from linsep.designs.design import read_only
from linsep.designs.row_kernels import SparseRows, add_row, row_dot

_INSIDE_KERNELS: Any = {**OPTIONS, "_nrt": False}

# Loading ahead takes turns with arithmetic on so many entries, which keeps both going.
_STRETCH = 128


class Lines(NamedTuple):
    """A dense matrix as contiguous lines, `stride` apart: rows in C order, columns in Fortran's."""

    flat: Array
    stride: int
    are_rows: bool
    centre: Array
    zeros: Array


def tiles_of(design: Design) -> tuple[Any, int]:
    """Return the design's layout, and how many rows of it make a tile."""
    if IS_DISABLED:  # `tile_dot` and `tile_add` have no body in Python
        raise InputError("A fit of this size needs compiled code: unset NUMBA_DISABLE_JIT.")
    if not isinstance(design, Dense):
        return design.for_kernels(), 256
    values = design.values
    size, width = values.itemsize, values.shape[1]
    if (
        values.dtype not in (np.float32, np.float64)
        or size not in values.strides
        or min(values.strides) < 0
        or not values.flags.aligned
    ):
        values = values.astype(np.float32 if size <= 2 else np.float64)
        size = values.itemsize
    are_rows = values.strides[1] == size and (width > 1 or values.strides[0] > size)
    n_rows = max(2048 // width // 8 * 8, 8) if are_rows else max(2**16 // width // 64 * 64, 256)
    reach = int(np.subtract(values.shape, 1) @ values.strides) // size + 1
    lines = Lines(
        as_strided(values, (reach * (values.size > 0),), (size,), writeable=False),
        values.strides[0 if are_rows else 1] // size,
        bool(are_rows),
        read_only(np.zeros(width) if design.centre is None else design.centre),
        read_only(np.zeros(n_rows)),
    )
    return lines, n_rows


def tile_dot(layout: Any, start: int, coef: Array, out: Array) -> None:
    """Set out to X[start : start + len(out)] @ coef."""


def tile_add(layout: Any, start: int, scales: Array, out: Array) -> None:
    """Add scales @ X[start : start + len(scales)] to out, and start loading the next tile."""


@overload(tile_dot, jit_options=_INSIDE_KERNELS, strict=False)
def _tile_dot(layout: Any, start: Any, coef: Any, out: Any) -> Any:
    def sparse(layout: SparseRows, start: int, coef: Array, out: Array) -> None:
        for i in range(len(out)):
            out[i] = row_dot(layout, start + i, coef)

    def dense(layout: Lines, start: int, coef: Array, out: Array) -> None:
        for i in range(len(out)):
            out[i] = 0.0
        stride, centre, zeros = layout.stride, layout.centre, layout.zeros
        if layout.are_rows:
            _dot_lines(layout.flat[start * stride :], stride, centre, zeros, coef, out)
        else:
            _add_lines(layout.flat[start:], stride, zeros, centre, coef, out, 0)

    return dense if layout.instance_class is Lines else sparse


@overload(tile_add, jit_options=_INSIDE_KERNELS, strict=False)
def _tile_add(layout: Any, start: Any, scales: Any, out: Any) -> Any:
    def sparse(layout: SparseRows, start: int, scales: Array, out: Array) -> None:
        for i in range(len(scales)):
            add_row(layout, start + i, scales[i], out)

    def dense(layout: Lines, start: int, scales: Array, out: Array) -> None:
        stride, centre, zeros = layout.stride, layout.centre, layout.zeros
        if layout.are_rows:
            ahead = len(scales) * stride
            _add_lines(layout.flat[start * stride :], stride, centre, zeros, scales, out, ahead)
        else:
            _dot_lines(layout.flat[start:], stride, zeros, centre, scales, out)

    return dense if layout.instance_class is Lines else sparse


# Entry j of line i is flat[i * stride + j] - along[j] - across[i]. Taking four lines at a time
# loads each entry of the vector once for all four. At the end, the last line fills the gaps.


@register_jitable(**_INSIDE_KERNELS)
def _dot_lines(
    flat: Array, stride: int, along: Array, across: Array, vector: Array, out: Array
) -> None:
    """Add to out[i] the product of line i with the vector."""
    last = len(out) - 1
    for a in range(0, len(out), 4):
        b, c, d = min(a + 1, last), min(a + 2, last), min(a + 3, last)
        line_a, line_b, line_c = flat[a * stride :], flat[b * stride :], flat[c * stride :]
        line_d = flat[d * stride :]
        shift_a, shift_b, shift_c, shift_d = across[a], across[b], across[c], across[d]
        sum_a = sum_b = sum_c = sum_d = 0.0
        for j in range(len(vector)):
            sum_a += (line_a[j] - (along[j] + shift_a)) * vector[j]
            sum_b += (line_b[j] - (along[j] + shift_b)) * vector[j]
            sum_c += (line_c[j] - (along[j] + shift_c)) * vector[j]
            sum_d += (line_d[j] - (along[j] + shift_d)) * vector[j]
        out[a], out[b], out[c], out[d] = (
            out[a] + sum_a,
            out[b] + sum_b,
            out[c] + sum_c,
            out[d] + sum_d,
        )


@register_jitable(**_INSIDE_KERNELS)
def _add_lines(
    flat: Array, stride: int, along: Array, across: Array, scales: Array, out: Array, ahead: int
) -> None:
    """Add to out each line i times scales[i]. Load the lines that lie `ahead` meanwhile."""
    last = len(scales) - 1
    for a in range(0, len(scales), 4):
        b, c, d = min(a + 1, last), min(a + 2, last), min(a + 3, last)
        line_a, line_b, line_c = flat[a * stride :], flat[b * stride :], flat[c * stride :]
        line_d = flat[d * stride :]
        shift_a, shift_b, shift_c, shift_d = across[a], across[b], across[c], across[d]
        scale_a, scale_b = scales[a], scales[b] * (b > a)
        scale_c, scale_d = scales[c] * (c > b), scales[d] * (d > c)
        for first in range(0, len(out), _STRETCH):
            stop = min(first + _STRETCH, len(out))
            for j in range(first, stop if ahead else 0, 64 // flat.itemsize):
                for line in range(4):
                    prefetch(line_a, ahead + line * stride + j)
            for j in range(np.uint64(first), np.uint64(stop)):
                out[j] += (
                    scale_a * (line_a[j] - (along[j] + shift_a))
                    + scale_b * (line_b[j] - (along[j] + shift_b))
                    + scale_c * (line_c[j] - (along[j] + shift_c))
                    + scale_d * (line_d[j] - (along[j] + shift_d))
                )
