"""What the estimators share. Each is a thin wrapper: a source goes in, and a rule comes out."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import partial
from numbers import Integral
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_matrix, issparse
from sklearn import exceptions
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_random_state

from linsep.base import notices
from linsep.base.arrays import Array
from linsep.base.errors import InputError, NotFiniteError
from linsep.base.progress import listening, print_progress
from linsep.classifiers.fit import Fit
from linsep.designs import Design
from linsep.estimators import inputs
from linsep.model.rules import LinearRule
from linsep.moments.weights import class_weighting
from linsep.sources.source import MemorySource, Source, map_rows


class ConvergenceWarning(notices.ConvergenceWarning, exceptions.ConvergenceWarning):
    """Caught by filters for either linsep's warning or scikit-learn's."""


class Classifier(ClassifierMixin, BaseEstimator):
    """Reads input, and predicts with `self._rule`. `fit` goes like this:

    with self._training(X, y, sample_weight) as source:
        self._adopt(fit_something(source))
    """

    _rule: Any
    # Whether NaN or infinity in X is sure to end the fit with `NotFiniteError`, which saves a pass.
    _fit_finds_non_finite = False

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    @contextmanager
    def _training(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        offset: Any = None,
        *,
        classes: Any = None,
        reset: bool = True,
    ) -> Iterator[Source]:
        """Yield the checked rows, weighted by `class_weight` too; then set `classes_`.

        `partial_fit` gives `classes`, some of which may be absent from these rows.
        """
        source = self._source(X, y, sample_weight, offset, classes, reset)
        if (class_weight := getattr(self, "class_weight", None)) is not None:
            source = source.map(class_weighting(class_weight, source))
        if classes is None:
            source = inputs.without_weightless_classes(source)
        design = source.whole("").design if isinstance(source, MemorySource) else None
        if design is not None and not self._fit_finds_non_finite:
            inputs.refuse_non_finite(design, source.names)
        try:
            with listening(print_progress) if getattr(self, "verbose", 0) else nullcontext():
                yield source
        except NotFiniteError:
            if design is not None:
                inputs.refuse_non_finite(design, source.names)
            raise
        self.classes_ = np.asarray(source.classes)

    def _source(
        self, X: Any, y: Any, sample_weight: Any, offset: Any, classes: Any, reset: bool
    ) -> Source:
        if inputs.is_dask(X):
            from linsep.sources.dask_arrays import array_source, zero_row

            if classes is not None:
                raise InputError("partial_fit takes rows in memory: pass Dask arrays to fit.")
            source = array_source(X, y, sample_weight, offset, getattr(self, "n_jobs", None))
            inputs.read_design(self, zero_row(X), reset=True)  # records the width and the names
            return source
        design = inputs.read_design(self, X, reset=reset)
        inputs.refuse_misaligned(X=X, y=y, sample_weight=sample_weight, offset=offset)
        classes, rows = inputs.read_rows(design, y, sample_weight, offset, classes)
        return MemorySource(rows, classes, self._names(design), getattr(self, "n_jobs", None))

    def _adopt(self, fit: Fit) -> None:
        self._rule = fit.rule
        self.notices_ = list(fit.notices)
        notices.warn(fit.notices, convergence=ConvergenceWarning)

    def _seed(self) -> int:
        """Without a `random_state`, fits repeat all the same, and global state is left alone."""
        state = getattr(self, "random_state", None)
        if state is None or isinstance(state, Integral):
            return int(state or 0)
        return int(check_random_state(state).randint(2**31))

    def _names(self, design: Design) -> Sequence[notices.Column]:
        names = vars(self).get("feature_names_in_")
        return range(design.shape[1]) if names is None else names.tolist()

    def _fitted_rule(self) -> Any:
        try:
            return self._rule
        except AttributeError:
            message = f"This {type(self).__name__} is not fitted yet: call fit first."
            raise exceptions.NotFittedError(message) from None

    def _for_rows(self, function: Callable[[Design], Array], X: Any) -> Array:
        """Check X, and apply a function of the fitted rule to blocks of its rows on threads."""
        if inputs.is_dask(X):
            from linsep.sources import dask_arrays

            return dask_arrays.map_rows(partial(self._for_rows, function), X)
        is_linear = isinstance(getattr(function, "__self__", None), LinearRule)
        design = inputs.read_design(self, X, reset=False, only_for_matvec=is_linear)
        if not is_linear:
            inputs.refuse_non_finite(design, self._names(design))
        try:
            return map_rows(function, design, getattr(self, "n_jobs", None))
        except NotFiniteError:
            inputs.refuse_non_finite(design, self._names(design))
            raise

    def predict(self, X: Any) -> Array:
        """Return each row's likeliest class."""
        codes = self._for_rows(self._fitted_rule().predict, X)
        if inputs.is_dask(codes):
            return codes.map_blocks(self.classes_.take, dtype=self.classes_.dtype)  # type: ignore[attr-defined]
        return self.classes_[codes]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy on these rows."""
        from sklearn.metrics import accuracy_score

        columns: tuple[Any, ...] = y, self.predict(X), sample_weight
        y, predicted, weight = (c.compute() if inputs.is_dask(c) else c for c in columns)
        return float(accuracy_score(y, predicted, sample_weight=weight))


class Scores(Classifier):
    def decision_function(self, X: Any) -> Array:
        """Return each class's score; of two classes, that of `classes_[1]` against the other."""
        scores = self._for_rows(self._fitted_rule().scores, X)
        return scores[:, 0] if scores.shape[1] == 1 else scores


