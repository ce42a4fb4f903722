"""Learning the variances of a Gaussian prior from the evidence (PRML 3.5), without any folds.

A coefficient's prior variance is a sum of fixed shapes, each times a variance to learn. Maximising
the evidence overfits on small tables, where it switches terms off and on by chance. So each
variance is averaged over its posterior, under a log-normal prior that those of one kind share.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise

import numpy as np

from linsep.base.arrays import Array
from linsep.classifiers.additive.laplace import Laplace, overcount
from linsep.classifiers.additive.row_draw import RowDraw
from linsep.objective.families import Family
from linsep.objective.objective import Local, Objective
from linsep.objective.penalties import Penalty
from linsep.solvers.solution import Solution
from linsep.sources.source import Source

# Shapes have the variance 1 over the rows, so these are the logs of variances of log odds.
_LOG_VARIANCES = np.arange(-14.0, 6.0)[:, np.newaxis]
# The log-normal prior of a kind starts from this mean and deviation, which count as so many of its
# variances. On 30 real tables, a change of 1 in any of the four moved the log loss by under 0.2%.
_MEAN, _DEVIATION, _MEAN_COUNTS_AS, _DEVIATION_COUNTS_AS = -4.5, 3.5, 1, 3
_EM_STEPS = 10
# All variances move at once, and those of similar shapes would overshoot together.
_DAMPING = 0.5
# Updates end once they change the effective number of parameters by less than this share of it.
_SETTLED = 0.02
# Between updates, the mode is sought to within so much log density for each coupled column.
_ROUGH_GAIN, _ROUGH_STEPS = 0.01, 8
_LOG_ODDS_OF_SIGNAL, _DECISIVE = -1.0, 5.0


@dataclass(frozen=True)
class Group:
    """The columns of one term. Their prior variances are `fixed + variances @ shapes`."""

    shapes: Array  # a row for each variance
    kinds: tuple[str, ...]
    variances: Array
    fixed: Array | float = 0.0
    coef: Array | None = None  # a row for each column, once fitted

    @property
    def size(self) -> int:
        return int(self.shapes.shape[1])


@dataclass(frozen=True)
class Mode:
    """The posterior's mode for the learnt variances, and its curvature there."""

    groups: tuple[Group, ...]
    objective: Objective
    here: Local
    laplace: Laplace
    solution: Solution

    @property
    def parameters(self) -> Array:
        return self.here.parameters


def spans_of(groups: Sequence[Group]) -> list[slice]:
    """Each group's rows of the parameters, whose first is the intercept's."""
    return [slice(*ends) for ends in pairwise(accumulate((g.size for g in groups), initial=1))]


def learn_variances(
    source: Source,
    family: Family,
    groups: Sequence[Group],
    intercept: Array | None,
    most_updates: int,
    *,
    n_cases: float = 0,
    fit_intercept: bool = True,
    is_thorough: bool = False,
) -> Mode:
    """Alternate between the mode and the variances, from the groups' own. The mode stays rough."""
    prior, spans = _Prior(groups), spans_of(groups)

    def objective_for(variance: Array) -> Objective:
        penalty = Penalty.of(np.zeros(len(variance)), 1 / variance)
        return Objective(source, family, penalty, fit_intercept)

    objective = objective_for(prior.of_columns())
    start = objective.neutral()
    if intercept is not None:
        start[0] = intercept
    for group, span in zip(groups, spans, strict=True):
        start[span] = 0 if group.coef is None else group.coef
    draw = RowDraw(source, prior.sizes, max(n_cases, source.n_rows))
    here, laplace, is_settled = objective.evaluate(start), None, False
    for n_updates in range(most_updates + 1):
        is_last = is_settled or n_updates == most_updates
        is_exact = is_thorough and is_last
        # After the first steps the mode moves little, and one curvature serves two updates.
        if laplace is None or n_updates % 2 or is_exact:
            laplace = Laplace(objective, here.parameters, None if is_exact else draw)
        else:
            laplace.take_prior(objective)
        enough = _ROUGH_GAIN * len(laplace.coupled)
        here, solution = laplace.descend(here, enough, _ROUGH_STEPS)
        if is_last:
            break
        is_settled = prior.update(here.parameters[1:], laplace, overcount(family)) < _SETTLED
        before, objective = objective.penalty, objective_for(prior.of_columns())
        here = here.repenalised(before, objective.penalty)
    assert laplace is not None
    edges = np.cumsum([len(group.kinds) for group in groups])
    learnt = (
        replace(group, variances=variances, coef=here.parameters[span])
        for group, span, variances in zip(
            groups, spans, np.split(prior.variances, edges[:-1]), strict=True
        )
    )
    return Mode(tuple(learnt), objective, here, laplace, solution)


