"""A Gaussian for each class, by maximum likelihood (PRML 4.2.2), and ways to shrink it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np

from linsep.base.arrays import Array, ratio
from linsep.base.errors import InputError
from linsep.base.notices import Column, Notice, listed
from linsep.classifiers.gaussian.covariance import ClassCovariance, FullCovariance, Solved
from linsep.classifiers.gaussian.wide_covariance import WideCovariance, all_rows
from linsep.model.gaussian_rules import precision_of, squared_distances
from linsep.moments.by_class import (
    ClassMoments,
    Moments,
    PooledMoments,
    class_moments,
    column_moments,
    pooled_moments,
    steady_centre,
)
from linsep.moments.scaling import Scaling
from linsep.sources.source import Block, Source, add_up


@dataclass(frozen=True)
class Diagonal:
    """Shrinks as "diagonal" does, but the columns in each span aim at their mean variance.

    That suits a text's n-grams, most of which are too rare to have a variance of their own.
    """

    spans: Sequence[slice] = ()


# None, a share from 0 to 1, "auto" (Ledoit and Wolf), "diagonal" or a `Diagonal`.
Shrinkage: TypeAlias = float | str | Diagonal | None

MOST_VALUES = 2**27  # 1 GiB of covariances
MOST_WIDE_ROWS = 5000
_FEWEST_WIDE_COLUMNS = 500


@dataclass(frozen=True)
class Gaussians:
    """Class counts and means, with a covariance for each class or a single, pooled one."""

    count: Array
    mean: Array
    overall: Scaling
    covariances: Sequence[ClassCovariance]

    @staticmethod
    def of(moments: Moments) -> "Gaussians":
        count, scatter = moments.count, moments.scatter
        if scatter.ndim == 2:
            matrices = scatter[np.newaxis] / count.sum()
        else:
            matrices = ratio(scatter, count[:, np.newaxis, np.newaxis])
        return Gaussians(count, moments.mean, moments.overall, [*map(FullCovariance, matrices)])

    def __add__(self, other: "Gaussians") -> "Gaussians":
        return Gaussians.of(self._moments() + other._moments())

    @property
    def is_full(self) -> bool:
        return isinstance(self.covariances[0], FullCovariance)

    def _moments(self) -> Moments:
        matrices = np.array([covariance.to_matrix() for covariance in self.covariances])
        if len(matrices) == 1:
            return PooledMoments(self.count, self.mean, matrices[0] * self.count.sum())
        return ClassMoments(self.count, self.mean, matrices * self.count.reshape(-1, 1, 1))

    def shared(self, shares: Array | None = None) -> ClassCovariance:
        """Average the covariances, by default in proportion to the counts."""
        if len(self.covariances) == 1:
            return self.covariances[0]
        shares = self.count / self.count.sum() if shares is None else shares
        return add_up(c.blended(share) for c, share in zip(self.covariances, shares, strict=True))

    def pooled(self) -> "Gaussians":
        return replace(self, covariances=[self.shared()])

    def shrunk(self, shrinkage: Shrinkage, source: Source | None = None) -> "Gaussians":
        """Move each covariance towards a diagonal one. Only "auto" reads the rows again."""
        if not shrinkage:
            return self
        if shrinkage == "auto":
            return replace(self, covariances=self._ledoit_wolf(source))
        if shrinkage == "diagonal":
            shrinkage = Diagonal()
        if isinstance(shrinkage, Diagonal):
            return replace(self, covariances=self._towards_diagonal(shrinkage.spans))
        share = float(shrinkage)
        blends = [c.blended(1 - share, share * c.variances.mean()) for c in self.covariances]
        return replace(self, covariances=blends)

    def _towards_diagonal(self, spans: Sequence[slice]) -> list[ClassCovariance]:
        """Imagine D more rows, in which the columns keep their variances but are uncorrelated."""
        pooled = len(self.covariances) == 1
        counts = self.count.sum(keepdims=True) if pooled else self.count
        variances = (counts / counts.sum()) @ [c.variances for c in self.covariances]
        for span in spans:
            varies = self.overall.std[span] > 0
            variances[span] = varies * variances[span].sum() / max(varies.sum(), 1)
        variances = np.maximum(variances, 1e-6 * np.square(self.overall.std))
        n_columns = np.count_nonzero(self.overall.std)
        shares = ratio(float(n_columns), n_columns + counts)
        return [
            c.blended(1 - s, s * variances) for c, s in zip(self.covariances, shares, strict=True)
        ]

    def _ledoit_wolf(self, source: Source | None) -> list[ClassCovariance]:
        """Shrink each class's correlations by the share of them that is sampling noise.

        Ledoit and Wolf (2004), on columns standardised within the class.
        """
        if source is None:
            raise InputError(
                "shrinkage='auto' reads all rows twice, which partial_fit cannot do. "
                "Use shrinkage='diagonal', or a number."
            )
        variances = np.array([c.variances for c in self.covariances])
        variances[Scaling(1.0, self.mean, variances).std == 0] = 0
        precision = precision_of(variances)
        fourth = ratio(source.sum_over(_fourth_powers, self.mean, precision), self.count)
        blends = []
        for k, covariance in enumerate(self.covariances):
            varies = variances[k] > 0
            norm = covariance.squared_norm(np.sqrt(precision[k]))
            noise = (fourth[k] - norm) / (self.count[k] or 1)
            distance = norm - varies.sum() * varies.mean()
            share = float(np.clip(noise / distance, 0, 1)) if distance > 1e-12 else 0.0
            target = varies.mean() * np.where(varies, variances[k], 1)
            blends.append(covariance.blended(1 - share, share * target))
        return blends


def fit_gaussians(source: Source, *, pooled: bool, full: bool = False) -> Gaussians:
    """Estimate the Gaussians in one pass. `full` asks for covariances as matrices, if wide too."""
    n_rows, n_columns = source.n_rows, source.n_columns
    is_wide = n_columns > max(n_rows, _FEWEST_WIDE_COLUMNS)
    if is_wide and not full and n_rows <= MOST_WIDE_ROWS:
        return _wide_gaussians(source)
    return Gaussians.of(full_moments(source, pooled=pooled))


def full_moments(source: Source, *, pooled: bool) -> Moments:
    check_room(source, source.n_columns**2 * (1 if pooled else source.n_classes))
    return source.sum_over(pooled_moments if pooled else class_moments, source.n_classes)


def check_room(source: Source, n_values: int) -> None:
    if n_values > MOST_VALUES:
        raise InputError(
            f"The full covariance of {source.n_columns:,} columns and {source.n_rows:,} rows needs "
            f"{n_values / 2**27:,.1f} GiB of memory, and the limit is 1 GiB. Use naive Bayes or "
            "logistic regression, which need no covariance, or use fewer columns."
        )


def rank_notices(solved: Solved, gaussians: Gaussians, names: Sequence[Column]) -> list[Notice]:
    """Say which columns made the shared covariance singular."""
    n_rows, n_classes = gaussians.count.sum(), len(gaussians.count)
    too_few_rows = 1 < n_rows - n_classes < np.count_nonzero(gaussians.overall.std)
    notices = []
    if columns := tuple(names[j] for j in solved.separating.tolist()):
        cause = (
            "there are more columns than rows to estimate it from"
            if too_few_rows
            else f"columns {listed(columns)} differ between classes, but (alone or combined) do "
            "not vary within them"
        )
        message = (
            f"The within-class scatter is singular: {cause}. The directions without spread decide "
            "the class, and probabilities are near 0 or 1. Check for a leaked label, or use "
            "shrinkage='diagonal' or 'auto'."
        )
        notices.append(Notice("singular-scatter", columns, message))
    return notices if too_few_rows else notices + redundancy_notices(solved.redundant, names)


def redundancy_notices(redundant: Array, names: Sequence[Column]) -> list[Notice]:
    columns = tuple(names[j] for j in redundant.tolist())
    message = (
        f"Columns {listed(columns)} are exact combinations of each other. Predictions are "
        "unaffected, but their separate coefficients mean nothing."
    )
    return [Notice("collinearity", columns, message)] if columns else []


def _wide_gaussians(source: Source) -> Gaussians:
    moments = source.sum_over(column_moments, source.n_classes)
    count, overall, block = moments.count[:, 0], moments.overall, all_rows(source)
    centre = steady_centre(overall)
    design, mean = block.design.centred(centre), moments.mean - centre
    weight = ratio(block.weights, count[block.label])
    covariances = [
        WideCovariance(design, block.label, mean, weight * (block.label == k), variance)
        for k, variance in enumerate(moments.variance)
    ]
    return Gaussians(count, moments.mean, overall, covariances)


def _fourth_powers(block: Block, mean: Array, precision: Array) -> Array:
    own = squared_distances(block.design, mean, precision)[np.arange(block.n_rows), block.label]
    return np.bincount(block.label, block.weights * np.square(own), len(mean))
