"""The means and spreads of a source's columns."""

from dataclasses import dataclass

import numpy as np

from linsep.data.designs import Array
from linsep.data.sources import Block, Source

# Products of raw values lose about (mean / spread)² of their precision.
_FAR_FROM_ZERO = 100.0


@dataclass(frozen=True)
class Scaling:
    """Weighted means, and summed squared deviations from them. Two merge with `+`."""

    total: float
    mean: Array
    scatter: Array

    @property
    def spread(self) -> Array:
        """Standard deviations with the divisor n; exactly 0 for a constant column."""
        spread = np.sqrt(self.scatter / (self.total or 1))
        return np.where(spread > 4 * np.finfo(float).eps * np.abs(self.mean), spread, 0.0)

    @property
    def safe_centre(self) -> Array:
        """What to subtract to keep products accurate: 0 for most columns, and all sparse ones."""
        return np.where(np.abs(self.mean) > _FAR_FROM_ZERO * self.spread, self.mean, 0.0)

    def __add__(self, other: "Scaling") -> "Scaling":
        total = self.total + other.total
        share = other.total / (total or 1)
        gap = other.mean - self.mean
        between = np.square(gap) * (self.total * share)
        return Scaling(total, self.mean + share * gap, self.scatter + other.scatter + between)


def column_scaling(source: Source) -> Scaling:
    return source.sum_over(block_scaling)


def rough_scaling(source: Source) -> Scaling:
    """Estimate from a few rows of each block, which is enough to find a safe centre."""
    return source.sum_over(_glimpse)


def _glimpse(block: Block) -> Scaling:
    if block.weight is None:
        return block_scaling(block.take(slice(0, None, block.n_rows // 128 | 1)))
    counted = np.flatnonzero(block.weight)
    return block_scaling(block.take(counted[:: len(counted) // 128 | 1]))


def block_scaling(block: Block) -> Scaling:
    weight = block.weights
    total = float(weight.sum())
    design, centre = block.design, np.zeros(block.design.shape[1])
    for _ in range(2):
        mean = design.rmatvec(weight) / (total or 1)
        scatter = np.maximum(design.squares(weight) - total * np.square(mean), 0)
        scaling = Scaling(total, centre + mean, scatter)
        centre = scaling.safe_centre
        if not centre.any():
            break
        design = block.design.centred(centre)  # the subtraction above lost digits: do it again
    return scaling
