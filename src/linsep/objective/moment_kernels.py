"""Compiled loops for the moments of large blocks."""

from typing import Any

from linsep.base.compiled import kernel
from linsep.data.designs import Array
from linsep.data.row_kernels import DenseRows, add_row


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
