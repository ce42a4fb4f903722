"""Logistic and softmax regression by stochastic gradient descent (SLP 5.6).

    θ ← θ - η g,   g = the mean over a batch of (y_n - t_n) x_n, plus the penalty's gradient

A batch is one row, a few, or all of them. Each epoch visits every row once, in a new order.
"""

from dataclasses import dataclass, field, replace

import numpy as np

from linsep.base.arrays import Array
from linsep.base.blas import serial_blas
from linsep.base.notices import Notice
from linsep.classifiers.fit import Fit
from linsep.model.rules import LinearRule
from linsep.objective.families import LOGISTIC
from linsep.objective.objective import Objective
from linsep.objective.penalty import Penalty
from linsep.solvers.solution import Step, record
from linsep.solvers.stochastic.learner import Epoch, Learner, Patience, hold_out
from linsep.solvers.stochastic.schedules import (
    RowStatistics,
    batch_speed_up,
    standardised_schedule,
    wide_schedule,
)
from linsep.sources.sampling import sample_by_chance
from linsep.sources.source import Block, MemorySource, Source

_LEAST_ADAPTIVE_RATE = 1e-6
_CHECKED_ROWS = 2500


@dataclass(frozen=True)
class Stopping:
    """When to stop: the loss has not fallen by `tol` for `patience` epochs, or steps are tiny.

    The loss is that of the `held_out` share of the rows, if there is one.
    """

    max_iter: int = 1000
    tol: float | None = 1e-3
    patience: int = 5
    step_tol: float | None = None
    held_out: float | None = None


@dataclass(frozen=True, kw_only=True)
class OnlineFit(Fit):
    converged: bool
    held_out_losses: list[float] = field(default_factory=list)


@serial_blas()
def fit_sgd(learner: Learner, source: Source, stopping: Stopping, adaptive: bool) -> OnlineFit:
    """Run epochs. If `adaptive`, a plateau divides the rate by 5, until that is tiny."""
    held = None
    if stopping.held_out:
        source, held = hold_out(source, stopping.held_out, learner.seed)
    pieces, patience = learner.prepare(source), Patience(stopping.tol, stopping.patience)
    history: list[Step] = []
    held_losses: list[float] = []
    best, converged, caution = learner.result, False, 1.0
    while len(history) < stopping.max_iter and not converged:
        before = learner.result
        epoch = learner.run_epoch(pieces())
        _record_epoch(history, learner, epoch)
        if held:
            held_losses.append(_mean_loss(learner.result, held)[0])
        watched = held_losses[-1] if held else history[-1].objective
        if not held or watched < patience.best:
            best = learner.result
        converged = patience.has_run_out(watched)
        if converged and adaptive and learner.schedule.rate * learner.pace > _LEAST_ADAPTIVE_RATE:
            learner.pace /= 5
            converged, patience.n_idle = False, 0
        elif learner.schedule.gain.size:
            caution *= 0.5 if patience.n_idle else 1
            learner.pace = caution * _confidence(epoch.loss, source)
        if stopping.step_tol is not None:
            converged |= bool(np.linalg.norm(learner.result - before) < stopping.step_tol)

    wanted_to_converge = stopping.tol is not None or stopping.step_tol is not None
    notices = [] if converged or not wanted_to_converge else [_unfinished(len(history))]
    is_mixed = learner.shuffle and isinstance(source, MemorySource)
    if not (notices or (is_mixed and learner.schedule.is_automatic)):
        notices = _signs_of_a_bad_fit(best, source, learner.fit_intercept)
    return OnlineFit(
        LinearRule.from_parameters(best),
        tuple(notices),
        history,
        converged=converged and not notices,
        held_out_losses=held_losses,
    )


@serial_blas()
def pass_once(learner: Learner, source: Source, drift: "DriftWatch") -> OnlineFit:
    history: list[Step] = []
    _record_epoch(history, learner, learner.run_epoch(learner.prepare(source)()))
    rule = LinearRule.from_parameters(learner.result)
    return OnlineFit(rule, tuple(drift.see(source)), history, converged=False)


