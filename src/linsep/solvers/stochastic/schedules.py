"""How large each step of an online learner is."""

from dataclasses import dataclass, field

import numpy as np

from linsep.base.arrays import Array, ratio
from linsep.base.errors import NotFiniteError
from linsep.designs import Sparse
from linsep.moments.by_class import column_moments
from linsep.moments.scaling import Scaling
from linsep.solvers import constants as const
from linsep.sources.source import Block, Source


@dataclass(frozen=True)
class Schedule:
    """Step t, counted from 0, has the rate `rate * (1 + t / delay) ** -power`.

    The textbook's steps need no more. Steps on standardised columns subtract `centre` from each
    row and multiply each column's gradient by its `gain`; the objective stays what it was.
    """

    rate: float
    delay: float = 1.0
    power: float = 0.0
    centre: Array = field(default_factory=lambda: np.empty(0))
    gain: Array = field(default_factory=lambda: np.empty(0))
    intercept_gain: float = 1.0
    largest_move: float = 0.0
    average_power: float = 0.0  # iterate t counts as t ** average_power in an average

    @property
    def is_automatic(self) -> bool:
        return self.largest_move > 0


@dataclass(frozen=True)
class RowStatistics:
    """What choosing a schedule needs to know of the rows seen so far. Two merge with `+`."""

    scaling: Scaling
    n_rows: int  # of positive weight
    n_values: int

    @staticmethod
    def of(source: Source) -> "RowStatistics":
        return source.sum_over(_block_statistics)

    def __add__(self, other: "RowStatistics") -> "RowStatistics":
        return RowStatistics(
            self.scaling + other.scaling, self.n_rows + other.n_rows, self.n_values + other.n_values
        )

    def centre(self) -> Array:
        """Centring fills sparse rows in, so they get it only in columns that are nearly full."""
        mean = self.scaling.mean
        if self.n_rows * len(mean) <= const.MOST_FILL_IN * self.n_values + const.FREE_FILL_IN:
            return mean
        return np.where(np.abs(mean) > const.FAR_MEAN * self.scaling.std, mean, 0)


def bottou_schedule(alpha: float) -> Schedule:
    """η_t = 1 / (α (t + t_0)), the best rate in the long run, with Bottou's choice of t_0."""
    first = alpha**-0.25
    return Schedule(first, 1 / (first * alpha), 1.0)


def wide_schedule(source: Source, l2: float) -> Schedule | None:
    """Return Bottou's kind of schedule if it suits: wide rows, and a penalty that outweighs them.

    The condition number is then below the number of rows, so standardising could gain little, and
    would double the cost of a sparse step. Text with rows of unit length is the usual case.
    """
    if source.n_columns <= max(source.n_rows, const.WIDE_COLUMNS) or l2 == 0:
        return None
    squares, total = source.sum_over(_summed_squares), source.totals.by_class.sum()
    if not 0 < squares / source.n_rows < l2 * source.n_rows:
        return None
    rate = const.TYPICAL_MOVE * source.n_rows / squares
    return Schedule(
        rate,
        delay=1 / (rate * l2),
        power=1.0,
        intercept_gain=const.WIDE_INTERCEPT_GAIN * squares / total,
        largest_move=const.LARGEST_MOVE,
    )


def standardised_schedule(statistics: RowStatistics, l2: Array, fit_intercept: bool) -> Schedule:
    """Choose steps that suit the columns, whatever their units. `l2` is the penalty per row."""
    scaling = statistics.scaling
    mean_weight = scaling.total / max(statistics.n_rows, 1) or 1.0
    centre = statistics.centre() if fit_intercept else np.zeros_like(scaling.mean)
    left_over = np.square(scaling.mean - centre)
    square = np.square(scaling.std) + left_over
    gain = ratio(square > 0, square + const.RIDGE_WEIGHT * l2 / mean_weight)
    intercept_gain = 1 + gain @ left_over  # to keep up with the columns that are not centred
    norm = gain @ square + intercept_gain
    return Schedule(
        rate=const.TYPICAL_MOVE / (norm * mean_weight),
        delay=max(const.DELAY_PER_COLUMN * norm, const.LEAST_DELAY),
        power=const.RATE_POWER,
        centre=centre,
        gain=gain,
        intercept_gain=intercept_gain,
        largest_move=const.LARGEST_MOVE,
        average_power=const.AVERAGE_POWER,
    )


def batch_speed_up(schedule: Schedule, source: Source, batch_size: int) -> float:
    """A batch's mean gradient is less noisy, so its rate can rise until curvature limits it."""
    if batch_size == 1:
        return 1.0
    block = next(block for block in source.blocks() if block.n_rows)
    design = block.design.take_rows(slice(0, None, block.n_rows // const.EIGENVALUE_ROWS + 1))
    design, n_rows = design.centred(schedule.centre), design.shape[0]
    typical = schedule.gain @ design.squares(np.ones(n_rows)) / n_rows + schedule.intercept_gain
    scores = np.random.default_rng(0).standard_normal(n_rows)
    for _ in range(const.POWER_ITERATIONS):  # power iteration, for the largest eigenvalue
        scores /= np.linalg.norm(scores)
        from_intercept = schedule.intercept_gain * scores.sum()
        scores = design.matvec(schedule.gain * design.rmatvec(scores)) + from_intercept
    largest = np.linalg.norm(scores) / n_rows
    return float(batch_size * typical / (typical + (batch_size - 1) * largest))


def _summed_squares(block: Block) -> float:
    design = block.design
    if isinstance(design, Sparse) and block.weight is None:
        return float(design.matrix.data @ design.matrix.data)
    return float(design.squares(block.weights).sum())


def _block_statistics(block: Block) -> RowStatistics:
    one_class = Block(block.design, np.zeros(block.n_rows, np.intp), block.weight)
    moments = column_moments(one_class, 1)
    scaling = Scaling(float(moments.count.sum()), moments.mean[0], moments.scatter[0])
    if not np.isfinite(scaling.scatter.sum()):
        raise NotFiniteError
    return RowStatistics(scaling, int(np.count_nonzero(block.weights)), block.design.n_values)
