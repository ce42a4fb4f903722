"""The report's measures of performance: on one table, or on development and validation data."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

import polars as pl

from linsep.base.errors import InputError
from linsep.base.notices import Notice
from linsep.metrics.evaluation import Evaluation
from linsep.metrics.measures import METRICS
from linsep.model.fitted import Fitted
from linsep.pipeline.evaluating import held_out_evaluation
from linsep.pipeline.results.evaluation import Sampling
from linsep.pipeline.results.segments import segment_rows
from linsep.present.evaluation import titled_metrics
from linsep.present.tables import TextTable
from linsep.readers import Table
from linsep.sources.budget import Memory

_MOST_ROWS = 50
# The metrics of more classes than this take too long to resample for a page that was not asked to.
_MOST_CLASSES = 30
# Up to this size, the optimism of a regression without a penalty takes a few seconds at most.
_QUICK_CELLS, _USUAL_SAMPLES = 300_000, 200
_SEGMENT_METRICS = ("log_loss", "calibration_slope", "calibration_intercept")


class Measure(NamedTuple):
    """A metric as text. `limits` is empty if it has none."""

    value: str
    limits: str


class Section(NamedTuple):
    title: str
    table: TextTable
    aid: str
    notices: list[str]


@dataclass(frozen=True)
class Scored:
    """One table's evaluation, with its metrics by title and all that is to be said of them."""

    name: str
    evaluation: Evaluation
    measures: dict[str, Measure]
    notices: list[str]

    @classmethod
    def of(
        cls, name: str, model: Fitted, table: Table, memory: Memory, by: Sequence[str] = ()
    ) -> "Scored":
        evaluation = held_out_evaluation(model, table, memory, Sampling.of(model, table, by=by))
        notices, limits = _messages(evaluation.notices), {}
        if len(model.classes) <= _MOST_CLASSES:
            try:
                intervals = evaluation.uncertainty()
                rows = intervals.table(None).rows()
                limits = {METRICS[metric]: _limits(low, high) for metric, _, low, high in rows}
                notices += _messages(intervals.scored.notices)
            except InputError as error:
                notices.append(f"There are no intervals. {error}")
        values = titled_metrics(evaluation).items()
        measures = {title: Measure(_fixed(v), limits.get(title, "")) for title, v in values}
        return cls(name, evaluation, measures, notices)

    @property
    def has_limits(self) -> bool:
        return any(measure.limits for measure in self.measures.values())

    @property
    def is_of_training(self) -> bool:
        return self.evaluation.rows != "new"


def side_by_side(development: Scored, validation: Scored) -> TextTable:
    both = development, validation
    rows = [["Rows", *(cell for each in both for cell in (f"{each.evaluation.n_rows:,}", ""))]]
    if validation.evaluation.positive is not None:
        rates = [each.evaluation.calibration(bins=1).row(0, named=True) for each in both]
        for title, key in ("Observed rate", "observed"), ("Mean predicted risk", "predicted"):
            rows.append([title, *(cell for rate in rates for cell in (_fixed(rate[key]), ""))])
    for title in METRICS.values():
        if any(title in each.measures for each in both):
            rows.append([title, *(c for each in both for c in each.measures.get(title, ("", "")))])
    return TextTable("", ["", "development", "95% interval", "validation", "95% interval"], rows)


def segment_section(model: Fitted, scored: Scored, by: list[str]) -> Section:
    frame, notices = segment_rows(model, scored.evaluation, by)
    shown = [name for name in ("observed", "predicted") if name in frame.columns]
    metrics = [name for name in _SEGMENT_METRICS if frame[name].count()]
    rows = [
        [
            ", ".join("(missing)" if row[name] is None else str(row[name]) for name in by),
            f"{row['n_rows']:,}",
            *(_fixed(row[name]) for name in (*shown, "auc")),
            _limits(row["auc_low"], row["auc_high"]),
            *(_fixed(row[name]) for name in metrics),
        ]
        for row in frame.head(_MOST_ROWS).iter_rows(named=True)
    ]
    titles = [METRICS[name].lower() for name in metrics]
    header = [", ".join(by), "rows", *shown, "AUC", "95% interval", *titles]
    aid = "Observed and predicted are rates of the positive class. " if shown else ""
    aid += "A blank metric is not defined on those rows."
    own = [message for message in _messages(notices) if message not in scored.notices]
    return Section("By segment", TextTable(_cut(frame, "segments"), header, rows), aid, own)


def optimism_section(
    model: Fitted, table: Table, n_samples: int | None, memory: Memory
) -> Section | None:
    """Without `n_samples`, give the section only if that is quick."""
    from linsep.pipeline.optimism import optimism

    if n_samples is None:
        is_plain = model.route and model.route.penalty == "none" and len(model.classes) == 2
        if is_plain and model.training.n_rows * model.recipe.n_columns <= _QUICK_CELLS:
            with suppress(InputError):
                return optimism_section(model, table, _USUAL_SAMPLES, memory)
        return None
    frame, notices = optimism(model, table, n_samples, None, memory)
    rows = [[METRICS[metric], *map(_fixed, values)] for metric, *values in frame.rows()]
    aid = (
        f"Apparent metrics are those on the training rows. The fit was repeated on {n_samples:,} "
        "bootstrap samples of them, to find how much those flatter it."
    )
    return Section("Optimism", TextTable("", frame.columns, rows), aid, _messages(notices))


def drift_section(model: Fitted, table: Table, reference: Table | None, memory: Memory) -> Section:
    from linsep.pipeline.results.drift import drift

    frame, notices = drift(model, table, reference, memory)
    rows = [[name, _fixed(psi), shift or ""] for name, psi, shift in frame.head(_MOST_ROWS).rows()]
    aid = (
        "The population stability index (PSI) measures how far these rows have moved from the "
        f"{'training' if reference is None else 'development'} rows. From 0.1 the shift is "
        "moderate, and from 0.25 large."
    )
    own = _messages(notice for notice in notices if notice.kind == "drift")
    cells = TextTable(_cut(frame, "columns"), ["column", "PSI", "shift"], rows)
    return Section("Drift", cells, aid, own)


def _cut(frame: pl.DataFrame, noun: str) -> str:
    return f"The first {_MOST_ROWS} of {len(frame):,} {noun}" if len(frame) > _MOST_ROWS else ""


def _messages(notices: Iterable[Notice]) -> list[str]:
    return [notice.message for notice in notices]


def _fixed(value: Any) -> str:
    return "" if value is None else f"{value:z.3f}"


def _limits(low: float | None, high: float | None) -> str:
    return "" if low is None else f"{_fixed(low)} to {_fixed(high)}"
