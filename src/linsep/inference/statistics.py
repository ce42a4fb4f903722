"""How well a model fits as a whole, in the terms of R's `glm`."""

import math
from dataclasses import dataclass, replace

import numpy as np

from linsep.base.arrays import Array
from linsep.classifiers.glm.fit import fit_glm
from linsep.inference.distributions import chi_squared_p
from linsep.model.estimates import FitStatistics
from linsep.moments.weights import CaseCounts
from linsep.objective.families import Family, family_of
from linsep.objective.information import as_contrasts, block_likelihood
from linsep.sources.source import Source, keep_columns


@dataclass(frozen=True)
class GroupedTerms:
    """What the likelihood of grouped counts has beyond that of one row to a trial."""

    count: int
    log_binomial: float  # the summed logarithms of the binomial coefficients
    saturated: float  # the trials' log-likelihood if each group had a probability of its own

    @classmethod
    def of(cls, successes: Array, failures: Array) -> "GroupedTerms":
        counts = np.column_stack([successes, failures])
        trials = counts.sum(axis=1)
        log_binomial = _log_factorials(trials) - _log_factorials(counts)
        return cls(int((trials > 0).sum()), log_binomial, _x_log_x(counts) - _x_log_x(trials))

    def __add__(self, other: "GroupedTerms") -> "GroupedTerms":
        return GroupedTerms(
            self.count + other.count,
            self.log_binomial + other.log_binomial,
            self.saturated + other.saturated,
        )


def fit_statistics(
    log_lik: float,
    null: float,
    n_parameters: int,
    n_null_parameters: int,
    weights: CaseCounts,
    groups: GroupedTerms | None,
    *,
    is_likelihood: bool,
    penalty: float | None,
) -> FitStatistics:
    """Compare a log-likelihood with the null model's. `penalty` is Firth's, if it was used.

    Under sampling weights or clusters the sum is no likelihood, and tests nothing.
    """
    groups = groups or GroupedTerms(weights.n_obs, 0.0, 0.0)
    total = weights.totals.sum()
    statistics = FitStatistics(
        n_obs=groups.count,
        df_residual=groups.count - n_parameters,
        log_lik=log_lik + groups.log_binomial,
        log_lik_bernoulli=log_lik,
        deviance=max(2 * (groups.saturated - log_lik), 0.0),
        null_deviance=2 * (groups.saturated - null),
        pseudo_r2=1 - log_lik / null,
        nagelkerke_r2=math.expm1(2 * (null - log_lik) / total) / math.expm1(2 * null / total),
    )
    if penalty is not None:
        return replace(statistics, penalised_log_lik=statistics.log_lik + penalty)
    if not is_likelihood:
        return statistics
    gain, df = max(2 * (log_lik - null), 0.0), n_parameters - n_null_parameters
    return replace(
        statistics,
        aic=2 * n_parameters - 2 * statistics.log_lik,
        bic=math.log(groups.count) * n_parameters - 2 * statistics.log_lik,
        lr_statistic=gain,
        lr_df=df,
        lr_p_value=chi_squared_p(gain, df) if df else None,
    )


def greatest_log_lik(source: Source, family: Family, weights: CaseCounts, kept: Array) -> float:
    """Return the likelihood's maximum over the marked rows of parameters, with the others at 0."""
    columns, totals = np.flatnonzero(kept[1:]), weights.totals
    if kept[0] and not columns.size and not weights.n_offset:
        return _x_log_x(totals) - _x_log_x(totals.sum(keepdims=True))
    rest = source.map(keep_columns, columns, names=columns.tolist())
    contrasts = np.zeros((1, len(totals) - 1))
    if kept.any():
        fit = fit_glm(rest, family.unfixed, C=np.inf, fit_intercept=bool(kept[0]), tol=1e-13)
        family, contrasts = family_of(fit.rule), as_contrasts(fit.rule.parameters)
    return rest.sum_over(block_likelihood, family, contrasts)[0]


def _x_log_x(values: Array) -> float:
    positive = values[values > 0]
    return float(positive @ np.log(positive))


def _log_factorials(values: Array) -> float:
    distinct, counts = np.unique(values, return_counts=True)
    return float(counts @ np.array([math.lgamma(value + 1) for value in distinct]))
