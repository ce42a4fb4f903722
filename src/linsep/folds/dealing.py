"""Dealing rows out to folds, as cards are dealt, so that each fold gets its part of each class."""

from typing import NamedTuple

import numpy as np

from linsep.base.arrays import Array

# Counted cases are listed one by one, unless they are more than this beyond ten to a row.
_MOST_LISTED = 1_000_000


class Deal(NamedTuple):
    """Triples of a row, a fold, and the share of the row that the fold holds out."""

    row: Array
    fold: Array
    share: Array

    def held_out(self, is_chosen: Array, n_rows: int) -> Array:
        """Return the share of each row that lies in the chosen folds."""
        shares = np.bincount(self.row, self.share * is_chosen[self.fold], n_rows)
        return np.round(shares, 12).astype(np.float64)  # so that a whole row is exactly 1


def deal_groups(
    group: Array,
    label: Array,
    cases: Array,
    n_folds: int,
    rng: np.random.Generator,
    stratum: Array | None = None,
) -> Deal:
    """Keep each group whole. Groups are numbered from 0, and a row stands for its `cases`."""
    n_groups = group.max() + 1
    # Groups are dealt stratum by stratum, by their rarest class, then by how much of it they hold.
    rarity = np.argsort(np.argsort(np.bincount(label, cases), kind="stable"))[label]
    rarest = np.full(n_groups, rarity.max())
    np.minimum.at(rarest, group, rarity)
    holds = np.bincount(group, cases * (rarity == rarest[group]))
    strata = np.zeros(n_groups, np.intp)
    if stratum is not None:
        strata[group] = stratum
    fold = _in_turn(np.lexsort([rng.random(n_groups), -holds, rarest, strata]), n_folds)
    return Deal(np.arange(len(group)), fold[group], np.ones(len(group)))


def deal_cases(
    order: Array, kind: Array, cases: Array, n_folds: int, rng: np.random.Generator
) -> Deal:
    """Split rows just as the cases that they stand for would be split, kind by kind.

    `order` sorts the rows by their content, so that the order in which they came does not matter.
    """
    counts = np.maximum(np.rint(cases[order]), 1).astype(np.int64)
    if counts.sum(dtype=float) > 10 * len(counts) + _MOST_LISTED:
        held = rng.multinomial(counts, np.full(n_folds, 1 / n_folds)) / counts[:, np.newaxis]
        return Deal(order.repeat(n_folds), np.tile(np.arange(n_folds), len(order)), held.ravel())
    row = order.repeat(counts)
    fold = _in_turn(by_kind(rng.permutation(len(row)), kind[row]), n_folds)
    return Deal(row, fold, (1 / counts).repeat(counts))


def by_kind(order: Array, kind: Array) -> Array:
    """Sort some positions by their kind, and keep their order within each."""
    small = kind.astype(np.min_scalar_type(kind.max(initial=0)))  # which NumPy sorts by radix
    return order[np.argsort(small[order], kind="stable")]


def periods(time: Array, cases: Array, n_periods: int) -> Array:
    """Number successive periods of about equal size from 0. Equal times share a period."""
    _, moment = np.unique(time, return_inverse=True)
    sizes = np.bincount(moment, cases)
    middles = (np.cumsum(sizes) - sizes / 2) / sizes.sum()
    return np.unique((middles * n_periods).astype(np.intp), return_inverse=True)[1][moment]


def _in_turn(order: Array, n_folds: int) -> Array:
    numbers = np.empty(len(order), np.intp)
    numbers[order] = np.arange(len(order)) % n_folds
    return numbers
