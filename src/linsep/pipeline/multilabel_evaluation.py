"""Evaluating a multilabel model on labelled rows, or by cross-validation."""

from dataclasses import replace
from typing import NoReturn

import numpy as np
import polars as pl

from linsep.base.arrays import Array
from linsep.base.errors import InputError
from linsep.base.notices import Notice, listed
from linsep.base.slices import narrow_slices
from linsep.classifiers.multilabel import first_label_likelihood
from linsep.features.blocks import labelled_block
from linsep.features.label_sets import label_codes
from linsep.metrics.label_sums import LabelCases, LabelSums, label_sums
from linsep.model.fitted import Fitted
from linsep.model.gaussian_rules import linear_part
from linsep.model.recipe.recipe import Recipe
from linsep.pipeline.cross_validation import folded_like
from linsep.pipeline.fit_steps import fit_rows
from linsep.pipeline.results.evaluation import (
    KeptCases,
    Labelled,
    Sampling,
    Totals,
    add_up_table,
)
from linsep.pipeline.rows.memory import FrameRows
from linsep.present.multilabel import PrintableMultilabelEvaluation
from linsep.readers import Table
from linsep.selection.cross_fit import cross_fit
from linsep.sources.budget import Memory, memory_budget
from linsep.sources.source import Block, add_up


def evaluate_labels(
    model: Fitted, table: Table, memory: Memory, sampling: Sampling
) -> PrintableMultilabelEvaluation:
    return _evaluation(model, add_up_table(model, table, memory, sampling, _of_batch, label_sums))


def cross_validate_labels(
    model: Fitted,
    table: Table,
    n_folds: int,
    groups: str | None,
    memory: Memory,
    sampling: Sampling,
) -> PrintableMultilabelEvaluation:
    """A label that a fold's training rows lack counts as missed."""
    settings, folded = folded_like(model, table, n_folds, groups, memory)
    notices, kept = [*table.notices, *folded.notices], KeptCases(memory_budget(memory))
    columns = table.frame(sampling.columns) if sampling.columns else None

    def scored(rows: pl.DataFrame, recipe: Recipe, own: Fitted) -> LabelSums:
        position = rows[folded.position].to_numpy()
        cases = _cases(own, rows, labelled_block(recipe, rows), position)
        kept.add(cases._replace(columns=None if columns is None else columns[position]))
        return label_sums(cases)

    def fit(training: FrameRows, test: FrameRows) -> LabelSums:
        own = fit_rows(training, folded.roles, settings, table, infer=False)
        return test.scan(scored, own.recipe, own)

    sums = add_up(cross_fit(folded.splits(settings), fit, title="Cross-validating"))
    sums = replace(sums, n_rows=int(folded.is_scored.sum()))
    batches = kept.or_else(_too_many_to_keep)
    totals = Totals(model.recipe, sums, batches, sampling, "cross-validated", notices)
    return _evaluation(model, totals)


def _too_many_to_keep() -> NoReturn:
    raise InputError(
        "The held-out predictions of so many rows and labels were not kept; intervals and segments "
        "need them. Evaluate on a separate file."
    )


def _evaluation(model: Fitted, totals: Totals) -> PrintableMultilabelEvaluation:
    recipe, sums, batches, sampling, rows, notices = totals
    are_counts = recipe.weights is None or model.training.weight_type == "counts"
    scored = sampling.of_cases(batches, are_counts)
    target = model.recipe.target
    found = sums.by_label.filter(pl.col("rows") > 0)["class"]
    if unknown := sorted(set(found).difference(target.class_names)):
        message = f"Training had no label {listed(unknown)}, which counts as missed."
        notices = [*notices, Notice("unseen-label", (target.name,), message)]
    scope = rows, sums.n_rows, target.classes
    return PrintableMultilabelEvaluation(*scope, sums, tuple(notices), scored)


def _cases(model: Fitted, rows: pl.DataFrame, block: Block, position: Array) -> LabelCases:
    """Score labelled rows, given their block and their positions in their table."""
    target, scores = model.recipe.target, model.rule.scores(block.design)
    places, codes, others = label_codes(target, rows[target.name])
    pieces = (scores[some] for some in narrow_slices(*scores.shape))
    predicted = np.vstack([model.decide(model.rule.inverse_link.proba(each)) for each in pieces])
    names = [*target.class_names, *others]
    return LabelCases(position, block.weights, scores, predicted, places, codes, names)


def _of_batch(model: Fitted, batch: Labelled) -> tuple[LabelCases, float]:
    cases = _cases(model, batch.rows, batch.block, batch.position)._replace(columns=batch.columns)
    in_fit = replace(batch.block, weight=batch.block.weights * batch.usable)
    return cases, first_label_likelihood(in_fit, linear_part(model.rule))
