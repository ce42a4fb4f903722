"""Laplace's approximation (PRML 4.4) for a ridge on many columns, few of which the data determines.

The Hessian is kept whole among the columns whose curvature rivals their prior precision, the
`coupled` ones, and as a diagonal elsewhere. Gradients are exact, and so is the mode.
"""

from collections import deque
from dataclasses import replace

import numpy as np
from scipy.linalg.lapack import dtrtri

from linsep.base.arrays import Array
from linsep.base.slices import even_slices
from linsep.classifiers.additive.row_draw import Lots, RowDraw
from linsep.designs import Dense, Design, SideBySide, parts_of
from linsep.designs.gridded import Gridded
from linsep.linalg.cholesky import unit_cholesky
from linsep.model.covariance import independent_variances
from linsep.objective.families import Family
from linsep.objective.hessian import block_scores, bordered_gram
from linsep.objective.objective import Local, Objective
from linsep.solvers.line_search import backtrack
from linsep.solvers.smooth.quasi_newton import Pair, apply_inverse, remember
from linsep.solvers.solution import Solution, Status, Step, record
from linsep.sources.source import Block

# A column is coupled if its curvature is this share of its prior precision. On 30 real tables,
# half the share gained 0.1% in log loss for a third more time.
_COUPLED_FROM, _MOST_COUPLED = 0.2, 600
# The same for a thorough approximation, from all rows, whose intervals are read to several digits.
_THOROUGHLY_FROM, _MOST_THOROUGHLY = 0.001, 2000
_FEWEST_OF_A_CLASS = 200  # more classes share the work of two, down to so many columns each
_ROWS_PER_COLUMN, _FEWEST_ROWS = 6, 500  # drawn to estimate the correlations of coupled columns
_DENSE_VALUES = 2**19
_FLAT = 1e-8  # the intercept's prior precision


class Laplace:
    """The posterior's curvature at some parameters, in a block for each score.

    Without a `draw` it is thorough: more columns are coupled, and all rows are used.
    """

    def __init__(self, objective: Objective, parameters: Array, draw: RowDraw | None) -> None:
        source, family, self.draw = objective.source, objective.family, draw
        # Of the loss alone, with the intercept's in row 0.
        self.curvature = source.sum_over(_diagonal, family, parameters)
        ridge = objective.penalty.ridge.diagonal
        columns = _coupled(self.curvature[1:].mean(axis=1) / ridge, family.n_scores, draw is None)
        rows, rates, lots = np.append(0, columns + 1), np.empty(0), None
        n_wanted = max(_ROWS_PER_COLUMN * len(rows), _FEWEST_ROWS)
        if draw is not None and 2 * n_wanted < draw.n_cases:
            variances = 1 / self._precision(objective)[rows]
            leverages = (self.curvature[rows] * variances).sum(axis=0)
            rates, lots = variances * (n_wanted / np.maximum(leverages, 1e-300)), draw.lots
        grams = source.sum_over(_grams, family, parameters, columns, rates, lots)
        first = 0 if objective.fit_intercept else 1
        self.coupled, self._grams = rows[first:], grams[:, first:, first:]
        self.take_prior(objective)

    def take_prior(self, objective: Objective) -> None:
        """Go on with another ridge, without a pass over the rows."""
        self._objective, precision = objective, self._precision(objective)
        self.independent = 1 / precision  # the variances, if no column were coupled
        if not objective.fit_intercept:
            self.independent[0] = 0
        # For each score, R such that RᵀR is the covariance of the coupled parameters.
        self.roots = [
            _inverse_root(gram, self.curvature[self.coupled, k], precision[self.coupled, k])
            for k, gram in enumerate(self._grams)
        ]

    def _precision(self, objective: Objective) -> Array:
        prior = np.append(_FLAT, objective.penalty.ridge.diagonal)
        return np.asarray(self.curvature + prior[:, np.newaxis])

    def solve(self, gradient: Array) -> Array:
        step = gradient * self.independent
        for k, root in enumerate(self.roots):
            step[self.coupled, k] = root @ gradient[self.coupled, k] @ root
        return self._objective.family.gauge(step)

    def solve_each(self, rows: Array) -> Array:
        """Multiply each row by the covariance of a model with one score."""
        result, (root,) = rows * self.independent[:, 0], self.roots
        result[:, self.coupled] = rows[:, self.coupled] @ root.T @ root
        return result

    def variances(self) -> Array:
        variances = self.independent.copy()
        for k, root in enumerate(self.roots):
            variances[self.coupled, k] = np.einsum("ij,ij->j", root, root)
        return variances

    def log_occam_factor(self) -> float:
        """Return the log of the posterior's volume over the prior's, given the intercept."""
        prior = 1 / self._objective.penalty.ridge.diagonal
        # The diagonal of a triangular root gives each variance given the later parameters.
        # The intercept's is then its own, and cancels against the model without features.
        variances = self.independent.copy()
        variances[self.coupled] = np.square([root.diagonal() for root in self.roots]).T
        total = np.log(variances[1:] / prior[:, np.newaxis]).sum()
        return float(total / (2 * overcount(self._objective.family)))

    def descend(self, here: Local, enough: float, max_iter: int) -> tuple[Local, Solution]:
        """Take L-BFGS steps, at least one, until the next would gain less than `enough`."""
        pairs: deque[Pair] = deque(maxlen=10)
        history: list[Step] = []
        status = Status.OUT_OF_ITERATIONS
        for iteration in range(max_iter):
            step = -apply_inverse(self.solve, pairs, here.gradient, rescales=False)
            decrement = -float(np.vdot(step, here.gradient)) / 2
            record(history, here.value, decrement / here.value)
            if decrement <= enough and iteration:
                status = Status.CONVERGED
                break
            there, length = backtrack(self._objective, here, step)
            if length == 0:
                status = Status.CONVERGED if decrement <= enough else Status.STALLED
                break
            remember(pairs, there.parameters - here.parameters, there.gradient - here.gradient)
            here = there
        return here, Solution(here.parameters, status, history)


