"""Confidence intervals for the metrics, from their standard errors over bootstrap samples.

Each is built on a scale that keeps it within the metric's range, with t for few clusters.
"""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from scipy.special import ndtri, stdtrit

from linsep.base.arrays import Array, ratio
from linsep.base.checks import check_number
from linsep.base.errors import InputError
from linsep.metrics.bootstrap import CONFIDENCE, BinnedSamples, Bootstrap
from linsep.metrics.calibration import Regression, fit_curve, quantiles, spline_basis
from linsep.metrics.cases import ScoredRows
from linsep.metrics.measures import (
    LOSSES,
    METRICS,
    OF_DECISIONS,
    OF_RANKS,
    REGRESSIONS,
    Measures,
    class_mean,
    decision_rate,
)
from linsep.metrics.ranking import Ranking, quotient
from linsep.model.links import logit, sigmoid

_FEWEST_SAMPLES, MOST_SAMPLES = 20, 10_000
# The calibration curve spans these shares of the rows, where they can tell its course.
_CURVE_SPAN = (0.01, 0.99)
_CURVE_POINTS = 100
# What `_of_class` calls the calibration error that chance alone gives.
_NOISE = "noise"
# The largest of many noisy distances is too large. That bias grows as the noise's variance to the
# power of 2/3, and a sample doubles the variance, so the samples' mean shows this share of it.
_SHARE_OF_BIAS_SEEN = 2 ** (2 / 3) - 1
_UNKNOWN = (np.nan, np.nan)
_SCHEMA = {"metric": str, "estimate": float, "ci_low": float, "ci_high": float}


