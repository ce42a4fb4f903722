"""From a surveyed table to the source of a fit, and what a model remembers of those rows."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import polars as pl

from linsep.api.average_row import AverageRow, measure_training_rows
from linsep.api.routes import missing_policy
from linsep.api.rows import FrameRows, Rows
from linsep.api.settings import Settings
from linsep.base.notices import Notice, listed
from linsep.base.progress import report_progress
from linsep.classifiers.rules import Rule
from linsep.data.budget import memory_budget
from linsep.data.sources import Source
from linsep.features.draft import Draft, Missing, check_size
from linsep.features.errors import among
from linsep.features.kinds import LeftOut
from linsep.features.recipe import Recipe
from linsep.features.survey import Plan
from linsep.features.target import kept_rows, only, read_weights
from linsep.features.text import TextColumn, learn_text_column, learn_weighting, survey_text
from linsep.present.text import counted


@dataclass(frozen=True)
class Training:
    """What was read and what was used. It holds no row.

    Attributes
    ----------
    origin : str
        The file's name, or "the data".
    n_read, n_rows : int
        The rows read, and those used.
    class_weights : tuple of float
        The summed weight of each class in the rows used.
    left_out : tuple of LeftOut
        The columns that turned out to be of no use.
    gaps : dict
        The number of missing values in each column that has some.
    log_likelihood : float
        Of the model on its training rows. It tells those rows from any others.
    average_row : AverageRow or None
        What explanations are measured from.
    """

    origin: str
    n_read: int
    n_rows: int
    class_weights: tuple[float, ...]
    left_out: tuple[LeftOut, ...]
    gaps: dict[str, int]
    log_likelihood: float
    average_row: AverageRow | None = field(default=None, compare=False, repr=False)

    def matches(self, n_rows: int, log_likelihood: float) -> bool:
        """Whether rows with these totals are the training rows, in any order."""
        is_close = math.isclose(log_likelihood, self.log_likelihood, rel_tol=1e-8, abs_tol=1e-12)
        return n_rows == self.n_rows and is_close


class Prepared:
    """The recipe and the source for one route, which decides how gaps and levels are coded.

    In `raw`, text is still unweighted: its weights may come from the labels, so each fold of a
    cross-validation must `relearn` them.
    """

    def __init__(self, rows: Rows, draft: Draft, settings: Settings, *, is_penalised: bool) -> None:
        missing = missing_policy(settings, is_penalised=is_penalised)
        self.rows, self.draft, self.settings, self.missing = rows, draft, settings, missing
        self.plan = draft.plan_for(missing)
        self.notices = _row_notices(draft, missing)
        self._designs: dict[str, Any] = {}
        texts = {name: self._learn_text(name) for name in draft.text_columns}
        self._fresh = draft.recipe(missing, symmetric=is_penalised, texts=texts)
        self.notices += draft.notices(self._fresh)
        report_progress("Building the design")
        if isinstance(rows, FrameRows):
            self.raw = rows.source(self._fresh, self._designs)
        else:
            self.raw = rows.source(self._fresh)
        self.relearn = partial(learn_weighting, self._fresh.texts) if texts else None

    @cached_property
    def weighted(self) -> tuple[Recipe, Source]:
        if self.relearn is None:
            return self._fresh, self.raw
        weighting = self.relearn(self.raw)
        texts = {column.name: column for column in weighting.columns.values()}
        columns = tuple(texts.get(column.name, column) for column in self._fresh.columns)
        return replace(self._fresh, columns=columns), self.raw.map(weighting)

    @property
    def recipe(self) -> Recipe:
        return self.weighted[0]

    @property
    def source(self) -> Source:
        return self.weighted[1]

    @property
    def standardised(self) -> np.ndarray:
        return self._fresh.standardised

    def training(self, origin: str, rule: Rule, log_likelihood: float | None) -> Training:
        rows = self.draft.survey_for(self.missing)
        return Training(
            origin,
            rows.n_read,
            rows.n_rows,
            tuple(rows.class_weights[name] for name in self.recipe.target.class_names),
            tuple(self.draft.left_out),
            self.draft.gaps,
            *measure_training_rows(self.source, self.recipe, rule, log_likelihood),
        )

    def _learn_text(self, name: str) -> TextColumn:
        settings, counts = self.settings, self.settings.model == "naive-bayes"
        check_size(settings.text_options.n_features or 0, len(self.draft.all.class_weights))
        if n_empty := self.draft.survey_for(self.missing).tallies[name].n_missing:
            message = f"{name!r} has no text in {counted(n_empty, 'row')}, taken as empty."
            self.notices.append(Notice("missing", (name,), message))
        if isinstance(self.rows, FrameRows):
            learn = partial(learn_text_column, n_jobs=settings.n_jobs, counts=counts)
            column, self._designs[name] = self.rows.scan(
                _of_text, learn, name, self.plan, settings.text_options
            )
            return column
        count = partial(survey_text, budget=memory_budget(settings.memory) // 8)
        found = self.rows.scan(_of_text, count, name, self.plan, settings.text_options)
        if found.outgrew_budget:
            message = f"The vocabulary of {name!r} outgrew the memory budget, so it is hashed."
            self.notices.append(Notice("hashing", (name,), message))
        return found.column(counts)


def _of_text(frame: pl.DataFrame, function: Any, name: str, plan: Plan, options: Any) -> Any:
    kept = kept_rows(frame, plan.target, plan.weights, plan.complete_in)
    rows = only(frame, kept)
    with among(kept):
        weight = read_weights(rows, plan.weights)
        if plan.target.counts is not None:
            weight = plan.target.trials(rows).sum(axis=1) * (1 if weight is None else weight)
        return function(rows[name], options, weight)


def _row_notices(draft: Draft, missing: Missing) -> list[Notice]:
    rows, target, notices = draft.all, draft.plan.target, []
    if rows.n_unlabelled:
        message = f"Left out {counted(rows.n_unlabelled, 'row')} with no value in {target.name!r}."
        notices.append(Notice("unlabelled", target.variables, message))
    if n_weightless := rows.n_read - rows.n_unlabelled - rows.n_rows:
        message = f"Left out {counted(n_weightless, 'row')} with a weight or count of 0."
        notices.append(Notice("weights", (), message))
    if not draft.gaps:
        return notices
    gaps = _counts(draft.gaps)
    if missing == "drop":
        kept = draft.complete.class_weights
        lost = {
            name: weight - kept.get(name, 0) for name, weight in sorted(rows.class_weights.items())
        }
        n_lost = rows.n_rows - draft.complete.n_rows
        message = (
            f"Left out {counted(n_lost, 'row')} of {rows.n_rows:,} for missing values in {gaps}. "
            f"Their outcomes were {_counts(lost)}. To keep them, give missing='impute'."
        )
    elif missing == "impute":
        fillings = {
            "a level of their own"
            if draft.kinds[name] == "categorical"
            else "the mean and an indicator"
            for name in draft.gaps
        }
        message = f"Filled in the missing values of {gaps} with {', or '.join(sorted(fillings))}."
    else:
        message = f"Skipped the missing values of {gaps}; their rows count in the other columns."
    return [*notices, Notice("missing", tuple(draft.gaps), message)]


def _counts(counts: dict[str, Any]) -> str:
    return listed([_Counted(name, count) for name, count in counts.items()])


@dataclass(frozen=True)
class _Counted:
    name: str
    count: float

    def __str__(self) -> str:
        return f"{self.name!r} ({counted(round(self.count, 9))})"
