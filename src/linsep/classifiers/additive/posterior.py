"""Laplace's posterior for the values at the knots, in a form that is small enough to save.

It is a few directions in full, those in which terms can best stand in for each other, plus a
diagonal that restores each value's own variance. So bands lose nothing, and a score's variance
loses only the weaker correlations.
"""

import numpy as np

from linsep.base.arrays import Array
from linsep.classifiers.additive.evidence import Mode, spans_of
from linsep.classifiers.additive.grid import Grid
from linsep.classifiers.additive.laplace import Laplace
from linsep.model.covariance import Covariance

# The factor, in single precision, may always take a quarter of a megabyte. It takes up to two for
# the directions whose variance is so many times what it would be if no columns were correlated.
_FREE_ENTRIES, _MOST_ENTRIES, _INFLATED = 2**16, 2**19, 4


def saved_posterior(mode: Mode, grid: Grid, centre: Array, is_whole: bool) -> Covariance:
    """`centre` is what the fit subtracted from the columns beside the grid."""
    laplace, n_scores = mode.laplace, mode.objective.family.n_scores
    height = 1 + len(grid.recipe_products.first) + len(centre)
    rank, roots = len(laplace.coupled), laplace.roots
    if not is_whole and rank * height * n_scores**2 > _FREE_ENTRIES:
        roots, n_inflated = _by_inflation(laplace)
        least, most = (n // (height * n_scores**2) for n in (_FREE_ENTRIES, _MOST_ENTRIES))
        rank = min(max(n_inflated, least), most)
    factor, diagonal = np.zeros((height, n_scores, n_scores * rank)), np.empty((height, n_scores))
    for k, root in enumerate(roots):
        kept, rest = root[:rank], root[rank:]
        directions = np.zeros((len(mode.parameters), rank))
        directions[laplace.coupled] = kept.T
        factor[:, k, k * rank : (k + 1) * rank] = np.vstack(
            at_knots(grid, mode, directions, centre)
        )
        diagonal[:, k] = _variances(mode, grid, rest, laplace.independent[:, k])
    factor = np.dstack([factor, _out_of_diagonal(diagonal, centre)])
    if n_scores > 1:  # the scores are given less their mean
        factor -= factor.mean(axis=1, keepdims=True)
        diagonal += (diagonal.mean(axis=1, keepdims=True) - 2 * diagonal) / n_scores
    factor = factor if is_whole else factor.astype(np.float32)
    return Covariance(factor, diagonal if n_scores > 1 else diagonal[:, 0])


def _out_of_diagonal(diagonal: Array, centre: Array) -> Array:
    """Move centred columns' variances into directions, since the intercept moves with them.

    If there is no room, they stay, and the variances of scores come out too large.
    """
    (height, n_scores), columns = diagonal.shape, np.flatnonzero(centre)
    if height * len(columns) * n_scores**2 > 4 * _MOST_ENTRIES:
        columns = columns[:0]
    rows = height - len(centre) + columns
    directions = np.zeros((height, n_scores, n_scores, len(columns)))
    for k in range(n_scores):
        directions[rows, k, k, range(len(rows))] = deviations = np.sqrt(diagonal[rows, k])
        directions[0, k, k] = -centre[columns] * deviations
    diagonal[rows] = 0
    return directions.reshape(height, n_scores, n_scores * len(columns))


def _by_inflation(laplace: Laplace) -> tuple[list[Array], int]:
    """Turn each score's root so that its most inflated directions come first, and count those."""
    roots, n_inflated = [], 0
    for root, curvature in zip(laplace.roots, laplace.curvature[laplace.coupled].T, strict=True):
        weighted = root * np.sqrt(curvature)
        inflation, directions = np.linalg.eigh(weighted @ weighted.T)
        roots.append(directions.T[::-1] @ root)
        n_inflated = max(n_inflated, int(np.count_nonzero(inflation > _INFLATED)))
    return roots, n_inflated


def at_knots(grid: Grid, mode: Mode, parameters: Array, centre: Array) -> list[Array]:
    """Return the recipe's parameters: the intercept's, each term's on the grid, and the others."""
    placed = zip(grid.terms, spans_of(mode.groups), strict=False)
    others = parameters[len(parameters) - len(centre) :]
    terms = [grid.at_knots(term, parameters[span]) for term, span in placed]
    return [parameters[:1] - centre @ others, *terms, others]


def _variances(mode: Mode, grid: Grid, root: Array, independent: Array) -> Array:
    """Those of the recipe's parameters, from the columns that are not coupled and from `root`."""
    coupled, spans = mode.laplace.coupled, spans_of(mode.groups)[: len(grid.terms)]
    alone, own = independent.copy(), independent.copy()
    alone[coupled], own[coupled] = 0, np.square(root).sum(axis=0)
    variances = [own[:1]]
    for term, span in zip(grid.terms, spans, strict=True):
        places = np.arange(*np.searchsorted(coupled, [span.start, span.stop]))
        chosen = np.zeros((span.stop - span.start, len(places)))
        chosen[coupled[places] - span.start, range(len(places))] = 1
        values, part = grid.at_knots(term, chosen), root[:, places]
        jointly = np.maximum(np.einsum("ij,ij->i", values @ (part.T @ part), values), 0)
        variances.append(jointly + grid.at_knots(term, alone[span, np.newaxis], power=2)[:, 0])
    return np.concatenate([*variances, own[spans[-1].stop if spans else 1 :]])
