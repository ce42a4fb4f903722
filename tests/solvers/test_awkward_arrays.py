"""Inputs on which logistic solvers go wrong. Expected values come from 60-digit arithmetic."""

import multiprocessing
import pickle
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from samples import PLAIN_COEF, STORAGES, plain, source_of

import linsep
from linsep import LogisticRegression
from linsep.classifiers.glm.fit import fit_glm
from linsep.designs import Categorical, side_by_side

pytestmark = pytest.mark.filterwarnings("error")
Z, Y = plain()


def fitted(X, y=Y, C=np.inf, weight=None, **settings):
    return LogisticRegression(C=C, **settings).fit(X, y, weight)


def coefficients(*arguments, **settings):
    model = fitted(*arguments, **settings)
    return np.append(model.intercept_, model.coef_)


def with_first_column(values):
    return np.column_stack([values, Z[:, 1:]])


def assert_digits(got, want):
    assert_allclose(got, want, rtol=5e-7, atol=0)


@pytest.fixture(params=STORAGES)
def store(request):
    return STORAGES[request.param]


def test_plain_data_in_every_storage(store):
    X = store(Z)
    before = pickle.dumps(X)
    assert_digits(coefficients(X), PLAIN_COEF)
    assert_digits(fitted(X).predict_proba(X)[0, 1], 0.7629767780)
    assert_digits(coefficients(X, C=1), [0.5475394951, 0.8019345553, -1.9067490356, 0.2765860136])
    assert pickle.dumps(X) == before


def test_read_only_memory_map(tmp_path):
    np.save(tmp_path / "X.npy", Z)
    assert_digits(coefficients(np.load(tmp_path / "X.npy", mmap_mode="r")), PLAIN_COEF)


@pytest.mark.parametrize("units", [[1e-8, 1, 1e9], [1e-6] * 3])
def test_units_only_rescale_the_slopes(store, units):
    assert_digits(coefficients(store(Z * units)), PLAIN_COEF / [1, *units])


def test_unix_timestamps(store):
    X = store(with_first_column(1.7e9 + 2.6e6 * Z[:, 0]))
    assert_digits(coefficients(X), [-576.7170345, 3.395875869e-7, *PLAIN_COEF[2:]])


def test_a_mean_that_dwarfs_the_spread(store):
    X = store(with_first_column(1e6 + 1e-2 * Z[:, 0]))
    assert_digits(coefficients(X)[1:], [88.29277251, *PLAIN_COEF[2:]])


def test_float32_is_fitted_as_the_same_values_in_float64():
    X = with_first_column(46.2 + 1e-3 * Z[:, 0]).astype(np.float32)
    assert_digits(coefficients(X), [-40805.01316, 883.2379861, -2.095846455, 0.3113676194])


@pytest.mark.parametrize("solver", ["auto", "irls"])
def test_a_full_newton_step_would_overshoot(solver):
    x, y = np.repeat([[-1, 0, 1, 50], [1, 0, 1, 1]], [1, 1, 50, 10], axis=1)
    assert_digits(coefficients(x[:, None], y, solver=solver), [2.422157107, 2.258797512])


def test_extreme_scores_have_finite_log_probabilities():
    log_proba = fitted(Z).predict_log_proba([[0, -30, 0], [0, 500, 0]])
    assert_digits(log_proba.min(axis=1), [-63.449795, -1047.216999])


def test_a_penalty_tames_separated_classes():
    x = np.arange(1, 9)[:, None]
    assert_digits(coefficients(x, x[:, 0] > 4, C=1), [-5.263947797, 1.169766177])
    wide = np.random.default_rng(1).standard_normal((20, 200))
    found = coefficients(wide, np.arange(20) % 2, C=1)[:3]
    assert_digits(found, [0.3302396855, 0.1062194098, -0.0241539785])


def test_the_other_slopes_survive_a_separating_dummy():
    dummy = np.isin(np.arange(200), np.flatnonzero(Y)[:5])
    with pytest.warns(linsep.SeparationWarning) as caught:
        found = coefficients(np.column_stack([Z, dummy]))
    assert caught[0].message.columns == [3]
    assert_digits(found[:4], [0.5122903123, 0.8555849094, -2.1593946097, 0.3213767769])


def test_an_unpenalised_column_can_separate_a_penalised_fit():
    with pytest.warns(linsep.SeparationWarning) as caught:
        fitted(np.column_stack([Z, Y]), C=1, penalty_factor=[1, 0, 1, 0])
    assert caught[0].message.columns == [3]


def test_overlapping_classes_survive_a_separated_one():
    x = np.concatenate([centre + np.linspace(-1, 1, 50) for centre in (-4, 0, 1)])
    with pytest.warns(linsep.SeparationWarning):
        model = fitted(x[:, None], np.repeat([0, 1, 2], 50))
    table = np.column_stack([model.intercept_, model.coef_])
    assert_digits(table[2] - table[1], [-1.384800121, 2.769600242])


def test_nearly_separated_classes():
    x = np.concatenate([np.arange(-50, 0), np.arange(1, 51), [-0.01, 0.01]])
    found = coefficients(x[:, None], np.repeat([0, 1, 1, 0], [50, 50, 1, 1]))
    assert_allclose(found, [0, 5.277474281], rtol=5e-7, atol=1e-9)


def test_more_columns_than_rows_is_separation():
    wide = np.random.default_rng(1).standard_normal((20, 200))
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        fitted(wide, np.arange(20) % 2)
    assert linsep.SeparationWarning in [w.category for w in caught]


