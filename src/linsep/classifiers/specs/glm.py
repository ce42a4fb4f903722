"""Generalised linear models: a family of losses, with a penalty or with Firth's method."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from linsep.base.checks import choice, number
from linsep.base.errors import InputError
from linsep.classifiers.column_groups import ColumnGroup
from linsep.classifiers.glm.fit import SOLVERS, GlmFit, fit_glm
from linsep.classifiers.specs.base import Spec
from linsep.classifiers.specs.penalty import PENALTIES
from linsep.model.rules import LinearRule
from linsep.objective.families import LOGISTIC, Family
from linsep.sources.source import Source


@dataclass(frozen=True, kw_only=True)
class Glm(Spec):
    """A C that is left open is 1 here. For a table, `pipeline/penalised.py` chooses it first."""

    title: str = "Logistic regression"
    family: Family = LOGISTIC
    penalty_factor: Any = None
    bounds: Any = None
    monotone: Any = None  # by column; the fit of a table turns it into bounds
    standardize: Any = False  # a boolean, or one for each column
    fit_intercept: bool = True
    solver: str = "auto"
    tol: float = 1e-8
    certified_tol: float = 0.0  # a looser one, which holds only where a duality gap proves it
    max_iter: int | None = None

    penalties = PENALTIES
    takes_offset = True
    chooses_c = True

    def __post_init__(self) -> None:
        super().__post_init__()
        choice(self, "solver", *SOLVERS)
        number(self, "tol")
        if self.penalty.kind == "firth" and self.bounds is not None:
            raise InputError("Firth's method takes no bounds.")
        if self.penalty.kind == "firth" and not self.takes_firth:
            raise InputError(f"{self.title} takes no 'firth' penalty. Use model='logistic'.")

    @property
    def takes_firth(self) -> bool:
        return self.family.is_cross_entropy and self.bounds is None

    @property
    def takes_sets(self) -> bool:
        return type(self) is Glm and self.family.is_cross_entropy

    @property
    def is_compared_by_default(self) -> bool:
        """The other links predict almost as the logit does."""
        return self.family.is_cross_entropy

    @property
    def problem(self) -> dict[str, Any]:
        """The arguments of `GlmProblem`, which a path shares among its values of C."""
        return {
            "family": self.family,
            "penalty_factor": self.penalty_factor,
            "bounds": self.bounds,
            "standardize": self.standardize,
            "fit_intercept": self.fit_intercept,
            "seed": self.random_state,
        }

    def at(self, C: float) -> Self:
        return replace(self, penalty=replace(self.penalty, C=C))

    def fit(
        self, source: Source, groups: Sequence[ColumnGroup] = (), start: LinearRule | None = None
    ) -> GlmFit:
        fit = fit_glm(
            source,
            C=self.penalty.C or 1.0,
            l1_ratio=self.penalty.l1_ratio,
            solver=self.solver,
            tol=self.tol,
            certified_tol=self.certified_tol,
            max_iter=self.max_iter,
            start=start,
            **self.problem,
        )
        return self.with_firth(source, fit) if self.penalty.kind == "firth" else fit

    def with_firth(self, source: Source, unpenalised: GlmFit) -> GlmFit:
        """Go on from the maximum of the likelihood to that of Firth's."""
        from linsep.classifiers.glm.firth import fit_firth

        return fit_firth(source, fit_intercept=self.fit_intercept, unpenalised=unpenalised)
