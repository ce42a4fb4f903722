"""What the three discriminants share: Gaussians are estimated, and then solved for a rule."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace

from linsep.base.checks import number
from linsep.classifiers.column_groups import ColumnGroup
from linsep.classifiers.fit import Fit
from linsep.classifiers.gaussian.gaussians import Diagonal, Gaussians, Shrinkage, fit_gaussians
from linsep.classifiers.specs.base import Spec, is_high_dimensional, regularised_notice
from linsep.sources.source import Source


@dataclass(frozen=True, kw_only=True)
class Discriminant(Spec):
    """With the penalty "auto", a table's covariances are regularised wherever they need it."""

    shrinkage: Shrinkage = None
    store_covariance: bool = False

    decomposes_covariance = True

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.shrinkage, Diagonal):
            number(self, "shrinkage", 0, 1, or_else=(None, "auto", "diagonal"))

    def fit(self, source: Source, groups: Sequence[ColumnGroup] = ()) -> Fit:
        if self.penalty.kind != "auto" or self.shrinkage is not None:
            return self._fit(source, ())
        if not is_high_dimensional(source, groups):
            return self._fit(source, groups)
        texts = [slice(start, stop) for kind, start, stop in groups if kind == "text"]
        fit = replace(self, shrinkage=Diagonal(texts))._fit(source, groups)
        notice = regularised_notice(source, "covariances were shrunk towards their diagonal")
        return replace(fit, notices=(*fit.notices, notice))

    @abstractmethod
    def can_pool(self, n_classes: int) -> bool:
        """Whether one pooled covariance is all that `solve` needs."""

    @abstractmethod
    def solve(self, gaussians: Gaussians, source: Source, is_whole: bool = True) -> Fit:
        """Unless the source `is_whole`, it is the last batch, and gives only names and classes."""

    def _fit(self, source: Source, groups: Sequence[ColumnGroup]) -> Fit:
        """Given a table's `groups`, a model may keep rare levels from deciding the class."""
        return self.solve(self._estimate(source), source)

    def _estimate(self, source: Source) -> Gaussians:
        pooled = self.can_pool(source.n_classes)
        return fit_gaussians(source, pooled=pooled, full=self.store_covariance)
