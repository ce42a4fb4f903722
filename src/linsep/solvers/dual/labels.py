"""Dual coordinate ascent for the logistic regressions of many labels on the same sparse rows.

Each row and label has a multiplier a, the chance of a miss, and w = Σ_n weight_n ±a_n x_n / l2, as
in `ascent.py`. One visit to a row serves all the labels. The few rows that hold most of the duality
gap, such as near copies with different labels, get more visits than the others.
"""

from typing import cast

import numpy as np

from linsep.base.arrays import Array, ratio
from linsep.designs import Sparse
from linsep.objective.families.label_sets import IndependentLogistic
from linsep.objective.objective import Objective
from linsep.solvers import constants as const
from linsep.solvers.dual import label_kernels as kernels
from linsep.solvers.dual.columns import DualColumns
from linsep.solvers.dual.lanes import aligned_zeros
from linsep.solvers.options import Options
from linsep.solvers.solution import Solution, Status, Step, record

_LEAST_MULTIPLIER, _GREATEST_MULTIPLIER = np.float32(1e-25), 1 - np.finfo(np.float32).epsneg


def ascend_labels(objective: Objective, options: Options) -> Solution:
    """A fit that has converged to `CERTIFIED_TOL` or less has a certified gap."""
    ascent, rng = _Ascent(objective), np.random.default_rng(options.seed)
    columns, parameters, counted = ascent.columns, ascent.parameters, ascent.counted
    anchor, order = parameters[columns.anchored], rng.permutation(counted)
    history: list[Step] = []
    while True:
        ascent.visit(np.concatenate([order, rng.permutation(counted)]))
        value, gaps = ascent.measure(ascent.dual)
        drift, anchor = parameters[columns.anchored] - anchor, parameters[columns.anchored]
        # The extra penalty on the shared columns has not yet vanished, and adds to the gap.
        gap = (gaps.sum() + columns.remaining_gap(drift)) / value
        if gap <= options.tol <= const.CERTIFIED_TOL:
            gap = ascent.certified_gap() / value
        if not np.isfinite(gap):
            # Some value is beyond single precision, or is no number. The next solver tells which.
            record(history, np.inf, np.inf)
            return Solution(objective.neutral(), Status.STALLED, history)
        record(history, columns.l2 * value, max(gap, const.LABEL_LEAST_GAP))
        if status := _ending(history, options):
            found = parameters[:, : objective.family.n_scores].astype(np.float64)
            return Solution(columns.to_given(found), status, history)
        parameters[columns.anchored] += columns.proximal * drift
        n_worst = int(const.LABEL_WORST_SHARE * len(gaps)) + 1
        worst = counted[np.argpartition(gaps, -n_worst)[-n_worst:]]
        order = np.concatenate([rng.permutation(worst) for _ in range(const.LABEL_EXTRA_VISITS)])


class _Ascent:
    """`dual` holds the multipliers' log odds. Objectives and gaps are divided by l2."""

    def __init__(self, objective: Objective) -> None:
        block = objective.source.whole("Dual coordinate ascent")
        family = cast(IndependentLogistic, objective.family)
        self.fit_intercept = objective.fit_intercept
        self.columns = DualColumns(block, objective.penalty.ridge.diagonal, self.fit_intercept)
        self.rows = Sparse(self.columns.design.to_sparse()).for_kernels()
        self.norms = kernels.squared_norms(self.rows)
        self.weight, self.counted = block.weights / self.columns.l2, np.flatnonzero(block.weights)
        # The kernels' spare places have the sign 0, which keeps their weights at 0.
        self.signs = np.zeros((block.n_rows, const.LABELS_AT_ONCE), np.int8)
        self.signs[:, : family.n_scores] = family.signs(block.label)
        self.dual = np.full(self.signs.shape, kernels.LEAST_LOG_ODDS)
        self.parameters = aligned_zeros(self.columns.design.shape[1] + 1, const.LABELS_AT_ONCE)
        if self.fit_intercept:
            self.parameters[0, : family.n_scores] = family.neutral_scores(np.empty(0))
        # The share of l2 that is each row of the parameters' true penalty.
        self.penalty = np.ones(len(self.parameters))
        self.penalty[self.columns.anchored] -= self.columns.proximal[:, 0]

    def visit(self, order: Array) -> None:
        state = self.weight, self.norms, float(self.columns.bias), self.dual, self.parameters
        kernels.visit_rows(self.rows, order, self.signs, *state)

    def measure(self, dual: Array) -> tuple[float, Array]:
        """Return the objective, and each counted row's part of the gap for some multipliers."""
        found = kernels.losses_and_gaps(self.rows, self.counted, self.signs, dual, self.parameters)
        losses, gaps = self.weight[self.counted] * found
        return losses.sum() + self.penalty @ np.vecdot(self.parameters, self.parameters) / 2, gaps

    def certified_gap(self) -> float:
        """Return the duality gap of multipliers that are made feasible.

        A free intercept needs their sums over the rows with and without a label to be equal, so
        the heavier side is scaled down.
        """
        multipliers = 1 / (1 + np.exp(-np.maximum(self.dual, kernels.LEAST_LOG_ODDS)))
        if self.fit_intercept:
            sides = [self.weight @ (multipliers * (self.signs == sign)) for sign in (-1, 1)]
            without, has = ratio(np.minimum(*sides), np.array(sides)).astype(np.float32)
            multipliers *= np.where(self.signs > 0, has, without)
        multipliers = multipliers.clip(_LEAST_MULTIPLIER, _GREATEST_MULTIPLIER)
        divergence = self.measure(np.log(multipliers / (1 - multipliers)))[1].sum()
        excess = aligned_zeros(len(self.parameters), const.LABELS_AT_ONCE)
        excess -= self.penalty[:, np.newaxis].astype(np.float32) * self.parameters
        kernels.add_rows(self.rows, self.weight, multipliers * self.signs, excess)
        return divergence + np.vecdot(excess[1:], excess[1:]) @ (0.5 / self.penalty[1:])


def _ending(history: list[Step], options: Options) -> Status | None:
    if (gap := history[-1].gap) <= options.tol:
        return Status.CONVERGED
    if len(history) >= options.max_iter:
        return Status.OUT_OF_ITERATIONS
    earlier = history[-const.LABEL_PATIENCE - 1 :]
    is_slow = len(earlier) > const.LABEL_PATIENCE and gap > earlier[0].gap / 2
    return Status.STALLED if is_slow or gap <= const.LABEL_LEAST_GAP else None
