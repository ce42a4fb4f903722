"""Logistic and softmax regression by stochastic gradient descent (SLP 5.6).

    θ ← θ - η g,   g = the mean over a batch of (y_n - t_n) x_n, plus the penalty's gradient

A batch is one row, a few, or all of them. Each epoch visits every row once, in a new order.
"""

from dataclasses import dataclass, replace

import numpy as np

from linsep.base.arrays import Array
from linsep.base.blas import serial_blas
from linsep.base.notices import Notice
from linsep.classifiers.online.epochs import Epochs, OnlineFit, Stopping, mean_terms
from linsep.solvers import constants as const
from linsep.solvers.stochastic.learner import Epoch, Learner
from linsep.solvers.stochastic.schedules import (
    RowStatistics,
    batch_speed_up,
    standardised_schedule,
    wide_schedule,
)
from linsep.sources.sampling import sample_by_chance
from linsep.sources.source import Block, MemorySource, Source

# Signs of a bad fit are sought on so many rows: a loss this far above that of guessing, or a class
# whose mean probability is this far from its share.
_CHECKED_ROWS, _WORSE_THAN_GUESSING, _LARGEST_BIAS = 2500, 1.01, 0.05
# A stream seems sorted if, over at least so many rows, a class's share changes by so much and by
# so many standard errors.
_DRIFT_ROWS, _DRIFT_SHARE, _DRIFT_ERRORS = 16, 0.3, 4


class _Descent(Epochs):
    def objective(self, epoch: Epoch) -> float:
        coef, penalty = self.learner.parameters[1:], self.learner.penalty
        lasso = penalty.separable.value(coef) if self.learner.has_l1 else 0.0
        return epoch.loss + penalty.ridge.value(coef) + lasso


@serial_blas()
def fit_sgd(
    learner: Learner, source: Source, stopping: Stopping, adaptive: bool, step_tol: float | None
) -> OnlineFit:
    """Run epochs, until `stopping` says or one moves the weights by less than `step_tol`.

    If `adaptive`, each plateau divides the rate, until that is tiny.
    """
    epochs = _Descent(learner, source, stopping)
    source, converged, damping = epochs.source, False, 1.0
    while len(epochs.history) < stopping.max_iter and not converged:
        before = learner.result
        epoch, converged = epochs.run()
        rate = learner.schedule.rate * learner.rate_multiplier
        if converged and adaptive and rate > const.LEAST_ADAPTIVE_RATE:
            learner.rate_multiplier /= const.ADAPTIVE_DIVISOR
            converged, epochs.patience.n_idle = False, 0
        elif learner.schedule.gain.size:
            damping *= 0.5 if epochs.patience.n_idle else 1
            learner.rate_multiplier = damping
            if learner.family.is_cross_entropy:
                learner.rate_multiplier *= _flattening(epoch.loss, source)
        if step_tol is not None:
            converged |= bool(np.linalg.norm(learner.result - before) < step_tol)

    wanted_to_converge = stopping.tol is not None or step_tol is not None
    notices = [] if converged or not wanted_to_converge else [_unfinished(len(epochs.history))]
    is_mixed = learner.shuffle and isinstance(source, MemorySource)
    if not (notices or (is_mixed and learner.schedule.is_automatic)):
        notices = _signs_of_a_bad_fit(learner, epochs.best, source)
    return epochs.result(notices, converged and not notices)


@serial_blas()
def pass_once(learner: Learner, source: Source, drift: "DriftWatch") -> OnlineFit:
    epochs = _Descent(learner, source, Stopping())
    epochs.run()
    return epochs.result(drift.see(source), converged=False)


