"""The hinge loss by a primal-dual interior-point method (Ferris and Munson, 2002).

An iteration solves one linear system in the columns, as Newton's method does, and about twenty
are enough whatever the columns' units. The steps are Mehrotra's (Nocedal and Wright, 16.6).

Of many rows, only those near the margin need to be seen one by one. The others are merged into
their means, and the solution is checked on all rows (Portnoy and Koenker, 1997).
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from linsep.base.arrays import Array
from linsep.designs import Dense, Design, Sparse, stack
from linsep.linalg.cholesky import Cholesky
from linsep.model.rules import linear_scores
from linsep.objective.families import LOGISTIC
from linsep.objective.hessian import bordered_gram, sum_over_columns
from linsep.objective.objective import Objective
from linsep.objective.penalties import Penalty
from linsep.solvers import constants as const
from linsep.solvers.constants import LEAST_GAP
from linsep.solvers.costs import rows_kept
from linsep.solvers.dual.duality_gap import Certificate, needed_margins, targets
from linsep.solvers.options import Options
from linsep.solvers.smooth.quasi_newton import quasi_newton
from linsep.solvers.solution import Solution, Step, record
from linsep.sources.source import Block, MemorySource


def interior_point(objective: Objective, options: Options) -> Solution:
    block = objective.source.whole("The hinge loss")
    history: list[Step] = []
    if rows_kept(*block.design.shape) == block.n_rows:
        certificate, _ = _follow_path(objective, options.goal, history, options.max_iter)
    else:
        certificate = Certificate(objective, block)
        margins = certificate.offer_parameters(_smoothed_solution(objective, block, options.seed))
        _solve_near_margin(certificate, block, margins, options, history)
        history[-1] = Step(len(history), certificate.upper, certificate.gap)  # of all rows
    return Solution(certificate.parameters, certificate.status(history, options), history)


def _smoothed_solution(objective: Objective, block: Block, seed: int) -> Array:
    """Minimise s log(1 + exp((1 - m) / s)), which is a logistic regression with an offset."""
    sample = _sample(block, rows_kept(*block.design.shape), np.random.default_rng(seed))
    rough, _ = _follow_path(
        _with_rows(objective, sample), const.ROUGH_GAP, [], const.ROUGH_ITERATIONS
    )
    shifted = replace(block, offset=-targets(block) * needed_margins(block) / const.SMOOTHING)
    ridge = objective.penalty.ridge.diagonal * const.SMOOTHING
    penalty = Penalty.of(np.zeros_like(ridge), ridge)
    logistic = replace(_with_rows(objective, shifted), family=LOGISTIC, penalty=penalty)
    start = rough.parameters / const.SMOOTHING
    options = Options(const.SMOOTHED_GAP, const.ROUGH_ITERATIONS, seed).aiming_at(
        const.SMOOTHED_GAP
    )
    found = quasi_newton(logistic, start, options)
    return found.parameters * const.SMOOTHING


def _solve_near_margin(
    certificate: Certificate, block: Block, margins: Array, options: Options, history: list[Step]
) -> None:
    """Solve with the far rows merged, and again with more rows apart while any changes sides."""
    distance, is_inside = np.abs(margins - 1), margins < 1
    size, is_near = rows_kept(*block.design.shape), np.zeros(block.n_rows, bool)
    while len(history) < options.max_iter:
        is_near[np.argpartition(distance, size - 1)[:size]] = True
        merged, place = _merge_far_rows(block, is_near, is_inside)
        smaller = _with_rows(certificate.objective, merged)
        part, multipliers = _follow_path(smaller, options.goal, history, options.max_iter)
        margins = certificate.offer_parameters(part.parameters)
        certificate.offer_multipliers(multipliers[place])
        is_misplaced = ~is_near & ((margins < 1) != is_inside)
        if certificate.gap <= options.tol or not is_misplaced.any():
            return
        n_misplaced = int(np.count_nonzero(is_misplaced))
        if n_misplaced < size:
            is_near |= is_misplaced
        size = min(2 * max(size, n_misplaced), block.n_rows)


def _with_rows(objective: Objective, block: Block) -> Objective:
    n_threads = getattr(objective.source, "n_threads", 1)
    return replace(objective, source=MemorySource(block, (0, 1), n_jobs=n_threads))


def _sample(block: Block, size: int, rng: np.random.Generator) -> Block:
    """Draw about `size` rows by their weight, half from each class, that stand for all rows."""
    totals = np.bincount(block.label, block.weights)
    chance = np.minimum(block.weights * (size / 2 / totals)[block.label], 1)
    drawn = np.flatnonzero(rng.random(block.n_rows) < chance)
    sample = block.take(drawn)
    return replace(sample, weight=sample.weights / chance[drawn])


def _merge_far_rows(block: Block, is_near: Array, is_inside: Array) -> tuple[Block, Array]:
    """Replace each class's far rows on each side of the margin by their mean.

    The loss is convex, so it can only fall, and it stays the same while no row changes sides.
    Also return each row's place in the new block.
    """
    near, group = np.flatnonzero(is_near), 2 * block.label + is_inside
    shares = np.zeros((block.n_rows, 4))
    shares[np.arange(block.n_rows), group] = block.weights * ~is_near
    totals = shares.sum(axis=0)
    shares /= np.where(totals > 0, totals, 1)
    kept = block.take(near)
    place = len(near) + group
    place[near] = np.arange(len(near))
    offset = None
    if block.offset is not None:
        offset = np.append(block.offset[near], block.offset.ravel() @ shares)
    design = _append_rows(kept.design, block.design.rmatvec(shares).T)
    label, weight = np.append(kept.label, [0, 0, 1, 1]), np.append(kept.weights, totals)
    return Block(design, label, weight, offset), place


def _append_rows(design: Design, rows: Array) -> Design:
    if 4 * design.n_values > design.shape[0] * design.shape[1]:
        return Dense(np.vstack([design.to_dense(), rows]))
    return stack([Sparse(design.to_sparse()), Sparse(Dense(rows).to_sparse())])


class _Point(NamedTuple):
    """At the optimum, margin = 1 + surplus - slack, and multiplier * surplus = room * slack = 0."""

    parameters: Array
    multiplier: Array
    room: Array  # 1 - multiplier, kept apart so that it has digits when it is tiny
    surplus: Array
    slack: Array

    def moved(self, step: "_Point", length: float) -> "_Point":
        return _Point(*(old + length * change for old, change in zip(self, step, strict=True)))

    def longest_move(self, step: "_Point") -> float:
        """The length at which a row's variable reaches 0."""
        falls = (-(change / old).min() for old, change in zip(self[1:], step[1:], strict=True))
        return 1 / max(*falls, 1e-300)

    def complementarity(self, weight: Array) -> float:
        return float(weight @ (self.multiplier * self.surplus + self.room * self.slack))


