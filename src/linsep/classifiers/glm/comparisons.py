"""Ordered classes and matched sets as comparisons of two, which are separated just if they are.

An ordered row should lie above its class's lower threshold, and below its upper one. A case should
outscore each control of its set.
"""

from dataclasses import replace

import numpy as np

from linsep.base.arrays import Array
from linsep.designs import Categorical, Dense, as_design, side_by_side
from linsep.model.rules import LinearRule
from linsep.objective.matched_sets import informative_sets
from linsep.sources.source import Block, Source

# In a set with more cases and more controls than this, a row meets only so many of its closest
# rivals, which test the fitted direction, and as many drawn at random, which test the others.
_MOST_RIVALS = 8
_FEW_CELLS = 2**20


def as_comparisons(source: Source, rule: LinearRule) -> tuple[Source, LinearRule]:
    """Return two-class rows, with a last column for each later threshold, and the rule for them."""
    coef = rule.coef
    if rule.spacings is None:
        compare = _against_controls
    else:
        compare, coef = _against_thresholds, np.c_[coef, [-np.cumsum(rule.spacings)]]
    # Only the names and the classes change here, so that `derive` passes them on.
    rows = source.map(replace, names=range(coef.shape[1]))
    rows.classes = [0, 1]
    return rows.derive(compare, rule), LinearRule(coef, rule.intercept)


def _against_thresholds(block: Block, rule: LinearRule) -> Block:
    n_later = len(rule.thresholds) - 1
    above, below = np.flatnonzero(block.label > 0), np.flatnonzero(block.label <= n_later)
    rows = block.take(np.r_[above, below])
    is_above = (np.arange(rows.n_rows) < len(above)).astype(np.intp)
    threshold = Categorical((rows.label - is_above - 1).astype(np.int32), n_later)
    return replace(rows, design=side_by_side([rows.design, threshold]), label=is_above)


def _against_controls(block: Block, rule: LinearRule) -> Block:
    cases, controls = _pairs(block, rule.scores(block.design, block.offset)[:, 0])
    first, second = block.design.take_rows(cases), block.design.take_rows(controls)
    if isinstance(first, Dense) or first.shape[0] * first.shape[1] <= _FEW_CELLS:
        difference = as_design(first.to_dense() - second.to_dense())
    else:
        difference = as_design(first.to_sparse() - second.to_sparse())
    return Block(difference, np.ones(len(cases), np.intp), block.weights[cases])


def _pairs(block: Block, scores: Array) -> Array:
    """Return the rows of some cases, and of a control for each."""
    assert block.sets is not None
    pairs, rng = [np.empty((2, 0), np.intp)], np.random.default_rng(0)
    for chosen, runs, _ in informative_sets(block.sets, block.label):
        rows = np.arange(block.n_rows)[chosen]
        # By rising score, a set's controls and then its cases: the closest rivals meet between.
        rows = rows[np.lexsort((scores[rows], block.label[rows], block.sets[rows]))]
        n_cases = runs.spread(runs.sum(block.label[rows]))
        n_controls = runs.spread(runs.sizes) - n_cases
        first_case, place = runs.spread(runs.starts) + n_controls, np.arange(len(rows))
        large = np.flatnonzero(np.minimum(n_cases, n_controls) > _MOST_RIVALS)
        is_case = large >= first_case[large]
        for rival in range(_MOST_RIVALS):
            control = (place < first_case) & (rival < n_cases)
            case = (place >= first_case + _MOST_RIVALS) & (rival < n_controls)
            pairs.append(rows[np.array([first_case + rival, place])[:, control]])
            pairs.append(rows[np.array([place, first_case - 1 - rival])[:, case]])
            cases = np.where(is_case, large, first_case[large] + rng.integers(n_cases[large]))
            controls = first_case[large] - 1 - rng.integers(n_controls[large])
            pairs.append(rows[np.array([cases, np.where(is_case, controls, large)])])
    return np.hstack(pairs)
