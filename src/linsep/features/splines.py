"""B-splines, as R's `bs` and `ns` define them, written out as polynomials between the knots.

Arrays of pieces have the shape (splines, pieces, powers), in the terms of `Piecewise`.
"""

import numpy as np

from linsep.model.recipe.expressions import Expression, Piecewise

CUBIC = 3


def b_splines(x: Expression, knots: np.ndarray, degree: int) -> list[Expression]:
    """All B-splines but the first. Beyond the boundary knots, the outer polynomials go on."""
    inner = _cox_de_boor(knots, degree)[1:]
    return _expressions(x, knots, inner[:, 0], inner, inner[:, -1])


def natural_splines(x: Expression, knots: np.ndarray) -> list[Expression]:
    """The combinations of cubic B-splines that have no curvature at the boundary knots."""
    cubics = _cox_de_boor(knots, CUBIC)[1:]
    curvatures = np.column_stack([cubics[:, 0] @ [0, 0, 2, 0], cubics[:, -1] @ [0, 0, 2, 6]])
    curvatures[:-3, 1] = 0  # exactly, since the sign of a rounding error would steer the QR
    # Any basis of the null space would give the same fit; this one gives R's coefficients.
    combinations = np.linalg.qr(curvatures + 0.0, mode="complete").Q[:, 2:]
    inner = np.tensordot(combinations, cubics, (0, 0))
    first, last = inner[:, 0], inner[:, -1]
    slope = last @ [0, 1, 2, 3]
    before, after = np.zeros((2, *first.shape))
    before[:, :2] = first[:, :2]
    after[:, 0], after[:, 1] = last.sum(axis=1) - slope, slope
    return _expressions(x, knots, before, inner, after)


def _cox_de_boor(knots: np.ndarray, degree: int) -> np.ndarray:
    """Run the recursion on polynomials. `knots` has each boundary once, and may repeat others."""
    padded = np.concatenate([[knots[0]] * degree, knots, [knots[-1]] * degree])
    breaks = np.unique(knots)
    starts, widths = breaks[:-1, None], np.diff(breaks)[:, None]
    splines = np.zeros((len(padded) - 1, len(starts), degree + 1))
    splines[..., 0] = (padded[:-1, None] <= breaks[:-1]) & (breaks[:-1] < padded[1:, None])

    def ramped(splines: np.ndarray, zero_at: np.ndarray, one_at: np.ndarray) -> np.ndarray:
        """Multiply each by a line. Where two knots coincide, the spline between them is 0."""
        product = (starts - zero_at[:, None, None]) * splines
        product[..., 1:] += widths * splines[..., :-1]
        return product / np.where(zero_at == one_at, 1, one_at - zero_at)[:, None, None]

    for order in range(1, degree + 1):
        rising = ramped(splines[:-1], padded[: -order - 1], padded[order:-1])
        splines = rising + ramped(splines[1:], padded[order + 1 :], padded[1:-order])
    return splines


def _expressions(
    x: Expression, knots: np.ndarray, before: np.ndarray, inner: np.ndarray, after: np.ndarray
) -> list[Expression]:
    breaks = tuple(np.unique(knots).tolist())
    splines = np.concatenate([before[:, None], inner, after[:, None]], axis=1)
    return [Piecewise(x, breaks, tuple(map(tuple, pieces))) for pieces in splines.tolist()]
