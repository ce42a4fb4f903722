"""The part of an interaction's share that belongs to its main effects.

With m and n the means of two factors, a b = (a - m)(b - n) + n (a - m) + m (b - n) + m n. The two
middle parts are main effects. Left in the interaction, they would make its share and theirs large,
opposite, and dependent on a number's origin and on the reference level. A pair of local bases is
fitted apart from its main effects already, and stays as it is drawn.
"""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from linsep.base.arrays import Array
from linsep.model.recipe.columns import Numeric
from linsep.model.recipe.recipe import Recipe
from linsep.model.recipe.terms import Factor, Indicators, Values


class Transfer(NamedTuple):
    """Moves a share from the line of one design column to that of another."""

    interaction: int
    main_effect: int
    factor: Factor
    mean: Array
    coef: Array

    def amounts(self, recipe: Recipe, read: Mapping[str, Any]) -> Array:
        return recipe.build_factor(self.factor, read).matvec(self.coef) - self.mean @ self.coef


def transfers(recipe: Recipe, coef: Array, mean: Array) -> Iterator[Transfer]:
    """Yield one for each main effect of each interaction of two factors."""
    placed = recipe.placed_terms
    mains = {_identity(term.factors[0]): span for term, span in placed if len(term.factors) == 1}

    def mean_of(factor: Factor) -> Array | None:
        if isinstance(factor, Indicators):
            return recipe.column(factor.column).shares[factor.first :]
        if factor in mains:
            return mean[mains[factor]]
        is_plain = isinstance(factor, Values) and factor.expressions == factor.variables
        column = recipe.column(factor.variables[0])
        return np.array([column.fill]) if is_plain and isinstance(column, Numeric) else None

    for term, span in placed:
        if len(term.factors) != 2 or term.is_local or term.cells is not None:
            continue
        if span.start == span.stop:
            continue
        fast, slow = means = list(map(mean_of, term.factors))
        if fast is None or slow is None:
            continue
        table = coef[:, span].reshape(len(coef), len(slow), len(fast))
        for factor, own, slopes in zip(
            term.factors, means, (slow @ table, table @ fast), strict=True
        ):
            if (main := mains.get(_identity(factor))) and main.start < main.stop:
                yield Transfer(span.start, main.start, factor, np.asarray(own), slopes.T)


def transferred(
    moves: Iterable[Transfer], span: slice, recipe: Recipe, read: Mapping[str, Any]
) -> Array | float:
    """Return what a term's contribution gains. One without columns starts where the next does."""
    start = span.start if span.start < span.stop else None
    own = (move for move in moves if start in (move.interaction, move.main_effect))
    return sum((1 if m.main_effect == start else -1) * m.amounts(recipe, read) for m in own)


def _identity(factor: Factor) -> Factor | str:
    """Levels are the same factor with or without a column for the reference."""
    return factor.column if isinstance(factor, Indicators) else factor
