"""The indicators Z of several groupings, and the places at which ZᵀWZ is not 0."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, combinations, pairwise
from typing import Any, NamedTuple

import numpy as np

from linsep.base.arrays import Array
from linsep.base.errors import InputError
from linsep.base.notices import listed
from linsep.designs import Categorical, Dense, Design, SideBySide, parts_of
from linsep.linalg.elimination import Symmetric
from linsep.sources.source import Block, Source

# The groups that cannot be eliminated share one dense matrix.
MOST_CROSSED_GROUPS = 5000
# For so few groups, that is quicker than eliminating them.
_FEW_GROUPS = 100


class Parts(NamedTuple):
    fixed: Design
    groups: Design
    entries: Design  # the groups, then their pairs: a column for each entry of ZᵀWZ


@dataclass(frozen=True)
class Groupings:
    """Groupings from the finest to the coarsest, whose groups are numbered in one sequence."""

    sizes: tuple[int, ...]
    rows: Array  # with `columns`, the pairs of groups that share a row
    columns: Array
    eliminated: tuple[int, ...]  # the sizes of the first ones, each nested in the next

    @property
    def spans(self) -> list[slice]:
        return [slice(*ends) for ends in pairwise([0, *accumulate(self.sizes)])]

    def for_each_group(self, values: Array) -> Array:
        return values.repeat(self.sizes)

    def totals(self, values: Array) -> Array:
        """Sum a value for each group by grouping."""
        return np.add.reduceat(values, [span.start for span in self.spans])

    def matrix(self, entries: Array) -> Symmetric:
        n_groups = sum(self.sizes)
        return Symmetric(entries[:n_groups], self.rows, self.columns, entries[n_groups:])

    def parts(self, block: Block) -> Parts:
        """Take apart a block that `with_pairs` made."""
        parts, count = parts_of(block.design), len(self.sizes)
        first = len(parts) - count * (count + 1) // 2
        fixed = _joined(parts[:first]) if first else Dense(np.empty((block.n_rows, 0)))
        return Parts(fixed, _joined(parts[first : first + count]), _joined(parts[first:]))


def with_pairs(
    source: Source, names: Sequence[str], sizes: Sequence[int]
) -> tuple[Source, Groupings, list[int]]:
    """Sort the groupings, which are the last columns, and add indicators of their pairs.

    Also return the place among `names` of each sorted grouping.
    """
    order = sorted(range(len(sizes)), key=lambda k: -sizes[k])
    names, sizes = [names[k] for k in order], [sizes[k] for k in order]
    starts, pairs = [0, *accumulate(sizes)], list(combinations(range(len(sizes)), 2))
    found = source.sum_over(_cells_in, order) if pairs else ()
    cells = {pair: each.keys for pair, each in zip(pairs, found, strict=True)}
    for j, k in pairs:
        if len(cells[j, k]) == sizes[k]:
            raise InputError(
                f"{names[j]!r} and {names[k]!r} make the same groups, so their variances cannot be "
                "told apart. Keep one of them."
            )

    count = 1
    while sum(sizes[count:]) > _FEW_GROUPS and all(
        len(cells[j, count]) == sizes[j] for j in range(count)
    ):
        count += 1
    if sum(sizes[count:]) > MOST_CROSSED_GROUPS:
        raise InputError(
            f"Random intercepts that are crossed with {names[count - 1]!r} may have "
            f"{MOST_CROSSED_GROUPS:,} groups in all, and {listed(names[count:])} has "
            f"{sum(sizes[count:]):,}. Merge small groups, or use a penalty in place of (1 | ...)."
        )

    none = [np.empty(0, np.intp)]
    rows = np.concatenate(none + [starts[j] + cells[j, k] // sizes[k] for j, k in pairs])
    columns = np.concatenate(none + [starts[k] + cells[j, k] % sizes[k] for j, k in pairs])
    groupings = Groupings(tuple(sizes), rows, columns, tuple(sizes[:count]))
    paired = source.derive(_add_pairs, order, list(cells.values())) if pairs else source
    return paired, groupings, order


@dataclass(frozen=True)
class _Cells:
    """The sorted numbers of the pairs of groups that were seen."""

    keys: Array

    def __add__(self, other: "_Cells") -> "_Cells":
        return _Cells(np.union1d(self.keys, other.keys))


def _cells_in(block: Block, order: list[int]) -> tuple[_Cells, ...]:
    return tuple(_Cells(np.unique(keys)) for keys in _pair_keys(_sorted_groups(block, order)))


def _add_pairs(block: Block, order: list[int], cells: list[Array]) -> Block:
    groups = _sorted_groups(block, order)
    pairs = [
        Categorical(known.searchsorted(keys).astype(np.int32), len(known))
        for known, keys in zip(cells, _pair_keys(groups), strict=True)
    ]
    fixed = parts_of(block.design)[: -len(order)]
    return replace(block, design=SideBySide([*fixed, *groups, *pairs]))


def _sorted_groups(block: Block, order: list[int]) -> list[Any]:
    parts = parts_of(block.design)[-len(order) :]
    return [parts[k] for k in order]


def _pair_keys(groups: Sequence[Categorical]) -> list[Array]:
    return [a.codes.astype(np.int64) * b.shape[1] + b.codes for a, b in combinations(groups, 2)]


def _joined(parts: Sequence[Design]) -> Design:
    return parts[0] if len(parts) == 1 else SideBySide(parts)
