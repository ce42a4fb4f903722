"""Finding collinear columns, and a well-conditioned basis for the rest.

A Gram matrix squares the condition number, so it can only raise a suspicion. Each suspect's
residual from the columns before it is then computed from the rows themselves. A residual of
rounding noise marks an exact dependency; any other takes its column's place.
"""

from dataclasses import dataclass, replace

import numpy as np

from linsep.base.arrays import Array
from linsep.base.errors import NotFiniteError
from linsep.designs import Dense, side_by_side
from linsep.linalg.cholesky import Cholesky
from linsep.moments.scaling import robust_scaling
from linsep.objective.hessian import bordered_gram
from linsep.sources.source import Block, Source

# A column is a suspect if the others explain all but this share of its sum of squares.
_SUSPECT = 1e-7
# A residual is noise if it is this small beside the terms that cancelled to leave it.
_NOISE = 1e-12
# But not if it is this large beside the column's own typical values.
_SIGNIFICANT = 1e-3
# The search costs the cube of the number of columns. Beyond this, only levels are examined.
_MAX_COLUMNS = 4096


@dataclass(frozen=True)
class IndependentColumns:
    """Columns to fit in place of the given ones: first those kept as they are, then residuals."""

    columns: Array  # which given column each stands for
    residuals: Array  # each as a combination of a constant (row 0) and the given columns
    dependencies: dict[int, tuple[int, ...]]  # each aliased column, and those that it repeats

    @property
    def unchanged(self) -> Array:
        return self.columns[: len(self.columns) - self.residuals.shape[1]]

    def to_given(self, parameters: Array) -> Array:
        """Return the given columns' parameters that make the same scores."""
        first = 1 + len(self.unchanged)
        given = self.residuals @ parameters[first:]
        given[np.append(0, self.unchanged + 1)] += parameters[:first]
        return given

    def from_given(self, given: Array) -> Array:
        kept, changed = np.append(0, self.unchanged + 1), self.columns[len(self.unchanged) :] + 1
        of_residuals = np.linalg.solve(self.residuals[changed], given[changed])
        return np.vstack([given[kept] - self.residuals[kept] @ of_residuals, of_residuals])

    def apply(self, source: Source) -> Source:
        changed = source.map(_change_basis, self, names=[source.names[j] for j in self.columns])
        changed.totals = source.totals
        return changed


def find_basis(
    source: Source, centre: Array, fit_intercept: bool, subsample: Source | None = None
) -> IndependentColumns | None:
    """Return None if the columns are fine as they are. `centre` was subtracted from them.

    Of columns that depend on each other, the last is the one left out, as in R.
    """
    if source.n_columns > _MAX_COLUMNS:
        from linsep.classifiers.glm.nested import nested_columns

        nested = nested_columns(source, fit_intercept)
        kept = np.setdiff1d(np.arange(source.n_columns), list(nested))
        return (
            IndependentColumns(kept, np.empty((source.n_columns + 1, 0)), nested)
            if nested
            else None
        )
    # Columns that are independent in a sample are independent in the whole.
    for rows in filter(None, [subsample, source]):
        gram = _gram(rows, fit_intercept)
        if _is_well_conditioned(gram):
            return None
    size = len(gram)
    # Rounding errors are in proportion to the values as given, before any centring.
    squares = np.append(gram[0, 0], source.sum_over(_block_squares))
    magnitude = np.sqrt(squares + gram[0, 0] * np.square(np.append(0, centre)))
    vectors = np.eye(size)  # each working column, as a combination of the given ones
    live = np.arange(size)
    dependencies: dict[int, tuple[int, ...]] = {}
    for _ in range(6):
        suspects, fitted = _suspects(gram)
        if suspects.size == 0:
            break
        vectors[:, live[suspects]] -= vectors[:, live] @ fitted
        basis = _basis(vectors, live, dependencies)
        order = np.append(0, np.argsort(basis.columns) + 1)
        gram = _gram(basis.apply(source), fit_intercept)[np.ix_(order, order)]
        terms = np.abs(vectors[:, live]) * magnitude[:, np.newaxis]
        is_noise = np.sqrt(gram.diagonal()) <= _NOISE * terms.sum(axis=0)
        if is_noise[1:].any():
            # Huge values in one row make the terms huge, and would hide the other rows' residuals.
            doubted = 1 + np.flatnonzero(is_noise[1:])
            typical = _typical_sizes(subsample or source, live[doubted] - 1, centre)
            is_noise[doubted] = (
                gram.diagonal()[doubted] <= gram[0, 0] * (_SIGNIFICANT * typical) ** 2
            )
        for position in np.flatnonzero(is_noise):
            column = live[position]
            partners = np.flatnonzero(terms[1:column, position] > 1e-7 * terms[:, position].max())
            dependencies[int(column) - 1] = tuple(partners.tolist())
        live, gram = live[~is_noise], gram[np.ix_(~is_noise, ~is_noise)]
    return _basis(vectors, live, dependencies)


def _typical_sizes(source: Source, columns: Array, centre: Array) -> Array:
    return robust_scaling(source.take_columns(columns), is_centred=False)[1] + np.abs(
        centre[columns]
    )


def _basis(
    vectors: Array, live: Array, dependencies: dict[int, tuple[int, ...]]
) -> IndependentColumns:
    is_changed = np.count_nonzero(vectors[:, live], axis=0) > 1
    order = live[np.argsort(is_changed, kind="stable")]
    return IndependentColumns(
        order[1:] - 1, vectors[:, live[is_changed]], dict(sorted(dependencies.items()))
    )


def _change_basis(block: Block, basis: IndependentColumns) -> Block:
    parts = [block.design.take_columns(basis.unchanged)]
    if basis.residuals.size:
        parts.append(Dense(block.design.matvec(basis.residuals[1:]) + basis.residuals[0]))
    return replace(block, design=side_by_side(parts))


def block_gram(block: Block) -> Array:
    """Return the Gram matrix with the constant; for matched sets, of what varies within them."""
    if block.sets is None:
        return bordered_gram(block.design, block.weights)
    from linsep.objective.matched_sets import within_sets

    return sum(map(block_gram, within_sets(block)), np.zeros((block.design.shape[1] + 1,) * 2))


def _block_squares(block: Block) -> Array:
    return block.design.squares(block.weights)


def _gram(source: Source, fit_intercept: bool) -> Array:
    gram = source.sum_over(block_gram)
    if not np.isfinite(gram.trace()):
        raise NotFiniteError
    if not fit_intercept:
        gram[0, 1:] = gram[1:, 0] = 0
    return gram


def _is_well_conditioned(gram: Array) -> bool:
    return bool(gram.diagonal().all()) and Cholesky(gram).least_eigenvalue() > _SUSPECT


def _suspects(gram: Array) -> tuple[Array, Array]:
    """Orthogonalise in order, passing over suspects. Return them, and their regressions."""
    size = len(gram)
    orthonormal = np.zeros((size, size))  # row by row, as combinations of the columns
    suspects, fitted = [], []
    for j in range(size):
        before = orthonormal[:j, :j]
        shares = before @ gram[j, :j]
        regression = np.append(shares @ before, np.zeros(size - j))
        left = gram[j, j] - shares @ shares
        # Rounding in the Gram matrix grows with the terms that cancel.
        if left > _SUSPECT * (gram[j, j] + np.square(regression) @ gram.diagonal()):
            regression[j] = -1
            orthonormal[j] = -regression / np.sqrt(left)
        else:
            suspects.append(j)
            fitted.append(regression)
    return np.array(suspects, np.intp), np.array(fitted).T
