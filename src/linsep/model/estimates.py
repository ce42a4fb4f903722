"""What a model keeps of its fit's uncertainty, so that it can print its table without the rows."""

from dataclasses import dataclass, replace

import numpy as np

from linsep.base.arrays import Array
from linsep.base.errors import InputError
from linsep.base.notices import Notice
from linsep.model.covariance import Covariance


@dataclass(frozen=True)
class FitStatistics:
    """Measures of a fit on its training rows. One that would mislead is None.

    Attributes
    ----------
    n_obs : int
        Rows, each counted as often as its count says; or groups, for grouped counts.
    df_residual : int
    log_lik : float
        For grouped counts it includes the binomial coefficients.
    log_lik_bernoulli : float
        The same without them.
    deviance, null_deviance : float
        The null model keeps the intercept and the offset.
    pseudo_r2, nagelkerke_r2 : float
        McFadden's and Nagelkerke's measures.
    aic, bic, lr_statistic, lr_df, lr_p_value : float or None
        The last three test the model against the null model. All need a maximised likelihood, so
        they are None for Firth's method, sampling weights, clusters and bounds.
    penalised_log_lik : float or None
        What Firth's method maximised.
    """

    n_obs: int
    df_residual: int
    log_lik: float
    log_lik_bernoulli: float
    deviance: float
    null_deviance: float
    pseudo_r2: float
    nagelkerke_r2: float
    aic: float | None = None
    bic: float | None = None
    lr_statistic: float | None = None
    lr_df: int | None = None
    lr_p_value: float | None = None
    penalised_log_lik: float | None = None


@dataclass(frozen=True)
class Profile:
    """Limits for each contrast, and perhaps the signed root of its likelihood-ratio statistic."""

    level: float
    low: Array
    high: Array
    z: Array | None


@dataclass(frozen=True)
class GroupVariances:
    """The standard deviation of each random intercept, and the standard error of that."""

    std_dev: Array
    std_error: Array
    fixed_log_likelihood: float  # with all groups' effects at 0, which tells the training rows


@dataclass(frozen=True)
class Estimates:
    """The uncertainty of an unpenalised or Firth fit.

    Arrays have the intercept in row 0, and a column for each class against the first.
    """

    method: str  # "likelihood" or "firth"
    cov: str  # "model", "hc0" under sampling weights, or "cluster"
    covariance: Covariance | None
    free: Array  # rows that are estimated: not aliased, at a bound, or an intercept left out
    separated: Array  # contrasts that have no finite maximum-likelihood estimate
    limits: Array  # the sign of the infinity that a contrast runs to, where that is known
    statistics: FitStatistics
    profile: Profile | None = None
    notices: tuple[Notice, ...] = ()
    n_clusters: int | None = None
    n_strata: int = 1
    at_bound: Array | None = None  # in a fit with bounds, the rows that lie on one
    variances: GroupVariances | None = None

    @property
    def df(self) -> int | None:
        """The degrees of freedom of t, if errors are clustered."""
        return None if self.n_clusters is None else self.n_clusters - self.n_strata

    @property
    def left_out(self) -> Array:
        """Mark the rows that have no value: aliased ones, and an intercept that was left out."""
        return ~self.free if self.at_bound is None else ~(self.free | self.at_bound)

    @property
    def finite(self) -> Array:
        """Mark the contrasts that have an estimate, with its uncertainty."""
        return self.free[:, np.newaxis] & (~self.separated | (self.method == "firth"))

    def mask(self, columns: slice) -> Array:
        """Mark the free contrasts of a term, given its columns."""
        mask = np.zeros(self.separated.shape, bool)
        mask[1:][columns] = self.free[1:, np.newaxis][columns]
        return mask

    def with_covariance(
        self, cov: str, covariance: Covariance, n_clusters: int | None = None, n_strata: int = 1
    ) -> "Estimates":
        changed = replace(self, cov=cov, covariance=covariance, profile=None)
        return replace(changed, n_clusters=n_clusters, n_strata=n_strata)

    def require_covariance(self) -> Covariance:
        if self.covariance is None:
            cause = "the classes are separated" if self.separated.any() else "it is too large"
            raise InputError(f"This model has no standard errors, because {cause}.")
        return self.covariance
