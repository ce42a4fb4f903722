"""Generalised linear models, such as logistic and softmax regression (PRML 4.3).

A family gives each row's loss from its scores w_kᵀx + w_k0, and the fit minimises

    C Σ_n weight_n loss_n + l1_ratio |w|₁ + (1 - l1_ratio) / 2 |w|²
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from linsep.base.arrays import Array
from linsep.base.blas import serial_blas
from linsep.base.notices import Notice
from linsep.classifiers.fit import Fit
from linsep.classifiers.glm.collinearity import collinearity_notice
from linsep.classifiers.glm.problem import GlmProblem
from linsep.classifiers.glm.separation import Separation, find_separation
from linsep.model.rules import LinearRule
from linsep.objective.families import LOGISTIC, Family
from linsep.solvers.constants import MAX_ITER
from linsep.solvers.options import Options
from linsep.solvers.solution import Solution, Status
from linsep.solvers.table import minimise
from linsep.sources.source import Source, keep_columns

# scikit-learn's names are aliases of "auto": they would all reach the same minimum.
_ALIASES = ("lbfgs", "liblinear", "newton-cg", "newton-cholesky", "sag", "saga")
SOLVERS = ("auto", "irls", "gd", "sgd", *_ALIASES)


@dataclass(frozen=True)
class GlmFit(Fit):
    rule: LinearRule
    converged: bool = True
    aliased: tuple[int, ...] = ()  # columns left out for repeating others; their weight is 0
    separation: Separation | None = None


def fit_glm(
    source: Source,
    family: Family = LOGISTIC,
    *,
    C: float = 1.0,
    l1_ratio: float = 0.0,
    penalty_factor: Any = None,
    standardize: Any = False,
    fit_intercept: bool = True,
    solver: str = "auto",
    tol: float = 1e-8,
    max_iter: int | None = None,
    start: LinearRule | None = None,
    seed: int = 0,
) -> GlmFit:
    """Fit to within `tol` of the minimum. `standardize` is a boolean, or one for each column."""
    with serial_blas(), np.errstate(invalid="ignore", over="ignore"):
        problem = GlmProblem(
            source,
            family,
            penalty_factor=penalty_factor,
            standardize=standardize,
            fit_intercept=fit_intercept,
            seed=seed,
        )
        is_unpenalised = np.inf == C or not problem.factor.any()
        if is_unpenalised:
            C = np.inf
            problem.remove_collinearity()
        begin = None if start is None else problem.parameters(start)
        solution = solve(problem, C, l1_ratio, begin, solver=solver, tol=tol, max_iter=max_iter)
        rule = problem.rule(solution.parameters)
        dependencies = problem.basis.dependencies if problem.basis else {}
        aliased = tuple(dependencies)
        separation = None
        # Only a likelihood keeps improving as separated scores run to infinity.
        if family.link and is_unpenalised:
            separation = find_separation(source, rule, fit_intercept=fit_intercept, aliased=aliased)
        elif family.link and not problem.factor.all():
            separation = _separation_by(np.flatnonzero(problem.factor == 0), source, fit_intercept)

    converged = solution.status is Status.CONVERGED and separation is None
    notices = [collinearity_notice(dependencies, source.names)] if dependencies else []
    if separation is not None:
        notices.append(separation.notice(source, family))
    elif not converged:
        notices.append(convergence_notice(solution, tol))
    return GlmFit(rule, tuple(notices), solution.history, converged, aliased, separation)


def _separation_by(free: Array, source: Source, fit_intercept: bool) -> Separation | None:
    """A penalty holds its own columns back, but the unpenalised ones may still run away."""
    alone = source.map(keep_columns, free, names=[source.names[j] for j in free])
    found = fit_glm(alone, C=np.inf, fit_intercept=fit_intercept, tol=1e-4).separation
    return found and replace(found, columns=tuple(free[list(found.columns)].tolist()))


def solve(
    problem: GlmProblem,
    C: float,
    l1_ratio: float = 0.0,
    start: Array | None = None,
    *,
    solver: str = "auto",
    tol: float = 1e-8,
    max_iter: int | None = None,
) -> Solution:
    """Run the named solver at one penalty. Call it inside `serial_blas()`."""
    options = Options(tol, max_iter or MAX_ITER, problem.seed, problem.pilot)
    name = "auto" if solver in _ALIASES else solver
    return minimise(problem.objective(C, l1_ratio), start, options, name)


def convergence_notice(solution: Solution, tol: float) -> Notice:
    last = solution.history[-1]
    remedy = (
        "Raise max_iter, or use solver='auto' if you chose another."
        if solution.status is Status.OUT_OF_ITERATIONS
        else "No step lowers it further: loosen tol, or use a stronger penalty."
    )
    return Notice(
        "convergence",
        (),
        f"The fit stopped at iteration {last.iteration:,}, with the objective an estimated "
        f"{last.gap:.1e} (relative) above its minimum, short of tol={tol:g}. {remedy}",
    )
