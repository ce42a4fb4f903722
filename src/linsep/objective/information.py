"""The log-likelihood of a logistic model, its gradient, and the inverse of its Fisher information.

Parameters here are *contrasts*: a column for each class after the first, against the first.
"""

from itertools import combinations
from typing import NamedTuple

import numpy as np

from linsep.base.errors import InputError
from linsep.data.designs import Array, Categorical, Dense, Design, SideBySide
from linsep.data.designs.side_by_side import _cross as cross_product
from linsep.data.sources import Block, Source, add_up
from linsep.objective.covariance import (
    MOST_ENTRIES,
    Covariance,
    apply,
    apply_transposed,
    narrow_chunks,
)
from linsep.objective.losses import Terms, cross_entropy

# From this many levels, a column's indicators are eliminated instead of being factorised.
MANY_LEVELS = 500
# A variance inflated this much by collinearity still has ten good digits.
_TRUSTED_INFLATION = 1e6
_EPSILON = float(np.finfo(float).eps)


class TooManyParameters(InputError):
    """The information matrix would be too large to form."""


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


def row_terms(block: Block, contrasts: Array) -> tuple[Terms, Array]:
    """Return each row's loss and derivatives by the contrasts' scores, and its probabilities."""
    loss = cross_entropy(contrasts.shape[1] + 1)
    scores = apply(block.design, contrasts)
    if loss.n_scores > 1:
        scores = with_baseline(scores)
    if block.offset is not None:
        scores += block.offset.reshape(block.n_rows, -1 if block.n_rows else 1)
    terms = loss.terms(scores, block.label)
    if loss.n_scores > 1:
        terms = Terms(terms.loss, terms.slope[:, 1:], terms.curvature[:, 1:])
    return terms, loss.proba(scores)


def with_baseline(values: Array) -> Array:
    """Put the first class's column, which is 0, before those of the others."""
    return np.hstack([np.zeros((len(values), 1)), values])


def block_likelihood(block: Block, contrasts: Array) -> tuple[float, Array]:
    """Return the log-likelihood and its gradient."""
    return _likelihood(block, row_terms(block, contrasts)[0])


def _likelihood(block: Block, terms: Terms) -> tuple[float, Array]:
    residual = -block.weights[:, np.newaxis] * terms.slope
    return -float(block.weights @ terms.loss), apply_transposed(block.design, residual)


def information(source: Source, contrasts: Array, free: Array, refine: bool = True) -> Information:
    """Evaluate the likelihood and invert XᵀWX (PRML 4.97 and 4.110), usually in one pass.

    Forming XᵀWX squares the condition number. If that cost digits, `refine` forms it again for
    columns that the first attempt has made nearly orthogonal, which is as accurate as QR
    (Cholesky QR, repeated).
    """
    n_scores = contrasts.shape[1]
    basis, basis_log_det = None, 0.0
    for passes_left in range(2 if refine else 0, -1, -1):
        sums = source.sum_over(_block_information, contrasts, basis)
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
    log_det += n_scores * basis_log_det + float(np.log(curvature).sum())
    return Information(sums.log_lik, sums.gradient, covariance, log_det, inflation)


def inverse_root(matrix: Array, sizes: Array | None = None) -> tuple[Array, float, float]:
    """Return F with F Fᵀ = matrix⁻¹, the log determinant, and the largest variance inflation.

    `sizes`, by default the diagonal, set the scale of rounding errors. A direction that is
    singular at that scale gets a huge variance, which leaves the others' intact.
    """
    sizes = np.diag(matrix) if sizes is None else sizes
    scale = np.sqrt(np.where(sizes > 1e-200, sizes, 1))
    unit = matrix / scale / scale[:, np.newaxis]
    try:
        lower = np.linalg.cholesky(unit)
        root, pivots = _invert_triangle(lower).T, np.square(np.diag(lower))
    except np.linalg.LinAlgError:
        pivots, vectors = np.linalg.eigh(unit)
        pivots = np.maximum(pivots, _EPSILON * len(unit))
        root = vectors / np.sqrt(pivots)
    log_det = float(np.log(pivots).sum() + 2 * np.log(scale).sum())
    inflation = float(np.einsum("ab,ab->a", root, root).max(initial=1))
    return root / scale[:, np.newaxis], log_det, inflation


