"""Bounds on the coefficients: a penalty of 0 inside a box and infinity outside, beside a lasso."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from linsep.base.arrays import Array
from linsep.base.errors import InputError
from linsep.objective.penalties.lasso import Lasso
from linsep.objective.penalties.separable import by_column, picked

# A change of units and back moves a coefficient off its bound by less than this share.
_ROUNDING = 4 * np.finfo(float).eps


@dataclass(frozen=True)
class Bounds(Lasso):
    """Solvers keep within the box, so the value and the slopes along a step are the lasso's."""

    box: Array  # each column's lower bound in row 0, and its upper bound in row 1
    description = "bounds"
    is_bounded = True

    def prox(self, point: Array, step: Array | float) -> Array:
        return self.project(super().prox(point, step))

    def project(self, coef: Array) -> Array:
        lower, upper = self._ends(coef)
        slack = _ROUNDING * np.abs(coef)
        return np.where(coef - slack <= lower, lower, np.where(coef + slack >= upper, upper, coef))

    def slopes(self, coef: Array) -> tuple[Array, Array]:
        (left, right), (lower, upper) = super().slopes(coef), self._ends(coef)
        return np.where(coef <= lower, -np.inf, left), np.where(coef >= upper, np.inf, right)

    def slope_along(self, coef: Array, step: Array, is_leaving: bool) -> float:
        return Lasso(self.l1).slope_along(coef, step, is_leaving)

    def piece(self, coef: Array, rises: Array) -> tuple[Array, Array]:
        low, high = super().piece(coef, rises)
        return np.maximum(low, self.box[0]), np.minimum(high, self.box[1])

    def entry_gradient(self, gradient: Array) -> Array:
        lower, upper = self._ends(gradient)
        return np.where(np.where(gradient > 0, lower < 0, upper > 0), np.abs(gradient), 0)

    def take(self, columns: Array) -> "Bounds":
        box = [picked(self.box[0], columns, -np.inf), picked(self.box[1], columns, np.inf)]
        return Bounds(picked(self.l1, columns, 0.0), np.array(box))

    def divided(self, C: float) -> "Bounds":
        return replace(self, l1=self.l1 / C)

    def in_units(self, unit: Array) -> "Bounds":
        return Bounds(self.l1 / unit, self.box * unit)

    def for_kernels(self) -> tuple[Array, Array]:
        return self.l1, self.box

    def _ends(self, coef: Array) -> tuple[Array, Array]:
        return by_column(self.box[0], coef), by_column(self.box[1], coef)


def checked_box(bounds: Any, n_columns: int, name: str = "bounds") -> Array:
    """Take (lower, upper), each None, a number, or one of those for each column."""
    box = np.empty((2, n_columns))
    try:
        for row, given, open_end in zip(box, bounds, (-np.inf, np.inf), strict=True):
            ends = np.asarray(given)
            if ends.dtype.kind not in "fiuO" or ends.shape not in ((), (n_columns,)):
                raise TypeError
            row[:] = [open_end if end is None else end for end in ends.ravel().tolist()]
    except (TypeError, ValueError):
        each = f", or one for each of the {n_columns:,} columns" if n_columns > 1 else ""
        raise InputError(
            f"{name} must be a pair (lower, upper), each of them a number or None{each}."
        ) from None
    lower, upper = box
    if (bad := np.flatnonzero(~(lower <= upper) | (lower == np.inf) | (upper == -np.inf))).size:
        where = f" for column {bad[0]}" if n_columns > 1 else ""
        raise InputError(f"{name} allow no number{where}: from {lower[bad[0]]} to {upper[bad[0]]}.")
    return box
