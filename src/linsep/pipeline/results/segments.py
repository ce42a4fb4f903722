"""An evaluation's metrics for each segment of its rows."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, TypeAlias, cast

import numpy as np
import polars as pl

from linsep.base.arrays import Array
from linsep.base.errors import InputError
from linsep.base.notices import Notice, listed, warn
from linsep.features.responses import response_of
from linsep.metrics.calibration import binned_rates
from linsep.metrics.cases import Cases, ScoredRows
from linsep.metrics.evaluation import Evaluation
from linsep.metrics.measures import METRICS
from linsep.metrics.sums import MetricSums
from linsep.model.fitted import Fitted
from linsep.present.frames import ResultFrame

if TYPE_CHECKING:
    from linsep.metrics.multilabel import MultilabelEvaluation

MOST_SEGMENTS = 1000
_LIMITS = ("auc_low", "auc_high")
_RATES = ("observed", "predicted")
# The scores that all segments together may keep as batches are added: 100 MB.
_ALL_SCORES, _FEWEST_SCORES = 2**22, 256

Key = tuple[Any, ...]
AnyEvaluation: TypeAlias = "Evaluation | MultilabelEvaluation"


def segment_names(by: str | Sequence[str] | None) -> list[str]:
    if by is None:
        return []
    names = list(by) if isinstance(by, list | tuple) else [by]
    if not names or not all(isinstance(name, str) for name in names):
        raise InputError(f"by takes the name of a column, or a list of names, not {by!r:.40}.")
    return list(dict.fromkeys(map(str, names)))


def segment_table(model: Fitted, evaluation: AnyEvaluation, by: list[str]) -> pl.DataFrame:
    frame, notices = segment_rows(model, evaluation, by)
    warn(notices)
    return ResultFrame(frame)


def segment_rows(
    model: Fitted, evaluation: AnyEvaluation, by: list[str]
) -> tuple[pl.DataFrame, list[Notice]]:
    """The evaluation's cases must carry the columns `by`."""
    whole, notices = cast(ScoredRows, evaluation.scored), list(evaluation.notices)
    if isinstance(evaluation, Evaluation):
        totals, schema = _sums_by_segment(whole, by, partial(_class_sums, len(model.classes)))
        notices += whole.notices
        rows = [_class_row(model, whole, by, *segment, notices) for segment in totals.items()]
    else:
        from linsep.metrics.label_sums import label_sums

        totals, schema = _sums_by_segment(whole, by, lambda cases, _: label_sums(cases))
        rows = [
            {"n_rows": s.n_rows, **replace(evaluation, sums=s).metrics} for s in totals.values()
        ]
    if taken := rows[0].keys() & by:
        raise InputError(f"The table of segments has its own {listed(sorted(taken))}; rename it.")
    keys = pl.DataFrame(list(totals), schema, orient="row", strict=False)
    table = pl.DataFrame(rows, {name: int if name == "n_rows" else float for name in rows[0]})
    return keys.hstack(table.fill_nan(None)).sort(by, nulls_last=True), list(dict.fromkeys(notices))


def _class_sums(n_classes: int, cases: Cases, n_segments: int) -> MetricSums:
    sums = MetricSums.of(cases, n_classes)
    most = max(_ALL_SCORES // (n_segments * max(len(sums.rankings), 1)), _FEWEST_SCORES)
    return replace(sums, rankings=tuple(replace(each, capacity=most) for each in sums.rankings))


def _class_row(
    model: Fitted,
    whole: ScoredRows,
    by: list[str],
    key: Key,
    sums: MetricSums,
    notices: list[Notice],
) -> dict[str, Any]:
    """Return one segment's metrics, and add to the `notices` why its AUC has no interval."""
    scored = replace(whole, batches=partial(_within, whole, by, key), whole=whole)
    own = sums.evaluation(model.classes, scored=scored)
    is_grouped = response_of(model.recipe.target).is_grouped
    row = {"n_rows": round(sums.confusion.sum()) if is_grouped else sums.n_rows, **_rates(own)}
    try:
        limits = own.uncertainty().auc()
    except InputError as error:
        limits = np.nan, np.nan
        notices.append(Notice("clusters", (), f"The AUCs have no intervals. {error}"))
    for metric in METRICS:
        row[metric] = getattr(own, metric)
        if metric == "auc":
            row |= zip(_LIMITS, limits, strict=True)
    return row


def _rates(evaluation: Evaluation) -> dict[str, float]:
    """The observed and the mean predicted rate of the positive class, if there is one."""
    if evaluation.positive is None:
        return {}
    if not evaluation.rankings:  # the model lacks all its labels
        return dict.fromkeys(_RATES, np.nan)
    predicted, observed, _ = binned_rates(evaluation.rankings[-1], 1)
    return dict(zip(_RATES, (observed[0], predicted[0]), strict=True))


def _sums_by_segment(
    scored: ScoredRows, by: list[str], tally: Callable[[Any, int], Any]
) -> tuple[dict[Key, Any], dict[str, pl.DataType]]:
    """`tally` sums some cases, given how many segments there are so far."""
    totals: dict[Key, Any] = {}
    schema: dict[str, pl.DataType] = {}
    for cases in scored.batches():
        keys = _keys(cases, by)
        # A column is text once any batch has a word in it.
        schema |= {c.name: c.dtype for c in keys if c.count() and schema.get(c.name) != pl.String}
        row = max(by, key=len) + " row"
        places = keys.with_row_index(row).group_by(by, maintain_order=True).agg(row)
        if len(totals.keys() | places[by].head(MOST_SEGMENTS + 1).rows()) > MOST_SEGMENTS:
            raise InputError(
                f"There are over {MOST_SEGMENTS:,} segments of {listed(by)}. Group the values into "
                "fewer, such as dates into quarters."
            )
        for key, rows in zip(places[by].rows(), places[row], strict=True):
            sums = tally(cases.take(rows.to_numpy()), max(len(totals), len(places)))
            totals[key] = sums + totals[key] if key in totals else sums
    return totals, {name: schema.get(name, pl.String()) for name in by}


def _keys(cases: Cases, by: list[str]) -> pl.DataFrame:
    keys = cast(pl.DataFrame, cases.columns)[by]
    if nested := [column.name for column in keys if column.dtype.is_nested()]:
        raise InputError(f"Column {listed(nested)} holds lists, which cannot name segments.")
    return keys


def _within(whole: ScoredRows, by: list[str], key: Key) -> Iterator[Cases]:
    for cases in whole.batches():
        cells = zip(_keys(cases, by), key, strict=True)
        marks: list[Array] = [column.eq_missing(value).to_numpy() for column, value in cells]
        if len(rows := np.flatnonzero(np.all(marks, axis=0))):
            yield cases.take(rows)
