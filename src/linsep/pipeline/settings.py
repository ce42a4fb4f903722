"""The arguments of `linsep.fit`, checked."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import fields, replace
from numbers import Integral, Real
from typing import Any

import numpy as np

from linsep.base.checks import check_number, choice, number
from linsep.base.errors import InputError
from linsep.base.notices import did_you_mean, listed
from linsep.classifiers.catalogue import MODELS, models_taking, spec_named
from linsep.classifiers.specs.base import Spec
from linsep.classifiers.specs.glm import Glm
from linsep.classifiers.specs.penalty import PenaltySpec
from linsep.features.text.options import text_options
from linsep.model.recipe.target import Label
from linsep.model.settings import DESIGN_OPTIONS, Settings
from linsep.moments.weights import WEIGHT_TYPES
from linsep.objective.penalties.bounds import checked_box
from linsep.readers import READ_OPTIONS
from linsep.solvers.constants import DEFAULT_TOL

MISSING_POLICIES = ("auto", "impute", "drop", "error")
PURPOSES = ("auto", "effects", "prediction")
MOST_PAIRS = 200
_CHOICES = {
    "model": MODELS,
    "missing": MISSING_POLICIES,
    "purpose": PURPOSES,
    "weight_type": WEIGHT_TYPES,
}
# The options that only some models take, each with the field of a spec that it sets.
MODEL_OPTIONS = {
    "loss": "loss",
    "order": "order",
    "solver": "solver",
    "max_iter": "max_iter",
    "shrinkage": "shrinkage",
    "priors": "priors",
    "unpenalised": "penalty_factor",
    "bounds": "bounds",
    "interactions": "interactions",
    "monotone": "monotone",
    "bins": "bins",
    "penalty_factor": "penalty_factor",
    "standardize": "standardize",
    "fit_intercept": "fit_intercept",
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
    for name in given.keys() & {"C", "alpha", "l1_ratio", "prior_scale", "tol"}:
        given[name] = _number(name, given[name])
    if not isinstance(reference := given.get("reference", {}), Mapping):
        raise InputError("reference must map columns to levels, as in {'race': 'white'}.")
    given["reference"] = {str(name): _label(level) for name, level in reference.items()}
    if "positive" in given:
        given["positive"] = _label(given["positive"])
    if "order" in given:
        if isinstance(given["order"], str) or not isinstance(given["order"], Iterable):
            raise InputError("order takes a list of the classes, from the lowest.")
        given["order"] = tuple(map(_label, given["order"]))
    if "costs" in given:
        given["costs"] = tuple(_number("costs", cost) for cost in np.ravel(given["costs"]))
    for name in given.keys() & {"class_weight", "priors"}:
        given[name] = _by_class(name, given[name])
    for name in given.keys() & {"standardize", "fit_intercept", "bins"}:
        if not isinstance(given[name], bool):
            raise InputError(f"{name} must be True or False, not {given[name]!r}.")
    if "penalty_factor" in given:
        given["penalty_factor"] = _by_term(given["penalty_factor"])
    if not isinstance(given.get("shrinkage", ""), str):
        given["shrinkage"] = _number("shrinkage", given["shrinkage"])
    if "bounds" in given:
        given["bounds"] = _bounds(given["bounds"])
    if "interactions" in given:
        given["interactions"] = _interactions(given["interactions"])
    if "monotone" in given:
        given["monotone"] = _monotone(given["monotone"])
    given["text_options"] = text_options(given.get("text_options"))
    settings = Settings(**given)
    _check(settings)
    _check_design(settings)
    return settings


def spec_of(settings: Settings) -> Spec:
    """Return the model's spec. Options that name classes or terms wait for the recipe."""
    spec = spec_named(settings.model)
    given = {name: vars(settings)[name] for name in spec.options if name in vars(settings)}
    given["penalty"] = penalty_of(settings)
    if "tol" in given:
        given["tol"] = settings.tol or DEFAULT_TOL
    return replace(spec, **given)


