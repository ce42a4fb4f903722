"""Every route to the minimum, against Newton's method written out plainly here."""

import numpy as np
import pytest
from numba import njit
from numpy.testing import assert_allclose
from samples import random_problem, source_of
from scipy import sparse
from scipy.special import log_softmax

from linsep import InputError, LeastSquaresClassifier, LogisticRegression
from linsep.classifiers.glm.problem import GlmProblem
from linsep.designs import Categorical, Dense, SideBySide, as_design
from linsep.model.rules import highest
from linsep.objective.fused import fused_derivatives
from linsep.objective.logistic_terms import logistic_terms
from linsep.solvers import constants
from linsep.solvers.dual.least_squares import regress_classes
from linsep.solvers.options import Options
from linsep.solvers.smooth.preconditioner_schedule import PreconditionerSchedule
from linsep.solvers.smooth.row_space import RowSpace
from linsep.solvers.solution import Status
from linsep.solvers.table import choose, minimise
from linsep.sources import source as sources
from linsep.sources.sampling import sample_by_class
from linsep.sources.source import Block, MemorySource

pytestmark = pytest.mark.filterwarnings("error")


class Definition:
    """The objective of the documentation, with its derivatives."""

    def __init__(self, X, y, l2, weight=None, offset=0.0):
        self.phi = np.column_stack([np.ones(len(y)), X])
        self.target = np.eye(y.max() + 1)[y]
        self.l2 = np.append(0, np.broadcast_to(l2, X.shape[1]))[:, None]
        self.weight = np.ones((len(y), 1)) if weight is None else weight[:, None]
        self.offset = offset

    def log_proba(self, w):
        scores = self.phi @ w + self.offset
        return log_softmax(scores * [0, 1] if w.shape[1] == 1 else scores, axis=1)

    def value(self, w):
        return -(self.weight * self.target * self.log_proba(w)).sum() + (self.l2 * w**2).sum() / 2

    def gradient(self, w):
        residual = self.weight * (np.exp(self.log_proba(w)) - self.target)
        return self.phi.T @ residual[:, -w.shape[1] :] + self.l2 * w

    def hessian(self, w):
        y = np.exp(self.log_proba(w))[:, -w.shape[1] :].T
        return np.block(
            [
                [
                    (self.phi.T * (self.weight[:, 0] * y_k * ((k == j) - y_j))) @ self.phi
                    + (k == j) * np.diag(self.l2[:, 0])
                    for j, y_j in enumerate(y)
                ]
                for k, y_k in enumerate(y)
            ]
        )

    def excess(self, w):
        """Return how far above the minimum these parameters are, relatively."""
        best = w
        for _ in range(2):
            hessian = self.hessian(best)
            hessian += 1e-12 * np.diag(hessian.diagonal())
            best = (
                best - np.linalg.solve(hessian, self.gradient(best).T.ravel()).reshape(-1, len(w)).T
            )
        assert self.value(best) <= self.value(w) * (1 + 1e-13)
        return self.value(w) / self.value(best) - 1


def parameters_of(model):
    return np.vstack([model.intercept_, model.coef_.T])


def test_irls_takes_the_textbooks_steps():
    x = np.array([-4, -3, -2, -1, 1, -1, 1, 2, 3, 4])[:, None]
    t = np.repeat([0, 1], 5)
    slopes = [0.58064516, 0.85585869, 0.97573771, 0.99340085, 0.99372379, 0.99372389]
    for n_steps, slope in enumerate(slopes, 1):
        with pytest.warns(match="stopped at iteration"):
            model = LogisticRegression(C=np.inf, solver="irls", tol=0, max_iter=n_steps).fit(x, t)
        assert_allclose(parameters_of(model).ravel(), [0, slope], atol=1e-8)
    history = LogisticRegression(C=np.inf, solver="irls").fit(x, t).history_
    assert_allclose([history[0].objective, history[-1].objective], [10 * np.log(2), 3.64031765])


def test_irls_on_the_spector_data():
    spector = pytest.importorskip("statsmodels.datasets.spector").load()
    X, y = spector.exog, spector.endog
    model = LogisticRegression(C=np.inf, solver="irls", max_iter=6).fit(X, y)
    want = [-13.021347, 2.826113, 0.095158, 2.378688]
    assert_allclose(parameters_of(model).ravel(), want, atol=5e-7)
    assert_allclose(model.history_[-1].objective, 12.889634, atol=5e-7)
    errors = model.coefficients(X, y)["std_error"]
    assert_allclose(errors, [4.931324, 1.262941, 0.141554, 1.064564], atol=5e-7)


