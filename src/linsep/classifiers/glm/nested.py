"""Collinear columns in a design too wide for its Gram matrix, because one column has many levels.

The usual case is a column that those levels determine, as shops determine their region.
"""

import numpy as np

from linsep.base.blas import serial_blas
from linsep.model.covariance import TooManyParameters
from linsep.objective.families import LOGISTIC
from linsep.objective.information import at_even_odds, block_information
from linsep.sources.source import Source

# The least share of a column's sum of squares that sums of products can tell from 0.
_NOISE = 1e-11


@serial_blas()
def nested_columns(source: Source, fit_intercept: bool) -> dict[int, tuple[int, ...]]:
    """Map each aliased column to those that it repeats. The many levels are kept if they can be."""
    zeros = np.zeros((source.n_columns + 1, 1))
    try:
        sums = source.map(at_even_odds).sum_over(block_information, LOGISTIC, zeros, None)
    except TooManyParameters:
        return {}
    rows = np.arange(source.n_columns + 1)
    levels = rows[sums.levels[0]]
    others = np.setdiff1d(rows, levels)
    gram, used = sums.matrix[:, 0, :, 0], sums.curvature > 0
    dependencies: dict[int, tuple[int, ...]] = dict.fromkeys((levels[~used] - 1).tolist(), ())
    lacks_reference = sums.curvature.sum() > (1 - _NOISE) * gram[0, 0]
    if fit_intercept and lacks_reference:
        *partners, last = (levels[used] - 1).tolist()
        dependencies[last], used[levels == last + 1] = tuple(partners), False

    level_means = sums.cross[used] / sums.curvature[used, np.newaxis]
    reduced = gram - sums.cross[used].T @ level_means
    sizes = np.sqrt(np.append(gram.diagonal(), sums.curvature[used]))
    places = np.append(others, levels[used]) - 1
    orthonormal = np.zeros_like(gram)  # row by row, as combinations of the columns
    for j in range(0 if fit_intercept else 1, len(gram)):
        residual = -(orthonormal[:j] @ reduced[j]) @ orthonormal[:j]
        residual[j] = 1
        if (left := residual @ reduced[j]) > _NOISE * gram[j, j]:
            orthonormal[j] = residual / np.sqrt(left)
            continue
        terms = np.abs(np.append(residual, level_means @ residual)) * sizes
        repeated = places[(terms > 1e-6 * terms.max()) & (places >= 0) & (places != places[j])]
        dependencies[int(places[j])] = tuple(sorted(repeated.tolist()))
    return dict(sorted(dependencies.items()))