def overcount(family: Family) -> float:
    """A softmax has one more score than it can tell apart, yet each has its own block here."""
    return family.n_scores / (family.n_scores - 1) if family.is_shift_invariant else 1.0


def _coupled(dominance: Array, n_scores: int, is_thorough: bool) -> Array:
    least, most = (
        (_THOROUGHLY_FROM, _MOST_THOROUGHLY) if is_thorough else (_COUPLED_FROM, _MOST_COUPLED)
    )
    most = max(int(most / n_scores ** (1 / 3)), _FEWEST_OF_A_CLASS)
    if len(dominance) > most:
        least = max(least, np.partition(dominance, -most - 1)[-most - 1] * (1 + 1e-6))
    return np.flatnonzero(dominance > least)


def _row_curvature(block: Block, family: Family, parameters: Array) -> Array:
    curvature = family.terms(block_scores(block, parameters), block.label).curvature
    return curvature * overcount(family)


def _diagonal(block: Block, family: Family, parameters: Array) -> Array:
    curvature = _row_curvature(block, family, parameters) * block.weights[:, np.newaxis]
    return np.vstack([curvature.sum(axis=0), block.design.squares(curvature)])


def _grams(
    block: Block, family: Family, parameters: Array, columns: Array, rates: Array, lots: Lots | None
) -> Array:
    """Each score's Hessian for some columns. With `lots`, from rows drawn by their leverage."""
    each = _row_curvature(block, family, parameters)
    design, curvature = block.design.take_columns(columns), each * block.weights[:, np.newaxis]
    if lots is not None:
        chances = each * (rates[0] + _squares_times(design, rates[1:]))
        rows, curvature = lots.draw(block, chances, curvature)
        design = design.take_rows(rows)
    grams = np.zeros((family.n_scores, len(columns) + 1, len(columns) + 1))
    for gram, weight in zip(grams, curvature.T, strict=True):
        used = np.flatnonzero(weight)
        for chunk in even_slices(len(used), len(used) * len(columns) // _DENSE_VALUES + 1):
            values = design.take_rows(used[chunk]).to_dense()
            gram += bordered_gram(Dense(values), weight[used[chunk]])
    return grams


def _squares_times(design: Design, coef: Array) -> Array:
    """Return the squared design times `coef`, or somewhat more between knots."""
    gridded, *others = parts_of(design)
    if isinstance(gridded, Gridded):
        squares = replace(gridded.products, functions=np.square(gridded.products.functions))
        gridded = Gridded(gridded.places, squares)
    return independent_variances(SideBySide([gridded, *others]), coef)


def _inverse_root(gram: Array, curvature: Array, precision: Array) -> Array:
    """Take only the correlations from `gram`, which may be a sample's."""
    if not len(gram):
        return gram
    scale = np.sqrt(curvature / precision / np.maximum(gram.diagonal(), 1e-300))
    lower = unit_cholesky(gram * scale * scale[:, np.newaxis])
    return np.asarray(dtrtri(lower.T)[0].T / np.sqrt(precision))