class Intervals:
    """The intervals of one evaluation at one confidence level."""

    def __init__(
        self, measures: Measures, scored: ScoredRows, level: float, n_samples: int, seed: int
    ) -> None:
        self.measures, self.scored = measures, scored
        self.level, self._n_samples, self._seed = checked_request(level, n_samples, seed)

    @cached_property
    def bootstrap(self) -> Bootstrap:
        return Bootstrap(self.measures, self.scored, self._n_samples, self._seed)

    @cached_property
    def multiple(self) -> float:
        """The standard errors on each side of an estimate."""
        return float(stdtrit(self.bootstrap.df, (1 + self.level) / 2))

    def table(self, code: int | None) -> pl.DataFrame:
        """List the overall metrics, or those of one class against the rest."""
        measures, rows = self.measures, []
        samples = self._samples(code)
        for metric in METRICS:
            if metric not in samples:
                continue
            estimate = measures.overall(metric) if code is None else measures.of_class(metric, code)
            if not np.isnan(estimate):
                rows.append((metric, estimate, *self._limits(metric, estimate, samples, code)))
        return interval_frame(rows)

    def auc(self) -> tuple[float, float]:
        """Return the limits of the overall AUC alone, which may need no bootstrap."""
        estimate = self.measures.overall("auc")
        if np.isnan(estimate):
            return _UNKNOWN
        samples = {} if self._has_delong(None) else self._samples(None)
        return self._limits("auc", estimate, samples, None)

    def calibration_curve(self, code: int) -> pl.DataFrame:
        score, weight, samples, _ = self.bootstrap.binned(code)
        fit, knots = fit_curve(score, weight, self.bootstrap.n_cases)
        if fit is None:
            raise InputError(
                "A calibration curve needs rows in and outside the class, whose risks overlap."
            )
        low, high = quantiles(score, weight, _CURVE_SPAN)
        # Equal steps of the log odds are dense near 0 and 1, and those of the probability between.
        even = np.linspace(sigmoid(low), sigmoid(high), _CURVE_POINTS // 2 + 2)[1:-1]
        even = even[(even > 0) & (even < 1)]
        grid = np.union1d(np.linspace(low, high, _CURVE_POINTS // 2), logit(even))
        basis = spline_basis(grid, knots)
        centre = basis @ fit.coef
        reach = self.multiple * self._deviations(fit, samples, basis).std(axis=0, ddof=1)
        curves = {"predicted": grid, "observed": centre}
        curves |= {"ci_low": centre - reach, "ci_high": centre + reach}
        return pl.DataFrame({name: sigmoid(each) for name, each in curves.items()})

    def _samples(self, code: int | None) -> dict[str, Array]:
        """Return each metric's value in each sample."""
        decisions, found = self.bootstrap.decisions, {}
        if code is None:
            total = decisions[1].sum(axis=0)
            found = dict(zip(LOSSES, quotient(self.bootstrap.losses, total), strict=True))
            found["accuracy"] = quotient(decisions[0].sum(axis=0), decisions[2].sum(axis=0))
        codes, by_class = self.measures.codes if code is None else [code], defaultdict(list)
        for each in codes:
            for metric, values in self._of_class(each, decisions[:, each]).items():
                by_class[metric].append(values)
        for metric, rows in by_class.items():
            found[metric] = rows[0] if len(codes) == 1 else class_mean(metric, np.array(rows))
        if code is None and self.measures.confidence:
            found |= _of_calibration(self.bootstrap.binned(CONFIDENCE))
        return found

    def _of_class(self, code: int, decisions: Array) -> dict[str, Array]:
        found = {metric: decision_rate(metric, *decisions) for metric in OF_DECISIONS}
        if not self.measures.rankings:
            return found
        binned = self.bootstrap.binned(code)
        score, weight, samples, _ = binned
        ranking = Ranking(score[0], samples[:, 1], samples[:, 0], 0)
        found |= {metric: measure(ranking) for metric, measure in OF_RANKS.items()}
        # Measured from the estimate, so that their mean shows its bias.
        found["ks"] -= Ranking(score[0], weight[1], weight[0], 0).ks()
        if self.measures.losses is None:
            return found
        for metric, regression in REGRESSIONS.items():
            fit = regression(score, weight)
            found[metric] = np.full(len(samples), np.nan)
            if fit is not None:
                found[metric] = self._deviations(fit, samples, np.eye(len(fit.coef))[-1:])[:, 0]
        return found | _of_calibration(binned)

    def _deviations(self, fit: Regression, samples: Array, rows: Array) -> Array:
        """Return how far each sample moves some combinations of a fit's coefficients.

        Few cases understate that, so independent ones move at least as far as Wald's errors say.
        """
        moves = (fit.resampled(samples) - fit.coef) @ rows.T
        if not self.scored.is_simple:
            return moves
        wald = np.sqrt(np.einsum("ij,jk,ik->i", rows, fit.covariance, rows))
        return moves * np.maximum(ratio(wald, moves.std(axis=0, ddof=1)), 1)

    def _has_delong(self, code: int | None) -> bool:
        return self.scored.is_simple and (code is not None or self.measures.positive is not None)

    def _limits(
        self, metric: str, estimate: float, samples: dict[str, Array], code: int | None
    ) -> tuple[float, float]:
        measures = self.measures
        if metric == "auc" and self._has_delong(code):
            ranking = measures.rankings[measures.codes[0] if code is None else code]
            reach = ndtri((1 + self.level) / 2) * np.sqrt(ranking.auc_variance())
            return np.maximum(estimate - reach, 0), np.minimum(estimate + reach, 1)
        values = samples[metric][np.isfinite(samples[metric])]
        if len(values) < 2 or not np.isfinite(estimate) or not self.multiple > 0:
            return _UNKNOWN
        if self.bootstrap.n_units <= 1:
            return _UNKNOWN
        error = float(values.std(ddof=1))
        reach = self.multiple * error
        if metric in REGRESSIONS:
            return estimate - reach, estimate + reach
        if metric in LOSSES:
            with np.errstate(over="ignore"):
                factor = np.exp(reach / (estimate or 1))
            most = 1 if measures.positive is not None else 2
            return estimate / factor, min(estimate * factor, most if metric == "brier" else np.inf)
        if metric == "calibration_error":
            # Chance adds to it even if a model is calibrated, but at most the noise.
            noise = np.nanquantile(samples[_NOISE], (1 + self.level) / 2)
            return max(estimate - noise, 0.0), min(estimate + reach, 1.0)
        low, high = rate_limits(estimate, error, self.multiple, self._n_behind(metric, code))
        if metric == "ks":
            low = max(low - max(values.mean(), 0) / _SHARE_OF_BIAS_SEEN, 0.0)
        return low, high

    def _n_behind(self, metric: str, code: int | None) -> float:
        """How many cases a rate rests on, for when it is the same in every sample."""
        confusion, codes = self.measures.confusion, self.measures.codes if code is None else [code]
        if metric == "accuracy":
            return self._n_cases(confusion.sum())
        weight = (confusion[:, codes] if metric == "precision" else confusion[codes]).sum()
        return self._n_cases(weight)

    def _n_cases(self, weight: float) -> float:
        return self.bootstrap.n_units * weight / self.measures.confusion.sum()


def _of_calibration(binned: BinnedSamples) -> dict[str, Array]:
    errors = _calibration_errors(binned, binned.samples)
    noise = errors - _calibration_errors(binned, binned.weight)
    return {"calibration_error": np.abs(errors).sum(axis=1), _NOISE: np.abs(noise).sum(axis=1)}


def checked_request(level: float, n_samples: int, seed: int) -> tuple[float, int, int]:
    return (
        check_number(level, "level", 0, 1, strict=True),
        check_number(n_samples, "bootstrap", _FEWEST_SAMPLES, MOST_SAMPLES, whole=True),
        check_number(seed, "random_state", whole=True),
    )


def interval_frame(rows: Sequence[tuple[Any, ...]]) -> pl.DataFrame:
    return pl.DataFrame(rows, _SCHEMA, orient="row").fill_nan(None)


def _calibration_errors(binned: BinnedSamples, weight: Array) -> Array:
    """Return the observed less the predicted weight in each calibration bin, as a share of all."""
    residuals = (weight * ([[0], [1]] - sigmoid(binned.score))).sum(axis=-2)
    total = weight.sum(axis=(-2, -1))[..., np.newaxis]
    return quotient(np.add.reduceat(residuals, binned.calibration_bins, axis=-1), total)


def rate_limits(rate: float, error: float, multiple: float, n_cases: float) -> tuple[float, float]:
    """Wilson's interval, which holds up near 0 and 1, for as many cases as the error implies.

    `n_cases` is for a rate that has no error, as it is the same in every sample.
    """
    if min(rate * (1 - rate), error) > np.finfo(float).eps ** 0.5:
        n_cases = rate * (1 - rate) / error**2
    prior = multiple**2
    centre = (n_cases * rate + prior / 2) / (n_cases + prior)
    reach = multiple * np.sqrt(n_cases * rate * (1 - rate) + prior / 4) / (n_cases + prior)
    return min(max(centre - reach, 0.0), rate), max(min(centre + reach, 1.0), rate)
