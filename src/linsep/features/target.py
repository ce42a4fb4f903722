"""The outcome of each row, its weight, and with these which rows take part in a fit."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import polars as pl

from linsep.features.cells import as_names, as_numbers, is_missing
from linsep.features.columns import Categories
from linsep.features.errors import refuse_rows
from linsep.features.expressions import Expression, evaluate, variables_in
from linsep.features.operands import FrameOperands, derived_series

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

    def labels(self, frame: pl.DataFrame) -> pl.Series:
        if self.condition is None:
            return frame[self.name]
        return derived_series(self.name, self.condition, FrameOperands(frame))

    def codes(self, frame: pl.DataFrame) -> np.ndarray:
        """Each row's place in `classes`; MISSING or UNSEEN for a row that has none."""
        boolean = isinstance(self.classes[0], bool)
        levels = Categories(self.name, self.class_names, np.zeros(len(self.classes)), boolean)
        return levels.read(self.labels(frame))

    def trials(self, frame: pl.DataFrame) -> np.ndarray:
        """The failures and the successes of each grouped row."""
        assert self.counts is not None
        numbers = FrameOperands(frame)
        trials = np.column_stack([evaluate(part, numbers) for part in self.counts[::-1]])
        refuse_rows(
            (trials < 0) | np.isinf(trials),
            f"the counts of {self.name} must be finite and not negative.",
        )
        return trials


def read_weights(frame: pl.DataFrame, name: str | None) -> np.ndarray | None:
    return None if name is None else as_numbers(frame[name])


def labelled(frame: pl.DataFrame, target: Target) -> np.ndarray:
    return complete(frame, [target.condition] if target.condition else target.variables)


def complete(frame: pl.DataFrame, needed: Iterable[Expression]) -> np.ndarray:
    """Mark the rows in which each of some columns or conditions has a value."""
    mask = np.ones(frame.height, bool)
    for each in needed:
        if not isinstance(each, str):
            mask &= ~np.isnan(evaluate(each, FrameOperands(frame)))
        elif (missing := is_missing(frame[each])) is not None:
            mask &= ~missing
    return mask


def kept_rows(
    frame: pl.DataFrame, target: Target, weights: str | None, needed: Iterable[Expression] = ()
) -> np.ndarray:
    """Mark the rows that have a label, some weight, and a value in each `needed` column."""
    kept = labelled(frame, target)
    if (weight := read_weights(frame, weights)) is not None:
        refuse_rows(
            kept & ~(np.isfinite(weight) & (weight >= 0)),
            f"the weight in column {weights!r} is missing, negative or infinite; "
            "give 0 to leave a row out.",
        )
        kept &= weight > 0
    if target.counts is not None:
        kept &= target.trials(frame).sum(axis=1) > 0
    return kept & complete(frame, needed)


def only(frame: pl.DataFrame, kept: np.ndarray) -> pl.DataFrame:
    return frame if kept.all() else frame.filter(kept)
