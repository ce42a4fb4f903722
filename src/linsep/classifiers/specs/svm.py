"""The linear support vector machine (PRML 7.1). With margins m_n = ±(wᵀx_n + w_0), it minimises

    C Σ_n weight_n loss(m_n) + |w|² / 2,   or + |w|₁

Of more than two classes, each is fitted against the rest.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from linsep.base.blas import serial_blas
from linsep.base.checks import choice, number
from linsep.base.errors import InputError
from linsep.base.notices import Notice
from linsep.base.threads import parallel_map
from linsep.classifiers.column_groups import ColumnGroup
from linsep.classifiers.fit import Fit
from linsep.classifiers.glm.problem import GlmProblem
from linsep.classifiers.specs.base import Spec
from linsep.model.rules import LinearRule
from linsep.objective.families.hinge import HINGE, SQUARED_HINGE, MarginFamily
from linsep.solvers.constants import MAX_ITER, REFINED_VALUES, SVM_TOL
from linsep.solvers.options import Options
from linsep.solvers.solution import Solution, Status
from linsep.solvers.table import minimise
from linsep.sources.source import Block, MemorySource, Source

LOSSES = {"squared_hinge": SQUARED_HINGE, "hinge": HINGE}


@dataclass(frozen=True)
class SvmFit(Fit):
    """The history is that of the class which took the most iterations."""

    rule: LinearRule
    converged: bool = True


@dataclass(frozen=True, kw_only=True)
class Svm(Spec):
    """A C that is left open is 1 here. For a table, `pipeline/penalised.py` chooses it first."""

    title: str = "Support vector machine"
    loss: str | None = None  # the squared hinge, unless it is given
    standardize: Any = False  # a boolean, or one for each column
    fit_intercept: bool = True
    tol: float = SVM_TOL
    max_iter: int | None = None

    penalties = ("auto", "l2", "l1")
    scores_are_log_odds = False
    chooses_c = True

    def __post_init__(self) -> None:
        if math.inf == self.penalty.C:
            raise InputError("A support vector machine needs a penalty, with a finite C.")
        super().__post_init__()
        number(self, "tol")
        if self.loss is not None:
            choice(self, "loss", *LOSSES)
        if self.penalty.l1_ratio and not self.family.is_smooth:
            raise InputError("penalty='l1' needs loss='squared_hinge', not 'hinge'.")

    @property
    def family(self) -> MarginFamily:
        return LOSSES[self.loss or "squared_hinge"]

    def at(self, C: float) -> "Svm":
        return replace(self, penalty=replace(self.penalty, C=C))

    @serial_blas()
    def fit(
        self, source: Source, groups: Sequence[ColumnGroup] = (), start: LinearRule | None = None
    ) -> SvmFit:
        if not (self.family.is_smooth or isinstance(source, MemorySource)):
            raise InputError(
                "loss='hinge' needs all rows in memory, but these are on a cluster or too many. "
                "Use loss='squared_hinge'."
            )

        def fit_one(k: int) -> tuple[LinearRule, Solution]:
            own = start and LinearRule(start.coef[[k]], start.intercept[[k]])
            return self._fit_two(source if source.n_classes == 2 else _against_rest(source, k), own)

        is_large = source.totals.n_values > REFINED_VALUES
        n_threads = source.n_threads if is_large and isinstance(source, MemorySource) else 1
        fits = parallel_map(
            fit_one, range(1 if source.n_classes == 2 else source.n_classes), n_threads
        )
        rules, solutions = zip(*fits, strict=True)
        coef, intercept = (
            np.vstack([r.coef for r in rules]),
            np.hstack([r.intercept for r in rules]),
        )
        unfinished = [found for found in solutions if found.status is not Status.CONVERGED]
        return SvmFit(
            LinearRule(coef, intercept, link=None),
            tuple(self._unfinished(found) for found in unfinished[:1]),
            max((found.history for found in solutions), key=len),
            converged=not unfinished,
        )

    def _fit_two(self, source: Source, start: LinearRule | None) -> tuple[LinearRule, Solution]:
        with np.errstate(invalid="ignore", over="ignore", divide="ignore"):
            problem = GlmProblem(
                source,
                self.family,
                standardize=self.standardize,
                fit_intercept=self.fit_intercept,
                seed=self.random_state,
            )
            objective = problem.objective(self.penalty.C or 1.0, self.penalty.l1_ratio)
            # The squared hinge's curvature jumps at the margin, which can mislead an estimate of
            # the gap. So solvers that have no duality gap aim well past the tolerance.
            exponent = 3 if source.totals.n_values <= REFINED_VALUES else 1.5
            subsample = problem.subsample if self.family.is_smooth else None
            options = Options(self.tol, self.max_iter or MAX_ITER, self.random_state, subsample)
            begin = None if start is None else problem.parameters(start)
            found = minimise(objective, begin, options.aiming_at(self.tol**exponent))
        return problem.rule(found.parameters), found

    def _unfinished(self, found: Solution) -> Notice:
        remedy = "Raise max_iter" if found.status is Status.OUT_OF_ITERATIONS else "Loosen tol"
        message = (
            f"The fit stopped at iteration {len(found.history):,}, with a relative gap of "
            f"{found.history[-1].gap:.1e} from its minimum, short of tol={self.tol:g}. {remedy}, "
            "lower C, or scale the columns."
        )
        return Notice("convergence", (), message)


def _against_rest(source: Source, k: int) -> Source:
    binary = source.map(_mark_class, k)
    totals = source.totals.by_class
    binary.classes, binary.sample = (False, True), None
    binary.totals = replace(
        source.totals, by_class=np.array([np.delete(totals, k).sum(), totals[k]])
    )
    return binary


def _mark_class(block: Block, k: int) -> Block:
    return replace(block, label=(block.label == k).astype(block.label.dtype))
