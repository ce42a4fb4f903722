"""The table of solvers: what each accepts, what it costs, and how to run it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from linsep.base.arrays import Array
from linsep.base.errors import InputError
from linsep.objective.families.hinge import MarginFamily
from linsep.objective.objective import Objective
from linsep.solvers import constants as const
from linsep.solvers import costs
from linsep.solvers.options import Options
from linsep.solvers.proximal.path import BY_COLUMNS, BY_GRAM, ProximalPath
from linsep.solvers.smooth.newton import newton
from linsep.solvers.smooth.quasi_newton import quasi_newton
from linsep.solvers.smooth.row_space import RowSpace
from linsep.solvers.solution import Solution, Status, judged
from linsep.solvers.subsample import fit_subsample
from linsep.sources.source import MemorySource

DUAL_LABELS = "dual-labels"
DENSE_LABELS = "dense-labels"
DUAL = "dual"
DUAL_SOFTMAX = "dual-softmax"


@dataclass(frozen=True)
class Solver:
    """`cost` estimates the time of a fit, as a multiple of the general solver's (see `costs`)."""

    name: str
    accepts: Callable[[Objective], bool]
    cost: Callable[[Objective, Options], float]
    run: Callable[[Objective, Array | None, Options], Solution]
    finisher: str | None = None  # takes over if this solver stops short of the tolerance
    # Makes an object that keeps its work from one value of C to the next.
    path: Callable[[Objective, Options], "ProximalPath | _DenseLabelsPath"] | None = None
    certifies: bool = False  # the gap at which it stops is a bound, not an estimate


def minimise(
    objective: Objective, start: Array | None, options: Options, name: str = "auto"
) -> Solution:
    """Run the named solver, or the cheapest one that accepts the objective."""
    options = options.with_goal(objective)
    solver = choose(objective, options, name)
    own = options
    if solver.certifies and options.certified_tol > options.tol:
        own = replace(options, tol=options.certified_tol).aiming_at(options.certified_tol)
    found = solver.run(objective, start, own).by(solver.name)
    if solver.finisher is None:
        return found
    return _finished(found, own.tol, objective, start, options, solver.finisher)


def _finished(
    found: Solution,
    tol: float,
    objective: Objective,
    start: Array | None,
    options: Options,
    finisher: str,
) -> Solution:
    if found.history[-1].gap <= tol:
        return replace(found, status=Status.CONVERGED)
    if len(found.history) >= options.max_iter:
        return replace(found, status=Status.OUT_OF_ITERATIONS)
    if found.history[-1].gap < const.USEFUL_START:
        start = found.parameters
    return minimise(objective, start, options.after(found), finisher).after(found)


def choose(objective: Objective, options: Options, name: str = "auto") -> Solver:
    """Return the solver to run, or refuse."""
    if name == "auto" and _is_smooth(objective) and costs.is_small(objective, options):
        return NEWTON  # weighing the others would take a tenth of the fit
    able = [s for s in SOLVERS if name in ("auto", s.name) and s.accepts(objective)]
    if able:
        return min(able, key=lambda solver: solver.cost(objective, options))
    problem = f"the {objective.family.name} model with {objective.penalty.description}"
    if name == "auto":
        raise InputError(f"No solver can fit {problem} on this data.")
    raise InputError(f"The solver {name!r} cannot fit {problem}: use solver='auto'.")


def _has_curvature(objective: Objective) -> bool:
    """Whether the loss has a Hessian of a form that solvers know: one score's, or the softmax's."""
    family = objective.family
    if family.n_scores == 1:
        return family.is_smooth
    # Solvers shift a softmax's coefficients alike, which could break a bound.
    return family.is_cross_entropy and not objective.penalty.separable.is_bounded


def _is_smooth(objective: Objective) -> bool:
    is_known = _has_curvature(objective) or objective.family.has_label_sets
    return is_known and objective.penalty.is_smooth


def _is_smooth_in_any_sample(objective: Objective) -> bool:
    """Preconditioners come from samples of the rows, which would break up sets."""
    return _is_smooth(objective) and not objective.family.couples_rows


def _is_in_memory(objective: Objective) -> bool:
    """Solvers that hold the rows compute each one's loss on its own."""
    is_held = isinstance(objective.source, MemorySource)
    return _has_curvature(objective) and objective.family.is_rowwise and is_held


