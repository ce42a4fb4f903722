"""Proportional odds, for classes that have an order."""

from dataclasses import dataclass, field

from linsep.base.errors import InputError
from linsep.classifiers.specs.glm import Glm
from linsep.model.recipe.target import Label
from linsep.objective.families import Family
from linsep.objective.families.ordinal import Ordinal


@dataclass(frozen=True, kw_only=True)
class ProportionalOdds(Glm):
    """A source's classes are in order already. A table's are put in `order`, if that is given."""

    title: str = "Ordinal regression"
    family: Family = field(default_factory=Ordinal)
    order: tuple[Label, ...] | None = None

    orders_classes = True

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.fit_intercept:
            raise InputError(
                "An ordinal model's thresholds are its intercepts, so it cannot do without one."
            )
