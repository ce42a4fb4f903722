"""Confidence intervals for the metrics of a multilabel model, as in `intervals.py`."""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl
from scipy import sparse
from scipy.special import stdtrit

from linsep.base.arrays import Array
from linsep.metrics.bootstrap import GroupedSums
from linsep.metrics.cases import ScoredRows
from linsep.metrics.intervals import checked_request, interval_frame, rate_limits
from linsep.metrics.label_sums import LabelCases
from linsep.metrics.measures import class_mean, decision_rate
from linsep.metrics.ranking import quotient


def label_intervals(
    estimates: Mapping[str, float | None],
    names: Sequence[str],
    ranks: Sequence[int],
    scored: ScoredRows,
    request: tuple[float, int, int],
) -> pl.DataFrame:
    """`names` are all the labels that occur, and `ranks` those of the precisions at k."""
    level, n_samples, seed = checked_request(*request)
    places, n_totals = {name: place for place, name in enumerate(names)}, 3 + len(ranks)

    def entries(cases: LabelCases) -> sparse.coo_array:
        """A row's 1, loss, exactness and precisions; then its hits, labels and predictions."""
        has, predicted, losses = cases.outcomes()
        best = np.argsort(-cases.scores, axis=1, kind="stable")[:, : max(ranks)]
        is_hit = np.take_along_axis(has, best, axis=1)
        totals = [np.ones(len(has)), losses, (has == predicted).all(axis=1)]
        totals += [is_hit[:, :k].sum(axis=1) / k for k in ranks]
        own = [places[name] for name in cases.names]
        moved = sparse.eye_array(len(names), format="csr")[own]
        marks = (
            sparse.csr_array(each, dtype=float) @ moved
            for each in (has & predicted, has, predicted)
        )
        return sparse.hstack([sparse.csr_array(np.column_stack(totals)), *marks], format="coo")

    sums = GroupedSums(scored, n_totals + 3 * len(names), len(names), entries, n_samples, seed)
    weight, *totals = sums.samples(0, n_totals)
    by_label = sums.samples(n_totals, 3 * len(names)).reshape(3, len(names), -1)
    pooled = by_label.sum(axis=1)
    means = ["log_loss", "accuracy", *(f"precision_at_{k}" for k in ranks)]
    samples: dict[str, Array] = {
        "micro_f1": decision_rate("f1", *pooled),
        "macro_f1": class_mean("f1", decision_rate("f1", *by_label)),
        **{metric: decision_rate(metric, *pooled) for metric in ("precision", "recall")},
        **dict(zip(means, quotient(np.array(totals), weight), strict=True)),
    }
    multiple, rows = float(stdtrit(sums.df, (1 + level) / 2)), []
    for metric, estimate in estimates.items():
        if estimate is None:
            continue
        error = float(np.nanstd(samples[metric], ddof=1))
        if metric == "log_loss":
            factor = np.exp(multiple * error / (estimate or 1))
            rows.append((metric, estimate, estimate / factor, estimate * factor))
        else:
            rows.append((metric, estimate, *rate_limits(estimate, error, multiple, sums.n_units)))
    return interval_frame(rows)
