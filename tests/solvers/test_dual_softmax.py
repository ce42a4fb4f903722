"""The many-class solver's gap is a true bound, and `linsep.fit` says when it stops at one."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from samples import random_problem, source_of
from scipy import optimize, sparse
from scipy.special import log_softmax

import linsep
from linsep.classifiers.glm.problem import GlmProblem
from linsep.designs import Categorical, Dense, SideBySide, as_design
from linsep.solvers import costs
from linsep.solvers.dual.packed import Packing
from linsep.solvers.dual.softmax import SoftmaxDual, dual_softmax
from linsep.solvers.options import Options
from linsep.solvers.solution import Status
from linsep.solvers.table import minimise
from linsep.sources.source import Block, MemorySource


class Problem:
    """Words, of which many occur once, beside a table; some rows are copies with other labels."""

    def __init__(self, seed, n_classes, storage, fit_intercept=True):
        rng, n_rows = np.random.default_rng(seed), 120
        words = rng.random((n_rows, 150)) * (rng.random((n_rows, 150)) < 0.5 / np.arange(1, 151))
        numbers, codes = 3 + rng.standard_normal((n_rows, 3)), rng.integers(4, size=n_rows)
        for values in words, numbers, codes:
            values[-10:] = values[:10]
        self.y = rng.permutation(n_rows) % n_classes
        self.weight = rng.uniform(0.5, 2, n_rows) * (np.arange(n_rows) % 9 != 5)
        bag = as_design(sparse.csr_array(words))
        self.design = {
            "sparse": bag,
            "dense": Dense(words + numbers[:, :1] / 100),
            "table": SideBySide([Dense(numbers), Categorical(codes, 4), bag]),
        }[storage]
        self.X, self.shape = self.design.to_dense(), (self.design.shape[1] + 1, n_classes)
        source = MemorySource(Block(self.design, self.y, self.weight), range(n_classes))
        self.objective = GlmProblem(source, fit_intercept=fit_intercept).objective
        self.fit_intercept = fit_intercept

    def at(self, flat, C):
        w, t = flat.reshape(self.shape), np.eye(self.shape[1])[self.y]
        log_proba = log_softmax(self.X @ w[1:] + w[0], axis=1)
        error = self.weight[:, None] * (np.exp(log_proba) - t)
        value = -self.weight @ (t * log_proba).sum(axis=1) + (w[1:] ** 2).sum() / (2 * C)
        slopes = [error.sum(axis=0) * self.fit_intercept, self.X.T @ error + w[1:] / C]
        return value, np.vstack(slopes).ravel()

    def excess(self, parameters, C):
        start, options = parameters.ravel(), {"ftol": 1e-15, "gtol": 1e-9}
        best = optimize.minimize(self.at, start, (C,), "L-BFGS-B", True, options=options)
        return 1 - best.fun / self.at(start, C)[0]


@pytest.mark.parametrize("storage", ["sparse", "dense", "table"])
@pytest.mark.parametrize(("n_classes", "fit_intercept"), [(3, True), (7, False), (20, True)])
def test_the_gap_bounds_the_distance_from_the_minimum(n_classes, fit_intercept, storage):
    problem = Problem(n_classes, n_classes, storage, fit_intercept)
    solver = SoftmaxDual(problem.objective(5.0), seed=0)
    for n_epochs in 2, 5, 60:
        solver.approach(0, n_epochs)
        (value, gap), parameters = solver.certify(), solver.parameters()
        assert value == pytest.approx(problem.at(parameters.ravel(), 5.0)[0], rel=1e-6)
        assert problem.excess(parameters, 5.0) <= gap + 1e-11
    assert gap < 1e-8


def test_moving_to_another_c_reaches_its_minimum_and_scores_held_out_rows():
    problem = Problem(0, 5, "table")
    held_out = Block(problem.design, problem.y, 1.0 * (problem.weight == 0))
    solver = SoftmaxDual(problem.objective(1.0), 0, held_out)
    for C, factor in (10.0, 10.0), (0.5, 0.05):
        solver.approach(0.05, 30)
        solver.rescale(factor)
        solver.approach(1e-10, 200)
        w = solver.parameters()
        assert problem.excess(w, C) < 1e-7
        own = log_softmax(problem.X @ w[1:] + w[0], axis=1)[np.arange(120), problem.y]
        assert solver.held_out_loss() == pytest.approx(-held_out.weights @ own, rel=1e-5)


def test_copies_with_other_labels_do_not_hold_up_a_weak_penalty():
    X, y = random_problem(0, 300, 2000, 5, density=0.01)
    X[-20:], y[-20:] = X[:20], (y[:20] + 1) % 5
    objective = GlmProblem(source_of(sparse.csr_array(X / 4), y)).objective(1e4)
    found = dual_softmax(objective, Options(1e-4, 40, goal=1e-4))
    assert found.status is Status.CONVERGED


@pytest.mark.parametrize("C", [1e6, 1e9])
@pytest.mark.parametrize("n_classes", [3, 20])
def test_shares_too_near_one_for_single_precision_still_reach_the_minimum(n_classes, C):
    X, y = random_problem(0, 100, 400, n_classes, density=0.05)
    objective = GlmProblem(source_of(sparse.csr_array(X / 4), y)).objective(C)
    found = dual_softmax(objective, Options(1e-7, 60, goal=1e-7))
    assert found.status is Status.CONVERGED
    # At the minimum, the weights are C times the rows' sum of their residuals.
    w = found.parameters
    residuals = np.eye(n_classes)[y] - np.exp(log_softmax(X / 4 @ w[1:] + w[0], axis=1))
    assert np.linalg.norm(C * X.T / 4 @ residuals - w[1:]) < 0.005 * np.linalg.norm(w[1:])


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_numbers_beyond_single_precision_go_to_another_solver():
    X, y = random_problem(0, 60, 30, 3, density=0.3)
    X[:, 0] *= 1e25
    objective = GlmProblem(source_of(sparse.csr_array(X), y)).objective(1.0)
    found = minimise(objective, None, Options(1e-6), "dual-softmax")
    assert found.solvers == ("dual-softmax", "l-bfgs") and found.status is Status.CONVERGED


def queries(n_rows, seed):
    """Each of 12 intents favours 8 of 200 words."""
    rng = np.random.default_rng(seed)
    y = np.arange(n_rows) % 12
    is_typical = rng.random((n_rows, 8)) < 0.3
    words = np.where(is_typical, 8 * y[:, None] + rng.integers(8, size=(n_rows, 8)), 0)
    words += ~is_typical * rng.integers(200, size=(n_rows, 8))
    return pl.DataFrame({"text": [" ".join(f"w{k}" for k in row) for row in words], "y": y})


def test_a_fit_of_text_stops_at_a_certified_gap_unless_tol_is_given(tmp_path, monkeypatch):
    rows, new = queries(1200, 0), queries(600, 1)
    model = linsep.fit(rows, "y", text=["text"], n_jobs=2)
    assert 1e-8 < model.route.certified_gap <= 1e-4
    model.save(tmp_path / "m.linsep")
    assert "certified" in str(linsep.load(tmp_path / "m.linsep").summary())
    assert_array_equal(linsep.fit(rows, "y", text=["text"], n_jobs=1).rule.coef, model.rule.coef)
    tight = linsep.fit(rows, "y", text=["text"], C=model.route.C, tol=1e-8)
    assert "certified" not in str(tight.summary())
    assert_allclose(model.predict_proba(new), tight.predict_proba(new), atol=0.01)

    monkeypatch.setattr(costs, "_ITERATION_WORTH_A_KERNEL", np.inf)  # an exact search, by L-BFGS
    exact = linsep.fit(rows, "y", text=["text"], tol=1e-4)
    assert model.evaluate(new).log_loss < 1.01 * exact.evaluate(new).log_loss


def test_a_table_of_very_many_effects_is_not_tried_unasked():
    X, y = random_problem(0, 1000, 30, 40)
    model = linsep.fit(pl.DataFrame(X).with_columns(y=y), "y")
    assert model.purpose == "prediction" and "1,170 coefficients" in model.route.reason
    assert model.route.certified_gap is None


def test_two_classes_are_scored_as_by_their_sigmoid():
    X, y = random_problem(3, 150, 200, density=0.05)
    offset, is_held_out = np.linspace(-1, 1, 150), np.arange(150) % 5 == 0
    source = source_of(sparse.csr_array(X), y, 1.0 * ~is_held_out, offset)
    objective = GlmProblem(source).objective(2.0)
    solver = SoftmaxDual(objective, 0, replace(source.whole(""), weight=1.0 * is_held_out))
    solver.approach(1e-10, 200)
    w = minimise(objective, None, Options(), "newton").parameters[:, 0]
    margin = (X @ w[1:] + w[0] + offset) * (2 * y - 1)
    expected = np.logaddexp(0, -margin[is_held_out]).sum()
    assert solver.held_out_loss() == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("storage", [sparse.csr_array, np.asarray])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_only_equal_rows_are_merged(storage, fit_intercept):
    """Every way to choose 4 of 30 columns, twice: many have the same sum of column numbers."""
    chosen = np.array(list(combinations(range(30), 4)))
    X = np.zeros((len(chosen), 30))
    np.put_along_axis(X, chosen, 1.0, axis=1)
    block = Block(as_design(storage(np.vstack([X, X]))), np.zeros(2 * len(X), np.intp))
    row_of = Packing(block, np.ones(30), fit_intercept).row_of
    assert_array_equal(row_of, np.tile(np.arange(len(X)), 2))
