"""A model refitted with only some of its variables, to the same rows and by the same method."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from linsep.base.errors import InputError
from linsep.features.formula import Atom
from linsep.features.roles import Roles
from linsep.inference.scenarios import sources_of
from linsep.model.fitted import Fitted
from linsep.model.recipe.expressions import variables_in
from linsep.model.settings import Settings
from linsep.pipeline.fit_steps import fit_rows, settings_to_refit
from linsep.pipeline.results.prediction import new_rows
from linsep.pipeline.rows.memory import rows_of


def crude_models(
    model: Fitted, data: Any, subsets: Iterable[frozenset[str]]
) -> dict[frozenset[str], Fitted]:
    """Return a model of the terms within each subset of the table's columns."""
    settings, roles = settings_to_refit(model, model.settings)
    penalty = model.route.penalty if model.route else "auto"
    settings = replace(settings, purpose="effects", penalty=penalty, missing=model.recipe.missing)
    # These are read without being fitted, so that they leave the same rows out.
    incomplete = sources_of(model.recipe, model.training.n_missing)
    table, found = new_rows(model, data), {}
    with rows_of(table, roles.wanted, settings) as rows:
        for columns in dict.fromkeys(subsets):
            alone = fit_rows(rows, *_narrowed(roles, settings, columns, incomplete), table)
            if alone.training.n_rows != model.training.n_rows:
                raise InputError(
                    "Crude ratios would leave out other rows than the model did. Drop the rows "
                    "with missing values first, or give crude=False."
                )
            found[columns] = replace(alone.fixed_effects(), reading=model.reading)
    return found


def _narrowed(
    roles: Roles, settings: Settings, columns: frozenset[str], also_read: set[str]
) -> tuple[Roles, Settings]:
    def is_within(atom: Atom) -> bool:
        return columns.issuperset(variables_in(atom.expression))

    formula, plan = roles.formula, roles.plan
    terms = tuple(term for term in formula.terms if all(map(is_within, term)))
    grouping = {name for names in formula.random for name in names}
    needed = {*columns, *also_read, *grouping, *variables_in(formula.offset or 0.0)}
    unneeded = {name for atom in formula.atoms for name in variables_in(atom.expression)} - needed
    plan = replace(
        plan,
        columns=tuple(name for name in plan.columns if name not in unneeded),
        bases=tuple(filter(is_within, plan.bases)),
        derived=tuple(a for a in plan.derived if is_within(a) or a.levels_of in grouping),
    )
    labels = {":".join(atom.label for atom in term) for term in terms}
    bounds = {term: ends for term, ends in (settings.bounds or {}).items() if term in labels}
    signs = {name: sign for name, sign in (settings.monotone or {}).items() if name in columns}
    return (
        replace(roles, formula=replace(formula, terms=terms, intercept=True), plan=plan),
        replace(settings, bounds=bounds or None, monotone=signs or None),
    )
