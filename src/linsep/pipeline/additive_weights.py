"""How many independent rows a table is worth. The evidence takes weights at their word."""

from dataclasses import replace

import numpy as np

from linsep.classifiers.additive.fit import Problem, fit_additive
from linsep.classifiers.additive.grid import Grid, with_products
from linsep.folds import Dependence
from linsep.folds.copies import Fingerprint, find_repeats
from linsep.inference.average_row import log_likelihood
from linsep.moments.weights import divide_weights
from linsep.pipeline.training import Prepared
from linsep.selection.cross_fit import Holdout, cross_fit
from linsep.sources.source import Block, Source

_STEP = 3  # between the design effects that are tried
_ROUGH_TOL = 1e-4


def overstatement(prepared: Prepared, grid: Grid, source: Source, counts_copies: bool) -> float:
    """Return the summed weight of `source` over the number of rows that it is worth.

    Uneven weights count by Kish's formula, and copies of a row may count once.
    """
    are_counts, weighted = prepared.builder.weights_are_counts, source.totals.by_class
    if are_counts:  # only the classes' weights are uneven
        unevenness = weighted @ (weighted / prepared.source.totals.by_class) / weighted.sum()
    else:
        unevenness = source.sum_over(_squared_weights) / weighted.sum()
    if not counts_copies:
        return float(unevenness)
    mains = with_products(prepared.source, grid.products, source.n_columns)
    direction = np.random.default_rng(0).standard_normal(mains.n_columns)
    repeats = find_repeats(mains, Fingerprint(direction, np.zeros(mains.n_columns)), are_counts)
    return float(unevenness * round(repeats.multiplicity))


def _squared_weights(block: Block) -> float:
    return float(block.weights @ block.weights)


def design_effect(prepared: Prepared, source: Source, problem: Problem) -> float:
    """Return how many rows of a group should count as one, by the log loss of held-out groups.

    From a column that is constant within groups, a curve would learn their outcomes by heart.
    """
    groups, n_others = prepared.holdout().dependence.groups, len(problem.centre)
    assert groups is not None
    holdout = Holdout(Dependence(groups), seed=prepared.settings.random_state)
    mains = with_products(source, problem.grid.products, n_others)
    splits, _ = holdout.splits(mains, "weigh the groups")
    trial = replace(problem, centre=np.zeros(n_others), pairs=(), bins=False, tol=_ROUGH_TOL)
    trial = replace(trial, monotone={}, monotone_others={})

    def loss_at(effect: float) -> float:
        def held_out_loss(training: Source, held_out: Source) -> float:
            if not training.totals.by_class.all():
                return 0.0
            fit = fit_additive(training.map(divide_weights, effect), trial)
            rows = with_products(held_out, fit.grid.recipe_products, n_others)
            return -rows.sum_over(log_likelihood, fit.rule)

        return sum(cross_fit(splits, held_out_loss, title="Weighing the groups"))

    sizes = np.bincount(groups)
    effect, loss, most = 1.0, loss_at(1.0), sizes @ sizes / sizes.sum()
    while effect < most and (further := loss_at(min(_STEP * effect, most))) < loss:
        effect, loss = min(_STEP * effect, most), further
    return float(effect)
