"""The table of coefficients."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl

from linsep.base.arrays import Array
from linsep.inference.distributions import interval_quantile, two_sided_p
from linsep.model.covariance import Covariance
from linsep.model.estimates import Estimates
from linsep.model.links import MULTILABEL_LINK
from linsep.model.recipe.target import spelt_label
from linsep.model.rules import LinearRule
from linsep.objective.information import as_contrasts

INTERCEPT = "(Intercept)"


def coefficient_table(
    rule: LinearRule,
    estimates: Estimates | None,
    names: Sequence[Any],
    classes: Sequence[Any],
    *,
    level: float = 0.95,
    has_intercept: bool = True,
    chosen: Array | None = None,
    in_bases: Array | None = None,
    posterior: Covariance | None = None,
) -> pl.DataFrame:
    """Return a row for each class and chosen term, with nulls for all that is not known."""
    if estimates is None:
        estimate = rule.parameters
        variances = posterior.variances() if posterior else np.full(estimate.shape, np.nan)
        # No row reaches a column without variance, such as that of a curve's missing values.
        deviation = np.sqrt(np.where(variances > 0, variances, np.nan))
        statistics = with_interval(estimate, deviation, level, None)
    else:
        estimate = np.where(estimates.finite, as_contrasts(rule.parameters), np.nan)
        statistics = _statistics(estimate, estimates, level)
        if estimates.at_bound is not None:
            estimate[estimates.at_bound] = rule.parameters[estimates.at_bound]
        estimate = np.where(estimates.limits, np.copysign(np.inf, estimates.limits), estimate)

    are_log_odds = np.full((len(estimate), 1), gives_odds_ratios(rule, classes, estimate.shape[1]))
    if in_bases is not None:  # one column of a basis cannot rise while the others stay
        are_log_odds[1:][in_bases] = False
    ratios = odds_ratio_columns({"estimate": estimate, **statistics}, are_log_odds)

    numbers, labels = {"estimate": estimate, **statistics, **ratios}, [INTERCEPT, *map(str, names)]
    if rule.spacings is not None:  # thresholds follow the slopes, in place of the intercept
        more, has_intercept = _thresholds(rule, estimates, posterior, level), False
        unknown = np.full_like(more["estimate"], np.nan)
        numbers = {key: np.vstack([numbers[key], more.get(key, unknown)]) for key in numbers}
        labels += threshold_names(classes)

    rows = np.arange(len(labels)) if chosen is None else np.flatnonzero(chosen)
    rows = rows if has_intercept else rows[rows > 0]
    terms = pl.Series(labels, dtype=pl.String).gather(rows)
    n_scores = estimate.shape[1]
    codes = np.arange(len(classes))[-n_scores:]
    return pl.DataFrame(
        {
            "class": class_column(classes, codes.repeat(len(terms))),
            "term": pl.concat([terms] * n_scores),
            **{name: values[rows].T.ravel() for name, values in numbers.items()},
        },
        nan_to_null=True,
    )


def gives_odds_ratios(rule: LinearRule, classes: Sequence[Any], n_scores: int = 1) -> bool:
    """Neither a calibrated model's scores nor one softmax score alone are log odds."""
    return rule.has_odds_ratios and (n_scores < len(classes) or rule.link == MULTILABEL_LINK)


def odds_ratio_columns(found: Mapping[str, Array], are_log_odds: Array | bool) -> dict[str, Array]:
    ends = {"": "estimate", "_low": "ci_low", "_high": "ci_high"}
    with np.errstate(over="ignore"):
        return {
            f"odds_ratio{end}": np.where(are_log_odds, np.exp(found[name]), np.nan)
            for end, name in ends.items()
        }


def threshold_names(classes: Sequence[Any]) -> list[str]:
    return [f"{low}|{high}" for low, high in pairwise(map(spelt_label, classes))]


def _thresholds(
    rule: LinearRule, estimates: Estimates | None, posterior: Covariance | None, level: float
) -> dict[str, Array]:
    estimate = rule.thresholds[:, np.newaxis]
    if estimates and not estimates.finite[0, 0]:
        return {"estimate": estimate * np.nan}
    if not (covariance := estimates.covariance if estimates else posterior):
        return {"estimate": estimate}
    std_error = np.linalg.norm(covariance.of_thresholds(), axis=1, keepdims=True)
    return with_interval(estimate, std_error, level, estimates)


def class_column(classes: Sequence[Any], codes: Array) -> pl.Series:
    return pl.Series(np.asarray(classes).tolist()).gather(codes)


def wald(estimate: Array, std_error: Array, level: float, df: Any = None) -> dict[str, Array]:
    """With `df`, p-values and intervals come from the t distribution."""
    quantile = interval_quantile(level, df)
    z = estimate / np.where(std_error > 0, std_error, np.nan)
    return {
        "std_error": std_error,
        "z": z,
        "p_value": two_sided_p(z, df),
        "ci_low": estimate - quantile * std_error,
        "ci_high": estimate + quantile * std_error,
    }


def with_interval(
    estimate: Array, std_error: Array, level: float, estimates: Estimates | None
) -> dict[str, Array]:
    """Without `estimates` the errors are a posterior's, which has intervals but no tests."""
    found = {"estimate": estimate, **wald(estimate, std_error, level, estimates and estimates.df)}
    if estimates is None:
        found["z"], found["p_value"] = np.full((2, *estimate.shape), np.nan)
    return found


def _statistics(estimate: Array, estimates: Estimates, level: float) -> dict[str, Array]:
    variances = estimates.covariance.variances() if estimates.covariance else np.nan
    std_error = np.where(estimates.finite, np.sqrt(variances), np.nan)
    trusted = np.where(estimates.separated, np.nan, estimate)
    statistics = wald(trusted, std_error, level, estimates.df)
    if profile := estimates.profile:
        statistics |= {"ci_low": profile.low, "ci_high": profile.high}
        if profile.z is not None:
            statistics |= {"z": profile.z, "p_value": two_sided_p(profile.z)}
    return statistics
