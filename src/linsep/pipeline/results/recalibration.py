"""Updating a model to new rows by one slope for its log odds, and an intercept for each."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from linsep.base.arrays import Array
from linsep.base.errors import InputError
from linsep.base.notices import Notice, listed, warn
from linsep.base.row_errors import located
from linsep.classifiers.glm.fit import fit_glm
from linsep.designs import Dense
from linsep.features.blocks import labelled_block
from linsep.features.footprint import Footprint
from linsep.features.label_sets import label_codes
from linsep.features.responses import response_of
from linsep.features.usable_rows import kept_rows
from linsep.inference.average_row import log_likelihood
from linsep.model.fitted import Fitted
from linsep.model.gaussian_rules import NaiveBayesRule, QuadraticRule
from linsep.model.links import LOGIT, logit, sigmoid
from linsep.model.recipe.recipe import Recipe
from linsep.model.record import Recalibration
from linsep.model.rules import LinearRule, Rule
from linsep.objective.families import LIKELIHOODS, LOGISTIC
from linsep.objective.families.ordinal import Ordinal
from linsep.pipeline.results.prediction import numbered_batches
from linsep.present.text import counted
from linsep.readers import Table
from linsep.sources.budget import Memory, memory_budget
from linsep.sources.files import keep_blocks
from linsep.sources.source import Block, Source

# The usual least number of events for validating a model, which estimates these same two numbers.
_ENOUGH_CASES = 100
_WIDEST_LOG_ODDS = 30.0  # of a threshold, which must stay between 0 and 1
_TOL = 1e-12
# What a model said of the probabilities that it had.
_STALE_NOTICES = ("probabilities", "recalibration")


class _Line(NamedTuple):
    slope: float
    intercepts: Array
    log_likelihood: float
    spacings: Array | None = None  # of ordered classes' thresholds


def recalibrate(model: Fitted, table: Table, memory: Memory) -> Fitted:
    if model.recipe.target.sets:
        raise InputError(
            "A conditional model has no risks outside its matched sets, so it cannot be "
            "recalibrated."
        )
    model, budget = as_fitted(model), memory_budget(memory)
    recipe = model.recipe.for_new_rows(table.columns)
    blocks = _score_blocks(model.rule, recipe, table, budget)
    # All labels of a multilabel model share one line, as if each were a row of its own.
    classes = [False, True] if model.is_multilabel else model.classes
    source = keep_blocks(blocks, classes, ["the score"], budget, 1, subject="Recalibration")
    totals = source.totals.by_class
    if absent := [name for name, total in zip(classes, totals, strict=True) if not total]:
        raise InputError(f"{table.name} has no row of {listed(absent)}; recalibration needs each.")
    line = _fit_one_score(model.rule, source) if source.n_columns == 1 else _fit_softmax(source)
    if not line.slope > 0:
        raise InputError(
            f"On {table.name} the model ranks no better than chance (its slope is "
            f"{line.slope:.3g}), which recalibration cannot mend. Check the labels, or use refit."
        )
    warn(table.notices)
    shifts = line.intercepts / model.rule.inverse_temperature
    n_rows = response_of(recipe.target).count_rows(source.n_rows)
    if model.is_multilabel:
        shifts, n_rows = shifts.repeat(len(model.classes)), n_rows // len(model.classes)
    updated = _rescaled(model, line.slope, shifts)
    rule: Any = updated.rule
    if recipe.weights is not None and model.training.weight_type == "sampling":
        totals = totals * n_rows / totals.sum()
    if line.spacings is not None:  # the fitted ones are lost, and with them the fit's likelihood
        rule = replace(rule, spacings=line.spacings)
        updated = replace(updated, training=replace(updated.training, log_likelihood=np.nan))
    kept = (notice for notice in model.notices if notice.kind not in _STALE_NOTICES)
    return replace(
        updated,
        rule=rule,
        estimates=None,
        posterior=None,
        abstain_below=None,
        notices=(*kept, *_notices(model, totals)),
        recalibration=Recalibration(
            line.slope, tuple(shifts.tolist()), table.name, n_rows, line.log_likelihood
        ),
    )


def as_fitted(model: Fitted) -> Fitted:
    """Undo any recalibration of the scores."""
    if (record := model.recalibration) is None:
        return model
    undone = _rescaled(model, 1 / record.slope, -np.array(record.intercepts) / record.slope)
    return replace(undone, recalibration=None)


def _notices(model: Fitted, n_cases: Array) -> Iterator[Notice]:
    if n_cases.min() < _ENOUGH_CASES:
        rarest = "the labels" if model.is_multilabel else repr(model.classes[n_cases.argmin()])
        message = (
            f"The recalibration rests on {counted(round(n_cases.min()), 'case')} of "
            f"{rarest}. With fewer than {_ENOUGH_CASES}, it may add "
            "more error than it removes."
        )
        yield Notice("recalibration", (), message)
    if model.abstain_below is not None:
        message = "With other probabilities, the model does not abstain. Use with_abstain again."
        yield Notice("recalibration", (), message)


def _rescaled(model: Fitted, slope: float, shifts: Array) -> Fitted:
    if (average := model.training.average_row) is not None:
        importance = None if average.importance is None else slope * average.importance
        average = replace(average, bag_scores=slope * average.bag_scores, importance=importance)
    training = replace(model.training, average_row=average)
    thresholds = model.label_thresholds
    if thresholds is not None and model.settings.costs is None:  # they were tuned on the scores
        odds = slope * logit(thresholds) + shifts
        thresholds = sigmoid(odds.clip(-_WIDEST_LOG_ODDS, _WIDEST_LOG_ODDS))
    rule = _scaled(model.rule, slope, shifts)
    return replace(model, rule=rule, training=training, label_thresholds=thresholds)


def _scaled(rule: Rule, slope: float, shifts: Array | float = 0.0) -> Any:
    """Return a rule of the same kind, so that it explains and exports as before.

    An offset stays as it is, and so do the normalising constants of naive Bayes.
    """
    if isinstance(rule, LinearRule):
        return replace(rule, coef=slope * rule.coef, intercept=slope * rule.intercept + shifts)
    if isinstance(rule, NaiveBayesRule):
        linear = _scaled(rule.linear, slope, shifts)
        return replace(rule, linear=linear, variance=rule.variance / slope)
    assert isinstance(rule, QuadraticRule)
    return replace(
        rule,
        factors=tuple(np.sqrt(slope) * factor for factor in rule.factors),
        constant=slope * rule.constant + (np.append(0, shifts) if len(rule.mean) == 2 else shifts),
        precision=None if rule.precision is None else slope * rule.precision,
    )


def _score_blocks(rule: Rule, recipe: Recipe, table: Table, budget: int) -> Iterator[Block]:
    """Yield the part of the scores that a slope scales as the design, and the rest as offsets."""
    has_rest = recipe.offset is not None or isinstance(rule, NaiveBayesRule)
    start, doubled = 0, _scaled(rule, 2.0) if has_rest else None
    for first, frame in numbered_batches(table, recipe.training_inputs, budget, Footprint(recipe)):
        with located(table.where, first):
            block = labelled_block(recipe, frame)
        scores = rule.inverse_temperature * rule.scores(block.design, block.offset)
        scaled, rest = scores, None
        if doubled is not None:
            scaled = rule.inverse_temperature * doubled.scores(block.design, block.offset) - scores
            rest = scores - scaled if scores.shape[1] > 1 else (scores - scaled)[:, 0]
        block = Block(Dense(scaled), block.label, block.weight, rest, start)
        if recipe.target.multilabel:
            block = _by_label(block, recipe, frame)
        yield block
        start += block.n_rows


def _by_label(block: Block, recipe: Recipe, frame: pl.DataFrame) -> Block:
    """Return a case for each label of each row, whose class is whether the row has it."""
    lists = frame[recipe.target.name].filter(kept_rows(frame, recipe.target, recipe.weights))
    rows, codes, _ = label_codes(recipe.target, lists)
    has, n_labels = np.zeros(block.design.shape, np.intp), block.design.shape[1]
    has[rows[codes < n_labels], codes[codes < n_labels]] = 1
    weight = None if block.weight is None else block.weight.repeat(n_labels)
    return Block(
        Dense(block.design.to_dense().reshape(-1, 1)), has.ravel(), weight, None, block.start
    )


def _fit_one_score(rule: Rule, source: Source) -> _Line:
    is_ordinal = getattr(rule, "spacings", None) is not None
    family = Ordinal() if is_ordinal else LIKELIHOODS.get(getattr(rule, "link", ""), LOGISTIC)
    fit = fit_glm(source, family, C=np.inf, tol=_TOL)
    if not fit.converged:
        raise _separated()
    line, likelihood = fit.rule, source.sum_over(log_likelihood, fit.rule)
    return _Line(float(line.coef[0, 0]), line.intercept, likelihood, line.spacings)


def _fit_softmax(source: Source) -> _Line:
    """All scores share one slope, where a regression would give each a coefficient for each."""
    from scipy.optimize import minimize

    total = source.totals.by_class.sum()
    # The slope is in units of the scores' spread, so that all parameters are of one size.
    unit = np.sqrt(source.sum_over(_spread) / total) or 1.0

    def mean_loss(parameters: Array) -> tuple[float, Array]:
        loss, gradient, _ = source.sum_over(_softmax_terms, parameters, unit)
        return loss / total, gradient / total

    start, options = np.zeros(1 + source.n_classes), {"ftol": 0, "gtol": 1e-9}
    best = minimize(mean_loss, start, jac=True, method="L-BFGS-B", options=options).x
    loss, _, wrong = source.sum_over(_softmax_terms, best, unit)
    if not wrong:
        raise _separated()
    return _Line(float(best[0] / unit), best[1:] - best[1:].mean(), -loss)


def _spread(block: Block) -> float:
    return float(block.weights @ block.design.to_dense().var(axis=1))


def _softmax_terms(block: Block, parameters: Array, unit: float) -> tuple[float, Array, float]:
    """Return the loss, its gradient, and the weight of the rows that are classified wrongly."""
    scaled, own = block.design.to_dense() / unit, (np.arange(block.n_rows), block.label)
    rest = 0 if block.offset is None else block.offset
    log_proba = LOGIT.log_proba(parameters[0] * scaled + parameters[1:] + rest)
    excess = np.exp(log_proba)
    excess[own] -= 1
    gradient = np.append(block.weights @ (excess * scaled).sum(axis=1), block.weights @ excess)
    wrong = block.weights @ (log_proba[own] < log_proba.max(axis=1))
    return -float(block.weights @ log_proba[own]), gradient, float(wrong)


def _separated() -> InputError:
    return InputError(
        "The model separates the classes of these rows, so the best slope is infinite. "
        "Recalibrate on more rows, and on rows that the model was not fitted to."
    )
