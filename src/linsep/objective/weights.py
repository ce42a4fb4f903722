"""What a source's weights mean: whole numbers count repeated rows, and any others are relative."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from linsep.data.designs import Array
from linsep.data.sources import Block, Source, class_totals


class Headcount(NamedTuple):
    """How many cases a source's rows stand for."""

    rows: Array  # each class's rows of positive weight
    totals: Array  # and their summed weight
    n_fractional: int = 0  # rows whose weight is not a count
    n_offset: int = 0  # rows with an offset
    unit: float = 1.0  # what `per_observation` divided the weights by

    @property
    def are_counts(self) -> bool:
        return not self.n_fractional

    @property
    def cases(self) -> Array:
        """Each class's cases. Unless the weights are counts, a row is one case."""
        return self.totals if self.are_counts else self.rows

    @property
    def n_obs(self) -> int:
        return round(self.cases.sum())


def count_cases(source: Source) -> Headcount:
    if source.census.is_plain:
        return Headcount(source.census.totals.astype(np.intp), source.census.totals)
    return Headcount(*source.sum_over(_block_headcount, source.n_classes))


def per_observation(source: Source) -> tuple[Source, Headcount]:
    """Scale relative weights to a mean of 1, so that no result depends on their unit."""
    count = count_cases(source)
    if count.are_counts:
        return source, count
    unit = float(count.totals.sum() / count.rows.sum())
    return source.map(divide_weights, unit), count._replace(totals=count.totals / unit, unit=unit)


def divide_weights(block: Block, unit: float) -> Block:
    return replace(block, weight=block.weights / unit)


def _block_headcount(block: Block, n_classes: int) -> tuple[Array, Array, int, int]:
    weight = block.weights
    is_count = (weight == np.floor(weight)) & (weight < 2**53)  # from there, every float is whole
    return (
        np.bincount(block.label[weight > 0], minlength=n_classes),
        class_totals(block, n_classes),
        int(np.count_nonzero(~is_count)),
        0 if block.offset is None else block.n_rows,
    )
