"""Approximations to the Hessian, from exact to cheap. Each turns a gradient into a step."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from linsep.base.arrays import Array
from linsep.base.threads import parallel_map
from linsep.linalg.cholesky import Cholesky
from linsep.objective.families import Family
from linsep.solvers import constants as const

Solve = Callable[[Array], Array]


class Preconditioner(NamedTuple):
    solve: Solve
    safety: float  # how many times too small the Newton decrement may come out
    is_full: bool = False


def full_hessian(hessian: Array, family: Family) -> Preconditioner:
    """Use the Hessian of all the parameters, from all rows or a sample."""
    n_scores = family.n_scores
    if family.is_shift_invariant:
        # Adding one vector to every class changes no probability, so the Hessian is flat
        # that way. Curvature given to that direction leaves the other steps as they were.
        blocks = hessian.reshape((n_scores, len(hessian) // n_scores) * 2)
        softest = np.einsum("kjkj->kj", blocks).min(axis=0) / n_scores
        hessian = (blocks + np.diag(softest)[:, np.newaxis]).reshape(hessian.shape)
    factor = Cholesky(hessian)

    def solve(gradient: Array) -> Array:
        return family.gauge(factor.solve(gradient.T.ravel()).reshape(n_scores, -1).T)

    return Preconditioner(solve, const.SAFETY_FULL, is_full=True)


def block_diagonal(blocks: Array, n_threads: int) -> Solve:
    """Use one block of the Hessian for each class, ignoring how the classes interact."""
    factors = parallel_map(Cholesky, blocks, n_threads)
    return lambda gradient: np.column_stack(list(map(Cholesky.solve, factors, gradient.T)))


def centred_diagonal(
    totals: Array, means: Array, diagonal: Array, axes: Array | None = None
) -> Solve:
    """Use the Hessian's diagonal, as if the columns were centred on each class's means.

    With `axes`, it is diagonal along those directions rather than along the columns.
    """
    totals = np.maximum(totals, const.TINY)
    inverse = 1 / np.where(diagonal > const.TINY, diagonal, 1.0)

    def solve(gradient: Array) -> Array:
        step = np.empty_like(gradient)
        centred = gradient[1:] - means * gradient[0]
        step[1:] = centred * inverse if axes is None else axes @ (axes.T @ centred * inverse)
        step[0] = gradient[0] / totals - np.einsum("jk,jk->k", means, step[1:])
        return step

    return solve
