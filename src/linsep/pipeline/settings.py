"""The arguments of `linsep.fit`, checked."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import fields
from numbers import Real
from typing import Any

import numpy as np

from linsep.base.errors import InputError
from linsep.base.notices import did_you_mean, listed
from linsep.classifiers.catalogue import MODELS, TAKEN_BY
from linsep.features.roles import Roles, assign_roles
from linsep.features.target import Label
from linsep.features.text import text_options
from linsep.model.settings import DESIGN_OPTIONS, Settings
from linsep.moments.weights import WEIGHT_TYPES
from linsep.readers import READ_OPTIONS

PENALTIES = ("auto", "none", "firth", "l2", "l1", "elasticnet")
MISSING_POLICIES = ("auto", "impute", "drop", "error")
PURPOSES = ("auto", "effects", "prediction")
_CHOICES = {
    "model": MODELS,
    "penalty": PENALTIES,
    "missing": MISSING_POLICIES,
    "purpose": PURPOSES,
    "weight_type": WEIGHT_TYPES,
}


def checked_settings(**given: Any) -> Settings:
    """Take arguments as users write them: one name for a list, NumPy scalars, None."""
    known = [item.name for item in fields(Settings)]
    for name in given.keys() - known:
        hint = did_you_mean(name, [*known, *READ_OPTIONS], "options")
        raise InputError(f"There is no option {name!r}. {hint}")
    given = {name: _plain(value) for name, value in given.items() if value is not None}
    for name in given.keys() & {"features", "ignore", "text", "categorical", "unpenalised"}:
        several = isinstance(given[name], Iterable) and not isinstance(given[name], str)
        given[name] = tuple(_name(name, n) for n in (given[name] if several else [given[name]]))
    for name in given.keys() & {"target", "weights", "offset", "formula", *DESIGN_OPTIONS}:
        given[name] = _name(name, given[name])
    for name in given.keys() & {"C", "l1_ratio", "prior_scale", "tol"}:
        given[name] = _number(name, given[name])
    if not isinstance(reference := given.get("reference", {}), Mapping):
        raise InputError("reference must map columns to levels, as in {'race': 'white'}.")
    given["reference"] = {str(name): _label(level) for name, level in reference.items()}
    if "positive" in given:
        given["positive"] = _label(given["positive"])
    if "costs" in given:
        given["costs"] = tuple(_number("costs", cost) for cost in np.ravel(given["costs"]))
    for name in given.keys() & {"class_weight", "priors"}:
        given[name] = _by_class(name, given[name])
    if not isinstance(given.get("shrinkage", ""), str):
        given["shrinkage"] = _number("shrinkage", given["shrinkage"])
    given["text_options"] = text_options(given.get("text_options"))
    settings = Settings(**given)
    _check(settings)
    _check_design(settings)
    return settings


def _check(settings: Settings) -> None:
    for name, known in _CHOICES.items():
        if getattr(settings, name) not in known:
            raise InputError(f"{name} is {getattr(settings, name)!r}; choose from {listed(known)}.")
    if settings.C is not None and not settings.C > 0:
        raise InputError(f"C is {settings.C:g}; it must be above 0, and larger means less penalty.")
    if settings.l1_ratio is not None and not 0 <= settings.l1_ratio <= 1:
        raise InputError(f"l1_ratio is {settings.l1_ratio:g}; it must lie between 0 and 1.")
    if not 0 < settings.tol < 1:
        raise InputError(f"tol is {settings.tol:g}; it must lie between 0 and 1.")
    if settings.C is not None and settings.prior_scale is not None:
        raise InputError("C and prior_scale both set the penalty's strength; give only one.")
    if settings.penalty in ("none", "firth") and settings.given_C not in (None, math.inf):
        raise InputError(f"penalty={settings.penalty!r} has no strength, so give no C or prior.")
    if settings.l1_ratio not in (None, settings.mix):
        raise InputError(f"l1_ratio is for penalty='elasticnet', not {settings.penalty!r}.")
    if settings.costs and (
        len(settings.costs) != 2 or not all(0 < c < math.inf for c in settings.costs)
    ):
        raise InputError("costs takes two numbers above 0: of a false positive and a miss.")
    if settings.threshold in (0, 1):
        raise InputError("The two costs are so far apart that one class is always predicted.")
    if not isinstance(settings.random_state, int) or settings.random_state < 0:
        raise InputError(f"random_state is {settings.random_state!r}; give a whole number from 0.")


def _check_design(settings: Settings) -> None:
    if settings.purpose == "effects":
        for is_given, what in [
            (settings.model != "logistic", f"model={settings.model!r}"),
            (settings.asks_for_shrinkage, "a penalty, which shrinks them"),
            (settings.class_weight is not None, "class_weight, which distorts them"),
        ]:
            if is_given:
                raise InputError(f"purpose='effects' gives R's estimates, so not with {what}.")
    if settings.weight_type != "auto" and settings.weights is None:
        raise InputError("weight_type says what weights mean; name their column in weights.")
    if settings.cluster is not None and settings.groups not in (None, settings.cluster):
        raise InputError("cluster keeps rows together in folds too, so give no other groups.")
    if settings.max_iter is not None and (
        type(settings.max_iter) is not int or settings.max_iter < 1
    ):
        raise InputError(f"max_iter is {settings.max_iter!r}; give a whole number from 1.")
    shrinkage = settings.shrinkage
    if shrinkage not in (None, "auto", "diagonal") and not (
        isinstance(shrinkage, float) and 0 <= shrinkage <= 1
    ):
        raise InputError(f"shrinkage is {shrinkage!r}; give 0 to 1, 'auto' or 'diagonal'.")
    for name, models in TAKEN_BY.items():
        if getattr(settings, name) not in (None, ()) and settings.model not in models:
            raise InputError(f"{name} is for {listed(models)}, not for {settings.model!r}.")


def roles_of(settings: Settings, header: list[str]) -> Roles:
    return assign_roles(
        header,
        target=settings.target,
        formula=settings.formula,
        features=settings.features,
        ignore=settings.ignore,
        text=settings.text,
        categorical=settings.categorical,
        reference=settings.reference,
        weights=settings.weights,
        offset=settings.offset,
        design=settings.design_columns,
    )


def _plain(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else value


def _by_class(option: str, value: Any) -> Any:
    """Take a number for each of some classes, by name or in their order; or "balanced"."""
    if isinstance(value, Mapping):
        return {str(_label(name)): _number(option, _plain(n)) for name, n in value.items()}
    if option == "priors" and not isinstance(value, str):
        return tuple(_number(option, prior) for prior in np.ravel(value))
    if option == "priors" or not (isinstance(value, str) and value == "balanced"):
        other = "a list" if option == "priors" else "'balanced'"
        raise InputError(f"{option} takes {other}, or a number for each class; not {value!r}.")
    return value


def _label(value: Any) -> Label:
    return value if isinstance(value := _plain(value), Label) else str(value)


def _name(option: str, value: Any) -> str:
    if not isinstance(_plain(value), str | int):
        raise InputError(f"{option} takes names of columns, not a {type(value).__name__}.")
    return str(value)


def _number(option: str, value: Any) -> float:
    if not isinstance(value, Real):
        raise InputError(f"{option} must be a number, not {value!r}.")
    return float(value)
