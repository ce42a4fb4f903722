"""Confidence intervals for predicted probabilities."""

import numpy as np

from linsep.base.arrays import Array
from linsep.designs import Design
from linsep.model.covariance import Covariance
from linsep.model.links import LOGIT
from linsep.model.rules import LinearRule


def probability_intervals(
    design: Design, offset: Array | None, rule: LinearRule, covariance: Covariance, quantile: float
) -> Array:
    """Return each class's probability, lower limit and upper limit, side by side.

    The interval is Wald's for the score, or with more than two classes for the class's log odds
    against the rest, so it stays within 0 and 1. `covariance` is that of the contrasts.
    """
    scores, variance = rule.scores(design, offset), covariance.of_scores(design)
    if scores.shape[1] == 1:
        reach = quantile * np.sqrt(variance[:, 0])
        proba, low, high = (rule.inverse_link.proba(scores + side * reach) for side in (0, -1, 1))
        return np.column_stack(
            [proba[:, 0], high[:, 0], low[:, 0], proba[:, 1], low[:, 1], high[:, 1]]
        )
    columns = []
    for k in range(scores.shape[1]):
        others = np.delete(scores, k, axis=1)
        log_shares = LOGIT.log_proba(others)
        log_odds = scores[:, k] - (others - log_shares)[:, 0]
        slope = np.insert(-np.exp(log_shares), k, 1, axis=1)[:, 1:]
        std_error = np.sqrt(np.maximum(np.einsum("is,ist,it->i", slope, variance, slope), 0))
        for side in (0, -quantile, quantile):
            columns.append(LOGIT.proba((log_odds + side * std_error)[:, np.newaxis])[:, 1])
    return np.column_stack(columns)