def _is_ridge_in_memory(objective: Objective) -> bool:
    return _is_in_memory(objective) and objective.penalty.is_full_ridge


def _is_logistic(objective: Objective) -> bool:
    return objective.family.is_cross_entropy and not objective.penalty.separable.is_bounded


def _is_sigmoid_ridge(objective: Objective) -> bool:
    is_ridge = _is_logistic(objective) and _is_ridge_in_memory(objective)
    return is_ridge and objective.family.n_scores == 1


def _is_softmax_ridge(objective: Objective) -> bool:
    is_ridge = _is_logistic(objective) and _is_ridge_in_memory(objective)
    return is_ridge and objective.family.n_scores > 1


def _is_label_ridge_in_memory(objective: Objective) -> bool:
    family, is_in_memory = objective.family, isinstance(objective.source, MemorySource)
    is_batch = family.has_label_sets and family.n_scores <= const.LABELS_AT_ONCE
    return is_batch and is_in_memory and objective.penalty.is_full_ridge


def _is_label_ridge_with_intercept(objective: Objective) -> bool:
    return _is_label_ridge_in_memory(objective) and objective.fit_intercept


def _is_margin_ridge(objective: Objective, *, is_smooth: bool = False) -> bool:
    family = objective.family
    is_margin = isinstance(family, MarginFamily) and family.n_scores == 1
    is_ridge = objective.penalty.is_full_ridge and isinstance(objective.source, MemorySource)
    return is_margin and family.is_smooth == is_smooth and is_ridge


def _start(objective: Objective, start: Array | None) -> Array:
    return objective.neutral() if start is None else objective.family.gauge(start)


def _origin(objective: Objective) -> Array:
    """Return zeros, unless they would make thresholds coincide."""
    return objective.neutral() if objective.family.n_extra else np.zeros(objective.shape)


def _newton(objective: Objective, start: Array | None, options: Options) -> Solution:
    found = newton(objective, _start(objective, start), options, is_neutral=start is None)
    return judged(found, options.tol)


def _irls(objective: Objective, start: Array | None, options: Options) -> Solution:
    """Run the textbook's algorithm, which starts from zero."""
    return _newton(objective, _origin(objective) if start is None else start, options)


def _lbfgs(objective: Objective, start: Array | None, options: Options) -> Solution:
    preconditioner = None
    if options.subsample is not None:
        start, preconditioner = fit_subsample(objective, start, options, minimise)
    found = quasi_newton(objective, _start(objective, start), options, preconditioner)
    return judged(found, options.tol)


def _row_space(objective: Objective, start: Array | None, options: Options) -> Solution:
    space = RowSpace(objective, getattr(objective.source, "n_threads", 1))
    start = None if start is None else space.narrowed(start)
    # Half of the tolerance is left for the way back to the columns.
    halved = replace(options, tol=options.tol / 2, goal=options.goal / 2, subsample=None)
    return space.widened(minimise(space.objective, start, halved))


def _dual(objective: Objective, start: Array | None, options: Options) -> Solution:
    from linsep.solvers.dual.ascent import dual_ascent

    goal = max(options.goal, const.LEAST_DUALITY_GAP)
    return dual_ascent(objective, tol=goal, max_iter=options.max_iter, seed=options.seed)


def _dual_labels(objective: Objective, start: Array | None, options: Options) -> Solution:
    from linsep.solvers.dual.labels import ascend_labels

    return ascend_labels(objective, options)


def _dense_labels(objective: Objective, start: Array | None, options: Options) -> Solution:
    from linsep.solvers.smooth.dense_labels import DenseLabels

    return DenseLabels(objective, options.seed).solve(objective, start, options)


class _DenseLabelsPath:
    """Prepares the rows once for all values of C."""

    def __init__(self, objective: Objective, options: Options) -> None:
        from linsep.solvers.smooth.dense_labels import DenseLabels

        self._objective, self._options = objective, options
        self._solver = DenseLabels(objective, options.seed)

    def solve(self, Cs: Sequence[float], start: Array | None) -> Iterator[Solution]:
        options = self._options
        for C in Cs:
            objective = replace(self._objective, penalty=self._objective.penalty.divided(C))
            found = self._solver.solve(objective, start, options).by(DENSE_LABELS)
            found = _finished(found, options.tol, objective, start, options, "l-bfgs")
            yield found
            start = found.parameters


