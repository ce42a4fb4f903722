"""Coarser copies of a fitted axis: fewer knots or levels for pairs, and a few bins for steps.

Each comes with the place in it of each of the finer axis's nodes, so no row is read again.
"""

from dataclasses import replace

import numpy as np

from linsep.base.arrays import Array
from linsep.classifiers.additive.axes import Axis, level_axis, number_axis
from linsep.classifiers.additive.knots import best_cuts, evenly_spaced
from linsep.model.recipe.local_bases import Hats, Pooled, Steps

LEVELS_IN_PAIRS = 32
# Pairs have a knot for each cube root of the number of rows, within limits. A column of few
# values, such as the days of a month, keeps them all.
_FEWEST_KNOTS, _MOST_KNOTS, _FEW_VALUES = 12, 24, 40
# A curve that climbs and falls by this much in log odds draws a third of the knots to its slopes.
_CLIMB = 0.5


def for_pairs(axis: Axis, shape: Array, n_rows: float) -> tuple[Axis, Array] | None:
    """`shape` is the axis's fitted main effect. Return None if the axis is coarse enough."""
    factor, profile = axis.factor, axis.profile
    if isinstance(factor, Pooled) and len(factor.codes) > LEVELS_IN_PAIRS:
        kept = commonest(axis.shares[:-1])
        levels, codes = tuple(factor.levels[i] for i in kept), tuple(factor.codes[i] for i in kept)
        places = np.full(factor.n_columns, len(kept))
        places[kept] = range(len(kept))
        shares = np.bincount(places, axis.shares, len(kept) + 1)
        return level_axis(Pooled(factor.column, levels, codes), shares), places
    count = int(np.clip(n_rows ** (1 / 3), _FEWEST_KNOTS, _MOST_KNOTS)) + 1
    if not isinstance(factor, Hats) or profile is None or len(factor.knots) <= count:
        return None
    if len(profile.values) <= _FEW_VALUES:
        return None
    knots = np.array(factor.knots)
    climb = np.r_[0, np.cumsum(np.linalg.norm(np.diff(shape[:-1], axis=0), axis=1))]
    spacing = np.interp(knots, profile.values, profile.ranks) + climb / (climb[-1] + _CLIMB)
    coarse = replace(factor, knots=tuple(knots[evenly_spaced(spacing, count)].tolist()))
    points = coarse.grid[0]
    places = np.interp(factor.grid[0] / 2, points / 2, np.arange(len(points)))
    return number_axis(coarse, profile), np.append(places, len(points))


def into_bins(
    axis: Axis, shape: Array, information: float, is_paired: bool
) -> tuple[Axis, Array] | None:
    """Keep the few cuts that the fitted `shape` needs. `information` is the rows' curvature.

    A column that the user has put in a pair needs cuts even if it has no effect alone.
    """
    factor, profile = axis.factor, axis.profile
    if not isinstance(factor, Steps) or profile is None:
        return None
    kept = best_cuts(shape[:-1], information * axis.shares[:-1])
    if is_paired and not len(kept):
        kept = np.unique(len(factor.cuts) * np.arange(1, 4) // 4)[: len(factor.cuts)]
    coarse = replace(factor, cuts=tuple(factor.cuts[i] for i in kept))
    places = np.searchsorted(kept, np.arange(len(factor.cuts) + 1))
    return number_axis(coarse, profile), np.append(places, len(kept) + 1)


def commonest(shares: Array) -> list[int]:
    """The levels that pairs tell apart, in their own order."""
    return sorted(np.argsort(-np.round(shares, 12), kind="stable")[:LEVELS_IN_PAIRS].tolist())
