"""A logistic regression for each label of a set, all on the same rows.

Labels are fitted in batches. A batch shares its passes over the rows, and memory grows with its
size, not with the number of labels.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace

import numpy as np

from linsep.base.arrays import Array
from linsep.base.notices import Notice, listed
from linsep.base.progress import listening, report_progress
from linsep.base.slices import even_slices
from linsep.base.threads import parallel_results
from linsep.classifiers.column_groups import ColumnGroup
from linsep.classifiers.glm.fit import GlmFit
from linsep.classifiers.specs.glm import Glm
from linsep.model.rules import LinearRule
from linsep.objective.families.label_sets import IndependentLogistic
from linsep.objective.objective import Objective
from linsep.objective.penalties import Penalty
from linsep.solvers.constants import LABELS_AT_ONCE
from linsep.solvers.options import Options
from linsep.solvers.solution import Step
from linsep.solvers.table import choose
from linsep.sources.label_sets import label_totals, one_label, unpacked, with_labels
from linsep.sources.source import Block, MemorySource, Source

# More coefficients than this are kept in single precision.
_MOST_DOUBLES = 2**20
# Fewer stored values than this are fitted sooner than threads start.
_WORTH_THREADS = 50_000
# Two sums of the same weights differ by less than this share.
_ROUNDING = 1e-12


@dataclass(frozen=True, kw_only=True)
class Multilabel(Glm):
    """Each of the labels in `names` gets the fit that a `Glm` with these options would give it."""

    title: str = "Multilabel logistic regression"
    names: tuple[str, ...] = ()

    @classmethod
    def like(cls, spec: Glm, names: Sequence[str]) -> "Multilabel":
        return cls(**_options(spec), names=tuple(names))

    @property
    def shares_passes(self) -> bool:
        """Only the solvers of a smooth objective take several labels at once."""
        is_ridge = self.penalty.kind == "l2" and self.bounds is None
        is_full = self.penalty_factor is None or bool(np.all(self.penalty_factor))
        return is_ridge and is_full and self.solver == "auto"

    def batch_solver(self, source: Source) -> str | None:
        """Return the name of the solver that would start a batch's fit to these rows."""
        if not self.shares_passes:
            return None
        family = IndependentLogistic((0.5,) * min(len(self.names), LABELS_AT_ONCE))
        ridge = Penalty.elastic_net(1.0, 0.0, *np.ones((2, source.n_columns)))
        return choose(Objective(source, family, ridge, self.fit_intercept), Options()).name

    def fit(
        self, source: Source, groups: Sequence[ColumnGroup] = (), start: LinearRule | None = None
    ) -> GlmFit:
        """A label that is in every row, or in none, gets only an intercept.

        The history is that of the batch which ended farthest from its minimum.
        """
        present = label_totals(source)[: len(self.names)]
        absent = np.maximum(source.totals.by_class.sum() - present, 0)
        half_row = source.totals.lightest / 2
        intercept = np.log(present + half_row) - np.log(absent + half_row)
        shape = source.n_columns, len(self.names)
        coef = np.zeros(shape, np.float32 if shape[0] * shape[1] > _MOST_DOUBLES else np.float64)
        troubles: dict[str, tuple[Notice, list[str]]] = {}
        converged, history = True, [Step(0, 0.0, 0.0)]
        for labels, fit in self.fit_batches(source, start):
            coef[:, labels], intercept[labels] = fit.rule.coef.T, fit.rule.intercept
            converged &= fit.converged
            history = max(history, fit.history, key=lambda steps: steps[-1].gap)
            for notice in fit.notices:
                affected = troubles.setdefault(notice.kind, (notice, []))[1]
                affected += [self.names[k] for k in labels]
        notices = tuple(
            replace(notice, message=f"For the labels {listed(names)}: {notice.message}")
            for notice, names in troubles.values()
        )
        rule = LinearRule(coef.T, intercept, link=IndependentLogistic.link)
        return GlmFit(rule, notices, history, converged)

    def fit_batches(
        self, source: Source, start: LinearRule | None = None
    ) -> Iterator[tuple[Array, GlmFit]]:
        """Yield the places of some labels that vary, and their fit."""
        shares = label_shares(source)
        labels = np.flatnonzero(varies(shares))
        # Labels of like frequency need about as many iterations.
        labels = labels[np.argsort(shares[labels], kind="stable")]
        n_batches = -(-len(labels) // (LABELS_AT_ONCE if self.shares_passes else 1))
        batches = [labels[some] for some in even_slices(len(labels), n_batches) if len(labels)]

        def fit_batch(batch: Array) -> tuple[Array, GlmFit]:
            spec, rows = self.for_batch(source, batch, shares)
            own = start and LinearRule(start.coef[batch].astype(float), start.intercept[batch])
            with listening(lambda _: None):
                return batch, spec.fit(rows, start=own)

        n_threads, n_done = 1, 0
        is_large = source.totals.n_values >= _WORTH_THREADS and len(batches) > 1
        if isinstance(source, MemorySource) and is_large:
            n_threads = source.n_threads
        for batch, fit in parallel_results(fit_batch, batches, n_threads):
            report_progress(f"Fitted {(n_done := n_done + len(batch)):,} of {len(labels):,} labels")
            yield batch, fit

    def for_batch(self, source: Source, labels: Array, shares: Array) -> tuple[Glm, Source]:
        """Return the regression that fits these labels at once, and its rows."""
        spec = Glm(**_options(self))
        if not self.shares_passes:
            return spec, one_label(source, int(labels[0]))
        family = IndependentLogistic(tuple(shares[labels].tolist()))
        return replace(spec, family=family), with_labels(source, labels)

    def summed_loss(self, block: Block, rule: LinearRule) -> float:
        block = block.take(np.flatnonzero(block.weights))
        scores = rule.scores(block.design)
        return float(block.weights @ row_losses(scores, unpacked(block.label, len(self.names))))


def row_losses(scores: Array, has_label: Array) -> Array:
    """Return each row's log loss, summed over the labels."""
    return np.logaddexp(0, np.where(has_label, -scores, scores)).sum(axis=1)


def first_label_likelihood(block: Block, rule: LinearRule) -> float:
    """It tells the training rows from others as well as all labels would, and far sooner."""
    first = LinearRule(rule.coef[:1].astype(np.float64), rule.intercept[:1])
    return -float(block.weights @ row_losses(first.scores(block.design), unpacked(block.label, 1)))


def label_shares(source: Source) -> Array:
    return label_totals(source) / source.totals.by_class.sum()


def varies(shares: Array) -> Array:
    return (shares > 0) & (shares < 1 - _ROUNDING)


def _options(spec: Glm) -> dict:
    return {item.name: getattr(spec, item.name) for item in fields(Glm) if item.name != "title"}
