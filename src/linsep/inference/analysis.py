"""Questions about a fit that only its training rows can answer."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property, partial

import numpy as np
import polars as pl

from linsep.base.arrays import Array
from linsep.base.errors import InputError
from linsep.base.notices import listed
from linsep.base.progress import report_progress
from linsep.classifiers.glm.firth import augment, firth_likelihood
from linsep.designs import Dense, side_by_side
from linsep.inference.aliases import Aliases
from linsep.inference.clusters import Clusters, cluster_covariance
from linsep.inference.combinations import completed, rotated
from linsep.inference.distributions import two_sided_p, wald_p
from linsep.inference.nesting import Restriction
from linsep.inference.profile import Maximum
from linsep.inference.sandwich import ROBUST, robust_covariance
from linsep.inference.statistics import greatest_log_lik
from linsep.model.covariance import Covariance
from linsep.model.estimates import Estimates
from linsep.model.rules import LinearRule
from linsep.moments.weights import per_observation
from linsep.objective.families import family_of
from linsep.objective.information import as_contrasts, block_likelihood, information
from linsep.solvers.smooth.fisher_scoring import Likelihood, LocalLikelihood
from linsep.sources.source import Block, Source


class Analysis:
    """A fit together with its rows."""

    def __init__(self, source: Source, rule: LinearRule, estimates: Estimates) -> None:
        self.source, self.weights = per_observation(source)
        self.rule, self.estimates = rule, estimates
        self.contrasts = as_contrasts(rule.parameters)
        self.family = family_of(rule).for_classes(source.n_classes)
        self.is_firth = estimates.method == "firth"

    @cached_property
    def inverse_information(self) -> Covariance:
        if self.estimates.cov == "model" and self.estimates.covariance:
            return self.estimates.covariance
        return information(self.source, self.family, self.contrasts, self.estimates.free).covariance

    @cached_property
    def aliases(self) -> Aliases:
        return Aliases.of(self.source, self.estimates, self.family.couples_rows)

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
            estimates = self._clustered(cov, clusters)
        elif cov is not None:
            estimates = estimates.with_covariance(cov, self._covariance(cov))
        if interval != "profile":
            return estimates
        self._require_likelihood("Profile intervals")
        wanted = estimates.finite if chosen is None else estimates.finite & chosen[:, np.newaxis]
        if self.rule.spacings is not None:
            from linsep.inference.ordinal import profile_slopes

            found = profile_slopes(self.source, self.rule, self.inverse_information, wanted, level)
            return replace(estimates, profile=found)
        maximum = Maximum(self._likelihood(estimates.free), self.contrasts)
        return replace(estimates, profile=maximum.profile(wanted, level, self.is_firth))

    def _clustered(self, cov: str | None, clusters: Clusters) -> Estimates:
        if cov not in (None, "hc0", "hc1"):
            raise InputError(
                f"With clusters, the choices for cov are 'hc0' and 'hc1', not {cov!r}."
            )
        statistics = self.estimates.statistics
        scale = (statistics.n_obs - 1) / max(statistics.df_residual, 1) if cov == "hc1" else 1
        found = cluster_covariance(
            clusters, self.rule, self.inverse_information, self.weights, scale
        )
        return self.estimates.with_covariance("cluster", *found)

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
        return table_of_tests(self.rule, self.estimates, terms, self.aliases, self._deviance_lost)

    def likelihood_ratio(self, held: Restriction) -> float:
        """Refit with some combinations of the coefficients held at 0."""
        self._require_likelihood("Likelihood-ratio tests")
        turned = self if held.directions is None else self._rotated(held.rows, held.directions)
        mask = _held_mask(turned.estimates, held)
        return turned._deviance_lost(mask, turned.contrasts, turned.estimates)

    def profile_of(self, weights: Array, shift: float, level: float) -> dict[str, Array]:
        """Return the profile interval of `weights @ contrasts + shift` for each score."""
        rows = np.flatnonzero(weights)
        size = np.linalg.norm(weights)
        turned = self._rotated(rows, weights[rows, np.newaxis] / size)
        last = np.arange(len(weights)) == len(weights) - 1
        profile = turned.revised(interval="profile", level=level, chosen=last).profile
        assert profile is not None
        found = {
            "ci_low": shift + size * profile.low[-1],
            "ci_high": shift + size * profile.high[-1],
        }
        if profile.z is None or shift:
            return found
        return found | {"z": profile.z[-1], "p_value": two_sided_p(profile.z[-1])}

    def _rotated(self, rows: Array, directions: Array) -> "Analysis":
        if 0 in rows:
            raise InputError(
                "This test takes models that both have an intercept, or both lack one."
            )
        basis = completed(directions)
        source = self.source.map(_rotate_columns, rows - 1, basis)
        return Analysis(source, *rotated(self.rule, self.estimates, rows, basis))

    def _deviance_lost(self, mask: Array, contrasts: Array, own: Estimates) -> float:
        report_progress(f"refitting without {mask.sum():,} of the coefficients")
        if self.is_firth:
            return Maximum(self._likelihood(own.free), contrasts).likelihood_ratio(mask)
        rest = greatest_log_lik(self.source, self.family, self.weights, own.free & ~mask[:, 0])
        return max(2 * (own.statistics.log_lik_bernoulli - rest), 0.0)

    def proportional_odds(self, cov: str, clusters: Clusters | None) -> float:
        """Return the score statistic against slopes that differ between the thresholds."""
        from linsep.inference.ordinal import separate_slopes, unequal_slopes

        free = self.estimates.free
        step, covariance = separate_slopes(self.source, self.rule, self.inverse_information, free)
        if clusters is not None:
            covariance = cluster_covariance(clusters, self.rule, covariance, self.weights)[0]
        elif cov != "model":
            covariance = robust_covariance(self.source, self.rule, covariance, self.weights, "hc0")
        return unequal_slopes(step, covariance, free)

    def _likelihood(self, free: Array) -> Likelihood:
        if self.is_firth:
            return partial(firth_likelihood, self.source, free)
        covariance = self.inverse_information
        log_lik = partial(self.source.sum_over, block_likelihood, self.family)
        return lambda contrasts: LocalLikelihood(*log_lik(contrasts), covariance)

    def _require_likelihood(self, purpose: str) -> None:
        self._require_counts(purpose)
        if self.estimates.at_bound is not None:
            raise InputError(f"{purpose} do not hold within bounds. Use Wald statistics.")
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


def check_test(test: str | None) -> None:
    if test not in (None, "lr", "wald"):
        raise InputError(f"test must be 'lr' or 'wald', not {test!r}.")


def _wald_statistic(mask: Array, contrasts: Array, estimates: Estimates) -> float:
    if estimates.covariance is None or estimates.separated[mask].any():
        return np.nan
    return estimates.covariance.distance(mask, contrasts[mask])


def restricted_wald(rule: LinearRule, estimates: Estimates, held: Restriction) -> float:
    """Return Wald's statistic for holding some combinations of the coefficients at 0."""
    contrasts, mask = as_contrasts(rule.parameters), np.zeros(estimates.separated.shape, bool)
    mask[held.rows] = True
    if held.directions is None or estimates.covariance is None or estimates.separated[mask].any():
        return _wald_statistic(mask, contrasts, estimates)
    values = held.directions.T @ contrasts[held.rows]
    factor = estimates.covariance.without_diagonal(held.rows).factor[held.rows]
    covariance = Covariance(np.tensordot(held.directions.T, factor, 1), np.zeros(len(values)))
    return covariance.distance(np.ones(values.shape, bool), values.ravel())


