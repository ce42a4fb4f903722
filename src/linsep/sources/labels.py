"""Checking a caller's labels and weights, and turning labels into class codes."""

from collections.abc import Mapping
from numbers import Number
from typing import Any

import numpy as np

from linsep.base.arrays import Array, ratio
from linsep.base.errors import InputError
from linsep.base.notices import listed


def label_array(y: Any) -> Array:
    """Return labels as an array, without turning numbers or NaN in a list into text."""
    labels = np.asarray(y)
    if labels.dtype.kind == "U" and isinstance(y, list | tuple):
        as_given = np.array(y, dtype=object)
        if not all(isinstance(label, str) for label in as_given.flat):
            return as_given
    return labels


def encode_labels(labels: Array) -> tuple[Array, Array]:
    """Return the sorted classes, and each row's position among them."""
    if labels.dtype.kind == "O":
        return _encode_objects(labels)
    if labels.dtype.kind == "f":
        _refuse_missing(~np.isfinite(labels))
        if (fractions := np.flatnonzero(labels != np.rint(labels))).size:
            raise _continuous(labels[fractions[0]], fractions[0])
    elif labels.dtype.kind not in "biu":
        return np.unique(labels, return_inverse=True)
    low, high = int(labels.min()), int(labels.max())
    if high - low > 2**16 or max(high, -low) > 2**52:
        return np.unique(labels, return_inverse=True)
    # Counting is much quicker than sorting.
    codes = labels.astype(np.intp, copy=False)
    codes = codes - low if low else codes
    present = np.arange(high - low + 1) if high - low <= 1 else np.flatnonzero(np.bincount(codes))
    if len(present) <= high - low:
        position = np.zeros(high - low + 1, np.intp)
        position[present] = np.arange(len(present))
        codes = position[codes]
    return (present + low).astype(labels.dtype), codes


def _encode_objects(labels: Array) -> tuple[Array, Array]:
    items = labels.tolist()
    distinct = set(items)
    if any(map(_is_missing, distinct)):
        _refuse_missing(np.array([_is_missing(item) for item in items]))
    if len({isinstance(item, str) for item in distinct}) > 1:
        is_text = np.array([isinstance(item, str) for item in items])
        rows = np.flatnonzero(is_text != (is_text.mean() > 0.5))
        raise InputError(
            f"The labels mix text with other values: {len(rows):,} differ from the rest in type, "
            f"first {items[rows[0]]!r} at row {rows[0]}. Convert them all to one type."
        )
    for item in distinct:
        if isinstance(item, float) and not item.is_integer():
            raise _continuous(item, items.index(item))
    classes = sorted(distinct)
    position = {label: code for code, label in enumerate(classes)}
    codes = np.fromiter(map(position.__getitem__, items), np.intp, len(items))
    return np.array(classes, None if isinstance(classes[0], Number) else object), codes


def _is_missing(item: Any) -> bool:
    # NaN differs from itself, and pandas' NA compares as neither true nor false.
    return item is None or (item == item) not in {True}


def _refuse_missing(is_missing: Array) -> None:
    if (rows := np.flatnonzero(is_missing)).size:
        raise InputError(
            f"y contains NaN, infinity or None: {len(rows):,} of the labels "
            f"{'is' if len(rows) == 1 else 'are'} missing, first at row {rows[0]}. "
            "Leave those rows out, or use linsep.fit, which does."
        )


def _continuous(value: float, row: int) -> InputError:
    return InputError(
        f"Unknown label type: continuous. Row {row} has the label {value}, but a classifier "
        "needs classes, such as whole numbers or names."
    )


def numbers_by_row(values: Any, n_rows: int, name: str) -> Array:
    """Return finite float64 values with one entry, or one row of entries, for each row."""
    try:
        numbers = np.asarray(values, np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must hold numbers: {error}.") from None
    if numbers.ndim == 0:
        numbers = np.full(n_rows, numbers)
    if len(numbers) != n_rows:
        raise InputError(f"X has {n_rows:,} rows, but {name} has {len(numbers):,}.")
    if not np.isfinite(numbers).all():
        row = np.argwhere(~np.isfinite(numbers))[0, 0]
        raise InputError(f"{name} contains NaN or infinity, first at row {row}.")
    return numbers


def checked_weights(values: Any, n_rows: int, name: str = "sample_weight") -> Array:
    weight = numbers_by_row(values, n_rows, name)
    if weight.ndim != 1:
        raise InputError(f"{name} needs one number for each row, but has the shape {weight.shape}.")
    if (rows := np.flatnonzero(weight < 0)).size:
        raise InputError(
            f"{name} must not be negative, but {len(rows):,} of the weights "
            f"{'is' if len(rows) == 1 else 'are'}, first {weight[rows[0]]:g} at row {rows[0]}."
        )
    if not weight.any():
        raise InputError(f"Every weight in {name} is zero, so there is nothing to fit.")
    return weight


def class_factors(class_weight: Any, classes: Array, totals: Array) -> Array:
    """Return what each class's weights are multiplied by. `totals` holds their sums."""
    if isinstance(class_weight, str) and class_weight == "balanced":
        return ratio(totals.sum() / np.count_nonzero(totals), totals)
    if not isinstance(class_weight, Mapping):
        raise InputError(f"class_weight must be None, 'balanced' or a dict, not {class_weight!r}.")
    labels = np.asarray(classes).tolist()
    unknown = [key for key in class_weight if key not in labels]
    if unknown:
        raise InputError(
            f"class_weight names {listed(unknown)}, but the classes are {listed(labels)}."
        )
    factors = np.array([class_weight.get(label, 1.0) for label in labels], np.float64)
    if not (np.isfinite(factors) & (factors >= 0)).all():
        raise InputError(f"class_weight must be finite and not negative, not {class_weight!r}.")
    return factors
