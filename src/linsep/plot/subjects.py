"""One view of what can be plotted: an estimator with arrays, or a model with a table."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from linsep.base.arrays import Array
from linsep.base.errors import InputError
from linsep.base.forks import require_polars_threads
from linsep.base.notices import listed
from linsep.metrics.cases import Cases, ScoredRows
from linsep.metrics.evaluation import Evaluation
from linsep.metrics.multilabel import MultilabelEvaluation
from linsep.metrics.sums import MetricSums
from linsep.model.fitted import Fitted
from linsep.pipeline.results.evaluation import evaluate
from linsep.pipeline.results.prediction import new_rows


def classes_of(classifier: Any) -> list[Any]:
    if isinstance(classifier, Fitted):
        return list(classifier.classes)
    if not hasattr(classifier, "classes_"):
        raise InputError(f"Plots need a fitted classifier, not {type(classifier).__name__}.")
    return classifier.classes_.tolist()


def feature_names(estimator: Any) -> list[str]:
    names = getattr(estimator, "feature_names_in_", None)
    return [f"x{j}" for j in range(estimator.n_features_in_)] if names is None else list(names)


def class_codes(classes: Sequence[Any], y: Any, n_rows: int) -> Array:
    if y is None:
        raise InputError("With an estimator, this plot needs the labels y as well as X.")
    found, places = np.unique(np.asarray(y).ravel(), return_inverse=True)
    if len(places) != n_rows:
        raise InputError(f"X has {n_rows:,} rows, but y has {len(places):,}.")
    if strangers := [label for label in found.tolist() if label not in classes]:
        raise InputError(f"y holds {listed(strangers)}, but the classes are {listed(classes)}.")
    return np.array([classes.index(label) for label in found.tolist()])[places]


def evaluation_of(subject: Any, X: Any, y: Any) -> Evaluation:
    require_polars_threads()
    if isinstance(subject, Evaluation):
        return subject
    if isinstance(subject, MultilabelEvaluation) or getattr(subject, "is_multilabel", False):
        raise InputError(
            "This plot is for one class a row. A multilabel model's report has its own."
        )
    classes = classes_of(subject)
    if X is None:
        raise InputError("This plot needs labelled rows, or the result of `evaluate`.")
    if isinstance(subject, Fitted):
        return evaluate(subject, new_rows(subject, X))
    predicted = subject.predict(X)
    outputs = {}
    if hasattr(subject, "predict_log_proba"):
        outputs["log_proba"] = subject.predict_log_proba(X)
    elif hasattr(subject, "decision_function"):
        outputs["scores"] = subject.decision_function(X)
    label, predicted = (class_codes(classes, each, len(predicted)) for each in (y, predicted))
    cases = Cases.of(label, predicted, len(classes), **outputs)
    return MetricSums.of(cases, len(classes)).evaluation(classes, scored=ScoredRows([cases].copy))
