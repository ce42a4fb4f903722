"""What a design's columns stand for, which decides how some models treat them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from linsep.base.arrays import Array


class ColumnGroup(NamedTuple):
    """A run of design columns: "numeric" ones, the levels of one "categorical", or one "text"."""

    kind: str
    start: int
    stop: int


def columns_of(kind: str, groups: Sequence[ColumnGroup]) -> Array:
    """Mark the columns of one kind."""
    mask = np.zeros(max(group.stop for group in groups), bool)
    for group in groups:
        mask[group.start : group.stop] = group.kind == kind
    return mask


def has_text(groups: Sequence[ColumnGroup]) -> bool:
    return any(group.kind == "text" for group in groups)


def all_numeric(n_columns: int) -> list[ColumnGroup]:
    return [ColumnGroup("numeric", 0, n_columns)]
