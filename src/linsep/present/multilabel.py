"""A multilabel model's evaluation as text."""

from collections.abc import Iterator

import polars as pl

from linsep.metrics.multilabel import USUAL_RANKS, MultilabelEvaluation
from linsep.present.evaluation import Printable, titled_metrics
from linsep.present.many_classes import class_table, pairs_table
from linsep.present.readable import readable
from linsep.present.tables import Part, TextTable

SCOPE = "Precision and recall are over all pairs of a row and a label."


class PrintableMultilabelEvaluation(Printable, MultilabelEvaluation):
    """A `MultilabelEvaluation` that prints as tables, in a terminal or a notebook."""

    intervals = readable(MultilabelEvaluation.intervals)
    mistakes = readable(MultilabelEvaluation.mistakes)
    confused_pairs = readable(MultilabelEvaluation.confused_pairs)

    def _parts(self) -> Iterator[Part]:
        yield f"{self.heading}. {SCOPE}"
        metrics = [[title, f"{value:.4f}"] for title, value in label_metrics(self).items()]
        yield TextTable("", ["metric", "value"], metrics)
        yield from label_tables(self)


def label_metrics(evaluation: MultilabelEvaluation) -> dict[str, float]:
    """Leave out the precisions at ranks that take in every label."""
    trivial = {f"Precision at {k}" for k in USUAL_RANKS if k >= len(evaluation.classes)}
    return {title: v for title, v in titled_metrics(evaluation).items() if title not in trivial}


def label_tables(evaluation: MultilabelEvaluation) -> list[TextTable]:
    by_label = evaluation.per_class().filter(pl.col("f1").is_not_null())
    tables = [class_table(by_label, "labels")]
    if len(pairs := evaluation.confused_pairs()):
        tables.append(pairs_table(pairs, ["missed", "given instead"]))
    return tables
