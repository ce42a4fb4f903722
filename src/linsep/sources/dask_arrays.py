"""Dask arrays and frames of numbers, as the estimators take them."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence
from functools import partial
from itertools import accumulate, pairwise
from typing import Any

import dask
import dask.array as da
import numpy as np

from linsep.base.arrays import Array
from linsep.base.errors import InputError
from linsep.base.notices import Column, listed
from linsep.base.threads import parallel_results, thread_count
from linsep.designs import as_design
from linsep.sources.budget import memory_budget
from linsep.sources.cluster import current_client
from linsep.sources.files import keep_blocks
from linsep.sources.labels import checked_weights, encode_labels, label_array, numbers_by_row
from linsep.sources.source import Block, Source


def array_source(
    X: Any, y: Any, sample_weight: Any = None, offset: Any = None, n_jobs: int | None = None
) -> Source:
    """Leave the rows on the workers of the user's client, or stream them if there is none."""
    if y is None:
        raise InputError("A classifier requires y to be passed, but the target y is None.")
    X = _by_rows(X)
    names = list(X.columns) if _is_frame(X) else range(X.shape[1])
    rows = _partitions(X)
    given = {"y": y, "sample_weight": sample_weight, "offset": offset}
    labels, weights, offsets = (_aligned(each, X, rows, name) for name, each in given.items())

    found = dask.compute(*(_task(_classes_in, i, part) for i, part in enumerate(labels)))
    if not (filled := [classes for classes in found if len(classes)]):
        raise InputError("X has no rows.")
    classes = encode_labels(np.concatenate(filled))[0]
    build = partial(_block, classes=classes, names=names)
    parts = zip(rows, labels, weights, offsets, strict=True)
    blocks = [_task(build, i, *part) for i, part in enumerate(parts)]

    if (client := current_client()) is not None:
        from linsep.sources.dask_blocks import DaskSource

        return DaskSource(client, client.compute(blocks), classes, names)
    n_threads = thread_count(n_jobs)
    computed = parallel_results(lambda block: block.compute(scheduler="sync"), blocks, n_threads)
    return keep_blocks(computed, classes, names, memory_budget(None), n_threads)


def map_rows(function: Callable[[Any], Array], X: Any) -> Any:
    """Return the lazy array of `function(partition)`, which has a row for each row."""
    X = _by_rows(X)
    example = function(zero_row(X))[:0]
    parts = _partitions(X)
    lengths = [np.nan] * len(parts) if _is_frame(X) else X.chunks[0]
    apply = partial(_unless_empty, function, example)
    return da.concatenate(
        [
            da.from_delayed(_task(apply, i, part), (length, *example.shape[1:]), meta=example)
            for i, (part, length) in enumerate(zip(parts, lengths, strict=True))
        ]
    )


def zero_row(X: Any) -> Any:
    """A row in memory with the columns of X."""
    zeros = np.zeros((1, X.shape[1]))
    return type(X._meta)(zeros, columns=X.columns) if _is_frame(X) else zeros


def _is_frame(values: Any) -> bool:
    return hasattr(values, "map_partitions")


def _by_rows(X: Any) -> Any:
    if X.ndim != 2:
        raise InputError(f"X needs rows and columns, but has {X.ndim} dimensions.")
    return X if _is_frame(X) or X.numblocks[1] == 1 else X.rechunk({1: -1})


def _partitions(values: Any) -> list:
    if not _is_frame(values):
        return list(values.to_delayed().ravel())
    # Simplifying drops unused columns. Optimising would also fuse files, and X's unlike y's.
    return values.simplify().to_delayed(optimize_graph=False)