def averaged_with_null(mode: Mode) -> Mode:
    """Scale the variances by the probability that any column matters at all.

    Each variance is averaged on its own, which on pure noise leaves every curve a little life.
    """
    objective = mode.objective
    gain = objective.evaluate(objective.neutral()).value - mode.here.value
    log_odds = gain + mode.laplace.log_occam_factor() + _LOG_ODDS_OF_SIGNAL
    if log_odds > _DECISIVE:
        return mode
    penalty = objective.penalty.divided(1 / (1 + np.exp(min(-log_odds, _DECISIVE))))
    here = mode.here.repenalised(objective.penalty, penalty)
    mode.laplace.take_prior(objective := replace(objective, penalty=penalty))
    return replace(mode, objective=objective, here=here)


class _Prior:
    """All the groups' shapes as one list of entries, each with its column and its variance."""

    def __init__(self, groups: Sequence[Group]) -> None:
        self.variances = np.concatenate([group.variances for group in groups])
        self._fixed = np.concatenate([np.broadcast_to(g.fixed, g.size) for g in groups])
        names = [kind for group in groups for kind in group.kinds]
        self._kind = np.unique(names, return_inverse=True)[1].astype(np.intp)
        placed = zip(groups, spans_of(groups), strict=True)
        self._column = np.concatenate([np.nonzero(g.shapes)[1] + at.start - 1 for g, at in placed])
        self._scale = np.concatenate([group.shapes[group.shapes != 0] for group in groups])
        lengths = np.concatenate([np.count_nonzero(group.shapes, axis=1) for group in groups])
        self._starts = np.cumsum(lengths) - lengths
        self._owner = np.repeat(np.arange(len(lengths)), lengths)

    @property
    def sizes(self) -> Array:
        """A typical size for each coefficient, in its own units, whatever has been learnt."""
        return np.sqrt(np.bincount(self._column, self._scale, len(self._fixed)) + self._fixed)

    def of_columns(self) -> Array:
        parts = self._scale * self.variances[self._owner]
        learnt = np.bincount(self._column, parts, len(self._fixed))
        return np.where(self._fixed > 0, self._fixed, learnt)

    def update(self, coef: Array, laplace: Laplace, overcounted: float) -> float:
        """Move the variances. Return the relative change in the effective number of parameters.

        What the data says of a coefficient, apart from its own prior, is a Gaussian of some
        precision and precision times mean: the sparsity and quality of PRML 7.2.2.
        """
        if not len(self.variances):
            return 0.0
        prior, posterior = self.of_columns(), laplace.variances()[1:]
        sparsity = 1 / posterior - 1 / prior[:, np.newaxis]
        sparsity = np.maximum(sparsity, 1e-9 * laplace.curvature[1:])
        quality = coef / posterior

        others = prior[self._column] - self._scale * self.variances[self._owner]
        tried = np.maximum(others, 0) + self._scale * np.exp(_LOG_VARIANCES)
        log_evidence, freedom = np.zeros((2, len(tried), len(self.variances)))
        for s, q in zip(sparsity[self._column].T, quality[self._column].T, strict=True):
            shrinkage = 1 / (1 + tried * s)
            gains = np.square(q) * tried * shrinkage + np.log(shrinkage) / overcounted
            log_evidence += np.add.reduceat(gains, self._starts, axis=1) / 2
            freedom += np.add.reduceat(1 - shrinkage, self._starts, axis=1)
        # The one variance that shrinks as much as the posterior does on average.
        expected = (_posterior(log_evidence, self._kind) * freedom).sum(axis=0)
        above = np.clip((freedom < expected).sum(axis=0), 1, len(tried) - 1)
        own = np.arange(len(above))
        low, high = freedom[above - 1, own], freedom[above, own]
        way = np.clip((expected - low) / np.maximum(high - low, 1e-300), 0, 1)
        wanted = np.exp(_LOG_VARIANCES[above - 1, 0] + way)
        self.variances = self.variances ** (1 - _DAMPING) * wanted**_DAMPING

        old, new = (1 / (1 + each[:, np.newaxis] * sparsity) for each in (prior, self.of_columns()))
        return float(np.abs(new - old).sum() / ((1 - new).sum() + 1))


def _posterior(log_evidence: Array, kind: Array) -> Array:
    """Return each variance's posterior on the grid, with its kind's prior fitted by EM."""
    counts = np.bincount(kind)
    mean, spread = np.full(len(counts), _MEAN), np.full(len(counts), _DEVIATION**2)
    evidence, grid = np.exp(log_evidence - log_evidence.max(axis=0)), _LOG_VARIANCES[:, 0]
    for _ in range(_EM_STEPS + 1):
        posterior = evidence * np.exp(-np.square(_LOG_VARIANCES - mean) / (2 * spread))[:, kind]
        posterior /= posterior.sum(axis=0)
        sums, squares = (np.bincount(kind, grid**power @ posterior) for power in (1, 2))
        mean = (sums + _MEAN_COUNTS_AS * _MEAN) / (counts + _MEAN_COUNTS_AS)
        scatter = squares - 2 * mean * sums + counts * np.square(mean)
        spread = (scatter + _DEVIATION_COUNTS_AS * _DEVIATION**2) / (counts + _DEVIATION_COUNTS_AS)
    return np.asarray(posterior)