@pytest.mark.parametrize(
    ("extra", "named"),
    [
        (Z[:, 0], [0, 3]),
        (np.full(200, 0.1), [3]),
        (np.zeros(200), [3]),
        (Z @ [3, 0, -0.7] + 5, [0, 2, 3]),
    ],
)
def test_a_redundant_column_is_named_and_left_out(store, extra, named):
    with pytest.warns(linsep.CollinearityWarning) as caught:
        found = coefficients(store(np.column_stack([Z, extra])))
    assert caught[0].message.columns == named
    assert_digits(found, [*PLAIN_COEF, 0])


def test_every_level_of_a_dummy():
    levels = np.arange(200)[:, None] % 3 == range(3)
    with pytest.warns(linsep.CollinearityWarning) as caught:
        found = coefficients(np.column_stack([Z, levels]))
    assert caught[0].message.columns == [3, 4, 5]
    assert_digits(found[5:] - found[4], [-0.694836016, -0.071757742])


@pytest.mark.parametrize("gap", [2.0**-12, 2.0**-20, 2.0**-30])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_nearly_collinear_columns_are_kept_and_solved(gap, fit_intercept):
    grid = np.round(Z * 1024) / 1024  # so that the sum below is exact
    *start, a, b, c = coefficients(grid, fit_intercept=fit_intercept)
    X = np.column_stack([grid[:, 0], grid[:, 0] + gap * grid[:, 1], grid[:, 2]])
    found = coefficients(X, fit_intercept=fit_intercept)
    assert_digits(found, [*start, a - b / gap, b / gap, c])
    assert fitted(X, warm_start=True, tol=1e-4).fit(X, Y).n_iter_ == 1


def test_raw_powers_fit_as_orthogonal_polynomials_do():
    x = Z[:, 1] / 3
    powers, legendre = np.vander(x + 3, 8)[:, :-1], np.polynomial.legendre.legvander(x, 7)[:, 1:]
    want = fitted(legendre).predict_proba(legendre)
    assert_allclose(fitted(powers).predict_proba(powers), want, atol=1e-6)


@pytest.mark.parametrize("as_rows", [True, False])
def test_one_event_in_100_000(as_rows):
    x, y, counts = (
        np.array([0, 0, 1, 1]),
        np.array([0, 1, 0, 1]),
        np.array([200_000, 1, 100_000, 2]),
    )
    if as_rows:
        x, y, counts = x.repeat(counts), y.repeat(counts), None
    assert_digits(coefficients(x[:, None], y, weight=counts), [-np.log(200_000), np.log(4)])
    assert_digits(coefficients(x[:, None], y, 1, counts), [-11.746921306, 0.582725603])


def test_weights_count_repeated_rows():
    weight = np.arange(200) % 4
    want = [0.5136925488, 0.8380294302, -2.094234494, 0.1200140726]
    assert_digits(coefficients(Z, weight=weight), want)
    settings = {"C": 1, "class_weight": "balanced", "standardize": True}
    repeated = coefficients(Z.repeat(weight, axis=0), Y.repeat(weight), **settings)
    assert_digits(coefficients(Z, weight=weight, **settings), repeated)


def test_tiny_weights():
    assert_digits(coefficients(Z, weight=np.full(200, 1e-12)), PLAIN_COEF)


@pytest.mark.parametrize("label", [0, 7])
def test_a_row_of_no_weight_is_absent(label):
    X, y, weight = np.vstack([Z, [1e9, 0, 0]]), np.append(Y, label), np.append(np.ones(200), 0)
    assert_digits(coefficients(X, y, weight=weight), PLAIN_COEF)
    assert_digits(
        coefficients(X, y, 1, weight, standardize=True), coefficients(Z, C=1, standardize=True)
    )


def test_a_class_of_one_row():
    assert fitted(Z, np.append(2, Y[1:]), C=1).predict_proba(Z).shape == (200, 3)


@pytest.mark.parametrize("labels", [(False, True), ("no", "yes"), (1, 2), (-1, 1), (-3.0, 1e6)])
def test_label_codings(labels):
    y = np.array(labels)[Y]
    assert_digits(coefficients(Z, y), PLAIN_COEF)
    predictions = fitted(Z, y).predict(Z)
    assert predictions.dtype == y.dtype
    assert_array_equal(predictions, np.array(labels)[fitted(Z).predict(Z)])


def sixty_columns(_=None, n_rows=400):
    rng = np.random.default_rng(2)
    X = rng.standard_normal((n_rows, 60))
    return coefficients(X, X[:, 0] + rng.standard_normal(n_rows) > 0, C=1, random_state=0).tobytes()


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.parametrize(("n_rows", "n_fits"), [(400, 40), (20_000, 4)])
def test_threads_and_forks_give_the_same_bits(n_rows, n_fits):
    state = pickle.dumps(np.random.get_state())
    serial = sixty_columns(None, n_rows)
    with ThreadPoolExecutor(2) as pool:
        assert set(pool.map(sixty_columns, range(n_fits), [n_rows] * n_fits)) == {serial}
    if "fork" in multiprocessing.get_all_start_methods():
        with multiprocessing.get_context("fork").Pool(1) as children:
            assert children.apply(sixty_columns, (None, n_rows)) == serial
    assert pickle.dumps(np.random.get_state()) == state


def test_a_region_among_thousands_of_shops_is_left_out():
    shop = np.arange(5000).repeat(4).astype(np.int32)
    design = side_by_side([Categorical(shop - 1, 4999), Categorical(shop // 2500 - 1, 1)])
    y = np.arange(20_000) % 4 <= shop % 3
    fit = fit_glm(source_of(design, y), C=np.inf)
    assert fit.aliased == (4999,)
    assert_allclose(fit.rule.proba(design)[:, 1], (shop % 3 + 1) / 4, atol=1e-6)
