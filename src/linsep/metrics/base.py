"""What the evaluations of one class a row and of lists of labels share."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, Literal

from linsep.base.errors import InputError
from linsep.base.notices import Notice
from linsep.metrics.cases import ScoredRows

Rows = Literal["new", "training", "cross-validated"]
N_SAMPLES = 1000
_HEADINGS = {
    "new": "Metrics on {:,} rows",
    "training": "Metrics on the {:,} training rows, which flatter the model",
    "cross-validated": "Cross-validated metrics on {:,} rows",
}


class BaseEvaluation(ABC):
    _NAME: ClassVar[str]
    _TITLES: ClassVar[dict[str, str]]  # of the metrics that are attributes

    rows: Rows
    n_rows: int
    classes: tuple[Any, ...]
    notices: tuple[Notice, ...]
    scored: ScoredRows | None

    @property
    def heading(self) -> str:
        """Say which rows were evaluated, and how many."""
        return _HEADINGS[self.rows].format(self.n_rows)

    @property
    def metrics(self) -> dict[str, float | None]:
        """Each metric by its name."""
        return {name: getattr(self, name) for name in self._TITLES}

    def to_dict(self) -> dict[str, Any]:
        """Return the metrics as plain Python values."""
        scope = {"rows": self.rows, "n_rows": self.n_rows, "classes": list(self.classes)}
        notices = [notice.message for notice in self.notices]
        return scope | self.metrics | self._details() | {"notices": notices}

    @abstractmethod
    def _details(self) -> dict[str, Any]:
        """Return what `to_dict` has besides."""

    def _for_intervals(self) -> ScoredRows:
        if self.scored is None:
            raise InputError("Intervals need the rows' predictions, which this evaluation lacks.")
        return self.scored

    def __repr__(self) -> str:
        values = {name: getattr(self, name) for name in self._TITLES}
        shown = [f"{name}={value:.4f}" for name, value in values.items() if value is not None]
        return f"{self._NAME}(rows={self.rows!r}, n_rows={self.n_rows}, {', '.join(shown)})"
