"""Which preconditioner L-BFGS gets next, and from how many rows."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from linsep.base.arrays import Array
from linsep.base.errors import NotFiniteError
from linsep.base.threads import parallel_map
from linsep.designs import Dense, Design, Rows
from linsep.linalg.cholesky import Cholesky
from linsep.model.links import LOGIT
from linsep.model.rules import linear_scores
from linsep.objective.families import Family
from linsep.objective.hessian import block_scores, bordered_gram, single_gram, sum_over_columns
from linsep.objective.objective import Local, Objective
from linsep.solvers import constants as const
from linsep.solvers.costs import Costs
from linsep.solvers.smooth.preconditioners import (
    Preconditioner,
    Solve,
    block_diagonal,
    centred_diagonal,
    close_classes,
    full_hessian,
)
from linsep.sources.source import Block, MemorySource, add_up

_GRAM_WORTH_A_TRY = 4e6  # in nanoseconds; a try in single precision may be wasted

# A block's design, the rows drawn from it, and their weights in a Hessian.
Draw = tuple[Design, Rows, Array]


class PreconditionerSchedule:
    """Makes the best preconditioner that takes about as long as the iterations so far.

    Easy problems end before a costly one is made, and hard ones spend at most half their time
    on them. Costs are in iterations.
    """

    def __init__(
        self, objective: Objective, seed: int, first: Preconditioner | None = None
    ) -> None:
        self._objective, self._seed = objective, seed
        self._factor = first and first.factor  # of the last full Hessian
        self._costs = costs = Costs.of(objective)
        # Start with as many rows as one iteration's time allows, but several to a column.
        affordable = costs.n_rows * costs.iteration / costs.n_scores / costs.gram(costs.n_rows)
        least = const.SAMPLED_ROWS_PER_COLUMN * costs.size
        self._n_rows = costs.n_rows if costs.wants_every_row else max(least, affordable)
        self.is_exact, source = False, objective.source
        is_array = isinstance(source, MemorySource) and type(next(source.blocks()).design) is Dense
        is_costly = costs.gram(costs.n_rows) > _GRAM_WORTH_A_TRY
        self._is_single = is_array and is_costly and costs.size >= const.SINGLE_COLUMNS

    def make_exact(self) -> None:
        """From here on, use all rows, and pool no classes."""
        self.is_exact, self._n_rows = True, self._costs.n_rows
        self._is_single = False

    def is_quick(self, cost: float) -> bool:
        """Whether a new Hessian of one score on dense rows is worth trying at once."""
        costs = self._costs
        is_full = self._factor is not None and costs.n_scores == 1 and costs.is_dense
        return is_full and cost <= const.QUICK_HESSIAN

    def next_after(self, n_iterations: int) -> tuple[float, Callable[[Local], Preconditioner]]:
        """Return the cost of the next preconditioner, and the function that makes it."""
        costs, n_rows = self._costs, self._n_rows
        choices = [(costs.full(n_rows * costs.n_scores), self._full)]
        if costs.n_scores > 1:
            share = const.SINGLE_COST if self._is_single else 1.0
            choices += [(share * costs.by_class(n_rows), self._by_class)]
        if costs.n_scores > 1 and not self.is_exact:
            choices += [(costs.pooled(n_rows), self._pooled)]
        if not costs.is_dense:
            choices += [(costs.split, self._split)]
        budget = const.BUDGET_WHEN_EXACT if self.is_exact else const.BUDGET
        for cost, make in choices:
            if cost <= (budget + n_iterations) * costs.iteration:
                return 0.5 + cost / costs.iteration, make
        return const.DIAGONAL_COST, self._diagonal

    def _full(self, here: Local) -> Preconditioner:
        rate = self._rate(self._n_rows * self._costs.n_scores, here.curvature.sum())
        probes = self._probes(rate)
        self._is_single &= self._costs.n_scores == 1  # a softmax's pairs of classes stay in double
        arguments = rate, self._seed, probes, self._is_single
        hessian = self._objective.penalised(self._sum(_sampled_hessian, here, *arguments))
        made = full_hessian(hessian, self._objective.family) if self._fits(hessian) else None
        if made is None or not self._is_precise(made.factor):
            self._is_single = False
            return self._full(here)
        self._n_rows *= const.FULL_SAMPLE_GROWTH if probes is None else const.LEVERAGE_SAMPLE_GROWTH
        self._factor = made.factor
        return made

    def _probes(self, rate: float) -> Array | None:
        """Return parameters whose scores' squares add up to about a row's relative leverage."""
        family, size = self._objective.family, self._costs.size
        if self._factor is None or family.n_scores > 1 or family.n_extra or np.isinf(rate):
            return None
        # Without an intercept, the factor lacks the total curvature.
        if not (self._objective.fit_intercept and self._costs.is_dense):
            return None
        signs = np.random.default_rng(self._seed).choice([-1.0, 1.0], (size, const.LEVERAGE_PROBES))
        return self._factor.draws(signs) * (self._factor.lower[0, 0] / np.sqrt(signs.size))

    def _fits(self, hessian: Array) -> bool:
        """Whether the sums stayed within the range of the precision that they were made in."""
        diagonal = hessian.diagonal()
        return not self._is_single or bool(diagonal.min() > 1e-20 and diagonal.max() < 1e30)

    def _is_precise(self, factor: Cholesky | None) -> bool:
        """Whether rounding has left the curvature of the flattest direction as it is."""
        assert factor is not None
        return not self._is_single or factor.least_eigenvalue() > const.SINGLE_EIGENVALUE

    def _by_class(self, here: Local) -> Preconditioner:
        objective, source, n_scores = self._objective, self._objective.source, len(here.curvature)
        members, totals = np.eye(n_scores), here.curvature
        if objective.family.is_shift_invariant and n_scores > 3:
            stride = source.n_rows // (const.CONFUSION_ROWS * n_scores) | 1
            confusion = self._sum(_confusion, here, stride)
            members = close_classes(confusion)
            groups = members[:, n_scores:]
            totals = np.append(totals, (confusion @ groups * (1 - groups)).sum(axis=0))
        arguments = [self._rate(self._n_rows, total) for total in totals], self._seed, members
        # In memory, threads take a group each, which spares them a sum of all groups' blocks.
        is_held = isinstance(source, MemorySource)
        drawn = self._sum(_class_draws if is_held else _sampled_class_blocks, here, *arguments)

        def factorise(k: int) -> Cholesky | None:
            block = _gram([each[k] for each in drawn], self._is_single) if is_held else drawn[k]
            size = members[:, k].sum()  # the penalty is on what is left of a step by `gauge`
            share = 1 if size == 1 else size * (1 - size / n_scores)
            block = share * objective.penalised(block / share)
            factor = Cholesky(block) if self._fits(block) else None
            return factor if factor and self._is_precise(factor) else None

        factors = parallel_map(factorise, range(len(totals)), source.n_threads)
        if not all(factors):
            self._is_single = False
            return self._by_class(here)
        self._n_rows *= const.CLASS_SAMPLE_GROWTH
        solve = block_diagonal(list(filter(None, factors)), members)
        return self._gauged(solve, const.SAFETY_BY_CLASS)

    def _pooled(self, here: Local) -> Preconditioner:
        """Let the classes share one scatter matrix, each about its own mean, as in LDA."""
        rate = self._rate(self._n_rows, here.curvature.sum())
        gram, sums = self._sum(_sampled_pooled_sums, here, rate, self._seed)
        if not np.isfinite(gram.trace()):
            raise NotFiniteError
        means = self._means(sums[1:], sums[0])
        scatter = (gram - means @ sums[1:].T) / max(sums[0].sum(), const.TINY)
        # Along these axes, both the scatter and the penalty are diagonal.
        ridge = self._objective.penalty.ridge.diagonal + 1e-10 * gram.diagonal()
        scale = np.where(ridge > const.TINY, ridge, 1.0) ** -0.5
        variances, axes = np.linalg.eigh(scatter * scale * scale[:, np.newaxis])
        diagonal = 1 + np.outer(np.maximum(variances, 0), here.curvature)
        solve = centred_diagonal(here.curvature, means, diagonal, axes * scale[:, np.newaxis])
        return self._gauged(solve, const.SAFETY_POOLED)

    def _diagonal(self, here: Local) -> Preconditioner:
        solve = centred_diagonal(here.curvature, *self._means_and_diagonal(here))
        return self._gauged(solve, const.SAFETY_DIAGONAL)

    def _split(self, here: Local) -> Preconditioner:
        """Be exact among the few columns that most rows share, and diagonal for the others."""
        objective, l2 = self._objective, self._objective.penalty.ridge.diagonal
        means, diagonal = self._means_and_diagonal(here)
        # The common columns are those whose curvature most outweighs their penalty.
        dominance = diagonal.max(axis=1) / np.maximum(l2, 1e-100)
        if not l2.all():
            dominance[l2 == 0] = 1e100 * objective.source.sum_over(_rough_counts)[l2 == 0]
        n_common = const.COMMON_COLUMNS
        columns = np.sort(np.argpartition(-dominance, min(n_common, len(l2) - 1))[:n_common])
        rates = [self._rate(const.COMMON_ROWS, total) for total in here.curvature]
        members = np.eye(len(rates))
        blocks = self._sum(_sampled_class_blocks, here, rates, self._seed, members, columns)
        # Where the sample has missed a column's rows, the exact diagonal makes up for it.
        exact = diagonal[columns] + np.square(means[columns]) * here.curvature
        places = np.arange(1, len(columns) + 1)
        blocks[:, places, places] = np.maximum(blocks[:, places, places] + l2[columns], exact.T)
        if not objective.fit_intercept:
            blocks[:, 0, 1:] = blocks[:, 1:, 0] = 0
        diagonal[columns] = np.inf
        rare = centred_diagonal(np.full_like(here.curvature, np.inf), means, diagonal)
        common, rows = (
            block_diagonal(list(map(Cholesky, blocks)), members),
            np.append(0, columns + 1),
        )

        def solve(gradient: Array) -> Array:
            step = rare(gradient)
            step[rows] += common(gradient[rows])
            return step

        return self._gauged(solve, const.SAFETY_SPLIT)

    def _gauged(self, solve: Solve, safety: float) -> Preconditioner:
        gauge = self._objective.family.gauge
        return Preconditioner(lambda gradient: gauge(solve(gradient)), safety)

    def _means_and_diagonal(self, here: Local) -> tuple[Array, Array]:
        sums, squares = self._sum(_diagonal_sums, here)
        if not np.isfinite(squares.sum()):
            raise NotFiniteError
        means = self._means(sums, here.curvature)
        scatter = np.maximum(squares - means * sums, 1e-12 * squares)
        return means, scatter + self._objective.penalty.ridge.diagonal[:, np.newaxis]

    def _means(self, sums: Array, totals: Array) -> Array:
        return sums / np.maximum(totals, const.TINY) * self._objective.fit_intercept

    def _rate(self, n_wanted: float, total_curvature: float) -> float:
        """Return the chance of a row for each unit of its curvature."""
        is_most = 2 * n_wanted > self._costs.n_rows
        return np.inf if is_most else n_wanted / max(total_curvature, const.TINY)

    def _sum(self, function: Any, here: Local, *arguments: Any) -> Any:
        objective = self._objective
        self._seed += 1
        return objective.source.sum_over(function, objective.family, here.parameters, *arguments)


def _scores_and_curvature(block: Block, family: Family, parameters: Array) -> tuple[Array, Array]:
    scores, terms = family.row_terms(block, parameters)
    return scores, terms.curvature * block.weights[:, np.newaxis]


def _draw(curvature: Array, rate: float, rng: np.random.Generator) -> tuple[Any, Array]:
    """Pick rows in proportion to their curvature; return them, and their inverse chances."""
    if np.isinf(rate):
        return slice(None), np.ones(len(curvature))
    rows = np.flatnonzero(rng.random(len(curvature)) < rate * curvature)
    return rows, 1 / np.minimum(rate * curvature[rows], 1)


def _sampled_hessian(
    block: Block,
    family: Family,
    parameters: Array,
    rate: float,
    seed: int,
    probes: Array | None,
    is_single: bool,
) -> Array | None:
    if probes is None:
        scores, curvature = _scores_and_curvature(block, family, parameters)
        importance = curvature.sum(axis=1)
    else:
        # A sample by curvature alone would miss the rows with a rare flag or a huge value.
        both = linear_scores(block.design, np.hstack([parameters, probes]))
        scores = both[:, :1] if block.offset is None else both[:, :1] + block.offset.reshape(-1, 1)
        curvature = family.terms(scores, block.label).curvature * block.weights[:, np.newaxis]
        leverage = np.einsum("ij,ij->i", both[:, 1:], both[:, 1:])
        importance = curvature[:, 0] * (0.25 + 0.75 * np.fmin(leverage, 1e100))
    rows, scale_up = _draw(importance, rate, np.random.default_rng([seed, block.start]))
    if family.n_scores == 1 and family.is_rowwise:
        return _gram([(block.design, rows, curvature[rows, 0] * scale_up)], is_single)
    drawn = block.take(rows)
    drawn = replace(drawn, weight=drawn.weights * scale_up)
    if not family.is_rowwise:
        return family.derivatives(drawn, parameters, with_hessian=True).hessian
    return family.hessian(drawn, scores[rows], curvature[rows] * scale_up[:, np.newaxis])


def _sampled_class_blocks(
    block: Block,
    family: Family,
    parameters: Array,
    rates: list[float],
    seed: int,
    members: Array,
    columns: Array | None = None,
) -> Array:
    design = block.design if columns is None else block.design.take_columns(columns)
    blocks = np.empty((len(rates), design.shape[1] + 1, design.shape[1] + 1))
    (draws,) = _class_draws(block, family, parameters, rates, seed, members)
    for k, (_, rows, weight) in enumerate(draws):
        drawn = design.take_rows(rows)
        blocks[k] = bordered_gram(drawn if columns is None else Dense(drawn.to_dense()), weight)
    return blocks


def _class_draws(
    block: Block, family: Family, parameters: Array, rates: list[float], seed: int, members: Array
) -> list[list[Draw]]:
    scores, curvature = _scores_and_curvature(block, family, parameters)
    curvatures, rng = list(curvature.T), np.random.default_rng([seed, block.start])
    if (groups := members[:, family.n_scores :]).size:
        proba = LOGIT.proba(scores)
        curvatures += list((proba @ groups * (proba @ (1 - groups))).T * block.weights)
    draws = []
    for own, rate in zip(curvatures, rates, strict=True):
        rows, scale_up = _draw(own, rate, rng)
        draws.append((block.design, rows, own[rows] * scale_up))
    return [draws]


def _gram(draws: list[Draw], is_single: bool) -> Array:
    return add_up(
        single_gram(design, np.arange(design.shape[0])[rows], weight)
        if is_single and isinstance(design, Dense)
        else bordered_gram(design.take_rows(rows), weight)
        for design, rows, weight in draws
    )


def _confusion(block: Block, family: Family, parameters: Array, stride: int) -> Array:
    some = block.take(slice(0, None, stride))
    proba = LOGIT.proba(block_scores(some, parameters))
    return proba.T * (stride * some.weights) @ proba


def _sampled_pooled_sums(
    block: Block, family: Family, parameters: Array, rate: float, seed: int
) -> tuple[Array, Array]:
    _, curvature = _scores_and_curvature(block, family, parameters)
    rows, scale_up = _draw(curvature.sum(axis=1), rate, np.random.default_rng([seed, block.start]))
    drawn, weights = block.design.take_rows(rows), curvature[rows] * scale_up[:, np.newaxis]
    return drawn.gram(weights.sum(axis=1)), sum_over_columns(drawn, weights)


def _rough_counts(block: Block) -> Array:
    """Count each column's values other than 0 in some of the rows."""
    some = block.design.take_rows(slice(0, None, block.n_rows // 1000 | 1)).to_sparse()
    return np.bincount(some.indices, minlength=some.shape[1])


def _diagonal_sums(block: Block, family: Family, parameters: Array) -> tuple[Array, Array]:
    _, curvature = _scores_and_curvature(block, family, parameters)
    sums, squares = block.design.rmatvec(curvature), block.design.squares(curvature)
    if n_extra := family.n_extra:  # their columns are empty, so the family is asked
        alone = replace(block, design=block.design.take_columns(np.arange(len(sums))[-n_extra:]))
        others = block_scores(block, parameters)[:, 0] - parameters[0, 0]
        own = np.vstack([parameters[:1], parameters[-n_extra:]])
        hessian = family.derivatives(replace(alone, offset=others), own, True).hessian
        assert hessian is not None
        sums[-n_extra:, 0], squares[-n_extra:, 0] = hessian[0, 1:], hessian.diagonal()[1:]
    return sums, squares
