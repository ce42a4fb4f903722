"""The columns as dual ascent needs them: equally penalised, and with the shared ones shortened.

Columns that most rows share, such as the intercept or a table's beside its text, make the rows
alike, so that visiting one undoes another. They are shortened by an extra penalty on their distance
from the last epoch's value, which vanishes in the end (the method of multipliers).
"""

from functools import cached_property

import numpy as np

from linsep.base.arrays import Array
from linsep.designs import Dense, Design, SideBySide, Sparse, parts_of, placed_parts
from linsep.designs.sparse import wrap
from linsep.solvers import constants as const
from linsep.sources.source import Block

MOST_SHARED = 64


class DualColumns:
    """The columns are the given ones, rescaled, and then the shared ones' principal axes.

    All have the penalty `l2`. In the `anchored` rows of the parameters, the share `proximal` of it
    is the extra one. The intercept, in row 0, is a feature whose square is `bias`.
    """

    def __init__(
        self, block: Block, l2: Array, fit_intercept: bool, least_bias: float = 0.0
    ) -> None:
        design, shares = block.design, block.weights / block.weights.sum()
        is_even = l2.min() == l2.max()
        self.l2 = float(l2[0] if is_even else np.median(l2))
        self.scale = scale = np.ones(len(l2)) if is_even else np.sqrt(self.l2 / l2)
        squares = np.zeros(len(l2))
        for part, span in table_parts(design):
            squares[span] = part.squares(shares) * np.square(scale[span])

        # A shared feature is as long as the mean row: a longer one makes the rows alike, and a
        # shorter one lets the other features do its job.
        some = design.take_rows(slice(0, None, block.n_rows // const.DUAL_SAMPLE_ROWS | 1))
        mean_row = some.rmatvec(np.full(some.shape[0], 1 / some.shape[0])) * scale
        mean_row[squares > 0] = 0
        # The rows' curvature must still outweigh the extra penalty.
        bias = max(
            float(mean_row @ mean_row),
            least_bias,
            const.DUAL_LEAST_BIAS * self.l2 / block.weights.sum(),
        )
        self.bias, longest = bias if fit_intercept else 0.0, const.DUAL_LONGEST_AXIS * bias
        shared = np.flatnonzero(squares > const.DUAL_SHARED * longest)
        self._shared = np.sort(shared[np.argsort(-squares[shared], kind="stable")[:MOST_SHARED]])
        self._centre, self._basis, kept = np.zeros(0), np.zeros((0, 0)), np.zeros(0)
        if len(self._shared):
            values = design.take_columns(self._shared).to_dense()
            self._centre = shares @ values if fit_intercept else np.zeros(values.shape[1])
            values = (values - self._centre) * scale[self._shared]
            variances, axes = np.linalg.eigh(Dense(values).gram(shares))
            kept = longest / np.maximum(variances, longest)
            axes *= np.sqrt(kept)
            self._basis = scale[self._shared, np.newaxis] * axes
            scale[self._shared] = 0
        self._kept = kept
        self.anchored = np.append(0, 1 + len(l2) + np.arange(len(kept)))
        self.proximal = np.append(1, 1 - kept)[:, np.newaxis]
        self._is_unchanged = is_even and not len(kept)
        self._given = design

    @cached_property
    def design(self) -> Design:
        if self._is_unchanged:
            return self._given
        design = self._given
        if len(self._kept):
            design = SideBySide([*parts_of(design), Dense(self.on_axes(design))])
        return _rescaled(design, np.append(self.scale, np.ones(len(self._kept))))

    def on_axes(self, design: Design) -> Array:
        """Return some rows' places along the shared columns' axes."""
        return (design.take_columns(self._shared).to_dense() - self._centre) @ self._basis

    def remaining_gap(self, drift: Array) -> float:
        """What an epoch's `drift` of the anchored rows adds to the duality gap, divided by l2.

        An axis has the gradient proximal * drift, and a penalty of 1 - proximal, which bounds its
        part by gradient² / (2 penalty). The intercept has no penalty, so its part is an estimate.
        """
        proximal = self.proximal[1:]
        axes = np.sum(np.square(proximal * drift[1:]) / (2 * self._kept[:, np.newaxis]))
        intercept = np.square(drift[0]).sum() / self.bias if self.bias else 0.0
        return float(axes + const.DUAL_INTERCEPT_SAFETY * intercept)

    def to_given(self, parameters: Array) -> Array:
        if self._is_unchanged:
            return parameters
        size = len(self.scale) + 1
        given = parameters[:size] * np.append(1, self.scale)[:, np.newaxis]
        self.add_axes(parameters[size:], given)
        return given

    def add_axes(self, by_axis: Array, given: Array) -> None:
        """Write the axes' coefficients into the parameters of the given columns."""
        given[1 + self._shared] = shared = self._basis @ by_axis
        given[0] -= self._centre @ shared


def table_parts(design: Design) -> list[tuple[Design, slice]]:
    """List the numbers and levels among several designs side by side."""
    if not isinstance(design, SideBySide):
        return []
    return [(part, span) for part, span in placed_parts(design) if not isinstance(part, Sparse)]


def _rescaled(design: Design, scale: Array) -> Design:
    matrix = design.to_sparse()
    values = scale.take(matrix.indices)
    values *= matrix.data
    return Sparse(wrap("csr", values, matrix.indices, matrix.indptr, matrix.shape))
