"""A gridded design against the matrix that it stands for."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from linsep.designs import stack
from linsep.designs.grid_kernels import locate
from linsep.designs.grid_layout import FRACTION_BITS, Products
from linsep.designs.gridded import Gridded


def random_design(seed):
    """Three axes with four functions each; two main effects, and two pairs."""
    rng = np.random.default_rng(seed)
    n_nodes, axis_of = np.array([5, 2, 9]), np.r_[-1, np.repeat([0, 1, 2], 4)]
    functions = np.zeros((13, 10))
    functions[0, 0] = 1
    for row, axis in zip(functions[1:], axis_of[1:], strict=True):
        row[: n_nodes[axis]] = rng.standard_normal(n_nodes[axis])
    places = np.minimum(rng.random((300, 3)) * n_nodes, n_nodes - 1)
    places = np.rint(places * 2**FRACTION_BITS).astype(np.uint32)
    first = np.r_[1:5, 9:13, np.tile([1, 2, 3], 2), np.tile([9, 10, 11, 12], 2)]
    second = np.r_[[0] * 8, np.repeat([9, 11], 3), np.repeat([5, 6], 4)]
    values = [np.ones(300)] + [
        np.interp(places[:, axis] / 2**FRACTION_BITS, range(10), row)
        for row, axis in zip(functions[1:], axis_of[1:], strict=True)
    ]
    X = np.column_stack([values[a] * values[b] for a, b in zip(first, second, strict=True)])
    return Gridded(places, Products(functions, axis_of, n_nodes, first, second)), X


@pytest.mark.parametrize("columns", [range(22), [0, 5, 9, 10, 13, 21], []])
@pytest.mark.parametrize("seed", range(2))
def test_products_match_their_definitions(seed, columns):
    design, X = random_design(seed)
    columns, rng = np.array(columns, int), np.random.default_rng(seed)
    design, X = design.take_columns(columns), X[:, columns]
    coef, weight = rng.standard_normal((len(columns), 2)), rng.random((300, 2))
    assert_allclose(design.to_dense(), X, atol=1e-12)
    assert_allclose(design.matvec(coef), X @ coef, atol=1e-12)
    assert_allclose(design.rmatvec(weight), X.T @ weight, atol=1e-10)
    assert_allclose(design.squares(weight[:, 0]), np.square(X).T @ weight[:, 0], atol=1e-10)
    assert_allclose(design.gram(weight[:, 0]), X.T * weight[:, 0] @ X, atol=1e-10)


def test_rows_are_cut_and_joined():
    design, X = random_design(0)
    joined = stack([design.take_rows(slice(200, None)), design.take_rows(np.arange(200))])
    assert isinstance(joined, Gridded)
    assert_allclose(joined.to_sparse().toarray(), np.roll(X, 100, axis=0), atol=1e-12)


@pytest.mark.parametrize("n_knots", [1, 2, 7, 97])
def test_values_are_placed_as_numpy_interpolates(n_knots):
    rng = np.random.default_rng(n_knots)
    knots = np.sort(rng.standard_normal(n_knots))
    values = np.r_[knots, 3 * rng.standard_normal(600), -1e308, 1e308, np.nan]
    values.flags.writeable = False
    places = np.empty((len(values), 2), np.uint32)
    locate(knots, values, n_knots, places[:, 0])
    expected = np.r_[np.interp(values[:-1], knots, range(n_knots)), n_knots]
    assert_allclose(places[:, 0] / 2**FRACTION_BITS, expected, atol=1e-7)
