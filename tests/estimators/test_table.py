"""`TableClassifier` gives `linsep.fit`'s model, by scikit-learn's conventions."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import linsep
from linsep import TableClassifier

pytestmark = pytest.mark.filterwarnings("ignore::linsep.LinsepWarning")

rng = np.random.default_rng(0)
CODE = rng.integers(0, 3, 150)
X = pl.DataFrame(
    {
        "size": np.where(np.arange(150) % 9, CODE + rng.normal(size=150), np.nan),
        "colour": np.array(["red", "green", "blue", "grey"])[(CODE + rng.integers(0, 3, 150)) % 4],
    }
)
y = np.array(["cat", "ant", "bee"])[CODE]
TWO = np.where(CODE == 0, "no", "yes")

DIFFERENCES = {
    "check_sample_weight_equivalence_on_dense_data": "Weights are counts only if that is stated.",
    "check_non_transformer_estimators_n_iter": "A table's model keeps no count of iterations.",
}


@parametrize_with_checks([TableClassifier(C=1.0)], expected_failed_checks=lambda _: DIFFERENCES)
def test_conventions(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    "convert", [pl.DataFrame, pl.DataFrame.to_pandas, pl.DataFrame.to_arrow, pl.DataFrame.to_dict]
)
@pytest.mark.parametrize("options", [{}, {"model": "naive-bayes"}, {"formula": "kind ~ size"}])
def test_it_is_the_model_of_fit(convert, options):
    expected = linsep.fit(X.with_columns(kind=y), "kind", **options)
    estimator = pickle.loads(pickle.dumps(TableClassifier(**options).fit(convert(X), y)))
    assert isinstance(estimator.model_, linsep.Model)
    assert_array_equal(estimator.feature_names_in_, X.columns)
    assert_allclose(estimator.predict_proba(convert(X)), expected.predict_proba(X))
    assert_array_equal(estimator.predict(convert(X)), expected.predict(X))


@pytest.mark.parametrize(
    ("labels", "order"), [(TWO, {"positive": "no"}), (y, {"reference": {"y": "cat"}})]
)
def test_probabilities_follow_the_sorted_classes(labels, order):
    plain, turned = (TableClassifier(C=1, **given).fit(X, labels) for given in ({}, order))
    assert turned.model_.classes != turned.classes_.tolist() == sorted(set(labels))
    assert_allclose(turned.predict_proba(X), plain.predict_proba(X), atol=1e-6)
    assert_array_equal(turned.predict(X), plain.predict(X))


def test_costs_move_the_predictions():
    estimator = TableClassifier(positive="no", costs=(1, 4)).fit(X, TWO)
    assert_array_equal(estimator.predict(X) == "no", estimator.predict_proba(X)[:, 0] > 0.2)


@pytest.mark.parametrize("labels", [["NA", "", "x"], ["01", "1", "10"], [7, -1, 3], [2.0, 0, 1]])
def test_labels_come_back_as_they_were_given(labels):
    given = np.array(labels)[CODE]
    predicted = TableClassifier(C=1).fit(np.c_[CODE == 1, CODE == 2], given).predict(np.eye(2))
    assert predicted.dtype == given.dtype
    assert predicted.tolist() == labels[1:]


def test_counts_are_repeated_rows_and_a_class_without_weight_is_absent():
    counts = rng.integers(1, 4, 150) * (y != "ant")
    rows = np.repeat(np.arange(150), counts)
    weighted = TableClassifier(C=1, weight_type="counts").fit(X, y, counts)
    repeated = TableClassifier(C=1).fit(X[rows], y[rows])
    by_column = TableClassifier(C=1, weights="n").fit(X.with_columns(n=counts), y)
    assert weighted.classes_.tolist() == by_column.classes_.tolist() == ["bee", "cat"]
    assert_allclose(weighted.predict_proba(X), repeated.predict_proba(X), atol=1e-6)


def test_a_feature_may_have_the_name_of_the_outcome():
    features = X.rename({"size": "y"}).to_pandas()
    estimator = TableClassifier(C=1).fit(features, pd.Series(y, name="y"))
    assert_allclose(
        estimator.predict_proba(features), TableClassifier(C=1).fit(X, y).predict_proba(X)
    )


def test_searches_score_each_fold_by_a_model_of_the_others():
    folds, losses = KFold(3), []
    for train, test in folds.split(y):
        model = linsep.fit(X[train].with_columns(y=y[train]), "y", C=1)
        losses.append(log_loss(y[test], model.predict_proba(X[test])))
    scoring = {"cv": folds, "scoring": "neg_log_loss"}
    assert_allclose(-cross_val_score(TableClassifier(C=1), X, y, **scoring), losses)
    search = GridSearchCV(TableClassifier(), {"C": np.array([1e-4, 1])}, **scoring).fit(X, y)
    assert search.best_estimator_.model_.route.C == 1


def test_it_ends_a_pipeline_and_clones_its_options():
    estimator = TableClassifier(formula="~ I(x0 ** 2)", text_options={"min_df": 2})
    assert clone(estimator).get_params() == estimator.get_params()
    x = np.linspace(-1, 1, 60)[:, np.newaxis]
    pipeline = make_pipeline(StandardScaler(), estimator).fit(x, abs(x[:, 0]) > 0.5)
    assert pipeline.predict([[-0.9], [0], [0.9]]).tolist() == [True, False, True]


def test_mistakes_are_named():
    with pytest.raises(TypeError, match="modle"):
        TableClassifier(modle="lda")
    with pytest.raises(linsep.InputError, match="left of the ~"):
        TableClassifier(formula="I(size > 1) ~ colour").fit(X, TWO)
    with pytest.raises(linsep.InputError, match="only one"):
        TableClassifier(weights="size").fit(X, y, np.ones(150))
    with pytest.warns(linsep.ConvergenceWarning):
        TableClassifier(C=1, solver="gd", max_iter=1).fit(X, y)
