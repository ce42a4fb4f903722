"""Telling rows apart by their content, and copies from rows that are equal by chance."""

from dataclasses import dataclass

import numpy as np

from linsep.base.arrays import Array, concatenate_each
from linsep.designs import Categorical, Design, placed_parts
from linsep.moments.scaling import Scaling, column_scaling
from linsep.sources.source import Block, Source

# Projections are rounded to this step: far above rounding error, far below a standard deviation.
_STEP = 2.0**-30
# Repeats are judged on this many times the root of the number of rows, or on all. If each row had
# one copy, 200 pairs of them would be drawn.
_ROWS_COMPARED, _FEWEST_COMPARED = 20, 4000
# Chance explains repeats if it would give this share of them. Correlated columns give the rest.
_EXPLAINED = 0.1
# A row of more values than this is as good as unique, as a text or an embedding is.
_FEW_VALUES = 32


@dataclass(frozen=True)
class Fingerprint:
    """Projects each half of a row on a random direction, so that equal rows get equal numbers.

    Columns are standardised first, so their units do not change the result.
    """

    direction: Array
    centre: Array

    @classmethod
    def of(cls, scaling: Scaling, seed: int) -> "Fingerprint":
        std = scaling.std
        direction = np.random.default_rng(seed).standard_normal(len(std))
        return cls(direction / np.where(std > 0, std, np.inf), scaling.safe_centre)

    def __call__(self, design: Design) -> Array:
        """Return two whole numbers for each row."""
        halves, middle = np.zeros((len(self.direction), 2)), _middle(design)
        halves[:middle, 0], halves[middle:, 1] = self.direction[:middle], self.direction[middle:]
        return np.rint(design.centred(self.centre).matvec(halves) / _STEP).astype(np.int64)


def fingerprint_of(source: Source, seed: int) -> Fingerprint:
    return Fingerprint.of(column_scaling(source), seed)


def _middle(design: Design) -> int:
    """Return the column at which to halve a design, without cutting through a column's levels."""
    middle = design.shape[1] // 2
    for part, span in placed_parts(design):
        if isinstance(part, Categorical) and span.start < middle < span.stop:
            return span.start or span.stop
    return middle


def ranks(*keys: Array) -> Array:
    """Number the distinct combinations of some keys from 0, in sorted order."""
    order = np.argsort(keys[0]) if len(keys) == 1 else np.lexsort(keys[::-1])
    is_new = np.zeros(len(order), bool)
    for key in keys:
        in_order = key[order]
        is_new[1:] |= in_order[1:] != in_order[:-1]
    numbers = np.empty(len(order), np.intp)
    numbers[order] = np.cumsum(is_new)
    return numbers


@dataclass(frozen=True)
class Repeats:
    """Whether equal rows are independent cases, and if not, how often the average row occurs."""

    are_by_chance: bool
    multiplicity: float = 1.0


def find_repeats(source: Source, fingerprint: Fingerprint, are_counts: bool) -> Repeats:
    """Equal rows are copies, unless the columns are so few that independent rows would repeat.

    That is so if the two halves of a row, paired at random, would often be equal too; or if short
    rows that are equal differ in their labels, which copies never do.
    """
    share = min(max(_ROWS_COMPARED * source.n_rows**0.5, _FEWEST_COMPARED) / source.n_rows, 1.0)
    prints, label, weight = sampled_prints(source, fingerprint, share)
    cases = weight if are_counts else np.ones(len(weight))
    n_cases = cases.sum()

    def share_of_equal_pairs(numbers: Array) -> float:
        sizes = np.bincount(numbers, cases)
        return float(sizes @ (sizes - 1) / max(n_cases * (n_cases - 1), 1))

    # Most data has no repeats at all, which one plain sort shows.
    sums = np.sort(prints.sum(axis=1))
    if not len(sums) or (cases.max() <= 1 and (sums[1:] != sums[:-1]).all()):
        return Repeats(are_by_chance=False)
    left, right = ranks(prints[:, 0]), ranks(prints[:, 1])
    rows = ranks(left * len(left) + right)
    equal = share_of_equal_pairs(rows)
    if equal <= 0:
        return Repeats(are_by_chance=False)
    rarer, commoner = sorted(map(share_of_equal_pairs, (left, right)))
    # By chance, rows that agree in their more varied half would often differ in the other.
    is_one_half_enough = rarer - equal < _EXPLAINED * rarer * (1 - commoner)
    expected = 0.0 if is_one_half_enough else rarer * commoner
    disagreeing = 1 - share_of_equal_pairs(ranks(rows * source.n_classes + label)) / equal
    is_short = source.totals.n_values <= _FEW_VALUES * source.n_rows
    if expected >= _EXPLAINED * equal or (
        is_short and disagreeing >= _EXPLAINED * (1 - share_of_equal_pairs(label))
    ):
        return Repeats(are_by_chance=True)
    return Repeats(are_by_chance=False, multiplicity=1 + equal * (n_cases / share - 1))


def sampled_prints(source: Source, fingerprint: Fingerprint, share: float) -> list[Array]:
    """Return the fingerprints, labels and weights of a random share of the rows of some weight."""
    return concatenate_each(source.sum_over(_sampled_rows, fingerprint, share))


def _sampled_rows(block: Block, fingerprint: Fingerprint, share: float) -> list[tuple[Array, ...]]:
    if share < 1:  # not evenly spaced rows, which would miss copies that lie side by side
        rng, n_rows = np.random.default_rng(block.start), block.n_rows
        block = block.take(np.sort(rng.choice(n_rows, rng.binomial(n_rows, share), replace=False)))
    rows = np.flatnonzero(block.weights)
    return [(fingerprint(block.design)[rows], block.label[rows], block.weights[rows])]
