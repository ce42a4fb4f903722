"""Folds depend on what rows hold, and keep together what belongs together."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from optimality import Streamed
from samples import plain, source_of

from linsep.folds import Dependence, Folds
from linsep.folds import folds as folding


def scored(source, **options):
    """Return the share of each row that each fold scores."""
    folds = Folds(source, **options).folds
    return np.array([fold.shares(source.whole(""))[1] for fold in folds])


@pytest.fixture(params=["dealt", "hashed"])
def any_size(request, monkeypatch):
    if request.param == "hashed":
        monkeypatch.setattr(folding, "_MOST_DEALT", 10)


def test_each_class_is_spread_evenly():
    label = np.repeat([0, 1, 2], [50, 23, 7])
    shares = scored(source_of(plain()[0][:80], label))
    assert np.ptp([np.bincount(label, share) for share in shares], axis=0).max() == 1


@pytest.mark.parametrize(
    "weight", [None, np.arange(200.0) % 4, np.linspace(0, 1, 200), np.full(200, 1e9)]
)
@pytest.mark.parametrize("decimals", [0, 8])
def test_every_weight_is_held_out_once(weight, decimals, any_size):
    X, y = plain()
    source = source_of(X.round(decimals), y, weight)
    weights = source.whole("").weights
    assert_allclose(scored(source).sum(axis=0) * weights, weights)


@pytest.mark.parametrize("decimals", [0, 8])
def test_order_units_and_batches_do_not_matter(decimals, any_size):
    X, y = plain()
    X, order = X.round(decimals), np.random.default_rng(0).permutation(200)
    first = scored(source_of(X, y))
    other = source_of(X[order] * [1e-6, 1, 1e6], y[order], n_blocks=3)
    folds = Folds(Streamed(other)).folds
    second = np.array([fold.shares(other.whole(""))[1] for fold in folds])
    # Equal rows may change places, so the folds' contents are compared.
    features = np.column_stack([X, X**2, y, y * X[:, 0]])
    assert_allclose(second @ features[order], first @ features, atol=1e-9)


def test_sampling_weights_keep_a_row_whole_whatever_their_unit(any_size):
    X, y = plain()
    weight, found = np.random.default_rng(0).integers(500, 5000, 200), []
    for unit in 1.0, 1e-3:
        source = source_of(X.round(), y, weight * unit)
        source.weight_type = "sampling"
        found.append(scored(source))
    assert_array_equal(*found)
    assert set(found[0].ravel()) == {0, 1}


@pytest.mark.parametrize("n_columns", [3, 60])
def test_copies_stay_together(n_columns, any_size):
    rng = np.random.default_rng(0)
    X, y = rng.standard_normal((150, n_columns)), rng.integers(0, 2, 150)
    original = rng.integers(0, 150, 500)  # a bootstrap sample
    fold = scored(source_of(X[original], y[original])).argmax(axis=0)
    assert len(set(zip(original, fold, strict=True))) == len(set(original))


def test_copies_stay_together_if_half_of_a_row_has_few_values(any_size):
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.random((150, 20)) < 0.01, rng.standard_normal((150, 20))])
    y = rng.integers(0, 2, 150)
    fold = scored(source_of(np.tile(X, (3, 1)), np.tile(y, 3))).argmax(axis=0).reshape(3, 150)
    assert (fold == fold[0]).all()


def test_a_long_row_stays_together_even_if_its_labels_differ():
    rng = np.random.default_rng(0)
    X = np.tile(rng.standard_normal((100, 60)), (3, 1))
    fold = scored(source_of(X, rng.integers(0, 2, 300))).argmax(axis=0).reshape(3, 100)
    assert (fold == fold[0]).all()


@pytest.mark.parametrize("kind", ["flags", "labels that follow", "attributes of an item"])
def test_rows_that_are_equal_by_chance_are_dealt_out(kind, any_size):
    rng = np.random.default_rng(0)
    item, y = rng.integers(0, 16, 2000), rng.integers(0, 2, 2000)
    X = item[:, None] >> np.arange(4) & 1
    if kind == "labels that follow":
        y = X[:, 0] & X[:, 3]
    elif kind == "attributes of an item":
        X = rng.standard_normal((16, 6))[item]
    for share in scored(source_of(X * 1.0, y)):
        assert np.bincount(item, share).min() > 5


def test_groups_stay_together_and_strata_are_spread():
    X, y = plain()
    groups, strata = np.arange(200) // 5, np.arange(200) // 50
    shares = scored(source_of(X, y), dependence=Dependence(groups, strata))
    assert (shares.reshape(5, 40, 5).std(axis=2) == 0).all()
    assert_array_equal(shares.reshape(5, 4, 50).sum(axis=2), 10)


@pytest.mark.parametrize("has_groups", [False, True])
def test_time_only_looks_forward(has_groups):
    rng = np.random.default_rng(0)
    time, groups = rng.integers(0, 30, 200), rng.integers(0, 20, 200)
    dependence = Dependence(groups if has_groups else None, time=time)
    folds = Folds(source_of(*plain()), dependence=dependence).folds
    assert len(folds) == 5
    for fold in folds:
        trains, scores = fold.trains > 0, fold.scores > 0
        assert time[trains].max() < time[scores].min()
        assert has_groups != bool(set(groups[trains]) & set(groups[scores]))


def test_a_period_without_every_class_before_it_is_not_scored():
    X, _ = plain()
    y = np.r_[np.zeros(80, int), np.arange(120) % 2]
    folds = Folds(source_of(X, y), dependence=Dependence(time=np.arange(200)))
    assert len(folds.folds) == 3
    assert "3 folds instead of 5" in folds.notices("choose C")[0].message


@pytest.mark.parametrize("share", [0.1, 0.25, 0.9])
def test_a_single_fold_holds_out_its_share_of_each_class(share):
    source = source_of(*plain())
    block = source.whole("")
    held = Folds(source).holding_out(share).held_out(block)
    assert_allclose(np.bincount(block.label, held.weights), share * source.totals.by_class, atol=1)
