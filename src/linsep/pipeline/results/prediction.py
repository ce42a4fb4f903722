"""New rows, read as the training rows were, with an account of what had to be filled in."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from linsep.base.arrays import Array
from linsep.base.errors import NotFiniteError
from linsep.base.notices import Notice, listed
from linsep.base.row_errors import located
from linsep.designs import Design
from linsep.features.cells import as_names
from linsep.features.footprint import Footprint
from linsep.features.frames import read_columns
from linsep.features.operands import FrameOperands, derived_series
from linsep.features.text.documents import is_pattern
from linsep.model.fitted import Fitted
from linsep.model.recipe.columns import MISSING, UNSEEN, Categories, Date, Numeric, Vector
from linsep.model.recipe.recipe import Column, Recipe
from linsep.model.recipe.terms import IsMissing
from linsep.model.text.column import TextColumn
from linsep.present.text import counted
from linsep.readers import Reading, Table, open_table
from linsep.readers.options import checked_options
from linsep.sources.budget import batch_bytes, memory_budget, most_batch_bytes

_EXAMPLES = 5


def open_new_rows(data: Any, reading: Reading, recipe: Recipe, **options: Any) -> Table:
    """Open data so that it is read as the training rows were."""
    lines = recipe.inputs[0] if len(recipe.inputs) == len(recipe.texts) == 1 else None
    levels = [column.name for column in recipe.columns if isinstance(column, Categories)]
    years = {c.name: c.last_year for c in recipe.columns if isinstance(c, Date) and c.last_year}
    if years:
        reading = replace(reading, last_years=years | reading.last_years)
    return open_table(data, like=reading, as_levels=levels, lines=lines, **options)


def check_readable(model: Fitted) -> None:
    """Raise ValueError if the readers cannot follow a model that came from a file."""
    layout = model.reading.layout
    if checked_options(layout).layout.keys() != layout.keys():
        raise ValueError("the layout is amiss")
    for text in model.recipe.texts.values():
        if not all(is_pattern(f.entries[0]) for f in text.designed if f.kind == "pattern"):
            raise ValueError("a pattern is no regular expression")


def new_rows(model: Fitted, data: Any, **options: Any) -> Table:
    return open_new_rows(data, model.reading, model.recipe, **options)


def numbered_batches(
    table: Table,
    columns: list[str],
    memory: float | str | None = None,
    footprint: Footprint | None = None,
) -> Iterator[tuple[int, pl.DataFrame]]:
    """Yield each batch after the number of rows before it. Its `footprint` keeps to the budget."""
    start, budget = 0, memory_budget(memory)
    for frame in table.batches(columns, batch_bytes(budget, 1)):
        for batch in (
            footprint.batches(frame, most_batch_bytes(budget, 1)) if footprint else [frame]
        ):
            yield start, batch
            start += batch.height


class UnusualValues:
    """Counts the missing values, unseen levels and far-out numbers that prediction meets."""

    def __init__(self, recipe: Recipe) -> None:
        self.recipe = recipe
        self.missing: Counter[str] = Counter()
        self.unseen: Counter[str] = Counter()
        self.examples: defaultdict[str, dict[str, None]] = defaultdict(dict)
        self.far: Counter[str] = Counter()
        self.first_far: dict[str, float] = {}

    def count(self, frame: pl.DataFrame, values: Mapping[str, Any]) -> None:
        for column in self.recipe.columns:
            name, value = column.name, values[column.name]
            if isinstance(column, Numeric | Vector):
                missing = np.isnan(value)
                self.missing[name] += int((missing if value.ndim == 1 else missing.any(1)).sum())
            elif isinstance(column, Categories | TextColumn):
                self.missing[name] += frame[name].null_count()
            if isinstance(column, Numeric) and len(far := column.far_outside(value)):
                self.far[name] += len(far)
                self.first_far.setdefault(name, float(far[0]))
            if isinstance(column, Categories) and value.min(initial=0) == UNSEEN:
                self._count_unseen(name, frame[name].filter(value == UNSEEN))
        for each in self.recipe.derived:
            name = each.column.name
            self.missing[name] += int((values[name] == each.column.code(None)).sum())
            if (unseen := values[name] == UNSEEN).any():
                operands = FrameOperands(frame.filter(unseen))
                self._count_unseen(
                    name, derived_series(name, each.expression, operands, each.bands)
                )

    def _count_unseen(self, name: str, cells: pl.Series) -> None:
        self.unseen[name] += len(cells)
        if len(self.examples[name]) <= _EXAMPLES:
            levels = as_names(cells).unique(maintain_order=True)
            self.examples[name] |= dict.fromkeys(levels.head(_EXAMPLES + 1))

    @property
    def notices(self) -> list[Notice]:
        notices = []
        for name, count in (+self.missing).items():
            if name not in self._used:
                continue
            outcome = self._outcome(self.recipe.column(name), is_missing=True)
            message = f"{name!r} has no value in {counted(count, 'row')}; there {outcome}."
            notices.append(Notice("missing", (name,), message))
        for name, count in (+self.unseen).items():
            levels = list(self.examples[name])
            shown = listed(levels) if len(levels) <= _EXAMPLES else f"such as {listed(levels[:3])}"
            outcome = self._outcome(self.recipe.column(name), is_missing=False)
            message = (
                f"{name!r} has a level that training did not see ({shown}) in "
                f"{counted(count, 'row')}; there {outcome}."
            )
            notices.append(Notice("unseen-level", (name,), message))
        for name, count in self.far.items():
            column = self.recipe.column(name)
            low, high, first = map(column.spell, (column.low, column.high, self.first_far[name]))
            message = (
                f"{name!r} is far outside its training range, {low} to {high}, in "
                f"{counted(count, 'row')} (first {first}). Check its unit, and any code for "
                "missing values."
            )
            notices.append(Notice("out-of-range", (name,), message))
        return notices

    @cached_property
    def _used(self) -> set[str]:
        """The other columns' missing values are counted in those derived from them."""
        return {column.name for column in self.recipe.used_columns}

    def _outcome(self, column: Column, *, is_missing: bool) -> str:
        if column.name not in self._used:
            return "it differs from each level that the formula names"
        if isinstance(column, TextColumn):
            return "it counts as empty"
        if self.recipe.missing == "keep":
            return "it was skipped"
        has_level = isinstance(column, Categories) and column.code(None) != MISSING
        has_term = any(IsMissing(column.name) in term.factors for term in self.recipe.terms)
        if is_missing and (has_level or has_term):
            return "the effect learned for missing values stands in"
        if any(term.is_local for term, _ in self.recipe.terms_using(column.name)):
            learnt = "missing values" if is_missing else "rare levels"
            return f"the effect learned for any {learnt} stands in, or else the average effect"
        if not isinstance(column, Categories):
            return "the training mean stands in"
        return "the average effect of its levels stands in"


