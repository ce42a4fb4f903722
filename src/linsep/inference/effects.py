"""Average marginal effects: how a variable moves the probabilities, through all of its terms."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from linsep.base.arrays import Array
from linsep.base.errors import InputError
from linsep.designs import Dense, Design
from linsep.model.recipe.columns import Categories
from linsep.model.recipe.expressions import derivative
from linsep.model.recipe.local_bases import Hats
from linsep.model.recipe.products import row_products
from linsep.model.recipe.recipe import Recipe
from linsep.model.recipe.terms import LocalBasis, Term, Values
from linsep.model.rules import LinearRule
from linsep.objective.families import LIKELIHOODS
from linsep.objective.hessian import block_scores, sum_over_columns
from linsep.objective.information import as_contrasts, with_baseline
from linsep.sources.source import Block


def effects_of(
    recipe: Recipe, values: Mapping[str, Any], block: Block, rule: LinearRule
) -> "Effects | OrderedEffects":
    return (Effects if rule.spacings is None else OrderedEffects)(recipe, values, block, rule)


class OrderedEffects:
    """The chance of being above a threshold is logistic, and a class lies between two thresholds.

    Gradients have further rows, for the spacings between the thresholds.
    """

    def __init__(
        self, recipe: Recipe, values: Mapping[str, Any], block: Block, rule: LinearRule
    ) -> None:
        rules = (LinearRule(rule.coef, np.array([-threshold])) for threshold in rule.thresholds)
        self.above = [Effects(recipe, values, block, each) for each in rules]

    def of(
        self, name: str, two_values: Sequence[float] = (), *, as_slope: bool = True
    ) -> tuple[Array, Array]:
        found = [each.of(name, two_values, as_slope=as_slope) for each in self.above]
        totals, gradients = (np.stack(part, axis=1)[:, :, 1] for part in zip(*found, strict=True))
        # A spacing raises every threshold after it, which is to lower their intercepts.
        is_after = np.tri(len(found), len(found) - 1, -1)[:, :, np.newaxis]
        gradients = np.concatenate([gradients, -gradients[:, :, :1] * is_after], axis=2)
        everyone = found[0][0].sum(axis=1, keepdims=True)
        return (
            -np.diff(totals, axis=1, prepend=everyone, append=0),
            -np.diff(gradients, axis=1, prepend=0, append=0),
        )


class Effects:
    """Weighted sums, over one batch of rows, of effects and of their gradients by the contrasts.

    Sums have a row for each class, and gradients the shape (classes, columns + 1, scores).
    """

    def __init__(
        self, recipe: Recipe, values: Mapping[str, Any], block: Block, rule: LinearRule
    ) -> None:
        self.recipe, self.values, self.block = recipe, values, block
        self.contrasts = as_contrasts(rule.parameters)
        self.link, self.family = rule.inverse_link, LIKELIHOODS[rule.link]
        self.numbers = recipe.operands(values)
        self.scores = block_scores(block, self.contrasts)

    def of(
        self, name: str, two_values: Sequence[float] = (), *, as_slope: bool = True
    ) -> tuple[Array, Array]:
        """Stack the sums that a variable's effects compare, the reference first.

        Those are the probabilities at each level, or at each of two values. Any other number has
        0 and its slope, or else the probabilities as they are and at one unit more.
        """
        column = self.recipe.column(name)
        compared: Any = range(len(column.levels)) if isinstance(column, Categories) else two_values
        if compared:
            results = [self._at(name, np.full_like(self.values[name], each)) for each in compared]
        elif as_slope:
            total, gradient = self._slope(name)
            results = [(np.zeros_like(total), np.zeros_like(gradient)), (total, gradient)]
        else:
            results = [self._at(name, self.numbers[name] + step) for step in (0, 1)]
        totals, gradients = (np.array(part) for part in zip(*results, strict=True))
        return totals, gradients

    def _slope(self, name: str) -> tuple[Array, Array]:
        slopes = [
            (span, design)
            for term, span in self.recipe.terms_using(name)
            for design in self._moved(term, name)
        ]
        rates = np.zeros_like(self.scores)
        for span, design in slopes:
            rates += design.matvec(self.contrasts[1:][span])
        if self.recipe.offset is not None:
            rates += np.reshape(derivative(self.recipe.offset, name, self.numbers), (-1, 1))

        # dp_k = p_k (da_k - Σ_j p_j da_j), for the log odds a (PRML 4.106).
        proba = self._proba(self.scores)
        first, second = self.family.log_odds_derivatives(self.scores)
        odds_rates = with_baseline(first * rates)
        excess = odds_rates - np.einsum("ik,ik->i", proba, odds_rates)[:, np.newaxis]
        weighted = self.block.weights[:, np.newaxis] * proba
        gradient = np.empty((proba.shape[1], *self.contrasts.shape))
        for k in range(proba.shape[1]):
            by_odds_rates = self._by_log_odds(proba, k)
            by_odds = by_odds_rates * excess[:, [k]] - weighted[:, [k]] * (proba * excess)[:, 1:]
            by_rates = by_odds_rates * first
            by_scores = by_odds * first + by_odds_rates * second * rates
            gradient[k] = sum_over_columns(self.block.design, by_scores)
            for span, design in slopes:
                gradient[k, 1:][span] += design.rmatvec(by_rates)
        return np.einsum("ik,ik->k", weighted, excess), gradient

    def _at(self, name: str, column: Array) -> tuple[Array, Array]:
        """Sum the probabilities as if a variable had other values."""
        values = {**self.values, name: column}
        if name in self.recipe.inputs:
            values |= self.recipe.derive(values)
        changed = [
            (span, self._build(term, values)) for term, span in self.recipe.terms_using(name)
        ]
        others = self.contrasts.copy()
        for span, _ in changed:
            others[1:][span] = 0
        offset = replace(self.recipe, terms=()).build_rows(values, self.block.n_rows)[1]
        scores = block_scores(replace(self.block, offset=offset), others)
        for span, design in changed:
            scores += design.matvec(self.contrasts[1:][span])

        proba, (first, _) = self._proba(scores), self.family.log_odds_derivatives(scores)
        gradient = np.empty((proba.shape[1], *self.contrasts.shape))
        for k in range(proba.shape[1]):
            by_scores = self._by_log_odds(proba, k) * first
            gradient[k] = sum_over_columns(self.block.design, by_scores)
            for span, design in changed:
                gradient[k, 1:][span] = design.rmatvec(by_scores)
        return self.block.weights @ proba, gradient

    def _proba(self, scores: Array) -> Array:
        return self.link.proba(scores if scores.shape[1] == 1 else with_baseline(scores))

    def _by_log_odds(self, proba: Array, k: int) -> Array:
        """Return the weighted derivatives of class k's probability by the log odds."""
        is_own = np.arange(1, proba.shape[1]) == k
        return (self.block.weights * proba[:, k])[:, np.newaxis] * (is_own - proba[:, 1:])

    def _moved(self, term: Term, name: str) -> list[Design]:
        """Return the designs whose sum is a term's derivative, by the product rule."""
        designs = [self._build(Term("", (factor,)), self.values) for factor in term.factors]
        moved = []
        for place, factor in enumerate(term.factors):
            if isinstance(factor, Values) and name in factor.variables:
                slopes = np.empty(designs[place].shape, order="F")
                for column, expression in enumerate(factor.expressions):
                    slopes[:, column] = derivative(expression, name, self.numbers)
                moved.append(row_products([*designs[:place], Dense(slopes), *designs[place + 1 :]]))
            elif isinstance(factor, LocalBasis) and name in factor.variables:
                local = self._local_slopes(factor, name)
                moved.append(row_products([*designs[:place], local, *designs[place + 1 :]]))
        return moved

    def _local_slopes(self, factor: LocalBasis, name: str) -> Design:
        if not isinstance(factor, Hats):
            raise InputError(
                f"{name!r} is cut into bins, so it has no slope. See shape({factor.name!r})."
            )
        rates = derivative(factor.expression, name, self.numbers)
        return factor.slopes(self.recipe.argument(factor, self.values), rates)

    def _build(self, term: Term, values: Mapping[str, Any]) -> Design:
        needed = {name: values[name] for name in term.variables}
        return replace(self.recipe, terms=(term,)).build(needed)
