"""Estimating the uncertainty of an unpenalised or Firth fit."""

from dataclasses import replace
from functools import partial

import numpy as np

from linsep.base.blas import serial_blas
from linsep.base.notices import Notice, listed
from linsep.classifiers.glm.firth import firth_likelihood
from linsep.classifiers.glm.fit import GlmFit
from linsep.inference.clusters import Clusters, cluster_covariance
from linsep.inference.profile import Maximum
from linsep.inference.sandwich import robust_covariance
from linsep.inference.statistics import GroupedTerms, fit_statistics, greatest_log_lik
from linsep.model.covariance import TooManyParameters
from linsep.model.estimates import Estimates
from linsep.moments.weights import per_observation
from linsep.objective.families import family_of
from linsep.objective.information import as_contrasts, block_likelihood, free_rows, information
from linsep.sources.source import Source


@serial_blas()
def estimate(
    source: Source,
    fit: GlmFit,
    *,
    method: str = "likelihood",
    fit_intercept: bool = True,
    groups: GroupedTerms | None = None,
    clusters: Clusters | None = None,
) -> Estimates:
    rule, contrasts = fit.rule, as_contrasts(fit.rule.parameters)
    family = family_of(rule).for_classes(source.n_classes)
    free = free_rows(source.n_columns, fit_intercept, fit.aliased)
    at_bound = None if fit.at_bound is None else np.append(False, fit.at_bound)
    if at_bound is not None:
        free &= ~at_bound
    source, weights = per_observation(source)
    separation, is_firth = fit.separation, method == "firth"
    separated, limits = np.zeros(contrasts.shape, bool), np.zeros(contrasts.shape)
    if separation:
        separated = separation.undetermined
        if separation.signs and not is_firth:
            limits[np.array(separation.columns) + 1, 0] = separation.signs

    cov = "cluster" if clusters is not None else "model" if weights.are_counts else "hc0"
    notices, local, covariance, profile = [], None, None, None
    n_clusters, n_strata = None, 1
    if fit.at_bound is not None and fit.at_bound.any():
        held = tuple(source.names[j] for j in np.flatnonzero(fit.at_bound).tolist())
        message = f"At a bound, and so without a standard error: {listed(held)}."
        notices.append(Notice("inference", held, message))
    try:
        if is_firth or not separated[free].all():
            local = information(source, family, contrasts, free)
            if clusters is not None:
                covariance, n_clusters, n_strata = cluster_covariance(
                    clusters, rule, local.covariance, weights
                )
            elif cov == "hc0":
                covariance = robust_covariance(source, rule, local.covariance, weights, cov)
            else:
                covariance = local.covariance
    except TooManyParameters as error:
        notices.append(Notice("inference", (), f"There are no standard errors. {error}"))
    log_lik = local.log_lik if local else source.sum_over(block_likelihood, family, contrasts)[0]

    is_profiled = is_firth and cov == "model"
    if is_profiled and _is_quick_to_profile(source.n_rows, int(free.sum())):
        maximum = Maximum(partial(firth_likelihood, source, free), contrasts)
        profile = maximum.profile(free[:, np.newaxis], 0.95, True)
    elif is_profiled and separation:
        message = (
            "Wald intervals mislead for separated terms, so they have none. Profile intervals "
            "take longer on a table of this size: ask for coefficients(data, interval='profile', "
            "terms=[...])."
        )
        notices.append(Notice("inference", (), message))

    statistics = fit_statistics(
        log_lik,
        greatest_log_lik(source, family, weights, free[:1]),
        int(free.sum()) * contrasts.shape[1] + family.unfixed.n_extra,
        source.n_classes - 1 if fit_intercept else 0,
        weights,
        groups,
        is_likelihood=cov == "model" and at_bound is None,
        penalty=local.log_det / 2 if is_firth and local else None,
    )
    found = Estimates(method, cov, covariance, free, separated, limits, statistics, profile)
    found = replace(found, at_bound=at_bound)
    return replace(found, notices=tuple(notices), n_clusters=n_clusters, n_strata=n_strata)


def _is_quick_to_profile(n_rows: int, n_parameters: int) -> bool:
    """Each coefficient takes some 40 evaluations. This allows about a second for them all."""
    return n_parameters * (n_rows + 2000) * (n_parameters**2 + 750) <= 2e8