def _invert_triangle(lower: Array) -> Array:
    """Invert by halves, as NumPy has no triangular solver and SciPy is slow to import."""
    if len(lower) <= 64:
        return np.linalg.inv(lower)
    half = len(lower) // 2
    result = np.zeros_like(lower)
    top = result[:half, :half] = _invert_triangle(lower[:half, :half])
    bottom = result[half:, half:] = _invert_triangle(lower[half:, half:])
    result[half:, :half] = -bottom @ (lower[half:, :half] @ top)
    return result


class _Sums(NamedTuple):
    log_lik: float
    gradient: Array
    matrix: Array  # (columns, scores, columns, scores), without the eliminated levels
    curvature: Array  # the levels' diagonal
    cross: Array  # levels by the other columns
    levels: list[slice]  # their rows of parameters, which every block reports alike


def _block_information(block: Block, contrasts: Array, basis: Array | None) -> _Sums:
    if basis is None:
        return _information_of(block, contrasts, None)
    chunks = narrow_chunks(block, len(basis))
    return add_up(_information_of(chunk, contrasts, basis) for chunk in chunks)


def _information_of(block: Block, contrasts: Array, basis: Array | None) -> _Sums:
    n_scores = contrasts.shape[1]
    design, levels, rows = _without_many_levels(block.design, n_scores)
    if contrasts.size * (design.shape[1] + 1) * n_scores > MOST_ENTRIES:
        raise TooManyParameters(
            f"This needs the information matrix of {contrasts.size:,} coefficients, and the limit "
            "is 5,000. Use fewer columns, or a penalty."
        )
    terms, proba = row_terms(block, contrasts)
    if basis is not None:
        design = Dense(apply(design, basis))

    # diag(p) - p pᵀ is the sum over pairs of classes of p_k p_l (e_k - e_l)(e_k - e_l)ᵀ.
    width = design.shape[1] + (basis is None)
    matrix = np.zeros((width, n_scores, width, n_scores))
    for first, second in combinations(range(n_scores + 1), 2):
        weight = block.weights * proba[:, first] * proba[:, second]
        gram = bordered_gram(design, weight) if basis is None else design.gram(weight)
        matrix[:, second - 1, :, second - 1] += gram
        if first:
            matrix[:, first - 1, :, first - 1] += gram
            matrix[:, first - 1, :, second - 1] = matrix[:, second - 1, :, first - 1] = -gram

    curvature, cross = np.zeros(0), np.zeros((0, width))
    if levels is not None:
        curvature = levels.rmatvec(weight)
        parts = design.parts if isinstance(design, SideBySide) else [design]
        cross = np.hstack([cross_product(levels, part, weight) for part in parts])
        if basis is None:
            cross = np.column_stack([curvature, cross])
    return _Sums(*_likelihood(block, terms), matrix, curvature, cross, [rows])


def bordered_gram(design: Design, weight: Array) -> Array:
    """Return [1, X].T @ diag(weight) @ [1, X]."""
    gram = np.empty((design.shape[1] + 1,) * 2)
    gram[0, 0] = weight.sum()
    gram[0, 1:] = gram[1:, 0] = design.rmatvec(weight)
    gram[1:, 1:] = design.gram(weight)
    return gram


def _without_many_levels(design: Design, n_scores: int) -> tuple[Design, Design | None, slice]:
    """Take out the widest categorical part if it has many levels, and say where it was."""
    parts = list(design.parts) if isinstance(design, SideBySide) else [design]
    widths = [part.shape[1] if isinstance(part, Categorical) else 0 for part in parts]
    if n_scores > 1 or max(widths) < MANY_LEVELS:
        return design, None, slice(0)
    place = widths.index(max(widths))
    start = 1 + sum(part.shape[1] for part in parts[:place])
    levels = parts.pop(place)
    rest = SideBySide(parts) if parts else Dense(np.empty((design.shape[0], 0)))
    return rest, levels, slice(start, start + widths[place])