def _dual_softmax(objective: Objective, start: Array | None, options: Options) -> Solution:
    from linsep.solvers.dual.softmax import dual_softmax

    return dual_softmax(objective, options)


def _dual_descent(objective: Objective, start: Array | None, options: Options) -> Solution:
    """It hands over halfway, or once it has taken as long as an interior point would."""
    from linsep.solvers.dual.coordinate_descent import coordinate_descent

    patience = np.inf if objective.family.is_smooth else costs.interior_point_epochs(objective)
    if objective.family.is_smooth or patience < np.inf:
        patience = min(patience, max(options.max_iter // 2, 1))
    return coordinate_descent(objective, options, patience)


def _interior_point(objective: Objective, start: Array | None, options: Options) -> Solution:
    from linsep.solvers.dual.interior_point import interior_point

    if objective.source.n_columns <= max(objective.source.n_rows, const.INTERIOR_FEW_COLUMNS):
        return interior_point(objective, options)
    space = RowSpace(objective, getattr(objective.source, "n_threads", 1))
    found = space.widened(interior_point(space.objective, options))
    is_met = found.history[-1].gap <= options.tol
    return (
        found
        if is_met or found.status is not Status.CONVERGED
        else replace(found, status=Status.STALLED)
    )


def _proximal(
    name: str, accepts: Callable[[Objective], bool], cost: Callable[[Objective, Options], float]
) -> Solver:
    """Both proximal solvers fit one penalty as a path of one."""
    path = partial(ProximalPath, by_columns=name == BY_COLUMNS)

    def run(objective: Objective, start: Array | None, options: Options) -> Solution:
        return next(path(objective, options).solve([1.0], start))

    return Solver(name, accepts, cost, run, path=path)


def _descent(
    objective: Objective, start: Array | None, options: Options, *, is_stochastic: bool
) -> Solution:
    from linsep.solvers.smooth.descent import descend

    start = _origin(objective) if start is None else start
    found = descend(objective, objective.nearest_allowed(start), options, is_stochastic)
    if found.status is Status.OUT_OF_ITERATIONS:
        return found
    # A gradient cannot show how flat the objective is, so a solver with curvature confirms it.
    found = replace(found, history=found.history[:-1])
    return minimise(objective, found.parameters, options.after(found)).after(found)


NEWTON = Solver("newton", _is_smooth, costs.newton, _newton)
SOLVERS = (
    Solver("l-bfgs", _is_smooth_in_any_sample, costs.general, _lbfgs),
    NEWTON,
    Solver("row-space", _is_ridge_in_memory, costs.row_space, _row_space, finisher="l-bfgs"),
    Solver(DUAL, _is_sigmoid_ridge, costs.dual, _dual, finisher="l-bfgs"),
    Solver(
        DUAL_SOFTMAX,
        _is_softmax_ridge,
        costs.dual_softmax,
        _dual_softmax,
        finisher="l-bfgs",
        certifies=True,
    ),
    Solver(
        DUAL_LABELS,
        _is_label_ridge_in_memory,
        costs.dual_labels,
        _dual_labels,
        finisher="l-bfgs",
        certifies=True,
    ),
    Solver(
        DENSE_LABELS,
        _is_label_ridge_with_intercept,
        costs.dense_labels,
        _dense_labels,
        finisher="l-bfgs",
        path=_DenseLabelsPath,
        certifies=True,
    ),
    Solver(
        "dual-squared-hinge",
        partial(_is_margin_ridge, is_smooth=True),
        costs.dual_squared_hinge,
        _dual_descent,
        finisher="l-bfgs",
    ),
    Solver("dual-hinge", _is_margin_ridge, costs.general, _dual_descent, finisher="interior-point"),
    Solver("interior-point", _is_margin_ridge, costs.interior_point, _interior_point),
    _proximal(BY_GRAM, _has_curvature, costs.proximal_newton),
    _proximal(BY_COLUMNS, _is_in_memory, costs.coordinate_descent),
    Solver("irls", _is_smooth, costs.only_by_name, _irls),
    Solver("gd", _has_curvature, costs.only_by_name, partial(_descent, is_stochastic=False)),
    Solver("sgd", _is_logistic, costs.only_by_name, partial(_descent, is_stochastic=True)),
)
