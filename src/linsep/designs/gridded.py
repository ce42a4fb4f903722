"""Piecewise linear functions of one or two axes, stored as each row's place on each axis.

A product tabulates a whole term on its grid and then interpolates, so a row costs two or four
look-ups for each term, however many columns the term has.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from linsep.base.arrays import Array
from linsep.base.slices import narrow_slices
from linsep.designs.dense import Dense
from linsep.designs.design import Rows, read_only
from linsep.designs.grid_layout import Layout, Products
from linsep.designs.sparse import SparseLike


class Gridded(SparseLike):
    """`places` has a row for each row of data, and a column for each axis."""

    def __init__(self, places: Array, products: Products) -> None:
        self.places, self.products = read_only(np.ascontiguousarray(places)), products
        self.shape = (len(places), len(products.first))

    @property
    def n_values(self) -> int:
        return self.places.size

    def matvec(self, coef: Array) -> Array:
        from linsep.designs import grid_kernels as kernels

        if coef.ndim == 2:
            return np.column_stack([self.matvec(column) for column in coef.T])
        own, layout = self.products, self.products.layout
        grids = kernels.tabulate(layout, own.functions, own.first, own.second, _vector(coef))
        return kernels.interpolate(self.places, layout, grids)

    def rmatvec(self, values: Array) -> Array:
        from linsep.designs.grid_kernels import spread

        return self._sums(spread, self.products.layout, self.products.functions, values)

    def squares(self, weight: Array) -> Array:
        from linsep.designs.grid_kernels import spread_squares

        return self._sums(spread_squares, *self.products.squared, weight)

    def on_grids(self, layout: Layout, values: Array) -> Array:
        """Share each row's value out among the nodes around it, in each of the layout's terms."""
        from linsep.designs.grid_kernels import spread

        return spread(self.places, layout, _vector(values))

    def _sums(self, spread: Any, layout: Layout, functions: Array, values: Array) -> Array:
        from linsep.designs.grid_kernels import project

        if values.ndim == 2:
            return np.column_stack([self._sums(spread, layout, functions, v) for v in values.T])
        grids = spread(self.places, layout, _vector(values))
        return project(layout, functions, self.products.first, self.products.second, grids)

    def gram(self, weight: Array | None = None) -> Array:
        result = np.zeros((self.shape[1], self.shape[1]))
        for rows, values in self.chunks():
            result += Dense(values).gram(None if weight is None else weight[rows])
        return result

    def chunks(self) -> Iterator[tuple[slice, Array]]:
        """Yield the rows as dense arrays, few enough at a time to stay in the cache."""
        for rows in narrow_slices(*self.shape):
            yield rows, self.take_rows(rows).to_dense()

    def take_rows(self, rows: Rows) -> "Gridded":
        return Gridded(self.places[rows], self.products)

    def take_columns(self, columns: Array) -> "Gridded":
        return Gridded(self.places, self.products.take(columns))

    def to_dense(self) -> Array:
        from linsep.designs.grid_kernels import columns_of

        own = self.products
        return columns_of(self.places, own.functions, own.axis_of, own.first, own.second).T

    def to_sparse(self) -> Any:
        from scipy.sparse import csr_array, vstack

        return csr_array(vstack([csr_array(values) for _, values in self.chunks()]))

    def stacked(self, designs: Sequence[Any]) -> "Gridded":
        return Gridded(np.concatenate([design.places for design in designs]), self.products)


def _vector(values: Array) -> Array:
    """One type of array, so that each kernel is compiled once."""
    return read_only(np.ascontiguousarray(values, np.float64))
