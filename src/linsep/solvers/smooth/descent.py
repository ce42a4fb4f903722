"""Gradient descent, θ ← θ - η g, on all rows or on a few at a time (SLP 5.6)."""

import numpy as np

from linsep.base.arrays import Array, ratio
from linsep.objective.objective import Local, Objective
from linsep.objective.penalty import Penalty
from linsep.solvers.options import Options
from linsep.solvers.smooth.preconditioners import centre_over_classes
from linsep.solvers.solution import Solution, Status, Step, record
from linsep.solvers.stochastic.learner import Learner, Patience
from linsep.solvers.stochastic.schedules import RowStatistics, standardised_schedule

# The gradient alone cannot show how flat the flattest direction is. This is allowed for it.
_DOUBT = 1e4
_ROUNDING = 1e-12


def descend(objective: Objective, start: Array, options: Options, is_stochastic: bool) -> Solution:
    """Minimise by "gd" or "sgd". An iteration is a pass over the rows.

    Stochastic steps are quick at first, but their noise hides the last digits. So "sgd" goes on
    to batch steps once the loss stops falling.
    """
    survey = RowStatistics.of(objective.source)
    history: list[Step] = []
    if is_stochastic:
        start = _stochastic_descent(
            objective, start, survey, options.max_iter - 1, options.seed, history
        )
    return _batch_descent(objective, start, survey, options.tol, options.max_iter, history)


def _stochastic_descent(
    objective: Objective,
    start: Array,
    survey: RowStatistics,
    most: int,
    seed: int,
    history: list[Step],
) -> Array:
    per_row = Penalty(objective.penalty.l1 / survey.n_rows, objective.penalty.l2 / survey.n_rows)
    schedule = standardised_schedule(survey, per_row.l2, objective.fit_intercept)
    learner = Learner(
        start,
        schedule,
        per_row,
        objective.family,
        fit_intercept=objective.fit_intercept,
        seed=seed,
        average_from=0,
    )
    pieces, patience = learner.prepare(objective.source), Patience(tol=1e-3, limit=2)
    while len(history) < most:
        value = _value(objective, objective.evaluate(learner.result))
        if patience.has_run_out(np.log(value or 1e-300)):
            break
        record(history, value, np.nan)
        learner.run_epoch(pieces())
    return learner.result


def _batch_descent(
    objective: Objective,
    start: Array,
    survey: RowStatistics,
    tol: float,
    most: int,
    history: list[Step],
) -> Solution:
    """Step on standardised columns, with the rate of Barzilai and Borwein (1988)."""
    scaling, penalty = survey.scaling, objective.penalty
    centre = scaling.mean * objective.fit_intercept
    squares = np.square(scaling.spread) + np.square(scaling.mean - centre)
    curvature = scaling.total / 4 * np.append(1, squares) + np.append(0, penalty.l2)
    gain = ratio(np.ones(1), curvature[:, np.newaxis])
    l1 = np.append(0, penalty.l1)[:, np.newaxis]

    def centred_gradient(local: Local) -> Array:
        return local.gradient - np.outer(np.append(0, centre), local.gradient[0])

    def step_from(local: Local, rate: float) -> Array:
        """A step down the gradient, after which the L1 penalty pulls towards 0."""
        step = -rate * gain * centred_gradient(local)
        return step - np.clip(local.parameters + step, -rate * gain * l1, rate * gain * l1)

    here, rate, status = objective.evaluate(start), 1.0, Status.OUT_OF_ITERATIONS
    while len(history) < most:
        value = _value(objective, here)
        decrement = curvature @ np.square(step_from(here, 1.0)).sum(axis=1) / 2
        record(history, value, _DOUBT * decrement / max(value, 1e-300))
        if history[-1].gap <= tol or (objective.has_vanished(value) and not l1.any()):
            status = Status.CONVERGED
            break
        for _ in range(50):
            step = step_from(here, rate)
            parameters = here.parameters + step
            parameters[1:][np.abs(parameters[1:]) < 1e-15 * np.abs(step[1:])] = 0
            parameters[0] -= centre @ step[1:]
            there = objective.evaluate(parameters)
            turn = centred_gradient(there) - centred_gradient(here)
            bend, length = np.vdot(step, turn), curvature @ np.square(step).sum(axis=1)
            # When values differ only by rounding, the gradients still show an overshoot.
            change = _value(objective, there) - value
            if rate * bend < 2 * length if abs(change) < _ROUNDING * value else change < 0:
                break
            rate /= 2
        else:
            status = Status.STALLED
            break
        if bend > 0:  # the two estimates of 1 / curvature do best in turn
            rate = length / bend if len(history) % 2 else bend / np.vdot(turn, gain * turn)
        here = there
    parameters = here.parameters if l1.any() else centre_over_classes(here.parameters)
    return Solution(parameters, status, history)


def _value(objective: Objective, local: Local) -> float:
    return local.value + objective.penalty.lasso_value(local.parameters[1:])
