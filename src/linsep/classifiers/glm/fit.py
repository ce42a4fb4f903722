"""Generalised linear models, such as logistic and softmax regression (PRML 4.3).

A family gives each row's loss from its scores w_kᵀx + w_k0, and the fit minimises

    C Σ_n weight_n loss_n + l1_ratio |w|₁ + (1 - l1_ratio) / 2 |w|²
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import numpy as np

from linsep.base.arrays import Array
from linsep.base.blas import serial_blas
from linsep.base.errors import InputError
from linsep.base.notices import Notice, listed
from linsep.classifiers.fit import Fit
from linsep.classifiers.glm.basis import find_basis
from linsep.classifiers.glm.collinearity import collinearity_notice
from linsep.classifiers.glm.problem import GlmProblem
from linsep.classifiers.glm.separation import Separation, find_separation
from linsep.model.rules import LinearRule
from linsep.objective.families import LOGISTIC, Family
from linsep.solvers.constants import DEFAULT_TOL
from linsep.solvers.solution import Solution, Status
from linsep.solvers.table import minimise
from linsep.sources.source import Source

# scikit-learn's names are aliases of "auto": they would all reach the same minimum.
_ALIASES = ("lbfgs", "liblinear", "newton-cg", "newton-cholesky", "sag", "saga")
SOLVERS = ("auto", "irls", "gd", "sgd", *_ALIASES)


@dataclass(frozen=True)
class GlmFit(Fit):
    rule: LinearRule
    converged: bool = True
    aliased: tuple[int, ...] = ()  # columns left out for repeating others; their weight is 0
    separation: Separation | None = None
    at_bound: Array | None = None  # with bounds, marks the other columns that lie on one


def fit_glm(
    source: Source,
    family: Family = LOGISTIC,
    *,
    C: float = 1.0,
    l1_ratio: float = 0.0,
    solver: str = "auto",
    tol: float = 1e-8,
    certified_tol: float = 0.0,
    max_iter: int | None = None,
    start: LinearRule | None = None,
    **problem_options: Any,
) -> GlmFit:
    """Fit to within `tol` of the minimum. The `problem_options` are those of `GlmProblem`."""

    def solve_from(parameters: Array | None) -> Solution:
        options = replace(problem.options(tol, max_iter), certified_tol=certified_tol)
        name = "auto" if solver in _ALIASES else solver
        return minimise(problem.objective(C, l1_ratio), parameters, options, name)

    with serial_blas(), np.errstate(invalid="ignore", over="ignore"):
        problem = GlmProblem(source, family, **problem_options)
        fit_intercept, bounds = problem.fit_intercept, problem.box
        is_unpenalised = np.inf == C or not problem.factor.any()
        if is_unpenalised:
            C = np.inf
        if is_unpenalised and bounds is None:  # a change of basis would break a bound
            problem.remove_collinearity()
        solution = solve_from(None if start is None else problem.parameters(start))
        dependencies = problem.basis.dependencies if problem.basis else {}
        if is_unpenalised and bounds is not None:
            solution, dependencies = _without_aliases(problem, solution, solve_from, tol)
        is_held, aliased = problem.at_bound(solution.parameters), tuple(dependencies)
        rule = problem.rule(solution.parameters, overwrite=True)
        separation = None
        # Only a likelihood keeps improving as separated scores run to infinity.
        if family.link and is_unpenalised:
            held = aliased if bounds is None else tuple(np.flatnonzero(is_held).tolist())
            separation = find_separation(source, rule, fit_intercept=fit_intercept, aliased=held)
        elif family.link and (free := np.flatnonzero((problem.factor == 0) & ~is_held)).size:
            separation = _separation_by(free, source, problem.family, fit_intercept)

    converged = solution.status is Status.CONVERGED and separation is None
    notices = [collinearity_notice(dependencies, source.names, family)] if dependencies else []
    if separation is not None:
        notices.append(separation.notice(source, family))
    elif not converged:
        notices.append(convergence_notice(solution, tol))
    fit = GlmFit(rule, tuple(notices), solution.history, converged, aliased, separation)
    if bounds is None:
        return fit
    is_held[list(aliased)] = False
    return replace(fit, at_bound=is_held)


def _without_aliases(
    problem: GlmProblem, solution: Solution, solve_from: Callable[[Array], Solution], tol: float
) -> tuple[Solution, dict[int, tuple[int, ...]]]:
    """Hold at 0 the columns that repeat others within their bounds, if that costs nothing."""
    assert problem.box is not None
    source, found, best = problem.source, {}, solution.history[-1].objective
    while (inside := np.flatnonzero(~problem.at_bound(solution.parameters))).size:
        basis = find_basis(
            source.take_columns(inside), problem.centre[inside], problem.fit_intercept
        )
        if basis is None or not basis.dependencies:
            break
        for j, others in basis.dependencies.items():
            found[int(inside[j])] = tuple(inside[list(others)].tolist())
        aliased = list(found)
        allows_zero = (problem.box[0, aliased] <= 0).all() and (problem.box[1, aliased] >= 0).all()
        problem.box[:, aliased] = 0
        solution = solve_from(solution.parameters)
        loss = solution.history[-1].objective
        if not allows_zero or loss - best > 10 * max(tol, DEFAULT_TOL) * max(best, 1):
            involved = sorted({*found, *chain(*found.values())})
            raise InputError(
                f"The columns {listed([source.names[j] for j in involved])} are collinear, and "
                "their bounds keep the fit from leaving one out. Drop one, or use a penalty."
            )
    return solution, found


def _separation_by(
    free: Array, source: Source, family: Family, fit_intercept: bool
) -> Separation | None:
    """A penalty holds its own columns back, but the unpenalised ones may still run away."""
    alone = source.take_columns(free)
    found = fit_glm(alone, family, C=np.inf, fit_intercept=fit_intercept, tol=1e-4).separation
    return found and replace(found, columns=tuple(free[list(found.columns)].tolist()))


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
