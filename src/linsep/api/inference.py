"""The methods of `Model` that measure effects and their uncertainty."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, cast

import numpy as np
import polars as pl

from linsep.base.arrays import Array
from linsep.base.errors import InputError
from linsep.base.notices import Notice, did_you_mean, listed, warn
from linsep.classifiers.rules import LinearRule
from linsep.features.recipe import Recipe
from linsep.features.terms import Values
from linsep.inference.aliases import aliased_rows
from linsep.inference.analysis import check_interval, wald_tests
from linsep.inference.estimates import Estimates
from linsep.inference.inflation import inflation_table
from linsep.inference.table import INTERCEPT, coefficient_table
from linsep.pipeline.gap_shifts import without_gap_shifts
from linsep.pipeline.results.row_tables import diagnostics_table, effects_table, interval_table
from linsep.pipeline.results.uncertainty import (
    analysis_of,
    linear_rule,
    revised_estimates,
    saved_estimates,
)

if TYPE_CHECKING:
    from linsep.api.model import Model


class InferenceMethods:
    """A model keeps no rows, so a method that needs the training rows takes them again."""

    def coefficients(
        self,
        data: Any = None,
        *,
        cov: str | None = None,
        cluster: str | None = None,
        interval: str | None = None,
        level: float = 0.95,
        terms: str | Sequence[str] | None = None,
    ) -> pl.DataFrame:
        """Return the coefficients, with standard errors, intervals and odds ratios.

        A statistic that would mislead is null: all of those of a penalised fit, and those of a
        term that is aliased or has no finite estimate. The columns of a spline or another basis
        have no odds ratio.

        Parameters
        ----------
        data : path or frame, optional
            The training rows. `cov`, `cluster` and profile intervals need them.
        cov : {"model", "hc0", "hc1", "hc3", "augmented"}, optional
            The covariance; by default "model", "hc0" under sampling weights, or the fit's clusters.
            "augmented" is for Firth's method, and gives the standard errors of R's `logistf`.
        cluster : str, optional
            A column whose equal values mark rows that depend on each other; by default the fit's.
            The covariance is scaled by G / (G - 1), and with cov="hc1" also by (n - 1) / (n - k).
            Intervals and p-values come from t, with clusters less strata degrees of freedom.
        interval : {"wald", "profile"}, optional
            By default Wald's, except that Firth's method has profile intervals, with `z` and
            `p_value` from the likelihood ratio, if they are quick to compute.
        level : float, default=0.95
        terms : str or list of str, optional
            Give only these rows, which spares the time of the others' profile intervals.

        Returns
        -------
        polars.DataFrame
            `class`, `term`, `estimate`, `std_error`, `z`, `p_value`, `ci_low` and `ci_high` on
            the scale of log odds; `odds_ratio`, `odds_ratio_low` and `odds_ratio_high`.
        """
        model = without_gap_shifts(cast("Model", self))
        if not isinstance(model.rule, LinearRule):
            raise InputError("This model's scores are not linear, so it has no coefficients.")
        check_interval(interval)
        recipe = model.recipe
        chosen = None if terms is None else _chosen_rows(recipe.names, terms)
        estimates = model.estimates
        stored = estimates.profile if estimates else None
        if stored and interval is None and cov is None and cluster is None:
            interval = "profile"
        is_at_hand = interval is None or (
            interval == "profile" and stored and stored.level == level
        )
        if not is_at_hand or cov is not None or cluster is not None:
            estimates = revised_estimates(model, data, cov, cluster, interval, level, chosen)
        return coefficient_table(
            model.rule,
            estimates,
            recipe.names,
            model.classes,
            level=level,
            has_intercept=recipe.intercept,
            chosen=chosen,
            in_bases=recipe.in_bases,
        )

    def covariance(
        self, data: Any = None, *, cov: str | None = None, cluster: str | None = None
    ) -> Array:
        """Return the covariance matrix of the rows of `coefficients()`, with NaN where it has none.

        The arguments are those of `coefficients`.
        """
        model = without_gap_shifts(cast("Model", self))
        estimates = revised_estimates(model, data, cov, cluster)
        first = 0 if model.recipe.intercept else 1
        root = estimates.require_covariance().root("A full covariance matrix")
        root = np.where(estimates.finite[:, :, np.newaxis], root, np.nan)
        rows = np.vstack(list(root[first:].transpose(1, 0, 2)))
        return rows @ rows.T

    def tests(
        self,
        data: Any = None,
        *,
        test: str | None = None,
        cov: str | None = None,
        cluster: str | None = None,
    ) -> pl.DataFrame:
        """Test each term as a whole, except those that an interaction contains.

        Parameters
        ----------
        data : path or frame, optional
            The training rows. Only Wald tests with the default covariance do without them.
        test : {"lr", "wald"}, optional
            By default likelihood-ratio tests, or Wald tests if the covariance is robust.
        cov, cluster : str, optional
            As for `coefficients`.

        Returns
        -------
        polars.DataFrame
            `term`, `df`, `statistic` (chi-squared) and `p_value`.
        """
        model = without_gap_shifts(cast("Model", self))
        if test not in (None, "lr", "wald"):
            raise InputError(f"test must be 'lr' or 'wald', not {test!r}.")
        is_robust = cluster is not None or (cov or saved_estimates(model, "Tests").cov) != "model"
        terms = _outermost_terms(model.recipe)
        if test == "wald" or (test is None and is_robust):
            return _wald_table(model, data, revised_estimates(model, data, cov, cluster), terms)
        if cluster is not None or cov not in (None, "model"):
            raise InputError("Likelihood-ratio tests cannot be robust; use test='wald'.")
        return analysis_of(model, data, "Likelihood-ratio tests").likelihood_ratio_tests(terms)

    def effects(
        self,
        data: Any,
        variables: str | Sequence[str] | None = None,
        *,
        cov: str | None = None,
        cluster: str | None = None,
        level: float = 0.95,
    ) -> pl.DataFrame:
        """Return each variable's average effect on the probabilities, over the training rows.

        For a number it is the slope per unit (per day, for a date), and for a level the change
        from the reference level. For a number with only two values it is the change from the lower
        to the higher. All follow the variable through interactions and transforms.

        Parameters
        ----------
        data : path or frame
            The training rows.
        variables : str or list of str, optional
            By default all but text and vectors.
        cov, cluster, level
            As for `coefficients`. Standard errors come from the delta method.

        Returns
        -------
        polars.DataFrame
            `class`, `term`, `estimate`, `std_error`, `z`, `p_value`, `ci_low` and `ci_high`.
        """
        model = without_gap_shifts(cast("Model", self))
        if model.settings.model != "logistic":
            raise InputError("Marginal effects need model='logistic'.")
        model.training_source(data)  # which refuses other rows
        estimates = (
            revised_estimates(model, data, cov, cluster) if cov or cluster else model.estimates
        )
        return effects_table(model, data, variables, estimates, level)

    def predict_interval(
        self,
        new: Any,
        data: Any = None,
        *,
        cov: str | None = None,
        cluster: str | None = None,
        level: float = 0.95,
    ) -> pl.DataFrame:
        """Return probabilities with confidence intervals, made on the scale of log odds.

        Parameters
        ----------
        new : path or frame
            The rows to predict.
        data, cov, cluster, level
            As for `coefficients`.

        Returns
        -------
        polars.DataFrame
            A row for each of `new`, with `p_<class>`, `p_<class>_low` and `p_<class>_high`.
        """
        model = cast("Model", self)
        estimates = revised_estimates(without_gap_shifts(model), data, cov, cluster)
        return interval_table(model, new, estimates, level)

    def diagnostics(self, data: Any) -> pl.DataFrame:
        """Return the influence of each training row, as R's `hatvalues` and `cooks.distance` do.

        Returns
        -------
        polars.DataFrame
            `row` (its position in `data`, from 0), `leverage`, `cooks_distance` and
            `deviance_residual`. Rows that the fit left out are absent.
        """
        model = without_gap_shifts(cast("Model", self))
        return diagnostics_table(model, data, analysis_of(model, data, "Diagnostics"))

    def vif(self) -> pl.DataFrame:
        """Return each term's variance inflation factor, generalised as in R's `car::vif`.

        Returns
        -------
        polars.DataFrame
            `term`, `df`, `vif`, and `std_error_factor`, which is `vif ** (1 / (2 * df))` and can
            be compared between terms with different numbers of columns.
        """
        model = without_gap_shifts(cast("Model", self))
        return inflation_table(
            saved_estimates(model, "Inflation factors"), model.recipe.term_slices
        )


def _chosen_rows(names: Sequence[str], terms: str | Sequence[str]) -> Array:
    known, wanted = [INTERCEPT, *names], {terms} if isinstance(terms, str) else set(terms)
    for name in wanted.difference(known):
        hint = did_you_mean(str(name), known, "terms")
        raise InputError(f"There is no term {name!r}. {hint}")
    return np.array([name in wanted for name in known])


def _wald_table(
    model: Model, data: Any, estimates: Estimates, terms: dict[str, slice]
) -> pl.DataFrame:
    """Only the training rows can tell how much of a term the aliased columns repeat."""
    aliased = aliased_rows(estimates) - 1
    if aliased.size and data is not None:
        aliases = analysis_of(model, data, "Tests").aliases
        return wald_tests(linear_rule(model), estimates, terms, aliases)
    collinear = {name for n in model.notices if n.kind == "collinearity" for name in n.columns}
    unknown = [
        term
        for term, span in terms.items()
        if ((aliased < span.start) | (aliased >= span.stop)).any()
        and not collinear.isdisjoint(model.recipe.names[span])
    ]
    if unknown:
        message = f"Other terms may repeat {listed(unknown)}; to test that, pass the training rows."
        warn([Notice("collinearity", tuple(unknown), message)])
    table = wald_tests(linear_rule(model), estimates, terms)
    is_known = ~pl.col("term").is_in(unknown)
    return table.select("term", pl.when(is_known).then(pl.exclude("term")))


def _outermost_terms(recipe: Recipe) -> dict[str, slice]:
    """Return the columns of the terms that no interaction contains, however it codes levels."""
    parts = [
        {f.expressions if isinstance(f, Values) else (type(f), f.column) for f in term.factors}
        for term in recipe.terms
    ]
    interactions = [factors for factors in parts if len(factors) > 1]
    return {
        term.label: span
        for term, span, factors in zip(recipe.terms, recipe.spans, parts, strict=True)
        if not any(factors < interaction for interaction in interactions)
    }
