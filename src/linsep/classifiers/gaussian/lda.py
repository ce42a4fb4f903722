"""Linear discriminant analysis: Gaussian classes that share one covariance Σ (PRML 4.2.1).

The quadratic terms of the log densities are the same in every class and cancel, which leaves

    a_k(x) = w_kᵀx + w_k0,   w_k = Σ⁻¹m_k,   w_k0 = -½ m_kᵀΣ⁻¹m_k + log p(C_k).

Means are measured from their average. That changes no probability, and keeps digits.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from linsep.base.arrays import Array
from linsep.classifiers.bayes import class_priors, linear_rule, log_priors
from linsep.classifiers.column_groups import ColumnGroup
from linsep.classifiers.fit import Fit
from linsep.classifiers.gaussian.covariance import ClassCovariance
from linsep.classifiers.gaussian.discriminant import Discriminant
from linsep.classifiers.gaussian.fisher import Directions, best_directions
from linsep.classifiers.gaussian.gaussians import (
    Diagonal,
    Gaussians,
    rank_notices,
)
from linsep.classifiers.gaussian.spikes import regularised
from linsep.classifiers.specs.base import is_high_dimensional
from linsep.sources.source import Source


@dataclass(frozen=True, kw_only=True)
class LdaFit(Fit):
    priors: Array
    gaussians: Gaussians
    centre: Array
    covariance: ClassCovariance
    directions: Directions


@dataclass(frozen=True, kw_only=True)
class Lda(Discriminant):
    title: str = "Linear discriminant analysis"
    priors: Any = None

    def solve(self, gaussians: Gaussians, source: Source, is_whole: bool = True) -> LdaFit:
        priors, shrinkage = class_priors(gaussians.count, self.priors), self.shrinkage
        seen = gaussians.count > 0
        shares = priors * seen / priors[seen].sum()
        if shrinkage == "diagonal" or isinstance(shrinkage, Diagonal):
            covariance = gaussians.pooled().shrunk(shrinkage).shared()
        else:
            shrunk = gaussians.shrunk(shrinkage, source if is_whole else None)
            covariance = shrunk.shared(shares if shrinkage else None)

        centre = shares @ gaussians.mean
        differences = (gaussians.mean - centre).T * seen
        solved = covariance.solve(differences, gaussians.overall.std)
        coef = solved.solution.T
        intercept = (
            -0.5 * np.vecdot(coef, differences.T)
            + log_priors(priors, gaussians.count)
            - coef @ centre
        )

        return LdaFit(
            linear_rule(coef, intercept),
            tuple(rank_notices(solved, gaussians, source.names)),
            priors=priors,
            gaussians=gaussians,
            centre=centre,
            covariance=covariance,
            directions=best_directions(differences, solved.solution, shares),
        )

    def can_pool(self, n_classes: int) -> bool:
        """Shrunk covariances are averaged by the priors, and Ledoit-Wolf shrinks each alone."""
        if not self.shrinkage or self.shrinkage == "diagonal":
            return True
        return self.priors is None and self.shrinkage != "auto"

    def calibrates_on_held_out(self, source: Source, groups: Sequence[ColumnGroup]) -> bool:
        """With penalty="none", the probabilities stay the textbook's."""
        return self.penalty.kind != "none" and is_high_dimensional(source, groups)

    def _fit(self, source: Source, groups: Sequence[ColumnGroup]) -> LdaFit:
        found = self._estimate(source)
        gaussians, notices = regularised(found.pooled() if groups else found, source, groups)
        fit = self.solve(gaussians, source)
        return replace(fit, notices=(*notices, *fit.notices))
