"""The arguments of `linsep.fit`, as a model keeps them."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import Any

from linsep.model.recipe.target import Label
from linsep.model.text.designed import Designed

# The options that name a column which ties rows together.
DESIGN_OPTIONS = ("groups", "cluster", "strata", "time")


@dataclass(frozen=True)
class TextOptions:
    """An empty range turns those n-grams off. None leaves a choice to the amount of text."""

    ngram_range: tuple[int, ...] | None = (1, 2)
    char_ngram_range: tuple[int, ...] | None = None
    min_df: int | None = None
    weighting: str = "auto"
    n_features: int | None = None
    tokenizer: str = "unicode"
    lexicons: dict[str, tuple[str, ...]] = field(default_factory=dict)
    templates: tuple[str, ...] = ()
    designed: tuple[Designed, ...] = ()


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
    text_options: TextOptions = field(default_factory=TextOptions)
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
    tol: float | None = None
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
    alpha: float | None = None
    penalty_factor: dict[str, float] | None = None
    standardize: bool = True
    fit_intercept: bool = True
    bounds: dict[str, tuple[float, float]] | None = None
    order: tuple[Label, ...] | None = None
    interactions: str | int | tuple[tuple[str, ...], ...] = "auto"
    monotone: dict[str, int] | None = None
    bins: bool = False
    loss: str | None = None

    @property
    def design_columns(self) -> list[str]:
        """The columns that tie rows together."""
        return list(dict.fromkeys(filter(None, (getattr(self, name) for name in DESIGN_OPTIONS))))

    @property
    def error_cluster(self) -> str | None:
        """The column that clusters the standard errors of an effects fit."""
        return self.cluster or self.groups

    @property
    def term_factors(self) -> dict[str, float]:
        """The factor of each term whose penalty differs from the others'."""
        return (self.penalty_factor or {}) | dict.fromkeys(self.unpenalised, 0.0)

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
