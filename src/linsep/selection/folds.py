"""Folds for cross-validation. A fold reweights rows, and never copies them."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from linsep.base.errors import InputError
from linsep.base.notices import Notice, listed
from linsep.data.designs import Array
from linsep.data.sources import Block, Source
from linsep.objective.scaling import column_scaling
from linsep.objective.weights import Headcount

# A class of up to this many rows is dealt out exactly. Chance alone splits a larger one evenly,
# so nothing is kept about its rows, however many they are.
_MOST_DEALT = 20_000


@dataclass(frozen=True)
class Fold:
    """The share of each row's weight that trains a model, and the share that scores it.

    `rows` lists positions in increasing order. Any other row is held out if a hash of its
    position equals `number`.
    """

    rows: Array
    trains: Array
    scores: Array
    number: int = 0
    n_folds: int = 1
    seed: int = 0

    @classmethod
    def from_split(cls, n_rows: int, train: Array, test: Array) -> "Fold":
        """Take whatever indexes rows: positions, which may repeat, or masks."""
        rows = np.arange(n_rows)
        trains, scores = (np.bincount(rows[np.asarray(p)], minlength=n_rows) for p in (train, test))
        return cls(rows, trains, scores)

    def training(self, block: Block) -> Block:
        return replace(block, weight=block.weights * self.shares(block)[0])

    def held_out(self, block: Block) -> Block:
        return replace(block, weight=block.weights * self.shares(block)[1])

    def shares(self, block: Block) -> tuple[Array, Array]:
        """Return the training and the held-out share of each of a block's rows."""
        start, stop = block.start, block.start + block.n_rows
        here = slice(*np.searchsorted(self.rows, [start, stop]))
        if here.stop - here.start == block.n_rows:
            return self.trains[here], self.scores[here]
        drawn = _scrambled(np.arange(start, stop), self.seed) % np.uint64(self.n_folds)
        scores = (drawn == self.number).astype(np.float64)
        trains = 1 - scores
        trains[self.rows[here] - start] = self.trains[here]
        scores[self.rows[here] - start] = self.scores[here]
        return trains, scores


def fold_numbers(label: Array, n_folds: int, seed: Any = 0, groups: Array | None = None) -> Array:
    """Give each row a fold, spreading each class evenly and keeping each group together."""
    rng = np.random.default_rng(seed)
    if groups is None:
        shuffled = rng.permutation(len(label))
        return _deal(shuffled[np.argsort(label[shuffled], kind="stable")], n_folds)
    _, group = np.unique(groups, return_inverse=True)
    n_groups = group.max() + 1
    if n_groups < n_folds:
        raise InputError(f"{n_groups} groups cannot fill {n_folds} folds. Ask for fewer folds.")
    # Groups are dealt by their rarest class, and then by how much of it they hold.
    rarity = np.argsort(np.argsort(np.bincount(label), kind="stable"))[label]
    rarest = np.full(n_groups, rarity.max())
    np.minimum.at(rarest, group, rarity)
    holds = np.bincount(group, rarity == rarest[group])
    return _deal(np.lexsort([rng.random(n_groups), -holds, rarest]), n_folds)[group]


def stratified_folds(
    source: Source,
    count: Headcount,
    n_folds: int,
    seed: int,
    standardize: Any,
    groups: Array | None,
) -> tuple[list[Fold], list[Notice]]:
    """Return as many folds as the classes allow, up to `n_folds`; none if they allow no two.

    Rows are dealt in an order that their values fix, so the folds do not depend on the order in
    which rows arrive, nor on the units of columns that are standardised.
    """
    possible = min(n_folds, int(np.sort(count.cases)[-2]))
    if groups is not None:
        possible = min(possible, len(np.unique(groups)))
    notices = _adaptations(source, count, n_folds, possible)
    if possible < 2:
        return [], notices

    rng = np.random.default_rng(seed)
    is_dealt = (count.rows <= _MOST_DEALT) | (groups is not None)
    direction = rng.standard_normal(source.n_columns)
    if is_dealt.any() and np.any(standardize):
        spread = column_scaling(source).spread
        direction /= np.where(np.logical_and(standardize, spread > 0), spread, 1.0)
    pieces = source.sum_over(_describe_rows, is_dealt, direction)
    rows, label, weight, key = (np.concatenate(part) for part in zip(*pieces, strict=True))
    shares = np.zeros((len(rows), possible))
    if groups is not None:
        shares[np.arange(len(rows)), fold_numbers(label, possible, rng, groups[rows])] = 1
    else:
        order = np.lexsort([weight, key, label])
        counts = weight if count.are_counts else np.ones(len(rows))
        shares[order] = dealt_shares(label[order], counts[order].astype(np.int64), possible, rng)

    folds = []
    for number, share in enumerate(shares.T):
        # A class that would be held out whole could not be learned, so it stays in.
        left = np.bincount(label, 1 - share, source.n_classes)
        share = np.where(left[label] > 0, share, 0.0)
        if share.any() or not is_dealt.all():
            folds.append(Fold(rows, 1 - share, share, number, possible, seed))
    return folds, notices


def dealt_shares(label: Array, counts: Array, n_folds: int, rng: np.random.Generator) -> Array:
    """Split rows that stand for `counts` cases each, just as those cases would be split."""
    if counts.sum(dtype=float) > 10 * len(counts) + 1e6:  # too many to list one by one
        held = rng.multinomial(counts, np.full(n_folds, 1 / n_folds))
    else:
        row = np.repeat(np.arange(len(counts)), counts)
        cell = row * n_folds + fold_numbers(label[row], n_folds, rng)
        held = np.bincount(cell, minlength=len(counts) * n_folds).reshape(-1, n_folds)
    return held / counts[:, np.newaxis]


def _adaptations(source: Source, count: Headcount, wanted: int, possible: int) -> list[Notice]:
    rare = np.asarray(source.classes)[count.cases < wanted].tolist()
    if possible == wanted and not rare:
        return []
    cause = f"There are fewer than {wanted} " + (f"rows of {listed(rare)}" if rare else "groups")
    if possible < 2:
        effect = "too few to choose C by cross-validation"
    elif possible < wanted:
        effect = f"so C was chosen with {possible} folds instead of {wanted}"
    else:
        effect = "so some of the folds that chose C held out none of them"
    return [Notice("folds", (), f"{cause}, {effect}.")]


def _deal(order: Array, n_folds: int) -> Array:
    numbers = np.empty(len(order), np.intp)
    numbers[order] = np.arange(len(order)) % n_folds
    return numbers


def _scrambled(positions: Array, seed: int) -> Array:
    """Hash whole numbers with SplitMix64's finaliser."""
    bits = (positions.astype(np.uint64) + np.uint64(seed)) * np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits = (bits ^ (bits >> np.uint64(shift))) * np.uint64(factor)
    return bits ^ (bits >> np.uint64(31))


def _describe_rows(block: Block, is_dealt: Array, direction: Array) -> list[tuple[Array, ...]]:
    rows = np.flatnonzero(is_dealt[block.label] & (block.weights > 0))
    key = block.design.matvec(direction)[rows] if len(rows) else np.empty(0)
    return [(block.start + rows, block.label[rows], block.weights[rows], key)]
