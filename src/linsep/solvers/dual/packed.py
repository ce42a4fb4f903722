"""Rows packed for the softmax's dual solver: in float32, and only as much as it has to visit."""

from typing import Any, NamedTuple

import numpy as np
from numba.extending import register_jitable

from linsep.base.arrays import Array
from linsep.base.compiled import kernel
from linsep.base.hashing import splitmix64
from linsep.base.slices import narrow_slices
from linsep.designs import Dense, Design, Sparse, placed_parts
from linsep.solvers import constants as const
from linsep.solvers.dual.columns import MOST_SHARED, DualColumns
from linsep.sources.source import Block

GROUP = 4  # kernels take so many of a row's entries at a time, so rows are padded with zeros

register_jitable(splitmix64)


class PackedRows(NamedTuple):
    """Row i is `dense[i]` in the first slots, and `values[starts[i]:ends[i]]` in their `slots`.

    A column that only one row has is left out, since its weights are a multiple of that row's
    residual. `lone` is the squared length of that part of each row, and `square` that of all of it.
    """

    dense: Array
    values: Array
    slots: Array
    starts: Array
    ends: Array
    lone: Array
    square: Array


class Packing:
    """Gives a slot to the intercept, to `DualColumns`' axes, and to each other column in use.

    `rows` are the block's different rows of some weight, and `row_of` gives each such case its row.
    Copies with different labels would otherwise undo each other's visits, ever more as C grows.
    `other_rows` are the cases of `other`, which are only to be scored.
    """

    def __init__(
        self, block: Block, l2: Array, fit_intercept: bool, other: Block | None = None
    ) -> None:
        # A vector's mean is a direction that all rows share, which the intercept can take over.
        self._centre, shares = np.zeros(len(l2)), block.weights / block.weights.sum()
        for part, span in placed_parts(block.design):
            if fit_intercept and isinstance(part, Dense):
                self._centre[span] = part.rmatvec(shares)
        centred = Block(block.design.centred(self._centre), block.label, block.weight)
        least_bias = const.SOFTMAX_LEAST_BIAS * _mean_square(centred.design, l2)
        self.columns = columns = DualColumns(centred, l2, fit_intercept, least_bias)

        is_dense, counts = np.zeros(len(l2), bool), np.zeros(len(l2), np.int32)
        for each in filter(None, (block, other)):
            for part, span in placed_parts(each.design):
                if isinstance(part, Dense):
                    is_dense[span] = True
                else:
                    _count(part.for_kernels(), np.flatnonzero(each.weights), counts[span])
        self._dense = np.flatnonzero(is_dense & (columns.scale > 0))
        self._common = np.flatnonzero((counts > 1) & (columns.scale > 0))
        self._n_anchored = len(columns.anchored)
        self._n_dense = -(-(self._n_anchored + len(self._dense)) // GROUP) * GROUP
        self.n_slots = self._n_dense + len(self._common)
        self._slot = np.full(len(l2), -1, np.int32)
        self._slot[self._dense] = self._n_anchored + np.arange(len(self._dense))
        self._slot[self._common] = np.arange(self._n_dense, self.n_slots)
        rows, hashes, owner, self._lone_value = self._packed(block)
        if block.offset is not None:  # which may tell copies apart
            hashes = np.arange(len(hashes))
        _, firsts, group = np.unique(hashes, return_index=True, return_inverse=True)
        self.row_of = np.argsort(np.argsort(firsts))[group]
        if len(firsts) < len(hashes):
            firsts.sort()
            by_row = (rows.starts, rows.ends, rows.lone, rows.square)
            rows = PackedRows(rows.dense[firsts], *rows[1:3], *(each[firsts] for each in by_row))
        self.rows, self._owner = rows, self.row_of[owner]
        self.other_rows = None if other is None else self._packed(other)[0]

    def _packed(self, block: Block) -> tuple[PackedRows, Array, Array, Array]:
        """Also return each row's hash and, for each lone column, its row and its value there."""
        rows, scale = np.flatnonzero(block.weights), self.columns.scale
        dense = np.zeros((len(rows), self._n_dense), np.float32)
        dense[:, 0] = np.sqrt(self.columns.bias)
        design, sparse = block.design.centred(self._centre), []
        if self._n_anchored > 1:
            dense[:, 1 : self._n_anchored] = self.columns.on_axes(design)[rows]
        for part, span in placed_parts(design):
            if not isinstance(part, Dense):
                sparse.append((part.for_kernels(), span))
            elif len(own := np.flatnonzero(scale[span])):
                first = self._slot[span][own[0]]
                for piece in narrow_slices(len(rows), part.shape[1]):
                    values = part.take_rows(rows[piece]).to_dense() * scale[span]
                    values = values if len(own) == part.shape[1] else values[:, own]
                    dense[piece, first : first + len(own)] = values
        room = np.zeros(len(rows), np.int64)
        for part, _ in sparse:
            room += np.diff(part.starts).astype(np.int64)[rows]
        edges = np.append(0, np.cumsum(-(-room // GROUP) * GROUP))
        entries = np.zeros(edges[-1], np.float32), np.zeros(edges[-1], np.uint32)
        lengths = np.zeros(len(rows), np.float32), np.einsum("ij,ij->i", dense, dense)
        packed = PackedRows(dense, *entries, edges[:-1], edges[:-1].copy(), *lengths)
        owner, lone_value = np.zeros(len(scale), np.int64), np.zeros(len(scale), np.float32)
        hashes = _dense_hashes(dense, len(scale))
        for part, span in sparse:
            notes = hashes, owner[span], lone_value[span]
            _append(part, rows, span.start, self._slot[span], scale[span], packed, *notes)
        return packed, hashes, owner, lone_value

    def parameters(self, coef: Array, residuals: Array) -> Array:
        """Return the given columns' parameters, from the slots' and the rows' residuals."""
        n_classes, scale = residuals.shape[1], self.columns.scale
        given = np.empty((len(scale) + 1, n_classes))
        factor = np.where(self._slot < 0, self._lone_value * scale, scale).astype(np.float32)
        for piece in narrow_slices(len(scale), n_classes):
            slots = self._slot[piece]
            values, lone = coef.take(slots, axis=0)[:, :n_classes], np.flatnonzero(slots < 0)
            values[lone] = residuals[self._owner[piece][lone]]
            np.multiply(values, factor[piece, np.newaxis], out=given[1:][piece])
        given[0] = np.sqrt(self.columns.bias) * coef[0, :n_classes]
        self.columns.add_axes(coef[1 : self._n_anchored, :n_classes], given)
        centred = np.flatnonzero(self._centre)
        given[0] -= self._centre[centred] @ given[1 + centred]
        return given


def _mean_square(design: Design, l2: Array) -> float:
    """Estimate the squared length of a row's texts and vectors, or else of its table's columns."""
    some = design.take_rows(slice(0, None, design.shape[0] // const.DUAL_SAMPLE_ROWS | 1))
    shares, parts = np.full(some.shape[0], 1 / some.shape[0]), placed_parts(some)
    wide = [
        (part, span)
        for part, span in parts
        if isinstance(part, Sparse) or (isinstance(part, Dense) and part.shape[1] > MOST_SHARED)
    ]
    total = sum(part.squares(shares) @ (1 / l2[span]) for part, span in wide or parts)
    return float(total * np.median(l2))


@register_jitable
def _entry_hash(column: int, value: float) -> Any:
    """A row's hash is the sum of these. With less mixing, different rows of counts would agree."""
    bits = np.uint64(np.float32(value).view(np.uint32))
    return splitmix64(np.uint64(column) << np.uint64(32) | bits)


@kernel
def _dense_hashes(dense: Array, first_column: int) -> Array:
    hashes = np.zeros(len(dense), np.uint64)
    for n, row in enumerate(dense):
        code = np.uint64(0)
        for j in range(len(row)):
            code += _entry_hash(first_column + j, row[j])
        hashes[n] = code
    return hashes


@kernel
def _count(part: Any, rows: Array, counts: Array) -> None:
    for i in rows:
        for entry in range(part.starts[i], part.starts[i + 1]):
            counts[part.columns[entry]] += 1


@kernel
def _append(
    part: Any,
    rows: Array,
    first_column: int,
    slot: Array,
    scale: Array,
    packed: PackedRows,
    hashes: Array,
    owner: Array,
    lone_value: Array,
) -> None:
    """No processor can guess which entries are lone, so each is written both ways."""
    values, slots = packed.values, packed.slots
    for n, i in enumerate(rows):
        end, square, lone, code = np.uint64(packed.ends[n]), 0.0, 0.0, hashes[n]
        for entry in range(part.starts[i], part.starts[i + 1]):
            j = part.columns[entry]
            value, is_lone = part.values[entry] * scale[j], slot[j] < 0
            square += value * value
            lone += value * value if is_lone else 0.0
            owner[j], lone_value[j] = n, value
            code += _entry_hash(first_column + j, value)
            values[end], slots[end] = 0.0 if is_lone else value, max(slot[j], 0)
            end += np.uint64(not is_lone)
        packed.ends[n], hashes[n] = end, code
        packed.square[n] += square
        packed.lone[n] += lone
