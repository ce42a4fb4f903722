"""Naive Bayes for a table, each of whose columns gets the likelihood of its kind."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from linsep.base.arrays import Array
from linsep.base.checks import number
from linsep.classifiers.column_groups import ColumnGroup, all_numeric, columns_of, has_text
from linsep.classifiers.fit import Fit
from linsep.classifiers.naive_bayes.likelihoods import fit_naive_bayes
from linsep.classifiers.specs.base import Spec
from linsep.sources.source import Source


@dataclass(frozen=True, kw_only=True)
class NaiveBayes(Spec):
    """With penalty="none", variances and probabilities stay the textbook's."""

    title: str = "Naive Bayes"
    priors: Any = None
    alpha: float | None = None

    has_independent_columns = True

    def __post_init__(self) -> None:
        super().__post_init__()
        number(self, "alpha", or_else=(None,))

    def fit(self, source: Source, groups: Sequence[ColumnGroup] = ()) -> Fit:
        return fit_naive_bayes(
            source,
            groups or all_numeric(source.n_columns),
            alpha=1.0 if self.alpha is None else self.alpha,
            priors=self.priors,
            floors_variances=self.penalty.kind != "none",
        )

    def calibrates_on_held_out(self, source: Source, groups: Sequence[ColumnGroup]) -> bool:
        return self.penalty.kind != "none" and has_text(groups)

    def calibrated_columns(self, groups: Sequence[ColumnGroup]) -> Array | None:
        """The priors and the other columns are estimated apart from the words, and stay whole."""
        return columns_of("text", groups) if has_text(groups) else None
