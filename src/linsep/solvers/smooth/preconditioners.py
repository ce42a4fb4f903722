"""Approximations to the Hessian, from exact to cheap. Each turns a gradient into a step."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from linsep.base.arrays import Array
from linsep.linalg.cholesky import Cholesky
from linsep.objective.families import Family
from linsep.solvers import constants as const

Solve = Callable[[Array], Array]


class Preconditioner(NamedTuple):
    solve: Solve
    safety: float  # how many times too small the Newton decrement may come out
    factor: Cholesky | None = None  # if it is the Hessian of all the parameters

    @property
    def is_full(self) -> bool:
        return self.factor is not None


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

    return Preconditioner(solve, const.SAFETY_FULL, factor)


def block_diagonal(factors: list[Cholesky], members: Array) -> Solve:
    """Add up a step for each group of classes, from the Hessian for moving them together.

    `members` has a row for each class, which marks its groups.
    """

    def solve(gradient: Array) -> Array:
        return (members @ list(map(Cholesky.solve, factors, members.T @ gradient.T))).T

    return solve


def close_classes(confusion: Array) -> Array:
    """Return the members of groups: each class alone, then those confused mainly with each other.

    Moving such a group as one changes the loss far less than its classes' own blocks say.
    `confusion` is Σ p pᵀ, the weights of a graph whose cuts are the groups' curvatures.
    """
    clusters = np.eye(len(confusion))
    groups, links = list(clusters.copy()), confusion * (1 - clusters)
    covered = links.sum(axis=1)  # the curvature of the largest groups within each cluster
    while len(clusters) > 2:
        cuts = links.sum(axis=1) + const.TINY
        closeness = links / np.sqrt(cuts) / np.sqrt(cuts)[:, np.newaxis] - np.eye(len(links))
        a, b = np.unravel_index(closeness.argmax(), closeness.shape)
        for merged in (clusters, covered, links, links.T):
            merged[a] += merged[b]
        links[a, a], kept = 0, np.arange(len(links)) != b
        cut = links[a, kept].sum()
        is_new = len(clusters) > 3 or not any((group != clusters[a]).all() for group in groups)
        if cut < const.CLOSE_CLASSES * covered[a] and is_new:
            groups.append(clusters[a].copy())
            covered[a] = cut
        clusters, covered, links = clusters[kept], covered[kept], links[kept][:, kept]
    return np.array(groups).T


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
