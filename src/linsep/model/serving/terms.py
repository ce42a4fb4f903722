"""The features of one row that are not 0, for all terms but those of text and vectors."""

from collections.abc import Set
from itertools import accumulate
from operator import mul

from linsep.base.arrays import Array
from linsep.model.recipe.columns import Numeric
from linsep.model.recipe.recipe import Recipe
from linsep.model.recipe.terms import Factor, Indicators, IsMissing, Term, Values
from linsep.model.serving.factors import FactorEntries, RowValues, cell_entries, entries_of, fill_of


class RowTerms:
    """Terms of one plain factor take the shortest way. Others are products of their factors.

    Attributes
    ----------
    averages : dict
        By column, the span and the shares that stand in for a level that it does not know.
    """

    def __init__(self, recipe: Recipe, skipped: Set[str] = frozenset()) -> None:
        self._recipe = recipe
        self._slopes: list[str] = []
        self._slope_places: list[int] = []
        self._fills: list[float] = []
        self._levels: list[tuple[str, int, int]] = []
        self._flags: list[tuple[FactorEntries, int]] = []
        self._crosses: list[tuple[FactorEntries, int]] = []
        self._factors: dict[Factor, int] = {}
        self._products: list[tuple[int, int, list[tuple[int, int]]]] = []
        self.averages: dict[int, Array] = {}
        for term, span in recipe.placed_terms:
            # A term without columns, as of one level, starts where the next one does.
            if term.whole is None and term.n_products and skipped.isdisjoint(term.variables):
                self._add(term, span.start)
        self.is_empty = not (
            self._slopes or self._levels or self._flags or self._crosses or self._products
        )
        self._factor_entries = [entries_of(factor, recipe) for factor in self._factors]

    def _add(self, term: Term, start: int) -> None:
        recipe = self._recipe
        match term.factors:
            case _ if term.cells is not None:
                self._crosses.append((cell_entries(term), start))
            case (Values(expressions=(str(name),)),) if isinstance(recipe.column(name), Numeric):
                self._slopes.append(name)
                self._slope_places.append(start)
                self._fills.append(fill_of(recipe, name))
            case (Indicators(name, _, first),):
                self._levels.append((name, first, start))
                if recipe.missing != "keep":
                    self.averages[start] = recipe.column(name).shares[first:]
            case (IsMissing() as factor,):
                self._flags.append((entries_of(factor, recipe), start))
            case factors:
                numbers = [self._factors.setdefault(each, len(self._factors)) for each in factors]
                strides = accumulate(term.widths, mul)
                others = list(zip(numbers[1:], strides, strict=False))
                self._products.append((start, numbers[0], others))

    def entries(
        self, values: RowValues, is_unusual: bool
    ) -> tuple[list[int], list[float], list[int]]:
        """Return columns and their values, and the keys of the `averages` that the row takes."""
        places, amounts = self._slope_places.copy(), list(map(values.__getitem__, self._slopes))
        averaged = []
        if is_unusual:
            amounts = [x if x == x else fill for x, fill in zip(amounts, self._fills, strict=True)]
            for is_missing, start in self._flags:
                if is_missing(values):
                    places.append(start)
                    amounts.append(1.0)
        for name, first, start in self._levels:
            if (code := values[name]) >= first:
                places.append(start + code - first)
                amounts.append(1.0)
            elif code < 0 and start in self.averages:
                averaged.append(start)
        for entries, start in self._crosses:
            for place, amount in entries(values):
                places.append(start + place)
                amounts.append(amount)
        if self._products:
            factors = [entries(values) for entries in self._factor_entries]
            for start, leading, others in self._products:
                product = factors[leading]
                for number, stride in others:
                    product = [
                        (i + stride * j, a * b) for i, a in product for j, b in factors[number]
                    ]
                for place, amount in product:
                    places.append(start + place)
                    amounts.append(amount)
        return places, amounts, averaged
