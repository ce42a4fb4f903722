"""Bootstrap samples that follow a design: rows, or clusters within their strata.

A sample draws one unit fewer than each stratum has, and scales the weights up to match (Rao and
Wu 1988), which is right for few clusters too. Very many units are first dealt at random into
groups, and the groups are drawn. The variance of a sum is the same, and a sample then costs
nothing for each row.
"""

from collections.abc import Iterator
from typing import cast

import numpy as np
import polars as pl

from linsep.base.arrays import Array
from linsep.base.errors import InputError
from linsep.base.notices import listed
from linsep.features.cells import as_names
from linsep.metrics.cases import Cases, ScoredRows

_KEYS = ["stratum", "cluster"]


def draw_within(sizes: Array, n_samples: int, rng: np.random.Generator) -> Array:
    """Return each sample's factor for the weight of each unit, given the sizes of the strata."""
    size, first = np.repeat(sizes, sizes), np.repeat(np.cumsum(sizes) - sizes, sizes)
    draws = np.arange(len(size)) > first
    starts, choices = first[draws], size[draws] if len(sizes) > 1 else sizes[0]
    factors = np.empty((n_samples, len(size)))
    for row in factors:
        row[:] = np.bincount(starts + rng.integers(choices, size=len(starts)), minlength=len(size))
    factors *= size / (size - 1)
    return factors


class Groups:
    """The groups that samples are drawn of, about `most` in all.

    Attributes
    ----------
    sizes : array
        The number of groups in each stratum. They are numbered in that order.
    df : float
        The clusters less the strata, or infinity if rows are independent.
    """

    def __init__(self, scored: ScoredRows, most: int, seed: int) -> None:
        self._scored, self._seed = scored, seed
        self._units: pl.DataFrame | None = None
        self.sizes, self.df = np.array([most]), np.inf
        if not scored.has_design:
            return
        keys = (self._keys(cases).unique() for cases in (scored.whole or scored).batches())
        units = pl.concat(keys).unique().sort(_KEYS)
        strata = units.group_by("stratum", maintain_order=True).len()
        counts = strata["len"].to_numpy().astype(np.intp)
        self._refuse_single_clusters(strata.filter(counts == 1)["stratum"].to_list())
        self.sizes = np.clip(counts * most // len(units), 2, counts)
        self.df = len(units) - len(counts)
        stratum = np.repeat(np.arange(len(counts)), counts)
        shuffled = np.lexsort((np.random.default_rng(seed).random(len(units)), stratum))
        group = (np.cumsum(self.sizes) - self.sizes)[stratum] + shuffled % self.sizes[stratum]
        self._units = units.with_columns(group=group)

    def __iter__(self) -> Iterator[tuple[Cases, Array, Array]]:
        """Yield each batch, with its cases' groups and the part of their weights that varies."""
        rng, n_read = np.random.default_rng(self._seed), 0
        for cases in self._scored.batches():
            weight, n_cases = cases.weights, len(cases.weights)
            if self._units is not None:
                placed = self._keys(cases).join(self._units, _KEYS, "left", maintain_order="left")
                yield cases, placed["group"].to_numpy(), weight
                continue
            group = n_read + np.arange(n_cases)
            n_read += n_cases
            if n_read > self.sizes[0]:
                group = rng.integers(self.sizes[0], size=n_cases)
            # A count of independent cases varies as its square root.
            varies = np.minimum(np.sqrt(weight), weight) if self._scored.are_counts else weight
            yield cases, group, varies

    def _keys(self, cases: Cases) -> pl.DataFrame:
        """Without clusters, each row of a stratum was drawn on its own."""
        columns, strata = cast(pl.DataFrame, cases.columns), self._scored.strata
        names = [_names(columns[name], "cluster") for name in self._scored.cluster]
        return pl.select(
            stratum=pl.lit("") if strata is None else _names(columns[strata], "stratum"),
            cluster=pl.concat_str(names, separator="\0") if names else pl.Series(cases.row),
        )

    def _refuse_single_clusters(self, strata: list[str]) -> None:
        if strata and self._scored.strata:
            raise InputError(
                f"The stratum {listed(strata)} of {self._scored.strata!r} has a single cluster, "
                "so its variance is unknown. Merge it with another."
            )
        if strata:
            raise InputError(
                f"All these rows are in one cluster of {listed(self._scored.cluster)}, and "
                "intervals need several. For intervals that hold within it, leave that column out."
            )


def _names(cells: pl.Series, role: str) -> pl.Series:
    if (names := as_names(cells)).has_nulls():
        raise InputError(
            f"Column {cells.name!r} has missing values, and intervals need each row's {role}."
        )
    return names
