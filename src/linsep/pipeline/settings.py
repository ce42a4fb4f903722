"""The arguments of `linsep.fit`, checked and held as plain data."""

import math
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from numbers import Real
from typing import Any

import numpy as np

from linsep.base.errors import InputError
from linsep.base.notices import did_you_mean, listed
from linsep.classifiers.catalogue import MODELS, TAKEN_BY
from linsep.features.roles import Roles, assign_roles
from linsep.features.target import Label
from linsep.features.text import TextOptions, text_options
from linsep.moments.weights import WEIGHT_TYPES
from linsep.readers import READ_OPTIONS
from linsep.selection.priors import c_from_prior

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
# The options that name a column which ties rows together.
_DESIGN = ("groups", "cluster", "strata", "time")


@dataclass(frozen=True)
class Settings:
    """See `linsep.fit` for the meaning of each."""

    target: str | None = None
    positive: Label | None = None
    model: str = "logistic"
    features: tuple[str, ...] | None = None
    ignore: tuple[str, ...] = ()
    formula: str | None = None
    text: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()
    reference: dict[str, Label] = field(default_factory=dict)
    text_options: TextOptions = field(default_factory=lambda: text_options(None))
    weights: str | None = None
    offset: str | None = None
    missing: str = "auto"
    penalty: str = "auto"
    C: float | None = None
    l1_ratio: float | None = None
    prior_scale: float | None = None
    groups: str | None = None
    one_se: bool = False
    costs: tuple[float, ...] | None = None
    solver: str = "auto"
    tol: float = 1e-8
    n_jobs: int | None = None
    random_state: int = 0
    memory: int | float | str | None = None
    scheduler: Any = None
    purpose: str = "auto"
    weight_type: str = "auto"
    cluster: str | None = None
    strata: str | None = None
    time: str | None = None
    class_weight: str | dict[str, float] | None = None
    max_iter: int | None = None
    shrinkage: float | str | None = None
    priors: tuple[float, ...] | dict[str, float] | None = None
    unpenalised: tuple[str, ...] = ()

    @classmethod
    def of(cls, **given: Any) -> "Settings":
        """Take arguments as users write them: one name for a list, NumPy scalars, None."""
        known = [item.name for item in fields(cls)]
        for name in given.keys() - known:
            hint = did_you_mean(name, [*known, *READ_OPTIONS], "options")
            raise InputError(f"There is no option {name!r}. {hint}")
        given = {name: _plain(value) for name, value in given.items() if value is not None}
        for name in given.keys() & {"features", "ignore", "text", "categorical", "unpenalised"}:
            several = isinstance(given[name], Iterable) and not isinstance(given[name], str)
            given[name] = tuple(_name(name, n) for n in (given[name] if several else [given[name]]))
        for name in given.keys() & {"target", "weights", "offset", "formula", *_DESIGN}:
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
        settings = cls(**given)
        settings._check()
        settings._check_design()
        return settings

    def _check(self) -> None:
        for name, known in _CHOICES.items():
            if getattr(self, name) not in known:
                raise InputError(f"{name} is {getattr(self, name)!r}; choose from {listed(known)}.")
        if self.C is not None and not self.C > 0:
            raise InputError(f"C is {self.C:g}; it must be above 0, and larger means less penalty.")
        if self.l1_ratio is not None and not 0 <= self.l1_ratio <= 1:
            raise InputError(f"l1_ratio is {self.l1_ratio:g}; it must lie between 0 and 1.")
        if not 0 < self.tol < 1:
            raise InputError(f"tol is {self.tol:g}; it must lie between 0 and 1.")
        if self.C is not None and self.prior_scale is not None:
            raise InputError("C and prior_scale both set the penalty's strength; give only one.")
        if self.penalty in ("none", "firth") and self.given_C not in (None, math.inf):
            raise InputError(f"penalty={self.penalty!r} has no strength, so give no C or prior.")
        if self.l1_ratio not in (None, self.mix):
            raise InputError(f"l1_ratio is for penalty='elasticnet', not {self.penalty!r}.")
        if self.costs and (len(self.costs) != 2 or not all(0 < c < math.inf for c in self.costs)):
            raise InputError("costs takes two numbers above 0: of a false positive and a miss.")
        if self.threshold in (0, 1):
            raise InputError("The two costs are so far apart that one class is always predicted.")
        if not isinstance(self.random_state, int) or self.random_state < 0:
            raise InputError(f"random_state is {self.random_state!r}; give a whole number from 0.")

    def _check_design(self) -> None:
        if self.purpose == "effects":
            for is_given, what in [
                (self.model != "logistic", f"model={self.model!r}"),
                (self.asks_for_shrinkage, "a penalty, which shrinks them"),
                (self.class_weight is not None, "class_weight, which distorts them"),
            ]:
                if is_given:
                    raise InputError(f"purpose='effects' gives R's estimates, so not with {what}.")
        if self.weight_type != "auto" and self.weights is None:
            raise InputError("weight_type says what weights mean; name their column in weights.")
        if self.cluster is not None and self.groups not in (None, self.cluster):
            raise InputError("cluster keeps rows together in folds too, so give no other groups.")
        if self.max_iter is not None and (type(self.max_iter) is not int or self.max_iter < 1):
            raise InputError(f"max_iter is {self.max_iter!r}; give a whole number from 1.")
        shrinkage = self.shrinkage
        if shrinkage not in (None, "auto", "diagonal") and not (
            isinstance(shrinkage, float) and 0 <= shrinkage <= 1
        ):
            raise InputError(f"shrinkage is {shrinkage!r}; give 0 to 1, 'auto' or 'diagonal'.")
        for name, models in TAKEN_BY.items():
            if getattr(self, name) not in (None, ()) and self.model not in models:
                raise InputError(f"{name} is for {listed(models)}, not for {self.model!r}.")

    @property
    def asks_for_shrinkage(self) -> bool:
        if self.penalty in ("none", "firth") or self.given_C == math.inf:
            return False
        return self.penalty != "auto" or self.given_C is not None or self.l1_ratio is not None

    @property
    def design_columns(self) -> list[str]:
        """The columns that tie rows together."""
        return list(dict.fromkeys(filter(None, (getattr(self, name) for name in _DESIGN))))

    @property
    def error_cluster(self) -> str | None:
        """The column that clusters the standard errors of an effects fit."""
        return self.cluster or self.groups

    @property
    def mix(self) -> float:
        """The share of the penalty that is L1."""
        if self.penalty in ("auto", "elasticnet") and self.l1_ratio is not None:
            return self.l1_ratio
        return {"l1": 1.0, "elasticnet": 0.5}.get(self.penalty, 0.0)

    @property
    def given_C(self) -> float | None:
        return self.C if self.prior_scale is None else c_from_prior(self.prior_scale, self.mix)

    @property
    def threshold(self) -> float | None:
        """The probability above which predicting the positive class costs less."""
        return self.costs[0] / sum(self.costs) if self.costs else None

    def within(self, columns: Collection[str]) -> "Settings":
        """These settings for a frame that has lost the columns that were not used."""
        return replace(
            self,
            features=self.features and tuple(n for n in self.features if n in columns),
            ignore=tuple(name for name in self.ignore if name in columns),
            text=tuple(name for name in self.text if name in columns),
            categorical=tuple(name for name in self.categorical if name in columns),
            reference={name: level for name, level in self.reference.items() if name in columns},
        )

    def roles(self, header: list[str]) -> Roles:
        return assign_roles(
            header,
            target=self.target,
            formula=self.formula,
            features=self.features,
            ignore=self.ignore,
            text=self.text,
            categorical=self.categorical,
            reference=self.reference,
            weights=self.weights,
            offset=self.offset,
            design=self.design_columns,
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
