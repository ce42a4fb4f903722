"""Drawing rows by their content, so that neither their order nor their batches change the sample.

Equal rows have the same luck, so a row's chance must grow with the number of its copies. Those are
counted in a hash table, which blocks can add up.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from linsep.base.arrays import Array
from linsep.sources.source import Block, Source

_SLOTS_PER_ROW, _MOST_SLOTS = 4, 2**18
_SCRAMBLE = 997  # a key's later digits are as good as random


@dataclass(frozen=True)
class Lots:
    direction: Array  # a row's key is its projection on this
    copies: Array  # the summed weight of the rows in each slot, beyond what chance puts there

    def draw(self, block: Block, chances: Array, values: Array) -> tuple[Array, Array]:
        """Return one of each set of equal rows that is drawn, and values that estimate the sums.

        `chances` are for a unit of weight. Each of their columns is a draw of its own.
        """
        keys = block.design.matvec(self.direction)
        chances = np.minimum(chances * self.copies[_slots(keys, len(self.copies)), None], 1)
        is_drawn = _fraction(_SCRAMBLE * keys)[:, np.newaxis] < chances
        rows = np.flatnonzero(is_drawn.any(axis=1))
        if not len(rows):
            return rows, values[rows]
        rows = rows[np.argsort(keys[rows])]
        scaled = np.where(is_drawn[rows], values[rows] / np.maximum(chances[rows], 1e-300), 0)
        starts = np.flatnonzero(np.diff(keys[rows], prepend=np.nan) != 0)
        return rows[starts], np.add.reduceat(scaled, starts)


class RowDraw:
    """`sizes` holds a typical size for each coefficient, so that units do not matter either.

    `n_cases` is the number of rows, in which one with a count stands for so many.
    """

    def __init__(self, source: Source, sizes: Array, n_cases: float) -> None:
        self._source, self._direction = source, np.cos(np.arange(len(sizes)) ** 2.0) * sizes
        self.n_cases, self._unit = n_cases, float(source.totals.by_class.sum()) / n_cases

    @cached_property
    def lots(self) -> Lots:
        n_slots = min(1 << int(_SLOTS_PER_ROW * self.n_cases + 0.5).bit_length(), _MOST_SLOTS)
        counts = self._source.sum_over(_weight_by_slot, self._direction, n_slots)
        by_chance = np.median(counts) if self.n_cases > n_slots / 2 else 0
        return Lots(self._direction, np.maximum(counts - by_chance, self._unit))


def _fraction(values: Array) -> Array:
    return np.asarray(values - np.floor(values))


def _slots(keys: Array, n_slots: int) -> Array:
    return (_fraction(keys) * n_slots).astype(np.intp) & (n_slots - 1)


def _weight_by_slot(block: Block, direction: Array, n_slots: int) -> Array:
    slots = _slots(block.design.matvec(direction), n_slots)
    return np.bincount(slots, block.weights, n_slots)