class Predictions:
    """Each batch of a table, with its probabilities. `notices` is whole after the last."""

    def __init__(
        self,
        model: Fitted,
        data: Any,
        keep: Sequence[str] = (),
        memory: float | str | None = None,
        **options: Any,
    ) -> None:
        self.recipe, self.rule, self.memory = model.recipe, model.rule, memory
        inputs = model.recipe.inputs
        self.table = new_rows(model, data, as_written=set(keep).difference(inputs), **options)
        self.columns = list(dict.fromkeys([*inputs, *keep]))
        self._unusual = UnusualValues(model.recipe)

    def read_batches(
        self, copies: int = 1
    ) -> Iterator[tuple[pl.DataFrame, dict[str, Any], Design, Array | None]]:
        """Yield each batch, its values, design and offsets, with room for `copies` of it."""
        footprint = Footprint(self.recipe, copies)
        for start, frame in numbered_batches(self.table, self.columns, self.memory, footprint):
            with located(self.table.where, start):
                values = read_columns(self.recipe, frame)
                self._unusual.count(frame, values)
                design, offset = self.recipe.build_rows(values, frame.height)
            yield frame, values, design, offset

    def proba(self, design: Design, offset: Array | None) -> Array:
        with np.errstate(over="ignore", invalid="ignore"):
            proba = self.rule.proba(design, offset)
        if np.isnan(proba).any():
            raise NotFiniteError
        return proba

    def __iter__(self) -> Iterator[tuple[pl.DataFrame, Array]]:
        for frame, _, design, offset in self.read_batches():
            yield frame, self.proba(design, offset)

    @property
    def notices(self) -> list[Notice]:
        return [*self.table.notices, *self._unusual.notices]
