"""What a pass over the rows costs, and what the stand-ins for the Hessian cost beside it."""

from dataclasses import dataclass

import numpy as np

from linsep.objective.objective import Objective

# No stand-in for the Hessian holds more numbers than this (512 MB).
MAX_HESSIAN_VALUES = 2**26

# A split stand-in treats so many columns exactly, from a sample of so many rows.
COMMON_COLUMNS, COMMON_ROWS = 255, 4000


@dataclass(frozen=True)
class Costs:
    """Rough times in nanoseconds. They come from shapes, not clocks, so that fits repeat."""

    n_rows: int
    size: int  # parameters to a score
    n_scores: int
    width: float  # stored values to a row

    @staticmethod
    def of(objective: Objective) -> "Costs":
        source = objective.source
        return Costs(source.n_rows, *objective.shape, source.census.n_values / source.n_rows)

    @property
    def is_dense(self) -> bool:
        return self.width > self.size / 2 - 1

    @property
    def iteration(self) -> float:
        k = self.n_scores
        per_value = 0.5 + 0.07 * k if self.is_dense else 1.5 + 0.5 * k
        return 5e4 + self.n_rows * (self.width * per_value + 15 * k) + 40 * self.size * k

    @property
    def suits_newton(self) -> bool:
        return self.full(self.n_rows) < max(2 * self.iteration, 1e6)

    @property
    def wants_every_row(self) -> bool:
        """Short sparse rows make the exact Hessian cheap, and a sample misses their rare levels."""
        return not self.is_dense and self.full(self.n_rows) < 4 * self.iteration

    @property
    def row_space(self) -> float:
        return 0.015 * self.n_rows**2 * self.size + _factorisation(self.n_rows)

    def quasi_newton(self, stiffness: float) -> float:
        """A whole fit of sparse rows, whose mean of Σ_j weight x_j² / l2_j is the `stiffness`."""
        return (8 + 4 * stiffness**0.5) * self.iteration

    def dual_ascent(self, stiffness: float) -> float:
        """The same by dual ascent, which slows as more rows share each column."""
        n_epochs = 6 + stiffness * min(4 * self.n_rows / self.size, 2)
        k = self.n_scores
        return n_epochs * self.n_rows * (70 + 50 * k + self.width * (2 + 0.5 * k))

    def gram(self, n_rows: float) -> float:
        per_pair = 0.015 if self.is_dense else 1.0
        rows = min(n_rows, self.n_rows)
        return 2e4 + rows * self.width * (2 + self.width * per_pair) + 5 * self.size**2

    def full(self, n_rows: float) -> float:
        k = self.n_scores
        if (k * self.size) ** 2 > MAX_HESSIAN_VALUES:
            return np.inf
        return max(k * (k - 1) / 2, 1) * self.gram(n_rows) + _factorisation(k * self.size)

    def by_class(self, n_rows: float) -> float:
        if self.n_scores * self.size**2 > MAX_HESSIAN_VALUES:
            return np.inf
        return self.n_scores * (self.gram(n_rows) + _factorisation(self.size))

    @property
    def split(self) -> float:
        common = Costs(self.n_rows, COMMON_COLUMNS + 1, self.n_scores, COMMON_COLUMNS)
        return 2 * self.iteration + common.by_class(COMMON_ROWS)

    def pooled(self, n_rows: float) -> float:
        if self.size**2 > MAX_HESSIAN_VALUES / 4:
            return np.inf
        return self.gram(n_rows) + 15 * _factorisation(self.size)


def _factorisation(size: int) -> float:
    return 0.01 * size**3 + 10 * size**2