@serial_blas()
def choose_steps(
    learner: Learner, source: Source, earlier: RowStatistics | None
) -> RowStatistics | None:
    """Give the learner steps that suit these rows and the `earlier` ones.

    Return the survey of them all, if one was needed.
    """
    is_simple = earlier is None and learner.batch_size == 1
    if is_simple and (wide := wide_schedule(source, learner.penalty.l2[0])):
        learner.schedule = wide
        return None
    survey = RowStatistics.of(source) if earlier is None else earlier + RowStatistics.of(source)
    schedule = standardised_schedule(survey, learner.penalty.l2, learner.fit_intercept)
    speed_up = batch_speed_up(schedule, source, learner.batch_size)
    learner.schedule = replace(
        schedule, rate=schedule.rate * speed_up, delay=schedule.delay / speed_up
    )
    if learner.average_from is None:
        learner.averaged, learner.average_from = learner.parameters, int(learner.clock[0])
    return survey


@dataclass
class DriftWatch:
    """Notices when the classes of a stream's latest rows are unlike those of all before them."""

    earlier: Array
    recent: Array
    has_warned: bool = False

    def see(self, source: Source) -> list[Notice]:
        totals = source.census.totals
        self.recent = self.recent + source.n_rows * totals / (totals.sum() or 1)
        if self.recent.sum() < 16:
            return []
        earlier, recent = self.earlier, self.recent
        self.earlier, self.recent = earlier + recent, np.zeros_like(recent)
        if self.has_warned or not earlier.any():
            return []
        gap = np.abs(recent / recent.sum() - earlier / earlier.sum()).max()
        standard_error = np.sqrt(1 / recent.sum() + 1 / earlier.sum()) / 2
        self.has_warned = bool(gap > max(0.3, 4 * standard_error))
        return [Notice("convergence", (), _SORTED_STREAM)] if self.has_warned else []


_SORTED_STREAM = (
    "The classes' shares changed sharply between calls of partial_fit, as if the rows were sorted "
    "by label. An online learner favours the rows that it saw last: shuffle them first."
)


def _record_epoch(history: list[Step], learner: Learner, epoch: Epoch) -> None:
    coef, penalty = learner.parameters[1:], learner.penalty
    lasso = penalty.lasso_value(coef) if learner.has_l1 else 0.0
    record(history, epoch.loss + penalty.ridge_value(coef) + lasso, np.nan)


def _confidence(loss: float, source: Source) -> float:
    """The loss flattens as the classes come apart, so steps can lengthen as it falls."""
    shares = source.census.totals / source.census.totals.sum()
    guessing = min(-shares @ np.log(shares), np.log(2))
    return float(np.clip(0.6 * guessing / (loss or 1), 1, 30))


def _unfinished(n_epochs: int) -> Notice:
    message = f"The loss was still falling after {n_epochs:,} epochs. Raise max_iter."
    return Notice("convergence", (), message)


def _mean_loss(parameters: Array, source: Source) -> tuple[float, Array]:
    """Return the mean loss, and by how much the mean probabilities exceed the classes' shares."""
    objective = Objective(
        source, LOGISTIC.for_classes(source.n_classes), Penalty.none(source.n_columns)
    )
    local, total = objective.evaluate(parameters), source.census.totals.sum()
    return local.value / total, local.gradient[0] / total


def _signs_of_a_bad_fit(parameters: Array, source: Source, fit_intercept: bool) -> list[Notice]:
    """At the minimum, the mean probabilities equal the classes' shares, and beat guessing them."""
    totals = source.census.totals if fit_intercept else np.ones(source.n_classes)
    if source.n_rows > 4 * _CHECKED_ROWS:
        source = sample_by_chance(
            source, 0, _even_chance, _CHECKED_ROWS / source.census.totals.sum()
        )
    loss, bias = _mean_loss(parameters, source)
    guessing = np.average(-np.log(totals / totals.sum()), weights=source.census.totals)
    if loss > 1.01 * guessing:
        symptom = f"its mean log loss, {loss:.3g}, is worse than the {guessing:.3g} of guessing"
    elif fit_intercept and np.abs(bias).max() > 0.05:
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
