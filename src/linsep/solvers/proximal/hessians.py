"""The loss's Hessian for a working set, in which each class may use different columns."""

from dataclasses import replace
from itertools import combinations_with_replacement

import numpy as np

from linsep.base.arrays import Array
from linsep.designs import Dense
from linsep.model.links import LOGIT
from linsep.objective.families import Family
from linsep.objective.hessian import bordered_gram
from linsep.sources.source import Block

# Up to this many multiplications, filling in sparse columns beats a product for each two classes.
_WORTH_FILLING_IN = 2e8


def partial_hessian(
    block: Block, family: Family, parameters: Array, keys: Array, is_cautious: bool
) -> Array:
    """Return the Hessian for the parameters at these positions in `parameters.T.ravel()`.

    A badly misclassified row has a slope but hardly any curvature, which invites a huge step. A
    cautious Hessian gives it about the curvature that would bring it back to the boundary.
    """
    scores, rows = np.divmod(keys, len(parameters))
    if not family.is_rowwise:
        return _family_hessian(block, family, parameters, rows)
    row_scores, (losses, slope, curvature) = family.row_terms(block, parameters)
    if family.n_scores > 1:
        # p (1 - p) loses its digits where p is nearly 1, and the Hessian would not be definite.
        proba = LOGIT.proba(row_scores)
        curvature = proba * (proba @ (1 - np.eye(family.n_scores)))
    if is_cautious:
        curvature = np.maximum(curvature, slope**2 / np.maximum(losses, 2)[:, np.newaxis])
    curvature = curvature * block.weights[:, np.newaxis]
    if family.n_scores == 1:
        return _gram(block, curvature[:, 0], rows, rows)
    coupling = proba * np.sqrt(block.weights)[:, np.newaxis]
    edges = np.searchsorted(scores, np.arange(family.n_scores + 1))
    spans = [slice(*edges[k : k + 2]) for k in range(family.n_scores)]
    if isinstance(block.design, Dense) or block.n_rows * len(keys) ** 2 < _WORTH_FILLING_IN:
        return _dense_softmax_hessian(block, curvature, coupling, rows, spans)
    hessian = np.empty((len(keys), len(keys)))
    for (k, above), (m, beside) in combinations_with_replacement(enumerate(spans), 2):
        weight = curvature[:, k] if k == m else coupling[:, k] * coupling[:, m]
        part = _gram(block, weight, rows[above], rows[beside]) * (1 if k == m else -1)
        hessian[above, beside], hessian[beside, above] = part, part.T
    return hessian


def _family_hessian(block: Block, family: Family, parameters: Array, rows: Array) -> Array:
    """Ask the family for the Hessian of the columns that are wanted or in use."""
    is_used = parameters[:, 0] != 0
    is_used[0] = is_used[rows] = is_used[len(is_used) - family.n_extra :] = True
    used = np.flatnonzero(is_used)
    narrowed = replace(block, design=block.design.take_columns(used[1:] - 1))
    hessian = family.derivatives(narrowed, parameters[used], with_hessian=True).hessian
    assert hessian is not None
    places = np.searchsorted(used, rows)
    return hessian[np.ix_(places, places)]


def _gram(block: Block, weight: Array, left: Array, right: Array) -> Array:
    """Return some rows and columns of [1 X]ᵀ diag(weight) [1 X]."""
    used = np.union1d(np.append(left, 0), right)
    design = block.design
    if len(used) <= design.shape[1]:
        design = design.take_columns(used[1:] - 1)
    gram = bordered_gram(design, weight)
    return gram[np.searchsorted(used, left)][:, np.searchsorted(used, right)]


def _dense_softmax_hessian(
    block: Block, curvature: Array, coupling: Array, rows: Array, spans: list[slice]
) -> Array:
    """One product gives the blocks of all pairs of classes; each class's own block follows."""
    hessian = np.zeros((len(rows), len(rows)))
    own = [np.zeros((span.stop - span.start,) * 2) for span in spans]
    used, places = np.unique(np.append(rows, 0), return_inverse=True)
    for start in range(0, block.n_rows, 1024):
        chunk = slice(start, start + 1024)
        values = block.design.take_rows(chunk).take_columns(used[1:] - 1).to_dense()
        columns = np.vstack([np.ones(len(values)), values.T])[places[:-1]]
        for k, span in enumerate(spans):
            scaled = columns[span] * np.sqrt(curvature[chunk, k])
            own[k] += scaled @ scaled.T
            columns[span] *= coupling[chunk, k]
        hessian -= columns @ columns.T
    for span, part in zip(spans, own, strict=True):
        hessian[span, span] = part
    return hessian
