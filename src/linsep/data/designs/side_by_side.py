"""Several designs for the same rows, joined column-wise."""

from collections.abc import Sequence
from itertools import accumulate, combinations, pairwise
from typing import Any

import numpy as np

from linsep.data.designs.categorical import Categorical
from linsep.data.designs.dense import Dense
from linsep.data.designs.design import Array, Design, Rows


class SideBySide(Design):
    def __init__(self, parts: Sequence[Design]) -> None:
        self.parts = tuple(parts)
        edges = [0, *accumulate(part.shape[1] for part in parts)]
        self.spans = [slice(start, stop) for start, stop in pairwise(edges)]
        self.shape = (parts[0].shape[0], edges[-1])

    def _placed(self) -> list[tuple[Design, slice]]:
        return list(zip(self.parts, self.spans, strict=True))

    @property
    def n_values(self) -> int:
        return sum(part.n_values for part in self.parts)

    def matvec(self, coef: Array) -> Array:
        (first, span), *rest = self._placed()
        result = first.matvec(coef[span])
        for part, span in rest:
            result += part.matvec(coef[span])
        return result

    def rmatvec(self, values: Array) -> Array:
        return np.concatenate([part.rmatvec(values) for part in self.parts])

    def gram(self, weight: Array | None = None) -> Array:
        weight = np.ones(self.shape[0]) if weight is None else weight
        result = np.empty((self.shape[1], self.shape[1]))
        for part, span in self._placed():
            result[span, span] = part.gram(weight)
        for (left, above), (right, beside) in combinations(self._placed(), 2):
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
                for part, at in self._placed()
            ]
        )

    def centred(self, centre: Array) -> "SideBySide":
        return SideBySide([part.centred(centre[span]) for part, span in self._placed()])

    def to_dense(self) -> Array:
        return np.hstack([part.to_dense() for part in self.parts])

    def to_sparse(self) -> Any:
        from scipy.sparse import hstack

        return hstack([part.to_sparse() for part in self.parts], format="csr")


def cross_product(left: Design, right: Design, weight: Array) -> Array:
    """Return left.T @ diag(weight) @ right."""
    if isinstance(right, Dense):
        return left.rmatvec(np.multiply(right.to_dense(), weight[:, np.newaxis], order="F"))
    if isinstance(left, Dense):
        return cross_product(right, left, weight).T
    if isinstance(left, Categorical) and isinstance(right, Categorical):
        return left.cross_table(right, weight)
    return (left.to_sparse().T @ right.to_sparse().multiply(weight[:, np.newaxis])).toarray()
