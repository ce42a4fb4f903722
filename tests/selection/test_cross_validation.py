from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from optimality import Streamed
from samples import plain, random_problem, source_of
from scipy import sparse
from scipy.special import expit
from sklearn import linear_model
from sklearn.model_selection import GroupKFold, KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks
from versions import needs_scikit_learn

from linsep import InputError, LinsepWarning, LogisticRegression, LogisticRegressionCV
from linsep.classifiers.specs.glm import Glm
from linsep.classifiers.specs.penalty import PenaltySpec
from linsep.folds import Dependence
from linsep.selection.cross_fit import Holdout
from linsep.selection.tuning import choose_c


def rare_events():
    rng = np.random.default_rng(4)
    X = rng.standard_normal((1000, 3))
    return X, rng.random(1000) < expit(-4 + X[:, 0])


@pytest.mark.filterwarnings("ignore::linsep.LinsepWarning")
@parametrize_with_checks([LogisticRegressionCV(), LogisticRegressionCV(Cs=[0.3, 3], l1_ratios=[1])])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


@pytest.mark.parametrize("l1_ratio", [0, 1])
def test_rare_events_keep_their_slope(l1_ratio):
    X, y = rare_events()
    assert LogisticRegressionCV(l1_ratios=[l1_ratio]).fit(X, y).coef_[0, 0] > 1
    C = choose_c(source_of(X, y), spec=Glm(penalty=PenaltySpec.of(l1_ratio=l1_ratio))).C
    assert LogisticRegression(C=C, l1_ratio=l1_ratio).fit(X, y).coef_[0, 0] > 1


@needs_scikit_learn("1.8", "these layouts")
@pytest.mark.parametrize("refit", [True, False])
@pytest.mark.parametrize("scoring", ["neg_log_loss", "accuracy"])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_grid_gives_scikit_learns_attributes(n_classes, scoring, refit):
    X, y = random_problem(0, 150, 5, n_classes)
    weight = np.random.default_rng(0).uniform(0.5, 2, 150)
    options = {"Cs": [0.01, 0.1, 1, 10], "l1_ratios": [0], "scoring": scoring, "refit": refit}
    ours = LogisticRegressionCV(**options).fit(X, y, weight)
    theirs = linear_model.LogisticRegressionCV(
        **options, solver="newton-cholesky", tol=1e-12, use_legacy_attributes=False
    ).fit(X, y, weight)
    for name in ("Cs_", "C_", "l1_ratio_", "scores_", "coefs_paths_", "coef_", "intercept_"):
        assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-6, strict=True)
    assert ours.n_iter_.shape == theirs.n_iter_.shape
    assert ours.score(X, y) == pytest.approx(theirs.score(X, y))


@pytest.mark.parametrize(("l1_ratio", "n_columns"), [(0, 4), (1, 4), (1, 500)])
def test_each_fold_standardises_by_its_own_training_rows(l1_ratio, n_columns):
    X, y = random_problem(0, 100, n_columns)
    X[:10] *= 8
    model = LogisticRegressionCV(Cs=[0.3], l1_ratios=[l1_ratio], standardize=True, tol=1e-14)
    steps = make_pipeline(StandardScaler(), LogisticRegression(C=0.3, l1_ratio=l1_ratio))

    def unclipped_log_likelihood(fitted, X, y):
        return fitted.predict_log_proba(X)[np.arange(len(y)), y].mean()

    expected = cross_val_score(steps, X, y, scoring=unclipped_log_likelihood)
    assert_allclose(model.fit(X, y).scores_.ravel(), expected, rtol=1e-4)


