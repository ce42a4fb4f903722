"""What naive Bayes counts in each class: words, presences and categories."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from linsep.base.arrays import Array
from linsep.base.errors import InputError, NotFiniteError
from linsep.base.notices import Column, Notice, listed
from linsep.base.slices import CACHED_VALUES
from linsep.designs import Dense, Design, Sparse
from linsep.designs.sparse import wrap
from linsep.moments.by_class import class_sums, is_worth_a_kernel, kernel_arguments
from linsep.sources.source import Block, class_totals

MOST_CATEGORIES = 10**7


class Counts(NamedTuple):
    """Each class's summed weight, and the weighted sum of its rows."""

    rows: Array
    features: Array


@dataclass(frozen=True)
class CategoryCounts:
    """A table of classes by categories: `widths[j]` of them for column j, side by side."""

    rows: Array
    table: Array
    widths: Array
    has_fractions: Array

    def __add__(self, other: "CategoryCounts") -> "CategoryCounts":
        widths = np.maximum(self.widths, other.widths)
        table = self.widened(widths) + other.widened(widths)
        return CategoryCounts(
            self.rows + other.rows, table, widths, self.has_fractions | other.has_fractions
        )

    def widened(self, widths: Array) -> Array:
        """Return the table with room for more categories."""
        shift = np.repeat(starts_of(widths) - starts_of(self.widths), self.widths)
        table = np.zeros((len(self.table), widths.sum()))
        table[:, shift + np.arange(len(shift))] = self.table
        return table


def count_features(block: Block, n_classes: int) -> Counts:
    return Counts(class_totals(block, n_classes), class_sums(block, n_classes))


def count_words(block: Block, n_classes: int, names: Sequence[Column]) -> Counts:
    if _is_large_and_sparse(block):
        from linsep.moments.kernels import add_counts

        sums = np.zeros((n_classes, block.design.shape[1]))
        if add_counts(*kernel_arguments(block), sums) < 0:
            _refuse_negative(block, names)
    else:
        _refuse_negative(block, names)
        with np.errstate(invalid="ignore"):
            sums = class_sums(block, n_classes)
    if not np.isfinite(sums.sum()):
        raise NotFiniteError
    return Counts(class_totals(block, n_classes), sums)


def count_presences(block: Block, n_classes: int, threshold: float | None) -> Counts:
    if threshold is None or not _is_large_and_sparse(block):
        return count_features(replace(block, design=binarise(block.design, threshold)), n_classes)
    from linsep.moments.kernels import add_presences

    sums = np.zeros((n_classes, block.design.shape[1]))
    if np.isnan(add_presences(*kernel_arguments(block), threshold, sums)):
        raise NotFiniteError
    return Counts(class_totals(block, n_classes), sums)


def count_categories(block: Block, n_classes: int, names: Sequence[Column]) -> CategoryCounts:
    largest, has_fractions = summarise_codes(block, names)
    if block.weight is not None and not block.weight.all():
        block = block.take(np.flatnonzero(block.weight))  # a row of no weight brings no category
        largest, _ = summarise_codes(block, names)
    if largest.sum(dtype=np.float64) > MOST_CATEGORIES:
        raise InputError(
            f"Column {listed([names[int(largest.argmax())]])} holds the code {largest.max():,}, "
            f"and the limit is {MOST_CATEGORIES:,} categories in all. Number them from 0, or use "
            "linsep.fit, which takes any labels."
        )
    widths = largest + 1
    table = np.zeros((n_classes, widths.sum()))
    for piece in block.split(max(CACHED_VALUES, 4 * table.size)):
        cells = _values(piece.design).astype(np.intp, order="C")
        cells += starts_of(widths)
        cells += piece.label[:, np.newaxis].astype(np.intp) * table.shape[1]
        weight = None if piece.weight is None else piece.weight.repeat(len(widths))
        table += np.bincount(cells.ravel(), weight, table.size).reshape(table.shape)
    return CategoryCounts(class_totals(block, n_classes), table, widths, has_fractions)


