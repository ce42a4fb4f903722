"""Choosing a solver for a smooth objective from the shape of its data."""

from dataclasses import replace

import numpy as np

from linsep.base.arrays import Array
from linsep.objective.objective import Objective
from linsep.solvers.costs import Costs
from linsep.solvers.dual.columns import MOST_SHARED, table_parts
from linsep.solvers.smooth.newton import newton
from linsep.solvers.smooth.preconditioners import Curvature, FullCurvature, centre_over_classes
from linsep.solvers.smooth.quasi_newton import quasi_newton
from linsep.solvers.smooth.row_space import RowSpace
from linsep.solvers.solution import Solution, Status, judged
from linsep.sources.sampling import sample_by_class
from linsep.sources.source import MemorySource, Source

_MAX_PILOT_VALUES = 2**22
_ITERATION_WORTH_A_KERNEL = 1e6  # in nanoseconds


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
    warm = None if start is None else centre_over_classes(start)
    start = objective.neutral() if warm is None else warm
    curvature, attempt = None, None
    if pilot is not None and pilot.census.totals.all():
        start, curvature = _rehearse(objective, costs, pilot, warm, seed)
    elif _suits_row_space(objective, costs):
        attempt = _among_rows(objective, warm, tol, max_iter, seed)
    elif costs.suits_newton:
        return judged(newton(objective, start, tol=goal, max_iter=max_iter), tol)
    elif _suits_dual(objective, costs):
        from linsep.solvers.dual.ascent import dual_ascent

        attempt = dual_ascent(objective, tol=max(tol, 1e-13), max_iter=max_iter, seed=seed)

    # L-BFGS takes any problem, and finishes what the special methods could not.
    earlier = [] if attempt is None else attempt.history
    if attempt is not None:
        if earlier[-1].gap <= tol:
            return replace(attempt, status=Status.CONVERGED)
        if len(earlier) == max_iter:
            return replace(attempt, status=Status.OUT_OF_ITERATIONS)
        if earlier[-1].gap < 0.01:
            start = centre_over_classes(attempt.parameters)
    solution = quasi_newton(
        objective,
        start,
        tol=goal,
        max_iter=max_iter - len(earlier),
        seed=seed,
        curvature=curvature,
        pilot=pilot,
    )
    return judged(solution.after(earlier), tol)


def irls(objective: Objective, start: Array | None, *, tol: float, max_iter: int) -> Solution:
    """Run the textbook's algorithm, from zero."""
    start = np.zeros(objective.shape) if start is None else centre_over_classes(start)
    return judged(newton(objective, start, tol=max(tol**1.5, 1e-24), max_iter=max_iter), tol)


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
    elif hessian < 20 * costs.iteration:
        return max(tol**1.5, min(tol, 1e-14))
    else:
        exponent = 1.0
    return max(tol**exponent, 1e-22)


def _rehearse(
    objective: Objective, costs: Costs, pilot: Source, start: Array | None, seed: int
) -> tuple[Array, Curvature | None]:
    """Get from the sample a start, if there is none, and a Hessian, if that is cheap."""
    rehearsal = replace(objective, source=pilot)
    if costs.wants_every_row:
        # A rare level's few sampled rows stand for many, and would outweigh its penalty.
        firmer = objective.penalty.l2 * (costs.n_rows / pilot.n_rows)
        rehearsal = replace(rehearsal, penalty=replace(objective.penalty, l2=firmer))
    if start is None:
        # A sample cannot say more than this about the whole's minimum.
        enough = costs.size * costs.n_scores / pilot.n_rows
        smaller = draw_pilot(pilot, seed + 1)
        start = minimise(rehearsal, tol=enough, max_iter=30, seed=seed, pilot=smaller).parameters
    if costs.full(pilot.n_rows) < 10 * costs.iteration and not costs.wants_every_row:
        hessian = rehearsal.evaluate(start, with_hessian=True).hessian
        assert hessian is not None
        if hessian.diagonal().all():  # or the sample has missed a rare column
            return start, FullCurvature(hessian, objective.shape)
    return start, None


def _among_rows(
    objective: Objective, start: Array | None, tol: float, max_iter: int, seed: int
) -> Solution:
    space = RowSpace(objective, getattr(objective.source, "n_threads", 1))
    start = None if start is None else space.narrowed(start)
    square = minimise(space.objective, start, tol=tol / 2, max_iter=max_iter, seed=seed)
    return space.widened(square)


def _is_ridge_in_memory(objective: Objective) -> bool:
    return isinstance(objective.source, MemorySource) and bool(objective.penalty.l2.all())


def _suits_row_space(objective: Objective, costs: Costs) -> bool:
    is_wide = costs.is_dense and costs.size > 2 * costs.n_rows
    return is_wide and costs.row_space < 20 * costs.iteration and _is_ridge_in_memory(objective)


def _suits_dual(objective: Objective, costs: Costs) -> bool:
    if not objective.family.is_cross_entropy:
        return False
    if costs.iteration < _ITERATION_WORTH_A_KERNEL or not _is_ridge_in_memory(objective):
        return False
    if costs.is_dense:  # with more scores, BLAS outruns a visit to each row
        return costs.size > costs.n_rows and costs.n_scores == 1
    block = next(objective.source.blocks())
    table = table_parts(block.design)
    table_width = sum(part.n_values for part, _ in table) / max(block.n_rows, 1)
    if costs.size < 2000 or table_width > min(costs.width / 2, MOST_SHARED):
        return False
    some = block.take(slice(0, None, block.n_rows // 64 | 1))
    squares = some.design.squares(some.weights)
    for _, span in table:
        squares[span] = 0
    stiffness = float(squares @ (1 / objective.penalty.l2)) / some.n_rows
    return costs.dual_ascent(stiffness) < costs.quasi_newton(stiffness)