@pytest.mark.parametrize("unit", [1e-6, 1, 1e6])
@pytest.mark.parametrize("l1_ratio", [0, 1])
def test_the_search_does_as_well_as_a_fine_grid_at_any_scale(l1_ratio, unit):
    X, y = random_problem(3, 150, 30)
    grid = np.geomspace(0.005, 20, 60)
    best = LogisticRegressionCV(Cs=grid, l1_ratios=[l1_ratio]).fit(X, y).scores_.mean(axis=0).max()
    model = LogisticRegressionCV(l1_ratios=[l1_ratio]).fit(X * unit, y)
    assert model.scores_.mean(axis=0).max() > best - 1e-3
    assert model.Cs_[0] < model.C_ < model.Cs_[-1]
    assert len(model.Cs_) < 15


@pytest.mark.parametrize("l1_ratio", [0, 1])
def test_the_search_crosses_a_plateau_to_a_small_column(l1_ratio):
    X, y = plain()
    model = LogisticRegressionCV(l1_ratios=[l1_ratio]).fit(X * [1e4, 1e-4, 1e4], y)
    assert model.coef_[0, 1] < -1.5e4


@pytest.mark.parametrize("unit", [1e-4, 1e4])
def test_a_counted_grid_widens_when_the_best_lies_at_its_edge(unit):
    X, y = random_problem(3, 150, 30)
    assert_allclose(LogisticRegressionCV(Cs=10).fit(X, y).Cs_, np.logspace(-4, 4, 10))
    model = LogisticRegressionCV(Cs=10).fit(X * unit, y)
    assert 0.01 < model.C_ * unit**2 < 1


@pytest.mark.parametrize("l1_ratio", [0, 1])
def test_the_one_standard_error_rule(l1_ratio):
    model = LogisticRegressionCV(l1_ratios=[l1_ratio], one_se=True).fit(*plain())
    scores = model.scores_[:, 0]
    means, best = scores.mean(axis=0), scores.mean(axis=0).argmax()
    within = model.Cs_[means >= means[best] - scores[:, best].std(ddof=1) / np.sqrt(5)]
    assert model.Cs_[0] < model.C_ == within.min() < model.Cs_[best]


def test_a_sparse_truth_prefers_the_lasso():
    rng = np.random.default_rng(0)
    X = rng.standard_normal((200, 250))
    y = rng.random(200) < expit(3 * X[:, 0])
    model = LogisticRegressionCV(l1_ratios=[0, 1]).fit(sparse.csr_array(X), y)
    assert model.l1_ratio_ == 1
    assert model.prior_.scale == model.C_
    assert model.coefs_paths_.shape == (*model.scores_.shape, 1, 251)


@pytest.mark.parametrize("cv", [None, GroupKFold(4)])
def test_groups_keep_similar_rows_from_leaking(cv):
    rng = np.random.default_rng(0)
    groups = np.tile(np.arange(40), 5)
    X, y = rng.standard_normal((40, 60))[groups] + rng.normal(0, 0.01, (200, 60)), groups % 2
    assert LogisticRegressionCV().fit(X, y).scores_.mean(axis=0).max() > -0.1
    model = LogisticRegressionCV(cv=cv).fit(X, y, groups=groups)
    assert model.scores_.mean(axis=0).max() < -0.6
    assert choose_c(source_of(X, y), Holdout(Dependence(groups))).loss > 0.6


@pytest.mark.parametrize("l1_ratio", [0, 1])
def test_order_units_counts_and_source_do_not_change_the_choice(l1_ratio):
    X, y = random_problem(0, 120, 10, 3)
    counts = np.arange(120) % 3
    rows = np.random.default_rng(0).permutation(np.repeat(np.arange(120), counts))
    first, *others = (
        choose_c(source, spec=Glm(penalty=PenaltySpec.of(l1_ratio=l1_ratio), standardize=True))
        for source in (
            source_of(X, y, counts.astype(float)),
            source_of(X[rows] * np.geomspace(1e-6, 1e6, 10), y[rows]),
            Streamed(source_of(sparse.csr_array(X[rows]), y[rows], n_blocks=7)),
        )
    )
    for other in others:
        assert other.C == first.C
        assert_allclose(other.loss, first.loss, rtol=1e-4)


