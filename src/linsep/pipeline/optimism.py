"""How much a model's scores on its training rows flatter it, by the bootstrap (Efron 1983).

Each sample of the rows is fitted as they were. The optimism is how much better that fit scores on
its sample than on all the rows.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from linsep.base.arrays import Array
from linsep.base.blas import serial_blas
from linsep.base.checks import check_number
from linsep.base.errors import InputError
from linsep.base.notices import Notice
from linsep.base.progress import report_progress
from linsep.features.responses import response_of
from linsep.metrics.cases import Cases
from linsep.metrics.measures import METRICS
from linsep.metrics.ranking import quotient
from linsep.metrics.sums import MetricSums
from linsep.model.fitted import Fitted
from linsep.pipeline.bootstrap_fits import Resampler
from linsep.pipeline.results.evaluation import score
from linsep.readers import Table
from linsep.sources.budget import Memory
from linsep.sources.source import Block

MOST_SAMPLES = 10_000
# Chance adds to the calibration error, and so much more in a sample that its optimism is no guide.
_METRICS = [name for name in METRICS if name != "calibration_error"]
# Pooling a sample's scores in so many bins moves its calibration slope by under 0.001.
_REGRESSION_BINS = 128
_DIGITS = 12  # so that a fit's own calibration intercept shows as 0, not as its rounding error
# With fewer cases than this for each coefficient, a fit remembers its rows.
_CASES_A_COLUMN = 2


def optimism(
    model: Fitted, table: Table, n_samples: int, seed: int | None, memory: Memory
) -> tuple[pl.DataFrame, list[Notice]]:
    n_samples = check_number(n_samples, "bootstrap", 1, MOST_SAMPLES, whole=True)
    seed = check_number(seed, "random_state", whole=True, or_else=(None,))
    rng = np.random.default_rng(model.settings.random_state if seed is None else seed)
    resampler = Resampler(model, table, memory)
    model, found, failures = resampler.model, [], []
    apparent = _values(model, _scored(model, resampler.block), is_exact=True).round(_DIGITS)
    # A sample has 63% of the rows, so a fit that remembers those does too well on all rows.
    is_wide = resampler.n_cases < _CASES_A_COLUMN * model.recipe.n_columns
    is_shrunk = model.has_curves or model.recipe.has_random_terms  # to far fewer coefficients
    remembers = bool(model.recipe.texts) or (is_wide and not is_shrunk)
    with serial_blas():
        for number in range(n_samples):
            report_progress(f"Bootstrap sample {number + 1:,} of {n_samples:,}")
            factors = resampler.draw(rng)
            try:
                fitted, rows, own = resampler.refit(factors)
            except InputError as error:
                failures.append(error)
                if 2 * len(failures) > n_samples:
                    raise InputError(f"Most bootstrap samples cannot be fitted. {error}") from error
                continue
            cases = _scored(fitted, rows)
            if remembers:
                found.append(apparent - _values(model, _reweighted(cases, factors == 0)))
            else:
                sample = _reweighted(cases, factors) if own is None else _scored(fitted, own)
                found.append(_values(model, sample) - _values(model, cases))
    is_known = np.isfinite(found)
    mean = quotient(np.where(is_known, found, 0).sum(axis=0), is_known.sum(axis=0))
    columns = {"apparent": apparent, "optimism": mean, "corrected": apparent - mean}
    frame = pl.DataFrame({"metric": _METRICS, **columns}).fill_nan(None).drop_nulls("apparent")
    return frame, [*table.notices, *_notices(model, failures, n_samples, remembers)]


def _scored(model: Fitted, block: Block) -> Cases:
    """Each case's `row` is its own place in the block, also where a row has two cases."""
    response = response_of(model.recipe.target)
    cases = score(model, block, np.arange(response.count_rows(block.n_rows)))
    return cases._replace(row=np.flatnonzero(block.weights)) if response.is_grouped else cases


def _reweighted(cases: Cases, factors: Array) -> Cases:
    weight = cases.weights * factors[cases.row]
    return cases._replace(weight=weight).take(np.flatnonzero(weight))


def _values(model: Fitted, cases: Cases, *, is_exact: bool = False) -> Array:
    if not len(cases.label):
        return np.full(len(_METRICS), np.nan)
    measures = MetricSums.of(cases, len(model.classes)).evaluation(model.classes).measures
    if not is_exact:
        measures = replace(measures, regression_bins=_REGRESSION_BINS)
    return np.array([measures.overall(metric) for metric in _METRICS])


def _notices(
    model: Fitted, failures: list[InputError], n_samples: int, remembers: bool
) -> Iterator[Notice]:
    if failures:
        count = f"{len(failures):,} of the {n_samples:,} bootstrap samples"
        yield Notice("bootstrap", (), f"{count} could not be fitted. {failures[0]}")
    if model.recipe.has_random_terms:
        message = (
            "Whole groups were drawn, so the corrected metrics are for new groups, whose effect is "
            "0. The apparent ones know each group's effect."
        )
        yield Notice("bootstrap", (), message)
    if remembers:
        message = (
            "A model of so many features memorises its rows, so each sample's fit was tested only "
            "on the rows that the sample left out. That errs on the cautious side."
        )
        yield Notice("bootstrap", (), message)
