"""What naive Bayes counts in each class: words, presences and categories."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from linsep.base.errors import InputError, NotFiniteError
from linsep.base.notices import Column, Notice, listed
from linsep.data.designs import Array, Categorical, Dense, Design, SideBySide, Sparse
from linsep.data.designs.sparse import wrap
from linsep.data.sources import Block, class_totals
from linsep.objective.moments import class_sums, is_worth_a_kernel, kernel_arguments

MOST_CATEGORIES = 10**7


class Counts(NamedTuple):
    """Each class's summed weight, and the weighted sum of its rows."""

    rows: Array
    features: Array


@dataclass(frozen=True)
class CategoryCounts:
    """For each column, a table of classes by categories. Adding widens the narrower table."""

    rows: Array
    tables: list[Array]
    has_fractions: Array

    def __add__(self, other: "CategoryCounts") -> "CategoryCounts":
        pairs = zip(self.tables, other.tables, strict=True)
        tables = [widened(a, b.shape[1]) + widened(b, a.shape[1]) for a, b in pairs]
        return CategoryCounts(
            self.rows + other.rows, tables, self.has_fractions | other.has_fractions
        )


def count_features(block: Block, n_classes: int) -> Counts:
    return Counts(class_totals(block, n_classes), class_sums(block, n_classes))


def count_words(block: Block, n_classes: int, names: Sequence[Column]) -> Counts:
    if _is_large_and_sparse(block):
        from linsep.objective.moment_kernels import add_counts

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
    from linsep.objective.moment_kernels import add_presences

    sums = np.zeros((n_classes, block.design.shape[1]))
    if np.isnan(add_presences(*kernel_arguments(block), threshold, sums)):
        raise NotFiniteError
    return Counts(class_totals(block, n_classes), sums)


def count_categories(block: Block, n_classes: int, names: Sequence[Column]) -> CategoryCounts:
    codes, has_fractions = category_codes(block, names)
    if block.weight is not None:
        codes[:, block.weight == 0] = 0  # a row of no weight brings no category
    if (largest := codes.max(axis=1, initial=0)).sum() > MOST_CATEGORIES:
        raise InputError(
            f"Column {listed([names[int(largest.argmax())]])} holds the code {largest.max():,}, "
            f"and the limit is {MOST_CATEGORIES:,} categories in all. Number them from 0, or use "
            "linsep.fit, which takes any labels."
        )
    tables = []
    for column, width in zip(codes, largest + 1, strict=True):
        cells = np.bincount(column * n_classes + block.label, block.weight, width * n_classes)
        tables.append(cells.reshape(width, n_classes).T.astype(np.float64))
    return CategoryCounts(class_totals(block, n_classes), tables, has_fractions)


def category_codes(block: Block, names: Sequence[Column]) -> tuple[Array, Array]:
    """Return the columns as rows of whole numbers, and which of them had to be rounded down."""
    _refuse_negative(block, names)
    design = block.design
    values = design.values if isinstance(design, Dense) else design.to_dense()
    has_fractions = np.zeros(values.shape[1], bool)
    if values.dtype.kind == "f":
        _check_finite(values)
        has_fractions = (values != np.floor(values)).any(axis=0)
        values = np.minimum(values, np.float64(2**53))
    return values.T.astype(np.intp, order="C"), has_fractions


def fraction_notices(has_fractions: Array, names: Sequence[Column]) -> tuple[Notice, ...]:
    columns = tuple(names[j] for j in np.flatnonzero(has_fractions).tolist())
    message = (
        f"Categories are whole numbers, so the fractions in column {listed(columns)} were rounded "
        "down. GaussianNB takes measurements, and linsep.fit takes both kinds of column."
    )
    return (Notice("fractions", columns, message),) if columns else ()


def indicators(codes: Array, widths: Array) -> Design:
    """Give each category a column. A code beyond its column's width gets none."""
    pairs = zip(codes, widths.tolist(), strict=True)
    return SideBySide([Categorical(np.where(c < width, c, -1), width) for c, width in pairs])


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


def widened(table: Array, width: int) -> Array:
    return np.pad(table, [(0, 0), (0, max(width - table.shape[1], 0))])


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
