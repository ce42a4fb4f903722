"""What a solver minimises: a loss summed over a source, plus a penalty."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from linsep.base.arrays import Array
from linsep.base.errors import NotFiniteError
from linsep.designs import Dense, Sparse
from linsep.objective.families import Family
from linsep.objective.families.family import Derivatives
from linsep.objective.penalties import Penalty
from linsep.sources.source import Block, Source, add_up

# With fewer values than this, a whole fit in NumPy takes less time than loading a kernel.
_VALUES_WORTH_A_KERNEL = {Dense: 10_000_000, Sparse: 2_000_000}

# The second product of a pass finds a dense piece of this size still in the cache.
_PIECE_VALUES = 2**19


class Local(NamedTuple):
    """The objective at one point. The derivatives leave out the penalty's separable part."""

    parameters: Array
    value: float
    gradient: Array
    curvature: Array  # summed over rows, for each score
    hessian: Array | None = None

    def repenalised(self, old: Penalty, new: Penalty, parameters: Array | None = None) -> "Local":
        """Change the penalty, or go to parameters with the same loss, without a pass."""
        parameters = self.parameters if parameters is None else parameters
        before, after, gradient = self.parameters[1:], parameters[1:], self.gradient.copy()
        gradient[1:] += new.ridge.gradient(after) - old.ridge.gradient(before)
        value = self.value + (new.value(after) - old.value(before))
        return self._replace(parameters=parameters, value=value, gradient=gradient)


@dataclass(frozen=True)
class Objective:
    """The weighted sum of the rows' losses, plus the penalty.

    Parameters have a column for each score, with the intercept in row 0. Without an intercept,
    that row's gradient is 0, so it stays at 0.
    """

    source: Source
    family: Family
    penalty: Penalty
    fit_intercept: bool = True

    @property
    def shape(self) -> tuple[int, int]:
        return self.source.n_columns + 1, self.family.n_scores

    def neutral(self) -> Array:
        """Return the best parameters that use no feature."""
        parameters = np.zeros(self.shape)
        if self.fit_intercept:
            parameters[0] = self.family.neutral_scores(self.source.totals.by_class)
        if n_extra := self.family.n_extra:
            parameters[-n_extra:, 0] = self.family.neutral_extra(self.source.totals.by_class)
        return parameters

    def nearest_allowed(self, parameters: Array) -> Array:
        """Move any coefficient that breaks a bound onto it."""
        if not self.penalty.separable.is_bounded:
            return parameters
        return np.vstack([parameters[0], self.penalty.separable.project(parameters[1:])])

    def evaluate(self, parameters: Array, with_hessian: bool = False) -> Local:
        """Return the value and the smooth part's derivatives, from one pass over the rows.

        The Hessian's parameters are ordered score by score, as in `parameters.T.ravel()`.
        """
        n_values = self.source.totals.n_values
        value, gradient, curvature, hessian = self.source.sum_over(
            _block_derivatives, self.family, parameters, with_hessian, n_values
        )
        if not np.isfinite(value + gradient.sum()):
            raise NotFiniteError
        ridge = self.penalty.ridge.gradient(parameters[1:])
        gradient[1:] += ridge
        if not self.penalty.is_smooth:
            value += self.penalty.separable.value(parameters[1:])
        if not self.fit_intercept:
            gradient[0] = 0
        return Local(
            parameters,
            value + float(np.vdot(parameters[1:], ridge)) / 2,
            gradient,
            curvature,
            None if hessian is None else self.penalised(hessian),
        )

    def penalised(self, hessian: Array) -> Array:
        """Add the penalty to the loss's Hessian of one or all scores, in place."""
        size = self.shape[0]
        hessian.ravel()[:: len(hessian) + 1].reshape(-1, size)[:, 1:] += self.penalty.ridge.diagonal
        if not self.fit_intercept:
            hessian[::size] = hessian[:, ::size] = 0
            hessian.ravel()[:: size * (len(hessian) + 1)] = 1
        return hessian

    def has_vanished(self, value: float) -> bool:
        """Whether the classes are so well separated that the loss can only creep towards 0."""
        return value < 1e-6 * self.source.totals.lightest and not self.penalty.strength


def _block_derivatives(
    block: Block, family: Family, parameters: Array, with_hessian: bool, n_values: int
) -> Derivatives:
    design = block.design
    is_large = n_values >= _VALUES_WORTH_A_KERNEL.get(type(design), np.inf)
    if is_large and family.has_kernel and not with_hessian:
        return Derivatives(*family.fused_derivatives(block, parameters))
    if isinstance(design, Dense) and not with_hessian and design.values.flags.c_contiguous:
        pieces = block.split(max(_PIECE_VALUES, 256 * design.shape[1]))
        return add_up(family.derivatives(piece, parameters, False) for piece in pieces)
    return family.derivatives(block, parameters, with_hessian)
