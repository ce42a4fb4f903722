"""What solvers ask of the part of a penalty that has kinks.

Coefficients come with a row for each column of the data, and perhaps a column for each score.
"""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

import numpy as np

from linsep.base.arrays import Array


class Separable(ABC):
    """A sum of convex, piecewise linear functions of one coefficient each."""

    description: ClassVar[str]  # in messages, as in "cannot fit an L1 penalty"
    is_bounded: ClassVar[bool] = False  # some coefficients are not allowed; see `project`
    l1: Array  # for each column, the gradient that it takes to move a coefficient from 0

    @abstractmethod
    def value(self, coef: Array) -> float: ...

    @abstractmethod
    def changes(self, old: Array, new: Array) -> Array:
        """Return the change in each coefficient's term, which keeps more digits than the sum's."""

    @abstractmethod
    def prox(self, point: Array, step: Array | float) -> Array:
        """Return the coefficients that minimise `step * value(coef) + |coef - point|² / 2`."""

    @abstractmethod
    def slopes(self, coef: Array) -> tuple[Array, Array]:
        """Return the derivatives from the left and from the right, which differ at a kink."""

    @abstractmethod
    def piece(self, coef: Array, rises: Array) -> tuple[Array, Array]:
        """Return the ends of each one's linear piece; at a kink, the upper piece if it `rises`."""

    @abstractmethod
    def take(self, columns: Array) -> "Separable":
        """Return the penalty on these columns, among which -1 is the intercept."""

    @abstractmethod
    def divided(self, C: float) -> "Separable": ...

    @abstractmethod
    def in_units(self, unit: Array) -> "Separable":
        """Return the same penalty as a function of `coef * unit`."""

    def project(self, coef: Array) -> Array:
        """Return the nearest coefficients that are allowed."""
        return coef

    def entry_gradient(self, gradient: Array) -> Array:
        """Return the size of the gradient, where a coefficient of 0 may move down it, or else 0."""
        return np.abs(gradient)

    def for_kernels(self) -> tuple[Array, Any]:
        """Return `l1`, and the lower and upper bounds in two rows, if there are any."""
        return self.l1, None

    def violation(self, gradient: Array, coef: Array) -> Array:
        """Return the least subgradient, given the smooth part's gradient: 0 at the minimum."""
        left, right = self.slopes(coef)
        return np.maximum(gradient + left, 0) + np.minimum(gradient + right, 0)

    def slope_along(self, coef: Array, step: Array, is_leaving: bool) -> float:
        """Return the derivative along a step, on leaving `coef` or on arriving there."""
        left, right = self.slopes(coef)
        side = np.where((step > 0) == is_leaving, right, left)
        return float(side[step != 0] @ step[step != 0])


def by_column(values: Array, coef: Array) -> Array:
    """Shape a value for each column so that it broadcasts against the coefficients."""
    return values if coef.ndim == 1 else values[:, np.newaxis]


def picked(values: Array, columns: Array, for_intercept: float) -> Array:
    return np.where(columns < 0, for_intercept, values[columns] if len(values) else for_intercept)
