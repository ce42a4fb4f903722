"""Several designs for the same rows, joined column-wise."""

from collections.abc import Sequence
from functools import cached_property
from itertools import accumulate, combinations, pairwise
from math import prod
from typing import Any

import numpy as np

from linsep.base.arrays import Array
from linsep.designs.categorical import Categorical
from linsep.designs.dense import Dense
from linsep.designs.design import Design, Rows
from linsep.designs.joint_levels import JointLevels
from linsep.designs.sparse import SparseLike

_MAX_CELLS = 512
_FEW_LEVELS = 16
_MOST_DENSE_VALUES = 2**19


class SideBySide(SparseLike):
    def __init__(self, parts: Sequence[Design]) -> None:
        self.parts = tuple(parts)
        self.spans = _spans([part.shape[1] for part in parts])
        self.shape = (parts[0].shape[0], self.spans[-1].stop)

    @cached_property
    def _runs(self) -> list[tuple[Any, slice]]:
        """The parts for products: in tall blocks, neighbouring small categoricals are joined."""
        if self.shape[0] < 32 * _MAX_CELLS:
            return placed_parts(self)
        groups: list[list[Any]] = []
        for part in self.parts:
            if groups and _are_few_levels([*groups[-1], part]):
                groups[-1].append(part)
            else:
                groups.append([part])
        runs = [JointLevels(group) if len(group) > 1 else group[0] for group in groups]
        widths = [sum(part.shape[1] for part in group) for group in groups]
        return list(zip(runs, _spans(widths), strict=True))

    @cached_property
    def _is_quicker_dense(self) -> bool:
        """Each pair of parts costs a call, which a small table of many parts cannot repay."""
        (n_rows, n_columns), n_pairs = self.shape, len(self.parts) * (len(self.parts) - 1) / 2
        dense_time = n_rows * n_columns * (1 + n_columns / 50)  # in nanoseconds
        is_small = n_rows * n_columns <= _MOST_DENSE_VALUES
        return is_small and dense_time < n_pairs * (5000 + 2 * n_rows)

    @cached_property
    def _dense(self) -> Dense:
        return Dense(self.to_dense())

    @property
    def n_values(self) -> int:
        return sum(part.n_values for part in self.parts)

    def matvec(self, coef: Array) -> Array:
        (first, span), *rest = self._runs
        result = first.matvec(coef[span])
        for part, span in rest:
            result += part.matvec(coef[span])
        return result

    def rmatvec(self, values: Array) -> Array:
        if self._is_quicker_dense:
            return self._dense.rmatvec(values)
        return np.concatenate([part.rmatvec(values) for part, _ in self._runs])

    def gram(self, weight: Array | None = None) -> Array:
        weight = np.ones(self.shape[0]) if weight is None else weight
        if self._is_quicker_dense:
            return self._dense.gram(weight)
        result = np.empty((self.shape[1], self.shape[1]))
        for part, span in self._runs:
            result[span, span] = part.gram(weight)
        for (left, above), (right, beside) in combinations(self._runs, 2):
            result[above, beside] = cross_product(left, right, weight)
            result[beside, above] = result[above, beside].T
        return result

    def squares(self, weight: Array) -> Array:
        return np.concatenate([part.squares(weight) for part in self.parts])

    def take_rows(self, rows: Rows) -> "SideBySide":
        return SideBySide([part.take_rows(rows) for part in self.parts])

    def take_columns(self, columns: Array) -> "SideBySide":
        return SideBySide(
            [
                part.take_columns(columns[(columns >= at.start) & (columns < at.stop)] - at.start)
                for part, at in placed_parts(self)
            ]
        )

    def centred(self, centre: Array) -> "SideBySide":
        return SideBySide([part.centred(centre[span]) for part, span in placed_parts(self)])

    def to_dense(self) -> Array:
        return np.hstack([part.to_dense() for part in self.parts])

    def to_sparse(self) -> Any:
        from scipy.sparse import hstack

        return hstack([part.to_sparse() for part in self.parts], format="csr")


def parts_of(design: Design) -> list[Design]:
    """List the designs that lie side by side in this one. Any other kind is its own only part."""
    return list(design.parts) if isinstance(design, SideBySide) else [design]


def placed_parts(design: Design) -> list[tuple[Design, slice]]:
    """List the parts, each with its columns."""
    spans = design.spans if isinstance(design, SideBySide) else [slice(0, design.shape[1])]
    return list(zip(parts_of(design), spans, strict=True))


def _spans(widths: Sequence[int]) -> list[slice]:
    return [slice(start, stop) for start, stop in pairwise([0, *accumulate(widths)])]


def _are_few_levels(parts: Sequence[Design]) -> bool:
    are_levels = all(isinstance(part, Categorical) for part in parts)
    return are_levels and prod(part.shape[1] + 1 for part in parts) <= _MAX_CELLS


def cross_product(left: Design | JointLevels, right: Design | JointLevels, weight: Array) -> Array:
    """Return left.T @ diag(weight) @ right."""
    if isinstance(left, JointLevels):
        return left.table.T @ cross_product(left.cells, right, weight)
    if isinstance(right, JointLevels):
        return cross_product(left, right.cells, weight) @ right.table
    if isinstance(right, Dense):
        if isinstance(left, Categorical) and left.shape[1] <= min(right.shape[1] // 2, _FEW_LEVELS):
            # One matrix product is quicker than a count of each column.
            indicators = np.arange(left.shape[1])[:, np.newaxis] == left.codes
            return (indicators * weight) @ right.to_dense()
        return left.rmatvec(np.multiply(right.to_dense(), weight[:, np.newaxis], order="F"))
    if isinstance(left, Dense):
        return cross_product(right, left, weight).T
    if isinstance(left, Categorical) and isinstance(right, Categorical):
        return left.cross_table(right, weight)
    return (left.to_sparse().T @ right.to_sparse().multiply(weight[:, np.newaxis])).toarray()
