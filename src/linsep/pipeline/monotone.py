"""The columns with which the score may only rise, or only fall."""

import math
from collections.abc import Iterator
from dataclasses import replace

from linsep.base.errors import InputError
from linsep.base.notices import did_you_mean
from linsep.features.builder import RecipeBuilder
from linsep.features.formula import Atom
from linsep.model.recipe.expressions import variables_in
from linsep.model.settings import Settings


def checked_monotone(settings: Settings, builder: RecipeBuilder, has_pairs: bool) -> dict[str, int]:
    """Return the sign of each column's one term, by its label."""
    if (n_classes := len(builder.all.class_weights)) > 2 and not builder.order:
        raise InputError(
            f"monotone needs two classes, and there are {n_classes}, each with its own log odds."
        )
    return dict(_signed_terms(settings, builder, has_pairs))


def _signed_terms(
    settings: Settings, builder: RecipeBuilder, has_pairs: bool
) -> Iterator[tuple[str, int]]:
    left_out = {column.name for column in builder.left_out}
    for name, sign in (settings.monotone or {}).items():
        if name in left_out:
            continue
        if name not in builder.kinds:
            hint = did_you_mean(name, list(builder.kinds), "columns")
            raise InputError(f"monotone names {name!r}, which is no column of the model. {hint}")
        if (kind := builder.kinds[name]) not in ("numeric", "date"):
            raise InputError(f"monotone is for numbers and dates, and {name!r} is {kind}.")
        terms = [t for t in builder.terms if any(name in variables_in(a.expression) for a in t)]
        atoms = {atom for t in terms for atom in t if name in variables_in(atom.expression)}
        is_alone = all(len(t) == 1 or (has_pairs and _is_pair(t, builder)) for t in terms)
        atom, *others = atoms or [Atom(name, 0.0)]
        is_itself = atom.expression == name and not atom.derived
        is_in_offset = name in variables_in(builder.formula.offset or 0.0)
        if others or is_in_offset or not (is_alone and is_itself and _is_simple(atom)):
            raise InputError(
                f"monotone needs {name!r} to enter the formula once, as it is or in s(), and in "
                "no function or interaction."
            )
        yield atom.label, sign


def _is_simple(atom: Atom) -> bool:
    return atom.basis is None or atom.is_smooth


def _is_pair(term: tuple[Atom, ...], builder: RecipeBuilder) -> bool:
    kinds = (builder.kinds.get(atom.label, "numeric") for atom in term)
    is_wide = any(kind == "text" or kind.endswith("vector") for kind in kinds)
    return len(term) == 2 and not is_wide and all(atom.basis is None for atom in term)


def with_monotone_bounds(settings: Settings, builder: RecipeBuilder) -> Settings:
    """A straight line is monotone if its slope keeps to one side of 0."""
    bounds = dict(settings.bounds or {})
    for label, sign in checked_monotone(settings, builder, has_pairs=False).items():
        low, high = bounds.get(label, (-math.inf, math.inf))
        bounds[label] = (max(low, 0.0), high) if sign > 0 else (low, min(high, 0.0))
        if bounds[label][0] > bounds[label][1]:
            raise InputError(f"The bounds of {label!r} contradict monotone.")
    return replace(settings, bounds=bounds or None)
