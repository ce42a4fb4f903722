"""Which pairs of columns deserve a surface: those whose evidence would rise the most."""

from collections.abc import Sequence
from math import log

import numpy as np

from linsep.base.arrays import Array
from linsep.classifiers.additive.evidence import Mode
from linsep.classifiers.additive.grid import Grid, gridded_part
from linsep.designs.grid_layout import Products
from linsep.designs.gridded import Gridded
from linsep.objective.families import Family
from linsep.objective.hessian import block_scores
from linsep.sources.source import Block, Source

# A trial surface is the product of a few of each axis's smoothest functions: so many in all,
_FUNCTIONS, _FEWEST_EACH, _MOST_EACH = 160, 4, 8
# and it has the best of these variances.
_TRIAL_VARIANCES = (0.003, 0.03, 0.3)
# Beyond its prior odds, the first pair needs this much log evidence, the second half, and so on.
_DOUBT = 3.0


def pair_gains(source: Source, mode: Mode, grid: Grid, axes: Sequence[int]) -> Array:
    """Return the log evidence that each pair of these axes would add, with all else held."""
    count = int(np.clip(_FUNCTIONS // len(axes), _FEWEST_EACH, _MOST_EACH))
    scaled = []
    for axis in (grid.axes[place] for place in axes):
        functions, (_, variances, _) = axis.in_pairs
        strength = variances * (np.square(functions) @ axis.shares)
        # Equal levels tie, which rounding must not break.
        top = np.argsort(-np.round(strength, 9), kind="stable")[:count]
        scaled.append([functions[top] * np.sqrt(variances[top, np.newaxis])])
    products = grid.products_of([(place,) for place in axes], scaled)
    family = mode.objective.family
    slopes, curvatures = source.sum_over(_derivatives, family, mode.parameters, products)
    starts = np.cumsum([0, *(len(functions) for (functions,) in scaled[:-1])])
    gains = []
    for variance in _TRIAL_VARIANCES:
        each = np.square(slopes) / (curvatures + 1 / variance) - np.log1p(curvatures * variance)
        gains.append(np.add.reduceat(np.add.reduceat(each.sum(0), starts, 0), starts, 1) / 2)
    return np.asarray(np.max(gains, axis=0))


def best_pairs(gains: Array, is_open: Array, most: int, n_taken: int | None) -> list[list[int]]:
    """Return the best of the open pairs; given how many were taken, only those that are likely.

    The more pairs have proved real, the better the prior odds of the next.
    """
    candidates = np.argwhere(is_open)
    ranked = candidates[np.argsort(-np.round(gains[is_open], 6), kind="stable")[:most]].tolist()
    if n_taken is None:
        return list(ranked)
    for rank, (a, b) in enumerate(ranked):
        n_before = n_taken + rank + 1
        if gains[a, b] < log((len(candidates) - rank) / n_before) + _DOUBT / n_before:
            return list(ranked[:rank])
    return list(ranked)


def _derivatives(
    block: Block, family: Family, parameters: Array, products: Products
) -> tuple[Array, Array]:
    """The loss's first and second derivatives by the product of each two functions."""
    _, slope, curvature = family.terms(block_scores(block, parameters), block.label)
    slope *= block.weights[:, np.newaxis]
    roots = np.sqrt(curvature * block.weights[:, np.newaxis])
    slopes, curvatures = np.zeros((2, family.n_scores, len(products.first), len(products.first)))
    for rows, values in Gridded(gridded_part(block.design).places, products).chunks():
        squares = np.square(values)
        for k in range(family.n_scores):
            slopes[k] += (values.T * slope[rows, k]) @ values
            weighted = squares.T * roots[rows, k]
            curvatures[k] += weighted @ weighted.T
    return slopes, curvatures
