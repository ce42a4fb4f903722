"""The recipe: all that turns a table's columns into a design, as plain data.

It takes `values`: by name, floats for numbers and vectors, codes for levels, and a design for text
and sparse rows. `features/frames.py` reads those from a frame.
"""

from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate, chain, pairwise
from typing import Any, Literal

import numpy as np

from linsep.base.arrays import Array
from linsep.base.row_errors import refuse_rows
from linsep.designs import Categorical, Dense, Design, side_by_side
from linsep.model.reading import Reading
from linsep.model.recipe.columns import MISSING, Categories, Date, Numeric, SparseVector, Vector
from linsep.model.recipe.expressions import (
    Expression,
    evaluate,
    evaluate_each,
    operands_in,
    variables_in,
)
from linsep.model.recipe.operands import ReadOperands, derived_codes
from linsep.model.recipe.products import filled, indicators, row_products
from linsep.model.recipe.target import Target
from linsep.model.recipe.terms import (
    Derived,
    Factor,
    Indicators,
    IsMissing,
    LocalBasis,
    Term,
    Values,
)
from linsep.model.text.column import TextColumn

Column = Numeric | Date | Categories | Vector | SparseVector | TextColumn


@dataclass(frozen=True)
class Recipe:
    """How columns are read, and which terms are made of them.

    `missing` says what training did with missing values: "drop" their rows, "impute" them, or
    "keep" them in the design for a model that skips them. Prediction fills them unless kept.
    Terms use `derived` columns like any others, but no table holds them.
    """

    target: Target
    columns: tuple[Column, ...]
    terms: tuple[Term, ...]
    weights: str | None = None
    offset: Expression | None = None
    intercept: bool = True
    missing: Literal["drop", "impute", "keep"] = "impute"
    derived: tuple[Derived, ...] = ()

    def column(self, name: str) -> Any:
        return self._by_name[name]

    @cached_property
    def _by_name(self) -> dict[str, Column]:
        columns = [*self.columns, *(each.column for each in self.derived)]
        return {column.name: column for column in columns}

    @property
    def inputs(self) -> list[str]:
        """The columns that the design is built from."""
        return list(dict.fromkeys(column.name for column in self.columns))

    @cached_property
    def used_columns(self) -> list[Column]:
        """The derived columns and the inputs, without those that only serve to derive others."""
        used = {name for term in self.terms for name in term.variables}
        used.update(variables_in(self.offset or 0.0))
        sources = {name for each in self.derived for name in variables_in(each.expression)}
        return [c for name, c in self._by_name.items() if name in used or name not in sources]

    def terms_using(self, name: str) -> list[tuple[Term, slice]]:
        """The terms that change with a column, each with its design columns."""
        names = {name, *(d.column.name for d in self.derived if name in variables_in(d.expression))}
        return [(t, span) for t, span in self.placed_terms if names.intersection(t.variables)]

    @property
    def training_inputs(self) -> list[str]:
        weights = [] if self.weights is None else [self.weights]
        return list(dict.fromkeys([*self.target.variables, *weights, *self.prediction_inputs]))

    @property
    def prediction_inputs(self) -> list[str]:
        return list(dict.fromkeys([*self.inputs, *self.target.sets]))

    @property
    def texts(self) -> dict[int, TextColumn]:
        """The text columns, by the position of their first design column."""
        return {
            span.start: self.column(term.whole)
            for term, span in self.placed_terms
            if term.whole is not None and isinstance(self.column(term.whole), TextColumn)
        }

    @cached_property
    def spans(self) -> list[slice]:
        """The design columns of each term."""
        widths = (
            term.n_products if term.whole is None else self.column(term.whole).n_columns
            for term in self.terms
        )
        return [slice(*ends) for ends in pairwise([0, *accumulate(widths)])]

    @cached_property
    def placed_terms(self) -> list[tuple[Term, slice]]:
        """Each term with its design columns."""
        return list(zip(self.terms, self.spans, strict=True))

    @property
    def term_slices(self) -> dict[str, slice]:
        return {term.label: span for term, span in self.placed_terms}

    @property
    def n_columns(self) -> int:
        return self.spans[-1].stop if self.terms else 0

    @cached_property
    def names(self) -> Sequence[str]:
        """The name of each design column. Those of text are spelt only when asked for."""
        return _Chained(
            [
                term.product_names() if term.whole is None else self.column(term.whole).names
                for term in self.terms
            ]
        )

    @property
    def standardised(self) -> Array:
        """Mark the design columns that have units, which a penalty must not depend on."""
        mask = np.zeros(self.n_columns, bool)
        for term, span in self.placed_terms:
            if term.whole is None:
                mask[span] = any(isinstance(factor, Values) for factor in term.factors)
            else:
                mask[span] = self.column(term.whole).standardised
        return mask

    @property
    def in_bases(self) -> Array:
        """Mark the design columns of splines and other bases, which cannot change one by one."""
        mask = np.zeros(self.n_columns, bool)
        for term, span in self.placed_terms:
            is_basis = (isinstance(f, Values) and f.is_basis for f in term.factors)
            mask[span] = term.is_local or any(is_basis)
        return mask

    @property
    def has_local_bases(self) -> bool:
        return any(term.is_local for term in self.terms)

    @property
    def has_random_terms(self) -> bool:
        return any(term.is_random for term in self.terms)

    def derive(self, values: Mapping[str, Any]) -> dict[str, Array]:
        """The level codes of the derived columns."""
        operands = ReadOperands(self.column, values, fills=False)
        return {
            each.column.name: derived_codes(
                each.column, evaluate(each.expression, operands), each.bands
            )
            for each in self.derived
        }

    def operands(self, values: Mapping[str, Any]) -> ReadOperands:
        """The numbers that expressions are computed from."""
        return ReadOperands(self.column, values, fills=self.missing != "keep")

    def build(self, values: Mapping[str, Any]) -> Design:
        """The design for the columns as they were read."""
        numbers = self.operands(values)
        return side_by_side(
            [
                row_products([self._factor(factor, values, numbers) for factor in term.factors])
                if term.cells is None
                else Categorical(term.column_of(values), len(term.cells))
                for term in self.terms
            ]
        )

    def argument(self, factor: LocalBasis, values: Mapping[str, Any]) -> Array:
        """The level codes that a local basis takes, or the numbers, with NaN for missing ones."""
        if isinstance(factor.expression, str):
            return values[factor.expression]
        unfilled = ReadOperands(self.column, values, fills=False)
        return _computed(Values((factor.name,), (factor.expression,)), unfilled)[0]

    def build_factor(self, factor: Factor, values: Mapping[str, Any]) -> Design:
        return self._factor(factor, values, self.operands(values))

    def build_rows(self, values: Mapping[str, Any], n_rows: int) -> tuple[Design, Array | None]:
        """The design and the offsets, for the columns as they were read."""
        design = self.build(values) if self.terms else Dense(np.empty((n_rows, 0)))
        return design, self.offsets(values)

    def for_new_rows(self, header: Sequence[str]) -> "Recipe":
        """New rows need not be weighted as training's were."""
        return self if self.weights in header else replace(self, weights=None)

    def reading_of_new_rows(self, reading: Reading) -> Reading:
        """Years of two digits fall in the century of the training dates."""
        years = {c.name: c.last_year for c in self.columns if isinstance(c, Date) and c.last_year}
        return replace(reading, last_years=years | reading.last_years) if years else reading

    def offsets(self, values: Mapping[str, Any]) -> Array | None:
        if self.offset is None:
            return None
        (offsets,) = _computed(Values(("the offset",), (self.offset,)), self.operands(values))
        return np.asarray(offsets, np.float64)

    def _factor(self, factor: Factor, values: Mapping[str, Any], numbers: ReadOperands) -> Design:
        if isinstance(factor, Values):
            columns = _computed(factor, numbers)
            return Dense(columns[0][:, None] if len(columns) == 1 else np.array(columns).T)
        if isinstance(factor, LocalBasis):
            return factor.design(self.argument(factor, values))
        column, value = self.column(factor.column), values[factor.column]
        if isinstance(factor, Indicators):
            return indicators(value, factor.first, column.shares, average=self.missing != "keep")
        if isinstance(factor, IsMissing) and isinstance(column, Categories):
            return Dense((value == MISSING)[:, None].astype(float))
        if isinstance(factor, IsMissing):
            missing = np.isnan(value if value.ndim == 2 else value[:, None])
            return Dense(missing.any(axis=1, keepdims=True).astype(float))
        if isinstance(column, Vector):
            return Dense(value if self.missing == "keep" else filled(value, column.fill))
        return value


def _computed(factor: Values, numbers: ReadOperands) -> list[Array]:
    results = list(evaluate_each(factor.expressions, numbers))
    for name, expression, result in zip(factor.names, factor.expressions, results, strict=True):
        if not isinstance(expression, str) and not (is_finite := np.isfinite(result)).all():
            missing = np.any([np.isnan(numbers[each]) for each in operands_in(expression)], axis=0)
            refuse_rows(
                ~is_finite & ~missing,
                f"{name} is infinite or undefined here; correct the row, or change the formula.",
            )
    return results


class _Chained(Sequence[str]):
    """Several sequences as one, none of them copied."""

    def __init__(self, parts: list[Sequence[str]]) -> None:
        self.parts = parts
        self.starts = [0, *accumulate(map(len, parts))]

    def __len__(self) -> int:
        return self.starts[-1]

    def __iter__(self) -> Iterator[str]:
        return chain.from_iterable(self.parts)

    def __getitem__(self, index: Any) -> Any:
        place = range(len(self))[index]
        if isinstance(place, range):
            return [self[i] for i in place]
        part = bisect_right(self.starts, place) - 1
        return self.parts[part][place - self.starts[part]]
