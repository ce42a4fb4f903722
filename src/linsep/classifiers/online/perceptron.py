"""Rosenblatt's perceptron (PRML 4.1.7).

    y(x) = +1 if wᵀx ≥ 0, otherwise -1;   when y(x_n) ≠ t_n:   w ← w + η t_n x_n

It stops after an epoch without a mistake, which comes if and only if the classes are linearly
separable. With K classes, a mistake moves the true class's weights towards the row and those of
the predicted class away from it. The loop is `visit_rows` in solvers/stochastic/kernels.py.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from linsep.base.arrays import Array
from linsep.base.notices import Notice
from linsep.classifiers.online.sgd import OnlineFit, Stopping
from linsep.designs import Design
from linsep.model.rules import LinearRule, highest
from linsep.solvers.solution import Step, record
from linsep.solvers.stochastic.learner import Learner, Patience, hold_out
from linsep.sources.source import Block, Source

# Counting the errors of every update costs a pass each, so the pocket stops doing so after this
# many values or updates, and then looks once an epoch.
_POCKET_VALUES = 2**28
_POCKET_UPDATES = 2000


class PerceptronRule(LinearRule):
    def predict(self, design: Design, offset: Array | None = None) -> Array:
        """A score of exactly 0 counts as positive."""
        scores = self.scores(design, offset)
        return (scores[:, 0] >= 0).astype(np.intp) if scores.shape[1] == 1 else highest(scores)


class Update(NamedTuple):
    """The weights after a mistake on `row`. Visits are counted from 1, across epochs."""

    visit: int
    row: int
    coef: Array
    intercept: Array


@dataclass(frozen=True, kw_only=True)
class PerceptronFit(OnlineFit):
    n_updates: int
    trace: list[Update] = field(default_factory=list)


@dataclass
class Pocket:
    """Keeps the weights that have made the fewest errors on all rows (Gallant, 1990)."""

    source: Source
    parameters: Array
    error: float = np.inf

    def offer(self, parameters: Array) -> float:
        error = error_rate(parameters, self.source)
        if error < self.error:
            self.parameters, self.error = parameters, error
        return error


def fit_perceptron(
    learner: Learner,
    source: Source,
    stopping: Stopping,
    *,
    pocket: bool = False,
    trace: bool = False,
) -> PerceptronFit:
    """Run epochs. The history holds each one's share of mistakes."""
    held = None
    if stopping.held_out:
        source, held = hold_out(source, stopping.held_out, learner.seed)
    best = Pocket(held or source, learner.result)
    n_offers = min(_POCKET_VALUES // (source.census.n_values + 1), _POCKET_UPDATES) if pocket else 0
    updates: list[Update] = []

    def watch(row: int) -> bool:
        nonlocal n_offers
        if trace:
            rule = LinearRule.from_parameters(learner.parameters)
            updates.append(Update(learner.n_visits, row, rule.coef, rule.intercept))
        if n_offers:
            best.offer(learner.result)
            n_offers -= 1
        return trace or n_offers > 0

    pieces, patience = learner.prepare(source), Patience(stopping.tol, stopping.patience)
    history: list[Step] = []
    held_errors: list[float] = []
    n_updates = 0
    for _ in range(stopping.max_iter):
        epoch = learner.run_epoch(pieces(), watch if trace or n_offers else None)
        record(history, epoch.loss, np.nan)
        n_updates += epoch.n_updates
        error = best.offer(learner.result) if pocket or held else epoch.loss
        held_errors += [error] if held else []
        if epoch.n_updates == 0 or patience.has_run_out(error):
            break

    converged = epoch.n_updates == 0
    if converged and (learner.penalty.l1.any() or learner.penalty.l2.any()):
        converged = error_rate(learner.parameters, source) == 0  # the penalty moved the weights
    is_expected = converged or (held and len(history) < stopping.max_iter)
    return PerceptronFit(
        LinearRule.from_parameters(best.parameters if pocket or held else learner.result),
        () if is_expected else (_not_converged(len(history), epoch.n_updates),),
        history,
        converged=converged,
        held_out_losses=held_errors,
        n_updates=n_updates,
        trace=updates,
    )


def error_rate(parameters: Array, source: Source) -> float:
    rule = PerceptronRule(parameters[1:].T, parameters[0])
    return source.sum_over(_wrong_weight, rule) / source.census.totals.sum()


def _wrong_weight(block: Block, rule: PerceptronRule) -> float:
    return float(block.weights @ (rule.predict(block.design) != block.label))


def _not_converged(n_epochs: int, n_mistakes: int) -> Notice:
    return Notice(
        "convergence",
        (),
        f"The perceptron did not converge: it still made {n_mistakes:,} mistakes in epoch "
        f"{n_epochs:,}. Either no hyperplane separates the classes, or it needs more epochs, "
        "which standardised columns shorten. Logistic regression works in either case.",
    )
