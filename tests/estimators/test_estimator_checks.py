"""scikit-learn's checks of its conventions, on every estimator of the family."""

import pytest
import sklearn
from sklearn.utils.estimator_checks import parametrize_with_checks

import linsep

ESTIMATORS = [
    linsep.LeastSquaresClassifier(),
    linsep.FisherDiscriminant(),
    linsep.LinearDiscriminantAnalysis(),
    linsep.QuadraticDiscriminantAnalysis(),
    linsep.GaussianNB(),
    linsep.MultinomialNB(),
    linsep.BernoulliNB(),
    linsep.CategoricalNB(),
    linsep.Perceptron(max_iter=20),
    linsep.SGDClassifier(),
    linsep.SGDClassifier("hinge"),
    linsep.LinearSVC(),
    linsep.LinearSVC(loss="hinge"),
    linsep.OneVsRestClassifier(linsep.LeastSquaresClassifier(alpha=1)),
    linsep.OneVsOneClassifier(linsep.LeastSquaresClassifier(alpha=1)),
]
_ONLINE = "An online learner takes one large step for a weight, and several for repeated rows."
WEIGHTS_DIFFER_FROM_REPEATS = {
    "Perceptron": _ONLINE,
    "SGDClassifier": _ONLINE,
    "QuadraticDiscriminantAnalysis": "The check's data has a class of one row, which QDA refuses.",
}


def expected_failures(estimator):
    failures = {}
    if sklearn.__version__ == "1.6.0" and isinstance(estimator, linsep.CategoricalNB):
        failures["check_positive_only_tag_during_fit"] = "The check itself fails on whole numbers."
    if isinstance(estimator, linsep.MultinomialNB | linsep.CategoricalNB):
        failures["check_class_weight_classifiers"] = "The check ignores the tag positive_only."
    if reason := WEIGHTS_DIFFER_FROM_REPEATS.get(type(estimator).__name__):
        for kind in "dense", "sparse":
            failures[f"check_sample_weight_equivalence_on_{kind}_data"] = reason
    return failures


@pytest.mark.filterwarnings("ignore::linsep.LinsepWarning")
@parametrize_with_checks(ESTIMATORS, expected_failed_checks=expected_failures)
def test_conventions(estimator, check):
    check(estimator)
