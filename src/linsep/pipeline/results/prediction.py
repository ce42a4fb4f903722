"""New rows, read as the training rows were, with an account of what had to be filled in."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np
import polars as pl

from linsep.base.arrays import Array
from linsep.base.errors import InputError, NoFileError, NotFiniteError
from linsep.base.notices import Notice, listed, warn
from linsep.base.row_errors import located
from linsep.designs import Design
from linsep.features.cells import as_names
from linsep.features.footprint import Footprint
from linsep.features.frames import read_columns
from linsep.features.operands import FrameOperands, derived_series
from linsep.features.responses import response_of
from linsep.features.text.documents import is_pattern
from linsep.model.fitted import Fitted
from linsep.model.links import WithinSet
from linsep.model.recipe.columns import UNSEEN, Categories, Numeric, Vector
from linsep.model.recipe.recipe import Recipe
from linsep.model.text.column import TextColumn
from linsep.model.unusual import unusual_notice
from linsep.pipeline.results.few_rows import FEW_CHARACTERS, is_one_row, score_rows
from linsep.readers import Reading, Table, open_table
from linsep.readers.options import checked_options
from linsep.sources.budget import Memory, batch_bytes, memory_budget, most_batch_bytes

Result = TypeVar("Result")

_EXAMPLES = 5
_FEW_DOCUMENTS = 32


def open_new_rows(data: Any, reading: Reading, recipe: Recipe, **options: Any) -> Table:
    """Open data so that it is read as the training rows were."""
    lines = recipe.inputs[0] if len(recipe.inputs) == len(recipe.texts) == 1 else None
    levels = [column.name for column in recipe.columns if isinstance(column, Categories)]
    like = recipe.reading_of_new_rows(reading)
    return open_table(
        data, like=like, as_levels=[*levels, *recipe.target.sets], lines=lines, **options
    )


def check_readable(model: Fitted) -> None:
    """Raise ValueError if the readers cannot follow a model that came from a file."""
    layout = model.reading.layout
    if checked_options(layout).layout.keys() != layout.keys():
        raise ValueError("the layout is amiss")
    for text in model.recipe.texts.values():
        if not all(is_pattern(f.entries[0]) for f in text.designed if f.kind == "pattern"):
            raise ValueError("a pattern is no regular expression")


def new_rows(model: Fitted, data: Any, **options: Any) -> Table:
    try:
        return open_new_rows(data, model.reading, model.recipe, **options)
    except NoFileError as error:
        first = data[0] if isinstance(data, list | tuple) else data
        if not (model.recipe.texts and isinstance(first, str)):
            raise
        name = next(iter(model.recipe.texts.values())).name
        raise InputError(
            f"{error!s:.300} A string is a path here. To classify text from Python, give "
            f"{{{name!r}: [text]}}, or call linsep.Scorer(model).predict(text)."
        ) from None


def numbered_batches(
    table: Table,
    columns: list[str],
    memory: Memory = None,
    footprint: Footprint | None = None,
) -> Iterator[tuple[int, pl.DataFrame]]:
    """Yield each batch after the number of rows before it. Its `footprint` keeps to the budget."""
    start, budget = 0, memory_budget(memory)
    frames = table.batches(columns, batch_bytes(budget, 1))
    if footprint:
        frames = footprint.recut(frames, most_batch_bytes(budget, 1), budget)
    for batch in frames:
        yield start, batch
        start += batch.height


class UnusualValues:
    """Counts the missing values, unseen levels and far-out numbers that prediction meets."""

    def __init__(self, recipe: Recipe) -> None:
        self.recipe, self.n_rows = recipe, 0
        self.missing: Counter[str] = Counter()
        self.unseen: Counter[str] = Counter()
        self.examples: defaultdict[str, dict[str, None]] = defaultdict(dict)
        self.far: Counter[str] = Counter()
        self.first_far: dict[str, float] = {}

    def count(self, frame: pl.DataFrame, values: Mapping[str, Any]) -> None:
        self.n_rows += frame.height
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
        found = [("missing", name, count, "") for name, count in (+self.missing).items()]
        for name, count in (+self.unseen).items():
            levels = list(self.examples[name])
            shown = listed(levels) if len(levels) <= _EXAMPLES else f"such as {listed(levels[:3])}"
            found.append(("unseen-level", name, count, f" ({shown})"))
        for name, count in self.far.items():
            first = self.recipe.column(name).spell(self.first_far[name])
            found.append(("out-of-range", name, count, f" (first {first})"))
        notices = (
            unusual_notice(self.recipe, kind, name, count, examples if self.n_rows > 1 else "")
            for kind, name, count, examples in found
        )
        return list(filter(None, notices))


class Predictions:
    """Each batch of a table, with its probabilities. `notices` is whole after the last."""

    def __init__(
        self,
        model: Fitted,
        data: Any,
        keep: Sequence[str] = (),
        memory: Memory = None,
        **options: Any,
    ) -> None:
        self.model, self.recipe, self.rule, self.memory = model, model.recipe, model.rule, memory
        inputs = model.recipe.prediction_inputs
        self.table = new_rows(model, data, as_written=set(keep).difference(inputs), **options)
        self.columns = list(dict.fromkeys([*inputs, *keep]))
        self._unusual = UnusualValues(model.recipe)
        self.sets: Array | None = None  # the matched sets of the batch at hand

    def read_batches(
        self, copies: int = 1
    ) -> Iterator[tuple[pl.DataFrame, dict[str, Any], Design, Array | None]]:
        """Yield each batch, its values, design and offsets, with room for `copies` of it."""
        for start, frame in self._batches(copies):
            yield frame, *self._read(start, frame)

    def _batches(self, copies: int = 1) -> Iterator[tuple[int, pl.DataFrame]]:
        footprint = Footprint(self.recipe, copies)
        return numbered_batches(self.table, self.columns, self.memory, footprint)

    def _read(self, start: int, frame: pl.DataFrame) -> tuple[dict[str, Any], Design, Array | None]:
        with located(self.table.where, start):
            values = read_columns(self.recipe, frame)
            self._unusual.count(frame, values)
            self.sets = response_of(self.recipe.target).sets(frame)
            return values, *self.recipe.build_rows(values, frame.height)

    def _of_few_documents(self, frame: pl.DataFrame) -> Array | None:
        """Row by row, a few documents take less time, and never wait for the compiler."""
        texts = [column.name for column in self.recipe.texts.values()]
        if not texts or frame.height > _FEW_DOCUMENTS or frame.estimated_size() > FEW_CHARACTERS:
            return None
        if scored := score_rows(self.model, frame.to_dicts()):
            self._unusual.count(frame, read_columns(self.recipe, frame, dict.fromkeys(texts)))
        return scored and scored[0]

    def proba(self, design: Design, offset: Array | None) -> Array:
        with np.errstate(over="ignore", invalid="ignore"):
            if self.sets is None:
                proba = self.rule.proba(design, offset)
            else:
                proba = WithinSet.chances(self.rule.scores(design, offset), self.sets)
        if np.isnan(proba).any():
            raise NotFiniteError
        return proba

    def __iter__(self) -> Iterator[tuple[pl.DataFrame, Array]]:
        for start, frame in self._batches():
            if (proba := self._of_few_documents(frame)) is None:
                proba = self.proba(*self._read(start, frame)[1:])
            yield frame, proba

    @property
    def notices(self) -> list[Notice]:
        return [*self.table.notices, *self._unusual.notices]


def predicted(
    model: Fitted, data: Any, options: Mapping[str, Any], result: Callable[[Array], Result]
) -> list[Result]:
    """Return the `result` of each batch's probabilities, and warn the caller of `Model`."""
    if not options and is_one_row(data) and (scored := score_rows(model, [data])):
        results, notices = [result(scored[0])], scored[1]
    else:
        predictions = Predictions(model, data, **options)
        results, notices = [result(proba) for _, proba in predictions], predictions.notices
    warn(notices)
    return results
