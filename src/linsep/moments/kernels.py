"""Compiled loops for the moments of large blocks."""

from typing import Any

from linsep.base.arrays import Array
from linsep.base.compiled import kernel
from linsep.designs.row_kernels import DenseRows, SparseRows, add_row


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
            delta = rows.values[i, j] - rows.centre[j] - mean[k, j]
            mean[k, j] += share * delta
            scatter[k, j] += before * share * delta * delta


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
def add_counts(rows: SparseRows, label: Array, weight: Array, sums: Array) -> float:
    """Add up each class's values. Return the least, or 0, which saves a pass to check them."""
    least = 0.0
    for i in range(len(label)):
        own, amount = sums[label[i]], weight[i]
        for entry in range(rows.starts[i], rows.starts[i + 1]):
            value = rows.values[entry]
            if value < least:
                least = value
            own[rows.columns[entry]] += amount * value
    return least


@kernel
def add_presences(
    rows: SparseRows, label: Array, weight: Array, above: float, sums: Array
) -> float:
    """Count each class's values above a threshold. Return NaN if a value is not finite."""
    probe = 0.0
    for i in range(len(label)):
        own, amount = sums[label[i]], weight[i]
        for entry in range(rows.starts[i], rows.starts[i + 1]):
            value = rows.values[entry]
            probe += 0.0 * value
            own[rows.columns[entry]] += amount if value > above else 0.0
    return probe
