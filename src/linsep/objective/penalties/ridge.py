"""The ridge, or L2 penalty: the sum over columns j of `diagonal[j] / 2 * w_j²`."""

from typing import NamedTuple

import numpy as np

from linsep.base.arrays import Array
from linsep.objective.penalties.separable import by_column, picked


class Ridge(NamedTuple):
    diagonal: Array  # of its Hessian

    def value(self, coef: Array) -> float:
        return float(np.vdot(coef, self.gradient(coef))) / 2

    def gradient(self, coef: Array) -> Array:
        return by_column(self.diagonal, coef) * coef

    def take(self, columns: Array) -> "Ridge":
        return Ridge(picked(self.diagonal, columns, 0.0))
