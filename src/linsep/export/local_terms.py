"""The curves and pairs of an additive model as nodes of arithmetic, each coefficient spelt once.

A term of one number is a curve of it. In a pair, a number lies between one knot with an even
place and one with an odd place. So the pair's table splits into quarters by the parity of its
rows and columns, and each quarter takes one look-up.
"""

from collections.abc import Iterator, Sequence
from functools import cache, reduce
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np

from linsep.base.arrays import Array
from linsep.base.errors import InputError
from linsep.export.arithmetic import Curve, IfMissing, Lookup, Node, apply
from linsep.export.translation import Translator
from linsep.model.recipe.columns import MISSING, UNSEEN
from linsep.model.recipe.expressions import Expression, Piecewise
from linsep.model.recipe.local_bases import Hats, Pooled, Steps
from linsep.model.recipe.terms import Factor, Indicators


class _Choice(NamedTuple):
    """A row takes the entry at `place` among some `columns` of a factor, times its `weight`."""

    place: Node
    columns: Array
    weight: tuple[Node, ...] = ()


class LocalTerms:
    """`stages` collects the nodes that several branches or scores read."""

    def __init__(self, translator: Translator) -> None:
        self.translator = translator
        self._arguments: list[Node] = []
        self._positions: list[Node] = []
        self._places: list[Node] = []
        self.argument = cache(self._argument)
        self.choices = cache(self._choices)

    @property
    def stages(self) -> list[tuple[Node, ...]]:
        return [tuple(self._arguments), tuple(self._positions), tuple(self._places)]

    def summands(self, factors: Sequence[Factor], coef: Array) -> Iterator[Node]:
        if not coef.any():
            return
        if len(factors) == 1 and isinstance(factors[0], Hats | Steps | Pooled):
            yield self._alone(factors[0], coef)
            return
        if not all(isinstance(factor, Hats | Steps | Pooled | Indicators) for factor in factors):
            raise InputError("SQL and ONNX cannot express a smooth term times a plain number.")
        table = coef.reshape([len(getattr(f, "names", ())) for f in factors], order="F")
        for axis, factor in enumerate(factors):
            if isinstance(factor, Indicators):
                table = self.translator.with_every_level(table, axis, factor)
        table = np.pad(table, (0, 1))
        for choices in product(*map(self.choices, factors)):
            entries = table[np.ix_(*(choice.columns for choice in choices))]
            found: Node = Lookup(tuple(choice.place for choice in choices), entries)
            weights = (weight for choice in choices for weight in choice.weight)
            yield reduce(lambda a, b: apply("*", a, b), weights, found)

    def _alone(self, factor: Hats | Steps | Pooled, coef: Array) -> Node:
        if isinstance(factor, Pooled):
            n_levels = len(self.translator.recipe.column(factor.column).levels)
            places = factor.locate(np.r_[:n_levels, UNSEEN, MISSING])[0][:, 0]
            return Lookup((self.translator.code(factor.column),), coef[places])
        if isinstance(factor, Steps):
            return self._curve(factor, factor.cuts, [(c, 0.0) for c in coef[:-1]], coef[-1])
        return self._polyline(factor, coef[factor.grid[1]], coef[-1])

    def _polyline(self, factor: Hats, heights: Array, if_missing: float) -> Node:
        between = [(a, b - a) for a, b in pairwise(heights)]
        pieces = [(heights[0], 0.0), *between, (heights[-1], 0.0)]
        return self._curve(factor, factor.grid[0].tolist(), pieces, if_missing)

    def _curve(
        self,
        factor: Hats | Steps,
        knots: Sequence[float],
        pieces: Sequence[tuple[float, float]],
        if_missing: float,
    ) -> Node:
        while len(knots) < 2:  # as a `Piecewise` needs
            beyond = 2 * abs(knots[-1]) + 1 if knots else 0.0
            knots, pieces = [*knots, beyond], [*pieces, pieces[-1]]
        shape = Piecewise(0.0, tuple(knots), tuple(pieces))
        node: Node = Curve(self.argument(factor.expression), shape)
        for name in factor.variables:
            node = IfMissing(self.translator.cell(name, 0), float(if_missing), node)
        return node

    def _argument(self, expression: Expression) -> Node:
        if isinstance(expression, str):
            return self.translator.cell(expression, 0)
        self._arguments.append(node := self.translator.guarded(expression))
        return node

    def _choices(self, factor: Hats | Steps | Pooled | Indicators) -> list[_Choice]:
        if isinstance(factor, Indicators):
            return [_Choice(self.translator.code(factor.column), np.arange(len(factor.levels) + 2))]
        if not isinstance(factor, Hats):
            self._positions.append(place := self._alone(factor, np.arange(float(factor.n_columns))))
            return [_Choice(place, np.arange(factor.n_columns))]
        # A missing value lies on one more knot. After it come the zeros that pad the table.
        n_knots, missing = len(factor.grid[0]), len(factor.knots)
        columns = np.r_[factor.grid[1], missing, missing + 1]
        self._positions.append(at := self._polyline(factor, np.arange(float(n_knots)), n_knots))
        even, odd = (apply("floor", apply("/", x, 2.0)) for x in (apply("+", at, 1.0), at))
        of_odd = apply("abs", apply("-", at, apply("*", 2.0, even)))
        self._places += [even, odd]
        return [
            _Choice(even, columns[::2], (apply("-", 1.0, of_odd),)),
            _Choice(odd, columns[1::2], (of_odd,)),
        ]