def penalty_of(settings: Settings) -> PenaltySpec:
    """`alpha` belongs to the penalty, unless the model has an `alpha` of its own."""
    return PenaltySpec.of(
        settings.penalty,
        C=settings.C,
        alpha=None if "alpha" in spec_named(settings.model).options else settings.alpha,
        prior_scale=settings.prior_scale,
        l1_ratio=settings.l1_ratio,
    )


def _check(settings: Settings) -> None:
    for name, known in _CHOICES.items():
        choice(settings, name, *known)
    number(settings, "tol", 0, 1, strict=True, or_else=(None,))
    number(settings, "random_state", whole=True)
    spec = spec_of(settings)
    for name, sets in MODEL_OPTIONS.items():
        if getattr(settings, name) != getattr(Settings, name) and sets not in spec.options:
            models = listed(models_taking(sets))
            raise InputError(f"{name} is for {models}, not for {settings.model!r}.")
    costs = settings.costs
    if costs and (len(costs) != 2 or not all(0 < cost < math.inf for cost in costs)):
        raise InputError("costs takes two numbers above 0: of a false positive and a miss.")
    if settings.threshold in (0, 1):
        raise InputError("The two costs are so far apart that one class is always predicted.")


def _check_design(settings: Settings) -> None:
    if settings.purpose == "effects":
        for is_given, what in [
            (not isinstance(spec_named(settings.model), Glm), f"model={settings.model!r}"),
            (penalty_of(settings).shrinks, "a penalty, which shrinks them"),
            (settings.class_weight is not None, "class_weight, which distorts them"),
        ]:
            if is_given:
                raise InputError(f"purpose='effects' gives R's estimates, so not with {what}.")
    if settings.weight_type != "auto" and settings.weights is None:
        raise InputError("weight_type says what weights mean; name their column in weights.")
    if settings.cluster is not None and settings.groups not in (None, settings.cluster):
        raise InputError("cluster keeps rows together in folds too, so give no other groups.")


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


def _by_term(factors: Any) -> dict[str, float]:
    if not isinstance(factors, Mapping):
        raise InputError("penalty_factor must map terms to numbers, as in {'age': 0.5}.")
    return {str(term): check_number(factor, "penalty_factor") for term, factor in factors.items()}


def _bounds(bounds: Any) -> dict[str, tuple[float, float]] | None:
    if not isinstance(bounds, Mapping):
        raise InputError("bounds must map terms to (lower, upper), as in {'age': (0, None)}.")
    boxes = {
        str(term): checked_box(pair, 1, f"The bounds of {term!r}") for term, pair in bounds.items()
    }
    return {term: (box.item(0), box.item(1)) for term, box in boxes.items()} or None


def _interactions(given: Any) -> str | int | tuple[tuple[str, ...], ...]:
    """Take "auto", a number, or pairs, each as two names or as "a:b"."""
    if isinstance(given, str) and given == "auto":
        return given
    if isinstance(given, Integral) and given is not True and 0 <= int(given) <= MOST_PAIRS:
        return int(given)
    pairs = []
    for pair in given if isinstance(given, list | tuple | set) else [given]:
        names = pair.split(":") if isinstance(pair, str) else pair
        if not isinstance(names, list | tuple) or not len(set(map(str, names))) == len(names) == 2:
            raise InputError(
                f"interactions takes 'auto', a number from 0 to {MOST_PAIRS}, or a list of pairs "
                f"of two different columns, as in [('age', 'dose')]; not {pair!r:.60}."
            )
        pairs.append(tuple(_name("interactions", name) for name in names))
    if len(pairs) > MOST_PAIRS:
        raise InputError(f"interactions takes up to {MOST_PAIRS} pairs, not {len(pairs):,}.")
    return tuple(sorted(pairs) if isinstance(given, set) else pairs)


def _monotone(signs: Any) -> dict[str, int] | None:
    if not isinstance(signs, Mapping) or not all(
        isinstance(sign, Real) and sign in (-1, 0, 1) for sign in signs.values()
    ):
        raise InputError("monotone must map columns to 1 (rising) or -1 (falling): {'age': 1}.")
    return {str(name): int(sign) for name, sign in signs.items() if sign} or None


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
