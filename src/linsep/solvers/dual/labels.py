"""Dual coordinate ascent for the logistic regressions of many labels on the same sparse rows.

Each row and label has a multiplier a, the chance of a miss, and w = Σ_n weight_n ±a_n x_n / l2, as
in `ascent.py`. One visit to a row serves all the labels. The few rows that hold most of the duality
gap, such as near copies with different labels, get more visits than the others.
"""

from typing import cast

import numpy as np

from linsep.base.arrays import Array
from linsep.designs import Sparse
from linsep.objective.families.label_sets import IndependentLogistic
from linsep.objective.objective import Objective
from linsep.solvers import constants as const
from linsep.solvers.dual import label_kernels as kernels
from linsep.solvers.dual.columns import DualColumns
from linsep.solvers.options import Options
from linsep.solvers.solution import Solution, Status, Step, record

_CACHE_LINE = 64


def ascend_labels(objective: Objective, options: Options) -> Solution:
    block = objective.source.whole("Dual coordinate ascent")
    columns = DualColumns(block, objective.penalty.ridge.diagonal, objective.fit_intercept)
    rows, anchored = Sparse(columns.design.to_sparse()).for_kernels(), columns.anchored
    family = cast(IndependentLogistic, objective.family)
    # The kernels' spare places have the sign 0, which keeps their weights at 0.
    labels = slice(family.n_scores)
    signs = np.zeros((block.n_rows, const.LABELS_AT_ONCE), np.int8)
    signs[:, labels] = family.signs(block.label)
    dual = np.full(signs.shape, kernels.LEAST_LOG_ODDS)
    parameters = _aligned_zeros(columns.design.shape[1] + 1)
    if objective.fit_intercept:
        parameters[0, labels] = family.neutral_scores(objective.source.totals.by_class)
    weight, counted = block.weights / columns.l2, np.flatnonzero(block.weights)
    state = signs, weight, kernels.squared_norms(rows), float(columns.bias), dual, parameters

    rng, anchor = np.random.default_rng(options.seed), parameters[anchored]
    history: list[Step] = []
    order = rng.permutation(counted)
    while True:
        kernels.visit_rows(rows, np.concatenate([order, rng.permutation(counted)]), *state)
        losses, gaps = weight[counted] * kernels.losses_and_gaps(
            rows, counted, signs, dual, parameters
        )
        drift, anchor = parameters[anchored] - anchor, parameters[anchored]
        # The extra penalty on the shared columns has not yet vanished, and adds to the gap.
        extra = np.vdot(anchor[1:], columns.proximal[1:] * anchor[1:])
        value = losses.sum() + (np.vdot(parameters[1:], parameters[1:]) - extra) / 2
        gap = (gaps.sum() + columns.remaining_gap(drift)) / value
        if not np.isfinite(gap):
            # Some value is beyond single precision, or is no number. The next solver tells which.
            record(history, np.inf, np.inf)
            return Solution(objective.neutral(), Status.STALLED, history)
        record(history, columns.l2 * value, max(gap, const.LABEL_LEAST_GAP))
        if status := _ending(history, options):
            found = parameters[:, labels].astype(np.float64)
            return Solution(columns.to_given(found), status, history)
        parameters[anchored] += columns.proximal * drift
        n_worst = int(const.LABEL_WORST_SHARE * len(gaps)) + 1
        worst = counted[np.argpartition(gaps, -n_worst)[-n_worst:]]
        order = np.concatenate([rng.permutation(worst) for _ in range(const.LABEL_EXTRA_VISITS)])


def _ending(history: list[Step], options: Options) -> Status | None:
    if (gap := history[-1].gap) <= options.tol:
        return Status.CONVERGED
    if len(history) >= options.max_iter:
        return Status.OUT_OF_ITERATIONS
    earlier = history[-const.LABEL_PATIENCE - 1 :]
    is_slow = len(earlier) > const.LABEL_PATIENCE and gap > earlier[0].gap / 2
    return Status.STALLED if is_slow or gap <= const.LABEL_LEAST_GAP else None


def _aligned_zeros(n_rows: int) -> Array:
    """Rows that start where cache lines do take two of them, not three."""
    n_bytes = n_rows * const.LABELS_AT_ONCE * 4
    room = np.zeros(n_bytes + _CACHE_LINE, np.uint8)
    start = -room.ctypes.data % _CACHE_LINE
    return room[start : start + n_bytes].view(np.float32).reshape(n_rows, -1)
