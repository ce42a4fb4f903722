"""From what a scikit-learn user passes to a design or a source."""

import sys
import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.sparse import csr_array, csr_matrix
from sklearn.exceptions import DataConversionWarning
from sklearn.utils.validation import check_array, validate_data

from linsep.base.arrays import Array
from linsep.base.errors import InputError
from linsep.base.forks import require_polars_threads
from linsep.base.notices import Column, listed
from linsep.designs import Dense, Design, as_design
from linsep.sources.labels import (
    checked_weights,
    encode_labels,
    label_array,
    numbers_by_row,
)
from linsep.sources.source import Block, MemorySource, Source

_PLAIN = (np.ndarray, csr_array, csr_matrix)


def is_dask(X: Any) -> bool:
    return type(X).__module__.startswith("dask")


def refuse_polars_in_a_fork(X: Any) -> None:
    if type(X).__module__.startswith("polars"):
        require_polars_threads()


def read_design(estimator: Any, X: Any, *, reset: bool, only_for_matvec: bool = False) -> Design:
    """Wrap X without copying it, and record or check its width and column names."""
    known = vars(estimator)
    is_plain = type(X) in _PLAIN and X.ndim == 2 and X.dtype.kind in "fiub" and all(X.shape)
    if is_plain and "feature_names_in_" not in known:  # scikit-learn's checks take far longer
        if reset:
            estimator.n_features_in_ = X.shape[1]
        if known.get("n_features_in_") == X.shape[1]:
            is_dense = type(X) is np.ndarray
            return Dense(X) if is_dense else as_design(X, only_for_matvec=only_for_matvec)
    refuse_polars_in_a_fork(X)
    try:
        values = check_array(X, accept_sparse=True, ensure_all_finite=False, input_name="X")
        if values.dtype == object:  # older scikit-learn lets pandas's strings through
            values = values.astype(np.float64)
    except ValueError:
        _refuse_text_columns(X)
        raise
    validate_data(estimator, X, reset=reset, skip_check_array=True)
    return as_design(values, only_for_matvec=only_for_matvec)


def _refuse_text_columns(X: Any) -> None:
    columns = getattr(X, "column_names", getattr(X, "columns", ()))
    if names := [name for name in columns if np.asarray(X[name]).dtype.kind not in "fiub"]:
        raise InputError(
            f"An estimator needs numbers, but X has other values in {listed(names)}. "
            "linsep.fit and TableClassifier take tables with categories, dates and text."
        ) from None


def refuse_non_finite(design: Design, names: Sequence[Column]) -> None:
    if (cell := design.first_non_finite()) is not None:
        row, column = cell
        value = design.take_rows(slice(row, row + 1)).to_dense()[0, column]
        raise InputError(
            f"X contains {'NaN' if np.isnan(value) else 'infinity'} at row {row}, column "
            f"{listed([names[column]])}. Fill or drop such values; linsep.fit fills missing ones."
        ) from None


def refuse_misaligned(**arguments: Any) -> None:
    """Rows are paired by position, so pandas objects in different orders would be mismatched."""
    if (pandas := sys.modules.get("pandas")) is None:
        return
    kinds = (pandas.Series, pandas.DataFrame)
    indexes = [(name, item.index) for name, item in arguments.items() if isinstance(item, kinds)]
    for name, index in indexes[1:]:
        first_name, first = indexes[0]
        if len(index) == len(first) and not index.equals(first):
            row = np.argmax(np.asarray(index, object) != np.asarray(first, object))
            raise InputError(
                f"The index of {name} differs from that of {first_name}, first at row {row} "
                f"({index[row]} against {first[row]}). Align them with {name}.loc[{first_name}"
                f".index], or pass {name}.to_numpy() to pair the rows by position."
            )


def read_labels(y: Any, n_rows: int, classes: Any = None) -> tuple[Array, Array]:
    """Return the classes and each row's code. `classes` fixes the former in advance."""
    if y is None:
        raise InputError("A classifier requires y to be passed, but the target y is None.")
    labels = label_array(y)
    if labels.ndim == 2 and labels.shape[1] == 1:
        message = "A column-vector y was passed when a 1d array was expected. Use y.ravel()."
        warnings.warn(message, DataConversionWarning, stacklevel=5)
        labels = labels[:, 0]
    if labels.ndim != 1:
        raise InputError(f"y should be a 1d array of labels, but has the shape {labels.shape}.")
    if len(labels) != n_rows:
        raise InputError(
            f"X has {n_rows:,} rows, but y has {len(labels):,}: inconsistent numbers of samples."
        )
    found, codes = encode_labels(labels)
    if classes is None:
        return found, codes
    classes = encode_labels(label_array(classes))[0]
    position = {label: code for code, label in enumerate(classes.tolist())}
    if unknown := [label for label in found.tolist() if label not in position]:
        raise InputError(
            f"y holds {listed(unknown)}, but the classes are {listed(list(position))}."
        )
    return classes, np.array([position[label] for label in found.tolist()])[codes]


def read_rows(
    design: Design, y: Any, sample_weight: Any, offset: Any = None, classes: Any = None
) -> tuple[Array, Block]:
    """Return the classes, and the checked rows."""
    n_rows = design.shape[0]
    classes, label = read_labels(y, n_rows, classes)
    weight = None if sample_weight is None else checked_weights(sample_weight, n_rows)
    return classes, Block(design, label, weight, read_offset(offset, n_rows, len(classes)))


def labelled_rows(n_rows: int, y: Any, sample_weight: Any) -> tuple[Array, Block]:
    """Check labels and weights for an estimator that leaves X to another to read."""
    classes, rows = read_rows(Dense(np.empty((n_rows, 0))), y, sample_weight)
    source = without_weightless_classes(MemorySource(rows, classes, n_jobs=1))
    return np.asarray(source.classes), source.whole("")


def read_offset(offset: Any, n_rows: int, n_classes: int) -> Array | None:
    if offset is None:
        return None
    values = numbers_by_row(offset, n_rows, "offset")
    wanted = (n_rows,) if n_classes == 2 else (n_rows, n_classes)
    if values.shape != wanted:
        raise InputError(
            f"With {n_classes} classes, offset needs the shape {wanted}, not {values.shape}."
        )
    return values


def without_weightless_classes(source: Source) -> Source:
    """A row of no weight is as good as absent, and so is a class of such rows."""
    kept = source.totals.by_class > 0
    if np.count_nonzero(kept) < 2:
        which = listed(np.asarray(source.classes)[kept].tolist()) or "none"
        raise InputError(
            f"A classifier needs at least 2 classes, but the data has only one class ({which})"
            + ("." if kept.all() else " whose weight is not zero.")
        )
    if kept.all():
        return source
    fewer = source.map(_recode, kept)
    fewer.classes = np.asarray(source.classes)[kept]  # type: ignore[assignment]
    return fewer


def _recode(block: Block, kept: Array) -> Block:
    offset = None if block.offset is None else block.offset[:, kept]
    if offset is not None and offset.shape[1] == 2:
        offset = offset[:, 1] - offset[:, 0]
    return replace(block, label=np.maximum(np.cumsum(kept) - 1, 0)[block.label], offset=offset)
