"""Proximal Newton by coordinate descent on copies of the working set's columns.

This is the method of glmnet and newGLMNET (Yuan, Ho and Lin, 2012). It suits wide data in memory,
where the working set is a small part of the columns but its Hessian is too large to form.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np

from linsep.base.arrays import Array
from linsep.base.errors import NotFiniteError
from linsep.base.threads import parallel_map
from linsep.objective.families import LossTerms
from linsep.objective.objective import Objective
from linsep.objective.penalties import Penalty
from linsep.solvers import constants as const
from linsep.solvers.line_search import Trial, search_line
from linsep.solvers.masking import largest_gain, robust_curvature
from linsep.solvers.options import Options
from linsep.solvers.proximal.held_columns import HeldColumns
from linsep.solvers.proximal.kernels import add_columns, column_sizes, descend_columns
from linsep.solvers.proximal.working_set import WorkingSet, choose_working_set, is_optimal_outside
from linsep.solvers.solution import Solution, Status, Step, record
from linsep.sources.source import Block

# A row's curvature is lost in rounding below this share of its slope, or of a probability of 1.
_FAINT = 1e-12


class _Point(NamedTuple):
    """The working set's coefficients, and the rows and the objective there."""

    coef: Array
    scores: Array
    terms: LossTerms
    value: float


@dataclass
class _Attempt:
    """The state of the fit for one penalty."""

    penalty: Penalty
    parameters: Array
    working: WorkingSet
    status: Status | None = None  # on the working set; None while there is more to gain
    slope: Array = field(default_factory=lambda: np.empty(0))  # by score and row, weighted
    history: list[Step] = field(default_factory=list)
    n_sweeps: int = 0
    cost: float = 0.0  # in stored values visited
    last: tuple[Array, Array] | None = None  # the scores and slopes before the last step
    is_done: bool = False


