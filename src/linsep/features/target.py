"""What a model predicts."""

from dataclasses import dataclass

import polars as pl

from linsep.features.cells import as_names
from linsep.features.expressions import Expression, variables_in

Label = bool | int | float | str


@dataclass(frozen=True)
class Target:
    """The label column, and its classes with the baseline first and the positive class last.

    Grouped rows have `counts` of successes and failures in place of a label. If there is a
    `condition`, its truth is the label, and `name` is how the formula spells it.
    """

    name: str
    classes: tuple[Label, ...] = ()
    counts: tuple[Expression, Expression] | None = None
    condition: Expression | None = None

    @property
    def variables(self) -> tuple[str, ...]:
        if self.counts is None:
            return variables_in(self.condition or self.name)
        return tuple(dict.fromkeys(name for part in self.counts for name in variables_in(part)))

    @property
    def class_names(self) -> tuple[str, ...]:
        return tuple(as_names(pl.Series(self.classes)))
