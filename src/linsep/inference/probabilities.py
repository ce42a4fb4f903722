"""Confidence intervals for predicted probabilities."""

import numpy as np

from linsep.base.arrays import Array, ratio
from linsep.designs import Categorical, Design
from linsep.model.covariance import Covariance
from linsep.model.links import LOGIT, WithinSet, sigmoid
from linsep.model.rules import LinearRule


def probability_intervals(
    design: Design,
    offset: Array | None,
    rule: LinearRule,
    covariance: Covariance,
    quantile: float,
    sets: Array | None = None,
) -> Array:
    """Return each class's probability, lower limit and upper limit, side by side.

    The interval is Wald's for the score, or with more than two classes for the class's log odds
    against the rest, so it stays within 0 and 1. `covariance` is that of the contrasts.
    """
    scores = rule.scores(design, offset)
    if rule.spacings is not None:
        from linsep.inference.ordinal import class_intervals

        return class_intervals(design, scores, rule, covariance, quantile)
    if sets is None:
        link, variance = rule.inverse_link, covariance.of_scores(design)
    else:
        link, (scores, variance) = LOGIT, _against_the_set(design, scores, covariance, sets)
    if scores.shape[1] == 1:
        reach = quantile * np.sqrt(variance[:, 0])
        proba, low, high = (link.proba(scores + side * reach) for side in (0, -1, 1))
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
            columns.append(sigmoid(log_odds + side * std_error))
    return np.column_stack(columns)


def _against_the_set(
    design: Design, scores: Array, covariance: Covariance, sets: Array
) -> tuple[Array, Array]:
    """Return each row's log odds of being its set's case, and their variance."""
    rest, chance = WithinSet.chances(scores, sets).T
    members, variance = Categorical(sets, sets.max(initial=0) + 1), np.zeros(len(sets))
    for direction in covariance.factor[1:, 0].T:
        moves = design.matvec(direction)
        variance += np.square(moves - members.rmatvec(chance * moves)[sets])
    with np.errstate(divide="ignore"):  # a row that is alone in its set is sure to be the case
        log_odds = np.log(chance) - np.log(rest)
    return log_odds[:, np.newaxis], ratio(variance, rest**2).reshape(-1, 1, 1)