class Probabilities(Classifier):
    def predict_proba(self, X: Any) -> Array:
        """Return each class's probability, in the order of `classes_`."""
        return self._for_rows(self._fitted_rule().proba, X)

    def predict_log_proba(self, X: Any) -> Array:
        """Return log probabilities, which stay finite where probabilities round to 0."""
        return self._for_rows(self._fitted_rule().log_proba, X)


class LinearClassifier(Scores):
    """A classifier whose rule is `coef_` and `intercept_`, which may also be set by hand."""

    _rule_type: type[LinearRule] = LinearRule

    @property
    def _rule(self) -> LinearRule:
        coef: Any = self.coef_
        if type(coef) is not np.ndarray:
            coef = coef.toarray() if issparse(coef) else np.asarray(coef)
        return self._rule_type(coef, np.asarray(self.intercept_))

    @_rule.setter
    def _rule(self, rule: LinearRule) -> None:
        self.coef_, self.intercept_ = rule.coef, rule.intercept

    def signed_distance(self, X: Any) -> Array:
        """Return each row's distance from the boundary, (wᵀx + w₀) / ‖w‖ (PRML 4.1.1).

        With two classes, it is positive on the side of `classes_[1]`. With more, there is a
        column for each class: the distance to the nearest boundary of that class's region,
        which is positive inside it. Outside, it is minus the distance to the farthest of the
        boundaries that the row has crossed.
        """
        from linsep.classifiers.geometry import signed_distance

        return self._for_rows(partial(signed_distance, self._fitted_rule()), X)

    def project(self, X: Any) -> Array:
        """Return the nearest point to each row on the boundary of its predicted class's region."""
        from linsep.classifiers.geometry import project

        return self._for_rows(partial(project, self._fitted_rule()), X)


class Sparsifiable(LinearClassifier):
    """A linear classifier whose L1 penalty can make most of `coef_` zero."""

    def sparsify(self) -> Self:
        """Store `coef_` as a sparse matrix, which shrinks the pickle of a lasso."""
        self.coef_ = csr_matrix(self._fitted_rule().coef)
        return self

    def densify(self) -> Self:
        """Store `coef_` as an array again, which predicts faster."""
        self.coef_ = self._fitted_rule().coef
        return self
