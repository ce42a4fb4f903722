"""Solving with a Hessian, whatever the columns' units."""

import numpy as np

from linsep.base.errors import NotFiniteError
from linsep.data.designs import Array

# NumPy has no triangular solve. Up to this size, inverting the factor beats importing SciPy.
_INVERTED_UP_TO = 256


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
        ridge = 1e-15
        while True:
            scaled.ravel()[:: len(scaled) + 1] = 1 + ridge
            try:
                lower = np.linalg.cholesky(scaled)
                break
            except np.linalg.LinAlgError:
                ridge *= 100
        self._is_inverted = len(lower) <= _INVERTED_UP_TO
        self._factor = np.linalg.inv(lower) if self._is_inverted else lower

    def solve(self, vector: Array) -> Array:
        return self._scale * self._solve_scaled(self._scale * vector)

    def least_eigenvalue(self) -> float:
        """Estimate that of the scaled matrix, by inverse iteration from an arbitrary vector."""
        once = self._solve_scaled(np.cos(np.arange(len(self._scale)) ** 2.0))
        return float(np.linalg.norm(once) / np.linalg.norm(self._solve_scaled(once)))

    def _solve_scaled(self, scaled: Array) -> Array:
        if self._is_inverted:
            return self._factor @ scaled @ self._factor
        from scipy.linalg.blas import dtrsv

        upper = self._factor.T
        return dtrsv(upper, dtrsv(upper, scaled, trans=1))