def _aligned(values: Any, X: Any, rows: list, name: str) -> list:
    """Cut one value for each row into the same partitions as `rows`, which are those of X."""
    if values is None:
        return [None] * len(rows)
    is_lazy = dask.is_dask_collection(values)
    parts = _partitions(values) if is_lazy else [label_array(values)]
    if _is_frame(X) and _is_frame(values) and len(parts) == len(rows):
        return parts
    # Dask fuses the files of a frame that it persists or turns into an array, X's unlike y's.
    lengths = _lengths(X, rows)
    own = _lengths(values, parts) if is_lazy else (len(values),)
    if sum(own) != sum(lengths):
        raise InputError(f"X has {sum(lengths):,} rows, but {name} has {sum(own):,}.")
    if is_lazy and own == lengths:
        return parts
    spans = pairwise(accumulate(lengths, initial=0))
    if not is_lazy:
        return [parts[0][start:stop] for start, stop in spans]
    starts = list(accumulate(own[:-1], initial=0))
    recut = []
    for start, stop in spans:
        first = bisect_right(starts, start) - 1
        touched = parts[first : max(bisect_left(starts, stop), first + 1)]
        recut.append(dask.delayed(_cut)(touched, start - starts[first], stop - starts[first]))
    return recut


def _cut(parts: list, start: int, stop: int) -> Any:
    if hasattr(parts[0], "iloc"):
        import pandas as pd

        return pd.concat(parts).iloc[start:stop]
    return np.concatenate(parts)[start:stop]


def _lengths(values: Any, parts: list) -> tuple[int, ...]:
    if not _is_frame(values) and not np.isnan(values.shape[0]):
        return values.chunks[0]
    return dask.compute(*map(dask.delayed(_n_rows), parts))


def _n_rows(part: Any) -> int:
    return part.shape[0]


def _task(function: Callable[..., Any], index: int, *parts: Any) -> Any:
    return dask.delayed(_in_partition)(function, index, *parts)


def _in_partition(function: Callable[..., Any], index: int, *parts: Any) -> Any:
    try:
        return function(*parts)
    except InputError as error:
        raise InputError(f"In partition {index}: {error}") from None


def _unless_empty(function: Callable[[Any], Array], empty: Array, X: Any) -> Array:
    return function(X) if X.shape[0] else empty


def _classes_in(y: Any) -> Array:
    labels = label_array(y)
    if labels.ndim != 1:
        raise InputError(f"y should be a 1d array of labels, but has the shape {labels.shape}.")
    return encode_labels(labels)[0] if len(labels) else labels


def _block(
    X: Any, y: Any, weight: Any, offset: Any, *, classes: Array, names: Sequence[Column]
) -> Block:
    n_rows = X.shape[0]
    if len(y) != n_rows:
        raise InputError(f"X has {n_rows:,} rows, but y has {len(y):,}.")
    if hasattr(X, "index") and hasattr(y, "index") and not X.index.equals(y.index):
        raise InputError("The index of y differs from that of X. Take both from one frame.")
    if not hasattr(X, "tocsr") and np.asarray(X[:0]).dtype.kind not in "fiub":
        try:
            X = np.asarray(X, np.float64)
        except (TypeError, ValueError):
            raise InputError("An estimator needs numbers; linsep.fit takes any table.") from None
    # An array that Dask has sent may start at an odd address, which slows every product.
    design = as_design(X if hasattr(X, "tocsr") else np.require(np.asarray(X), requirements="A"))
    if (cell := design.first_non_finite()) is not None:
        column = listed([names[cell[1]]])
        raise InputError(f"X contains NaN or infinity at row {cell[0]}, column {column}.")

    label = np.zeros(0, np.intp)
    if n_rows:
        own, codes = encode_labels(label_array(y))
        label = np.searchsorted(classes, own)[codes]
    if weight is not None:
        weight = numbers_by_row(weight, n_rows, "sample_weight")
        weight = checked_weights(weight, n_rows) if weight.any() else weight
    if offset is not None:
        offset = numbers_by_row(offset, n_rows, "offset")
        if offset.shape[1:] != (() if len(classes) == 2 else (len(classes),)):
            raise InputError("offset needs a number for each row, or with more classes for each.")
    return Block(design, label, weight, offset)
