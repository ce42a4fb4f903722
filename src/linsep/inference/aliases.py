"""What a term adds to the others, when some of their columns were left out as aliased.

A fit leaves out the last of any columns that depend on each other. So dropping an earlier term may
lose nothing, since the aliased columns can take its place.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from linsep.base.arrays import Array
from linsep.classifiers.glm.basis import block_gram
from linsep.designs.side_by_side import cross_product
from linsep.model.covariance import Covariance
from linsep.model.estimates import Estimates
from linsep.objective.families import LOGISTIC
from linsep.objective.information import at_even_odds, information, inverse_root
from linsep.sources.source import Block, Source

# A smaller part of a column's length is rounding error. R's `lm` has the same tolerance.
_RANK_TOLERANCE = 1e-7
_SAME_WEIGHT = 1e-5


def aliased_rows(estimates: Estimates) -> Array:
    return np.flatnonzero(estimates.left_out[1:]) + 1


@dataclass(frozen=True)
class Aliases:
    """Each aliased column as a combination of the free ones. Rows are those of the contrasts."""

    rows: Array
    combinations: Array  # a column for each of `rows`
    needs: Array  # the same, as the part of the column's length that only that free one supplies

    @classmethod
    def of(cls, source: Source, estimates: Estimates, has_sets: bool = False) -> "Aliases":
        rows, free = aliased_rows(estimates), estimates.free
        if not rows.size:
            return cls(rows, np.empty((len(free), 0)), np.empty((len(free), 0)))
        if has_sets:
            squares, cross, inverse = _within_sets(source, rows, free)
        else:
            squares, cross = source.sum_over(_products, rows - 1)
            even = source.map(at_even_odds)
            inverse = information(even, LOGISTIC, np.zeros((len(free), 1)), free).covariance
        factor = inverse.factor[:, 0]
        combinations = (factor @ (factor.T @ cross) + inverse.diagonal[:, np.newaxis] * cross) / 4
        scale = np.sqrt(inverse.variances() / 4 * squares)
        needs = np.divide(combinations, scale, out=np.zeros_like(scale), where=scale > 0)
        return cls(rows, combinations, needs)

    def are_estimable(self, weights: Array) -> Array:
        """Mark the weighted sums that would be the same whichever columns had been left out."""
        combinations = np.where(np.abs(self.needs) > _RANK_TOLERANCE, self.combinations, 0)
        own, size = weights[:, self.rows], np.abs(weights) @ np.abs(combinations)
        # The weights of a spline's columns have rounding errors of their own.
        size += np.abs(weights).max(axis=1, keepdims=True) * _RANK_TOLERANCE
        return (np.abs(own - weights @ combinations) <= _SAME_WEIGHT * size).all(axis=1)

    def with_term_last(
        self, name: str, terms: Mapping[str, slice], contrasts: Array, estimates: Estimates
    ) -> tuple[Array, Estimates]:
        """Return the same fit as if a term came last, so that its free columns are its own.

        Of terms that merely repeat each other, the one that was fitted keeps its test, as it
        keeps its coefficients.
        """
        span, columns, free = terms[name], self.rows - 1, estimates.free.copy()
        own = np.flatnonzero(free[1:][span]) + span.start + 1
        is_other = ~_within(columns, [span])
        leaving, chosen = self._exchange(own, np.flatnonzero(is_other))
        if len(leaving) == len(own):
            unfitted = [other for other in terms.values() if not free[1:][other].any()]
            is_other &= ~_within(columns, unfitted)
            leaving, chosen = self._exchange(own, np.flatnonzero(is_other))
        if not len(leaving):
            return contrasts, estimates
        entering, combinations = self.rows[chosen], self.combinations[:, chosen]

        def exchanged(values: Array) -> Array:
            flat = values.reshape(len(values), -1)
            taken_over = np.linalg.solve(combinations[leaving], flat[leaving])
            flat = flat - combinations @ taken_over
            flat[leaving], flat[entering] = 0, taken_over
            return flat.reshape(values.shape)

        covariance = estimates.covariance
        free[leaving], free[entering] = False, True
        if covariance is not None:
            covariance = covariance.without_diagonal(leaving)
            covariance = replace(covariance, factor=exchanged(covariance.factor))
        separated = estimates.separated.copy()
        separated[own] |= separated[leaving].any(axis=0)
        revised = replace(estimates, free=free, covariance=covariance, separated=separated)
        return exchanged(contrasts), revised

    def _exchange(self, own: Array, others: Array) -> tuple[Array, Array]:
        """Choose as many free rows as possible, and as many aliases that can take their place."""
        needs = self.needs[np.ix_(own, others)]
        if np.abs(needs).max(initial=0) <= _RANK_TOLERANCE:
            return own[:0], others[:0]
        from scipy.linalg import qr

        triangle, order = qr(needs, mode="r", pivoting=True)
        chosen = order[: np.count_nonzero(np.abs(triangle.diagonal()) > _RANK_TOLERANCE)]
        leaving = qr(needs[:, chosen].T, mode="r", pivoting=True)[1][: len(chosen)]
        return own[leaving], others[chosen]


def _within(columns: Array, spans: Sequence[slice]) -> Array:
    mask = np.zeros(len(columns), bool)
    for span in spans:
        mask |= (columns >= span.start) & (columns < span.stop)
    return mask


def _within_sets(source: Source, rows: Array, free: Array) -> tuple[Array, Array, Covariance]:
    """Return the same products, and the inverse of a quarter of the Gram matrix, within sets."""
    gram, factor = source.sum_over(block_gram), np.zeros((len(free), 1, int(free.sum())))
    factor[free, 0] = inverse_root(gram[np.ix_(free, free)] / 4)[0]
    return gram.diagonal()[rows], gram[:, rows], Covariance(factor, np.zeros(len(free)))


def _products(block: Block, columns: Array) -> tuple[Array, Array]:
    aliased, weight = block.design.take_columns(columns), block.weights
    cross = np.vstack([aliased.rmatvec(weight), cross_product(block.design, aliased, weight)])
    return aliased.squares(weight), cross
