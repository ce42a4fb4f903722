"""Proximal Newton on the working set's Hessian (Lee, Sun and Saunders, 2014).

It needs only sums over blocks, so it suits any source, and it needs few passes.
"""

from dataclasses import dataclass, replace
from itertools import combinations_with_replacement

import numpy as np

from linsep.base.errors import InputError
from linsep.data.designs import Array, Dense
from linsep.data.sources import Block
from linsep.objective.hessian import block_scores, bordered_gram
from linsep.objective.losses import Loss
from linsep.objective.objective import Local, Objective
from linsep.objective.penalty import Penalty
from linsep.solvers.auto import draw_pilot
from linsep.solvers.lasso.quadratic import minimise_quadratic
from linsep.solvers.lasso.working_set import WorkingSet, choose_working_set
from linsep.solvers.solution import Solution, Status, Step, record

MOST_COEFFICIENTS = 6000
# A Hessian of more multiplications than this is kept for as long as it gives good steps.
_DEAR_HESSIAN = 2e8


class TooManyCoefficients(InputError):
    """The working set's Hessian would be too large."""


@dataclass(frozen=True)
class _Hessian:
    """The loss's Hessian for some parameters, which are given as sorted flat positions."""

    keys: Array
    matrix: Array

    def part(self, keys: Array) -> Array | None:
        places = np.minimum(np.searchsorted(self.keys, keys), len(self.keys) - 1)
        return self.matrix[places][:, places] if (self.keys[places] == keys).all() else None


class GramNewton:
    """Solves for one penalty after another, keeping what the last solve learned."""

    def __init__(self, objective: Objective) -> None:
        self.source, self.loss = objective.source, objective.loss
        nothing = np.zeros(self.source.n_columns)
        self._unpenalised = replace(objective, penalty=Penalty(nothing, nothing))
        self._evaluate = self._unpenalised.evaluate
        self._n_parameters = (self.source.n_columns + 1) * self.loss.n_scores
        self._hessian: _Hessian | None = None
        self._last: tuple[Array, Local] | None = None

    def solve(self, penalty: Penalty, start: Array, tol: float, max_iter: int) -> Solution:
        if self._last and np.array_equal(start[1:], self._last[0][1:]):
            point = self._last[1]  # one tiny step from `start`, and already evaluated
        elif start[1:].any():
            point = self._evaluate(start)
        else:
            point = self._evaluate(self._solve_sample(penalty, start, max_iter))
        # Whoever asks for eight digits of the objective wants accurate coefficients too.
        goal = max(tol / 1000, 1e-16) if tol <= 1e-8 else tol
        history: list[Step] = []
        last_gap = np.inf
        while len(history) < max_iter:
            value = point.value + _cost(penalty, point.parameters)
            working = choose_working_set(
                point.parameters, point.gradient, penalty.l1, self.source.n_rows
            )
            keys = self._keys(working)
            is_dear = self.source.n_rows * len(keys) ** 2 > _DEAR_HESSIAN
            kept = self._hessian.part(keys) if self._hessian and is_dear else None
            if kept is not None:
                target, gain = self._step(point, penalty, keys, kept)
            if kept is None or gain > 0.03 * min(last_gap, 1) * value:
                kept = None
                target, gain = self._step(point, penalty, keys, self._new_hessian(point, keys))
            gap = abs(gain) / value
            record(history, value, gap)
            is_trusted = kept is None or last_gap < np.inf or gap <= goal / 1000
            if working.is_complete and is_trusted and gap <= goal:
                self._last = (target, point)
                return Solution(target, Status.CONVERGED, history)
            better = self._search_line(point, penalty, target, value, gain)
            if better is None and kept is None:
                status = Status.CONVERGED if working.is_complete and gap <= tol else Status.STALLED
                return Solution(point.parameters, status, history)
            point, last_gap = better or point, gap if better else 0.0
        return Solution(point.parameters, Status.OUT_OF_ITERATIONS, history)

    def _solve_sample(self, penalty: Penalty, start: Array, max_iter: int) -> Array:
        """On tall data, get a start and a first Hessian from a fraction of the rows."""
        pilot = draw_pilot(self.source, seed=0)
        if pilot is None or not pilot.census.totals.all():
            return start
        inner = GramNewton(replace(self._unpenalised, source=pilot))
        solution = inner.solve(penalty, start, 1e-4, max_iter)
        if solution.status is not Status.CONVERGED:
            return start
        self._hessian = inner._hessian
        return solution.parameters

    def _keys(self, working: WorkingSet) -> Array:
        """Return the positions of the working set and the intercepts in `parameters.T.ravel()`."""
        if len(working.columns) > MOST_COEFFICIENTS:
            raise TooManyCoefficients(
                f"An L1 fit with over {MOST_COEFFICIENTS // 2:,} non-zero coefficients needs all "
                "rows in memory. Use a smaller C, the L2 penalty, or more memory."
            )
        height = self.source.n_columns + 1
        intercepts = height * np.arange(self.loss.n_scores * self._unpenalised.fit_intercept)
        return np.sort(np.concatenate([intercepts, height * working.scores + working.columns + 1]))

    def _new_hessian(self, point: Local, keys: Array) -> Array:
        # With many rows and few parameters take them all, and the Hessian outlives the working set.
        takes_all = self.source.n_rows >= 2000 and self._n_parameters <= 300
        wanted = np.arange(self._n_parameters) if takes_all else keys
        matrix = self.source.sum_over(_block_hessian, self.loss, point.parameters, wanted)
        self._hessian = _Hessian(wanted, matrix)
        places = np.searchsorted(wanted, keys)
        return matrix if wanted is keys else matrix[places][:, places]

    def _step(
        self, point: Local, penalty: Penalty, keys: Array, hessian: Array
    ) -> tuple[Array, float]:
        """Return the minimum of the quadratic model plus the penalty, and the gain it promises."""
        scores, rows = np.divmod(keys, len(point.parameters))
        l1, l2 = (np.where(rows > 0, part[rows - 1], 0.0) for part in (penalty.l1, penalty.l2))
        x = point.parameters[rows, scores]
        slope = point.gradient[rows, scores] + l2 * x
        target = point.parameters.copy()
        target[rows, scores], gain = minimise_quadratic(hessian + np.diag(l2), slope, x, l1)
        return target, gain

    def _search_line(
        self, point: Local, penalty: Penalty, target: Array, value: float, gain: float
    ) -> Local | None:
        for length in 0.25 ** np.arange(20):
            trial = self._evaluate(target + (1 - length) * (point.parameters - target))
            rounding = 1e-14 * value * (length == 1)
            drop = value - trial.value - _cost(penalty, trial.parameters)
            if drop + rounding > 1e-3 * length * max(gain, 0):
                return trial
            if length * gain < 1e-15 * value:
                break
        return None


