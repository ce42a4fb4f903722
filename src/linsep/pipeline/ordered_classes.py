"""The order of an ordinal model's classes."""

from collections.abc import Sequence
from typing import cast

from linsep.base.errors import InputError
from linsep.base.notices import Notice, listed
from linsep.features.kinds import find_level, with_classes
from linsep.features.roles import Roles
from linsep.features.summaries import Levels
from linsep.features.table_summary import TableSummary
from linsep.model.recipe.target import Label, Target
from linsep.model.settings import Settings
from linsep.objective.families.ordinal import Ordinal


def class_order(roles: Roles, rows: TableSummary, settings: Settings) -> list[str]:
    """Return the classes from the lowest, with any that no row has."""
    target, formula = roles.plan.target, roles.formula
    with_classes(target, rows, None, None)  # which refuses labels that are no classes
    labels = cast(Levels, rows.labels)
    if settings.positive is not None or target.name in {*settings.reference, *formula.reference}:
        raise InputError("An ordinal model has no positive or reference class; give their order.")
    if not formula.intercept:
        raise InputError("An ordinal model's thresholds are its intercepts; take out the - 1.")
    if target.counts is not None:
        raise InputError("An ordinal model takes a class in each row, with any counts as weights.")
    Ordinal().for_classes(len(settings.order or labels.sorted()))  # which refuses too many
    if settings.order is not None:
        return _given_order(settings.order, labels)
    if labels.declared is None and labels.stored_as is str:
        raise InputError(
            f"The classes of {target.name!r} are words, so an ordinal model needs their order. "
            f"Give the option order, with {listed(labels.sorted())} listed from the lowest."
        )
    return list(labels.declared or labels.sorted())


def _given_order(order: Sequence[Label], labels: Levels) -> list[str]:
    seen, names = labels.sorted(), []
    for label in order:
        try:
            names.append(find_level(label, seen, labels.name, "order"))
        except InputError:
            names.append(str(label))
    if len(set(names)) < len(names):
        raise InputError("order names a class twice.")
    if lacking := [name for name in seen if name not in names]:
        raise InputError(
            f"order must list every class of {labels.name!r}, and lacks {listed(lacking)}."
        )
    return names


def empty_class_notices(order: Sequence[str], target: Target) -> list[Notice]:
    seen = set(target.class_names)
    if not (empty := [name for name in order if name not in seen]):
        return []
    message = (
        f"No row used has {listed(empty)} in {target.name!r}. The likelihood is greatest if such a "
        "class has no chance, so the model leaves it out."
    )
    return [Notice("empty-class", target.variables, message)]
