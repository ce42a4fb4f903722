"""Dual coordinate ascent for a ridge regression of each class's indicator on wide, sparse rows.

Each row has a multiplier a_n, and w = Σ_n weight_n a_n x_n / l2. At the optimum, a_n is the row's
residual, and a visit makes it so. The result is a start for conjugate gradients to check.
"""

import numpy as np

from linsep.base.arrays import Array
from linsep.base.compiled import kernel, prefetch
from linsep.base.progress import report_progress
from linsep.designs import Sparse
from linsep.designs.row_kernels import SparseRows, add_row, row_dot_ahead, row_square
from linsep.solvers import constants as const
from linsep.solvers.dual.ascent import revisits
from linsep.solvers.dual.columns import DualColumns
from linsep.solvers.dual.halves import Halves
from linsep.sources.source import Source

# What a visit needs to know of a row lies side by side in memory, in these columns. From the last
# one on, there is each class's target less its multiplier.
_WEIGHT, _SQUARED_NORM, _SQUARED_ERROR, _WANTED = range(4)
_LANES = 4  # so many classes share each reading of a row


def regress_classes(source: Source, l2: Array, tol: float, max_iter: int) -> tuple[Array, int]:
    """Return the coefficients of each class but the first, and the most epochs that one took."""
    block = source.whole("Dual coordinate ascent")
    columns = DualColumns(block, l2, fit_intercept=True)
    design, anchored = Sparse(columns.design.to_sparse()), columns.anchored
    rows, counted = design.for_kernels(), np.flatnonzero(block.weights)
    shares = source.totals.by_class / source.totals.by_class.sum()

    def regress(classes: Array) -> tuple[Array, int]:
        width = 1 if len(classes) == 1 else _LANES
        state = np.zeros((block.n_rows, _WANTED + width))
        targets = (block.label[:, np.newaxis] == classes) - shares[classes]
        state[:, _WANTED : _WANTED + len(classes)] = targets
        state[:, _WEIGHT] = block.weights / columns.l2
        parameters = np.zeros((design.shape[1] + 1, width))

        def visit(order: Array, own: Array, n_copies: float) -> float:
            return _visit(rows, order, state, own, columns.bias, n_copies)

        halves = Halves(parameters, design.n_values, source.n_threads)
        rng, anchor = np.random.default_rng(0), parameters[anchored]
        errors = [state[:, _WEIGHT] @ np.square(targets).sum(axis=1)]
        while len(errors) <= max_iter and errors[-1] > tol**2 * errors[0] and _is_falling(errors):
            report_progress(f"epoch {len(errors)}: residual {np.sqrt(errors[-1] / errors[0]):.1e}")
            errors.append(halves.sum_over(visit, rng.permutation(counted)))
            visit(revisits(state[:, _SQUARED_ERROR], errors[-1] / len(counted)), parameters, 1.0)
            drift, anchor = parameters[anchored] - anchor, parameters[anchored]
            parameters[anchored] += columns.proximal * drift
        parameters[anchored] = anchor
        return columns.to_given(parameters)[1:, : len(classes)], len(errors) - 1

    classes = np.arange(1, len(shares))
    found = [regress(classes[k : k + _LANES]) for k in range(0, len(classes), _LANES)]
    return np.hstack([coef for coef, _ in found]), max(n_epochs for _, n_epochs in found)


def _is_falling(errors: list[float]) -> bool:
    """Whether the last three epochs did better than conjugate gradients would."""
    is_early = len(errors) <= const.DUAL_FIRST_EPOCHS
    return is_early or errors[-1] < errors[-4] * const.DUAL_SLOWEST_RESIDUAL ** (2 * 3)


@kernel
def _visit(
    rows: SparseRows, order: Array, state: Array, parameters: Array, bias: float, n_copies: float
) -> float:
    """Return the squared errors of the multipliers met on the way. For `n_copies`, see `Halves`."""
    width, coef = parameters.shape[1], parameters[1:].ravel()
    steps, total = np.empty(width), 0.0
    for position, i in enumerate(order):
        following = order[min(position + 1, len(order) - 1)]
        prefetch(state, following * state.shape[1])
        if width == 1:
            steps[0] = row_dot_ahead(rows, i, coef, following)
        else:
            _score_lanes(rows, i, coef, following, steps)
        if state[i, _SQUARED_NORM] == 0:
            state[i, _SQUARED_NORM] = row_square(rows, i)
        weight, squares = state[i, _WEIGHT], 0.0
        length = 1 / (1 + weight * (state[i, _SQUARED_NORM] + bias))
        for k in range(width):
            error = state[i, _WANTED + k] - parameters[0, k] - steps[k]
            squares += weight * error * error
            state[i, _WANTED + k] -= length * error
            steps[k] = n_copies * weight * length * error
            parameters[0, k] += bias * steps[k]
        state[i, _SQUARED_ERROR] = squares
        total += squares
        if width == 1:
            add_row(rows, i, steps[0], coef)
        else:
            _add_lanes(rows, i, steps, coef)
    return total


@kernel
def _score_lanes(rows: SparseRows, i: int, coef: Array, following: int, scores: Array) -> None:
    first = second = third = fourth = 0.0
    ahead = np.int64(rows.starts[following])
    for entry in range(rows.starts[i], rows.starts[i + 1]):
        value, at = rows.values[entry], np.int64(rows.columns[entry]) * _LANES
        first, second = first + value * coef[at], second + value * coef[at + 1]
        third, fourth = third + value * coef[at + 2], fourth + value * coef[at + 3]
        prefetch(rows.values, ahead)
        prefetch(rows.columns, ahead)
        ahead += 1
    scores[0], scores[1], scores[2], scores[3] = first, second, third, fourth


@kernel
def _add_lanes(rows: SparseRows, i: int, steps: Array, coef: Array) -> None:
    lanes = steps[0], steps[1], steps[2], steps[3]
    for entry in range(rows.starts[i], rows.starts[i + 1]):
        value, at = rows.values[entry], np.int64(rows.columns[entry]) * _LANES
        for k in range(_LANES):
            coef[at + k] += lanes[k] * value
