"""Weights of n-grams: inverse document frequency and naive Bayes's log-count ratio."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from linsep.base.arrays import Array
from linsep.designs.sparse import wrap
from linsep.model.text.loops import expect_steps, loop

SCHEMES = ("none", "idf", "ratio", "idf*ratio", "auto")
POWERS = {"none": 0, "l1": 1, "l2": 2}


@dataclass(frozen=True)
class Weights:
    """Multiplies each column by its `scale`, once that is learnt, and then scales rows to `norm`.

    The scheme "auto" is ratio * sqrt(idf) for two classes. For more it is idf, since one ratio
    cannot serve every pair of classes.
    """

    scheme: str = "none"
    norm: str = "none"
    scale: Array | None = None

    def __post_init__(self) -> None:
        if self.scheme not in SCHEMES or self.norm not in POWERS:
            raise ValueError("the weighting scheme or its norm is unknown")

    @property
    def has_effect(self) -> bool:
        return self.scale is not None and (self.scheme, self.norm) != ("none", "none")

    @property
    def multipliers(self) -> Array:
        """The `scale`, as the compiled loop takes it."""
        return np.require(np.empty(0) if self.scale is None else self.scale, np.float64, ["C", "W"])

    def learn(
        self, presence: Array, total_weight: float, smooth: bool = True, keeps_unseen: bool = False
    ) -> "Weights":
        """`presence[j, k]` is the summed weight of class k's documents that have n-gram j."""
        frequency = presence @ np.ones(presence.shape[1])
        scale = np.ones(len(frequency))
        if self.scheme not in ("none", "ratio"):
            scale = inverse_frequency(frequency, total_weight, smooth)
        if self.scheme == "auto" and presence.shape[1] == 2:
            scale = np.sqrt(scale) * log_count_ratio(presence)
        if self.scheme.endswith("ratio"):
            scale *= log_count_ratio(presence)
        if self.scheme != "none" and not keeps_unseen:
            scale *= frequency > 0  # so that it does not count towards a row's length
        return replace(self, scale=scale)

    def apply(self, matrix: Any, start: int = 0, overwrite: bool = False) -> Any:
        """Return a CSR array with the columns from `start` on weighted, as far as `scale` goes."""
        if not self.has_effect:
            return matrix
        values = matrix.data if overwrite else np.empty(len(matrix.data))
        expect_steps(len(values) // 2)
        scale, power = self.multipliers, POWERS[self.norm]
        reweigh(matrix.data, matrix.indices, matrix.indptr, start, scale, power, values)
        return wrap("csr", values, matrix.indices, matrix.indptr, matrix.shape)


def inverse_frequency(frequency: Array, total_weight: float, smooth: bool = True) -> Array:
    """Return each n-gram's idf. Smoothing adds one document that has every n-gram."""
    return np.log((total_weight + smooth) / np.maximum(frequency + smooth, 1)) + 1


def log_count_ratio(presence: Array) -> Array:
    """Return |log(p / q)| for each n-gram's shares of the two classes where they differ most.

    This is the ratio of Wang and Manning (2012), except that their one added count per class is
    shared out by the classes' sizes. Otherwise a rare n-gram would look typical of a rare class.
    """
    totals = np.ones(len(presence)) @ presence
    classes = np.flatnonzero(totals)
    if len(classes) < 2:
        return np.ones(len(presence))
    added = len(classes) / totals.sum()
    shares = np.array([presence[:, k] / totals[k] + added for k in classes])
    return np.log(shares.max(axis=0) / shares.min(axis=0))


def count_presence(
    matrix: Any, label: Array, weight: Array, n_classes: int, columns: slice
) -> Array:
    """Return the summed weight of each class's rows that have each of some columns."""
    presence = np.zeros((n_classes, columns.stop - columns.start))
    expect_steps(len(matrix.data) // 4)
    label, weight = label.astype(np.int64), weight.astype(np.float64)
    _add_presence(matrix.indices, matrix.indptr, columns.start, label, weight, presence)
    return presence.T


@loop
def _add_presence(
    indices: Array, pointers: Array, start: int, label: Array, weight: Array, presence: Array
) -> None:
    for row in range(len(label)):
        totals, amount = presence[label[row]], weight[row]
        for index in indices[pointers[row] : pointers[row + 1]]:
            column = np.int64(index) - start
            if 0 <= column < len(totals):
                totals[column] += amount


@loop
def reweigh(
    data: Array,
    indices: Array,
    pointers: Array,
    start: int,
    scale: Array,
    power: int,
    values: Array,
) -> None:
    for row in range(len(pointers) - 1):
        first, end = pointers[row], pointers[row + 1]
        columns, old, new = indices[first:end], data[first:end], values[first:end]
        length, is_mixed = 0.0, False
        for i in range(len(old)):
            column = np.int64(columns[i]) - start
            if 0 <= column < len(scale):
                new[i] = old[i] * scale[column]
                length += new[i] * new[i] if power == 2 else new[i]
            else:
                new[i], is_mixed = old[i], True
        if power and length > 0:
            factor = 1 / (np.sqrt(length) if power == 2 else length)
            for i in range(len(old)):
                if not is_mixed or 0 <= columns[i] - start < len(scale):
                    new[i] *= factor
