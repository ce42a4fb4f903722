"""One model at many strengths of penalty, each fit starting from a neighbour."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, TypeVar

import numpy as np

from linsep.base.arrays import Array
from linsep.base.errors import InputError
from linsep.base.notices import Notice
from linsep.classifiers.glm.problem import GlmProblem
from linsep.model.rules import LinearRule
from linsep.objective.penalties import Penalty
from linsep.objective.penalties.lasso import Lasso
from linsep.solvers.constants import MAX_ITER
from linsep.solvers.solution import Solution, Status
from linsep.solvers.table import choose, minimise

Point = TypeVar("Point")

# No ridge coefficient is ever 0, so its path starts where this elastic net's would, as in glmnet.
_LEAST_L1_RATIO = 1e-3


@dataclass(frozen=True)
class PathPoint:
    """The fit at one C. Only the columns in use are stored, so long paths stay small."""

    C: float
    columns: Array | slice
    coef: Array
    intercept: Array
    link: str | None
    n_columns: int
    n_iter: int
    converged: bool
    spacings: Array | None

    @property
    def rule(self) -> LinearRule:
        coef = np.zeros((len(self.intercept), self.n_columns))
        coef[:, self.columns] = self.coef
        return LinearRule(coef, self.intercept, link=self.link, spacings=self.spacings)


class PathFitter:
    """Fits a problem at any C. Call its methods inside `serial_blas()`."""

    def __init__(
        self, problem: GlmProblem, l1_ratio: float, tol: float, max_iter: int | None = None
    ) -> None:
        self.problem, self.l1_ratio = problem, l1_ratio
        self.tol, self.max_iter = tol, max_iter or MAX_ITER
        self.points: dict[float, PathPoint] = {}
        if not problem.factor.any():
            raise InputError("Every penalty_factor is 0, so C has nothing to act on.")
        self._objective = problem.objective(1.0, l1_ratio)
        self._options = options = problem.options(tol, max_iter)
        solver = choose(self._objective, replace(options, is_path=True))
        self._path = solver.path(self._objective, options) if solver.path else None
        self._entry: tuple[float, Solution] | None = None
        self._latest: tuple[float, Array] | None = None

    def entry_c(self) -> float:
        """Return the largest C at which every penalised coefficient is 0."""
        problem, objective = self.problem, self._objective
        strength = problem.factor * problem.scale * max(self.l1_ratio, _LEAST_L1_RATIO)
        strength = np.pad(strength, (0, problem.family.n_extra))
        is_penalised, none = strength > 0, Penalty.none(len(strength))
        unpenalised = replace(objective, penalty=none)
        empty = Solution(objective.neutral(), Status.CONVERGED)
        gradient = np.abs(unpenalised.evaluate(empty.parameters).gradient).max(axis=1)
        # Unpenalised columns, or an offset, leave something to fit before anything else enters.
        if not is_penalised.all() or gradient[0] > 1e-11 * problem.source.totals.by_class.sum():
            barred = replace(
                objective, penalty=replace(none, separable=Lasso(np.where(is_penalised, 1e100, 0)))
            )
            empty = minimise(barred, empty.parameters, replace(self._options, tol=1e-15))
            gradient = np.abs(unpenalised.evaluate(empty.parameters).gradient).max(axis=1)
        largest = np.max(gradient[1:][is_penalised] / strength[is_penalised], initial=0)
        self._entry = (float(1 / largest) if largest > 1e-200 else 1.0, empty)
        return self._entry[0]

    def fit(self, C: float) -> PathPoint:
        return next(self.fit_all([C]))

    def fit_all(self, Cs: Sequence[float]) -> Iterator[PathPoint]:
        """Fit each of some increasing values of C."""
        if self._path is None:
            for C in Cs:
                objective = self.problem.objective(C, self.l1_ratio)
                yield self._keep(C, minimise(objective, self._start(C), self._options))
            return
        if self._entry and self.l1_ratio and self.problem.box is None:
            entry, empty = self._entry
            yield from (self._keep(C, empty) for C in Cs if entry >= C)
            Cs = [C for C in Cs if entry < C]
        if Cs:
            yield from map(self._keep, Cs, self._path.solve(Cs, self._start(Cs[0])))

    def _start(self, C: float) -> Array | None:
        if not self.points:
            return None
        point = nearest(self.points, C)
        if self._latest and self._latest[0] == point.C:
            return self._latest[1]  # bit for bit, so that the solver knows it again
        return self.problem.parameters(point.rule)

    def _keep(self, C: float, solution: Solution) -> PathPoint:
        rule = self.problem.rule(solution.parameters)
        columns = np.flatnonzero(rule.coef.any(axis=0)) if self.l1_ratio else slice(None)
        self._latest = (C, solution.parameters)
        self.points[C] = PathPoint(
            C,
            columns,
            rule.coef[:, columns],
            rule.intercept,
            rule.link,
            rule.coef.shape[1],
            len(solution.history),
            solution.status is Status.CONVERGED,
            rule.spacings,
        )
        return self.points[C]


def nearest(points: Mapping[float, Point], C: float) -> Point:
    """Return the fit whose C is closest, preferring the stronger penalty."""
    return points[min(points, key=lambda known: abs(np.log(C / known) - 1e-6))]


def checked_cs(Cs: Any, grid: Callable[[int], Array]) -> Array:
    """Return a user's values of C. A whole number asks for `grid` of that many."""
    if isinstance(Cs, Integral) and int(Cs) >= 1:
        return grid(int(Cs))
    values = np.asarray(Cs)
    is_list = values.ndim == 1 and values.size > 0 and values.dtype.kind in "fiu"
    if not (is_list and np.all((values > 0) & (values < np.inf))):
        raise InputError(f"Cs must be a count, or a list of finite numbers above 0, not {Cs!r}.")
    return values.astype(float)


def unconverged_notices(points: Sequence[PathPoint], tol: float) -> list[Notice]:
    if not (short := [point.C for point in points if not point.converged]):
        return []
    message = (
        f"{len(short)} of {len(points)} fits, from C={min(short):.3g} up, stopped short of "
        f"tol={tol:g}. Raise max_iter, or leave out the largest values of C."
    )
    return [Notice("convergence", (), message)]
