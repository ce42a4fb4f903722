"""A design's scores, split into a share for each feature (SLP 5.7)."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from linsep.base.arrays import Array, concatenate_each
from linsep.designs import Dense, Design
from linsep.inference.main_effects import transfers
from linsep.model.average_row import AverageRow, bags, outside_bags
from linsep.model.gaussian_rules import NaiveBayesRule, linear_part
from linsep.model.recipe.columns import MISSING, MISSING_LEVEL, UNSEEN, Categories, SparseVector
from linsep.model.recipe.recipe import Recipe
from linsep.model.recipe.terms import Factor, Indicators, LocalBasis, Term, Values
from linsep.model.rules import LinearRule, Rule

# Up to this many cells, a dense copy is quicker than importing SciPy.
_FEW_CELLS = 2**20
_ROUNDING = 1e-14
_NO_LEVEL = {MISSING: MISSING_LEVEL, UNSEEN: "(unseen)"}


class Shares(NamedTuple):
    """Lines of an explanation. `amounts` has a column for each score."""

    rows: Array
    columns: Array  # of the design, or numbers beyond them for the lines that have other names
    values: Array
    amounts: Array

    def where(self, mask: Array) -> "Shares":
        return self if mask.all() else Shares(*(field[mask] for field in self))

    @staticmethod
    def joined(*parts: "Shares") -> "Shares":
        return Shares(*concatenate_each(parts))


def shares_from_zero(rule: Rule, design: Design) -> Shares:
    """Return a line for each feature that is present."""
    if design.shape[0] * design.shape[1] <= _FEW_CELLS:
        dense = design.to_dense()
        rows, columns = np.nonzero(dense)
        values = dense[rows, columns]
    else:
        entries = design.to_sparse().tocoo()
        rows, columns, values = entries.row, entries.col, entries.data
    amounts = values[:, np.newaxis] * linear_part(rule).coef.T[columns]
    products = Shares(rows, columns, values, amounts)
    if not isinstance(rule, NaiveBayesRule):
        return products

    # A Gaussian's term is not a product, and a value of 0 has one too.
    numbers, n_rows = design.take_columns(rule.numeric), design.shape[0]
    gaussians = Shares(
        np.arange(n_rows).repeat(len(rule.numeric)),
        np.tile(rule.numeric, n_rows),
        numbers.to_dense().ravel(),
        _gaussian_terms(rule, numbers).reshape(-1, amounts.shape[1]),
    )
    return Shares.joined(products.where(~np.isin(columns, rule.numeric)), gaussians)


def _gaussian_terms(rule: NaiveBayesRule, numbers: Design) -> Array:
    alone = LinearRule(rule.linear.coef[:, rule.numeric], rule.intercept)
    return replace(rule, linear=alone, numeric=np.arange(len(rule.numeric))).contributions(numbers)


class Centring:
    """Measures shares from those of the average training row, whose sum is `total`.

    An absent feature then has a share too. So that rows stay short, all the columns of a term with
    levels or a basis make one line, and so do the absent columns of a text or a sparse vector.
    """

    def __init__(self, recipe: Recipe, rule: Rule, average: AverageRow) -> None:
        self.recipe, self.means = recipe, _mean_shares(recipe, rule, average)
        bag_scores = dict(zip(bags(recipe), average.bag_scores, strict=True))
        self.total = self.means.sum(axis=0) + average.bag_scores.sum(axis=0)
        # Every row has the same number of lines, besides those of its sparse features.
        self.line_of = np.empty(recipe.n_columns, np.intp)
        self.is_sparse = ~outside_bags(recipe)
        self.summed: dict[int, Term] = {}
        self.remainders: dict[int, str] = {}
        firsts: list[int] = []
        bag_means = {}
        for term, span in recipe.placed_terms:
            line, n_together = len(firsts), 0
            if term.whole in bag_scores:
                self.remainders[line] = f"{term.whole} (less its average)"
                n_together = int(self.is_sparse[span].sum())
                bag_means[line] = bag_scores[term.whole]
            elif term.whole and isinstance(recipe.column(term.whole), SparseVector):
                self.remainders[line] = f"{term.whole} (those absent)"
                n_together, self.is_sparse[span] = span.stop - span.start, True
            elif not term.whole and any(map(_has_parts, term.factors)):
                self.summed[line], n_together = term, span.stop - span.start
            if line in self.remainders or line in self.summed:
                self.line_of[span.start : span.start + n_together] = line
                firsts.append(span.start)
            alone = range(span.start + n_together, span.stop)
            self.line_of[alone.start : alone.stop] = range(len(firsts), len(firsts) + len(alone))
            firsts += alone
        self.columns = np.array(firsts, np.intp)
        self.columns[list(self.remainders)] = recipe.n_columns + np.arange(len(self.remainders))
        self.line_means = _sums(self.line_of, self.means, len(firsts))
        for line, mean in bag_means.items():
            self.line_means[line] += mean
        coef, (mean, _, _) = linear_part(rule).coef, average.by_column(recipe)
        self.transfers = list(transfers(recipe, coef, mean))

    def centre(
        self, shares: Shares, read: Mapping[str, Any], n_rows: int
    ) -> tuple[list[Shares], list[str]]:
        """Also return the names of the columns beyond the design's, the remainders first."""
        n_lines = len(self.columns)
        is_sparse = self.is_sparse[shares.columns]
        sparse, dense = shares.where(is_sparse), shares.where(~is_sparse)
        cells = dense.rows.astype(np.intp) * n_lines + self.line_of[dense.columns]
        amounts = _sums(cells, dense.amounts, n_rows * n_lines)
        by_line = amounts.reshape(n_rows, *self.line_means.shape)
        by_line -= self.line_means
        for transfer in self.transfers:
            moved = transfer.amounts(self.recipe, read)
            by_line[:, self.line_of[transfer.interaction]] -= moved
            by_line[:, self.line_of[transfer.main_effect]] += moved
        # A value that was filled with the mean has no share, whatever rounding leaves of it.
        by_line[np.abs(by_line) <= _ROUNDING * np.abs(self.line_means)] = 0
        # A sparse feature that is present takes its own mean, if it has one, from the remainder.
        if (own := self.means[sparse.columns]).any():
            sparse = sparse._replace(amounts=sparse.amounts - own)
            places = sparse.rows.astype(np.intp) * n_lines + self.line_of[sparse.columns]
            amounts += _sums(places, own, n_rows * n_lines)

        values, columns = np.zeros((n_rows, n_lines)), np.tile(self.columns, (n_rows, 1))
        values.ravel()[cells] = dense.values
        values[:, list(self.remainders)] = np.nan
        names = list(self.remainders.values())
        for line, term in self.summed.items():
            found, places = _row_names(self.recipe, term, read, n_rows)
            columns[:, line] = self.recipe.n_columns + len(names) + places
            values[:, line] = _row_values(self.recipe, term, read)
            names += found
        lines = Shares(np.arange(n_rows).repeat(n_lines), columns.ravel(), values.ravel(), amounts)
        return [sparse, lines], names


