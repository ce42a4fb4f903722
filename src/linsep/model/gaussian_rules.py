"""The rules of models in which each class has its own variances: QDA and naive Bayes."""

from dataclasses import dataclass

import numpy as np

from linsep.base.arrays import Array, ratio
from linsep.base.errors import InputError
from linsep.base.slices import CACHED_VALUES, even_slices
from linsep.designs import Dense, Design, SideBySide, Sparse
from linsep.designs.sparse import wrap
from linsep.model.rules import LinearRule, Rule


@dataclass(frozen=True)
class QuadraticRule(Rule):
    """Σ_k⁻¹ is F Fᵀ for F = factors[k]; with a `precision`, it is diag(precision[k]) - F Fᵀ.

    `constant` holds the rest of a_k. Rows are measured from `origin`, to keep digits.
    """

    mean: Array
    origin: Array
    factors: tuple[Array, ...]
    constant: Array
    precision: Array | None = None

    def scores(self, design: Design, offset: Array | None = None) -> Array:
        n_rows, width = design.shape[0], max(factor.shape[1] for factor in self.factors)
        at_mean = [(m - self.origin) @ f for m, f in zip(self.mean, self.factors, strict=True)]
        distances = np.empty((n_rows, len(self.factors)), order="F")
        centred, factors, fewest_rows = design.centred(self.origin), self.factors, 1024
        if isinstance(design, SideBySide) and n_rows * width > 16 * CACHED_VALUES:
            # One product, where each part's would be written out and then added.
            centred, fewest_rows = Sparse(centred.to_sparse()), 256
            factors = tuple(map(np.ascontiguousarray, factors))
        n_pieces = min(2 * n_rows * width // CACHED_VALUES, n_rows // fewest_rows)
        for rows in even_slices(n_rows, n_pieces):
            part = centred.take_rows(rows)
            for k, factor in enumerate(factors):
                whitened = part.matvec(factor)
                whitened -= at_mean[k]
                distances[rows, k] = np.einsum("nj,nj->n", whitened, whitened)
        if self.precision is not None:
            distances = squared_distances(design, self.mean, self.precision) - distances
        return as_log_odds(self.constant - 0.5 * distances)


@dataclass(frozen=True)
class NaiveBayesRule(Rule):
    """Gaussians for the columns in `numeric`, and a linear rule for the priors and the rest.

    A variance of 0 marks a column that plays no part.
    """

    linear: LinearRule
    numeric: Array
    mean: Array
    variance: Array

    @property
    def intercept(self) -> Array:
        return self.linear.intercept

    def scores(self, design: Design, offset: Array | None = None) -> Array:
        if len(self.numeric) == design.shape[1]:
            return as_log_odds(self.log_densities(design)) + self.intercept
        numbers, others = split_columns(design, self.numeric)
        linear = others.matvec(np.delete(self.linear.coef, self.numeric, axis=1).T)
        return as_log_odds(self.log_densities(numbers)) + linear + self.intercept

    def log_densities(self, numbers: Design) -> Array:
        """Return Σ_j log N(x_j | mean[k, j], variance[k, j]), over the values that are present."""
        precision = precision_of(self.variance)
        return -0.5 * squared_distances(numbers, self.mean, precision, self._log_widths())

    def contributions(self, design: Design) -> Array:
        """Return each column's term of each score, by row, column and score."""
        values = design.to_dense()[:, :, np.newaxis]
        terms = values * self.linear.coef.T
        squares = np.square(values[:, self.numeric] - self.mean.T) * precision_of(self.variance).T
        densities = -0.5 * (squares + self._log_widths().T)
        terms[:, self.numeric] = as_log_odds(densities - densities.mean(axis=2, keepdims=True))
        return np.nan_to_num(terms)

    def _log_widths(self) -> Array:
        return np.log(np.where(self.variance > 0, 2 * np.pi * self.variance, 1))


def split_columns(design: Design, numeric: Array) -> tuple[Design, Design]:
    """Return the numeric columns, as dense ones, and the others."""
    if len(numeric) == design.shape[1]:
        return design, Dense(np.empty((design.shape[0], 0)))
    others = design.take_columns(np.delete(np.arange(design.shape[1]), numeric))
    if isinstance(others, SideBySide):
        others = SideBySide([part for part in others.parts if part.shape[1]])
    return Dense(design.take_columns(numeric).to_dense()), others


def as_log_odds(scores: Array) -> Array:
    """Two classes share one score, a_1 - a_0. Classes lie along the last axis."""
    return scores[..., 1:] - scores[..., :1] if scores.shape[-1] == 2 else scores


def linear_part(rule: Rule) -> LinearRule:
    linear = rule.linear if isinstance(rule, NaiveBayesRule) else rule
    if not isinstance(linear, LinearRule):
        raise InputError(
            "QDA multiplies features with each other, so its log odds do not split into one share "
            "for each. Fit model='lda' or 'naive-bayes' for log odds that do."
        )
    return linear


def squared_distances(
    design: Design, mean: Array, precision: Array, extra: Array | float = 0.0
) -> Array:
    """Return Σ_j precision[k, j] (x_j - mean[k, j])² + extra[k, j], by row and class k.

    A NaN's term is left out.

    The square is expanded into matrix products, so sparse rows stay sparse. Measuring each column
    from the mean of its narrowest class keeps the large terms from cancelling.
    """
    narrowest = precision.argmax(axis=0), np.arange(mean.shape[1])
    centre = mean[narrowest]
    if not isinstance(design, Dense):
        centre = np.where(np.square(centre) * precision[narrowest] > 1e4, centre, 0.0)
    design, mean = design.centred(centre), mean - centre
    linear, constant = -2 * (precision * mean).T, (precision * np.square(mean) + extra).T
    result = np.tile(constant.sum(axis=0), (design.shape[0], 1))
    if not isinstance(design, Dense):
        rows = design.to_sparse()
        squares = wrap("csr", np.square(rows.data), rows.indices, rows.indptr, rows.shape)
        return result + rows @ linear + squares @ precision.T
    for span, chunk in design.chunks():
        if np.isnan(chunk.sum()):
            result[span] = ~np.isnan(chunk) @ constant
            chunk = np.nan_to_num(chunk)
        result[span] += np.square(chunk) @ precision.T + chunk @ linear
    return result


def precision_of(variance: Array) -> Array:
    """Return 1 / variance, and 0 for a column without any, which then plays no part."""
    return ratio(np.ones(1), variance)
