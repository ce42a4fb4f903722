"""`linsep.fit` as a scikit-learn estimator."""

from collections.abc import Mapping
from inspect import Parameter, Signature, signature
from typing import Any, Self, cast

import numpy as np
import polars as pl
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from linsep.api.fitting import fit
from linsep.base.arrays import Array
from linsep.base.errors import InputError
from linsep.base.forks import require_polars_threads
from linsep.base.notices import warn
from linsep.classifiers.catalogue import MODELS, spec_named
from linsep.estimators import inputs
from linsep.estimators.base import ConvergenceWarning
from linsep.estimators.label_sets import read_label_sets
from linsep.features.formula import parse_formula
from linsep.readers.formats.frames import as_polars
from linsep.sources.labels import checked_weights

# The options of `linsep.fit`, with those for reading that concern a frame's strings.
_PARAMETERS = [
    *(item for item in signature(fit).parameters.values() if item.kind is Parameter.KEYWORD_ONLY),
    *(
        Parameter(name, Parameter.KEYWORD_ONLY, default=None)
        for name in ("na_values", "decimal", "date_format")
    ),
]
_SIGNATURE = Signature([Parameter("self", Parameter.POSITIONAL_OR_KEYWORD), *_PARAMETERS])


class TableClassifier(ClassifierMixin, BaseEstimator):
    """`linsep.fit` for scikit-learn's pipelines and searches.

    X is a pandas, Polars or Arrow frame, and may hold categories, dates, text and missing values.
    An array's columns are named x0, x1 and so on. Each fit learns everything, from the levels to
    the penalty, from its own rows.

    Parameters
    ----------
    **options
        Those of `linsep.fit`, such as `model`, `formula`, `text` and `C`. The outcome is `y`,
        under the name that stands left of a formula's ~. A list for each row, or a matrix with a
        column of 0 and 1 for each label, makes it multilabel.

    Attributes
    ----------
    model_ : Model
        For its summary, explanations, file and exports.
    classes_ : ndarray of shape (n_classes,)
        Sorted, like the columns of `predict_proba`, whichever class is `positive`.
    notices_ : list of Notice
        Those of `model_`. Only a fit that did not converge also warns.
    """

    formula: str | None

    def __init__(self, **options: Any) -> None:
        arguments = _SIGNATURE.bind(self, **options)
        arguments.apply_defaults()
        for name, value in arguments.kwargs.items():
            setattr(self, name, value)

    # scikit-learn finds the parameters here, so each option of `linsep.fit` is one.
    __init__.__signature__ = _SIGNATURE  # type: ignore[attr-defined]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        tags.classifier_tags.multi_label = True
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model. `weight_type` says what `sample_weight` means."""
        inputs.refuse_misaligned(X=X, y=y, sample_weight=sample_weight)
        columns, options = self._columns(X, reset=True), self.get_params(deep=False)
        n_rows = len(next(iter(columns.values())))
        target = self._target(y, columns)
        if label_sets := read_label_sets(y, n_rows):
            classes, columns[target] = label_sets.classes, label_sets.cells
            weight = None if sample_weight is None else checked_weights(sample_weight, n_rows)
            outcomes = pl.Series(classes.tolist())
        else:
            classes, rows = inputs.labelled_rows(n_rows, y, sample_weight)
            outcomes, weight = _outcomes(classes), rows.weight
            columns[target] = outcomes.gather(rows.label)
        if sample_weight is not None:
            if options["weights"] is not None:
                raise InputError("weights and sample_weight both weigh the rows: give only one.")
            name = _unused("sample_weight", columns)
            options["weights"], columns[name] = name, weight

        if options["order"] is None and outcomes.dtype == pl.Enum and _orders_classes(options):
            options["order"] = _declared_order(y)
        self.model_ = fit(columns, target, **options)
        # The model may have left a class's rows out, and puts the `positive` class last.
        fitted = {label: place for place, label in enumerate(self.model_.classes)}
        self._takes_matrix = bool(label_sets and label_sets.is_matrix)
        places = np.array([fitted.get(label, -1) for label in outcomes])
        # A matrix keeps all its columns, even those of labels that no row has.
        is_kept = (places >= 0) | self._takes_matrix
        self.classes_, self._places = classes[is_kept], places[is_kept]
        self.notices_ = list(self.model_.notices)
        unconverged = (notice for notice in self.notices_ if notice.kind == "convergence")
        warn(unconverged, convergence=ConvergenceWarning)
        return self

    def predict_proba(self, X: Any) -> Array:
        """Return each class's probability, in the order of `classes_`."""
        return self._in_order(self._model_proba(X))

    def predict_log_proba(self, X: Any) -> Array:
        """Return the logarithms of `predict_proba`."""
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    def predict(self, X: Any) -> Any:
        """Return each row's likeliest class, or the cheapest if there are `costs`.

        A multilabel fit gives what it took: a list for each row, or a matrix of 0 and 1.
        """
        proba = self._model_proba(X)
        if self._takes_matrix:
            return self._in_order(self.model_.decide(proba)).astype(int)
        if self.model_.is_multilabel:
            return self.model_.labels_of(proba)
        return self.classes_[np.argsort(self._places)[self.model_.decide(proba)]]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy: for lists of labels, the share that are right as a whole."""
        check_is_fitted(self, "model_")
        if self._takes_matrix or not self.model_.is_multilabel:
            return float(super().score(X, y, sample_weight))
        is_right = [set(a) == set(b) for a, b in zip(self.predict(X), y, strict=True)]
        return float(np.average(is_right, weights=sample_weight))

    def _in_order(self, by_class: Array) -> Array:
        return by_class[:, self._places] * (self._places >= 0)

    def _model_proba(self, X: Any) -> Array:
        check_is_fitted(self, "model_")
        return self.model_.predict_proba(self._columns(X, reset=False))

    def _columns(self, X: Any, *, reset: bool) -> dict[str, Any]:
        """Return X's columns under the names of training. scikit-learn checks their order."""
        require_polars_threads()
        if isinstance(X, pl.LazyFrame) or inputs.is_dask(X):
            raise InputError("TableClassifier takes rows in memory; linsep.fit takes any table.")
        is_pandas = hasattr(X, "iloc") and X.ndim == 2
        if not is_pandas and (type(X) is dict or hasattr(X, "schema")):  # Polars and Arrow have one
            X = as_polars(X)
        if is_pandas:
            values = [column for _, column in X.items()]
        elif isinstance(X, pl.DataFrame):
            values = X.get_columns()
        else:
            X = check_array(X, dtype=None, ensure_all_finite=False, input_name="X")
            values = list(X.T)
        if not values:
            raise InputError("X has no columns.")
        validate_data(self, X, reset=reset, skip_check_array=True)
        names = getattr(self, "feature_names_in_", (f"x{j}" for j in range(len(values))))
        return dict(zip(names, values, strict=True))

    def _target(self, y: Any, columns: Mapping[str, Any]) -> str:
        """Return the name under which y joins the columns."""
        response = parse_formula(self.formula, list(columns)).response if self.formula else ()
        if not response:
            name = getattr(y, "name", None)
            return _unused(name if name and isinstance(name, str) else "y", columns)
        if len(response) > 1 or response[0].derived:
            raise InputError("The outcome is y, so write one name, or none, left of the ~.")
        return response[0].label


def _orders_classes(options: Mapping[str, Any]) -> bool:
    return options["model"] in MODELS and spec_named(options["model"]).orders_classes


def _declared_order(y: Any) -> list[Any]:
    dtype = getattr(y, "dtype", None)
    if isinstance(dtype, pl.Enum) or getattr(dtype, "ordered", False):
        return list(cast(Any, dtype).categories)
    raise InputError("The classes are words, so an ordinal model needs their order: give order.")


def _unused(name: str, columns: Mapping[str, Any]) -> str:
    while name in columns:
        name += "_"
    return name


def _outcomes(classes: Array) -> pl.Series:
    """Return the classes as numbers, or else as levels, which keep their spelling."""
    if classes.dtype.kind in "biuf":
        return pl.Series(classes)
    names = [str(label) for label in classes]
    return pl.Series(names, dtype=pl.Enum(names))