def _mean_shares(recipe: Recipe, rule: Rule, average: AverageRow) -> Array:
    """Return each column's mean share of each score; 0 for the columns of a bag."""
    mean, deviation, known = average.by_column(recipe)
    shares = mean[:, np.newaxis] * linear_part(rule).coef.T
    if isinstance(rule, NaiveBayesRule):
        # The mean of a quadratic is the mean of its values one deviation to either side.
        sides = np.array([mean - deviation, mean + deviation])[:, rule.numeric]
        shares[rule.numeric] = _gaussian_terms(rule, Dense(sides)).mean(axis=0)
    return shares * known[:, np.newaxis]


def _sums(places: Array, amounts: Array, size: int) -> Array:
    return np.stack([np.bincount(places, score, size) for score in amounts.T], axis=1, dtype=float)


def _has_parts(factor: Factor) -> bool:
    return isinstance(factor, Indicators | LocalBasis) or _is_basis(factor)


def _is_basis(factor: Factor) -> bool:
    return isinstance(factor, Values) and factor.is_basis


def _levels_of(recipe: Recipe, factor: Factor) -> Categories | None:
    column = recipe.column(factor.variables[0])
    has_levels = isinstance(factor, Indicators | LocalBasis) and isinstance(column, Categories)
    return column if has_levels else None


def _row_names(
    recipe: Recipe, term: Term, read: Mapping[str, Any], n_rows: int
) -> tuple[list[str], Array]:
    """Name a term by each row's own levels. Return the names, and each row's place among them."""
    columns = [_levels_of(recipe, factor) for factor in term.factors]
    if term.is_local and not any(columns):
        return [term.label], np.zeros(n_rows, np.intp)
    cells = np.zeros(n_rows, np.int64)
    for column in filter(None, columns):
        cells = cells * (len(column.levels) - UNSEEN) + read[column.name] - UNSEEN
    if cells.max(initial=0) > n_rows:  # counting them would take longer than sorting
        cells = np.unique(cells, return_inverse=True)[1]
    is_present = np.bincount(cells) > 0
    places, examples = (is_present.cumsum() - 1)[cells], np.empty(is_present.sum(), np.intp)
    examples[places] = np.arange(n_rows)

    def name(factor: Any, column: Categories | None, row: int) -> str:
        if column is not None:
            code = read[column.name][row]
            return f"{column.name}={column.levels[code] if code >= 0 else _NO_LEVEL[code]}"
        if isinstance(factor, LocalBasis):
            return factor.name
        return factor.names[0].removesuffix("[1]") if _is_basis(factor) else factor.names[0]

    pairs = list(zip(term.factors, columns, strict=True))
    return [":".join(name(*pair, row) for pair in pairs) for row in examples], places


def _row_values(recipe: Recipe, term: Term, read: Mapping[str, Any]) -> Array | float:
    """Multiply a term's numbers. A basis stands for the column that it is made of."""
    numbers = [factor for factor in term.factors if not _levels_of(recipe, factor)]
    product: Array | float = 1.0
    for factor in numbers:
        if isinstance(factor, LocalBasis):
            return recipe.argument(factor, read) if len(numbers) == 1 else np.nan
        if _is_basis(factor):
            product = product * (read[factor.variables[0]] if len(term.variables) == 1 else np.nan)
        else:
            product = product * recipe.build_factor(factor, read).to_dense()[:, 0]
    return product