def test_large_data_scores_fewer_folds_and_any_source_agrees():
    X, y = random_problem(0, 50_000, 5)
    choice = choose_c(source_of(X, y))
    assert choice.n_folds == 1
    assert choose_c(Streamed(source_of(X, y, n_blocks=7))).C == choice.C


def test_features_learned_from_labels_never_see_held_out_rows():
    rng = np.random.default_rng(0)
    X, y = rng.standard_normal((100, 150)), np.arange(100) % 2

    def relearn(training):
        rows = training.whole("")
        evidence = np.abs(rows.design.rmatvec(rows.weights * (2 * rows.label - 1)))
        keep = evidence >= np.sort(evidence)[-15]
        return lambda block: replace(block, design=type(block.design)(block.design.values * keep))

    source = source_of(X, y)
    assert choose_c(source.map(relearn(source))).loss < 0.6
    assert choose_c(source, Holdout(relearn=relearn)).loss > 0.67


@pytest.mark.parametrize(
    ("sizes", "n_folds", "message"),
    [
        ([20, 3], 3, "3 folds instead of 5"),
        ([20, 20, 1], 5, "fewer than 5 different rows of 2"),
        ([20, 1], 0, "too few to choose C"),
    ],
)
def test_folds_adapt_to_small_classes_and_say_so(sizes, n_folds, message):
    y = np.repeat(np.arange(len(sizes)), sizes)
    choice = choose_c(source_of(plain()[0][: len(y)], y))
    assert choice.n_folds == n_folds
    assert message in choice.notices[0].message
    assert 0 < choice.C < np.inf


def test_the_estimator_adapts_only_folds_that_were_not_asked_for():
    X, y = plain()[0][:23], np.repeat(["common", "rare"], [20, 3])
    with pytest.warns(LinsepWarning, match="3 folds instead of 5"):
        assert len(LogisticRegressionCV().fit(X, y).scores_) == 3
    with pytest.raises(InputError, match="5 folds: the class 'rare' has only 3"):
        LogisticRegressionCV(cv=5).fit(X, y)
    with pytest.raises(InputError, match="no training row of the class 'rare'"):
        LogisticRegressionCV(cv=KFold(3)).fit(X, y)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"Cs": [-1.0]}, "above 0"),
        ({"l1_ratios": [1.5]}, "l1_ratio"),
        ({"cv": 1}, "at least 2 folds"),
        ({"tol": -1}, "tol"),
        ({"one_se": True, "refit": False}, "refit=True"),
    ],
)
def test_impossible_requests_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        LogisticRegressionCV(**options).fit(*plain())


def test_threads_give_the_same_bits_on_every_run():
    X, y = random_problem(0, 200, 2000)
    first, second = (LogisticRegressionCV(l1_ratios=[1], n_jobs=2).fit(X, y) for _ in range(2))
    assert_array_equal(first.scores_, second.scores_)


def test_splits_may_be_masks():
    X, y = plain()
    held = [np.arange(200) % 3 == k for k in range(3)]
    masks = LogisticRegressionCV(Cs=[0.1, 1], cv=[(~mask, mask) for mask in held]).fit(X, y)
    splits = [(np.flatnonzero(~mask), np.flatnonzero(mask)) for mask in held]
    want = cross_val_score(LogisticRegression(), X, y, cv=splits, scoring="neg_log_loss")
    assert_allclose(masks.scores_[:, 0, 1], want, rtol=1e-6)


def test_any_spec_that_takes_a_c_and_a_start_is_tuned_alike():
    class Refitted(Glm):
        def fit(self, source, groups=(), start=None):
            return super().fit(source, start=start)

    source = source_of(*plain())
    own, usual = choose_c(source, spec=Refitted()), choose_c(source)
    assert own.loss == pytest.approx(usual.loss, abs=1e-4)
