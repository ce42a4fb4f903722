"""Which rows of a table are a matched set, and batches that part no set."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import polars as pl

from linsep.base.arrays import Array
from linsep.base.errors import InputError
from linsep.base.notices import listed
from linsep.base.row_errors import refuse_rows
from linsep.features.cells import is_missing


def set_numbers(frame: pl.DataFrame, columns: Sequence[str]) -> Array:
    """Number the sets from 0, as they appear."""
    keys = frame.select(frame[name].alias(str(place)) for place, name in enumerate(columns))
    if keys.width == 1 and (key := keys.to_series()).dtype.is_numeric() and key.is_sorted():
        return key.rle_id().to_numpy().astype(np.intp)
    first = keys.with_row_index("row").select(pl.min("row").over(keys.columns))["row"].to_numpy()
    return np.cumsum(first == np.arange(len(first)))[first] - 1


def sets_to_cut_by(frame: pl.DataFrame, columns: Sequence[str]) -> Array:
    """A row without a set goes with the row before it, so that such rows tie no batch together."""
    placed = np.where(_has_set(frame, columns), np.arange(frame.height), 0)
    return set_numbers(frame, columns)[np.maximum.accumulate(placed)]


def _has_set(frame: pl.DataFrame, columns: Sequence[str]) -> Array:
    marks = [missing for name in columns if (missing := is_missing(frame[name])) is not None]
    return ~np.any([np.zeros(frame.height, bool), *marks], axis=0)


def checked_sets(frame: pl.DataFrame, columns: Sequence[str]) -> Array:
    for name in columns:
        if frame[name].dtype.is_nested():
            raise InputError(f"strata() takes names or numbers, and {name!r} holds lists.")
        if (missing := is_missing(frame[name])) is not None:
            refuse_rows(missing, f"column {name!r} has no value, and every row needs a set.")
    return set_numbers(frame, columns)


def require_same_in_sets(values: Array, sets: Array, name: str, reason: str) -> None:
    one = np.empty(len(sets), values.dtype)
    one[sets[::-1]] = values[::-1]
    refuse_rows(values != one[sets], f"column {name!r} differs within a matched set; {reason}.")


def whole_sets(
    frames: Iterable[pl.DataFrame], columns: Sequence[str], room: int
) -> Iterator[pl.DataFrame]:
    """Join batches until they take `room` bytes. Beyond that, a set's rows must be adjacent."""
    held: list[pl.DataFrame] = []
    size, seen = 0.0, np.empty(0, np.uint64)
    for frame in frames:
        if size > room:
            joined = pl.concat(held, how="vertical_relaxed")
            sets = sets_to_cut_by(joined, columns)
            if cut := int(np.argmax(sets == sets[-1])):  # the last set may go on
                seen = _with_new_sets(seen, joined[:cut], columns)
                yield joined[:cut]
                held, size = [joined[cut:]], 0
        held.append(frame)
        size += frame.estimated_size()
    if held:
        joined = pl.concat(held, how="vertical_relaxed")
        if len(seen):
            _with_new_sets(seen, joined, columns)
        yield joined


def _with_new_sets(seen: Array, frame: pl.DataFrame, columns: Sequence[str]) -> Array:
    """Keep the sorted hashes of the sets so far, and refuse one that comes again."""
    keys = pl.DataFrame([frame[name].cast(pl.String) for name in columns])
    new = np.unique(keys.hash_rows().to_numpy()[_has_set(frame, columns)])
    places = seen.searchsorted(new)
    if len(seen) and (seen.take(places, mode="clip") == new).any():
        raise InputError(
            "The rows of a matched set lie apart in a table that exceeds the memory budget. "
            f"Sort it by {listed(columns)}, or raise the budget."
        )
    return np.insert(seen, places, new)
