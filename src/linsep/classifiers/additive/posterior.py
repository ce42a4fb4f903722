"""Laplace's posterior for the values at the knots, in a form that is small enough to save.

It is a few directions in full, those in which terms can best stand in for each other, plus a
diagonal that restores each value's own variance. So bands lose nothing, and a score's variance
loses only the weaker correlations.
"""

import numpy as np

from linsep.base.arrays import Array
from linsep.classifiers.additive.evidence import Mode, spans_of
from linsep.classifiers.additive.grid import Grid
from linsep.model.covariance import Covariance

_MOST_ENTRIES = 2**17  # half a megabyte, in single precision


def saved_posterior(mode: Mode, grid: Grid, centre: Array, is_whole: bool) -> Covariance:
    """`centre` is what the fit subtracted from the columns beside the grid."""
    laplace, n_scores = mode.laplace, mode.objective.family.n_scores
    height = 1 + len(grid.recipe_products.first) + len(centre)
    rank = len(laplace.coupled)
    if not is_whole:
        rank = min(rank, _MOST_ENTRIES // (height * n_scores**2))
    factor, diagonal = np.zeros((height, n_scores, n_scores * rank)), np.empty((height, n_scores))
    for k, root in enumerate(laplace.roots):
        kept, rest = root, root[:0]
        if rank < len(root):
            weighted = root * np.sqrt(laplace.curvature[laplace.coupled, k])
            turned = np.linalg.eigh(weighted @ weighted.T)[1][:, ::-1].T @ root
            kept, rest = turned[:rank], turned[rank:]
        directions = np.zeros((len(mode.parameters), rank))
        directions[laplace.coupled] = kept.T
        factor[:, k, k * rank : (k + 1) * rank] = np.vstack(
            at_knots(grid, mode, directions, centre)
        )
        diagonal[:, k] = _variances(mode, grid, rest, laplace.independent[:, k])
    if n_scores > 1:  # the scores are given less their mean
        factor -= factor.mean(axis=1, keepdims=True)
        diagonal += (diagonal.mean(axis=1, keepdims=True) - 2 * diagonal) / n_scores
    factor = factor if is_whole else factor.astype(np.float32)
    return Covariance(factor, diagonal if n_scores > 1 else diagonal[:, 0])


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
