"""The covariance of a model's parameters, kept as a square root."""

from dataclasses import dataclass

import numpy as np

from linsep.base.arrays import Array
from linsep.base.errors import InputError
from linsep.base.slices import narrow_slices
from linsep.designs import Categorical, Dense, Design, SideBySide, Sparse, placed_parts
from linsep.model.rules import linear_scores

# The largest dense matrix that inference forms: that of 5,000 parameters, or 200 MB.
MOST_ENTRIES = 5000**2


class TooManyParameters(InputError):
    """A matrix with a row and a column for each parameter would be too large to form."""


@dataclass(frozen=True)
class Covariance:
    """V = F Fᵀ + diag(d), for parameters with the intercept in row 0 and a column to a score.

    Variances taken from F are never negative, and keep digits that V itself would lose on nearly
    collinear columns. `factor` has the shape (columns + 1, scores, rank). `diagonal` has an entry
    for each row of parameters; it is 0 except on the indicators of a column with very many levels,
    which it spares a dense square matrix. An additive model's holds what its few directions leave
    of each variance, and with more than two classes has a column for each.
    `extra` continues F, with a row for each spacing between an ordinal model's thresholds.
    """

    factor: Array
    diagonal: Array
    extra: Array | None = None

    def rotated(self, matrix: Array) -> "Covariance":
        """Return the covariance whose factor is F @ matrix."""
        extra = None if self.extra is None else self.extra @ matrix
        return Covariance(np.tensordot(self.factor, matrix, 1), self.diagonal, extra)

    def dense(self, purpose: str) -> "Covariance":
        """Return the same covariance with its diagonal moved into the factor."""
        root, extra = self.root(purpose), self.extra
        if extra is not None:
            extra = np.pad(extra, [(0, 0), (0, root.shape[2] - extra.shape[1])])
        return Covariance(root, np.zeros_like(self.diagonal), extra)

    def of_thresholds(self) -> Array:
        """Return the rows of F for an ordinal model's thresholds."""
        assert self.extra is not None
        return np.cumsum(np.vstack([-self.factor[0], self.extra]), axis=0)

    def with_extra_rows(self) -> "Covariance":
        """Return the covariance of the parameters and then the spacings, as solvers have them."""
        if self.extra is None:
            return self
        factor = np.vstack([self.factor, self.extra[:, np.newaxis]])
        return Covariance(factor, np.pad(self.diagonal, (0, len(self.extra))))

    def variances(self) -> Array:
        return np.einsum("jsq,jsq->js", self.factor, self.factor) + self._by_score

    def times(self, values: Array) -> Array:
        flat = self._flat
        product = (flat @ (values.ravel() @ flat)).reshape(values.shape)
        return product + self.diagonal[:, np.newaxis] * values

    def variance_of(self, gradient: Array) -> float:
        """Return gᵀ V g: by the delta method, the variance of a function with this gradient."""
        whitened = gradient.ravel() @ self._flat
        return float(whitened @ whitened + self._by_score[:, 0] @ np.square(gradient).sum(axis=1))

    def of_scores(self, design: Design) -> Array:
        """Return the covariance of each row's scores, in the shape (rows, scores, scores)."""
        result = self._by_look_up(design)
        if result is None:
            height, n_scores, rank = self.factor.shape
            result = np.empty((design.shape[0], n_scores, n_scores))
            for rows in narrow_slices(len(result), n_scores * rank):
                projected = linear_scores(design.take_rows(rows), self.factor.reshape(height, -1))
                projected = projected.reshape(len(projected), n_scores, rank)
                result[rows] = np.einsum("isq,itq->ist", projected, projected)
        if self.diagonal.any():
            own = independent_variances(design, self._by_score[1:]) + self._by_score[0]
            scores = np.arange(result.shape[1])
            result[:, scores, scores] += own[:, -len(scores) :]
            if own.shape[1] > len(scores):  # contrasts, which all share the first class's
                result += own[:, :1, np.newaxis]
        return result

    def solve(self, chosen: Array, values: Array) -> Array:
        """Solve V[chosen, chosen] x = values, for a mask of parameters."""
        factor, diagonal = self.factor[chosen], self.diagonal[np.nonzero(chosen)[0]]
        if diagonal.all():  # Woodbury's identity
            scaled = factor / diagonal[:, np.newaxis]
            core = np.eye(factor.shape[1]) + factor.T @ scaled
            return values / diagonal - scaled @ np.linalg.solve(core, values @ scaled)
        triangle = qr_triangle(np.vstack([factor.T, np.diag(np.sqrt(diagonal))]))
        return np.linalg.solve(triangle, np.linalg.solve(triangle.T, values))

    def distance(self, chosen: Array, values: Array) -> float:
        """Return Wald's statistic, bᵀ V[chosen, chosen]⁻¹ b; NaN if that matrix is singular."""
        if self.diagonal[np.nonzero(chosen)[0]].any():
            return float(values @ self.solve(chosen, values))
        # A cluster-robust covariance has a lower rank than there are clusters.
        scale = np.sqrt(self.variances()[chosen]) + np.finfo(float).tiny
        unit = self.factor[chosen] / scale[:, np.newaxis]
        whitened, _, rank, _ = np.linalg.lstsq(unit, values / scale, rcond=1e-12)
        return float(whitened @ whitened) if rank == len(values) else np.nan

    def root(self, purpose: str) -> Array:
        """Return a dense factor of the whole matrix, in the layout of `factor`."""
        levels, scores = np.nonzero(self._by_score)
        if not levels.size:
            return self.factor
        if self.diagonal.size**2 > MOST_ENTRIES:
            raise TooManyParameters(
                f"{purpose} can take up to 5,000 coefficients, and this model has "
                f"{self.diagonal.size:,}. Merge rare levels, or leave their column out."
            )
        own = np.zeros((*self.factor.shape[:2], len(levels)))
        own[levels, scores, range(len(levels))] = np.sqrt(self._by_score[levels, scores])
        return np.dstack([self.factor, own])

    def without_diagonal(self, rows: Array) -> "Covariance":
        """Move some rows' part of the diagonal into the factor."""
        rows, diagonal = rows[self.diagonal[rows] > 0], self.diagonal.copy()
        roots = np.zeros((*self.factor.shape[:2], len(rows)))
        roots[rows, 0, np.arange(len(rows))] = np.sqrt(diagonal[rows])
        diagonal[rows] = 0
        extra = None if self.extra is None else np.pad(self.extra, [(0, 0), (0, len(rows))])
        return Covariance(np.dstack([self.factor, roots]), diagonal, extra)

    def _by_look_up(self, design: Design) -> Array | None:
        """Sum the few entries of F Fᵀ that a row of indicators picks, if that is quick and safe."""
        height, n_scores, rank = self.factor.shape
        if not isinstance(design, SideBySide) or n_scores > 1 or height**2 > 4 * design.n_values:
            return None
        placed = placed_parts(design)
        levels = [(part, span) for part, span in placed if isinstance(part, Categorical)]
        numbers = [(part, span) for part, span in placed if isinstance(part, Dense)]
        if len(levels) + len(numbers) < len(placed) or rank * design.shape[0] < 4 * design.n_values:
            return None

        slopes = self.factor[1:, 0]
        values = np.hstack([np.ones((design.shape[0], 1)), *(p.to_dense() for p, _ in numbers)])
        roots = np.vstack([self.factor[0], *(slopes[span] for _, span in numbers)])
        whitened = values @ qr_triangle(roots.T).T
        squares, products = np.einsum("ia,ia->i", whitened, whitened), np.zeros(len(values))
        for place, (part, span) in enumerate(levels):
            squares += part.matvec(np.square(slopes[span]).sum(axis=1))
            products += np.einsum("ia,ia->i", part.matvec(slopes[span] @ roots.T), values)
            for other, beside in levels[:place]:
                # A reference level's code is -1, which picks the zeros at the end.
                table = np.pad(slopes[span] @ slopes[beside].T, (0, 1))
                products += table[part.codes, other.codes]
        result = squares + 2 * products
        return result.reshape(-1, 1, 1) if (result > 1e-6 * squares).all() else None

    @property
    def _by_score(self) -> Array:
        return self.diagonal.reshape(len(self.diagonal), -1)

    @property
    def _flat(self) -> Array:
        height, n_scores, rank = self.factor.shape
        return self.factor.reshape(height * n_scores, rank)


def independent_variances(design: Design, variances: Array) -> Array:
    """Return each row's variance, given those of coefficients that are independent.

    Indicators are their own squares, and the values at neighbouring knots move together.
    """
    result = np.zeros((design.shape[0], variances.shape[1]))
    for part, span in placed_parts(design):
        if isinstance(part, Dense):
            part = Dense(np.square(part.to_dense()))
        elif isinstance(part, Sparse):
            part = Sparse(part.to_sparse().power(2))
        result += part.matvec(variances[span])
    return result


def qr_triangle(matrix: Array) -> Array:
    """Return R, for which RᵀR = AᵀA without that product's loss of digits."""
    return np.asarray(np.linalg.qr(matrix, mode="r"))
