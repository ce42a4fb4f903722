"""Scores summed within clusters, from which the covariance of a survey or a panel follows."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np
import polars as pl

from linsep.base.arrays import Array
from linsep.base.blas import serial_blas
from linsep.base.errors import InputError
from linsep.base.notices import listed
from linsep.designs import Categorical
from linsep.inference.influence import residuals
from linsep.inference.sandwich import as_bread, sandwich, whitened_scores
from linsep.model.covariance import Covariance
from linsep.model.rules import LinearRule
from linsep.moments.weights import CaseCounts
from linsep.sources.source import Block, narrow_chunks


@dataclass(frozen=True)
class ClusterScores:
    """The summed weight and scores of each cluster. Those of two batches add.

    Each of `parts` pairs a frame of `stratum` and `cluster` with those sums. A cluster may occur in
    several parts, and a null one is a row that stands alone.
    """

    parts: tuple[tuple[pl.DataFrame, Array], ...]

    @classmethod
    def of(
        cls, block: Block, keys: pl.DataFrame, cluster: Array, rule: LinearRule, bread: Covariance
    ) -> "ClusterScores":
        """`cluster` holds each row's place in `keys`."""
        sums = np.zeros((keys.height, 1 + bread.factor.shape[2]))
        for chunk in narrow_chunks(replace(block, start=0), bread.factor[0].size):
            rows = slice(chunk.start, chunk.start + chunk.n_rows)
            residual = residuals(chunk, rule) * chunk.weights[:, np.newaxis]
            present, places = np.arange(len(sums)), cluster[rows]
            if len(sums) > chunk.n_rows:
                present, places = np.unique(places, return_inverse=True)
            members = Categorical(places, len(present))
            sums[present, 0] += members.rmatvec(chunk.weights)
            sums[present, 1:] += members.rmatvec(whitened_scores(chunk, residual, bread))
        return cls(((keys, sums),))

    def __add__(self, other: "ClusterScores") -> "ClusterScores":
        joined = ClusterScores(self.parts + other.parts)
        # Merging only when the later parts outgrow the first keeps both time and memory linear.
        first, *later = (keys.height for keys, _ in joined.parts)
        return ClusterScores((joined.merged(),)) if sum(later) > first else joined

    def merged(self) -> tuple[pl.DataFrame, Array]:
        """Return each cluster once."""
        if len(self.parts) == 1:
            return self.parts[0]
        keys = pl.concat([keys for keys, _ in self.parts])
        place = pl.col("place")
        first_place = place.min().over("stratum", "cluster")
        first = keys.with_row_index("place").select(
            pl.when(pl.col("cluster").is_null()).then(place).otherwise(first_place)
        )
        kept, places = np.unique(first.to_series().to_numpy(), return_inverse=True)
        return keys[kept], _summed(np.vstack([sums for _, sums in self.parts]), places, len(kept))


def _summed(values: Array, places: Array, n_places: int) -> Array:
    return Categorical(places.astype(np.int32), n_places).rmatvec(values)


# Given the rule and the inverse information, it sums the scores of all training rows.
Clusters: TypeAlias = Callable[[LinearRule, Covariance], ClusterScores]


@serial_blas()
def cluster_covariance(
    clusters: Clusters,
    rule: LinearRule,
    covariance: Covariance,
    weights: CaseCounts,
    scale: float = 1,
) -> tuple[Covariance, int, int]:
    """Return the covariance, times `scale`, and the numbers of clusters and of strata.

    In a stratum of G clusters, their centred scores count G / (G - 1) times. Under strata or
    sampling weights, a cluster whose rows were all left out still counts, as in a subpopulation.
    """
    bread = as_bread(covariance)
    keys, sums = clusters(rule, bread).merged()
    is_used = sums[:, 0] > 0
    if keys["stratum"].has_nulls():
        if np.count_nonzero(is_used) < 2:
            raise InputError("Cluster-robust standard errors need at least two clusters.")
        scores, n_strata = sums[is_used, 1:], 1
        n_drawn = len(scores) if weights.are_counts else len(sums)
        factor = np.full(len(scores), n_drawn / (n_drawn - 1))
    else:
        names, stratum = np.unique(keys["stratum"].to_numpy().astype(str), return_inverse=True)
        sizes, has_rows = np.bincount(stratum), np.bincount(stratum, is_used) > 0
        if lonely := names[has_rows & (sizes == 1)].tolist():
            raise InputError(
                f"There is only one cluster in the {'stratum' if len(lonely) == 1 else 'strata'} "
                f"{listed(lonely)}, and a variance needs two; merge each with a similar stratum."
            )
        means = _summed(sums[:, 1:], stratum, len(sizes)) / sizes[:, np.newaxis]
        scores, n_strata = sums[:, 1:] - means[stratum], int(has_rows.sum())
        factor = (sizes / np.maximum(sizes - 1, 1))[stratum]
    n_clusters = int(is_used.sum())
    if n_clusters <= n_strata:
        raise InputError("The rows used lie in one cluster of each stratum; merge some strata.")
    # The scores were summed with the weights as they were given.
    meat = scale / weights.unit**2 * (scores.T * factor) @ scores
    return sandwich(bread, meat), n_clusters, n_strata
