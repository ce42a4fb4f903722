"""Many classes from two-class estimators, and the regions that this leaves ambiguous (PRML 4.1.2).

Prediction is scikit-learn's, which breaks ties by the decision values. Weights reach the wrapped
estimator without metadata routing, and by its rules if that is switched on.
"""

from itertools import combinations
from typing import Any, ClassVar, Self

import numpy as np
from sklearn import get_config, multiclass
from sklearn.base import clone
from sklearn.preprocessing import LabelBinarizer
from sklearn.utils import _safe_indexing, indexable
from sklearn.utils.metadata_routing import UNUSED
from sklearn.utils.parallel import Parallel, delayed
from sklearn.utils.validation import check_is_fitted, has_fit_parameter, validate_data

from linsep.base.arrays import Array
from linsep.base.errors import InputError
from linsep.estimators import inputs
from linsep.sources.source import Block


class OneVsRestClassifier(multiclass.OneVsRestClassifier):
    """One estimator for each class, against all the others.

    Parameters
    ----------
    estimator : any estimator of two classes
    n_jobs : int, optional
    verbose : int, default=0

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    estimators_ : list
        One for each class, or a single one for two classes.
    """

    __metadata_request__fit: ClassVar = {"sample_weight": UNUSED}

    def fit(self, X: Any, y: Any, sample_weight: Any = None, **fit_params: Any) -> Self:
        """Fit each class against the rest. `y` may also have a column of 0 and 1 for each label."""
        if _is_routed(sample_weight):
            fit_params["sample_weight"], sample_weight = sample_weight, None
        shape = y.shape if hasattr(y, "shape") else np.asarray(y).shape
        if len(shape) == 2 and shape[1] > 1 and sample_weight is None:
            return super().fit(X, y, **fit_params)
        classes, rows = _labelled_rows(self, X, y, sample_weight)
        if sample_weight is None:
            return super().fit(X, classes[rows.label], **fit_params)
        self.classes_ = classes
        self.label_binarizer_ = LabelBinarizer(sparse_output=True).fit(classes)
        claimed = [1] if len(classes) == 2 else range(len(classes))
        tasks = ((X, (rows.label == k).astype(int), rows.weight) for k in claimed)
        self.estimators_ = _fit_each(self, X, tasks, fit_params)
        return self

    def ambiguous(self, X: Any) -> Array:
        """Mark the rows that no class claims, or that several do."""
        check_is_fitted(self)
        claims = sum(np.asarray(estimator.predict(X)) == 1 for estimator in self.estimators_)
        return np.asarray((claims != 1) & (len(self.estimators_) > 1))


class OneVsOneClassifier(multiclass.OneVsOneClassifier):
    """One estimator for each pair of classes, and a vote.

    Parameters
    ----------
    estimator : any estimator of two classes
    n_jobs : int, optional

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    estimators_ : list
        For the pairs (0, 1), (0, 2), ..., (1, 2), ... Each predicts 1 for the later class.
    """

    __metadata_request__fit: ClassVar = {"sample_weight": UNUSED}

    def fit(self, X: Any, y: Any, sample_weight: Any = None, **fit_params: Any) -> Self:
        """Fit each pair of classes on its own rows."""
        if _is_routed(sample_weight):
            fit_params["sample_weight"], sample_weight = sample_weight, None
        classes, rows = _labelled_rows(self, X, y, sample_weight)
        if sample_weight is None:
            return super().fit(X, classes[rows.label], **fit_params)
        self.classes_, self.pairwise_indices_ = classes, None
        (table,), pairs = indexable(X), combinations(range(len(classes)), 2)
        chosen = ((np.flatnonzero(np.isin(rows.label, pair)), pair[1]) for pair in pairs)
        tasks = (
            (_safe_indexing(table, at), (rows.label[at] == later).astype(int), rows.weights[at])
            for at, later in chosen
        )
        self.estimators_ = _fit_each(self, X, tasks, fit_params)
        return self

    def ambiguous(self, X: Any) -> Array:
        """Mark the rows for which several classes tie with the most votes."""
        scores = self.decision_function(X)
        if scores.ndim == 1:
            return np.zeros(len(scores), bool)
        votes = np.round(scores)  # the scores add less than 1/3 to each count of votes
        return (votes == votes.max(axis=1, keepdims=True)).sum(axis=1) > 1


def _is_routed(sample_weight: Any) -> bool:
    return sample_weight is not None and get_config()["enable_metadata_routing"]


def _labelled_rows(wrapper: Any, X: Any, y: Any, sample_weight: Any) -> tuple[Array, Block]:
    """Check labels and weights as every estimator does. X is left for the wrapped one to read."""
    if sample_weight is not None and not has_fit_parameter(wrapper.estimator, "sample_weight"):
        raise InputError(f"{type(wrapper.estimator).__name__} takes no sample_weight.")
    inputs.refuse_misaligned(X=X, y=y, sample_weight=sample_weight)
    if inputs.is_dask(X):
        raise InputError(
            f"{type(wrapper).__name__} takes rows in memory. Call compute() on X and y, or fit "
            "all classes at once with the estimator itself."
        )
    inputs.refuse_polars_in_a_fork(X)
    (table,) = indexable(X)
    n_rows = table.shape[0] if hasattr(table, "shape") else len(table)
    return inputs.labelled_rows(n_rows, y, sample_weight)


def _fit_each(wrapper: Any, X: Any, tasks: Any, fit_params: dict[str, Any]) -> list[Any]:
    validate_data(wrapper, X, skip_check_array=True)
    return Parallel(n_jobs=wrapper.n_jobs)(
        delayed(clone(wrapper.estimator).fit)(rows, label, sample_weight=weight, **fit_params)
        for rows, label, weight in tasks
    )