class ColumnNewton:
    """Solves for one penalty after another, keeping the columns that it has copied."""

    def __init__(
        self,
        objective: Objective,
        options: Options,
        n_threads: int,
        patience: Callable[[int], float],
    ) -> None:
        """A fit counts as stalled once its cost exceeds `patience(size of the working set)`."""
        self.source, self.family = source, family = objective.source, objective.family
        self.fit_intercept, self.n_threads = bool(objective.fit_intercept), n_threads
        self._has_vanished, self._patience = objective.has_vanished, patience
        self._tol, self._max_iter = options.goal, options.max_iter
        blocks = list(source.blocks())
        self._n_values = source.totals.n_values
        # In stored values visited. Further scores share the reading of the data.
        self._pass_cost = const.ITERATION_OVERHEAD + (
            self._n_values * (3 + family.n_scores) / 4 + 10 * family.n_scores * source.n_columns
        )
        self._room = min(source.n_rows // 4, const.COLUMNS_ROOM)
        self._label = np.concatenate([block.label for block in blocks])
        self._weight = np.concatenate([block.weights for block in blocks])
        self._offset = np.zeros((family.n_scores, source.n_rows))
        for block in blocks:
            if block.offset is not None:
                self._offset[:, _rows(block)] = block.offset.T
        self._held = HeldColumns(source, n_threads)
        self._known: tuple[Array, Array] | None = None  # the latest parameters and their gradient

    def path(self, penalties: Iterable[Penalty], start: Array) -> Iterator[Solution]:
        """Yield each penalty's solution, in order.

        Each round takes one step for each of the next penalties on a shared working set, refines
        those begun before, and then checks them all against every column in a single pass.
        """
        upcoming = iter(penalties)
        following = next(upcoming, None)
        if self._known is None or not np.array_equal(self._known[0], start):
            self._known = (start, self._gradients([self._slope_at(start)])[0])
        batch = min(const.PATH_BATCH, max(1, self._n_values // (40 * start.size)))
        active: deque[_Attempt] = deque()
        while active or following:
            fresh: list[Penalty] = []
            while following and len(active) + len(fresh) < 3 * batch - 2 and len(fresh) < batch:
                if fresh and following.strength < const.PATH_BATCH_SPAN * fresh[0].strength:
                    break
                fresh.append(following)
                following = next(upcoming, None)
            unfinished = [attempt for attempt in active if not attempt.is_done]
            tasks = [partial(self._improve, attempt) for attempt in unfinished]
            if fresh:
                shared = choose_working_set(*self._known, fresh[-1].separable, self._room)
                chain = [_Attempt(penalty, self._known[0], shared) for penalty in fresh]
                tasks.insert(0, partial(self._begin, chain))
                active += chain
                unfinished += chain
            self._held.hold(np.concatenate([attempt.working.columns for attempt in unfinished]))
            parallel_map(lambda task: task(), tasks, self.n_threads)

            gradients = self._gradients([attempt.slope for attempt in unfinished])
            for attempt, gradient in zip(unfinished, gradients, strict=True):
                self._review(attempt, gradient)
            if unfinished[-1] is active[-1]:
                self._known = (active[-1].parameters, gradients[-1])
            while active and active[0].is_done:
                done = active.popleft()
                yield Solution(done.parameters, done.status or Status.STALLED, done.history)

    def _review(self, attempt: _Attempt, gradient: Array) -> None:
        """End a fit that is optimal over all columns or out of time; else renew its working set."""
        separable = attempt.penalty.separable
        if attempt.status and is_optimal_outside(attempt.working, gradient, separable):
            attempt.is_done = True
        elif len(attempt.history) >= self._max_iter:
            attempt.status, attempt.is_done = Status.OUT_OF_ITERATIONS, True
        elif attempt.cost > self._patience(len(attempt.working.columns)):
            attempt.status, attempt.is_done = Status.STALLED, True
        else:
            attempt.working = choose_working_set(
                attempt.parameters, gradient, separable, self._room, attempt.working
            )

    def _begin(self, chain: list[_Attempt]) -> None:
        for position, attempt in enumerate(chain):
            if position:
                attempt.parameters = chain[position - 1].parameters
            if position > 1:
                attempt.parameters = _extrapolated(*chain[position - 2 : position + 1])
            self._improve(attempt, is_rough=len(chain) > 1)

    def _improve(self, attempt: _Attempt, is_rough: bool = False) -> None:
        """Take Newton steps on the working set, until a look at all columns is worth its cost."""
        working, held = attempt.working, self._held
        spans, starts = held.spans(working.columns), working.starts(self.family.n_scores)
        penalty = attempt.penalty.take(working.columns)
        l1, l2 = penalty.separable.l1, penalty.ridge.diagonal
        tol = max(self._tol, const.LEAST_PROXIMAL_GOAL)
        coef, intercept = attempt.parameters[working.cells], attempt.parameters[0].copy()
        sweep_cost = held.n_values(working.columns) + const.COORDINATE_OVERHEAD * len(coef)

        scores = self._scores(working, attempt.parameters)
        terms = self.family.terms(scores.T, self._label)
        value, first_gain = self._value(penalty, coef, terms), None
        budget = attempt.cost + 3 * self._pass_cost
        attempt.status = None
        while len(attempt.history) < self._max_iter:
            slope = self._by_score(terms.slope)
            curvature = self._curvature(terms, scores, slope, attempt.last)
            new_coef, new_intercept, move = coef.copy(), intercept.copy(), np.zeros_like(scores)
            # What slow progress leaves undone is about a sweep's gain times the sweeps it took.
            small_gain = tol * value / max(attempt.n_sweeps, 30)
            gain, n_sweeps = descend_columns(
                *(held.values, held.rows, spans, starts, *penalty.separable.for_kernels(), l2),
                *(slope, curvature, self._coupling(terms), self.fit_intercept),
                *(new_coef, new_intercept, move, tol * value, small_gain),
                np.array([len(attempt.history)], np.uint64),
            )
            attempt.n_sweeps += n_sweeps
            attempt.last = (scores, slope)
            suboptimality = max(gain, _recent_gain(attempt.history, value)) / value
            if suboptimality <= tol:
                sums = column_sizes(held.values, held.rows, spans, working.scores, slope)
                excess = penalty.separable.violation(sums[0] + l2 * coef, coef)
                masked = largest_gain(excess, robust_curvature(sums[1], sums[2], l1) + l2) / value
                suboptimality = masked if masked > max(tol, const.LEAST_GAP) else suboptimality
            record(attempt.history, value, suboptimality)

            here = _Point(coef, scores, terms, value)
            # The last step's gain may be too small to show, so it need only do no harm.
            enough = (
                -const.LEAST_GAP * value
                if suboptimality <= tol
                else const.SUFFICIENT_DECREASE * max(gain, 0)
            )
            there, length = self._search_line(penalty, here, new_coef, move, enough)
            coef, scores, terms, value = there
            intercept += length * (new_intercept - intercept)
            if suboptimality <= tol or self._has_vanished(value):
                attempt.status = Status.CONVERGED
                break
            if length == 0:
                attempt.status = Status.STALLED
                break
            attempt.cost += (n_sweeps + 1) * sweep_cost + const.ITERATION_OVERHEAD
            first_gain = first_gain or gain
            is_outgrown = not working.is_complete and gain <= 0.1 * first_gain
            if is_rough or is_outgrown or attempt.cost > budget:
                break

        attempt.parameters = np.zeros(attempt.parameters.shape)
        attempt.parameters[working.cells], attempt.parameters[0] = coef, intercept
        attempt.slope = self._by_score(terms.slope)

    def _value(self, penalty: Penalty, coef: Array, terms: LossTerms) -> float:
        ridge = penalty.ridge.diagonal @ coef**2 / 2
        return float(self._weight @ terms.loss + ridge) + penalty.separable.value(coef)

    def _search_line(
        self, penalty: Penalty, here: _Point, target: Array, move: Array, enough: float
    ) -> tuple[_Point, float]:
        """Search towards the target, unless all of `move` to the scores gains `enough`."""
        step, separable = target - here.coef, penalty.separable

        def point_at(length: float) -> _Point:
            coef = target if length == 1 else here.coef + length * step
            scores = here.scores + length * move
            terms = self.family.terms(scores.T, self._label)
            return _Point(coef, scores, terms, self._value(penalty, coef, terms))

        def trial(length: float, point: _Point) -> Trial[_Point]:
            slope = np.vdot(self._by_score(point.terms.slope), move)
            slope += penalty.ridge.gradient(point.coef) @ step
            slope += separable.slope_along(point.coef, step, is_leaving=length == 0)
            return Trial(length, point.value, slope, point)

        whole = point_at(1.0)
        if here.value - whole.value > enough:  # as nearly always
            return whole, 1.0
        found = search_line(
            lambda length: trial(length, point_at(length)),
            trial(0.0, here),
            not separable.is_bounded,
        )
        return found.point, found.length

    def _curvature(
        self, terms: LossTerms, scores: Array, slope: Array, last: tuple[Array, Array] | None
    ) -> Array:
        """Return each row's curvature, but no less than it showed over the last step.

        A row that has just been carried into the loss's flat tail would otherwise count for
        nothing, and the next step would throw it back. The floor fades as the steps shrink.
        """
        curvature = self._by_score(np.maximum(terms.curvature, _FAINT * np.abs(terms.slope)))
        curvature += 1e-150
        if last is None:
            return curvature
        shown = np.abs(slope - last[1]) / np.maximum(np.abs(scores - last[0]), 2)
        return np.maximum(curvature, shown)

    def _coupling(self, terms: LossTerms) -> Array:
        if not self.family.is_shift_invariant:
            return np.zeros((1, self.source.n_rows))
        proba = terms.slope.T.copy()
        proba[self._label, np.arange(len(self._label))] += 1
        # The kernel divides by the curvature, so rows with next to none would be all rounding.
        return proba * np.where(terms.curvature.sum(axis=1) > _FAINT, np.sqrt(self._weight), 0)

    def _by_score(self, values: Array) -> Array:
        return np.multiply(values.T, self._weight, order="C")

    def _scores(self, working: WorkingSet, parameters: Array) -> Array:
        scores, held = self._offset + parameters[0][:, np.newaxis], self._held
        spans, coef = held.spans(working.columns), parameters[working.cells]
        add_columns(held.values, held.rows, spans, working.scores, coef, scores)
        return scores

    def _slope_at(self, parameters: Array) -> Array:
        scores, columns = np.divmod(np.flatnonzero(parameters[1:].T != 0), self.source.n_columns)
        self._held.hold(columns)
        in_use = WorkingSet(columns, scores, False)
        return self._by_score(
            self.family.terms(self._scores(in_use, parameters).T, self._label).slope
        )

    def _gradients(self, slopes: list[Array]) -> list[Array]:
        """Return the loss's gradient, laid out like the parameters, for each array of slopes."""
        stacked = np.concatenate(slopes).T
        products = self.source.sum_over(_block_gradient, stacked)
        gradient = np.concatenate([stacked.sum(axis=0, keepdims=True), products])
        if not np.isfinite(gradient.sum()):
            raise NotFiniteError
        return list(gradient.reshape(len(gradient), len(slopes), -1).swapaxes(0, 1))


def _recent_gain(history: list[Step], value: float) -> float:
    """Return what the last quarter of a long fit has gained. A slow fit may gain as much again."""
    span = (len(history) - const.LONG_FIT) // 4
    return history[-span].objective - value if span > 0 else 0.0


def _extrapolated(older: _Attempt, newer: _Attempt, coming: _Attempt) -> Array:
    """Continue the path in a straight line in log C, stopping each coefficient at 0."""
    past, ahead = np.diff(np.log([attempt.penalty.strength for attempt in (older, newer, coming)]))
    reach = min(ahead / past, 1.0) if past else 0.0
    guess = newer.parameters + reach * (newer.parameters - older.parameters)
    keeps_sign = guess[1:] * newer.parameters[1:] > 0
    guess[1:] = coming.penalty.separable.project(np.where(keeps_sign, guess[1:], 0))
    return guess


def _rows(block: Block) -> slice:
    return slice(block.start, block.start + block.n_rows)


def _block_gradient(block: Block, slopes: Array) -> Array:
    return block.design.rmatvec(slopes[_rows(block)])
