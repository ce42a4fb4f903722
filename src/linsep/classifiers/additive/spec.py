"""The additive model's options."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from linsep.base.errors import InputError
from linsep.classifiers.column_groups import ColumnGroup
from linsep.classifiers.fit import Fit
from linsep.classifiers.specs.base import Spec
from linsep.objective.families import LOGISTIC, Family
from linsep.sources.source import Source


@dataclass(frozen=True, kw_only=True)
class Additive(Spec):
    """It chooses its own columns, so `pipeline/additive_steps.py` fits it from a table's rows."""

    title: str = "Additive model"
    family: Family = LOGISTIC
    interactions: str | int | tuple[tuple[str, ...], ...] = "auto"
    monotone: Mapping[str, int] | None = None
    bins: bool = False
    tol: float = 1e-8
    max_iter: int | None = None

    penalties = ("auto",)
    takes_offset = True
    learns_curves = True

    def __post_init__(self) -> None:
        if self.penalty.kind != "auto":
            raise InputError("The additive model learns its own penalties; give no penalty or C.")
        super().__post_init__()

    def fit(self, source: Source, groups: Sequence[ColumnGroup] = ()) -> Fit:
        raise InputError("The additive model needs a table; use linsep.fit or TableClassifier.")
