"""Compiled loops for the moments of large blocks."""

from typing import Any

import numpy as np

from linsep.base.compiled import kernel
from linsep.data.designs import Array
from linsep.data.row_kernels import DenseRows, SparseRows, add_row


@kernel
def update_moments(
    rows: DenseRows, label: Array, weight: Array, count: Array, mean: Array, scatter: Array
) -> None:
    """Welford's update, with weights (West, 1979): one read of each value, and no cancellation."""
    for i in range(len(label)):
        if weight[i] == 0:
            continue
        k = label[i]
        before = count[k]
        count[k] += weight[i]
        share = weight[i] / count[k]
        for j in range(mean.shape[1]):
            gap = rows.values[i, j] - rows.centre[j] - mean[k, j]
            mean[k, j] += share * gap
            scatter[k, j] += before * share * gap * gap


@kernel
def add_to_class(rows: Any, label: Array, weight: Array, sums: Array) -> None:
    for i in range(len(label)):
        add_row(rows, i, weight[i], sums[label[i]])


@kernel
def add_powers(rows: SparseRows, label: Array, weight: Array, powers: Array) -> None:
    """Add up each class's values and their squares, which lie side by side in `powers`."""
    for i in range(len(label)):
        k, amount = label[i], weight[i]
        for entry in range(rows.starts[i], rows.starts[i + 1]):
            value, j = rows.values[entry], rows.columns[entry]
            powers[k, j, 0] += amount * value
            powers[k, j, 1] += amount * value * value


@kernel
def tally(rows: SparseRows, label: Array, weight: Array, above: float, sums: Array) -> bool:
    """Add up each class's values, or if `above` is not negative, count the values above it.

    Return whether every value was finite and not negative, which saves a pass to check them.
    """
    is_plain = True
    for i in range(len(label)):
        own, amount = sums[label[i]], weight[i]
        for entry in range(rows.starts[i], rows.starts[i + 1]):
            value = rows.values[entry]
            is_plain &= (value >= 0) & (value < np.inf)
            own[rows.columns[entry]] += amount * (value if above < 0 else value > above)
    return is_plain
