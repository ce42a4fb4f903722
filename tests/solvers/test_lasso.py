"""L1 and elastic-net fits, held to their optimality conditions and to outside answers."""

import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from optimality import Streamed, objective, violation
from reference import cases
from samples import STORAGES, as_mixed, plain, random_problem, source_of
from scipy import sparse
from scipy.special import expit

from linsep import ConvergenceWarning, InputError, LogisticRegression
from linsep.classifiers.glm.fit import fit_glm
from linsep.designs import Categorical, Dense, SideBySide
from linsep.objective.penalties.lasso import Lasso
from linsep.solvers import constants
from linsep.solvers.proximal.quadratic import minimise_quadratic

pytestmark = pytest.mark.filterwarnings("error")

# Rows, columns and density. The first two use the Hessian, and the others coordinate descent.
SHAPES = [(150, 8, 1.0), (25, 90, 1.0), (70, 800, 1.0), (200, 600, 0.05)]


def lasso(**options):
    return LogisticRegression(**{"l1_ratio": 1.0} | options)


@cases("lasso_*", "enet_*", "ridge_*")
def test_penalised_fits_equal_glmnet(case):
    X, y, _ = case.training()
    params = case["params"]
    C = 1 / (len(y) * params["lambda"])
    model = lasso(C=C, l1_ratio=params["l1_ratio"], standardize=params["standardise"]).fit(X, y)
    got = np.column_stack([model.intercept_, model.coef_])
    case.assert_close(got.squeeze(), case.expected["coef"])
    assert np.count_nonzero(model.coef_) == case.expected["n_nonzero"]


def test_a_strong_penalty_leaves_only_the_free_intercept():
    X, y = plain()
    model = lasso(C=1 / (0.5 * len(y))).fit(X, y)
    assert_array_equal(model.coef_, 0)
    assert_allclose(model.intercept_, np.log(113 / 87), rtol=1e-12)


@pytest.mark.parametrize(("mean_penalty", "n_nonzero"), [(0.28360234, 0), (0.28360232, 1)])
def test_the_first_slope_enters_at_its_threshold(mean_penalty, n_nonzero):
    X, y = plain()
    assert np.count_nonzero(lasso(C=1 / (mean_penalty * len(y))).fit(X, y).coef_) == n_nonzero


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize(("n_rows", "n_columns", "density"), SHAPES)
def test_random_fits_meet_the_optimality_conditions(n_rows, n_columns, density, n_classes, seed):
    rng = np.random.default_rng(seed)
    X, y = random_problem(seed, n_rows, n_columns, n_classes, density)
    X *= rng.lognormal(size=n_columns)
    X[:, 1], X[:, 2], X[:, 3] = X[:, 0], 0, 0.1
    n_scores = len(set(y)) if n_classes > 2 else 1
    factor = rng.lognormal(size=n_columns)
    if seed % 2 == 0 and density == 1 and n_rows > 50:  # enough rows that it separates nothing
        factor[4] = 0
    settings = {
        "C": 10 ** rng.uniform(-1, 2),
        "l1_ratio": [1.0, 0.6][seed % 3 == 2],
        "penalty_factor": factor,
        "fit_intercept": seed != 1,
    }
    rows = {
        "sample_weight": rng.integers(0, 4, n_rows) + 0.5 * (seed % 2),
        "offset": rng.standard_normal((n_rows, n_scores)).squeeze() * (seed > 2),
    }
    model = lasso(**settings, tol=1e-14).fit(X if density == 1 else sparse.csr_array(X), y, **rows)
    assert violation(X, y, model.coef_, model.intercept_, **settings, **rows) < 1e-5


@pytest.mark.parametrize("tol", [1e-3, 1e-5, 1e-7])
@pytest.mark.parametrize("shared", [0.0, 3.0])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_tol_bounds_the_distance_from_the_minimum(n_classes, shared, tol):
    X, y = random_problem(1, 300, 500, n_classes)
    X += shared * np.random.default_rng(0).standard_normal((300, 1))
    loose, exact = lasso(C=2, tol=tol).fit(X, y), lasso(C=2, tol=1e-14).fit(X, y)
    assert violation(X, y, exact.coef_, exact.intercept_, C=2) < 1e-5
    assert objective(X, y, loose, C=2) <= objective(X, y, exact, C=2) * (1 + tol)


@pytest.mark.parametrize("store", [*STORAGES.values(), as_mixed], ids=[*STORAGES, "mixed"])
@pytest.mark.parametrize(("n_rows", "n_columns", "density"), SHAPES)
def test_storage_and_blocks_do_not_change_the_fit(n_rows, n_columns, density, store):
    X, y = random_problem(0, n_rows, n_columns, 3, density)
    rule = fit_glm(source_of(store(X), y, n_blocks=3), l1_ratio=1).rule
    assert_allclose(rule.coef, lasso().fit(X, y).coef_, atol=1e-6)


@pytest.mark.parametrize("n_levels", [12, 400])
def test_categorical_codes_give_the_fit_of_their_indicators(n_levels):
    rng = np.random.default_rng(0)
    codes = rng.integers(-1, n_levels, 1500).astype(np.int32)
    design = SideBySide([Dense(rng.standard_normal((1500, 2))), Categorical(codes, n_levels)])
    X = design.to_dense()
    y = (rng.random(1500) < expit(X @ rng.standard_normal(X.shape[1]))).astype(int)
    rule = fit_glm(source_of(design, y), l1_ratio=1).rule
    assert violation(X, y, rule.coef, rule.intercept, C=1) < 1e-6


