"""A multilabel model's evaluation as text."""

from collections.abc import Iterator

import polars as pl

from linsep.metrics.multilabel import MULTILABEL_METRICS, USUAL_RANKS, MultilabelEvaluation
from linsep.present.evaluation import readable_table
from linsep.present.many_classes import class_table, pairs_table
from linsep.present.tables import Part, TextTable, as_text
from linsep.present.text import wrap

SCOPE = "Precision and recall are over all pairs of a row and a label."


class PrintableMultilabelEvaluation(MultilabelEvaluation):
    """A `MultilabelEvaluation` that prints as tables, in a terminal or a notebook."""

    intervals = readable_table(MultilabelEvaluation.intervals)
    mistakes = readable_table(MultilabelEvaluation.mistakes)
    confused_pairs = readable_table(MultilabelEvaluation.confused_pairs)

    def __str__(self) -> str:
        notes = [wrap(notice.message, "Notice: ", "  ") for notice in self.notices]
        return "\n\n".join([self.tables(), *notes])

    def tables(self) -> str:
        return as_text(self._parts())

    def _parts(self) -> Iterator[Part]:
        yield f"{self.heading}. {SCOPE}"
        metrics = [[title, f"{value:.4f}"] for title, value in label_metrics(self).items()]
        yield TextTable("", ["metric", "value"], metrics)
        yield from label_tables(self)

    def _repr_html_(self) -> str:
        from linsep.present.html import as_html

        return as_html([*self._parts(), *(f"Notice: {each}" for each in self.notices)])


def label_metrics(evaluation: MultilabelEvaluation) -> dict[str, float]:
    """The metrics that could be computed, by their titles."""
    values = {title: getattr(evaluation, name) for name, title in MULTILABEL_METRICS.items()}
    ranks = (k for k in USUAL_RANKS if k < len(evaluation.classes))
    values |= {f"Precision at {k}": evaluation.precision_at(k) for k in ranks}
    return {title: value for title, value in values.items() if value is not None}


def label_tables(evaluation: MultilabelEvaluation) -> list[TextTable]:
    by_label = evaluation.per_class().filter(pl.col("f1").is_not_null())
    tables = [class_table(by_label, "labels")]
    if len(pairs := evaluation.confused_pairs()):
        tables.append(pairs_table(pairs, ["missed", "given instead"]))
    return tables
