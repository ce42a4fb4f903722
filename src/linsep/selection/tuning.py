"""Choosing C for a user who has not asked for any particular folds."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from linsep.base.notices import Notice
from linsep.base.threads import serial_blas
from linsep.classifiers.logistic_problem import check_penalty
from linsep.classifiers.rules import LinearRule
from linsep.data.designs import Array
from linsep.data.sources import Source
from linsep.objective.weights import Headcount, count_cases
from linsep.selection.cross_validation import CrossValidation, Relearn
from linsep.selection.folds import stratified_folds
from linsep.selection.search import indifference, strongest_good_enough

N_FOLDS = 5
# Scoring more held-out rows than this, in all and outside the largest class, hardly moves the C.
_ENOUGH_ROWS = 4000
_ENOUGH_MINORITY = 400


@dataclass(frozen=True)
class Choice:
    """The chosen C and its mean held-out log loss; `losses` has a row for each fold scored."""

    C: float
    loss: float = np.nan
    Cs: Array = field(default_factory=lambda: np.empty(0))
    losses: Array = field(default_factory=lambda: np.empty((0, 0)))
    notices: tuple[Notice, ...] = ()
    start: LinearRule | None = None  # a fold's fit, from which the final one can begin

    @property
    def n_folds(self) -> int:
        return len(self.losses)


def choose_c(
    source: Source,
    *,
    l1_ratio: float = 0.0,
    penalty_factor: Any = None,
    standardize: Any = False,
    fit_intercept: bool = True,
    groups: Array | None = None,
    one_se: bool = False,
    relearn: Relearn | None = None,
    seed: int = 0,
) -> Choice:
    """Find the C with the lowest log loss over stratified folds, which adapt to rare classes."""
    check_penalty(1.0, l1_ratio)
    with serial_blas(), np.errstate(invalid="ignore", over="ignore"):
        count = count_cases(source)
        folds, notices = stratified_folds(source, count, N_FOLDS, seed, standardize, groups)
        if not folds:
            return Choice(1.0, notices=tuple(notices))
        validation = CrossValidation(
            source,
            folds if one_se or groups is not None else folds[: _folds_needed(count)],
            l1_ratio,
            tol=search_tol(source),
            relearn=relearn,
            keep_fits=False,
            penalty_factor=penalty_factor,
            standardize=standardize,
            fit_intercept=fit_intercept,
            seed=seed,
        )
        validation.search(one_se)
    Cs, losses = validation.table()
    n_held_out = validation.n_held_out
    slack = indifference(losses.mean(axis=0).min() * n_held_out) / n_held_out
    best = strongest_good_enough(losses, one_se, slack)
    start = validation.fitters[0].nearest(Cs[best]).rule
    return Choice(float(Cs[best]), float(losses[:, best].mean()), Cs, losses, tuple(notices), start)


def search_tol(source: Source) -> float:
    """Wide fits are slow to finish, and their held-out losses lie far apart."""
    return 1e-3 if source.n_columns > 2000 else 1e-6


def _folds_needed(count: Headcount) -> int:
    n_cases = count.cases.sum()
    share = max(_ENOUGH_ROWS / n_cases, _ENOUGH_MINORITY / (n_cases - count.cases.max()))
    return int(np.ceil(N_FOLDS * share - 1e-9))
