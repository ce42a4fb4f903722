"""The perceptron of a table."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from linsep.base.arrays import ratio
from linsep.base.notices import Notice
from linsep.classifiers.column_groups import ColumnGroup, all_numeric, columns_of
from linsep.classifiers.fit import Fit
from linsep.classifiers.online.epochs import Stopping
from linsep.classifiers.specs.base import Spec
from linsep.classifiers.specs.online import Perceptron
from linsep.model.rules import LinearRule
from linsep.objective.families.perceptron import PERCEPTRON
from linsep.solvers.stochastic.schedules import RowStatistics, Schedule
from linsep.sources.source import Source

# The perceptron may visit this many values without making fewer mistakes before it gives up.
_PATIENCE = 10**8


@dataclass(frozen=True, kw_only=True)
class TablePerceptron(Spec):
    """Learns on standardised numeric columns. If that never ends, it averages the weights."""

    title: str = "Perceptron"
    max_iter: int | None = None

    scores_are_log_odds = False

    def fit(self, source: Source, groups: Sequence[ColumnGroup] = ()) -> Fit:
        groups = groups or all_numeric(source.n_columns)
        scaling, numeric = RowStatistics.of(source).scaling, columns_of("numeric", groups)
        gain = np.where(numeric, ratio(np.ones(1), np.square(scaling.std)), 1)
        n_scores = PERCEPTRON.for_classes(source.n_classes).n_scores
        patience = max(_PATIENCE // ((source.totals.n_values + 30 * source.n_rows) * n_scores), 3)
        spec = Perceptron(
            schedule=Schedule(1.0, centre=scaling.mean * numeric, gain=gain),
            stopping=Stopping(self.max_iter or Stopping.max_iter, 1e-3 / patience, patience),
            average=True,
            random_state=self.random_state,
        )
        fit = spec.learn(state := spec.start(source), source)
        if not fit.converged:
            message = (
                f"The perceptron did not converge in {len(fit.history):,} epochs, so probably no "
                "hyperplane separates the classes. The model holds the average of its weights."
            )
            return Fit(fit.rule, (Notice("convergence", (), message),))
        rule = LinearRule.from_parameters(state.learner.parameters)
        # The perceptron takes a score of exactly 0 as positive, and every other scorer does not.
        nudge = 1e-9 * np.abs(rule.coef) @ scaling.std if source.n_classes == 2 else 0.0
        return Fit(replace(rule, intercept=rule.intercept + nudge))
