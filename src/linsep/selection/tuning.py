"""Choosing C by cross-validation, for every interface."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np

from linsep.base.arrays import Array
from linsep.base.blas import serial_blas
from linsep.base.errors import InputError
from linsep.base.notices import Notice
from linsep.classifiers.specs.glm import Glm
from linsep.selection.cross_fit import Holdout, Split
from linsep.selection.cross_validation import CrossValidation
from linsep.selection.fold_fits import FoldFits, Tunable
from linsep.selection.path import PathPoint, checked_cs, nearest
from linsep.selection.search import (
    LEVEL,
    indifference,
    parabola_minimum,
    strongest_good_enough,
    widen,
)
from linsep.sources.source import Source

# Scoring more held-out rows than this, in all and outside the largest class, hardly moves the C.
_ENOUGH_ROWS = 4000
_ENOUGH_MINORITY = 400
# A large softmax is costly to fit, and its loss changes so slowly with C that fewer rows will do.
_MANY_COEFFICIENTS, _ENOUGH_ROWS_IF_LARGE = 10_000, 1000
# A search needs only to tell values of C apart. Wide fits are slow to finish, and their held-out
# losses lie far apart. Fits that are kept for the user to read get one more digit.
_SEARCH_TOL, _SEARCH_TOL_IF_WIDE, _WIDE = 1e-6, 1e-3, 2000

# Takes a fold's number and its fit, and returns a score for which higher is better.
Scorer = Callable[[int, PathPoint], float]


@dataclass(frozen=True)
class Trials:
    """The values of C that were tried, in increasing order, and each fold's loss at each."""

    Cs: Array
    losses: Array
    fitters: Sequence[FoldFits]
    slack: float  # a difference in mean loss that counts as a tie
    inverse_temperatures: dict[float, float]  # by C, for scores that are not log-odds

    def best(self, one_se: bool) -> int:
        return strongest_good_enough(self.losses, one_se, self.slack)


def tune(
    source: Source,
    splits: Sequence[Split[Source]],
    spec: Tunable,
    *,
    one_se: bool = False,
    grid: Any = None,
    scorer: Scorer | None = None,
    keep_fits: bool = False,
    may_stray: bool = True,
) -> Trials:
    """Search for C; or try a `grid`, which is a list or the size of scikit-learn's.

    The loss is the log loss, or minus the `scorer`'s score, which needs `keep_fits`. Unless
    no row `may_stray`, those that lie far from all training rows are not scored.
    """
    if grid is None:
        tol = _SEARCH_TOL_IF_WIDE if source.n_columns > _WIDE else _SEARCH_TOL
        if not spec.scores_are_log_odds:
            tol = _SEARCH_TOL_IF_WIDE  # scaling the scores hides the smaller differences
        tol = max(spec.tol, tol / 10 if keep_fits else tol)
        spec = replace(spec, tol=tol)  # type: ignore[type-var]
    losses: dict[float, Array] = {}

    def mean_score(C: float) -> float:
        losses[C] = folds.losses[C] if C in folds.losses else folds.measure(C)
        if scorer is not None:
            losses[C] = -np.array([scorer(k, f.points[C]) for k, f in enumerate(folds.fitters)])
        if np.isnan(losses[C]).any():
            raise InputError(f"A fold's score is NaN at C={C:g}. Use other folds or scoring.")
        return -float(losses[C].mean())

    with serial_blas(), np.errstate(invalid="ignore", over="ignore"):
        folds = CrossValidation(source, splits, spec, keep_fits, may_stray)
        if grid is None:
            folds.search(one_se)
        Cs = [*folds.losses] or checked_cs(grid, partial(np.logspace, -4, 4)).tolist()
        scores = {C: mean_score(C) for C in sorted(set(Cs))}
        if isinstance(grid, Integral) or (grid is None and scorer):
            widen(scores, mean_score, LEVEL / folds.n_held_out)
    slack = 0.0
    if grid is None and scorer is None:
        least = -max(scores.values()) * folds.n_held_out
        slack = indifference(least) / folds.n_held_out
    Cs = sorted(losses)
    table = np.column_stack([losses[C] for C in Cs])
    return Trials(np.array(Cs), table, folds.fitters, slack, folds.inverse_temperatures)


@dataclass(frozen=True)
class Choice:
    """The chosen C and its mean held-out log loss over the folds that were scored."""

    C: float
    loss: float = np.nan
    n_folds: int = 0
    notices: tuple[Notice, ...] = ()
    start: Any = None  # the rule of a fold's fit, from which the final one can begin
    inverse_temperature: float | None = None  # turns scores into log-odds, if they are not


def choose_c(
    source: Source,
    holdout: Holdout | None = None,
    spec: Tunable | None = None,
    *,
    one_se: bool = False,
    may_stray: bool = True,
) -> Choice:
    """Find the C with the lowest log loss on held-out rows: by default, those of folds."""
    is_large = source.n_classes > 2 and source.n_columns * source.n_classes > _MANY_COEFFICIENTS
    enough = np.inf if one_se else _ENOUGH_ROWS_IF_LARGE if is_large else _ENOUGH_ROWS
    with serial_blas(), np.errstate(invalid="ignore", over="ignore"):
        splits, notices = (holdout or Holdout()).splits(
            source, "choose C", enough, _ENOUGH_MINORITY
        )
    if not splits:
        return Choice(1.0, notices=tuple(notices))
    trials = tune(source, splits, spec or Glm(), one_se=one_se, may_stray=may_stray)
    best = trials.best(one_se)
    C, loss = float(trials.Cs[best]), float(trials.losses[:, best].mean())
    if trials.fitters[0].noise and not one_se:  # rough fits leave this last step untried
        lowest, _ = parabola_minimum(
            np.log(trials.Cs).tolist(), trials.losses.mean(axis=0).tolist()
        )
        C = float(f"{np.exp(lowest):.2g}")
    points, factor = trials.fitters[0].points, trials.inverse_temperatures.get(C)
    start = nearest(points, C).rule if points else None
    return Choice(C, loss, len(splits), tuple(notices), start, factor)
