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
from linsep.base.notices import Column
from linsep.classifiers.bayes import class_priors, linear_rule, log_priors
from linsep.classifiers.column_groups import ColumnGroup
from linsep.classifiers.fit import Fit
from linsep.classifiers.gaussian.covariance import ClassCovariance
from linsep.classifiers.gaussian.fisher import Directions, best_directions
from linsep.classifiers.gaussian.gaussians import (
    Diagonal,
    Gaussians,
    Shrinkage,
    fit_gaussians,
    rank_notices,
)
from linsep.classifiers.gaussian.spikes import regularised
from linsep.sources.source import Source


@dataclass(frozen=True, kw_only=True)
class LdaFit(Fit):
    priors: Array
    gaussians: Gaussians
    centre: Array
    covariance: ClassCovariance
    directions: Directions


def fit_lda(
    source: Source,
    *,
    priors: Any = None,
    shrinkage: Shrinkage = None,
    full: bool = False,
    groups: Sequence[ColumnGroup] = (),
) -> LdaFit:
    """Given a table's `groups`, rare levels and flags are kept from deciding the class."""
    gaussians = fit_gaussians(source, pooled=can_pool(priors, shrinkage), full=full)
    gaussians, notices = regularised(gaussians.pooled() if groups else gaussians, source, groups)
    fit = solve_lda(gaussians, source.names, priors, shrinkage, source)
    return replace(fit, notices=(*notices, *fit.notices))


def solve_lda(
    gaussians: Gaussians,
    names: Sequence[Column],
    priors: Any = None,
    shrinkage: Shrinkage = None,
    source: Source | None = None,
) -> LdaFit:
    priors = class_priors(gaussians.count, priors)
    seen = gaussians.count > 0
    shares = priors * seen / priors[seen].sum()
    if shrinkage == "diagonal" or isinstance(shrinkage, Diagonal):
        covariance = gaussians.pooled().shrunk(shrinkage).shared()
    else:
        covariance = gaussians.shrunk(shrinkage, source).shared(shares if shrinkage else None)

    centre = shares @ gaussians.mean
    differences = (gaussians.mean - centre).T * seen
    solved = covariance.solve(differences, gaussians.overall.spread)
    coef = solved.solution.T
    intercept = (
        -0.5 * np.vecdot(coef, differences.T) + log_priors(priors, gaussians.count) - coef @ centre
    )

    return LdaFit(
        linear_rule(coef, intercept),
        tuple(rank_notices(solved, gaussians, names)),
        priors=priors,
        gaussians=gaussians,
        centre=centre,
        covariance=covariance,
        directions=best_directions(differences, solved.solution, shares),
    )


def can_pool(priors: Any, shrinkage: Shrinkage) -> bool:
    """Shrunk covariances are averaged by the priors, and Ledoit-Wolf shrinks each on its own."""
    return not shrinkage or shrinkage == "diagonal" or (priors is None and shrinkage != "auto")
