"""Access to single rows from inside kernels, so that an algorithm is written once for all layouts.

`Design.for_kernels` returns one of the layouts. Numba picks each function's body by the layout's
type when it compiles the caller.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numba.extending import overload

from linsep.base.arrays import Array
from linsep.base.compiled import OPTIONS, prefetch

_ONE, _AHEAD = np.uint64(1), np.uint64(64)


class DenseRows(NamedTuple):
    values: Array
    centre: Array


class SparseRows(NamedTuple):
    values: Array
    columns: Array
    starts: Array


def per_layout(dense: Callable[..., Any], sparse: Callable[..., Any]) -> Any:
    """Make a function for kernels whose body depends on the layout of its first argument."""
    bodies = {DenseRows: dense, SparseRows: sparse}

    def function(*arguments: Any) -> Any:
        return bodies[type(arguments[0])](*arguments)  # lessons run dense loops uncompiled

    options: Any = OPTIONS | {"forceinline": True, "_nrt": False}

    @overload(function, jit_options=options, strict=False)
    def choose(*arguments: Any) -> Any:
        return bodies[arguments[0].instance_class]

    return function


def _dense_dot(rows: DenseRows, i: int, coef: Array) -> float:
    total = 0.0
    for j in range(rows.values.shape[1]):
        total += (rows.values[i, j] - rows.centre[j]) * coef[j]
    return total


def _sparse_dot(rows: SparseRows, i: int, coef: Array) -> float:
    # Two sums hide the latency of addition; SIMD would gather, which is slower.
    entry, stop, even, odd = rows.starts[i], rows.starts[i + 1], 0.0, 0.0
    while entry + _ONE < stop:
        even += rows.values[entry] * coef[rows.columns[entry]]
        odd += rows.values[entry + _ONE] * coef[rows.columns[entry + _ONE]]
        entry += _ONE + _ONE
        prefetch(rows.values, entry + _AHEAD)
    if entry < stop:
        even += rows.values[entry] * coef[rows.columns[entry]]
    return even + odd


def _dense_dot_ahead(rows: DenseRows, i: int, coef: Array, following: int) -> float:
    prefetch_row(rows, following)
    return row_dot(rows, i, coef)


def _sparse_dot_ahead(rows: SparseRows, i: int, coef: Array, following: int) -> float:
    # One request for each cache line that is read. All at once, they would stall the processor.
    values, columns = rows.values, rows.columns
    entry, stop, ahead = (
        np.int64(rows.starts[i]),
        np.int64(rows.starts[i + 1]),
        np.int64(rows.starts[following]),
    )
    even = odd = 0.0
    while entry + 8 <= stop:
        for k in range(0, 8, 2):
            first, second = np.uint64(entry + k), np.uint64(entry + k + 1)
            even += values[first] * coef[columns[first]]
            odd += values[second] * coef[columns[second]]
        prefetch(values, ahead)
        prefetch(columns, ahead)
        entry, ahead = entry + 8, ahead + 8
    while entry < stop:
        even += values[entry] * coef[columns[entry]]
        entry += 1
    for rest in range(ahead, min(ahead + 64, np.int64(rows.starts[following + 1])), 8):
        prefetch(values, rest)
        prefetch(columns, rest)
    return even + odd


def _dense_add(rows: DenseRows, i: int, scale: float, out: Array) -> None:
    for j in range(rows.values.shape[1]):
        out[j] += scale * (rows.values[i, j] - rows.centre[j])


def _sparse_add(rows: SparseRows, i: int, scale: float, out: Array) -> None:
    for entry in range(rows.starts[i], rows.starts[i + 1]):
        out[rows.columns[entry]] += scale * rows.values[entry]


def _dense_square(rows: DenseRows, i: int) -> float:
    total = 0.0
    for j in range(rows.values.shape[1]):
        total += (rows.values[i, j] - rows.centre[j]) ** 2
    return total


def _sparse_square(rows: SparseRows, i: int) -> float:
    total = 0.0
    for entry in range(rows.starts[i], rows.starts[i + 1]):
        total += rows.values[entry] ** 2
    return total


def _dense_prefetch(rows: DenseRows, i: int) -> None:
    width = rows.values.shape[1]
    for j in range(0, width, 8):
        prefetch(rows.values, i * width + j)
    prefetch(rows.values, i * width + width - 1)  # rows do not start where cache lines do


def _sparse_prefetch(rows: SparseRows, i: int) -> None:
    for entry in range(np.int64(rows.starts[i]), np.int64(rows.starts[i + 1]), 8):
        prefetch(rows.values, entry)
        prefetch(rows.columns, entry)


row_dot = per_layout(_dense_dot, _sparse_dot)
"""row_dot(rows, i, coef) returns x_i · coef."""

row_dot_ahead = per_layout(_dense_dot_ahead, _sparse_dot_ahead)
"""row_dot_ahead(rows, i, coef, following) returns x_i · coef, and starts loading the next row."""

add_row = per_layout(_dense_add, _sparse_add)
"""add_row(rows, i, scale, out) adds scale * x_i to out."""

row_square = per_layout(_dense_square, _sparse_square)
"""row_square(rows, i) returns x_i · x_i."""

prefetch_row = per_layout(_dense_prefetch, _sparse_prefetch)
"""prefetch_row(rows, i) starts loading a row that will be needed soon."""
