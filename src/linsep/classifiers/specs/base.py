"""What every model's spec declares."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from typing import ClassVar

from linsep.base.arrays import Array
from linsep.base.checks import number
from linsep.base.errors import InputError
from linsep.base.notices import Notice
from linsep.classifiers.column_groups import ColumnGroup, has_text
from linsep.classifiers.fit import Fit
from linsep.classifiers.specs.penalty import PenaltySpec
from linsep.sources.source import Source

# Beyond this many columns, a covariance or a plain regression needs so many rows for each.
_MANY_COLUMNS, _ROWS_PER_COLUMN = 2000, 10


@dataclass(frozen=True, kw_only=True)
class Spec(ABC):
    """A model and its options, checked when it is made.

    A field that has the name of an option of `linsep.fit` is set from that option, and a model
    without the field refuses the option. The class variables are the model's traits.
    """

    title: str
    penalty: PenaltySpec = field(default_factory=PenaltySpec)
    random_state: int = 0

    penalties: ClassVar[tuple[str, ...]] = ("auto", "none")
    takes_offset: ClassVar[bool] = False
    # Whether the classes are ranked, and share one score.
    orders_classes: ClassVar[bool] = False
    # Whether a table's fit chooses an open C on held-out rows.
    chooses_c: ClassVar[bool] = False
    # Otherwise a table's model is calibrated, to give probabilities.
    scores_are_log_odds: ClassVar[bool] = True
    # Whether each column has a likelihood of its own. Then a missing value is skipped, text is
    # counted and not weighted, and a formula has no interactions.
    has_independent_columns: ClassVar[bool] = False
    # Whether each number gets a curve, whose knots the fit of a table chooses.
    learns_curves: ClassVar[bool] = False
    # Whether the time of a fit grows with the cube of the number of columns.
    decomposes_covariance: ClassVar[bool] = False

    def __post_init__(self) -> None:
        if (kind := self.penalty.kind) not in self.penalties:
            lack = f"{kind!r} penalty" if "l2" in self.penalties else "penalty, and so no C"
            raise InputError(f"{self.title} takes no {lack}. Use model='logistic'.")
        if hasattr(self, "max_iter"):
            number(self, "max_iter", 1, whole=True, or_else=(None,))

    @property
    def options(self) -> list[str]:
        return [item.name for item in fields(self)]

    @property
    def is_compared_by_default(self) -> bool:
        return True

    @property
    def takes_sets(self) -> bool:
        """Whether its likelihood can be conditioned on matched sets."""
        return False

    @abstractmethod
    def fit(self, source: Source, groups: Sequence[ColumnGroup] = ()) -> Fit:
        """Fit the rows. A table says in `groups` what its columns stand for; an array has none."""

    def calibrates_on_held_out(self, source: Source, groups: Sequence[ColumnGroup]) -> bool:
        """Whether the scores of the training rows would overstate the model's confidence."""
        return is_high_dimensional(source, groups)

    def for_held_out_scores(self) -> "Spec":
        """Return the spec of a fit that may stop once its scores of held-out rows settle."""
        return self

    def calibrated_columns(self, groups: Sequence[ColumnGroup]) -> Array | None:
        """Mark the columns whose evidence calibration scales. None stands for the whole score."""
        return None


def regularised_notice(source: Source, remedy: str) -> Notice:
    message = (
        f"{source.n_rows:,} rows are too few to weigh {source.n_columns:,} columns against each "
        f"other, so {remedy}. penalty='none' turns this off."
    )
    return Notice("shrinkage", (), message)


def is_high_dimensional(source: Source, groups: Sequence[ColumnGroup]) -> bool:
    """Whether there are columns enough to fit any labels, or thousands with few rows each."""
    most = max(source.n_rows / _ROWS_PER_COLUMN, _MANY_COLUMNS)
    return has_text(groups) or source.n_columns > min(source.n_rows - source.n_classes, most)
