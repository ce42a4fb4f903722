"""Rosenblatt's perceptron (PRML 4.1.7).

    y(x) = +1 if wᵀx ≥ 0, otherwise -1;   when y(x_n) ≠ t_n:   w ← w + η t_n x_n

It stops after an epoch without a mistake, which comes if and only if the classes are linearly
separable. With K classes, a mistake moves the true class's weights towards the row and those of
the predicted class away from it. The loop is `visit_rows` in solvers/stochastic/kernels.py.
"""

from typing import NamedTuple

import numpy as np

from linsep.base.arrays import Array
from linsep.base.notices import Notice
from linsep.classifiers.online.epochs import Epochs, OnlineFit, Stopping, mean_terms
from linsep.designs import Design
from linsep.model.rules import LinearRule, highest
from linsep.solvers.stochastic.learner import Learner
from linsep.sources.source import Source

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


def fit_perceptron(
    learner: Learner,
    source: Source,
    stopping: Stopping,
    *,
    pocket: bool = False,
    trace: list[Update] | None = None,
) -> OnlineFit:
    """Run epochs, and append each update to `trace`. The history holds the shares of mistakes.

    The `pocket` keeps the weights that have made the fewest errors on all rows (Gallant, 1990).
    """
    epochs = Epochs(learner, source, stopping, pocket)
    affordable = _POCKET_VALUES // (epochs.source.totals.n_values + 1)
    n_to_judge = min(affordable, _POCKET_UPDATES) if pocket else 0

    def watch(row: int) -> bool:
        nonlocal n_to_judge
        if trace is not None:
            rule = LinearRule.from_parameters(learner.parameters)
            trace.append(Update(learner.n_visits, row, rule.coef, rule.intercept))
        if n_to_judge:
            epochs.judge()
            n_to_judge -= 1
        return trace is not None or n_to_judge > 0

    for _ in range(stopping.max_iter):
        epoch, has_levelled = epochs.run(watch if trace is not None or n_to_judge else None)
        if epoch.n_updates == 0 or has_levelled:
            break

    converged, n_epochs = epoch.n_updates == 0, len(epochs.history)
    if converged and (
        learner.has_l1 or learner.penalty.ridge.diagonal.any()
    ):  # which moved the weights
        converged = mean_terms(learner.family, learner.parameters, epochs.source)[0] == 0
    is_expected = converged or (stopping.held_out and n_epochs < stopping.max_iter)
    notices = [] if is_expected else [_not_converged(n_epochs, epoch.n_updates)]
    return epochs.result(notices, converged)


def _not_converged(n_epochs: int, n_mistakes: int) -> Notice:
    return Notice(
        "convergence",
        (),
        f"The perceptron did not converge: it still made {n_mistakes:,} mistakes in epoch "
        f"{n_epochs:,}. Either no hyperplane separates the classes, or it needs more epochs, "
        "which standardised columns shorten. Logistic regression works in either case.",
    )
