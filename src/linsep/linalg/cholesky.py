"""Cholesky factors: solving with a Hessian whatever the columns' units, and inverting a factor."""

import numpy as np

from linsep.base.arrays import Array
from linsep.base.errors import NotFiniteError

# NumPy has no triangular solve. Up to these sizes, inverting the factor beats importing SciPy:
# for a factor that is used again and again, and for one that is used once.
_INVERTED_UP_TO, _INVERTED_ONCE_UP_TO = 256, 1500
# A pivot this small casts doubt on the rank of a matrix with a unit diagonal.
_DOUBTFUL_PIVOT = 1e-8
_LEAST_RIDGE = 1e-15


class Cholesky:
    """The factor of a positive semi-definite matrix, scaled to a unit diagonal.

    A singular matrix gets the least ridge that lets it factorise.
    """

    def __init__(self, matrix: Array) -> None:
        diagonal = matrix.diagonal()
        if not np.isfinite(diagonal.sum()):
            raise NotFiniteError
        self._scale = np.where(diagonal > 1e-300, diagonal, 1.0) ** -0.5
        scaled = matrix * self._scale * self._scale[:, np.newaxis]
        self._lower = lower = unit_cholesky(scaled)
        self._inverse = invert_lower(lower) if len(lower) <= _INVERTED_UP_TO else None

    @property
    def lower(self) -> Array:
        """L, where L Lᵀ is the matrix."""
        return self._lower / self._scale[:, np.newaxis]

    @property
    def log_det(self) -> float:
        return 2 * float(np.log(self._lower.diagonal() / self._scale).sum())

    def solve(self, vector: Array) -> Array:
        return self._scale * self._solve_scaled(self._scale * vector)

    def draws(self, noise: Array) -> Array:
        """Turn columns of unit covariance into ones whose covariance is the matrix's inverse."""
        return np.column_stack([self.solve(column) for column in (self.lower @ noise).T])

    def least_eigenvalue(self) -> float:
        """Estimate that of the scaled matrix, by inverse iteration from an arbitrary vector."""
        once = self._solve_scaled(np.cos(np.arange(len(self._scale)) ** 2.0))
        return float(np.linalg.norm(once) / np.linalg.norm(self._solve_scaled(once)))

    def _solve_scaled(self, scaled: Array) -> Array:
        if self._inverse is not None:
            return self._inverse @ scaled @ self._inverse
        from scipy.linalg.blas import dtrsv

        upper = self._lower.T
        return dtrsv(upper, dtrsv(upper, scaled, trans=1))


def cholesky(matrix: Array, least_pivot: float = _DOUBTFUL_PIVOT) -> Array | None:
    """Return L with L Lᵀ = matrix, or None if a standardised matrix may be singular."""
    try:
        lower = np.linalg.cholesky(matrix)
    except np.linalg.LinAlgError:
        return None
    return lower if not least_pivot or (np.square(lower.diagonal()) > least_pivot).all() else None


def unit_cholesky(matrix: Array, ridge: float = _LEAST_RIDGE) -> Array:
    """Factorise a matrix of unit diagonal, adding to that in place as much as it takes."""
    while True:
        matrix.flat[:: len(matrix) + 1] = 1 + ridge
        if (lower := cholesky(matrix, 0)) is not None:
            return lower
        ridge *= 100


def cholesky_solve(lower: Array, right: Array) -> Array:
    if len(lower) > _INVERTED_ONCE_UP_TO:
        from scipy.linalg import cho_solve

        return cho_solve((lower.T, False), right, check_finite=False)
    inverse = invert_lower(lower)
    return inverse.T @ (inverse @ right)


def invert_lower(lower: Array) -> Array:
    """Invert a triangular matrix by halves. NumPy's general routine takes eight times the work."""
    if len(lower) <= 64:
        return np.linalg.inv(lower)
    half = len(lower) // 2
    inverse = np.zeros_like(lower)
    inverse[:half, :half] = top = invert_lower(lower[:half, :half])
    inverse[half:, half:] = bottom = invert_lower(lower[half:, half:])
    inverse[half:, :half] = -(bottom @ lower[half:, :half]) @ top
    return inverse
