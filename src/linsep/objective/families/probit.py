"""Probit regression: p(class 1) = Φ(score), the normal distribution function (PRML 4.3.5)."""

from statistics import NormalDist

import numpy as np

from linsep.base.arrays import Array
from linsep.model.normal import distance, log_density, mills_ratio
from linsep.objective.families.family import Family, LossTerms

# Beyond this distance the curvature is 1 to eight digits, and its formula has lost as many.
_FAR = 1e4


class Probit(Family):
    name = link = "probit"

    def terms(self, scores: Array, label: Array) -> LossTerms:
        """The loss is -log Φ(margin), and its slope is minus the hazard, φ / Φ."""
        sign = (2.0 * label - 1.0)[:, np.newaxis]
        margin = sign * scores
        x, is_right = distance(margin), margin > 0
        ratio, log_height = mills_ratio(x), log_density(x)
        density = np.exp(log_height)
        tail = ratio * density
        loss = -np.where(is_right, np.log1p(-tail), np.log(ratio) + log_height)
        hazard = np.where(is_right, density / (1 - tail), 1 / ratio)
        curvature = np.where(margin < -_FAR, 1.0, hazard * (hazard + margin.clip(-_FAR, _FAR)))
        return LossTerms(loss[:, 0], -sign * hazard, curvature)

    def neutral_scores(self, totals: Array) -> Array:
        rarer = NormalDist().inv_cdf(totals.min() / totals.sum())
        return np.array([rarer if totals[1] < totals[0] else -rarer])