@serial_blas()
def choose_steps(
    learner: Learner, source: Source, earlier: RowStatistics | None
) -> RowStatistics | None:
    """Give the learner steps that suit these rows and the `earlier` ones.

    Return the statistics of them all, if they were needed.
    """
    is_simple = earlier is None and learner.batch_size == 1
    if is_simple and (wide := wide_schedule(source, learner.penalty.ridge.diagonal[0])):
        learner.schedule = wide
        return None
    statistics = RowStatistics.of(source) if earlier is None else earlier + RowStatistics.of(source)
    schedule = standardised_schedule(
        statistics, learner.penalty.ridge.diagonal, learner.fit_intercept
    )
    speed_up = batch_speed_up(schedule, source, learner.batch_size)
    learner.schedule = replace(
        schedule, rate=schedule.rate * speed_up, delay=schedule.delay / speed_up
    )
    if learner.average_from is None:
        learner.averaged, learner.average_from = learner.parameters, int(learner.clock[0])
    return statistics


@dataclass
class DriftWatch:
    """Notices when the classes of a stream's latest rows are unlike those of all before them."""

    earlier: Array
    recent: Array
    has_warned: bool = False

    def see(self, source: Source) -> list[Notice]:
        totals = source.totals.by_class
        self.recent = self.recent + source.n_rows * totals / (totals.sum() or 1)
        if self.recent.sum() < _DRIFT_ROWS:
            return []
        earlier, recent = self.earlier, self.recent
        self.earlier, self.recent = earlier + recent, np.zeros_like(recent)
        if self.has_warned or not earlier.any():
            return []
        change = np.abs(recent / recent.sum() - earlier / earlier.sum()).max()
        standard_error = np.sqrt(1 / recent.sum() + 1 / earlier.sum()) / 2
        self.has_warned = bool(change > max(_DRIFT_SHARE, _DRIFT_ERRORS * standard_error))
        return [Notice("convergence", (), _SORTED_STREAM)] if self.has_warned else []


_SORTED_STREAM = (
    "The classes' shares changed sharply between calls of partial_fit, as if the rows were sorted "
    "by label. An online learner favours the rows that it saw last: shuffle them first."
)


def _flattening(loss: float, source: Source) -> float:
    """The loss flattens as the classes come apart, so steps can lengthen as it falls."""
    shares = source.totals.by_class / source.totals.by_class.sum()
    guessing = min(-shares @ np.log(shares), np.log(2))
    return float(np.clip(const.FLAT_LOSS * guessing / (loss or 1), 1, const.MOST_SPEED_UP))


def _unfinished(n_epochs: int) -> Notice:
    message = f"The loss was still falling after {n_epochs:,} epochs. Raise max_iter."
    return Notice("convergence", (), message)


def _signs_of_a_bad_fit(learner: Learner, parameters: Array, source: Source) -> list[Notice]:
    """At the minimum, the mean probabilities equal the classes' shares, and beat guessing them."""
    totals = source.totals.by_class
    if source.n_rows > 4 * _CHECKED_ROWS:
        source = sample_by_chance(
            source, 0, _even_chance, _CHECKED_ROWS / source.totals.by_class.sum()
        )
    loss, bias = mean_terms(learner.family, parameters, source)
    family, classes = learner.family, np.arange(source.n_classes)
    guesses = np.tile(
        family.neutral_scores(totals) if learner.fit_intercept else np.zeros(family.n_scores),
        (len(classes), 1),
    )
    guessing = np.average(family.terms(guesses, classes).loss, weights=source.totals.by_class)
    if loss > _WORSE_THAN_GUESSING * guessing:
        symptom = f"its mean loss, {loss:.3g}, is worse than the {guessing:.3g} of guessing"
    elif learner.fit_intercept and family.is_cross_entropy and np.abs(bias).max() > _LARGEST_BIAS:
        symptom = f"a class's mean probability is {np.abs(bias).max():.2f} from its share"
    else:
        return []
    message = (
        f"Gradient descent ended far from the minimum: {symptom}. Shuffle rows that are sorted by "
        "label, and use learning_rate='auto' or a lower rate; or use LogisticRegression."
    )
    return [Notice("convergence", (), message)]


def _even_chance(block: Block, rate: float) -> Array:
    return rate * block.weights
