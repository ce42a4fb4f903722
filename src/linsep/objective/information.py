"""The log-likelihood of a linear model, its gradient, and the inverse of its Fisher information.

Parameters here are *contrasts*: a column for each class after the first, against the first.
"""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from linsep.base.arrays import Array
from linsep.base.blas import serial_blas
from linsep.designs import Categorical, Dense, Design, SideBySide, parts_of
from linsep.designs.side_by_side import cross_product
from linsep.linalg.cholesky import cholesky, invert_lower
from linsep.model.covariance import MOST_ENTRIES, Covariance, TooManyParameters
from linsep.model.rules import linear_scores
from linsep.objective.families import Family, LossTerms
from linsep.objective.hessian import block_scores, sum_over_columns
from linsep.sources.source import Block, Source, add_up, narrow_chunks

# From this many levels, a column's indicators are eliminated instead of being factorised.
MANY_LEVELS = 500
# A variance inflated this much by collinearity still has ten good digits.
_TRUSTED_INFLATION = 1e6
_EPSILON = float(np.finfo(float).eps)


class Information(NamedTuple):
    log_lik: float
    gradient: Array
    covariance: Covariance
    log_det: float
    inflation: float  # the largest variance inflation in the matrix that was last factorised


def as_contrasts(parameters: Array) -> Array:
    return parameters if parameters.shape[1] == 1 else parameters[:, 1:] - parameters[:, :1]


def free_rows(n_columns: int, fit_intercept: bool, aliased: Array | tuple[int, ...]) -> Array:
    """Mark the rows of parameters that are estimated."""
    free = np.ones(n_columns + 1, bool)
    free[0] = fit_intercept
    free[np.asarray(aliased, np.intp) + 1] = False
    return free


def class_scores(block: Block, family: Family, contrasts: Array) -> tuple[Family, Array]:
    """Return the family's form for these classes, and the scores in the layout that it takes."""
    family = family.for_classes(contrasts.shape[1] + 1).given(block, contrasts)
    return family, block_scores(
        block, with_baseline(contrasts) if family.n_scores > 1 else contrasts
    )


def at_even_odds(block: Block) -> Block:
    """Return the rows whose logistic information at 0 is a quarter of the Gram matrix."""
    return replace(block, label=np.zeros_like(block.label), offset=None)


def with_baseline(values: Array) -> Array:
    """Put the first class's column, which is 0, before those of the others."""
    return np.hstack([np.zeros((len(values), 1)), values])


def block_likelihood(block: Block, family: Family, contrasts: Array) -> tuple[float, Array]:
    """Return the log-likelihood and its gradient."""
    family, scores = class_scores(block, family, contrasts)
    return _likelihood(block, family.terms(scores, block.label), contrasts.shape[1])


def _likelihood(block: Block, terms: LossTerms, n_scores: int) -> tuple[float, Array]:
    residual = -block.weights[:, np.newaxis] * terms.slope[:, -n_scores:]
    return -float(block.weights @ terms.loss), sum_over_columns(block.design, residual)


@serial_blas()
def information(
    source: Source, family: Family, contrasts: Array, free: Array, refine: bool = True
) -> Information:
    """Evaluate the likelihood and invert XᵀWX (PRML 4.97 and 4.110), usually in one pass.

    W holds the expected curvature, as in R's `glm`.
    Forming XᵀWX squares the condition number. If that cost digits, `refine` forms it again for
    columns that the first attempt has made nearly orthogonal, which is as accurate as QR
    (Cholesky QR, repeated).
    """
    n_scores = contrasts.shape[1]
    basis, basis_log_det = None, 0.0
    for passes_left in range(2 if refine else 0, -1, -1):
        sums = source.sum_over(block_information, family, contrasts, basis)
        levels = np.arange(len(free))[sums.levels[0]]
        others = np.setdiff1d(np.arange(len(free)), levels)
        matrix, cross = sums.matrix, sums.cross[free[levels]]
        if basis is None:
            kept = np.flatnonzero(free[others])
            matrix, cross = matrix[kept][:, :, kept], cross[:, kept]

        # The levels' block is diagonal, so eliminating it leaves a small Schur complement.
        curvature = np.maximum(sums.curvature[free[levels]], np.finfo(float).tiny ** 0.5)
        level_means = cross / curvature[:, np.newaxis]
        pooled = np.einsum("asbs->ab", matrix)
        reduced = pooled - cross.T @ level_means
        root, log_det, inflation = inverse_root(reduced, np.diag(pooled))
        if inflation <= _TRUSTED_INFLATION or not passes_left:
            break
        if basis is None:
            basis = np.eye(len(others))[:, free[others]]
        basis, basis_log_det = basis @ root, basis_log_det + log_det

    width = len(matrix)
    if n_scores > 1:
        root, log_det, inflation = inverse_root(matrix.reshape(width * n_scores, -1))
    root = root.reshape(width, n_scores * root.shape[1])
    factor = np.zeros((len(free), root.shape[1]))
    factor[levels[free[levels]]] = -level_means @ root
    if basis is None:
        factor[others[free[others]]] = root
    else:
        factor[others] = basis @ root
    diagonal = np.zeros(len(free))
    diagonal[levels[free[levels]]] = 1 / curvature
    covariance = Covariance(factor.reshape(len(free), n_scores, width * n_scores), diagonal)
    if family.unfixed is not family:
        covariance = _with_extra(covariance, *source.sum_over(family.border, contrasts))
    log_det += n_scores * basis_log_det + float(np.log(curvature).sum())
    return Information(sums.log_lik, sums.gradient, covariance, log_det, inflation)


