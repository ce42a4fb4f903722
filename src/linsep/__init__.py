"""Linear classifiers that are exact by default, fast, and able to explain themselves."""

from importlib import import_module
from typing import Any

__version__ = "0.2.0"

# Names load on first use: importing scikit-learn costs more than a whole small fit.
_HOMES = {
    "fit": "api.fitting",
    "load": "api.model",
    "Model": "api.model",
    "Scorer": "model.serving.scorer",
    "compare": "api.compare",
    "anova": "api.inference",
    "pool": "api.inference",
    "OddsRatios": "present.odds_ratios",
    "lesson": "lessons.lesson",
    "Evaluation": "metrics.evaluation",
    "MultilabelEvaluation": "metrics.multilabel",
    "LogisticRegression": "estimators.logistic",
    "LogisticRegressionCV": "estimators.logistic_cv",
    "logistic_path": "estimators.logistic_path",
    "LinearSVC": "estimators.svm",
    "SGDClassifier": "estimators.sgd",
    "Perceptron": "estimators.perceptron",
    "LeastSquaresClassifier": "estimators.least_squares",
    "FisherDiscriminant": "estimators.fisher",
    "LinearDiscriminantAnalysis": "estimators.gaussian",
    "QuadraticDiscriminantAnalysis": "estimators.gaussian",
    "GaussianNB": "estimators.gaussian_bayes",
    "MultinomialNB": "estimators.counting_bayes",
    "BernoulliNB": "estimators.counting_bayes",
    "CategoricalNB": "estimators.counting_bayes",
    "OneVsRestClassifier": "estimators.multiclass",
    "OneVsOneClassifier": "estimators.multiclass",
    "TableClassifier": "estimators.table",
    "TextVectorizer": "estimators.text",
    "InputError": "base.errors",
    "Notice": "base.notices",
    "LinsepWarning": "base.notices",
    "SeparationWarning": "base.notices",
    "CollinearityWarning": "base.notices",
    "ConvergenceWarning": "base.notices",
    "MaskingWarning": "base.notices",
    "SingularScatterWarning": "base.notices",
}

__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name == "plot":
        return import_module("linsep.plot")
    if name not in _HOMES:
        raise AttributeError(f"module 'linsep' has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f"linsep.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return [*__all__, "plot"]
