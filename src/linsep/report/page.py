"""Gather what the report says, and fill in its template."""

import os
import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import jinja2
import polars as pl

from linsep import __version__
from linsep.base.atomic import replacing
from linsep.base.errors import InputError
from linsep.features.footprint import Footprint
from linsep.metrics.evaluation import Evaluation
from linsep.model.fitted import Fitted
from linsep.pipeline.evaluating import held_out_evaluation
from linsep.pipeline.results.evaluation import Sampling
from linsep.pipeline.results.segments import segment_names
from linsep.present import facts
from linsep.present.coefficients import coefficient_tables
from linsep.present.evaluation import MOST_CLASSES_IN_MATRIX
from linsep.present.many_classes import class_table, pairs_table
from linsep.present.tables import TextTable
from linsep.present.text import printable, shorten
from linsep.readers import Table
from linsep.report.figures import coefficient_picture, performance_pictures
from linsep.report.highlights import examples
from linsep.report.multilabel import label_examples, label_section
from linsep.report.shapes import MOST_PICTURES, shape_pictures
from linsep.report.validation import (
    Scored,
    Section,
    drift_section,
    optimism_section,
    segment_section,
    side_by_side,
)
from linsep.sources.budget import batch_bytes, memory_budget

_SAMPLE_ROWS = 2000
_MOST_LISTED = 50
_LONGEST_TEXT = 2000


def write_report(
    model: Fitted,
    path: str | os.PathLike[str],
    table: Table | None = None,
    development: Table | None = None,
    by: str | Sequence[str] | None = None,
    bootstrap: int | None = None,
    memory: float | str | None = None,
) -> None:
    """Write the page, with the performance on the `table` that its examples are taken from."""
    segments = segment_names(by)
    asked = {"development": development, "by": by, "bootstrap": bootstrap or None}
    for name in (name for name, given in asked.items() if given is not None):
        model.require_single_label(name)
        if table is None:
            raise InputError(f"{name} needs labelled rows for the report; give them as data.")
    sources = [model.training.origin, *(each.name for each in (table, development) if each)]
    sources += [model.recalibration.origin] if model.recalibration else []
    labels = None
    scored: list[Scored] = []
    sections: list[Section] = []
    if table is not None and model.is_multilabel:
        of_labels = held_out_evaluation(model, table, memory, Sampling.of(model, table))
        labels = label_section(of_labels)
        if of_labels.rows == "new" and model.training.bins:
            sections.append(drift_section(model, table, None, memory))
    elif table is not None:
        scored, sections = _performance(model, table, development, segments, bootstrap, memory)
    evaluation = scored[-1].evaluation if scored else None
    sample = None if table is None else _sample(model, table, memory)
    choose_examples = label_examples if model.is_multilabel else examples
    tables, reading_aid = coefficient_tables(model)
    page = _template().render(
        folders=_folders(sources),
        version=__version__,
        title=facts.title(model),
        facts=facts.facts(model),
        columns=facts.column_kinds(model),
        missing=_missing(model),
        notices=[notice.message for notice in model.notices],
        coefficient_tables=tables,
        reading_aid=reading_aid,
        coefficient_picture=coefficient_picture(model, sample),
        shapes=shape_pictures(model, sample) if model.has_curves else None,
        most_shapes=MOST_PICTURES,
        fit_facts=facts.fit_facts(model),
        labels=labels,
        evaluation=evaluation,
        scored=scored,
        comparison=side_by_side(*scored) if len(scored) == 2 else None,
        sections=sections,
        by_class=evaluation and _by_class(evaluation),
        pictures=scored and performance_pictures(scored),
        examples=[] if sample is None else choose_examples(model, sample),
        most=_MOST_LISTED,
    )
    with replacing(path) as file:
        file.write(page.encode())


def _performance(
    model: Fitted,
    table: Table,
    development: Table | None,
    by: list[str],
    bootstrap: int | None,
    memory: float | str | None,
) -> tuple[list[Scored], list[Section]]:
    """Return the evaluations, that of `table` last, and the further sections that apply."""
    scored = [Scored.of("validation", model, table, memory, by)]
    sections: list[Section | None] = []
    if development is not None:
        scored.insert(0, Scored.of("development", model, development, memory))
    if by:
        sections.append(segment_section(model, scored[-1], by))
    if bootstrap or (bootstrap is None and development and scored[0].is_of_training):
        sections.append(optimism_section(model, development or table, bootstrap, memory))
    if not scored[-1].is_of_training and (development or model.training.bins):
        sections.append(drift_section(model, table, development, memory))
    return scored, [section for section in sections if section]


def _sample(model: Fitted, table: Table, memory: float | str | None) -> pl.DataFrame:
    """Rows spread over the first batch, which is all of any table that is not huge."""
    columns = [*model.recipe.target.variables, *model.recipe.inputs]
    n_bytes = batch_bytes(memory_budget(memory), 1)
    batch = next(table.batches(columns, n_bytes))
    sample = batch.gather_every(batch.height // _SAMPLE_ROWS + 1)
    n_parts = len(list(Footprint(model.recipe, copies=2).slices(sample, n_bytes)))
    return sample.gather_every(n_parts)


def _by_class(evaluation: Evaluation) -> list[TextTable]:
    tables = [class_table(evaluation.per_class())]
    if len(evaluation.classes) > MOST_CLASSES_IN_MATRIX and len(
        pairs := evaluation.confused_pairs()
    ):
        tables.append(pairs_table(pairs))
    return tables


def _missing(model: Fitted) -> TextTable:
    counts = sorted(model.training.n_missing.items(), key=lambda item: -item[1])
    rows = [
        [name, f"{n:,}", f"{n / model.training.n_read:.1%}"] for name, n in counts[:_MOST_LISTED]
    ]
    caption = "Missing values"
    if len(rows) < len(counts):
        caption += f", in the {len(rows)} columns with most"
    return TextTable(caption, ["column", "missing", "share of the rows read"], rows)


def _folders(sources: list[str]) -> list[str]:
    """The page is for sending to others, so it names files without the folders they are in."""
    paths = [Path(name) for source in sources for name in source.split(", ")]
    folders = {
        f"{path.parent}{os.sep}" for path in paths if path.is_absolute() and path.parent.name
    }
    return sorted(folders, key=len, reverse=True)


@jinja2.pass_context
def _harmless(context: jinja2.runtime.Context, value: Any) -> Any:
    """Escaping is Jinja's. This keeps users' text from reordering the page, or swelling it."""
    if not isinstance(value, str) or hasattr(value, "__html__"):
        return value
    for folder in context["folders"]:
        value = value.replace(folder, "")
    return shorten(printable(re.sub(r"[\t\n\r]+", " ", value)), _LONGEST_TEXT)


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        finalize=_harmless,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template("page.html")
