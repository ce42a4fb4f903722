"""Basis functions of one number (PRML 3.1), written out as plain expressions."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from linsep.base.errors import InputError
from linsep.features.distribution import Distribution, PowerMoments
from linsep.features.splines import CUBIC, b_splines, natural_splines
from linsep.model.recipe.expressions import Expression, call

SMOOTH = "s"
SPLINES = ("bs", "ns", "spline", SMOOTH)
_HIGHEST_DEGREE = 5


def _rescaled(x: Expression, origin: float, unit: float) -> Expression:
    return call("/", call("-", x, origin), unit)


def _powers(x: Expression, size: int, _: PowerMoments) -> list[Expression]:
    return [call("^", x, degree) for degree in range(1, size + 1)]


def _polynomials(x: Expression, size: int, seen: PowerMoments) -> list[Expression]:
    """Orthonormal over the training rows, as R's poly."""
    triangle = seen.triangle_about(seen.mean, seen.std)
    coefficients = np.linalg.inv(triangle) * np.sign(np.diag(triangle))
    basis = []
    for degree in range(1, size + 1):
        horner: Expression = coefficients[degree, degree]
        for coefficient in coefficients[degree - 1 :: -1, degree]:
            horner = call("+", call("*", horner, _rescaled(x, seen.mean, seen.std)), coefficient)
        basis.append(horner)
    return basis


def _gaussians(x: Expression, size: int, seen: PowerMoments) -> list[Expression]:
    """Bumps spaced evenly over the data, each as wide as the step between two."""
    centres, step = np.linspace(seen.low, seen.high, size, retstep=True)
    return [call("exp", call("*", -0.5, call("^", _rescaled(x, c, step), 2))) for c in centres]


def _standardised(x: Expression, size: int, seen: PowerMoments) -> list[Expression]:
    n = seen.total
    return [_rescaled(x, seen.mean, seen.std * np.sqrt(n / (n - 1)) if n > 1 else seen.std)]


_FROM_MOMENTS: dict[str, Callable[[Expression, int, PowerMoments], list[Expression]]] = {
    "poly": _polynomials,
    "powers": _powers,
    "gaussian": _gaussians,
    "scale": _standardised,
}


class _Sizes(NamedTuple):
    least: int
    usual: int
    most: int


BASES = {
    "poly": _Sizes(1, 2, 10),
    "powers": _Sizes(1, 2, 10),
    "spline": _Sizes(1, 4, 30),
    "ns": _Sizes(1, 1, 30),
    SMOOTH: _Sizes(2, 9, 99),  # mgcv's k, less the constant
    "bs": _Sizes(CUBIC, CUBIC, 30),
    "gaussian": _Sizes(2, 5, 100),
    "scale": _Sizes(1, 1, 1),
}


@dataclass(frozen=True)
class Basis:
    """`size` is the number of columns. A spline's knots are learnt unless they are given."""

    kind: str
    size: int
    degree: int = CUBIC
    knots: tuple[float, ...] | None = None
    boundary: tuple[float, ...] | None = None

    @classmethod
    def checked(
        cls,
        kind: str,
        size: int | None = None,
        degree: int = CUBIC,
        knots: tuple[float, ...] | None = None,
        boundary: tuple[float, ...] | None = None,
    ) -> Basis:
        least, usual, most = BASES[kind]
        if degree > _HIGHEST_DEGREE:
            raise InputError(f"In a formula, bs() takes a degree from 1 to {_HIGHEST_DEGREE}.")
        if kind == "bs":
            least = usual = degree
        if knots is not None:
            size = least + len(knots)
        if size is not None and not least <= size <= most:
            raise InputError(f"In a formula, {kind}() takes a size from {least} to {most}.")
        if boundary is not None and not len(boundary) == len({*boundary}) == 2:
            raise InputError("In a formula, Boundary.knots takes two different numbers.")
        return cls(kind, size or usual, degree, knots, boundary)

    @property
    def n_quantiles(self) -> int:
        """The number of inner knots to learn."""
        if self.kind not in SPLINES or self.knots is not None:
            return 0
        return self.size - (self.degree if self.kind == "bs" else 1)

    @property
    def n_moments(self) -> int:
        return self.size if self.kind in ("poly", "scale") else 0

    def require_values(self, label: str, seen: Distribution) -> None:
        if (n_distinct := seen.histogram.n_distinct) <= self.size:
            where = " between the boundary knots" if self.boundary else ""
            raise InputError(
                f"{label} needs more than {self.size} distinct values, and the rows have "
                f"{n_distinct}{where}; ask for fewer, or treat the column as categorical."
            )

    def expand(
        self, label: str, x: Expression, seen: PowerMoments, quantiles: np.ndarray
    ) -> list[Expression]:
        if self.kind not in SPLINES:
            return _FROM_MOMENTS[self.kind](x, self.size, seen)
        low, high = sorted(self.boundary or (seen.low, seen.high))
        inner = quantiles if self.knots is None else np.sort(self.knots)
        self._check_knots(label, inner, low, high)
        knots = np.r_[low, inner, high]
        if self.kind == "bs":
            return b_splines(x, knots, self.degree)
        return natural_splines(x, knots)

    def _check_knots(self, label: str, inner: np.ndarray, low: float, high: float) -> None:
        """A knot on the boundary loses a column, and one repeated too often breaks the curve."""
        repeats = np.unique(inner, return_counts=True)[1].max(initial=0)
        if repeats <= self.degree and ((low < inner) & (inner < high)).all():
            return
        shown = ", ".join(f"{knot:g}" for knot in inner)
        if self.knots is not None:
            raise InputError(
                f"The knots of {label} must differ, and lie inside its boundary knots, "
                f"{low:g} and {high:g}."
            )
        raise InputError(
            f"So many rows have the same value that the knots of {label} coincide: its quantiles "
            f"are {shown}, in a range from {low:g} to {high:g}. Ask for fewer columns, or place "
            "the knots yourself with knots=c(...)."
        )
