"""Choosing a solver for a smooth objective from the shape of its data."""

from dataclasses import replace

import numpy as np

from linsep.data.designs import Array, Sparse
from linsep.data.sampling import sample_by_class
from linsep.data.sources import MemorySource, Source
from linsep.objective.objective import Objective
from linsep.solvers.costs import Costs
from linsep.solvers.curvature import FullCurvature, centre_over_classes
from linsep.solvers.newton import newton
from linsep.solvers.quasi_newton import quasi_newton
from linsep.solvers.solution import Solution, Status

_MAX_PILOT_VALUES = 2**22
_WORTH_COMPILING = 500_000


def draw_pilot(source: Source, seed: int) -> Source | None:
    """Sample a tall source. Fitting the sample first leaves few passes over the whole."""
    n_scores = 1 if source.n_classes == 2 else source.n_classes
    width = max(source.census.n_values / source.n_rows, 1)
    n_rows = max(min(source.n_rows / 32, _MAX_PILOT_VALUES / width), 2000)
    n_rows = max(n_rows, 30 * (source.n_columns + 1) * n_scores)
    if 5 * n_rows > source.n_rows or n_rows * width > 8 * _MAX_PILOT_VALUES:
        return None
    return sample_by_class(source, source.census.totals, n_rows, seed)


def minimise(
    objective: Objective,
    start: Array | None = None,
    *,
    tol: float,
    max_iter: int,
    seed: int = 0,
    pilot: Source | None = None,
) -> Solution:
    """Minimise an objective that has no L1 penalty. `pilot` is a sample from `draw_pilot`."""
    costs = Costs.of(objective)
    goal = _goal(costs, tol) if tol < 1e-5 else tol
    is_cold = start is None
    start = objective.neutral() if start is None else centre_over_classes(start)
    curvature, history = None, []
    if pilot is not None and pilot.census.totals.all():
        rehearsal = replace(objective, source=pilot)
        if is_cold:
            # A sample cannot say more than this about the whole's minimum.
            enough = start.size / pilot.n_rows
            smaller = draw_pilot(pilot, seed + 1)
            start = minimise(
                rehearsal, tol=enough, max_iter=30, seed=seed, pilot=smaller
            ).parameters
        if costs.full(pilot.n_rows) < 10 * costs.iteration and not costs.wants_every_row:
            local = rehearsal.evaluate(start, with_hessian=True)
            assert local.hessian is not None
            if local.hessian.diagonal().all():  # or the sample has missed a rare column
                curvature = FullCurvature(local.hessian, objective.shape)
    elif costs.suits_newton:
        return _judged(newton(objective, start, tol=goal, max_iter=max_iter), tol)
    elif _suits_dual(objective, costs):
        from linsep.solvers.dual import dual_ascent

        solution = dual_ascent(objective, tol=max(tol, 1e-13), max_iter=max_iter, seed=seed)
        history = solution.history
        if history[-1].gap <= tol or len(history) == max_iter:
            return solution
        if history[-1].gap < 0.01:
            start = centre_over_classes(solution.parameters)
    solution = quasi_newton(
        objective, start, tol=goal, max_iter=max_iter - len(history), seed=seed, curvature=curvature
    )
    later = [step._replace(iteration=step.iteration + len(history)) for step in solution.history]
    return _judged(replace(solution, history=history + later), tol)


def irls(objective: Objective, start: Array | None, *, tol: float, max_iter: int) -> Solution:
    """Run the textbook's algorithm, from zero."""
    start = np.zeros(objective.shape) if start is None else centre_over_classes(start)
    return _judged(newton(objective, start, tol=max(tol**1.5, 1e-24), max_iter=max_iter), tol)


def _goal(costs: Costs, tol: float) -> float:
    """Where it costs little, go on past `tol`: coefficients have half the objective's digits."""
    hessian = costs.full(costs.n_rows)
    if costs.iteration > 5e7:
        exponent = 1.0
    elif costs.suits_newton:
        exponent = 1.5  # and its last step doubles the digits
    elif hessian < 2e7 or costs.iteration < 3e5:
        exponent = 2.5
    elif costs.iteration < 1e6:
        exponent = 2.0
    else:
        exponent = 1.5 if hessian < 20 * costs.iteration else 1.0
    return max(tol**exponent, 1e-22)


def _judged(solution: Solution, tol: float) -> Solution:
    """A solver that fell short of its goal may still have met the caller's tolerance."""
    if solution.status is not Status.CONVERGED and solution.history[-1].gap <= tol:
        return replace(solution, status=Status.CONVERGED)
    return solution


def _suits_dual(objective: Objective, costs: Costs) -> bool:
    source = objective.source
    is_wide = source.n_columns > (source.n_rows if costs.is_dense else 2000) and costs.width > 8
    is_large = source.census.n_values * costs.n_scores >= _WORTH_COMPILING
    if not (
        is_wide and is_large and isinstance(source, MemorySource) and objective.penalty.l2.all()
    ):
        return False
    # Columns that every row shares, beside text, make rows alike: visiting one undoes another.
    design = next(source.blocks()).design
    shared = [part for part in getattr(design, "parts", []) if not isinstance(part, Sparse)]
    return costs.is_dense or sum(part.n_values for part in shared) <= 4 * design.shape[0]
