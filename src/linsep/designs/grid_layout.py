"""The columns of a `Gridded` design, and where the grids of its terms lie in memory."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from linsep.base.arrays import Array

# A place holds the number of a node in its high bits, and in these the way on to the next node.
FRACTION_BITS = 24  # of 32, so an axis has under 256 nodes


class Layout(NamedTuple):
    """Where the grid of each term lies in one flat array. Its first axis varies fastest."""

    mains: Array  # a row for each: the axis, and the start of its grid
    pairs: Array  # a row for each: two axes, the start of its grid, and the length of a line
    runs: Array  # of columns with one second function: start, stop, grid's start, width, height
    size: int


@dataclass(frozen=True)
class Products:
    """Columns that are each the product of two functions, given by their values at the nodes.

    Function 0 is the constant 1, on the axis -1. It is the `second` of a column of one axis.
    """

    functions: Array  # a row each, with a 0 beyond the last node
    axis_of: Array  # for each function
    n_nodes: Array  # for each axis
    first: Array
    second: Array

    def take(self, columns: Array) -> "Products":
        return replace(self, first=self.first[columns], second=self.second[columns])

    @cached_property
    def layout(self) -> Layout:
        return self._layout(self.n_nodes + 1)

    @cached_property
    def squared(self) -> tuple[Layout, Array]:
        """A square is quadratic between nodes, so it has a further coefficient half way."""
        table = np.zeros((len(self.functions), 2 * self.functions.shape[1] - 1))
        table[:, ::2] = np.square(self.functions)
        table[:, 1::2] = 2 * self.functions[:, 1:] * self.functions[:, :-1]
        return self._layout(2 * self.n_nodes + 1), table

    def _layout(self, lengths: Array) -> Layout:
        a, b = self.axis_of[self.first], self.axis_of[self.second]
        is_new_term = _changes(a) | _changes(b)
        starts = np.flatnonzero(is_new_term | _changes(self.second))
        term, a, b = np.cumsum(is_new_term)[starts] - 1, a[is_new_term], b[is_new_term]
        width, height = lengths[a], np.append(lengths, 1)[b]
        edges = np.append(0, np.cumsum(width * height))
        stops = np.append(starts[1:], len(self.first))[: len(starts)]
        # Unsigned indices spare Numba a test for negative ones at every access.
        return Layout(
            np.column_stack([a, edges[:-1]])[b < 0].astype(np.uint32),
            np.column_stack([a, b, edges[:-1], width])[b >= 0].astype(np.uint32),
            np.column_stack([starts, stops, edges[term], width[term], height[term]]),
            int(edges[-1]),
        )


def _changes(values: Array) -> Array:
    is_new = np.ones(len(values), bool)
    is_new[1:] = values[1:] != values[:-1]
    return is_new
