"""A quadratic with an explicit Hessian, plus a separable penalty, by an active-set method.

While each coefficient keeps to one piece the penalty is linear, so the minimum is one linear
solve away (Nocedal and Wright, section 16.5). Correlated columns do not slow this down.
"""

import numpy as np

from linsep.base.arrays import Array
from linsep.linalg.cholesky import invert_lower, unit_cholesky
from linsep.objective.penalties import Separable
from linsep.solvers import constants as const

# Added to a unit diagonal. Along a flat direction the step is then long but finite, and ends
# where some coefficient reaches a kink.
_RIDGE = 1e-13


def minimise_quadratic(
    hessian: Array, gradient: Array, start: Array, separable: Separable, negligible: float = 0.0
) -> tuple[Array, float]:
    """Minimise gᵀd + dᵀHd / 2 + penalty(start + d). Return start + d, and how far that lowers it.

    The Hessian is overwritten. A large problem is solved roughly, unless the gain is `negligible`.
    """
    if start.size == 0:
        return start, 0.0
    diagonal = hessian.diagonal()
    unit = np.sqrt(np.where(diagonal > 0, diagonal, 1.0))
    hessian /= unit
    hessian /= unit[:, np.newaxis]
    hessian.flat[:: len(unit) + 1] = 1 + _RIDGE
    gradient, origin, scaled = gradient / unit, start * unit, separable.in_units(unit)

    x, slope, l1 = origin.copy(), gradient.copy(), scaled.l1
    n_kinked = len(x) if scaled.is_bounded else np.count_nonzero(l1)
    if is_large := n_kinked > const.COEFFICIENTS_WORTH_A_KERNEL:
        from linsep.solvers.proximal.kernels import descend_gram

        descend_gram(hessian, slope, x, *scaled.for_kernels(), const.STARTING_SWEEPS)
    is_settled, change, noise = False, 0.0, const.ROUNDING * l1
    for _ in range(const.MOST_ROUNDS):
        left, right = scaled.slopes(x)
        rises, is_inside = slope + right < -noise, left == right
        is_free = is_inside | rises | (slope + left > noise)
        if is_settled and (is_free == is_inside).all():
            break
        face = np.flatnonzero(is_free)
        low, high = scaled.piece(x, rises)
        whole_slope = (slope + np.where(rises, right, left))[face]
        x[face], is_settled = _descend_face(
            hessian[face[:, np.newaxis], face], whole_slope, x[face], low[face], high[face]
        )
        slope = gradient + hessian @ (x - origin)
        change = (gradient + slope) @ (x - origin) / 2 + scaled.changes(origin, x).sum()
        if is_large and -change > negligible:
            break
    # Should rounding have spoiled the solves, the best single coordinate still makes progress.
    alone = scaled.prox(origin - gradient, 1.0)
    changes = (alone - origin) * (gradient + (alone - origin) / 2) + scaled.changes(origin, alone)
    if changes[best := changes.argmin()] < 2 * change:
        x, change = np.where(np.arange(len(x)) == best, alone, origin), changes[best]
    return separable.project(x / unit), -float(change)


def _descend_face(
    hessian: Array, slope: Array, x: Array, low: Array, high: Array
) -> tuple[Array, bool]:
    """Head for the minimum, pinning each coefficient that reaches an end of its piece on the way.

    Also say whether the way was clear.
    """
    target = x - np.linalg.solve(hessian, slope)
    if not ((target < low) | (target > high)).any():
        return target, True
    # Built from a factor, the inverse is that of one nearby matrix, even if this is near singular.
    root = invert_lower(unit_cholesky(hessian, _RIDGE))
    inverse = root.T @ root
    target = x - inverse @ slope
    # Pinning a coefficient takes a rank-one term off the inverse; `removed` keeps those terms.
    removed = root  # its memory is free again
    is_free = np.ones(len(x))
    for count in range(len(x)):
        ends = np.minimum(np.maximum(target, low), high)
        crossing = np.flatnonzero(ends != target)
        if crossing.size == 0:
            break
        step = target - x
        reach = (ends - x)[crossing] / step[crossing]
        j = crossing[first := reach.argmin()]
        x = x + max(reach[first], 0) * step
        column = inverse[j] - removed[:count, j] @ removed[:count]
        x[j], is_free[j] = ends[j], 0
        if not column[j] > 0:  # rounding has worn the inverse out; the next round makes a new one
            return x, False
        removed[count] = column / np.sqrt(column[j])
        target -= column * is_free * ((target[j] - x[j]) / column[j])
        target[j] = x[j]
    return target, False
