"""Confidence intervals for predicted probabilities."""

import numpy as np

from linsep.base.arrays import Array
from linsep.designs import Design
from linsep.model.links import LOGIT
from linsep.objective.covariance import Covariance
from linsep.objective.hessian import linear_scores
from linsep.objective.information import with_baseline


def probability_intervals(
    design: Design, offset: Array | None, contrasts: Array, covariance: Covariance, quantile: float
) -> Array:
    """Return each class's probability, lower limit and upper limit, side by side.

    The interval is Wald's for the class's log odds against the rest, so it stays within 0 and 1.
    """
    shift = 0 if offset is None else offset[:, np.newaxis]
    scores = with_baseline(linear_scores(design, contrasts) + shift)
    variance, n_classes = covariance.of_scores(design), scores.shape[1]
    columns = []
    for k in range(n_classes):
        others = np.delete(scores, k, axis=1)
        log_shares = LOGIT.log_proba(others) if n_classes > 2 else np.zeros_like(others)
        log_odds = scores[:, k] - (others - log_shares)[:, 0]
        slope = np.insert(-np.exp(log_shares), k, 1, axis=1)[:, 1:]
        std_error = np.sqrt(np.maximum(np.einsum("is,ist,it->i", slope, variance, slope), 0))
        for side in (0, -quantile, quantile):
            columns.append(LOGIT.proba((log_odds + side * std_error)[:, np.newaxis])[:, 1])
    return np.column_stack(columns)
