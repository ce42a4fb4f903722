"""The two sides of a support vector machine's problem. Their difference bounds a fit's error.

With targets t_n = ±1 and margins m_n = t_n (wᵀx_n + w_0 + offset_n), a family of margins has

    loss(m) = max of a (1 - m) - dual_ridge a² / 2   over 0 ≤ a ≤ dual_bound.

Any such multipliers a_n with Σ_n weight_n t_n a_n = 0 give a lower bound on the objective:

    Σ_n weight_n (a_n (1 - t_n offset_n) - dual_ridge a_n² / 2) - Σ_j v_j² / (2 l2_j),

where v = Σ_n weight_n t_n a_n x_n. Without an intercept, the sum need not be 0.
"""

from typing import Any, cast

import numpy as np

from linsep.base.arrays import Array
from linsep.base.errors import NotFiniteError
from linsep.objective.families.hinge import MarginFamily
from linsep.objective.hessian import block_scores
from linsep.objective.objective import Objective
from linsep.solvers.options import Options
from linsep.solvers.solution import Status, Step
from linsep.sources.source import Block


class Certificate:
    """Keeps the best parameters and the highest lower bound that a solver has offered."""

    def __init__(self, objective: Objective, block: Block) -> None:
        self.objective, self.family = objective, cast(MarginFamily, objective.family)
        self.label, self.target, self.weight = block.label, targets(block), block.weights
        self.needed = needed_margins(block)
        self.parameters = np.zeros(objective.shape)
        self.upper, self.lower = np.inf, 0.0

    @property
    def gap(self) -> float:
        """By at most this share of itself does the objective exceed its minimum."""
        return max(1 - self.lower / self.upper, 0.0) if self.upper else 0.0

    def status(self, history: list[Step], options: Options) -> Status:
        if self.gap <= options.tol:
            return Status.CONVERGED
        return Status.OUT_OF_ITERATIONS if len(history) >= options.max_iter else Status.STALLED

    def offer_parameters(self, parameters: Array) -> Array:
        """Return the rows' margins."""
        scores = np.concatenate(self.objective.source.sum_over(_scores, parameters))
        margins = self.target * scores[:, 0]
        value = self.weight @ self.family.terms(scores, self.label).loss
        value += self.objective.penalty.ridge.value(parameters[1:])
        if not np.isfinite(value + margins.sum()):
            raise NotFiniteError
        if value < self.upper:
            self.parameters, self.upper = parameters.copy(), float(value)
        return margins

    def offer_multipliers(self, multipliers: Array) -> None:
        if self.objective.fit_intercept:
            multipliers = self._balanced(multipliers)
        weighted = self.weight * multipliers
        combination = self.objective.source.sum_over(_combine_rows, weighted * self.target)
        value = weighted @ (self.needed - self.family.dual_ridge / 2 * multipliers)
        value -= combination @ (combination / self.objective.penalty.ridge.diagonal) / 2
        self.lower = max(self.lower, float(value))

    def offer_pair(self, multipliers: Array, coef: Array, margins: Array, norms: Array) -> None:
        """Spare the pass over the rows, for multipliers whose own `coef` = v / l2 gave `margins`.

        Balancing them moves v by at most Σ_n weight_n |change_n| norms_n, where a row's squared
        norm is Σ_j x_j² / l2_j.
        """
        balanced = self._balanced(multipliers) if self.objective.fit_intercept else multipliers
        value = (self.weight * balanced) @ (1 - margins - self.family.dual_ridge / 2 * balanced)
        moved = (self.weight * np.abs(balanced - multipliers)) @ norms
        value += self.objective.penalty.ridge.value(coef) - moved**2 / 2
        self.lower = max(self.lower, float(value))

    def _balanced(self, multipliers: Array) -> Array:
        """Make the two classes' sums equal.

        Moving the multipliers that are between their bounds costs the least, since the dual is
        flat in them at the optimum. If they have too little room, the heavier class is scaled.
        """
        signed = self.weight * self.target
        excess = signed @ multipliers
        room = multipliers * (1 - multipliers / self.family.dual_bound)
        if abs(excess) < (total_room := self.weight @ room):
            return multipliers - self.target * room * (excess / total_room)
        is_heavier = self.target * excess > 0
        heavier = self.weight[is_heavier] @ multipliers[is_heavier]
        return np.where(is_heavier, 1 - abs(excess) / (heavier or 1), 1) * multipliers


def targets(block: Block) -> Array:
    return 2.0 * block.label - 1


def needed_margins(block: Block) -> Array:
    """The margin that each row needs from the parameters, beside its offset, to have no loss."""
    if block.offset is None:
        return np.ones(block.n_rows)
    return 1 - targets(block) * block.offset.ravel()


def _scores(block: Block, parameters: Array) -> list[Any]:
    return [block_scores(block, parameters)]


def _combine_rows(block: Block, factors: Array) -> Array:
    return block.design.rmatvec(factors[block.start : block.start + block.n_rows])