def test_too_large_a_hessian_is_refused_by_name_unless_the_rows_are_in_memory(monkeypatch):
    monkeypatch.setattr(constants, "MOST_COEFFICIENTS", 20)
    X, y = random_problem(0, 300, 50)
    with pytest.raises(InputError, match="non-zero coefficients needs all rows in memory"):
        fit_glm(Streamed(source_of(X, y)), l1_ratio=1)
    model = lasso(tol=1e-14).fit(X, y)
    assert violation(X, y, model.coef_, model.intercept_, C=1) < 1e-5


@pytest.mark.parametrize("n_columns", [3, 500])
def test_units_and_origins_do_not_change_a_standardised_fit(n_columns):
    X, y = random_problem(0, 200, n_columns)
    moved = X.copy()
    moved[:, :3] = X[:, :3] * [1e-8, 2.6e6, 1e-2] + [0, 1.7e9, 1e6]
    expected = lasso(standardize=True).fit(X, y).predict_proba(X)
    assert_allclose(lasso(standardize=True).fit(moved, y).predict_proba(moved), expected, atol=1e-6)


def test_tall_data_sorted_by_label_with_a_rare_column():
    X, y = random_problem(0, 60_000, 60)
    X, y = X[np.argsort(y)], np.sort(y)
    X[:, 0] = np.arange(len(y)) >= len(y) - 8
    model = lasso(C=1).fit(X, y)
    exact = lasso(C=1, tol=1e-15).fit(X, y)
    assert violation(X, y, exact.coef_, exact.intercept_, C=1) < 1e-4
    assert exact.coef_[0, 0] > 0
    assert_allclose(model.coef_, exact.coef_, atol=1e-3)


def test_nearly_collinear_wide_columns_converge():
    rng = np.random.default_rng(0)
    X = np.cumsum(np.cumsum(rng.standard_normal((150, 400)), axis=1), axis=1)
    y = (rng.random(150) < expit((X[:, 200] - X[:, 190]) / 50)).astype(int)
    model = lasso(C=1).fit(X, y)
    assert violation(X, y, model.coef_, model.intercept_, C=1) < 1e-4


@pytest.mark.parametrize("seed", range(20))
def test_the_quadratic_solver_handles_singular_hessians(seed):
    rng = np.random.default_rng(seed)
    A, b = rng.standard_normal((12, 40)), rng.standard_normal(12)
    start = rng.standard_normal(40) * (rng.random(40) < 0.5)
    x, _ = minimise_quadratic(A.T @ A, A.T @ (A @ start - b), start, Lasso(np.full(40, 0.3)))
    slope = A.T @ (A @ x - b)
    assert_allclose(slope[x != 0], -0.3 * np.sign(x[x != 0]), atol=1e-6)
    assert np.abs(slope).max() <= 0.3 + 1e-6


@pytest.mark.parametrize("n_columns", [10, 500])
def test_a_fit_that_runs_out_of_iterations_says_so(n_columns):
    with pytest.warns(ConvergenceWarning, match="iteration 2"):
        assert not lasso(C=10, max_iter=2).fit(*random_problem(0, 100, n_columns)).converged_


@pytest.mark.parametrize("n_columns", [10, 500])
def test_a_missing_value_is_named(n_columns):
    X, y = random_problem(0, 100, n_columns)
    X[7, 1] = np.nan
    with pytest.raises(InputError, match="row 7, column 1"):
        lasso().fit(X, y)


def test_a_wide_fit_repeats_bit_for_bit():
    X, y = random_problem(0, 300, 2000)
    assert_array_equal(lasso(n_jobs=2).fit(X, y).coef_, lasso(n_jobs=2).fit(X, y).coef_)


def test_a_small_table_is_tuned_without_numba_or_scipy():
    script = """
import sys
import numpy as np
from linsep.designs import Dense
from linsep.sources.source import Block, MemorySource
from linsep.classifiers.specs.glm import Glm
from linsep.classifiers.specs.penalty import PenaltySpec
from linsep.selection.tuning import choose_c

X = np.random.default_rng(0).standard_normal((200, 12))
source = MemorySource(Block(Dense(X), (X[:, 0] + X[::-1, 1] > 0).astype(int)), [0, 1])
for l1_ratio in (0, 1):
    choose_c(source, spec=Glm(penalty=PenaltySpec.of(l1_ratio=l1_ratio), standardize=True))
assert not {"numba", "scipy", "sklearn"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("n_columns", [10, 500])
def test_a_start_far_on_the_wrong_side_recovers(n_columns, n_classes):
    X, y = random_problem(0, 200, n_columns, n_classes, density=0.1)
    model = lasso(C=5, warm_start=True).fit(X, y)
    expected, model.coef_ = model.coef_, -30 * model.coef_
    assert_allclose(model.fit(X, y).coef_, expected, atol=1e-3)


@pytest.mark.parametrize("seed", range(3))
def test_tall_data_with_many_rare_levels(seed):
    rng = np.random.default_rng(seed)
    codes = np.minimum(rng.zipf(1.8, 40_000), 120).astype(np.int32) - 1
    X = Categorical(codes, 120).to_sparse()
    y = (rng.random(40_000) < expit(X @ rng.normal(-2, 2, 120))).astype(int)
    model = lasso(C=10).fit(X, y)
    assert violation(X, y, model.coef_, model.intercept_, C=10) < 1e-5


def test_wide_sparse_data_with_more_rows_than_sixteen_bits_count():
    rng = np.random.default_rng(0)
    X = sparse.random_array((70_000, 600), density=0.003, format="csr", random_state=rng)
    y = (rng.random(70_000) < expit(X @ rng.standard_normal(600))).astype(int)
    model = lasso(tol=1e-14).fit(X, y)
    assert violation(X, y, model.coef_, model.intercept_, C=1) < 1e-4
