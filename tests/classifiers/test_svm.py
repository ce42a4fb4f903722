"""Support vector machines reach the minimum that LIBSVM and SciPy find, or say otherwise."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, sparse
from sklearn.svm import SVC

import linsep
from linsep.designs import SideBySide, as_design
from linsep.objective.families.hinge import HINGE, SQUARED_HINGE
from linsep.objective.objective import Objective
from linsep.objective.penalties import Penalty
from linsep.solvers.options import Options
from linsep.solvers.solution import Status
from linsep.solvers.table import minimise
from linsep.sources.source import Block, MemorySource

pytestmark = pytest.mark.filterwarnings("error::linsep.LinsepWarning", "error::RuntimeWarning")
POWERS = {"hinge": 1, "squared_hinge": 2}


def problem(n_rows, n_columns, density=1.0, n_classes=2):
    rng = np.random.default_rng(n_rows)
    X = rng.normal(0.3, 1, (n_rows, n_columns)) * (rng.random((n_rows, n_columns)) < density)
    scores = X @ rng.normal(size=n_columns)
    scores += scores.std() * rng.normal(size=n_rows) / 2
    y = np.digitize(scores, np.quantile(scores, np.linspace(0.2, 1, n_classes + 1)[1:-1]))
    return (X if density == 1 else sparse.csr_array(X)), y, rng.integers(1, 4, n_rows) / 2


def value(X, y, weight, coef, intercept, power, offset=0.0):
    slack = np.maximum(1 - (2 * y - 1) * (X @ coef + intercept + offset), 0)
    return weight @ slack**power + coef @ coef / 2


def least_value(X, y, weight, power):
    """The hinge by LIBSVM, whose intercept is free too, and its square by SciPy."""
    X = X.toarray() if sparse.issparse(X) else X
    if power == 1:
        theirs = SVC(kernel="linear", tol=1e-9).fit(X, y, weight)
        return value(X, y, weight, theirs.coef_[0], theirs.intercept_[0], 1)

    def with_gradient(theta):
        slack = np.maximum(1 - (2 * y - 1) * (X @ theta[1:] + theta[0]), 0)
        slope = -2 * weight * slack * (2 * y - 1)
        gradient = np.append(slope.sum(), slope @ X + theta[1:])
        return value(X, y, weight, theta[1:], theta[0], 2), gradient

    start, options = np.zeros(X.shape[1] + 1), {"ftol": 1e-14, "gtol": 1e-9}
    return optimize.minimize(with_gradient, start, jac=True, method="L-BFGS-B", options=options).fun


def solved(X, y, weight, family, solver, offset=None, **options):
    source = MemorySource(
        Block(X if isinstance(X, SideBySide) else as_design(X), y, weight, offset), (0, 1)
    )
    penalty = Penalty.of(np.zeros(X.shape[1]), np.ones(X.shape[1]))
    return minimise(Objective(source, family, penalty), None, Options(**options), solver)


@pytest.mark.parametrize("loss", POWERS)
@pytest.mark.parametrize("shape", [(200, 5), (60, 400), (150, 900, 0.02), (3200, 3, 0.2)])
def test_the_minimum_is_reached(shape, loss):
    X, y, weight = problem(*shape)
    ours = linsep.LinearSVC(loss=loss).fit(X, y, weight)
    reached = value(X, y, weight, ours.coef_[0], ours.intercept_[0], POWERS[loss])
    assert ours.converged_ and reached <= least_value(X, y, weight, POWERS[loss]) * (1 + 1e-6)
    assert_allclose(ours.history_[-1].objective, reached, 1e-6)


@pytest.mark.parametrize("max_iter", [1, 3, 8, 1000])
@pytest.mark.parametrize("solver", ["dual-hinge", "interior-point"])
@pytest.mark.parametrize("shape", [(150, 200, 0.05), (3200, 2)])
def test_the_duality_gap_bounds_the_error_wherever_a_solver_stops(shape, solver, max_iter):
    X, y, weight = problem(*shape)
    found = solved(X, y, weight / 10, HINGE, solver, tol=1e-6, max_iter=max_iter)
    reached = value(X, y, weight / 10, found.parameters[1:, 0], found.parameters[0, 0], 1)
    assert 1 - least_value(X, y, weight / 10, 1) / reached <= found.history[-1].gap + 1e-12
    assert len(found.history) <= max_iter
    assert (found.status is Status.CONVERGED) == (found.history[-1].gap <= 1e-6)
    assert found.status is Status.CONVERGED or max_iter < 1000


@pytest.mark.parametrize(
    ("family", "solvers", "shape"),
    [
        (HINGE, ("dual-hinge", "interior-point"), (100, 150, 0.05)),
        (HINGE, ("dual-hinge", "interior-point"), (4000, 3)),
        (SQUARED_HINGE, ("dual-squared-hinge", "newton"), (100, 150, 0.05)),
    ],
)
def test_an_offset_along_a_column_is_the_same_to_every_solver(family, solvers, shape):
    X, y, weight = problem(*shape)
    offset, weight = X @ np.eye(shape[1])[0], weight * (np.arange(len(y)) % 5 > 0)
    power, values = POWERS[family.name.replace(" ", "_")], []
    for solver in solvers:
        theta = solved(X, y, weight, family, solver, offset, tol=1e-8).parameters[:, 0]
        values.append(value(X, y, weight, theta[1:], theta[0], power, offset))
    assert_allclose(*values, 2e-8)


@pytest.mark.parametrize("loss", POWERS)
def test_dual_descent_takes_a_tables_columns_beside_a_text(loss):
    words, y, weight = problem(150, 600, 0.02)
    numbers = 3 + np.random.default_rng(0).normal(y[:, np.newaxis], 1, (150, 2))
    design, X = (
        SideBySide([as_design(words), as_design(numbers)]),
        np.hstack([words.toarray(), numbers]),
    )
    family, solver = (
        (HINGE, "dual-hinge") if loss == "hinge" else (SQUARED_HINGE, "dual-squared-hinge")
    )
    found = solved(design, y, weight, family, solver, tol=1e-6)
    reached = value(X, y, weight, found.parameters[1:, 0], found.parameters[0, 0], POWERS[loss])
    assert found.status is Status.CONVERGED
    assert reached <= least_value(X, y, weight, POWERS[loss]) * (1 + 1e-6)


def test_near_copies_of_rows_do_not_hold_dual_descent_up():
    X, y, _ = problem(300, 3000, 0.01)
    copies = X[:5] + 0.01 * X[5:10]
    X, y = sparse.vstack([X, copies]).tocsr() / 5, np.append(y, y[:5])
    found = solved(X, y, None, HINGE, "dual-hinge", tol=1e-6)
    assert found.status is Status.CONVERGED and found.solvers == ("dual-hinge",)


@pytest.mark.parametrize("loss", POWERS)
def test_columns_need_no_scaling(loss):
    X, y, _ = problem(300, 4)
    units = np.array([1, 1e2, 1e4, 1e6])
    plain = linsep.LinearSVC(loss=loss, C=1e6).fit(X, y)
    raw = linsep.LinearSVC(loss=loss, C=1e6).fit((X + 100) * units, y)
    assert_allclose(raw.coef_ * units, plain.coef_, atol=1e-4)


def test_an_unfinished_fit_warns():
    X, y, _ = problem(200, 5)
    with pytest.warns(linsep.ConvergenceWarning, match="Raise max_iter"):
        assert not linsep.LinearSVC(loss="hinge", max_iter=2).fit(X, y).converged_


def test_an_l1_fit_meets_the_conditions_for_a_minimum():
    X, y, weight = problem(200, 30)
    fit = linsep.LinearSVC("l1", C=0.02).fit(X, y, weight)
    coef, target = fit.coef_[0], 2 * y - 1
    slope = 0.04 * weight * target * np.maximum(1 - target * fit.decision_function(X), 0)
    assert 0 < np.count_nonzero(coef) < 30 and abs(slope.sum()) < 1e-6
    assert_allclose((slope @ X)[coef != 0], np.sign(coef[coef != 0]), 1e-6)
    assert np.abs(slope @ X).max() < 1 + 1e-6


@pytest.mark.parametrize("loss", POWERS)
def test_each_class_stands_against_the_rest_with_its_weights(loss):
    X, y, _ = problem(150, 4, n_classes=3)
    together = linsep.LinearSVC(loss=loss, class_weight={1: 3}).fit(X, y)
    for k in range(3):
        alone = linsep.LinearSVC(loss=loss).fit(X, y == k, np.where(y == 1, 3.0, 1.0))
        assert_allclose(together.decision_function(X)[:, k], alone.decision_function(X), atol=1e-6)


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ({"loss": "hinge", "penalty": "l1"}, "needs loss='squared_hinge'"),
        ({"C": np.inf}, "finite C"),
        ({"C": 0}, "C must be"),
        ({"multi_class": "crammer_singer"}, "'ovr'"),
    ],
)
def test_bad_settings_are_refused_by_name(settings, complaint):
    with pytest.raises(linsep.InputError, match=complaint):
        linsep.LinearSVC(**settings).fit(*problem(20, 2))


@pytest.mark.parametrize("n_classes", [2, 3])
def test_stochastic_descent_nears_the_hinges_minimum(n_classes):
    X, y, _ = problem(1000, 5, n_classes=n_classes)
    X *= [1, 10, 100, 1, 1]
    sgd = linsep.SGDClassifier("hinge", alpha=1e-3).fit(X, y)
    for k, coef, intercept in zip(
        range(n_classes)[-len(sgd.coef_) :], sgd.coef_, sgd.intercept_, strict=True
    ):
        exact, ones = linsep.LinearSVC(loss="hinge").fit(X, y == k), np.ones(1000)
        assert value(X, y == k, ones, coef, intercept, 1) < 1.03 * exact.history_[-1].objective
    assert not hasattr(sgd, "predict_proba")


def frame_of(X, y):
    return pl.DataFrame(X).with_columns(y=y)


def test_a_tables_svm_penalises_standardised_columns():
    X, y, _ = problem(200, 3)
    frame, Z = frame_of(X * [1, 100, 0.01], y), X / X.std(axis=0)
    model = linsep.fit(frame, "y", model="svm", C=0.01)
    proba = model.predict_proba(frame)
    scores = np.log(proba[:, 1] / proba[:, 0]) / model.rule.inverse_temperature
    assert_allclose(scores, linsep.LinearSVC(C=0.01).fit(Z, y).decision_function(Z), atol=1e-6)
    assert model.prior is None
    with pytest.raises(linsep.InputError, match="regression"):
        model.effects(frame)


@pytest.mark.parametrize("options", [{}, {"C": 100}, {"penalty": "l1"}])
def test_probabilities_come_from_held_out_rows(options):
    """Many columns separate the training rows, whatever their labels."""
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(1120, 80)), rng.integers(0, 2, 1120)
    model = linsep.fit(frame_of(X[:120], y[:120]), "y", model="svm", **options)
    proba = model.predict_proba(frame_of(X[120:], y[120:]))[np.arange(1000), y[120:]]
    assert -np.log(proba).mean() < 1.1 * np.log(2)
    assert (model.route.n_folds > 0) == ("C" not in options)
