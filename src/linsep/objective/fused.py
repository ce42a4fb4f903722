"""The two-class loss and its gradient in one compiled pass, which reads each row from memory once."""

from typing import Any

import numpy as np
from numba.extending import register_jitable

from linsep.base.compiled import OPTIONS, kernel
from linsep.data.designs import Array
from linsep.data.designs.design import read_only
from linsep.data.row_kernels import add_row, prefetch_row, row_dot
from linsep.data.sources import Block
from linsep.objective.logistic_terms import logistic_terms

register_jitable(**OPTIONS)(logistic_terms)

_TILE = 16


def fused_derivatives(block: Block, parameters: Array) -> tuple[float, Array, Array]:
    """Return the block's summed loss, gradient and curvature."""
    gradient = np.zeros(len(parameters))
    value, curvature = _accumulate(
        block.design.for_kernels(),
        read_only(np.ascontiguousarray(block.label, np.intp)),
        _or_empty(block.weight),
        _or_empty(block.offset),
        parameters.flatten(),
        gradient,
    )
    return value, gradient[:, np.newaxis], np.array([curvature])


def _or_empty(values: Array | None) -> Array:
    return read_only(np.empty(0) if values is None else np.ravel(values))


@kernel
def _accumulate(
    rows: Any, label: Array, weight: Array, offset: Array, parameters: Array, gradient: Array
) -> tuple[float, float]:
    coef, coef_gradient = parameters[1:], gradient[1:]
    tile = np.empty(_TILE)
    total_loss = total_slope = total_curvature = 0.0
    for start in range(0, len(label), _TILE):
        stop = min(start + _TILE, len(label))
        for i in range(start, stop):
            tile[i - start] = row_dot(rows, i, coef)
        for i in range(start, stop):
            prefetch_row(rows, min(i + _TILE, len(label) - 1))
            score = tile[i - start] + parameters[0] + (offset[i] if len(offset) else 0.0)
            row_weight = weight[i] if len(weight) else 1.0
            away = 1.0 - 2.0 * label[i]
            loss, miss, curvature = logistic_terms(-away * score)
            tile[i - start] = row_weight * away * miss
            total_loss += row_weight * loss
            total_slope += row_weight * away * miss
            total_curvature += row_weight * curvature
        for i in range(start, stop):
            add_row(rows, i, tile[i - start], coef_gradient)
    gradient[0] = total_slope
    return total_loss, total_curvature
