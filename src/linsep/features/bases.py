"""Basis functions of one number (PRML 3.1), written out as plain expressions."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from linsep.base.errors import InputError
from linsep.features.expressions import Expression, call

_MOST_VALUES = 1_000_000


@dataclass(frozen=True)
class Distribution:
    """Distinct values in rising order, and the weight of each. Those of two batches add."""

    values: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray, weights: np.ndarray) -> Distribution:
        distinct, places = np.unique(values, return_inverse=True)
        if len(distinct) > _MOST_VALUES:
            # Neighbours are pooled to bound memory; that moves a knot by a few ranks at most.
            step = -(-len(distinct) // _MOST_VALUES)
            distinct, places = distinct[::step], places // step
        return cls(distinct, np.bincount(places, weights))

    def __add__(self, other: Distribution) -> Distribution:
        return self.of(np.r_[self.values, other.values], np.r_[self.weights, other.weights])

    def quantiles(self, n_between: int) -> np.ndarray:
        """Evenly spaced quantiles from least to greatest, as R finds them in repeated rows."""
        ends = np.cumsum(self.weights / min(1.0, self.weights.min()))
        ranks = np.linspace(0, ends[-1] - 1, n_between + 2)
        below, above = (
            self.values[np.searchsorted(ends[:-1], rank, side="right")]
            for rank in (np.floor(ranks), np.ceil(ranks))
        )
        return np.unique(below + (ranks % 1) * (above - below))

    def mean_and_spread(self) -> tuple[float, float]:
        mean = np.average(self.values, weights=self.weights)
        return mean, np.sqrt(np.average((self.values - mean) ** 2, weights=self.weights))


def _rescaled(x: Expression, origin: float, unit: float) -> Expression:
    return call("/", call("-", x, origin), unit)


def _powers(x: Expression, size: int, _: Distribution) -> list[Expression]:
    return [call("^", x, degree) for degree in range(1, size + 1)]


def _polynomials(x: Expression, size: int, seen: Distribution) -> list[Expression]:
    """Orthonormal over the training rows, as R's poly."""
    mean, spread = seen.mean_and_spread()
    powers = np.vander((seen.values - mean) / spread, size + 1, increasing=True)
    triangle = np.linalg.qr(np.sqrt(seen.weights)[:, None] * powers, mode="r")
    coefficients = np.linalg.inv(triangle) * np.sign(np.diag(triangle))
    basis = []
    for degree in range(1, size + 1):
        horner: Expression = coefficients[degree, degree]
        for coefficient in coefficients[degree - 1 :: -1, degree]:
            horner = call("+", call("*", horner, _rescaled(x, mean, spread)), coefficient)
        basis.append(horner)
    return basis


def _cube_beyond(x: Expression, knot: float, unit: float) -> Expression:
    return call("^", call("max", _rescaled(x, knot, unit), 0), 3)


def _natural_spline(x: Expression, size: int, seen: Distribution) -> list[Expression]:
    """Cubic between knots at quantiles, and straight beyond the data: the span of R's ns."""
    *knots, last = seen.quantiles(size - 1)
    unit = last - knots[0]
    # The cubic term of each slope vanishes beyond the last knot, and the square in differences.
    slopes = [
        call(
            "/",
            call("-", _cube_beyond(x, knot, unit), _cube_beyond(x, last, unit)),
            (last - knot) / unit,
        )
        for knot in knots
    ]
    return [_rescaled(x, knots[0], unit), *(call("-", slope, slopes[-1]) for slope in slopes[:-1])]


def _cubic_spline(x: Expression, size: int, seen: Distribution) -> list[Expression]:
    """Cubic everywhere, with knots at quantiles: the span of R's bs."""
    first, *knots, last = seen.quantiles(size - 3)
    cubic = _powers(_rescaled(x, first, last - first), 3, seen)
    return [*cubic, *(_cube_beyond(x, knot, last - first) for knot in knots)]


def _gaussians(x: Expression, size: int, seen: Distribution) -> list[Expression]:
    """Bumps spaced evenly over the data, each as wide as the gap between two."""
    centres, gap = np.linspace(seen.values[0], seen.values[-1], size, retstep=True)
    return [call("exp", call("*", -0.5, call("^", _rescaled(x, c, gap), 2))) for c in centres]


def _standardised(x: Expression, size: int, seen: Distribution) -> list[Expression]:
    mean, spread = seen.mean_and_spread()
    n = seen.weights.sum()
    return [_rescaled(x, mean, spread * np.sqrt(n / (n - 1)) if n > 1 else spread)]


class _Family(NamedTuple):
    expand: Callable[[Expression, int, Distribution], list[Expression]]
    least: int
    usual: int
    most: int


BASES = {
    "poly": _Family(_polynomials, 1, 2, 10),
    "powers": _Family(_powers, 1, 2, 10),
    "spline": _Family(_natural_spline, 1, 4, 30),
    "ns": _Family(_natural_spline, 1, 4, 30),
    "bs": _Family(_cubic_spline, 3, 5, 30),
    "gaussian": _Family(_gaussians, 2, 5, 100),
    "scale": _Family(_standardised, 1, 1, 1),
}


@dataclass(frozen=True)
class Basis:
    family: str
    size: int

    @classmethod
    def checked(cls, family: str, size: int | None) -> Basis:
        _, least, usual, most = BASES[family]
        if size is not None and not least <= size <= most:
            raise InputError(f"In a formula, {family}() takes a size from {least} to {most}.")
        return cls(family, size or usual)

    def expand(self, label: str, x: Expression, seen: Distribution) -> list[Expression]:
        if len(seen.values) <= self.size:
            raise InputError(
                f"{label} needs more than {self.size} distinct values, and the rows have "
                f"{len(seen.values)}; ask for fewer, or treat the column as categorical."
            )
        return BASES[self.family].expand(x, self.size, seen)
