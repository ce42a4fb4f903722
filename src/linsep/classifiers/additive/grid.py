"""Terms of one or two axes: their columns, their priors, and their values at the knots."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from linsep.base.arrays import Array
from linsep.classifiers.additive.axes import Axis
from linsep.classifiers.additive.evidence import Group
from linsep.designs import Design, SideBySide, parts_of
from linsep.designs.grid_layout import FRACTION_BITS, Products
from linsep.designs.gridded import Gridded
from linsep.sources.source import Block, Source

Axes = tuple[int, ...]  # a term, as the places of its axes

# The variances that learning starts from. Lines start free: collinear columns may need large slopes
# together, which none of them shows while the others are held back.
_FIRST_OF_A_LINE, _FIRST_OF_A_MAIN, _FIRST_OF_A_PAIR = 1.0, 0.02, 0.005
_PAIR_KINDS = ("smooth pair", "rough pair", "noisy pair")


@dataclass(frozen=True)
class Grid:
    """A source for it has a `Gridded` design with these axes first, then any other columns."""

    axes: tuple[Axis, ...]
    terms: tuple[Axes, ...]

    def group(self, term: Axes) -> Group:
        first, second = self.axes[term[0]], self.axes[term[-1]]
        if len(term) == 1:
            kinds = tuple(first.shapes)
            shapes = np.reshape([*first.shapes.values()], (len(kinds), len(first.functions)))
            return Group(
                shapes,
                kinds,
                np.array(
                    [_FIRST_OF_A_LINE if kind == "line" else _FIRST_OF_A_MAIN for kind in kinds]
                ),
            )
        products = second.in_pairs[1][:, :, np.newaxis] * first.in_pairs[1][:, np.newaxis]
        is_curved = "rough" in first.shapes or "rough" in second.shapes
        kinds = _PAIR_KINDS if is_curved else ("pair of levels",)
        shapes = products.reshape(len(products), -1)[: len(kinds)]
        return Group(shapes, kinds, np.full(len(kinds), _FIRST_OF_A_PAIR))

    def functions(self, term: Axes) -> list[Array]:
        if len(term) == 1:
            return [self.axes[term[0]].functions]
        return [self.axes[axis].in_pairs[0] for axis in term]

    def at_knots(self, term: Axes, coef: Array, power: int = 1) -> Array:
        """Turn columns of coefficients into those of the recipe's term; with 2, their variances."""
        first, *second = (functions**power for functions in self.functions(term))
        if not second:
            return np.asarray(first.T @ coef)
        lines = first.T @ coef.reshape(len(second[0]), len(first), coef.shape[1])
        values = np.tensordot(second[0], lines, (0, 0))
        return values.reshape(len(values) * first.shape[1], coef.shape[1])

    @cached_property
    def products(self) -> Products:
        """The columns that are fitted."""
        return self.products_of(self.terms, [self.functions(term) for term in self.terms])

    @cached_property
    def recipe_products(self) -> Products:
        """The columns of the recipe's terms: one for each knot, bin, level or cell."""
        eyes = [np.eye(axis.factor.n_columns) for axis in self.axes]
        return self.products_of(self.terms, [[eyes[axis] for axis in term] for term in self.terms])

    def products_of(self, terms: Sequence[Axes], functions: Sequence[Sequence[Array]]) -> Products:
        """Take each term's functions of each of its axes. The first axis varies fastest."""
        starts: dict[tuple[int, int], int] = {}  # terms share the functions that they both use
        tables, axis_of, first, second = [np.ones((1, 1))], [-1], [], []
        for term, own in zip(terms, functions, strict=True):
            numbers = []
            for axis, values in zip(term, own, strict=True):
                if (key := (axis, id(values))) not in starts:
                    starts[key] = len(axis_of)
                    tables.append(values[:, self.axes[axis].nodes])
                    axis_of += [axis] * len(values)
                numbers.append(starts[key] + np.arange(len(values)))
            fast, slow = numbers[0], numbers[1] if len(term) == 2 else np.zeros(1, np.intp)
            first.append(np.tile(fast, len(slow)))
            second.append(np.repeat(slow, len(fast)))
        n_nodes = np.array([len(axis.nodes) for axis in self.axes], np.intp)
        table, row = np.zeros((len(axis_of), n_nodes.max(initial=0) + 1)), 0
        for values in tables:
            table[row : row + len(values), : values.shape[1]] = values
            row += len(values)
        none = np.empty(0, np.intp)
        return Products(
            table, np.array(axis_of), n_nodes, np.hstack([none, *first]), np.hstack([none, *second])
        )


def gridded_part(design: Design) -> Gridded:
    part = parts_of(design)[0]
    assert isinstance(part, Gridded)
    return part


def beside(gridded: Gridded, others: Sequence[Design]) -> Design:
    """`side_by_side` would drop a part without columns, and with it the places."""
    return SideBySide([gridded, *others]) if others else gridded


def with_products(source: Source, products: Products, n_others: int) -> Source:
    viewed = source.map(_with_products, products, names=range(len(products.first) + n_others))
    viewed.totals = source.totals
    return viewed


def _with_products(block: Block, products: Products) -> Block:
    gridded = Gridded(gridded_part(block.design).places, products)
    return replace(block, design=beside(gridded, parts_of(block.design)[1:]))


def with_coarser_axes(
    source: Source, grid: Grid, coarser: dict[int, tuple[Axis, Array]]
) -> tuple[Source, Grid]:
    """Add a coarser copy of some axes, given with the place in it of each of the finer's nodes."""
    if not coarser:
        return source, grid
    n_nodes = grid.products.n_nodes
    table = np.zeros((len(coarser) + 1, n_nodes.max() + 1))
    table[0, 0] = 1
    for row, (_, places) in zip(table[1:], coarser.values(), strict=True):
        row[: len(places)] = places * 2.0**FRACTION_BITS
    first = np.arange(1, len(table))
    mapping = Products(table, np.array([-1, *coarser]), n_nodes, first, np.zeros_like(first))
    wider = replace(grid, axes=(*grid.axes, *(axis for axis, _ in coarser.values())))
    return source.derive(_with_places, mapping), wider


def _with_places(block: Block, mapping: Products) -> Block:
    old = gridded_part(block.design)
    places = np.empty((block.n_rows, old.places.shape[1] + len(mapping.first)), np.uint32)
    places[:, : old.places.shape[1]] = old.places
    for rows, values in Gridded(old.places, mapping).chunks():
        places[rows, old.places.shape[1] :] = np.rint(values)
    design = beside(Gridded(places, old.products), parts_of(block.design)[1:])
    return replace(block, design=design)
