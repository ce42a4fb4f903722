"""What a source's weights mean: whole numbers count repeated rows, and any others are relative."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from linsep.data.designs import Array
from linsep.data.sources import Block, Source, class_totals


class WeightSums(NamedTuple):
    by_class: Array
    n_rows: int  # those of positive weight
    n_fractional: int
    n_offset: int  # rows with an offset
    unit: float = 1.0  # what `per_observation` divided the weights by

    @property
    def are_counts(self) -> bool:
        return not self.n_fractional

    @property
    def n_obs(self) -> int:
        return round(self.by_class.sum()) if self.are_counts else self.n_rows


def _block_sums(block: Block, n_classes: int) -> tuple[Array, int, int, int]:
    weight = block.weight
    return (
        class_totals(block, n_classes),
        block.n_rows if weight is None else int(np.count_nonzero(weight)),
        0 if weight is None else int(np.count_nonzero(weight != np.round(weight))),
        0 if block.offset is None else block.n_rows,
    )


def per_observation(source: Source) -> tuple[Source, WeightSums]:
    """Scale relative weights to a mean of 1, so that no result depends on their unit."""
    if source.census.is_plain:
        return source, WeightSums(source.census.totals, source.n_rows, 0, 0)
    sums = WeightSums(*source.sum_over(_block_sums, source.n_classes))
    if sums.are_counts:
        return source, sums
    unit = float(sums.by_class.sum() / sums.n_rows)
    return source.map(divide_weights, unit), sums._replace(by_class=sums.by_class / unit, unit=unit)


def divide_weights(block: Block, unit: float) -> Block:
    return replace(block, weight=block.weights / unit)
