"""The loop over epochs, which the perceptron and stochastic gradient descent share."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from linsep.base.arrays import Array
from linsep.base.errors import InputError
from linsep.base.notices import Notice
from linsep.classifiers.fit import Fit
from linsep.folds import Folds
from linsep.model.rules import LinearRule
from linsep.objective.families import Family
from linsep.solvers.solution import Step, record
from linsep.solvers.stochastic.learner import Epoch, Learner, Patience
from linsep.sources.source import Block, Source


@dataclass(frozen=True)
class Stopping:
    """When to stop: the loss has not fallen by `tol` for `patience` epochs.

    The loss is that of the `held_out` share of the rows, if there is one.
    """

    max_iter: int = 1000
    tol: float | None = 1e-3
    patience: int = 5
    held_out: float | None = None


@dataclass(frozen=True, kw_only=True)
class OnlineFit(Fit):
    converged: bool
    held_out_losses: list[float]


class Epochs:
    """Runs a learner, and keeps its history and its best weights.

    Those are the last weights, or else the best on held-out rows or, if `pocket`, on all rows.
    """

    def __init__(
        self, learner: Learner, source: Source, stopping: Stopping, pocket: bool = False
    ) -> None:
        self.learner, self.stopping, self.source = learner, stopping, source
        self._judges = source if pocket else None
        if stopping.held_out:
            self.source, self._judges = _hold_out(source, stopping.held_out, learner.seed)
        self._pieces = learner.prepare(self.source)
        self.patience = Patience(stopping.tol, stopping.patience)
        self.best, self._least_loss = learner.result, np.inf
        self.history: list[Step] = []
        self._held_out_losses: list[float] = []

    def run(self, watch: Callable[[int], bool] | None = None) -> tuple[Epoch, bool]:
        """Run one epoch. Also return whether the loss has stopped falling."""
        epoch = self.learner.run_epoch(self._pieces(), watch)
        record(self.history, self.objective(epoch), np.nan)
        loss = self.judge()
        if self.stopping.held_out:
            self._held_out_losses.append(loss)
        return epoch, self.patience.has_run_out(loss)

    def objective(self, epoch: Epoch) -> float:
        return epoch.loss

    def judge(self) -> float:
        """Return the loss of the present weights, and keep them if they are the best."""
        weights = self.learner.result
        if self._judges is None:
            self.best = weights
            return self.history[-1].objective
        loss, _ = mean_terms(self.learner.family, weights, self._judges)
        if loss < self._least_loss:
            self.best, self._least_loss = weights, loss
        return loss

    def result(self, notices: list[Notice], converged: bool) -> OnlineFit:
        rule, losses = LinearRule.from_parameters(self.best), self._held_out_losses
        return OnlineFit(
            rule, tuple(notices), self.history, converged=converged, held_out_losses=losses
        )


def mean_terms(family: Family, parameters: Array, source: Source) -> tuple[float, Array]:
    """Return the mean loss, and its slope by each intercept."""
    loss, slope = source.sum_over(_summed_terms, family, parameters)
    total = source.totals.by_class.sum()
    return float(loss / total), slope / total


def _summed_terms(block: Block, family: Family, parameters: Array) -> tuple[Array, Array]:
    terms = family.row_terms(block, parameters)[1]
    return block.weights @ terms.loss, block.weights @ terms.slope


def _hold_out(source: Source, share: float, seed: int) -> tuple[Source, Source]:
    """Return the rows to learn from, and a share of each class to judge by."""
    fold = Folds(source, seed=seed).holding_out(share)
    training, held = source.map(fold.training), source.map(fold.held_out).derive(_weighted_rows)
    if not (held.totals.by_class.any() and training.totals.by_class.all()):
        raise InputError(
            f"Holding out {share:.0%} of {source.n_rows:,} rows leaves none to judge by, or a "
            "class with none to learn from. Change validation_fraction, or turn early_stopping off."
        )
    return training, held


def _weighted_rows(block: Block) -> Block:
    return block.take(np.flatnonzero(block.weights))
