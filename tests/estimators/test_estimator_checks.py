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
    if sklearn.__version__ == "1.6.0" and isinstance(estimator, linsep.CategoricalNB):
        return {"check_positive_only_tag_during_fit": "The check itself fails on whole numbers."}
    reason = WEIGHTS_DIFFER_FROM_REPEATS.get(type(estimator).__name__)
    checks = (f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse"))
    return dict.fromkeys(checks, reason) if reason else {}


@pytest.mark.filterwarnings("ignore::linsep.LinsepWarning")
@parametrize_with_checks(ESTIMATORS, expected_failed_checks=expected_failures)
def test_conventions(estimator, check):
    check(estimator)
