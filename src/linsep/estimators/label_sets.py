"""The two forms in which scikit-learn's users give several labels for each row."""

from typing import Any, NamedTuple

import numpy as np
import polars as pl
from scipy.sparse import csr_array, issparse

from linsep.base.arrays import Array
from linsep.base.errors import InputError

_COLLECTIONS = (list, tuple, set, frozenset, np.ndarray, pl.Series)


class LabelSets(NamedTuple):
    """A list for each row. The labels of a matrix are the places of its columns."""

    classes: Array
    cells: pl.Series
    is_matrix: bool


def read_label_sets(y: Any, n_rows: int) -> LabelSets | None:
    """Return None for one label a row, even in a single column."""
    shape = getattr(y, "shape", None)
    if shape is None and isinstance(y, list | tuple) and y and _are_lists(y):
        # Lists that are all alike in length, and hold only 0 and 1, are the rows of a matrix.
        is_even = len(set(map(len, y))) == 1 and isinstance(y[0], list | tuple | np.ndarray)
        if is_even and (len(y[0]) == 1 or all(cell in (0, 1) for row in y for cell in row)):
            shape = np.shape(y)
    if shape is not None and len(shape) == 2:
        found = _of_matrix(y) if shape[1] > 1 else None
    elif (shape or isinstance(y, list | tuple)) and len(y) and _are_lists(y):
        found = _of_lists(y)
    else:
        return None
    if found and len(found.cells) != n_rows:
        raise InputError(f"X has {n_rows:,} rows, but y has {len(found.cells):,}.")
    return found


def _are_lists(y: Any) -> bool:
    return isinstance(next(iter(y)), _COLLECTIONS)


def _of_matrix(y: Any) -> LabelSets:
    values = y.data if issparse(y) else np.asarray(y)
    if not np.isin(values, (0, 1)).all():
        raise InputError("A y of several columns must hold 0 or 1 for each row and label.")
    matrix = csr_array(y if issparse(y) else values.astype(bool), copy=True)
    matrix.eliminate_zeros()
    lists = [each.tolist() for each in np.split(matrix.indices, matrix.indptr[1:-1])]
    return LabelSets(np.arange(matrix.shape[1]), pl.Series(lists, dtype=pl.List(pl.Int64)), True)


def _of_lists(y: Any) -> LabelSets:
    if not all(isinstance(cell, _COLLECTIONS) for cell in y):
        raise InputError("y mixes lists of labels with other values; give each row a list.")
    lists = [[c.item() if isinstance(c, np.generic) else c for c in cell] for cell in y]
    labels = {label for cell in lists for label in cell}
    kinds = set(map(type, labels))
    if kinds not in ({str}, {int}):
        raise InputError("The lists in y must hold labels that are all text, or all whole numbers.")
    cells = pl.Series(lists, dtype=pl.List(pl.String if kinds == {str} else pl.Int64))
    return LabelSets(np.array(sorted(labels)), cells, is_matrix=False)
