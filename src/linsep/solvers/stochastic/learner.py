"""Learning from one row, or a few, at a time: what the perceptron and stochastic descent share."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from linsep.base.arrays import Array
from linsep.base.errors import NotFiniteError
from linsep.objective.families import Family
from linsep.objective.penalties import Penalty
from linsep.solvers import constants as const
from linsep.solvers.stochastic.schedules import Schedule
from linsep.sources.source import Block, MemorySource, Source, centre_block

_NOTHING = np.empty(0)
_NEVER = 2**62
_is_interpreted: ContextVar[bool] = ContextVar("is_interpreted", default=False)


@contextmanager
def interpreted() -> Iterator[None]:
    """Learn from dense rows in plain Python: a few thousand steps take less than compiling."""
    token = _is_interpreted.set(True)
    try:
        yield
    finally:
        _is_interpreted.reset(token)


class Epoch(NamedTuple):
    """One pass. `loss` is the weighted mean of each row's loss just before its own update."""

    loss: float
    n_updates: int


class PreparedBlock(NamedTuple):
    """A block, ready for the kernel."""

    examples: Any
    counted: Array  # the rows of positive weight
    start: int
    values_per_row: int
    total_weight: float


@dataclass
class Learner:
    """Minimises the mean over rows of weight * loss, plus the penalty, and remembers its place.

    `parameters` has a column for each score, with the intercept in row 0. `average_from` is the
    step after which iterates are averaged, if they are.
    """

    parameters: Array
    schedule: Schedule
    penalty: Penalty
    family: Family
    fit_intercept: bool = True
    batch_size: int = 1
    shuffle: bool = True
    seed: int = 0
    average_from: int | None = None
    n_visits: int = 0
    n_updates: int = 0
    rate_multiplier: float = 1.0
    clock: Array = field(default_factory=lambda: np.zeros(2))

    def __post_init__(self) -> None:
        self.averaged = self.parameters
        self.has_l1 = bool(self.penalty.separable.l1.any())
        self._l1_paid = np.zeros_like(self.parameters[1:]) if self.has_l1 else _NOTHING

    @property
    def result(self) -> Array:
        """The averaged parameters if there are any, with the zeros that an L1 penalty made."""
        if self.average_from is None:
            return self.parameters
        if not self.has_l1:
            return self.averaged
        dropped = np.where(self.parameters[1:] == 0, self.averaged[1:], 0)
        result = self.averaged.copy()
        result[1:] -= dropped
        result[0] += self.schedule.centre @ dropped if self.schedule.centre.size else 0
        return result

    def prepare(self, source: Source) -> Callable[[], Iterable[PreparedBlock]]:
        """Return a function that yields the rows for the kernel: all at once, if in memory."""
        if isinstance(source, MemorySource):
            held = [self._examples(source.whole("Shuffling"))]
            return lambda: held
        blocks = source.mixed_blocks if self.shuffle else source.blocks
        return lambda: (self._examples(block) for block in blocks() if block.n_rows)

    def run_epoch(
        self, pieces: Iterable[PreparedBlock], watch: Callable[[int], bool] | None = None
    ) -> Epoch:
        """Visit each row once. `watch(row)` follows every update, until it returns False."""
        from linsep.solvers.stochastic.kernels import visit_rows, visit_rows_compiled

        loop = visit_rows if _is_interpreted.get() else visit_rows_compiled
        loss, n_updates, total = 0.0, 0, 0.0
        for examples, order, start, values_per_row, weight in pieces:
            if self.shuffle:
                order = np.random.default_rng([self.seed, self.n_visits + 1]).permutation(order)
            batch_size = max(min(self.batch_size, len(order)), 1)
            slopes = np.empty((batch_size, self.parameters.shape[1]))
            most_rows = batch_size * (const.VALUES_PER_CALL // (slopes.size * values_per_row) + 1)
            total += weight
            layout = "C" if hasattr(examples.rows, "columns") else "F"  # sparse or dense
            while len(order):
                state = self._state(layout)
                plan = self._plan(state, batch_size, values_per_row, pause=watch is not None)
                n_visited, more, updates = loop(examples, order[:most_rows], state, plan, slopes)
                self._keep(state, layout)
                self.n_visits += n_visited
                loss, n_updates = loss + more, n_updates + updates
                if watch and updates and not watch(start + int(order[n_visited - 1])):
                    watch = None
                order = order[n_visited:]
        if not np.isfinite(loss + self.parameters.sum()):
            raise NotFiniteError("The weights overflowed. Lower the learning rate, or rescale X.")
        self.n_updates += n_updates
        return Epoch(loss / (total or 1), n_updates)

    def _examples(self, block: Block) -> PreparedBlock:
        from linsep.solvers.stochastic.kernels import Examples

        if self.schedule.centre.any():
            block = centre_block(block, self.schedule.centre)
        n_scores = self.parameters.shape[1]
        offset = _NOTHING if block.offset is None else block.offset
        examples = Examples(
            block.design.for_kernels(),
            block.label.astype(np.int32),
            np.array(_NOTHING if block.weight is None else block.weight, np.float64),
            np.array(offset, np.float64, order="C").reshape(-1, n_scores),
        )
        values_per_row = block.design.n_values // max(block.n_rows, 1) + 1
        counted = np.arange(block.n_rows) if block.weight is None else np.flatnonzero(block.weight)
        return PreparedBlock(examples, counted, block.start, values_per_row, block.weights.sum())

    def _state(self, layout: Any) -> Any:
        """Lay the parameters out for the kernel, with intercepts for centred columns.

        They are renewed first, since the kernel may change them in place and callers keep old ones.
        """
        from linsep.solvers.stochastic.kernels import State

        schedule, shape = self.schedule, self.parameters[1:].shape
        gain, ridge = schedule.gain, self.penalty.ridge.diagonal

        def split(parameters: Array) -> tuple[Array, Array]:
            shift = schedule.centre @ parameters[1:] if schedule.centre.size else 0
            return parameters[1:].ravel(layout), parameters[0] + shift

        def for_each_score(strength: Array, wanted: Any) -> Array:
            if not wanted:
                return _NOTHING
            scaled = np.empty(shape, order=layout)
            np.multiply(strength, gain if gain.size else 1.0, out=scaled.T)
            return scaled.ravel(layout)

        self.parameters = self.parameters.copy()
        if self.average_from is not None:
            self.averaged = self.averaged.copy()
        means = (_NOTHING, _NOTHING) if self.average_from is None else split(self.averaged)
        return State(
            *split(self.parameters),
            means[0],
            means[1],
            gain,
            for_each_score(ridge, gain.size and ridge.any()),
            for_each_score(self.penalty.separable.l1, self.has_l1),
            self._l1_paid.flatten(layout),
            self.clock,
        )

    def _keep(self, state: Any, layout: Any) -> None:
        centre, shape = self.schedule.centre, self.parameters[1:].shape

        def store(flat: Array, intercept: Array, parameters: Array) -> None:
            parameters[1:] = coef = flat.reshape(shape, order=layout)
            parameters[0] = intercept - (centre @ coef if centre.size else 0)

        store(state.coef, state.intercept, self.parameters)
        if self.average_from is not None:
            store(state.mean_coef, state.mean_intercept, self.averaged)
        if self.has_l1:
            self._l1_paid = state.l1_paid.reshape(shape, order=layout)

    def _plan(self, state: Any, batch_size: int, values_per_row: int, pause: bool) -> Any:
        from linsep.solvers.stochastic.kernels import StepSettings

        schedule = self.schedule
        is_scaled = schedule.gain.size > 0
        # A lazy update costs O(columns), so there is one for about that many values visited.
        step_cost = batch_size * (values_per_row + const.ROW_OVERHEAD)
        lazy_steps = len(self.parameters) // step_cost + 1
        if is_scaled and not self.has_l1:  # an L1 penalty that comes late leaves fewer zeros
            lazy_steps = max(lazy_steps, const.FEWEST_LAZY_ROWS // batch_size)
        has_lazy_work = len(state.l2) or len(state.l1) or len(state.mean_coef)
        rows_ahead = max(const.VALUES_AHEAD // (values_per_row + 8), const.FEWEST_ROWS_AHEAD)
        assert self.family.row_loss is not None
        return StepSettings(
            self.family.row_loss.value,
            int(batch_size),
            float(schedule.rate * self.rate_multiplier),
            float(schedule.delay),
            float(schedule.power),
            float(schedule.intercept_gain if self.fit_intercept else 0),
            0.0 if is_scaled else float(self.penalty.ridge.diagonal.max(initial=0)),
            float(schedule.largest_move * max(self.rate_multiplier, 1)),
            int(lazy_steps if has_lazy_work else _NEVER),
            float(self.average_from or 0),
            float(schedule.average_power),
            pause,
            0 if _is_interpreted.get() else rows_ahead,
        )


@dataclass
class Patience:
    """Counts the epochs in a row that failed to lower the best loss by `tol`."""

    tol: float | None
    limit: int
    best: float = np.inf
    n_idle: int = 0

    def has_run_out(self, loss: float) -> bool:
        is_idle = self.tol is not None and loss >= self.best - self.tol
        self.n_idle = self.n_idle + 1 if is_idle else 0
        self.best = min(self.best, loss)
        return self.n_idle >= self.limit
