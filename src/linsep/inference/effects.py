"""Average marginal effects: how a variable moves the probabilities, through all of its terms."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from linsep.data.designs import Array, Dense, Design
from linsep.data.sources import Block
from linsep.features.columns import Categories, Numeric
from linsep.features.expressions import Call, Expression, evaluate
from linsep.features.products import filled, row_products
from linsep.features.recipe import Recipe
from linsep.features.terms import Factor, Term, Values
from linsep.objective.hessian import block_scores, sum_over_columns
from linsep.objective.information import with_baseline
from linsep.objective.losses import Softmax

# Each function's derivatives by its arguments.
_DERIVATIVES: dict[str, Any] = {
    "+": lambda a, b: (1, 1),
    "-": lambda a, b: (1, -1),
    "*": lambda a, b: (b, a),
    "/": lambda a, b: (1 / b, -a / b**2),
    "^": lambda a, b: (b * a ** (b - 1), a**b * np.log(a)),
    "neg": lambda a: (-1,),
    "log": lambda a: (1 / a,),
    "log2": lambda a: (1 / a / np.log(2),),
    "log10": lambda a: (1 / a / np.log(10),),
    "log1p": lambda a: (1 / (1 + a),),
    "exp": lambda a: (np.exp(a),),
    "sqrt": lambda a: (0.5 / np.sqrt(a),),
    "abs": lambda a: (np.sign(a),),
    "sin": lambda a: (np.cos(a),),
    "cos": lambda a: (-np.sin(a),),
    "max": lambda a, b: (np.heaviside(a - b, 0.5), np.heaviside(b - a, 0.5)),
    "min": lambda a, b: (np.heaviside(b - a, 0.5), np.heaviside(a - b, 0.5)),
}


def derivative(expression: Expression, name: str, numbers: Mapping[str, Array]) -> Any:
    """Differentiate by one column with the chain rule. At a corner, average the two slopes."""
    if not isinstance(expression, Call):
        return float(expression == name)
    inner = [derivative(argument, name, numbers) for argument in expression.arguments]
    values = [np.asarray(evaluate(argument, numbers), float) for argument in expression.arguments]
    with np.errstate(all="ignore"):
        outer = _DERIVATIVES[expression.function](*values)
        return sum(np.where(b == 0, 0.0, a * b) for a, b in zip(outer, inner, strict=True))


class Effects:
    """Weighted sums, over one batch of rows, of effects and of their gradients by the contrasts.

    Sums have a row for each class, and gradients the shape (classes, columns + 1, scores).
    """

    def __init__(
        self, recipe: Recipe, values: Mapping[str, Any], block: Block, contrasts: Array
    ) -> None:
        self.recipe, self.values, self.block, self.contrasts = recipe, values, block, contrasts
        self.numbers = {
            column.name: filled(values[column.name], column.fill)
            for column in recipe.columns
            if isinstance(column, Numeric)
        }
        self.scores = block_scores(block, contrasts)

    def of(self, name: str, two_values: Sequence[float] = ()) -> tuple[Array, Array]:
        """Stack a variable's effects: its slope, or each level or value against the first."""
        column = self.recipe.column(name)
        compared = range(len(column.levels)) if isinstance(column, Categories) else two_values
        if not compared:
            total, gradient = self._slope(name)
            return total[np.newaxis], gradient[np.newaxis]
        results = [self._at_level(name, value) for value in compared]
        totals, gradients = (np.array(part) for part in zip(*results, strict=True))
        return totals[1:] - totals[0], gradients[1:] - gradients[0]

    def _slope(self, name: str) -> tuple[Array, Array]:
        slopes = [
            (span, design) for term, span in self._using(name) for design in self._moved(term, name)
        ]
        rates = np.zeros_like(self.scores)
        for span, design in slopes:
            rates += design.matvec(self.contrasts[1:][span])
        if self.recipe.offset is not None:
            rates += np.reshape(derivative(self.recipe.offset, name, self.numbers), (-1, 1))

        # dp_k = p_k (da_k - Σ_j p_j da_j), for the scores a (PRML 4.106).
        proba, rates = _proba(self.scores), with_baseline(rates)
        excess = rates - np.einsum("ik,ik->i", proba, rates)[:, np.newaxis]
        weighted = self.block.weights[:, np.newaxis] * proba
        gradient = np.empty((proba.shape[1], *self.contrasts.shape))
        for k in range(proba.shape[1]):
            by_rates = self._by_scores(proba, k)
            by_scores = by_rates * excess[:, [k]] - weighted[:, [k]] * (proba * excess)[:, 1:]
            gradient[k] = sum_over_columns(self.block.design, by_scores)
            for span, design in slopes:
                gradient[k, 1:][span] += design.rmatvec(by_rates)
        return np.einsum("ik,ik->k", weighted, excess), gradient

    def _at_level(self, name: str, value: float) -> tuple[Array, Array]:
        """Sum the probabilities as if every row had one level's code, or one number."""
        values = {**self.values, name: np.full_like(self.values[name], value)}
        changed = [(span, self._build(term.factors, values)) for term, span in self._using(name)]
        others = self.contrasts.copy()
        for span, _ in changed:
            others[1:][span] = 0
        offset = replace(self.recipe, terms=()).build_rows(values, self.block.n_rows)[1]
        scores = block_scores(replace(self.block, offset=offset), others)
        for span, design in changed:
            scores += design.matvec(self.contrasts[1:][span])

        proba = _proba(scores)
        gradient = np.empty((proba.shape[1], *self.contrasts.shape))
        for k in range(proba.shape[1]):
            by_scores = self._by_scores(proba, k)
            gradient[k] = sum_over_columns(self.block.design, by_scores)
            for span, design in changed:
                gradient[k, 1:][span] = design.rmatvec(by_scores)
        return self.block.weights @ proba, gradient

    def _by_scores(self, proba: Array, k: int) -> Array:
        """Return the weighted derivatives of class k's probability by the scores."""
        is_own = np.arange(1, proba.shape[1]) == k
        return (self.block.weights * proba[:, k])[:, np.newaxis] * (is_own - proba[:, 1:])

    def _using(self, name: str) -> list[tuple[Term, slice]]:
        placed = zip(self.recipe.terms, self.recipe.spans, strict=True)
        return [(term, span) for term, span in placed if name in term.variables]

    def _moved(self, term: Term, name: str) -> list[Design]:
        """Return the designs whose sum is a term's derivative, by the product rule."""
        designs = [self._build([factor], self.values) for factor in term.factors]
        moved = []
        for place, factor in enumerate(term.factors):
            if isinstance(factor, Values) and name in factor.variables:
                slopes = np.empty(designs[place].shape, order="F")
                for column, expression in enumerate(factor.expressions):
                    slopes[:, column] = derivative(expression, name, self.numbers)
                moved.append(row_products([*designs[:place], Dense(slopes), *designs[place + 1 :]]))
        return moved

    def _build(self, factors: Sequence[Factor], values: Mapping[str, Any]) -> Design:
        term = Term("", tuple(factors))
        needed = {name: values[name] for name in term.variables}
        return replace(self.recipe, terms=(term,)).build(needed)


def _proba(scores: Array) -> Array:
    return Softmax(scores.shape[1] + 1).proba(with_baseline(scores))
