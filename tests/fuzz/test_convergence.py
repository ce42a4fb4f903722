"""On harsh problems, every solver reaches the minimum, and none claims so falsely."""

from dataclasses import replace

import numpy as np
import pytest
from harsh import Judge, harsh_problem

from linsep.classifiers.glm.fit import fit_glm
from linsep.solvers import table
from linsep.solvers.costs import Costs

TOL = 1e-8
_N_PROBLEMS = {"small": 60, "wide": 12, "tall": 6}


def _prefer(*names):
    """Make some solvers the cheapest, wherever they accept the objective."""

    def steer(patch):
        rows = [replace(s, cost=lambda *_: -1) if s.name in names else s for s in table.SOLVERS]
        patch.setattr(table, "SOLVERS", rows)

    return steer


_never, _by_dual = _prefer(), _prefer("dual", "dual-softmax")
_by_lbfgs, _by_columns = _prefer("l-bfgs"), _prefer("coordinate-descent")


def _by_lbfgs_on_the_diagonal(patch):
    """Hessians cost as many iterations as they do with a thousand columns."""
    _by_lbfgs(patch)
    for name in "full", "by_class", "pooled":
        patch.setattr(Costs, name, lambda costs, _: 100 * costs.iteration)


# Each route's shape, whether it has an L1 penalty, and what sends so small a problem along it.
ROUTES = {
    "newton": ("small", False, _never),
    "lbfgs": ("small", False, _by_lbfgs),
    "diagonal": ("small", False, _by_lbfgs_on_the_diagonal),
    "subsample": ("tall", False, _never),
    "row-space": ("wide", False, _never),
    "dual": ("wide", False, _by_dual),
    "lasso": ("small", True, _never),
    "lasso-subsample": ("tall", True, _never),
    "lasso-wide": ("wide", True, _never),
    "lasso-columns": ("wide", True, _by_columns),
}


def fault(problem, solver="auto"):
    """Return what is wrong with the fit, if anything is."""
    fit = fit_glm(
        problem.source(),
        C=problem.C,
        l1_ratio=problem.l1_ratio,
        fit_intercept=problem.fit_intercept,
        solver=solver,
        tol=TOL,
    )
    if fit.separation:
        return None
    with np.errstate(all="ignore"):
        excess = Judge(problem).excess(fit.rule.parameters)
    if not fit.converged:
        return f"gave up at {fit.history[-1]}, at least {excess:.1e} above the minimum"
    # The distance is an estimate, which may be out by a small factor.
    return f"claimed convergence {excess:.1e} above the minimum" if excess > 3 * TOL else None


@pytest.mark.parametrize("is_lasso", [False, True])
def test_gradient_descent_may_be_slow_but_claims_nothing_false(is_lasso, seeds):
    faults = {seed: fault(harsh_problem(seed, "small", is_lasso), "gd") for seed in seeds(4)}
    assert not {seed: found for seed, found in faults.items() if found and "claimed" in found}


@pytest.mark.parametrize("route", ROUTES)
def test_a_solver_converges_and_says_so_truly(route, seeds, monkeypatch):
    shape, is_lasso, steer = ROUTES[route]
    steer(monkeypatch)
    faults = []
    for seed in seeds(_N_PROBLEMS[shape]):
        problem = harsh_problem(seed, shape, is_lasso)
        if found := fault(problem):
            faults.append((seed, problem.traits, found))
    assert not faults
