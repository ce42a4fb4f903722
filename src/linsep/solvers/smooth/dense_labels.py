"""L-BFGS for the logistic regressions of many labels on the same dense rows.

Each label has its own steps and memory, and stops when it is done. They share the passes over the
rows, which are matrix products in single precision, and the columns' principal axes, which
precondition them all. Arrays have a row for each label, and the intercept in their last column.
"""

from collections import deque
from typing import NamedTuple, cast

import numpy as np

from linsep.base.arrays import Array, ratio
from linsep.objective.families.label_sets import IndependentLogistic
from linsep.objective.objective import Objective
from linsep.solvers import constants as const
from linsep.solvers.options import Options
from linsep.solvers.solution import Solution, Status, Step, record

# A pass takes so many scores at a time, which stay in the cache.
_CHUNK_SCORES = 2**15
# With more columns, only so many principal axes are found, from a random sketch.
_MOST_EXACT_AXES, _SKETCHED_AXES, _SKETCHED_ROWS = 256, 64, 1500
# Beyond these, the odds of a miss would overflow, or be denormal and slow.
_LEAST_LOG_ODDS, _GREATEST_LOG_ODDS = np.float32(-30), np.float32(30)
_ROUNDING = 1e-6  # of a sum in single precision
_MEMORY, _MOST_PASSES = 8, 80  # after which the general solver takes over


class _Point(NamedTuple):
    parameters: Array
    value: Array
    gradient: Array
    curvature: Array  # summed over the rows
    centre: Array  # the mean row, weighted by curvature


