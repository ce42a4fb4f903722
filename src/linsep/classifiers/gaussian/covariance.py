"""Covariance matrices, and how to divide by one that may be singular.

Every decision about rank is made on standardised columns, so units never matter.
"""

from abc import ABC, abstractmethod
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from linsep.base.arrays import Array, ratio
from linsep.base.blas import serial_blas
from linsep.linalg.cholesky import cholesky, cholesky_solve, invert_lower

# A standardised variance this small, relative to the largest, is rounding error.
_NEGLIGIBLE = 1e-12
# A direction without variance gets this share of the classes' squared distance as its variance.
_FLOOR = 1e-8
_LARGE_ORDER = 1500

NO_COLUMNS = np.empty(0, np.intp)


class Solved(NamedTuple):
    """Σ⁻¹B, with the columns involved in directions that have no variance.

    Along `separating` directions the class means differ; along `redundant` ones nothing does.
    """

    solution: Array
    separating: Array = NO_COLUMNS
    redundant: Array = NO_COLUMNS


class Whitening(NamedTuple):
    """Σ⁻¹ = F Fᵀ for the `factor` F, or diag(precision) - F Fᵀ if there is a `precision`."""

    factor: Array
    log_determinant: float
    precision: Array | None = None


class ClassCovariance(ABC):
    """`std` always holds each column's overall standard deviation, 0 for a constant one."""

    @property
    @abstractmethod
    def variances(self) -> Array: ...

    @abstractmethod
    def to_matrix(self) -> Array: ...

    @abstractmethod
    def blended(self, keep: float, diagonal: Array | float = 0.0) -> Self:
        """Return keep * Σ + diag(diagonal)."""

    @abstractmethod
    def __add__(self, other: Self) -> Self: ...

    @abstractmethod
    def variance_along(self, direction: Array) -> float:
        """Return wᵀΣw."""

    @abstractmethod
    def squared_norm(self, factor: Array) -> float:
        """Return the sum of all squared entries, once each column is multiplied by its factor."""

    @abstractmethod
    def solve(self, differences: Array, std: Array) -> Solved:
        """Return Σ⁻¹ d, for each difference d between class means."""

    @abstractmethod
    def whitening(self, std: Array) -> Whitening | None:
        """Factorise Σ⁻¹ on the columns that vary. Return None if Σ is singular on them."""


@dataclass(frozen=True)
class FullCovariance(ClassCovariance):
    matrix: Array

    @property
    def variances(self) -> Array:
        return np.maximum(self.matrix.diagonal(), 0)

    def to_matrix(self) -> Array:
        return self.matrix

    def blended(self, keep: float, diagonal: Array | float = 0.0) -> "FullCovariance":
        matrix = keep * self.matrix
        matrix[np.diag_indices_from(matrix)] += diagonal
        return FullCovariance(matrix)

    def __add__(self, other: "FullCovariance") -> "FullCovariance":
        return FullCovariance(self.matrix + other.matrix)

    def variance_along(self, direction: Array) -> float:
        return max(float(direction @ self.matrix @ direction), 0.0)

    def squared_norm(self, factor: Array) -> float:
        return float(np.square(factor) @ np.square(self.matrix) @ np.square(factor))

    def solve(self, differences: Array, std: Array) -> Solved:
        matrix, factor = self.standardised(std)
        differences = factor[:, np.newaxis] * differences
        if (lower := cholesky(matrix)) is not None:
            return Solved(factor[:, np.newaxis] * cholesky_solve(lower, differences))
        variances, axes, flat = principal_axes(matrix)
        solution = axes @ (axes.T @ differences / variances[:, np.newaxis])
        beyond = flat.T @ differences
        along_flat, separating = without_variance(flat @ beyond)
        if len(separating):  # leave only the flat directions in which the means agree
            left, sizes, _ = np.linalg.svd(beyond)
            flat = flat @ left[:, np.count_nonzero(sizes > 1e-6 * sizes[0]) :]
        return Solved(factor[:, np.newaxis] * (solution + along_flat), separating, involved(flat))

    def whitening(self, std: Array) -> Whitening | None:
        matrix, factor = self.standardised(std)
        if (lower := cholesky(matrix, _NEGLIGIBLE * len(matrix))) is None:
            return None
        log_determinant = 2 * (np.log(lower.diagonal()).sum() - np.log(factor[factor > 0]).sum())
        return Whitening(factor[:, np.newaxis] * invert_lower(lower).T, log_determinant)

    def standardised(self, std: Array) -> tuple[Array, Array]:
        """Return Σ for standardised columns, and their factors. A constant's variance is 1."""
        scale = np.where(std > 0, np.maximum(std, np.sqrt(self.variances)), 0)
        factor = ratio(1.0, scale)
        matrix = self.matrix * factor
        matrix *= factor[:, np.newaxis]
        matrix[np.diag_indices_from(matrix)] += scale == 0
        return matrix, factor

    def draw(self, n_rows: int, rng: np.random.Generator) -> Array:
        """Sample from N(0, Σ)."""
        scale = np.sqrt(self.variances)
        variances, axes, _ = principal_axes(self.standardised(scale)[0])
        return rng.standard_normal((n_rows, len(variances))) * np.sqrt(variances) @ axes.T * scale


def blas_for(order: int) -> AbstractContextManager[None]:
    """Small matrices gain nothing from BLAS's threads, whose spinning would slow the next pass."""
    return serial_blas() if order <= _LARGE_ORDER else nullcontext()


def principal_axes(matrix: Array, negligible: float = _NEGLIGIBLE) -> tuple[Array, Array, Array]:
    """Return the positive eigenvalues, their eigenvectors, and the remaining, flat directions."""
    variances, axes = np.linalg.eigh(matrix)
    n_flat = np.searchsorted(variances, negligible * variances.max(initial=1.0))
    return variances[n_flat:], axes[:, n_flat:], axes[:, :n_flat]


def without_variance(differences: Array) -> tuple[Array, Array]:
    """Divide standardised differences that lie in flat directions by a tiny variance.

    Such a difference tells classes apart perfectly, so it must outweigh the rest. The
    pseudo-inverse would ignore it. Also return the columns that it involves.
    """
    size = float(np.square(differences).sum(axis=0).max())
    if size <= 100 * _NEGLIGIBLE:
        return np.zeros_like(differences), NO_COLUMNS
    return differences / (_FLOOR * size), involved(differences / np.sqrt(size))


def involved(directions: Array) -> Array:
    """Return the columns that take part in some directions of unit length."""
    return np.flatnonzero(np.square(directions).sum(axis=1) > 1e-10)
