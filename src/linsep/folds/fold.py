"""One split of the rows. A fold reweights rows, and never copies them."""

from dataclasses import dataclass, replace

import numpy as np

from linsep.base.arrays import Array
from linsep.base.hashing import splitmix64
from linsep.folds.copies import Fingerprint
from linsep.sources.source import Block, Source


@dataclass(frozen=True)
class Lottery:
    """Gives each row a fold by a hash of its content, or of its position if there is no
    `fingerprint`. Nothing is kept about the rows, however many they are."""

    fingerprint: Fingerprint | None
    seed: int
    is_held_out: Array  # for each fold

    def holds_out(self, block: Block) -> Array:
        if self.fingerprint is None:
            keys = np.arange(block.start, block.start + block.n_rows)
        else:
            keys = self.fingerprint(block.design).sum(axis=1)
        hashes = splitmix64(keys.astype(np.uint64) + np.uint64(self.seed))
        return self.is_held_out[hashes % np.uint64(len(self.is_held_out))]


@dataclass(frozen=True)
class Fold:
    """The share of each row's weight that trains a model, and the share that scores it.

    `rows` lists positions in increasing order. The `lottery` decides about any other row.
    """

    rows: Array
    trains: Array
    scores: Array
    lottery: Lottery | None = None

    @classmethod
    def from_split(cls, n_rows: int, train: Array, test: Array) -> "Fold":
        """Take whatever indexes rows: positions, which may repeat, or masks."""
        rows = np.arange(n_rows)
        trains, scores = (np.bincount(rows[np.asarray(p)], minlength=n_rows) for p in (train, test))
        return cls(rows, trains, scores)

    def listing(self, source: Source) -> "Fold":
        """Return the same fold with every row of a source listed, which spares drawing again."""
        if self.lottery is None:
            return self
        parts = zip(*source.sum_over(lambda block: [self.shares(block)]), strict=True)
        trains, scores = map(np.concatenate, parts)
        return Fold(np.arange(source.n_rows), trains, scores)

    def training(self, block: Block) -> Block:
        return replace(block, weight=block.weights * self.shares(block)[0])

    def held_out(self, block: Block) -> Block:
        return replace(block, weight=block.weights * self.shares(block)[1])

    def shares(self, block: Block) -> tuple[Array, Array]:
        """Return the training and the held-out share of each of a block's rows."""
        here = slice(*np.searchsorted(self.rows, [block.start, block.start + block.n_rows]))
        if here.stop - here.start == block.n_rows:
            return self.trains[here], self.scores[here]
        scores = np.zeros(block.n_rows)
        if self.lottery is not None:
            scores[:] = self.lottery.holds_out(block)
        trains = 1 - scores
        trains[self.rows[here] - block.start] = self.trains[here]
        scores[self.rows[here] - block.start] = self.scores[here]
        return trains, scores
