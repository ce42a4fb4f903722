"""The perceptron and stochastic gradient descent, which can go on from one batch to the next."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from linsep.base.checks import choice, number
from linsep.classifiers.column_groups import ColumnGroup
from linsep.classifiers.online.epochs import OnlineFit, Stopping
from linsep.classifiers.online.perceptron import Update, fit_perceptron
from linsep.classifiers.online.sgd import DriftWatch, choose_steps, fit_sgd, pass_once
from linsep.classifiers.specs.base import Spec
from linsep.objective.families import LOGISTIC, Family
from linsep.objective.families.perceptron import PERCEPTRON
from linsep.objective.penalties import Penalty
from linsep.solvers.stochastic.learner import Learner
from linsep.solvers.stochastic.schedules import RowStatistics, Schedule, bottou_schedule
from linsep.sources.source import Source


@dataclass
class OnlineState:
    """All that one batch hands on to the next."""

    learner: Learner
    drift: DriftWatch
    statistics: RowStatistics | None = None
    trace: list[Update] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class Online(Spec):
    """`alpha` is the penalty's strength beside the mean loss. Without `stopping`, one pass."""

    family: Family
    stopping: Stopping | None = field(default_factory=Stopping)
    alpha: float = 0.0
    average: bool | int = False
    shuffle: bool = True
    fit_intercept: bool = True

    penalties = ("auto", "none", "l2", "l1", "elasticnet")

    def fit(self, source: Source, groups: Sequence[ColumnGroup] = ()) -> OnlineFit:
        return self.learn(self.start(source), source)

    def start(self, source: Source) -> OnlineState:
        """Return the state of a learner whose weights are all 0."""
        family = self.family.for_classes(source.n_classes)
        # As in scikit-learn, `average=m` starts averaging at step m.
        is_flag = isinstance(self.average, bool | np.bool_)
        average = int(self.average) if is_flag else number(self, "average", whole=True)
        learner = Learner(
            np.zeros((source.n_columns + 1, family.n_scores)),
            Schedule(1.0),
            self.column_penalty(source),
            family,
            fit_intercept=bool(self.fit_intercept),
            shuffle=bool(self.shuffle),
            seed=self.random_state,
            average_from=average - 1 if average else None,
        )
        return OnlineState(learner, DriftWatch(*np.zeros((2, source.n_classes))))

    def column_penalty(self, source: Source) -> Penalty:
        alpha, l1_ratio = number(self, "alpha"), self.penalty.l1_ratio
        strength, size = alpha if self.penalty.shrinks else 0.0, source.n_columns
        return Penalty.of(
            np.full(size, strength * l1_ratio), np.full(size, strength * (1 - l1_ratio))
        )

    @abstractmethod
    def learn(self, state: OnlineState, source: Source) -> OnlineFit:
        """Go on from the state, and update it."""


@dataclass(frozen=True, kw_only=True)
class Perceptron(Online):
    title: str = "Perceptron"
    family: Family = PERCEPTRON
    schedule: Schedule = field(default_factory=lambda: Schedule(1.0))
    pocket: bool = False
    trace: bool = False

    scores_are_log_odds = False

    def learn(self, state: OnlineState, source: Source) -> OnlineFit:
        state.learner.schedule, stopping = self.schedule, self.stopping or Stopping(max_iter=1)
        if stopping.held_out and stopping.tol is None:
            stopping = replace(stopping, tol=0.0)
        state.trace = list(state.trace)  # the caller may hold the last one
        trace = state.trace if self.trace else None
        fit = fit_perceptron(state.learner, source, stopping, pocket=self.pocket, trace=trace)
        return fit if self.stopping else replace(fit, notices=())


@dataclass(frozen=True, kw_only=True)
class Sgd(Online):
    title: str = "Stochastic gradient descent"
    family: Family = LOGISTIC
    batch_size: int | None = 1
    learning_rate: str = "auto"
    eta0: float = 0.01
    power_t: float = 0.5
    step_tol: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        number(self, "batch_size", 1, whole=True, or_else=(None,))
        choice(self, "learning_rate", "auto", "constant", "invscaling", "adaptive", "optimal")
        number(self, "step_tol", or_else=(None,))

    def learn(self, state: OnlineState, source: Source) -> OnlineFit:
        learner, kind = state.learner, self.learning_rate
        learner.batch_size = min(int(self.batch_size or source.n_rows), source.n_rows)
        if self.batch_size is None:
            source.whole(
                "Batch descent with SGDClassifier, unlike LogisticRegression(solver='gd'),"
            )
        if kind == "auto":
            state.statistics = choose_steps(learner, source, state.statistics)
        elif kind == "optimal":
            learner.schedule = bottou_schedule(number(self, "alpha", strict=True))
        else:
            power = number(self, "power_t") if kind == "invscaling" else 0.0
            learner.schedule = Schedule(number(self, "eta0", strict=True), power=power)
        if self.stopping is None:
            return pass_once(learner, source, state.drift)
        return fit_sgd(learner, source, self.stopping, kind == "adaptive", self.step_tol)
