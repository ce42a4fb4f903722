"""Stand-ins for the Hessian, from exact to cheap. Each turns a gradient into a step."""

from abc import ABC, abstractmethod

import numpy as np

from linsep.base.arrays import Array
from linsep.base.threads import parallel_map
from linsep.linalg.cholesky import Cholesky


class Curvature(ABC):
    # How many times too small the Newton decrement may come out.
    doubt: float

    @abstractmethod
    def solve(self, gradient: Array) -> Array: ...


class FullCurvature(Curvature):
    """The Hessian of all the parameters, from all rows or a sample."""

    doubt = 2.0

    def __init__(self, hessian: Array, shape: tuple[int, int]) -> None:
        size, n_scores = shape
        if n_scores > 1:
            # Adding one vector to every class changes no probability, so the Hessian is flat
            # that way. Curvature given to that direction leaves the other steps as they were.
            blocks = hessian.reshape(n_scores, size, n_scores, size)
            softest = np.einsum("kjkj->kj", blocks).min(axis=0) / n_scores
            hessian = (blocks + np.diag(softest)[:, np.newaxis]).reshape(hessian.shape)
        self._factor = Cholesky(hessian)

    def solve(self, gradient: Array) -> Array:
        return centre_over_classes(
            self._factor.solve(gradient.T.ravel()).reshape(gradient.shape[::-1]).T
        )


class ClassCurvature(Curvature):
    """One block of the Hessian for each class, ignoring how the classes interact."""

    doubt = 30.0

    def __init__(self, blocks: Array, n_threads: int) -> None:
        self._factors = parallel_map(Cholesky, blocks, n_threads)

    def solve(self, gradient: Array) -> Array:
        steps = [factor.solve(g) for factor, g in zip(self._factors, gradient.T, strict=True)]
        return centre_over_classes(np.column_stack(steps))


class DiagonalCurvature(Curvature):
    """The Hessian's diagonal, as if the columns were centred on each class's means.

    With `axes`, it is diagonal along those directions rather than along the columns.
    """

    def __init__(
        self, totals: Array, means: Array, diagonal: Array, axes: Array | None = None
    ) -> None:
        self._totals, self._means, self._axes = np.maximum(totals, 1e-300), means, axes
        self._inverse = 1 / np.where(diagonal > 1e-300, diagonal, 1.0)
        self.doubt = 1000.0 if axes is None else 100.0

    def solve(self, gradient: Array) -> Array:
        step = np.empty_like(gradient)
        centred = gradient[1:] - self._means * gradient[0]
        if self._axes is None:
            step[1:] = centred * self._inverse
        else:
            step[1:] = self._axes @ (self._axes.T @ centred * self._inverse)
        step[0] = gradient[0] / self._totals - np.einsum("jk,jk->k", self._means, step[1:])
        return centre_over_classes(step)


class SplitCurvature(Curvature):
    """Exact among the few columns that most rows share, and diagonal for all the others."""

    doubt = 300.0

    def __init__(self, rows: Array, common: ClassCurvature, rare: DiagonalCurvature) -> None:
        self._rows, self._common, self._rare = rows, common, rare

    def solve(self, gradient: Array) -> Array:
        step = self._rare.solve(gradient)
        step[self._rows] += self._common.solve(gradient[self._rows])
        return step


def centre_over_classes(parameters: Array) -> Array:
    """Make each row sum to zero. A softmax is unchanged, and an L2 penalty can only fall."""
    n_scores = parameters.shape[1]
    if n_scores == 1:
        return parameters
    return parameters - (parameters @ np.full(n_scores, 1 / n_scores))[:, np.newaxis]
