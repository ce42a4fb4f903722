"""One pass over a table, which finds all that a recipe is learned from."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any, Literal

import numpy as np
import polars as pl

from linsep.base.row_errors import among
from linsep.base.threads import parallel_map
from linsep.features.cells import as_names, is_words
from linsep.features.distribution import Distribution
from linsep.features.formula import Atom
from linsep.features.learnt_bases import Arguments
from linsep.features.operands import FrameOperands, derived_series
from linsep.features.responses import response_of
from linsep.features.sketch import Sketcher, sketch_size, sketcher
from linsep.features.summaries import (
    ColumnSummary,
    Levels,
    Numbers,
    Run,
    summarise_levels,
    summarise_values,
)
from linsep.features.text.documents import is_free_text
from linsep.features.usable_rows import kept_rows, labelled, only, read_weights
from linsep.model.recipe.expressions import Expression
from linsep.model.recipe.target import Target
from linsep.readers.sniff.sample import Sample, count_strings, rarely_recur, sample_strings

MOST_LEVELS = 200_000
_MOST_LEVELS_OF_TEXT = 1_000
_SAMPLE_SIZE = 1_000
_NAMES_A_KEY = re.compile(
    r"(?i:(^|[\W_])(id|uid|uuid|guid)$|^id[\W_]|^(row_?names?|unnamed: \d+|__index_level_\d+__)$)"
    r"|[a-z](Id|ID)$|^id[A-Z]|[^\x00-\x7f]ID$|番号$"
    # Not any word that ends so: "paid", "valid" and "lipid" are no keys.
    r"|(?i:^(case|client|cust(omer)?|hh|obs|pat(ient)?|person|record|row|u?subj(ect)?|user)id$)"
)


@dataclass(frozen=True)
class Plan:
    """What to summarise. The columns in `infer` may turn out to be identifiers."""

    target: Target
    weights: str | None
    columns: tuple[str, ...]
    categorical: frozenset[str] = frozenset()
    text: frozenset[str] = frozenset()
    infer: frozenset[str] = frozenset()
    # Columns of strings that a summary has shown to be no free text.
    not_text: frozenset[str] = frozenset()
    # Rows with no value in one of these are left out.
    complete_in: tuple[Expression, ...] = ()
    bases: tuple[Atom, ...] = ()
    derived: tuple[Atom, ...] = ()
    # The columns that arithmetic reads, which are numbers even if they are named like keys.
    computed: frozenset[str] = frozenset()
    # What the weights mean, once that is settled.
    weight_type: Literal["counts", "sampling"] | None = None


@dataclass(frozen=True)
class TableSummary:
    """Counts over the rows read, and summaries over the rows kept. Summaries of two batches add."""

    n_read: int
    n_unlabelled: int
    n_rows: int
    n_fractional_weights: int
    labels: ColumnSummary
    summaries: dict[str, ColumnSummary] = field(default_factory=dict)
    runs: dict[str, Run] = field(default_factory=dict)
    # The argument of each basis, without its weights.
    distributions: dict[Atom, Distribution] = field(default_factory=dict)
    derived: dict[str, Levels] = field(default_factory=dict)

    def __add__(self, other: TableSummary) -> TableSummary:
        return TableSummary(
            *(_sum(getattr(self, f.name), getattr(other, f.name)) for f in fields(self))
        )

    @property
    def class_weights(self) -> dict[str, float]:
        return getattr(self.labels, "weights", None) or {}

    @property
    def is_multilabel(self) -> bool:
        return hasattr(self.labels, "total")

    @property
    def total_weight(self) -> float:
        return getattr(self.labels, "total", None) or sum(self.class_weights.values())


def _sum(left: Any, right: Any) -> Any:
    return {key: left[key] + right[key] for key in left} if isinstance(left, dict) else left + right


def names_a_key(name: str) -> bool:
    return _NAMES_A_KEY.search(name) is not None


def summarise_batch(frame: pl.DataFrame, plan: Plan) -> TableSummary:
    kept = kept_rows(frame, plan.target, plan.weights, plan.complete_in)
    rows = only(frame, kept)
    with among(kept):
        given, response = read_weights(rows, plan.weights), response_of(plan.target)
        by_case, weight = response.case_weights(rows, given), response.row_weights(rows, given)
        labels = response.count_classes(rows, by_case)
        sketch = sketcher(rows.height, weight, sketch_size(len(plan.columns)))
        summaries = {
            name: _summarise(rows[name], frame[name], weight, plan, sketch) for name in plan.columns
        }
        derived = {atom.label: _summarise_derived(atom, rows, weight) for atom in plan.derived}
    seen = Arguments(plan.target, plan.weights).distributions(frame, plan.bases)
    distributions = dict(zip(plan.bases, seen, strict=True))
    n_unlabelled = frame.height - int(np.count_nonzero(labelled(frame, plan.target)))
    runs = {name: Run.of(frame[name]) for name in plan.infer}
    n_fractional = 0 if by_case is None else int(np.count_nonzero(by_case % 1))
    return TableSummary(
        frame.height,
        n_unlabelled,
        rows.height,
        n_fractional,
        labels,
        summaries,
        runs,
        distributions,
        derived,
    )


def summarise_table(scan: Callable[..., TableSummary], plan: Plan) -> tuple[TableSummary, Plan]:
    """Summarise all batches, and tell free text from levels by all of them together.

    The plan that is returned holds that decision for later summaries.
    """
    found = scan(summarise_batch, plan)
    strings = {n: t for n, t in found.summaries.items() if isinstance(t, Levels) and t.sample}
    text = {
        name for name, summary in strings.items() if summary.sample and is_free_text(summary.sample)
    }
    plan = replace(plan, text=plan.text | text, not_text=frozenset(strings.keys() - text))
    # Levels that a batch took for text have not all been counted.
    uncounted = (strings[name] for name in plan.not_text if strings[name].weights is None)
    if any(summary.most < MOST_LEVELS for summary in uncounted):
        return scan(summarise_batch, plan), plan
    summaries = found.summaries | {name: replace(strings[name], is_text=True) for name in text}
    return replace(found, summaries=summaries), plan


def code_levels(
    frame: pl.DataFrame,
    plan: Plan,
    counted: Mapping[str, Sample],
    n_threads: int,
    kept: tuple[str, ...] = (),
) -> pl.DataFrame:
    """Look up the strings of levels once, not in each pass. No result changes.

    `counted` has the columns whose strings were all counted when they were read. Those
    `kept` stay as they are, since coded levels would pass for a declared order.
    """

    def coded(series: pl.Series) -> pl.Series:
        if (sample := counted.get(series.name)) is not None:
            levels = pl.Series(sorted(sample.values), dtype=pl.String)
        else:
            spaced = series.gather_every(len(series) // _SAMPLE_SIZE)
            if spaced.n_unique() >= 0.99 * len(spaced):
                return series
            sample = Sample.of(counts := count_strings(series))
            levels = counts["value"].sort()
        return series if is_free_text(sample) else series.cast(pl.Enum(levels))

    is_long = frame.height >= 20 * _SAMPLE_SIZE
    strings = [s for s in frame if s.dtype == pl.String and s.name not in (*plan.text, *kept)]
    strings = [s for s in strings if is_long or s.name in counted]
    return frame.with_columns(parallel_map(coded, strings, n_threads if is_long else 1))


def _summarise(
    series: pl.Series, whole: pl.Series, weight: np.ndarray | None, plan: Plan, sketch: Sketcher
) -> ColumnSummary:
    """`series` has the rows that are kept, and `whole` all that were read."""
    name, n_rows, n_missing = series.name, len(series), series.null_count()
    is_open = series.dtype == pl.String and not any(
        name in names for names in (plan.categorical, plan.text, plan.not_text)
    )
    if is_open and whole.count():
        return _summarise_strings(series, whole, weight)
    if n_missing == n_rows:
        return ColumnSummary(name, n_rows, n_rows)
    if name in plan.categorical:
        return summarise_levels(series, weight, np.inf)
    if name in plan.text or series.dtype == pl.List(pl.String):
        return Levels(name, n_rows, n_missing, weights=None, most=0, stored_as=str, is_text=True)
    is_key = name not in plan.computed and series.dtype.is_numeric() and names_a_key(name)
    if is_words(series) or series.dtype == pl.Boolean or is_key:
        return summarise_levels(series, weight, MOST_LEVELS)
    summary = summarise_values(series, weight, sketch)
    if type(summary) is Numbers and summary.two_valued and not _names_its_numbers(series, summary):
        return replace(summary, two_valued=False)
    return summary


def _names_its_numbers(series: pl.Series, summary: Numbers) -> bool:
    """Whether two values can serve as levels. Durations, for one, are not spelt as their days."""
    if series.dtype.is_integer() or series.dtype == pl.Float64:
        return True
    if series.dtype == pl.Float32 and (summary.low, summary.high) == (0, 1):
        return True
    cells = pl.Series([series.min(), series.max()], dtype=series.dtype)
    return as_names(cells).equals(as_names(pl.Series([summary.low, summary.high])))


def _summarise_strings(series: pl.Series, whole: pl.Series, weight: np.ndarray | None) -> Levels:
    counted = None if rarely_recur(whole) else count_strings(whole)
    sample = sample_strings(whole) if counted is None else Sample.of(counted)
    # Documents would fill memory if they were all kept as levels.
    most = _MOST_LEVELS_OF_TEXT if is_free_text(sample) else MOST_LEVELS
    if counted is None or counted.height > most:
        return replace(summarise_levels(series, weight, most), sample=sample)
    counted = counted.sort("value")
    weights: dict[str, float] | None
    if weight is None and len(series) == len(whole):
        weights = {level: float(count) for level, count in counted.iter_rows()}
    else:
        weights = summarise_levels(series.cast(pl.Enum(counted["value"])), weight, most).weights
    sizes = series.name, len(series), series.null_count()
    return Levels(*sizes, weights=weights, most=most, stored_as=str, sample=sample)


def _summarise_derived(atom: Atom, rows: pl.DataFrame, weight: np.ndarray | None) -> Levels:
    if isinstance(atom.expression, str) and not _holds_numbers(rows[atom.expression]):
        cells = rows[atom.expression]
    else:
        cells = derived_series(atom.label, atom.expression, FrameOperands(rows), atom.bands)
    return summarise_levels(cells, weight, np.inf)


def _holds_numbers(series: pl.Series) -> bool:
    return series.dtype.is_numeric() or series.dtype.is_temporal()
