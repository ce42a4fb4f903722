"""A linear classifier on basis functions that it chooses itself (PRML 4.3.1).

    score = intercept + Σ f(column) + Σ g(column, column) + any other columns' linear terms

Curves come first. Pairs then join in a few rounds, each ranked on what is left unexplained.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations
from math import prod

import numpy as np

from linsep.base.arrays import Array
from linsep.base.blas import serial_blas
from linsep.base.progress import report_progress
from linsep.classifiers.additive.coarsening import for_pairs, into_bins
from linsep.classifiers.additive.evidence import Group, Mode, averaged_with_null, learn_variances
from linsep.classifiers.additive.grid import Axes, Grid, with_coarser_axes, with_products
from linsep.classifiers.additive.monotone import (
    Constraints,
    Monotone,
    constrained_mode,
    shortfall_notice,
)
from linsep.classifiers.additive.pairs import best_pairs, cell_gains, pair_gains
from linsep.classifiers.additive.posterior import at_knots, saved_posterior
from linsep.classifiers.fit import Fit
from linsep.classifiers.glm.fit import convergence_notice
from linsep.model.covariance import Covariance
from linsep.model.rules import LinearRule
from linsep.objective.families import Family
from linsep.solvers.constants import DEFAULT_TOL
from linsep.solvers.solution import Status
from linsep.sources.source import Source

# The most updates of the variances: before pairs, after each round of them, and at the end.
_FIRST_UPDATES, _ROUND_UPDATES, _LAST_UPDATES = 4, 2, 6
_ROUNDS, _PAIRS_PER_ROUND = 4, 8
# The search for pairs takes time in proportion to the square of the columns that it looks at.
_MOST_SEARCHED, _MOST_SEARCHED_BY_CELL = 64, 10
# So many pairs may keep all their knots, each for so much log evidence, and beside the best of them
# not much less.
_MOST_SHARP, _SHARP_EVIDENCE, _MOST_TIMES_WEAKER = 3, 10.0, 5
_FEW_CELLS = 200  # about as many as two coarse axes have
_MAX_ITER = 500


@dataclass(frozen=True)
class Problem:
    """All but the rows. The source has the grid's axes first, then the columns of `others`."""

    grid: Grid
    others: Sequence[Group]
    centre: Array  # what was subtracted from the other columns
    family: Family
    n_cases: float  # the rows, in which one with a count stands for so many
    pairs: Sequence[Axes] | int | None = ()  # these, so many, or those that are likely
    monotone: Mapping[int, int] = field(default_factory=dict)  # a sign for some axes
    monotone_others: Mapping[int, int] = field(default_factory=dict)
    bins: bool = False
    fit_intercept: bool = True
    is_thorough: bool = False  # the posterior is read to several digits, and is saved whole
    tol: float = DEFAULT_TOL
    max_iter: int | None = None


@dataclass(frozen=True, kw_only=True)
class AdditiveFit(Fit):
    """The rule's columns are those of the grid's terms at their knots, then the others."""

    rule: LinearRule
    grid: Grid
    posterior: Covariance
    source: Source  # the rows, with a place on each of the grid's axes


@serial_blas()
def fit_additive(source: Source, problem: Problem) -> AdditiveFit:
    search = _Search(source, problem)
    wants_pairs = problem.pairs not in ((), 0) and len(problem.grid.axes) > 1
    if problem.bins or wants_pairs:
        search.learn(_FIRST_UPDATES)
    if problem.bins:
        search.merge_bins()
    if wants_pairs:
        search.add_pairs()
    return search.finish()


