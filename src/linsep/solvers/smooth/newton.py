"""Newton's method, which for logistic regression is IRLS (PRML 4.3.3)."""

import numpy as np

from linsep.base.arrays import Array
from linsep.base.slices import CACHED_VALUES
from linsep.objective.hessian import with_border
from linsep.objective.objective import Local, Objective
from linsep.solvers import constants as const
from linsep.solvers.line_search import backtrack, last_step
from linsep.solvers.masking import MaskingCheck, is_fading
from linsep.solvers.options import Options
from linsep.solvers.smooth.preconditioners import full_hessian
from linsep.solvers.solution import Solution, Stagnation, Status, Step, record
from linsep.sources.source import MemorySource


def newton(
    objective: Objective, start: Array, options: Options, is_neutral: bool = False
) -> Solution:
    """Repeat w ← w - H⁻¹∇E, shortening any step that would overshoot.

    `is_neutral` says that the start is `objective.neutral()`, so the first step may be lengthened.
    """
    tol, objective = options.goal_before_newton_step, _bordered_if_small(objective)
    history: list[Step] = []
    diagonals: list[Array] = []
    masking, stagnation = MaskingCheck(objective.source, objective.family), Stagnation()
    here, has_overshot = objective.evaluate(start, with_hessian=True), False
    for _ in range(options.max_iter):
        if here.hessian is not None:
            solve = full_hessian(here.hessian, objective.family).solve
            diagonals.append(here.hessian.diagonal().copy())
        step = -solve(here.gradient)
        decrement = -float(np.vdot(here.gradient, step)) / 2
        suboptimality = decrement / max(here.value, const.TINY)
        if suboptimality <= tol and (has_overshot or not _is_steady(diagonals)):
            suboptimality = masking.reviewed(suboptimality, here, objective.penalty, tol)
        record(history, here.value, suboptimality)
        must_wait = is_fading(history, tol) and objective.penalty.is_full_ridge
        if (suboptimality <= tol and not must_wait) or objective.has_vanished(here.value):
            parameters = last_step(objective, here, step, has_overshot)
            return Solution(parameters, Status.CONVERGED, history)
        if is_neutral and len(history) == 1:
            step *= _discriminant_factor(objective, here, decrement)
        there, length = backtrack(objective, here, step, with_hessian=not _is_last(history, tol))
        if length == 0 or stagnation.has_set_in(here.value, decrement, here.gradient):
            return masking.stopped(Status.STALLED, here, objective.penalty, history)
        here, has_overshot = there, has_overshot or length < 1
    return masking.stopped(Status.OUT_OF_ITERATIONS, here, objective.penalty, history)


def _bordered_if_small(objective: Objective) -> Objective:
    """With few values, the calls of NumPy take longer than their arithmetic."""
    source, size = objective.source, objective.shape[0]
    if not isinstance(source, MemorySource) or source.n_rows * size > CACHED_VALUES / 2:
        return objective
    is_sparse = source.n_columns > 4 * source.totals.n_values / source.n_rows
    if is_sparse or not objective.family.is_rowwise:  # the other families read a design's parts
        return objective
    bordered = source.map(with_border)
    bordered.totals = source.totals
    return Objective(bordered, objective.family, objective.penalty, objective.fit_intercept)


def _discriminant_factor(objective: Objective, neutral: Local, decrement: float) -> float:
    """Return how much longer than the first logistic step the linear discriminant is.

    That step is least squares, and the discriminant's slopes are 1 / (1 - R²) times its slopes
    (Haggstrom, 1983). They lie nearer the minimum, which saves an iteration if classes are even.
    """
    is_logistic = objective.family.is_cross_entropy and objective.family.n_scores == 1
    if not is_logistic or abs(neutral.parameters[0, 0]) > const.EVEN_LOG_ODDS:
        return 1.0
    r_squared = 2 * decrement / objective.source.totals.by_class.sum()
    return 1 / max(1 - r_squared, 1 / const.LONGEST_FIRST_STEP)


def _is_steady(diagonals: list[Array]) -> bool:
    """Whether a short fit's curvature has settled. A masking row's would fall by e at each step."""
    return 1 < len(diagonals) <= const.SHORT_FIT and bool((diagonals[-1] > diagonals[-2] / 2).all())


def _is_last(history: list[Step], tol: float) -> bool:
    """Whether the next iteration will be the last, and precise enough on the present Hessian."""
    suboptimality = history[-1].gap
    return (
        len(history) > 1
        and suboptimality < const.QUADRATIC_RATE * history[-2].gap
        and suboptimality < tol ** (2 / 3)
    )
