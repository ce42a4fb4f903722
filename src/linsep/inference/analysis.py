"""Questions about a fit that only its training rows can answer."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property

import numpy as np
import polars as pl

from linsep.base.arrays import Array
from linsep.base.errors import InputError
from linsep.base.notices import listed
from linsep.base.progress import report_progress
from linsep.classifiers.glm.firth import augment
from linsep.inference.aliases import Aliases
from linsep.inference.clusters import Clustered, Clusters, cluster_covariance
from linsep.inference.distributions import wald_p
from linsep.inference.profile import Maximum
from linsep.inference.sandwich import ROBUST, robust_covariance
from linsep.inference.statistics import greatest_log_lik
from linsep.model.covariance import Covariance
from linsep.model.estimates import Estimates
from linsep.model.rules import LinearRule
from linsep.moments.weights import per_observation
from linsep.objective.families import LIKELIHOODS
from linsep.objective.information import as_contrasts, information
from linsep.sources.source import Source


class Analysis:
    """A fit together with its rows."""

    def __init__(self, source: Source, rule: LinearRule, estimates: Estimates) -> None:
        self.source, self.weights = per_observation(source)
        self.rule, self.estimates = rule, estimates
        self.contrasts = as_contrasts(rule.parameters)
        self.family = LIKELIHOODS[rule.link].for_classes(source.n_classes)
        self.is_firth = estimates.method == "firth"

    @cached_property
    def inverse_information(self) -> Covariance:
        if self.estimates.cov == "model" and self.estimates.covariance:
            return self.estimates.covariance
        return information(self.source, self.family, self.contrasts, self.estimates.free).covariance

    @cached_property
    def aliases(self) -> Aliases:
        return Aliases.of(self.source, self.estimates)

    def revised(
        self,
        cov: str | None = None,
        clusters: Clusters | None = None,
        interval: str | None = None,
        level: float = 0.95,
        chosen: Array | None = None,
    ) -> Estimates:
        """Return the estimates with another covariance, or other intervals for the chosen rows."""
        if interval == "profile" and (clusters is not None or cov in ROBUST):
            raise InputError("Profile intervals cannot be robust; use interval='wald'.")
        estimates = self.estimates
        if clusters is not None:
            estimates = replace(estimates, cov="cluster", profile=None)
            estimates = replace(estimates, **self._clustered(cov, clusters)._asdict())
        elif cov is not None:
            estimates = replace(estimates, cov=cov, covariance=self._covariance(cov), profile=None)
            estimates = replace(estimates, n_clusters=None, n_strata=1)
        if interval == "profile":
            wanted = (
                estimates.finite if chosen is None else estimates.finite & chosen[:, np.newaxis]
            )
            profile = self._peak("Profile intervals").profile(wanted, level, self.is_firth)
            estimates = replace(estimates, profile=profile)
        return estimates

    def _clustered(self, cov: str | None, clusters: Clusters) -> Clustered:
        if cov not in (None, "hc0", "hc1"):
            raise InputError(
                f"With clusters, the choices for cov are 'hc0' and 'hc1', not {cov!r}."
            )
        statistics = self.estimates.statistics
        scale = (statistics.n_obs - 1) / max(statistics.df_residual, 1) if cov == "hc1" else 1
        # The clusters' scores are summed with the weights as they were given.
        scale /= self.weights.unit**2
        return cluster_covariance(clusters, self.rule, self.inverse_information, scale)

    def _covariance(self, cov: str) -> Covariance:
        known = ["model", *ROBUST, *(["augmented"] if self.is_firth else [])]
        if cov not in known:
            raise InputError(f"The choices for cov here are {listed(known)}, not {cov!r}.")
        bread, contrasts = self.inverse_information, self.contrasts
        if cov in ROBUST:
            return robust_covariance(self.source, self.rule, bread, self.weights, cov)
        self._require_counts("Standard errors that trust the model")
        if cov == "augmented":
            augmented = self.source.map(augment, contrasts, bread)
            return information(augmented, self.family, contrasts, self.estimates.free).covariance
        return bread

    def likelihood_ratio_tests(self, terms: Mapping[str, slice]) -> pl.DataFrame:
        """Refit without each term's columns in turn."""
        self._require_likelihood("Likelihood-ratio tests")
        masks, statistics = {}, []
        for name, span in terms.items():
            report_progress(f"refitting without {name}")
            contrasts, estimates = self.aliases.with_term_last(
                name, terms, self.contrasts, self.estimates
            )
            masks[name] = mask = estimates.masks({name: span})[name]
            if not mask.any():
                statistics.append(np.nan)
            elif self.is_firth:
                peak = Maximum.of_firth(self.source, contrasts, estimates.free)
                statistics.append(peak.likelihood_ratio(mask))
            else:
                kept = estimates.free & ~mask[:, 0]
                rest = greatest_log_lik(self.source, self.family, self.weights, kept)
                statistics.append(max(2 * (estimates.statistics.log_lik_bernoulli - rest), 0.0))
        return _test_table(masks, statistics)

    def _peak(self, purpose: str) -> Maximum:
        self._require_likelihood(purpose)
        if self.is_firth:
            return Maximum.of_firth(self.source, self.contrasts, self.estimates.free)
        return Maximum.of_likelihood(
            self.source, self.family, self.contrasts, self.inverse_information
        )

    def _require_likelihood(self, purpose: str) -> None:
        self._require_counts(purpose)
        if self.estimates.cov == "cluster":
            raise InputError(
                f"{purpose} need independent rows, and these come in clusters. "
                "Use the default, Wald statistics with clustered standard errors."
            )

    def _require_counts(self, purpose: str) -> None:
        if not self.weights.are_counts:
            raise InputError(
                f"{purpose} need weights that count rows, and these are sampling weights. Use "
                "the default, Wald statistics with robust errors, or give weight_type='counts'."
            )


def check_interval(interval: str | None) -> None:
    if interval not in (None, "wald", "profile"):
        raise InputError(f"interval must be 'wald' or 'profile', not {interval!r}.")


def wald_tests(
    rule: LinearRule,
    estimates: Estimates,
    terms: Mapping[str, slice],
    aliases: Aliases | None = None,
) -> pl.DataFrame:
    """Test that each term adds nothing to the others. Without `aliases`, none may stand in."""
    masks, statistics = {}, []
    for name, span in terms.items():
        contrasts, own = as_contrasts(rule.parameters), estimates
        if aliases is not None:
            contrasts, own = aliases.with_term_last(name, terms, contrasts, estimates)
        masks[name] = mask = own.masks({name: span})[name]
        if own.covariance and mask.any() and not own.separated[mask].any():
            statistics.append(own.covariance.distance(mask, contrasts[mask]))
        else:
            statistics.append(np.nan)
    return _test_table(masks, statistics, estimates.df)


def _test_table(
    masks: Mapping[str, Array], statistics: list[float], design_df: int | None = None
) -> pl.DataFrame:
    dfs = [int(mask.sum()) for mask in masks.values()]
    p_values = [
        np.nan if np.isnan(statistic) else wald_p(statistic, df, design_df)
        for statistic, df in zip(statistics, dfs, strict=True)
    ]
    return pl.DataFrame(
        {"term": list(masks), "df": dfs, "statistic": statistics, "p_value": p_values},
        schema={"term": pl.String, "df": pl.Int64, "statistic": pl.Float64, "p_value": pl.Float64},
    ).fill_nan(None)
