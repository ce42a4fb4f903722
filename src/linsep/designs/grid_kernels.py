"""The loops of a `Gridded` design: between coefficients and grids, and between grids and rows."""

import numpy as np

from linsep.base.arrays import Array
from linsep.base.compiled import kernel
from linsep.designs.grid_layout import FRACTION_BITS, Layout

_SHIFT, _MASK = np.uint32(FRACTION_BITS), np.uint32(2**FRACTION_BITS - 1)
_STEP = 2.0**-FRACTION_BITS
_ONE, _TWO = np.uint64(1), np.uint64(2)
_BISECTED_AT_ONCE = 256


@kernel
def _split(place: int) -> tuple[np.uint64, float]:
    return np.uint64(place >> _SHIFT), np.int32(place & _MASK) * _STEP


@kernel
def locate(knots: Array, values: Array, missing: int, out: Array) -> None:
    """Write the places of values among knots, beyond whose ends they stay. NaN gets `missing`."""
    # Halves, since a difference may overflow.
    rates = np.zeros(len(knots))
    for k in range(len(knots) - 1):
        rates[k] = 1 / max(knots[k + 1] / 2 - knots[k] / 2, 1e-300)
    below = np.empty(_BISECTED_AT_ONCE, np.uint64)
    for start in range(0, len(values), _BISECTED_AT_ONCE):
        some, count = values[start : start + _BISECTED_AT_ONCE], len(knots)
        for i in range(len(some)):
            below[i] = 0
        while count > 1:  # many values take each step together, so that none waits on a branch
            half = np.uint64(count >> 1)
            for i in range(len(some)):
                below[i] += half * np.uint64(knots[below[i] + half] <= some[i])
            count -= count >> 1
        for i in range(len(some)):
            way = min(max((some[i] / 2 - knots[below[i]] / 2) * rates[below[i]], 0.0), 1.0)
            place = missing if np.isnan(some[i]) else np.int64(below[i]) + way
            out[start + i] = np.int64(place / _STEP + 0.5)


@kernel
def tabulate(layout: Layout, functions: Array, first: Array, second: Array, coef: Array) -> Array:
    """Return each term's values on its grid."""
    grids, line = np.zeros(layout.size), np.empty(functions.shape[1])
    for run in layout.runs:
        start, stop, at, width, height = run[0], run[1], run[2], run[3], run[4]
        for i in range(width):
            line[i] = 0
        for column in range(start, stop):
            function, factor = functions[first[column]], coef[column]
            for i in range(width):
                line[i] += factor * function[i]
        for j in range(height):
            target, factor = grids[at + j * width :], functions[second[start], j]
            for i in range(width):
                target[i] += factor * line[i]
    return grids


@kernel
def project(layout: Layout, functions: Array, first: Array, second: Array, grids: Array) -> Array:
    """The transpose of `tabulate`."""
    sums, line = np.empty(len(first)), np.empty(functions.shape[1])
    for run in layout.runs:
        start, stop, at, width, height = run[0], run[1], run[2], run[3], run[4]
        for i in range(width):
            line[i] = 0
        for j in range(height):
            source, factor = grids[at + j * width :], functions[second[start], j]
            for i in range(width):
                line[i] += factor * source[i]
        for column in range(start, stop):
            function, total = functions[first[column]], 0.0
            for i in range(width):
                total += line[i] * function[i]
            sums[column] = total
    return sums


@kernel
def interpolate(places: Array, layout: Layout, grids: Array) -> Array:
    """Return each row's sum of the terms."""
    mains, pairs, sums = layout.mains, layout.pairs, np.empty(len(places))
    for i in range(len(places)):
        total = 0.0
        for t in range(len(mains)):
            node, x = _split(places[i, mains[t, 0]])
            at = mains[t, 1] + node
            total += grids[at] + x * (grids[at + _ONE] - grids[at])
        for t in range(len(pairs)):
            (node, x), (line, y) = _split(places[i, pairs[t, 0]]), _split(places[i, pairs[t, 1]])
            at = pairs[t, 2] + line * pairs[t, 3] + node
            up = at + pairs[t, 3]
            below = grids[at] + x * (grids[at + _ONE] - grids[at])
            total += below + y * (grids[up] + x * (grids[up + _ONE] - grids[up]) - below)
        sums[i] = total
    return sums


