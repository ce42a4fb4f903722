"""Evaluations and comparisons as text."""

from collections.abc import Callable, Iterator

import polars as pl

from linsep.base.notices import Notice
from linsep.metrics.base import BaseEvaluation
from linsep.metrics.evaluation import Evaluation
from linsep.present.many_classes import class_table, pairs_table
from linsep.present.readable import readable
from linsep.present.tables import Part, TextTable, as_text
from linsep.present.text import counted, number, table, wrap

# A larger confusion matrix does not fit a page.
MOST_CLASSES_IN_MATRIX = 12


class Printable:
    """An evaluation that prints as tables, in a terminal or a notebook."""

    notices: tuple[Notice, ...]
    _parts: Callable[[], Iterator[Part]]

    def tables(self) -> str:
        return as_text(self._parts())

    def __str__(self) -> str:
        notes = [wrap(notice.message, "Notice: ", "  ") for notice in self.notices]
        return "\n\n".join([self.tables(), *notes])

    def _repr_html_(self) -> str:
        from linsep.present.html import as_html

        return as_html([*self._parts(), *(f"Notice: {each}" for each in self.notices)])


class PrintableEvaluation(Printable, Evaluation):
    """An `Evaluation` that prints as tables, in a terminal or a notebook."""

    intervals = readable(Evaluation.intervals)
    decision_curve = readable(Evaluation.decision_curve)
    mistakes = readable(Evaluation.mistakes)
    confused_pairs = readable(Evaluation.confused_pairs)

    def _parts(self) -> Iterator[Part]:
        scope = (
            "Metrics of a class are means over the classes."
            if self.positive is None
            else f"The positive class is {self.positive!r}."
        )
        yield f"{self.heading}. {scope}"
        metrics = [[title, _fixed(value)] for title, value in titled_metrics(self).items()]
        yield TextTable("", ["metric", "value"], metrics)
        if self.positive is None:
            yield class_table(self.per_class())
        if len(self.classes) <= MOST_CLASSES_IN_MATRIX:
            counts = zip(self.classes, self.confusion, strict=True)
            rows = [[name, *map(counted, row)] for name, row in counts]
            yield TextTable("", ["actual \\ predicted", *self.classes], rows)
        elif len(pairs := self.confused_pairs()):
            yield pairs_table(pairs)
        if self.log_loss is not None and self.positive is not None:
            bins = self.calibration().rows()
            rows = [
                [_fixed(predicted), _fixed(observed), counted(n)] for predicted, observed, n in bins
            ]
            yield TextTable("", ["predicted rate", "observed rate", "rows"], rows, left=0)


def titled_metrics(evaluation: BaseEvaluation) -> dict[str, float]:
    """The metrics that could be computed, by their titles."""
    return {
        evaluation._TITLES.get(name) or name.replace("_", " ").capitalize(): value
        for name, value in evaluation.metrics.items()
        if value is not None
    }


def comparison_text(comparison: pl.DataFrame, n_folds: int) -> str:
    digits = {"log_loss": 4, "behind": 4, "accuracy": 3}
    rows = [
        [
            row["model"],
            *(_uncertain(row[name], row[f"{name}_se"], n) for name, n in digits.items()),
            _fixed(row["auc"]),
            f"{row['seconds']:.3f}",
        ]
        for row in comparison.drop_nulls("log_loss").iter_rows(named=True)
    ]
    rows[0][2] = ""
    header = ["model", "log loss", "behind the best", "accuracy", "AUC", "seconds"]
    guide = (
        f"Cross-validated on {n_folds} folds; ± is one standard error, and the seconds are those "
        "of one fit. A model less than two standard errors behind is as good as these data "
        "can tell."
    )
    notes = comparison.select("model", "note").drop_nulls().rows()
    lines = [wrap(guide), *(wrap(note, f"{name}: ", "  ") for name, note in notes)]
    return "\n".join([table(header, rows), "", *lines])


def _uncertain(value: float, std_error: float | None, digits: int) -> str:
    digits = digits if value < 10 else 1
    return f"{value:.{digits}f} ± {std_error or 0:.{digits}f}"


def _fixed(value: float | None) -> str:
    if value is None:
        return ""
    return number(value, 3) if 0 < value < 0.001 else f"{value:.4f}"