class _Search:
    """The terms so far, each with its variances and its coefficients."""

    mode: Mode

    def __init__(self, source: Source, problem: Problem) -> None:
        self.source, self.problem, self.grid = source, problem, problem.grid
        self.family = problem.family.for_classes(source.n_classes)
        self.groups = {term: self.grid.group(term) for term in self.grid.terms}
        self.others, self.intercept = list(problem.others), None
        # For each axis, the one that it is a coarser copy of, or else itself.
        self.origins = list(range(len(self.grid.axes)))
        self.current = list(self.origins)  # for each of the problem's axes, its copy in use
        self.coarser: dict[int, int] = {}  # the copies for pairs

    def learn(self, most_updates: int, is_thorough: bool = False) -> None:
        report_progress(f"Learning the smoothness of {len(self.groups):,} terms")
        if tuple(self.groups) != self.grid.terms:
            self.grid = replace(self.grid, terms=tuple(self.groups))
        self.mode = mode = learn_variances(
            self._columns(),
            self.family,
            [*self.groups.values(), *self.others],
            self.intercept,
            most_updates,
            n_cases=self.problem.n_cases,
            fit_intercept=self.problem.fit_intercept,
            is_thorough=is_thorough,
        )
        self.groups = dict(zip(self.groups, mode.groups, strict=False))
        self.others, self.intercept = list(mode.groups[len(self.groups) :]), mode.parameters[0]

    def _columns(self) -> Source:
        return with_products(self.source, self.grid.products, len(self.problem.centre))

    def _shape(self, axis: int) -> Array:
        """The axis's fitted main effect, if that is on the grid."""
        if (group := self.groups.get((axis,))) is None or group.coef is None:
            return np.zeros((len(self.grid.axes[axis].shares), 1))
        return self.grid.at_knots((axis,), group.coef)

    def _coarsen(self, coarser: dict[int, tuple | None]) -> dict[int, int]:
        """Add the axes that are given, and return the place of each one's copy, or its own."""
        given = {axis: copy for axis, copy in coarser.items() if copy is not None}
        places = {axis: len(self.origins) + i for i, axis in enumerate(given)}
        self.source, self.grid = with_coarser_axes(self.source, self.grid, given)
        self.origins += [self.origins[axis] for axis in given]
        return {axis: places.get(axis, axis) for axis in coarser}

    def merge_bins(self) -> None:
        information = float(self.mode.laplace.curvature[0].mean())
        pairs = self.problem.pairs
        paired = {axis for pair in pairs for axis in pair} if isinstance(pairs, Sequence) else ()
        copies = self._coarsen(
            {
                i: into_bins(axis, self._shape(i), information, i in paired)
                for i, axis in enumerate(self.grid.axes)
            }
        )
        self.current = [copies[axis] for axis in self.current]
        terms = [(copies[axis],) for (axis,) in self.groups]
        self.groups = {term: self.grid.group(term) for term in terms}
        self.learn(_FIRST_UPDATES)

    def add_pairs(self) -> None:
        if isinstance(wanted := self.problem.pairs, Sequence):
            self._add([tuple(self.current[axis] for axis in pair) for pair in wanted])
        elif len(searched := self._most_important()) > 1:
            self._search_pairs(sorted(searched), wanted)
            if wanted is None and not self.problem.monotone:
                self._add_sharp_pairs(sorted(searched[:_MOST_SEARCHED_BY_CELL]))

    def _most_important(self) -> list[int]:
        """A column of very many levels has its main effect beside the grid, and always counts."""
        axes = {i: self.grid.axes[i] for i in self.current if len(self.grid.axes[i].functions)}
        importance = {
            i: axis.shares @ np.abs(self._shape(i)).sum(axis=1) if (i,) in self.groups else np.inf
            for i, axis in axes.items()
        }
        return sorted(axes, key=lambda i: -importance[i])[:_MOST_SEARCHED]

    def _search_pairs(self, axes: list[int], count: int | None) -> None:
        is_open, n_taken = ~np.tri(len(axes), dtype=bool), 0
        per_round = max(_PAIRS_PER_ROUND, -(-(count or 0) // _ROUNDS))
        for n_rounds in range(_ROUNDS):
            most = per_round if count is None else min(per_round, count - n_taken)
            if not most or not is_open.any():
                return
            if n_rounds:
                self.learn(_ROUND_UPDATES)
            report_progress("Looking for pairs")
            gains = pair_gains(self._columns(), self.mode, self.grid, axes)
            is_open &= np.isfinite(gains)
            found = best_pairs(gains, is_open, most, n_taken if count is None else None)
            if not found:
                return
            is_open[tuple(np.transpose(found))] = False
            self._add([(axes[a], axes[b]) for a, b in found])
            n_taken += len(found)

    def _add_sharp_pairs(self, axes: list[int]) -> None:
        """A pair that varies from cell to cell shows no smooth trend, and needs all its knots."""
        if tuple(self.groups) != self.grid.terms:
            self.learn(_ROUND_UPDATES)
        pairs = [pair for pair in combinations(axes, 2) if pair not in self.groups]
        gains = cell_gains(self._columns(), self.mode, self.grid, pairs) if pairs else np.empty(0)
        for best in np.argsort(-gains, kind="stable")[:_MOST_SHARP]:
            if gains[best] > max(_SHARP_EVIDENCE, gains.max() / _MOST_TIMES_WEAKER):
                pair = pairs[best]
                coarse = self.groups.pop(tuple(self.coarser.get(i, i) for i in pair), None)
                group = self.grid.group(pair)
                self.groups[pair] = replace(group, variances=coarse.variances) if coarse else group

    def _add(self, pairs: list[Axes]) -> None:
        """Give pairs coarser axes, unless they have few cells, as a number and a flag do."""
        axes = self.grid.axes
        pairs = [pair for pair in pairs if all(map(len, self.grid.functions(pair)))]
        large = [p for p in pairs if prod(axes[i].factor.n_columns for i in p) > _FEW_CELLS]
        new = sorted({axis for pair in large for axis in pair} - self.coarser.keys())
        # Each cell of a pair may need a constraint, so then pairs get the fewest knots.
        n_cases = 0 if self.problem.monotone else self.problem.n_cases
        self.coarser |= self._coarsen({i: for_pairs(axes[i], self._shape(i), n_cases) for i in new})
        for pair in pairs:
            term = tuple(self.coarser[axis] for axis in pair) if pair in large else pair
            self.groups[term] = self.grid.group(term)

    def finish(self) -> AdditiveFit:
        problem = self.problem
        self.learn(_LAST_UPDATES, problem.is_thorough)
        mode, grid, max_iter = self.mode, self.grid, problem.max_iter or _MAX_ITER
        if all(group.kinds for group in self.others):  # or some columns have a prior of their own
            mode = mode if problem.is_thorough else averaged_with_null(mode)
        report_progress("Fitting")
        here, solution = mode.laplace.descend(mode.here, problem.tol * mode.here.value, max_iter)
        mode = replace(mode, here=here, solution=solution)
        constraints = self._constraints(mode)
        mode = constrained_mode(mode, constraints, max_iter)
        intercept, *terms = at_knots(grid, mode, mode.parameters, problem.centre)
        constraints.repair(mode.parameters, terms)
        rule = LinearRule.from_parameters(np.vstack([intercept, *terms]), self.family.link)
        notices = []
        if solution.status is not Status.CONVERGED:
            notices.append(convergence_notice(solution, problem.tol))
        elif mode.solution.status is not Status.CONVERGED:
            notices.append(shortfall_notice())
        return AdditiveFit(
            rule=rule,
            notices=tuple(notices),
            history=mode.solution.history,
            grid=grid,
            posterior=saved_posterior(mode, grid, problem.centre, problem.is_thorough),
            source=self.source,
        )

    def _constraints(self, mode: Mode) -> Constraints:
        terms, curves = self.grid.terms, []
        for axis, sign in self.problem.monotone.items():
            pairs = {
                number: side
                for number, term in enumerate(terms)
                for side, own in enumerate(term)
                if len(term) == 2 and self.origins[own] == axis
            }
            curves.append(Monotone(terms.index((self.current[axis],)), sign, pairs))
        first = len(mode.parameters) - len(self.problem.centre)
        slopes = {first + column: sign for column, sign in self.problem.monotone_others.items()}
        return Constraints(self.grid, mode, curves, slopes)
