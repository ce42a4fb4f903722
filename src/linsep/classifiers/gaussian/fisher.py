"""Fisher's linear discriminant (PRML 4.1.4 and 4.1.6).

Project x to y = wᵀx, so that the class means lie far apart while each class stays narrow:

    J(w) = wᵀS_B w / wᵀS_W w,   largest at   w ∝ S_W⁻¹(m_2 - m_1).

With K classes there are K - 1 such directions, the leading eigenvectors of S_W⁻¹S_B. A direction
is not yet a classifier, so Gaussians are fitted to the projected classes.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from linsep.base.arrays import Array, ratio
from linsep.base.checks import check_number
from linsep.base.errors import InputError
from linsep.classifiers.bayes import class_priors, linear_rule, log_priors
from linsep.classifiers.fit import Fit
from linsep.classifiers.gaussian.discriminant import Discriminant
from linsep.classifiers.gaussian.gaussians import Gaussians, rank_notices
from linsep.model.rules import LinearRule
from linsep.sources.source import Source


class Directions(NamedTuple):
    """Columns along which a class has variance 1, and the class means' variance along each."""

    axes: Array
    separation: Array


@dataclass(frozen=True, kw_only=True)
class FisherFit(Fit):
    """`directions` has rows of unit length. `criterion` is J, summed over them."""

    gaussians: Gaussians
    directions: Array
    criterion: float


@dataclass(frozen=True, kw_only=True)
class Fisher(Discriminant):
    title: str = "Fisher's linear discriminant"
    n_components: int | None = None

    scores_are_log_odds = False

    def solve(self, gaussians: Gaussians, source: Source, is_whole: bool = True) -> FisherFit:
        count, centre = gaussians.count, gaussians.overall.mean
        priors = class_priors(count)
        shrunk = gaussians.shrunk(self.shrinkage, source if is_whole else None)
        differences = (gaussians.mean - centre).T * (count > 0)
        solved = shrunk.shared().solve(differences, gaussians.overall.std)
        axes, separation = best_directions(differences, solved.solution, priors)
        kept = count_components(self.n_components, axes)
        axes, criterion = axes[:, :kept], float(separation[:kept].sum())
        directions = ratio(axes, np.linalg.norm(axes, axis=0)).T

        if len(count) == 2 and directions.any():
            # The last class projects higher.
            directions *= np.sign(directions @ (differences[:, 1] - differences[:, 0]))
            variances = np.array([c.variance_along(directions[0]) for c in shrunk.covariances])
            cut = threshold(gaussians.mean @ directions[0], variances, priors)
            rule = LinearRule(directions, np.array([-cut]))
            criterion /= count.sum() * priors.prod()  # two classes' S_B has no weights
        else:
            # The projected classes share the covariance I, so the nearest mean wins.
            projected = differences.T @ axes
            coef = projected @ axes.T
            intercept = -0.5 * np.vecdot(projected, projected) + log_priors(priors, count)
            rule = linear_rule(coef, intercept - coef @ centre)

        notices = tuple(rank_notices(solved, gaussians, source.names))
        return FisherFit(
            rule, notices, gaussians=gaussians, directions=directions, criterion=criterion
        )

    def can_pool(self, n_classes: int) -> bool:
        """The threshold needs both classes' own variances, and so does Ledoit-Wolf shrinkage."""
        return n_classes > 2 and self.shrinkage != "auto"


def best_directions(differences: Array, solved: Array, priors: Array) -> Directions:
    """Return the eigenvectors of Σ⁻¹B, where B = Σ_k p(C_k) g_k g_kᵀ and `solved` is Σ⁻¹ g.

    They are combinations of the columns of `solved`, so a K x K problem finds them.
    """
    root = np.sqrt(priors)
    separation, mixtures = np.linalg.eigh((differences * root).T @ (solved * root))
    most = min(len(priors) - 1, len(differences))
    separation, mixtures = separation[::-1][:most], mixtures[:, ::-1][:, :most]
    separation = np.where(separation > 1e-14 * separation[0], separation, 0)
    axes = ratio((solved * root) @ mixtures, np.sqrt(separation))
    largest = axes[np.abs(axes).argmax(axis=0), np.arange(most)]
    return Directions(axes * np.sign(largest), separation)


def threshold(mean: Array, variance: Array, priors: Array) -> float:
    """Return the y at which p(C_2) N(y | μ_2, σ_2²) rises above p(C_1) N(y | μ_1, σ_1²)."""
    middle, half_distance = mean.mean(), (mean[1] - mean[0]) / 2
    log_odds = np.log(priors[1] / priors[0])
    if variance.min() > 1e-12 * half_distance**2:
        # About the middle, the log of their ratio is a y² + b y + c.
        a = (1 / variance[0] - 1 / variance[1]) / 2
        b = half_distance * (1 / variance).sum()
        c = a * half_distance**2 + log_odds + np.log(variance[0] / variance[1]) / 2
        if b * b >= 4 * a * c:
            return float(middle - 2 * c / (b + np.sqrt(b * b - 4 * a * c)))
    # A class has no variance, or the curves never cross: let the classes share a variance.
    return float(middle - (priors @ variance) * log_odds / (2 * half_distance))


def between_differences(count: Array, mean: Array) -> Array:
    """Return G with GᵀG = S_B: (m_2 - m_1)(m_2 - m_1)ᵀ, or else Σ_k N_k (m_k - m)(m_k - m)ᵀ."""
    if len(count) == 2:
        return np.diff(mean, axis=0)
    return np.sqrt(count)[:, np.newaxis] * (mean - class_priors(count) @ mean)


def count_components(wanted: int | None, axes: Array) -> int:
    most = axes.shape[1]
    check_number(wanted, "n_components", 1, whole=True, or_else=(None,))
    if wanted is not None and wanted > most:
        raise InputError(
            f"n_components cannot be larger than min(n_features, n_classes - 1), which is {most}."
        )
    return wanted or most
