"""Scoring a multilabel model on labelled rows, or by cross-validation."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np
import polars as pl

from linsep.base.arrays import Array
from linsep.base.errors import InputError
from linsep.base.notices import Notice, listed
from linsep.base.row_errors import among, located
from linsep.base.slices import narrow_slices
from linsep.classifiers.multilabel import first_label_likelihood
from linsep.features.blocks import labelled_block, training_rows
from linsep.features.footprint import Footprint
from linsep.features.frames import read_columns
from linsep.features.label_sets import label_codes
from linsep.features.usable_rows import kept_rows, only
from linsep.folds import N_FOLDS
from linsep.metrics.evaluation import Rows
from linsep.metrics.label_sums import LabelCases, LabelSums
from linsep.model.fitted import Fitted
from linsep.model.gaussian_rules import linear_part
from linsep.model.recipe.recipe import Recipe
from linsep.pipeline.cross_validation import folded_like, is_quick_to_refit
from linsep.pipeline.fit_steps import fit_rows
from linsep.pipeline.results.evaluation import TRAINING_SCORES, unscored_notice
from linsep.pipeline.results.prediction import UnusualValues, numbered_batches
from linsep.pipeline.rows.memory import FrameRows
from linsep.present.multilabel import PrintableMultilabelEvaluation
from linsep.readers import Table
from linsep.selection.cross_fit import cross_fit
from linsep.sources.source import Block, add_up

# Sums take many steps of Polars, so their pieces are this much larger than the cache.
_NARROWING = 8


def evaluate_labels(
    model: Fitted,
    table: Table,
    memory: float | str | None = None,
    cv: int | None = None,
    groups: str | None = None,
) -> PrintableMultilabelEvaluation:
    if cv is not None:
        return _cross_validate(model, table, cv, groups, memory)
    recipe = model.recipe.for_new_rows(table.columns)
    unusual = UnusualValues(recipe)
    sums, n_read, n_usable, signature = add_up(_batches(model, recipe, table, unusual, memory))
    if not sums.n_rows:
        raise InputError(f"No row of {table.name} has a list of labels, so none can be scored.")
    unscored = unscored_notice(n_read - sums.n_rows, recipe.target, recipe.weights)
    notices = [*table.notices, *unusual.notices, *unscored]
    if model.training.may_match(n_usable, signature):
        return labels_evaluation(model, sums, "training", [TRAINING_SCORES, *notices])
    return labels_evaluation(model, sums, "new", notices)


def _cross_validate(
    model: Fitted, table: Table, n_folds: int, groups: str | None, memory: float | str | None
) -> PrintableMultilabelEvaluation:
    """A label that a fold's training rows lack counts as missed."""
    settings, folded = folded_like(model, table, n_folds, groups, memory)

    def fit(training: FrameRows, test: FrameRows) -> LabelSums:
        own = fit_rows(training, folded.roles, settings, table, infer=False)
        return test.scan(_held_out_sums, own.recipe, own, folded.position)

    sums = add_up(cross_fit(folded.splits(settings), fit, title="Cross-validating"))
    sums = replace(sums, n_rows=int(folded.is_scored.sum()))
    return labels_evaluation(model, sums, "cross-validated", [*table.notices, *folded.notices])


def _held_out_sums(rows: pl.DataFrame, recipe: Recipe, model: Fitted, position: str) -> LabelSums:
    return label_sums(model, rows, labelled_block(recipe, rows), rows[position].to_numpy())


def held_out_labels(
    model: Fitted, table: Table, memory: float | str | None
) -> PrintableMultilabelEvaluation:
    """Score these rows. The training rows are cross-validated instead, unless very many."""
    evaluation = evaluate_labels(model, table, memory)
    if evaluation.rows == "training" and is_quick_to_refit(model):
        with suppress(InputError):  # too few rows to fold; the evaluation says which it scored
            return _cross_validate(model, table, N_FOLDS, None, memory)
    return evaluation


def labels_evaluation(
    model: Fitted, sums: LabelSums, rows: Rows, notices: Iterable[Notice]
) -> PrintableMultilabelEvaluation:
    target = model.recipe.target
    found = sums.by_label.filter(pl.col("rows") > 0)["class"]
    if unknown := sorted(set(found).difference(target.class_names)):
        message = f"Training had no label {listed(unknown)}, which counts as missed."
        notices = [*notices, Notice("unseen-label", (target.name,), message)]
    return PrintableMultilabelEvaluation(rows, target.classes, sums, tuple(notices))


def label_sums(model: Fitted, rows: pl.DataFrame, block: Block, position: Array) -> LabelSums:
    """Score labelled rows, given their block and their positions in their table."""
    target, all_scores = model.recipe.target, model.rule.scores(block.design)

    def of(some: slice) -> LabelSums:
        places, codes, others = label_codes(target, rows[target.name][some])
        scores, names = all_scores[some], [*target.class_names, *others]
        predicted = model.decide(model.rule.inverse_link.proba(scores))
        weight = block.weights[some]
        return LabelSums.of(
            LabelCases(position[some], weight, scores, predicted, places, codes, names)
        )

    return add_up(map(of, narrow_slices(rows.height, len(target.classes) // _NARROWING)))


def _batches(
    model: Fitted, recipe: Recipe, table: Table, unusual: UnusualValues, memory: float | str | None
) -> Iterator[tuple[LabelSums, int, int, float]]:
    """Yield each batch's sums and size, and its rows that a fit would use, with their signature."""
    for start, frame in numbered_batches(table, recipe.training_inputs, memory, Footprint(recipe)):
        with located(table.where, start):
            labelled = kept_rows(frame, recipe.target, recipe.weights)
            rows = only(frame, labelled)
            with among(labelled):
                values = read_columns(recipe, rows)
                unusual.count(rows, values)
                block = labelled_block(recipe, rows, values)
            usable = training_rows(recipe, rows)
        sums = label_sums(model, rows, block, start + np.flatnonzero(labelled))
        in_fit = replace(block, weight=block.weights * usable)
        signature = first_label_likelihood(in_fit, linear_part(model.rule))
        yield sums, frame.height, int(usable.sum()), signature
