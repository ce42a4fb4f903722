"""The solvers of several labels at once, against scikit-learn's fit of each."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.linear_model import LogisticRegression

from linsep.classifiers.glm.problem import GlmProblem
from linsep.designs import Dense, as_design, side_by_side
from linsep.objective.families.label_sets import IndependentLogistic
from linsep.solvers.options import Options
from linsep.solvers.solution import Status
from linsep.solvers.table import minimise
from linsep.sources.source import Block, MemorySource


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize(
    ("solver", "tol"), [("dual-labels", 1e-4), ("dual-labels", 1e-9), ("l-bfgs", 1e-9)]
)
def test_the_minimum_is_within_the_tolerance(solver, tol, seed):
    rng = np.random.default_rng(seed)
    n_rows, n_labels, C = 150, [1, 3, 32][seed % 3], 10 ** rng.uniform(-1, 3)
    words = sparse.random_array((n_rows, 200), density=0.05, rng=rng, format="csr")
    design = as_design(words)
    if seed % 2:
        design = side_by_side([design, Dense(rng.normal(1, 1, (n_rows, 2)))])
    X, fit_intercept = design.to_dense(), seed != 4
    scores = X @ rng.normal(0, 2, (X.shape[1], n_labels)) + rng.logistic(size=(n_rows, n_labels))
    has = scores > np.quantile(scores, rng.uniform(0.3, 0.96), axis=0)
    weight = rng.uniform(0.2, 3, n_rows) * (np.arange(n_rows) % 20 > 0)

    source = MemorySource(Block(design, np.packbits(has, axis=1), weight), ["all"])
    family = IndependentLogistic(tuple(has.mean(axis=0)))
    problem = GlmProblem(source, family, fit_intercept=fit_intercept)
    found = minimise(problem.objective(C), None, Options(tol), solver)
    rule = problem.rule(found.parameters)

    def objective(k, coef, intercept):
        margins = np.where(has[:, k], 1, -1) * (X @ coef + intercept)
        return weight @ np.logaddexp(0, -margins) + coef @ coef / (2 * C)

    peer = LogisticRegression(C=C, solver="newton-cholesky", tol=1e-12, fit_intercept=fit_intercept)
    ours = least = 0.0
    for k in range(n_labels):
        peer.fit(X, has[:, k], weight)
        least += objective(k, peer.coef_[0], peer.intercept_[0])
        ours += objective(k, rule.coef[k], rule.intercept[k])
    assert found.status is Status.CONVERGED and ours <= least * (1 + tol)
    if found.solvers == ("dual-labels",):
        assert 1 - least / ours <= found.history[-1].gap


@pytest.mark.parametrize("tol", [1e-4, 1e-8])
@pytest.mark.parametrize(
    "kind", ["plain", "wide", "raw units", "twins", "stray", "vast", "weights"]
)
def test_each_label_of_dense_rows_is_within_the_tolerance(kind, tol):
    rng = np.random.default_rng(list(kind.encode()))
    X, C = rng.normal(size=(400, 300 if kind == "wide" else 6)), 10 ** rng.uniform(-1, 1)
    scores = X[:, :6] @ rng.normal(size=(6, 3)) + rng.logistic(size=(400, 3))
    has = scores > np.quantile(scores, [0.1, 0.5, 0.99], axis=0).diagonal()
    weight = np.ones(400)
    match kind:
        case "raw units":
            X = X * np.logspace(-3, 4, 6) + 1e4
        case "twins":
            X[:, 0], X[:, 1] = X[:, 2], 1.0
        case "stray" | "vast":
            X[0, 0] = 1e6 if kind == "stray" else 1e40
        case "weights":
            weight = 1e4 * rng.lognormal(size=400) * (np.arange(400) % 20 > 0)

    source = MemorySource(Block(Dense(X), np.packbits(has, axis=1), weight), ["all"])
    problem = GlmProblem(source, IndependentLogistic(tuple(has.mean(axis=0))))
    with np.errstate(over="ignore", invalid="ignore"):
        found = minimise(problem.objective(C), None, Options(tol), "dense-labels")
        exact = minimise(problem.objective(C), None, Options(1e-13), "newton")

    def objectives(solution):
        rule = problem.rule(solution.parameters)
        margins = np.where(has, 1, -1) * (X @ rule.coef.T + rule.intercept)
        return weight @ np.logaddexp(0, -margins) + np.square(rule.coef).sum(axis=1) / (2 * C)

    ours, least = objectives(found), objectives(exact)
    assert found.status is Status.CONVERGED and ours.sum() <= least.sum() * (1 + tol)
    if kind in ("plain", "wide"):
        assert found.solvers == ("dense-labels",) and (ours <= least * (1 + tol)).all()
        assert 1 - least.sum() / ours.sum() <= found.history[-1].gap + 1e-12