def _with_extra(fixed: Covariance, cross: Array, own: Array) -> Covariance:
    """Free the extra parameters, by the Schur complement of the others' information."""
    factor = fixed.factor[:, 0]
    whitened, by_levels = factor.T @ cross, fixed.diagonal[:, np.newaxis] * cross
    root = inverse_root(own - whitened.T @ whitened - cross.T @ by_levels, np.diag(own))[0]
    wider = np.hstack([factor, -(factor @ whitened + by_levels) @ root])
    extra = np.pad(root, [(0, 0), (factor.shape[1], 0)])
    return Covariance(wider[:, np.newaxis], fixed.diagonal, extra)


def inverse_root(matrix: Array, sizes: Array | None = None) -> tuple[Array, float, float]:
    """Return F with F Fᵀ = matrix⁻¹, the log determinant, and the largest variance inflation.

    `sizes`, by default the diagonal, set the scale of rounding errors. A direction that is
    singular at that scale gets a huge variance, which leaves the others' intact.
    """
    sizes = np.diag(matrix) if sizes is None else sizes
    scale = np.sqrt(np.where(sizes > 1e-200, sizes, 1))
    unit = matrix / scale / scale[:, np.newaxis]
    if (lower := cholesky(unit, 0)) is not None:
        root, pivots = invert_lower(lower).T, np.square(np.diag(lower))
    else:
        pivots, vectors = np.linalg.eigh(unit)
        pivots = np.maximum(pivots, _EPSILON * len(unit))
        root = vectors / np.sqrt(pivots)
    log_det = float(np.log(pivots).sum() + 2 * np.log(scale).sum())
    inflation = float(np.einsum("ab,ab->a", root, root).max(initial=1))
    return root / scale[:, np.newaxis], log_det, inflation


class InformationSums(NamedTuple):
    log_lik: float
    gradient: Array
    matrix: Array  # (columns, scores, columns, scores), without the eliminated levels
    curvature: Array  # the levels' diagonal
    cross: Array  # levels by the other columns
    levels: list[slice]  # their rows of parameters, which every block reports alike


def block_information(
    block: Block, family: Family, contrasts: Array, basis: Array | None
) -> InformationSums:
    chunks = _converted(block) if basis is None else narrow_chunks(block, len(basis))
    return add_up(_information_of(chunk, family, contrasts, basis) for chunk in chunks)


def _converted(block: Block) -> Iterable[Block]:
    """Convert float32 once for all four products, a piece at a time."""
    design = block.design
    if not isinstance(design, Dense) or design.values.dtype != np.float32:
        return [block]
    pieces = block.split(max(2**19, 2048 * design.shape[1]))
    return (replace(piece, design=Dense(piece.design.to_dense())) for piece in pieces)


def _information_of(
    block: Block, family: Family, contrasts: Array, basis: Array | None
) -> InformationSums:
    n_scores = contrasts.shape[1]
    design, levels, rows = _without_many_levels(block.design, n_scores == 1 and family.is_rowwise)
    if contrasts.size * (design.shape[1] + 1) * n_scores > MOST_ENTRIES:
        raise TooManyParameters(
            f"This needs the information matrix of {contrasts.size:,} coefficients, and the limit "
            "is 5,000. Use fewer columns, or a penalty."
        )
    family, scores = class_scores(block, family, contrasts)
    terms = family.terms(scores, block.label)
    weight = block.weights[:, np.newaxis] * family.expected_curvature(scores, terms)
    first = 0
    if basis is not None:
        design, first = Dense(linear_scores(design, basis)), 1  # the basis includes the intercept
    hessian = family.hessian(replace(block, design=design), scores, weight)
    hessian = hessian.reshape((family.n_scores, design.shape[1] + 1) * 2)
    matrix = hessian[-n_scores:, first:, -n_scores:, first:].transpose(1, 0, 3, 2)

    curvature, cross = np.zeros(0), np.zeros((0, len(matrix)))
    if levels is not None:
        curvature = levels.rmatvec(weight[:, 0])
        products = [cross_product(levels, part, weight[:, 0]) for part in parts_of(design)]
        cross = np.column_stack([curvature, *products])[:, first:]
    return InformationSums(*_likelihood(block, terms, n_scores), matrix, curvature, cross, [rows])


def _without_many_levels(design: Design, is_diagonal: bool) -> tuple[Design, Design | None, slice]:
    """Take out the widest categorical part if it has many levels, and say where it was.

    That pays only if their block of the matrix `is_diagonal`.
    """
    parts = parts_of(design)
    widths = [part.shape[1] if isinstance(part, Categorical) else 0 for part in parts]
    if not is_diagonal or max(widths) < MANY_LEVELS:
        return design, None, slice(0)
    place = widths.index(max(widths))
    start = 1 + sum(part.shape[1] for part in parts[:place])
    levels = parts.pop(place)
    rest = SideBySide(parts) if parts else Dense(np.empty((design.shape[0], 0)))
    return rest, levels, slice(start, start + widths[place])
