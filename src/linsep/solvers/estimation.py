"""Estimating the curvature, and what an estimate costs beside a pass over the rows."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from linsep.data.designs import Array
from linsep.data.sources import Block
from linsep.objective.hessian import block_hessian, block_scores, bordered_gram
from linsep.objective.losses import Loss
from linsep.objective.objective import Local, Objective
from linsep.solvers.curvature import ClassCurvature, Curvature, DiagonalCurvature, FullCurvature

# No stand-in for the Hessian holds more numbers than this (512 MB).
MAX_HESSIAN_VALUES = 2**26


@dataclass(frozen=True)
class Costs:
    """Rough times in nanoseconds. They come from shapes, not clocks, so that fits repeat."""

    n_rows: int
    size: int  # parameters to a score
    n_scores: int
    width: float  # stored values to a row

    @staticmethod
    def of(objective: Objective) -> "Costs":
        source = objective.source
        return Costs(source.n_rows, *objective.shape, source.census.n_values / source.n_rows)

    @property
    def is_dense(self) -> bool:
        return self.width > self.size / 2 - 1

    @property
    def iteration(self) -> float:
        k = self.n_scores
        per_value = 0.5 + 0.07 * k if self.is_dense else 1.5 + 0.5 * k
        return 5e4 + self.n_rows * (self.width * per_value + 15 * k) + 40 * self.size * k

    @property
    def suits_newton(self) -> bool:
        return self.full(self.n_rows) < max(2 * self.iteration, 1e6)

    @property
    def wants_every_row(self) -> bool:
        """Short sparse rows make the exact Hessian cheap, and a sample misses their rare levels."""
        return not self.is_dense and self.full(self.n_rows) < 4 * self.iteration

    def gram(self, n_rows: float) -> float:
        per_pair = 0.015 if self.is_dense else 1.0
        rows = min(n_rows, self.n_rows)
        return 2e4 + rows * self.width * (2 + self.width * per_pair) + 5 * self.size**2

    def full(self, n_rows: float) -> float:
        k = self.n_scores
        if (k * self.size) ** 2 > MAX_HESSIAN_VALUES:
            return np.inf
        return max(k * (k - 1) / 2, 1) * self.gram(n_rows) + _factorisation(k * self.size)

    def by_class(self, n_rows: float) -> float:
        if self.n_scores * self.size**2 > MAX_HESSIAN_VALUES:
            return np.inf
        return self.n_scores * (self.gram(n_rows) + _factorisation(self.size))


def _factorisation(size: int) -> float:
    return 0.01 * size**3 + 10 * size**2


class CurvatureSupply:
    """Makes stand-ins for the Hessian on demand, each from more rows than the last."""

    def __init__(self, objective: Objective, seed: int) -> None:
        self._objective, self._seed = objective, seed
        self._costs = costs = Costs.of(objective)
        # Start with as many rows as one iteration's time buys, but several to a column.
        affordable = costs.n_rows * costs.iteration / costs.n_scores / costs.gram(costs.n_rows)
        self._n_rows = costs.n_rows if costs.wants_every_row else max(8.0 * costs.size, affordable)

    @property
    def _is_full(self) -> bool:
        costs = self._costs
        cheap = max(10 * costs.iteration, 3 * costs.by_class(self._n_rows))
        return costs.n_scores == 1 or costs.full(self._n_rows * costs.n_scores) < cheap

    @property
    def cost(self) -> float:
        """How many iterations the next estimate is worth."""
        costs = self._costs
        if self._is_full:
            return 0.5 + costs.full(self._n_rows * costs.n_scores) / costs.iteration
        return 0.5 + min(costs.by_class(self._n_rows) / costs.iteration, _DIAGONAL_LASTS)

    def first(self, here: Local) -> Curvature:
        """Easy problems end before a costly estimate would pay for itself."""
        return self.next(here) if self.cost < 8 else self._diagonal(here)

    def next(self, here: Local) -> Curvature:
        objective, costs = self._objective, self._costs
        if np.isinf(costs.by_class(self._n_rows)):
            return self._diagonal(here)
        is_full, n_rows = self._is_full, self._n_rows
        self._seed += 1
        self._n_rows *= 4 if costs.n_scores == 1 else 1.5
        if is_full:
            rate = _rate(n_rows * costs.n_scores, costs.n_rows, here.curvature.sum())
            hessian = self._sum(_sampled_hessian, here, rate, self._seed)
            return FullCurvature(objective.penalised(hessian), objective.shape)
        rates = [_rate(n_rows, costs.n_rows, total) for total in here.curvature]
        blocks = self._sum(_sampled_class_blocks, here, rates, self._seed)
        for block in blocks:
            objective.penalised(block)
        return ClassCurvature(blocks, getattr(objective.source, "n_threads", 1))

    def _diagonal(self, here: Local) -> Curvature:
        objective = self._objective
        sums, squares = self._sum(_diagonal_sums, here)
        means = sums / np.maximum(here.curvature, 1e-300) * objective.fit_intercept
        scatter = np.maximum(squares - means * sums, 1e-12 * squares)
        diagonal = scatter + objective.penalty.l2[:, np.newaxis]
        return DiagonalCurvature(here.curvature, means, diagonal)

    def _sum(self, function: Any, here: Local, *arguments: Any) -> Any:
        objective = self._objective
        return objective.source.sum_over(function, objective.loss, here.parameters, *arguments)


_DIAGONAL_LASTS = 40.0


def _rate(n_wanted: float, n_rows: int, total_curvature: float) -> float:
    """The chance of a row for each unit of its curvature."""
    return np.inf if 2 * n_wanted > n_rows else n_wanted / max(total_curvature, 1e-300)


def _scores_and_curvature(block: Block, loss: Loss, parameters: Array) -> tuple[Array, Array]:
    scores = block_scores(block, parameters)
    return scores, loss.terms(scores, block.label).curvature * block.weights[:, np.newaxis]


def _draw(curvature: Array, rate: float, rng: np.random.Generator) -> tuple[Any, Array]:
    """Pick rows in proportion to their curvature; return them, and what each stands for."""
    if np.isinf(rate):
        return slice(None), np.ones(len(curvature))
    rows = np.flatnonzero(rng.random(len(curvature)) < rate * curvature)
    return rows, 1 / np.minimum(rate * curvature[rows], 1)


def _sampled_hessian(block: Block, loss: Loss, parameters: Array, rate: float, seed: int) -> Array:
    scores, curvature = _scores_and_curvature(block, loss, parameters)
    rows, share = _draw(curvature.sum(axis=1), rate, np.random.default_rng([seed, block.start]))
    drawn = block.take(rows)
    drawn = replace(drawn, weight=drawn.weights * share)
    return block_hessian(drawn, loss, scores[rows], curvature[rows] * share[:, np.newaxis])


def _sampled_class_blocks(
    block: Block, loss: Loss, parameters: Array, rates: list[float], seed: int
) -> Array:
    _, curvature = _scores_and_curvature(block, loss, parameters)
    rng = np.random.default_rng([seed, block.start])
    blocks = np.empty((loss.n_scores, len(parameters), len(parameters)))
    for k, rate in enumerate(rates):
        rows, share = _draw(curvature[:, k], rate, rng)
        blocks[k] = bordered_gram(block.design.take_rows(rows), curvature[rows, k] * share)
    return blocks


def _diagonal_sums(block: Block, loss: Loss, parameters: Array) -> tuple[Array, Array]:
    _, curvature = _scores_and_curvature(block, loss, parameters)
    return block.design.rmatvec(curvature), block.design.squares(curvature)