@pytest.mark.parametrize("n_classes", [2, 4])
def test_derivatives_match_the_definition_and_finite_differences(n_classes):
    X, y = random_problem(0, 50, 3, n_classes)
    rng = np.random.default_rng(0)
    weight = rng.random(50)
    objective = GlmProblem(source_of(X, y, weight, n_blocks=3)).objective(C=0.5)
    w, direction = rng.standard_normal((2, *objective.shape))
    local, definition = objective.evaluate(w, with_hessian=True), Definition(X, y, 2.0, weight)
    assert_allclose(local.value, definition.value(w))
    assert_allclose(local.gradient, definition.gradient(w))
    assert_allclose(local.hessian, definition.hessian(w), atol=1e-12)
    up, down = (objective.evaluate(w + h * direction) for h in (1e-5, -1e-5))
    assert_allclose((up.value - down.value) / 2e-5, np.vdot(local.gradient, direction), 1e-8)
    turn = (up.gradient - down.gradient).T.ravel() / 2e-5
    assert_allclose(turn, local.hessian @ direction.T.ravel(), atol=1e-8)


def test_adding_a_vector_to_every_class_changes_nothing():
    X, y = random_problem(0, 50, 3, 3)
    objective = GlmProblem(source_of(X, y)).objective(C=np.inf)
    w = np.random.default_rng(0).standard_normal(objective.shape)
    local = objective.evaluate(w, with_hessian=True)
    assert_allclose(objective.evaluate(w + w[:, :1]).value, local.value)
    eigenvalues = np.linalg.eigvalsh(local.hessian)
    assert_allclose(eigenvalues[:4], 0, atol=1e-12)
    assert eigenvalues[4] > 0.01


def awkward(seed, n_rows, n_columns, n_classes):
    """Correlated, unscaled columns with one rare dummy, in rows sorted by label."""
    rng = np.random.default_rng(seed)
    X, y = random_problem(seed, n_rows, n_columns, n_classes)
    X = (X.cumsum(axis=1) + rng.uniform(-5, 5, n_columns)) * 10 ** rng.uniform(-1, 2, n_columns)
    X[:, 0] = np.arange(n_rows) < 12
    order = np.argsort(y)
    return X[order], y[order]


@pytest.mark.parametrize("tol", [1e-4, 1e-8])
@pytest.mark.parametrize(
    ("shape", "C"),
    [
        ((40_000, 20, 2), 1),
        ((40_000, 20, 2), np.inf),
        ((30_000, 8, 3), 1),
        ((1500, 40, 12), 1),
        ((1500, 400, 2), 100),
        ((60, 300, 3), 1),
    ],
)
def test_tol_bounds_the_distance_from_the_minimum(shape, C, tol):
    X, y = awkward(shape[1], *shape)
    model = LogisticRegression(C=C, tol=tol).fit(X, y)
    assert Definition(X, y, 1 / C).excess(parameters_of(model)) <= tol


@pytest.mark.parametrize("n_classes", [2, 5])
@pytest.mark.parametrize("C", [10, np.inf])
@pytest.mark.parametrize("kind", ["_diagonal", "_split", "_pooled", "_by_class", "_full"])
def test_every_preconditioner_gets_there(monkeypatch, n_classes, C, kind):
    monkeypatch.setattr(PreconditionerSchedule, "next_after", lambda s, _: (3, getattr(s, kind)))
    monkeypatch.setattr(constants, "COMMON_COLUMNS", 10)
    X, y = random_problem(1, 1000, 40, n_classes, density=0.2)
    X[:, 0] = 50 * X[:, 0] + 200
    X[:, 1] += X[:, 0]
    objective = GlmProblem(source_of(sparse.csr_array(X), y)).objective(C)
    solution = minimise(objective, None, Options(1e-9, 500, goal=1e-9), "l-bfgs")
    assert solution.status is Status.CONVERGED
    assert Definition(X, y, 1 / C).excess(solution.parameters) <= 1e-9


