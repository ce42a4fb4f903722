"""Small data sets and storages that many tests share."""

import numpy as np
from scipy import sparse
from scipy.special import expit

from linsep.designs import Dense, SideBySide, as_design
from linsep.sources.source import Block, MemorySource

# The unpenalised fit of `plain()`, intercept first, from Newton's method in 60-digit arithmetic.
PLAIN_COEF = np.array([0.5818632060, 0.8829277259, -2.095597724, 0.3112896162])
PLAIN_STD_ERROR = np.array([0.1981931186, 0.2149916843, 0.3088551053, 0.1983591901])


def plain():
    """Return 200 rows of three normal columns, with labels from a logistic model."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((200, 3))
    return X, (rng.random(200) < expit(0.5 + X @ [1, -2, 0.5])).astype(int)


def random_problem(seed, n_rows, n_columns, n_classes=2, density=1.0):
    """Return features and overlapping classes from a softmax model."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n_rows, n_columns)) * (rng.random((n_rows, n_columns)) < density)
    scores = X @ rng.standard_normal((n_columns, n_classes)) / np.sqrt(n_columns * density)
    return X, (scores + rng.gumbel(size=scores.shape)).argmax(axis=1)


def wide_indices(X):
    matrix = sparse.csr_array(X)
    matrix.indices, matrix.indptr = matrix.indices.astype(np.int64), matrix.indptr.astype(np.int64)
    return matrix


def untidy_csr(X):
    """Store each value as two halves, with columns descending, in read-only arrays."""
    n_rows, n_columns = X.shape
    columns = np.tile(np.repeat(np.arange(n_columns)[::-1], 2), n_rows)
    halves = np.repeat(X[:, ::-1].ravel() / 2, 2)
    matrix = sparse.csr_matrix((halves, columns, np.arange(n_rows + 1) * 2 * n_columns), X.shape)
    for array in (matrix.data, matrix.indices, matrix.indptr):
        array.flags.writeable = False
    return matrix


# Ways in which a caller may hold the same matrix.
STORAGES = {
    "c": np.ascontiguousarray,
    "fortran": np.asfortranarray,
    "strided": lambda X: np.repeat(X, 2, axis=1)[:, ::2],
    "csr": sparse.csr_array,
    "csc": sparse.csc_matrix,
    "csr64": wide_indices,
    "untidy": untidy_csr,
}


def as_mixed(X):
    half = X.shape[1] // 2
    return SideBySide([Dense(X[:, :half]), as_design(sparse.csr_array(X[:, half:]))])


def source_of(X, y, weight=None, offset=None, n_blocks=1):
    classes, label = np.unique(y, return_inverse=True)
    block = Block(as_design(X), label, weight, offset)
    return MemorySource(block.split_into(n_blocks), classes)
