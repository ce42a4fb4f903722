"""Conjugate gradients, for a matrix known only by its products (Nocedal and Wright, 5.1)."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from linsep.base.arrays import Array, ratio
from linsep.base.blas import serial_blas
from linsep.base.progress import report_progress


class Iterated(NamedTuple):
    solution: Array
    n_iter: int
    residual: float


@serial_blas()
def conjugate_gradients(
    times: Callable[[Array], Array],
    right: Array,
    inverse_diagonal: Array,
    *,
    preconditioner: Array | None,
    tol: float,
    max_iter: int,
    start: Array | None = None,
) -> Iterated:
    """Solve A X = right for every column at once, where A is positive semi-definite.

    Residuals are measured against A's diagonal, so units do not decide when to stop. The
    `preconditioner` is a diagonal that multiplies them.
    """
    solution, residual, direction = np.zeros_like(right), right.copy(), np.zeros_like(right)
    if start is not None:
        solution += start
        residual -= times(start)
    first = _dots(right, inverse_diagonal * right)
    previous = np.ones(right.shape[1])
    for n_iter in range(max_iter + 1):
        left = np.sqrt(ratio(_dots(residual, inverse_diagonal * residual), first))
        report_progress(f"iteration {n_iter}: residual {left.max():.1e}")
        if left.max() <= tol or n_iter == max_iter:
            break
        scaled = residual if preconditioner is None else preconditioner * residual
        size = _dots(residual, scaled)
        direction *= ratio(size, previous)
        direction += scaled
        product, previous = times(direction), size
        length = ratio(size, _dots(direction, product)) * (left > tol)
        solution += length * direction
        residual -= length * product
    return Iterated(solution, max(n_iter, 1), float(left.max()))


def _dots(left: Array, right: Array) -> Array:
    return left[:, 0] @ right if left.shape[1] == 1 else np.einsum("jk,jk->k", left, right)
