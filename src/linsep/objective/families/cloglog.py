"""The complementary log-log model: p(class 1) = 1 - exp(-exp(score)).

That is the chance of at least one event of a Poisson process whose rate is exp(score).
"""

import numpy as np

from linsep.base.arrays import Array
from linsep.model.links import LEAST_LOG_RATE
from linsep.objective.families.family import Family, LossTerms

# Above this score class 0's loss goes on as a parabola, so that a trial step cannot overflow. No
# fit ends there, since one such row would cost 1e17.
_GREATEST_LOG_RATE = 40.0
# Below this rate, a series replaces a difference that would lose its digits.
_SMALL_RATE = 1e-4


class Cloglog(Family):
    name, link = "complementary log-log", "cloglog"

    def terms(self, scores: Array, label: Array) -> LossTerms:
        score, is_event = scores[:, 0], label == 1
        rate = np.exp(score.clip(LEAST_LOG_RATE, _GREATEST_LOG_RATE))
        below = np.maximum(LEAST_LOG_RATE - score, 0)
        above = np.maximum(score - _GREATEST_LOG_RATE, 0)

        survival, chance = np.exp(-rate), -np.expm1(-rate)
        log_chance = np.where(rate > 1, np.log1p(-np.minimum(survival, 0.5)), np.log(chance))
        hazard = rate * survival / chance
        excess = np.where(rate < _SMALL_RATE, rate * (1 / 2 + rate / 12), hazard + rate - 1)

        loss = np.where(is_event, below - log_chance, rate * (1 + above + np.square(above) / 2))
        slope = np.where(is_event, -hazard, rate * (1 + above))
        curvature = np.where(is_event, hazard * excess, rate)
        return LossTerms(loss, slope[:, np.newaxis], curvature[:, np.newaxis])

    def neutral_scores(self, totals: Array) -> Array:
        return np.log(np.log1p(totals[1:] / totals[0]))
