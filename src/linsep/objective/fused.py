"""The two-class loss and its gradient in one compiled pass, reading each row only once."""

from typing import Any

import numpy as np
from numba.extending import register_jitable

from linsep.base.arrays import Array
from linsep.base.compiled import OPTIONS, kernel
from linsep.designs.design import read_only
from linsep.designs.tile_kernels import tile_add, tile_dot, tiles_of
from linsep.objective import simd_math  # noqa: F401  (registers what logistic_terms calls)
from linsep.objective.logistic_terms import logistic_terms
from linsep.sources.source import Block

register_jitable(forceinline=True, **OPTIONS)(logistic_terms)


def fused_derivatives(block: Block, parameters: Array) -> tuple[float, Array, Array]:
    """Return the block's summed loss, gradient and curvature."""
    gradient = np.zeros(len(parameters))
    value, curvature = _accumulate(
        *tiles_of(block.design),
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
    layout: Any,
    tile_size: int,
    label: Array,
    weight: Array,
    offset: Array,
    parameters: Array,
    gradient: Array,
) -> tuple[float, float]:
    coef, coef_gradient, intercept = parameters[1:], gradient[1:], parameters[0]
    scratch, weights, offsets = np.empty(tile_size), np.ones(tile_size), np.zeros(tile_size)
    total_loss = total_slope = total_curvature = 0.0
    for start in range(0, len(label), tile_size):
        tile, labels = scratch[: len(label) - start], label[start:]
        tile_dot(layout, start, coef, tile)
        for i in range(len(tile) if len(weight) else 0):
            weights[i] = weight[start + i]
        for i in range(len(tile) if len(offset) else 0):
            offsets[i] = offset[start + i]
        for i in range(len(tile)):
            away = 1.0 - 2.0 * labels[i]
            loss, miss, curvature = logistic_terms(-away * (tile[i] + intercept + offsets[i]))
            tile[i] = weights[i] * away * miss
            total_loss += weights[i] * loss
            total_slope += tile[i]
            total_curvature += weights[i] * curvature
        tile_add(layout, start, tile, coef_gradient)
    gradient[0] = total_slope
    return total_loss, total_curvature
