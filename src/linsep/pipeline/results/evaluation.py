"""Scoring a model on labelled rows."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import cast

import numpy as np

from linsep.base.arrays import Array
from linsep.base.errors import InputError
from linsep.base.notices import Notice
from linsep.base.row_errors import among, located
from linsep.features.blocks import training_block, training_rows
from linsep.features.footprint import Footprint
from linsep.features.frames import read_columns
from linsep.features.responses import response_of
from linsep.features.usable_rows import kept_rows, only
from linsep.inference.average_row import log_likelihood
from linsep.metrics.evaluation import Rows
from linsep.metrics.sums import MOST_SCORES, MetricSums
from linsep.model.fitted import Fitted
from linsep.model.recipe.recipe import Recipe
from linsep.model.recipe.target import Target
from linsep.model.rules import LinearRule
from linsep.objective.families import family_of
from linsep.pipeline.results.prediction import UnusualValues, numbered_batches
from linsep.present.evaluation import PrintableEvaluation
from linsep.present.text import counted
from linsep.readers import Table
from linsep.sources.budget import memory_budget
from linsep.sources.source import Block, add_up

# Three numbers, held twice while batches are added, in half of the budget.
_BYTES_OF_A_RANK = 3 * 8 * 2 * 2
_FEWEST_RANKS = 256  # for each class


def evaluate(model: Fitted, table: Table, memory: float | str | None = None) -> PrintableEvaluation:
    model.require_single_label("This evaluation")
    recipe = model.recipe.for_new_rows(table.columns)
    unusual = UnusualValues(recipe)
    batches = _scored_batches(model, recipe, table, unusual, memory_budget(memory))
    sums, n_read, n_scored, n_usable, likelihood = add_up(batches)
    if not n_scored:
        needs = " and ".join(_needs(recipe.target, recipe.weights))
        raise InputError(f"No row of {table.name} has {needs}, so none can be scored.")
    unscored = unscored_notice(n_read - n_scored, recipe.target, recipe.weights)
    notices = [*table.notices, *unusual.notices, *unscored]
    is_training = model.training.may_match(n_usable, likelihood)
    if is_training:
        message = "For an honest estimate, use other rows, or cross-validate with cv=5 (--cv 5)."
        notices.insert(0, Notice("training-scores", (), message))
    return evaluation_of(model, sums, "training" if is_training else "new", notices)


def score(model: Fitted, block: Block) -> tuple[MetricSums, Array, Array]:
    """Return a block's sums, and each row's log loss and whether it was predicted right."""
    if block.sets is not None:
        return _score_sets(model, block)
    log_proba = model.rule.log_proba(block.design, block.offset)
    predicted = model.decide(np.exp(log_proba))
    n_classes = log_proba.shape[1]
    sums = MetricSums.of(
        block.label, predicted, n_classes, log_proba=log_proba, weight=block.weight
    )
    return sums, -log_proba[np.arange(block.n_rows), block.label], predicted == block.label


def _score_sets(model: Fitted, block: Block) -> tuple[MetricSums, Array, Array]:
    """A row's chance is given how many cases its set has. A set of one class is not scored."""
    assert block.sets is not None
    rule, label = cast(LinearRule, model.rule), block.label
    slope = family_of(rule).row_terms(block, rule.parameters)[1].slope
    miss = np.abs(slope).clip(np.finfo(float).tiny, 1 - np.finfo(float).epsneg)
    proba = np.where(label[:, np.newaxis] == [0, 1], 1 - miss, miss)
    predicted, n_cases = model.decide(proba), np.bincount(block.sets, label)
    rows = ((n_cases > 0) & (n_cases < np.bincount(block.sets)))[block.sets]
    weight = None if block.weight is None else block.weight[rows]
    sums = MetricSums.of(
        label[rows], predicted[rows], 2, log_proba=np.log(proba[rows]), weight=weight
    )
    return sums, -np.log1p(-miss[:, 0]), predicted == label


def unscored_notice(n_rows: int, target: Target, weights: str | None) -> list[Notice]:
    message = f"Left out {counted(n_rows, 'row')} without {' or '.join(_needs(target, weights))}."
    return [Notice("unlabelled", (), message)] if n_rows else []


def _needs(target: Target, weights: str | None) -> list[str]:
    """What a row must have to be scored."""
    outcome = response_of(target).noun
    return [outcome] if weights is None else [outcome, "a weight"]


def _scored_batches(
    model: Fitted, recipe: Recipe, table: Table, unusual: UnusualValues, budget: int
) -> Iterator[tuple[MetricSums, int, int, int, float]]:
    filling = replace(recipe, missing="impute") if recipe.missing == "drop" else recipe
    for start, frame in numbered_batches(table, recipe.training_inputs, budget, Footprint(recipe)):
        with located(table.where, start):
            labelled = kept_rows(frame, recipe.target, recipe.weights)
            rows = only(frame, labelled)
            with among(labelled):
                values = read_columns(recipe, rows)
                unusual.count(rows, values)
                block = training_block(filling, rows, 0, values)
            # Of these rows, the ones that a fit would use tell whether this fit did.
            usable = training_rows(recipe, rows)
        sums, loss, _ = score(model, block)
        in_fit = response_of(recipe.target).for_each_case(usable) & (block.weights > 0)
        if block.sets is None:
            likelihood = -float(block.weights[in_fit] @ loss[in_fit])
        else:  # a set's likelihood is no sum over its rows
            likelihood = log_likelihood(block.take(np.flatnonzero(in_fit)), model.rule)
        yield _within(sums, budget), frame.height, rows.height, int(usable.sum()), likelihood


def _within(sums: MetricSums, budget: int) -> MetricSums:
    """Pool the scores of very many classes sooner, if all their ranks would exceed the budget."""
    affordable = budget // (_BYTES_OF_A_RANK * len(sums.rankings))
    most = max(affordable, _FEWEST_RANKS, MOST_SCORES // len(sums.rankings))
    rankings = (replace(each, capacity=min(each.capacity, most)) for each in sums.rankings)
    return replace(sums, rankings=tuple(rankings))


def evaluation_of(
    model: Fitted, sums: MetricSums, rows: Rows, notices: Iterable[Notice]
) -> PrintableEvaluation:
    if response_of(model.recipe.target).is_grouped:
        sums = replace(sums, n_rows=round(sums.confusion.sum()))
    if model.threshold is not None:
        message = f"A row is predicted positive if its probability is above {model.threshold:.4g}."
        notices = [*notices, Notice("threshold", (), message)]
    plain = replace(sums.evaluation(model.classes, rows=rows), notices=tuple(notices))
    return PrintableEvaluation(**vars(plain))