def summarise_codes(block: Block, names: Sequence[Column]) -> tuple[Array, Array]:
    """Check categories. Return each column's largest, and whether it has to be rounded down."""
    _refuse_negative(block, names)
    values = _values(block.design)
    # NumPy reduces short rows slowly, so many are taken as one.
    width, fold = values.shape[1], max(1024 // values.shape[1], 1)
    n_folded = len(values) // fold * fold if values.flags.c_contiguous else 0
    folded = values[:n_folded].reshape(-1, fold * width).max(axis=0, initial=0)
    largest = np.vstack([folded.reshape(fold, width), values[n_folded:].max(axis=0, initial=0)])
    largest, has_fractions = largest.max(axis=0), np.zeros(width, bool)
    _check_finite(largest)
    if values.dtype.kind == "f":
        has_fractions = (values != np.floor(values)).any(axis=0)
    return np.minimum(largest, np.float64(2**53)).astype(np.intp), has_fractions


def starts_of(widths: Array) -> Array:
    return np.cumsum(widths) - widths


def fraction_notices(has_fractions: Array, names: Sequence[Column]) -> tuple[Notice, ...]:
    columns = tuple(names[j] for j in np.flatnonzero(has_fractions).tolist())
    message = (
        f"Categories are whole numbers, so the fractions in column {listed(columns)} were rounded "
        "down. GaussianNB takes measurements, and linsep.fit takes both kinds of column."
    )
    return (Notice("fractions", columns, message),) if columns else ()


def indicators(design: Design, widths: Array) -> Design:
    """Give each category a column. A code beyond its column's width gets a 0 in the last."""
    values = _values(design)
    is_known = np.ascontiguousarray(values < widths, np.float64)
    columns = np.minimum(values, widths - 1).astype(np.int32, order="C")
    columns += starts_of(widths).astype(np.int32)
    pointers = np.arange(len(values) + 1, dtype=np.int32) * len(widths)
    shape = (len(values), int(widths.sum()))
    return Sparse(wrap("csr", is_known.ravel(), columns.ravel(), pointers, shape))


def binarise(design: Design, threshold: float | None) -> Design:
    """Return 1 where a value is above the threshold, which must not be negative."""
    values = _stored_values(design)
    _check_finite(values)
    if threshold is None:
        if values.size and not 0 <= values.min() <= values.max() <= 1:
            raise InputError("With binarize=None, X must lie between 0 and 1. Give a threshold.")
        return design
    if isinstance(design, Dense):
        return Dense(values > threshold)
    matrix, present = design.to_sparse(), (values > threshold).astype(np.float64)
    return Sparse(wrap("csr", present, matrix.indices, matrix.indptr, matrix.shape))


def _values(design: Design) -> Array:
    return design.values if isinstance(design, Dense) else design.to_dense()


def _is_large_and_sparse(block: Block) -> bool:
    return isinstance(block.design, Sparse) and is_worth_a_kernel(block)


def _stored_values(design: Design) -> Array:
    return design.values if isinstance(design, Dense) else design.to_sparse().data


def _check_finite(values: Array) -> None:
    if values.dtype.kind == "f" and not np.isfinite(values).all():
        raise NotFiniteError


def _refuse_negative(block: Block, names: Sequence[Column]) -> None:
    design = block.design
    if (least := _stored_values(design).min(initial=0)) == -np.inf:
        raise NotFiniteError
    if least < 0:
        values = design.values if isinstance(design, Dense) else design.to_sparse().copy()
        rows, columns = (values < 0).nonzero()
        raise InputError(
            "Negative values in data cannot be counts or categories: see row "
            f"{block.start + rows[0]}, column {listed([names[int(columns[0])]])}. "
            "GaussianNB takes any numbers."
        )
