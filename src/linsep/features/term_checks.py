"""Refuses terms that their columns cannot supply, and models that would be too large."""

from collections.abc import Iterable, Mapping, Sequence
from math import prod
from typing import Any

import numpy as np

from linsep.base.errors import InputError
from linsep.base.notices import did_you_mean
from linsep.features.formula import Atom
from linsep.model.recipe.expressions import Among, Expression, column_of, operands_in, variables_in
from linsep.model.recipe.operands import matches
from linsep.model.recipe.terms import Term, Values

_MOST_PRODUCTS = 2_000_000
# These take memory in every row, as products of levels do not.
_MOST_NUMERIC_PRODUCTS = 10_000
_MOST_COEFFICIENTS = 2**28
_WHOLE = ("text", "vector", "sparse vector")


def check_terms(
    terms: Iterable[Sequence[Atom]],
    offset: Expression | None,
    kinds: Mapping[str, str],
    summaries: Mapping[str, Any],
) -> None:
    for term in terms:
        for atom in term:
            for name in variables_in(atom.expression) if atom.is_smooth else ():
                if kinds[name] not in ("numeric", "date"):
                    raise InputError(
                        f"{atom.label} needs numbers, but column {name!r} is {kinds[name]}."
                    )
            if atom.label != atom.expression:
                _check_operands(atom.label, atom.expression, kinds, summaries)
            elif len(term) > 1 and (kind := kinds[atom.label]) in _WHOLE:
                raise InputError(f"{atom.label!r} is {kind}, so it cannot be in an interaction.")
    if offset is not None:
        _check_operands("The offset", offset, kinds, summaries)


def _check_operands(
    label: str, expression: Expression, kinds: Mapping[str, str], summaries: Mapping[str, Any]
) -> None:
    for operand in operands_in(expression):
        name = column_of(operand)
        kind, summary = kinds[name], summaries[name]
        if isinstance(operand, Among) and kind == "categorical":
            _check_levels(label, operand, summary)
        elif kind not in ("numeric", "date") and getattr(summary, "stored_as", None) is not bool:
            raise InputError(f"{label} needs numbers, but column {name!r} is {kind}.")


def check_size(n_columns: int, n_classes: int) -> None:
    if n_columns * (n_classes if n_classes > 2 else 1) > _MOST_COEFFICIENTS:
        raise InputError(
            f"{n_columns:,} features and {n_classes:,} classes make more coefficients than the "
            f"{_MOST_COEFFICIENTS:,} that a model may have; use fewer of either."
        )


def check_interaction(term: Term) -> None:
    n_numeric = prod(len(factor.names) for factor in term.factors if isinstance(factor, Values))
    if n_numeric > _MOST_NUMERIC_PRODUCTS:
        raise InputError(
            f"{term.label} has {n_numeric:,} products of numbers, and an interaction may have "
            f"{_MOST_NUMERIC_PRODUCTS:,}; use smaller bases."
        )
    if term.n_products > _MOST_PRODUCTS:
        raise InputError(
            f"{term.label} has {term.n_products:,} columns, and an interaction may have "
            f"{_MOST_PRODUCTS:,}; merge some levels."
        )


def _check_levels(label: str, test: Among, summary: Any) -> None:
    """A mistyped level would make a comparison false in every row."""
    levels = summary.ordered()
    if not np.nansum(matches(test, levels, boolean=summary.stored_as is bool)):
        value = test.values[0]
        raise InputError(
            f"{label} looks for {value!r}, which column {test.column!r} does not hold. "
            + did_you_mean(str(value), levels, "values")
        )
