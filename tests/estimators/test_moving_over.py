"""Code written for scikit-learn keeps working when the import changes."""

import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import discriminant_analysis, linear_model, multiclass, naive_bayes, svm
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import load_iris
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.feature_selection import RFE, SelectFromModel
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from versions import needs_scikit_learn

import linsep

X, y = load_iris(return_X_y=True)
WEIGHT, GROUP = np.arange(150) % 3 + 1.0, np.arange(150) % 7
TWINS = [
    linear_model.LogisticRegression,
    linear_model.LogisticRegressionCV,
    linear_model.SGDClassifier,
    linear_model.Perceptron,
    svm.LinearSVC,
    discriminant_analysis.LinearDiscriminantAnalysis,
    discriminant_analysis.QuadraticDiscriminantAnalysis,
    naive_bayes.GaussianNB,
    naive_bayes.MultinomialNB,
    naive_bayes.BernoulliNB,
    naive_bayes.CategoricalNB,
]


def patient(**settings):
    return linear_model.LogisticRegression(solver="newton-cholesky", tol=1e-12, **settings)


def parameters_of(estimator):
    """Without `multi_class`, which scikit-learn has deprecated and then removed."""
    return {name: value for name, value in estimator.get_params().items() if name != "multi_class"}


@pytest.mark.parametrize("theirs", [*TWINS, TfidfVectorizer])
def test_every_parameter_is_taken(theirs):
    ours = getattr(linsep, theirs.__name__, linsep.TextVectorizer)
    assert set(parameters_of(theirs())) <= set(ours().get_params())


def test_the_parameters_of_a_logistic_regression_can_be_copied():
    theirs = patient(C=3.0).fit(X, y)
    assert_allclose(
        linsep.LogisticRegression(**parameters_of(theirs)).fit(X, y).coef_, theirs.coef_, 1e-6
    )


def test_alpha_is_the_inverse_of_c():
    theirs = patient(C=4.0).fit(X, y)
    assert_allclose(linsep.LogisticRegression(alpha=0.25).fit(X, y).coef_, theirs.coef_, 1e-6)
    chosen = linsep.LogisticRegressionCV(alphas=[1e4, 0.25]).fit(X, y)
    assert (chosen.alpha_, chosen.C_, chosen.alphas_.tolist()) == (0.25, 4, [1e4, 0.25])
    assert_allclose(chosen.coef_, theirs.coef_, 1e-6)
    with pytest.raises(ValueError, match="C and alpha both"):
        linsep.LogisticRegression(C=4, alpha=4).fit(X, y)


@pytest.mark.parametrize(
    "estimator",
    [
        linsep.LogisticRegression("elasticnet", l1_ratio=None),
        linsep.LogisticRegressionCV(penalty="elasticnet", l1_ratios=None),
    ],
)
def test_an_elastic_net_without_a_mix_is_refused(estimator):
    with pytest.raises(ValueError, match="needs l1_ratio"):
        estimator.fit(X, y)


@pytest.mark.parametrize(
    ("wrap", "method"),
    [
        (lambda inner: CalibratedClassifierCV(inner, cv=2), "predict_proba"),
        (lambda inner: RFE(inner, n_features_to_select=2), "predict_proba"),
        (SelectFromModel, "transform"),
        (lambda inner: GridSearchCV(inner, {"C": [0.01, 10]}, cv=2), "decision_function"),
    ],
)
def test_wrappers_give_the_same_answer(wrap, method):
    ours, theirs = (wrap(inner).fit(X, y) for inner in (linsep.LogisticRegression(), patient()))
    assert_allclose(getattr(ours, method)(X), getattr(theirs, method)(X), atol=1e-4)


@needs_scikit_learn("1.9", "maximum-likelihood covariances")
def test_discriminants_name_their_output():
    frame = pd.DataFrame(X, index=np.arange(150) + 7)
    ours, theirs = (
        home.LinearDiscriminantAnalysis().set_output(transform="pandas").fit_transform(frame, y)
        for home in (linsep, discriminant_analysis)
    )
    pd.testing.assert_frame_equal(ours.abs(), theirs.abs())


def test_sparse_coefficients_predict_the_same():
    lasso = linsep.LogisticRegression(l1_ratio=1, C=0.1).fit(X, y)
    coef, proba = lasso.coef_, lasso.predict_proba(X)
    loaded = pickle.loads(pickle.dumps(lasso.sparsify()))
    assert loaded.coef_.nnz == np.count_nonzero(coef) < coef.size
    assert_allclose(loaded.predict_proba(sparse.csr_array(X)), proba)
    assert_array_equal(loaded.densify().coef_, coef)


def test_repeated_sparse_entries_are_summed_in_prediction():
    halves = sparse.csr_matrix(
        (np.tile(X / 2, 2).ravel(), np.tile(np.arange(4), 300), np.arange(151) * 8), X.shape
    )
    for estimator in linsep.LogisticRegression(), linsep.BernoulliNB(binarize=2.0):
        assert_allclose(estimator.fit(X, y).predict_proba(halves), estimator.predict_proba(X))


@pytest.mark.parametrize("name", ["OneVsRestClassifier", "OneVsOneClassifier"])
def test_routed_weights_reach_the_wrapped_estimator(name):
    def scores(home, inner):
        wrapper = getattr(home, name)(inner.set_fit_request(sample_weight=True))
        scaler = StandardScaler().set_fit_request(sample_weight=False)
        return make_pipeline(scaler, wrapper).fit(X, y, sample_weight=WEIGHT).decision_function(X)

    with sklearn.config_context(enable_metadata_routing=True):
        ours, theirs = scores(linsep, linsep.LogisticRegression()), scores(multiclass, patient())
    assert_allclose(ours, theirs, atol=1e-5)


def test_routed_groups_reach_the_splitter():
    listed = linsep.LogisticRegressionCV(Cs=[1], cv=list(GroupKFold(2).split(X, y, GROUP)))
    routed = linsep.LogisticRegressionCV(Cs=[1], cv=GroupKFold(2))
    with sklearn.config_context(enable_metadata_routing=True):
        make_pipeline(routed).fit(X, y, groups=GROUP)
        make_pipeline(listed).fit(X, y)
    assert_allclose(routed.scores_, listed.scores_)


def test_a_covariance_estimator_needs_only_fit_and_covariance():
    class Diagonal:
        def fit(self, rows):
            self.covariance_ = np.diag(rows.var(axis=0))

    qda = linsep.QuadraticDiscriminantAnalysis(covariance_estimator=Diagonal()).fit(X, y)
    naive = naive_bayes.GaussianNB(var_smoothing=0).fit(X, y)
    assert_allclose(qda.predict_proba(X), naive.predict_proba(X), atol=1e-9)
    with pytest.raises(ValueError, match="StandardScaler has no covariance_"):
        linsep.LinearDiscriminantAnalysis(covariance_estimator=StandardScaler()).fit(X, y)


def test_a_refused_fit_leaves_the_last_one_to_be_continued():
    bayes = linsep.MultinomialNB(class_prior=[0.5, 0.5]).fit(X[:60], y[:60])
    with pytest.raises(ValueError, match="priors"):
        bayes.fit(X, y)
    bayes.partial_fit(X[60:100], y[60:100])
    assert_allclose(bayes.feature_count_, [X[:50].sum(axis=0), X[50:100].sum(axis=0)])


def test_numpy_booleans_are_flags():
    fits = [
        linsep.SGDClassifier(average=flag).partial_fit(X, y, [0, 1, 2]) for flag in (True, np.True_)
    ]
    assert_array_equal(fits[0].coef_, fits[1].coef_)