def dual_ascent(objective, tol, max_iter, seed):
    """Run the dual solver alone, without the one that finishes its work."""
    name = "dual" if objective.family.n_scores == 1 else "dual-softmax"
    options = Options(tol, max_iter, seed, goal=tol)
    return choose(objective, options, name).run(objective, None, options)


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize(("n_blocks", "uneven"), [(1, False), (3, True)])
def test_dual_ascent_gets_there(n_classes, n_blocks, uneven):
    X, y = random_problem(2, 90, 200, n_classes, density=0.05)
    rng = np.random.default_rng(2)
    weight, offset = (
        rng.integers(0, 3, 90) / 2,
        rng.normal(size=(90, n_classes if n_classes > 2 else 1)),
    )
    factor = rng.uniform(0.5, 2, 200) if uneven else np.ones(200)
    source = source_of(sparse.csr_array(X), y, weight, offset, n_blocks)
    objective = GlmProblem(source, penalty_factor=factor).objective(C=0.5)
    solution = dual_ascent(objective, tol=1e-9, max_iter=500, seed=0)
    definition = Definition(X, y, 2 * factor, weight, offset)
    assert solution.status is Status.CONVERGED
    assert definition.excess(solution.parameters) <= 1e-9
    assert_allclose(solution.history[-1].objective, definition.value(solution.parameters))


@pytest.fixture
def in_halves(monkeypatch):
    """Let two threads share even a few rows."""
    monkeypatch.setattr(constants, "MERGE_COST", -np.inf)


@pytest.mark.usefixtures("in_halves")
@pytest.mark.parametrize("C", [0.1, 100])
def test_dual_ascent_on_two_threads_gets_there_and_repeats_though_rows_are_copies(C):
    X, y = random_problem(3, 100, 400, 2, density=0.05)
    X, y = np.tile(X / 4, (2, 1)), np.tile(y, 2)
    source = MemorySource(Block(as_design(sparse.csr_array(X)), y), range(2), n_jobs=2)
    first, second = (dual_ascent(GlmProblem(source).objective(C), 1e-9, 500, 0) for _ in range(2))
    assert first.status is Status.CONVERGED
    assert Definition(X, y, 1 / C).excess(first.parameters) <= 1e-9
    assert np.array_equal(first.parameters, second.parameters)


@pytest.mark.usefixtures("in_halves")
@pytest.mark.parametrize(("n_classes", "n_jobs"), [(2, 1), (2, 2), (3, 2), (6, 1)])
def test_dual_ascent_solves_the_normal_equations_of_a_ridge(n_classes, n_jobs, monkeypatch):
    monkeypatch.setattr(constants, "DUAL_SLOWEST_RESIDUAL", np.inf)  # it never hands over
    words, y = random_problem(4, 120, 300, n_classes, density=0.04)
    rng = np.random.default_rng(4)
    table = [Dense(3 + rng.normal(size=(120, 2))), Categorical(rng.integers(3, size=120), 3)]
    design = SideBySide([*table, as_design(sparse.csr_array(words / 4))])
    weight, l2 = rng.integers(0, 3, 120) / 2, rng.uniform(0.5, 2, 305)
    source = MemorySource(Block(design, y, weight), range(n_classes), n_jobs=n_jobs)
    X = design.to_dense()
    X -= np.average(X, axis=0, weights=weight)
    weighted = X.T * weight
    expected = np.linalg.solve(weighted @ X + np.diag(l2), weighted @ np.eye(n_classes)[y, 1:])
    assert_allclose(regress_classes(source, l2, 1e-10, 500)[0], expected, atol=1e-8)


def test_least_squares_on_text_agrees_with_a_direct_solve_whatever_the_ridge():
    rng = np.random.default_rng(0)
    X = sparse.csr_array(rng.random((1600, 2000)) * (rng.random((1600, 2000)) < 0.035) / 5)
    y = rng.integers(3, size=1600)
    centred = X.toarray() - X.mean(axis=0)
    products = centred @ centred.T
    for alpha in 1.0, 1e-3:  # with the second, conjugate gradients take over
        expected = centred.T @ np.linalg.solve(products + alpha * np.eye(1600), np.eye(3)[y])
        assert_allclose(LeastSquaresClassifier(alpha).fit(X, y).coef_, expected.T, atol=1e-6)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("C", [0.01, 10])
