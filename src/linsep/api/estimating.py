"""The methods of `Model` that estimate effects, with their intervals and tests."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import polars as pl

from linsep.base.arrays import Array
from linsep.model.fitted import Fitted
from linsep.pipeline.results.error_options import ErrorOptions
from linsep.present.readable import readable

if TYPE_CHECKING:
    from linsep.present.odds_ratios import OddsRatios


class Estimating(Fitted):
    @readable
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

        A statistic that would mislead is null: all of those of a lasso, and those of a term that
        is aliased or has no finite estimate. The columns of a spline or another basis have no odds
        ratio, nor have other links than the logit. A ridge of up to 2,000 coefficients has the
        standard deviations and credible intervals of Laplace's posterior, and no `z` or `p_value`.

        Parameters
        ----------
        data : path or frame, optional
            The training rows. `cov`, `cluster`, profile intervals and a large ridge need them.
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
            the scale of the link; `odds_ratio`, `odds_ratio_low` and `odds_ratio_high`.
        """
        from linsep.pipeline.results.coefficients import coefficients

        return coefficients(self, ErrorOptions(data, cov, cluster, interval, level), terms)

    def covariance(
        self, data: Any = None, *, cov: str | None = None, cluster: str | None = None
    ) -> Array:
        """Return the covariance matrix of the rows of `coefficients()`, with NaN where it has none.

        The arguments are those of `coefficients`.
        """
        from linsep.pipeline.results.coefficients import covariance

        self.require_single_label("covariance")
        return covariance(self, ErrorOptions(data, cov, cluster))

    @readable
    def tests(
        self,
        data: Any = None,
        *,
        test: str | None = None,
        cov: str | None = None,
        cluster: str | None = None,
    ) -> pl.DataFrame:
        """Test each term as a whole, except those that an interaction contains.

        Each spline is also tested against a straight line, in a row that ends in "(non-linear)".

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
        from linsep.pipeline.results.coefficients import term_tests

        self.require_single_label("tests")
        return term_tests(self, ErrorOptions(data, cov, cluster), test)

    @readable
    def effects(
        self,
        data: Any,
        variables: str | Sequence[str] | None = None,
        *,
        by: str | Sequence[str] | None = None,
        scale: str = "difference",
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
            By default all but text, vectors and `by`.
        by : str or list of str, optional
            Average within each subgroup of these columns, which need not be in the model.
        scale : {"difference", "risk_ratio", "odds_ratio"}
            How the two average risks are compared. A number's ratio is for one unit more.
        cov, cluster, level
            As for `coefficients`. Standard errors come from the delta method.

        Returns
        -------
        polars.DataFrame
            `class`, `term`, `estimate`, `std_error`, `z`, `p_value`, `ci_low` and `ci_high`.
        """
        from linsep.pipeline.results.effects import effects_table

        self.require_single_label("effects")
        errors = ErrorOptions(data, cov, cluster, level=level)
        return effects_table(self, variables, by, scale, errors)

    @readable
    def contrast(
        self,
        first: Mapping[str, Any],
        second: Mapping[str, Any],
        data: Any = None,
        *,
        cov: str | None = None,
        cluster: str | None = None,
        interval: str | None = None,
        level: float = 0.95,
    ) -> pl.DataFrame:
        """Return the log odds at some values less those at others, through all terms.

        Parameters
        ----------
        first, second : dict
            Values of the same columns, such as {"dose": 5} and {"dose": 1}. Columns that cancel
            need not be given.
        data, cov, cluster, interval, level
            As for `coefficients`.

        Returns
        -------
        polars.DataFrame
            A row for each class against the baseline, with the numbers of `coefficients`.
        """
        from linsep.pipeline.results.contrasts import contrast

        self.require_single_label("contrast")
        return contrast(self, first, second, ErrorOptions(data, cov, cluster, interval, level))

    def odds_ratios(
        self,
        data: Any,
        variables: str | Sequence[str] | None = None,
        *,
        crude: bool = True,
        per: Mapping[str, float] | None = None,
        at: Mapping[str, Any] | None = None,
        labels: Mapping[str, str] | None = None,
        cov: str | None = None,
        cluster: str | None = None,
        interval: str | None = None,
        level: float = 0.95,
    ) -> "OddsRatios":
        """Return a paper's table: reference rows, events / n, and crude and adjusted odds ratios.

        A spline is compared at its quartiles, and a variable in an interaction at each level of
        the other. The result prints, has its numbers in `frame`, and has `save`.

        Parameters
        ----------
        data : path or frame
            The training rows.
        variables : str or list of str, optional
            Show only these, in this order.
        crude : bool, default=True
            Also fit each variable alone, to the same rows and with the same design.
        per : dict, optional
            The units of a number's ratio, such as {"age": 10}.
        at : dict, optional
            A variable's values to compare, the reference first, such as {"age": [50, 30, 70]}.
        labels : dict, optional
            What to call each variable.
        cov, cluster, interval, level
            As for `coefficients`.
        """
        from linsep.pipeline.results.odds_ratios import odds_ratios

        self.require_single_label("odds_ratios")
        errors: dict[str, Any] = {"cov": cov, "cluster": cluster, "interval": interval}
        return odds_ratios(
            self, data, variables, crude=crude, per=per, at=at, labels=labels, level=level, **errors
        )

    @readable
    def predict_interval(
        self,
        new: Any,
        data: Any = None,
        *,
        cov: str | None = None,
        cluster: str | None = None,
        level: float = 0.95,
    ) -> pl.DataFrame:
        """Return probabilities with confidence intervals, or for a ridge with credible intervals.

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
        from linsep.pipeline.results.row_tables import interval_table

        self.require_single_label("predict_interval")
        return interval_table(self, new, ErrorOptions(data, cov, cluster, level=level))

    @readable
    def diagnostics(self, data: Any) -> pl.DataFrame:
        """Return the influence of each training row, as R's `hatvalues` and `cooks.distance` do.

        Returns
        -------
        polars.DataFrame
            `row` (its position in `data`, from 0), `leverage`, `cooks_distance` and
            `deviance_residual`. Rows that the fit left out are absent.
        """
        from linsep.pipeline.results.row_tables import diagnostics_table

        self.require_single_label("diagnostics")
        return diagnostics_table(self, data)

    @readable
    def vif(self) -> pl.DataFrame:
        """Return each term's variance inflation factor, generalised as in R's `car::vif`.

        Returns
        -------
        polars.DataFrame
            `term`, `df`, `vif`, and `std_error_factor`, which is `vif ** (1 / (2 * df))` and can
            be compared between terms with different numbers of columns.
        """
        from linsep.pipeline.results.coefficients import inflation_factors

        self.require_single_label("vif")
        return inflation_factors(self)

    @readable
    def variances(self, level: float = 0.95) -> pl.DataFrame:
        """Return how much the groups of each random intercept differ, on the scale of the link.

        Returns
        -------
        polars.DataFrame
            `term`, `groups`, `variance`, `std_dev` with its interval `ci_low` to `ci_high`, and
            `icc`: the term's share of the latent variance that the fixed effects leave.
        """
        from linsep.inference.random_intercepts import variance_table

        return variance_table(self, level)

    @readable
    def group_effects(self) -> pl.DataFrame:
        """Return each group's most probable random intercept, as lme4's `ranef` does.

        Returns
        -------
        polars.DataFrame
            `term`, `group`, `estimate` and `std_error`, which takes all parameters as known.
        """
        from linsep.inference.random_intercepts import group_table

        return group_table(self)
