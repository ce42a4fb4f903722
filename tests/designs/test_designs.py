"""One contract, run over every storage. The oracle is the plain matrix."""

import numpy as np
import pytest
from numba import njit
from numpy.testing import assert_allclose, assert_array_equal
from samples import STORAGES, as_mixed
from scipy import sparse

from linsep import InputError
from linsep.designs import Categorical, Dense, as_design, side_by_side, stack
from linsep.designs.row_kernels import add_row, row_dot
from linsep.sources.source import Block, MemorySource

rng = np.random.default_rng(0)
CODES = rng.integers(-1, 3, (2, 40)).astype(np.int32)
NUMBERS = rng.integers(-3, 4, (40, 2)).astype(float)
X = np.hstack([CODES[0, :, None] == range(3), NUMBERS, CODES[1, :, None] == range(3)])
WEIGHT = rng.random(40)

DESIGNS = {name: as_design(store(X)) for name, store in STORAGES.items()} | {
    "float32": Dense(X.astype(np.float32)),
    "integers": Dense(X.astype(np.int8)),
    "centred": Dense(X + 5).centred(np.full(8, 5.0)),
    "dense and sparse": as_mixed(X),
    "table": side_by_side([Categorical(CODES[0], 3), Dense(NUMBERS), Categorical(CODES[1], 3)]),
}


@pytest.fixture(params=DESIGNS)
def design(request):
    return DESIGNS[request.param]


@pytest.mark.parametrize("width", [(), (1,), (3,)])
def test_products(design, width):
    rng = np.random.default_rng(1)
    coef, values = rng.standard_normal((8, *width)), rng.standard_normal((40, *width))
    assert_allclose(design.matvec(coef), X @ coef, atol=1e-12)
    assert_allclose(design.rmatvec(values), X.T @ values, atol=1e-12)
    assert_allclose(design.squares(values), (X**2).T @ values, atol=1e-12)


def test_gram(design):
    assert_allclose(design.gram(WEIGHT), X.T @ np.diag(WEIGHT) @ X, atol=1e-12)
    assert_allclose(design.gram(), X.T @ X, atol=1e-12)


@pytest.mark.parametrize("rows", [slice(5, 17), slice(7, 7), slice(0, 40, 3), np.array([9, 2, 2])])
def test_rows(design, rows):
    taken = design.take_rows(rows)
    assert_array_equal(taken.to_dense(), X[rows])
    assert_allclose(taken.gram(WEIGHT[rows]), X[rows].T @ np.diag(WEIGHT[rows]) @ X[rows])


def test_columns_centring_and_stacking(design):
    columns, centre = np.array([0, 2, 3]), np.array([0, 0.5, 0, 2, 0, 0, 0, 0])
    assert_array_equal(design.take_columns(columns).to_dense(), X[:, columns])
    assert_array_equal(design.centred(centre).to_dense(), X - centre)
    assert_array_equal(stack([design, design]).to_sparse().toarray(), np.vstack([X, X]))


@njit
def dot_then_add(rows, i, coef):
    product = row_dot(rows, i, coef)
    add_row(rows, i, 2.0, coef)
    return product


def test_row_access(design):
    coef = np.arange(8.0)
    assert dot_then_add(design.for_kernels(), 4, coef) == X[4] @ np.arange(8.0)
    assert_array_equal(coef, np.arange(8.0) + 2 * X[4])


@pytest.mark.parametrize("store", STORAGES.values(), ids=STORAGES)
@pytest.mark.parametrize("value", [np.nan, -np.inf])
def test_finds_the_first_value_that_is_not_finite(store, value):
    damaged = X.copy()
    damaged[[7, 30], [4, 1]] = value
    assert as_design(store(damaged)).first_non_finite() == (7, 4)
    assert as_design(store(X)).first_non_finite() is None


def test_a_slice_of_sparse_rows_is_a_view():
    design = as_design(sparse.csr_array(X))
    assert np.shares_memory(design.take_rows(slice(3, 6)).matrix.data, design.matrix.data)


def test_an_index_outside_the_shape_is_refused():
    matrix = sparse.csr_array(X)
    matrix.indices[3] = 99
    with pytest.raises(InputError, match="outside its shape"):
        as_design(matrix)


def test_a_tall_table_of_many_categoricals():
    rng = np.random.default_rng(2)
    parts = [Categorical(rng.integers(-1, n, 20_000, np.int32), n) for n in (1, 4, 30, 9, 2, 3)]
    parts.insert(5, Dense(rng.standard_normal((20_000, 2))))
    design, plain = side_by_side(parts), np.hstack([part.to_dense() for part in parts])
    coef, weight = rng.standard_normal((51, 2)), rng.random(20_000)
    assert_allclose(design.matvec(coef), plain @ coef, atol=1e-12)
    assert_allclose(design.rmatvec(weight), weight @ plain)
    assert_allclose(design.gram(weight), plain.T * weight @ plain)


def test_blocks_shrink_with_thousands_of_classes():
    source = MemorySource(
        Block(Dense(np.zeros((60_000, 1))), np.arange(60_000) % 9000), range(9000)
    )
    assert max(block.n_rows for block in source.blocks()) * 9000 < 10**7
