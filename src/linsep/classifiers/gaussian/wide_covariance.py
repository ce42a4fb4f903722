"""The covariance of far more columns than rows, which is never formed.

It is diag(d) + RᵀR, where R holds the weighted deviations of N rows from their class means. All
the work is then done on the N x N matrix R Rᵀ.
"""

from dataclasses import dataclass, replace

import numpy as np

from linsep.base.arrays import Array, ratio
from linsep.base.errors import InputError
from linsep.base.slices import even_slices
from linsep.classifiers.gaussian.covariance import (
    ClassCovariance,
    Solved,
    Whitening,
    principal_axes,
    without_variance,
)
from linsep.designs import Dense, Design
from linsep.linalg.cholesky import cholesky_solve
from linsep.sources.source import Block, MemorySource, Source, join_blocks

_COPIED_VALUES = 2**20


@dataclass(frozen=True)
class WideCovariance(ClassCovariance):
    """diag(diagonal) + Σ_n weight_n (x_n - m)(x_n - m)ᵀ, where m = mean[label_n].

    `row_variances` is the diagonal of that sum.
    """

    design: Design
    label: Array
    mean: Array
    weight: Array
    row_variances: Array
    diagonal: Array | float = 0.0

    @property
    def variances(self) -> Array:
        return self.row_variances + self.diagonal

    def to_matrix(self) -> Array:
        raise InputError("The covariance of more columns than rows is never formed.")

    def blended(self, keep: float, diagonal: Array | float = 0.0) -> "WideCovariance":
        return replace(
            self,
            weight=keep * self.weight,
            row_variances=keep * self.row_variances,
            diagonal=keep * self.diagonal + diagonal,
        )

    def __add__(self, other: "WideCovariance") -> "WideCovariance":
        return replace(
            self,
            weight=self.weight + other.weight,
            row_variances=self.row_variances + other.row_variances,
            diagonal=self.diagonal + other.diagonal,
        )

    def variance_along(self, direction: Array) -> float:
        from_rows = np.square(self.times(direction[:, np.newaxis])).sum()
        return float(from_rows + (self.diagonal * np.square(direction)).sum())

    def squared_norm(self, factor: Array) -> float:
        return float(np.square(self.row_products(factor)).sum())

    def solve(self, differences: Array, std: Array) -> Solved:
        if (precision := self._diagonal_precision(std)) is not None:
            # Woodbury's identity: Σ⁻¹ = D⁻¹ - D⁻¹Rᵀ (I + R D⁻¹Rᵀ)⁻¹ R D⁻¹.
            inverse = precision[:, np.newaxis]
            products = self.row_products(np.sqrt(precision))
            lower = np.linalg.cholesky(products + np.eye(len(products)))
            inner = cholesky_solve(lower, self.times(inverse * differences))
            return Solved(inverse * (differences - self.transposed_times(inner)))
        factor = ratio(1.0, std[:, np.newaxis])
        variances, axes, _ = principal_axes(self.row_products(factor[:, 0]), 1e-10)
        along = axes.T @ self.times(factor * factor * differences) / variances[:, np.newaxis]
        solution = factor * self.transposed_times(axes @ (along / variances[:, np.newaxis]))
        along_flat, separating = without_variance(
            factor * (differences - self.transposed_times(axes @ along))
        )
        return Solved(factor * (solution + along_flat), separating)

    def whitening(self, std: Array) -> Whitening | None:
        if (precision := self._diagonal_precision(std)) is None:
            return None
        # Principal axes, because a triangular factor would put single rows into the model.
        variances, axes, _ = principal_axes(self.row_products(np.sqrt(precision)))
        factor = self.transposed_times(axes / np.sqrt(1 + variances))
        factor *= precision[:, np.newaxis]
        log_determinant = np.log1p(variances).sum() - np.log(precision[precision > 0]).sum()
        return Whitening(factor, log_determinant, precision)

    def times(self, columns: Array) -> Array:
        """Return R @ columns. R has only the rows of positive weight."""
        deviations = self.design.matvec(columns) - (self.mean @ columns)[self.label]
        return (np.sqrt(self.weight)[:, np.newaxis] * deviations)[self.weight > 0]

    def transposed_times(self, values: Array) -> Array:
        """Return Rᵀ @ values."""
        weighted = np.zeros((len(self.weight), values.shape[1]))
        weighted[self.weight > 0] = values
        weighted *= np.sqrt(self.weight)[:, np.newaxis]
        one_hot = self.label == np.arange(len(self.mean))[:, np.newaxis]
        return self.design.rmatvec(weighted) - self.mean.T @ (one_hot @ weighted)

    def row_products(self, factor: Array) -> Array:
        """Return R Rᵀ, once each column is multiplied by its factor."""
        rows = np.flatnonzero(self.weight)
        label, root = self.label[rows], np.sqrt(self.weight[rows])
        if isinstance(self.design, Dense):
            products = np.zeros((len(rows), len(rows)))
            step = max(_COPIED_VALUES // max(len(rows), 1), len(rows))
            mean = self.mean if self.design.centre is None else self.mean + self.design.centre
            for span in even_slices(len(factor), -(-len(factor) // step)):
                deviations = self.design.values[rows, span] - mean[label, span]
                deviations *= factor[span]
                products += deviations @ deviations.T
        else:
            scaled, mean = (
                self.design.to_sparse()[rows].multiply(factor).tocsr(),
                self.mean * factor,
            )
            with_means = (scaled @ mean.T - (mean @ mean.T)[label] / 2)[:, label]
            products = (scaled @ scaled.T).toarray() - with_means - with_means.T
        return products * np.outer(root, root)

    def _diagonal_precision(self, std: Array) -> Array | None:
        """Return D⁻¹ for the columns that vary, or None if D is singular on them."""
        diagonal = np.where(std > 0, self.diagonal, np.inf)
        return 1 / diagonal if (diagonal > 0).all() else None


def all_rows(source: Source) -> Block:
    """Gather the rows. When they are fewer than the columns, they are the smallest summary."""
    if isinstance(source, MemorySource):
        return source.whole("A covariance of more columns than rows")
    return join_blocks(source.sum_over(_listed))


def _listed(block: Block) -> list[Block]:
    return [block]
