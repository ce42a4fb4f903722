"""Choosing C for a user who has not asked for any particular folds."""

from dataclasses import dataclass, field

import numpy as np

from linsep.base.arrays import Array
from linsep.base.blas import serial_blas
from linsep.base.notices import Notice
from linsep.classifiers.specs.glm import Glm
from linsep.model.rules import LinearRule
from linsep.selection.cross_fit import Holdout
from linsep.selection.cross_validation import CrossValidation
from linsep.selection.search import indifference, strongest_good_enough
from linsep.sources.source import Source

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
    source: Source, holdout: Holdout | None = None, spec: Glm | None = None, *, one_se: bool = False
) -> Choice:
    """Find the C with the lowest log loss on held-out rows: by default, those of folds."""
    spec = spec or Glm()
    with serial_blas(), np.errstate(invalid="ignore", over="ignore"):
        holdout = holdout or Holdout()
        enough = np.inf if one_se else _ENOUGH_ROWS
        splits, notices = holdout.splits(source, "choose C", enough, _ENOUGH_MINORITY)
        if not splits:
            return Choice(1.0, notices=tuple(notices))
        validation = CrossValidation(
            source,
            splits,
            spec.penalty.l1_ratio,
            tol=search_tol(source),
            keep_fits=False,
            **spec.problem,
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
