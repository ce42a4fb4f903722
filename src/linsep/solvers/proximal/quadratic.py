"""The lasso on a quadratic with an explicit Hessian, by an active-set method.

Once the signs of the coefficients are fixed the penalty is linear, so the minimum is one linear
solve away (Nocedal and Wright, section 16.5). Correlated columns do not slow this down.
"""

import numpy as np

from linsep.base.arrays import Array
from linsep.linalg.cholesky import invert_lower, unit_cholesky

# Added to a unit diagonal. Along a flat direction the step is then long but finite, and ends
# where some coefficient reaches 0.
_RIDGE = 1e-13
# Beyond this size a solve is dear, so coordinate descent finds the signs first.
_COEFFICIENTS_WORTH_A_KERNEL = 200
_SWEEPS = 60
_MOST_ROUNDS = 30


def minimise_quadratic(
    hessian: Array, gradient: Array, start: Array, l1: Array, negligible: float = 0.0
) -> tuple[Array, float]:
    """Minimise gᵀd + dᵀHd / 2 + l1·|start + d|. Return start + d, and how far that lowers it.

    The Hessian is overwritten. A large problem is solved roughly, unless the gain is `negligible`.
    """
    if start.size == 0:
        return start, 0.0
    diagonal = hessian.diagonal()
    unit = np.sqrt(np.where(diagonal > 0, diagonal, 1.0))
    hessian /= unit
    hessian /= unit[:, np.newaxis]
    hessian.flat[:: len(unit) + 1] = 1 + _RIDGE
    gradient, origin, l1 = gradient / unit, start * unit, l1 / unit

    x, slope = origin.copy(), gradient.copy()
    is_large = np.count_nonzero(l1) > _COEFFICIENTS_WORTH_A_KERNEL
    if is_large:
        from linsep.solvers.proximal.kernels import descend_gram

        descend_gram(hessian, slope, x, l1, _SWEEPS)
    is_settled, change = False, 0.0
    for _ in range(_MOST_ROUNDS):
        enters = (x == 0) & (np.abs(slope) > l1 * (1 + 1e-12))
        if is_settled and not enters.any():
            break
        face = np.flatnonzero(enters | (x != 0) | (l1 == 0))
        sign = (np.sign(np.where(enters, -slope, x)) * (l1 > 0))[face]
        x[face], is_settled = _descend_face(
            hessian[np.ix_(face, face)], slope[face] + l1[face] * sign, x[face], sign
        )
        slope = gradient + hessian @ (x - origin)
        change = (gradient + slope) @ (x - origin) / 2 + l1 @ (np.abs(x) - np.abs(origin))
        if is_large and -change > negligible:
            break
    # Should rounding have spoiled the solves, the best single coordinate still makes progress.
    alone = origin - gradient - np.clip(origin - gradient, -l1, l1)
    changes = (alone - origin) * (gradient + (alone - origin) / 2)
    changes += l1 * (np.abs(alone) - np.abs(origin))
    if changes[best := changes.argmin()] < 2 * change:
        x, change = np.where(np.arange(len(x)) == best, alone, origin), changes[best]
    return x / unit, -float(change)


def _descend_face(hessian: Array, slope: Array, x: Array, sign: Array) -> tuple[Array, bool]:
    """Head for the minimum under these signs, pinning each coefficient that reaches 0 on the way.

    Also say whether the way was clear. A sign of 0 marks a coefficient that is free to cross.
    """
    target = x - np.linalg.solve(hessian, slope)
    if not (target * sign < 0).any():
        return target, True
    # Built from a factor, the inverse is that of one nearby matrix, even if this is near singular.
    root = invert_lower(unit_cholesky(hessian, _RIDGE))
    inverse = root.T @ root
    target = x - inverse @ slope
    # Pinning a coefficient takes a rank-one term off the inverse; `removed` keeps those terms.
    removed = root  # its memory is free again
    is_free = np.ones(len(x))
    for count in range(len(x)):
        crossing = np.flatnonzero(target * sign < 0)
        if crossing.size == 0:
            break
        reach = x[crossing] / (x[crossing] - target[crossing])
        first = reach.argmin()
        j = crossing[first]
        x = x + max(reach[first], 0) * (target - x)
        column = inverse[j] - removed[:count, j] @ removed[:count]
        is_free[j] = 0
        if not column[j] > 0:  # rounding has worn the inverse out; the next round makes a new one
            return x * is_free, False
        removed[count] = column / np.sqrt(column[j])
        target = (target - column * (target[j] / column[j])) * is_free
        x *= is_free
    return target, False
