"""What a table's row says about the outcome, and the cases that it gives a fit.

A case is one row of a source: features, one class and a weight. A labelled row is one case. A row
of grouped counts is two, its failures and its successes.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import polars as pl

from linsep.base.arrays import Array
from linsep.base.errors import InputError
from linsep.base.row_errors import RowError, refuse_rows
from linsep.designs import Rows
from linsep.features.cells import is_words
from linsep.features.frames import read_column
from linsep.features.operands import FrameOperands, derived_series
from linsep.features.summaries import Levels, summarise_levels
from linsep.model.recipe.columns import Categories
from linsep.model.recipe.expressions import evaluate
from linsep.model.recipe.target import Target

MOST_CLASSES = 10_000
_LISTS = (pl.List, pl.Array, pl.Object)


@dataclass(frozen=True)
class Response(ABC):
    target: Target
    cases_per_row: ClassVar[int]
    noun: ClassVar[str]  # what a row must have, for a message

    def case_weights(self, frame: pl.DataFrame, weight: Array | None) -> Array | None:
        """Return each case's weight, given each row's. None stands for weights of 1."""
        return weight

    @abstractmethod
    def codes(self, frame: pl.DataFrame) -> Array:
        """Return each case's place in the target's classes."""

    @abstractmethod
    def count_classes(self, frame: pl.DataFrame, case_weights: Array | None) -> Levels:
        """Sum the weights by class, before the classes are fixed."""

    @property
    def is_grouped(self) -> bool:
        """Whether a row stands for several trials, which are counted and held out together."""
        return self.cases_per_row > 1

    def sets(self, frame: pl.DataFrame) -> Array | None:
        """Number each row's matched set, if the rows are matched."""
        if not self.target.sets:
            return None
        from linsep.features.matched_sets import checked_sets

        return checked_sets(frame, self.target.sets)

    def count_rows(self, n_cases: int) -> int:
        return n_cases // self.cases_per_row

    def leading_cases(self, case_weights: Array) -> Array:
        """Return the place of each row's first case of any weight, which stands for the row."""
        first = self.by_row(case_weights > 0).argmax(axis=1)
        return self.cases_per_row * np.arange(len(first)) + first

    def row_weights(self, frame: pl.DataFrame, weight: Array | None) -> Array | None:
        """Return the summed weight of each row's cases."""
        weights = self.case_weights(frame, weight)
        return weight if weights is None or weights is weight else self.by_row(weights).sum(axis=1)

    def row_of_each_case(self, n_rows: int) -> Rows:
        """Return the index that turns anything by row into the same by case."""
        if self.cases_per_row == 1:
            return slice(None)
        return np.arange(n_rows).repeat(self.cases_per_row)

    def for_each_case(self, values: Array) -> Array:
        return values[self.row_of_each_case(len(values))]

    def by_row(self, values: Array) -> Array:
        """Give values by case a first axis of rows, and a second of each row's cases."""
        return values.reshape(-1, self.cases_per_row, *values.shape[1:])


class Labels(Response):
    """A class in each row: a column's value, or the truth of a condition."""

    cases_per_row, noun = 1, "a label"

    def labels(self, frame: pl.DataFrame) -> pl.Series:
        name, condition = self.target.name, self.target.condition
        if condition is None:
            return frame[name]
        return derived_series(name, condition, FrameOperands(frame))

    def known_codes(self, frame: pl.DataFrame) -> Array:
        """Return each row's place in the classes, or a negative code if it has none."""
        target = self.target
        if self.labels(frame).dtype in _LISTS:
            raise InputError(
                f"Column {target.name!r} has lists of labels, and the model has one class a row."
            )
        shares, boolean = np.zeros(len(target.classes)), isinstance(target.classes[0], bool)
        return read_column(
            Categories(target.name, target.class_names, shares, boolean), self.labels(frame)
        )

    def codes(self, frame: pl.DataFrame) -> Array:
        codes = self.known_codes(frame)
        if (strangers := np.flatnonzero(codes < 0)).size:
            row = int(strangers[0])
            raise RowError(
                row,
                f"{self.labels(frame)[row]!r} in column {self.target.name!r} is none of the "
                "model's classes; correct the label, or remove the row.",
            )
        return codes.astype(np.intp)

    def count_classes(self, frame: pl.DataFrame, case_weights: Array | None) -> Levels:
        """Cells that turn out to be lists make the target multilabel."""
        cells = self.labels(frame)
        if cells.dtype not in _LISTS:
            found = summarise_levels(cells, case_weights, MOST_CLASSES)
            names = cells.head(MOST_CLASSES).cast(str) if found.weights is None else found.weights
            if not (is_words(cells) and _spells_lists(list(filter(None, names)))):
                return found
        return LabelSets(self.target).count_classes(frame, case_weights)


class LabelSets(Response):
    """Any number of labels in each row. Its code is a row of bits: see `sources/label_sets.py`."""

    cases_per_row, noun = 1, "a list of labels"

    def codes(self, frame: pl.DataFrame) -> Array:
        from linsep.features.label_sets import label_bits

        return label_bits(self.target, frame[self.target.name])

    def count_classes(self, frame: pl.DataFrame, case_weights: Array | None) -> Levels:
        from linsep.features.label_sets import count_labels

        return count_labels(frame[self.target.name], case_weights)


class GroupedCounts(Response):
    """So many failures and successes in each row."""

    cases_per_row, noun = 2, "counts"

    def case_weights(self, frame: pl.DataFrame, weight: Array | None) -> Array:
        numbers, parts = FrameOperands(frame), self.target.counts or ()
        trials = np.column_stack([evaluate(part, numbers) for part in parts[::-1]])
        refuse_rows(
            (trials < 0) | np.isinf(trials),
            f"the counts of {self.target.name} must be finite and not negative.",
        )
        return (trials if weight is None else trials * weight[:, np.newaxis]).ravel()

    def codes(self, frame: pl.DataFrame) -> Array:
        return np.tile([0, 1], frame.height)

    def count_classes(self, frame: pl.DataFrame, case_weights: Array | None) -> Levels:
        assert case_weights is not None
        totals = zip(self.target.class_names, self.by_row(case_weights).sum(axis=0), strict=True)
        weights = {name: float(total) for name, total in totals if total}
        return Levels(self.target.name, frame.height, 0, weights=weights, most=2, stored_as=str)


def _spells_lists(names: list[str]) -> bool:
    if not any(name.endswith(("]", ")", "}")) for name in names):
        return False
    from linsep.features.label_sets import spells_lists

    return spells_lists(names)


def response_of(target: Target) -> Response:
    if target.multilabel:
        return LabelSets(target)
    return Labels(target) if target.counts is None else GroupedCounts(target)
