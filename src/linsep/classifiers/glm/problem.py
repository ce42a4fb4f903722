"""A generalised linear model set up once, to be solved at any number of penalties."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from linsep.base.arrays import Array
from linsep.base.errors import InputError
from linsep.classifiers.glm.basis import IndependentColumns, find_basis
from linsep.designs import Categorical, SideBySide, parts_of
from linsep.model.rules import LinearRule
from linsep.moments.scaling import column_scaling, rough_centre
from linsep.objective.families import LOGISTIC, Family
from linsep.objective.objective import Objective
from linsep.objective.penalties import Penalty
from linsep.objective.penalties.bounds import Bounds, checked_box
from linsep.solvers.constants import MAX_ITER
from linsep.solvers.options import Options
from linsep.solvers.subsample import draw_subsample
from linsep.sources.source import Block, MemorySource, Source, centre_block


class GlmProblem:
    """Holds the data as solvers see it, and converts between their parameters and a rule.

    Solvers see the columns less `centre`, which is 0 unless a column's mean dwarfs its deviation.
    The penalty acts on `scale * coef`, times `factor`. `standardize` is a boolean, or one for each
    column.
    """

    def __init__(
        self,
        source: Source,
        family: Family = LOGISTIC,
        *,
        penalty_factor: Any = None,
        bounds: Any = None,
        standardize: Any = False,
        fit_intercept: bool = True,
        seed: int = 0,
    ) -> None:
        self.source, self.fit_intercept, self.seed = source, bool(fit_intercept), seed
        self.family = family.for_classes(source.n_classes)
        self.factor = _checked_factor(penalty_factor, source.n_columns)
        self.box = None if bounds is None else checked_box(bounds, source.n_columns)
        if self.box is not None and self.family.n_scores > 1:
            raise InputError(
                f"bounds need two classes, and there are {source.n_classes}. A softmax is the same "
                "if all its classes' coefficients are shifted alike, so a bound means little."
            )
        self.scale, self.centre = np.ones(source.n_columns), np.zeros(source.n_columns)
        self.basis: IndependentColumns | None = None
        if is_standardised := np.any(standardize):
            scaling = column_scaling(source)
            std = scaling.std
            self.scale = np.where(np.logical_and(standardize, std > 0), std, 1.0)
        if not fit_intercept:
            return
        if is_standardised:
            self.centre = scaling.safe_centre
        else:
            in_memory = isinstance(source, MemorySource)
            self.centre = rough_centre(source if in_memory else self.subsample or source)
        if self.centre.any():
            self._view_through(lambda rows: rows.map(centre_block, self.centre))

    @cached_property
    def subsample(self) -> Source | None:
        """A sample of a tall source. Newton's method, which alone fits sets, has no use for one."""
        return None if self.family.couples_rows else draw_subsample(self.source, self.seed)

    def remove_collinearity(self) -> None:
        """Give solvers independent, well-conditioned columns. Only for fits without a penalty."""
        self.basis = find_basis(self.source, self.centre, self.fit_intercept, self.subsample)
        if self.basis is not None:
            self._view_through(self.basis.apply)
            self.factor = self.scale = np.ones(self.source.n_columns)

    def objective(self, C: float, l1_ratio: float = 0.0) -> Objective:
        penalty = Penalty.elastic_net(C, l1_ratio, self.factor, self.scale)
        if self.box is not None:
            penalty = replace(penalty, separable=Bounds(penalty.separable.l1, self.box))
        if n_extra := self.family.n_extra:  # which are as free as the intercept
            penalty = penalty.take(np.r_[np.arange(len(self.factor)), np.full(n_extra, -1)])
        return Objective(self._padded(self.source), self.family, penalty, self.fit_intercept)

    def options(self, tol: float, max_iter: int | None) -> Options:
        subsample = self.subsample and self._padded(self.subsample)
        return Options(tol, max_iter or MAX_ITER, self.seed, subsample)

    def _padded(self, source: Source) -> Source:
        return with_extra_columns(source, self.family.n_extra)

    def at_bound(self, parameters: Array) -> Array:
        """Mark the columns whose coefficient lies on one of its bounds."""
        if self.box is None:
            return np.zeros(len(self.centre), bool)
        coef = parameters[1 : 1 + len(self.centre), 0]
        return (coef <= self.box[0]) | (coef >= self.box[1])

    def rule(self, parameters: Array, overwrite: bool = False) -> LinearRule:
        parameters, extra = np.split(parameters, [len(parameters) - self.family.n_extra])
        if self.basis is not None:
            given = self.basis.to_given(parameters)
        else:
            given = parameters if overwrite else parameters.copy()
        given[0] -= self.centre @ given[1:]
        given[:1] = self.family.gauge(given[:1])
        return self.family.rule(given, extra[:, 0])

    def parameters(self, rule: LinearRule) -> Array:
        parameters = rule.parameters
        parameters[0] = parameters[0] + self.centre @ parameters[1:] if self.fit_intercept else 0
        if self.basis is not None:
            parameters = self.basis.from_given(parameters)
        if self.family.n_extra and rule.spacings is not None:
            return np.vstack([parameters, rule.spacings[:, np.newaxis]])
        return parameters

    def _view_through(self, view: Any) -> None:
        totals, self.source = self.source.totals, view(self.source)
        self.source.totals = totals
        if vars(self).get("subsample") is not None:
            self.subsample = view(self.subsample)


def with_extra_columns(source: Source, count: int) -> Source:
    """Add the empty columns whose coefficients stand for a family's extra parameters."""
    if not count:
        return source
    padded = source.map(_add_empty_columns, count, names=range(source.n_columns + count))
    padded.totals = source.totals
    return padded


def _add_empty_columns(block: Block, count: int) -> Block:
    empty = Categorical(np.broadcast_to(np.int32(-1), block.n_rows), count)
    return replace(block, design=SideBySide([*parts_of(block.design), empty]))


def _checked_factor(penalty_factor: Any, n_columns: int) -> Array:
    if penalty_factor is None:
        return np.ones(n_columns)
    factor = np.asarray(penalty_factor, np.float64)
    if factor.shape != (n_columns,):
        raise InputError(
            f"penalty_factor needs one number for each of the {n_columns:,} columns, "
            f"but has the shape {factor.shape}."
        )
    if (bad := np.flatnonzero(~(np.isfinite(factor) & (factor >= 0)))).size:
        raise InputError(
            f"penalty_factor must be finite and not negative, but is {factor[bad[0]]} "
            f"for column {bad[0]}."
        )
    return factor
