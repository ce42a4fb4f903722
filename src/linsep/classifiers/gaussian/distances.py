"""Squared distances from class means, for models in which each class has its own spread."""

import numpy as np

from linsep.base.arrays import Array
from linsep.designs import Dense, Design
from linsep.designs.sparse import wrap
from linsep.moments.by_class import ratio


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