def _follow_path(
    objective: Objective, goal: float, history: list[Step], max_iter: int
) -> tuple[Certificate, Array]:
    """Return the certificate and the last multipliers. A row of weight w acts exactly as w rows."""
    block = objective.source.whole("The hinge loss")
    certificate, half = Certificate(objective, block), np.full(block.n_rows, 0.5)
    point = _Point(np.zeros(objective.shape), half, half, 2 * half, 4 * half)
    best, n_idle, goal = half, 0, max(goal, LEAST_GAP)
    while True:
        before, lower = certificate.gap, certificate.lower
        margins = certificate.offer_parameters(point.parameters)
        left = point.complementarity(block.weights) / certificate.upper
        if left < max(goal, const.ROUGH_GAP):  # until then, the bound is not worth a pass
            certificate.offer_multipliers(np.minimum(point.multiplier, 1))
            n_idle = n_idle + 1 if certificate.gap >= before and left < const.IDLE_BELOW else 0
        if certificate.lower > lower:
            best = np.minimum(point.multiplier, 1)
        record(history, certificate.upper, certificate.gap)
        is_stuck = n_idle >= const.INTERIOR_IDLE_ITERATIONS or left < LEAST_GAP**2
        if certificate.gap <= goal or is_stuck or len(history) >= max_iter:
            return certificate, best
        point = _mehrotra_step(objective, block, point, margins)


def _mehrotra_step(objective: Objective, block: Block, point: _Point, margins: Array) -> _Point:
    """Predict with a Newton step towards the optimum, then correct towards the central path."""
    parameters, multiplier, room, surplus, slack = point
    target, weight = targets(block), block.weights
    curvature = 1 / (surplus / multiplier + slack / room)
    gram = objective.source.sum_over(_gram, weight * curvature)
    factor = Cholesky(objective.penalised(gram))

    def newton_step(
        lower_product: Array | float, upper_product: Array | float, n_rounds: int
    ) -> _Point:
        """Aim at these values of multiplier * surplus and of room * slack.

        A second round removes the first one's rounding errors, which the curvature magnifies.
        """
        change = curvature * (1 - margins + lower_product / multiplier - upper_product / room)
        step = np.zeros(len(parameters))
        for _ in range(n_rounds):
            residual = sum_over_columns(block.design, weight * target * (multiplier + change))
            residual[1:] -= objective.penalty.ridge.diagonal * (parameters[1:, 0] + step[1:])
            if not objective.fit_intercept:
                residual[0] = 0
            more = factor.solve(residual)
            step += more
            change -= curvature * target * linear_scores(block.design, more)
        return _Point(
            step[:, np.newaxis],
            change,
            -change,
            (lower_product - surplus * change) / multiplier - surplus,
            (upper_product + slack * change) / room - slack,
        )

    trial = newton_step(0.0, 0.0, 1)
    now = point.complementarity(weight)
    then = point.moved(trial, min(point.longest_move(trial), 1)).complementarity(weight)
    centre = (then / now) ** 3 * now / (2 * weight.sum())
    step = newton_step(
        centre - trial.multiplier * trial.surplus, centre - trial.room * trial.slack, 2
    )
    return point.moved(step, min(const.STEP_SHARE * point.longest_move(step), 1))


def _gram(block: Block, weight: Array) -> Array:
    return bordered_gram(block.design, weight[block.start : block.start + block.n_rows])