def test_dual_ascent_is_not_held_up_by_a_table_beside_text(n_classes, C):
    words, y = random_problem(5, 300, 150, n_classes, density=0.03)
    rng = np.random.default_rng(5)
    numbers = 5 + rng.normal(size=(300, 3)) @ [[1, 1, 1], [0, 0.2, 0], [0, 0, 9]] + y[:, None]
    parts = [Dense(numbers), Categorical(rng.integers(4, size=300), 4)]
    design = SideBySide([*parts, as_design(sparse.csr_array(words / 4))])
    source = MemorySource(Block(design, y), range(n_classes))
    solution = dual_ascent(GlmProblem(source).objective(C), tol=1e-9, max_iter=80, seed=0)
    definition = Definition(design.to_dense(), y, 1 / C)
    assert solution.status is Status.CONVERGED
    assert definition.excess(solution.parameters) <= 1e-9
    assert_allclose(solution.history[-1].objective, definition.value(solution.parameters))


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("twist", ["none", "repeated rows", "huge column", "far from zero", "warm"])
def test_few_dense_rows_are_fitted_among_themselves(n_classes, twist):
    X, y = random_problem(4, 30, 150, n_classes)
    rng = np.random.default_rng(4)
    weight, factor = rng.integers(0, 3, 30) / 2, rng.uniform(0.5, 2, 150)
    if twist == "repeated rows":
        X[10:20] = X[:10]
    X[:, 0] *= 1e7 if twist == "huge column" else 1
    X += 300 * (twist == "far from zero")
    objective = GlmProblem(source_of(X, y, weight), penalty_factor=factor).objective(C=0.5)
    start = rng.normal(0, 0.1, objective.shape) if twist == "warm" else None
    solution = minimise(objective, start, Options(1e-9, 500))
    assert solution.solvers[0] == "row-space" and solution.status is Status.CONVERGED
    seen = objective.source.whole("").design.to_dense()
    assert Definition(seen, y, 2 * factor, weight).excess(solution.parameters) <= 1e-9


def test_dual_ascent_does_not_overlook_a_long_column_of_little_curvature():
    words, y = random_problem(0, 200, 300, 3, density=0.03)
    y[:4], rare = 0, 50.0 * (np.arange(200) < 4)
    design = SideBySide([Dense(rare[:, None]), as_design(sparse.csr_array(words / 4))])
    objective = GlmProblem(MemorySource(Block(design, y), range(3))).objective(C=10)
    solution = dual_ascent(objective, tol=1e-6, max_iter=500, seed=0)
    assert solution.status is Status.CONVERGED
    assert Definition(design.to_dense(), y, 0.1).excess(solution.parameters) <= 1e-6


@pytest.mark.parametrize("n_classes", [2, 3])
def test_repeated_rows_with_other_labels_do_not_spoil_a_fit_among_the_rows(n_classes):
    rng = np.random.default_rng(0)
    X = np.tile(rng.standard_normal((10, 200)) * 10 ** rng.uniform(-3, 3, 200), (2, 1))
    y = rng.integers(n_classes, size=20)
    model = LogisticRegression().fit(X, y)
    assert model.converged_ and model.n_iter_[0] < 30
    assert Definition(X, y, 1.0).excess(parameters_of(model)) <= 1e-8


def test_a_row_of_zeros_stays_one_among_the_rows():
    X, y = random_problem(4, 30, 150)
    X[0] = 0
    space = RowSpace(GlmProblem(source_of(X, y)).objective(C=0.5), n_threads=1)
    square = space.objective.source.whole("").design.to_dense()
    assert_allclose(square @ square.T, 0.5 * X @ X.T, atol=1e-9)


def test_a_sample_in_many_blocks_knows_its_rows_places(monkeypatch):
    monkeypatch.setattr(sources, "_WORTH_JOINING", 0)
    X, y = random_problem(2, 300, 100, density=0.05)
    source = source_of(sparse.csr_array(X), y, n_blocks=3)
    sample = sample_by_class(source, source.totals.by_class, 100, seed=0)
    solution = dual_ascent(GlmProblem(sample).objective(0.5), tol=1e-9, max_iter=500, seed=0)
    rows = sample.whole("")
    definition = Definition(rows.design.to_dense(), rows.label, 2.0, rows.weight)
    assert definition.excess(solution.parameters) <= 1e-9


