"""Builds the recipes of a summarised table: one for each way to treat its missing values."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import chain
from typing import Any, Literal

import numpy as np
import polars as pl

from linsep.base.errors import InputError
from linsep.base.notices import Notice, listed
from linsep.base.row_errors import refuse_rows
from linsep.features.cells import as_names
from linsep.features.formula import Atom, factor_of, without_factors
from linsep.features.kinds import (
    find_level,
    left_out_notices,
    look_alikes,
    sort_columns,
    with_classes,
)
from linsep.features.learnt_bases import Arguments, learn_bases
from linsep.features.roles import Roles
from linsep.features.table_summary import Plan, TableSummary, summarise_batch
from linsep.features.term_checks import check_interaction, check_size, check_terms
from linsep.features.usable_rows import complete, kept_rows
from linsep.model.recipe.columns import (
    MISSING_LEVEL,
    Categories,
    Date,
    Numeric,
    SparseVector,
    Vector,
)
from linsep.model.recipe.expressions import Expression, variables_in
from linsep.model.recipe.recipe import Column, Recipe
from linsep.model.recipe.target import Label
from linsep.model.recipe.terms import Derived, Factor, Indicators, IsMissing, Term, Values, Whole

Missing = Literal["drop", "impute", "keep"]


class RecipeBuilder:
    """`scan(function, *arguments)` adds up `function(frame, *arguments)` over the batches.

    `all_rows` covers all rows. They are scanned again if incomplete rows are to be left out.
    """

    def __init__(
        self,
        scan: Callable[..., Any],
        roles: Roles,
        all_rows: TableSummary,
        positive: Label | None = None,
        reference: Mapping[str, Label] | None = None,
        order: Sequence[str] = (),
    ) -> None:
        self.scan, self.formula = scan, roles.formula
        self.positive, self.reference = positive, {**self.formula.reference, **(reference or {})}
        self.all, self.plan, self.order = all_rows, roles.plan, order
        with_classes(self.plan.target, self.all, None, None)
        self.kinds, self.left_out = sort_columns(self.all, self.plan)
        unused = {column.name for column in self.left_out}
        self.terms = [term for term in self.formula.terms if term[0].expression not in unused]
        if self.plan.derived:
            levels = {name for name, kind in self.kinds.items() if kind == "categorical"}
            self.terms = without_factors(self.terms, levels)
        self.groupings = {
            names: [Atom(n, n) if self.kinds[n] == "categorical" else factor_of(n) for n in names]
            for names in self.formula.random
        }
        self.atoms = list(dict.fromkeys(chain(*self.terms, *self.groupings.values())))
        self._derived_atoms = {atom.label: atom for atom in self.atoms if atom.derived}
        self.derived = {label: atom.expression for label, atom in self._derived_atoms.items()}
        self.inputs = tuple(self.kinds)
        self.kinds |= dict.fromkeys(self.derived, "categorical")
        self.weights_are_counts = self.plan.weight_type == "counts"
        self._check_terms()

    @property
    def text_columns(self) -> list[str]:
        return [name for name, kind in self.kinds.items() if kind == "text"]

    @property
    def missing_counts(self) -> dict[str, int]:
        """The number of missing values in each column that has some. Text may be empty."""
        summaries = {**self.all.summaries, **self.all.derived}
        used = [n for n, k in self.kinds.items() if k != "text" and n not in self._only_sources]
        counts = {name: summaries[name].n_missing for name in used}
        return {name: count for name, count in counts.items() if count}

    @cached_property
    def _only_sources(self) -> set[str]:
        """The columns that only serve to derive others. Missing values are counted in those."""
        used = [atom.expression for atom in self.atoms if not atom.derived]
        direct = {n for each in [*used, self.formula.offset or 0.0] for n in variables_in(each)}
        return {name for each in self.derived.values() for name in variables_in(each)} - direct

    @cached_property
    def complete(self) -> TableSummary:
        """The summary of the complete rows."""
        return (
            self.scan(summarise_batch, self.plan_for("drop")) if self.missing_counts else self.all
        )

    def plan_for(self, missing: Missing) -> Plan:
        needed = (
            tuple(self.derived.get(n, n) for n in self.missing_counts) if missing == "drop" else ()
        )
        columns = self.inputs
        infer = self.plan.infer & {*columns}
        return replace(self.plan, columns=columns, infer=infer, complete_in=needed, bases=())

    def summary_for(self, missing: Missing) -> TableSummary:
        return self.complete if missing == "drop" else self.all

    def refuse_missing(self) -> None:
        if self.missing_counts:
            self.scan(_refuse_missing, self.plan_for("drop"), list(self.missing_counts))

    def recipe(
        self,
        missing: Missing,
        *,
        symmetric: Collection[str] = (),
        texts: Mapping[str, Column] | None = None,
    ) -> Recipe:
        """In the `symmetric` columns, each of three or more levels gets an indicator, unless one is
        named as the reference: under a penalty, results would otherwise depend on their order."""
        rows = self.summary_for(missing)
        if len(rows.class_weights) < 2:
            raise InputError(
                f"Fewer than two classes are left in the {rows.n_rows:,} rows with values in "
                f"{listed(list(self.missing_counts))}; ignore a column, or give "
                "purpose='prediction'."
            )
        baseline = self.reference.get(self.plan.target.name)
        target = with_classes(self.plan.target, rows, self.positive, baseline, self.order)
        columns = {
            name: (texts or {})[name] if kind == "text" else self._column(name, rows, missing)
            for name, kind in self.kinds.items()
            if name not in self.derived
        }
        derived = {n: self._categories(n, rows.derived[n], rows, missing) for n in self.derived}
        terms = self._terms({**columns, **derived}, missing, symmetric)
        if missing == "impute":
            used = {name for term in terms for name in term.variables}
            terms += [
                missing_indicator(name)
                for name in self.missing_counts
                if name in used and isinstance(columns.get(name), Numeric | Vector)
            ]
        recipe = Recipe(
            target,
            tuple(columns.values()),
            tuple(terms),
            self.plan.weights,
            self.formula.offset,
            self.formula.intercept and not target.sets,
            missing,
            derived=tuple(
                Derived(derived[n], a.expression, a.bands) for n, a in self._derived_atoms.items()
            ),
        )
        if any(len(term.factors) > 1 for term in terms):
            from linsep.features.crosses import with_observed_cells

            recipe = with_observed_cells(recipe, self.scan, self.plan_for(missing))
        for term in recipe.terms:
            if len(term.factors) > 1:
                check_interaction(term)
        if self.groupings:
            from linsep.features.crosses import with_groups

            recipe = with_groups(recipe, self.groupings, self.scan, self.plan_for(missing))
        check_size(recipe.n_columns, len(target.classes))
        return recipe

    def notices(self, recipe: Recipe) -> list[Notice]:
        target = recipe.target
        notices = [
            *left_out_notices(self.left_out),
            *look_alikes(target.name, target.class_names, "classes"),
        ]
        for column in recipe.used_columns:
            if isinstance(column, Categories):
                notices += look_alikes(column.name, column.levels, "levels")
                if len(column.levels) == 1:
                    message = (
                        f"{column.name!r} has one level in the rows used, so it has no effect."
                    )
                    notices.append(Notice("collinearity", (column.name,), message))
        return notices

    def _check_terms(self) -> None:
        if self.left_out and not self.terms:
            reasons = " ".join(map(str, left_out_notices(self.left_out)))
            raise InputError(f"No column is left to predict from. {reasons}")
        if not self.atoms and (not self.formula.response or not self.formula.intercept):
            raise InputError("There is no column to predict from, besides the target.")
        check_terms(self.terms, self.formula.offset, self.kinds, self.all.summaries)

    def _column(self, name: str, rows: TableSummary, missing: Missing) -> Column:
        if name in self._only_sources:
            rows, missing = self.all, "drop"
        summary: Any = rows.summaries[name]
        seen: Any = self.all.summaries[name]
        match self.kinds[name]:
            case "vector":
                return Vector(name, summary.mean)
            case "sparse vector":
                return SparseVector(name, summary.used)
            case "date":
                return Date(name, float(summary.mean), seen.low, seen.high)
            case "numeric" if missing == "keep" and summary.two_valued and self._is_plain(name):
                return _flag(summary)
            case "numeric":
                return Numeric(name, float(summary.mean), seen.low, seen.high)
        return self._categories(name, summary, rows, missing)

    def _categories(
        self, name: str, summary: Any, rows: TableSummary, missing: Missing
    ) -> Categories:
        levels, weights = summary.ordered(), dict(summary.weights)
        if not levels:
            raise InputError(f"{name!r} has no values in the rows that have a label.")
        if (reference := self._reference_of(name)) is not None:
            first = find_level(reference, levels, name, "reference")
            levels.sort(key=lambda level: level != first)
        if summary.n_missing and missing == "impute":
            levels = list(dict.fromkeys([*levels, MISSING_LEVEL]))
            absent = rows.total_weight - sum(weights.values())
            weights[MISSING_LEVEL] = weights.get(MISSING_LEVEL, 0) + absent
        shares = np.array([weights[level] for level in levels])
        return Categories(name, tuple(levels), shares / shares.sum(), summary.stored_as is bool)

    def _reference_of(self, name: str) -> Label | None:
        column = self._derived_atoms[name].levels_of if name in self.derived else name
        return None if column is None else self.reference.get(column)

    def _is_plain(self, name: str) -> bool:
        """Whether a column appears only as itself, and in no function."""
        return name not in self._in_functions

    @cached_property
    def _in_functions(self) -> set[str]:
        expressions = [a.expression for a in self.formula.atoms if a.label != a.expression]
        if self.formula.offset is not None:
            expressions.append(self.formula.offset)
        return {name for expression in expressions for name in variables_in(expression)}

    @cached_property
    def _bases(self) -> dict[Atom, list[Expression]]:
        plan, seen = self.plan, self.all.distributions
        arguments = Arguments(plan.target, plan.weights, are_counts=self.weights_are_counts)
        if seen and plan.weights is not None and self.weights_are_counts:
            seen = dict(zip(seen, self.scan(arguments.distributions, plan.bases), strict=True))
        return learn_bases(self.scan, arguments, seen)

    def _terms(
        self, columns: Mapping[str, Column], missing: Missing, symmetric: Collection[str]
    ) -> list[Term]:
        """Code levels as R does: a reference is dropped only if an earlier term stands for it."""
        terms: list[Term] = []
        spans_constant = self.formula.intercept
        for position, atoms in enumerate(self.terms):
            factors: list[Factor] = []
            for atom in atoms:
                is_column = atom.derived or atom.label == atom.expression
                column = columns[atom.label] if is_column else None
                if not isinstance(column, Categories):
                    factors.append(_factor(atom, column, self._bases.get(atom)))
                    continue
                if rest := set(atoms) - {atom}:
                    drops = any(rest.issubset(earlier) for earlier in self.terms[:position])
                else:
                    is_free = atom.label in symmetric and self._reference_of(atom.label) is None
                    is_even = is_free and len(column.levels) > 2
                    drops = spans_constant and not is_even and missing != "keep"
                    spans_constant = True
                factors.append(Indicators(column.name, column.levels, int(drops)))
            terms.append(Term(":".join(atom.label for atom in atoms), tuple(factors)))
        return terms


def missing_indicator(name: str) -> Term:
    return Term(f"{name}={MISSING_LEVEL}", (IsMissing(name),))


def _factor(atom: Atom, column: Column | None, basis: list[Expression] | None) -> Factor:
    if column is not None and not isinstance(column, Numeric):
        return Whole(column.name)
    if basis is None:
        return Values((atom.label,), (atom.expression,))
    names = [f"{atom.label}[{k + 1}]" for k in range(len(basis))]
    return Values(tuple(names) if len(basis) > 1 else (atom.label,), tuple(basis))


def _flag(summary: Any) -> Categories:
    """A number with two values is a category to a model that gives each column a likelihood."""
    levels = tuple(as_names(pl.Series(sorted({summary.low, summary.high}))))
    share = (summary.mean - summary.low) / (summary.high - summary.low or 1)
    return Categories(summary.name, levels, np.array([1 - share, share][: len(levels)]))


def _refuse_missing(frame: pl.DataFrame, plan: Plan, names: list[str]) -> int:
    kept = kept_rows(frame, plan.target, plan.weights)
    for name, needed in zip(names, plan.complete_in, strict=True):
        refuse_rows(
            kept & ~complete(frame, [needed]),
            f"column {name!r} has no value; correct the row, or give missing='auto'.",
        )
    return 0