def _cost(penalty: Penalty, parameters: Array) -> float:
    return penalty.lasso_value(parameters[1:]) + penalty.ridge_value(parameters[1:])


def _block_hessian(block: Block, loss: Loss, parameters: Array, keys: Array) -> Array:
    """Return the Hessian for the parameters at these positions in `parameters.T.ravel()`."""
    scores, rows = np.divmod(keys, len(parameters))
    row_scores = block_scores(block, parameters)
    curvature = loss.terms(row_scores, block.label).curvature * block.weights[:, np.newaxis]
    if loss.n_scores == 1:
        return _gram(block, curvature[:, 0], rows, rows)
    coupling = loss.proba(row_scores) * np.sqrt(block.weights)[:, np.newaxis]
    edges = np.searchsorted(scores, np.arange(loss.n_scores + 1))
    spans = [slice(*edges[k : k + 2]) for k in range(loss.n_scores)]
    if isinstance(block.design, Dense) or block.n_rows * len(keys) ** 2 < _DEAR_HESSIAN:
        return _dense_softmax_hessian(block, curvature, coupling, rows, spans)
    hessian = np.empty((len(keys), len(keys)))
    for (k, above), (m, beside) in combinations_with_replacement(enumerate(spans), 2):
        weight = curvature[:, k] if k == m else coupling[:, k] * coupling[:, m]
        part = _gram(block, weight, rows[above], rows[beside]) * (1 if k == m else -1)
        hessian[above, beside], hessian[beside, above] = part, part.T
    return hessian


def _gram(block: Block, weight: Array, left: Array, right: Array) -> Array:
    """Return some rows and columns of [1 X]ᵀ diag(weight) [1 X]."""
    used = np.union1d(np.append(left, 0), right)
    design = block.design
    if len(used) <= design.shape[1]:
        design = design.take_columns(used[1:] - 1)
    gram = bordered_gram(design, weight)
    return gram[np.searchsorted(used, left)][:, np.searchsorted(used, right)]


def _dense_softmax_hessian(
    block: Block, curvature: Array, coupling: Array, rows: Array, spans: list[slice]
) -> Array:
    """One product gives the blocks of all pairs of classes; each class's own block follows."""
    hessian = np.zeros((len(rows), len(rows)))
    own = [np.zeros((span.stop - span.start,) * 2) for span in spans]
    used, places = np.unique(np.append(rows, 0), return_inverse=True)
    for start in range(0, block.n_rows, 1024):
        chunk = slice(start, start + 1024)
        values = block.design.take_rows(chunk).take_columns(used[1:] - 1).to_dense()
        columns = np.vstack([np.ones(len(values)), values.T])[places[:-1]]
        for k, span in enumerate(spans):
            scaled = columns[span] * np.sqrt(curvature[chunk, k])
            own[k] += scaled @ scaled.T
            columns[span] *= coupling[chunk, k]
        hessian -= columns @ columns.T
    for span, part in zip(spans, own, strict=True):
        hessian[span, span] = part
    return hessian
