"""How large each step of an online learner is."""

from dataclasses import dataclass, field

import numpy as np

from linsep.data.designs import Array, Dense
from linsep.data.sources import Block, Source
from linsep.objective.moments import column_moments, ratio
from linsep.objective.scaling import Scaling, block_scaling

# The logistic loss curves by at most 1/4, so a score may move by 4 slopes without overshooting.
_SAFE_MOVE = 4.0
TUNE = dict(c=2.0, ridge=4.0, delay=10.0, power=0.5, avg=2.0, cap=8.0, least=1000)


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


@dataclass(frozen=True)
class Survey:
    """What choosing a schedule needs to know of the rows seen so far. Two merge with `+`."""

    scaling: Scaling
    n_rows: int  # of positive weight
    n_values: int

    @staticmethod
    def of(source: Source) -> "Survey":
        return source.sum_over(_survey)

    def __add__(self, other: "Survey") -> "Survey":
        return Survey(
            self.scaling + other.scaling, self.n_rows + other.n_rows, self.n_values + other.n_values
        )

    def centre(self) -> Array:
        """Centring fills sparse rows in, so they get it only in columns that are nearly full."""
        mean = self.scaling.mean
        if self.n_rows * len(mean) <= 4 * self.n_values + 2**16:
            return mean
        return np.where(np.abs(mean) > 3 * self.scaling.spread, mean, 0.0)


def bottou_schedule(alpha: float) -> Schedule:
    """η_t = 1 / (α (t + t_0)), the best rate in the long run, with Bottou's choice of t_0."""
    first = alpha**-0.25
    return Schedule(first, 1 / (first * alpha), 1.0)


def standardised_schedule(survey: Survey, l2: Array, fit_intercept: bool) -> Schedule:
    """Choose steps that suit the columns, whatever their units. `l2` is the penalty per row."""
    scaling = survey.scaling
    mean_weight = scaling.total / max(survey.n_rows, 1) or 1.0
    centre = survey.centre() if fit_intercept else np.zeros_like(scaling.mean)
    left_over = np.square(scaling.mean - centre)
    square = np.square(scaling.spread) + left_over
    gain = ratio(square > 0, square + TUNE["ridge"] * l2 / mean_weight)
    intercept_gain = 1 + gain @ left_over  # to keep up with the columns that are not centred
    norm = gain @ square + intercept_gain
    return Schedule(
        rate=TUNE["c"] / (norm * mean_weight),
        delay=max(TUNE["delay"] * norm, TUNE["least"]),
        power=TUNE["power"],
        centre=centre,
        gain=gain,
        intercept_gain=intercept_gain,
        largest_move=TUNE["cap"],
        average_power=TUNE["avg"],
    )


def batch_speed_up(schedule: Schedule, source: Source, batch_size: int) -> float:
    """A batch's mean gradient is less noisy, so its rate can rise until curvature limits it."""
    if batch_size == 1:
        return 1.0
    block = next(block for block in source.blocks() if block.n_rows)
    design = block.design.take_rows(slice(0, None, block.n_rows // 512 + 1))
    design, n_rows = design.centred(schedule.centre), design.shape[0]
    typical = schedule.gain @ design.squares(np.ones(n_rows)) / n_rows + schedule.intercept_gain
    scores = np.random.default_rng(0).standard_normal(n_rows)
    for _ in range(10):  # power iteration, for the largest eigenvalue
        scores /= np.linalg.norm(scores)
        from_intercept = schedule.intercept_gain * scores.sum()
        scores = design.matvec(schedule.gain * design.rmatvec(scores)) + from_intercept
    largest = np.linalg.norm(scores) / n_rows
    return float(batch_size * typical / (typical + (batch_size - 1) * largest))


def _survey(block: Block) -> Survey:
    if isinstance(block.design, Dense):
        one_class = Block(block.design, np.zeros(block.n_rows, np.intp), block.weight)
        scaling = column_moments(one_class, 1).overall
    else:
        scaling = block_scaling(block)
    return Survey(scaling, np.count_nonzero(block.weights), block.design.n_values)