@pytest.mark.parametrize("order", "CF")
def test_the_first_of_the_highest_scores_wins(order):
    scores = np.array(np.random.default_rng(0).integers(3, size=(3000, 5)), float, order=order)
    assert highest(scores).tolist() == scores.argmax(axis=1).tolist()


@pytest.mark.parametrize("raw_column", [False, True])
def test_a_large_sparse_fit_is_stationary(raw_column):
    rng = np.random.default_rng(3)
    X = sparse.random_array((3000, 9000), density=0.02, random_state=rng, format="csr") / 8
    y = X @ rng.normal(0, 3, 9000) + rng.logistic(size=3000) > 1
    if raw_column:  # so badly scaled that the dual solver has to hand over
        X = sparse.hstack([X, rng.normal(500, 300, (3000, 1))], format="csr")
    model = LogisticRegression(tol=1e-12).fit(X, y)
    residual = model.predict_proba(X)[:, 1] - y
    assert_allclose((X.T @ residual + model.coef_[0])[:9000], 0, atol=1e-5)
    assert abs(residual.sum()) < 1e-3
    X.data[X.indptr[2500]] = np.nan
    with pytest.raises(InputError, match="NaN at row 2500"):
        model.fit(X, y)


@pytest.mark.parametrize(
    "store",
    [
        Dense,
        lambda X: Dense(np.asfortranarray(X)),
        lambda X: Dense(np.asfortranarray(np.vstack([X, X]))[: len(X)]),
        lambda X: Dense(np.hstack([X, X])[:, : X.shape[1]]),
        lambda X: Dense(X[::-1].copy()[::-1]),
        lambda X: Dense(X.astype(np.int32)),
        lambda X: Dense(np.asfortranarray(X + 2.0**30)).centred(np.full(X.shape[1], 2.0**30)),
        lambda X: Dense(X + 2.0**30).centred(np.full(X.shape[1], 2.0**30)),
        lambda X: as_design(sparse.csr_array(X)),
    ],
)
@pytest.mark.parametrize("shape", [(1, 1), (9, 1), (703, 7), (301, 300)])
def test_the_compiled_pass_matches_the_definition(store, shape):
    rng = np.random.default_rng(4)
    X, y = rng.integers(-3, 4, shape).astype(float), 1 - np.arange(shape[0]) % 2
    weight, offset = rng.random(shape[0]), rng.normal(size=(shape[0], 1))
    w = rng.normal(size=(shape[1] + 1, 1))
    value, gradient, _ = fused_derivatives(Block(store(X), y, weight, offset), w)
    definition = Definition(X, y, 0.0, weight, offset)
    assert_allclose(value, definition.value(w), rtol=1e-12)
    assert_allclose(gradient, definition.gradient(w), rtol=1e-11, atol=1e-11)


def test_the_compiled_loss_keeps_every_digit():
    compiled = njit(lambda margin: logistic_terms(margin))
    margins = np.concatenate([np.linspace(-700, 700, 2001), np.linspace(-2, 2, 2001), [1e9, -1e9]])
    found = np.transpose([compiled(margin) for margin in margins])
    assert_allclose(found[0], np.logaddexp(0, -margins), rtol=2e-15)
    assert_allclose(found, logistic_terms(margins), rtol=2e-15)
    assert np.isnan(compiled(np.nan)[0])


def test_the_compiled_gram_matches_its_definition():
    X, _ = random_problem(5, 400, 120, density=0.8)
    weight = np.random.default_rng(5).random(400)
    assert_allclose(as_design(sparse.csr_array(X)).gram(weight), (X.T * weight) @ X, atol=1e-10)


def test_a_sample_keeps_rare_classes_and_estimates_the_totals():
    y = np.repeat([0, 1, 2], [99_000, 990, 10])
    source = source_of(np.zeros((len(y), 1)), y)
    sample = sample_by_class(source, source.totals.by_class, 3000, seed=0)
    assert sample.n_rows < 3000
    assert_allclose(sample.totals.by_class, [99_000, 990, 10], rtol=0.1)


def test_threads_and_precision_do_not_move_the_answer():
    X, y = awkward(6, 50_000, 12, 2)
    single = X.astype(np.float32)
    want = LogisticRegression(n_jobs=1).fit(single.astype(float), y).predict_proba(X)
    assert_allclose(
        LogisticRegression(n_jobs=3).fit(single[::-1], y[::-1]).predict_proba(X), want, atol=1e-5
    )
