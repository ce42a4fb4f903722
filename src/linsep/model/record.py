"""What a model records of its fit: the penalty that it took, and the rows that it saw."""

import math
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Literal

from linsep.base.arrays import Array
from linsep.model.average_row import AverageRow

WeightType = Literal["counts", "sampling"]


Purpose = Literal["effects", "prediction"]


@dataclass(frozen=True)
class PenaltyChoice:
    """The penalty that a fit took.

    Attributes
    ----------
    penalty : {"none", "firth", "l2", "l1", "elasticnet"}
    reason : str
        Why, as a clause.
    C : float or None
    l1_ratio : float
    n_folds : int
        The folds on which C was chosen; 0 if it was not.
    purpose : {"effects", "prediction"}
        By default, effects if there is no penalty.
    validation : str or None
        The name of the data on which C was chosen in place of folds.
    certified_gap : float or None
        If the fit stopped before 1e-8, a bound on its relative distance from the minimum.
    """

    penalty: str
    reason: str
    C: float | None = None
    l1_ratio: float = 0.0
    n_folds: int = 0
    purpose: Purpose | None = None
    validation: str | None = None
    certified_gap: float | None = None

    def __post_init__(self) -> None:
        if self.purpose is None:
            object.__setattr__(self, "purpose", "prediction" if self.is_penalised else "effects")

    @property
    def is_penalised(self) -> bool:
        return self.penalty not in ("none", "firth")


@dataclass(frozen=True)
class LeftOut:
    """A column that was read but not used. `kind` is "identifier", "constant", and so on."""

    name: str
    kind: str


SCORE = "(score)"


@dataclass(frozen=True, eq=False, repr=False)
class Bins:
    """How the training rows were distributed, which drift is measured from.

    Attributes
    ----------
    names : tuple of str
        What each row of `edges` cuts: a column of numbers, what a column of text or vectors adds
        to a score, or `SCORE`. With several scores, those two have a row for each.
    edges, shares : array
        Numbers near the deciles, and the share of the weight in each bin that they make.
    missing : array
        The share of the rows that lack a value, for each of the recipe's columns.
    common : array
        The design columns of texts that are so common that their coefficients fit no single rows.
    """

    names: tuple[str, ...]
    edges: Array
    shares: Array
    missing: Array
    common: Array

    def without(self, names: Collection[str]) -> "Bins":
        """Forget some bins, and the `common` columns."""
        rows = [row for row, name in enumerate(self.names) if name not in names]
        kept = tuple(self.names[row] for row in rows)
        return Bins(kept, self.edges[rows], self.shares[rows], self.missing, self.common[:0])


@dataclass(frozen=True)
class Recalibration:
    """The scores are `slope` times those that were fitted, plus an intercept for each.

    The other fields are those of `Training`, for the rows that settled this.
    """

    slope: float
    intercepts: tuple[float, ...]
    origin: str
    n_rows: int
    log_likelihood: float


@dataclass(frozen=True)
class Training:
    """What was read and what was used. It holds no row.

    Attributes
    ----------
    origin : str
        The file's name, or "the data".
    n_read, n_rows : int
        The rows read, and those used.
    class_weights : tuple of float
        The summed weight of each class in the rows used.
    left_out : tuple of LeftOut
        The columns that turned out to be of no use.
    n_missing : dict
        The number of missing values in each column that has some.
    log_likelihood : float
        Of the model on its training rows. It tells those rows from any others. NaN once the model
        is pruned, or its thresholds are recalibrated.
    average_row : AverageRow or None
        What explanations are measured from.
    weight_type : {"counts", "sampling"} or None
        What the weights were taken to mean. None stands for counts if they are whole numbers.
    n_sets : int or None
        The matched sets that have both a case and a control.
    bins : Bins or None
        What drift is measured from.
    """

    origin: str
    n_read: int
    n_rows: int
    class_weights: tuple[float, ...]
    left_out: tuple[LeftOut, ...]
    n_missing: dict[str, int]
    log_likelihood: float
    average_row: AverageRow | None = field(default=None, compare=False, repr=False)
    weight_type: WeightType | None = None
    n_sets: int | None = None
    bins: Bins | None = field(default=None, compare=False, repr=False)

    def may_match(self, n_rows: int, log_likelihood: float) -> bool:
        """Like `matches`, but without a likelihood the rows are known only by their number."""
        if math.isnan(self.log_likelihood):
            return n_rows == self.n_rows
        return self.matches(n_rows, log_likelihood)

    def matches(self, n_rows: int, log_likelihood: float) -> bool:
        """Whether rows with these totals are the training rows, in any order."""
        is_close = math.isclose(log_likelihood, self.log_likelihood, rel_tol=1e-8, abs_tol=1e-12)
        return n_rows == self.n_rows and is_close