class DenseLabels:
    """Holds the rows, centred and scaled so that the penalty is the same for every column."""

    def __init__(self, objective: Objective, seed: int) -> None:
        block = objective.source.whole("Fitting labels together")
        if not block.weights.all():
            block = block.take(np.flatnonzero(block.weights))
        self._neutral, self._unit = objective.neutral(), block.weights.mean()
        self._ridge = objective.penalty.ridge.diagonal
        self._scale = np.sqrt(self._unit / self._ridge)
        self._weight = (block.weights / self._unit).astype(np.float32)
        family = cast(IndependentLogistic, objective.family)
        self._signs = np.ascontiguousarray(-family.signs(block.label).T)
        some = block.take(slice(0, None, block.n_rows // 1000 | 1))
        self._mean = some.design.rmatvec(some.weights) / some.weights.sum()
        self._rows = np.ones((block.n_rows, len(self._ridge) + 1), np.float32)
        step = max(2 * _CHUNK_SCORES // len(self._ridge), 1)
        for start in range(0, block.n_rows, step):
            values = block.design.take_rows(slice(start, start + step)).to_dense() - self._mean
            np.multiply(values, self._scale, out=self._rows[start : start + step, :-1])
        self._axes, self._variances, self._rest = _principal_axes(
            self._rows[:, :-1], self._weight, seed
        )

    def solve(self, objective: Objective, start: Array | None, options: Options) -> Solution:
        """The `objective` is the one that this was made for, at any C.

        A fit that has converged to `CERTIFIED_TOL` or less has a certified gap.
        """
        l2 = float(objective.penalty.ridge.diagonal[0] / self._ridge[0])
        start = self._neutral if start is None else start
        found = np.column_stack([start[1:].T / self._scale, start[0] + self._mean @ start[1:]])
        labels = np.arange(len(found))
        here = self._evaluate(found.copy(), labels, l2)
        values, gaps, lengths = np.zeros(len(found)), np.zeros(len(found)), np.ones(len(found))
        pairs: deque[Array] = deque(maxlen=_MEMORY)
        history: list[Step] = []
        while True:
            step = self._direction(here, pairs, l2)
            found[labels], values[labels] = here.parameters, here.value
            decrement = -np.vecdot(here.gradient, step) / 2
            is_strict = options.tol <= const.CERTIFIED_TOL
            gaps[labels] = _duality_gap(here, l2) if is_strict else decrement
            if not np.isfinite(gaps.sum() + values.sum()):
                # Some value is beyond single precision, or no number. The next solver tells which.
                record(history, np.inf, np.inf)
                return Solution(self._neutral, Status.STALLED, history)
            record(history, self._unit * values.sum(), gaps.sum() / values.sum())
            is_open = gaps[labels] > options.tol * here.value
            is_open &= decrement > _ROUNDING**2 * here.value
            if not is_open.any() or len(history) >= min(options.max_iter, _MOST_PASSES):
                break
            if not is_open.all():
                labels, step, here = (
                    labels[is_open],
                    step[is_open],
                    _Point(*(a[is_open] for a in here)),
                )
                pairs = deque((pair[:, is_open] for pair in pairs), _MEMORY)
            step *= lengths[labels, np.newaxis]
            there = self._evaluate(here.parameters + step, labels, l2)
            pairs.append(np.array([step, there.gradient - here.gradient]))
            # A label whose step overshot stays where it was, and tries a shorter one.
            is_worse = ~(there.value <= here.value * (1 + _ROUNDING))
            lengths[labels] = np.where(is_worse, lengths[labels] / 2, 1.0)
            for new, old in zip(there, here, strict=True):
                new[is_worse] = old[is_worse]
            here = there
        coef = (found[:, :-1] * self._scale).T
        status = Status.CONVERGED if history[-1].gap <= options.tol else Status.STALLED
        return Solution(np.vstack([found[:, -1] - self._mean @ coef, coef]), status, history)

    def _evaluate(self, parameters: Array, labels: Array, l2: float) -> _Point:
        single, n_labels = parameters.astype(np.float32), len(labels)
        value, sums = np.zeros(n_labels), np.zeros((2 * n_labels, parameters.shape[1]))
        size = _CHUNK_SCORES // n_labels
        for start in range(0, len(self._rows), size):
            chunk = slice(start, start + size)
            rows, weight, signs = self._rows[chunk], self._weight[chunk], self._signs[labels, chunk]
            terms = np.empty((2 * n_labels, len(rows)), np.float32)
            slope, curvature, signs = terms[:n_labels], terms[n_labels:], signs.astype(np.float32)
            odds = single @ rows.T
            odds *= signs
            np.exp(odds.clip(_LEAST_LOG_ODDS, _GREATEST_LOG_ODDS, slope), out=slope)
            total = slope + 1
            value += np.maximum(np.log(total), odds, out=odds) @ weight
            slope /= total
            slope *= weight
            np.divide(slope, total, out=curvature)
            slope *= signs
            sums += terms @ rows
        coef, gradient, moments = parameters[:, :-1], sums[:n_labels], sums[n_labels:]
        gradient[:, :-1] += l2 * coef
        value += l2 * np.vecdot(coef, coef) / 2
        return _Point(
            parameters, value, gradient, moments[:, -1], moments[:, :-1] / moments[:, -1:]
        )

    def _direction(self, here: _Point, pairs: deque[Array], l2: float) -> Array:
        """The two-loop recursion, for every label at once."""
        rest, loops = -here.gradient, []
        for s, y in reversed(pairs):
            inverse = ratio(np.ones(len(s)), np.vecdot(s, y).clip(0))
            alpha = inverse * np.vecdot(s, rest)
            rest -= alpha[:, np.newaxis] * y
            loops.append((s, y, inverse, alpha))
        step = self._precondition(here, rest, l2)
        if loops:
            s, y, inverse, _ = loops[0]
            scale = ratio(np.vecdot(s, y), np.vecdot(y, self._precondition(here, y, l2)))
            step *= np.where(scale > 0, scale, 1.0)[:, np.newaxis]
        for s, y, inverse, alpha in reversed(loops):
            step += (alpha - inverse * np.vecdot(y, step))[:, np.newaxis] * s
        return step

    def _precondition(self, here: _Point, gradient: Array, l2: float) -> Array:
        """Solve with the Hessian that rows would give if they varied about `centre` as all do."""
        curvature = here.curvature[:, np.newaxis]
        centred = gradient[:, :-1] - gradient[:, -1:] * here.centre
        elsewhere = 1 / (curvature * self._rest + l2)
        along = (centred @ self._axes) * (1 / (curvature * self._variances + l2) - elsewhere)
        coef = centred * elsewhere + along @ self._axes.T
        intercept = gradient[:, -1] / here.curvature - np.vecdot(here.centre, coef)
        return np.column_stack([coef, intercept])


def _duality_gap(here: _Point, l2: float) -> Array:
    """That of the residuals, once each is moved by its curvature so that they sum to 0."""
    shift = here.gradient[:, -1] / here.curvature
    centred = here.gradient[:, :-1] - here.gradient[:, -1:] * here.centre
    gap = np.vecdot(centred, centred) / (2 * l2) + here.curvature * shift**2
    # A larger shift could take a probability beyond 0 or 1. No objective is below 0.
    return np.where(np.abs(shift) < 1, np.minimum(gap, here.value), here.value)


def _principal_axes(rows: Array, weight: Array, seed: int) -> tuple[Array, Array, float]:
    """Return axes as columns, the variance along each, and the mean variance across them all."""
    if (n_columns := rows.shape[1]) > _MOST_EXACT_AXES:
        step = max(len(rows) // _SKETCHED_ROWS, 1)
        rows, weight = rows[::step], weight[::step]
    total = weight.sum(dtype=float)
    if (weight != 1).any():
        rows = rows * np.sqrt(weight)[:, np.newaxis]
    trace = np.vecdot(rows, rows).sum(dtype=float) / total
    if not np.isfinite(trace):
        return np.zeros((n_columns, 0)), np.zeros(0), np.nan
    if n_columns <= _MOST_EXACT_AXES:
        basis = np.eye(n_columns)
    else:
        some = np.random.default_rng(seed).integers(len(rows), size=_SKETCHED_AXES)
        basis = np.linalg.qr(rows.T @ (rows @ rows[some].T))[0]
        rows = rows @ basis
    variances, axes = np.linalg.eigh((rows.T @ rows).astype(float) / total)
    variances = variances.clip(_ROUNDING * variances[-1])
    rest = max(trace - variances.sum(), 0) / max(n_columns - len(variances), 1)
    return basis @ axes, variances, rest
