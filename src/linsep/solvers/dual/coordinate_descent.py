"""Dual coordinate descent for the hinge and the squared hinge (Hsieh and others, 2008).

Each row has a multiplier a_n, and w = Σ_n weight_n t_n a_n x_n / l2. The dual is quadratic, so
visiting a row sets its multiplier to the best value within its bounds. Rows that stay at a bound
are left out of later epochs (shrinking), until a check of the duality gap on all rows.
"""

from typing import Any

import numpy as np

from linsep.base.arrays import Array
from linsep.base.compiled import kernel, prefetch
from linsep.base.errors import NotFiniteError
from linsep.designs.row_kernels import add_row, row_dot_ahead, row_square
from linsep.objective.objective import Objective
from linsep.solvers import constants as const
from linsep.solvers.constants import LEAST_GAP
from linsep.solvers.dual.columns import DualColumns
from linsep.solvers.dual.duality_gap import Certificate
from linsep.solvers.options import Options
from linsep.solvers.solution import Solution, Step, record

# What a visit needs to know of a row lies side by side in memory, in these columns.
_MULTIPLIER, _TARGET, _NEEDED, _WEIGHT, _SQUARED_NORM, _VIOLATION = range(6)


def coordinate_descent(objective: Objective, options: Options, patience: float) -> Solution:
    """An iteration is as many visits as there are rows. Give up after `patience` of them."""
    block = objective.source.whole("The hinge loss")
    columns = DualColumns(block, objective.penalty.ridge.diagonal, objective.fit_intercept)
    rows, anchored = columns.design.for_kernels(), columns.anchored
    certificate = Certificate(objective, block)
    bound, ridge = certificate.family.dual_bound, certificate.family.dual_ridge
    state = np.zeros((block.n_rows, 6))
    state[:, _TARGET], state[:, _NEEDED] = certificate.target, certificate.needed
    state[:, _WEIGHT] = block.weights / columns.l2
    multipliers, parameters = state[:, _MULTIPLIER], np.zeros((columns.design.shape[1] + 1, 1))

    def visit(order: Array, threshold: float, negligible: float) -> tuple[int, float]:
        return _visit(
            rows, order, state, parameters[:, 0], columns.bias, bound, ridge, threshold, negligible
        )

    rng = np.random.default_rng(options.seed)
    history: list[Step] = []
    active, anchor = np.flatnonzero(block.weights), parameters[anchored]
    threshold, typical, last_gap, work, checked_at = np.inf, 0.0, 0.0, 0.0, 0.0
    limit, n_counted = min(patience, options.max_iter), len(active)
    while True:
        order = rng.permutation(active)
        n_kept, gap = visit(order, threshold, const.NEGLIGIBLE * typical)
        if not np.isfinite(gap):
            raise NotFiniteError
        active, work = order[:n_kept], work + max(len(order) / n_counted, const.LEAST_EPOCH)
        violations = state[active, _VIOLATION]
        typical = np.sqrt(violations @ violations / max(n_kept, 1))
        threshold = const.SHRINKING * typical
        visit(_outliers_repeated(active, violations / (typical or 1)), np.inf, 0.0)
        drift, anchor = parameters[anchored] - anchor, parameters[anchored]

        dual = (block.weights * multipliers) @ (certificate.needed - ridge / 2 * multipliers)
        dual -= columns.l2 * np.vdot(parameters[1:], parameters[1:]) / 2
        value: float = max(0.0, float(dual)) + columns.l2 * gap  # an estimate, as is the gap
        gap *= columns.l2 / (value or 1)
        # The gap summed on the way lags the truth by about an epoch.
        expected, last_gap = gap * min(gap / last_gap, 1) if last_gap else gap, gap
        has_waited = work >= const.CHECK_SPACING * checked_at
        is_due = has_waited and expected <= max(options.tol, LEAST_GAP)
        if is_due or work >= limit:
            given = columns.to_given(parameters)
            margins = certificate.offer_parameters(given)
            if len(anchored) > 1:  # the shared columns' coefficients are not yet the multipliers'
                certificate.offer_multipliers(multipliers)
            else:
                norms = np.sqrt(state[:, _SQUARED_NORM] / columns.l2)
                certificate.offer_pair(multipliers, given[1:], margins, norms)
            if certificate.gap <= options.tol or work >= limit:
                record(history, certificate.upper, certificate.gap)
                status = certificate.status(history, options)
                return Solution(certificate.parameters, status, history)
            is_outside = (multipliers == 0) & (margins > 1 + threshold)
            is_inside = (multipliers == bound) & (margins < 1 - threshold)
            active = np.flatnonzero(~(is_outside | is_inside) & (block.weights > 0))
            checked_at = work
        if work >= len(history) + 1:
            record(history, value, gap)
        parameters[anchored] += columns.proximal * drift


def _outliers_repeated(rows: Array, violations: Array) -> Array:
    """List the rows to visit again, given their violations as multiples of the typical one.

    Rows that are near copies undo each other's steps, and soon hold most of the error. They get
    extra visits in proportion to their share of it.
    """
    is_outlying = violations > const.OUTLYING
    n_visits = const.REVISITED_SHARE * np.square(violations[is_outlying]).sum()
    return np.tile(rows[is_outlying], int(n_visits / max(np.count_nonzero(is_outlying), 1)))


@kernel
def _visit(
    rows: Any,
    order: Array,
    state: Array,
    parameters: Array,
    bias: float,
    bound: float,
    ridge: float,
    threshold: float,
    negligible: float,
) -> tuple[int, float]:
    """Move the rows that stay active to the front of `order`. A `negligible` slope gets no step.

    Return their number, and the duality gap met on the way, divided by l2.
    """
    coef, n_kept, gap = parameters[1:], 0, 0.0
    for position in range(len(order)):
        i, following = order[position], order[min(position + 1, len(order) - 1)]
        old, target, weight = state[i, _MULTIPLIER], state[i, _TARGET], state[i, _WEIGHT]
        shortfall = state[i, _NEEDED] - target * (
            row_dot_ahead(rows, i, coef, following) + parameters[0]
        )
        prefetch(state, following * state.shape[1])
        slope = shortfall - ridge * old
        is_held = (old == 0 and slope <= 0) or (old == bound and slope >= 0)
        state[i, _VIOLATION] = 0.0 if is_held else abs(slope)
        if not (is_held and abs(slope) > threshold):
            order[n_kept] = i
            n_kept += 1
        if is_held:
            continue
        best = min(max(shortfall, 0.0) / max(ridge, 1e-300), bound)  # for this margin
        gap += weight * (best - old) * (shortfall - ridge * (best + old) / 2)
        if abs(slope) < negligible:
            continue
        if state[i, _SQUARED_NORM] == 0:
            state[i, _SQUARED_NORM] = row_square(rows, i)
        curvature = weight * (state[i, _SQUARED_NORM] + bias) + ridge
        state[i, _MULTIPLIER] = min(max(old + slope / max(curvature, 1e-300), 0.0), bound)
        step = (state[i, _MULTIPLIER] - old) * weight * target
        parameters[0] += bias * step
        add_row(rows, i, step, coef)
    return n_kept, gap
