"""Which pairs of columns deserve a surface: those whose evidence would rise the most."""

from collections.abc import Sequence
from math import log

import numpy as np

from linsep.base.arrays import Array
from linsep.classifiers.additive.evidence import Mode
from linsep.classifiers.additive.grid import Axes, Grid, gridded_part
from linsep.designs.grid_layout import Layout, Products
from linsep.designs.gridded import Gridded
from linsep.objective.families import Family
from linsep.objective.hessian import block_scores
from linsep.sources.source import Block, Source

# A trial surface is the product of a few of each axis's smoothest functions: so many in all,
_FUNCTIONS, _FEWEST_EACH, _MOST_EACH = 160, 4, 8
# and it has the best of these variances.
_TRIAL_VARIANCES, _CELL_VARIANCES = (0.003, 0.03, 0.3), (0.1, 1.0)
# Beyond its prior odds, the first pair needs this much log evidence, the second half, and so on.
# The first few need at least so much, or false pairs of a narrow table would let in the rest.
_EXTRA_EVIDENCE, _FEW_PAIRS, _LEAST_EVIDENCE = 4.0, 4, 2.5
# While a strong pair is left out, others seem to matter too. Those so much weaker wait a round.
_MOST_TIMES_WEAKER = 30
_DUPLICATE = 0.9995  # the correlation of two axes' smoothest functions


def pair_gains(source: Source, mode: Mode, grid: Grid, axes: Sequence[int]) -> Array:
    """Return the log evidence that each pair of these axes would add, with all else held.

    An axis that only repeats an earlier one, as a price in another currency does, gets -inf.
    """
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
    starts = np.cumsum([0, *(len(functions) for (functions,) in scaled[:-1])])
    slopes, curvatures, gram = source.sum_over(
        _derivatives, family, mode.parameters, products, starts
    )
    gains = [
        np.add.reduceat(np.add.reduceat(_gains(slopes, curvatures, variance), starts, 0), starts, 1)
        for variance in _TRIAL_VARIANCES
    ]
    is_curve = np.array(["rough" in grid.axes[place].shapes for place in axes])
    is_alike = np.square(gram) > _DUPLICATE**2 * np.outer(gram.diagonal(), gram.diagonal())
    is_copy = np.triu(is_alike & is_curve & is_curve[:, np.newaxis], 1).any(axis=0)
    return np.where(is_copy | is_copy[:, np.newaxis], -np.inf, np.max(gains, axis=0))


def cell_gains(source: Source, mode: Mode, grid: Grid, pairs: Sequence[Axes]) -> Array:
    """Return the log evidence that each pair would add with an effect of its own in every cell."""
    one_each = [[np.ones((1, grid.axes[i].factor.n_columns)) for i in pair] for pair in pairs]
    layout = grid.products_of(pairs, one_each).layout
    slopes, curvatures = source.sum_over(_by_cell, mode.objective.family, mode.parameters, layout)
    starts = layout.pairs[:, 2].astype(np.intp)
    gains = [
        np.add.reduceat(_gains(slopes, curvatures, variance), starts)
        for variance in _CELL_VARIANCES
    ]
    return np.asarray(np.max(gains, axis=0))


def _gains(slopes: Array, curvatures: Array, variance: float) -> Array:
    """The log evidence for coefficients of this prior variance, over all scores (PRML 7.97)."""
    each = np.square(slopes) / (curvatures + 1 / variance) - np.log1p(curvatures * variance)
    return np.asarray(each.sum(axis=0) / 2)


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
        needed = log((len(candidates) - rank) / n_before) + _EXTRA_EVIDENCE / n_before
        least = _LEAST_EVIDENCE if n_before <= _FEW_PAIRS else 0
        if gains[a, b] < max(needed, least, gains[is_open].max() / _MOST_TIMES_WEAKER):
            return list(ranked[:rank])
    return list(ranked)


def _derivatives(
    block: Block, family: Family, parameters: Array, products: Products, firsts: Array
) -> tuple[Array, Array, Array]:
    """The loss's derivatives by the product of each two functions; the Gram matrix of some."""
    _, slope, curvature = family.terms(block_scores(block, parameters), block.label)
    slope *= block.weights[:, np.newaxis]
    roots = np.sqrt(curvature * block.weights[:, np.newaxis])
    slopes, curvatures = np.zeros((2, family.n_scores, len(products.first), len(products.first)))
    gram = np.zeros((len(firsts), len(firsts)))
    for rows, values in Gridded(gridded_part(block.design).places, products).chunks():
        squares = np.square(values)
        gram += (values[:, firsts].T * block.weights[rows]) @ values[:, firsts]
        for k in range(family.n_scores):
            slopes[k] += (values.T * slope[rows, k]) @ values
            weighted = squares.T * roots[rows, k]
            curvatures[k] += weighted @ weighted.T
    return slopes, curvatures, gram


def _by_cell(block: Block, family: Family, parameters: Array, layout: Layout) -> tuple[Array, ...]:
    """The loss's slope at each cell, and its curvature there or, between knots, somewhat more."""
    _, *derivatives = family.terms(block_scores(block, parameters), block.label)
    design = gridded_part(block.design)
    return tuple(
        np.array([design.on_grids(layout, values * block.weights) for values in each.T])
        for each in derivatives
    )
