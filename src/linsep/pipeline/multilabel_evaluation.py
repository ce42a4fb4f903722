"""Scoring a multilabel model on labelled rows, or by cross-validation."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import NoReturn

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
from linsep.metrics.cases import ScoredRows
from linsep.metrics.evaluation import Rows
from linsep.metrics.label_sums import LabelCases, LabelSums, label_sums
from linsep.model.fitted import Fitted
from linsep.model.gaussian_rules import linear_part
from linsep.model.recipe.recipe import Recipe
from linsep.pipeline.cross_validation import folded_like, is_quick_to_refit
from linsep.pipeline.fit_steps import fit_rows
from linsep.pipeline.results.evaluation import (
    TRAINING_SCORES,
    KeptCases,
    Sampling,
    read_again,
    unscored_notice,
)
from linsep.pipeline.results.prediction import UnusualValues, numbered_batches
from linsep.pipeline.rows.memory import FrameRows
from linsep.present.multilabel import PrintableMultilabelEvaluation
from linsep.readers import Table
from linsep.selection.cross_fit import cross_fit
from linsep.sources.budget import memory_budget
from linsep.sources.source import Block, add_up

# A batch's rows, those of them that a fit would use, and the signature of those.
_Counts = tuple[int, int, float]


def evaluate_labels(
    model: Fitted,
    table: Table,
    memory: float | str | None = None,
    cv: int | None = None,
    groups: str | None = None,
    sampling: Sampling | None = None,
) -> PrintableMultilabelEvaluation:
    sampling = sampling or Sampling.of(model, table)
    if cv is not None:
        return _cross_validate(model, table, cv, groups, memory, sampling)
    recipe, budget = model.recipe.for_new_rows(table.columns), memory_budget(memory)
    batches = partial(_batches, model, recipe, table, sampling.columns, budget)
    unusual, kept = UnusualValues(recipe), KeptCases(budget)

    def tally(cases: LabelCases, counts: _Counts) -> tuple[LabelSums, _Counts]:
        kept.add(cases)
        return label_sums(cases), counts

    sums, (n_read, n_usable, signature) = add_up(tally(*batch) for batch in batches(unusual))
    if not sums.n_rows:
        raise InputError(f"No row of {table.name} has a list of labels, so none can be scored.")
    unscored = unscored_notice(n_read - sums.n_rows, recipe.target, recipe.weights)
    notices = [*table.notices, *unusual.notices, *unscored]
    scored = _scored_rows(
        model, recipe, kept.or_else(partial(read_again, batches, recipe)), sampling
    )
    if model.training.may_match(n_usable, signature):
        return labels_evaluation(model, sums, scored, "training", [TRAINING_SCORES, *notices])
    return labels_evaluation(model, sums, scored, "new", notices)


def _cross_validate(
    model: Fitted,
    table: Table,
    n_folds: int,
    groups: str | None,
    memory: float | str | None,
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
    rows = _scored_rows(model, model.recipe, kept.or_else(_too_many_to_keep), sampling)
    return labels_evaluation(model, sums, rows, "cross-validated", notices)


def _too_many_to_keep() -> NoReturn:
    raise InputError(
        "The held-out scores of so many rows and labels were not kept, and intervals and segments "
        "need them. Evaluate on a separate file."
    )


def _scored_rows(
    model: Fitted, recipe: Recipe, batches: Callable[[], Iterable[LabelCases]], sampling: Sampling
) -> ScoredRows:
    are_counts = recipe.weights is None or model.training.weight_type == "counts"
    return ScoredRows(batches, are_counts, sampling.cluster, sampling.strata, sampling.notices)


def held_out_labels(
    model: Fitted, table: Table, memory: float | str | None
) -> PrintableMultilabelEvaluation:
    """Score these rows. The training rows are cross-validated instead, unless very many."""
    evaluation = evaluate_labels(model, table, memory)
    if evaluation.rows == "training" and is_quick_to_refit(model):
        with suppress(InputError):  # too few rows to fold; the evaluation says which it scored
            return _cross_validate(model, table, N_FOLDS, None, memory, Sampling.of(model, table))
    return evaluation


def labels_evaluation(
    model: Fitted, sums: LabelSums, scored: ScoredRows, rows: Rows, notices: Iterable[Notice]
) -> PrintableMultilabelEvaluation:
    target = model.recipe.target
    found = sums.by_label.filter(pl.col("rows") > 0)["class"]
    if unknown := sorted(set(found).difference(target.class_names)):
        message = f"Training had no label {listed(unknown)}, which counts as missed."
        notices = [*notices, Notice("unseen-label", (target.name,), message)]
    return PrintableMultilabelEvaluation(rows, target.classes, sums, tuple(notices), scored)


def _cases(model: Fitted, rows: pl.DataFrame, block: Block, position: Array) -> LabelCases:
    """Score labelled rows, given their block and their positions in their table."""
    target, scores = model.recipe.target, model.rule.scores(block.design)
    places, codes, others = label_codes(target, rows[target.name])
    pieces = (scores[some] for some in narrow_slices(*scores.shape))
    predicted = np.vstack([model.decide(model.rule.inverse_link.proba(each)) for each in pieces])
    names = [*target.class_names, *others]
    return LabelCases(position, block.weights, scores, predicted, places, codes, names)


def _batches(
    model: Fitted,
    recipe: Recipe,
    table: Table,
    columns: list[str],
    budget: int,
    unusual: UnusualValues,
) -> Iterator[tuple[LabelCases, _Counts]]:
    wanted = [*recipe.training_inputs, *columns]
    for start, frame in numbered_batches(table, wanted, budget, Footprint(recipe)):
        with located(table.where, start):
            labelled = kept_rows(frame, recipe.target, recipe.weights)
            rows = only(frame, labelled)
            with among(labelled):
                values = read_columns(recipe, rows)
                unusual.count(rows, values)
                block = labelled_block(recipe, rows, values)
            usable = training_rows(recipe, rows)
        cases = _cases(model, rows, block, start + np.flatnonzero(labelled))
        in_fit = replace(block, weight=block.weights * usable)
        signature = first_label_likelihood(in_fit, linear_part(model.rule))
        counts = frame.height, int(usable.sum()), signature
        yield cases._replace(columns=rows[columns] if columns else None), counts
