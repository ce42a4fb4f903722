"""Gradient descent, θ ← θ - η g, on all rows or on a few at a time (SLP 5.6)."""

import numpy as np

from linsep.base.arrays import Array, ratio
from linsep.objective.objective import Local, Objective
from linsep.solvers import constants as const
from linsep.solvers.line_search import backtrack
from linsep.solvers.options import Options
from linsep.solvers.solution import Solution, Status, Step, record
from linsep.solvers.stochastic.learner import Learner, Patience
from linsep.solvers.stochastic.schedules import RowStatistics, standardised_schedule


def descend(objective: Objective, start: Array, options: Options, is_stochastic: bool) -> Solution:
    """Minimise. An iteration is a pass over the rows.

    Stochastic steps are quick at first, but their noise hides the last digits. So they give way
    to batch steps once the loss stops falling.
    """
    statistics = RowStatistics.of(objective.source)
    history: list[Step] = []
    if is_stochastic:
        start = _stochastic_descent(objective, start, statistics, options, history)
    return _batch_descent(objective, start, statistics, options, history)


def _stochastic_descent(
    objective: Objective,
    start: Array,
    statistics: RowStatistics,
    options: Options,
    history: list[Step],
) -> Array:
    per_row = objective.penalty.divided(statistics.n_rows)
    schedule = standardised_schedule(statistics, per_row.ridge.diagonal, objective.fit_intercept)
    learner = Learner(
        start,
        schedule,
        per_row,
        objective.family,
        fit_intercept=objective.fit_intercept,
        seed=options.seed,
        average_from=0,
    )
    pieces, patience = learner.prepare(objective.source), Patience(tol=1e-3, limit=2)
    while len(history) < options.max_iter - 1:  # which leaves one for a batch step
        value = objective.evaluate(learner.result).value
        if patience.has_run_out(np.log(value or const.TINY)):
            break
        record(history, value, np.nan)
        learner.run_epoch(pieces())
    return learner.result


def _batch_descent(
    objective: Objective,
    start: Array,
    statistics: RowStatistics,
    options: Options,
    history: list[Step],
) -> Solution:
    """Step on standardised columns, with the rate of Barzilai and Borwein (1988)."""
    scaling, penalty = statistics.scaling, objective.penalty
    centre = scaling.mean if objective.fit_intercept else np.zeros_like(scaling.mean)
    squares = np.square(scaling.std) + np.square(scaling.mean - centre)
    curvature = scaling.total / 4 * np.append(1, squares) + np.append(0, penalty.ridge.diagonal)
    gain = ratio(1.0, curvature[:, np.newaxis])

    def centred_gradient(local: Local) -> Array:
        return local.gradient - np.outer(np.append(0, centre), local.gradient[0])

    def target_from(local: Local, rate: float) -> Array:
        """Step down the gradient, and apply the penalty's proximal operator."""
        target = local.parameters - rate * gain * centred_gradient(local)
        target[1:] = penalty.separable.prox(target[1:], rate * gain[1:])
        return target

    here, rate, status = objective.evaluate(start), 1.0, Status.OUT_OF_ITERATIONS
    while len(history) < options.max_iter:
        decrement = curvature @ np.square(target_from(here, 1.0) - here.parameters).sum(axis=1) / 2
        record(history, here.value, const.SAFETY_GRADIENT * decrement / max(here.value, const.TINY))
        if history[-1].gap <= options.tol or objective.has_vanished(here.value):
            status = Status.CONVERGED
            break
        target = target_from(here, rate)
        s = target - here.parameters
        target[0] -= centre @ s[1:]
        there, length = backtrack(objective, here, target - here.parameters, target=target)
        if length == 0:
            status = Status.STALLED
            break
        s, y = length * s, centred_gradient(there) - centred_gradient(here)
        if (product := np.vdot(s, y)) > 0:  # the two estimates of 1 / curvature do best in turn
            long = curvature @ np.square(s).sum(axis=1) / product
            rate = long if len(history) % 2 else product / np.vdot(y, gain * y)
        here = there
    return Solution(here.parameters, status, history)
