"""What a source's weights mean: counts of repeated rows, or sampling weights without a unit."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from linsep.base.arrays import Array
from linsep.base.notices import Notice
from linsep.sources.labels import class_factors
from linsep.sources.source import Block, Source, class_totals

WEIGHT_TYPES = ("auto", "counts", "sampling")

# So many rows for each class, all without a twin of their own class, cannot be chance.
_CONVINCING_ROWS = 20


class CaseCounts(NamedTuple):
    """How many cases a source's rows stand for."""

    rows: Array  # each class's rows of positive weight
    totals: Array  # and their summed weight
    are_counts: bool = True
    n_offset: int = 0  # rows with an offset
    design_effect: float = 1.0  # Kish's: by how much unequal sampling weights inflate a variance
    unit: float = 1.0  # what `per_observation` divided the weights by

    @property
    def cases(self) -> Array:
        """Each class's cases. Unless the weights are counts, a row is one case."""
        return self.totals if self.are_counts else self.rows

    @property
    def n_obs(self) -> int:
        return round(self.cases.sum())


def count_cases(source: Source) -> CaseCounts:
    """Whole numbers are counts, unless the source states its `weight_type`."""
    if source.totals.is_plain:
        return CaseCounts(source.totals.by_class.astype(np.intp), source.totals.by_class)
    total = source.totals.by_class.sum()
    rows, totals, n_fractional, n_offset, squares = source.sum_over(
        _block_case_counts, source.n_classes, total
    )
    are_counts = source.weight_type == "counts" if source.weight_type else not n_fractional
    return CaseCounts(
        rows, totals, are_counts, n_offset, 1.0 if are_counts else rows.sum() * squares
    )


def is_frequency_table(features: Array, label: Array) -> bool:
    """Whether no row is repeated, while the same features recur with different outcomes.

    `features` has a number for each row, equal where their features are. In a sample, rows with
    equal features would have equal outcomes at least as often as different ones.
    """
    _, pattern, sizes = np.unique(features, return_inverse=True, return_counts=True)
    classes, outcome = np.unique(label, return_inverse=True)
    if len(np.unique(pattern * len(classes) + outcome)) < len(label):
        return False
    return bool(sizes[sizes > 1].sum() >= min(len(label) / 2, _CONVINCING_ROWS * len(classes)))


def sampling_notice(name: str) -> Notice:
    message = (
        f"The whole numbers in {name!r} were taken as sampling weights. If each counts so many "
        "separate cases, give weight_type='counts'."
    )
    return Notice("weights", (name,), message)


def per_observation(source: Source) -> tuple[Source, CaseCounts]:
    """Scale relative weights to a mean of 1, so that no result depends on their unit."""
    count = count_cases(source)
    if count.are_counts:
        return source, count
    unit = float(count.totals.sum() / count.rows.sum())
    return source.map(divide_weights, unit), count._replace(totals=count.totals / unit, unit=unit)


def divide_weights(block: Block, unit: float) -> Block:
    return replace(block, weight=block.weights / unit)


def class_weighting(class_weight: Any, source: Source) -> "ClassWeighting":
    """`class_weight` is "balanced", or a factor for some classes."""
    classes = np.asarray(source.classes)
    return ClassWeighting(class_factors(class_weight, classes, source.totals.by_class))


@dataclass(frozen=True)
class ClassWeighting:
    factors: Array

    def __call__(self, block: Block) -> Block:
        return replace(block, weight=block.weights * self.factors[block.label])


def _block_case_counts(
    block: Block, n_classes: int, total: float
) -> tuple[Array, Array, int, int, float]:
    weight = block.weights
    is_count = (weight == np.floor(weight)) & (weight < 2**53)  # from there, every float is whole
    return (
        np.bincount(block.class_codes[weight > 0], minlength=n_classes),
        class_totals(block, n_classes),
        int(np.count_nonzero(~is_count)),
        0 if block.offset is None else block.n_rows,
        float(np.square(weight / total).sum()),
    )
