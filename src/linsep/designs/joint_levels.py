"""Several categorical columns with few levels, as one code for each combination of levels."""

from collections.abc import Sequence
from math import prod

import numpy as np

from linsep.base.arrays import Array
from linsep.designs.categorical import Categorical


class JointLevels:
    """X = cells @ table, so a product visits each row once, not once for each column."""

    def __init__(self, parts: Sequence[Categorical]) -> None:
        sizes = [part.shape[1] + 1 for part in parts]
        cell = np.zeros(parts[0].shape[0], np.int32)
        for part, size in zip(parts, sizes, strict=True):
            cell *= size
            cell += part.codes + 1
        # The first cell is every column's reference level, which has no indicator.
        self.cells = Categorical(cell - 1, prod(sizes) - 1)
        levels = np.unravel_index(np.arange(1, prod(sizes)), sizes)
        self.table = np.hstack([np.eye(n)[at, 1:] for n, at in zip(sizes, levels, strict=True)])

    def matvec(self, coef: Array) -> Array:
        return self.cells.matvec(self.table @ coef)

    def rmatvec(self, values: Array) -> Array:
        return self.table.T @ self.cells.rmatvec(values)

    def gram(self, weight: Array) -> Array:
        return self.table.T * self.cells.rmatvec(weight) @ self.table