@kernel
def spread(places: Array, layout: Layout, values: Array) -> Array:
    """The transpose of `interpolate`: share each row's value out among the nodes around it."""
    mains, pairs, grids = layout.mains, layout.pairs, np.zeros(layout.size)
    for i in range(len(places)):
        value = values[i]
        for t in range(len(mains)):
            node, x = _split(places[i, mains[t, 0]])
            at = mains[t, 1] + node
            grids[at] += value - value * x
            grids[at + _ONE] += value * x
        for t in range(len(pairs)):
            (node, x), (line, y) = _split(places[i, pairs[t, 0]]), _split(places[i, pairs[t, 1]])
            at = pairs[t, 2] + line * pairs[t, 3] + node
            up, above = at + pairs[t, 3], value * y
            below = value - above
            grids[at] += below - below * x
            grids[at + _ONE] += below * x
            grids[up] += above - above * x
            grids[up + _ONE] += above * x
    return grids


@kernel
def _add_squares(grids: Array, at: int, value: float, x: float) -> None:
    grids[at] += value * (1 - x) * (1 - x)
    grids[at + _ONE] += value * (1 - x) * x
    grids[at + _TWO] += value * x * x


@kernel
def spread_squares(places: Array, layout: Layout, values: Array) -> Array:
    """As `spread`, with the products of two shares, on grids that have nodes half way too."""
    mains, pairs, grids = layout.mains, layout.pairs, np.zeros(layout.size)
    for i in range(len(places)):
        value = values[i]
        for t in range(len(mains)):
            node, x = _split(places[i, mains[t, 0]])
            _add_squares(grids, mains[t, 1] + _TWO * node, value, x)
        for t in range(len(pairs)):
            (node, x), (line, y) = _split(places[i, pairs[t, 0]]), _split(places[i, pairs[t, 1]])
            at = pairs[t, 2] + _TWO * (line * pairs[t, 3] + node)
            _add_squares(grids, at, value * (1 - y) * (1 - y), x)
            _add_squares(grids, at + pairs[t, 3], value * (1 - y) * y, x)
            _add_squares(grids, at + _TWO * pairs[t, 3], value * y * y, x)
    return grids


@kernel
def columns_of(
    places: Array, functions: Array, axis_of: Array, first: Array, second: Array
) -> Array:
    """Return the transposed matrix."""
    n_rows, n_axes = places.shape
    nodes, ways = np.empty((n_axes, n_rows), np.uint8), np.empty((n_axes, n_rows))
    for i in range(n_rows):
        for axis in range(n_axes):
            nodes[axis, i], ways[axis, i] = _split(places[i, axis])
    # Many columns share a function, whose values are looked up once.
    slots, n_slots = np.zeros(len(functions), np.int64), 1
    for factors in (first, second):
        for function in factors:
            if function > 0 and slots[function] == 0:
                slots[function], n_slots = n_slots, n_slots + 1
    found = np.empty((n_slots, n_rows))
    for i in range(n_rows):
        found[0, i] = 1
    for function in range(1, len(functions)):
        if slots[function] > 0:
            table, target = functions[function], found[slots[function]]
            node, way = nodes[axis_of[function]], ways[axis_of[function]]
            for i in range(n_rows):
                target[i] = table[node[i]] + way[i] * (table[node[i] + _ONE] - table[node[i]])
    result = np.empty((len(first), n_rows))
    for column in range(len(first)):
        left, right = found[slots[first[column]]], found[slots[second[column]]]
        for i in range(n_rows):
            result[column, i] = left[i] * right[i]
    return result