def _held_mask(estimates: Estimates, held: Restriction) -> Array:
    """Mark what a restriction holds, in a fit that was rotated for it if that is needed."""
    mask = np.zeros(estimates.separated.shape, bool)
    mask[held.rows if held.directions is None else slice(-held.size, None)] = True
    return mask


def _rotate_columns(block: Block, columns: Array, basis: Array) -> Block:
    design = block.design
    others = design.take_columns(np.setdiff1d(np.arange(design.shape[1]), columns))
    # Designs take their columns in rising order.
    turned = design.take_columns(np.sort(columns)).matvec(basis[np.argsort(columns)])
    return replace(block, design=side_by_side([others, Dense(turned)]))


def table_of_tests(
    rule: LinearRule,
    estimates: Estimates,
    terms: Mapping[str, slice],
    aliases: Aliases | None = None,
    statistic: Callable[[Array, Array, Estimates], float] = _wald_statistic,
) -> pl.DataFrame:
    """Test that each term adds nothing to the others. Without `aliases`, none may replace it."""
    found = {}
    for name, span in terms.items():
        contrasts, own = as_contrasts(rule.parameters), estimates
        if aliases is not None:
            contrasts, own = aliases.with_term_last(name, terms, contrasts, estimates)
        mask = own.mask(span)
        found[name] = int(mask.sum()), statistic(mask, contrasts, own) if mask.any() else np.nan
    return tests_frame(found, estimates.df)


def tests_frame(found: Mapping[str, tuple[int, float]], design_df: int | None) -> pl.DataFrame:
    """Make a table of each test's degrees of freedom and statistic, and add its p-value."""
    rows = [(name, df, x, wald_p(x, df, design_df)) for name, (df, x) in found.items()]
    schema = {"term": pl.String, "df": pl.Int64, "statistic": pl.Float64, "p_value": pl.Float64}
    return pl.DataFrame(rows, schema, orient="row").fill_nan(None)
